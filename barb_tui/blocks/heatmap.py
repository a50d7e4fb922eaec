"""A value over two keys, as tinted cells that also show their numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from textual.content import Content

from barb.contract.cards import Cell, Heatmap
from barb.contract.formats import (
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
from barb.contract.labels import THIN, is_thin, measure_of
from barb_tui.blocks.axes import thinned
from barb_tui.blocks.drawing import ACCENT, GAIN, LOSS, MUTED, PLAIN, Canvas, Look, aside, tone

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


def _fullest(write: NumberFormat, values: set[float], room: int) -> Write | None:
    """The fullest way to write all the values within `room`, if there is any."""
    whole = replace(write, unit="", decimals=0)

    def in_thousands(value: float) -> str:
        if round(abs(value)) < 1000:
            return whole(value)
        return replace(whole, decimals=int(abs(value) < 9950))(value / 1000) + "k"

    ways: list[Write] = [write, replace(write, unit="")]
    ways += [whole, in_thousands] if max(map(abs, values)) >= 10 else []
    return next((way for way in ways if widest(map(way, values)) <= room), None)


def _levels(values: Iterable[Cell]) -> list[Cell]:
    """Distinct values: numbers in order, anything else as it first came."""
    distinct = list(dict.fromkeys(values))
    if all(as_number(value) is not None for value in distinct):
        distinct.sort(key=lambda value: as_number(value) or 0)
    return distinct


def _window(levels: list[Cell], most: int, around: Cell) -> list[Cell]:
    middle = levels.index(around) if around in levels else 0
    start = max(0, min(middle - most // 2, len(levels) - most))
    return levels[start : start + most]


@dataclass(frozen=True)
class HeatScale:
    """A gain is green and a loss red. Any other value is in one colour, from least to most."""

    least: float
    most: float
    gain: bool
    look: Look

    def strength(self, value: float) -> float:
        if self.gain:
            return min(1, abs(value) / (max(-self.least, self.most) or 1))
        span = self.most / 2 - self.least / 2  # halved so that it can't overflow
        return min(1, max(0, (value / 2 - self.least / 2) / span)) if span else 0.5

    def glyphs(self, value: float, size: int) -> str:
        """Without room for its number a cell shows its height, or its sign more or fewer times."""
        if self.gain:
            times = max(1, round(self.strength(value) * (size - 2)))
            return ("+" if value > 0 else "-") * times if value else "0"
        heights = ASCII_HEIGHTS if self.look.ascii_only else HEIGHTS
        return heights[round(self.strength(value) * (len(heights) - 1))] * min(size - 1, 3)

    def key(self, write: Write) -> str:
        heights = ASCII_HEIGHTS if self.look.ascii_only else HEIGHTS
        low, high = ("", "") if self.gain else (f"{heights[0]} ", f"{heights[-1]} ")
        return f"{low}{write(self.least)} to {high}{write(self.most)}"

    def style(self, value: float, *, written: bool) -> str:
        colour, strength = tone(value) if self.gain else ACCENT, self.strength(value)
        if self.gain and not value:
            return MUTED
        if not (self.gain or written):
            return colour
        if not self.look.can_tint:
            return colour if self.gain else PLAIN
        if self.look.true_colour:
            return (
                f"on {colour} {FAINTEST_TINT + round(strength * (STRONGEST_TINT - FAINTEST_TINT))}%"
            )
        middling, strong = SHADES[colour][not self.look.dark]
        return f"on {strong}" if strength > 0.6 else f"on {middling}" if strength > 0.25 else colour


def heatmap(block: Heatmap, width: int, look: Look) -> list[Content]:
    measure = measure_of(block, block.value_key)
    caption = one_line(block.title or measure.label)
    rows = {(row.get(block.x_key), row.get(block.y_key)): row for row in block.rows}
    numbers = {place: as_number(row.get(block.value_key)) for place, row in rows.items()}
    values = {place: number for place, number in numbers.items() if number is not None}
    if not values:
        return [aside(clip(f"{caption}: no values to chart", width))]
    known, thin = set(values.values()), {place for place in values if is_thin(block, rows[place])}
    # One wild value among too few cases must not wash out the rest.
    trusted = {value for place, value in values.items() if place not in thin} or known
    scale = HeatScale(min(trusted), max(trusted), measure.gain, look)
    full = NumberFormat.rounded(measure, known)

    marked_x, marked_y = ((block.marked or {}).get(key) for key in (block.x_key, block.y_key))
    all_xs, all_ys = _levels(x for x, _ in rows), _levels(y for _, y in rows)
    ys = _window(all_ys, MAX_ROWS if look.expanded else MAX_INLINE_ROWS, marked_y)
    left = min(width // 3, widest(map(cell_text, ys))) + 1
    room, margin = max(3, width - left), 2 if block.marked else 1
    size = max(3 if block.marked or measure.gain else 2, room // len(all_xs))
    write = _fullest(full, known, size - margin)
    size = min(size, max(WIDEST_CELL, widest(map(write, known)) + margin if write else 0))
    xs = _window(all_xs, room // size, marked_x)

    def cell(x: Cell, y: Cell) -> tuple[str, str]:
        text, style = NULL if write else "", MUTED  # among signs a dash would read as a loss
        if (value := values.get((x, y))) is not None:
            text = write(value) if write else scale.glyphs(value, size)
            style = MUTED if (x, y) in thin else scale.style(value, written=bool(write))
        if block.marked and (x, y) == (marked_x, marked_y):
            return f"[{text}]".rjust(size), f"bold {style}"
        return f"{text}{'*' if (x, y) in thin else ' '}".rjust(size), style

    canvas = Canvas(width, len(ys) + 1, look)
    # A name that is wider than its cell starts with it, as on a time axis.
    names = enumerate(clip(cell_text(x), 20) for x in xs)
    labels = [(n * size + max(0, size - 1 - widest([name])), name) for n, name in names]
    canvas.label(thinned(labels), 0, left)
    for line, y in enumerate(ys, start=1):
        canvas.write(0, line, pad(cell_text(y), left - 1, right=True))
        for place, x in enumerate(xs):
            canvas.write(left + place * size, line, *cell(x, y))

    remarks = ([] if write else [scale.key(full.in_full)]) + ([THIN] if thin else [])
    if (xs, ys) != (all_xs, all_ys):
        remarks.append(f"{len(ys)} x {len(xs)} of {len(all_ys):,} x {len(all_xs):,} cells")
    footer = [aside(clip(" · ".join(remarks), width))] if remarks else []
    caption += f" ({full.unit})" if full.unit else ""
    down, across = (
        in_a_sentence(one_line(measure_of(block, k).label)) for k in (block.y_key, block.x_key)
    )
    return [
        aside(clip(f"{caption} · rows: {down}, columns: {across}", width)),
        *canvas.lines(),
        *footer,
    ]
