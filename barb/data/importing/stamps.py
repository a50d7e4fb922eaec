"""Dates and times as files write them: one cell, or a whole column as seconds since 1970."""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from barb.data.import_log import quoted
from barb.data.importing.numbers import distinct, parse_number, parse_numbers, spread_sample
from barb.data.importing.options import DateOrder, DecimalMark
from barb.data.importing.zones import NO_TIME, find_zone_in_stamp, wall_clock
from barb.errors import BarbError
from barb.market.bars import Floats, Ints, day_number
from barb.market.sessions import DAY

_FIRST_DAY, _LAST_DAY = date(1800, 1, 1), date(2199, 12, 31)
_EARLIEST, _LATEST = day_number(_FIRST_DAY) * DAY, day_number(_LAST_DAY) * DAY
_SPREADSHEET_EPOCH = day_number(date(1899, 12, 30))
_DATE_AND_CLOCK_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?")
# Written for both Python and Arrow.
_DATE_THEN_CLOCK = (
    r"^(?P<date>.*?)(?P<clock>(?:[\sTt_,"
    "\u00a0\u202f"
    r"]+|\s-\s|-)\d{1,2}:\d\d.*"
    r"|[\sTt_]+(?:\d\d?\.\d\d(?:\.\d\d)?|\d{6}[Zz]?|\d\d?[- ]?[AaPp][Mm]))?$"
)
_CLOCK = re.compile(
    r"(\d{1,2})[:.h](\d\d)(?:[:.](\d\d)(?:[.,:](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*([^(\[]*).*",
    re.IGNORECASE,
)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# How each month starts in English, German, French, Spanish, Italian, Portuguese and Russian.
_MONTHS = (
    "jan ene gen янв",
    "feb fév fev фев",
    "mar mär mrz мар",
    "apr avr abr апр",
    "may mai mag май мая",
    "jun juin giu июн",
    "jul juil lug июл",
    "aug aoû ago авг",
    "sep set сен",
    "oct okt ott out окт",
    "nov ноя",
    "dec dez déc dic дек",
)
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|г|[年月日년월일]")


class Stamps(NamedTuple):
    wall: Ints  # as written; NO_TIME where unreadable
    utc: Ints | None = None  # where the file gives a zone


@lru_cache(maxsize=4096)  # the first rows are asked about again and again
def is_stamp(text: str) -> bool:
    """Whether a cell can be nothing but a date or a moment."""
    return is_date(text) or _is_epoch(text)


def is_serial_day(text: str) -> bool:
    """Whether a cell could be a spreadsheet's count of days. So could a price."""
    return bool(re.fullmatch(r"\s*[1-7]\d{4}([.,]\d+)?\s*", text))


def mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return sum(bool(test(cell)) for cell in cells) * 2 > len(cells)


def split_stamp(text: str) -> tuple[str, str]:
    match = re.match(_DATE_THEN_CLOCK, text.strip()) if len(text) < 100 else None
    return (match["date"], match["clock"] or "") if match else ("", "")


def is_date(text: str) -> bool:
    return any(_readings(split_stamp(text)[0]))


def parse_clock(text: str, *, compact_seconds: bool = True) -> tuple[int, str] | None:
    """Seconds since midnight, and whatever names a zone after them.

    `compact_seconds` says whether digits alone end in seconds: `93000` rather than `930`.
    """
    text = text.lstrip(" \t\u00a0\u202fTt_,-'").strip()
    if not text:
        return 0, ""
    if re.fullmatch(r"0[.,]\d{3,}", text):  # a spreadsheet's share of a day
        return round(float(text.replace(",", ".")) * DAY), ""
    if compact := re.fullmatch(r"(\d{1,6})([Zz]?)", text):
        digits = compact[1].zfill(6) if compact_seconds else compact[1].zfill(4) + "00"
        text = f"{digits[:2]}:{digits[2:4]}:{digits[4:]}{compact[2]}"
    match = _CLOCK.fullmatch(re.sub(r"(?i)^(\d\d?)[- ]?(?=[ap]m$)", r"\1:00", text))
    if not match:
        return None
    hour, minute, second = int(match[1]), int(match[2]), int(match[3] or 0)
    if match[5] and hour <= 12:
        hour = hour % 12 + 12 * (match[5].lower() == "p")
    seconds = hour * 3600 + minute * 60 + second + ((match[4] or "0") >= "5")
    return (seconds, match[6].strip()) if max(minute, second) < 60 and seconds <= DAY else None


def parse_dates(texts: list[str], order: DateOrder | None) -> Floats:
    """Days since 1970, NaN for what is no date. The texts are distinct, in the file's order."""
    table = np.array(
        [[day_number(day) if day else np.nan for day in _readings(text)] for text in texts]
    )
    readings: dict[DateOrder, Floats] = dict(zip(_ORDERS, table.T, strict=True))
    return readings[order or _find_order(texts, readings)]


def _find_order(texts: list[str], readings: dict[DateOrder, Floats]) -> DateOrder:
    valid = {order: ~np.isnan(days) for order, days in readings.items()}
    # With two-digit years, the wrong place for the year makes each date leap from the one before.
    leaps = {order: _typical_step(days) for order, days in readings.items()}
    most = max(flags.sum() for flags in valid.values())
    orders = [order for order in _ORDERS if valid[order].sum() == most]
    if "ymd" in orders and leaps["ymd"] * 5 < min(leaps["dmy"], leaps["mdy"]):
        return "ymd"
    day_first, month_first = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
    if orders != ["ymd"] and day_first.any() and month_first.any():
        raise BarbError(
            f"Its dates mix day first ({quoted(texts[day_first.argmax()])}) and month first "
            f"({quoted(texts[month_first.argmax()])}), as when a spreadsheet has converted only "
            "some. Export it again, or pass --date-order dmy or mdy to leave the odd ones out."
        )
    if "dmy" in orders and "mdy" in orders:
        differ = valid["dmy"] & (readings["dmy"] != readings["mdy"])
        if differ.any():
            raise BarbError(
                f"Can't tell whether {quoted(texts[differ.argmax()])} has the day or the month "
                "first. Pass --date-order dmy or --date-order mdy."
            )
    return orders[0]


def _typical_step(days: Floats) -> float:
    steps = np.abs(np.diff(days[~np.isnan(days)]))
    return float(np.median(steps)) if len(steps) else np.inf


def _readings(text: str) -> list[date | None]:
    """The date under each of the orders. One that can't be mistaken is the same under all."""
    if len(text) > 40 or re.search(r"[:;%$|]", text):
        return [None] * 3
    # A spreadsheet takes 20240102 for a number, and may format it as one.
    if formatted := re.fullmatch(r"(\d\d)[,.\s]?(\d{3})[,.\s]?(\d{3})([.,]0+)?", text):
        text = "".join(formatted.groups()[:3])
    words = [w for w in re.findall(r"\d+|[^\W\d_]+", text.casefold()) if not _FILLER.fullmatch(w)]
    numbers = [word for word in words if word.isdecimal()]
    names = [word for word in words if not word.isdecimal()]
    if names:
        return [_with_month_name(names, numbers)] * 3
    if len(numbers) == 1 and len(digits := numbers[0]) in (6, 8):
        if len(digits) == 8 and (day := _date(digits[:4], digits[4:6], digits[6:])):
            return [day] * 3
        numbers = [digits[:2], digits[2:4], digits[4:]]
    elif re.fullmatch(r"\s*\d{4}[-/]\d\d\s*", text):
        numbers.append("1")
    if len(numbers) != 3:
        return [None] * 3
    first, second, third = numbers
    if len(first) == 4:
        return [_date(first, second, third)] * 3
    return [_date(third, second, first), _date(third, first, second), _date(first, second, third)]


def _with_month_name(names: list[str], numbers: list[str]) -> date | None:
    months = [n for n, starts in enumerate(_MONTHS, 1) if names[0].startswith((*starts.split(),))]
    if len(numbers) == 1 and len(numbers[0]) == 4:
        numbers = ["1", *numbers]
    if len(names) != 1 or not months or len(numbers) != 2:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return _date(year, str(months[0]), day)


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    number = int(year)
    if len(year) == 2:
        number += 2000 if 2000 + number <= date.today().year else 1900
    try:
        found = date(number, int(month), int(day))
    except ValueError:
        return None
    return found if _FIRST_DAY <= found <= _LAST_DAY else None


def parse_stamps(
    stamps: pa.ChunkedArray,
    clocks: pa.ChunkedArray | None,
    order: DateOrder | None,
    mark: DecimalMark,
) -> Stamps:
    """`clocks` is the column of times of day, where they stand apart from the dates."""
    if pa.types.is_timestamp(stamps.type) and clocks is None:
        return _from_timestamps(stamps)
    sample = spread_sample(stamps)
    digits_only = mostly(_DATE_AND_CLOCK_DIGITS.fullmatch, sample)
    if not digits_only and mostly(_is_epoch, sample):
        return _from_epoch(parse_numbers(stamps, mark)[0])
    text = pc.utf8_trim_whitespace(stamps.cast(pa.string()).fill_null(""))
    if digits_only:
        days, times = pc.utf8_slice_codeunits(text, 0, 8), pc.utf8_slice_codeunits(text, 8)
    elif mostly(is_serial_day, sample):
        serial = parse_numbers(text, mark)[0] + _SPREADSHEET_EPOCH
        if clocks is not None:
            return _with_clocks(np.floor(serial), clocks)
        # A spreadsheet shows too few digits to be sure of the second.
        return Stamps(_whole_seconds(np.round(serial * 1440) * 60))
    else:
        days, times = _split(text, sample)
    day_texts, codes = distinct(days)
    return _with_clocks(parse_dates(day_texts, order)[codes], times if clocks is None else clocks)


def _is_epoch(text: str) -> bool:
    number = parse_number(text, "point") or parse_number(text, "comma") or 0
    return 1e8 <= abs(number) < 1e19


def _from_timestamps(column: pa.ChunkedArray) -> Stamps:
    counts = column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    if per_second := {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(column.type.unit):
        counts = np.where(counts == NO_TIME, NO_TIME, (counts + per_second // 2) // per_second)
    seconds = np.where((counts >= _EARLIEST) & (counts <= _LATEST), counts, NO_TIME)
    zone = pa.array([], column.type).to_pandas().dt.tz
    return Stamps(wall_clock(seconds, zone), seconds) if zone else Stamps(seconds)


def _from_epoch(counts: Floats) -> Stamps:
    """Seconds, or milli-, micro- or nanoseconds: Binance changed from one to another midway."""
    size = np.abs(counts)
    if (size >= 1e11).any():
        counts = counts / np.select([size >= 1e17, size >= 1e14, size >= 1e11], [1e9, 1e6, 1e3], 1)
    seconds = _whole_seconds(counts)
    return Stamps(seconds, seconds)


def _split(text: pa.ChunkedArray, sample: list[str]) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Dates and times of day. Each has few different values, so each is parsed only once."""
    for separator in " T":
        if all(split_stamp(cell)[0] == cell.partition(separator)[0] for cell in sample):
            days, clocks = [], []
            for chunk in text.chunks:
                # The added separator gives a date without a time its second half.
                ended = pc.binary_join_element_wise(chunk, "", separator)
                halves = pc.split_pattern(ended, separator, max_splits=1)
                days.append(pc.list_element(halves, 0).dictionary_encode())
                clock = pc.utf8_slice_codeunits(pc.list_element(halves, 1), 0, -1)
                clocks.append(clock.dictionary_encode())
            return pa.chunked_array(days), pa.chunked_array(clocks)
    halves = pc.extract_regex(text, _DATE_THEN_CLOCK)
    return pc.struct_field(halves, "date"), pc.struct_field(halves, "clock")


def _with_clocks(days: Floats, clocks: pa.ChunkedArray) -> Stamps:
    texts, codes = distinct(clocks)
    compact_seconds = any(re.fullmatch(r"\d{5,6}[Zz]?", text.strip().lstrip("T")) for text in texts)
    parsed = [parse_clock(text, compact_seconds=compact_seconds) for text in texts]
    seconds = np.array([clock[0] if clock else np.nan for clock in parsed])
    wall = _whole_seconds(days * DAY + seconds[codes])
    names, zone_codes = np.unique(
        [clock[1] if clock else "" for clock in parsed], return_inverse=True
    )
    zone_of_row = zone_codes.astype(np.int32)[codes]
    without_zone = (names == "")[zone_of_row]
    if without_zone[wall != NO_TIME].sum() * 2 > (wall != NO_TIME).sum():
        wall[~without_zone] = NO_TIME
        return Stamps(wall)
    utc = np.full(len(wall), NO_TIME)
    for code, name in enumerate(names):
        if zone := find_zone_in_stamp(name):
            rows = (zone_of_row == code) & (wall != NO_TIME)
            utc[rows] = zone.to_utc(wall[rows])
    wall[utc == NO_TIME] = NO_TIME
    return Stamps(wall, utc)


def _whole_seconds(seconds: Floats) -> Ints:
    plausible = (seconds >= _EARLIEST) & (seconds <= _LATEST)
    return np.where(plausible, np.round(seconds), float(NO_TIME)).astype(np.int64)
