"""Changes the stored bars, whole or not at all.

A Parquet file is named after its content and never changes. A write adds files and then
replaces the manifest in one step, so whenever it stops, the symbol is either as before or as after.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from barb.errors import BarbError
from barb.folders import make_private_folder, write_private, write_whole
from barb.market.bars import COLUMNS
from barb.market.dividends import CorporateActions
from barb.market.instruments import DEMO, normalize_symbol
from barb.market.series import RawSeries
from barb.market.store import Store
from barb.market.store_files import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    StoredSeries,
    file_name,
    read_manifest,
)
from barb.settings import Profile

LOCK_WAIT_SECONDS = 60
_REMOVED = ".removed"


@contextmanager
def locked(lock: Path, what: str, *, wait: bool = True) -> Iterator[None]:
    """Keeps other writers away from `what`, which is stored in the lock's folder."""
    try:
        make_private_folder(lock.parent)
        with FileLock(lock, LOCK_WAIT_SECONDS if wait else 0, mode=0o600):
            yield
    except Timeout:
        raise BarbError(f"Another Barb is writing {what}. Try again once it ends.") from None
    except OSError as error:
        raise BarbError(
            f"Can't write to {lock.parent}: {error.strerror or error}. "
            "What was stored is as it was; make room or allow writing, and try again."
        ) from None


def writing(store: Store, symbol: str) -> AbstractContextManager[None]:
    """`save` belongs inside it."""
    refuse_demo(symbol)
    return locked(store.folder / f".{symbol}.lock", symbol)


def save(
    store: Store,
    symbol: str,
    changed: Sequence[RawSeries],
    profile: Profile,
    timezone: str | None,
    actions: CorporateActions | None = None,
) -> None:
    """Put these in place of the stored series of the same sizes, all or none.

    Without `actions`, the stored dividends and splits stay.
    """
    folder = store.folder / symbol
    stored = store.manifest(symbol)
    entries = dict(stored.series) if stored else {}
    actions = actions or (stored.actions if stored else CorporateActions())
    make_private_folder(folder)
    try:
        entries |= {str(series.size): _write(folder, series) for series in changed}
        # An older Barb may go on reading what it would not misread.
        is_new = actions.dividends or actions.splits or (profile == "stock" and timezone)
        manifest = Manifest(
            version=FORMAT_VERSION if is_new else 1,
            profile=profile,
            timezone=timezone,
            series=entries,
            actions=actions,
        )
        if manifest != stored:
            write_private(folder / MANIFEST, manifest.model_dump_json(indent=2))
    finally:
        clear_unused(folder)


def remove(store: Store, symbol: str) -> str:
    """Moves a symbol's bars aside, from where `restore` brings them back. Returns the report."""
    symbol = normalize_symbol(symbol)
    with writing(store, symbol):
        if symbol not in store.symbols():
            raise store.unknown(symbol)
        aside = _move_aside(store, symbol)
    return (
        f"Removed {symbol}. Its bars ({_megabytes([aside])}) are kept in {aside}.\n"
        f"`barb data remove {symbol} --undo` brings them back.\n"
        f"`barb data remove {symbol} --purge` deletes them for good, to free the space."
    )


def restore(store: Store, symbol: str) -> str:
    """Brings back the bars that were removed last. Any stored since are moved aside in turn."""
    symbol = normalize_symbol(symbol)
    with writing(store, symbol):
        latest = _removed(store, symbol)[-1]
        report = f"{symbol} is back."
        if os.path.lexists(store.folder / symbol):
            report += f" The bars that it had until now are kept in {_move_aside(store, symbol)}."
        latest.rename(store.folder / symbol)
    return report


def purge(store: Store, symbol: str) -> str:
    """Deletes the bars that were removed, and never those in use."""
    symbol = normalize_symbol(symbol)
    with writing(store, symbol):
        copies = _removed(store, symbol)
        freed = _megabytes(copies)
        for copy in copies:
            if copy.is_symlink():
                copy.unlink()
            else:
                (copy / MANIFEST).unlink(missing_ok=True)
                shutil.rmtree(copy)
    return f"Deleted the removed bars of {symbol} for good, which freed {freed}."


def _move_aside(store: Store, symbol: str) -> Path:
    """Within the store's folder, which may be on a disk of its own."""
    folder = store.folder / _REMOVED / symbol
    make_private_folder(folder)
    number = max((int(copy.name) for copy in _copies(folder)), default=0) + 1
    return (store.folder / symbol).rename(folder / str(number))


def _removed(store: Store, symbol: str) -> list[Path]:
    if copies := _copies(store.folder / _REMOVED / symbol):
        return copies
    stored = f" `barb data remove {symbol}` comes first." if symbol in store.symbols() else ""
    raise BarbError(f"No removed bars of {symbol} are kept.{stored}")


def _copies(folder: Path) -> list[Path]:
    """Oldest first."""
    numbered = (path for path in folder.glob("*") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def _megabytes(folders: list[Path]) -> str:
    files = (file for folder in folders if not folder.is_symlink() for file in folder.iterdir())
    return f"{max(sum(file.lstat().st_size for file in files) / 1e6, 0.1):,.1f} MB"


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
        ignore_likely_rolls=series.ignore_likely_rolls,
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
