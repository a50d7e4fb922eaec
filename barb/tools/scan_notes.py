"""What would mislead in a ranking of symbols."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from barb.backtest import fills
from barb.backtest.amounts import money_in
from barb.backtest.legs import PlannedLeg
from barb.backtest.levels import DISTANCES
from barb.backtest.notes import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.backtest.orders import Plan
from barb.market.bars import PRICES
from barb.notes import counted, finding, kind_of, warning
from barb.tools.base import ToolContext
from barb.tools.scan_results import ON_CAPITAL, Scan, first_sentence
from barb.tools.spans import unlike_days
from barb.tools.strategies import BacktestRequest

_MOST_NAMED = 6
_MOST_OWN_WARNINGS = 3
_UNLIKE_PRICES = 2  # times
_SCALE = 1024  # a power of two, so that no comparison changes by rounding


def scan_notes(scan: Scan, request: BacktestRequest) -> list[str]:
    notes = [*_failures(scan), *_untradable(scan), *_in_points(scan, request), *_each_symbol(scan)]
    notes += unlike_days({one.symbol: one.days for one in scan.traded})
    if thin := [one.symbol for one in scan.traded if one.trades < FEW_TRADES]:
        notes.append(warning(f"{_named(thin)}: fewer than {FEW_TRADES} trades, too few to trust."))
    if scan.traded and (idle := [one for one in scan.ranked if not one.trades]):
        names = _named([one.symbol for one in idle])
        notes.append(finding(f"No trades on {names}. {idle[0].symbol}: {idle[0].why_empty}"))
    notes.append(f"A symbol's result is {scan.yardstick.meaning}.")
    if scan.yardstick is not ON_CAPITAL:
        notes.append("Give capital and a position or risk_per_trade to see buy and hold beside it.")
    if scan.ranked[1:]:
        notes.append(
            "Symbols that move together are not separate evidence, and a list of today's "
            "stocks leaves out those that failed."
        )
    grouped = ", and splits it by group_by" if request.group_by else ""
    return [*notes, f"A symbol's own backtest prices its assumptions{grouped}."]


def fields_in_points(plan: Plan, request: BacktestRequest, context: ToolContext) -> list[str]:
    """Those that would act otherwise if all prices were multiplied, as `gap > 50` would."""
    market = plan.view.market
    scaled = [
        replace(h, bars=replace(h.bars, **{n: getattr(h.bars, n) * _SCALE for n in PRICES}))
        for h in market.histories
    ]
    legs = request.plan(plan.strategies, replace(context, market=market.holding(scaled))).legs
    pairs = zip(plan.legs, legs, strict=True)
    return list(dict.fromkeys(field for pair in pairs for field in _not_in_proportion(*pair)))


def _not_in_proportion(leg: PlannedLeg, dearer: PlannedLeg) -> Iterator[str]:
    if not math.isclose(leg.fired, dearer.fired, rel_tol=0.01):
        yield "entry"
    if not math.isclose(len(leg.exits()), len(dearer.exits()), rel_tol=0.01):
        yield "exit_when"
    resting = "entry_limit" if leg.strategy.entry_stop is None else "entry_stop"
    fields = DISTANCES | {"price": resting, "stop_price": "stop_price"}
    for name, field in (fields | {"target_price": "exit_target"}).items():
        level, other = leg.levels.values[name], dearer.levels.values[name]
        same_signals = np.shape(level) == np.shape(other)
        is_points = leg.levels.units.get(name, fills.POINTS) == fills.POINTS
        if is_points and same_signals and not np.allclose(level * _SCALE, other, equal_nan=True):
            yield field
    if any(unit == fills.POINTS and np.ndim(level) == 0 for level, unit in leg.levels.parts):
        yield "scale_out"
    if leg.strategy.slippage:
        yield "slippage"


def _in_points(scan: Scan, request: BacktestRequest) -> Iterator[str]:
    low = min(one.prices[0] for one in scan.ranked)
    high = max(one.prices[1] for one in scan.ranked)
    if scan.in_points and scan.ranked[1:] and high > _UNLIKE_PRICES * low:
        verb = "are" if scan.in_points[1:] else "is"
        yield warning(
            f"{_named(scan.in_points)} {verb} in points, but prices here run from {low:,.5g} to "
            f"{high:,.0f}. Use percents or atr(), and a commission such as 0.05% for costs."
        )
    kinds = {one.instrument.profile for one in scan.ranked}
    if len(kinds) > 1 and any(money_in(s.commission) for s in request.strategies):
        yield warning(
            "commission is charged on each share, contract or coin alike. Give a percent, such as "
            "0.05%, or scan each kind of market apart."
        )


def _untradable(scan: Scan) -> Iterator[str]:
    quoted = (one for one in scan.traded if not one.has_volume and one.instrument.profile != "fx")
    if indexes := _named(one.symbol for one in quoted):
        yield warning(f"{indexes}: no volume. An index can't be traded, so leave any out.")
    if made_up := _named(one.instrument.label for one in scan.ranked if one.instrument.synthetic):
        yield warning(f"{made_up} says nothing of real markets.")


def _failures(scan: Scan) -> Iterator[str]:
    if scan.failed:
        symbol, why = next(iter(scan.failed.items()))
        yield warning(f"Left out: {_named(scan.failed)}. {symbol}: {first_sentence(why)}")


def _each_symbol(scan: Scan) -> Iterator[str]:
    """What holds for all, and the most common of the warnings that only some have."""
    named: dict[str, list[str]] = {}
    for one in scan.traded:
        for text in one.notes:
            named.setdefault(text, []).append(one.symbol)
    named.pop(TOO_FEW_TO_TRUST, None)
    yield from (text for text, names in named.items() if len(names) == len(scan.traded))
    own = [t for t, n in named.items() if kind_of(t) == "warning" and len(n) < len(scan.traded)]
    own.sort(key=lambda text: -len(named[text]))
    yield from (warning(f"{_named(named[text])}: {text}") for text in own[:_MOST_OWN_WARNINGS])
    if rest := own[_MOST_OWN_WARNINGS:]:
        names = _named(name for text in rest for name in named[text])
        yield warning(f"{counted(len(rest), 'more warning')}, on {names}: open their backtests.")


def _named(names: Iterable[str]) -> str:
    listed: Sequence[str] = list(dict.fromkeys(names))
    if len(listed) > _MOST_NAMED:
        listed = [*listed[: _MOST_NAMED - 1], f"{len(listed) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))
