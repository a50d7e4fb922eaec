"""The numbers by which the loop knows kinds of order, units, levels and counts."""

# An add or an exit on a condition fills at the open of the bar that it reads, or at the next.
MARKET, STOP_ORDER, LIMIT_ORDER, AT_CLOSE, AT_NEXT_OPEN = range(5)
POINTS, PERCENT, RISKS, PRICE = range(4)
# A trade's levels, by slot. Each part of a scale-out has one, from PARTS on.
STOP_PRICE, EXIT_TARGET, STOP_LOSS, TAKE_PROFIT, TRAIL, BREAKEVEN_AFTER, PARTS = range(7)
WRONG_SIDE, UNKNOWN, TOO_SMALL, TOO_RISKY, TOO_DEAR, HALTED = range(6)  # refusals
BOTH_EXITS, BOTH_ENTRIES, NO_PART, CAPPED, NO_ADD = range(6, 11)
REFUSED_DAYS = NO_ADD + 1  # plus a refusal: the count of the days that had one
MAX_PARTS = 4
MAX_STEPS = 8
NEVER = 2**62
NONE = -2
