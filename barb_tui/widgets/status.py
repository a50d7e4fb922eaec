"""The chat's two status lines: the header, and the spinner above the prompt."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from barb.contract.text import printable
from barb_tui.blocks.drawing import ACCENT, aside
from barb_tui.widgets.controls import clickable

if TYPE_CHECKING:
    from barb.contract.backend import InstrumentInfo
    from barb.contract.events import Usage

# What a narrow terminal gives up, first to last.
_SPARE = ("days", "sizes", "model", "tokens", "cost")
_LEFT = ("symbol", "sizes", "days")
_RIGHT = ("model", "tokens", "cost")

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_ASCII_SPINNER = "|/-\\"
_FRAME_SECONDS = 0.15
_WAITING_SHOWN = 3


class Header(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._parts: dict[str, Content] = {}

    def show(self, instrument: InstrumentInfo, model: str, usage: Usage) -> None:
        kind = " (synthetic)" if instrument.synthetic else ""
        tokens = usage.input_tokens + usage.output_tokens + usage.thinking_tokens
        days = (instrument.first_day, instrument.last_day)
        symbol = Content(printable(instrument.symbol) + kind)
        self._parts = {
            "symbol": clickable(symbol, "app.command('/symbol')"),
            "sizes": aside(printable(", ".join(instrument.bar_sizes))),
            "days": aside(printable("{} to {}".format(*days)) if all(days) else ""),
            "model": clickable(aside(printable(model)), "app.command('/model')"),
            "tokens": aside(f"{_short(tokens)} tokens" if tokens else ""),
            "cost": aside(_dollars(usage.total_cost) if usage.total_cost else ""),
        }
        self.refresh()

    def render(self) -> Content:
        for given_up in range(len(_SPARE) + 1):
            left, right = (self._join(names, _SPARE[:given_up]) for names in (_LEFT, _RIGHT))
            left = Content.assemble(("barb", f"bold {ACCENT}"), "  ", left)
            gap = self.content_size.width - left.cell_length - right.cell_length
            if gap >= 2:
                break
        return left + " " * gap + right

    def _join(self, names: tuple[str, ...], without: tuple[str, ...]) -> Content:
        parts = (self._parts.get(name) for name in names if name not in without)
        return aside(" · ").join(part for part in parts if part)


def _short(count: int) -> str:
    if count < 1000:
        return str(count)
    return f"{count / 1e3:.1f}k" if count < 999_950 else f"{count / 1e6:.2f}M"


def _dollars(cost: float) -> str:
    return "<$0.01" if cost < 0.005 else f"${cost:,.2f}"


class Activity(Widget):
    """It has a timer only while it spins, so an idle app writes nothing."""

    def __init__(self, ascii_only: bool) -> None:
        super().__init__()
        self._frames = _ASCII_SPINNER if ascii_only else SPINNER
        self._label = ""
        self._waiting: Sequence[str] = ()

    def show(self, label: str, waiting: Sequence[str]) -> None:
        self.refresh(layout=len(waiting) != len(self._waiting))
        self._label, self._waiting = label, waiting
        self.auto_refresh = _FRAME_SECONDS if label else None

    def render(self) -> Content:
        if not self._label:
            return Content(" ")
        frame = self._frames[int(time.monotonic() / _FRAME_SECONDS) % len(self._frames)]
        lines = [f"  next: {' '.join(line.split())}" for line in self._waiting[:_WAITING_SHOWN]]
        if len(self._waiting) > _WAITING_SHOWN:
            lines.append(f"  and {len(self._waiting) - _WAITING_SHOWN} more")
        return Content.assemble((frame, ACCENT), "\n".join([f" {self._label}", *lines]))
