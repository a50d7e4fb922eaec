"""The strategies as one account: their summed curve, and how their days correlate."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, Block, Heatmap, Measure, MetricsGrid, Row, Series
from barb.ledger.position import drawdowns
from barb.notes import Note, counted, finding, warning
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import DRAWDOWN, curves, table
from barb.tools.cards.units import PnlUnit

MIN_ACTIVE_DAYS = 20  # of each of two strategies, among the days that they share
_ALIKE = 0.5

Pairs = dict[tuple[str, str], float | None]


class DailyPnl(NamedTuple):
    """One strategy's days, at its saved size."""

    currency: str | None  # None if a point's worth is unknown
    size: str
    since: pd.Series  # each day's P&L in money
    whole: pd.Series


def together_card(strategies: Mapping[str, DailyPnl], failed: int = 0) -> ToolResult:
    """Points of different markets can't be added, so the sum is of those in one currency."""
    currencies = [each.currency for each in strategies.values() if each.currency]
    currency = max(currencies, key=currencies.count, default=None)
    summed, notes = {}, []
    for name, each in strategies.items():
        if currency and each.currency == currency:
            summed[name] = each
        else:
            why = f"it is in {each.currency}" if each.currency else "its point value is unknown"
            notes.append(warning(f"{name} is left out of the sum: {why}."))
    notes += [warning(f"This leaves out {failed:,} that can't be run.")] if failed else []
    verdict, blocks = "None of them can be added up in money.", list[Block]()
    if summed:
        verdict, blocks, about = _sum(summed, currency)
        notes += about
    pairs = {
        (a, b): _correlation(strategies[a], strategies[b]) for a, b in combinations(strategies, 2)
    }
    blocks += _correlations(list(strategies), pairs)
    notes += _about_correlations(pairs) if pairs else []
    return ToolResult(
        "Together", blocks, [*notes], extent=f"{len(strategies)} saved", headline=verdict
    )


def _sum(each: Mapping[str, DailyPnl], currency: str | None) -> tuple[str, list[Block], list[Note]]:
    since = pd.DataFrame({name: own.since for name, own in each.items()}).sort_index()
    whole = pd.DataFrame({name: own.whole for name, own in each.items()}).sort_index()
    whole = whole.loc[max(own.whole.index[0] for own in each.values()) :]
    unit = PnlUnit(currency, 2 if whole.abs().sum().sum() < 1_000 else 0)
    sizes = "; ".join(f"{name}, {own.size}" for name, own in each.items())
    notes = [finding(f"Each is at its saved size: {sizes}.")]
    if behind := ", ".join(name for name in each if each[name].whole.index[-1] < whole.index[-1]):
        notes.append(finding(f"The sum's last days lack {behind}, whose bars end earlier."))
    hindsight = _curve(whole, unit, "With their history, which is hindsight")
    if since.empty:
        return "Too early to tell: no day has come since they were saved.", [hindsight], notes
    hindsight.detail = True
    days = since.sum(axis=1).to_numpy()
    items = [
        unit.item("total_pnl", days.sum(), "headline"),
        unit.item("marked_drawdown", drawdowns(days.cumsum()).max(), "main"),
        unit.item("worst_day_money", days.min(), "main"),
    ]
    made = f"{unit.signed(days.sum())} in {counted(len(days), 'day')}"
    verdict = f"Together {made}, each counted from when it was saved."
    notes.append(Note("The drawdown is of the days' closes."))
    return verdict, [MetricsGrid(items=items), _curve(since, unit, "Since saved"), hindsight], notes


def _curve(days: pd.DataFrame, unit: PnlUnit, title: str) -> AreaChart:
    totals, dates = np.append(0, days.sum(axis=1).cumsum()), np.append(days.index[0], days.index)
    lines = pd.DataFrame({"equity": totals, "drawdown": 0 - drawdowns(totals)}, dates).round(2)
    return curves(lines, [Series(key="equity", label="Together"), DRAWDOWN], unit.measure, title)


def _correlation(one: DailyPnl, other: DailyPnl) -> float | None:
    a, b = one.whole.align(other.whole, join="inner")
    if min((a != 0).sum(), (b != 0).sum()) < MIN_ACTIVE_DAYS or min(a.nunique(), b.nunique()) < 2:
        return None
    return round(a.corr(b), 2) + 0.0


def _correlations(names: list[str], pairs: Pairs) -> list[Block]:
    """Names are too long to head the grid's columns, so they are numbered."""
    if all(r is None for r in pairs.values()):
        return []
    cells: list[Row] = [
        {"strategy": f"{a} #{i}", "number": f"#{j}", "r": pairs.get((a, b), pairs.get((b, a)))}
        for i, a in enumerate(names, start=1)
        for j, b in enumerate(names, start=1)
    ]
    title = "How their days correlate"
    grid = Heatmap(x_key="number", y_key="strategy", value_key="r", rows=cells, title=title)
    rows: list[Row] = [{"strategy": a, "with": b, "r": r} for (a, b), r in pairs.items()]
    listing = table(list(rows[0]), rows, "pairs")
    grid.measures = listing.measures = {"r": Measure(label="Correlation", decimals=2)}
    listing.detail = True
    return [grid, listing]


def _about_correlations(pairs: Pairs) -> Iterator[Note]:
    known = {pair: r for pair, r in pairs.items() if r is not None}
    yield Note("Correlations are of daily P&L on all the days that two share, history included.")
    if len(known) < len(pairs):
        yield finding(f"A pair has no correlation until each has traded on {MIN_ACTIVE_DAYS} days.")
    if known:
        (a, b), highest = max(known.items(), key=lambda pair: pair[1])
        told = f"{a} and {b} correlate at {highest:.2f}, so expect their bad days together."
        apart = f"No two move much together: the highest correlation is {highest:.2f}."
        yield finding(told if highest >= _ALIKE else apart)
