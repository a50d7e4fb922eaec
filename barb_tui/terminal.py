"""The user's terminal: what it can draw, the keys that it sends, and its signals."""

import asyncio
import codecs
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from barb.contract.text import printable

# They may decode UTF-8, but their fonts have no braille for the charts.
_PLAIN_TERMINALS = ("linux", "vt100", "vt102", "vt220", "ansi", "dumb")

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

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
# Colours and the like, then titles and links.
_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")
# Those left out begin a sequence, or are Alt with a key that moves or deletes by the word.
_AFTER_ESCAPE = re.compile(r"(?<=\x1b)(?=[^\x1b\[Obf\r\x08\x7f])")
_FOCUS_IN = "\x1b[I"  # a whole sequence that changes nothing while the user is typing

GRACE_SECONDS = 5


@dataclass(frozen=True)
class Terminal:
    ascii_only: bool = False
    encoding: str = "utf-8"
    few_colours: bool = False  # 16, to which Barb's own themes round badly
    no_colour: bool = False
    true_colour: bool = True  # with only 256, a dark green or red rounds to grey


def detect_terminal(ascii_only: bool) -> Terminal:
    # Textual draws on standard error.
    encoding = codecs.lookup(sys.stderr.encoding).name
    colours = Console(force_terminal=True).color_system
    return Terminal(
        ascii_only=ascii_only or encoding != "utf-8" or os.environ.get("TERM") in _PLAIN_TERMINALS,
        encoding=encoding,
        few_colours=colours not in ("256", "truecolor"),
        no_colour="NO_COLOR" in os.environ,
        true_colour=colours == "truecolor",
    )


class AsciiFilter(LineFilter):
    """Replaces drawn glyphs with ASCII. Letters stay if the terminal's encoding has them."""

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


class KeyDecoder:
    """Decodes the terminal's input before Textual parses it into keys.

    Left alone, Textual dies of the first é from a Latin-1 terminal, types out whatever follows
    a colour code in a paste (Enter included), and loses an Escape that another key follows."""

    def __init__(self, encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        self._before = ""  # the end of the keys so far, since a read may end in mid-sequence
        self._paste: str | None = None

    def decode(self, data: bytes, final: bool = False) -> str:
        text, mended = self._decoder.decode(data, final), ""
        while text:
            piece, text = self._keys(text) if self._paste is None else self._pasted(text)
            mended += piece
        return mended

    def _keys(self, text: str) -> tuple[str, str]:
        before = self._before
        keys, start, rest = (before + text).partition(_PASTE_START)
        self._before = "" if start else keys[1 - len(_PASTE_START) :]
        self._paste = "" if start else None
        last = before[-1:]
        new = (keys + start)[len(before) :]
        return _AFTER_ESCAPE.sub(_FOCUS_IN, last + new)[len(last) :], rest

    def _pasted(self, text: str) -> tuple[str, str]:
        pasted, end, rest = f"{self._paste}{text}".partition(_PASTE_END)
        self._paste = None if end else pasted
        if not end:
            return "", ""
        return printable(re.sub(r"\r\n?", "\n", _SEQUENCES.sub("", pasted))) + end, rest


class _TerminalDecoder(KeyDecoder):
    def decode(self, data: bytes, final: bool = False) -> str:
        # An empty read means that the terminal has gone. A parent such as make may keep the signal
        # that says so to itself, and Textual would go on reading nothing, at full speed, for good.
        if not data:
            os.kill(os.getpid(), signal.SIGHUP)
        return super().decode(data, final)


def read_keys_as(encoding: str) -> None:
    """Textual has no public way in between the terminal and its parser. A test pins this one."""
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        vars(linux_driver)["getincrementaldecoder"] = lambda _: lambda: _TerminalDecoder(encoding)


def leave_on_signals(save: Callable[[], Awaitable[None]], leave: Callable[[], None]) -> None:
    """Saves and exits on a hang-up or SIGTERM. Call it from the running loop."""
    if not hasattr(signal, "SIGHUP"):
        return
    loop = asyncio.get_running_loop()
    tasks = set()

    async def save_and_end() -> None:
        # There is no terminal left to restore, and writing to it would block Textual for good.
        try:
            await save()
        finally:
            os._exit(128 + signal.SIGHUP)

    def on_hangup(number: int, frame: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.alarm(GRACE_SECONDS)
        loop.call_soon_threadsafe(lambda: tasks.add(loop.create_task(save_and_end())))

    def on_terminate(number: int, frame: object) -> None:
        signal.alarm(GRACE_SECONDS)
        loop.call_soon_threadsafe(leave)

    signal.signal(signal.SIGHUP, on_hangup)
    signal.signal(signal.SIGTERM, on_terminate)
