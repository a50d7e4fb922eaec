"""The strategies as one account: their summed curve, and how their days correlate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from barb.backtest.engine import Backtest
from barb.contract.cards import AreaChart, Block, Card, Heatmap, Measure, MetricsGrid, Row, Series
from barb.ledger.position import drawdowns
from barb.notes import Note, counted, finding, warning
from barb.tools.base import make_card
from barb.tools.cards.tables import records, table
from barb.tools.cards.units import PnlUnit
from barb.tools.playbook.portfolios import PortfolioRecord
from barb.tools.playbook.record import Record

MIN_ACTIVE_DAYS = 20  # of each of two strategies, among the days that they share
_ALIKE = 0.5

Pairs = dict[tuple[str, str], float | None]


@dataclass(frozen=True, eq=False)
class DailyPnl:
    """One strategy's days, at its saved size."""

    name: str
    currency: str | None  # None if a point's worth is unknown
    size: str
    since: pd.Series  # each day's P&L in money
    whole: pd.Series

    @classmethod
    def of(cls, record: Record) -> Self:
        ledger, contract = record.whole.ledger, record.whole.ledger.contract
        if isinstance(record, PortfolioRecord):
            size, daily = PnlUnit.whole(ledger).unsigned(record.size), record.daily
            since = daily[daily.index > record.returns.index[0]]
            return cls(record.name, contract.currency, size, since, daily)
        size = f"{record.request.strategies[0].fixed_size or 1:,} {contract.symbol}"
        if ledger.money_leads:
            size = f"{contract.symbol} as its rules size it"
        currency = contract.currency if ledger.knows_money else None
        return cls(record.name, currency, size, _daily(record.forward), _daily(record.whole))


def _daily(run: Backtest | None) -> pd.Series:
    if run is None:
        return pd.Series(dtype=float, index=pd.Index([], dtype=np.int32))
    return pd.Series(run.ledger.money.daily, run.ledger.days)


def together_card(strategies: Sequence[DailyPnl], failed: int = 0) -> Card:
    """Points of different markets can't be added, so the sum is of those in one currency."""
    currencies = [each.currency for each in strategies if each.currency]
    currency = max(currencies, key=currencies.count, default=None)
    summed = [each for each in strategies if currency and each.currency == currency]
    blocks: list[Block] = []
    notes = [
        warning(
            f"{each.name} is left out of the sum: "
            + (f"it is in {each.currency}." if each.currency else "its point value is unknown.")
        )
        for each in strategies
        if each not in summed
    ]
    notes += [warning(f"This leaves out {failed:,} that can't be run.")] if failed else []
    verdict = "None of them can be added up in money."
    if summed:
        verdict, blocks, about = _sum(summed, PnlUnit(currency, 0))
        notes += about
    pairs = {(a.name, b.name): _correlation(a, b) for a, b in combinations(strategies, 2)}
    blocks += _correlations([each.name for each in strategies], pairs)
    notes += _about_correlations(pairs)
    return make_card("Together", blocks, notes, extent=f"{len(strategies)} saved", headline=verdict)


def _sum(strategies: Sequence[DailyPnl], unit: PnlUnit) -> tuple[str, list[Block], list[Note]]:
    since = pd.DataFrame({each.name: each.since for each in strategies}).sort_index()
    whole = pd.DataFrame({each.name: each.whole for each in strategies}).sort_index()
    whole = whole.loc[max(each.whole.index[0] for each in strategies) :]
    if whole.abs().sum().sum() < 1_000:
        unit = PnlUnit(unit.currency, 2)
    sizes = "; ".join(f"{each.name}, {each.size}" for each in strategies)
    notes = [finding(f"Each is at its saved size: {sizes}.")]
    last = whole.index[-1]
    if behind := [each.name for each in strategies if each.whole.index[-1] < last]:
        notes.append(
            finding(f"The sum's last days lack {', '.join(behind)}, whose bars end earlier.")
        )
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
    verdict = (
        f"Together {unit.signed(days.sum())} in {counted(len(days), 'day')}, "
        "each counted from when it was saved."
    )
    notes.append(Note("The drawdown is of the days' closes."))
    return verdict, [MetricsGrid(items=items), _curve(since, unit, "Since saved"), hindsight], notes


def _curve(days: pd.DataFrame, unit: PnlUnit, title: str) -> AreaChart:
    totals = np.append(0, days.sum(axis=1).cumsum())
    dates = np.append(days.index[0], days.index).astype("datetime64[D]").astype(str)
    lines = pd.DataFrame({"date": dates, "equity": totals, "drawdown": 0 - drawdowns(totals)})
    series = [
        Series(key="equity", label="Together"),
        Series(key="drawdown", label="Drawdown", style="area", color="red"),
    ]
    measures = {line.key: unit.measure(line.label) for line in series}
    data = records(lines.round(2))
    return AreaChart(x_key="date", series=series, data=data, measures=measures, title=title)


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


def _about_correlations(pairs: Pairs) -> list[Note]:
    known = {pair: r for pair, r in pairs.items() if r is not None}
    notes = [
        Note("Correlations are of daily P&L on all the days that two share, history included.")
    ]
    if len(known) < len(pairs):
        notes.append(
            finding(f"A pair has no correlation until each has traded on {MIN_ACTIVE_DAYS} days.")
        )
    if known:
        (a, b), highest = max(known.items(), key=lambda pair: pair[1])
        told = f"{a} and {b} correlate at {highest:.2f}, so expect their bad days together."
        apart = f"No two move much together: the highest correlation is {highest:.2f}."
        notes.append(finding(told if highest >= _ALIKE else apart))
    return notes if pairs else []
