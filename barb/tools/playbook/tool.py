"""read_playbook: the saved strategies as they stand. It changes nothing."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
from pydantic import Field

from barb.contract.backend import Progress
from barb.contract.cards import Block, Row
from barb.credentials import without_secrets
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.notes import finding, in_order, warning
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import listing, table
from barb.tools.playbook import files
from barb.tools.playbook.record import RecordReport
from barb.tools.playbook.together import together_card

EMPTY = "Nothing is saved yet. Add --save NAME to a backtest, or press k on its card."
_LABELS = {"name": "Strategy", "result": "Since saved", "verdict": "Range", "age": "Data"}


@dataclass(frozen=True)
class PlaybookSurvey:
    reports: Sequence[RecordReport]
    errors: dict[str, str]  # by name, for the strategies that can't be run

    @classmethod
    def of(cls, markets: Others, progress: Progress) -> Self:
        names, reports, errors = files.names(), [], {}
        for done, name in enumerate(names):
            progress(done, len(names))
            try:
                reports.append(RecordReport.on(name, markets))
            except BarbError as error:
                errors[name] = without_secrets(str(error))
        return cls(reports, errors)

    def as_json(self) -> list[dict[str, Any]]:
        unknown = dict.fromkeys(("symbol", "saved_through", "since", "state", "verdict", "range"))
        failed: Iterator[dict[str, Any]] = (
            {"name": name, **unknown, "warnings": [], "error": error}
            for name, error in self.errors.items()
        )
        return [*(report.json for report in self.reports), *failed]

    def together(self) -> ToolResult:
        return together_card(
            {report.name: report.daily for report in self.reports}, len(self.errors)
        )


class PlaybookRequest(Request):
    name: str | None = Field(default=None, description="One of them, in full. Default: list all.")


def run(request: PlaybookRequest, context: ToolContext) -> ToolResult:
    context.check()
    if request.name:
        report = RecordReport.on(request.name, context.market_of)
        survey, card = PlaybookSurvey([report], {}), report.result
        lines = [report.heading, card.headline or "", json.dumps(files.read(report.name).request)]
    else:
        survey = PlaybookSurvey.of(context.market_of, context.report)
        card = _card(survey)
        lines = [" ".join([f"{each.heading}:", *each.sentences]) for each in survey.reports]
    return replace(
        card,
        lines=["\n".join(lines) or card.headline or ""],
        details=lambda: {"strategies": survey.as_json()},
        all_rows=lambda: pd.DataFrame(map(_row, survey.reports)),
    )


def _row(report: RecordReport) -> Row:
    told = report.standing.model_dump(include={"trades", "result", "verdict", "state", "age"})
    return {"name": report.name, "symbol": report.json["symbol"], **told}


def _card(survey: PlaybookSurvey) -> ToolResult:
    reports, rows = survey.reports, [_row(each) for each in survey.reports]
    notes = [warning(error).about(name) for name, error in survey.errors.items()]
    notes += [warning(text).about(r.name) for r in reports for text in r.standing.warnings]
    if not rows:
        verdict = "No saved strategy can be run." if notes else EMPTY
        return ToolResult(
            "Playbook", [table(["name"], [], "strategies")], [*notes], headline=verdict
        )
    labels = {key: _LABELS.get(key, key.capitalize()) for key in rows[0]}
    blocks: list[Block] = [listing(labels, rows, "strategies", unfolded=True)]
    if reports[1:]:
        together = survey.together()
        blocks += [block.model_copy(update={"detail": True}) for block in together.blocks]
        notes += [finding(together.headline or ""), *in_order(together.notes)]
    below = sum(each.standing.verdict == "below" for each in reports)
    early = sum(each.standing.verdict not in ("below", "inside", "above") for each in reports)
    verdict = f"Of {len(rows)} saved: {below} below range, and {early} that can't be judged yet."
    return ToolResult("Playbook", blocks, [*notes], headline=verdict)


TOOL = Tool(
    name="read_playbook",
    command="playbook",
    guidance="Read-only: the user saves with /save NAME. Never give a past state as current.",
    request=PlaybookRequest,
    run=run,
    examples={},
    on_one_market=False,
)
