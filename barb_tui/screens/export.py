"""Choose what to take from a card, then copy it or save it to a file."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList, Static

from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.formats import clip, counted, one_line
from barb_tui.blocks.sheet import RawRow
from barb_tui.blocks.table import LazyTable
from barb_tui.export import card_json, file_name, save_text, shareable, table_csv
from barb_tui.host import host_of
from barb_tui.screens.dialog import Dialog
from barb_tui.widgets.controls import ChoiceList, TextField
from barb_tui.widgets.hints import Hint
from barb_tui.widgets.picture import svg_of

MAX_COPIED_BYTES = 74_000  # terminals drop or cut an OSC 52 sequence past about 100,000 in base64


class ShownRows(NamedTuple):
    """A table's rows as they are sorted and filtered on screen."""

    table: LazyTable
    shown: Sequence[RawRow]


@dataclass(frozen=True)
class ExportChoice:
    kind: str
    label: str
    suffix: str
    make: Callable[[], Awaitable[str]]

    @classmethod
    def of(cls, kind: str, label: str, suffix: str, write: Callable[[], str]) -> "ExportChoice":
        return cls(kind, label, suffix, partial(asyncio.to_thread, write))


def _csv(table: LazyTable, rows: Sequence[RawRow]) -> ExportChoice:
    filtered = f"{len(rows):,} of {counted(len(table.rows), 'rows')}, as filtered"
    label = filtered if len(rows) < len(table.rows) else table.caption
    return ExportChoice.of("CSV", label, ".csv", partial(table_csv, table.columns, rows))


class ExportScreen(Dialog[None]):
    DEFAULT_CSS = """
    ExportScreen {
        & Horizontal { height: 1; margin-top: 1; }
        & Horizontal > Static { width: 9; color: $text-muted; }
        & Input { width: 1fr; }
    }
    """
    BINDINGS = [
        Binding("enter", "save", "Save to the file", priority=True),
        Binding("c", "copy", "Copy to the clipboard"),
    ]

    def __init__(self, card: ShownCard, in_view: ShownRows | None = None) -> None:
        super().__init__(
            f"Export {clip(card.title, 44)}",
            Hint("enter", "save", "save"),
            Hint("c", "copy", "copy"),
            Hint("tab", "file name", "app.focus_next"),
        )
        self._card = card
        self._exports = [_csv(*in_view)] if in_view else []
        self._exports += [
            _csv(table, table.rows)
            for table in card.tables
            if not in_view or table is not in_view.table or len(in_view.shown) < len(table.rows)
        ]
        self._exports.append(
            ExportChoice.of("JSON", "the whole card", ".json", partial(card_json, card.json))
        )
        self._path = TextField()
        self._suggested = ""
        self._to_replace: Path | None = None

    def body(self) -> ComposeResult:
        if command := host_of(self).command_line(self._card.json):
            self._exports.append(ExportChoice.of("Command", command, ".sh", lambda: f"{command}\n"))
        self._exports.append(ExportChoice("SVG", "a picture of the card", ".svg", self._picture))
        yield ChoiceList(*(Content(f"{e.kind:9}{one_line(e.label)}") for e in self._exports))
        yield Horizontal(Static("File"), self._path)

    @property
    def _chosen(self) -> ExportChoice:
        return self._exports[self.query_one(OptionList).highlighted or 0]

    async def _picture(self) -> str:
        from barb_tui.widgets.card import CardView  # which opens this screen

        return await svg_of(CardView(shareable(self._card.json)), self)

    def on_option_list_option_highlighted(self) -> None:
        if self._path.value == self._suggested:  # a name that the user typed stays
            self._path.value = self._suggested = file_name(self._card.title, self._chosen.suffix)
        self._to_replace = None
        self.remark.say("")

    @work(exclusive=True)
    async def action_copy(self) -> None:
        text = (await self._chosen.make()).removesuffix("\n")
        if len(text.encode()) > MAX_COPIED_BYTES:
            self.remark.say("This is too long for a terminal's clipboard. Save it instead.")
            return
        self.app.copy_to_clipboard(text)
        self._finish("Sent to the terminal's clipboard.")

    @work(exclusive=True)
    async def action_save(self) -> None:
        if not self._path.value.strip():
            self.remark.say("Give the file a name.")
            return
        try:
            path = Path(self._path.value.strip()).expanduser().resolve()
            text = await self._chosen.make()
            await asyncio.to_thread(save_text, path, text, replace=path == self._to_replace)
        except FileExistsError:
            self._to_replace = path
            self.remark.say(f"{path.name} exists. Save again to replace it, or rename.")
        except (OSError, RuntimeError, ValueError) as error:  # the last two: ~nobody, a NUL
            self.remark.say(f"Not saved: {getattr(error, 'strerror', None) or error}.")
        else:
            self._finish(f"Saved {path}")

    def _finish(self, report: str) -> None:
        self.notify(report, markup=False)
        self.dismiss()
