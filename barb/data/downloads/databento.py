"""CME futures' minutes from Databento, which bills for each request.

Nothing is bought before its price is agreed, and no request is repeated. Each month is kept as it
came, in a file whose name gives its span, so that it is never bought again.
"""

import io
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from barb.credentials import DATABENTO_KEY, change_keys, saved_keys, without_secrets
from barb.data.import_log import Progress
from barb.data.importing.dbn import client_library, read_dbn
from barb.data.importing.importer import import_files
from barb.data.importing.options import ReadOptions
from barb.data.importing.symbols import owner_of
from barb.errors import BarbError
from barb.folders import data_folder, make_private_folder, write_whole
from barb.market.store import Store
from barb.market.timeframes import Timeframe

ADDRESS = "https://hist.databento.com"
_DATASET = "GLBX.MDP3"
_FIRST_FETCH = pd.DateOffset(years=2)
_PART = re.compile(r"(\d{8}T\d{4})-(\d{8}T\d{4})\.dbn\.zst")

Span = tuple[pd.Timestamp, pd.Timestamp]  # in UTC, without its end


@dataclass
class Buyer:
    """The person who pays, and what they allow one command to spend."""

    budget: float | None = None
    agrees: Callable[[str], bool] | None = None  # None where nobody can be asked
    gives_key: Callable[[], str] | None = None

    def approve(self, offer: str, cost: float) -> None:
        quote = math.ceil(round(100 * cost, 6)) / 100
        said = f"Databento quotes ${quote:,.2f} for {offer}."
        if cost <= (self.budget or 0):
            self.budget = self.budget and self.budget - cost
        elif self.budget is not None:
            raise BarbError(f"{said} That is more than --max-cost allows, so nothing was bought.")
        elif self.agrees is None:
            raise BarbError(f"{said} To buy them, fetch again with --max-cost {quote:.2f}")
        elif not self.agrees(f"{said} Buy them?"):
            raise BarbError("Nothing was bought.")


def fetch(
    store: Store,
    root: str,
    symbol: str,
    since: pd.Timestamp | None,
    buyer: Buyer,
    progress: Progress,
    *,
    replace: bool,
) -> str:
    """Every contract of the root, so that each roll has its true gap."""
    folder, source = data_folder() / "databento" / root, f"databento:{root}"
    stored = store.series(symbol, Timeframe.named("1m"))
    if stored and stored.contracts is None and not replace:
        raise BarbError(
            f"The stored 1m bars of {symbol} don't name their contracts, so Databento's can't join "
            "them. Pass --replace to discard them, or use another --symbol. Nothing was bought."
        )
    make_private_folder(folder)
    try:
        with FileLock(folder / ".lock", timeout=0):
            bought = _buy(root, folder, since, buyer, progress)
    except Timeout:
        raise BarbError(f"Another Barb is fetching {root} from Databento.") from None
    ours = stored.bars.index if stored and source in stored.sources and not replace else None
    waiting = [
        str(path)
        for (start, end), path in _parts(folder).items()
        if (ours is None or not ((ours >= start) & (ours < end)).any())
        and _has_bars(path.read_bytes())
    ]
    if not waiting:
        if ours is None:
            raise BarbError(f"Databento has no bars for {root}. Name a CME root, such as NQ or CL.")
        return f"{symbol} is up to date: Databento has no new bars."
    options = ReadOptions(trust_times=True)
    report = import_files(
        store,
        waiting,
        symbol,
        options,
        profile="futures",
        replace=replace,
        progress=progress,
        source=source,
    )
    return f"{report}\n  {'Cost':<11} ${bought:,.2f} as quoted. What was bought is kept in {folder}"


def _buy(
    root: str, folder: Path, since: pd.Timestamp | None, buyer: Buyer, progress: Progress
) -> float:
    """Buys the parts that the folder lacks, and returns their quoted price."""
    client, offered = _connect(buyer)
    owned, end = list(_parts(folder)), pd.to_datetime(offered["end"], utc=True).floor("min")
    start = since or (owned[0][0] if owned else end.normalize().replace(day=1) - _FIRST_FETCH)
    missing = list(_gaps(max(start, pd.to_datetime(offered["start"], utc=True)), end, owned))
    if not missing:
        return 0
    asked = {"dataset": _DATASET, "schema": "ohlcv-1m", "symbols": f"{root}.FUT"}
    asked["stype_in"] = "parent"
    with _explained("Nothing was bought."):
        cost = sum(float(client.metadata.get_cost(**asked, start=a, end=b)) for a, b in missing)
    buyer.approve(
        f"{root}'s minutes from {missing[0][0]:%Y-%m-%d} to {missing[-1][1]:%Y-%m-%d}", cost
    )
    months = [month for span in missing for month in _months(*span)]
    for done, (first, last) in enumerate(months):
        progress(done, len(months))
        with _explained(
            f"{done} of {len(months)} parts came and are kept; this one may have been billed. "
            "Fetch again to buy only the rest."
        ):
            packed = client.timeseries.get_range(**asked, start=first, end=last).raw
            _has_bars(packed)  # which refuses a part that stops short
            write_whole(folder / f"{first:%Y%m%dT%H%M}-{last:%Y%m%dT%H%M}.dbn.zst", packed)
    return cost


def _connect(buyer: Buyer) -> tuple[Any, dict[str, str]]:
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
        raise BarbError("That is no Databento key: theirs have 32 characters, and begin with db-.")
    client = databento.Historical(key, ADDRESS)
    with _explained("Nothing was bought."):
        try:
            offered = client.metadata.get_dataset_range(_DATASET)
        except databento.BentoClientError as error:
            if error.http_status != 401:
                raise
            if saved and not named:
                change_keys({ADDRESS: None})
            which = "key in DATABENTO_API_KEY" if named else "key, so Barb doesn't keep it"
            raise BarbError(f"Databento refused the {which}.") from None
    if not (named or saved):
        change_keys({ADDRESS: key})
    return client, offered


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


def _has_bars(packed: bytes) -> bool:
    """Of a contract, and not only of spreads."""
    bars = read_dbn(io.BytesIO(pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read()))
    return any(map(owner_of, bars["symbol"].unique()))


def _parts(folder: Path) -> dict[Span, Path]:
    named = {path: _PART.fullmatch(path.name) for path in sorted(folder.iterdir())}
    return {
        (pd.Timestamp(span[1], tz="UTC"), pd.Timestamp(span[2], tz="UTC")): path
        for path, span in named.items()
        if span
    }


def _gaps(start: pd.Timestamp, end: pd.Timestamp, owned: Sequence[Span]) -> Iterator[Span]:
    for first, last in [*owned, (end, end)]:
        if start < min(first, end):
            yield start, min(first, end)
        start = max(start, last)


def _months(start: pd.Timestamp, end: pd.Timestamp) -> Iterator[Span]:
    return pairwise(sorted({start, end, *pd.date_range(start.ceil("D"), end, freq="MS")}))
