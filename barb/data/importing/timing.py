"""Turns stamps into opening times, and checks their zone and stamp against the market's hours."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.data.importing.options import ImportOptions, Stamp
from barb.data.importing.rows import ParsedRows
from barb.data.importing.sizes import sorted_distinct
from barb.data.importing.stamps import Stamps
from barb.data.importing.zones import NO_TIME, Zone, parse_zone, wall_clock
from barb.errors import BarbError
from barb.market.bars import Flags, Floats, Ints
from barb.market.calendar import is_closed
from barb.market.instruments import Instrument
from barb.market.sessions import DAY, exchange_spans, parse_clock
from barb.market.timeframes import Timeframe

_CHECKED_BARS = 400_000  # the latest; over a year of minutes, so both summer and winter time
_LIKELY_ZONES = (
    *("America/New_York", "UTC", "America/Chicago", "America/New_York+7", "Europe/London"),
    *("Europe/Berlin", "Europe/Athens", "Europe/Moscow", "America/Denver", "America/Los_Angeles"),
    *("Asia/Kolkata", "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney"),
    *(f"UTC{hours:+}" for hours in range(-8, 13) if hours),
)
_HALF_HOUR = 1800
_BELL = parse_clock("09:30")
_SHORTEST_SESSION = 12  # bars
_STRAY_SHARE = 0.002  # real files have a few bars in the halt or on a Saturday
_MISPLACED_SHARE = 0.008  # the daily halt is 4% of a day's bars


@dataclass(frozen=True)
class TimeConvention:
    """The zone of a file's stamps, and which end of a bar they mark."""

    zone: Zone | None  # None: the stamps carry their own
    stamp: Stamp

    def opening_times(self, rows: ParsedRows, size: Timeframe) -> Ints:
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

    def flags(self, assumed: "TimeConvention") -> str:
        zone = f"--tz {self.zone.name} " if self.zone and self.zone != assumed.zone else ""
        return (zone + (f"--stamp {self.stamp}" if self.stamp != assumed.stamp else "")).strip()


@dataclass(frozen=True)
class _Fit:
    """How well bars agree with an instrument's hours."""

    closed_share: float  # of the bars lie wholly in hours when the market is closed
    closed_seconds: int
    rings_bell: bool  # volume jumps at 09:30, as it does for US stocks and index futures
    offset: int  # 1 if the bars sit one bar late, -1 if one early

    @property
    def trades_while_closed(self) -> bool:
        return self.closed_share > _MISPLACED_SHARE and self.closed_seconds >= 20 * 60

    @property
    def clean(self) -> bool:
        return self.closed_share <= _STRAY_SHARE and self.offset == 0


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


def shows_open_stamps(rows: ParsedRows, size: Timeframe, instrument: Instrument) -> bool:
    votes = _break_votes(sorted_distinct(rows.stamps.wall), size.seconds, instrument)
    return votes.get(0, 0) >= 0.6


def check_convention(
    assumed: TimeConvention,
    rows: ParsedRows,
    size: Timeframe,
    instrument: Instrument,
    options: ImportOptions,
    log: ImportLog,
) -> None:
    """Refuse if the bars contradict the convention and another fits; warn if none does."""
    rows = rows.take(slice(-_CHECKED_BARS, None))
    values = rows.values
    # Some vendors fill the closed hours with flat bars.
    traded = (values["high"] != values["low"]) | (values["volume"] != 0)
    rows = rows.take(traded) if traded.any() else rows
    fit = _fit(assumed, rows, size, instrument)
    lacks_bell = _has_bell(instrument) and assumed.zone is not None and not fit.rings_bell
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


def _problem(assumed: TimeConvention, fit: _Fit, instrument: Instrument) -> str:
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


def _others(assumed: TimeConvention, instrument: Instrument) -> list[TimeConvention]:
    zones = [assumed.zone]
    if assumed.zone and instrument.sessions:
        zones += [parse_zone(name) for name in (instrument.timezone, *_LIKELY_ZONES)]
    stamps: list[Stamp] = [assumed.stamp, "open", "close"]
    conventions = dict.fromkeys(TimeConvention(zone, stamp) for stamp in stamps for zone in zones)
    return [convention for convention in conventions if convention != assumed]


def _fit(
    convention: TimeConvention, rows: ParsedRows, size: Timeframe, instrument: Instrument
) -> _Fit:
    opens = convention.opening_times(rows, size)
    real = opens != NO_TIME
    times, position = np.unique(opens[real], return_inverse=True)
    if len(times) == 0:
        return _Fit(1, 0, False, 0)
    volume = np.bincount(position, np.nan_to_num(rows.values["volume"][real])).astype(float)
    return _measure_fit(times, volume, size.seconds, instrument)


def _second_pass(rows: ParsedRows) -> Flags:
    """Rows at or before a time already seen, as in the hour that repeats when clocks go back."""
    wall = rows.stamps.wall
    seen = np.zeros(len(wall), dtype=bool)
    if rows.symbol_codes is None:
        seen[1:] = wall[1:] <= np.maximum.accumulate(wall)[:-1]
    else:
        latest = pd.Series(wall).groupby(rows.symbol_codes).cummax()
        seen |= wall <= latest.groupby(rows.symbol_codes).shift(fill_value=NO_TIME).to_numpy()
    return seen


def _has_bell(instrument: Instrument) -> bool:
    return instrument.sessions.get("RTH") == ("09:30", "16:00")


def _measure_fit(opens: Ints, volume: Floats, size: int, instrument: Instrument) -> _Fit:
    """`opens` are the bars' opening times in ascending seconds since 1970."""
    in_a_run = _in_a_run(opens, size)
    wall, volume = wall_clock(opens[in_a_run], ZoneInfo(instrument.timezone)), volume[in_a_run]
    closed = is_closed(wall, size, instrument)
    weights = np.nan_to_num(volume) if (volume > 0).any() else np.ones(len(wall))
    by_minute = np.bincount(wall % DAY // 60, weights, minlength=1440).astype(float)
    at_bell = _has_bell(instrument) and len(np.unique(wall // DAY)) >= 3
    return _Fit(
        closed_share=float(closed.mean()),
        closed_seconds=int(closed.sum()) * size,
        rings_bell=at_bell and size <= _HALF_HOUR and _rings_bell(by_minute),
        offset=_offset_at_breaks(wall, size, instrument)
        or (_offset_at_bell(by_minute, size) if at_bell else 0),
    )


def _break_votes(wall: Ints, size: int, instrument: Instrument) -> dict[int, float]:
    """For each offset, the share of breaks in trading that would then fall on round times."""
    wall = wall[_in_a_run(wall, size)]
    steps = np.diff(wall)
    solid = (steps[:-2] <= size) & (steps[2:] <= size)
    breaks = np.flatnonzero(solid & (steps[1:-1] >= size + _HALF_HOUR)) + 1
    stops, resumes = wall[breaks] + size, wall[breaks + 1]
    if len(breaks) == 0:  # a single session shows its offset by its two ends
        if len(steps) < _SHORTEST_SESSION or steps.max() > size:
            return {}
        stops, resumes = wall[-1:] + size, wall[:1]
    if size < _HALF_HOUR and len(breaks):
        starts = ends = list(range(0, DAY, _HALF_HOUR))
    else:
        spans = exchange_spans(instrument.sessions).values()
        starts, ends = [start % DAY for start, _ in spans], [end % DAY for _, end in spans]
    return {
        offset: float(
            (
                np.isin((stops - offset * size) % DAY, ends)
                & np.isin((resumes - offset * size) % DAY, starts)
            ).mean()
        )
        for offset in (0, 1, -1)
    }


def _in_a_run(times: Ints, size: int) -> Flags:
    """Leaves out stray bars, which have no neighbour, unless the market is too thin to tell."""
    follows = np.diff(times) <= size
    flags = np.append(follows, False) | np.append(False, follows)
    return flags if flags.mean() > 0.5 else np.ones(len(times), dtype=bool)


def _offset_at_breaks(wall: Ints, size: int, instrument: Instrument) -> int:
    votes = _break_votes(wall, size, instrument)
    offset = max(votes, key=lambda offset: votes[offset], default=0)
    return offset if offset and votes[offset] >= 0.6 and votes[0] <= 0.1 else 0


def _offset_at_bell(by_minute: Floats, size: int) -> int:
    if not 60 <= size <= 3600:
        return 0
    before, at, after = (by_minute[(_BELL + n * size) // 60] for n in (-1, 0, 1))
    if max(before, after) < 2 * by_minute[by_minute > 0].mean() and at > 0:
        return 0
    return 1 if after > 2.5 * at else -1 if before > 2.5 * at > 0 else 0


def _rings_bell(by_minute: Floats) -> bool:
    bell = _BELL // 60
    before, after = by_minute[bell - 30 : bell].sum(), by_minute[bell : bell + 30].sum()
    return bool(after > 2.5 * before and after > 0.05 * by_minute.sum())
