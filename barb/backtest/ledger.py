"""What an account did: its fills, the trades that they make, and its equity.

It knows nothing of strategies or orders. Every metric, chart, ranking and test reads it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.backtest.fills import CLOSE, OPEN
from barb.backtest.records import Fill, Holding, Records
from barb.market import Instrument
from barb.market.bars import Bars, Floats, Ints


def drawdowns(equity: Floats) -> Floats:
    """How far each point is under the peak before it, from a start of 0."""
    return np.maximum.accumulate(np.maximum(equity, 0), axis=-1) - equity


class Path(NamedTuple):
    """Equity over each of some base bars or days."""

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


@dataclass(frozen=True, eq=False)
class Ledger:
    bars: Bars  # the base bars that the fills point to
    first: int  # those of the period
    last: int
    contract: Instrument
    capital: float | None
    fills: Records[Fill]
    holdings: Records[Holding]

    def __len__(self) -> int:
        return len(self.holdings)

    @property
    def points(self) -> "Equity":
        """In points a contract of each trade's first size."""
        return Equity(self, *self._in_points)

    @property
    def money(self) -> "Equity":
        """For all the contracts. An unknown point value counts as 1."""
        return Equity(self, *self._in_money)

    # Keeping an Equity here would make a cycle, and a sweep's ledgers would pile up uncollected.
    @cached_property
    def _in_points(self) -> tuple[Floats, int, Floats]:
        return self._scaled(1 / self.quantity, self.decimals)

    @cached_property
    def _in_money(self) -> tuple[Floats, int, Floats]:
        return self._scaled(np.full(len(self), self.contract.point_value or 1.0), self.decimals - 4)

    def _scaled(self, scale: Floats, decimals: int) -> tuple[Floats, int, Floats]:
        return scale, decimals, np.round(self.amounts * scale, decimals) + 0.0

    @cached_property
    def decimals(self) -> int:
        """Enough for any price of these bars, and few enough to drop float noise."""
        price = abs(float(self.bars.close[self.first])) or 1
        return max(10, 9 - math.floor(math.log10(price)))

    @cached_property
    def entries(self) -> Ints:
        """Each trade's first fill."""
        return np.ascontiguousarray(self.holdings["entry"])

    @cached_property
    def exits(self) -> Ints:
        """Each trade's last fill."""
        return np.append(self.entries - 1, len(self.fills) - 1)[1:]

    def by_trade(self, column: Floats) -> Floats:
        """A value of the fills, summed over each trade."""
        return np.add.reduceat(column, self.entries) if len(self) else np.empty(0)

    @cached_property
    def quantity(self) -> Floats:
        return self.fills["quantity"][self.entries]

    @cached_property
    def amounts(self) -> Floats:
        """Each trade's P&L in points times contracts."""
        return self.by_trade(self.fills["pnl"])

    @cached_property
    def sign(self) -> Floats:
        return np.where(self.fills["held"][self.entries] > 0, 1.0, -1.0)

    @cached_property
    def entry_price(self) -> Floats:
        return self.fills["price"][self.entries]

    @cached_property
    def entry_bar(self) -> Ints:
        return self.fills["bar"][self.entries]

    @cached_property
    def exit_bar(self) -> Ints:
        return self.fills["bar"][self.exits]

    @property
    def entry_day(self) -> NDArray[np.int32]:
        return self.bars.day[self.entry_bar]

    @property
    def exit_day(self) -> NDArray[np.int32]:
        return self.bars.day[self.exit_bar]

    @property
    def reason(self) -> Ints:
        return self.fills["reason"][self.exits]

    @cached_property
    def risk(self) -> Floats:
        """Points from each trade's entry to its first stop; NaN without one."""
        distance = self.sign * self.entry_price - self.holdings["stop"]
        return np.where(np.isinf(distance), np.nan, distance)

    @property
    def r(self) -> Floats:
        return np.round(self.points.pnl / self.risk, 9)

    @property
    def mae(self) -> Floats:
        return self.points.tidy(self.sign * self.entry_price - self.holdings["lowest"])

    @property
    def mfe(self) -> Floats:
        return self.points.tidy(self.holdings["highest"] - self.sign * self.entry_price)

    @property
    def held_overnight(self) -> bool:
        return bool((self.entry_day != self.exit_day).any())

    @property
    def exposure(self) -> float:
        """The share of the period's base bars in which there was a position."""
        phase = self.fills["phase"]
        starts = self.entry_bar + (phase[self.entries] == CLOSE)
        ends = self.exit_bar + (phase[self.exits] != OPEN)
        return float((ends - starts).sum()) / (self.last + 1 - self.first)

    @cached_property
    def day_ends(self) -> Ints:
        """The last base bar of each trading day of the period."""
        starts = self.bars.day_starts
        inside = slice(*starts.searchsorted([self.first, self.last], "right"))
        return np.append(starts[inside] - 1, self.last)

    @property
    def days(self) -> NDArray[np.int32]:
        return self.bars.day[self.day_ends]

    def standing(self, bars: Ints, prices: Floats) -> tuple[Ints, Floats]:
        """After each of these bars: the trades closed, and the open one's P&L at that price."""
        closed = self.exit_bar.searchsorted(bars, "right")
        amounts = np.zeros(len(bars))
        is_open = np.flatnonzero(self.entry_bar.searchsorted(bars, "right") > closed)
        if len(is_open):
            trade = closed[is_open]
            latest = self.fills["bar"].searchsorted(bars[is_open], "right") - 1
            moved = self.fills["held"][latest] * (prices[is_open] - self.entry_price[trade])
            amounts[is_open] = self.so_far("pnl")[latest] + moved
        return closed, amounts

    def so_far(self, column: str) -> Floats:
        """A column of the fills, added up within each trade."""
        running: Floats = np.cumsum(self.fills[column])
        before: Floats = (running - self.fills[column])[self.entries]
        return np.asarray(running - before[self.fills["trade"]])

    @cached_property
    def at_day_ends(self) -> tuple[Ints, Floats]:
        return self.standing(self.day_ends, self.bars.close[self.day_ends])

    @cached_property
    def curve_order(self) -> Ints:
        """Puts the exits, followed by the days' closes, in the order of time."""
        return np.argsort(np.concatenate([self.exit_bar, self.day_ends]), kind="stable")


@dataclass(frozen=True, eq=False)
class Equity:
    """A ledger's P&L in one unit. Marks are worked out only when asked for."""

    ledger: Ledger
    scale: Floats  # for each trade: from points times contracts to this unit
    decimals: int
    pnl: Floats  # of each trade

    def without(self, trades: Ints) -> "Equity":
        """As if these trades had been of no size."""
        scale, pnl = self.scale.copy(), self.pnl.copy()
        scale[trades] = pnl[trades] = 0
        return Equity(self.ledger, scale, self.decimals, pnl)

    def tidy(self, values: Floats) -> Floats:
        """Without float noise, so that a scratch is exactly zero."""
        return np.round(values, self.decimals) + 0.0

    def figure(self, value: float | np.floating) -> float:
        return round(float(value), self.decimals - 1) + 0.0

    @property
    def total(self) -> float:
        return self.figure(self.pnl.sum())

    @cached_property
    def closed(self) -> Floats:
        """Zero, then the running total after each trade."""
        return np.concatenate([[0], np.cumsum(self.pnl)])

    def marked(self, closed: Ints, open_amounts: Floats) -> Floats:
        return self.tidy(self.closed[closed] + open_amounts * np.append(self.scale, 0)[closed])

    @cached_property
    def day_closes(self) -> Floats:
        return self.marked(*self.ledger.at_day_ends)

    @property
    def daily(self) -> Floats:
        """Each trading day's P&L."""
        return self.tidy(np.diff(self.day_closes, prepend=0))

    @cached_property
    def curve(self) -> Floats:
        """At each exit and each day's close."""
        return np.concatenate([self.closed[1:], self.day_closes])[self.ledger.curve_order]

    @property
    def closed_drawdown(self) -> float:
        return self.figure(drawdowns(self.closed).max())

    @property
    def marked_drawdown(self) -> float:
        return self.figure(drawdowns(self.curve).max())

    @property
    def open_drawdown(self) -> float:
        """The deepest fall from the equity at any base bar's close to a later bar's worst price."""
        swings = (
            self.ledger.holdings[name] * self.scale for name in ("trough", "peak", "giveback")
        )
        return self.figure(Swings(self.pnl, *swings).deepest_fall().item())

    @property
    def swings(self) -> Swings:
        """Of each trade along the curve."""
        is_exit = self.ledger.curve_order < len(self.pnl)
        trade: Ints = np.cumsum(is_exit) - is_exit
        points = pd.DataFrame({"pnl": self.curve - self.closed[trade]})
        points["fall"] = points.groupby(trade)["pnl"].cummax() - points["pnl"]
        found = points.groupby(trade).agg({"pnl": ["min", "max"], "fall": "max"})
        return Swings(self.pnl, *found.to_numpy()[: len(self.pnl)].T)  # the rest is after the last

    @property
    def costs(self) -> float:
        """All the commission and slippage."""
        fills = self.ledger.fills
        charged = self.ledger.by_trade(fills["commission"] + fills["slippage"])
        return self.figure((charged * self.scale).sum())

    @cached_property
    def by_bar(self) -> Path:
        """Over each base bar of the period, with open trades at its worst and best prices."""
        ledger, fills = self.ledger, self.ledger.fills
        bars = np.arange(ledger.first, ledger.last + 1)
        at_low, at_high, close = (
            self.marked(*ledger.standing(bars, prices[bars]))
            for prices in (ledger.bars.low, ledger.bars.high, ledger.bars.close)
        )
        low, high = np.minimum(at_low, at_high), np.maximum(at_low, at_high)
        # A position lives through only part of a bar in which it changes.
        filled, paid = fills["bar"] - ledger.first, ledger.so_far("commission")
        low[filled] = high[filled] = close[filled]
        realized = self.marked(fills["trade"], ledger.so_far("pnl"))
        np.minimum.at(low, filled, np.where(fills["held"] == 0, realized, np.inf))
        np.minimum.at(low, filled, self.marked(fills["trade"], fills["worst"] - paid))
        np.maximum.at(high, filled, self.marked(fills["trade"], fills["best"] - paid))
        return Path(low, high, close)

    @property
    def by_day(self) -> Path:
        starts = np.append(0, self.ledger.day_ends[:-1] + 1 - self.ledger.first)
        low, high, _ = self.by_bar
        return Path(
            np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts), self.day_closes
        )
