"""What holds for any portfolio, on seeded bars from two exchanges."""

import numpy as np
import pandas as pd
import pytest

from barb.ledger.fills import END
from barb.ledger.metrics import account_figures
from barb.ledger.returns import time_weighted
from barb.portfolio import weights
from tests.bars import OHLC
from tests.portfolio.funds import fund, portfolio, sessions, stock

DAYS = sessions("2023-01-01", "2023-08-31")
TOKYO = {"timezone": "Asia/Tokyo", "sessions": {"RTH": ("09:00", "15:00")}}
WEIGHTS = [
    "if(place(change_pct(close)) <= 2, 0.5, 0)",
    "(2.5 - place(place(body) + place(roc(close, 2)))) / 2",
    "if(of('A', green), 0.3, -0.1)",
    "0.3",
]


def drawn(seed):
    """A and B trade all along, C starts late, and D ends early."""
    spans = {"A": DAYS, "B": DAYS, "C": DAYS[40:], "D": DAYS[:-30]}
    frames = {symbol: fund(days, 4 * seed + n) for n, (symbol, days) in enumerate(spans.items())}
    request = {
        "symbols": list(frames),
        "weight": WEIGHTS[seed % 4],
        "trade_at": ("close", "next_open")[seed // 4 % 2],
        "timeframe": ("daily", "weekly", "monthly")[seed % 3],
        "rebalance": (None, None, "on_change", None, "green")[seed % 5],
        "capital": 10_000,
    }
    return frames, request


def fills_before_new_york_opens(frames, request, day):
    frames = frames | {"B": stock("B", frames["B"], **TOKYO)}
    found = []
    for position in portfolio(frames, **request, commission=0.1, deposit=50).ledger.positions:
        fills, symbol = position.fills, position.contract.symbol
        dates = position.prices.bars.stamps(fills["bar"])
        early = (dates <= day if symbol == "B" else dates < day) & (fills["reason"] != END)
        found += [(symbol, *fill) for fill in fills[early][["bar", "quantity", "price"]].tolist()]
    return found


def sees_ahead(seed):
    """Rewrites every price after Tokyo's close on a month's last day."""
    (frames, request), day = drawn(seed), pd.Timestamp("2023-05-31")
    rng, other = np.random.default_rng(seed), {}
    for symbol, frame in frames.items():
        later = frame.index > day if symbol == "B" else frame.index >= day
        factors = np.where(later, rng.uniform(0.9, 1.1, len(frame)), 1)
        other[symbol] = frame.assign(**{name: frame[name] * factors for name in OHLC})
        other[symbol]["close"] = np.where(later, other[symbol].open, frame.close)
    fills = fills_before_new_york_opens(frames, request, day)
    assert fills
    return fills != fills_before_new_york_opens(other, request, day)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 6, 9])
def test_later_prices_change_no_earlier_holding(seed):
    assert not sees_ahead(seed)


def test_that_check_catches_tokyo_reading_new_yorks_close(monkeypatch):
    monkeypatch.setattr(weights._Evaluator, "known", lambda self: 0 * self.universe.rows)
    assert sees_ahead(9)


@pytest.mark.parametrize("seed", range(8))
def test_cash_and_holdings_sum_to_equity(seed):
    """Books each fill, dividend and cash row as a broker would."""
    frames, request = drawn(seed)
    costs = {"commission": 0.2, "cash_yield": 4, "deposit": (100, -20)[seed % 2]}
    ledger = portfolio(frames, **request, **costs).ledger
    dates = pd.DatetimeIndex(ledger.days.astype("M8[D]"))

    def by_day(days, amounts):
        return pd.Series(amounts).groupby(pd.DatetimeIndex(days)).sum().reindex(dates, fill_value=0)

    moved = by_day(
        [np.datetime64(r.day, "D") for r in ledger.cash], [r.amount for r in ledger.cash]
    )
    holdings = 0
    for position in ledger.positions:
        fills = position.fills[position.fills["reason"] != END]
        bars = frames[position.contract.symbol].reindex(dates)
        days = position.prices.bars.stamps(fills["bar"])
        shares = by_day(days, fills["quantity"]).cumsum()
        moved -= by_day(days, fills["quantity"] * fills["price"] + fills["commission"])
        moved += (shares.shift() * bars.dividend).fillna(0)
        holdings += (shares * bars.close).fillna(0)
    assert ledger.worth == pytest.approx(10_000 + moved.cumsum() + holdings, abs=1e-3)


@pytest.mark.parametrize("seed", [0, 2, 4, 5, 9, 11])
def test_a_deposit_changes_no_time_weighted_return(seed):
    frames, request = drawn(seed)
    changes = [{}, {"deposit": -25}, {"deposit": 700, "capital": 0}]
    plain, *others = (portfolio(frames, **request | c, cash_yield=3).ledger for c in changes)
    keys = "cagr_pct", "sharpe", "benchmark_cagr_pct"
    wanted = {key: value for key, value in account_figures(plain).items() if key in keys}
    for ledger in others:
        assert time_weighted(ledger) == pytest.approx(plain.worth / 10_000, rel=1e-6)
        found = account_figures(ledger)
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-3)
