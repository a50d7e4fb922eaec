"""A file's time columns as seconds since 1970."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from barb.data.importing import dates
from barb.data.importing.numbers import distinct, parse_number, parse_numbers, spread_sample
from barb.data.importing.options import DateOrder, DecimalMark
from barb.data.importing.zones import NO_TIME, find_zone_in_stamp, wall_clock
from barb.market.bars import Flags, Floats, Ints, day_number
from barb.market.sessions import DAY

_EARLIEST = day_number(date(dates.FIRST_YEAR, 1, 1)) * DAY
_LATEST = day_number(date(dates.LAST_YEAR, 12, 31)) * DAY
_SPREADSHEET_EPOCH = day_number(date(1899, 12, 30))
_DATE_AND_CLOCK_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?")


@dataclass(frozen=True)
class Stamps:
    wall: Ints  # as written; NO_TIME where unreadable
    utc: Ints | None = None  # where the file gives a zone

    def take(self, which: Flags | slice) -> "Stamps":
        return Stamps(self.wall[which], None if self.utc is None else self.utc[which])


@lru_cache(maxsize=4096)  # the first rows are asked about again and again
def is_stamp(text: str) -> bool:
    """Whether a cell can be nothing but a date or a moment."""
    return dates.is_date(text) or _is_epoch(text)


def is_serial_day(text: str) -> bool:
    """Whether a cell could be a spreadsheet's count of days. So could a price."""
    return bool(re.fullmatch(r"\s*[1-7]\d{4}([.,]\d+)?\s*", text))


def mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return sum(bool(test(cell)) for cell in cells) * 2 > len(cells)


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
    return _with_clocks(
        dates.parse_dates(day_texts, order)[codes], times if clocks is None else clocks
    )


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
        if all(dates.split_stamp(cell)[0] == cell.partition(separator)[0] for cell in sample):
            days, clocks = [], []
            for chunk in text.chunks:
                # The added separator gives a date without a time its second half.
                ended = pc.binary_join_element_wise(chunk, "", separator)
                halves = pc.split_pattern(ended, separator, max_splits=1)
                days.append(pc.list_element(halves, 0).dictionary_encode())
                clock = pc.utf8_slice_codeunits(pc.list_element(halves, 1), 0, -1)
                clocks.append(clock.dictionary_encode())
            return pa.chunked_array(days), pa.chunked_array(clocks)
    halves = pc.extract_regex(text, dates.DATE_THEN_CLOCK)
    return pc.struct_field(halves, "date"), pc.struct_field(halves, "clock")


def _with_clocks(days: Floats, clocks: pa.ChunkedArray) -> Stamps:
    texts, codes = distinct(clocks)
    compact_seconds = any(re.fullmatch(r"\d{5,6}[Zz]?", text.strip().lstrip("T")) for text in texts)
    parsed = [dates.parse_clock(text, compact_seconds=compact_seconds) for text in texts]
    seconds = np.array([clock[0] if clock else np.nan for clock in parsed])
    wall = _whole_seconds(days * DAY + seconds[codes])
    names, zone_codes = np.unique(
        [clock[1] if clock else "" for clock in parsed], return_inverse=True
    )
    zone_of_row = zone_codes.astype(np.int32)[codes]
    without_zone = (names == "")[zone_of_row]
    if without_zone.sum() * 2 > len(wall):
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
