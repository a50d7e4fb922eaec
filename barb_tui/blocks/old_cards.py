"""Guesses the typed keys of a card that lacks them: the web backend's, or an earlier Barb's.

Nothing else in the app reads meaning into a card's prose or into a column's name.
"""

import re
from collections.abc import Sequence

from barb.contract.cards import (
    AreaChart,
    BarChart,
    BaseBlock,
    CardRequest,
    Heatmap,
    HorizontalBar,
    Measure,
    Metric,
    MetricsGrid,
    Table,
)
from barb.contract.labels import figure_text, readable

_GAIN = re.compile(r"pnl|p&l|equity|drawdown|expectancy|avg[_ ](win|loss)", re.IGNORECASE)
_IN_POINTS = re.compile(r"((total|seen|unseen)_)?pnl|equity(_\d)?|drawdown|max_dd|mae|mfe")
_LABELS = {"pnl_money": "money", "pf": "PF", "max_dd": "max DD", "mae": "MAE", "mfe": "MFE"}
_FIGURE_IN_POINTS = re.compile(r".*P&L|Avg (Win|Loss)|(?!Money).* DD|Expectancy|Without Best 3")
_BACKTEST_FIGURES = ["Trades", "Win Rate", "PF", "Total P&L"]
_MAIN_FIGURES = {*_BACKTEST_FIGURES, "Max DD", "Expectancy", "Money"}
_LEADING = ["direction", "pnl", "exit_reason", "entry_price", "exit_price"]
_WARNINGS = ("Fewer than", "Check ", "No trades", "No one bar size", "The point value is unknown")


def worded(text: str) -> str:
    return re.sub(r"(?<![\d,.])1 trades", "1 trade", text)


def subject(title: str) -> str:
    return title.rsplit(" · ", 1)[0]


def note_kinds(notes: Sequence[str], request: CardRequest | None) -> list[str]:
    """The notes that come before the one naming the bars are the card's answer in words."""
    symbol = (f"{request.symbol},", f"{request.symbol} ") if request else ()
    findings = next((n for n, note in enumerate(notes) if note.startswith(symbol)), 0)
    return [
        "warning" if note.startswith(_WARNINGS) else "finding" if n < findings else "assumption"
        for n, note in enumerate(notes)
    ]


def headline(figures: Sequence[Metric]) -> str:
    """In money too if the card has that, since with varying sizes the two can differ in sign."""
    if not _is_backtest(figures):
        return ""
    money = "".join(f" ({figure.value})" for figure in figures if figure.label == "Money")
    return worded(f"{figure_text(figures[3])}{money} over {figures[0].value} trades")


def fill_in(block: BaseBlock) -> None:
    match block:
        case MetricsGrid() if not any(item.rank or item.unit for item in block.items):
            _fill_in_figures(block.items)
        case AreaChart(measures=None):
            block.measures = {series.key: _measure(series.key) for series in block.series}
        case HorizontalBar(measures=None):
            block.measures = {"value": _measure("pnl")}
            for item in block.items:
                item.detail = item.detail and worded(item.detail)
        case BarChart(measures=None):
            block.measures = {block.value_key: _measure(block.value_key)}
        case Heatmap(measures=None):
            block.measures = {block.value_key: _measure(block.value_key)}
            block.measures[block.value_key].gain = True
        case Table(measures=None):
            block.measures = {name: _measure(name) for name in block.columns}
            if {"entry_date", "direction", "pnl", "exit_reason"} <= set(block.columns):
                when = "time" if "entry_time" in block.columns else "date"
                block.leading = block.leading or [f"entry_{when}", *_LEADING, f"exit_{when}"]
                block.title = block.title or "trades"


def _is_backtest(figures: Sequence[Metric]) -> bool:
    return [figure.label for figure in figures[:4]] == _BACKTEST_FIGURES


def _fill_in_figures(figures: Sequence[Metric]) -> None:
    for figure in figures:
        if _FIGURE_IN_POINTS.fullmatch(figure.label):
            figure.unit = "pts"
        if _is_backtest(figures):
            figure.rank = "main" if figure.label in _MAIN_FIGURES else "detail"
    if _is_backtest(figures):
        figures[3].rank = "headline"


def _measure(key: str) -> Measure:
    return Measure(
        label=_LABELS.get(key) or re.sub(r"\bpnl\b", "P&L", readable(key)),
        unit="pts" if _IN_POINTS.fullmatch(key) else None,
        gain=bool(_GAIN.search(key)),
    )
