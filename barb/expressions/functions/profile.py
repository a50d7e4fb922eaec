"""The volume profile. Each base bar's volume is spread evenly over the ticks from its low to high.

Of prices that are equally busy, the point of control is the lowest, and the area takes the higher.
"""

from functools import cache, partial
from typing import Annotated, Any

import numpy as np

from barb.compiling import compiled
from barb.errors import BarbError
from barb.expressions.functions.aggregates import Runs, aggregate
from barb.expressions.registry import Fixed, Price, Reads
from barb.expressions.scope import Scope
from barb.market.bars import Floats, Ints

MAX_LEVELS = 1_000_000
MAX_STEPS = 2_000_000_000  # prices visited, which is a second or two

AreaPercent = Annotated[float, Fixed(1, 100, whole=False)]

of_profile = partial(aggregate, reads=Reads.BASE_BARS | Reads.VOLUME)


@of_profile("the point of control")
def poc(scope: Scope, runs: Runs) -> Price:
    """The point of control, the price with the most volume: during('RTH', poc(), 1)."""
    return _value_area(scope, runs, 0)[0]


@of_profile("the top of the {percent}% value area")
def value_area_high(scope: Scope, runs: Runs, percent: AreaPercent = 70) -> Price:
    """The top of the area with that percent of the volume, grown from the point of control one
    tick at a time toward the busier neighbour."""
    return _value_area(scope, runs, percent / 100)[1]


@of_profile("the bottom of the {percent}% value area")
def value_area_low(scope: Scope, runs: Runs, percent: AreaPercent = 70) -> Price:
    """The bottom of that area."""
    return _value_area(scope, runs, percent / 100)[0]


def _value_area(scope: Scope, runs: Runs, share: float) -> tuple[Floats, Floats]:
    """Its lows and its highs, at the places that are wanted. With no share, both are the poc."""
    base, edges = scope.view.base, scope.view.starts
    rows = scope.view_rows(runs.rows)
    heads = runs.starts[:-1]
    wanted = np.zeros(len(rows), dtype=bool)
    wanted[slice(None) if runs.wanted is None else runs.wanted] = True
    # A run's tick is that of the day on which it is first read: later splits divided it too.
    first_read = np.minimum.reduceat(np.where(wanted, edges[rows], len(base) - 1), heads)
    scales = scope.view.history.scale_on(base.day[first_read])
    tick = _ticks(scope, base.open[edges[rows[heads]]] * scales) / scales
    floor = np.round(np.minimum.reduceat(scope.view.rows.low[rows], heads) / tick)
    levels = np.round(np.maximum.reduceat(scope.view.rows.high[rows], heads) / tick) - floor + 1
    spread = np.add.reduceat(np.add.reduceat(base.high - base.low, edges[:-1])[rows], heads) / tick
    steps = (levels * np.add.reduceat(wanted, heads) + spread).sum()
    if levels.max() > MAX_LEVELS or steps > MAX_STEPS:
        raise BarbError(
            f"A volume profile may span {MAX_LEVELS:,} ticks and take {MAX_STEPS:,} steps. "
            "Use a longer timeframe, a shorter window or yesterday's profile."
        )
    bars = base.low, base.high, base.volume, edges
    shape = tick, floor, levels.astype(np.int64)
    lows, highs = _compiled()(*bars, rows, runs.starts, wanted, *shape, share)
    return lows, highs


def _ticks(scope: Scope, first_prices: Floats) -> Floats:
    """Each run's tick. Where there is none, its first price sets one, so no later price can."""
    if tick := scope.view.instrument.tick:
        return np.full(len(first_prices), tick)
    scope.note("This instrument has no tick, so the volume profile has prices to five digits.")
    return np.asarray(10 ** (np.floor(np.log10(np.where(first_prices, abs(first_prices), 1))) - 4))


@cache
def _compiled() -> Any:
    return compiled()(_areas)


def _areas(
    low: Floats,
    high: Floats,
    volume: Floats,
    edges: Ints,
    rows: Ints,
    starts: Ints,
    wanted: Any,
    tick: Floats,
    floor: Floats,
    levels: Ints,
    share: float,
) -> Floats:
    areas = np.full((2, len(rows)), np.nan)
    for run in range(len(starts) - 1):
        at_price = np.zeros(levels[run])
        lowest, highest, total = levels[run], 0, 0.0
        for place in range(starts[run], starts[run + 1]):
            for bar in range(edges[rows[place]], edges[rows[place] + 1]):
                first = int(np.rint(low[bar] / tick[run]) - floor[run])
                last = int(np.rint(high[bar] / tick[run]) - floor[run])
                for level in range(first, last + 1):  # a slice would double the time to compile
                    at_price[level] += volume[bar] / (last - first + 1)
                lowest, highest, total = min(lowest, first), max(highest, last), total + volume[bar]
            if not (wanted[place] and total > 0):
                continue
            bottom = top = lowest + int(at_price[lowest : highest + 1].argmax())
            inside = at_price[top]
            while inside < share * total * (1 - 1e-12) and (bottom > lowest or top < highest):
                above = at_price[top + 1] if top < highest else -1.0
                below = at_price[bottom - 1] if bottom > lowest else -1.0
                top, bottom = (top + 1, bottom) if above >= below else (top, bottom - 1)
                inside += max(above, below)
            areas[0, place] = (floor[run] + bottom) / (1 / tick[run])  # so 3 tenths are 0.3
            areas[1, place] = (floor[run] + top) / (1 / tick[run])
    return areas
