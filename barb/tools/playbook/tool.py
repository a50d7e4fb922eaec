"""read_playbook: the saved strategies as they stand, each alone and as one account."""

import json
from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from barb.contract.backend import Progress
from barb.contract.cards import AreaChart, Heatmap, Measure, MetricsGrid, Row, Series
from barb.credentials import without_secrets
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.ledger.position import drawdowns
from barb.notes import counted, finding, warning
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import DRAWDOWN, curves, listing, table
from barb.tools.cards.units import PnlUnit
from barb.tools.playbook import files
from barb.tools.playbook.record import RecordReport
from barb.tools.playbook.since import DailyPnl

EMPTY = "Nothing is saved yet. Add --save NAME to a backtest, or press k on its card."
_LABELS = {"name": "Strategy", "result": "Since saved", "verdict": "Range", "age": "Data"}
MIN_ACTIVE_DAYS = 20  # of each of two strategies, among the days that they share
_ALIKE = 0.5


class PlaybookRequest(Request):
    name: str | None = Field(default=None, description="One of them, in full. Default: list all.")


def run(request: PlaybookRequest, context: ToolContext) -> ToolResult:
    context.check()
    if request.name:
        report = RecordReport(request.name, context.market_of)
        survey, result = PlaybookSurvey([report], {}), report.result
        given = json.dumps(files.read(report.name).request)
        result.lines = [report.heading, report.standing.headline, given]
    else:
        survey = PlaybookSurvey.of(context.market_of, context.report)
        result = survey.listed()
    result.details = lambda: {"strategies": survey.as_json()}
    result.all_rows = lambda: pd.DataFrame(map(_row, survey.reports))
    return result


def _row(report: RecordReport) -> Row:
    told = report.standing.model_dump(include={"trades", "result", "verdict", "state", "age"})
    return {"name": report.name, "symbol": report.json["symbol"], **told}


class PlaybookSurvey(NamedTuple):
    reports: list[RecordReport]
    errors: dict[str, str]  # by name, for the strategies that can't be run

    @classmethod
    def of(cls, markets: Others, progress: Progress) -> Self:
        names, reports, errors = files.names(), [], {}
        for done, name in enumerate(names):
            progress(done, len(names))
            try:
                reports.append(RecordReport(name, markets))
            except BarbError as error:
                errors[name] = without_secrets(str(error))
        return cls(reports, errors)

    def as_json(self) -> list[dict[str, Any]]:
        unknown = dict.fromkeys(("symbol", "saved_through", "since", "state", "verdict", "range"))
        failed: list[dict[str, Any]] = [
            {"name": n, **unknown, "warnings": [], "error": e} for n, e in self.errors.items()
        ]
        return [*(report.json for report in self.reports), *failed]

    def listed(self) -> ToolResult:
        reports, rows, result = self.reports, list(map(_row, self.reports)), ToolResult("Playbook")
        result.notes += [warning(error).about(name) for name, error in self.errors.items()]
        for each in reports:
            result.notes += [warning(text).about(each.name) for text in each.standing.warnings]
        if not rows:
            result.headline = "No saved strategy can be run." if self.errors else EMPTY
            result.add(table(["name"], [], "strategies"), line=result.headline)
            return result
        below = sum(row["verdict"] == "below" for row in rows)
        early = sum(row["verdict"] not in ("below", "inside", "above") for row in rows)
        judged = f"{below} below range, and {early} that can't be judged yet"
        result.headline = f"Of {len(rows)} saved: {judged}."
        result.lines = [" ".join([f"{each.heading}:", *each.sentences]) for each in reports]
        labels = {key: _LABELS.get(key, key.capitalize()) for key in rows[0]}
        result.add(listing(labels, rows, "strategies", unfolded=True))
        if reports[1:]:
            together = self.together()
            result.add(*together.blocks, detail=True)
            result.notes += [finding(together.headline or ""), *together.notes]
        return result

    def together(self) -> ToolResult:
        """Points of different markets can't be added, so the sum is of those in one currency."""
        each = {report.name: report.daily for report in self.reports}
        result = ToolResult("Together", extent=f"{len(each)} saved")
        currencies = [own.currency for own in each.values() if own.currency]
        currency, summed = max(currencies, key=currencies.count, default=None), {}
        for name, own in each.items():
            if currency and own.currency == currency:
                summed[name] = own
            else:
                why = f"it is in {own.currency}" if own.currency else "its point value is unknown"
                result.notes.append(warning(f"{name} is left out of the sum: {why}."))
        if self.errors:
            result.notes.append(warning(f"This leaves out {len(self.errors):,} that can't be run."))
        result.headline = "None of them can be added up in money."
        if summed:
            _add_sum(result, summed, currency)
        if len(each) > 1:
            _add_correlations(result, each)
        return result


def _add_sum(result: ToolResult, each: Mapping[str, DailyPnl], currency: str | None) -> None:
    since = pd.DataFrame({name: own.since for name, own in each.items()}).sort_index()
    whole = pd.DataFrame({name: own.whole for name, own in each.items()}).sort_index()
    whole = whole.loc[max(own.whole.index[0] for own in each.values()) :]
    unit = PnlUnit(currency, 2 if whole.abs().sum().sum() < 1_000 else 0)
    sizes = "; ".join(f"{name}, {own.size}" for name, own in each.items())
    result.notes.append(finding(f"Each is at its saved size: {sizes}."))
    if behind := ", ".join(name for name in each if each[name].whole.index[-1] < whole.index[-1]):
        result.notes.append(finding(f"The sum's last days lack {behind}, whose bars end earlier."))
    result.headline = "Too early to tell: no day has come since they were saved."
    if not since.empty:
        days = since.sum(axis=1).to_numpy()
        items = [
            unit.item("total_pnl", days.sum(), "headline"),
            unit.item("marked_drawdown", drawdowns(days.cumsum()).max(), "main"),
            unit.item("worst_day_money", days.min(), "main"),
        ]
        made = f"{unit.signed(days.sum())} in {counted(len(days), 'day')}"
        result.headline = f"Together {made}, each counted from when it was saved."
        result.notes.append("The drawdown is of the days' closes.")
        result.add(MetricsGrid(items=items), _curve(since, unit, "Since saved"))
    hindsight = _curve(whole, unit, "With their history, which is hindsight")
    result.add(hindsight, detail=not since.empty)


def _curve(days: pd.DataFrame, unit: PnlUnit, title: str) -> AreaChart:
    totals, dates = np.append(0, days.sum(axis=1).cumsum()), np.append(days.index[0], days.index)
    lines = pd.DataFrame({"equity": totals, "drawdown": 0 - drawdowns(totals)}, dates).round(2)
    return curves(lines, [Series(key="equity", label="Together"), DRAWDOWN], unit.measure, title)


def _correlation(one: DailyPnl, other: DailyPnl) -> float | None:
    a, b = one.whole.align(other.whole, join="inner")
    if min((a != 0).sum(), (b != 0).sum()) < MIN_ACTIVE_DAYS or min(a.nunique(), b.nunique()) < 2:
        return None
    return round(a.corr(b), 2) + 0.0


def _add_correlations(result: ToolResult, each: Mapping[str, DailyPnl]) -> None:
    pairs = {(a, b): _correlation(each[a], each[b]) for a, b in combinations(each, 2)}
    known, notes = {pair: r for pair, r in pairs.items() if r is not None}, result.notes
    notes.append("Correlations are of daily P&L on all the days that two share, history included.")
    if len(known) < len(pairs):
        needs = f"A pair has no correlation until each has traded on {MIN_ACTIVE_DAYS} days."
        notes.append(finding(needs))
    if not known:
        return
    (one, other), highest = max(known.items(), key=lambda pair: pair[1])
    told = f"{one} and {other} correlate at {highest:.2f}, so expect their bad days together."
    apart = f"No two move much together: the highest correlation is {highest:.2f}."
    notes.append(finding(told if highest >= _ALIKE else apart))
    # Names are too long to head the grid's columns, so they are numbered.
    cells: list[Row] = [
        {"strategy": f"{a} #{i}", "number": f"#{j}", "r": pairs.get((a, b), pairs.get((b, a)))}
        for i, a in enumerate(each, start=1)
        for j, b in enumerate(each, start=1)
    ]
    title = "How their days correlate"
    grid = Heatmap(x_key="number", y_key="strategy", value_key="r", rows=cells, title=title)
    rows: list[Row] = [{"strategy": a, "with": b, "r": r} for (a, b), r in pairs.items()]
    twin = table(list(rows[0]), rows, "pairs")
    grid.measures = twin.measures = {"r": Measure(label="Correlation", decimals=2)}
    result.add(grid)
    result.add(twin, detail=True)


TOOL = Tool(
    name="read_playbook",
    command="playbook",
    guidance="Read-only: the user saves with /save NAME. Never give a past state as current.",
    request=PlaybookRequest,
    run=run,
    examples={},
    on_one_market=False,
)
