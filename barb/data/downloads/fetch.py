"""`barb data fetch`: asks a service for what the store lacks, and adds it."""

import re
from collections.abc import Callable
from dataclasses import replace as changed
from datetime import datetime

import pandas as pd

from barb.data import saving
from barb.data.cleaning import clean_series
from barb.data.downloads.download import Download, Order, interval_size
from barb.data.downloads.splits import adjust_for_splits
from barb.data.import_log import ImportLog, Progress, quoted
from barb.data.merging import Destination, Outcome, merge
from barb.data.report import write_report
from barb.errors import BarbError
from barb.market.instruments import BUILT_IN, normalize_symbol
from barb.market.series import Series
from barb.market.store import Store
from barb.market.timeframes import Timeframe

_OVERLAP_BARS = 5  # fetched again, to see that the stored bars and the new ones belong together
_REVISION = 0.005  # a service may later correct its prices by this share


def fetch(
    store: Store,
    ticker: str,
    *,
    source: str,
    interval: str | None,
    symbol: str | None,
    since: datetime | None,
    replace: bool,
    progress: Progress,
) -> str:
    ticker = ticker.strip().upper()
    if not re.fullmatch(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,23}|[A-Z0-9]{2,12}/[A-Z]{3,6}", ticker):
        raise BarbError(f"{quoted(ticker)} can't be a ticker. Try AAPL, NQ=F, EURUSD=X or BTCUSDT.")
    symbol_for, download = _service(source)
    symbol = normalize_symbol(symbol or symbol_for(ticker))
    saving.refuse_demo(symbol)
    interval = interval or ("1m" if source == "binance" else "1d")
    size, now, log = interval_size(interval), _now(), ImportLog()
    ends = _stored_ends(store, symbol)
    start = _utc(since) if since else None
    if start is None and size in ends and not replace:
        start = ends[size] - pd.Timedelta(seconds=_OVERLAP_BARS * size.seconds)
    if start is not None and start >= now:
        raise BarbError(f"There can be no bars since {start:%Y-%m-%d} yet.")
    oldest_end = min(ends.values(), default=None)
    result = download(Order(ticker, interval, start, oldest_end, now, progress, log))
    bars = result.bars
    if start is not None:
        bars = bars[pd.to_datetime(bars.index, utc=True) >= start]
    up_to_date = f"{symbol} is up to date: {source.title()} has no new {size} bars."
    if bars.empty:
        if size in ends and not result.stopped:
            return up_to_date
        raise result.stopped or BarbError(f"{source.title()} has no {size} bars for {ticker}.")
    destination = _destination(store, symbol, ticker, result, log)
    bars = adjust_for_splits(bars, result.days, destination.instrument.timezone, log)
    incoming = clean_series(size, bars.rename_axis("time"), (f"{source}:{ticker}",), log)
    before = store.manifest(symbol)
    outcome = _add(destination, incoming, result, log, replace=replace)
    if store.manifest(symbol) == before and not result.stopped:
        return up_to_date
    if result.stopped:
        log.warnings.append(f"Stopped early; the next fetch goes on from here. {result.stopped}")
    return write_report("Fetched", destination, [outcome], log)


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _utc(time: datetime) -> pd.Timestamp:
    return pd.to_datetime(time, utc=True)


def _service(source: str) -> tuple[Callable[[str], str], Callable[[Order], Download]]:
    if source == "binance":
        from barb.data.downloads import binance

        return binance.symbol_for, binance.download
    from barb.data.downloads import yahoo  # yfinance takes a while to load

    return yahoo.symbol_for, yahoo.download


def _stored_ends(store: Store, symbol: str) -> dict[Timeframe, pd.Timestamp]:
    manifest = store.manifest(symbol)
    entries = manifest.series if manifest else {}
    return {Timeframe.named(size): _utc(entry.last) for size, entry in entries.items()}


def _destination(
    store: Store, symbol: str, ticker: str, result: Download, log: ImportLog
) -> Destination:
    """Colgate's CL must not pass for crude oil, nor be added to it."""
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
    destination: Destination, new: Series, result: Download, log: ImportLog, *, replace: bool
) -> Outcome:
    instrument = destination.instrument
    with saving.writing(destination.store, destination.symbol):
        series = {}
        if (result.days["split"] > 0).any():
            for size in _stored_ends(destination.store, destination.symbol):
                old = destination.stored(size)
                # Another vendor's bars are touched only when these are about to join them.
                if old and not old.stitched and (size == new.size or new.sources[0] in old.sources):
                    bars = adjust_for_splits(old.bars, result.days, instrument.timezone, log)
                    series[size] = changed(old, bars=bars)
        stored = series.get(new.size) or destination.stored(new.size)
        if stored and not replace and new.sources[0] in stored.sources:
            new = changed(new, bars=_without_revisions(new.bars, stored.bars))
        outcome = merge(stored, new, instrument, log, replace=replace)
        destination.save([*(series | {new.size: outcome.merged}).values()])
    return outcome


def _without_revisions(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Where a service has only touched up bars that it gave before, the stored ones stand."""
    shared = new.index.intersection(stored.index)
    if (new["close"][shared] / stored["close"][shared] - 1).abs().median() < _REVISION:
        return pd.concat([stored.loc[shared], new.drop(shared)]).sort_index()
    return new
