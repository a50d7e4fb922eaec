"""A card full screen, where Tab turns between its pages."""

from collections.abc import Iterator, Sequence

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Input, Static

from barb.contract.cards import BaseBlock, MetricsGrid
from barb.contract.formats import clip, counted, one_line
from barb.contract.labels import THIN, by_rank
from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.card import ShownCard, view_of
from barb_tui.blocks.drawing import CAUTION, MUTED, ROOMY_HEIGHT, flow
from barb_tui.blocks.metrics_grid import DetailFigures
from barb_tui.blocks.sheet import LazyTable
from barb_tui.blocks.table import SheetView
from barb_tui.screens.base import BarbScreen, is_alive
from barb_tui.screens.card_actions import CARD_BINDINGS, CardActions
from barb_tui.screens.trade_or_day import TRADE_COLUMNS, point_of_trade, trade_at_point
from barb_tui.widgets.controls import Hint, HintBar, TextField, tab
from barb_tui.widgets.notes import CardHeadline, Sentences

MAX_FILTER = 200  # characters
RULES = "rules"


class ScrollPage(VerticalScroll):
    DEFAULT_CSS = """
    ScrollPage {
        scrollbar-size-vertical: 1;
        & > Widget { margin: 1 1 0 0; }
        &.-tight > Widget { margin: 0 1 0 0; }
    }
    """

    def __init__(self, tab: str, parts: Sequence[Widget]) -> None:
        super().__init__(*parts)
        self.tab = tab
        self.entrance = next((part for part in parts if isinstance(part, AreaChartView)), self)

    def on_resize(self) -> None:
        """A chart takes what room there is, so on a short screen the gaps go."""
        self.set_class(self.entrance is not self and self.app.size.height < ROOMY_HEIGHT, "-tight")


class TablePage(Vertical):
    DEFAULT_CSS = """
    TablePage {
        padding-top: 1;
        & > SheetView { height: 1fr; }
        & > Horizontal { height: 1; padding-right: 1; }
        & .prompt { width: 2; color: $primary; }
        & Input { width: 1fr; margin-right: 2; background: transparent; }
        & .count { width: auto; max-width: 70%; text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    BINDINGS = [Binding("slash", "filter", "Filter the rows")]

    def __init__(self, table: LazyTable) -> None:
        super().__init__()
        self.table = table
        self.tab = clip(one_line(table.title or "table").lower().partition(",")[0], 20)
        self.entrance = SheetView(table)
        self.filter = TextField("", "filter: a word, or column > value", max_length=MAX_FILTER)
        self._caption = f"{THIN} · {table.caption}" if table.has_thin_rows else table.caption
        self._count = Static(Content.styled(self._caption, MUTED), classes="count")

    def compose(self) -> ComposeResult:
        yield self.entrance
        yield Horizontal(Static("/", classes="prompt"), self.filter, self._count)

    def action_filter(self) -> None:
        self.filter.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.entrance.filter(event.value)

    def on_input_submitted(self) -> None:
        self.entrance.focus()

    def on_sheet_view_arranged(self, event: SheetView.Arranged) -> None:
        shown, total = len(self.entrance.rows), len(self.table.rows)
        count = f"{shown:,} of {counted(total, 'rows')}" if shown < total else self._caption
        self._count.update(
            Content.styled(event.problem or count, CAUTION if event.problem else MUTED)
        )


Page = ScrollPage | TablePage


def pages_of(card: ShownCard) -> list[Page]:
    """The overview, the tables, the details, the rules, and the tables of details."""

    def is_inline(block: BaseBlock) -> bool:
        return not isinstance(block, LazyTable) or (block.is_short and not card.is_twin(block))

    inline = list(filter(is_inline, card.blocks))
    details = [block for block in inline if block.detail]
    overview = _overview(card, [block for block in inline if not block.detail])
    pages: list[Page] = [ScrollPage("overview", list(overview))]
    if all(isinstance(block, LazyTable) for block in details):
        details = []  # tables alone are better off on pages where they can be sorted
    pages += [TablePage(table) for table in card.tables if not table.detail]
    if details:
        pages.append(ScrollPage("details", [view_of(block, expanded=True) for block in details]))
    if card.rules:
        pages.append(ScrollPage(RULES, [Sentences(card.rules, "Rules"), *_assumptions(card)]))
    return pages + [TablePage(t) for t in card.tables if t.detail and t not in details]


def _overview(card: ShownCard, blocks: Sequence[BaseBlock]) -> Iterator[Widget]:
    yield CardHeadline(card)
    yield from (view_of(block, expanded=True) for block in blocks)
    if card.findings:
        yield Sentences(card.findings)
    for block in blocks:
        if isinstance(block, MetricsGrid) and (details := by_rank(block.items)[1]):
            yield DetailFigures(details)
    if not card.rules:
        yield from _assumptions(card)


def _assumptions(card: ShownCard) -> list[Widget]:
    return [Sentences(card.assumptions, "Assumptions", quiet=True)] if card.assumptions else []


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
        Binding("shift+tab", "turn(-1)"),
        Binding("r", "rules", "Read its rules and assumptions"),
        *CARD_BINDINGS,
    ]

    def __init__(self, card: ShownCard, *, at_rules: bool = False) -> None:
        super().__init__()
        self._card = card
        self._actions = CardActions(self, card)
        self._pages = pages_of(card)
        self._rules = next((n for n, page in enumerate(self._pages) if page.tab == RULES), 0)
        lead = card.blocks[0]
        first = 1 if isinstance(lead, LazyTable) and not (lead.is_short and card.warnings) else 0
        self._number = self._rules if at_rules else first
        self._top, self._switcher, self._hints = Static(id="top"), ContentSwitcher(), HintBar()
        self._top.auto_links = False

    def compose(self) -> ComposeResult:
        yield from (self._top, self._switcher, self._hints)

    async def on_mount(self) -> None:
        self._actions.bind_keys()
        await self.action_page(self._number)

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

    @on(events.Resize)
    def _show_top(self) -> None:
        width = max(1, self.size.width - 2)
        tabs = [
            tab(page.tab, f"screen.page({n})", current=page is self.page)
            for n, page in enumerate(self._pages)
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
            self._hints.show([Hint("esc", "clear", "back"), Hint("enter", "go to the rows")])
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

    def action_back(self) -> None:
        page = self.page
        if isinstance(page, TablePage) and (page.filter.has_focus or page.filter.value):
            page.filter.clear()
            page.entrance.focus()
        else:
            self.dismiss()

    def action_with_card(self, key: str) -> None:
        page = self.page
        in_view = (page.table, page.entrance.rows) if isinstance(page, TablePage) else None
        self._actions.press(key, in_view)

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
