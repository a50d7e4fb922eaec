"""What an expression's values mean, and when they become known.

Every value is a float array with NaN for unknown. Its kind says how to read the floats.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any

import numpy as np

from barb.market.bars import Flags, Floats, Ints, tidied

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


class Kind(Enum):
    NUMBER = "a number"
    PRICE = "a price"  # a number that is never rounded for output
    WEEKDAY = "a weekday"  # a number, Monday 0
    MONTH = "a month"  # a number, January 1
    CONDITION = "a condition"  # 1 or 0
    DATE = "a date"  # days since 1970
    TIME = "a time"  # minutes since the trading day started
    TEXT = "text"  # an index into the scope's texts


NUMERIC = frozenset({Kind.NUMBER, Kind.PRICE, Kind.WEEKDAY, Kind.MONTH})
ORDERED = NUMERIC | {Kind.DATE, Kind.TIME}


class Known(IntEnum):
    OPEN = 0
    CLOSE = 1
    FUTURE = 2


@dataclass(frozen=True)
class Values:
    array: Floats
    kind: Kind
    slope: float = 0  # how many times the array holds each row's roll shift, or its scale

    def traded(self, shift: Floats | float, scale: Floats | float) -> Floats:
        """The values in the contract that lies this far below the back-adjusted series, or in
        shares of this scale."""
        if self.slope and np.any(scale != 1):
            return tidied(self.array * scale**self.slope)
        if not (self.slope and np.any(shift)):
            return self.array
        values = self.array - (shift if self.slope == 1 else self.slope * shift)
        return values.round(10, out=values) if self.kind is Kind.PRICE else values


def common_kind(kinds: Iterable[Kind]) -> Kind | None:
    """The kind that covers all of these, or None if they don't mix."""
    distinct = set(kinds)
    if len(distinct) == 1:
        return distinct.pop()
    return Kind.NUMBER if distinct <= NUMERIC else None


def condition(holds: Flags, unknown_where_nan: Floats) -> Floats:
    result = holds.astype(np.float64)
    result[np.isnan(unknown_where_nan)] = np.nan
    return result


def latest_row(held: Flags) -> Ints:
    """The latest row so far on which it held; -1 before the first."""
    return np.maximum.accumulate(np.where(held, np.arange(len(held)), -1))


def first_where(holds: Callable[[Any], Flags], values: Any) -> int:
    """The first place where the test holds, else the length. It is mostly near the start."""
    for some in (values[:4096], values):
        if (held := holds(some)).any():
            return int(held.argmax())
    return len(values)


def first_known(values: Floats) -> int:
    if len(values) and not math.isnan(values[0]):
        return 0
    return first_where(lambda some: ~np.isnan(some), values)


def shifted(values: Floats, rows_back: int) -> Floats:
    """Each row gets the value from `rows_back` rows earlier (later, if negative)."""
    result = np.full(len(values), np.nan)
    if rows_back > 0:
        result[rows_back:] = values[:-rows_back]
    else:
        result[:rows_back] = values[-rows_back:]
    return result
