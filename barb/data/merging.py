"""Adds incoming bars to a symbol's stored ones, refusing what would falsify them."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as changed

import numpy as np
import pandas as pd

from barb.data import saving
from barb.data.cleaning import differing
from barb.data.import_log import ImportLog
from barb.data.stitching import join_contracts, split_contracts, stitch
from barb.errors import BarbError
from barb.market.bars import COLUMNS, PRICES, Flags, Ints
from barb.market.dividends import CorporateActions
from barb.market.instruments import Instrument, find_instrument, guess_profile, normalize_symbol
from barb.market.series import RawSeries, Roll, nanos, stamp_text
from barb.market.store import Store
from barb.market.timeframes import DAILY, NANOS, Timeframe
from barb.notes import counted
from barb.settings import Profile

MAX_SOURCES = 20  # names remembered for one series
_REACH = 15 * 3600  # seconds; further than a wrong zone is likely to move a bar
_ZONE_STEP = 900  # every zone is whole quarter hours from UTC
_RUN = 10  # bars in a row that must match, which real prices don't do by chance
_PROBES = 50

FoundActions = Sequence[tuple[Timeframe, CorporateActions]]  # each with its source's bar size


@dataclass(frozen=True)
class MergeResult:
    incoming: RawSeries  # stitched, if it came as contracts
    merged: RawSeries
    before: int  # bars of this size that were stored


@dataclass(frozen=True)
class Destination:
    """A symbol in the store, with the profile and zone that its bars will be kept under."""

    store: Store
    symbol: str
    profile: Profile
    timezone: str | None
    guessed: bool  # nobody chose the profile: it follows from the symbol alone

    @classmethod
    def find(
        cls, store: Store, symbol: str, profile: Profile | None, timezone: str | None
    ) -> "Destination":
        """A symbol keeps the zone of its first times, and its profile until told otherwise."""
        symbol = normalize_symbol(symbol)
        saving.refuse_demo(symbol)
        if stored := store.manifest(symbol):
            profile = profile or stored.profile
            only_dates = not any(Timeframe.named(size).intraday for size in stored.series)
            zone = stored.timezone if profile != "stock" or stored.profile == "stock" else None
            zone = zone or (timezone if only_dates and profile == "plain" else None)
            return cls(store, symbol, profile, zone, guessed=False)
        described = symbol in map(str.upper, store.settings.instruments)
        guessed = profile is None and not described
        profile = profile or guess_profile(symbol)
        return cls(store, symbol, profile, timezone if profile == "plain" else None, guessed)

    @property
    def instrument(self) -> Instrument:
        return find_instrument(self.symbol, self.store.settings, self.profile, self.timezone)

    @property
    def sizes(self) -> list[Timeframe]:
        stored = self.store.manifest(self.symbol)
        return [Timeframe.named(size) for size in stored.series] if stored else []

    def add(
        self, incoming: Sequence[RawSeries], actions: FoundActions, log: ImportLog, *, replace: bool
    ) -> list[MergeResult]:
        with saving.writing(self.store, self.symbol):
            results = [
                merge(self._stored_for(series, log), series, self.instrument, log, replace)
                for series in incoming
            ]
            self.save([result.merged for result in results], actions)
        return results

    def stored(self, size: Timeframe) -> RawSeries | None:
        return self.store.series(self.symbol, size)

    def _stored_for(self, new: RawSeries, log: ImportLog) -> RawSeries | None:
        """The stored bars, without any copy of the new ones that was misread as UTC."""
        stored, manifest = self.stored(new.size), self.store.manifest(self.symbol)
        zone = self.instrument.timezone
        if not (stored and manifest) or manifest.profile != "plain" or manifest.timezone:
            return stored
        if zone == "UTC" or not new.size.intraday:
            return stored
        misread = _misread_as_utc(_every_bar(stored), _every_bar(new), zone)
        if not misread.any() or (stored.contracts is not None and not misread.all()):
            return stored
        log.notes.append(f"{counted(int(misread.sum()), 'stored bar')} moved from UTC to {zone}.")
        if misread.all():
            return None
        log.warnings.append(
            f"{counted(int((~misread).sum()), 'other stored bar')} may have been read as UTC too. "
            "If so, import their files again with --replace."
        )
        return changed(stored, bars=stored.bars[~misread], rolls=())

    @property
    def actions(self) -> CorporateActions:
        stored = self.store.manifest(self.symbol)
        return stored.actions if stored else CorporateActions()

    def save(self, series: Sequence[RawSeries], found: FoundActions) -> None:
        actions = self.actions
        for size, new in found:
            # Weekly and longer bars don't give the very ex-date, so what is on record stands.
            actions = actions.updated(new) if size <= DAILY else new.updated(actions)
        saving.save(self.store, self.symbol, series, self.profile, self.timezone, actions)


def _every_bar(series: RawSeries) -> pd.DataFrame:
    return series.bars if series.contracts is None else series.contracts


def merge(
    stored: RawSeries | None, new: RawSeries, instrument: Instrument, log: ImportLog, replace: bool
) -> MergeResult:
    if new.contracts is not None:
        new = _stitched(new, split_contracts(new.contracts), instrument)
    if stored is None:
        return MergeResult(new, new, 0)
    sources = tuple(dict.fromkeys([*stored.sources, *new.sources]))[-MAX_SOURCES:]
    merger = _Merger(new.size, instrument, log, replace)
    if stored.contracts is not None and new.contracts is not None:
        parts = split_contracts(stored.contracts)
        for name, part in split_contracts(new.contracts).items():
            parts[name] = merger.merge(parts[name], part) if name in parts else part
        merged = changed(_stitched(new, parts, instrument), sources=sources)
    elif stored.stitched or new.stitched:
        stitched, other = ("stored", "new") if stored.stitched else ("new", "stored")
        if not replace:
            raise BarbError(
                f"The {stitched} {new.size} bars of {instrument.symbol} are stitched from "
                f"contracts and the {other} ones are not, so their prices can't be mixed. Pass "
                f"--replace to discard the stored {new.size} bars, or use another --symbol."
            )
        log.notes.append(f"{counted(len(stored.bars), 'stored bar')} discarded (--replace).")
        return MergeResult(new, new, 0)
    else:
        bars = merger.merge(stored.bars, new.bars)
        rolls = _standing_rolls(stored, bars, instrument, log)
        merged = changed(stored, bars=bars, sources=sources, rolls=rolls, contracts=None)
    if merged.bars.equals(stored.bars) and not (stored.stitched or new.stitched):
        merged = stored
    return MergeResult(new, merged, len(stored.bars))


def _standing_rolls(
    stored: RawSeries, bars: pd.DataFrame, instrument: Instrument, log: ImportLog
) -> tuple[Roll, ...]:
    """The user's rolls whose jump is still in the bars. Adjusted ones must not be shifted again."""

    def jump(frame: pd.DataFrame, roll: Roll) -> float:
        at = frame.index.get_indexer(pd.Index([roll.time]))[0]
        return float(frame["open"].iloc[at] - frame["close"].iloc[at - 1]) if at > 0 else np.nan

    kept = tuple(r for r in stored.rolls if np.isclose(jump(stored.bars, r), jump(bars, r)))
    if gone := len(stored.rolls) - len(kept):
        log.warnings.append(
            f"{counted(gone, 'stored roll')} dropped, since the prices there have changed. "
            f"See `barb data rolls {instrument.symbol}`."
        )
    return kept


def _stitched(new: RawSeries, parts: dict[str, pd.DataFrame], instrument: Instrument) -> RawSeries:
    contracts = join_contracts(parts)
    bars, rolls = stitch(parts, instrument)
    return RawSeries(new.size, bars, new.sources, rolls, contracts)


@dataclass(frozen=True)
class _Merger:
    size: Timeframe
    instrument: Instrument
    log: ImportLog
    replace: bool

    def merge(self, stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        stored = self._without_shifted_repeats(stored, new)
        if len(stored) and _completes_last_bar(stored, new):
            self.log.repaired.add("stored while unfinished, now complete", 1)
            stored = stored.iloc[:-1]
        if stored.empty:
            return new
        old_times, new_times = nanos(stored.index), nanos(new.index)
        after = old_times.searchsorted(new_times).clip(max=len(stored) - 1)
        shared = old_times[after] == new_times
        clashes = self._straddling(stored, new) & ~shared
        clashes[shared] = differing(stored.iloc[after[shared]], new[shared])
        if clashes.any():
            return self._replaced(stored, new, clashes)
        # A stored bar may learn its volume, but is otherwise left exactly as it is.
        volume = stored["volume"].to_numpy(copy=True)
        known = volume[after[shared]]
        volume[after[shared]] = np.where(np.isnan(known), new["volume"].to_numpy()[shared], known)
        return pd.concat([stored.assign(volume=volume), new[~shared]]).sort_index()

    def _without_shifted_repeats(self, stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        """An import with the wrong zone or stamp leaves these same bars at other times."""
        repeats = _shifted_repeats(stored, new, self.size)
        if not repeats.any():
            return stored
        bars = counted(int(repeats.sum()), "stored bar")
        if self.replace:
            self.log.notes.append(f"{bars} moved to the new times (--replace).")
            return stored[~repeats]
        self.log.warnings.append(
            f"{bars} repeat the new ones at other times, as after an import with another --tz or "
            "--stamp. Import again with --replace to keep only the new ones."
        )
        return stored

    def _straddling(self, stored: pd.DataFrame, new: pd.DataFrame) -> Flags:
        """New bars that open well inside a stored bar, or run into one: another grid."""
        reach = pd.Timedelta(seconds=self.size.seconds * 0.8)
        near: Flags = stored.index.get_indexer(new.index, "nearest", tolerance=reach) >= 0
        inside = (new.index > stored.index[0]) & (new.index < stored.index[-1])
        near &= inside
        return near

    def _replaced(self, stored: pd.DataFrame, new: pd.DataFrame, clashes: Flags) -> pd.DataFrame:
        symbol = self.instrument.symbol
        if not self.replace:
            time = new.index[int(clashes.argmax())]
            raise BarbError(
                f"{counted(int(clashes.sum()), 'bar')} would contradict the stored {self.size} "
                f"bars of {symbol} (first: {stamp_text(time, self.instrument)}, "
                f"{_difference(stored, new, time)}). Check the symbol, --tz and --stamp, or pass "
                "--replace to overwrite the stored bars over the span of the new ones."
            )
        outside = (stored.index < new.index[0]) | (stored.index > new.index[-1])
        self.log.notes.append(
            f"{counted(int((~outside).sum()), 'stored bar')} overwritten (--replace)."
        )
        if outside.any():
            self.log.warnings.append(
                f"{counted(int(outside.sum()), 'stored bar')} outside the new span kept. If they "
                f"are wrong too, run `barb data remove {symbol}` and start again."
            )
        return pd.concat([stored[outside], new]).sort_index()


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
