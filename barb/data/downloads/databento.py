"""CME futures' minutes from Databento, which bills for each request.

Nothing is bought before its price is agreed, and no request is repeated. Each month is kept as it
came, in a file whose name gives its span, so that it is never bought again.
"""

import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from barb.credentials import DATABENTO_KEY, change_keys, saved_keys, without_secrets
from barb.data.downloads.download import DownloadRequest
from barb.data.import_log import ImportLog, quoted
from barb.data.importing.dbn import client_library, read_dbn
from barb.data.importing.importer import import_files
from barb.data.importing.options import ImportOptions
from barb.data.importing.symbols import owner_of
from barb.data.saving import locked
from barb.errors import BarbError
from barb.folders import data_folder, write_whole
from barb.market.timeframes import MINUTE

ADDRESS = "https://hist.databento.com"
_MINUTES = {"dataset": "GLBX.MDP3", "schema": "ohlcv-1m"}
_FIRST_FETCH = pd.DateOffset(years=2)
_PART = re.compile(r"(\d{8}T\d{4})-(\d{8}T\d{4})\.dbn\.zst")

Span = tuple[pd.Timestamp, pd.Timestamp]  # in UTC, without its end


@dataclass
class Buyer:
    """The person who pays, and what they allow one command to spend."""

    budget: float | None = None
    agrees: Callable[[str], bool] | None = None  # None where nobody can be asked
    gives_key: Callable[[], str] | None = None

    def approve(self, offer: str, quote: float) -> None:
        said = f"Databento quotes ${quote:,.2f} for {offer}."
        if quote <= (self.budget or 0):
            self.budget = self.budget and round(self.budget - quote, 6)
        elif self.budget is not None:
            raise BarbError(f"{said} That is more than --max-cost allows, so nothing was bought.")
        elif self.agrees is None:
            raise BarbError(f"{said} To buy them, fetch again with --max-cost {quote:.2f}")
        elif not self.agrees(f"{said} Buy them?"):
            raise BarbError("Nothing was bought.")


def symbol_for(ticker: str) -> str:
    return ticker.removesuffix("=F")


def buy(request: DownloadRequest, buyer: Buyer) -> str:
    """Every contract of a root, such as NQ, so that each roll has its true gap."""
    root, symbol, log = symbol_for(request.ticker), request.symbol, request.log
    if not re.fullmatch(r"[A-Z0-9]{1,4}", root):
        raise BarbError(f"{quoted(root)} is not a future's symbol, such as NQ, ES or CL.")
    if request.size != MINUTE:
        raise BarbError("Databento's bars are fetched as 1m, from which Barb makes longer ones.")
    destination = request.destination("futures")
    stored = None if request.replace else destination.stored(MINUTE)
    if stored and stored.contracts is None:
        raise BarbError(
            f"The stored 1m bars of {symbol} don't name their contracts, so Databento's can't join "
            "them. Pass --replace to discard them, or use another --symbol. Nothing was bought."
        )
    folder = data_folder() / "databento" / root
    known = stored.every_bar.index if stored else pd.Index([])
    with locked(folder / ".lock", f"Databento's {root}", wait=False), _noting(log):
        owned = set(_parts(folder).values())
        files = _not_stored(owned, known)  # first, so that a damaged one stops the purchase
        paid = _buy_missing(folder, request, buyer)
        files += _not_stored(set(_parts(folder).values()) - owned, known)
    log.cost.append(f"${paid:,.2f} as quoted. What was bought is kept in {folder}")
    if not files:
        if stored:
            return f"{symbol} is up to date: Databento has no new bars."
        raise BarbError(f"Databento has no bars for {root} on those days.")
    options = ImportOptions(trust_times=True, profile="futures", replace=request.replace)
    source = f"databento:{root}"
    try:
        return import_files(request.store, files, symbol, options, request.progress, source, log)
    except BarbError as error:
        raise BarbError(f"{error} What was bought is kept, and is not billed again.") from None


def _buy_missing(folder: Path, request: DownloadRequest, buyer: Buyer) -> float:
    """Buys the parts that a root's folder lacks, and returns their quoted price."""
    client, (earliest, end) = _connect(buyer)
    owned = list(_parts(folder))
    usual = owned[0][0] if owned else end.normalize().replace(day=1) - _FIRST_FETCH
    if not (missing := list(_gaps(max(request.start or usual, earliest), end, owned))):
        return 0
    asked = {**_MINUTES, "symbols": f"{folder.name}.FUT", "stype_in": "parent"}
    with _explained("Nothing was bought."):
        cost = sum(float(client.metadata.get_cost(**asked, start=a, end=b)) for a, b in missing)
        quote = math.ceil(round(100 * cost, 6)) / 100
    days = f"{missing[0][0]:%Y-%m-%d} to {missing[-1][1]:%Y-%m-%d}"
    buyer.approve(f"{folder.name}'s minutes from {days}", quote)
    months = [month for span in missing for month in _months(*span)]
    for done, (first, last) in enumerate(months):
        request.progress(done, len(months))
        with _explained(
            f"{done} of {len(months)} parts came and are kept; this one may have been billed. "
            "Fetch again to buy only the rest."
        ):
            packed = client.timeseries.get_range(**asked, start=first, end=last).raw
            _times(packed)  # which refuses a part that stops short
            write_whole(folder / f"{first:%Y%m%dT%H%M}-{last:%Y%m%dT%H%M}.dbn.zst", packed)
    return quote


def _parts(folder: Path) -> dict[Span, Path]:
    return {
        (pd.Timestamp(span[1], tz="UTC"), pd.Timestamp(span[2], tz="UTC")): path
        for path in sorted(folder.iterdir())
        if (span := _PART.fullmatch(path.name))
    }


def _not_stored(parts: Iterable[Path], known: pd.Index) -> list[str]:
    """The parts that have a bar at some time other than these."""
    found = []
    for path in sorted(parts):
        try:
            times = _times(path.read_bytes())
        except (BarbError, OSError):
            raise BarbError(
                f"{path} is damaged or can't be read. Restore it from a backup, or delete it and "
                "buy its days again with --since."
            ) from None
        if not times.isin(known).all():
            found.append(str(path))
    return found


def _connect(buyer: Buyer) -> tuple[Any, Span]:
    """A client, and the times that the key may ask for. A typed key is saved once it has worked."""
    databento = client_library()
    named, saved = os.environ.get("DATABENTO_API_KEY", "").strip(), saved_keys().get(ADDRESS)
    key = named or saved or (buyer.gives_key and buyer.gives_key().strip())
    if not key:
        raise BarbError(
            "Databento needs your key. Set DATABENTO_API_KEY, or run this once with `barb data "
            "fetch` in a terminal, which asks for the key and saves it."
        )
    if not DATABENTO_KEY.fullmatch(key):  # another service's key must never be sent
        raise BarbError("That is not a Databento key, which has 32 characters and starts db-.")
    client = databento.Historical(key, ADDRESS)
    with _explained("Nothing was bought."):
        try:
            offered = client.metadata.get_dataset_range(_MINUTES["dataset"])
        except databento.BentoClientError as error:
            if error.http_status != 401:
                raise
            if saved and not named:
                change_keys({ADDRESS: None})
            which = "key in DATABENTO_API_KEY" if named else "key, so Barb doesn't keep it"
            raise BarbError(f"Databento refused the {which}.") from None
    if not (named or saved):
        change_keys({ADDRESS: key})
    # The minutes may end before the rest, and a part that was bought too early would stay empty.
    offered = offered.get("schema", {}).get(_MINUTES["schema"], offered)
    start, end = (pd.to_datetime(offered[edge], utc=True) for edge in ("start", "end"))
    return client, (start.ceil("min"), end.floor("min"))


@contextmanager
def _noting(log: ImportLog) -> Iterator[None]:
    """The client's warnings, such as of a day of poor data, would write over the app's screen."""
    kind = client_library().common.error.BentoWarning
    with warnings.catch_warnings(record=True, action="always", category=kind) as said:
        yield
    log.notes += [f"Databento says: {each.message}" for each in said if each.category is kind]


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    from databento_dbn import DBNError

    try:
        yield
    except BarbError as error:
        raise BarbError(f"{error} {outcome}") from None
    except (client_library().BentoError, DBNError, OSError, ValueError) as error:
        why = without_secrets(" ".join(str(error).split()))[:200].rstrip(".")
        raise BarbError(f"The request to Databento failed: {why}. {outcome}") from None


def _times(packed: bytes) -> pd.Series:
    """Of a part's bars, but for those of spreads, which are never stored."""
    bars = read_dbn(pa.CompressedInputStream(pa.BufferReader(packed), "zstd"))
    return bars["ts_event"][bars["symbol"].isin(filter(owner_of, bars["symbol"].unique()))]


def _gaps(start: pd.Timestamp, end: pd.Timestamp, owned: Sequence[Span]) -> Iterator[Span]:
    for first, last in [*owned, (end, end)]:
        if start < min(first, end):
            yield start, min(first, end)
        start = max(start, last)


def _months(start: pd.Timestamp, end: pd.Timestamp) -> Iterator[Span]:
    return pairwise(sorted({start, end, *pd.date_range(start.ceil("D"), end, freq="MS")}))
