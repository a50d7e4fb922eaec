"""The pages of a card that is open full screen."""

from collections.abc import Iterator, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from barb.contract.cards import MetricsGrid, Model
from barb.contract.labels import THIN, by_rank
from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.card import ShownCard, is_detail
from barb_tui.blocks.drawing import CAUTION, MUTED, ROOMY_HEIGHT
from barb_tui.blocks.formats import clip, counted, one_line
from barb_tui.blocks.metrics_grid import DetailFigures
from barb_tui.blocks.registry import view_of
from barb_tui.blocks.sheet_view import SheetView
from barb_tui.blocks.table import LazyTable
from barb_tui.widgets.notes import Sentences, Verdict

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
        & Input { width: 1fr; background: transparent; }
        & .count { width: auto; max-width: 70%; text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """
    BINDINGS = [Binding("slash", "filter", "Filter the rows")]

    def __init__(self, table: LazyTable) -> None:
        super().__init__()
        self.table = table
        self.tab = clip(one_line(table.title or "table").lower(), 20)
        self.entrance = SheetView(table)
        self.filter = Input(
            placeholder="filter: a word, or column > value", compact=True, max_length=MAX_FILTER
        )
        self._caption = f"{THIN} · " * table.has_thin_rows + table.caption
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

    def is_inline(block: Model) -> bool:
        return not isinstance(block, LazyTable) or (block.is_short and not card.is_twin(block))

    inline = list(filter(is_inline, card.blocks))
    details = [block for block in inline if is_detail(block)]
    overview = _overview(card, [block for block in inline if not is_detail(block)])
    pages: list[Page] = [ScrollPage("overview", list(overview))]
    if all(isinstance(block, LazyTable) for block in details):
        details = []  # tables alone are better off on pages where they can be sorted
    pages += [TablePage(table) for table in card.tables if not table.detail]
    if details:
        pages.append(ScrollPage("details", [view_of(block, expanded=True) for block in details]))
    if card.rules:
        pages.append(ScrollPage(RULES, [Sentences(card.rules, "Rules"), *_assumptions(card)]))
    return pages + [TablePage(t) for t in card.tables if t.detail and t not in details]


def _overview(card: ShownCard, blocks: Sequence[Model]) -> Iterator[Widget]:
    yield Verdict(card)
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
