"""Changes the stored bars, whole or not at all.

A Parquet file is named after its content and never changes. A write adds files and then
replaces the manifest in one step, so whenever it stops, the symbol is either as before or as after.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from barb.data.series import RawSeries
from barb.errors import BarbError
from barb.folders import make_private_folder, write_private, write_whole
from barb.market.bars import COLUMNS
from barb.market.dividends import CorporateActions
from barb.market.instruments import (
    DEMO,
    Instrument,
    find_instrument,
    guess_profile,
    normalize_symbol,
)
from barb.market.store import Store
from barb.market.store_files import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    StoredSeries,
    file_name,
    read_bars,
    read_manifest,
)
from barb.market.timeframes import DAILY, Timeframe
from barb.settings import Profile

LOCK_WAIT_SECONDS = 60
_REMOVED = ".removed"

FoundActions = Sequence[tuple[Timeframe, CorporateActions]]  # each with its source's bar size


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
    """`Destination.save` belongs inside it."""
    return locked(store.folder / f".{symbol}.lock", symbol)


def own_symbol(symbol: str) -> str:
    """The stored form of a symbol whose bars may be changed."""
    if (symbol := normalize_symbol(symbol)) == DEMO:
        raise BarbError("DEMO is the built-in synthetic market, and can't be changed or removed.")
    return symbol


@dataclass(frozen=True)
class Destination:
    """A symbol in the store, with the profile and zone that its bars will be kept under."""

    store: Store
    symbol: str
    profile: Profile
    timezone: str | None = None
    guessed: bool = False  # nobody chose the profile: it follows from the symbol alone

    @classmethod
    def find(
        cls, store: Store, symbol: str, profile: Profile | None = None, timezone: str | None = None
    ) -> "Destination":
        """A symbol keeps the zone of its first times, and its profile until told otherwise."""
        symbol = own_symbol(symbol)
        if stored := store.manifest(symbol):
            profile = profile or stored.profile
            only_dates = not any(Timeframe.named(size).intraday for size in stored.series)
            zone = stored.timezone if profile != "stock" or stored.profile == "stock" else None
            zone = zone or (timezone if only_dates and profile == "plain" else None)
            return cls(store, symbol, profile, zone)
        guessed = profile is None and symbol not in map(str.upper, store.settings.instruments)
        profile = profile or guess_profile(symbol)
        return cls(store, symbol, profile, timezone if profile == "plain" else None, guessed)

    @cached_property
    def instrument(self) -> Instrument:
        return find_instrument(self.symbol, self.store.settings, self.profile, self.timezone)

    @property
    def manifest(self) -> Manifest | None:
        """As it is now: another Barb may write until the lock is held."""
        return self.store.manifest(self.symbol)

    @property
    def sizes(self) -> list[Timeframe]:
        return sorted(map(Timeframe.named, self._entries))

    @property
    def actions(self) -> CorporateActions:
        return stored.actions if (stored := self.manifest) else CorporateActions()

    @property
    def _entries(self) -> dict[str, StoredSeries]:
        return stored.series if (stored := self.manifest) else {}

    def stored(self, size: Timeframe) -> RawSeries | None:
        entry, folder = self._entries.get(str(size)), self.store.folder / self.symbol
        if entry is None:
            return None
        bars = _read_frame(folder / entry.bars)
        named = _read_frame(folder / entry.contracts) if entry.contracts else None
        return RawSeries(size, bars, entry.sources, entry.rolls, named, entry.ignore_likely_rolls)

    def save(self, changed: Sequence[RawSeries], found: FoundActions = ()) -> None:
        """Puts these in place of the stored series of the same sizes, all or none."""
        folder, actions = self.store.folder / self.symbol, self.actions
        for size, new in found:
            # Weekly and longer bars don't give the very ex-date, so what is on record stands.
            actions = actions.updated(new) if size <= DAILY else new.updated(actions)
        # An older Barb may go on reading what it would not misread.
        is_new = actions.dividends or actions.splits or (self.profile == "stock" and self.timezone)
        make_private_folder(folder)
        try:
            manifest = Manifest(
                version=FORMAT_VERSION if is_new else 1,
                profile=self.profile,
                timezone=self.timezone,
                series=self._entries | {str(each.size): _write(folder, each) for each in changed},
                actions=actions,
            )
            if manifest != self.manifest:
                write_private(folder / MANIFEST, manifest.model_dump_json(indent=2))
        finally:
            _clear_unused(folder)


def remove(store: Store, symbol: str) -> str:
    """Moves a symbol's bars aside, from where `restore` brings them back. Returns the report."""
    symbol = own_symbol(symbol)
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
    symbol = own_symbol(symbol)
    with writing(store, symbol):
        latest = _removed(store, symbol)[-1]
        report = f"{symbol} is back."
        if os.path.lexists(store.folder / symbol):
            report += f" The bars that it had until now are kept in {_move_aside(store, symbol)}."
        latest.rename(store.folder / symbol)
    return report


def purge(store: Store, symbol: str) -> str:
    """Deletes the bars that were removed, and never those in use."""
    symbol = own_symbol(symbol)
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


def _read_frame(path: Path) -> pd.DataFrame:
    times, columns = read_bars(path)
    return pd.DataFrame(columns, times, copy=False)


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


def _clear_unused(folder: Path) -> None:
    """Delete what the manifest no longer names, and what an interrupted write left behind."""
    manifest = read_manifest(folder)
    entries = manifest.series.values() if manifest else ()
    used = {name for entry in entries for name in (entry.bars, entry.contracts)}
    for path in [*folder.glob("*.tmp"), *folder.glob(f"{'[0-9a-f]' * 16}.parquet")]:
        if path.name not in used:
            with suppress(OSError):  # Windows keeps a file that a reader has open
                path.unlink()
