"""A signed value over two parameters, as tinted cells that also show their numbers."""

from collections.abc import Iterable, Sequence

from textual.content import Content

from barb.contract.cards import Cell, Heatmap
from barb_tui.blocks.axes import Label, thinned
from barb_tui.blocks.drawing import MUTED, PLAIN, Canvas, Drawing, aside, tone
from barb_tui.blocks.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    clip,
    one_line,
    pad,
    widest,
)

MAX_ROWS = 200
MAX_INLINE_ROWS = 12
WIDEST_CELL = 12
FAINTEST_TINT, STRONGEST_TINT = 6, 50  # percent


def _levels(values: Iterable[Cell]) -> list[Cell]:
    """Distinct values: numbers in order, anything else as it first came."""
    distinct = list(dict.fromkeys(values))
    if all(as_number(value) is not None for value in distinct):
        distinct.sort(key=lambda value: as_number(value) or 0)
    return distinct


def _window(levels: Sequence[Cell], most: int, around: Cell) -> Sequence[Cell]:
    middle = levels.index(around) if around in levels else 0
    start = max(0, min(middle - most // 2, len(levels) - most))
    return levels[start : start + most]


class HeatmapView(Drawing):
    def __init__(self, block: Heatmap, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._block = block
        self._values = {
            (row.get(block.x_key), row.get(block.y_key)): as_number(row.get(block.value_key))
            for row in block.rows
        }
        self._xs = _levels(x for x, _ in self._values)
        self._ys = _levels(y for _, y in self._values)
        marked = block.marked or {}
        self._marked = (marked.get(block.x_key), marked.get(block.y_key)) if marked else None
        known = [value for value in self._values.values() if value is not None]
        self._largest = max(map(abs, known), default=0) or 1
        brief = NumberFormat.brief(known, signed=True)
        self._range = f"{brief(min(known))} to {brief(max(known))}" if known else ""
        formats = [brief, NumberFormat(signed=True)] if self._largest >= 100 else [brief]
        self._cell_sizes = {write: write.width(set(known)) + 2 for write in formats}

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int) -> list[Content]:
        block = self._block
        caption = one_line(block.title or block.value_key)
        if not self._range:
            return [aside(clip(f"{caption}: no values to chart", width))]
        marked_x, marked_y = self._marked or (None, None)
        ys = _window(self._ys, MAX_ROWS if self.expanded else MAX_INLINE_ROWS, marked_y)
        corner = one_line(block.y_key)
        left = min(width // 3, widest([corner, *map(cell_text, ys)])) + 1
        room = max(3, width - left)
        size = max(3, room // len(self._xs))
        write, needed = next(((w, n) for w, n in self._cell_sizes.items() if n <= size), (None, 0))
        size = min(size, max(WIDEST_CELL, needed))
        xs = _window(self._xs, room // size, marked_x)

        canvas = Canvas(width, len(ys) + 1)
        canvas.write(0, 0, pad(corner, left - 1, right=True), MUTED)
        for x, name in self._column_names(xs, left, size):
            canvas.write(x, 0, name, MUTED)
        for line, y in enumerate(ys, start=1):
            canvas.write(0, line, pad(cell_text(y), left - 1, right=True), MUTED)
            for place, level in enumerate(xs):
                canvas.write(left + place * size, line, *self._cell((level, y), size, write))

        remarks = []
        if not write:
            remarks.append(self._range)
        if len(xs) < len(self._xs) or len(ys) < len(self._ys):
            remarks.append(f"{len(ys)} x {len(xs)} of {len(self._ys):,} x {len(self._xs):,} cells")
        footer = [aside(clip(" · ".join(remarks), width))] if remarks else []
        across = clip(one_line(block.x_key), size * len(xs))
        indent = " " * (left + (size * len(xs) - widest([across])) // 2)
        return [aside(clip(caption, width)), aside(indent + across), *canvas.lines(), *footer]

    def _column_names(self, xs: Sequence[Cell], left: int, size: int) -> Sequence[Label]:
        names = [clip(cell_text(x), 20) for x in xs]
        labels = [(left + n * size - 1 - widest([name]), name) for n, name in enumerate(names, 1)]
        return thinned([label for label in labels if label[0] >= left])

    def _cell(
        self, place: tuple[Cell, Cell], size: int, write: NumberFormat | None
    ) -> tuple[str, str]:
        """Without room for its number a cell shows its sign, more times the larger it is."""
        value = self._values.get(place)
        strength = abs(value or 0) / self._largest
        if value is None:
            text = NULL if write else ""  # among signs a dash would read as a loss
        elif write or not value:
            text = write(value) if write else "0"
        else:
            text = ("+" if value > 0 else "-") * max(1, round(strength * (size - 2)))
        style = MUTED if value is None else PLAIN
        if value and self.app.current_theme.ansi:  # the terminal's own colours can't be blended
            style = tone(value)
        elif value:
            tint = FAINTEST_TINT + round(strength * (STRONGEST_TINT - FAINTEST_TINT))
            style = f"on {tone(value)} {tint}%"
        if place == self._marked:
            return f"[{text}]".rjust(size), f"bold {style}"
        return f"{text} ".rjust(size), style
