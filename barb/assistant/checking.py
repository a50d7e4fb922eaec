"""Holds each figure of an answer against what Claude was given in the conversation."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from barb.assistant.entries import Entry, Notice, Question, Run
from barb.assistant.numerals import Figure, figures
from barb.contract.events import Unchecked

# What results are held against, by anyone or on the prompt's advice.
_YARDSTICKS = "0, 1, 0.05, 50%, 95%, 100%, 30 trades, 100 trades"
# Code that sets or computes something is a proposal. A bare figure in backticks is still a figure.
_CODE = re.compile(r"```[^`]*```|`[^`\n]*`")
_SETTING = re.compile(r"[=<>_{\[]|\w\(|--\w|\A`[a-z]+:")
_HEADING_UNITS = {"(pts)": "points", "(%)": "percent", "days": "count", "bars": "count"}


def unchecked(answer: str, entries: Sequence[Entry]) -> list[Unchecked]:
    """The figures that no number in the results, the requests or the trader's words rounds to."""
    prose = _CODE.sub(lambda m: "\0" * len(m[0]) if _SETTING.search(m[0]) else m[0], answer)
    points_are_money = all(e.point_value in (None, 1) for e in entries if isinstance(e, Notice))
    left = list(figures(prose))
    for given in _given(entries):
        if not left:
            break
        left = [figure for figure in left if not _matches(figure, given, points_are_money)]
    return [Unchecked(text=figure.text, at=figure.at) for figure in left]


def _matches(written: Figure, given: Figure, points_are_money: bool) -> bool:
    """A sign or a unit counts where both have one."""
    units = {written.unit, given.unit} - {None}
    same_unit = len(units) < 2 or (points_are_money and units == {"points", "money"})
    near = (
        abs(reading.size - source.size) <= reading.slack * (1 + 1e-9)
        for reading in written.readings
        for source in given.readings
    )
    return same_unit and written.sign * given.sign >= 0 and any(near)


def _given(entries: Sequence[Entry]) -> Iterator[Figure]:
    """The latest first, as most figures come from there."""
    for entry in reversed(entries):
        if isinstance(entry, Run):
            yield from _from_barb(entry.call.output or entry.call.error or "")
            # The title is Claude's own prose, and would vouch for itself.
            request = {name: value for name, value in entry.call.input.items() if name != "title"}
            yield from _typed(json.dumps(request, ensure_ascii=False).replace(",", ", "))
        elif isinstance(entry, Question):
            yield from _typed(entry.text)
        elif isinstance(entry, Notice):
            yield from _from_barb(entry.data)
    yield from figures(_YARDSTICKS)


def _from_barb(text: str) -> Iterator[Figure]:
    """Barb writes numbers only the English way, a percentile as p90, and units in headings."""
    text = re.sub(r"(?<=\d) (?=\d)", "; ", re.sub(r"\bp(\d\d)\b", r"\1%", text))
    headings: list[str] = []
    for line in text.split("\n"):
        cells = line.split(" | ")
        if len(cells) != len(headings):
            headings = [""] * len(cells) if any(figures(line)) else cells
        for heading, cell in zip(headings, cells, strict=True):
            unit = _HEADING_UNITS.get(heading.rpartition(" ")[2])
            for figure in figures(cell):
                yield replace(figure, readings=figure.readings[:1], unit=figure.unit or unit)


def _typed(text: str) -> Iterator[Figure]:
    """Without signs: `gap < -40` is a gap down of 40."""
    return (replace(figure, sign=0) for figure in figures(text))
