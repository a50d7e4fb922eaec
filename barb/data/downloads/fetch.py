"""`barb data fetch`: asks a service for what the store lacks, and adds it."""

import re
from collections.abc import Sequence
from dataclasses import replace as changed
from datetime import datetime
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.data.commands import DataContext
from barb.data.downloads import databento
from barb.data.downloads.download import Download, DownloadRequest, Throttled
from barb.data.import_log import ImportLog, quoted
from barb.data.merging import Merger
from barb.data.report import write_report
from barb.data.saving import own_symbol, writing
from barb.data.series import RawSeries, clean_series, differing
from barb.errors import BarbError
from barb.market.bars import PRICES
from barb.market.dividends import find_actions, is_nearer_to_split
from barb.market.frames import trading_days
from barb.market.instruments import BUILT_IN, Instrument, normalize_symbol
from barb.market.timeframes import DAILY

_SERVICES = ("yahoo:", "binance:", "databento:")
_TICKER = re.compile(r"\^?[A-Z0-9][A-Z0-9.=&-]{0,23}|[A-Z0-9]{2,12}/[A-Z]{3,6}")
_OVERLAP_BARS = 5  # fetched again, to see that the stored bars and the new ones belong together
_REVISION = 0.005  # a service may later correct its prices by this share


class _Wanted(NamedTuple):
    source: str
    ticker: str
    interval: str
    symbol: str | None


def fetch(
    context: DataContext,
    tickers: Sequence[str],
    *,
    source: str,
    interval: str | None,
    symbol: str | None,
    since: datetime | None,
    max_cost: float | None,
    replace: bool,
) -> str:
    """These tickers, or with none all that was downloaded before.

    A failure is put in the context. Only a service that wants a pause stops the rest.
    """
    start = pd.Timestamp(since, tz="UTC") if since else None
    if start and start >= _now():
        raise BarbError(f"There can be no bars since {start:%Y-%m-%d} yet.")
    usual = "1d" if source == "yahoo" else "1m"
    wanted = [_Wanted(source, each, interval or usual, symbol) for each in dict.fromkeys(tickers)]
    wanted = wanted or [w for w in _downloaded(context, symbol) if interval in (None, w.interval)]
    buyer = databento.Buyer(max_cost, context.confirm, context.ask_for_key)
    reports, throttling = [], set[str]()
    for place, one in enumerate(wanted):

        def advance(done: int, total: int, before: int = place) -> None:
            context.progress(before * total + done, len(wanted) * total)

        try:
            if one.source in throttling:
                raise BarbError(f"not asked for, since {one.source.title()} wants a pause.")
            ticker = one.ticker.strip().upper()
            if not _TICKER.fullmatch(ticker):
                raise BarbError(
                    f"{quoted(ticker)} can't be a ticker. Try AAPL, NQ=F, EURUSD=X or BTCUSDT."
                )
            service = import_module(f"barb.data.downloads.{one.source}")  # yfinance loads slowly
            store, name = context.store, own_symbol(one.symbol or service.symbol_for(ticker))
            request = DownloadRequest(
                store, name, one.source, ticker, one.interval, start, replace, _now(), advance
            )
            if service is databento:
                report, error = databento.buy(request, buyer), None
            else:
                request = _after_stored(request)
                result: Download = service.download(request)
                report, error = _add(request, result), result.stopped
            reports.append(report)
        except BarbError as failure:
            error = failure
            context.failures.append(f"{one.ticker}: {failure}" if wanted[1:] else str(failure))
        if isinstance(error, Throttled):
            throttling.add(one.source)
    if not reports:
        raise BarbError("\n".join(context.failures) or "Nothing like that has been downloaded yet.")
    return "\n".join([*reports, *(f"Failed: {failure}" for failure in context.failures)])


def _now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")


def _downloaded(context: DataContext, only: str | None) -> list[_Wanted]:
    """Each stored series that came from a service."""
    wanted = []
    for symbol in [normalize_symbol(only)] if only else context.store.symbols():
        try:
            extents = context.store.describe(symbol).extents
        except BarbError as error:
            context.failures.append(f"{symbol}: {error}")
            continue
        for extent in extents:
            if services := [name for name in extent.sources if name.startswith(_SERVICES)]:
                source, _, ticker = services[-1].partition(":")
                size = str(extent.size) if extent.size.intraday else "1d"
                wanted.append(_Wanted(source, ticker, size, symbol))
    if only and not (wanted or context.failures):
        raise BarbError(
            f"{symbol} was not downloaded, so there is no service to ask. Import a newer file."
        )
    return wanted


def _after_stored(request: DownloadRequest) -> DownloadRequest:
    """Unless it is told otherwise, a download starts just before the stored bars end."""
    manifest = request.store.manifest(request.symbol)
    stored = manifest and manifest.series.get(str(request.size))
    if request.start or request.replace or not stored:
        return request
    overlap = pd.Timedelta(seconds=_OVERLAP_BARS * request.size.seconds)
    return changed(request, start=pd.to_datetime(stored.last, utc=True) - overlap)


def _add(request: DownloadRequest, result: Download) -> str:
    """Stores what a service gave, and returns the report."""
    store, symbol, size, log = request.store, request.symbol, request.size, request.log
    bars, days, service = result.bars, result.days, request.source.title()
    if request.start:
        bars = bars[pd.to_datetime(bars.index, utc=True) >= request.start]
    before = store.manifest(symbol)
    up_to_date = f"{symbol} is up to date: {service} has no new {size} bars."
    if bars.empty:
        if before and str(size) in before.series and not result.stopped:
            return up_to_date
        raise result.stopped or BarbError(f"{service} has no {size} bars for {request.ticker}.")
    destination = request.destination(result.profile, result.timezone)
    instrument, source = destination.instrument, f"{request.source}:{request.ticker}"
    if result.profile == "futures":
        log.notes.append("Yahoo doesn't adjust for rolls, so a few gaps a year are false.")
    elif symbol in BUILT_IN:
        log.notes.append(f"This is not the {BUILT_IN[symbol].name} future, which is {symbol}=F.")
    bars = _on_latest_shares(bars, days, instrument, log)
    new = clean_series(size, bars.rename_axis("time"), (source,), instrument, log)
    actions, series = [], {}
    if days is not None and instrument.has_shares:
        actions = [(DAILY, find_actions(days, DAILY, yahoo=True))]
    has_split = days is not None and (days["split"] > 0).any()
    with writing(store, symbol):
        for each in destination.sizes if has_split else []:
            old = destination.stored(each)
            # Another vendor's bars are touched only when these are about to join them.
            if old and not old.stitched and (each == size or source in old.sources):
                series[each] = changed(old, bars=_on_latest_shares(old.bars, days, instrument, log))
        stored = series.pop(size, None) or destination.stored(size)
        if stored and not request.replace and source in stored.sources:
            stored, new = _reconciled(stored, new, log)
        merged = Merger(destination, log, request.replace).merge(stored, new)
        destination.save([*series.values(), merged.whole], actions)
    if result.stopped:
        log.warnings.append(f"Stopped early; the next fetch goes on from here. {result.stopped}")
    elif destination.manifest == before:
        return up_to_date
    return write_report("Fetched", destination, [merged], log)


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
            ratios = np.where(before, ratio, 1)
            prices = {name: (bars[name] / ratios).round(10) for name in PRICES}
            bars = bars.assign(**prices, volume=bars["volume"] * ratios)
            log.notes.append(f"Earlier bars adjusted for the {ratio:g}:1 split of {day:%Y-%m-%d}.")
    return bars
