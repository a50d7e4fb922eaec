"""A table inside a card. A long one starts as a single line and unfolds on request."""

from typing import Any

from pydantic import SkipValidation, field_validator
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Static

from barb.contract.cards import Row, Table
from barb.contract.labels import THIN, is_thin, table_heading
from barb_tui.blocks.drawing import ACCENT, aside
from barb_tui.blocks.formats import counted, one_line
from barb_tui.blocks.sheet_view import SheetView

MOST_UNFOLDED_ROWS = 12
MOST_ASKED_FOR_ROWS = 40  # of a table that asks to be unfolded
PREVIEW_ROWS = 8


class LazyTable(Table):
    """A table whose cells are checked as they are shown, since there may be millions."""

    rows: SkipValidation[list[Row]]

    @field_validator("rows")
    @classmethod
    def _objects(cls, rows: Any) -> Any:
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError("must be a list of objects")
        return rows

    @property
    def heading(self) -> str:
        return one_line(table_heading(self))

    @property
    def is_short(self) -> bool:
        return len(self.rows) <= (MOST_ASKED_FOR_ROWS if self.unfolded else MOST_UNFOLDED_ROWS)

    @property
    def has_thin_rows(self) -> bool:
        return self.thin_key is not None and any(is_thin(self, row) for row in self.rows)

    @property
    def caption(self) -> str:
        """`95 trades`, `12 rows`, or `By year · 3 rows`."""
        if self.heading:
            return f"{self.heading} · {counted(len(self.rows), 'rows')}"
        return counted(len(self.rows), one_line(self.title or "") or "rows")


class TableView(VerticalGroup):
    DEFAULT_CSS = """
    TableView > .fold { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    TableView > .fold:hover { text-style: underline; }
    """

    def __init__(self, block: LazyTable, *, expanded: bool = False, folded: bool = False) -> None:
        super().__init__()
        self.block = block
        self.foldable = bool(block.rows) and (folded or not block.is_short)
        self.folded = self.foldable
        self._expanded = expanded

    def compose(self) -> ComposeResult:
        if self.foldable or self.block.heading or not self.block.rows:
            yield Static(self._heading(), classes="fold")
        if self.block.rows and not self.folded:
            yield self._sheet_view()
            if self.block.has_thin_rows:
                yield Static(aside(THIN))

    def _heading(self) -> Content:
        if not self.foldable:
            return aside(self.block.heading if self.block.rows else self.block.caption)
        return Content.assemble(("▸ " if self.folded else "▾ ", ACCENT), self.block.caption)

    def _sheet_view(self) -> SheetView:
        view = SheetView(self.block)
        view.can_focus = not self._expanded  # full screen, each table has a page of its own
        most = max(PREVIEW_ROWS, self.app.size.height // 3)
        view.styles.height = 1 + min(
            len(self.block.rows), most if self.foldable else MOST_ASKED_FOR_ROWS
        )
        return view

    async def set_folded(self, folded: bool) -> None:
        if not self.foldable or folded == self.folded:
            return
        self.folded = folded
        self.query_one(Static).update(self._heading())
        if not folded and not self.query(SheetView):
            await self.mount(self._sheet_view())
        self.query_one(SheetView).display = not folded

    async def on_click(self, event: events.Click) -> None:
        if self.foldable:
            event.stop()
            await self.set_folded(not self.folded)
