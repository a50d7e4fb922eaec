"""Turns every drawn glyph into ASCII on its way to the terminal, cell for cell."""

import unicodedata
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_LOOKALIKES = {
    "-": "─═╌╍┄┅┈┉╴╶╸╺–—−·▔",
    "|": "│┃║╎╏┆┇┊┋╵╷╹╻▏▎▍▌▐▕",
    "=": "━",
    "_": "▁",
    ">": "›»▸▶►→≥❯⏎",
    "<": "‹«◂◀◄←≤",
    "v": "▾▼↓▽",
    "^": "▴▲↑△",
    "*": "•●◆★○◇■▪",
    "+": "✓✔±",
    "x": "✗✘×",
    ".": "…░",
    "'": "‘’",
    '"': "“”„",
    "~": "≈",
    " ": "\u00a0\u202f\u2009\u2800",
}
_ASCII = {glyph: plain for plain, glyphs in _LOOKALIKES.items() for glyph in glyphs}
_BY_UNICODE_NAME = {
    "BOX DRAWINGS": "+",
    "BLOCK": "#",
    "SHADE": "#",
    "QUADRANT": "#",
    "BRAILLE": "*",
}


class AsciiFilter(LineFilter):
    """Letters of any script stay as long as the terminal's encoding has them."""

    def __init__(self, encoding: str) -> None:
        super().__init__()
        self._encoding = encoding

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment
            if segment.text.isascii()
            else segment._replace(text="".join(_plain(c, self._encoding) for c in segment.text))
            for segment in segments
        ]


@lru_cache(maxsize=4096)
def _plain(glyph: str, encoding: str) -> str:
    if glyph.isascii() or (glyph.isalpha() and glyph.encode(encoding, errors="ignore")):
        return glyph
    if glyph in _ASCII:
        return _ASCII[glyph]
    name = unicodedata.name(glyph, "")
    stand_in = next((plain for kind, plain in _BY_UNICODE_NAME.items() if kind in name), "?")
    return stand_in * cell_len(glyph)
