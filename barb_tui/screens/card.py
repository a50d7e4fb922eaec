"""A card full screen, where Tab turns between its pages."""

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Static

from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.drawing import ACCENT, MUTED, flow
from barb_tui.blocks.formats import clip
from barb_tui.blocks.sheet_view import SheetView
from barb_tui.blocks.table import LazyTable
from barb_tui.screens.base import BarbScreen, is_alive
from barb_tui.screens.card_actions import CARD_BINDINGS, CardActions
from barb_tui.screens.card_pages import RULES, Page, TablePage, pages_of
from barb_tui.screens.export import Rows
from barb_tui.screens.trade_or_day import TRADE_COLUMNS, point_of_trade, trade_at_point
from barb_tui.widgets.hints import Hint, HintBar
from barb_tui.widgets.links import clickable


class CardScreen(BarbScreen[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    CardScreen {
        & > #top { height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > ContentSwitcher { height: 1fr; padding-left: 1; }
    }
    """
    BINDINGS = [
        Binding("escape,q", "back", "Clear the filter, or go back to the chat"),
        Binding("tab,t", "turn(1)", "Next page"),
        Binding("shift+tab", "turn(-1)", show=False),
        Binding("r", "rules", "Read its rules and assumptions"),
        *CARD_BINDINGS,
    ]

    def __init__(self, card: ShownCard, *, at_rules: bool = False) -> None:
        super().__init__()
        self._card = card
        self._actions = CardActions(self, card, self._rows_in_view)
        self._pages = pages_of(card)
        self._number = 1 if isinstance(card.blocks[0], LazyTable) else 0
        self._rules = next((n for n, page in enumerate(self._pages) if page.tab == RULES), 0)
        self._number = self._rules if at_rules else self._number
        self._switcher = ContentSwitcher()
        self._top = Static(id="top")
        self._top.auto_links = False
        self._hints = HintBar()

    def compose(self) -> ComposeResult:
        yield from (self._top, self._switcher, self._hints)

    async def on_mount(self) -> None:
        await self.action_page(self._number)

    def on_resize(self) -> None:
        self._show_top()

    @property
    def page(self) -> Page:
        return self._pages[self._number]

    @property
    def home(self) -> Widget:
        return self.page.entrance

    async def action_page(self, number: int) -> None:
        """A page is built when it is first turned to."""
        self._number = number % len(self._pages)
        if not self.page.is_attached:
            await self._switcher.add_content(self.page, id=f"page-{self._number}")
        if is_alive(self):
            self._switcher.current = self.page.id
            self.set_focus(self.home, scroll_visible=False)
            self._show_top()
            self._show_keys()

    async def action_turn(self, pages: int) -> None:
        await self.action_page(self._number + pages)

    async def action_rules(self) -> None:
        await self.action_page(0 if self._number == self._rules else self._rules)

    def _show_top(self) -> None:
        width = max(1, self.size.width - 2)
        names = [page.tab for page in self._pages]
        tabs = [
            clickable(
                Content.styled(name, f"bold underline {ACCENT}" if n == self._number else MUTED),
                f"screen.page({n})",
            )
            for n, name in enumerate(names)
        ]
        title = Content.styled(clip(self._card.title, width), "bold")
        lines = flow(tabs, width) if len(tabs) > 1 else [Content()]
        if len(lines) == 1 and title.cell_length + 3 + lines[0].cell_length <= width:
            self._top.update(title + lines[0].right(width - title.cell_length))
        else:
            self._top.update(Content("\n").join([title, *lines]))

    def _show_keys(self) -> None:
        page, hints = self.page, [Hint("esc", "back", "back")]
        if isinstance(page, TablePage) and page.filter.has_focus:
            hints = [Hint("esc", "clear", "back"), Hint("enter", "go to the rows")]
            self._hints.show(hints)
            return
        if len(self._pages) > 1:
            hints.append(Hint("tab", "page", "turn(1)"))
        if isinstance(page, TablePage):
            hints += self._actions.table_hints(page.table.columns)
        elif isinstance(page.entrance, AreaChartView):
            hints.append(Hint("←→", "cursor"))
            if page.entrance.several_lines:
                hints.append(Hint("l", "one line", "focused.single_out"))
        self._hints.show(hints + self._actions.hints())

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.page and self.page.entrance is not self.page:
            self.set_focus(self.page.entrance, scroll_visible=False)  # a click beside the chart
        self._show_keys()

    def _rows_in_view(self) -> Rows | None:
        page = self.page
        return Rows(page.table, page.entrance.rows) if isinstance(page, TablePage) else None

    def action_back(self) -> None:
        page = self.page
        if isinstance(page, TablePage) and (page.filter.has_focus or page.filter.value):
            page.filter.clear()
            page.entrance.focus()
        else:
            self.dismiss()

    def action_with_card(self, name: str) -> None:
        self._actions.run(name)

    def on_sheet_view_chosen(self, event: SheetView.Chosen) -> None:
        self._actions.open_row(event.rows, event.index, event.view.move_to)

    def on_area_chart_view_chosen(self, event: AreaChartView.Chosen) -> None:
        chart = event.chart
        trades = next((t.rows for t in self._card.tables if set(t.columns) >= TRADE_COLUMNS), [])
        if not trades:
            return
        if isinstance(number := chart.block.data[event.row].get("trade"), int):  # not by date
            self._actions.open_row(trades, min(max(number, 1), len(trades)) - 1, lambda _: None)
            return
        days = [str(row.get(chart.block.x_key))[:10] for row in chart.block.data]
        chosen = trade_at_point(days, event.row, trades)

        def follow(last: int) -> None:
            if last != chosen:
                chart.move_to(point_of_trade(days, last, trades))

        self._actions.open_row(trades, chosen, follow)
