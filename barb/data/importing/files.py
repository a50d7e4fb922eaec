"""The content of a file, unpacked if it is compressed."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa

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
                yield from _zip_members(content)
            elif start.endswith(b"ustar"):
                yield from _tar_members(content)
            else:
                yield path.name, content
    except (OSError, *_BROKEN) as error:
        why = getattr(error, "strerror", None) or f"Can't unpack it: {quoted(error)}"
        raise BarbError(f"{why}.") from None


def peek(content: BinaryIO, size: int) -> bytes:
    start = content.read(size)
    content.seek(0)
    return start


def _zip_members(archive: BinaryIO) -> Iterator[tuple[str, BinaryIO]]:
    with zipfile.ZipFile(archive) as zipped:
        if {"[Content_Types].xml", "content.xml"} & set(zipped.namelist()):
            raise BarbError("This is a workbook. Save the sheet as CSV, and import that.")
        for name in _tables({item.filename: item.file_size for item in zipped.infolist()}):
            yield PurePosixPath(name).name, _unpacked(_in_memory(zipped.open(name)))


def _tar_members(archive: BinaryIO) -> Iterator[tuple[str, BinaryIO]]:
    with tarfile.open(fileobj=archive, mode="r:") as tar:
        for name in _tables({item.name: item.size for item in tar if item.isfile()}):
            yield PurePosixPath(name).name, _unpacked(_in_memory(tar.extractfile(name)))


def _tables(sizes: dict[str, int]) -> list[str]:
    """The members of an archive that hold bars, as opposed to notes that came with them."""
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
    return tables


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
