"""A card as the app reads it: piece by piece, so that a bad piece costs only itself."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from pydantic import ValidationError

from barb.contract.cards import BaseBlock, CardRequest, Heatmap, Metric, MetricsGrid, Model
from barb.contract.events import CardJson
from barb.contract.labels import by_kind
from barb_tui.blocks import old_cards
from barb_tui.blocks.formats import counted, one_line
from barb_tui.blocks.registry import Unshown, read_block
from barb_tui.blocks.table import LazyTable

MAX_BLOCKS = 30
MAX_NOTES = 30


def title_of(card: CardJson) -> str:
    return old_cards.worded(one_line(card.get("title") or "")) or "Untitled card"


def subject_of(card: CardJson) -> str:
    return one_line(card.get("subject") or "") or old_cards.subject(title_of(card))


def request_of(card: CardJson) -> CardRequest | None:
    try:
        return CardRequest.model_validate(card.get("request"))
    except ValidationError:
        return None


def is_detail(block: Model) -> bool:
    return isinstance(block, BaseBlock) and bool(block.detail)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _sentences(value: Any) -> list[str]:
    listed = _listed(value)
    more = [f"({len(listed) - MAX_NOTES:,} more)"] if len(listed) > MAX_NOTES else []
    return [*map(one_line, listed[:MAX_NOTES]), *more]


def _figures(blocks: list[Model]) -> list[Metric]:
    return blocks[0].items if isinstance(blocks[0], MetricsGrid) else []


@dataclass(frozen=True)
class ShownCard:
    json: CardJson
    title: str
    headline: str
    blocks: list[Model]
    warnings: list[str]
    findings: list[str]
    assumptions: list[str]
    rules: list[str]
    request: CardRequest | None

    @classmethod
    def read(cls, card: CardJson) -> Self:
        raw_blocks, request = _listed(card.get("blocks")), request_of(card)
        blocks = [read_block(block) for block in raw_blocks[:MAX_BLOCKS]]
        if len(raw_blocks) > MAX_BLOCKS:
            blocks.append(Unshown(why=f"{counted(len(raw_blocks) - MAX_BLOCKS, 'blocks')} more"))
        blocks = blocks or [Unshown(why="This card is empty.")]
        headline = one_line(card.get("headline") or old_cards.headline(_figures(blocks)))
        notes, rules = _sentences(card.get("notes")), _sentences(card.get("rules"))
        kinds = _listed(card.get("note_kinds")) or old_cards.note_kinds(notes, request)
        return cls(card, title_of(card), headline, blocks, *by_kind(notes, kinds), rules, request)

    @property
    def figures(self) -> list[Metric]:
        return _figures(self.blocks)

    @property
    def tables(self) -> list[LazyTable]:
        return [block for block in self.blocks if isinstance(block, LazyTable)]

    def is_twin(self, block: Model) -> bool:
        """Whether it is the table that goes with a heatmap."""
        pairs = pairwise(self.blocks)
        follows = any(isinstance(before, Heatmap) and after is block for before, after in pairs)
        return follows and isinstance(block, LazyTable)
