"""The top line: whose bars these are, and what the model has cost."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from barb.contract.text import printable
from barb_tui.widgets.links import clickable

if TYPE_CHECKING:
    from barb.contract.backend import InstrumentInfo
    from barb.contract.events import Usage

# What a narrow terminal gives up, first to last.
_SPARE = ("days", "sizes", "model", "tokens", "cost")
_LEFT = ("symbol", "sizes", "days")
_RIGHT = ("model", "tokens", "cost")


class Header(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._parts: dict[str, Content] = {}

    def show(self, instrument: InstrumentInfo, model: str, usage: Usage) -> None:
        kind = " (synthetic)" if instrument.synthetic else ""
        tokens = usage.input_tokens + usage.output_tokens + usage.thinking_tokens
        days = (instrument.first_day, instrument.last_day)
        self._parts = {
            "symbol": clickable(
                Content(printable(instrument.symbol) + kind), "app.command('/symbol')"
            ),
            "sizes": _muted(", ".join(instrument.bar_sizes)),
            "days": _muted("{} to {}".format(*days) if all(days) else ""),
            "model": clickable(_muted(model), "app.command('/model')"),
            "tokens": _muted(f"{_short(tokens)} tokens" if tokens else ""),
            "cost": _muted(_dollars(usage.total_cost) if usage.total_cost else ""),
        }
        self.refresh()

    def render(self) -> Content:
        for given_up in range(len(_SPARE) + 1):
            left, right = (self._join(names, _SPARE[:given_up]) for names in (_LEFT, _RIGHT))
            left = Content.assemble(("barb", "bold $primary"), "  ", left)
            gap = self.content_size.width - left.cell_length - right.cell_length
            if gap >= 2:
                break
        return left + " " * gap + right

    def _join(self, names: tuple[str, ...], without: tuple[str, ...]) -> Content:
        parts = (self._parts.get(name) for name in names if name not in without)
        return _muted(" · ").join(part for part in parts if part and part.plain)


def _muted(text: str) -> Content:
    return Content.styled(printable(text), "$text-muted")


def _short(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.2f}M"


def _dollars(cost: float) -> str:
    return "<$0.01" if cost < 0.005 else f"${cost:,.2f}"
