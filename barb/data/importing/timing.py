"""From stamps as written to bar sizes and opening times, refusing a reading that can't be right."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.data.importing.hours import Fit, break_votes, has_bell, measure_fit
from barb.data.importing.options import ReadOptions, Stamp
from barb.data.importing.rows import Rows
from barb.data.importing.sizes import sorted_distinct
from barb.data.importing.stamps import Stamps
from barb.data.importing.zones import NO_TIME, Zone, parse_zone, wall_clock
from barb.errors import BarbError
from barb.market.bars import Flags, Ints
from barb.market.instruments import Instrument
from barb.market.sessions import DAY
from barb.market.timeframes import Timeframe

_CHECKED_BARS = 400_000  # the latest; over a year of minutes, so both summer and winter time
_LIKELY_ZONES = (
    *("America/New_York", "UTC", "America/Chicago", "America/New_York+7", "Europe/London"),
    *("Europe/Berlin", "Europe/Athens", "Europe/Moscow", "America/Denver", "America/Los_Angeles"),
    *("Asia/Kolkata", "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney"),
    *(f"UTC{hours:+}" for hours in range(-8, 13) if hours),
)


@dataclass(frozen=True)
class Reading:
    """One way to understand a file's stamps."""

    zone: Zone | None  # None: the stamps carry their own
    stamp: Stamp

    def opening_times(self, rows: Rows, size: Timeframe) -> Ints:
        """Seconds since 1970; NO_TIME where the zone has no such time."""
        times = rows.stamps.utc
        if times is None:
            assert self.zone
            times = self.zone.to_utc(rows.stamps.wall, _second_pass(rows))
        if self.stamp == "open":
            return times
        opens = times - size.seconds
        # The last bar of a session may be short, and then opens where the one before it closed.
        short = (times[:-1] > opens[1:]) & (times[:-1] < times[1:])
        opens[1:][short] = times[:-1][short]
        return np.where(times == NO_TIME, NO_TIME, opens)

    def flags(self, assumed: "Reading") -> str:
        zone = f"--tz {self.zone.name} " if self.zone and self.zone != assumed.zone else ""
        return (zone + (f"--stamp {self.stamp}" if self.stamp != assumed.stamp else "")).strip()


def trading_dates(stamps: Stamps, instrument: Instrument) -> Ints:
    """The midnight of each daily or longer bar. Such a bar is a date, and no zone may move it."""
    wall = stamps.wall
    clock = wall % DAY
    # Dukascopy's midnight slips by an hour for some days after clocks change.
    if (clock == 0).any() and np.isin(clock, (0, 3600, DAY - 3600)).mean() > 0.9:
        return (wall + 3600) // DAY * DAY
    if stamps.utc is not None and (stamps.utc == wall).all():
        wall = wall_clock(stamps.utc, ZoneInfo(instrument.timezone))
    day, clock = np.divmod(wall, DAY)
    # A bar stamped at the evening open belongs to the next day. Sundays without Fridays show it.
    late = clock >= DAY // 2
    weekdays = np.bincount((day[late] + 3) % 7, minlength=7)
    fridays, sundays = weekdays[4], weekdays[6]
    if min(fridays, sundays) * 4 < max(fridays, sundays):
        day = day + (late if sundays > fridays else 0)
    elif instrument.hours.day_start and stamps.utc is not None:
        day = day + (clock >= instrument.hours.day_start)
    midnights: Ints = day * DAY
    return midnights


def shows_open_stamps(rows: Rows, size: Timeframe, instrument: Instrument) -> bool:
    votes = break_votes(sorted_distinct(rows.stamps.wall), size.seconds, instrument)
    return votes.get(0, 0) >= 0.6


def check_reading(
    assumed: Reading,
    rows: Rows,
    size: Timeframe,
    instrument: Instrument,
    options: ReadOptions,
    log: ImportLog,
) -> None:
    """Refuse if the bars contradict the reading and another fits; warn if none does."""
    rows = rows.take(slice(-_CHECKED_BARS, None))
    values = rows.values
    # Some vendors fill the closed hours with flat bars.
    traded = (values["high"] != values["low"]) | (values["volume"] != 0)
    rows = rows.take(traded) if traded.any() else rows
    fit = _fit(assumed, rows, size, instrument)
    lacks_bell = has_bell(instrument) and assumed.zone is not None and not fit.rings_bell
    if not (fit.trades_while_closed or fit.offset or lacks_bell):
        return
    fits = {other: _fit(other, rows, size, instrument) for other in _others(assumed, instrument)}
    better = [other for other, its in fits.items() if its.clean]
    ringing = [other for other in better if fits[other].rings_bell]
    if not (fit.trades_while_closed or fit.offset or ringing):
        return
    same_zone = [other for other in ringing or better if other.zone == assumed.zone]
    other_zones = ringing or (better if fit.trades_while_closed else [])
    problem = _problem(assumed, fit, instrument)
    choices = [other.flags(assumed) for other in same_zone or other_zones[:2]]
    if not choices:
        log.warnings.append(f"{problem} Check the symbol and the zone.")
        return
    advice = f"The bars fit {choices[0]}" + "".join(f" (or {other})" for other in choices[1:])
    first_times = {other.opening_times(rows.take(slice(1)), size)[0] for other in other_zones}
    if not same_zone and not ringing and len(first_times) > 2:
        advice += " among other zones"
        action = "pass the one that the file is in"
    else:
        action = "pass that"
    # Currency brokers keep their own hours, so there the user's word outweighs the weekend.
    if options.trust_times or (options.tz and instrument.profile == "fx" and not fit.offset):
        log.warnings.append(f"{problem} {advice}.")
    else:
        raise BarbError(f"{problem} {advice}: {action}, or --trust-times if the times are right.")


def _problem(assumed: Reading, fit: Fit, instrument: Instrument) -> str:
    read_as = f"Read as {assumed.zone.name} time, " if assumed.zone else "As stamped, "
    if fit.trades_while_closed:
        return (
            f"{read_as}{fit.closed_share:.1%} of the bars trade while {instrument.symbol} is "
            "closed, in its daily halt or at the weekend."
        )
    if fit.offset:
        side = "late" if fit.offset > 0 else "early"
        return f"{read_as}trading starts and stops one bar {side}."
    return f"{read_as}the bars show no opening rush at 09:30 in {instrument.timezone}."


def _others(assumed: Reading, instrument: Instrument) -> list[Reading]:
    zones = [assumed.zone]
    if assumed.zone and instrument.sessions:
        zones += [parse_zone(name) for name in (instrument.timezone, *_LIKELY_ZONES)]
    stamps: list[Stamp] = [assumed.stamp, "open", "close"]
    readings = dict.fromkeys(Reading(zone, stamp) for stamp in stamps for zone in zones)
    return [reading for reading in readings if reading != assumed]


def _fit(reading: Reading, rows: Rows, size: Timeframe, instrument: Instrument) -> Fit:
    opens = reading.opening_times(rows, size)
    real = opens != NO_TIME
    times, position = np.unique(opens[real], return_inverse=True)
    if len(times) == 0:
        return Fit(1, 0, False, 0)
    volume = np.bincount(position, np.nan_to_num(rows.values["volume"][real])).astype(float)
    return measure_fit(times, volume, size.seconds, instrument)


def _second_pass(rows: Rows) -> Flags:
    """Rows at or before a time already seen, as in the hour that repeats when clocks go back."""
    wall = rows.stamps.wall
    seen = np.zeros(len(wall), dtype=bool)
    if rows.symbol_codes is None:
        seen[1:] = wall[1:] <= np.maximum.accumulate(wall)[:-1]
    else:
        latest = pd.Series(wall).groupby(rows.symbol_codes).cummax()
        seen |= wall <= latest.groupby(rows.symbol_codes).shift(fill_value=NO_TIME).to_numpy()
    return seen
