"""An account: its positions and cash, and its equity over time.

It knows nothing of strategies or orders. Every metric, chart, ranking and study reads it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from barb.ledger.fills import WIPED_OUT, CashRow, Prices
from barb.ledger.position import EquityRange, Position, PositionPnl, Swings, drawdowns, rounded
from barb.market import Instrument
from barb.market.bars import Days, Flags, Floats, Ints, merged
from barb.notes import Note

_Column = TypeVar("_Column", bound=NDArray[Any])


class Scenario(NamedTuple):
    """The same trading under another reading of something that the bars can't tell."""

    key: str
    label: str  # "Filled a bar later"
    otherwise: str  # "if filled a bar later"
    sentence: str  # its warning, with {change} for the two totals and {trades} for those it alters
    run: Callable[[], "Ledger"]


class Totals(NamedTuple):
    trades: int
    points: float
    money: float


def _of_trades(column: Callable[[Position], _Column]) -> "cached_property[_Column]":
    def merged(ledger: "Ledger") -> _Column:
        return ledger.merged([column(position) for position in ledger.positions])

    return cached_property(merged)


@dataclass(frozen=True, eq=False)
class Ledger:
    """Its trades are those of all its positions, in the order of their exits."""

    positions: Sequence[Position]  # at least one, all in one currency
    cash: Sequence[CashRow] = ()
    capital: float | None = None
    # What the capital could have been held in; or an account that held it, with the same deposits.
    benchmark: "Prices | Ledger | None" = None
    point_worth: float | None = None  # in money, if it is the same for every trade
    compounds: bool = False  # sizes follow equity
    after_costs: bool = False
    description: str = ""  # which bars and days these are
    notes: Sequence[Note] = ()
    why_empty: str | None = None
    scenarios: Sequence[Scenario] = ()

    sign = _of_trades(lambda p: p.sign)
    quantity = _of_trades(lambda p: p.quantity)
    entry_price = _of_trades(lambda p: p.entry_price)
    entry_day = _of_trades(lambda p: p.entry_day)
    exit_day = _of_trades(lambda p: p.exit_day)
    reason = _of_trades(lambda p: p.fills["reason"][p.exits])
    bars_held = _of_trades(lambda p: p.watched["bars_held"])
    risk = _of_trades(lambda p: p.risk)
    mae = _of_trades(lambda p: rounded(p.mae, p.decimals))
    mfe = _of_trades(lambda p: rounded(p.mfe, p.decimals))
    entered = _of_trades(lambda p: p.fill_moments[p.entries])
    left = _of_trades(lambda p: p.fill_moments[p.exits])

    def __len__(self) -> int:
        return sum(map(len, self.positions))

    def merged(self, columns: Sequence[_Column]) -> _Column:
        """One column of all the trades, from one for each position."""
        return np.concatenate(columns)[self.order] if columns[1:] else columns[0]  # type: ignore[return-value]

    @cached_property
    def order(self) -> Ints:
        """Of the positions' trades, laid end to end."""
        left = [np.maximum.accumulate(p.fill_moments[p.exits]) for p in self.positions]
        return np.argsort(np.concatenate(left), kind="stable")

    @property
    def contract(self) -> Instrument:
        return self.positions[0].contract

    @property
    def money_leads(self) -> bool:
        """Points serve only where each is worth the same."""
        return self.point_worth is None

    @property
    def knows_money(self) -> bool:
        return self.money_leads or self.contract.point_value is not None

    @property
    def points(self) -> "Equity":
        """In points a contract."""
        return Equity(self, self._in_points, ())

    @property
    def money(self) -> "Equity":
        """For all the contracts, with the cash that is profit or loss."""
        return Equity(self, self._in_money, [row for row in self.cash if row.kind != "deposit"])

    @property
    def equity(self) -> "Equity":
        """In the unit that leads."""
        return self.money if self.money_leads else self.points

    # Keeping an Equity here would make a cycle, and a sweep's ledgers would pile up uncollected.
    @cached_property
    def _in_points(self) -> list[PositionPnl]:
        return [PositionPnl(p, 1 / p.quantity, p.decimals) for p in self.positions]

    @cached_property
    def _in_money(self) -> list[PositionPnl]:
        return [
            PositionPnl(p, np.full(len(p), p.point_value), p.decimals - 4) for p in self.positions
        ]

    @cached_property
    def deposits(self) -> list[CashRow]:
        return sorted((row for row in self.cash if row.kind == "deposit"), key=lambda row: row.day)

    @cached_property
    def worth(self) -> Floats:
        """The whole account at each day's close: capital, deposits and P&L."""
        return (self.capital or 0) + self.booked(self.deposits) + self.money.day_closes

    @property
    def totals(self) -> Totals:
        return Totals(len(self), self.points.total, self.money.total)

    def totals_through(self, time: int, day: int) -> Totals:
        """Had the data ended with the bar that opens then: a trade still open leaves there."""
        found = []
        for equity in (self.points, self.money):
            trades, pnl = map(sum, zip(*(p.cut_short(time) for p in equity.parts), strict=True))
            found.append(equity.figure(pnl + sum(c.amount for c in equity.cash if c.day <= day)))
        return Totals(trades, *found)

    def idle(self) -> "Ledger":
        """The same days, with nothing done."""
        positions = [Position(p.contract, p.prices, p.fills[:0]) for p in self.positions]
        return Ledger(positions, capital=self.capital, point_worth=self.point_worth)

    @property
    def r(self) -> Floats:
        return np.round(self.points.pnl / self.risk, 9)

    @property
    def wiped_out_on(self) -> int | None:
        """The day on which the account lost its capital, after which it traded no more."""
        if not (self.capital and len(self)) or self.cash:
            return None
        lost = self.reason[-1] == WIPED_OUT or self.money.total <= -self.capital
        return int(self.exit_day[-1]) if lost else None

    @property
    def held_overnight(self) -> bool:
        return bool((self.entry_day != self.exit_day).any())

    @cached_property
    def leaves_flat(self) -> Flags:
        """The trades at whose exit no other is open."""
        if len(self.positions) == 1 or not len(self):
            return np.ones(len(self), dtype=bool)
        next_entry = np.minimum.accumulate(self.entered[::-1])[::-1]
        return np.append(next_entry[1:] >= self.left[:-1], True)

    @cached_property
    def days(self) -> Days:
        return merged([position.days for position in self.positions])

    @cached_property
    def curve_days(self) -> tuple[Days, Ints]:
        """The day of each point of the curve, and what puts its exits and closes in order."""
        days = np.concatenate([self.exit_day[self.leaves_flat], self.days])
        order = np.argsort(days, kind="stable")
        return days[order], order

    def booked(self, rows: Sequence[CashRow]) -> Floats:
        """Their running total at each day's close."""
        amounts = np.zeros(len(self.days))
        if not rows:
            return amounts
        places = np.minimum(self.days.searchsorted([row.day for row in rows]), len(amounts) - 1)
        np.add.at(amounts, places, [row.amount for row in rows])
        return amounts.cumsum()

    @cached_property
    def steps(self) -> list[Ints]:
        """Where each position's bars of the period lie among those of them all."""
        periods = [np.arange(p.prices.first, p.prices.last + 1) for p in self.positions]
        if len(periods) == 1:
            return [periods[0] - periods[0][0]]
        moments = [p.moments(bars) for p, bars in zip(self.positions, periods, strict=True)]
        return list(map(np.unique(np.concatenate(moments)).searchsorted, moments))

    @cached_property
    def day_ends(self) -> Ints:
        """Each day's last step."""
        ends = np.zeros(len(self.days), dtype=np.int64)
        for position, steps in zip(self.positions, self.steps, strict=True):
            own = steps[position.day_ends - position.prices.first]
            np.maximum.at(ends, self.days.searchsorted(position.days), own)
        ends[-1] = max(steps[-1] for steps in self.steps)
        return ends

    @property
    def exposure(self) -> float:
        """The share of the period's bars in which there was a position."""
        if len(self.positions) == 1:
            prices, (starts, ends) = self.positions[0].prices, self.positions[0].held_bars
            return float((ends - starts).sum()) / (prices.last + 1 - prices.first)
        changes = np.zeros(self.day_ends[-1] + 2)
        for position, steps in zip(self.positions, self.steps, strict=True):
            for bars, change in zip(position.held_bars, (1, -1), strict=True):
                places = np.append(steps, steps[-1] + 1)[bars - position.prices.first]
                np.add.at(changes, places, change)
        return float((changes.cumsum()[:-1] > 0).mean())


def money_ranks(point_worths: Iterable[float | None]) -> bool:
    """Whether ledgers must be compared in money."""
    worths = set(point_worths)
    return None in worths or len(worths) > 1


@dataclass(frozen=True, eq=False)
class Equity:
    """A ledger's P&L in one unit, from a start of 0."""

    ledger: Ledger
    parts: Sequence[PositionPnl]
    cash: Sequence[CashRow]

    def without(self, trades: Flags) -> "Equity":
        """As if these trades had been of no size."""
        muted = np.empty_like(trades)
        muted[self.ledger.order] = trades
        own = np.split(muted, np.cumsum([len(part.scale) for part in self.parts])[:-1])
        pairs = zip(self.parts, own, strict=True)
        return replace(self, parts=[replace(part, scale=part.scale * ~m) for part, m in pairs])

    @property
    def decimals(self) -> int:
        return min(part.decimals for part in self.parts)

    def tidy(self, values: Floats) -> Floats:
        return rounded(values, self.decimals)

    def figure(self, value: float | np.floating) -> float:
        return round(float(value), self.decimals - 1) + 0.0

    @cached_property
    def pnl(self) -> Floats:
        """Of each trade."""
        return self.ledger.merged([part.pnl for part in self.parts])

    @property
    def total(self) -> float:
        return self.figure(self.pnl.sum() + sum(row.amount for row in self.cash))

    @property
    def costs(self) -> float:
        """All the commission, slippage and fees."""
        charged = -sum(row.amount for row in self.cash if row.kind == "fee")
        for part in self.parts:
            of_fills = part.position.fills["commission"] + part.position.fills["slippage"]
            charged += (part.position.by_trade(of_fills) * part.scale).sum()
        return self.figure(charged)

    @property
    def dividends(self) -> float:
        of_trades = sum((part.position.dividends * part.scale).sum() for part in self.parts)
        return self.figure(of_trades + sum(c.amount for c in self.cash if c.kind == "dividend"))

    @cached_property
    def closed(self) -> Floats:
        """Zero, then the running total after each trade."""
        return np.concatenate([[0], np.cumsum(self.pnl)])

    @cached_property
    def day_closes(self) -> Floats:
        """The marks. A position with no bar on a day stays at its last close."""
        days, total = self.ledger.days, self.ledger.booked(self.cash)
        for part in self.parts:
            closes = part.day_closes
            if len(closes) < len(days):
                closes = np.append(0, closes)[part.position.days.searchsorted(days, "right")]
            total += closes
        return self.tidy(total)

    @property
    def daily(self) -> Floats:
        """Each trading day's P&L."""
        return self.tidy(np.diff(self.day_closes, prepend=0))

    @cached_property
    def curve(self) -> Floats:
        """At each day's close, and at each exit that leaves the account flat."""
        ledger, at_exits = self.ledger, self.closed[1:]
        if self.cash:
            day = ledger.days.searchsorted(ledger.exit_day)
            at_exits = at_exits + np.append(0, ledger.booked(self.cash))[day]
        return np.concatenate([at_exits[ledger.leaves_flat], self.day_closes])[ledger.curve_days[1]]

    @property
    def closed_drawdown(self) -> float:
        return self.figure(drawdowns(self.closed).max())

    @cached_property
    def marked_drawdown(self) -> float:
        return self.figure(drawdowns(self.curve).max())

    @property
    def open_drawdown(self) -> float:
        """The deepest fall from the equity at any bar's close to a later bar's worst price."""
        part, *others = self.parts
        if (holdings := part.position.holdings) is None or others or self.cash:
            low, _, close = self.by_bar
            fall = (np.maximum.accumulate(np.append(0, close))[:-1] - low).max(initial=0)
        else:
            paid = part.position.fills["commission"][part.position.entries]
            path = holdings["trough"] - paid, np.maximum(holdings["peak"] - paid, 0)
            swings = Swings(self.pnl, *(x * part.scale for x in (*path, holdings["giveback"])))
            fall = swings.deepest_fall().item()
        # The curve also has the exits inside a bar, and the commission on adds and parts.
        return max(self.figure(fall), self.marked_drawdown)

    @property
    def swings(self) -> Swings:
        columns = zip(*(part.swings for part in self.parts), strict=True)
        return Swings(*map(self.ledger.merged, columns))

    @cached_property
    def by_bar(self) -> EquityRange:
        """Over each step. All the positions are taken to reach their worst together."""
        if len(self.parts) == 1 and not self.cash:
            return self.parts[0].by_bar
        ledger = self.ledger
        every = np.arange(ledger.day_ends[-1] + 1)
        cash = np.append(0, ledger.booked(self.cash))[ledger.day_ends.searchsorted(every, "right")]
        total = np.tile(cash, (3, 1))
        for part, steps in zip(self.parts, ledger.steps, strict=True):
            own = np.tile(
                np.append(0, part.by_bar.close)[steps.searchsorted(every, "right")], (3, 1)
            )
            own[:, steps] = part.by_bar
            total += own
        return EquityRange(*self.tidy(total))
