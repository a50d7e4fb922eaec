"""Cards and their blocks, as the web front end and the terminal app both read them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Cell = bool | int | float | str | None
Row = dict[str, Cell]


class Model(BaseModel):
    """Base of everything in the contract: unknown keys are ignored and numbers are finite."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, defer_build=True)

    def to_json(self) -> dict[str, Any]:
        """The wire form, without the optional keys that are unset."""
        return self.model_dump(mode="json", exclude_none=True)


class MetricInterval(Model):
    """A statistic's 95% confidence interval, and the baseline to compare it with."""

    low: float
    high: float
    usual: float | None = Field(default=None, description="The same statistic on all rows")


class Metric(Model):
    label: str
    value: str
    color: str | None = Field(default=None, description="green or red")
    number: float | None = Field(default=None, description="The figure that value writes out")
    key: str | None = Field(default=None, description="Its name among a result's metrics")
    unit: str | None = Field(default=None, description="Shown after a value that has none: pts")
    rank: str | None = Field(
        default=None, description="headline, main, or detail: for the full screen only"
    )
    remark: str | None = Field(default=None, description="Follows the value: of 31 (41 to 74%)")
    doubt: MetricInterval | None = Field(default=None, description="The 95% range around number")


class Measure(Model):
    """How to show the values under one key of a block's rows."""

    label: str
    unit: str | None = Field(default=None, description="pts, %, R, or a currency's sign or code")
    gain: bool = Field(default=False, description="A gain or loss: signed, and green or red")
    decimals: int | None = None


class BaseBlock(Model):
    """The display options that every type of block has."""

    measures: dict[str, Measure] | None = Field(default=None, description="By the rows' keys")
    detail: bool | None = Field(default=None, description="For the full screen only")
    thin_key: str | None = Field(default=None, description="True on a row too thin to trust")


class MetricsGrid(BaseBlock):
    type: Literal["metrics-grid"] = "metrics-grid"
    items: list[Metric]
    title: str | None = None


class Series(Model):
    key: str
    label: str
    style: Literal["line", "area"] = "line"
    color: str | None = None
    quiet: bool | None = Field(default=None, description="A line that is only background")
    low_key: str | None = Field(default=None, description="Makes an area a band from this key up")


class AreaChart(BaseBlock):
    type: Literal["area-chart"] = "area-chart"
    x_key: str
    series: list[Series]
    data: list[Row]
    title: str | None = None


class BarItem(Model):
    label: str
    value: float
    detail: str | None = None


class HorizontalBar(BaseBlock):
    type: Literal["horizontal-bar"] = "horizontal-bar"
    items: list[BarItem]
    title: str | None = None


class Mark(Model):
    """A labelled value on an axis."""

    label: str
    value: float


class BarChart(BaseBlock):
    type: Literal["bar-chart"] = "bar-chart"
    category_key: str
    value_key: str
    rows: list[Row]
    title: str | None = None
    low_key: str | None = Field(default=None, description="With high_key, each value's 95% range")
    high_key: str | None = None
    bin_width: float | None = Field(
        default=None, description="A histogram: each category is the lower edge of a bin this wide"
    )
    mark: Mark | None = Field(default=None, description="Among a histogram's bins: the median")


class Table(BaseBlock):
    type: Literal["table"] = "table"
    columns: list[str]
    rows: list[Row]
    title: str | None = Field(default=None, description="What the rows are: trades, variants")
    leading: list[str] | None = Field(default=None, description="The columns to show first")
    unfolded: bool | None = Field(default=None, description="Short, and the answer: show its rows")
    marked_key: str | None = Field(default=None, description="True on a row to point out")


class Heatmap(BaseBlock):
    """A value over two keys. A table of the same data always goes with it."""

    type: Literal["heatmap"] = "heatmap"
    x_key: str
    y_key: str
    value_key: str
    rows: list[Row]
    marked: Row | None = Field(default=None, description="The x and y of a cell to point out")
    title: str | None = None


Block = Annotated[
    MetricsGrid | AreaChart | HorizontalBar | BarChart | Table | Heatmap,
    Field(discriminator="type"),
]


class CardRequest(Model):
    """Enough to rerun a card, and to tell that the bars have changed since it was made."""

    tool: str
    symbol: str
    input: dict[str, Any]
    data_revision: str
    other_revisions: dict[str, str] | None = None  # of each symbol that `of` read


class Card(Model):
    title: str
    blocks: list[Block]
    notes: list[str] = []
    request: CardRequest | None = None
    note_kinds: list[str] | None = Field(
        default=None, description="For each note: warning, finding or assumption"
    )
    headline: str | None = Field(default=None, description="What to conclude, in one sentence")
    subject: str | None = Field(default=None, description="The title without its counts")
    rules: list[str] | None = Field(default=None, description="The request in plain sentences")
