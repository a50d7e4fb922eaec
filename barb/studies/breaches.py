"""The rules that a way of trading keeps or breaks whatever it earns: its size, and its hours."""

from typing import Literal, NamedTuple

import numpy as np

from barb.ledger.fills import OPEN
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market.bars import Days, Flags
from barb.market.sessions import DAY
from barb.studies.attempts import NOISE
from barb.studies.evaluation import Evaluation


class Breach(NamedTuple):
    rule: Literal["max_contracts", "flat_by"]
    days: Days  # on which a fill passed the cap, or a trade was held too late


def breaches(ledger: Ledger, rules: Evaluation) -> list[Breach]:
    found = []
    if rules.max_contracts:
        days, held = contracts_held(ledger)
        found.append(Breach("max_contracts", np.unique(days[held > rules.max_contracts + NOISE])))
    if rules.flat_by:
        late = [_late_days(position, rules.flat_by) for position in ledger.positions]
        found.append(Breach("flat_by", np.unique(np.concatenate(late))))
    return [breach for breach in found if len(breach.days)]


def contracts_held(ledger: Ledger) -> tuple[Days, np.ndarray]:
    """After each fill that opens or adds: its day, and the contracts held in all the symbols."""
    positions = ledger.positions
    moments = (
        np.maximum.accumulate(p.moments(p.fills["bar"], p.fills["phase"])) for p in positions
    )
    # At one moment, a position that only shrinks makes room for the others first.
    columns = (
        (
            at,
            np.isin(at, at[p.opening > 0]),
            np.diff(np.abs(p.postings["held"]), prepend=0),
            p.prices.bars.day[p.fills["bar"]],
        )
        for p, at in zip(positions, moments, strict=True)
    )
    at, grows, change, days = map(np.concatenate, zip(*columns, strict=True))
    order = np.lexsort((grows, at))
    adds = change[order] > 0
    return days[order][adds], change[order].cumsum()[adds]


def _late_days(position: Position, flat_by: str) -> Days:
    """Each day that a trade outlasts, and its last if it leaves too late on that."""
    days = position.prices.days
    opened = position.entry_day.searchsorted(days, "right")
    overnight = opened > position.exit_day.searchsorted(days, "right")
    return np.append(days[overnight], position.exit_day[_leaves_late(position, flat_by)])


def _leaves_late(position: Position, flat_by: str) -> Flags:
    """An exit inside a bar may have come as late as its end, or the session's if that is sooner."""
    bars, hours = position.prices.bars, position.prices.instrument.hours
    limit, session = DAY if flat_by == "close" else hours.clock(flat_by) or DAY, hours.window(None)
    opens = np.full(len(position), session.start)
    if bars.size.intraday:
        opens = bars.clock[position.exit_bar]
    ends = np.minimum(opens + bars.size.seconds, np.where(opens < session.end, session.end, DAY))
    return np.asarray(
        np.where(position.fills["phase"][position.exits] == OPEN, opens, ends) > limit
    )
