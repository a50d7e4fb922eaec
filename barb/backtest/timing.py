"""Notes on when a backtest's signals were read and acted on, above all where that may surprise."""

from barb.backtest.ledger import Ledger
from barb.backtest.legs import PlannedLeg
from barb.backtest.orders import Plan
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Known
from barb.expressions.nodes import ColumnRef, Node
from barb.market.bars import day_date
from barb.notes import counted, warning

_MOMENTS = {
    "open": "the signal bar's open",
    "next_open": "the next bar's open",
    "close": "the signal bar's close",
}
_MUCH_OF_THE_PERIOD = 0.25
_MANY_TRADES = 0.1


def timing_notes(plan: Plan, ledger: Ledger) -> list[str]:
    notes = [note for leg in plan.legs for note in (*_moments(leg), *_surprises(leg))]
    if older := dict.fromkeys(part.text for leg in plan.legs for part in leg.levels.read_early):
        notes.append(f"Read from the bar before, not being known at the entry: {', '.join(older)}.")
    if lapsed := sum(leg.lapsed for leg in plan.legs):
        notes.append(f"{counted(lapsed, 'signal')} on a day's last bar lapsed, because of flat_at.")
    return [*notes, *_next_morning(plan, ledger), *_warm_up(plan)]


def _moments(leg: PlannedLeg) -> list[str]:
    strategy, late = leg.strategy, leg.entry.known == Known.CLOSE
    culprit = f": '{leg.entry.latest_part().text}' is known only at the close."
    why = ", as asked."
    if strategy.entry_at == "auto":
        why = culprit if late else ", where the condition is known."
    elif leg.enters_at_own_close:
        why = ", which is optimistic: an order takes time."
    what = "Entries are at" if strategy.resting_price is None else "Orders rest from"
    notes = [f"{what} {_MOMENTS[leg.timing]}{why}"]
    if leg.exits_at_own_close:
        notes.append("exit_when fills at the close that it reads, which is optimistic.")
    return notes


def _surprises(leg: PlannedLeg) -> list[str]:
    if leg.timing != "next_open":
        return []
    notes = [
        warning(
            f"'open' in {field} is the signal bar's open, a bar before the entry. For the entry "
            f"bar's, write the entry as prev({leg.entry.text})."
        )
        for field, node in leg.levels.nodes.items()
        if any(isinstance(part, ColumnRef) and part.name == "open" for part in _leaves(node))
    ]
    view = leg.view
    late = [part for part in _leaves(leg.entry) if part.known == Known.CLOSE]
    ends = [part.window.end for part in late if isinstance(part, Elsewhere) and part.window]
    if (
        late
        and len(ends) == len(late)
        and max(ends) < view.window.end
        and not view.rows.size.intraday
    ):
        clock = view.instrument.hours.label(max(*ends, view.window.start))
        notes.append(
            warning(
                f"The entry is known by {clock}, but on daily bars it trades the next day. "
                f"On an intraday timeframe, with time() == '{clock}', it enters at {clock}."
            )
        )
    return notes


def _leaves(node: Node) -> list[Node]:
    """The parts from which operators and row-by-row calls make it."""
    return [part for part in node.walk(into=lambda part: part.pointwise) if not part.pointwise]


def lacks_intraday_rows(plan: Plan) -> bool:
    """Whether a level wants a part of its own day, which the open of a daily bar never knows."""
    early = (part for leg in plan.legs for part in leg.levels.read_early)
    return not plan.view.rows.size.intraday and any(part.resets for part in early)


def _next_morning(plan: Plan, ledger: Ledger) -> list[str]:
    rows = plan.view.rows
    if not (rows.size.intraday and any(leg.delay and not leg.lapses for leg in plan.legs)):
        return []
    signal_rows = plan.book.orders["signal_row"][ledger.holdings["order"]]
    later = rows.day[signal_rows] != ledger.entry_day
    if not (later.any() and plan.timeline.pauses):
        return []
    text = (
        f"{later.sum():,} of {counted(len(ledger), 'trade')} entered on a later day than their "
        "signal. With flat_at, a signal lapses with its day."
    )
    return [warning(text) if later.mean() > _MANY_TRADES else text]


def first_known_row(plan: Plan) -> int:
    """The signal bar from which some strategy's entry has all that it reads."""
    return min(plan.signals.first_row(leg.entry) for leg in plan.legs)


def _warm_up(plan: Plan) -> list[str]:
    (first, last), ready, rows = plan.timeline.period_rows, first_known_row(plan), plan.view.rows
    if ready > last or rows.day[ready] <= rows.day[first]:
        return []
    text = f"The entry lacks the history that it reads until {day_date(rows.day[ready])}"
    share = (ready - first) / (last + 1 - first)
    if share <= _MUCH_OF_THE_PERIOD or ready - first == 1:
        return [f"{text}."]
    return [
        warning(f"{text}, which is {share:.0%} of the period. Add earlier bars to test it all.")
    ]
