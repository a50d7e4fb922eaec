"""Yahoo Finance, through yfinance: Yahoo turns plain HTTP clients away."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import yfinance
from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTickerMissingError

from barb.data.downloads.download import TIMEOUT_SECONDS, Download, DownloadRequest, Throttled
from barb.data.import_log import quoted
from barb.errors import BarbError
from barb.folders import cache_folder, make_private_folder
from barb.market.bars import COLUMNS, PRICES, Flags
from barb.market.dividends import ACTION_COLUMNS
from barb.market.instruments import NEW_YORK
from barb.settings import Profile

# Days back that Yahoo keeps, and days that one request may span; each a little inside its limit.
REACH = {"1m": (29, 7), "5m": (59, 59), "1h": (729, 729)}
_BEFORE_LISTING = "Data doesn't exist for startDate"
_QUOTE_DELAY = pd.Timedelta(minutes=30)
_ACTION_HEADINGS = {"Adj Close": "adj_close", "Dividends": "dividend", "Stock Splits": "split"}
_PROFILES: dict[str, Profile] = {"FUTURE": "futures", "CURRENCY": "fx", "CRYPTOCURRENCY": "crypto"}


def symbol_for(ticker: str) -> str:
    """`NQ=F` is NQ, `^GSPC` is GSPC, and `JPY=X` is USDJPY."""
    return re.sub(r"^\^|=[FX]$", "", re.sub(r"^([A-Z]{3})=X$", r"USD\1", ticker))


def download(request: DownloadRequest) -> Download:
    _configure()
    ticker = yfinance.Ticker(request.ticker)
    spans = _spans(request)
    request.progress(0, len(spans) + 1)
    # Daily bars come first even for minutes: they name the dividends and splits.
    since = spans[0][0] if spans else request.start
    if since is not None:
        since = min(since, _actions_since(request) or since) - pd.Timedelta(days=7)
    days = _history(ticker, "1d", since, request.now)
    if days.empty:
        raise BarbError(f"Yahoo has no bars for {request.ticker}. It may be delisted.")
    days.index = pd.DatetimeIndex(days.index).tz_localize(None).normalize().as_unit("ns")
    pieces = []
    for done, (start, end) in enumerate(spans, 1):
        request.progress(done, len(spans) + 1)
        pieces.append(_history(ticker, request.interval, start, end))
    about = ticker.get_history_metadata()
    bars = _joined(pieces) if spans else days
    priced = bars[list(PRICES)].notna().all(axis=1).to_numpy()
    finished = _finished(pd.DatetimeIndex(bars.index), request, about)
    request.log.left_out.add("not finished yet", (priced & ~finished).sum())
    profile = _profile(about)
    zone = about.get("exchangeTimezoneName") if profile == "plain" else None
    return Download(bars.loc[priced & finished, list(COLUMNS)], profile, zone, days)


def _actions_since(request: DownloadRequest) -> pd.Timestamp | None:
    """The earliest end among the stored bar sizes, or the first day that lacks its dividends."""
    if not (manifest := request.store.manifest(request.symbol)):
        return None
    stored = request.store.describe(request.symbol)
    since = min(extent.last_day for extent in stored.extents)
    if stored.instrument.has_shares:
        since = manifest.actions.first_uncovered(stored.first_day, since) or since
    return pd.Timestamp(since, tz="UTC")


def _configure() -> None:
    yfinance.config.debug.hide_exceptions = False
    logging.getLogger("yfinance").disabled = True  # it would write over the app's screen
    folder = cache_folder() / "yfinance"
    try:
        make_private_folder(folder)
    except OSError as error:
        raise BarbError(f"Can't write to {folder}: {error.strerror}.") from None
    yfinance.set_tz_cache_location(str(folder))


def _spans(request: DownloadRequest) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    if request.interval not in REACH:
        return []
    kept, at_once = (pd.Timedelta(days=days) for days in REACH[request.interval])
    start = request.now - kept
    if request.start is not None and request.start < start:
        request.log.notes.append(
            f"Yahoo keeps {request.interval} bars for {kept.days + 1} days, so none before "
            f"{start:%Y-%m-%d} could be fetched."
        )
    start = max(start, request.start or start).floor("h")
    starts = pd.date_range(start, request.now, freq=at_once)
    return [(first, min(first + at_once, request.now)) for first in starts if first < request.now]


def _history(
    ticker: Any, interval: str, start: pd.Timestamp | None, end: pd.Timestamp
) -> pd.DataFrame:
    names = [*COLUMNS, *ACTION_COLUMNS]
    span = {"period": "max"} if start is None else {"start": start, "end": end}
    try:
        frame = ticker.history(
            interval=interval, auto_adjust=False, timeout=TIMEOUT_SECONDS, **span
        )
    except Exception as error:  # yfinance passes on whatever the network or a strange body raises
        if isinstance(error, YFRateLimitError):
            raise Throttled(
                "Yahoo is throttling this address. Wait a few minutes and try again."
            ) from None
        reason = getattr(error, "yahoo_reason", None) or _BEFORE_LISTING
        if isinstance(error, YFPricesMissingError) and _BEFORE_LISTING in reason:
            return pd.DataFrame(columns=names, dtype=float)
        raise BarbError(_explain(error, ticker.ticker)) from None
    bars: pd.DataFrame = frame.rename(columns=_ACTION_HEADINGS).rename(columns=str.lower)
    bars = bars.reindex(columns=names).astype(float)
    for name in PRICES:  # Yahoo keeps single precision, and sends 209.3 as 209.3000030518
        bars[name] = bars[name].to_numpy(np.float32).astype(str).astype(float)
    return bars


def _explain(error: Exception, ticker: str) -> str:
    reason = getattr(error, "yahoo_reason", None)
    if reason and "delisted" not in reason:
        return f"Yahoo refused the request for {ticker}: {reason[:200]}"
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if isinstance(error, YFTickerMissingError) or status == 404:
        return f"Yahoo doesn't know {ticker}. Its tickers look like AAPL, NQ=F, EURUSD=X or ^GSPC."
    if isinstance(error, OSError) and not isinstance(error, ValueError) and status < 400:
        return "Can't reach Yahoo. Check the internet connection and try again."
    return f"Yahoo's answer for {ticker} made no sense ({quoted(error)}). Try again later."


def _joined(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [piece.tz_convert("UTC") for piece in pieces if len(piece)]
    bars = pd.concat(filled) if filled else pieces[0].set_axis(pd.DatetimeIndex([], tz="UTC"))
    bars.index = pd.DatetimeIndex(bars.index).as_unit("ns")
    return bars[~bars.index.duplicated(keep="last")]


def _finished(times: pd.DatetimeIndex, request: DownloadRequest, about: Mapping[str, Any]) -> Flags:
    session = about.get("currentTradingPeriod", {}).get("regular", {})
    opens, closes = session.get("start", request.now), session.get("end", request.now)
    if not request.size.intraday:
        under_way = opens <= request.now < closes + _QUOTE_DELAY
        today = request.now.tz_convert(about["exchangeTimezoneName"]).tz_localize(None).normalize()
        first_unfinished = opens.tz_localize(None).normalize() if under_way else today
        over = request.now >= closes + _QUOTE_DELAY and closes.date() == today.date()
        return np.asarray(times <= today if over else times < first_unfinished)
    # Quotes are delayed, so during a session the last trade says how far the bars are complete.
    last_trade = about.get("regularMarketTime") or request.now
    known_until = min(last_trade, request.now) if opens <= last_trade < closes else request.now
    ends = times + pd.Timedelta(seconds=request.size.seconds)
    return np.asarray((ends <= known_until) & (times.second == 0))  # a live tick is off the grid


def _profile(about: Mapping[str, Any]) -> Profile:
    kind = about.get("instrumentType", "")
    if kind in ("EQUITY", "ETF", "INDEX") and about.get("exchangeTimezoneName") == NEW_YORK:
        return "stock"
    return _PROFILES.get(kind, "plain")
