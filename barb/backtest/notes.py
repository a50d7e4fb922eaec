"""The assumptions that mattered in a backtest, as sentences."""

from collections.abc import Sequence

from barb.backtest import fills
from barb.backtest.orders import Plan
from barb.backtest.strategy import Strategy
from barb.backtest.trades import TradeLog
from barb.market.bars import Ints
from barb.market.sessions import DAY
from barb.notes import counted

FEW_TRADES = 30


def skip_notes(plan: Plan, counts: Ints) -> list[str]:
    reasons = (
        (plan.unknown_levels, f"{' or '.join(plan.unknown_fields)} was unknown"),
        (counts[fills.WRONG_SIDE], "the stop or target was not on its own side of the fill"),
        (counts[fills.TOO_RISKY], "one contract would risk more than risk_per_trade"),
    )
    return [f"Skipped {counted(int(n), 'signal')}: {why}." for n, why in reasons if n]


def fill_notes(log: TradeLog, counts: Ints, strategies: Sequence[Strategy]) -> list[str]:
    view = log.view
    bar = "minute" if view.base.size.seconds == 60 else f"{view.base.size} bar"
    both_exits, both_entries, refills = map(
        int, counts[[fills.BOTH_EXITS, fills.BOTH_ENTRIES, fills.REFILLED]]
    )
    days = view.base.days
    ever_closes = view.window.end - view.window.start < DAY or len(days) <= days[-1] - days[0]
    overnight = view.base.size.intraday and ever_closes and log.held_overnight
    uses_money = any(s.commission or s.risk_per_trade for s in strategies)
    notes = (
        (both_exits, f"{counted(both_exits, bar)} touched both stop and target; the stop counted."),
        (both_entries, f"{counted(both_entries, bar)} touched both entries; the worse counted."),
        (refills, f"A resting order filled again in its signal bar {counted(refills, 'time')}."),
        (
            overnight,
            "Trades were held past the session's close, where no stop works.",
        ),
        (not any(s.slippage or s.commission for s in strategies), "No costs were charged."),
        (
            uses_money and not view.instrument.point_value,
            "The point value is unknown, so 1 was used.",
        ),
        (len(log) < FEW_TRADES, f"Fewer than {FEW_TRADES} trades: too few to trust."),
    )
    return [note for applies, note in notes if applies]


def why_no_trades(plan: Plan, counts: Ints) -> str:
    """The end of the sentence "0 trades — ..."."""
    if skipped := skip_notes(plan, counts):
        if plan.unknown_levels and any("during(" in note for note in plan.notes):
            skipped.append("A level from today's during() needs an intraday timeframe.")
        return " ".join(skipped).replace("Skipped", "skipped", 1)
    if plan.signals == 0:
        return "entry condition never triggered in this period."
    signals = counted(plan.signals, "signal")
    if any(leg["style"] in (fills.STOP_ORDER, fills.LIMIT_ORDER) for leg in plan.book.legs):
        return f"{signals}, but price never reached the resting order while it worked."
    return f"{signals}, but each entry was due after flat_at or at the period's edge."
