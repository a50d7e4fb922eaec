"""A portfolio's symbols on one calendar: their rows, and the moments at which each has a price."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from barb.errors import FieldError, in_field
from barb.expressions.joins import ends, opens
from barb.expressions.needs import Needs
from barb.ledger.fills import Prices
from barb.market import Market
from barb.market.bars import Bars, Days, Ints, day_date, merged
from barb.market.market import View
from barb.market.periods import days_in_period
from barb.market.sessions import DAY
from barb.market.timeframes import DAILY, NANOS, parse_timeframe

A_WEEK = 7


@dataclass(frozen=True, eq=False)
class Asset:
    view: View  # at the portfolio's timeframe, and over its days

    @property
    def symbol(self) -> str:
        return self.view.instrument.symbol

    @property
    def uses_cash(self) -> bool:
        return self.view.instrument.profile != "futures"

    @cached_property
    def _daily(self) -> tuple[Bars, Ints]:
        base = self.view.base
        return (
            (base, base.day_starts)
            if base.size == DAILY
            else base.resample(DAILY, self.view.window)
        )

    @cached_property
    def prices(self) -> Prices:
        """Daily bars, stamped with their dates."""
        view, bars = self.view, self._daily[0]
        rolls = bars.time.searchsorted(view.history.roll_times), view.history.shifts
        paid = bars.day.searchsorted(view.dividends.days), view.dividends.cash
        period = bars.between(view.first_day, view.last_day)
        if bars is not view.base:
            bars = replace(bars, zone=None, time=bars.day.astype(np.int64) * DAY * NANOS)
        splits = bars.day.searchsorted(view.history.split_days), view.history.scales
        span = period.start, period.stop - 1
        return Prices(view.instrument, bars, *span, *rolls, *paid, None, *splits)

    @cached_property
    def days(self) -> Days:
        return self.prices.bars.day[self.prices.first : self.prices.last + 1]

    def moments(self) -> Ints:
        """The period's opens and closes. An open comes after a close of the same instant."""
        daily = replace(self.view, rows=self._daily[0], starts=self._daily[1])
        period = slice(self.prices.first, self.prices.last + 1)
        return np.stack([opens(daily)[period] + 1, ends(daily)[period]], axis=1).ravel()

    @cached_property
    def row_ends(self) -> Ints:
        return ends(self.view)

    @cached_property
    def ended(self) -> bool:
        """Whether its bars stop before the period does."""
        view, last = self.view, int(self.view.base.day[-1])
        return last < view.last_day and len(view.calendar.regular_days(last + 1, view.last_day)) > 0


@dataclass(frozen=True, eq=False)
class Universe:
    assets: Sequence[Asset]
    under_way: bool = False  # an account starts with the last weights from before the period

    @classmethod
    def of(
        cls, markets: Sequence[Market], needs: Needs, timeframe: str, period: str | None
    ) -> Self:
        with in_field("timeframe"):
            size = parse_timeframe(timeframe)
        if size.intraday:
            raise FieldError({"timeframe": "A portfolio is marked daily: use daily or longer."})
        currencies = {market.instrument.currency: market.instrument.symbol for market in markets}
        if len(currencies) > 1:
            each = " and ".join(f"{symbol} in {sign}" for sign, symbol in currencies.items())
            raise FieldError({"symbols": f"An account has one currency, but these trade {each}."})
        with in_field("period"):
            stored = merged([h.bars.days for market in markets for h in market.histories])
            first, last = days_in_period(period, stored)[[0, -1]]
        views = []
        for market in markets:
            with in_field("symbols"), in_field(market.instrument.symbol):
                market.timeframe("daily")
            spans = (history.bars.between(first, last) for history in market.histories)
            inside = any(span.stop > span.start for span in spans)
            days = f"{day_date(first)}:{day_date(last)}" if inside else None
            views.append(needs.view(market, size, None, days))
        # A night's bars may begin a day that has no session yet.
        last = min(last, max(view.base.day[-1] for view in views))
        return cls(list(map(Asset, views))).between(int(first), int(last))

    def between(self, first: int, last: int, *, under_way: bool = False) -> Self:
        def over_them(asset: Asset) -> Asset:
            if (asset.view.first_day, asset.view.last_day) == (first, last):
                return asset
            return Asset(replace(asset.view, first_day=first, last_day=last))

        return type(self)(list(map(over_them, self.assets)), under_way)

    @cached_property
    def lead(self) -> int:
        """The first listed of those that span the most of the period. Conditions read its bars."""
        spans = np.array(
            [a.days[-1] - a.days[0] if len(a.days) else -2 * A_WEEK for a in self.assets]
        )
        return int(np.argmax(spans >= spans.max() - A_WEEK))

    @property
    def view(self) -> View:
        return self.assets[self.lead].view

    @cached_property
    def moments(self) -> list[Ints]:
        """Each symbol's. Daily bars of one exchange mostly have the same, which are found once."""
        found: dict[object, Ints] = {}
        each = []
        for asset in self.assets:
            hours = asset.view.instrument.timezone, str(asset.view.instrument.sessions)
            key = (hours, asset.days.tobytes()) if asset.view.base.size == DAILY else asset
            each.append(found[key] if key in found else found.setdefault(key, asset.moments()))
        return each

    @cached_property
    def rows(self) -> Ints:
        """A number for each day, week or month in which any symbol has a bar."""
        return merged(self._own_rows)

    @cached_property
    def _own_rows(self) -> list[Ints]:
        return [asset.view.rows.periods(asset.view.rows.size) for asset in self.assets]

    @cached_property
    def places(self) -> list[Ints]:
        """Where each symbol's own rows lie among them all."""
        return list(map(self.rows.searchsorted, self._own_rows))

    def table(self, columns: Sequence[np.ndarray], lacking: float) -> np.ndarray:
        """A row for each row and a column for each symbol, from values on each one's own rows."""
        table = np.full((len(self.assets), len(self.rows)), lacking)
        for own, places, values in zip(table, self.places, columns, strict=True):
            own[places] = values
        return table.T

    @cached_property
    def last_days(self) -> Ints:
        """Of each row for each symbol; -1 if it has no bar there, or its bars end inside it."""
        days = self.table([a.view.base.day[a.view.starts[1:] - 1] for a in self.assets], -1)
        for column, (asset, places) in enumerate(zip(self.assets, self.places, strict=True)):
            if asset.ended and asset.view.unfinished:
                days[places[-1], column] = -1
        return days
