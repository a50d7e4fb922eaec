"""A monthly rotation over 100 synthetic funds and 20 years, beside the `bt` package.

Each starts from bars in memory, and ends with its statistics. Barb's time is the whole tool: it
also pays dividends, runs a benchmark and two other scenarios, and makes the card.
"""

import time

import bt
import pandas as pd
from bt import algos

from barb.tools import run_tool
from tests.portfolio.funds import adjusted, context_of, fund, sessions

CAPITAL = 100_000


def by_barb(context, symbols):
    weight = "if(place(roc(total_return, 12)) <= 10, 0.1, 0)"
    request = {"symbols": symbols, "weight": weight, "timeframe": "monthly", "period": "2005:"}
    result = run_tool("run_portfolio", request | {"trade_at": "close"}, context)
    return result.details()["metrics"]["final_equity"]


def by_bt(closes):
    months = closes.groupby(closes.index.to_period("M")).tail(1)
    steps = [
        algos.RunMonthly(run_on_first_date=False, run_on_end_of_period=True),
        algos.SetStat(months / months.shift(12)),
        algos.SelectN(10),
        algos.WeighEqually(),
        algos.Rebalance(),
    ]
    strategy = bt.Strategy("rotation", steps)
    test = bt.Backtest(strategy, closes["2005":], initial_capital=CAPITAL, integer_positions=False)
    bt.run(test, progress_bar=False)
    return test.strategy.values.iloc[-1]


def timed(run, *arguments):
    """In processor time, which other programs disturb less."""
    start = time.process_time()
    return run(*arguments), time.process_time() - start


def main():
    days = sessions("2004-01-01", "2024-12-31")
    funds = {f"F{seed}": fund(days, seed) for seed in range(100)}
    closes = pd.DataFrame({symbol: adjusted(frame) for symbol, frame in funds.items()})
    by_barb(context_of({"F0": funds["F0"]}), ["F0"])  # loads the compiled loops
    ours, our_time = timed(by_barb, context_of(funds), list(funds))
    theirs, their_time = timed(by_bt, closes)
    print(f"Barb      {our_time:6.2f} s   final equity {ours:,.2f}")
    print(f"bt {bt.__version__}  {their_time:6.2f} s   final equity {theirs:,.2f}")
    print(f"{their_time / our_time:.1f} times as fast")
    assert abs(ours / theirs - 1) < 1e-8


if __name__ == "__main__":
    main()
