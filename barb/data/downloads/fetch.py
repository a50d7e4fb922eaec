"""`barb data fetch`: asks a service for what the store lacks, and adds it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from datetime import datetime

import numpy as np
import pandas as pd

from barb.data import saving
from barb.data.cleaning import clean_series, differing
from barb.data.downloads import databento
from barb.data.downloads.download import Download, DownloadRequest, Throttled, interval_size
from barb.data.import_log import ImportLog, Progress, quoted
from barb.data.merging import Destination, MergeResult, merge
from barb.data.report import write_report
from barb.errors import BarbError
from barb.market.dividends import divided, find_actions, is_nearer_to_split
from barb.market.instruments import BUILT_IN, Instrument, normalize_symbol
from barb.market.series import RawSeries, trading_days
from barb.market.store import Store
from barb.market.timeframes import DAILY, Timeframe

_SERVICES = ("yahoo:", "binance:", "databento:")
_OVERLAP_BARS = 5  # fetched again, to see that the stored bars and the new ones belong together
_REVISION = 0.005  # a service may later correct its prices by this share


@dataclass(frozen=True)
class Wanted:
    ticker: str
    source: str
    interval: str | None
    symbol: str | None


def fetch_each(
    store: Store,
    wanted: Sequence[Wanted],
    *,
    buyer: databento.Buyer,
    since: datetime | None,
    replace: bool,
    progress: Progress,
) -> tuple[list[str], list[str]]:
    """The reports, and the failures. Only a service that wants a pause stops the rest."""
    reports, failures = [], []
    throttling: set[str] = set()
    for place, one in enumerate(wanted):

        def advance(done: int, total: int, before: int = place) -> None:
            progress(before * total + done, len(wanted) * total)

        if one.source in throttling:
            failures.append(
                f"{one.ticker}: not asked for, since {one.source.title()} wants a pause."
            )
            continue
        try:
            if one.source == "databento":
                report, error = _buy(store, one, since, buyer, advance, replace=replace), None
            else:
                report, error = _fetch(store, one, since, advance, replace=replace)
            reports.append(report)
        except BarbError as failure:
            error = failure
            failures.append(f"{one.ticker}: {failure}" if wanted[1:] else str(failure))
        if isinstance(error, Throttled):
            throttling.add(one.source)
    return reports, failures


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


def _buy(
    store: Store,
    wanted: Wanted,
    since: datetime | None,
    buyer: databento.Buyer,
    progress: Progress,
    *,
    replace: bool,
) -> str:
    root = wanted.ticker.strip().upper().removesuffix("=F")
    if not re.fullmatch(r"[A-Z0-9]{1,4}", root):
        raise BarbError(f"{quoted(root)} is no future's root. Try NQ, ES or CL.")
    if wanted.interval not in (None, "1m"):
        raise BarbError("Databento's bars are fetched as 1m, from which Barb makes longer ones.")
    symbol = normalize_symbol(wanted.symbol or root)
    saving.refuse_demo(symbol)
    if (stored := store.manifest(symbol)) and stored.profile not in ("futures", "plain"):
        raise BarbError(f"{symbol} is stored as no future. Pass --symbol to use another name.")
    start = _utc(since) if since else None
    return databento.fetch(store, root, symbol, start, buyer, progress, replace=replace)


def _fetch(
    store: Store, wanted: Wanted, since: datetime | None, progress: Progress, *, replace: bool
) -> tuple[str, BarbError | None]:
    """The report, and why the download stopped early, if it did."""
    source = wanted.source
    ticker = wanted.ticker.strip().upper()
    if not re.fullmatch(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,23}|[A-Z0-9]{2,12}/[A-Z]{3,6}", ticker):
        raise BarbError(f"{quoted(ticker)} can't be a ticker. Try AAPL, NQ=F, EURUSD=X or BTCUSDT.")
    symbol_for, download = _service(source)
    symbol = normalize_symbol(wanted.symbol or symbol_for(ticker))
    saving.refuse_demo(symbol)
    interval = wanted.interval or ("1m" if source == "binance" else "1d")
    size, now, log = interval_size(interval), _now(), ImportLog()
    ends = _stored_ends(store, symbol)
    start = _utc(since) if since else None
    if start is None and size in ends and not replace:
        start = ends[size] - pd.Timedelta(seconds=_OVERLAP_BARS * size.seconds)
    if start is not None and start >= now:
        raise BarbError(f"There can be no bars since {start:%Y-%m-%d} yet.")
    result = download(
        DownloadRequest(ticker, interval, start, _actions_since(store, symbol), now, progress, log)
    )
    bars = result.bars
    if start is not None:
        bars = bars[pd.to_datetime(bars.index, utc=True) >= start]
    up_to_date = f"{symbol} is up to date: {source.title()} has no new {size} bars."
    if bars.empty:
        if size in ends and not result.stopped:
            return up_to_date, None
        raise result.stopped or BarbError(f"{source.title()} has no {size} bars for {ticker}.")
    destination = _destination(store, symbol, ticker, result, log)
    bars = _on_latest_shares(bars, result.days, destination.instrument, log)
    incoming = clean_series(size, bars.rename_axis("time"), (f"{source}:{ticker}",), log)
    before = store.manifest(symbol)
    merge_result = _add(destination, incoming, result, log, replace=replace)
    if store.manifest(symbol) == before and not result.stopped:
        return up_to_date, None
    if result.stopped:
        log.warnings.append(f"Stopped early; the next fetch goes on from here. {result.stopped}")
    return write_report("Fetched", destination, [merge_result], log), result.stopped


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _utc(time: datetime) -> pd.Timestamp:
    return pd.to_datetime(time, utc=True)


def _service(source: str) -> tuple[Callable[[str], str], Callable[[DownloadRequest], Download]]:
    if source == "binance":
        from barb.data.downloads import binance

        return binance.symbol_for, binance.download
    from barb.data.downloads import yahoo  # yfinance takes a while to load

    return yahoo.symbol_for, yahoo.download


def _stored_ends(store: Store, symbol: str) -> dict[Timeframe, pd.Timestamp]:
    manifest = store.manifest(symbol)
    entries = manifest.series if manifest else {}
    return {Timeframe.named(size): _utc(entry.last) for size, entry in entries.items()}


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
) -> MergeResult:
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
        merge_result = merge(stored, new, instrument, log, replace=replace)
        destination.save([*(series | {new.size: merge_result.merged}).values()], actions)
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
