"""The numbers by which the loop knows kinds of order, units, counts and fields."""

MARKET, STOP_ORDER, LIMIT_ORDER, AT_CLOSE = range(4)
POINTS, PERCENT, RISKS, PRICE = range(4)
WRONG_SIDE, UNKNOWN, TOO_SMALL, TOO_RISKY, TOO_DEAR, HALTED = range(6)  # refusals
BOTH_EXITS, BOTH_ENTRIES, NO_PART, CAPPED, NO_ADD = range(6, 11)
REFUSED_DAYS = NO_ADD + 1  # plus a refusal: the count of the days that had one
MAX_PARTS = 4
MAX_STEPS = 8

# The fields that may have a program. Those of the parts follow.
SLOTS = (
    *("entry", "exit_when", "stop_price", "exit_target"),
    *("stop_loss", "take_profit", "trailing_stop", "breakeven_after"),
)
(
    ENTRY_SLOT,
    EXIT_SLOT,
    STOP_PRICE_SLOT,
    TARGET_PRICE_SLOT,
    STOP_SLOT,
    TARGET_SLOT,
    TRAIL_SLOT,
    BREAKEVEN_SLOT,
    PART_SLOT,
) = range(9)

NEVER = 2**62
NONE = -2
