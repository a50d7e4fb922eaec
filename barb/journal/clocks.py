"""What a file's times mean. Most name no zone, so the stored bars are asked."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from barb.data.import_log import quoted
from barb.data.importing.options import DateOrder
from barb.data.importing.stamps import Stamps, parse_stamps
from barb.data.importing.zones import NO_TIME, Zone, find_zone_in_stamp, parse_zone
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.journal.contracts import instrument_of, rows_by, tape_for
from barb.journal.reading import Options
from barb.journal.sheet import Sheet
from barb.market.bars import Flags, Ints
from barb.market.sessions import DAY
from barb.market.timeframes import NANOS
from barb.settings import Settings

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
    order: DateOrder | None
    stamps: Stamps

    def utc(self, rows: Ints | slice = slice(None)) -> Ints:
        if self.zone:
            return self.zone.to_utc(self.stamps.wall[rows])
        assert self.stamps.utc is not None
        return self.stamps.utc[rows]


@dataclass
class ClockFinder:
    sheet: Sheet
    fills: pd.DataFrame
    options: Options
    settings: Settings
    markets: Others

    def times(self) -> tuple[Ints, str]:
        """Each fill's moment in nanoseconds, and how that was known."""
        written = self.fills["stamp"].str.replace(r"\s+[BE]P$", "", regex=True)  # Sierra's marks
        if written.str.fullmatch(r"\d{5}[.,]\d+").all():  # a spreadsheet's days, to the second
            days = pd.to_datetime(
                written.str.replace(",", ".").astype(float), unit="D", origin="1899-12-30"
            )
            written = days.dt.round("s").astype(str)
        readings = self._readings(written.str.replace(_FRACTION, r"\1", regex=True))
        stated = self._stated_zone()
        zoned = next(iter(readings.values())).utc is not None
        self._open_bars(readings)
        clocks = [
            Clock(zone, order, stamps)
            for order, stamps in (readings.items() if self._tapes else ())
            for zone in ([None] if zoned else _distinct_zones(stamps.wall, stated))
        ]
        clock, rival = self._best(clocks)
        source = "as written" if zoned else "found from the bars"
        if not zoned and stated and not (clock and not rival and not self.options.tz):
            source = "as you said" if self.options.tz else "as the file says"
            if clock and not rival and clock.zone != stated and self._share(clock, stated) < 0.5:
                raise BarbError(
                    f"The prices fit the bars in {clock.zone and clock.zone.name}, and not in "
                    f"{stated.name}. Leave --tz out."
                )
            clock, rival = self._best([each for each in clocks if each.zone == stated])
        if clock is None or rival:
            if not (zoned or stated):
                raise BarbError(self._why_no_zone(clock, rival))
            order = self._order_without_bars(readings, written)
            clock = Clock(None if zoned else stated, order, readings[order])
        seconds = clock.utc()
        self._refuse(seconds == NO_TIME, "a time that this zone's clocks showed")
        fractions = ("0." + written.str.extract(_FRACTION)[1].fillna("0")).astype(float)
        times = seconds * NANOS + (1000 * fractions.to_numpy() + 1e-6).astype(np.int64) * 10**6
        return (
            times,
            f"{clock.zone.name + ', ' if clock.zone else ''}{source}; {self._fit(seconds)}",
        )

    def _refuse(self, rows: Flags, wanted: str) -> None:
        Sheet(self.sheet.layout, self.fills[["stamp"]][rows][:1], "", None).refuse(
            rows[rows][:1], "stamp", wanted
        )

    def _readings(self, written: pd.Series) -> dict[DateOrder | None, Stamps]:
        """One; or two, where the day and the month could change places."""
        column = pa.chunked_array([pa.array(written, "str")])

        def read(order: DateOrder | None) -> Stamps:
            stamps = parse_stamps(column, None, order, self.options.decimal or "point")
            self._refuse(stamps.wall == NO_TIME, "a date and a time")
            return stamps

        try:
            return {self.options.date_order: read(self.options.date_order)}
        except BarbError as doubt:
            self._doubt = doubt
            with suppress(BarbError):
                if not self.options.date_order:
                    return {"mdy": read("mdy"), "dmy": read("dmy")}
            raise

    def _order_without_bars(
        self, readings: dict[DateOrder | None, Stamps], written: pd.Series
    ) -> DateOrder | None:
        """The platform's own, unless the dates look as if something else had written them."""
        if len(readings) == 1:
            return next(iter(readings))
        as_exported = written.str.match(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d").all()
        leaps = np.ptp(readings["mdy"].wall // DAY) > 5 * np.ptp(readings["dmy"].wall // DAY) + 5
        if self.sheet.layout.month_first and as_exported and not leaps:
            return "mdy"
        raise self._doubt

    def _stated_zone(self) -> Zone | None:
        if self.options.tz:
            return parse_zone(self.options.tz)
        name = self.sheet.zone
        return find_zone_in_stamp(_PLACES.get(name.upper(), name)) if name else None

    def _open_bars(self, readings: dict[DateOrder | None, Stamps]) -> None:
        self._tapes = []
        for (symbol, profile), rows in rows_by(self.fills, ["symbol", "profile"]).items():
            near = np.concatenate([each.wall[rows] for each in readings.values()]) * NANOS
            instrument = instrument_of(symbol, profile, self.settings)
            tape = tape_for(instrument, near, self.markets)
            if tape and tape.prices.bars.size.intraday:
                self._tapes.append((tape, rows, 2.001 * (instrument.tick or 0)))
        known = np.sort(np.concatenate([[], *(rows for _, rows, _ in self._tapes)])).astype(int)
        self._sample = known[:: len(known) // _SAMPLE + 1]

    def _fits(self, seconds: Ints, rows: Ints) -> tuple[Flags, Flags]:
        """Of these fills: those whose price lies in its bar, and those that have bars."""
        fits, covered = np.zeros((2, len(rows)), dtype=bool)
        times = np.where(seconds == NO_TIME, 0, seconds) * NANOS
        for tape, own, slack in self._tapes:
            mine = np.isin(rows, own)
            prices = self.fills["price"].to_numpy()[rows[mine]]
            fits[mine] = tape.miss(tape.locate(times[mine]), prices) <= slack
            covered[mine] = tape.covers(times[mine])
        return fits, covered

    def _share(self, clock: Clock, zone: Zone) -> float:
        """How many fit in that zone, over how many do by this clock."""
        both = (each.utc(self._sample) for each in (clock._replace(zone=zone), clock))
        theirs, ours = (int(self._fits(times, self._sample)[0].sum()) for times in both)
        return theirs / ours

    def _best(self, clocks: list[Clock]) -> tuple[Clock | None, Clock | None]:
        """The clock by which the most prices fit, if enough do; and one that does about as well."""
        if not clocks:
            return None, None
        times = [clock.utc(self._sample) for clock in clocks]
        fits = [self._fits(each, self._sample) for each in times]
        counts = [int(fit.sum()) for fit, _ in fits]
        best = int(np.argmax(counts))
        covered = fits[best][1]
        if counts[best] < max(FEWEST_FITS, LEAST_FIT * covered.sum()):
            return None, None
        for other, clock in enumerate(clocks):
            lead = max(1, _LEAD * (covered & (times[other] != times[best])).sum())
            if other != best and counts[best] - counts[other] < lead:
                return clocks[best], clock
        return clocks[best], None

    def _fit(self, seconds: Ints) -> str:
        fits, covered = self._fits(seconds, np.arange(len(seconds)))
        if not covered.any():
            return "no bars to check them by"
        return f"{fits.sum():,} of the {covered.sum():,} fills that have bars fit theirs"

    def _why_no_zone(self, clock: Clock | None, rival: Clock | None) -> str:
        why = "their prices fit the stored bars in no one zone"
        if not len(self._sample):
            why = f"no intraday bars of {quoted(self.fills['symbol'].iloc[0])} cover those days"
        elif clock and clock.zone and rival and rival.zone and clock.zone != rival.zone:
            why = f"the bars can't tell {clock.zone.name} from {rival.zone.name}"
        return (
            f"Its times name no zone, and {why}. Pass the zone of the platform's clock, such as "
            "--tz America/New_York."
        )


def _distinct_zones(wall: Ints, stated: Zone | None) -> Iterator[Zone]:
    """One of each set of zones that keep the same clock on these days, the stated one first."""
    hours = np.unique(wall // 3600) * 3600
    days = (
        hours[np.diff(hours // DAY, prepend=-1) != 0],
        hours[np.diff(hours // DAY, append=-1) != 0],
    )
    moments = [
        datetime.fromtimestamp(s, UTC).replace(tzinfo=None) for s in np.union1d(*days).tolist()
    ]
    seen = set()
    for zone in filter(None, [stated, *_all_zones()]):
        if (offsets := (zone.ahead, *map(zone.base.utcoffset, moments))) not in seen:
            seen.add(offsets)
            yield zone


@cache
def _all_zones() -> list[Zone]:
    places = sorted(name for name in available_timezones() if "/" in name)
    return [Zone(name, ZoneInfo(name)) for name in dict.fromkeys([*_FAMILIAR, *places])]
