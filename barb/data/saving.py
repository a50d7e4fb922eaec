"""Changes the stored bars, whole or not at all.

A Parquet file is named after its content and never changes. A write adds files and then
replaces the manifest in one step, so whenever it stops, the symbol is either as before or as after.
"""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from barb.errors import BarbError
from barb.folders import make_private_folder, write_private, write_whole
from barb.market.bars import COLUMNS
from barb.market.instruments import DEMO, normalize_symbol
from barb.market.series import RawSeries
from barb.market.store import Store
from barb.market.store_files import MANIFEST, Manifest, StoredSeries, file_name, read_manifest
from barb.settings import Profile

LOCK_WAIT_SECONDS = 60


@contextmanager
def writing(store: Store, symbol: str) -> Iterator[None]:
    """Keeps other writers away from a symbol. `save` belongs inside it."""
    refuse_demo(symbol)
    try:
        make_private_folder(store.folder)
        with FileLock(store.folder / f".{symbol}.lock", LOCK_WAIT_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise BarbError(f"Another Barb is writing {symbol}. Try again once it ends.") from None
    except OSError as error:
        raise BarbError(
            f"Can't write to {store.folder}: {error.strerror or error}. "
            "The stored bars are as they were; make room or allow writing, and try again."
        ) from None


def save(
    store: Store, symbol: str, changed: Sequence[RawSeries], profile: Profile, timezone: str | None
) -> None:
    """Put these in place of the stored series of the same sizes, all or none."""
    folder = store.folder / symbol
    stored = store.manifest(symbol)
    entries = dict(stored.series) if stored else {}
    make_private_folder(folder)
    try:
        entries |= {str(series.size): _write(folder, series) for series in changed}
        manifest = Manifest(profile=profile, timezone=timezone, series=entries)
        if manifest != stored:
            write_private(folder / MANIFEST, manifest.model_dump_json(indent=2))
    finally:
        clear_unused(folder)


def remove(store: Store, symbol: str) -> None:
    symbol = normalize_symbol(symbol)
    with writing(store, symbol):
        if symbol not in store.symbols():
            raise store.unknown(symbol)
        (store.folder / symbol / MANIFEST).unlink()
        shutil.rmtree(store.folder / symbol)


def refuse_demo(symbol: str) -> None:
    if symbol == DEMO:
        raise BarbError("DEMO is the built-in synthetic market, and can't be changed or removed.")


def _write(folder: Path, series: RawSeries) -> StoredSeries:
    return StoredSeries(
        bars=_write_bars(folder, series.bars),
        contracts=None if series.contracts is None else _write_bars(folder, series.contracts),
        count=len(series.bars),
        first=series.bars.index[0].to_pydatetime(),
        last=series.bars.index[-1].to_pydatetime(),
        sources=series.sources,
        rolls=series.rolls,
    )


def _write_bars(folder: Path, bars: pd.DataFrame) -> str:
    """Returns the file's name."""
    columns = {name: pa.array(bars[name].values, from_pandas=False) for name in bars.columns}
    stream = pa.BufferOutputStream()
    pq.write_table(
        pa.table({"time": bars.index, **columns}),
        stream,
        use_dictionary=["contract"],
        column_encoding={"time": "DELTA_BINARY_PACKED"}
        | dict.fromkeys(COLUMNS, "BYTE_STREAM_SPLIT"),
        write_statistics=["time"],
    )
    content = memoryview(stream.getvalue())
    name = file_name(hashlib.sha256(content).hexdigest())
    write_whole(folder / name, content, private=True)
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
