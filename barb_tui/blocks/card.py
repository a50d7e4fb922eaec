"""A card as the app reads it, piece by piece so that a bad piece costs only itself, and the
widget for each of its blocks."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from pydantic import ValidationError
from textual.content import Content
from textual.widget import Widget

from barb.contract.cards import (
    AreaChart,
    BarChart,
    BaseBlock,
    CardRequest,
    Heatmap,
    HorizontalBar,
    MetricsGrid,
)
from barb.contract.events import CardJson
from barb.contract.formats import clip, counted, one_line
from barb.contract.labels import by_kind
from barb_tui.blocks import old_cards
from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.bars import bar_chart, horizontal_bar
from barb_tui.blocks.drawing import NO_MEMORY, Drawing, Look, aside
from barb_tui.blocks.heatmap import heatmap
from barb_tui.blocks.metrics_grid import metrics_grid
from barb_tui.blocks.sheet import LazyTable
from barb_tui.blocks.table import TableView

MAX_BLOCKS = 30
MAX_NOTES = 30

Draw = Callable[[Any, int, Look], list[Content]]  # a block's lines at a width

# A block that takes keys has a widget of its own, and any other has a function that draws it.
_WIDGETS: dict[type[BaseBlock], Callable[..., Widget]] = {
    AreaChart: AreaChartView,
    LazyTable: TableView,
}
_DRAWN: dict[type[BaseBlock], Draw] = {
    MetricsGrid: metrics_grid,
    HorizontalBar: horizontal_bar,
    BarChart: bar_chart,
    Heatmap: heatmap,
}
_MODELS = {model.model_fields["type"].default: model for model in (*_WIDGETS, *_DRAWN)}


class Unshown(BaseBlock):
    """Stands in for a block that is unknown or can't be read."""

    why: str


class BlockView(Drawing):
    def __init__(self, block: BaseBlock, draw: Draw, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._block, self._draw = block, draw

    def draw(self, width: int) -> list[Content]:
        return self._draw(self._block, width, self.look)


def view_of(block: BaseBlock, *, expanded: bool = False) -> Widget:
    if isinstance(block, Unshown):
        return BlockView(block, lambda *_: [aside(block.why)])
    if type(block) in _WIDGETS:
        return _WIDGETS[type(block)](block, expanded=expanded)
    return BlockView(block, _DRAWN[type(block)], expanded=expanded)


def _read_block(block: Any) -> BaseBlock:
    kind = block.get("type") if isinstance(block, dict) else None
    if not isinstance(kind, str):
        return Unshown(why="A block without a type can't be shown.")
    if kind not in _MODELS:
        return Unshown(why=f"This version can't show a '{clip(one_line(kind), 30)}' block.")
    try:
        read = _MODELS[kind].model_validate(block)
    except MemoryError:
        return Unshown(why=NO_MEMORY)
    except ValidationError as error:
        problem = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, problem["loc"][:3]))
        fault = "is missing" if problem["type"] == "missing" else "is of the wrong kind"
        return Unshown(why=one_line(f"Unreadable {kind} block: {place} {fault}."))
    old_cards.fill_in(read)
    return read


def title_of(card: CardJson) -> str:
    return old_cards.worded(one_line(card.get("title") or "")) or "Untitled card"


def subject_of(card: CardJson) -> str:
    return one_line(card.get("subject") or "") or old_cards.subject(title_of(card))


def request_of(card: CardJson) -> CardRequest | None:
    try:
        return CardRequest.model_validate(card.get("request"))
    except ValidationError:
        return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _sentences(value: Any) -> list[str]:
    listed = _listed(value)
    more = [f"({len(listed) - MAX_NOTES:,} more)"] if len(listed) > MAX_NOTES else []
    return [*map(one_line, listed[:MAX_NOTES]), *more]


class ShownCard:
    def __init__(self, card: CardJson) -> None:
        self.json, self.title, self.request = card, title_of(card), request_of(card)
        given = _listed(card.get("blocks"))
        blocks = [_read_block(block) for block in given[:MAX_BLOCKS]]
        if len(given) > MAX_BLOCKS:
            blocks.append(Unshown(why=f"{counted(len(given) - MAX_BLOCKS, 'blocks')} more"))
        self.blocks = blocks or [Unshown(why="This card is empty.")]
        self.tables = [block for block in blocks if isinstance(block, LazyTable)]
        self.figures = self.blocks[0].items if isinstance(self.blocks[0], MetricsGrid) else []
        self.headline = one_line(card.get("headline") or old_cards.headline(self.figures))
        self.rules, notes = _sentences(card.get("rules")), _sentences(card.get("notes"))
        kinds = _listed(card.get("note_kinds")) or old_cards.note_kinds(notes, self.request)
        self.warnings, self.findings, self.assumptions = by_kind(notes, kinds)

    def is_twin(self, block: BaseBlock) -> bool:
        """Whether it is the table that goes with a heatmap."""
        pairs = pairwise(self.blocks)
        follows = any(isinstance(before, Heatmap) and after is block for before, after in pairs)
        return follows and isinstance(block, LazyTable)
