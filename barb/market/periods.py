"""The `period` of a request, as a range of trading days."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.errors import BarbError
from barb.market.bars import day_date, day_number

_LOOKBACKS = {
    "last_week": pd.DateOffset(weeks=1),
    "last_month": pd.DateOffset(months=1),
    "last_year": pd.DateOffset(years=1),
}


def days_in_period(period: str | None, days: NDArray[np.int32]) -> NDArray[np.int32]:
    """Those of the ascending trading days that lie in the period. It is an error if none do."""
    if period is None:
        return days
    first, last = period_bounds(period, days)
    if first > last:
        raise BarbError(f"The period '{period}' ends before it starts.")
    chosen = days[slice(*days.searchsorted(np.array([first, last + 1], dtype=days.dtype)))]
    if len(chosen) == 0:
        raise BarbError(
            f"No bars in '{period}'. "
            f"The data runs from {day_date(days[0])} to {day_date(days[-1])}."
        )
    return chosen


def period_bounds(period: str | None, days: NDArray[np.int32]) -> tuple[int, int]:
    """The first and last day that the period asks for, whether or not they have bars."""
    period = ":" if period is None else str(period).strip().lower()
    end = int(days[-1])
    if period in _LOOKBACKS:
        before = pd.Timestamp(day_date(end)) - _LOOKBACKS[period]
        return day_number(before.date()) + 1, end
    if match := re.fullmatch(r"last_([1-9][0-9]{0,8})", period):
        return int(days[-int(match[1]) :][0]), end
    first, colon, last = (part.strip() for part in period.partition(":"))
    if not colon:
        return _span(first)
    return (
        _span(first)[0] if first else day_number(date.min),
        _span(last)[1] if last else day_number(date.max),
    )


@lru_cache(maxsize=64)
def _span(text: str) -> tuple[int, int]:
    """The first and last day of a year, month or day."""
    if re.fullmatch(r"[0-9]{4}(-[0-9]{2}){0,2}", text):
        with suppress(ValueError):
            start = date.fromisoformat(f"{text}-01-01"[:10])
            span = pd.Period(start, freq="YMD"[text.count("-")])
            return span.asfreq("D", "start").ordinal, span.asfreq("D", "end").ordinal
    raise BarbError(
        f"Can't read '{text}' as a period. Write 2024, 2024-03, 2024-03-15, 2024-01:2024-06, "
        "2023:, :2022, last_week, last_month, last_year or last_50."
    )
