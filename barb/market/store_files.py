"""The files in one symbol's folder: their format, and how they are read.

`manifest.json` is a Manifest. Each Parquet file has `time`, `open`, `high`, `low`, `close` and
`volume`, raw and oldest first. Times are opening times in UTC, or dates, and an unknown volume is
NaN. A `contracts` file adds `contract` (NQH2024), and is in order of expiry first. A file's name
is the first 16 hex digits of its SHA-256.
"""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from barb.errors import BarbError
from barb.market.bars import COLUMNS
from barb.market.dividends import CorporateActions
from barb.market.rolls import Roll
from barb.settings import Profile

FORMAT_VERSION = 2  # which added `actions`, and a stock's own zone
MANIFEST = "manifest.json"
_READ_AT_ONCE = 100_000  # so that the bars are never in memory twice

_FileName = Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.parquet$")]
_Size = Annotated[str, Field(pattern=r"^([1-9][0-9]{0,4}[hms]|daily|(week|month|quarter|year)ly)$")]


class StoredSeries(BaseModel):
    """The bars of one size."""

    bars: _FileName
    contracts: _FileName | None = None
    count: int
    first: datetime
    last: datetime
    sources: tuple[str, ...] = ()
    rolls: tuple[Roll, ...] = ()
    ignore_likely_rolls: bool = False


class Manifest(BaseModel):
    version: int = FORMAT_VERSION
    profile: Profile
    timezone: str | None = None
    series: dict[_Size, StoredSeries] = Field(min_length=1)
    actions: CorporateActions = CorporateActions()


def stored_symbols(folder: Path) -> list[str]:
    """The symbols in the store. An unreadable one is listed, so that no other takes its place."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        if _is_absent(folder, error):
            return []
        raise _unreadable(folder, error) from None
    return [path.name for path in paths if not path.name.startswith(".") and _has_manifest(path)]


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        if content["version"] == 1 and content["profile"] == "stock":
            content["timezone"] = None  # it was that of a file, and the stock was New York's
        if content["version"] <= FORMAT_VERSION:
            return Manifest.model_validate(content)
    except OSError as error:
        if _is_absent(path, error):
            return None
        raise _unreadable(path, error) from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    raise BarbError(f"{folder.name} was stored by a newer Barb. Upgrade Barb to open it.")


def read_bars(path: Path) -> tuple[pd.DatetimeIndex, dict[str, Any]]:
    """A file's times, and its other columns."""
    try:
        if path.name != content_name(path):
            raise _damaged(path)
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            schema = file.schema_arrow
            count, stamp = file.metadata.num_rows, schema.field("time").type
            columns: dict[str, Any] = {name: np.empty(count) for name in COLUMNS}
            columns["time"] = np.empty(count, f"datetime64[{stamp.unit}]")
            done = 0
            for batch in file.iter_batches(_READ_AT_ONCE, columns=list(columns), use_threads=False):
                for name, column in columns.items():
                    column[done : done + len(batch)] = batch[name]
                done += len(batch)
            if "contract" in schema.names:
                columns["contract"] = file.read(["contract"])["contract"].to_pandas().array
    except FileNotFoundError:
        raise _damaged(path) from None
    except OSError as error:
        raise _unreadable(path, error) from None
    times = pd.DatetimeIndex(columns.pop("time"), name="time", copy=False)
    return times.tz_localize(stamp.tz) if stamp.tz else times, columns


def content_name(path: Path) -> str:
    with path.open("rb") as file:
        return file_name(hashlib.file_digest(file, "sha256").hexdigest())


def file_name(sha256: str) -> str:
    return f"{sha256[:16]}.parquet"


def _has_manifest(folder: Path) -> bool:
    try:
        (folder / MANIFEST).stat()
    except OSError as error:
        return not _is_absent(folder / MANIFEST, error)
    return True


def _is_absent(path: Path, error: OSError) -> bool:
    """Whether the path is missing, and not just behind a link to an unplugged disk."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        return False
    return not any(part.is_symlink() and not part.exists() for part in (path, *path.parents))


def _unreadable(path: Path, error: OSError) -> BarbError:
    return BarbError(f"Can't read {path}: {error.strerror or error}.")


def _damaged(path: Path) -> BarbError:
    symbol = path.parent.name
    return BarbError(
        f"The stored bars of {symbol} are damaged ({path}). Restore that folder from a backup, "
        f"or run `barb data remove {symbol}` and import the bars again."
    )
