"""The only caller of plotext, whose C++ core aborts the process on a NaN or a stray point.

It is handed only a bounded number of points inside the unit square, and asked only for glyphs.
Axes, labels and colours are ours.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

Point = tuple[float, float]

_BRAILLE = 0x2800
_DOT_ROWS = (0x09, 0x12, 0x24, 0xC0)  # top to bottom
_LEFT_DOTS, _RIGHT_DOTS = 0x47, 0xB8


def _thinned(points: Iterable[Point], buckets: int) -> list[Point]:
    """Each bucket's first, lowest, highest and last point, so that no spike is lost."""
    kept = []
    for _, group in groupby(points, key=lambda point: int(point[0] * buckets)):
        bucket = list(group)
        heights = [y for _, y in bucket]
        picks = {0, heights.index(min(heights)), heights.index(max(heights)), len(bucket) - 1}
        kept += [bucket[pick] for pick in sorted(picks)]
    return kept


def trace(points: Iterable[Point], width: int, height: int) -> list[str]:
    """Rows of braille joining the points, which run from left to right in the unit square."""
    import plotext  # slow, so a chart has a thread import it first

    inside = _thinned(((x, y) for x, y in points if 0 <= x <= 1 and 0 <= y <= 1), width * 2)
    if not inside or width < 1 or height < 1:
        return []
    plotext.terminal.limit(False, False)
    figure = plotext.figure  # shared, so this runs on the UI thread only
    figure.clear()
    figure.plot_size(width, height)
    figure.axes(False)
    for name in "xy":
        figure.ruler(name).frequency(0)
        figure.ruler(name).alignment(lim="edge")
    figure.draw(figure.signal([0, 1], [0, 1], marker=" "))  # pins the limits: lim() is unsafe
    xs, ys = zip(*inside, strict=True)
    figure.draw(figure.signal(list(xs), list(ys), marker="braille").lines())
    return str(figure.build().string(colorless=True)).splitlines()


def braille(dots: Iterable[tuple[int, int]], bottom: int) -> dict[tuple[int, int], str]:
    """The cells that hold the dots, two across and four up from the line `bottom`."""
    masks: dict[tuple[int, int], int] = defaultdict(int)
    for x, y in dots:
        side = _RIGHT_DOTS if x % 2 else _LEFT_DOTS
        masks[x // 2, bottom - y // 4] |= _DOT_ROWS[3 - y % 4] & side
    return {place: chr(_BRAILLE + mask) for place, mask in masks.items()}


def overlay(under: str, over: str) -> str:
    """Two braille cells as one; anything else is covered."""
    if len(under) == 1 and 0 < ord(under) - _BRAILLE < 256:
        return chr(ord(under) | ord(over))
    return over


def _dotted_rows(cell: str, side: int = _LEFT_DOTS | _RIGHT_DOTS) -> list[int]:
    return [row for row, mask in enumerate(_DOT_ROWS) if (ord(cell) - _BRAILLE) & mask & side]


def line_as_ascii(cell: str) -> str:
    """The ASCII character that looks most like a braille cell of a line."""
    rows = _dotted_rows(cell)
    left, right = _dotted_rows(cell, _LEFT_DOTS), _dotted_rows(cell, _RIGHT_DOTS)
    if len(rows) < 3:
        return "'-._"[sum(rows) // len(rows)] if rows else " "
    if not left or not right or left == right:
        return "|"
    return "/" if sum(left) / len(left) > sum(right) / len(right) else "\\"


def area_as_ascii(cell: str) -> str:
    rows = _dotted_rows(cell)
    return "'" if rows[-1] < 2 else "." if rows[0] >= 2 else ":"
