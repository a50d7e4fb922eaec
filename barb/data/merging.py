"""Adds incoming bars to a symbol's stored ones, refusing what would falsify them."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as changed

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog
from barb.data.report import Merged, write_report
from barb.data.saving import Destination, FoundActions, writing
from barb.data.series import RawSeries, differing, split_contracts, stitched
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags, Ints
from barb.market.frames import nanos, stamp_text
from barb.market.rolls import Roll
from barb.market.timeframes import NANOS, Timeframe
from barb.notes import counted

MAX_SOURCES = 20  # names remembered for one series
_REACH = 15 * 3600  # seconds; further than a wrong zone is likely to move a bar
_ZONE_STEP = 900  # every zone is whole quarter hours from UTC
_RUN = 10  # bars in a row that must match, which real prices don't do by chance
_PROBES = 50


@dataclass(frozen=True)
class Merger:
    destination: Destination
    log: ImportLog
    replace: bool  # new bars overwrite the stored ones that they contradict

    def add(self, incoming: Sequence[RawSeries], actions: FoundActions, verb: str) -> str:
        """Stores the bars, and returns the report, which starts with the verb."""
        destination = self.destination
        with writing(destination.store, destination.symbol):
            results = [self.merge(destination.stored(new.size), new) for new in incoming]
            destination.save([result.whole for result in results], actions)
        return write_report(verb, destination, results, self.log)

    def merge(self, stored: RawSeries | None, new: RawSeries) -> Merged:
        instrument = self.destination.instrument
        stored = stored and self._without_misread(stored, new)
        if stored is None:
            return Merged(new, new, 0)
        if stored.contracts is not None and new.contracts is not None:
            parts = split_contracts(stored.contracts)
            for name, part in split_contracts(new.contracts).items():
                parts[name] = self._joined(parts[name], part, new.size) if name in parts else part
            whole = stitched(new.size, parts, new.sources, instrument)
        elif stored.stitched or new.stitched:
            these, other = ("stored", "new") if stored.stitched else ("new", "stored")
            if not self.replace:
                raise BarbError(
                    f"The {these} {new.size} bars of {instrument.symbol} are stitched from "
                    f"contracts and the {other} ones are not, so their prices can't be mixed. Pass "
                    f"--replace to discard the stored {new.size} bars, or use another --symbol."
                )
            self.log.notes.append(f"{_stored(len(stored.bars))} discarded (--replace).")
            return Merged(new, new, 0)
        else:
            bars = self._joined(stored.bars, new.bars, new.size)
            whole = changed(stored, bars=bars, rolls=self._standing(stored, bars), contracts=None)
        if whole.bars.equals(stored.bars) and not (stored.stitched or new.stitched):
            return Merged(new, stored, len(stored.bars))
        sources = tuple(dict.fromkeys([*stored.sources, *new.sources]))[-MAX_SOURCES:]
        return Merged(new, changed(whole, sources=sources), len(stored.bars))

    def _without_misread(self, stored: RawSeries, new: RawSeries) -> RawSeries | None:
        """The stored bars, without any copy of the new ones that was misread as UTC."""
        manifest, zone = self.destination.manifest, self.destination.instrument.timezone
        had_no_zone = manifest and manifest.profile == "plain" and not manifest.timezone
        if not had_no_zone or zone == "UTC" or not new.size.intraday:
            return stored
        misread = _misread_as_utc(stored.every_bar, new.every_bar, zone)
        if not misread.any() or (stored.contracts is not None and not misread.all()):
            return stored
        self.log.notes.append(f"{_stored(misread.sum())} moved from UTC to {zone}.")
        if misread.all():
            return None
        self.log.warnings.append(
            f"{counted(int((~misread).sum()), 'other stored bar')} may have been read as UTC too. "
            "If so, import their files again with --replace."
        )
        return changed(stored, bars=stored.bars[~misread], rolls=())

    def _standing(self, stored: RawSeries, bars: pd.DataFrame) -> tuple[Roll, ...]:
        """The user's rolls whose jump is still there. Adjusted bars must not be shifted again."""

        def jump(frame: pd.DataFrame, roll: Roll) -> float:
            at = frame.index.get_indexer(pd.Index([roll.time]))[0]
            return float(frame["open"].iloc[at] - frame["close"].iloc[at - 1]) if at > 0 else np.nan

        kept = tuple(r for r in stored.rolls if np.isclose(jump(stored.bars, r), jump(bars, r)))
        if gone := len(stored.rolls) - len(kept):
            self.log.warnings.append(
                f"{counted(gone, 'stored roll')} dropped, since the prices there have changed. "
                f"See `barb data rolls {self.destination.symbol}`."
            )
        return kept

    def _joined(self, stored: pd.DataFrame, new: pd.DataFrame, size: Timeframe) -> pd.DataFrame:
        repeats = _shifted_repeats(stored, new, size)
        if repeats.any() and self.replace:
            self.log.notes.append(f"{_stored(repeats.sum())} moved to the new times (--replace).")
            stored = stored[~repeats]
        elif repeats.any():
            self.log.warnings.append(
                f"{_stored(repeats.sum())} repeat the new ones at other times, as after an import "
                "with another --tz or --stamp. Import again with --replace to keep only the new "
                "ones."
            )
        if len(stored) and _completes_last_bar(stored, new):
            self.log.repaired.add("stored while unfinished, now complete", 1)
            stored = stored.iloc[:-1]
        if stored.empty:
            return new
        old_times, new_times = nanos(stored.index), nanos(new.index)
        after = old_times.searchsorted(new_times).clip(max=len(stored) - 1)
        shared = old_times[after] == new_times
        # A new bar that opens well inside a stored one, or runs into one, is on another grid.
        reach = pd.Timedelta(seconds=size.seconds * 0.8)
        clashes: Flags = stored.index.get_indexer(new.index, "nearest", tolerance=reach) >= 0
        clashes &= (new_times > old_times[0]) & (new_times < old_times[-1])
        clashes[shared] = differing(stored.iloc[after[shared]], new[shared])
        if clashes.any() and self.replace:
            return self._overwritten(stored, new)
        if clashes.any():
            time, instrument = new.index[int(clashes.argmax())], self.destination.instrument
            raise BarbError(
                f"{counted(int(clashes.sum()), 'bar')} would contradict the stored {size} "
                f"bars of {instrument.symbol} (first: {stamp_text(time, instrument)}, "
                f"{_difference(stored, new, time)}). Check the symbol, --tz and --stamp, or pass "
                "--replace to overwrite the stored bars over the span of the new ones."
            )
        # A stored bar may learn its volume, but is otherwise left exactly as it is.
        volume = stored["volume"].fillna(new["volume"])
        return pd.concat([stored.assign(volume=volume), new[~shared]]).sort_index()

    def _overwritten(self, stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        outside = (stored.index < new.index[0]) | (stored.index > new.index[-1])
        self.log.notes.append(f"{_stored((~outside).sum())} overwritten (--replace).")
        if outside.any():
            self.log.warnings.append(
                f"{_stored(outside.sum())} outside the new span kept. If they are wrong too, "
                f"run `barb data remove {self.destination.symbol}` and start again."
            )
        return pd.concat([stored[outside], new]).sort_index()


def _stored(count: int | np.integer) -> str:
    return counted(int(count), "stored bar")


def _completes_last_bar(stored: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether the last stored bar was exported while it was still forming."""
    time = stored.index[-1]
    if time >= new.index[-1] or time not in new.index:
        return False
    old, full = stored.iloc[-1:], new.loc[[time]]
    was, now = old.iloc[0], full.iloc[0]
    grew = now["high"] >= was["high"] and now["low"] <= was["low"]
    same_bar = now["open"] == was["open"] and grew and not now["volume"] < was["volume"]
    return bool(same_bar and differing(old, full)[0])


def _difference(stored: pd.DataFrame, new: pd.DataFrame, time: pd.Timestamp) -> str:
    if time not in stored.index:
        return "which opens between two stored bars"
    old, fresh = stored.loc[[time]].iloc[0], new.loc[[time]].iloc[0]
    name = next(name for name in COLUMNS if abs(old[name] - fresh[name]) > 0)
    return f"{name} {fresh[name]:.10g} against {old[name]:.10g} stored"


def _misread_as_utc(stored: pd.DataFrame, new: pd.DataFrame, zone: str) -> Flags:
    """Which stored bars are the new ones, with their times in this zone taken for UTC."""

    def keys(bars: pd.DataFrame, clock: str) -> pd.MultiIndex:
        wall = pd.DatetimeIndex(bars.index).tz_convert(clock).tz_localize(None)
        return pd.MultiIndex.from_arrays([wall, *(bars[name].to_numpy() for name in PRICES)])

    day = pd.Timedelta(days=1)
    near = (stored.index >= new.index.min() - day) & (stored.index <= new.index.max() + day)
    misread = np.zeros(len(stored), dtype=bool)
    old = keys(stored[near], "UTC")
    same = old.isin(keys(new, zone))
    # Less than a whole file, or no more than match as they are, may just be flat prices.
    if same.sum() >= min(len(stored), len(new)) and same.sum() > old.isin(keys(new, "UTC")).sum():
        misread[near] = same
    return misread


def _shifted_repeats(stored: pd.DataFrame, new: pd.DataFrame, size: Timeframe) -> Flags:
    """The stored bars that repeat the new ones at other times, after a wrong zone or stamp."""
    repeats = np.zeros(len(stored), dtype=bool)
    if not size.intraday:
        return repeats
    old_times, new_times = nanos(stored.index) // NANOS, nanos(new.index) // NANOS
    old_prices, new_prices = ([bars[name].to_numpy() for name in PRICES] for bars in (stored, new))

    def twins(rows: slice, shift: int) -> tuple[Ints, Flags]:
        """For these new bars, the stored ones `shift` seconds later, and which are the same."""
        times = new_times[rows] + shift
        at = old_times.searchsorted(times).clip(max=len(stored) - 1)
        same = [old[at] == fresh[rows] for old, fresh in zip(old_prices, new_prices, strict=True)]
        return at, np.logical_and.reduce([old_times[at] == times, *same])

    shifts = set()
    for row in range(0, len(new) - _RUN + 1, max(_RUN, len(new) // _PROBES)):
        run = slice(row, row + _RUN)
        if len(set(new_prices[0][run])) < 3:  # flat bars match anywhere
            continue
        near = slice(*old_times.searchsorted(new_times[row] + np.array([-_REACH, _REACH])))
        for shift in old_times[near][old_prices[0][near] == new_prices[0][row]] - new_times[row]:
            plausible = any((shift + bars * size.seconds) % _ZONE_STEP == 0 for bars in (-1, 0, 1))
            if shift and plausible and twins(run, shift)[1].all():
                shifts.add(shift)
    for shift in shifts:
        at, same = twins(slice(None), shift)
        repeats[at[same]] = True
    if shifts:  # a bar that is also right where it is stays
        at, same = twins(slice(None), 0)
        repeats[at[same]] = False
    return repeats
