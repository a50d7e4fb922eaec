"""A stock's dividends and splits: found in a source's columns, stored, and applied to its bars."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from barb.market.bars import Bars, Days, Floats, day_date, day_number, tidied
from barb.market.timeframes import DAILY, Timeframe

ACTION_COLUMNS = ("adj_close", "dividend", "split")
_LONG_WEEKEND = timedelta(days=5)
_LARGEST = 1e12  # no price, dividend or ratio is beyond this or its inverse
_SMALLEST_YIELD = 1e-5  # a smaller step in the adjusted close is float noise


class Dividend(BaseModel):
    cash: float = Field(gt=0)  # a share
    # As traded, on the share count of `cash`. It shows how other bars' prices were adjusted.
    close_before: float | None = Field(default=None, gt=0)


class Split(BaseModel):
    ratio: float = Field(gt=0)  # new shares for each old one
    gap: float = Field(default=1, gt=0)  # the open over the close before, on one share count


class CorporateActions(BaseModel):
    """What is on record for a symbol, by ex-date. It serves bars of every size."""

    dividends: dict[date, Dividend] = {}
    splits: dict[date, Split] = {}
    covers: tuple[tuple[date, date], ...] = ()  # the spans in which no dividend is missing

    def updated(self, new: "CorporateActions") -> "CorporateActions":
        """Where the new source lists dividends or splits, its list replaces this one's."""

        def kept(day: date) -> bool:
            return not any(first < day <= last for first, last in new.covers)

        dividends = {day: d for day, d in self.dividends.items() if kept(day) or not new.dividends}
        splits = {day: split for day, split in self.splits.items() if kept(day) or not new.splits}
        covers: list[tuple[date, date]] = []
        for first, last in sorted([*self.covers, *new.covers]):
            if covers and first - covers[-1][1] <= _LONG_WEEKEND:
                first, last = covers[-1][0], max(last, covers.pop()[1])
            covers.append((first, last))
        return CorporateActions(
            dividends=dict(sorted((dividends | new.dividends).items())),
            splits=dict(sorted((splits | new.splits).items())),
            covers=tuple(covers),
        )

    def first_uncovered(self, first: date, last: date) -> date | None:
        """The first of these days from which dividends may be missing."""
        for start, end in self.covers:
            if start - _LONG_WEEKEND <= first <= end:
                return None if last <= end else end + timedelta(days=1)
        return first


@dataclass(frozen=True, eq=False)
class Dividends:
    """The dividends that a holder of certain bars is paid."""

    days: Days  # ex-dates, ascending
    cash: Floats  # a share, in the units of the bars' prices
    closes_before: Floats

    @classmethod
    def on(
        cls, bars: Bars, actions: CorporateActions, scale_on: Callable[[Days], Floats]
    ) -> "Dividends":
        """`bars` hold one close a day, or the regular session."""
        first, last = day_date(bars.day[0]), day_date(bars.day[-1])
        listed = {day: d for day, d in actions.dividends.items() if first < day <= last}
        days = np.array([day_number(day) for day in listed], dtype=np.int32)
        if not listed:
            return cls(days, np.empty(0), np.empty(0))
        cash = np.array([dividend.cash for dividend in listed.values()])
        traded = np.array([dividend.close_before for dividend in listed.values()], dtype=float)
        before = bars.day.searchsorted(days) - 1
        closes = bars.close[before]
        # These bars' price over the source's is 1, unless they differ by a split or dividends.
        scale = np.log(np.where(closes > 0, closes / traded, np.nan))
        # A source's prices are as they traded, unless they are nearer to the latest share count.
        splits = scale_on(days)
        splits[np.abs(scale) < np.abs(scale + np.log(splits))] = 1
        scale, cash_now = scale + np.log(splits), cash / splits
        eves = np.busday_offset(days.astype("M8[D]"), -1, roll="forward").astype(np.int64)
        same_day = (bars.day[before] == eves) & (bars.size <= DAILY) & ~np.isnan(scale)
        if _holds_dividends(scale[same_day], (cash / traded)[same_day]):
            return cls(days[:0], cash[:0], closes[:0])
        scale[np.abs(scale) < np.where(same_day, 0.02, 0.3)] = 0
        if np.isnan(scale).any():
            scale = pd.Series(scale).ffill().bfill().fillna(0).to_numpy()
        cash = tidied(cash_now * np.exp(scale))
        possible = cash < closes
        return cls(days[possible], cash[possible], closes[possible])

    def reinvested(self, days: Days) -> Floats:
        """What one share has grown to by each day, buying at the close less each dividend."""
        return self._shares[self.days.searchsorted(days, "right")]

    @cached_property
    def _shares(self) -> Floats:
        return np.append(1, np.cumprod(self.closes_before / (self.closes_before - self.cash)))


def _holds_dividends(scale: Floats, yields: Floats) -> bool:
    """Prices adjusted for dividends gain on the traded ones at each ex-date, and end level."""
    steps = np.diff(scale, append=0)
    no_split = np.abs(steps) < 3 * yields + 0.005
    return bool(steps[no_split].sum() > yields[no_split].sum() / 2)


def is_nearer_to_split(jump: float, ratio: float) -> bool:
    """Whether one price over another is nearer to a split's ratio than to 1."""
    return jump > 0 and abs(math.log(jump / ratio)) < abs(math.log(jump))


def find_actions(rows: pd.DataFrame, size: Timeframe, *, yahoo: bool = False) -> CorporateActions:
    """From rows indexed by trading day, with `open`, `close` and any of ACTION_COLUMNS.

    Yahoo's prices are always adjusted for splits, which other sources' may not be.
    """
    rows = rows.where((rows > 1 / _LARGEST) & (rows < _LARGEST)).dropna(subset=["open", "close"])
    given = rows.reindex(columns=ACTION_COLUMNS)
    given["split"] = given["split"].where(given["split"] != 1)
    days = rows.groupby(level=0).agg({"open": "first", "close": "last"})
    days = days.join(given.groupby(level=0).max())
    if size.intraday:
        days["adj_close"] = np.nan  # vendors adjust daily closes only
    # A column that is filled day after day is a running factor or a yearly rate.
    running = [n for n in ("dividend", "split") if (days[n] * days[n].shift()).count() > 2]
    running = running if size <= DAILY else []
    days[running] = np.nan
    says_dividends = days["adj_close"].count() > 1 or "dividend" in rows.columns.difference(running)
    before = days["close"].shift()
    step = _adjustment_steps(days["adj_close"], days["close"])
    jump = before / days["open"]
    ratios = days["split"].fillna(step[(step - 1).abs() > 0.09].map(_split_in)).dropna()
    splits, in_prices = {}, pd.Series(1.0, days.index)
    for day, ratio in zip(ratios.index, ratios, strict=True):
        shown = 1 if yahoo else jump[day] if np.isnan(step[day]) else 1 / step[day]
        if is_nearer_to_split(shown, 1 / ratio) and abs(math.log(ratio)) > 0.2:
            ratio = 1 / ratio  # it is given as old shares for each new one
        in_prices[day] = ratio if is_nearer_to_split(shown, ratio) else 1
        gap = 1 if np.isnan(jump[day]) else in_prices[day] / jump[day]
        splits[day] = Split(ratio=ratio, gap=float(f"{gap:.7g}"))
    before, cash = before / in_prices, days["dividend"].dropna()
    if cash.empty:
        cash = _dividends_in(step * in_prices, before, days["adj_close"])
    elif yahoo and days["adj_close"].isna().all():
        before = _as_traded(before[cash.index], cash)
    if size.intraday:
        before = before * np.nan  # a day's last bar may be after hours
        adjusted = (pd.Series({d: s.ratio for d, s in splits.items()}) / in_prices).fillna(1)
        cash = cash * adjusted[::-1].cumprod().shift(fill_value=1)[cash.index]  # as it was paid
    dividends = {
        day: Dividend(cash=paid, close_before=round(before[day], 6) if before[day] > 1e-6 else None)
        for day, paid in zip(cash.index, cash, strict=True)
    }
    covers = [(days.index[0], days.index[-1])] if says_dividends and len(days) else []
    return CorporateActions.model_validate(
        {"dividends": dividends, "splits": splits, "covers": covers}
    )


def _adjustment_steps(adjusted: pd.Series, close: pd.Series) -> pd.Series:
    """The day before's adjustment over each day's: 1 - dividend / close, or 1 / split."""
    factor = (adjusted / close).dropna()
    steady = factor.rolling(3, center=True).median().fillna(factor)  # one odd row is no step
    return (steady.shift() / steady).reindex(close.index)


def _split_in(step: float) -> float:
    """The ratio of the split that made a large step, or NaN if a large dividend did."""
    size = max(step, 1 / step)
    simple = float(Fraction(size).limit_denominator(4))
    if abs(simple / size - 1) < (0.015 if size > 1.4 else 0.001):
        size = simple
    elif 0.5 < step < 1:
        return math.nan
    return size if step < 1 else 1 / size


def _dividends_in(step: pd.Series, before: pd.Series, adjusted: pd.Series) -> pd.Series:
    """The steps that stand clear of rounding, which goes both ways as no dividend does."""
    drop = (1 - step) * adjusted.shift().ffill()
    known = adjusted.dropna()
    last_digit = next((10.0**-n for n in range(2, 7) if (known.round(n) == known).all()), 0)
    wobble = max([last_digit, *-drop[step.between(1, 1.002)]])
    paid = (drop > 1.5 * wobble) & (step < 1 - _SMALLEST_YIELD)
    digits = (6 - np.log10(before[paid])).round()  # single precision holds no more
    cash: pd.Series = ((before * (1 - step))[paid] * 10**digits).round() / 10**digits
    return cash[cash > 0]


def _as_traded(closes: pd.Series, cash: pd.Series) -> pd.Series:
    """yfinance takes dividends out of the prices by default, which leaves them between cents."""
    if not ((closes - closes.round(2)).abs().iloc[-1:] > 1e-7 * closes.iloc[-1:] + 1e-6).any():
        return closes
    traded, factor = closes.copy(), 1.0
    for day in closes.dropna().index[::-1]:
        traded[day] = closes[day] / factor + cash[day]
        factor *= 1 - cash[day] / traded[day]
    return traded
