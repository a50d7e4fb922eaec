"""Lines and areas over time. Full screen, a cursor reads out their values."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module

from textual import events, work
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from barb.contract.cards import AreaChart
from barb.contract.formats import NULL, cell_text, clip, one_line, widest
from barb_tui.blocks.curves import Curve, CurvePicture, Curves, has_several_lines
from barb_tui.blocks.drawing import MUTED, Drawing, aside, flow

WIDEST_NAME = 32
MARKS = {"line": "─", "quiet": "┄", "band": "░", "area": "⣿", "apart": "⠛"}


class AreaChartView(Drawing):
    DEFAULT_CSS = """
    AreaChartView {
        height: 32vh;
        min-height: 8;
        max-height: 20;
        &.-many { height: 46vh; max-height: 26; }
        &.-expanded { height: 1fr; min-height: 10; max-height: 40; }
        &.-expanded.-many { min-height: 70vh; }
    }
    """
    BINDINGS = [
        Binding("left", "move(-1)", "Move the cursor", key_display="← →"),
        Binding("right", "move(1)", show=False),
        Binding("shift+left,comma", "step(-1)", "Move it by exactly one row", key_display=", ."),
        Binding("shift+right,full_stop", "step(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("l", "single_out", "Single out each line in turn"),
        Binding("enter", "choose", "Chart the trade at the cursor"),
    ]

    @dataclass
    class Chosen(Message):
        """Enter or a double click on the cursor's row."""

        chart: "AreaChartView"
        row: int

    def __init__(self, block: AreaChart, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self.can_focus = expanded
        self.cursor = len(block.data) - 1
        self.block = block
        self.several_lines = has_several_lines(block)
        self.set_class(self.several_lines, "-many")
        self._singled: Curve | None = None
        self._curves: Curves | None = None
        self._picture: CurvePicture | None = None
        self._paint = lru_cache(maxsize=1)(CurvePicture)  # so that the cursor moves quickly

    def on_mount(self) -> None:
        self._prepare()

    @work
    async def _prepare(self) -> None:
        await asyncio.to_thread(import_module, "plotext")
        self._curves = await asyncio.to_thread(Curves, self.block)
        if self._curves.problem:
            self.styles.height = self.styles.min_height = 1
        self.redraw()

    def draw(self, width: int) -> list[Content]:
        curves = self._curves
        if curves is None or curves.problem:
            return [aside(curves.problem.capitalize())] if curves else []
        legend = flow(self._legend(curves), width)
        height = max(3, self.size.height - len(legend))
        self._picture = picture = self._paint(curves, self._singled, width, height, self.look)
        return legend + (picture.with_cursor(self.cursor) if self.expanded else picture.lines())

    def _legend(self, curves: Curves) -> list[Content]:
        """The series' names; with a cursor, also their values there."""
        if self.expanded:
            entries = [Content.styled(cell_text(curves.rows.names[self.cursor]), "bold")]
        else:
            entries = [aside(one_line(self.block.title))] if self.block.title else []
        quiet = Counter(curve.label for curve in curves.of_form("quiet"))
        for curve in {(c.label if c.form == "quiet" else c): c for c in curves.series}.values():
            mark = curve.letter or MARKS[curve.form]
            if curve.form in ("area", "apart") and self.look.ascii_only:
                mark = ":"
            name = clip(curve.label, WIDEST_NAME), "underline" if curve is self._singled else MUTED
            reading = "" if quiet[curve.label] > 1 else self._reading(curves, curve)
            entries.append(Content.assemble((f"{mark} ", f"bold {curve.style}"), name, reading))
        if left_out := len(self.block.series) - len(curves.series):
            entries.append(aside(f"{left_out:,} more not drawn"))
        return entries

    def _reading(self, curves: Curves, curve: Curve) -> Content:
        """A curve's value at the cursor. In the chat, only a benchmark's last value."""
        values = [edge.get(self.cursor) for edge in curve.edges]
        if self.expanded:
            write = curves.own_formats.get(curve, curves.write).in_full
            text = " to ".join(NULL if value is None else write(value) for value in values)
            room = widest(map(write, curves.extremes)) * len(values)  # so nothing jumps
            return Content.styled(f" {text.ljust(room)}", "bold")
        if curve.form != "quiet" or (last := values[-1]) is None:
            return Content()
        write_last = replace(curves.write, decimals=0 if abs(last) >= 100 else 2)
        gone = " ↑" if last > curves.high else " ↓" if last < curves.low else ""
        return aside(f" {write_last.in_full(last)}{gone}")

    def move_to(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.block.data) - 1))
        self.redraw()

    def action_move(self, direction: int) -> None:
        """Moves by a column, or by a row where rows are further apart than that."""
        if self._curves and self._picture:
            rows, columns = self._curves.rows, self._picture.columns
            row = rows.nearest(rows.xs[self.cursor] + direction / columns)
            sparse = len(rows.xs) <= 2 * columns
            self.move_to(self.cursor + direction if sparse or row == self.cursor else row)

    def action_step(self, direction: int) -> None:
        self.move_to(self.cursor + direction)

    def action_jump(self, end: int) -> None:
        self.move_to(end * len(self.block.data))

    def action_single_out(self) -> None:
        if self._curves and self.several_lines:
            turns = [None, *self._curves.lines, None]
            self._singled = turns[turns.index(self._singled) + 1]
            self.redraw()

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self, self.cursor))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.expanded and self._curves and self._picture:
            across = (event.x - self._picture.left + 0.5) / self._picture.columns
            self.move_to(self._curves.rows.nearest(across))

    def on_click(self, event: events.Click) -> None:
        if self.expanded and event.chain == 2:
            self.action_choose()
