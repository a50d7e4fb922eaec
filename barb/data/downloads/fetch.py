"""`barb data fetch`: asks a service for what the store lacks, and adds it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from datetime import datetime
from importlib import import_module

import numpy as np
import pandas as pd

from barb.data import saving
from barb.data.cleaning import clean_series, differing
from barb.data.downloads import databento
from barb.data.downloads.download import Download, DownloadRequest, Throttled, interval_size
from barb.data.import_log import ImportLog, Progress, quoted
from barb.data.merging import Merger
from barb.data.report import Merged, write_report
from barb.data.saving import Destination, RawSeries
from barb.errors import BarbError
from barb.market.dividends import divided, find_actions, is_nearer_to_split
from barb.market.frames import trading_days
from barb.market.instruments import BUILT_IN, Instrument, normalize_symbol
from barb.market.store import Store
from barb.market.timeframes import DAILY

_SERVICES = ("yahoo:", "binance:", "databento:")
_OVERLAP_BARS = 5  # fetched again, to see that the stored bars and the new ones belong together
_REVISION = 0.005  # a service may later correct its prices by this share


@dataclass(frozen=True)
class Wanted:
    ticker: str
    source: str
    interval: str | None
    symbol: str | None


def downloaded(store: Store, only: str | None = None) -> tuple[list[Wanted], list[str]]:
    """Each stored series that came from a service, and the symbols that can't be read."""
    wanted, failures = [], []
    for symbol in [normalize_symbol(only)] if only else store.symbols():
        try:
            extents = store.describe(symbol).extents
        except BarbError as error:
            failures.append(f"{symbol}: {error}")
            continue
        for extent in extents:
            services = [name for name in extent.sources if name.startswith(_SERVICES)]
            if services:
                source, _, ticker = services[-1].partition(":")
                interval = str(extent.size) if extent.size.intraday else "1d"
                wanted.append(Wanted(ticker, source, interval, symbol))
    if only and not (wanted or failures):
        raise BarbError(
            f"{symbol} was not downloaded, so there is no service to ask. Import a newer file."
        )
    return wanted, failures


@dataclass(frozen=True)
class Fetcher:
    store: Store
    since: datetime | None  # in UTC
    replace: bool
    buyer: databento.Buyer

    def fetch_each(
        self, wanted: Sequence[Wanted], progress: Progress
    ) -> tuple[list[str], list[str]]:
        """The reports, and the failures. Only a service that wants a pause stops the rest."""
        reports, failures, throttling = [], [], set[str]()
        for place, one in enumerate(wanted):

            def advance(done: int, total: int, before: int = place) -> None:
                progress(before * total + done, len(wanted) * total)

            try:
                if one.source in throttling:
                    raise BarbError(f"not asked for, since {one.source.title()} wants a pause.")
                if one.source == "databento":
                    report, error = self._buy(one, advance), None
                else:
                    report, error = self._download(one, advance)
                reports.append(report)
            except BarbError as failure:
                error = failure
                failures.append(f"{one.ticker}: {failure}" if wanted[1:] else str(failure))
            if isinstance(error, Throttled):
                throttling.add(one.source)
        return reports, failures

    def _start(self) -> pd.Timestamp | None:
        if self.since and self.since >= _now():
            raise BarbError(f"There can be no bars since {self.since:%Y-%m-%d} yet.")
        return pd.Timestamp(self.since) if self.since else None

    def _buy(self, wanted: Wanted, progress: Progress) -> str:
        root = wanted.ticker.strip().upper().removesuffix("=F")
        if not re.fullmatch(r"[A-Z0-9]{1,4}", root):
            raise BarbError(f"{quoted(root)} is not a future's symbol, such as NQ, ES or CL.")
        if wanted.interval not in (None, "1m"):
            raise BarbError(
                "Databento's bars are fetched as 1m, from which Barb makes longer ones."
            )
        symbol = normalize_symbol(wanted.symbol or root)
        saving.own_symbol(symbol)
        if (stored := self.store.manifest(symbol)) and stored.profile not in ("futures", "plain"):
            raise BarbError(f"The stored {symbol} is not a future. Pass --symbol for another name.")
        purchase = databento.Purchase(root, self._start(), self.buyer, progress)
        return purchase.add_to(self.store, symbol, replace=self.replace)

    def _download(self, wanted: Wanted, progress: Progress) -> tuple[str, BarbError | None]:
        """The report, and why the download stopped early, if it did."""
        store, source, ticker = self.store, wanted.source, wanted.ticker.strip().upper()
        if not re.fullmatch(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,23}|[A-Z0-9]{2,12}/[A-Z]{3,6}", ticker):
            raise BarbError(
                f"{quoted(ticker)} can't be a ticker. Try AAPL, NQ=F, EURUSD=X or BTCUSDT."
            )
        service = import_module(f"barb.data.downloads.{source}")  # yfinance takes a while to load
        symbol = normalize_symbol(wanted.symbol or service.symbol_for(ticker))
        saving.own_symbol(symbol)
        interval = wanted.interval or ("1m" if source == "binance" else "1d")
        size, start, log = interval_size(interval), self._start(), ImportLog()
        before = store.manifest(symbol)
        stored = before and before.series.get(str(size))
        if start is None and stored and not self.replace:
            overlap = pd.Timedelta(seconds=_OVERLAP_BARS * size.seconds)
            start = pd.to_datetime(stored.last, utc=True) - overlap
        actions_since = _actions_since(store, symbol)
        result: Download = service.download(
            DownloadRequest(ticker, interval, start, actions_since, _now(), progress, log)
        )
        bars = result.bars
        if start is not None:
            bars = bars[pd.to_datetime(bars.index, utc=True) >= start]
        up_to_date = f"{symbol} is up to date: {source.title()} has no new {size} bars."
        if bars.empty:
            if stored and not result.stopped:
                return up_to_date, None
            raise result.stopped or BarbError(f"{source.title()} has no {size} bars for {ticker}.")
        destination = _destination(store, symbol, ticker, result, log)
        bars = _on_latest_shares(bars, result.days, destination.instrument, log)
        incoming = clean_series(size, bars.rename_axis("time"), (f"{source}:{ticker}",), log)
        merged = _add(destination, incoming, result, log, replace=self.replace)
        if result.stopped:
            log.warnings.append(
                f"Stopped early; the next fetch goes on from here. {result.stopped}"
            )
        elif store.manifest(symbol) == before:
            return up_to_date, None
        return write_report("Fetched", destination, [merged], log), result.stopped


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _actions_since(store: Store, symbol: str) -> pd.Timestamp | None:
    """The earliest end among the stored bar sizes, or the first day that lacks its dividends."""
    if not (manifest := store.manifest(symbol)):
        return None
    stored = store.describe(symbol)
    since = min(extent.last_day for extent in stored.extents)
    if stored.instrument.has_shares:
        since = manifest.actions.first_uncovered(stored.first_day, since) or since
    return pd.Timestamp(since, tz="UTC")


def _destination(
    store: Store, symbol: str, ticker: str, result: Download, log: ImportLog
) -> Destination:
    """Where the bars go. A stock is never added to a future of its name, such as CL."""
    stored = store.manifest(symbol)
    if stored and stored.profile not in (result.profile, "plain"):
        raise BarbError(
            f"{symbol} is stored with the {stored.profile} profile, but {ticker} needs the "
            f"{result.profile} profile. Pass --symbol to store it under another name."
        )
    if symbol in BUILT_IN and result.profile != "futures":
        log.notes.append(f"This is not the {BUILT_IN[symbol].name} future, which is {symbol}=F.")
    if result.profile == "futures":
        log.notes.append("Yahoo doesn't adjust for rolls, so a few gaps a year are false.")
    return Destination.find(store, symbol, None if stored else result.profile, result.timezone)


def _add(
    destination: Destination, new: RawSeries, result: Download, log: ImportLog, *, replace: bool
) -> Merged:
    instrument = destination.instrument
    with saving.writing(destination.store, destination.symbol):
        series = {}
        days, actions = result.days, []
        if days is not None and instrument.has_shares:
            actions = [(DAILY, find_actions(days, DAILY, yahoo=True))]
        if days is not None and (days["split"] > 0).any():
            for size in destination.sizes:
                old = destination.stored(size)
                # Another vendor's bars are touched only when these are about to join them.
                if old and not old.stitched and (size == new.size or new.sources[0] in old.sources):
                    bars = _on_latest_shares(old.bars, days, instrument, log)
                    series[size] = changed(old, bars=bars)
        stored = series.get(new.size) or destination.stored(new.size)
        if stored and not replace and new.sources[0] in stored.sources:
            stored, new = _reconciled(stored, new, log)
        merge_result = Merger(destination, log, replace).merge(stored, new)
        destination.save([*(series | {new.size: merge_result.whole}).values()], actions)
    return merge_result


def _reconciled(stored: RawSeries, new: RawSeries, log: ImportLog) -> tuple[RawSeries, RawSeries]:
    """Where a service has only touched up bars that it gave before, the stored ones stand.

    The last is the exception: its first version is often provisional.
    """
    old, fresh = stored.bars, new.bars
    shared = fresh.index.intersection(old.index)
    settled = shared[:-1] if len(shared) > 1 else shared
    if not (fresh["close"][settled] / old["close"][settled] - 1).abs().median() < _REVISION:
        return stored, new
    last = old.index[-1:]
    if last[0] in shared and differing(old.loc[last], fresh.loc[last])[0]:
        log.repaired.add("revised by the service since the last fetch", 1)
        old = pd.concat([old.iloc[:-1], fresh.loc[last].fillna(old.loc[last])])
    fresh = pd.concat([old.loc[shared], fresh.drop(shared)]).sort_index()
    return changed(stored, bars=old), changed(new, bars=fresh)


def _on_latest_shares(
    bars: pd.DataFrame, days: pd.DataFrame | None, instrument: Instrument, log: ImportLog
) -> pd.DataFrame:
    """Puts bars from before a split on the share count that Yahoo quotes today, and only once."""
    if days is None:
        return bars
    dates, closes = trading_days(bars.index, instrument), days["close"].dropna()
    splits = days["split"][days["split"] > 0][::-1]
    for day, ratio in zip(splits.index, splits, strict=True):
        before = np.asarray(dates < day)
        known = np.flatnonzero(before & dates.isin(closes.index))
        if len(known) and is_nearer_to_split(
            bars["close"].iloc[known[-1]] / closes[dates[known[-1]]], ratio
        ):
            bars = divided(bars, np.where(before, ratio, 1))
            log.notes.append(f"Earlier bars adjusted for the {ratio:g}:1 split of {day:%Y-%m-%d}.")
    return bars
