"""Turns weights into fills and cash rows."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from barb.compiling import compiled
from barb.errors import FieldError
from barb.expressions.english import bar_name
from barb.ledger.fills import CLOSE, OPEN, CashRow
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.ledger.returns import DAYS_A_YEAR
from barb.market.bars import Flags, Floats, Ints, merged
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Asset, Universe
from barb.portfolio.weights import Schedule

NEVER = np.iinfo(np.int64).max


class Outcome(NamedTuple):
    ledger: Ledger
    starts: Ints  # the instant of each rebalance's first fill
    held: Floats  # each symbol's share of equity at the end
    ran_out: int | None  # the day on which the money did


class _Quotes(NamedTuple):
    """A symbol's latest price at each step."""

    bar: Ints
    at_close: Ints
    price: Floats
    grown: Floats  # the shares in a unit, which is one share with its dividends reinvested
    current: Flags  # it opens or closes at this very step

    @classmethod
    def of(cls, asset: Asset, own: Ints, steps: Ints) -> Self:
        """`own` are the instants of its opens and closes."""
        bars, latest = asset.prices.bars, np.maximum(own.searchsorted(steps, "right") - 1, 0)
        bar, at_close = asset.prices.first + latest // 2, latest % 2
        price = np.where(at_close, bars.close[bar], bars.open[bar])
        grown = asset.view.dividends.reinvested(bars.day[bar])
        return cls(bar, at_close, price, grown, own[latest] == steps)


class _Table(NamedTuple):
    """A row for each symbol, and a column for each step."""

    orders: Floats  # the weight to trade to, or NaN
    marks: Floats  # a unit's price, adjusted for rolls: its change is the P&L
    worths: Floats  # a unit's price as traded
    current: Flags


def trade(spec: Portfolio, universe: Universe, schedule: Schedule) -> Outcome:
    """Steps through the opens and closes of every exchange, so no order sees a later price."""
    assets, capital, fee = universe.assets, float(spec.start), spec.commission / 100
    fill_times = [
        _next_moments(own, due, at_close=spec.trade_at == "close")
        for own, due in zip(universe.moments, schedule.due.T, strict=True)
    ]
    starts = np.min(fill_times, axis=0)
    if len(starts := starts[starts < NEVER]) == 0:
        why = f"Nothing can be traded: it ends before a whole {bar_name(universe.view.rows.size)}"
        raise FieldError({"period": f"{why} is followed by a price to trade at. Lengthen it."})
    # Only an account that earns interest, or that could run out, needs watching between trades.
    uses_cash = np.array([asset.uses_cash for asset in assets])
    borrows = (schedule.weights < 0).any() or schedule.weights.sum(axis=1).max() > 1 + 1e-9
    watched = borrows or spec.deposit < 0 or schedule.rates.any() or not uses_cash.all()
    steps = merged([*fill_times, *(own if watched else own[-1:] for own in universe.moments)])
    steps = np.unique(steps[(steps >= starts[0]) & (steps < NEVER)])

    shape, days, quoted = (len(assets), len(steps)), np.zeros(len(steps), dtype=np.int64), {}
    table = _Table(np.full(shape, np.nan), np.zeros(shape), np.zeros(shape), np.zeros(shape, bool))
    for n, (asset, own) in enumerate(zip(assets, universe.moments, strict=True)):
        if len(asset.days) == 0:
            continue
        quotes = quoted[n] = _Quotes.of(asset, own, steps)
        days[quotes.current] = asset.prices.bars.day[quotes.bar[quotes.current]]
        table.current[n], table.marks[n] = quotes.current, quotes.price * quotes.grown
        table.worths[n] = (quotes.price - asset.prices.shift_at(quotes.bar)) * quotes.grown
        filled = fill_times[n] < NEVER
        table.orders[n, steps.searchsorted(fill_times[n][filled])] = schedule.weights[filled, n]
        if asset.ended:
            table.orders[n, steps == own[-1]] = 0
    interest = _interest_rates(schedule, np.maximum.accumulate(days))
    deposits = float(spec.deposit) * np.bincount(steps.searchsorted(starts), minlength=len(steps))
    units, before, ran_out = _rebalance(table, uses_cash, interest, deposits, capital, fee)
    positions = [
        _position(assets[n], units[n], quotes, int(days[0]), fee)
        for n, quotes in quoted.items()
        if assets[n].days[-1] >= days[0]
    ]
    cash = [CashRow(int(days[t]), "interest", float(interest[t])) for t in np.flatnonzero(interest)]
    for t in np.flatnonzero(deposits):
        cash.append(CashRow(int(days[t]), "deposit", float(deposits[t]), before[t]))
    ledger = Ledger(positions, cash, spec.start, compounds=True, after_costs=fee > 0)
    held = units[:, -1] * table.worths[:, -1] / (before[-1] if before[-1] > 0 else np.inf)
    return Outcome(ledger, starts, held, int(days[ran_out]) if ran_out >= 0 else None)


def _interest_rates(schedule: Schedule, days: Ints) -> Floats:
    """The share by which cash grows from the step before each of these."""
    yearly = np.append(0, schedule.rates)[schedule.rate_days.searchsorted(days)]
    years = np.diff(days, prepend=days[0]) / DAYS_A_YEAR
    return np.asarray(np.maximum(1 + yearly / 100, 0) ** years - 1)


def _next_moments(moments: Ints, since: Ints, *, at_close: bool) -> Ints:
    """A symbol's first open or close from each instant on; NEVER if the period has none."""
    if len(moments) == 0:
        return np.full(len(since), NEVER)
    places = moments.searchsorted(since)
    places += places % 2 != at_close
    return np.where(places < len(moments), moments.take(places, mode="clip"), NEVER)


@compiled()
def _rebalance(
    table: _Table, uses_cash: Flags, interest: Floats, deposits: Floats, equity: float, fee: float
) -> tuple[Floats, Floats, int]:
    """The units held after each step; the equity before each, and at the end; and the step at
    which it ran out. `interest` turns from rates to money, and `deposits` to what was moved."""
    orders, marks, worths, current = table
    count, steps = orders.shape
    units, before = np.zeros((count, steps)), np.zeros(steps + 1)
    held, cash, invested, ran_out = np.zeros(count), equity, 0.0, -1
    for t in range(steps):
        interest[t] *= cash if ran_out < 0 else 0
        equity, invested = equity + interest[t], 0.0
        for n in range(count):
            equity += held[n] * (marks[n, t] - marks[n, t - 1])
            invested += abs(held[n] * worths[n, t])
        before[t], left = equity, equity - fee * invested
        if ran_out >= 0:
            deposits[t] = 0
        elif (invested and left <= 0) or (deposits[t] < 0 and left + deposits[t] <= 0):
            deposits[t], ran_out = -max(left, 0), t
        if ran_out >= 0:
            for n in range(count):
                orders[n, t] = 0 if current[n, t] else np.nan
        cash = equity = _fill(orders[:, t], worths[:, t], held, equity + deposits[t], fee)
        for n in range(count):
            units[n, t] = held[n]
            cash -= held[n] * worths[n, t] * uses_cash[n]
    before[steps] = equity
    return units, before, ran_out


@compiled()
def _fill(weights: Floats, worths: Floats, held: Floats, equity: float, fee: float) -> float:
    """Trades what has a weight. Weights are shares of what commission leaves, which it returns."""
    after, tried = equity, np.inf
    for _ in range(25):
        if not fee or after == tried:
            break
        after, tried = equity, after
        for n in range(len(held)):
            if worths[n] > 0 and not np.isnan(weights[n]):
                after -= fee * abs(weights[n] * tried - held[n] * worths[n])
    for n in range(len(held)):
        if worths[n] > 0 and abs(weights[n] * after / worths[n] - held[n]) > 1e-11 * abs(held[n]):
            held[n] = weights[n] * after / worths[n]
    return after


def _position(asset: Asset, units: Floats, quotes: _Quotes, first_day: int, fee: float) -> Position:
    """From the units held after each step. An ex-date first buys shares with the dividend, at the
    close before less the dividend, as `total_return` does."""
    prices, contract, paid = asset.prices, asset.view.instrument, asset.view.dividends
    held = np.append(0, units)
    [steps] = np.nonzero(change := held[1:] - held[:-1])
    bars, quantity = quotes.bar[steps], change[steps] * quotes.grown[steps]
    commission = fee * np.abs(quantity * (quotes.price[steps] - prices.shift_at(bars)))
    phase = np.where(quotes.at_close[steps], CLOSE, OPEN)
    entitled = np.append(0, units[steps])[bars.searchsorted(prices.ex_bars)]
    bought_at = paid.closes_before - paid.cash
    bought = entitled * paid.reinvested(paid.days - 1) * paid.cash / bought_at
    bought[prices.ex_bars > prices.last] = 0
    none = np.zeros(len(bought))
    fills = np.hstack(
        [
            [prices.ex_bars, bought, bought_at, none, none + OPEN],
            [bars, quantity, quotes.price[steps], commission, phase],
        ]
    )
    bar, shares, *rest = fills[:, fills[0].argsort(kind="stable")]
    period = replace(prices, first=int(prices.bars.day.searchsorted(np.int32(first_day))))
    return Position.of(contract, period, bar, shares / (contract.point_value or 1), *rest)
