"""A monthly rotation over 100 synthetic funds and 20 years, beside the `bt` package.

Each starts from bars in memory, and ends with its statistics. Barb also pays the dividends and runs
a benchmark, where bt is given adjusted closes. bt is timed two ways: choosing the ten itself, and
from a table of weights. Each time is the best of five, in CPU.

A market keeps its monthly bars, holes and dividends once it has worked them out, as bt keeps its
adjusted closes. So Barb's first run on new markets has a row of its own.
"""

import time

import bt
import pandas as pd
from bt import algos

from barb.ledger.metrics import account_figures
from barb.portfolio.engine import run
from barb.portfolio.spec import USUAL_CAPITAL, Portfolio
from barb.tools import run_tool
from tests.portfolio.funds import adjusted, context_of, fund, sessions

TRIES = 5
SYMBOLS = [f"F{seed}" for seed in range(100)]
REQUEST = {
    "symbols": SYMBOLS,
    "weight": "if(place(roc(total_return, 12)) <= 10, 0.1, 0)",
    "timeframe": "monthly",
    "period": "2005:",
    "trade_at": "close",
}


def by_barb(context):
    result = run(Portfolio.parse(REQUEST), context.market, others=context.others)
    return account_figures(result.ledger)["final_equity"]


def with_its_card(context):
    return run_tool("run_portfolio", REQUEST, context).details()["metrics"]["final_equity"]


def choosing(momentum):
    monthly = algos.RunMonthly(run_on_first_date=False, run_on_end_of_period=True)
    return [monthly, algos.SetStat(momentum), algos.SelectN(10), algos.WeighEqually()]


def from_weights(momentum):
    return [algos.WeighTarget(0.1 * (momentum.rank(axis=1, ascending=False) <= 10))]


def by_bt(closes, steps):
    months = closes.groupby(closes.index.to_period("M")).tail(1)
    strategy = bt.Strategy("rotation", [*steps(months / months.shift(12)), algos.Rebalance()])
    test = bt.Backtest(
        strategy, closes["2005":], initial_capital=USUAL_CAPITAL, integer_positions=False
    )
    bt.run(test, progress_bar=False)
    return test.strategy.values.iloc[-1]


def timed(contenders):
    """They take turns, so that a busy spell on the machine slows them all."""
    found = {name: [] for name in contenders}
    for _ in range(TRIES):
        for name, work in contenders.items():
            start = time.process_time()
            equity = work()
            found[name].append((time.process_time() - start, equity))
    return {name: min(runs) for name, runs in found.items()}


def main():
    days = sessions("2004-01-01", "2024-12-31")
    funds = {symbol: fund(days, seed) for seed, symbol in enumerate(SYMBOLS)}
    closes = pd.DataFrame({symbol: adjusted(frame) for symbol, frame in funds.items()})
    context = context_of(funds)
    unused = [context_of(funds) for _ in range(TRIES)]
    contenders = {
        "Barb": lambda: by_barb(context),
        "Barb, the first time": lambda: by_barb(unused.pop()),
        "Barb, with its card and two more scenarios": lambda: with_its_card(context),
        f"bt {bt.__version__}, choosing": lambda: by_bt(closes, choosing),
        f"bt {bt.__version__}, from weights": lambda: by_bt(closes, from_weights),
    }
    found = timed(contenders)
    ours, wanted = found["Barb"]
    for name, (seconds, equity) in found.items():
        print(f"{name:44}{seconds:6.2f} s {seconds / ours:6.1f} x   final equity {equity:,.2f}")
        assert abs(equity / wanted - 1) < 1e-8


if __name__ == "__main__":
    main()
