"""Reads the user's bars: a folder for each symbol, with a manifest and Parquet files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np
import pandas as pd

from barb.errors import BarbError, did_you_mean
from barb.folders import data_folder
from barb.market import store_files as files
from barb.market.bars import Bars, day_number
from barb.market.calendar import Calendar
from barb.market.demo import DEMO_BARS, DEMO_REVISION, FIRST_DAY, LAST_DAY, demo_market
from barb.market.dividends import CorporateActions
from barb.market.frames import local_times, trading_days
from barb.market.instruments import (
    BUILT_IN,
    DEMO,
    Instrument,
    find_instrument,
    normalize_symbol,
    saved_costs,
)
from barb.market.market import History, Market
from barb.market.quality import cleaned, find_flaws
from barb.market.rolls import can_find_rolls, find_rolls
from barb.market.store_files import Manifest, StoredSeries
from barb.market.timeframes import MINUTE, Timeframe
from barb.settings import Settings, load_settings

_MOST_LISTED = 30


@dataclass(frozen=True)
class Extent:
    """The count, range and sources of the stored bars of one size."""

    size: Timeframe
    bars: int
    first_day: date
    last_day: date
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    instrument: Instrument
    extents: tuple[Extent, ...]  # finest first
    revision: str

    @property
    def bar_sizes(self) -> list[str]:
        return [str(extent.size) for extent in self.extents]

    @property
    def first_day(self) -> date:
        return min(extent.first_day for extent in self.extents)

    @property
    def last_day(self) -> date:
        return max(extent.last_day for extent in self.extents)


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = data_folder() / "bars"

    def symbols(self) -> list[str]:
        """The user's symbols in alphabetical order, then DEMO. The first is the default."""
        return [*files.stored_symbols(self.folder), DEMO]

    def describe(self, symbol: str) -> Description:
        """What is stored for a symbol, without reading its bars."""
        symbol = normalize_symbol(symbol)
        if symbol == DEMO:
            extent = Extent(MINUTE, DEMO_BARS, FIRST_DAY, LAST_DAY)
            return Description(BUILT_IN[DEMO], (extent,), DEMO_REVISION)
        return self._describe(symbol, self._required_manifest(symbol))

    def revision(self, symbol: str) -> str:
        """Changes whenever `load` would give other bars, or a session other days."""
        return self.describe(symbol).revision

    def load(self, symbol: str, *, estimate_rolls: bool = True) -> Market:
        """Without `estimate_rolls`, prices are shifted only by the gaps that are stored."""
        symbol = normalize_symbol(symbol)
        if symbol == DEMO:
            demo, costs = demo_market(), saved_costs(self.settings)
            with_costs = replace(demo.instrument, saved_costs=costs)
            return demo.holding(demo.histories, with_costs) if costs else demo
        while True:
            manifest = self._required_manifest(symbol)
            try:
                return self._market(symbol, manifest, estimate_rolls)
            except BarbError:
                # Readers take no lock, so a writer may just have cleared these files away.
                if self.manifest(symbol) == manifest:
                    raise

    def manifest(self, symbol: str) -> Manifest | None:
        return files.read_manifest(self.folder / symbol)

    def _required_manifest(self, symbol: str) -> Manifest:
        if manifest := self.manifest(symbol):
            return manifest
        raise self.unknown(symbol)

    def unknown(self, symbol: str) -> BarbError:
        known = self.symbols()
        listed = ", ".join(known) if len(known) <= _MOST_LISTED else f"{len(known):,} symbols"
        return BarbError(
            f"No bars are stored for {symbol}.{did_you_mean(symbol, known)} "
            f"Stored: {listed}. Add more with `barb data import` or `barb data fetch`."
        )

    def _describe(self, symbol: str, manifest: Manifest) -> Description:
        instrument = find_instrument(symbol, self.settings, manifest.profile, manifest.timezone)
        extents = []
        for size, entry in _by_size(manifest.series):
            first, last = (_trading_day(end, instrument) for end in (entry.first, entry.last))
            extents.append(Extent(size, entry.count, first, last, entry.sources))
        # Saved cards hold the revision, so this text must stay the same for the same bars.
        rolled = any(entry.rolls for entry in manifest.series.values())
        content = [(entry.bars, entry.rolls) for _, entry in _by_size(manifest.series)]
        state = repr((content, instrument, rolled and self.settings.adjust_rolls))
        cleared = [size for size, entry in manifest.series.items() if entry.ignore_likely_rolls]
        if can_find_rolls(instrument) and (cleared or not self.settings.adjust_rolls):
            state += f" without likely rolls {self.settings.adjust_rolls and cleared}"
        calendar = Calendar(instrument)
        if calendar.drops_holidays and any(_spans_a_holiday(e, calendar) for e in extents):
            state += " without holidays"
        if manifest.actions.covers or manifest.actions.splits:
            state += manifest.actions.model_dump_json()
        revision = hashlib.sha256(state.encode()).hexdigest()[:12]
        return Description(instrument, tuple(extents), revision)

    def _market(self, symbol: str, manifest: Manifest, estimate_rolls: bool) -> Market:
        description = self._describe(symbol, manifest)
        instrument = description.instrument
        histories: list[History] = []
        actions = manifest.actions if instrument.has_shares else CorporateActions()
        splits, adjust = actions.splits, self.settings.adjust_rolls
        # The bars that end last show whether the others hold a split that came after them.
        by_end = sorted(_by_size(manifest.series), key=lambda e: -pd.Timestamp(e[1].last).value)
        for size, entry in by_end:
            longer = [history.bars for history in histories]
            bars, repairs = cleaned(self._read(instrument, size, entry), instrument, splits, longer)
            caveats, named = [*find_flaws(bars, instrument), *repairs], entry.contracts is not None
            rolls = find_rolls(bars, instrument, entry.rolls, named=named)
            estimate = estimate_rolls and (named or not entry.ignore_likely_rolls)
            closed = [roll for roll in rolls if adjust and (estimate or not roll.estimated)]
            history = History.adjusted(
                bars, instrument, rolls, closed, splits, caveats, named=named, in_place=True
            )
            histories.append(history)
        return Market(instrument, histories, description.revision, actions)

    def _read(self, instrument: Instrument, size: Timeframe, entry: StoredSeries) -> Bars:
        times, columns = files.read_bars(self.folder / instrument.symbol / entry.bars)
        return Bars.of(local_times(times, instrument), columns, size, instrument.hours.day_start)


def load_market(symbol: str) -> Market:
    """The bars stored for a symbol, as the user's settings have them; or the synthetic DEMO."""
    return Store(load_settings()).load(symbol)


def _trading_day(stamp: datetime, instrument: Instrument) -> date:
    if stamp.tzinfo is None:
        return stamp.date()
    return trading_days(pd.DatetimeIndex([stamp]), instrument)[0].date()


def _spans_a_holiday(extent: Extent, calendar: Calendar) -> bool:
    days = np.arange(day_number(extent.first_day), day_number(extent.last_day) + 1)
    return extent.size.intraday and bool(calendar.is_holiday(days).any())


def _by_size(entries: Mapping[str, StoredSeries]) -> list[tuple[Timeframe, StoredSeries]]:
    return [(Timeframe.named(name), entries[name]) for name in sorted(entries, key=Timeframe.named)]
