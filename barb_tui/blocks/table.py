"""A table inside a card, and the view that draws only the rows in sight, in whole columns.

The stock table widgets scroll sideways by cells, which turns 11,428.25 into 428.25 at an edge.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.geometry import Region, Size, Spacing, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.widget import Widget
from textual.widgets import Static

from barb.contract.formats import NULL, pad
from barb.contract.labels import THIN, is_thin
from barb_tui.blocks.drawing import ACCENT, GAIN, LOSS, MUTED, PLAIN, aside
from barb_tui.blocks.sheet import FilterError, LazyTable, RawRow, Sheet, SheetColumn

GAP = 2  # between columns; its first cell holds the sort arrow
WIDEST_PINNED = 28
MARKED = f"bold {ACCENT}"
MOST_ROWS_AT_ONCE = 200  # a longer table is measured in a thread
MANY_ROWS = 5_000  # a thread can't be stopped, so filtering more waits for a pause in the typing
TYPING_PAUSE = 0.25  # seconds
PREVIEW_ROWS = 8


class SheetView(ScrollView, can_focus=True):
    ALLOW_SELECT = False  # a double click chooses a row
    DEFAULT_CSS = """
    SheetView {
        overflow: hidden auto;
        scrollbar-size-vertical: 1;
        background: transparent;
        text-wrap: nowrap;
        text-overflow: clip;
    }
    """
    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("left", "shift(-1)", "Choose a column", key_display="← →"),
        Binding("right", "shift(1)", show=False),
        Binding("o", "order", "Sort by it"),
        Binding("enter", "choose", "Chart the trade or the day"),
    ]

    @dataclass
    class Chosen(Message):
        """Enter or a double click on `rows[index]`, the rows being as they are shown."""

        view: "SheetView"
        rows: Sequence[RawRow]
        index: int

    @dataclass
    class Arranged(Message):
        """The rows were sorted or filtered, or else `problem` says why not."""

        problem: str = ""

    def __init__(self, table: LazyTable) -> None:
        super().__init__()
        self.table = table
        self.rows: Sequence[RawRow] = table.rows  # as shown
        self.cursor = 0
        self._sheet = Sheet(table) if len(table.rows) <= MOST_ROWS_AT_ONCE else None
        self._column = 0
        self._first_loose = 1  # the column shown next to the first, which stays in place
        self._wanted = ""
        self._sorted_by: SheetColumn | None = None
        self._descending = False
        self.virtual_size = Size(0, len(table.rows) + 1)

    def on_mount(self) -> None:
        if self._sheet is None:
            self._rearrange()

    def filter(self, wanted: str) -> None:
        self._wanted = wanted
        self._rearrange(pause=TYPING_PAUSE if len(self.table.rows) > MANY_ROWS else 0)

    @work(exclusive=True)
    async def _rearrange(self, pause: float = 0) -> None:
        await asyncio.sleep(pause)
        self._sheet = self._sheet or await asyncio.to_thread(Sheet, self.table)
        try:
            self.rows = await asyncio.to_thread(
                self._sheet.arrange, self._wanted, self._sorted_by, self._descending
            )
        except FilterError as error:
            self.post_message(self.Arranged(str(error)))
            return
        self.virtual_size = Size(0, len(self.rows) + 1)
        self.move_to(0)
        self.post_message(self.Arranged())

    @property
    def _columns(self) -> list[SheetColumn]:
        return self._sheet.columns if self._sheet else []

    def _in_sight(self) -> dict[int, int]:
        """The widths of the columns that fit, by their index."""
        columns, room = self._columns, self.scrollable_content_region.width - 1
        widths: dict[int, int] = {}
        for index in [0, *range(self._first_loose, len(columns))][: len(columns)]:
            width = columns[index].width
            if index == 0 and not columns[0].numeric:  # long names must leave room for the rest
                rest = sum(column.width + GAP for column in columns[1:])
                width = min(width, max(WIDEST_PINNED, room - rest - 1))
            if width + 1 > room:
                if len(widths) > 1:
                    break
                width = max(1, room - 1)
            widths[index] = width
            room -= width + GAP
        return widths

    def render(self) -> Content:
        in_sight, top = self._in_sight(), self.scroll_offset.y
        lines = [self._row(row, in_sight) for row in self.rows[top : top + self.size.height - 1]]
        if self.has_focus and 0 <= (y := self.cursor - top) < len(lines):
            style = "reverse" if self.app.current_theme.ansi else f"on {ACCENT} 25%"
            lines[y] = lines[y].pad_right(self.size.width).stylize_before(style)
        return Content("\n").join([self._header(in_sight), *lines])

    def _header(self, in_sight: dict[int, int]) -> Content:
        parts = []
        for index, width in in_sight.items():
            column = self._columns[index]
            current = index == self._column and self.has_focus
            mark = ("▼" if self._descending else "▲") if column is self._sorted_by else " "
            hidden_next = index + 1 < len(self._columns) and index + 1 not in in_sight
            more = ("‹" if index == 0 else "›") if hidden_next else " "
            name = pad(column.name, width, right=column.numeric)
            parts += [(name, f"underline {MARKED}" if current else MUTED), (mark + more, MARKED)]
        return Content.assemble(*parts)

    def _row(self, row: RawRow, in_sight: dict[int, int]) -> Content:
        parts, thin = [], is_thin(self.table, row)
        for index, width in in_sight.items():
            column = self._columns[index]
            text, style = column.text(row), PLAIN
            if text == NULL or thin:
                style = MUTED
            elif column.write.signed and text.startswith(("+", "-")):
                style = GAIN if text[0] == "+" else LOSS
            elif self.table.marked_key and row.get(self.table.marked_key):
                style = MARKED
            gap = ("*" if thin and index == 0 else "").ljust(GAP)
            parts.append((pad(text, width, right=column.numeric) + gap, style))
        return Content.assemble(*parts)

    def move_to(self, index: int) -> None:
        self.cursor = clamp(index, 0, max(0, len(self.rows) - 1))
        row = Region(0, self.cursor + 1, 1, 1)
        self.scroll_to_region(row, spacing=Spacing(1, 0, 0, 0), animate=False, immediate=True)
        self.refresh()

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * max(1, self.size.height - 1))

    def action_jump(self, end: int) -> None:
        self.move_to(end * len(self.rows))

    def action_shift(self, columns: int) -> None:
        self._column = clamp(self._column + columns, 0, max(0, len(self._columns) - 1))
        self._first_loose = max(1, min(self._first_loose, self._column))
        while self._columns and self._column not in self._in_sight():
            self._first_loose += 1
        self.refresh()

    def action_order(self) -> None:
        """Ascending, descending, then as the rows came."""
        if self._columns:
            column = self._columns[self._column]
            again = column is self._sorted_by
            self._sorted_by = None if again and self._descending else column
            self._descending = again
            self._rearrange()

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen(self, self.rows, self.cursor))

    def on_click(self, event: events.Click) -> None:
        event.stop()
        spot = event.get_content_offset(self)
        if spot and spot.y == 0:
            self._click_header(spot.x)
        elif spot and self.scroll_offset.y + spot.y <= len(self.rows):
            self.move_to(self.scroll_offset.y + spot.y - 1)
            if event.chain == 2:
                self.action_choose()

    def _click_header(self, x: int) -> None:
        """A name sorts by its column; an arrow brings hidden columns in."""
        in_sight = self._in_sight()
        for index, width in in_sight.items():
            if x <= width:
                self._column = index
                self.action_order()
                return
            x -= width + GAP
            if x < 0 and index == 0 and self._first_loose > 1:
                self.action_shift(self._first_loose - 1 - self._column)
                return
        self.action_shift(max(in_sight, default=0) + 1 - self._column)

    def on_mouse_scroll_left(self) -> None:
        self.action_shift(-1)

    def on_mouse_scroll_right(self) -> None:
        self.action_shift(1)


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
            yield from self._rows()

    def _heading(self) -> Content:
        if not self.foldable:
            return aside(self.block.heading if self.block.rows else self.block.caption)
        return Content.assemble(("▸ " if self.folded else "▾ ", ACCENT), self.block.caption)

    def _rows(self) -> list[Widget]:
        view = SheetView(self.block)
        view.can_focus = not self._expanded  # full screen, each table has a page of its own
        most = max(PREVIEW_ROWS, self.app.size.height // 3)
        rows = len(self.block.rows)
        view.styles.height = 1 + (min(rows, most) if self.foldable else rows)
        return [view, Static(aside(THIN))] if self.block.has_thin_rows else [view]

    async def set_folded(self, folded: bool) -> None:
        if not self.foldable or folded == self.folded:
            return
        self.folded = folded
        self.query_one(Static).update(self._heading())
        if not folded and not self.query(SheetView):
            await self.mount_all(self._rows())
        for part in self.children[1:]:
            part.display = not folded

    async def on_click(self, event: events.Click) -> None:
        if self.foldable:
            event.stop()
            await self.set_folded(not self.folded)
