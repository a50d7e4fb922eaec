"""The clocks that files are written by, and wall-clock times turned into UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from barb.data.import_log import quoted
from barb.errors import BarbError, did_you_mean
from barb.market.bars import Flags, Ints

NO_TIME = np.iinfo(np.int64).min

# After a time, each stands for a fixed offset. IST, which has three meanings, is left out.
_ABBREVIATIONS = {
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "pst": -8, "pdt": -7},
    **{"cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "hkt": 8, "jst": 9},
}
_NICKNAMES = {"et": "America/New_York", "ct": "America/Chicago", "pt": "America/Los_Angeles"}
_ZONE_IN_HEADING = re.compile(
    r"(?<![a-z])(utc|gmt)([-+][\d:]+)?(?![a-z])|(?<=\().+(?=\))"
    rf"|(?<![a-z])({'|'.join([*_NICKNAMES, *_ABBREVIATIONS])})(?=\W*$)",
    re.IGNORECASE,
)
_SHIFTED = re.compile(r"(.*?)\s*(?:([-+−])(\d{1,2})(?::?([0-5]\d))?)?")


@dataclass(frozen=True)
class Zone:
    """A time zone, or a clock kept a fixed number of seconds ahead of one."""

    name: str
    base: tzinfo
    ahead: int = 0

    @property
    def key(self) -> str | None:
        """Its name in the time zone database, if it has one."""
        if isinstance(self.base, ZoneInfo):
            return None if self.ahead else self.base.key
        hours = (self.base.utcoffset(None) or timedelta()) / timedelta(hours=1)
        key = f"Etc/GMT{-hours:+g}" if hours else "UTC"
        return key if key.casefold() in _zone_names() else None

    def to_utc(self, wall: Ints, second_pass: Flags | None = None) -> Ints:
        """Seconds since 1970; NO_TIME for a time that this clock skipped.

        In the hour that repeats when clocks go back, `second_pass` marks the later bars.
        """
        index = pd.DatetimeIndex((wall - self.ahead).view("datetime64[s]"), copy=False)
        summer = True if second_pass is None else ~second_pass
        local = index.tz_localize(self.base, ambiguous=summer, nonexistent="NaT")
        return local.to_numpy("datetime64[s]").view(np.int64)


def wall_clock(utc: Ints, zone: tzinfo) -> Ints:
    """What a clock in the zone showed at these seconds since 1970."""
    index = pd.DatetimeIndex(utc.view("datetime64[s]"), copy=False).tz_localize(UTC)
    return index.tz_convert(zone).tz_localize(None).values.view(np.int64)


def find_zone_in_stamp(text: str) -> Zone | None:
    """What follows a time in a file: `Z`, `-05:00`, `GMT+0300`, `EDT` or `US/Eastern`."""
    hours = _ABBREVIATIONS.get(text.casefold())
    return _find(text) if hours is None else Zone(text, timezone(timedelta(hours=hours)))


def find_zone_in_heading(heading: str, usual: Zone) -> Zone | None:
    """The zone in a heading such as `Gmt time`, `timestamp ET` or `Time (America/Chicago)`."""
    named = _ZONE_IN_HEADING.search(heading)
    if named and named[0].casefold() in _ABBREVIATIONS:
        if named[0].upper() in {usual.base.tzname(datetime(2024, month, 1)) for month in (1, 7)}:
            return None
        raise BarbError(
            f"Its header says {named[0]}, which may or may not include summer time. "
            "Pass --tz with a place, such as America/New_York, or an offset, such as UTC-5."
        )
    return _find(named[0]) if named else None


def parse_zone(text: str) -> Zone:
    """`Europe/Berlin`, `UTC`, `UTC+2`, or a broker's `America/New_York+7`."""
    zone = _find(text.strip())
    if zone is None:
        raise BarbError(
            f"Unknown time zone {quoted(text)}.{did_you_mean(text, _zone_names().values())} "
            "Use a name like America/New_York, UTC, UTC+2 or America/New_York+7."
        )
    return zone


def _find(text: str) -> Zone | None:
    match = _SHIFTED.fullmatch(text)
    if not text or not match or int(match[3] or 0) > 14:
        return None
    name = _NICKNAMES.get(match[1].casefold(), match[1]).casefold()
    ahead = (int(match[3] or 0) * 3600 + int(match[4] or 0) * 60) * (1 if match[2] == "+" else -1)
    if name in ("", "z", "utc", "gmt"):
        return Zone(text.upper(), timezone(timedelta(seconds=ahead)))
    if key := _zone_names().get(text.casefold()):
        return Zone("EST, UTC-5 all year" if key == "EST" else key, ZoneInfo(key))
    key = _zone_names().get(name)
    return Zone(text, ZoneInfo(key), ahead) if key else None


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
