"""Turns weights into fills and cash rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barb.compiling import compiled
from barb.errors import FieldError
from barb.ledger.fills import CLOSE, OPEN, CashRow
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.ledger.returns import DAYS_A_YEAR
from barb.market.bars import Floats, Ints
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Asset, Universe
from barb.portfolio.weights import Schedule


class Account(NamedTuple):
    ledger: Ledger
    starts: Ints  # the instant of each rebalance's first fill
    held: Floats  # each symbol's share of equity at the end
    ran_out: int | None  # the day on which the money did


def trade(spec: Portfolio, universe: Universe, schedule: Schedule) -> Account:
    """Steps through every open and close of every exchange, so no order sees a later price."""
    assets, moments = universe.assets, universe.moments
    shape, at_close = (len(assets), len(moments)), spec.trade_at == "close"
    orders, marks, worths = np.full(shape, np.nan), np.zeros(shape), np.zeros(shape)
    trades, days = np.zeros(shape, dtype=bool), np.zeros(len(moments), dtype=np.int64)
    starts, steps = np.full(len(schedule.days), len(moments)), []
    for n, asset in enumerate(assets):
        own = np.arange(2 * asset.prices.first, 2 * asset.prices.last + 2)
        steps.append(step := moments.searchsorted(asset.moments[own]))
        if len(own) == 0:
            continue
        trades[n, step], days[step] = True, asset.days.repeat(2)
        # A unit is a share with its dividends reinvested. Between its moments, it keeps its price.
        lasts, grown = np.diff(step, append=len(moments)), asset.shares[own // 2]
        marks[n, step[0] :] = (asset.quotes[own] * grown).repeat(lasts)
        traded = asset.quotes[own] - asset.prices.shift_at(own // 2)
        worths[n, step[0] :] = (traded * grown).repeat(lasts)
        filled = asset.first_moment(schedule.due[:, n], at_close=at_close)
        at = step[filled[filled >= 0] - own[0]]
        orders[n, at] = schedule.weights[filled >= 0, n]
        starts[: len(at)] = np.minimum(starts[: len(at)], at)
        if asset.ended:
            orders[n, step[-1]] = 0
    if len(starts := starts[starts < len(moments)]) == 0:
        raise FieldError(
            {"period": "Nothing can be traded in it: no row ends before its last bar."}
        )
    clock = np.maximum.accumulate(days)
    rates = np.append(0, schedule.rates)[schedule.rate_days.searchsorted(clock)]
    growth = np.maximum(1 + rates / 100, 0) ** (np.diff(clock, prepend=clock[0]) / DAYS_A_YEAR) - 1
    growth[: starts[0] + 1] = 0
    deposits = np.bincount(starts, minlength=len(moments)) * float(spec.deposit)
    paid_for = np.array([asset.view.instrument.profile != "futures" for asset in assets])
    units, before, ran_out = _rebalance(
        *(orders, marks, worths, trades, paid_for, growth, deposits),
        *(float(spec.start), spec.commission / 100),
    )
    first_day = int(days[starts[0]])
    positions = [
        _position(asset, units[n, steps[n]], first_day, spec.commission / 100)
        for n, asset in enumerate(assets)
        if len(asset.days) and asset.days[-1] >= first_day
    ]
    cash = [CashRow(int(days[t]), "interest", float(growth[t])) for t in np.flatnonzero(growth)]
    cash += [
        CashRow(int(days[t]), "deposit", float(deposits[t]), before[t])
        for t in deposits.nonzero()[0]
    ]
    ledger = Ledger(positions, cash, spec.start, compounds=True, after_costs=spec.commission > 0)
    held = units[:, -1] * worths[:, -1] / before[-1] if before[-1] > 0 else 0 * units[:, -1]
    return Account(ledger, moments[starts], held, int(days[ran_out]) if ran_out >= 0 else None)


@compiled()
def _rebalance(
    orders: Floats,
    marks: Floats,
    worths: Floats,
    trades: np.ndarray,
    paid_for: np.ndarray,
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
            cash -= held[n] * worths[n, t] * paid_for[n]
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


def _position(asset: Asset, units: Floats, first_day: int, fee: float) -> Position:
    """From the units held after each of its opens and closes. An ex-date first buys shares with
    the dividend, at the close before less the dividend, as `total_return` does."""
    prices, contract = asset.prices, asset.view.instrument
    bars = np.arange(prices.first, prices.last + 1)
    grown, earlier = asset.shares[bars], asset.shares[np.maximum(bars - 1, 0)]
    quantity, price = np.empty((2, len(bars), 3))
    quantity[:, 0] = np.append(0, units[1:-1:2]) * (grown - earlier)
    quantity[:, 1:] = np.diff(units, prepend=0).reshape(-1, 2) * grown[:, None]
    price[:, 0] = prices.bars.close[bars - 1] * earlier / grown
    price[:, 1:] = asset.quotes.reshape(-1, 2)[bars]
    day, part = filled = quantity.nonzero()
    value = np.abs(quantity[filled] * (price[filled] - prices.shift_at(bars[day])))
    return Position.of(
        contract,
        replace(prices, first=int(prices.bars.day.searchsorted(first_day))),
        bars[day],
        quantity[filled] / (contract.point_value or 1),
        price[filled],
        commission=fee * value * (part > 0),
        phase=np.where(part == 2, CLOSE, OPEN),
    )
