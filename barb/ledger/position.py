"""The fills of one contract, and the trades that they make: flat to flat, at average cost.

Amounts here are in points times contracts, which is money over the point value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from barb.compiling import compiled
from barb.ledger.fills import CLOSE, CLOSED, END, ENTRY, OPEN, WITHIN, Fill, Holding, Prices
from barb.market import Instrument
from barb.market.bars import Days, Floats, Ints, tidied
from barb.market.sessions import DAY
from barb.market.timeframes import NANOS
from barb.records import Records, blank, joined, record, unset


def rounded(values: Floats, decimals: int) -> Floats:
    """Without float noise, so that a scratch is exactly zero."""
    return np.asarray(values).round(decimals) + 0.0


def drawdowns(equity: Floats) -> Floats:
    """How far each point is under the peak before it, from a start of 0."""
    return np.maximum.accumulate(np.maximum(equity, 0), axis=-1) - equity


class EquityRange(NamedTuple):
    """The lowest, highest and last equity in each of some bars or days."""

    low: Floats
    high: Floats
    close: Floats


class Swings(NamedTuple):
    """Each trade's result and how it got there, measured from its own start."""

    pnl: Floats
    low: Floats
    high: Floats
    fall: Floats  # the deepest from a high within the trade

    def deepest_fall(self) -> Floats:
        """Of the trades one after another, along the last axis."""
        after = np.cumsum(self.pnl, axis=-1)
        before = after - self.pnl
        peaks = np.maximum.accumulate(np.maximum(before + self.high, after), axis=-1)
        falls = np.maximum(np.maximum(self.fall, peaks - after), -(before + self.low))
        from_earlier = peaks[..., :-1] - (before + self.low)[..., 1:]
        return np.asarray(np.concatenate([falls, from_earlier], axis=-1).max(axis=-1, initial=0))


@record
class Posting:
    """What a fill did to the position."""

    trade: int
    held: float  # afterwards; below 0 when short
    cost: float  # the average price of what is held
    pnl: float  # what it realized, less its commission


@record
class RoundTrip:
    """What the fills of one trade come to."""

    entry: int  # its first fill
    exit: int  # and its last
    opened: float  # by the entry and the adds
    pnl: float


@compiled()
def _post(
    fills: Records[Fill], paid: Floats, postings: Records[Posting], trips: Records[RoundTrip]
) -> int:
    """Returns how many trades ended."""
    trade, held, cost = 0, 0.0, 0.0
    for n in range(len(fills)):
        fill, posting, trip = fills[n], postings[n], trips[trade]
        price, gain = fill.price + paid[n], 0.0
        if held == 0:
            cost, trip.entry, trip.opened, trip.pnl = price, n, abs(fill.quantity), 0.0
        elif held * fill.quantity > 0:
            cost += (price - cost) * fill.quantity / (held + fill.quantity)
            trip.opened += abs(fill.quantity)
        else:
            gain = fill.quantity * (cost - price)
        held = 0.0 if abs(held + fill.quantity) <= 1e-10 * abs(held) else held + fill.quantity
        posting.trade, posting.held, posting.cost = trade, held, cost
        posting.pnl = gain - fill.commission
        trip.exit, trip.pnl = n, trip.pnl + posting.pnl
        trade += held == 0
    return trade


@compiled()
def _mark(
    fills: Records[Fill],
    postings: Records[Posting],
    ex_bars: Ints,
    dividends: Floats,
    closed: Floats,
    scale: Floats,
    bars: Ints,
    prices: Floats,
) -> Floats:
    """After each of these rising bars: the closed trades' total, plus the open one's P&L."""
    marks = np.empty(len(bars))
    fill, ex_date, trade = 0, 0, 0
    held, cost, realized, paid = 0.0, 0.0, 0.0, 0.0
    for n, bar in enumerate(bars):
        while fill < len(fills) and fills[fill].bar <= bar:
            held, cost = postings[fill].held, postings[fill].cost
            realized = realized + postings[fill].pnl if held else 0.0
            fill, trade = fill + 1, trade + (held == 0)
        marks[n] = closed[trade]
        if held:
            while ex_date < len(ex_bars) and ex_bars[ex_date] <= bar:
                ex_date, paid = ex_date + 1, paid + dividends[ex_date]
            marks[n] += (realized + held * (prices[bar] + paid - cost)) * scale[trade]
    return marks


@dataclass(frozen=True, eq=False)
class Position:
    """Its fills are in the order of time, never cross zero, and end flat. `of` sees to that."""

    contract: Instrument
    prices: Prices
    fills: Records[Fill]
    holdings: Records[Holding] | None = None  # for each trade
    # What leaving a trade at a bar's close would cost, in points a contract.
    exit_cost: Callable[[int, int], float] = lambda trade, bar: 0.0
    times: Ints | None = None  # of real fills, in nanoseconds; a simulated one has only its bar

    @classmethod
    def of(
        cls,
        contract: Instrument,
        prices: Prices,
        bars: ArrayLike,
        quantity: ArrayLike,
        price: ArrayLike,
        commission: ArrayLike = 0.0,
        phase: ArrayLike = WITHIN,
    ) -> Self:
        """From signed fills in the order of time, with their commissions in money. One that crosses
        zero is split, and what is still held at the end is counted at the last close."""
        fills = blank(Fill, np.size(bars))
        fills["bar"], fills["quantity"], fills["price"] = bars, quantity, price
        fills["commission"] = np.divide(np.asarray(commission), contract.point_value or 1)
        fills["phase"] = phase
        fills = fills.take(np.flatnonzero(fills["quantity"]))
        position = cls(contract, prices, fills)
        after = position.postings["held"]
        if (crosses := after * np.append(0, after[:-1]) < 0).any():
            opens = (np.arange(len(fills)) + crosses.cumsum())[crosses]
            share = after[crosses] / fills["quantity"][crosses]
            fills = fills.take(np.repeat(np.arange(len(fills)), 1 + crosses))
            fills["quantity"][opens - 1] -= after[crosses]
            fills["quantity"][opens] = after[crosses]
            fills["commission"][opens - 1] *= 1 - share
            fills["commission"][opens] *= share
            position = cls(contract, prices, fills)
            after = position.postings["held"]
        fills["reason"] = np.where(fills["quantity"] * after > 0, ENTRY, CLOSED)
        if not after[-1:].any():
            return position
        end = blank(Fill, 1)
        end["bar"], end["price"] = prices.last, prices.bars.close[prices.last]
        end["quantity"], end["phase"], end["reason"] = -after[-1], CLOSE, END
        return cls(contract, prices, joined([fills, end]))

    def __len__(self) -> int:
        return len(self.exits)

    @property
    def point_value(self) -> float:
        """An unknown one counts as 1."""
        return float(self.contract.point_value or 1)

    @cached_property
    def decimals(self) -> int:
        """Enough for any price of these bars, and few enough to drop float noise."""
        price = abs(float(self.prices.bars.close[self.prices.first])) or 1
        return max(10, 9 - math.floor(math.log10(price)))

    @cached_property
    def _posted(self) -> tuple[Records[Posting], Records[RoundTrip]]:
        postings, trips = unset(Posting, len(self.fills)), unset(RoundTrip, len(self.fills))
        ended = _post(self.fills, self.prices.paid_by(self.fills["bar"]), postings, trips)
        return postings, trips[:ended]

    @property
    def postings(self) -> Records[Posting]:
        return self._posted[0]

    @property
    def exits(self) -> Ints:
        """Each trade's last fill."""
        return self._posted[1]["exit"]

    @property
    def entries(self) -> Ints:
        """Each trade's first fill."""
        return self._posted[1]["entry"]

    @cached_property
    def opening(self) -> Floats:
        """How much each fill opened or added."""
        quantity = self.fills["quantity"]
        return np.where(quantity * self.postings["held"] > 0, np.abs(quantity), 0.0)

    def by_trade(self, column: Floats) -> Floats:
        """A value of the fills, summed over each trade."""
        return np.add.reduceat(column, self.entries) if len(self) else np.empty(0)

    def so_far(self, column: Floats) -> Floats:
        """A value of the fills, added up within each trade."""
        running: Floats = np.cumsum(column)
        return np.asarray(running - (running - column)[self.entries][self.postings["trade"]])

    @cached_property
    def scale(self) -> Floats | float:
        """How many of the bars' shares each share of a trade's entry became."""
        return self.prices.scale_at(self.entry_bar) if len(self.prices.split_bars) else 1.0

    @property
    def adjusted_quantity(self) -> Floats:
        return self._posted[1]["opened"]

    @cached_property
    def quantity(self) -> Floats:
        """In the shares of each trade's entry, as its points are."""
        if len(self.prices.split_bars) == 0:
            return self.adjusted_quantity
        return tidied(self.adjusted_quantity / self.scale)

    @property
    def traded_quantity(self) -> Floats:
        """Each fill's, in the shares of its own day."""
        if len(self.prices.split_bars) == 0:
            return self.fills["quantity"]
        return tidied(self.fills["quantity"] / self.prices.scale_at(self.fills["bar"]))

    @property
    def amounts(self) -> Floats:
        """Each trade's P&L."""
        return self._posted[1]["pnl"]

    @cached_property
    def sign(self) -> Floats:
        return np.where(self.fills["quantity"][self.entries] > 0, 1.0, -1.0)

    @cached_property
    def traded(self) -> Floats:
        """Each fill's price before later rolls shifted it, or later splits divided it."""
        return self.prices.traded(self.fills["price"], self.fills["bar"])

    @cached_property
    def entry_price(self) -> Floats:
        """As it traded."""
        return self._average(self.traded, self.opening)

    @property
    def exit_price(self) -> Floats:
        """As it traded."""
        return self._average(self.traded, np.abs(self.fills["quantity"]) - self.opening)

    @cached_property
    def adjusted_entry(self) -> Floats:
        """The entry price on the back-adjusted bars, to measure distances from."""
        return self._average(self.fills["price"], self.opening)

    def _average(self, prices: Floats, sizes: Floats) -> Floats:
        first = prices[self.entries]
        away = prices - first[self.postings["trade"]]
        return np.asarray(first + self.by_trade(away * sizes) / self.adjusted_quantity)

    @cached_property
    def entry_bar(self) -> Ints:
        return self.fills["bar"][self.entries]

    @cached_property
    def exit_bar(self) -> Ints:
        return self.fills["bar"][self.exits]

    @cached_property
    def entry_day(self) -> Days:
        return self.prices.bars.day[self.entry_bar]

    @cached_property
    def exit_day(self) -> Days:
        return self.prices.bars.day[self.exit_bar]

    @property
    def held_bars(self) -> tuple[Ints, Ints]:
        """The first bar whose range each trade saw some of, and the one after its last."""
        phase = self.fills["phase"]
        starts = self.entry_bar + (phase[self.entries] == CLOSE)
        return starts, self.exit_bar + (phase[self.exits] != OPEN)

    @cached_property
    def watched(self) -> Records[Holding]:
        """The source's holdings, or else bounds: a bar that was held in part counts whole."""
        if self.holdings is not None:
            return self.holdings
        holdings, bars = blank(Holding, len(self)), self.prices.bars
        holdings["stop"], holdings["target"] = -np.inf, np.inf
        holdings["bars_held"] = self.exit_bar - self.entry_bar + 1
        starts, ends = self.held_bars
        spans, extremes = np.stack([starts, ends], axis=1).ravel(), []
        for how, prices in ((np.minimum, bars.low), (np.maximum, bars.high)):
            filled = how.reduceat(self.fills["price"], self.entries)
            passed = how.reduceat(np.append(prices, 0), spans)[::2]
            extremes.append(self.sign * np.where(ends > starts, how(filled, passed), filled))
        holdings["lowest"], holdings["highest"] = np.sort(extremes, axis=0)
        return holdings

    @property
    def mae(self) -> Floats:
        return 0 - self._excursion("lowest", "trough")

    @property
    def mfe(self) -> Floats:
        return self._excursion("highest", "crest")

    def _excursion(self, price: str, pnl: str) -> Floats:
        """A trade that adds saw some prices before it had its average, so its P&L is used."""
        points = self.watched[price] - self.sign * self.adjusted_entry
        if self.holdings is not None:
            added = self.adjusted_quantity > self.opening[self.entries]
            points = np.where(added, self.holdings[pnl] / self.adjusted_quantity, points)
        return np.asarray(points * self.scale)

    @property
    def risk(self) -> Floats:
        """From each trade's first fill to its first stop, over all its contracts; NaN without."""
        distance = self.sign * self.fills["price"][self.entries] - self.watched["stop"]
        share = self.opening[self.entries] / self.quantity
        return np.where(np.isinf(distance), np.nan, distance * share)

    def moments(self, bars: Ints, phase: Ints | int = OPEN) -> Ints:
        """Numbers that put the bars of any instruments in order: by trading day, then by time."""
        own = self.prices.bars
        inside = phase * min(own.size.seconds, DAY) // CLOSE
        return own.time[bars] // NANOS + 3 * DAY * own.day[bars].astype(np.int64) + inside

    @cached_property
    def fill_moments(self) -> Ints:
        bars = self.fills["bar"]
        if self.times is None:
            return self.moments(bars, self.fills["phase"])
        return np.asarray(self.moments(bars) + (self.times - self.prices.bars.time[bars]) // NANOS)

    def time_of(self, fills: Ints) -> Ints:
        """Their own times, or else their bars'."""
        known = self.times
        return self.prices.bars.time[self.fills["bar"][fills]] if known is None else known[fills]

    def open_pnl(self, fills: Ints, bars: Ints, prices: Floats) -> Floats:
        """The trade's P&L at these prices, with what it held after each of these fills."""
        postings, worth = self.postings, prices + self.prices.paid_by(bars)
        moved = postings["held"][fills] * (worth - postings["cost"][fills])
        return np.asarray(self.so_far(postings["pnl"])[fills] + moved)

    @cached_property
    def day_ends(self) -> Ints:
        """The last bar of each day that is marked. A holiday is, only if something was held."""
        prices = self.prices
        if prices.session_days is None or np.array_equal(prices.days, prices.session_days):
            return prices.day_ends
        held = self.entry_day.searchsorted(prices.days, "right") > self.exit_day.searchsorted(
            prices.days
        )
        return prices.day_ends[held | np.isin(prices.days, prices.session_days)]

    @property
    def days(self) -> Days:
        prices = self.prices
        return prices.days if prices.session_days is None else prices.bars.day[self.day_ends]

    @property
    def dividends(self) -> Floats:
        """What each trade was paid; below 0 for a short."""
        return -self.by_trade(self.fills["quantity"] * self.prices.paid_by(self.fills["bar"]))


@dataclass(frozen=True, eq=False)
class PositionPnl:
    """A position's P&L in one unit. Marks are worked out only when asked for."""

    position: Position
    scale: Floats  # for each trade: from points times contracts to this unit
    decimals: int

    def tidy(self, values: Floats) -> Floats:
        return rounded(values, self.decimals)

    @cached_property
    def pnl(self) -> Floats:
        return self.tidy(self.position.amounts * self.scale)

    @cached_property
    def closed(self) -> Floats:
        return np.concatenate([[0], np.cumsum(self.pnl)])

    def marks(self, bars: Ints, prices: Floats) -> Floats:
        """After each of these rising bars, at a column of their prices. Float noise is left in."""
        position, paid = self.position, self.position.prices
        booked = position.fills, position.postings, paid.ex_bars, paid.dividends
        return _mark(*booked, self.closed, self.scale, bars, prices)

    @cached_property
    def day_closes(self) -> Floats:
        return self.marks(self.position.day_ends, self.position.prices.bars.close)

    def cut_short(self, time: int) -> tuple[int, float]:
        """The trades and the P&L, had the data ended with the bar that opens at this time."""
        position, fills, bars = self.position, self.position.fills, self.position.prices.bars
        bar = int(bars.time.searchsorted(time, "right")) - 1
        trade = int(position.exit_bar.searchsorted(bar, "right"))
        first = fills[int(position.entries[trade])] if trade < len(position) else None
        if first is None or first.bar + (first.phase == CLOSE) > bar:
            return trade, float(self.tidy(self.closed[trade]))
        held = position.postings[int(fills["bar"].searchsorted(bar, "right")) - 1].held
        to_leave = abs(held) * position.exit_cost(trade, bar) * self.scale[trade]
        return trade + 1, float(self.tidy(self.marks(np.array([bar]), bars.close) - to_leave)[0])

    @property
    def swings(self) -> Swings:
        """Of each trade, at its days' closes and its exit."""
        position, trades = self.position, np.arange(len(self.pnl))
        trade = np.append(position.exit_bar.searchsorted(position.day_ends, "right"), trades)
        points = pd.DataFrame({"pnl": np.append(self.tidy(self.day_closes), self.closed[1:])})
        points["pnl"] -= self.closed[trade]
        points["fall"] = points.groupby(trade)["pnl"].cummax() - points["pnl"]
        found = points.groupby(trade).agg({"pnl": ["min", "max"], "fall": "max"})
        return Swings(self.pnl, *found.to_numpy()[trades].T)  # the rest is after the last

    @cached_property
    def by_bar(self) -> EquityRange:
        """Over each bar of the period, with open trades at its worst and best prices."""
        position, prices, fills = self.position, self.position.prices, self.position.fills
        bars = np.arange(prices.first, prices.last + 1)
        at_low, at_high, close = (
            self.marks(bars, column)
            for column in (prices.bars.low, prices.bars.high, prices.bars.close)
        )
        low, high = np.minimum(at_low, at_high), np.maximum(at_low, at_high)
        # A position lives through only part of a bar in which it changes.
        filled, postings = fills["bar"] - prices.first, position.postings
        low[filled] = high[filled] = close[filled]
        before, scale = self.closed[postings["trade"]], self.scale[postings["trade"]]
        worst, best = self._around_fills()
        at_exit = np.where(postings["held"] == 0, position.so_far(postings["pnl"]), np.inf)
        np.minimum.at(low, filled, before + np.minimum(worst, at_exit) * scale)
        np.maximum.at(high, filled, before + best * scale)
        return EquityRange(self.tidy(low), self.tidy(high), self.tidy(close))

    def _around_fills(self) -> tuple[Floats, Floats]:
        """The trade's worst and best P&L in each fill's bar. Where the source could not tell, what
        was held before the fill and after it may each have seen the bar's whole range."""
        position, fills, bars = self.position, self.position.fills, self.position.prices.bars
        if position.holdings is not None:
            paid = position.so_far(fills["commission"])
            return fills["worst"] - paid, fills["best"] - paid
        after = np.arange(len(fills))
        before = np.maximum(after - 1, position.entries[position.postings["trade"]])
        was_held = (before < after) & (fills["phase"] != OPEN)
        found = [
            position.open_pnl(which, fills["bar"], np.where(saw, end[fills["bar"]], fills["price"]))
            for which, saw in ((before, was_held), (after, fills["phase"] != CLOSE))
            for end in (bars.low, bars.high)
        ]
        return np.min(found, axis=0), np.max(found, axis=0)
