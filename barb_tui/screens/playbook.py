"""The playbook: a line for each saved strategy, filled in as it is run, over one's card."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Resize
from textual.widget import Widget
from textual.widgets import OptionList, Static

from barb.contract.backend import BackendError, SavedStrategy, Saving, Standing, ToolSchema
from barb.contract.cards import AreaChart, Heatmap
from barb.contract.formats import clip, one_line, pad, widest
from barb.contract.pace import Pace
from barb.contract.text import printable
from barb_tui.blocks.card import ShownCard, view_of
from barb_tui.blocks.drawing import CAUTION, GAIN, LOSS, MUTED, PLAIN
from barb_tui.screens.base import BarbScreen
from barb_tui.screens.card import CardScreen
from barb_tui.screens.dialogs import NameScreen
from barb_tui.screens.form import RequestForm
from barb_tui.widgets.controls import ChoiceList, Hint, HintBar, Remark
from barb_tui.widgets.notes import CardHeadline, Sentences

GAP = "  "
_HEADINGS = ("Strategy", "Symbol", "Trades", "Result", "Range", "State", "Bars")
_NUMERIC = ("Trades", "Result")
# The columns that go, in turn, until names have this much room. The card below has them all.
_GIVES_WAY = {"Symbol": 18, "Trades": 12, "Bars": 10, "Range": 8, "State": 8}

_RowCells = dict[str, tuple[str, str]]  # by heading: the text and its style

EMPTY = (
    "Nothing is saved yet. Press k on a backtest's card, or type /save NAME. "
    "Barb then scores it on each new day of bars, which is the only honest test."
)


@dataclass(eq=False)
class PlaybookRow:
    saved: SavedStrategy | None  # None for all of them together
    standing: Standing | None = None
    card: ShownCard | None = None
    problem: str | None = None

    @property
    def waiting(self) -> bool:
        return self.card is None and self.problem is None


def _cells(entry: PlaybookRow) -> _RowCells:
    saved, told = entry.saved, entry.standing
    name = saved.name if saved else "Together"
    if entry.problem or (told and told.warnings):
        name = f"! {name}"
    cells = {"Strategy": (name, CAUTION if name[0] == "!" else PLAIN if saved else "bold")}
    cells["Symbol"] = (saved.symbol if saved else "", MUTED)
    result = told.result if told else "…" if entry.waiting else ""
    if not saved and entry.card and entry.card.figures:
        result = entry.card.figures[0].value
    cells["Result"] = (result, {"+": GAIN, "-": LOSS}.get(result[:1], MUTED))
    if entry.problem:
        cells["State"] = ("can't be run", CAUTION)
    if told:
        cells["Trades"] = (f"{told.trades:,}", PLAIN)
        judged = {"below": CAUTION, "inside": PLAIN, "above": PLAIN}
        cells["Range"] = (told.verdict, judged.get(told.verdict, MUTED))
        cells["State"] = (told.state, MUTED if told.stale else PLAIN)
        cells["Bars"] = (told.age, CAUTION if told.stale else MUTED)
    return {heading: (one_line(text), style) for heading, (text, style) in cells.items()}


def _lines_of(entries: Sequence[PlaybookRow], width: int) -> list[Content]:
    """The headings, then each entry. Only a name is ever cut short: other columns go whole."""
    rows = [{heading: (heading, MUTED) for heading in _HEADINGS}, *map(_cells, entries)]
    sizes = {name: widest(row[name][0] for row in rows if name in row) for name in _HEADINGS}

    def room() -> int:
        return width - sum(size + len(GAP) for name, size in sizes.items() if name != "Strategy")

    for heading, name_needs in _GIVES_WAY.items():
        if room() < min(sizes["Strategy"], name_needs):
            del sizes[heading]
    sizes["Strategy"] = max(1, min(sizes["Strategy"], room()))

    def cell(row: _RowCells, heading: str) -> Content:
        (text, style), size = row.get(heading, ("", PLAIN)), sizes[heading]
        return Content.styled(pad(clip(text, size), size, right=heading in _NUMERIC), style)

    return [Content(GAP).join(cell(row, heading) for heading in sizes) for row in rows]


class Preview(Vertical):
    DEFAULT_CSS = """
    Preview {
        height: 1fr;
        margin: 0 1;
        border-top: solid $border-blurred;
        border-title-color: $text-muted;
        & > AreaChartView { height: 1fr; min-height: 6; max-height: 40; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[PlaybookRow, bool] | None = None

    def show(self, entry: PlaybookRow, *, quiet: bool = False) -> None:
        if self._shown != (entry, entry.waiting):
            self._shown = entry, entry.waiting
            self.call_later(self._rebuild, entry, quiet)

    async def _rebuild(self, entry: PlaybookRow, quiet: bool) -> None:
        self.border_title = Content(f" {entry.card.title} ") if entry.card else None
        async with self.batch():
            await self.remove_children()
            await self.mount_all(_parts(entry, quiet))


def _parts(entry: PlaybookRow, quiet: bool) -> list[Widget]:
    card = entry.card
    if card is None:
        return [Sentences([one_line(entry.problem or "Running…")], quiet=quiet or entry.waiting)]
    blocks = [block for block in card.blocks if not block.detail]
    pictures = [view_of(block) for block in blocks if isinstance(block, AreaChart | Heatmap)]
    words = [entry.standing.state_in_words] if entry.standing else card.findings[-1:]
    return [CardHeadline(card), Sentences(words), *pictures]


class PlaybookScreen(BarbScreen[None]):
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    PlaybookScreen {
        & > Static { padding: 0 1; }
        & > #heading, & > #columns { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > Remark { max-height: 8; }
        & > OptionList, & > OptionList:focus {
            max-height: 35vh;
            padding: 0 0 0 1;
            & > .option-list--option-highlighted {
                color: $foreground;
                background: $primary 25%;
                text-style: none;
            }
            &:ansi > .option-list--option-highlighted { text-style: reverse; }
        }
    }
    """
    BINDINGS = [
        Binding("escape,q,ctrl+l", "dismiss", "Go back to the chat"),
        Binding("u", "update", "Download new bars for every symbol that came from a service"),
        Binding("e", "edit", "Edit its rules"),
        Binding("s", "save", "Save the rules in its file, which starts the record of new ones"),
        Binding("n", "rename", "Rename it"),
        Binding("d", "remove", "Delete it (press twice)"),
        Binding("ctrl+r", "reload", "Read the files and the bars again"),
    ]

    def __init__(self, first: str = "") -> None:
        super().__init__()
        self._backend = self.session.backend
        self._entries: list[PlaybookRow] = []
        self._first = first
        self._to_remove: str | None = None
        self._list, self._remark, self._preview = ChoiceList(), Remark(), Preview()
        self._columns = Static(id="columns")

    def compose(self) -> ComposeResult:
        about = ("  How each has done on the days since it was saved", MUTED)
        yield Static(Content.assemble(("Playbook", "bold"), about), id="heading")
        yield from (self._columns, self._list, self._remark, self._preview)
        yield HintBar(
            Hint("esc", "back", "dismiss"),
            Hint("enter", "open", "open"),
            Hint("u", "update bars", "update"),
            Hint("e", "edit", "edit"),
            Hint("n", "rename", "rename"),
            Hint("d", "delete", "remove"),
            Hint("^r", "reload", "reload"),
        )

    def on_mount(self) -> None:
        self._load(self._first)

    @property
    def _chosen(self) -> PlaybookRow | None:
        place = self._list.highlighted
        return None if place is None else self._entries[place]

    @property
    def _saved(self) -> SavedStrategy | None:
        return self._chosen.saved if self._chosen else None

    def action_reload(self) -> None:
        self._load(self._saved.name if self._saved else "")

    @work(exclusive=True, group="load")
    async def _load(self, wanted: str) -> None:
        """Highlights the strategy of the wanted name, if there is one."""
        try:
            found = await self._backend.saved_strategies()
        except BackendError as error:
            self._remark.say(str(error))
            return
        place = self._list.highlighted or 0
        self._entries = [PlaybookRow(each, problem=each.problem) for each in found]
        self._entries += [PlaybookRow(None)] if found[1:] else []
        named = (n for n, e in enumerate(found) if e.name.casefold() == wanted.casefold())
        self._list.set_options([""] * len(self._entries))
        self._list.highlighted = next(named, min(place, len(found) - 1)) if found else None
        self._redraw()
        while waiting := [each for each in self._entries if each.waiting]:
            chosen = self._chosen
            await self._fill(chosen if chosen in waiting and chosen.saved else waiting[0])
            self._redraw()
        if not found:
            self._preview.show(PlaybookRow(None, problem=EMPTY), quiet=True)

    async def _fill(self, entry: PlaybookRow) -> None:
        try:
            if entry.saved is None:
                entry.card = ShownCard(await self._backend.strategies_together())
                return
            watched = await self._backend.watch_strategy(entry.saved.name)
            entry.standing, entry.card = watched.standing, ShownCard(watched.card)
        except BackendError as error:
            entry.problem = str(error)

    @on(Resize)
    def _redraw(self) -> None:
        columns, *lines = _lines_of(self._entries, self.size.width - 2)
        self._columns.update(columns if lines else "")
        for place, line in enumerate(lines):
            self._list.replace_option_prompt_at_index(place, line)
        if self._chosen:
            self._preview.show(self._chosen)

    def on_option_list_option_highlighted(self) -> None:
        if self._to_remove and not (self._saved and self._saved.name == self._to_remove):
            self._to_remove = None
            self._remark.say("")
        if self._chosen:
            self._preview.show(self._chosen)

    @on(OptionList.OptionSelected)
    def action_open(self) -> None:
        if self._chosen and self._chosen.card:
            self.app.push_screen(CardScreen(self._chosen.card), lambda _: self.action_reload())

    def action_edit(self) -> None:
        saved = self._saved
        tool = self.session.catalog.tool_named(saved.tool) if saved else None
        if saved and tool and not saved.problem:
            self.app.push_screen(EditForm(tool, saved), lambda _: self.action_reload())

    def action_save(self) -> None:
        if (saved := self._saved) and not saved.problem:
            self.run_worker(self._change(self._backend.save_strategy(_over(saved, saved.input))))

    def action_rename(self) -> None:
        if (saved := self._saved) is None:
            return

        async def rename(name: str) -> str:
            done = await self._backend.rename_strategy(saved.name, name)
            self._load(name)
            return done

        self.app.push_screen(NameScreen("Rename", "Its record goes on.", saved.name, rename))

    def action_remove(self) -> None:
        if (saved := self._saved) is None:
            return
        if self._to_remove == saved.name:
            self._to_remove = None
            self.run_worker(self._change(self._backend.remove_strategy(saved.name)))
        else:
            self._to_remove = saved.name
            self._remark.say(f"Delete '{saved.name}' and its record for good? Press d again.")

    @work(exclusive=True, group="update")
    async def action_update(self) -> None:
        pace = Pace()

        def progress(done: int, total: int) -> None:
            pace.report(done, total)
            self._remark.say(f"Downloading… {pace.text}")

        self._remark.say("Downloading…")
        await self._change(self._backend.update_bars(progress))

    async def _change(self, work: Awaitable[str]) -> None:
        await self._remark.report(work)
        self.action_reload()


class EditForm(RequestForm):
    VERB = "save"

    def __init__(self, tool: ToolSchema, saved: SavedStrategy) -> None:
        about = "Other rules, costs or size get a record of their own. This one is kept."
        headed = tool.model_copy(update={"command": saved.name, "summary": about})
        super().__init__(headed, saved.input)
        self._saved = saved

    async def submit(self, tool_input: dict[str, Any]) -> None:
        done = await self.session.backend.save_strategy(_over(self._saved, tool_input))
        self.notify(printable(done), markup=False)
        self.dismiss()


def _over(saved: SavedStrategy, tool_input: dict[str, Any]) -> Saving:
    return Saving(name=saved.name, symbol=saved.symbol, input=tool_input, replace=True)
