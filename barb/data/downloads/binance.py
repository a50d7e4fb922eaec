"""Binance spot markets: whole months from its archive, and the rest from its API."""

import io
import os
import time
import zipfile
from typing import Any

import httpx
import numpy as np
import pandas as pd

from barb.data.downloads.download import TIMEOUT_SECONDS, Download, DownloadRequest, Throttled
from barb.data.import_log import quoted
from barb.errors import BarbError
from barb.market.bars import COLUMNS

API = "https://data-api.binance.vision"  # where its docs send requests for public data
ARCHIVE = "https://data.binance.vision"
USUAL_YEARS = 2  # of intraday bars, on a first fetch
PAGE = 1_000
MAX_WAIT_SECONDS = 120
MAX_RETRIES = 3
_PAUSE_SECONDS = 0.05  # between pages; keeps to well under half of the allowed request weight
_FIRST_DAY = pd.Timestamp("2017-07-01", tz="UTC")


class _Blocked(BarbError):
    """The API doesn't serve this country, though the archive may."""


def symbol_for(ticker: str) -> str:
    return ticker.replace("/", "").replace("-", "")


def download(request: DownloadRequest) -> Download:
    usual = request.now.normalize() - pd.DateOffset(years=USUAL_YEARS)
    start = max(request.start or (usual if request.size.intraday else _FIRST_DAY), _FIRST_DAY)
    with httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=True) as client:
        downloader, stopped = _Downloader(client, request, start), None
        try:
            downloader.run()
        except BarbError as error:
            if not downloader.pieces:
                raise
            stopped = error
    bars = pd.concat(downloader.pieces)
    # A minute's grace, in case this computer's clock runs ahead of the exchange's.
    finished = bars.index <= request.now - pd.Timedelta(seconds=request.size.seconds + 60)
    request.log.left_out.add("not finished yet", (~finished).sum())
    bars = bars[finished] if request.size.intraday else bars[finished].tz_localize(None)
    return Download(bars, "crypto", stopped=stopped)


class _Downloader:
    def __init__(self, client: httpx.Client, request: DownloadRequest, start: pd.Timestamp) -> None:
        self._client, self._request, self._start = client, request, start
        self._symbol = symbol_for(request.ticker)
        self._next = start  # the first time not fetched yet
        self.pieces: list[pd.DataFrame] = []

    def run(self) -> None:
        try:
            more = self._page()  # which also checks the ticker, and finds when it was listed
        except _Blocked:
            self._months()
            raise
        # A month of anything coarser takes so few pages that the archive would gain nothing.
        if more and self._request.size.seconds < 3600:
            self._months()
        while more:
            self._wait(_PAUSE_SECONDS)
            more = self._page()

    def _months(self) -> None:
        first = self._next.normalize().replace(day=1)
        for month in pd.date_range(first, self._request.now, freq="MS")[:-1]:
            if (bars := self._month(month)) is not None:
                self._keep(bars)
            elif self.pieces:  # a month appears some days after its end; the API has the rest
                return

    def _month(self, month: pd.Timestamp) -> pd.DataFrame | None:
        symbol, interval = self._symbol, self._request.interval
        name = f"{symbol}-{interval}-{month:%Y-%m}"
        url = f"{ARCHIVE}/data/spot/monthly/klines/{symbol}/{interval}/{name}.zip"
        try:
            content = self._get(url).raise_for_status().content
            with zipfile.ZipFile(io.BytesIO(content)) as zipped, zipped.open(f"{name}.csv") as file:
                return _bars(pd.read_csv(file, header=None, usecols=range(6)).to_numpy())
        except (httpx.HTTPStatusError, zipfile.BadZipFile, KeyError, ValueError):
            return None

    def _page(self) -> bool:
        """Returns whether it was full, so that there may be more."""
        response = self._get(
            f"{os.environ.get('BARB_BINANCE_URL', API).rstrip('/')}/api/v3/klines",
            symbol=self._symbol,
            interval=self._request.interval,
            startTime=int(self._next.timestamp() * 1000),
            limit=PAGE,
        )
        self._check(response)
        try:
            bars = _bars(np.array([row[:6] for row in response.json()]).reshape(-1, 6))
        except (ValueError, TypeError, KeyError):
            raise BarbError(f"Binance's answer made no sense: {quoted(response.text)}.") from None
        self._keep(bars)
        return len(self.pieces[-1]) == PAGE

    def _keep(self, bars: pd.DataFrame) -> None:
        self.pieces.append(bars[bars.index >= self._next])
        if len(self.pieces[-1]):
            self._next = bars.index[-1] + pd.Timedelta(seconds=1)

    def _get(self, url: str, **params: Any) -> httpx.Response:
        """Waits as long as `Retry-After` says: a request before then earns a ban."""
        for retries_left in reversed(range(MAX_RETRIES + 1)):
            self._report()
            try:
                response = self._client.get(url, params=params)
            except (httpx.HTTPError, httpx.InvalidURL):
                raise BarbError(
                    "Can't reach Binance. Check the internet connection and try again."
                ) from None
            if response.status_code not in (418, 429):
                break
            asked = response.headers.get("Retry-After", "")
            wait = int(asked) if asked.isdecimal() else 60
            if response.status_code == 418 or wait > MAX_WAIT_SECONDS or not retries_left:
                raise Throttled(f"Binance is throttling this address. Try again in {wait} seconds.")
            self._wait(wait)
        return response

    def _check(self, response: httpx.Response) -> None:
        if response.status_code == 403:
            raise Throttled("Binance's firewall is limiting this address. Try again later.")
        if response.status_code == 451:
            raise _Blocked(
                "Binance's API doesn't serve this location (HTTP 451). "
                "Set BARB_BINANCE_URL to a host that does."
            )
        if response.status_code == 400 and "symbol" in response.text:
            raise BarbError(f"Binance doesn't know {self._symbol}. Its tickers look like BTCUSDT.")
        if not response.is_success:
            raise BarbError(f"Binance answered HTTP {response.status_code}. Try again later.")

    def _wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.2))
            self._report()  # which is also where a cancel is noticed

    def _report(self) -> None:
        total = max((self._request.now - self._start).days, 1)
        self._request.progress(min((self._next - self._start).days, total), total)


def _bars(rows: np.ndarray[Any, Any]) -> pd.DataFrame:
    """Rows of opening time, prices and volume. The archive counts microseconds from 2025 on."""
    values = rows.astype(float)
    seconds = values[:, 0] / np.where(values[:, 0] > 1e14, 1e6, 1e3)
    times = pd.to_datetime(seconds.round().astype(np.int64), unit="s", utc=True).as_unit("ns")
    return pd.DataFrame(values[:, 1:], times, list(COLUMNS))
