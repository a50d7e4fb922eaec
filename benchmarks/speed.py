"""Barb beside vectorbt[rust], backtesting.py and pandas, in one run: the table in docs/speed.md.

make bench
python -m benchmarks.speed [crosses] [grid] [daily] [rolls] [scaling]

The bars are synthetic, but for the future with rolls, which is real NQ if BARB_TEST_DATA is set.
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
    ratio, how = (ours / theirs, "long") if as_long else (theirs / ours, "fast")
    times = f"{ours * 1e3:,.{1 if ours < 0.01 else 0}f} ms | {peer}, {theirs * 1e3:,.0f} ms"
    print(f"| {work} | {times} | {ratio:.3g} times as {how} |", flush=True)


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
    agree = same == len(barb) >= len(pnl) - 1  # one may be still open
    assert agree, f"{peer} has only {same:,} of Barb's {len(barb):,} closed trades"


def crosses() -> None:
    bars = random_minutes(MILLION)
    market = as_market(bars)
    for name, strategy, peer in (
        ("The cross with a bracket", CROSS, partial(in_vectorbt, bars)),
        ("The cross with signal exits", SIGNAL_EXITS, partial(vectorbt_trades, bars, True)),
    ):
        ours, theirs = side_by_side(partial(in_barb, market, strategy), peer)
        report(name, ours, "vectorbt", theirs)
        trades = peer()
        times = bars.index[trades["entry_idx"]], bars.index[trades["exit_idx"]]
        check_trades(in_barb(market, strategy), "vectorbt", *times, trades["pnl"])
    started = process_time()
    trades = backtesting.Backtest(bars.rename(columns=str.title), Cross, cash=1e12).run()["_trades"]
    theirs = process_time() - started
    check_trades(in_barb(market), "backtesting.py", trades.EntryTime, trades.ExitTime, trades.PnL)
    ours, followed = side_by_side(partial(in_barb, market), partial(in_barb, market, FOLLOWED))
    report("The cross with a bracket", ours, "backtesting.py", theirs)
    report("A followed stop and an account rule", followed, "the bracket", ours, as_long=True)


def grid() -> None:
    bars = random_minutes(MILLION)
    market = as_market(bars)
    percents = [step / 20 for step in range(2, 12)]
    template = CROSS | {"stop_loss": "{stop}%", "take_profit": "{target}%"}
    request = {"strategy": template, "params": {"stop": percents, "target": percents}}

    def sweep() -> None:
        variants = SweepRequest.parse(request).variants()
        view = market.view(MINUTE, "all")
        score_all(
            variants, ledgers_on(view), unseen_parts(view, None, None), lambda done, total: None
        )

    stops, targets = (side.reshape(1, -1) / 100 for side in np.meshgrid(percents, percents))
    in_vectorbt(bars[:1000], stops, targets)
    theirs = best_time(lambda: in_vectorbt(bars, stops, targets), runs=2)
    report("The grid of 100", best_time(sweep, runs=10), "vectorbt", theirs)


def daily() -> None:
    bars = random_minutes(TEN_YEARS)
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}

    def in_pandas() -> None:
        bars.between_time("09:30", "15:59").resample("D").agg(how)

    asks = {"query": partial(execute, BY_WEEKDAY), "backtest": partial(run_backtest, strategy=FADE)}
    for name, ask in asks.items():
        firsts, nexts, theirs = [], [], []
        for _ in range(15):
            on_new_market = partial(ask, as_market(bars))
            firsts.append(best_time(on_new_market, runs=1))
            nexts.append(best_time(on_new_market))
            theirs.append(best_time(in_pandas, runs=2))
        report(f"The first daily {name}", min(firsts), "pandas", min(theirs))
        report(f"The next daily {name}", min(nexts), "pandas", min(theirs))
    ours, resampled = side_by_side(lambda: run_backtest(bars, FADE, SESSIONS, "RTH"), in_pandas)
    report("A daily backtest of a DataFrame", ours, "pandas", resampled)


def rolls() -> None:
    """Imports two years of a future's minutes as NQ, in a home of their own."""
    with tempfile.TemporaryDirectory() as home:
        if folder := os.environ.get("BARB_TEST_DATA", ""):
            name, file = "real NQ", Path(folder, "market", "nq_1m_2023_2024.parquet")
        else:
            name, file = "a synthetic future", Path(home, "synthetic.parquet")
            with_rolls(random_minutes(TWO_YEARS)).rename_axis("time").to_parquet(file)
        os.environ["BARB_HOME"] = home
        subprocess.run([BARB, "data", "import", file, *AS_NQ], check=True, capture_output=True)
        market = load_market("NQ")
        history = market.histories[0]
        # vectorbt knows nothing of rolls or ticks, so its trades differ a little.
        adjusted = history.bars.to_frame().tz_convert(None)
        ours, theirs = side_by_side(partial(in_barb, market), partial(in_vectorbt, adjusted))
        work = f"The bracket on {name}, with {len(history.closed_gaps)} rolls"
        report(work, ours, "vectorbt", theirs)
        unrolled = market.holding([History(history.bars)])
        ours, theirs = side_by_side(*(partial(in_barb, m, IN_PERCENT) for m in (market, unrolled)))
        report("The same with a filter in percent", ours, "with no rolls", theirs, as_long=True)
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
    report("`barb backtest`, as a whole process", ours, "the imports", theirs, as_long=True)


def scaling() -> None:
    """In a process of its own, whose memory no peer has used."""
    subprocess.run([sys.executable, "-m", "benchmarks.scaling"], check=True)


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Work | Barb | Beside | Ratio |\n|---|---:|---|---|")
    for part in (crosses, grid, daily, rolls, scaling):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()


if __name__ == "__main__":
    main()
