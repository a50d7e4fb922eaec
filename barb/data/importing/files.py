"""The content of a file: unpacked if it is compressed, and as text."""

import bz2
import glob
import gzip
import io
import logging
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa
from bs4.dammit import UnicodeDammit

from barb.data.import_log import quoted
from barb.errors import BarbError

MAX_FILE_BYTES = 2 * 1024**3  # also once unpacked
_BLOCK = 16 * 1024**2

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "This is an Excel workbook. Save the sheet as CSV, and import that.",
    b"7z\xbc\xaf": "This is a 7-Zip archive. Unpack it first.",
    b"Rar!": "This is a RAR archive. Unpack it first.",
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".dbn", ".gz", ".zst"}
_BROKEN = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
# For files with no byte order mark. A table of digits misleads any guess by statistics.
_ENCODINGS = ["utf-8", "windows-1252"]

logging.getLogger("bs4.dammit").disabled = True  # it would write over the app's screen


def expanded_paths(names: Sequence[str]) -> list[Path]:
    """Expands `~` and `*` too, since neither the app nor Windows has a shell to do it."""
    paths = []
    for name in names:
        path = Path(name).expanduser() if name.startswith(("~/", "~\\")) else Path(name)
        matches = sorted(glob.glob(str(path))) if "*" in name else []  # noqa: PTH207
        paths += [Path(match) for match in matches] or [path]
    return paths


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts a file's name before any error."""
    try:
        yield
    except BarbError as error:
        shown = name if name.isprintable() else repr(name)
        raise BarbError(f"{shown}: {error}" if name else str(error)) from None


def file_size(path: Path) -> int:
    """Refuses what can't be imported without reading any of it."""
    try:
        if path.is_dir():
            raise BarbError(f"This is a folder. Name the files in it, as in {path / '*.csv'}")
        size = path.stat().st_size
    except OSError as error:
        raise BarbError(f"{error.strerror}.") from None
    _check_size(size)
    return size


def contents(path: Path) -> Iterator[tuple[str, BinaryIO]]:
    """The name and content of each table in the file: an archive may hold several."""
    try:
        with path.open("rb") as file:
            content = _unpacked(file if path.is_file() else _in_memory(file))
            start = peek(content, 262)
            if start.startswith(b"PK\x03\x04"):
                with zipfile.ZipFile(content) as zipped:
                    sizes = {item.filename: item.file_size for item in zipped.infolist()}
                    yield from _tables(sizes, zipped.open)
            elif start.endswith(b"ustar"):
                with tarfile.open(fileobj=content, mode="r:") as tar:
                    sizes = {item.name: item.size for item in tar if item.isfile()}
                    yield from _tables(sizes, tar.extractfile)
            else:
                yield path.name, content
    except (OSError, *_BROKEN) as error:
        why = getattr(error, "strerror", None) or f"Can't unpack it: {quoted(error)}"
        raise BarbError(f"{why}.") from None


def small_contents(path: Path, limit: int) -> Iterator[tuple[str, bytes]]:
    """As `contents`, for a kind of file that has a lower limit, in bytes."""
    too_large = BarbError(f"It is over {limit / 1e6:g} MB, the limit for such a file.")
    if file_size(path) > limit:
        raise too_large
    for name, content in contents(path):
        if len(whole := content.read(limit + 1)) > limit:
            raise too_large
        yield name, whole


def decoded(content: bytes) -> str:
    return UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""


def peek(content: BinaryIO, size: int) -> bytes:
    start = content.read(size)
    content.seek(0)
    return start


def _tables(sizes: dict[str, int], member: Callable[[str], Any]) -> Iterator[tuple[str, BinaryIO]]:
    """The members of an archive that hold bars, as opposed to notes that came with them."""
    if {"[Content_Types].xml", "content.xml"} & sizes.keys():
        raise BarbError("This is a workbook. Save the sheet as CSV, and import that.")
    paths = {name: PurePosixPath(name.lower()) for name in sorted(sizes)}
    suffixes = {
        name: path.suffix
        for name, path in paths.items()
        if path.suffix in _TABLE_SUFFIXES and not path.name.startswith((".", "readme", "licen"))
    }
    # HistData packs a .txt report under the same name as the .csv.
    tables = [
        name
        for name, suffix in suffixes.items()
        if suffix != ".txt" or f"{name[:-4]}.csv" not in suffixes
    ]
    if not tables:
        raise BarbError("The archive holds no .csv, .txt or .parquet file.")
    _check_size(sum(sizes[name] for name in tables))
    for name in tables:
        yield PurePosixPath(name).name, _unpacked(_in_memory(member(name)))


def _unpacked(content: BinaryIO) -> BinaryIO:
    for magic, unpack in _UNPACKERS.items():
        if peek(content, len(magic)) == magic:
            content = _in_memory(unpack(content))
            break
    for magic, advice in _FOREIGN.items():
        if peek(content, len(magic)) == magic:
            raise BarbError(advice)
    return content


def _in_memory(stream: Any) -> BinaryIO:
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        _check_size(content.tell())
    content.seek(0)
    return content


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BarbError(
            f"It holds more than {MAX_FILE_BYTES / 1024**3:g} GB, the limit for one file. "
            "Split it, and import the parts."
        )
