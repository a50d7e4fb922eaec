"""Mends what the terminal sends, before Textual parses it into keys."""

import codecs
import os
import re
import signal
import sys

from barb.contract.text import printable

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
# Colours and the like, then titles and links.
_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")
# Those left out begin a sequence, or are Alt with a key that moves or deletes by the word.
_AFTER_ESCAPE = re.compile(r"(?<=\x1b)(?=[^\x1b\[Obf\r\x08\x7f])")
_FOCUS_IN = "\x1b[I"  # a whole sequence that changes nothing while the user is typing


class KeyDecoder:
    """Left alone, Textual dies of the first é from a Latin-1 terminal, types out whatever follows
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
