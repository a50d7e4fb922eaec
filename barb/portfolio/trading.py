"""Turns weights into fills and cash rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barb.compiling import compiled
from barb.errors import FieldError
from barb.expressions.english import bar_name
from barb.ledger.fills import CLOSE, OPEN, CashRow
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.ledger.returns import DAYS_A_YEAR
from barb.market.bars import Floats, Ints, merged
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
    """A symbol's latest, at each step."""

    bar: Ints
    at_close: Ints
    price: Floats
    grown: Floats  # the shares in a unit


def trade(spec: Portfolio, universe: Universe, schedule: Schedule) -> Outcome:
    """Steps through the opens and closes of every exchange, so no order sees a later price."""
    assets, at_close = universe.assets, spec.trade_at == "close"
    uses_cash = np.array([asset.uses_cash for asset in assets])
    times = [
        _next_moments(own, due, at_close=at_close)
        for own, due in zip(universe.moments, schedule.due.T, strict=True)
    ]
    starts = np.min(times, axis=0)
    if len(starts := starts[starts < NEVER]) == 0:
        why = f"Nothing can be traded: it ends before a whole {bar_name(universe.view.rows.size)}"
        raise FieldError({"period": f"{why} is followed by a price to trade at. Lengthen it."})
    # Only an account that earns interest, or that could run out, needs watching between trades.
    borrows = (schedule.weights < 0).any() or schedule.weights.sum(axis=1).max() > 1 + 1e-9
    watched = borrows or spec.deposit < 0 or schedule.rates.any() or not uses_cash.all()
    every = [own if watched else own[-1:] for own in universe.moments]
    moments = np.unique(merged([*times, *every]))
    moments = moments[(moments >= starts[0]) & (moments < NEVER)]

    shape = len(assets), len(moments)
    orders, marks, worths = np.full(shape, np.nan), np.zeros(shape), np.zeros(shape)
    trades, days, latest = np.zeros(shape, dtype=bool), np.zeros(len(moments), dtype=np.int64), {}
    for n, (asset, its) in enumerate(zip(assets, universe.moments, strict=True)):
        if len(asset.days) == 0:
            continue
        own = np.maximum(its.searchsorted(moments, "right") - 1, 0)
        trades[n], bars, closes = its[own] == moments, asset.prices.first + own // 2, own % 2
        days[trades[n]] = asset.prices.bars.day[bars[trades[n]]]
        price = np.where(closes, asset.prices.bars.close[bars], asset.prices.bars.open[bars])
        grown = asset.view.dividends.reinvested(asset.prices.bars.day[bars])
        # A unit is a share with its dividends reinvested.
        marks[n], worths[n] = price * grown, (price - asset.prices.shift_at(bars)) * grown
        latest[n], filled = _Quotes(bars, closes, price, grown), times[n] < NEVER
        orders[n, moments.searchsorted(times[n][filled])] = schedule.weights[filled, n]
        if asset.ended:
            orders[n, moments == its[-1]] = 0
    clock = np.maximum.accumulate(days)
    rates = np.append(0, schedule.rates)[schedule.rate_days.searchsorted(clock)]
    growth = np.maximum(1 + rates / 100, 0) ** (np.diff(clock, prepend=clock[0]) / DAYS_A_YEAR) - 1
    deposits = float(spec.deposit) * np.bincount(moments.searchsorted(starts), None, len(moments))
    units, before, ran_out = _rebalance(
        *(orders, marks, worths, trades, uses_cash, growth, deposits),
        *(float(spec.start), spec.commission / 100),
    )
    positions = [
        _position(assets[n], units[n], quotes, int(days[0]), spec.commission / 100)
        for n, quotes in latest.items()
        if assets[n].days[-1] >= days[0]
    ]
    cash = [CashRow(int(days[t]), "interest", float(growth[t])) for t in np.flatnonzero(growth)]
    cash += [
        CashRow(int(days[t]), "deposit", float(deposits[t]), before[t])
        for t in deposits.nonzero()[0]
    ]
    ledger = Ledger(positions, cash, spec.start, compounds=True, after_costs=spec.commission > 0)
    held = units[:, -1] * worths[:, -1] / before[-1] if before[-1] > 0 else 0 * units[:, -1]
    return Outcome(ledger, starts, held, int(days[ran_out]) if ran_out >= 0 else None)


def _next_moments(moments: Ints, since: Ints, *, at_close: bool) -> Ints:
    """A symbol's first open or close from each instant on; NEVER if the period has none."""
    if len(moments) == 0:
        return np.full(len(since), NEVER)
    places = moments.searchsorted(since)
    places += places % 2 != at_close
    return np.where(places < len(moments), moments.take(places, mode="clip"), NEVER)


@compiled()
def _rebalance(
    orders: Floats,
    marks: Floats,
    worths: Floats,
    trades: np.ndarray,
    uses_cash: np.ndarray,
    interest: Floats,
    deposits: Floats,
    equity: float,
    fee: float,
) -> tuple[Floats, Floats, int]:
    """The units held after each step; the equity before each, and at the end; and the step at
    which it ran out. `interest` turns from rates to money, and `deposits` to what was moved."""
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
        for n in range(count if ran_out >= 0 else 0):
            orders[n, t] = 0 if trades[n, t] else np.nan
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
    bought, none = bought * (prices.ex_bars <= prices.last), np.zeros(len(bought))
    fills = np.hstack(
        [
            [prices.ex_bars, bought, bought_at, none, none + OPEN],
            [bars, quantity, quotes.price[steps], commission, phase],
        ]
    )
    bar, shares, *rest = fills[:, fills[0].argsort(kind="stable")]
    period = replace(prices, first=int(prices.bars.day.searchsorted(np.int32(first_day))))
    return Position.of(contract, period, bar, shares / (contract.point_value or 1), *rest)
