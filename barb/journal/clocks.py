"""What a file's times mean. Most name no zone, so the stored bars are asked."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from barb.data.importing.options import DateOrder
from barb.data.importing.stamps import Stamps, parse_stamps
from barb.data.importing.zones import NO_TIME, Zone, find_zone_in_stamp, parse_zone
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.journal.contracts import bars_for, instrument_of, rows_by
from barb.journal.exports import Export, as_column, refuse
from barb.market.bars import Flags, Ints
from barb.market.sessions import DAY
from barb.market.timeframes import NANOS

FEWEST_FITS = 4
LEAST_FIT = 0.6  # of the fills that have bars
_LEAD = 0.25  # over any other clock, among the fills that it places elsewhere
_SAMPLE = 3_000
_FRACTION = r"(:\d\d:\d\d)[.,](\d+)"
# Of zones that agree on all of a file's times, the first of these is named.
_FAMILIAR = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "UTC"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Asia/Dubai", "Asia/Kolkata"),
    *("Asia/Singapore", "Asia/Tokyo", "Australia/Sydney", "America/Sao_Paulo", "Europe/Moscow"),
)
_PLACES = {
    f"{letter}{season}T": place
    for letter, place in zip("ECMP", _FAMILIAR, strict=False)
    for season in "SD"
}


class Clock(NamedTuple):
    """One way to read the times."""

    zone: Zone | None  # None where each carries its own
    stamps: Stamps

    @property
    def name(self) -> str:
        return self.zone.name if self.zone else ""

    def utc(self, rows: Ints | slice = slice(None)) -> Ints:
        if self.zone:
            return self.zone.to_utc(self.stamps.wall[rows])
        assert self.stamps.utc is not None
        return self.stamps.utc[rows]


class ClockFinder:
    def __init__(self, export: Export, markets: Others) -> None:
        self._export, self._fills, self._options = export, export.fills, export.options
        self._written = _as_times(self._fills["stamp"])
        self._readings = self._read_dates()
        near = np.array([stamps.wall for stamps in self._readings]) * NANOS
        self._stored = []  # each market's bars, its fills, and how far outside a price may lie
        for (symbol, profile), rows in rows_by(self._fills, ["symbol", "profile"]).items():
            instrument = instrument_of(symbol, profile, export.bars.settings)
            self._market_zone = instrument.timezone
            stored = bars_for(instrument, near[:, rows].ravel(), markets)
            if stored and stored.bars.size.intraday:
                self._stored.append((stored, rows, 2.001 * (instrument.tick or 0)))
        known = np.sort(np.concatenate([[], *(rows for _, rows, _ in self._stored)])).astype(int)
        self._sample = known[:: len(known) // _SAMPLE + 1]

    def times(self) -> tuple[Ints, str]:
        """Each fill's moment in nanoseconds, and how that was known."""
        clock, source = self._clock()
        seconds = clock.utc()
        self._refuse(seconds == NO_TIME, "lies in the hour that clocks skipped. Check --tz")
        fractions = ("0." + self._written.str.extract(_FRACTION)[1].fillna("0")).astype(float)
        milliseconds = (1000 * fractions.to_numpy() + 1e-6).astype(np.int64)
        fits, covered = self._fits(seconds, np.arange(len(seconds)))
        fit = f"{fits.sum():,} of {covered.sum():,} prices lie within their bars"
        fit = fit if covered.any() else "no stored bars to check them against"
        return seconds * NANOS + milliseconds * 10**6, f"{source}; {fit}"

    def _clock(self) -> tuple[Clock, str]:
        if all(stamps.utc is not None for stamps in self._readings):
            return self._in_zone(None), "with the file's own zone"
        if not any((stamps.wall % DAY).any() for stamps in self._readings):
            zone = parse_zone(self._market_zone)
            return self._in_zone(zone), "dates only, taken as the market's days"
        given, named = self._options.tz, self._export.zone or ""
        named = _PLACES.get(named.upper(), named)
        stated = parse_zone(given) if given else find_zone_in_stamp(named)
        clock, rival = self._best(
            Clock(zone, stamps)
            for stamps in self._readings
            for zone in _distinct_zones(stamps.wall, stated)
        )
        if clock and not rival:
            if not given:
                return clock, f"{clock.name}, found from the bars"
            theirs = clock._replace(zone=stated)
            if 2 * self._count(theirs) < self._count(clock):
                raise BarbError(
                    f"The prices fit the bars in {clock.name}, and not in {theirs.name}. "
                    "Leave --tz out."
                )
        if stated is None:
            raise BarbError(self._why_no_zone(clock, rival))
        return self._in_zone(stated), f"{stated.name}, from {'--tz' if given else 'the file'}"

    def _in_zone(self, zone: Zone | None) -> Clock:
        """With the order of day and month that the bars show, or else the platform's own."""
        clocks = [Clock(zone, stamps) for stamps in self._readings]
        best, rival = self._best(clocks) if clocks[1:] else (clocks[0], None)
        if best and not rival:
            return best
        # A spreadsheet may have written the dates again, in its own order.
        as_exported = self._written.str.match(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d").all()
        month_first, day_first = (np.ptp(clock.stamps.wall // DAY) for clock in clocks)
        if self._export.layout.month_first and as_exported and month_first <= 5 * day_first + 5:
            return clocks[0]
        return Clock(zone, self._read(None))  # which asks for --date-order

    def _refuse(self, rows: Flags, problem: str) -> None:
        refuse(self._fills["stamp"], rows, "time", problem)

    def _read(self, order: DateOrder | None) -> Stamps:
        column = as_column(self._written.str.replace(_FRACTION, r"\1", regex=True))
        stamps = parse_stamps(column, None, order, self._options.decimal or "point")
        self._refuse(stamps.wall == NO_TIME, "is not a date and a time of day")
        return stamps

    def _read_dates(self) -> list[Stamps]:
        """One reading; or two, where the day and the month could change places."""
        try:
            return [self._read(self._options.date_order)]
        except BarbError:
            with suppress(BarbError):
                if not self._options.date_order:
                    return [self._read("mdy"), self._read("dmy")]
            raise

    def _fits(self, seconds: Ints, rows: Ints) -> tuple[Flags, Flags]:
        """Of these fills: those whose price lies in its bar, and those that have bars."""
        fits, covered = np.zeros((2, len(rows)), dtype=bool)
        times = np.where(seconds == NO_TIME, 0, seconds) * NANOS
        for stored, own, slack in self._stored:
            mine = np.isin(rows, own)
            prices = self._fills["price"].to_numpy()[rows[mine]]
            fits[mine] = stored.miss(stored.locate(times[mine]), prices) <= slack
            covered[mine] = stored.covers(times[mine])
        return fits, covered

    def _count(self, clock: Clock) -> int:
        """How many of the sample's prices fit by this clock."""
        return int(self._fits(clock.utc(self._sample), self._sample)[0].sum())

    def _best(self, choices: Iterable[Clock]) -> tuple[Clock | None, Clock | None]:
        """The clock by which the most prices fit, if enough do; and one that does about as well."""
        if not self._stored:
            return None, None
        clocks = list(choices)
        times = [clock.utc(self._sample) for clock in clocks]
        fits, covered = np.stack([self._fits(each, self._sample) for each in times], axis=1)
        counts = fits.sum(axis=1)
        best = int(counts.argmax())
        if counts[best] < max(FEWEST_FITS, LEAST_FIT * covered[best].sum()):
            return None, None
        for other, clock in enumerate(clocks):
            lead = max(1, _LEAD * (covered[best] & (times[other] != times[best])).sum())
            if other != best and counts[best] - counts[other] < lead:
                return clocks[best], clock
        return clocks[best], None

    def _why_no_zone(self, clock: Clock | None, rival: Clock | None) -> str:
        why = "their prices don't fit the stored bars in any one zone"
        if not self._stored:
            symbol = self._fills["symbol"].iloc[0]
            why = f"there are no intraday bars of {symbol} for those days to find it from"
        elif clock and rival and clock.zone != rival.zone:
            why = f"the bars can't tell {clock.name} from {rival.name}"
        return (
            f"Its times name no zone, and {why}. Pass the zone of the platform's clock, such as "
            "--tz America/New_York."
        )


def _as_times(stamps: pd.Series) -> pd.Series:
    """Without Sierra's marks, and with a spreadsheet's counts of days spelled out to the second."""
    written = stamps.str.replace(r"\s+[BE]P$", "", regex=True)
    if not written.str.fullmatch(r"\d{5}[.,]\d+").all():
        return written
    days = written.str.replace(",", ".").astype(float)
    return pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s").astype(str)


def _distinct_zones(wall: Ints, stated: Zone | None) -> Iterator[Zone]:
    """One of each set of zones that keep the same clock on these days, the stated one first."""
    hours = pd.Series(np.unique(wall // 3600) * 3600)
    ends = hours.groupby(hours // DAY).agg(["min", "max"])  # of each day: clocks may change in it
    moments = pd.to_datetime(np.unique(ends), unit="s").to_pydatetime()
    seen = set()
    for zone in filter(None, [stated, *_all_zones()]):
        if (offsets := (zone.ahead, *map(zone.base.utcoffset, moments))) not in seen:
            seen.add(offsets)
            yield zone


@cache
def _all_zones() -> list[Zone]:
    places = sorted(name for name in available_timezones() if "/" in name)
    return [Zone(name, ZoneInfo(name)) for name in dict.fromkeys([*_FAMILIAR, *places])]
