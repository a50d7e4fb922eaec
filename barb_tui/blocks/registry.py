"""Every block type: how it is read, and the widget that shows it."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from textual.widget import Widget
from textual.widgets import Static

from barb.contract.cards import AreaChart, BarChart, Heatmap, HorizontalBar, MetricsGrid, Model
from barb_tui.blocks import old_cards
from barb_tui.blocks.area_chart import AreaChartView
from barb_tui.blocks.bar_chart import BarChartView, HistogramView
from barb_tui.blocks.formats import clip, one_line
from barb_tui.blocks.heatmap import HeatmapView
from barb_tui.blocks.horizontal_bar import HorizontalBarView
from barb_tui.blocks.metrics_grid import MetricsGridView
from barb_tui.blocks.table import LazyTable, TableView

VIEWS: dict[type[Model], Callable[..., Widget]] = {
    MetricsGrid: MetricsGridView,
    AreaChart: AreaChartView,
    HorizontalBar: HorizontalBarView,
    BarChart: BarChartView,
    LazyTable: TableView,
    Heatmap: HeatmapView,
}
_MODELS = {model.model_fields["type"].default: model for model in VIEWS}


class Unshown(Model):
    """Stands in for a block that is unknown or can't be read."""

    why: str


class UnshownView(Static):
    DEFAULT_CSS = "UnshownView { color: $text-muted; text-wrap: nowrap; text-overflow: ellipsis; }"


def read_block(block: Any) -> Model:
    kind = block.get("type") if isinstance(block, dict) else None
    if not isinstance(kind, str):
        return Unshown(why="A block without a type can't be shown.")
    if kind not in _MODELS:
        return Unshown(why=f"This version can't show a '{clip(one_line(kind), 30)}' block.")
    try:
        read = _MODELS[kind].model_validate(block)
    except ValidationError as error:
        problem = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, problem["loc"][:3]))
        fault = "is missing" if problem["type"] == "missing" else "is of the wrong kind"
        return Unshown(why=one_line(f"Unreadable {kind} block: {place} {fault}."))
    old_cards.fill_in(read)
    return read


def view_of(block: Model, *, expanded: bool = False) -> Widget:
    if isinstance(block, Unshown):
        return UnshownView(block.why, markup=False)
    if isinstance(block, BarChart) and (block.bin_width or 0) > 0:
        return HistogramView(block, expanded=expanded)
    return VIEWS[type(block)](block, expanded=expanded)
