"""read_playbook: the saved strategies as they stand. It changes nothing."""

import json

import pandas as pd
from pydantic import Field

from barb.contract.cards import Block, Card, Measure, Row
from barb.notes import finding, warning
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult, make_card, notes_on
from barb.tools.cards.tables import table
from barb.tools.playbook.card import forward_card
from barb.tools.playbook.keeping import opened
from barb.tools.playbook.survey import EMPTY, Seen, survey
from barb.tools.playbook.together import together_card

_LABELS = {"name": "Strategy", "result": "Since saved", "verdict": "Range", "age": "Data"}


class PlaybookRequest(Request):
    name: str | None = Field(default=None, description="One of them, in full. Default: list all.")


def run(request: PlaybookRequest, context: ToolContext) -> ToolResult:
    context.check()
    if request.name:
        record = opened(request.name, context.market_of, may_write=False)
        seen, card = [Seen.of(record)], forward_card(record)
        lines = [seen[0].heading, card.headline or "", json.dumps(record.saved.request)]
    else:
        found = list(survey(context.market_of, context.report, may_write=False))
        seen = [each for each in found if isinstance(each, Seen)]
        card = _listing(seen, [each for each in found if isinstance(each, str)])
        lines = [" ".join([f"{each.heading}:", *each.sentences]) for each in seen] or [EMPTY]
    return ToolResult(
        card=card,
        summary="\n".join(lines),
        details=lambda: {"strategies": [each.json for each in seen]},
        all_rows=lambda: pd.DataFrame(map(_row, seen)),
    )


def _row(seen: Seen) -> Row:
    told = seen.standing.model_dump(include={"trades", "result", "verdict", "state", "age"})
    return {"name": seen.json["name"], "symbol": seen.json["symbol"], **told}


def _listing(seen: list[Seen], problems: list[str]) -> Card:
    rows, notes = [_row(each) for each in seen], [warning(text) for text in problems]
    notes += [warning(f"{s.json['name']}: {text}") for s in seen for text in s.standing.warnings]
    if not rows:
        return make_card("Playbook", [table(["name"], [], "strategies")], notes, headline=EMPTY)
    listing = table(list(rows[0]), rows, "strategies")
    listing.unfolded = True
    listing.measures = {key: Measure(label=_LABELS.get(key, key.capitalize())) for key in rows[0]}
    blocks: list[Block] = [listing]
    if seen[1:]:
        together = together_card([each.share for each in seen], len(problems))
        blocks += [block.model_copy(update={"detail": True}) for block in together.blocks]
        notes += [finding(together.headline or ""), *notes_on(together)]
    below = sum(each.standing.verdict == "below" for each in seen)
    early = sum(each.standing.verdict in ("too early", "no range") for each in seen)
    verdict = f"Of {len(seen)} saved: {below} below range, and {early} that can't be judged yet."
    return make_card("Playbook", blocks, notes, headline=verdict)


TOOL = Tool(
    name="read_playbook",
    command="playbook",
    guidance="Read-only: the user saves with /save NAME. Never give a past state as current.",
    request=PlaybookRequest,
    run=run,
    examples={},
    on_one_market=False,
)
