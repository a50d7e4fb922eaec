"""Clock times in any zone, windows, and where they fall in a trading day."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.errors import BarbError, did_you_mean
from barb.notes import counted

DAY = 86_400
WHOLE_DAY = "all"

Sessions = Mapping[str, tuple[str, str]]

# Its days show each way in which two zones' summer times now meet.
_A_YEAR = np.arange("2024", "2025", dtype="datetime64[D]")
_A_YEAR_OF_DAYS = _A_YEAR[np.is_busday(_A_YEAR)].astype(np.int32)
# Names such as EST and Etc/GMT+2 are left out: they keep no summer time, or have the sign reversed.
_REGIONS = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")


def zone_named(name: str) -> tzinfo:
    """The zone of a city, such as 'New York' or 'Europe/Berlin', or UTC."""
    key = name.casefold().replace("_", " ")
    if key == "utc":
        return UTC
    if key not in _zones():
        advice = did_you_mean(name.title(), [each.title() for each in _zones() if "/" not in each])
        raise BarbError(
            f"Unknown time zone '{name[:40]}'.{advice} Name its main city, as in '15:30 Berlin' or "
            "'08:30 America/Chicago', or UTC."
        )
    return ZoneInfo(_zones()[key])


def before_midnight(day_start: int) -> int:
    """The seconds of a trading day that lie on the evening before its date."""
    return -day_start % DAY


def city_of(zone: tzinfo) -> str:
    return str(zone).rpartition("/")[2].replace("_", " ")


def _seconds_ahead(zone: tzinfo, exchange: tzinfo, wall: NDArray[Any]) -> NDArray[np.int64]:
    """How far the zone's clock is ahead, at these wall-clock seconds of the exchange."""
    stamps = pd.DatetimeIndex(wall.astype("datetime64[s]")).tz_localize(
        exchange, ambiguous=np.zeros(len(wall), dtype=bool), nonexistent="shift_forward"
    )
    ahead = stamps.tz_convert(zone).tz_localize(None) - stamps.tz_localize(None)
    return ahead.to_numpy().astype("timedelta64[s]").astype(np.int64)


@cache
def _zones() -> dict[str, str]:
    names = sorted(name for name in available_timezones() if name.partition("/")[0] in _REGIONS)
    return {
        key.casefold().replace("_", " "): name
        for name in names
        for key in (name, name.rpartition("/")[2])
    }


@dataclass(frozen=True)
class TimeOfDay:
    """A time on the exchange's clock or on another zone's, against which that one moves."""

    seconds: int  # since midnight, on its own clock
    day_start: int
    zones: tuple[tzinfo, tzinfo] | None = None  # its own and the exchange's, where they differ
    ends: bool = False  # as an end, the trading day's start means its end

    def __str__(self) -> str:
        return format_clock(self.seconds) + (f" {city_of(self.zones[0])}" if self.zones else "")

    @property
    def usual(self) -> int:
        """Seconds from the trading day's start, on most days."""
        return _usual(self)

    def on(self, days: NDArray[Any]) -> NDArray[np.int64]:
        """Seconds from the start of each of these trading days."""
        clocks = self._clocks(days)
        if self.zones and (np.abs(clocks - self.usual) > DAY // 2).any():
            raise BarbError(
                f"As the clocks change, {self} falls now before and now after the trading day's "
                f"start, {format_clock(self.day_start)} {city_of(self.zones[1])}. Use another time."
            )
        return clocks

    def _clocks(self, days: NDArray[Any]) -> NDArray[np.int64]:
        clocks = np.full(len(days), (self.seconds - self.day_start) % DAY, dtype=np.int64)
        if self.zones:
            starts = days.astype(np.int64) * DAY - before_midnight(self.day_start)
            for _ in range(2):  # the clocks may change between the first guess and the time
                ahead = _seconds_ahead(*self.zones, starts + clocks)
                clocks = (self.seconds - ahead - self.day_start) % DAY
        return np.where(clocks == 0, DAY, clocks) if self.ends else clocks


@lru_cache(maxsize=256)
def _usual(time: TimeOfDay) -> int:
    return int(np.sort(time._clocks(_A_YEAR_OF_DAYS))[len(_A_YEAR_OF_DAYS) // 2])


@dataclass(frozen=True)
class Window:
    """A half-open stretch of the trading day, in seconds from the day's start."""

    name: str
    start: int
    end: int
    # Set if an edge keeps another zone's clock. `start` and `end` are then those of most days.
    moving: tuple[TimeOfDay, TimeOfDay] | None = None

    def edges(self, days: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Its start and its end on each of these trading days."""
        if self.moving:
            return self.moving[0].on(days), self.moving[1].on(days)
        return np.full(len(days), self.start), np.full(len(days), self.end)

    def on(self, day: int) -> "Window":
        starts, ends = self.edges(np.array([day]))
        return Window(self.name, int(starts[0]), int(ends[0]))

    def is_over_before(self, other: "Window", days: NDArray[Any]) -> bool:
        """Whether it has ended when the other starts, on these days and in every season."""
        days = np.append(days, _A_YEAR_OF_DAYS)
        return bool((self.edges(days)[1] <= other.edges(days)[0]).all())

    def notes(self, days: NDArray[Any]) -> list[str]:
        if not self.moving:
            return []
        span = " to ".join(map(str, self.moving))
        return [
            on_exchange_clock(
                span if ":" in self.name else f"{self.name} ({span})", days, *self.moving
            )
        ]


def on_exchange_clock(name: str, days: NDArray[Any], *times: TimeOfDay) -> str:
    """What a time in another zone, or a span of two, comes to on these days."""
    exchange = next(time.zones[1] for time in times if time.zones)
    clocks = np.stack([time.on(days) + time.day_start for time in times], axis=1)
    spans, counts = np.unique(clocks, axis=0, return_counts=True)
    each = (
        "-".join(map(format_clock, spans[place]))
        + (f" on {counted(int(counts[place]), 'day')}" if len(spans) > 1 else "")
        for place in np.argsort(-counts)
    )
    return f"In {city_of(exchange)} time, {name} is {' and '.join(each)}."


@lru_cache
def parse_clock(text: str) -> int:
    """Seconds since midnight of a time such as '09:30'."""
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00$)):([0-5][0-9])(:00)?", text.strip())
    if not match:
        raise BarbError(f"'{text[:40]}' is not a time of day. Write it like '09:30'.")
    return int(match[1]) * 3600 + int(match[2]) * 60


def format_clock(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) % DAY // 60, 60)
    return f"{hours:02}:{minutes:02}"


def split_span(span: str) -> tuple[str, str]:
    """'09:30-10:30' as its two times. A zone's own name may hold a dash."""
    start, *end = re.split(r"-(?=\s*[0-9])", span, maxsplit=1)
    return start.strip(), "".join(end).strip()


def exchange_spans(sessions: Sessions) -> dict[str, tuple[int, int]]:
    """The sessions that name no zone, in seconds since midnight."""
    return {
        name.casefold(): (parse_clock(start), parse_clock(end))
        for name, (start, end) in sessions.items()
        if name.casefold() in ("rth", "eth") or not (_with_zone(start)[1] or _with_zone(end)[1])
    }


@lru_cache
def _with_zone(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([0-9:]+) +([A-Za-z].{2,})", text.strip())  # "pm" is no zone
    return (match[1], match[2]) if match else (text, "")


class TradingHours:
    """An instrument's named sessions, and the time of day at which its trading day starts."""

    def __init__(self, sessions: Sessions, zone: tzinfo | None = None) -> None:
        self.sessions, self._zone = sessions, zone
        self._sessions = {name.casefold(): (name, *span) for name, span in sessions.items()}
        spans = exchange_spans(sessions)
        deciding = [spans["eth"]] if "eth" in spans else spans.values()
        # Hours that don't run through midnight leave the trading day as the calendar day.
        self.day_start = min((start for start, end in deciding if start >= end), default=0) % DAY

    @property
    def default_session(self) -> str:
        return "RTH" if "rth" in self._sessions else WHOLE_DAY

    @property
    def extended(self) -> Window | None:
        """ETH, outside which the market is shut."""
        return self.window("ETH") if "eth" in self._sessions else None

    def time(self, text: str, *, ends: bool = False, zone: str = "") -> TimeOfDay:
        """A time such as '09:30', or '15:30 Berlin'. `zone` is for one that names none."""
        clock, named = _with_zone(text)
        time = TimeOfDay(parse_clock(clock), self.day_start, ends=ends)
        if not (named := named or zone):
            return time
        own = zone_named(named)
        if self._zone is None:
            raise BarbError(f"The bars have no time zone, so {named}'s time can't be placed.")
        return time if str(own) == str(self._zone) else replace(time, zones=(own, self._zone))

    @property
    def night(self) -> Window | None:
        """The session that leads up to the open."""
        names = (name for name in ("overnight", "premarket") if name in self._sessions)
        return next(map(self.window, names), None)

    def span(self, start: int, end: int) -> str:
        """Two clocks as a window's name: '09:30-10:30'."""
        return f"{self.label(start)}-{self.label(end)}"

    def clock(self, text: str) -> int:
        """Seconds from the trading day's start to a time of the exchange's, such as '09:30'."""
        return (parse_clock(text) - self.day_start) % DAY

    def label(self, clock: float) -> str:
        """The inverse of `clock`."""
        return format_clock(clock + self.day_start)

    def window(self, session: str | None) -> Window:
        """A named session, a span such as '09:30-10:30' or '08:00-09:00 London', or for None the
        default session."""
        name = (session or self.default_session).strip()
        if name.casefold() in self._sessions:
            name, start, end = self._sessions[name.casefold()]
        elif name.casefold() == WHOLE_DAY:
            return Window(WHOLE_DAY, 0, DAY)
        elif ":" in name and split_span(name)[1]:
            start, end = split_span(name)
        else:
            names = [*(known for known, _, _ in self._sessions.values()), WHOLE_DAY]
            raise BarbError(
                f"Unknown session '{name}'.{did_you_mean(name, names)} "
                f"Use {', '.join(names)} or a span such as '09:30-10:30'."
            )
        times = self.time(start, zone=_with_zone(end)[1]), self.time(end, ends=True)
        moving = times if times[0].zones or times[1].zones else None
        window = Window(name, times[0].usual, times[1].usual, moving)
        if window.start >= window.end:
            raise BarbError(
                f"'{name}' must end after it starts, within one trading day; "
                f"the trading day starts at {format_clock(self.day_start)}."
            )
        return window
