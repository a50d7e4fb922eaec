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
from typing import Any

import pyarrow as pa

from barb.errors import BarbError

MAX_FILE_BYTES = 2 * 1024**3  # also once unpacked
_BLOCK = 16 * 1024**2

_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "This is an Excel workbook. Save the sheet as CSV, and import that.",
    b"DBN": "This is Databento's binary format. Ask for CSV or Parquet instead.",
    b"7z\xbc\xaf": "This is a 7-Zip archive. Unpack it first.",
    b"Rar!": "This is a RAR archive. Unpack it first.",
}
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".gz", ".zst"}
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


def contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each table in the file: an archive may hold several."""
    try:
        with path.open("rb") as file:
            held = [_unpacked(_read(file))]
        if not held[0].startswith(b"PK\x03\x04") and held[0][257:262] != b"ustar":
            yield path.name, held.pop()  # leaves the caller the only reference to a large file
            return
        for name, content in _members(held.pop()):
            yield name, _unpacked(content)
    except (OSError, *_BROKEN) as error:
        why = getattr(error, "strerror", None) or f"Can't unpack it: {error}"
        raise BarbError(f"{why}.") from None


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    if archive.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            if {"[Content_Types].xml", "content.xml"} & set(zipped.namelist()):
                raise BarbError("This is a workbook. Save the sheet as CSV, and import that.")
            for name in _tables({item.filename: item.file_size for item in zipped.infolist()}):
                yield PurePosixPath(name).name, _read(zipped.open(name))
    else:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for name in _tables({item.name: item.size for item in tar if item.isfile()}):
                yield PurePosixPath(name).name, _read(tar.extractfile(name))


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


def _unpacked(content: bytes) -> bytes:
    for magic, unpack in _UNPACKERS.items():
        if content.startswith(magic):
            content = _read(unpack(io.BytesIO(content)))
            break
    for magic, advice in _FOREIGN.items():
        if content.startswith(magic):
            raise BarbError(advice)
    return content


def _read(stream: Any) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        _check_size(content.tell())
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BarbError(
            f"It holds more than {MAX_FILE_BYTES / 1024**3:g} GB, the limit for one file. "
            "Split it, and import the parts."
        )
