"""A card as the app reads it: piece by piece, so that a bad piece costs only itself."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import ValidationError

from barb.contract.cards import CardRequest, Model
from barb.contract.events import CardJson
from barb_tui.blocks.formats import counted, one_line
from barb_tui.blocks.registry import Unshown, read_block
from barb_tui.blocks.table import LazyTable

MAX_BLOCKS = 30
MAX_NOTES = 30
BACKTEST = "run_backtest"


def title_of(card: CardJson) -> str:
    return one_line(card.get("title") or "") or "Untitled card"


def request_of(card: CardJson) -> CardRequest | None:
    try:
        return CardRequest.model_validate(card.get("request"))
    except ValidationError:
        return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@dataclass(frozen=True)
class ShownCard:
    json: CardJson
    title: str
    blocks: list[Model]
    notes: list[str]
    request: CardRequest | None

    @classmethod
    def read(cls, card: CardJson) -> Self:
        raw_blocks, raw_notes = _listed(card.get("blocks")), _listed(card.get("notes"))
        blocks = [read_block(block) for block in raw_blocks[:MAX_BLOCKS]]
        notes = [one_line(note) for note in raw_notes[:MAX_NOTES]]
        if len(raw_blocks) > MAX_BLOCKS:
            blocks.append(Unshown(why=f"{counted(len(raw_blocks) - MAX_BLOCKS, 'blocks')} more"))
        if len(raw_notes) > MAX_NOTES:
            notes.append(f"({counted(len(raw_notes) - MAX_NOTES, 'notes')} more)")
        blocks = blocks or [Unshown(why="This card is empty.")]
        return cls(card, title_of(card), blocks, notes, request_of(card))

    @property
    def tables(self) -> list[LazyTable]:
        return [block for block in self.blocks if isinstance(block, LazyTable)]

    @property
    def findings(self) -> list[str]:
        """The notes that come before the one naming the bars are the card's answer in words."""
        symbol = (f"{self.request.symbol},", f"{self.request.symbol} ") if self.request else ()
        return self.notes[: next((n for n, s in enumerate(self.notes) if s.startswith(symbol)), 0)]

    @property
    def assumptions(self) -> list[str]:
        return self.notes[len(self.findings) :]

    @property
    def is_backtest(self) -> bool:
        return self.request is not None and self.request.tool == BACKTEST
