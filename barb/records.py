"""Arrays of records that compiled loops read and write.

A class names the fields of a numpy record, so that mypy checks the compiled code.
"""

from collections.abc import Iterator
from typing import Any, Protocol, Self, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

_Record_co = TypeVar("_Record_co", covariant=True)
_Record = TypeVar("_Record")


class Records(Protocol[_Record_co]):
    """An array of records: one by its place, a column by its name, or some of them."""

    @overload
    def __getitem__(self, key: int | tuple[int, int], /) -> _Record_co: ...
    @overload
    def __getitem__(self, key: str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | tuple[int, slice] | NDArray[Any], /) -> Self: ...
    def __setitem__(self, key: str, value: Any, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Record_co]: ...
    def __array__(self) -> NDArray[Any]: ...
    def copy(self) -> Self: ...
    def take(self, places: NDArray[np.int64], /) -> Self: ...


_DTYPES: dict[type, np.dtype[Any]] = {}


def record(kind: type[_Record]) -> type[_Record]:
    fields = np.dtype(list(kind.__annotations__.items()), align=True)
    _DTYPES[kind] = np.dtype((np.record, fields))
    return kind


def blank(kind: type[_Record], *shape: int) -> Records[_Record]:
    return cast("Records[_Record]", np.zeros(shape, dtype=_DTYPES[kind]))


def unset(kind: type[_Record], count: int) -> Records[_Record]:
    """Room for records, which costs nothing until it is written to."""
    return cast("Records[_Record]", np.empty(count, dtype=_DTYPES[kind]))


def grown(records: Records[_Record], most: int) -> Records[_Record]:
    """With up to four times the room."""
    old = np.asarray(records)
    new = np.empty(min(4 * len(old), most), dtype=old.dtype)
    new[: len(old)] = old
    return cast("Records[_Record]", new)


def joined(parts: list[Records[_Record]]) -> Records[_Record]:
    if len(parts) == 1:
        return parts[0]
    return cast("Records[_Record]", np.concatenate(parts, dtype=np.asarray(parts[0]).dtype))
