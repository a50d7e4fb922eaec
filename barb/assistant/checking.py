"""Finds the figures in an answer that match nothing Claude was given in the conversation.

It reads numbers as people write them in English, Russian and German. In other languages it still
reads the digits, signs and symbols, but no words.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from barb.assistant.entries import Briefing, LogEntry, ToolRun, UserQuestion
from barb.contract.events import Unchecked

K = TypeVar("K")

_MONTH = (
    r"(?:(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|O[ck]t|Nov|De[cz])\b\.?|Januar[y]?|Februar[y]?|March"
    r"|März|April|Ma[iy]|Jun[ei]|Jul[iy]|August|September|O[ck]tober|November|De[cz]ember"
    r"|январ|феврал|март|апрел|мая|июн|июл|август|сентябр|октябр|ноябр|декабр)"
)
_DAYS = r"\d\d?(?:\.?[-–]\d\d?)?"
_INTERVAL = r"confidence|range|interval|CI\b|Bereich|Konfidenz|интервал|доверит|диапазон"
_NO_FIGURES = re.compile(
    "|".join(
        [
            r"https?://\S+|\{\{data:\d+\}\}|[#№]\d+|(?<!\d)['’]\d\d\b(?!')|S&P 500",
            r"(?<=[A-Za-z])\([\d, .]+\)",  # RSI(14)
            rf"(?<![\d.,])95[\s-]?%(?:-\w{{1,3}})?[\s-](?i:{_INTERVAL})",  # a confidence level
            rf"(?i:{_INTERVAL})\w*(?: level)? \(95\s?%\)",
            r"(?i:confidence(?: level)?(?: of| is)?) 95%|(?<= a trade )\(95%\)",
            r"\b100\s?% (?:sure|certain|reliable|sicher|уверен|гарант)",
            r"^[ \t>*#-]*\d\d?[.)][ *]|^\| *\d\d? *\|",  # a list's or a row's number
            r"\b\d{4}-\d\d(?:-\d\d)?\b|\b\d\d?([./])\d\d?\1(?:\d\d){1,2}\b",
            rf"(?<![\d.,])\b{_DAYS}\.? {_MONTH}(?![a-z])",
            rf"\b{_MONTH} {_DAYS}\b(?![.,]\d| ?%| (?:points|pts|trades))",
            r"\b\d\d?(?::\d\d){1,2}(?!\d)|\b\d\d?[ -]?(?:[ap]\.?m\b|[AP]M\b|Uhr|утра|вечера)",
            r"(?<![$€£\d.,])\b\d+(?:m|h|min|-(?:[Mm]in|hour|Stunde|минут|час)\w*)\b",  # bars
            r"\b\d+(?:st|nd|rd|th|-(?:го|му|[еймхюя]))\b|\b(?:[aiAI]m|[Dd]e[mnr]|vom) \d\d?\. ",
        ]
    ),
    re.MULTILINE,
)

_SCALES = {
    1e3: r"[kKк]|thousand|тыс\w*|Tsd|Tausend",
    1e6: r"M|m(?!\w)|million|млн|миллион\w*|Mio|Million\w*",
    1e9: r"B|bn|billion|млрд|Mrd",
}
_UNITS = {
    "percent": r"%|per ?cent\b|процент\w*|Prozent\b",
    "money": r"[$€£¥₽](?!\d)|(?:USD|EUR|[Dd]ollars?|[Ee]uros?)\b|доллар\w*",
    "points": r"(?:pts?|points?|Punkt\w*|Pkt|пункт\w*|пт|п)\b",
    "risks": r"R\b",
    "count": r"(?:[Tt]rades?|days?|bars?|Tagen?|W|L|дн(?:я|ей|ях)|день|сдел\w+)\b",
}
_SPACE = "[ \u00a0\u202f\u2009]"
_LETTER = r"[^\W\d\u2e80-\uffff]"  # Chinese and Japanese put no space before a number
_FIGURE = re.compile(
    r"(?P<sign>(?<![\w%)$€])[-+−–])?(?P<currency>[$€£¥₽])?(?P<inner_sign>(?<=[$€£¥₽])[-+−])?"
    rf"(?<![0-9])(?<![0-9][.,])(?<!{_LETTER})(?<!{_LETTER}-)"
    rf"(?P<digits>[1-9][0-9]{{0,2}}(?:(?:{_SPACE}|')[0-9]{{3}})+(?![0-9])(?:[.,][0-9]+)?"
    r"|[0-9]+(?:[.,][0-9]+)*|(?<!\.)\.[0-9]+)"
    rf"(?:{_SPACE}?(?P<scale>{'|'.join(_SCALES.values())})\b)?"
    rf"(?:(?:(?<=[сdo])\.)?(?:{_SPACE}|-)?(?P<unit>{'|'.join(_UNITS.values())}))?"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATES = re.compile(r"\b(\d{4})-\d\d(?:-\d\d)?(?: to (\d{4})-\d\d)?\b")
_BEFORE_A_YEAR = re.compile(
    rf"(?:{_MONTH}\w*(?: \d\d?\w*,)?|\b[QH][1-4]|\b(?i:in|since|during|until|year|seit|Jahr))\s\Z"
    r"|\b(?:19|20)\d\d ?[-–] ?\Z"
)
_AFTER_A_YEAR = re.compile(r"\s?(?:год|гг?\.)|-(?:го|м)\b|\s?[-–]\s?(?:19|20)\d\d\b")
_YEAR_TABLE = re.compile(r"^\|[ *]*(?:Year|Jahr|Год)[ *]*\|.*(?:\n\|.*)+", re.MULTILINE)
_YEAR_CELL = re.compile(r"^\|[ *]*(?:19|20)\d\d[ *]*(?=\|)", re.MULTILINE)
_PLURAL = re.compile(r" (?!was|has|its|this)[a-z]{2,}s\b")  # in 1950 cases
_BEFORE_A_YEARS_TRADES = re.compile(r"\b(?i:the|in|your|its) \Z")  # the 2024 trades
# What results are compared with, by anyone or on the prompt's advice, and in which units.
_THRESHOLDS = {
    **dict.fromkeys(["0", "1", "1.0", "1,0", "0.05", "0,05"], (None,)),
    **dict.fromkeys(["30", "100"], (None, "count")),
    "50": ("percent",),
}
_COMPARISON = re.compile(
    r"\b(?:under|below|above|than|at least|needs?|short of|against|coin(?: flip)?(?:'s| is| at)?"
    r"|unter|als|mindestens|меньше|менее|больше|более|ниже|выше|минимум)(?: the)? \Z",
    re.IGNORECASE,
)
_OVER = re.compile(r"\b(?:over|über) \Z", re.IGNORECASE)  # but "over 100 trades" may be a count
_WITH_A_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?")
_SWAP = str.maketrans(",.", ".,")
_MOST_ROUNDING = 0.03  # "400" may stand for 410, but not for 449

# Code that sets or computes something is a proposal. A bare figure in backticks is still a figure.
_CODE = re.compile(r"```[^`]*```|`[^`\n]*`")
_SETTING = re.compile(r"[=<>_{\[]|\w\(|--\w|\A`[a-z]+:")
_HEADING_UNITS = {"(pts)": "points", "(%)": "percent"} | dict.fromkeys(
    ["days", "bars", "count", "trades"], "count"
)


@dataclass(frozen=True)
class NumeralValue:
    size: float
    slack: float  # how far off a number may be, and still round to this


@dataclass(frozen=True)
class Numeral:
    text: str
    at: int
    values: tuple[NumeralValue, ...]  # 1,234 has two, the English one first
    sign: int  # 0 if none is written
    unit: str | None
    year: int | None  # if it may be a year, though its words don't say so


def unchecked(answer: str, entries: Sequence[LogEntry]) -> list[Unchecked]:
    """The figures that no number in the results, the requests or the trader's words rounds to."""
    prose = _CODE.sub(lambda m: _blank(m) if _SETTING.search(m[0]) else m[0], answer)
    prose = _YEAR_TABLE.sub(lambda table: _YEAR_CELL.sub(_blank, table[0]), prose)
    points_are_money = all(e.point_value in (None, 1) for e in entries if isinstance(e, Briefing))
    years = _years(entries)
    left = [figure for figure in figures(prose) if figure.year not in years]
    for given in _given(entries):
        if not left:
            break
        if given.year in years and not given.unit:
            continue
        left = [figure for figure in left if not _matches(figure, given, points_are_money)]
    return [Unchecked(text=figure.text, at=figure.at) for figure in left]


def _blank(found: re.Match[str]) -> str:
    return "\0" * len(found[0])


def _matches(written: Numeral, given: Numeral, points_are_money: bool) -> bool:
    """A sign or a unit counts where both have one."""
    units = {written.unit, given.unit} - {None}
    same_unit = len(units) < 2 or (points_are_money and units == {"points", "money"})
    near = (
        abs(value.size - source.size) <= value.slack * (1 + 1e-9)
        for value in written.values
        for source in given.values
    )
    return same_unit and written.sign * given.sign >= 0 and any(near)


def _given(entries: Sequence[LogEntry]) -> Iterator[Numeral]:
    """The latest first, as most figures come from there."""
    for entry in reversed(entries):
        if isinstance(entry, ToolRun):
            yield from _from_barb(entry.call.output or entry.call.error or "")
            # The title is Claude's own prose, and would vouch for itself.
            request = {name: value for name, value in entry.call.input.items() if name != "title"}
            yield from _typed(json.dumps(request, ensure_ascii=False).replace(",", ", "))
        elif isinstance(entry, UserQuestion):
            yield from _typed(entry.text)
        elif isinstance(entry, Briefing):
            yield from _from_barb(entry.data)


def _years(entries: Sequence[LogEntry]) -> set[int]:
    """The years that the bars and the results cover."""
    texts = [e.data for e in entries if isinstance(e, Briefing)]
    texts += [e.call.output or "" for e in entries if isinstance(e, ToolRun)]
    spans = _DATES.findall("\n".join(texts))
    return {year for first, last in spans for year in range(int(first), int(last or first) + 1)}


def _from_barb(text: str) -> Iterator[Numeral]:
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
                yield replace(figure, values=figure.values[:1], unit=figure.unit or unit)


def _typed(text: str) -> Iterator[Numeral]:
    """Without signs: `gap < -40` is a gap down of 40."""
    return (replace(figure, sign=0) for figure in figures(text))


def figures(text: str) -> Iterator[Numeral]:
    """All the numbers but those whose words show a date, time, name, ordinal or threshold."""
    for found in _FIGURE.finditer(_NO_FIGURES.sub(_blank, text)):
        unit = "money" if found["currency"] else _kind(_UNITS, found["unit"])
        sign = found["sign"] or found["inner_sign"]
        scale = _kind(_SCALES, found["scale"]) or 1
        digits, plain = found["digits"], not sign and scale == 1
        before = text[max(found.start() - 30, 0) : found.start()]
        after = text[found.end() : found.end() + 30]
        if plain and _is_threshold(digits, unit, before):
            continue
        year = None
        if plain and _YEAR.fullmatch(digits) and not before.endswith("= "):
            if unit is None and _is_year(before, after):
                continue
            if unit is None or (unit == "count" and _BEFORE_A_YEARS_TRADES.search(before)):
                year = int(digits)
        # A unit that is a word stays outside, but a symbol belongs to the figure.
        last = "unit" if len(found["unit"] or "") == 1 and unit not in ("count", "points") else None
        end = found.end(last or ("scale" if found["scale"] else "digits"))
        if values := tuple(_values(digits, scale)):
            direction = 0 if not sign else 1 if sign == "+" else -1
            yield Numeral(text[found.start() : end], found.start(), values, direction, unit, year)


def _is_threshold(digits: str, unit: str | None, before: str) -> bool:
    compared = _COMPARISON.search(before) or (digits not in ("30", "100") and _OVER.search(before))
    return bool(compared) and unit in _THRESHOLDS.get(digits, ())


def _is_year(before: str, after: str) -> bool:
    named = _BEFORE_A_YEAR.search(before) or _AFTER_A_YEAR.match(after)
    return bool(named) and not _PLURAL.match(after)


def _kind(kinds: dict[K, str], written: str | None) -> K | None:
    return next((k for k, words in kinds.items() if written and re.fullmatch(words, written)), None)


def _values(digits: str, scale: float) -> Iterator[NumeralValue]:
    digits = re.sub(f"{_SPACE}|'", "", digits)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d00", digits):  # nobody writes 2.5 as 2,500
        digits = re.sub("[.,]", "", digits)
    for way in dict.fromkeys([digits, digits.translate(_SWAP)]):
        if _WITH_A_POINT.fullmatch(way):
            whole, _, decimals = way.replace(",", "").partition(".")
            size, slack = float(f"0{whole}.{decimals}"), 0.5 * 10.0 ** -len(decimals)
            if not decimals:
                zeros = min(len(whole) - len(whole.rstrip("0")), 15)
                slack = max(slack, min(0.5 * 10**zeros, size * _MOST_ROUNDING))
            yield NumeralValue(size * scale, slack * scale)
