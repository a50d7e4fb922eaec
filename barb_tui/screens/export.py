"""Choose what to take from a card, then copy it or save it to a file."""

import asyncio
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.segment import Segment, Segments
from textual._compositor import Compositor  # Textual's own export takes only the screen
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from barb.contract.backend import BackendError
from barb.contract.formats import clip, counted, one_line
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.sheet import LazyTable, RawRow
from barb_tui.export import card_json, file_name, save_text, shareable, table_csv
from barb_tui.screens.dialogs import Dialog
from barb_tui.widgets.controls import ChoiceList, Hint, TextField

PICTURE_WIDTH = 100  # cells
MAX_COPIED_BYTES = 74_000  # terminals drop or cut an OSC 52 sequence past about 100,000 in base64

ShownRows = tuple[LazyTable, Sequence[RawRow]]  # as they are sorted and filtered on screen


async def _svg_of(widget: Widget, screen: Widget) -> str:
    """The whole widget, laid out beyond the screen's edge, where it stays until that closes."""
    widget.can_focus = widget.can_focus_children = False
    widget.set_styles(f"position: absolute; offset: 200vw 0; width: {PICTURE_WIDTH};")
    widget.styles.background = widget.app.background_colors[1]
    await screen.mount(widget)
    for _ in range(2):  # a title and a chart are drawn once their size is known
        drawn = asyncio.Event()
        widget.call_after_refresh(drawn.set)
        await drawn.wait()
    compositor = Compositor()
    compositor.reflow(widget, widget.outer_size)
    console = Console(
        width=PICTURE_WIDTH, file=io.StringIO(), color_system="truecolor", record=True
    )
    for strip in compositor.render_strips():
        console.print(Segments([*strip, Segment.line()]), end="")
    svg = console.export_svg(title="barb", theme=widget.app.ansi_theme)
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)  # or some viewers drop padding


def to_clipboard(app: App[None], text: str) -> None:
    if len(text.encode()) > MAX_COPIED_BYTES:
        raise BackendError("This is too long for a terminal's clipboard. Save it instead.")
    app.copy_to_clipboard(text)


class ExportChoice(NamedTuple):
    kind: str
    label: str
    suffix: str
    write: Callable[[], str] | None  # None for the picture, which only the screen can draw


def _csv(table: LazyTable, rows: Sequence[RawRow]) -> ExportChoice:
    filtered = f"{len(rows):,} of {counted(len(table.rows), 'rows')}, as filtered"
    label = filtered if len(rows) < len(table.rows) else table.caption
    return ExportChoice("CSV", label, ".csv", partial(table_csv, table.columns, rows))


class ExportScreen(Dialog):
    DEFAULT_CSS = """
    ExportScreen {
        & Horizontal { height: 1; margin-top: 1; }
        & Horizontal > Static { width: 9; color: $text-muted; }
        & Input { width: 1fr; }
    }
    """
    BINDINGS = [Binding("c", "copy", "Copy to the clipboard")]

    def __init__(self, card: ShownCard, in_view: ShownRows | None = None) -> None:
        hints = Hint("c", "copy", "copy"), Hint("tab", "file name", "app.focus_next")
        super().__init__(f"Export {clip(card.title, 44)}", *hints)
        exports = [_csv(*in_view)] if in_view else []
        for table in card.tables:
            if not (in_view and in_view[0] is table and len(in_view[1]) == len(table.rows)):
                exports.append(_csv(table, table.rows))
        exports += [ExportChoice("JSON", "the whole card", ".json", partial(card_json, card.json))]
        if command := self.session.command_line(card.json):
            exports += [ExportChoice("Command", command, ".sh", lambda: f"{command}\n")]
        exports += [ExportChoice("SVG", "a picture of the card", ".svg", None)]
        self._card, self._exports = card, exports
        self._list = ChoiceList(*(Content(f"{e.kind:9}{one_line(e.label)}") for e in exports))
        self._path, self._suggested = TextField(), ""
        self._to_replace: Path | None = None

    def body(self) -> ComposeResult:
        yield from (self._list, Horizontal(Static("File"), self._path))

    def on_option_list_option_highlighted(self) -> None:
        if self._path.value == self._suggested:  # a name that the user typed stays
            suffix = self._exports[self._list.highlighted or 0].suffix
            self._path.value = self._suggested = file_name(self._card.title, suffix)
        self._to_replace = None
        self.remark.say("")

    def action_copy(self) -> None:
        self.attempt(self._copy)

    def action_submit(self) -> None:
        self.attempt(self._save, self._path.value.strip())

    async def _text(self) -> str:
        if write := self._exports[self._list.highlighted or 0].write:
            return await asyncio.to_thread(write)
        from barb_tui.widgets.card import CardView  # which opens this screen

        return await _svg_of(CardView(shareable(self._card.json)), self)

    async def _copy(self) -> str:
        to_clipboard(self.app, (await self._text()).removesuffix("\n"))
        return "Sent to the terminal's clipboard."

    async def _save(self, name: str) -> str:
        if not name:
            raise BackendError("Give the file a name.")
        try:
            path, text = Path(name).expanduser().resolve(), await self._text()
            await asyncio.to_thread(save_text, path, text, replace=path == self._to_replace)
        except FileExistsError:
            self._to_replace = path
            raise BackendError(
                f"{path.name} exists. Save again to replace it, or rename."
            ) from None
        except (OSError, RuntimeError, ValueError) as error:  # the last two: ~nobody, a NUL
            raise BackendError(f"Not saved: {getattr(error, 'strerror', None) or error}.") from None
        return f"Saved {path}"
