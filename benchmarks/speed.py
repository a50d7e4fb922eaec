"""Barb beside vectorbt[rust], backtesting.py and pandas, in one run, on synthetic bars.

make bench
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import backtesting
import numpy as np
import pandas as pd
import talib
import vectorbt as vbt

from barb.backtest import run_backtest
from barb.backtest.engine import ledgers_on
from barb.market import Market
from barb.market.timeframes import MINUTE
from barb.query import execute
from barb.studies.sweep import score_all, unseen_parts
from barb.tools.sweep.request import SweepRequest
from benchmarks.cross import CROSS, MILLION, STOP, TARGET, best_time, in_barb
from benchmarks.markets import SESSIONS, as_market, random_minutes

TEN_YEARS = 10 * 252 * 1380
FADE = {"entry": "gap > 20", "direction": "short", "stop_loss": 20, "exit_target": "prev(close)"}
BY_WEEKDAY = {"map": {"dow": "dayofweek()"}, "group_by": "dow", "select": "mean(range)"}


def report(work: str, ours: float, peer: str, theirs: float) -> None:
    figures = f"{ours * 1e3:9.1f} ms   {peer:<18}{theirs * 1e3:9.1f} ms{theirs / ours:9.2f}x"
    print(f"{work:<34}{figures}", flush=True)


def in_vectorbt(bars: pd.DataFrame, stop: Any = STOP, target: Any = TARGET) -> Any:
    """With signals from TA-Lib, which is quicker than its own indicators."""
    above = np.subtract(*(talib.SMA(bars.close.to_numpy(), n) for n in (20, 100)))
    crossed = np.zeros(len(bars), dtype=bool)
    crossed[2:] = (above[1:-1] > 0) & (above[:-2] <= 0)
    prices = {"open": bars.open, "high": bars.high, "low": bars.low, "price": bars.open}
    stops = {"sl_stop": stop, "tp_stop": target, "stop_entry_price": "fillprice"}
    entries = pd.Series(crossed, bars.index)
    portfolio = vbt.Portfolio.from_signals(
        bars.close, entries, size=1, init_cash=np.inf, engine="rust", **prices, **stops
    )
    portfolio.trades.pnl.sum()
    return portfolio.trades.values


class Cross(backtesting.Strategy):
    def init(self) -> None:
        self.lead = self.I(
            lambda c: c.rolling(20).mean() - c.rolling(100).mean(), self.data.Close.s
        )

    def next(self) -> None:
        if self.lead[-2] <= 0 < self.lead[-1] and not self.position:
            price = self.data.Close[-1]  # which is also the next open
            self.buy(size=1, sl=price * (1 - STOP), tp=price * (1 + TARGET))


def cross_against_peers(bars: pd.DataFrame, market: Market) -> None:
    ours = best_time(lambda: in_barb(market))
    report("SMA cross, 1M bars", ours, "vectorbt", best_time(lambda: in_vectorbt(bars)))
    started = process_time()
    theirs = backtesting.Backtest(bars.rename(columns=str.title), Cross, cash=1e12).run()["_trades"]
    report("", ours, "backtesting.py", process_time() - started)

    closed = [trade for trade in in_barb(market).trades if trade.exit_reason != "end"]
    barb = {(trade.entry_time, trade.exit_time): trade.pnl for trade in closed}
    vector = in_vectorbt(bars)
    peers = {
        "vectorbt": (
            bars.index[vector["entry_idx"]],
            bars.index[vector["exit_idx"]],
            vector["pnl"],
        ),
        "backtesting.py": (theirs.EntryTime, theirs.ExitTime, theirs.PnL),
    }
    for peer, (entered, left, pnl) in peers.items():
        ours_there = [barb.get(times, np.nan) for times in zip(entered, left, strict=True)]
        same = int(np.isclose(ours_there, pnl, rtol=0, atol=1e-6).sum())
        print(f"  {peer} agrees on {same:,} of Barb's {len(barb):,} closed trades")
        assert same == len(barb) >= len(pnl) - 1, "the trades disagree"  # one may be still open


def grid_against_vectorbt(bars: pd.DataFrame, market: Market) -> None:
    percents = [step / 20 for step in range(2, 12)]
    template = CROSS | {"stop_loss": "{stop}%", "take_profit": "{target}%"}
    request = {"strategy": template, "params": {"stop": percents, "target": percents}}

    def grid() -> None:
        variants = SweepRequest.parse(request).variants()
        view = market.view(MINUTE, "all")
        score_all(variants, ledgers_on(view), unseen_parts(view, None), lambda done, total: None)

    stops, targets = (side.reshape(1, -1) / 100 for side in np.meshgrid(percents, percents))
    in_vectorbt(bars[:1000], stops, targets)
    theirs = best_time(lambda: in_vectorbt(bars, stops, targets), runs=2)
    report("100 variants, 1M bars", best_time(grid, runs=5), "vectorbt", theirs)


def asks_against_pandas() -> None:
    bars = random_minutes(TEN_YEARS)
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    theirs = best_time(lambda: bars.between_time("09:30", "15:59").resample("D").agg(how))
    asks = {"query": lambda m: execute(BY_WEEKDAY, m), "backtest": lambda m: run_backtest(m, FADE)}
    for name, ask in asks.items():
        first, later = [], []
        for _ in range(3):
            market = as_market(bars)
            first.append(best_time(partial(ask, market), runs=1))
            later.append(best_time(partial(ask, market)))
        report(f"First daily {name}, 10 years", min(first), "pandas", theirs)
        report(f"Next daily {name}", min(later), "pandas", theirs)
    on_frame = best_time(lambda: run_backtest(bars, FADE, SESSIONS, "RTH"))
    report("Daily backtest of the DataFrame", on_frame, "pandas", theirs)


def process_against_import() -> None:
    barb = str(Path(sys.executable).with_name("barb"))
    commands = (
        [barb, "backtest", "short", "gap > 50", "--stop-loss", "20", "--symbol", "DEMO"],
        [sys.executable, "-c", "import vectorbt"],
    )
    ours, theirs = (
        best_time(
            partial(subprocess.run, command, check=True, capture_output=True), 3, perf_counter
        )
        for command in commands
    )
    report("barb backtest, whole process", ours, "import vectorbt", theirs)


def main() -> None:
    warnings.simplefilter("ignore")
    os.environ["BARB_HOME"] = tempfile.mkdtemp()
    print(f"{'Work, on synthetic bars':<34}{'Barb':>12}   {'Peer':<30}{'Ratio':>10}")
    bars = random_minutes(MILLION)
    market = as_market(bars)
    cross_against_peers(bars, market)
    grid_against_vectorbt(bars, market)
    asks_against_pandas()
    process_against_import()
    subprocess.run([sys.executable, "-m", "benchmarks.scaling"], check=True)


if __name__ == "__main__":
    main()
