"""A card in the chat."""

from functools import partial

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widget import Widget

from barb.contract.cards import AreaChart, BaseBlock, HorizontalBar, MetricsGrid
from barb.contract.events import CardJson
from barb.contract.formats import clip
from barb.contract.labels import only_repeats
from barb_tui.blocks.bars import horizontal_bar
from barb_tui.blocks.card import BlockView, ShownCard, subject_of, view_of
from barb_tui.blocks.drawing import ROOMY_HEIGHT
from barb_tui.blocks.sheet import LazyTable
from barb_tui.blocks.table import SheetView, TableView
from barb_tui.screens.base import after_refresh, is_alive
from barb_tui.screens.card import CardScreen
from barb_tui.screens.card_actions import CARD_BINDINGS, CardActions
from barb_tui.widgets.controls import Hint, hint_line
from barb_tui.widgets.notes import AssumptionsLine, CardHeadline, Sentences

FEW_ROWS = 3


class CardView(VerticalGroup, can_focus=True):
    DEFAULT_CSS = """
    CardView {
        border: round $border-blurred;
        border-title-color: $text;
        border-title-style: bold;
        border-subtitle-align: right;
        padding: 0 1;
        &.-current { border: round $primary; border-title-color: $primary; }
        &.-roomy > .spaced { margin-bottom: 1; }
    }
    """
    BINDINGS = [
        Binding("enter", "open", "Open the card full screen"),
        Binding("t", "table", "Go into its table, or fold it again"),
        Binding("r", "rules", "Read its rules in plain words"),
        Binding("a", "assumptions", "Show what it assumed, or fold that again"),
        *CARD_BINDINGS,
    ]

    def __init__(self, card: CardJson) -> None:
        super().__init__()
        self.card = ShownCard(card)
        self._actions = CardActions(self, self.card)
        self.auto_links = False

    def compose(self) -> ComposeResult:
        self.set_class(self.app.size.height >= ROOMY_HEIGHT, "-roomy")
        card = self.card
        blocks = (b for b in card.blocks if not (b.detail or only_repeats(b, card.headline)))
        parts = list(map(self._view_of, blocks))
        folded = [part for part in parts if isinstance(part, TableView) and part.folded]
        parts = [part for part in parts if part not in folded]
        parts += [Sentences(card.findings)] if card.findings else []
        foot = [*folded, *([AssumptionsLine(card.assumptions)] if card.assumptions else [])]
        yield CardHeadline(card).add_class("spaced")
        yield from (part.add_class("spaced") for part in parts[:-1])
        yield from (part.set_class(bool(foot), "spaced") for part in parts[-1:])
        yield from foot

    def on_mount(self) -> None:
        self._actions.bind_keys()

    def _view_of(self, block: BaseBlock) -> Widget:
        """A block's widget. Beside metrics and a curve, tables and untitled bars are folded."""
        kinds = {type(each) for each in self.card.blocks if not each.detail}
        crowded = kinds >= {MetricsGrid, AreaChart}
        if crowded and isinstance(block, HorizontalBar):
            return BlockView(block, partial(horizontal_bar, minor=not block.title))
        if isinstance(block, LazyTable) and (crowded or self.card.is_twin(block)):
            return TableView(block, folded=not block.unfolded and len(block.rows) > FEW_ROWS)
        return view_of(block)

    def watch_virtual_size(self) -> None:
        """Textual skips the first Resize if anything looks up a position before the layout."""
        self.on_resize()

    def on_resize(self) -> None:
        self.set_class(self.app.size.height >= ROOMY_HEIGHT, "-roomy")
        title, room = self.card.title, max(1, self.outer_size.width - 6)
        title = title if clip(title, room) == title else subject_of(self.card.json)
        self.border_title = Content(clip(title, room))
        self._show_focus()

    def hints(self) -> list[Hint]:
        """The keys that work now."""
        if not is_alive(self):
            return []
        if self.screen.focused is self:  # has_focus lags behind in a focus handler
            table = [Hint("t", "table", "table")] if self._tables() else []
            rules = [Hint("r", "rules", "rules")] if self.card.rules else []
            return [Hint("enter", "open", "open"), *table, *rules, *self._actions.hints()]
        if self.has_focus_within and isinstance(view := self.screen.focused, SheetView):
            return [
                *self._actions.table_hints(view.table.columns),
                Hint("t", "leave table", "table"),
            ]
        return []

    @on(events.Focus)
    @on(events.Blur)
    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    def _show_focus(self) -> None:
        self.set_class(self.has_focus_within, "-current")
        self.border_subtitle = hint_line(self.hints(), self.outer_size.width - 6, "  ") or None

    def focus_on_click(self) -> bool:
        return not self.has_focus_within  # or a click on a table's keys would leave the table

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.screen.clear_selection()
            self.action_open()

    def on_sheet_view_chosen(self, event: SheetView.Chosen) -> None:
        event.stop()
        self._actions.open_row(event.rows, event.index, event.view.move_to)

    def _tables(self) -> list[TableView]:
        return [view for view in self.children if isinstance(view, TableView) and view.block.rows]

    def action_open(self) -> None:
        self.app.push_screen(CardScreen(self.card))

    def action_rules(self) -> None:
        if self.card.rules:
            self.app.push_screen(CardScreen(self.card, at_rules=True))

    def action_assumptions(self) -> None:
        for assumptions in self.query(AssumptionsLine):
            assumptions.toggle()
            after_refresh(assumptions, partial(assumptions.scroll_visible, animate=False))

    async def action_table(self) -> None:
        """Into the next table, folding the one that is left; after the last, back to the card."""
        tables = self._tables()
        current = next((n for n, table in enumerate(tables) if table.has_focus_within), -1)
        self.screen.set_focus(self, scroll_visible=False)
        if current >= 0:
            await tables[current].set_folded(True)
        if current + 1 < len(tables):
            await tables[current + 1].set_folded(False)
            if is_alive(self):
                view = tables[current + 1].query_one(SheetView)
                self.screen.set_focus(view, scroll_visible=False)
                after_refresh(view, partial(view.scroll_visible, animate=False))

    def action_with_card(self, key: str) -> None:
        self._actions.press(key)
