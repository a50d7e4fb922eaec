"""What the terminal at the other end can do."""

import codecs
import os
import sys
from dataclasses import dataclass

from rich.console import Console

# They may decode UTF-8, but their fonts have no braille for the charts.
_PLAIN_TERMINALS = ("linux", "vt100", "vt102", "vt220", "ansi", "dumb")


@dataclass(frozen=True)
class Terminal:
    ascii_only: bool = False
    encoding: str = "utf-8"
    few_colours: bool = False  # 16, to which Barb's own themes round badly
    no_colour: bool = False


def detect_terminal(ascii_only: bool) -> Terminal:
    # Textual draws on standard error.
    encoding = codecs.lookup(sys.stderr.encoding).name
    return Terminal(
        ascii_only=ascii_only or encoding != "utf-8" or os.environ.get("TERM") in _PLAIN_TERMINALS,
        encoding=encoding,
        few_colours=Console(force_terminal=True).color_system not in ("256", "truecolor"),
        no_colour="NO_COLOR" in os.environ,
    )
