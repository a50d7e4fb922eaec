"""A value over two keys, as tinted cells that also show their numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from textual.content import Content

from barb.contract.cards import Cell, Heatmap
from barb.contract.labels import THIN, is_thin, measure_of
from barb_tui.blocks.axes import Label, thinned
from barb_tui.blocks.drawing import ACCENT, GAIN, LOSS, MUTED, PLAIN, Canvas, Drawing, aside, tone
from barb_tui.blocks.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    clip,
    in_a_sentence,
    one_line,
    pad,
    widest,
)

MAX_ROWS = 200
MAX_INLINE_ROWS = 12
WIDEST_CELL = 12
FAINTEST_TINT, STRONGEST_TINT = 6, 50  # percent
HEIGHTS, ASCII_HEIGHTS = "▁▂▃▄▅▆▇", "._-=#"
# A middling and a strong shade that a terminal of 256 colours has: in a dark theme, then a light.
SHADES = {
    GAIN: (("#005f00", "#008700"), ("#d7ffd7", "#87d787")),
    LOSS: (("#5f0000", "#af0000"), ("#ffd7d7", "#ff8787")),
    ACCENT: (("#005f87", "#0087d7"), ("#afd7ff", "#5fafff")),
}

Write = Callable[[float], str]


def _in_thousands(whole: NumberFormat) -> Write:
    def write(value: float) -> str:
        if round(abs(value)) < 1000:
            return whole(value)
        return replace(whole, decimals=int(abs(value) < 9950))(value / 1000) + "k"

    return write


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
    """A gain is green and a loss red. Any other value is in one colour, from least to most."""

    def __init__(self, block: Heatmap, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._block = block
        self._measure = measure_of(block, block.value_key)
        rows = {(row.get(block.x_key), row.get(block.y_key)): row for row in block.rows}
        self._values = {place: as_number(row.get(block.value_key)) for place, row in rows.items()}
        known = {place: value for place, value in self._values.items() if value is not None}
        self._thin = {place for place in known if is_thin(block, rows[place])}
        self._xs = _levels(x for x, _ in rows)
        self._ys = _levels(y for _, y in rows)
        marked = block.marked or {}
        self._marked = (marked.get(block.x_key), marked.get(block.y_key)) if marked else None
        self._known = set(known.values())
        # One wild value among too few cases must not wash out the rest.
        trusted = [v for place, v in known.items() if place not in self._thin] or [*known.values()]
        self._least, self._most = min(trusted, default=0), max(trusted, default=0)
        self._write = NumberFormat.rounded(self._measure, self._known)

    def _fitting(self, size: int) -> tuple[Write | None, int]:
        """The fullest way to write the numbers in cells of this size, and the size it needs."""
        bare = replace(self._write, unit="")
        whole, largest = replace(bare, decimals=0), max(map(abs, self._known))
        ways: list[Write] = [self._write, bare]
        ways += [whole, _in_thousands(whole)] if largest >= 10 else []
        sizes = ((way, widest(map(way, self._known)) + 1 + bool(self._marked)) for way in ways)
        return next(((way, needed) for way, needed in sizes if needed <= size), (None, 0))

    def draw(self, width: int) -> list[Content]:
        block, unit = self._block, self._measure.unit
        caption = one_line(block.title or self._measure.label)
        if not self._known:
            return [aside(clip(f"{caption}: no values to chart", width))]
        marked_x, marked_y = self._marked or (None, None)
        ys = _window(self._ys, MAX_ROWS if self.expanded else MAX_INLINE_ROWS, marked_y)
        left = min(width // 3, widest(map(cell_text, ys))) + 1
        room = max(3, width - left)
        size = max(2 + bool(self._marked or self._measure.gain), room // len(self._xs))
        write, needed = self._fitting(size)
        size = min(size, max(WIDEST_CELL, needed))
        xs = _window(self._xs, room // size, marked_x)

        canvas = Canvas(width, len(ys) + 1)
        for x, name in self._column_names(xs, left, size):
            canvas.write(x, 0, name, MUTED)
        for line, y in enumerate(ys, start=1):
            canvas.write(0, line, pad(cell_text(y), left - 1, right=True), MUTED)
            for place, level in enumerate(xs):
                canvas.write(left + place * size, line, *self._cell((level, y), size, write))

        remarks = [] if write else [self._key()]
        remarks += [THIN] if self._thin else []
        if len(xs) < len(self._xs) or len(ys) < len(self._ys):
            remarks.append(f"{len(ys)} x {len(xs)} of {len(self._ys):,} x {len(self._xs):,} cells")
        footer = [aside(clip(" · ".join(remarks), width))] if remarks else []
        caption += f" ({one_line(unit)})" if unit else ""
        down, across = (
            in_a_sentence(one_line(measure_of(block, k).label)) for k in (block.y_key, block.x_key)
        )
        return [
            aside(clip(f"{caption} · rows: {down}, columns: {across}", width)),
            *canvas.lines(),
            *footer,
        ]

    @property
    def _heights(self) -> str:
        return ASCII_HEIGHTS if self.ascii_only else HEIGHTS

    def _key(self) -> str:
        least, most = map(self._write.in_full, (self._least, self._most))
        if self._measure.gain:
            return f"{least} to {most}"
        return f"{self._heights[0]} {least} to {self._heights[-1]} {most}"

    def _strength(self, value: float) -> float:
        if self._measure.gain:
            return min(1, abs(value) / (max(-self._least, self._most) or 1))
        span = self._most / 2 - self._least / 2  # halved so that it can't overflow
        return min(1, max(0, (value / 2 - self._least / 2) / span)) if span else 0.5

    def _column_names(self, xs: Sequence[Cell], left: int, size: int) -> Sequence[Label]:
        """A name that is wider than its cell starts with it, as on a time axis."""
        names = enumerate(clip(cell_text(x), 20) for x in xs)
        return thinned(
            [(left + n * size + max(0, size - 1 - widest([name])), name) for n, name in names]
        )

    def _cell(self, place: tuple[Cell, Cell], size: int, write: Write | None) -> tuple[str, str]:
        """Without room for its number a cell shows its height, or its sign more or fewer times."""
        value, gain, thin = self._values.get(place), self._measure.gain, place in self._thin
        strength, colour = self._strength(value or 0), tone(value or 0) if gain else ACCENT
        style = MUTED
        if value is None:
            text = NULL if write else ""  # among signs a dash would read as a loss
        elif write:
            text = write(value)
        elif gain:
            text = (
                ("+" if value > 0 else "-") * max(1, round(strength * (size - 2))) if value else "0"
            )
        else:
            text = self._heights[round(strength * (len(self._heights) - 1))] * min(size - 1, 3)
        if value is not None and not thin and (value or not gain):
            style = colour if gain or not write else PLAIN
            if self.can_tint and (gain or write):
                style = self._tint(colour, strength)
        if place == self._marked:
            return f"[{text}]".rjust(size), f"bold {style}"
        return f"{text}{'*' if thin else ' '}".rjust(size), style

    def _tint(self, colour: str, strength: float) -> str:
        if getattr(self.app, "true_colour", True):
            tint = FAINTEST_TINT + round(strength * (STRONGEST_TINT - FAINTEST_TINT))
            return f"on {colour} {tint}%"
        middling, strong = SHADES[colour][not self.app.current_theme.dark]
        return f"on {strong}" if strength > 0.6 else f"on {middling}" if strength > 0.25 else colour
