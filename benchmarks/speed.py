"""Barb beside vectorbt[rust], backtesting.py and pandas, in one run.

make bench

The bars are synthetic, but for NQ, which is added where BARB_TEST_DATA is set.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import backtesting
import numpy as np
import pandas as pd
import talib
import vectorbt as vbt

from barb.backtest import BacktestResult, run_backtest
from barb.backtest.engine import ledgers_on
from barb.market import Market
from barb.market.market import History
from barb.market.store import load_market
from barb.market.timeframes import MINUTE
from barb.query import execute
from barb.studies.sweep import score_all, unseen_parts
from barb.tools.sweep.request import SweepRequest
from benchmarks.cross import (
    CROSS,
    FOLLOWED,
    IN_PERCENT,
    MILLION,
    SIGNAL_EXITS,
    STOP,
    TARGET,
    best_time,
    in_barb,
    side_by_side,
)
from benchmarks.markets import SESSIONS, as_market, random_minutes, with_rolls

TWO_YEARS, TEN_YEARS = 2 * 252 * 1380, 10 * 252 * 1380
BARB = Path(sys.executable).with_name("barb")
AS_NQ = ("--symbol", "NQ", "--tz", "America/New_York")
FADE = {"entry": "gap > 20", "direction": "short", "stop_loss": 20, "exit_target": "prev(close)"}
BY_WEEKDAY = {"map": {"dow": "dayofweek()"}, "group_by": "dow", "select": "mean(range)"}


def report(work: str, ours: float, peer: str, theirs: float, as_long: bool = False) -> None:
    ratio = f"{ours / theirs:9.2f}x as long" if as_long else f"{theirs / ours:9.2f}x as fast"
    print(f"{work:<34}{ours * 1e3:9.1f} ms   {peer:<18}{theirs * 1e3:9.1f} ms{ratio}", flush=True)


def vectorbt_trades(bars: pd.DataFrame, with_exits: bool, **stops: Any) -> Any:
    """With signals from TA-Lib, which is quicker than its own indicators."""
    above = np.subtract(*(talib.SMA(bars.close.to_numpy(), n) for n in (20, 100)))

    def at_next_open(now: Any, before: Any) -> pd.Series:
        crossed = np.zeros(len(bars), dtype=bool)
        crossed[2:] = now(above[1:-1], 0) & before(above[:-2], 0)
        return pd.Series(crossed, bars.index)

    entries = at_next_open(np.greater, np.less_equal)
    exits = at_next_open(np.less, np.greater_equal) if with_exits else None
    prices = {"open": bars.open, "high": bars.high, "low": bars.low} if stops else {}
    portfolio = vbt.Portfolio.from_signals(
        *(bars.close, entries, exits),
        **{"price": bars.open, "size": 1, "init_cash": np.inf, "engine": "rust"},
        **prices,
        **stops,
    )
    portfolio.trades.pnl.sum()
    return portfolio.trades.values


def in_vectorbt(bars: pd.DataFrame, stop: Any = STOP, target: Any = TARGET) -> Any:
    return vectorbt_trades(bars, False, sl_stop=stop, tp_stop=target, stop_entry_price="fillprice")


class Cross(backtesting.Strategy):
    def init(self) -> None:
        self.lead = self.I(
            lambda c: c.rolling(20).mean() - c.rolling(100).mean(), self.data.Close.s
        )

    def next(self) -> None:
        if self.lead[-2] <= 0 < self.lead[-1] and not self.position:
            price = self.data.Close[-1]  # which is also the next open
            self.buy(size=1, sl=price * (1 - STOP), tp=price * (1 + TARGET))


def check_trades(result: BacktestResult, peer: str, entered: Any, left: Any, pnl: Any) -> None:
    closed = [trade for trade in result.trades if trade.exit_reason != "end"]
    barb = {(trade.entry_time, trade.exit_time): trade.pnl for trade in closed}
    ours_there = [barb.get(times, np.nan) for times in zip(entered, left, strict=True)]
    same = int(np.isclose(ours_there, pnl, rtol=0, atol=1e-6).sum())
    print(f"  {peer} agrees on {same:,} of Barb's {len(barb):,} closed trades")
    assert same == len(barb) >= len(pnl) - 1, "the trades disagree"  # one may be still open


def crosses_against_peers(bars: pd.DataFrame, market: Market) -> None:
    for name, strategy, peer in (
        ("Cross with signal exits, 1M bars", SIGNAL_EXITS, partial(vectorbt_trades, bars, True)),
        ("Cross with a bracket, 1M bars", CROSS, partial(in_vectorbt, bars)),
    ):
        ours, theirs = side_by_side(partial(in_barb, market, strategy), peer)
        report(name, ours, "vectorbt", theirs)
        trades = peer()
        times = bars.index[trades["entry_idx"]], bars.index[trades["exit_idx"]]
        check_trades(in_barb(market, strategy), "vectorbt", *times, trades["pnl"])
    started = process_time()
    trades = backtesting.Backtest(bars.rename(columns=str.title), Cross, cash=1e12).run()["_trades"]
    report("", ours, "backtesting.py", process_time() - started)
    check_trades(in_barb(market), "backtesting.py", trades.EntryTime, trades.ExitTime, trades.PnL)


def followed_against_plain(market: Market) -> None:
    ours, plain = side_by_side(partial(in_barb, market, FOLLOWED), partial(in_barb, market))
    report("A followed stop, an account rule", ours, "the bracket", plain, as_long=True)


def grid_against_vectorbt(bars: pd.DataFrame, market: Market) -> None:
    percents = [step / 20 for step in range(2, 12)]
    template = CROSS | {"stop_loss": "{stop}%", "take_profit": "{target}%"}
    request = {"strategy": template, "params": {"stop": percents, "target": percents}}

    def grid() -> None:
        variants = SweepRequest.parse(request).variants()
        view = market.view(MINUTE, "all")
        score_all(
            variants, ledgers_on(view), unseen_parts(view, None, None), lambda done, total: None
        )

    stops, targets = (side.reshape(1, -1) / 100 for side in np.meshgrid(percents, percents))
    in_vectorbt(bars[:1000], stops, targets)
    theirs = best_time(lambda: in_vectorbt(bars, stops, targets), runs=2)
    report("100 variants, 1M bars", best_time(grid, runs=5), "vectorbt", theirs)


def asks_against_pandas() -> None:
    bars = random_minutes(TEN_YEARS)
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}

    def in_pandas() -> None:
        bars.between_time("09:30", "15:59").resample("D").agg(how)

    asks = {"query": lambda m: execute(BY_WEEKDAY, m), "backtest": lambda m: run_backtest(m, FADE)}
    for name, ask in asks.items():
        first, later, theirs = [], [], []
        for _ in range(10):
            market = as_market(bars)
            first.append(best_time(partial(ask, market), runs=1))
            later.append(best_time(partial(ask, market), runs=3))
            theirs.append(best_time(in_pandas, runs=2))
        report(f"First daily {name}, 10 years", min(first), "pandas", min(theirs))
        report(f"Next daily {name}", min(later), "pandas", min(theirs))
    ours, theirs = side_by_side(lambda: run_backtest(bars, FADE, SESSIONS, "RTH"), in_pandas)
    report("Daily backtest of the DataFrame", ours, "pandas", theirs)


def future_with_rolls(title: str, file: Path) -> None:
    """Imports the file as NQ, in a home of its own."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["BARB_HOME"] = home
        subprocess.run([BARB, "data", "import", file, *AS_NQ], check=True, capture_output=True)
        market = load_market("NQ")
        history = market.histories[0]
        print(f"{title}: {len(history.bars):,} minutes with {len(history.closed_gaps)} rolls")
        # vectorbt knows nothing of rolls or ticks, so its trades differ a little.
        adjusted = history.bars.to_frame().tz_convert(None)
        ours, theirs = side_by_side(partial(in_barb, market), partial(in_vectorbt, adjusted))
        report("  Cross with a bracket", ours, "vectorbt", theirs)
        unrolled = market.holding([History(history.bars)])
        ours, theirs = side_by_side(*(partial(in_barb, m, IN_PERCENT) for m in (market, unrolled)))
        report("  With a filter in percent", ours, "with no rolls", theirs, as_long=True)
        process_against_imports(home)


def process_against_imports(folder: str) -> None:
    """Both keep their bytecode, as an installed package does."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    run = partial(subprocess.run, check=True, capture_output=True, env=environment)
    ours, theirs = side_by_side(
        partial(run, [BARB, "backtest", "short", "gap > 50", "--stop-loss", "20"]),
        partial(run, [sys.executable, "-c", "import pandas, numba"]),
        runs=4,
        clock=lambda: os.times().children_user + os.times().children_system,
    )
    report("  barb backtest, whole process", ours, "pandas and numba", theirs, as_long=True)


def futures_with_rolls() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "synthetic.parquet")
        with_rolls(random_minutes(TWO_YEARS)).rename_axis("time").to_parquet(file)
        future_with_rolls("A synthetic future", file)
    if folder := os.environ.get("BARB_TEST_DATA", ""):
        future_with_rolls("Real NQ", Path(folder, "market", "nq_1m_2023_2024.parquet"))


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"{'Work, on synthetic bars':<34}{'Barb':>12}   {'Peer':<30}{'Ratio':>10}")
    bars = random_minutes(MILLION)
    market = as_market(bars)
    crosses_against_peers(bars, market)
    followed_against_plain(market)
    grid_against_vectorbt(bars, market)
    asks_against_pandas()
    futures_with_rolls()
    subprocess.run([sys.executable, "-m", "benchmarks.scaling"], check=True)


if __name__ == "__main__":
    main()
