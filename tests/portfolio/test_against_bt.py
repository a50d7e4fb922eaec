"""Five kinds of portfolio, day by day against the `bt` package on adjusted closes."""

import bt
import pandas as pd
import pytest
from bt import algos

from tests.portfolio.funds import adjusted, fund, portfolio, sessions

DAYS = sessions("2020-01-01", "2022-06-30")
FUNDS = {symbol: fund(DAYS, seed) for seed, symbol in enumerate("ABCD")}
FUNDS["E"] = fund(DAYS[300:], 4)
CLOSES = pd.DataFrame({symbol: adjusted(frame) for symbol, frame in FUNDS.items()})
MONTHS = CLOSES.groupby(CLOSES.index.to_period("M")).tail(1)
ENDS = {"run_on_first_date": False, "run_on_end_of_period": True, "run_on_last_date": True}

KINDS = {
    "fixed weights": (
        {"timeframe": "monthly", "weight": {"A": 0.6, "B": 0.4}},
        [algos.RunMonthly(**ENDS), algos.WeighSpecified(A=0.6, B=0.4)],
    ),
    "rotation, with a late starter": (
        {"timeframe": "monthly", "weight": "if(place(roc(total_return, 3)) <= 2, 0.5, 0)"},
        [
            algos.RunMonthly(**ENDS),
            algos.SetStat(MONTHS / MONTHS.shift(3)),
            algos.SelectN(2),
            algos.WeighEqually(),
        ],
    ),
    "trend, with cash": (
        {"timeframe": "monthly", "weight": "if(total_return > sma(total_return, 5), 0.2, 0)"},
        [algos.WeighTarget(0.2 * (MONTHS.rolling(5).mean() < MONTHS))],
    ),
    "long and short, borrowed": (
        {"timeframe": "weekly", "weight": {"A": 1.5, "B": 0.3, "C": -0.5}},
        [algos.RunWeekly(**ENDS), algos.WeighSpecified(A=1.5, B=0.3, C=-0.5)],
    ),
    "monthly saving": (
        {"weight": {"A": 0.7, "D": 0.3}, "deposit": 500, "rebalance": "trading_day_of_month == 1"},
        [algos.RunMonthly(), algos.CapitalFlow(500), algos.WeighSpecified(A=0.7, D=0.3)],
    ),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("kind", KINDS)
def test_equal_to_bt(kind):
    request, steps = KINDS[kind]
    shared = {"symbols": list(FUNDS), "capital": 10_000, "trade_at": "close", "period": "2021:"}
    ledger = portfolio(FUNDS, **shared, **request).ledger
    strategy = bt.Strategy(kind, [*steps, algos.Rebalance()])
    theirs = bt.Backtest(strategy, CLOSES["2021":], initial_capital=10_000, integer_positions=False)
    theirs.run()
    assert len(ledger.days) > 350
    assert ledger.worth == pytest.approx(theirs.strategy.values[-len(ledger.days) :], rel=1e-8)
