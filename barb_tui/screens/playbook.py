"""The playbook: a line for each saved strategy, filled in as it is run, over one's card."""

from collections.abc import Awaitable
from typing import Any

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.events import Resize
from textual.widgets import OptionList, Static

from barb.contract.backend import BackendError, SavedStrategy, Saving, ToolSchema
from barb.contract.pace import Pace
from barb.contract.text import printable
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.drawing import MUTED
from barb_tui.screens.base import BarbScreen
from barb_tui.screens.card import CardScreen
from barb_tui.screens.dialogs import NameScreen
from barb_tui.screens.form import RequestForm
from barb_tui.widgets.controls import ChoiceList, Remark
from barb_tui.widgets.hints import Hint, HintBar
from barb_tui.widgets.playbook import PlaybookRow, Preview, lines_of

EMPTY = (
    "Nothing is saved yet. Press k on a backtest's card, or type /save NAME. "
    "Barb then scores it on each new day of bars, which is the only honest test."
)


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
        columns, *lines = lines_of(self._entries, self.size.width - 2)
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
