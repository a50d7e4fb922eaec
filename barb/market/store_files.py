"""The files in one symbol's folder: their format, and how each is written whole or not at all."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field

from barb.errors import BarbError
from barb.market.bars import COLUMNS
from barb.market.series import Roll
from barb.settings import Profile

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_FileName = Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.parquet$")]
_Size = Annotated[str, Field(pattern=r"^([1-9][0-9]{0,4}[hms]|daily|(week|month|quarter|year)ly)$")]


class Entry(BaseModel):
    """The bars of one size."""

    bars: _FileName
    contracts: _FileName | None = None
    count: int
    first: datetime
    last: datetime
    sources: tuple[str, ...] = ()
    rolls: tuple[Roll, ...] = ()


class Manifest(BaseModel):
    version: int = FORMAT_VERSION
    profile: Profile
    timezone: str | None = None
    series: dict[_Size, Entry] = Field(min_length=1)


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        if content["version"] <= FORMAT_VERSION:
            return Manifest.model_validate(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BarbError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None
    raise BarbError(f"{folder.name} was stored by a newer Barb. Upgrade Barb to open it.")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = manifest.model_dump_json(indent=2).encode()
    _write_aside(folder, lambda file: file.write(text)).replace(folder / MANIFEST)
    _flush_folder(folder)


def read_bars(path: Path) -> pd.DataFrame:
    try:
        if path.name != _content_name(path):
            raise _damaged(path)
        with pq.ParquetFile(path) as file:
            # A column at a time, so that the bars are never in memory twice.
            columns = {name: _read_column(file, name) for name in file.schema_arrow.names}
    except FileNotFoundError:
        raise _damaged(path) from None
    except OSError as error:
        raise BarbError(f"Can't read {path}: {error.strerror or error}.") from None
    index = pd.DatetimeIndex(columns.pop("time"), name="time", copy=False)
    return pd.DataFrame({name: part.array for name, part in columns.items()}, index, copy=False)


def write_bars(folder: Path, bars: pd.DataFrame) -> str:
    """Returns the file's name."""
    columns = {name: pa.array(bars[name].values, from_pandas=False) for name in bars.columns}
    table = pa.table({"time": bars.index, **columns})
    written = _write_aside(
        folder,
        lambda file: pq.write_table(
            table,
            file,
            use_dictionary=["contract"],
            column_encoding={"time": "DELTA_BINARY_PACKED"}
            | dict.fromkeys(COLUMNS, "BYTE_STREAM_SPLIT"),
            write_statistics=["time"],
        ),
    )
    name = _content_name(written)
    written.replace(folder / name)
    _flush_folder(folder)
    return name


def clear_unused(folder: Path) -> None:
    """Delete what the manifest no longer names, and what an interrupted write left behind."""
    manifest = read_manifest(folder)
    entries = manifest.series.values() if manifest else ()
    used = {name for entry in entries for name in (entry.bars, entry.contracts)}
    for path in [*folder.glob("*.tmp"), *folder.glob(f"{'[0-9a-f]' * 16}.parquet")]:
        if path.name not in used:
            with suppress(OSError):  # Windows keeps a file that a reader has open
                path.unlink()


def make_private_folder(folder: Path) -> None:
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def _read_column(file: pq.ParquetFile, name: str) -> pd.Series:
    column: pd.Series = file.read([name], use_threads=False).column(0).to_pandas()
    pa.default_memory_pool().release_unused()
    return column


def _content_name(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.parquet"


def _write_aside(folder: Path, write: Callable[[IO[bytes]], object]) -> Path:
    """A new file that only the user may read, safely on the disk under a temporary name."""
    handle, name = tempfile.mkstemp(".tmp", dir=folder)
    with os.fdopen(handle, "wb") as file:
        write(file)
        file.flush()
        os.fsync(handle)
    return Path(name)


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network disks can't
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _damaged(path: Path) -> BarbError:
    symbol = path.parent.name
    return BarbError(
        f"The stored bars of {symbol} are damaged ({path}). Restore that folder from a backup, "
        f"or run `barb data remove {symbol}` and import the bars again."
    )
