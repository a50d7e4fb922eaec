"""What a file's stamps mean: the size of its bars, and the moment at which each opens.

The zone, and the end of the bar that a stamp marks, are checked against the market's hours.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.data.importing.columns import Columns, marks_bar_end, plain_name
from barb.data.importing.options import ImportOptions, Stamp
from barb.data.importing.zones import NO_TIME, Zone, find_zone_in_heading, parse_zone, wall_clock
from barb.errors import BarbError
from barb.market.bars import Flags, Floats, Ints, run_starts
from barb.market.calendar import is_closed, is_day_off
from barb.market.instruments import Instrument
from barb.market.sessions import DAY, exchange_spans, parse_clock
from barb.market.timeframes import DAILY, MINUTE, NANOS, Timeframe, infer_bar_size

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
_FEW = 12  # so few rows show a size only if they are evenly spaced


def find_bar_size(wall: Ints, known: Collection[Timeframe], log: ImportLog) -> Timeframe:
    """`known` are the sizes that the symbol already has, which a single row is taken to join."""
    _refuse_mixed_sizes(_sorted_distinct(wall))
    times = _sorted_distinct(wall[-_CHECKED_BARS:])
    days = _sorted_distinct(times // DAY)
    dated = len(times) > 1 and len(days) > 0.9 * len(times)
    if dated:
        times = days * DAY
    size = infer_bar_size(times * NANOS)
    steps = np.diff(times)
    if len(times) <= _FEW and not (times % 60).any() and not _shows(size, steps):
        guess = _guess(times, size, known)
        if guess != size or (len(times) == 1 and size.intraday):
            log.notes.append(f"So few rows don't show their bar size, and {guess} is a guess.")
        return guess
    near = steps[steps < 3 * size.seconds]
    if size > MINUTE and (steps == 60).sum() > 0.1 * len(near) and not (times % 60).any():
        return MINUTE  # of a thinly traded market, where most minutes have no bar
    if size.intraday and len(near) and (near % size.seconds != 0).mean() > 0.4:
        raise BarbError(
            "Its rows are not evenly spaced in time. Barb reads time bars of one size, "
            "not ticks or range, volume or Renko bars."
        )
    return size


def _refuse_mixed_sizes(times: Ints) -> None:
    """Each size shows as a run of equal steps, longer than missing bars make by chance."""
    steps, midnight = np.diff(times), times % DAY == 0
    dated = midnight[:-1] & midnight[1:]
    at = np.flatnonzero(dated | (np.diff(times // DAY) == 0))
    steps = np.where(dated & (steps < 6 * DAY), DAY, steps)[at]
    edges = run_starts(steps)
    sizes, lengths = steps[edges[:-1]], np.diff(edges)
    runs = np.flatnonzero((lengths >= _FEW) & (7 * DAY % sizes == 0))
    if len(runs) == 0:
        return
    finest = sizes[runs].min()
    coarser = runs[
        (sizes[runs] > 2 * finest) | ((sizes[runs] > finest) & (lengths[runs] >= 2 * _FEW))
    ]
    if len(coarser):
        fine, coarse = Timeframe(int(finest)), Timeframe(int(sizes[coarser[0]]))
        start = pd.Timestamp(times[at[edges[coarser[0]]]], unit="s")
        raise BarbError(
            f"It holds {fine} bars, and {coarse} bars from "
            f"{start:%Y-%m-%d %H:%M}. Save each size in a file of its own, and import both."
        )


def _sorted_distinct(values: Ints) -> Ints:
    values = np.sort(values, kind="stable")  # which is quick for what is already in order
    return values[np.diff(values, prepend=values[0] - 1) > 0]


def _shows(size: Timeframe, steps: Ints) -> bool:
    """Whether three rows in a row are this far apart. Holidays move weeks and months a little."""
    slack = 0 if size.intraday else 0.15 * size.seconds
    fits = np.abs(steps - size.seconds) <= slack
    return bool((fits[1:] & fits[:-1]).any())


def _guess(times: Ints, size: Timeframe, known: Collection[Timeframe]) -> Timeframe:
    if len(times) == 1:
        return min((other for other in known if other.intraday == size.intraday), default=size)
    if not size.intraday:
        return size if size in known else DAILY
    # The longest round size that goes into every step within a day.
    within_a_day = np.diff(times)[np.diff(times // DAY) == 0]
    return Timeframe(math.gcd(DAY // 2, size.seconds, *within_a_day.tolist()))


class _Convention(NamedTuple):
    """The zone of a file's stamps, and which end of a bar they mark."""

    zone: Zone | None  # None: the stamps carry their own
    stamp: Stamp

    def opening_times(self, rows: pd.DataFrame, size: int) -> Ints:
        """Seconds since 1970; NO_TIME where the zone has no such time."""
        times: Ints = rows["wall" if self.zone else "utc"].to_numpy()
        if self.zone:
            times = self.zone.to_utc(times, _second_pass(rows))
        if self.stamp == "open":
            return times
        opens = times - size
        # The last bar of a session may be short, and then opens where the one before it closed.
        short = (times[:-1] > opens[1:]) & (times[:-1] < times[1:])
        opens[1:][short] = times[:-1][short]
        return np.where(times == NO_TIME, NO_TIME, opens)

    def flags(self, assumed: "_Convention") -> str:
        zone = f"--tz {self.zone.name} " if self.zone and self.zone != assumed.zone else ""
        return (zone + (f"--stamp {self.stamp}" if self.stamp != assumed.stamp else "")).strip()


class _Fit(NamedTuple):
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

    def problem(self, instrument: Instrument) -> str:
        if self.trades_while_closed:
            return (
                f"{self.closed_share:.1%} of the bars trade while {instrument.symbol} is closed, "
                "in its daily halt or at the weekend."
            )
        if self.offset:
            return f"trading starts and stops one bar {'late' if self.offset > 0 else 'early'}."
        return f"the bars show no opening rush at 09:30 in {instrument.timezone}."


@dataclass(frozen=True)
class Timing:
    """Gives the rows of one file their times."""

    columns: Columns
    size: Timeframe
    instrument: Instrument
    options: ImportOptions
    log: ImportLog

    def timed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With `time`: when each bar opens, or a longer one's midnight, in seconds since 1970."""
        if self.size.intraday:
            convention = self._convention(rows)
            self._check(convention, rows[-_CHECKED_BARS:])
            times = convention.opening_times(rows, self.size.seconds)
        else:
            times = self._trading_days(rows) * DAY
            moved = (times // DAY > rows["wall"] // DAY).mean() > 0.1
            how = "an evening stamp counts for the next day" if moved else "so no time zone applies"
            self.log.times.append(f"dates, {how}")
        rows = self._without_skipped(rows.assign(time=pd.Series(times, rows.index, copy=False)))
        return self._without_closed(rows) if self.options.skip_closed else rows

    def _trading_days(self, rows: pd.DataFrame) -> Ints:
        """A daily or longer bar is a date, and no zone may move it."""
        wall: Ints = rows["wall"].to_numpy()
        clock, day_start = wall % DAY, self.instrument.hours.day_start
        # Dukascopy's midnight slips by an hour for some days after clocks change.
        if (clock == 0).any() and np.isin(clock, (0, 3600, DAY - 3600)).mean() > 0.9:
            return (wall + 3600) // DAY
        if "utc" in rows and (rows["utc"] == wall).all():
            wall = self._on_the_exchange(wall)
        day, clock = wall // DAY, wall % DAY
        # A bar stamped at the evening open is the next day's. Sundays without Fridays show it.
        late = clock >= DAY // 2
        weekdays = np.bincount((day[late] + 3) % 7, minlength=7)
        fridays, sundays = weekdays[4], weekdays[6]
        if min(fridays, sundays) * 4 < max(fridays, sundays):
            return day + late if sundays > fridays else day
        return day + (clock >= day_start) if day_start and "utc" in rows else day

    def _on_the_exchange(self, utc: Ints) -> Ints:
        return wall_clock(utc, ZoneInfo(self.instrument.timezone))

    def _without_skipped(self, rows: pd.DataFrame) -> pd.DataFrame:
        skipped = rows["time"] == NO_TIME
        example = str(pd.Timestamp(rows["wall"].iloc[skipped.argmax()], unit="s"))
        if skipped.all() or skipped.sum() * self.size.seconds >= _HALF_HOUR:
            raise BarbError(
                f"It has bars at {example}, an hour that this zone skipped when clocks went "
                "forward. Pass the zone that the file is in, such as --tz UTC."
            )
        self.log.left_out.add("in the hour that clocks skipped", skipped.sum(), example)
        return rows[~skipped]

    def _without_closed(self, rows: pd.DataFrame) -> pd.DataFrame:
        times, instrument = rows["time"].to_numpy(), self.instrument
        if self.size.intraday:
            closed = is_closed(self._on_the_exchange(times), self.size.seconds, instrument)
        else:
            closed = is_day_off(times // DAY, instrument) & (self.size == DAILY)
        if closed.all():
            raise BarbError(f"Every bar lies in hours when {instrument.symbol} is closed.")
        self.log.left_out.add("in closed hours (--skip-closed)", closed.sum())
        return rows[~closed]

    def _convention(self, rows: pd.DataFrame) -> _Convention:
        """As the file or the flags have it, or else the usual one."""
        columns, options, usual = self.columns, self.options, parse_zone(self.instrument.timezone)
        if columns.ninjatrader_or_histdata and not (options.tz and self._knows_stamp(rows)):
            raise BarbError(
                "NinjaTrader and HistData both write this layout, and mean different times by it. "
                "Pass --tz UTC --stamp close for NinjaTrader, "
                "or --tz America/New_York --stamp open for HistData."
            )
        if "utc" in rows:
            zone, words = None, "zone from the file" + (", not from --tz" if options.tz else "")
        elif options.tz:
            zone = parse_zone(options.tz)
            words = f"{zone.name} (from --tz)"
        elif zone := find_zone_in_heading(columns.heading(columns.times[-1]), usual):
            words = f"{zone.name} (from the header)"
        else:
            zone, words = usual, f"{usual.name} (assumed)"
        if options.stamp:
            stamp, source = options.stamp, "from --stamp"
        elif marks_bar_end(columns.heading(columns.time)):
            stamp, source = "close", "from the header"
        elif {"up", "down"} <= set(map(plain_name, columns.header)):
            stamp, source = "close", "as TradeStation does"
        else:
            stamp, source = "open", "assumed"
        self.log.times.append(f"{words}, stamped at the {stamp} ({source})")
        return _Convention(zone, stamp)

    def _knows_stamp(self, rows: pd.DataFrame) -> bool:
        if self.options.stamp or not (rows["volume"] > 0).any():  # HistData never has any
            return True
        return self._break_votes(_sorted_distinct(rows["wall"].to_numpy()))[0] >= 0.6

    def _check(self, assumed: _Convention, rows: pd.DataFrame) -> None:
        """Refuse if the bars contradict the convention and another fits; warn if none does."""
        # Some vendors fill the closed hours with flat bars.
        traded = (rows["high"] != rows["low"]) | (rows["volume"] != 0)
        rows = rows[traded] if traded.any() else rows
        fit, instrument = self._fit(assumed, rows), self.instrument
        contradicted = fit.trades_while_closed or fit.offset
        if not contradicted and (fit.rings_bell or not (self._has_bell and assumed.zone)):
            return
        fits = {other: self._fit(other, rows) for other in self._others(assumed)}
        better = [other for other, its in fits.items() if its.clean]
        ringing = [other for other in better if fits[other].rings_bell]
        if not (contradicted or ringing):
            return
        same_zone = [other for other in ringing or better if other.zone == assumed.zone]
        other_zones = ringing or (better if fit.trades_while_closed else [])
        problem = f"Read as {assumed.zone.name} time, " if assumed.zone else "As stamped, "
        problem += fit.problem(instrument)
        choices = [other.flags(assumed) for other in same_zone or other_zones[:2]]
        if not choices:
            self.log.warnings.append(f"{problem} Check the symbol and the zone.")
            return
        advice = f"The bars fit {choices[0]}" + "".join(f" (or {other})" for other in choices[1:])
        first_times = {other.opening_times(rows[:1], self.size.seconds)[0] for other in other_zones}
        action = "pass that"
        if not same_zone and not ringing and len(first_times) > 2:
            advice, action = f"{advice} among other zones", "pass the one that the file is in"
        # Currency brokers keep their own hours, so there the user's word outweighs the weekend.
        broker = self.options.tz and instrument.profile == "fx" and not fit.offset
        if not (self.options.trust_times or broker):
            raise BarbError(
                f"{problem} {advice}: {action}, or --trust-times if the times are right."
            )
        self.log.warnings.append(f"{problem} {advice}.")

    def _others(self, assumed: _Convention) -> list[_Convention]:
        zones = [assumed.zone]
        if assumed.zone and self.instrument.sessions:
            zones += map(parse_zone, (self.instrument.timezone, *_LIKELY_ZONES))
        stamps: list[Stamp] = [assumed.stamp, "open", "close"]
        return list(dict.fromkeys(_Convention(zone, end) for end in stamps for zone in zones))[1:]

    @property
    def _has_bell(self) -> bool:
        return self.instrument.sessions.get("RTH") == ("09:30", "16:00")

    def _fit(self, convention: _Convention, rows: pd.DataFrame) -> _Fit:
        size = self.size.seconds
        opens = convention.opening_times(rows, size)
        real = opens != NO_TIME
        if not real.any():
            return _Fit(1, 0, False, 0)
        opens, places = np.unique(opens[real], return_inverse=True)
        volume = np.bincount(places, np.nan_to_num(rows["volume"].to_numpy()[real]))
        in_a_run = _in_a_run(opens, size)
        wall, volume = self._on_the_exchange(opens[in_a_run]), volume[in_a_run]
        closed, votes = is_closed(wall, size, self.instrument), self._break_votes(wall)
        offset = max(votes, key=votes.__getitem__)
        offset = offset if votes[offset] >= 0.6 and votes[0] <= 0.1 else 0
        rings = False
        if self._has_bell and len(np.unique(wall // DAY)) >= 3:
            weights = volume if (volume > 0).any() else None
            by_minute = np.bincount(wall % DAY // 60, weights, minlength=1440).astype(float)
            rings = size <= _HALF_HOUR and _rings_bell(by_minute)
            offset = offset or _offset_at_bell(by_minute, size)
        return _Fit(float(closed.mean()), int(closed.sum()) * size, rings, offset)

    def _break_votes(self, wall: Ints) -> dict[int, float]:
        """For each offset, the share of breaks in trading that would then fall on round times."""
        size, votes = self.size.seconds, dict.fromkeys((0, 1, -1), 0.0)
        wall = wall[_in_a_run(wall, size)]
        steps = np.diff(wall)
        solid = (steps[:-2] <= size) & (steps[2:] <= size)
        breaks = np.flatnonzero(solid & (steps[1:-1] >= size + _HALF_HOUR)) + 1
        stops, resumes = wall[breaks] + size, wall[breaks + 1]
        if len(breaks) == 0:  # a single session shows its offset by its two ends
            if len(steps) < _SHORTEST_SESSION or steps.max() > size:
                return votes
            stops, resumes = wall[-1:] + size, wall[:1]
        if size < _HALF_HOUR and len(breaks):
            starts = ends = list(range(0, DAY, _HALF_HOUR))
        else:
            spans = exchange_spans(self.instrument.sessions).values()
            starts, ends = [start % DAY for start, _ in spans], [end % DAY for _, end in spans]
        for offset in votes:
            stop, resume = (stops - offset * size) % DAY, (resumes - offset * size) % DAY
            votes[offset] = (np.isin(stop, ends) & np.isin(resume, starts)).mean()
        return votes


def _second_pass(rows: pd.DataFrame) -> Flags:
    """Rows at or before a time already seen, as in the hour that repeats when clocks go back."""
    wall = rows["wall"].to_numpy()
    if "symbol" not in rows:
        return np.append(False, wall[1:] <= np.maximum.accumulate(wall)[:-1])
    latest = rows.groupby("symbol")["wall"].cummax()
    return np.asarray(wall <= latest.groupby(rows["symbol"]).shift(fill_value=NO_TIME))


def _in_a_run(times: Ints, size: int) -> Flags:
    """Leaves out stray bars, which have no neighbour, unless the market is too thin to tell."""
    follows = np.diff(times) <= size
    flags = np.append(follows, False) | np.append(False, follows)
    return flags if flags.mean() > 0.5 else np.ones(len(times), dtype=bool)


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
