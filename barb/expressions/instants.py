"""Real time: when rows open and end, and by when an expression's value on each can be known.

`Known` says this relative to a row. That is not enough where two symbols keep different hours.
"""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Elsewhere, Named, Node, outer_aggregates
from barb.expressions.scope import Scope
from barb.market.bars import Ints
from barb.market.market import View
from barb.market.sessions import DAY, WHOLE_DAY, Window
from barb.market.timeframes import DAILY, NANOS

ALWAYS = np.iinfo(np.int64).min  # known before any row


def opens(view: View) -> Ints:
    """When each row's first price traded, in nanoseconds since 1970 in UTC."""
    first = slice(None) if view.rows is view.base else view.starts[:-1]
    if view.base.size.intraday:
        return in_utc(view.base.time[first], view)
    return _instants(view.base.day[first] * np.int64(DAY), hours_of_a_day(view).start, view)


def ends(view: View) -> Ints:
    """When each row's last base bar ended."""
    base, last = view.base, view.starts[1:] - 1
    if base.size.intraday:
        return in_utc(base.time[last], view) + base.size.seconds * NANOS
    days = base.day
    if base.size > DAILY:
        days = np.append(days[1:], days[-1] + base.size.seconds // DAY) - 1
    return _instants(days[last] * np.int64(DAY), hours_of_a_day(view).end, view)


def hours_of_a_day(view: View) -> Window:
    """The hours that a stored daily bar is taken to span: a future's whole day, a stock's RTH."""
    hours = view.instrument.hours
    if not hours.day_start:
        return hours.window(None)
    return hours.window("ETH" if "eth" in map(str.lower, view.instrument.sessions) else WHOLE_DAY)


def in_utc(stamps: Ints, view: View) -> Ints:
    """Stamps without a zone are in the instrument's."""
    if view.base.zone or view.instrument.timezone == "UTC":
        return stamps
    local = pd.DatetimeIndex(stamps.view("datetime64[ns]")).tz_localize(
        ZoneInfo(view.instrument.timezone),
        ambiguous=np.zeros(len(stamps), dtype=bool),
        nonexistent="shift_forward",
    )
    return local.tz_convert(None).to_numpy().view(np.int64)


def _instants(midnights: Ints, clock: int, view: View) -> Ints:
    evening = -view.instrument.hours.day_start % DAY  # an evening open belongs to the next day
    return in_utc((midnights + clock - evening) * NANOS, view)


def known_at(node: Node, scope: Scope, seen: dict[tuple[Node, Scope], Ints] | None = None) -> Ints:
    """For each row, the instant at which the last price that the node reads had traded."""
    seen = {} if seen is None else seen
    if (node, scope) in seen:
        return seen[node, scope]
    at = np.broadcast_to(np.int64(ALWAYS), scope.size)
    if isinstance(node, Elsewhere):
        at = _known_elsewhere(node, scope, seen)
    elif node.reads_bars:
        own = node.function.known if isinstance(node, Call) else node.known
        at = scope.of_kept((opens if own == Known.OPEN else ends)(scope.view))
    for part in node.parts:
        at = np.maximum(at, known_at(part, scope, seen))
    if isinstance(node, Call) and not node.pointwise:
        at = np.maximum.accumulate(at)
        if node.function.role == "previous":
            rows = node.arguments[1] if node.function.name == "prev" else 1
            assert isinstance(rows, int)
            at = rows_later(at, rows)
    if isinstance(node, Named):
        seen[node, scope] = at
    return at


def rows_later(instants: Ints, rows: int) -> Ints:
    return np.concatenate([np.full(rows, ALWAYS), instants])[: len(instants)]


def _known_elsewhere(node: Elsewhere, scope: Scope, seen: dict[tuple[Node, Scope], Ints]) -> Ints:
    there, join = node.scope or scope, node.join(scope)
    if join.runs is None:
        at = known_at(node.inner, there, seen)
    else:
        each = [known_at(call, there, seen) for call in outer_aggregates(node.inner)]
        at = np.maximum.reduce(each)[join.runs.rows]
    return np.append(at, ALWAYS)[join.places]
