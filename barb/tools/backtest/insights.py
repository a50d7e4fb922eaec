"""Looking into a ledger's trades: blocks for the full screen, each with its gist for Claude."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from barb.contract.cards import Block, Heatmap, Measure, Row
from barb.expressions.kinds import MONTHS
from barb.ledger.breakdowns import Tally, by_month
from barb.ledger.ledger import Ledger
from barb.tools.cards.blocks import histogram, listing, measured
from barb.tools.cards.trades import group_bars, groups_line
from barb.tools.cards.units import PnlUnit

_PERCENTILES = {"p25": 25, "median": 50, "p75": 75, "p90": 90, "most": 100}
_MOST_BINS = 24


class Insight(NamedTuple):
    blocks: list[Block]
    gist: str


def insights(ledger: Ledger, unit: PnlUnit, *, two_sided: bool) -> list[Insight]:
    found = [_sides(ledger, unit)] if two_sided else []
    found += [_months(ledger, unit), *_risks(ledger), *_excursions(ledger)]
    for block in (block for insight in found for block in insight.blocks):
        block.detail = True
    return found


def _sides(ledger: Ledger, unit: PnlUnit) -> Insight:
    sides = [Tally.of("long", ledger, ledger.sign > 0), Tally.of("short", ledger, ledger.sign < 0)]
    return Insight([group_bars(sides, unit, "side")], groups_line(sides, unit, "side"))


def _months(ledger: Ledger, unit: PnlUnit) -> Insight:
    months, pnl = by_month(unit.equity(ledger))
    found = dict(zip(months.tolist(), pnl.tolist(), strict=True))
    grid: list[Row] = [
        {"year": 1970 + month // 12, "month": MONTHS[month % 12][:3], "pnl": found.get(month)}
        for month in range(months[0] // 12 * 12, months[-1] // 12 * 12 + 12)
    ]
    measures = measured({"year": "Year", "month": "Month", "pnl": unit.measure("P&L")})
    heatmap = Heatmap(
        x_key="month", y_key="year", value_key="pnl", rows=grid, title="By month", measures=measures
    )
    twin = listing(measures, [row for row in grid if row["pnl"] is not None], "months")
    best, worst = (
        f"{np.datetime64(int(months[place]), 'M')} {unit.bare(pnl[place])}"
        for place in (pnl.argmax(), pnl.argmin())
    )
    counts = f"{(pnl > 0).sum()} up, {(pnl < 0).sum()} down, of {len(pnl)}"
    return Insight([heatmap, twin], f"Months: {counts} | Best {best} | Worst {worst}")


def _risks(ledger: Ledger) -> Iterator[Insight]:
    r = ledger.r[~np.isnan(ledger.r)]
    if len(r) == 0:
        return
    width = 0.25
    while np.ptp(r) / width > _MOST_BINS:
        width *= 2
    median = round(float(np.median(r)), 2)
    measures = measured({"r": Measure(label="Result", unit="R", gain=True), "trades": "Trades"})
    chart = histogram(r, width, median, measures, "Trades by result; 1R is the first risk")
    figures = {"mean": r.mean(), "median": median, "best": r.max(), "worst": r.min()}
    yield Insight([chart], "In R: " + " | ".join(f"{n} {v:+.2f}" for n, v in figures.items()))


def _excursions(ledger: Ledger) -> Iterator[Insight]:
    """In points whatever the size, since they are how a stop is chosen."""
    points = PnlUnit.fitting(False, ledger)
    won, lost = ledger.points.pnl > 0, ledger.points.pnl < 0
    sides = {
        "Winners went against (MAE)": ledger.mae[won],
        "Losers went ahead (MFE)": ledger.mfe[lost],
    }
    rows: list[Row] = []
    gists = []
    for name, distances in sides.items():
        if len(distances):
            found = np.percentile(distances, list(_PERCENTILES.values()))
            figures = dict(
                zip(_PERCENTILES, found.round(points.decimals + 1).tolist(), strict=True)
            )
            rows.append({"excursion": name, **figures})
            told = (f"{key} {points.unsigned(value, '')}" for key, value in figures.items())
            gists.append(f"{name}, pts: {', '.join(told)}")
    if rows:
        labels = {"p25": "25%", "median": "Median", "p75": "75%", "p90": "90%", "most": "Most"}
        columns = {
            key: Measure(label=name, decimals=points.decimals) for key, name in labels.items()
        }
        title = "How far trades went before they ended, in points"
        table = listing({"excursion": "Trades", **columns}, rows, title, unfolded=True)
        yield Insight([table], " | ".join(gists))
