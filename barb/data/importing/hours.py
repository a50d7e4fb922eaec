"""Whether bars, read in some zone and with some stamp, agree with an instrument's hours."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from barb.data.importing.zones import wall_clock
from barb.market.bars import Flags, Floats, Ints
from barb.market.calendar import is_closed
from barb.market.instruments import Instrument
from barb.market.sessions import DAY, parse_clock

_HALF_HOUR = 1800
_BELL = parse_clock("09:30")
_SHORTEST_SESSION = 12  # bars
_STRAY_SHARE = 0.002  # real files have a few bars in the halt or on a Saturday
_MISPLACED_SHARE = 0.008  # the daily halt is 4% of a day's bars


@dataclass(frozen=True)
class Fit:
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


def has_bell(instrument: Instrument) -> bool:
    return instrument.sessions.get("RTH") == ("09:30", "16:00")


def while_closed(wall: Ints, size: int, instrument: Instrument) -> Flags:
    """Which bars, by their wall-clock opening times, lie wholly in closed hours."""
    return is_closed(wall, instrument) & is_closed(wall + size - 1, instrument)


def measure_fit(opens: Ints, volume: Floats, size: int, instrument: Instrument) -> Fit:
    """`opens` are the bars' opening times in ascending seconds since 1970."""
    in_a_run = _in_a_run(opens, size)
    wall, volume = wall_clock(opens[in_a_run], ZoneInfo(instrument.timezone)), volume[in_a_run]
    closed = while_closed(wall, size, instrument)
    weights = np.nan_to_num(volume) if (volume > 0).any() else np.ones(len(wall))
    by_minute = np.bincount(wall % DAY // 60, weights, minlength=1440).astype(float)
    at_bell = has_bell(instrument) and len(np.unique(wall // DAY)) >= 3
    return Fit(
        closed_share=float(closed.mean()),
        closed_seconds=int(closed.sum()) * size,
        rings_bell=at_bell and size <= _HALF_HOUR and _rings_bell(by_minute),
        offset=_offset_at_breaks(wall, size, instrument)
        or (_offset_at_bell(by_minute, size) if at_bell else 0),
    )


def break_votes(wall: Ints, size: int, instrument: Instrument) -> dict[int, float]:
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
        starts = [parse_clock(start) % DAY for start, _ in instrument.sessions.values()]
        ends = [parse_clock(end) % DAY for _, end in instrument.sessions.values()]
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
    votes = break_votes(wall, size, instrument)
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
