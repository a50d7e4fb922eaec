"""A scan of 500 symbols of 20 years of daily bars, beside reading their files with pandas.

python -m benchmarks.scan
"""

import os
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from barb.data.saving import Destination, writing
from barb.data.series import RawSeries
from barb.market.store import Store
from barb.market.timeframes import DAILY
from barb.settings import Settings
from barb.tools import ToolContext, run_tool, warm_up
from benchmarks.markets import bars_of
from benchmarks.scaling import peak_bytes

SYMBOLS = [f"S{number:03}" for number in range(500)]
DAYS = pd.bdate_range("2005-01-01", "2024-12-31", name="time")
DIP = {
    "entry": "rsi(close, 2) < 10 and close > sma(close, 200)",
    "direction": "long",
    "exit_when": "close > sma(close, 5)",
    "position": "100%",
}


def fill(store: Store) -> None:
    rng = np.random.default_rng(1)
    for symbol in SYMBOLS:
        returns, wicks = rng.normal(3e-4, 0.015, len(DAYS)), rng.normal(0, 0.004, (2, len(DAYS)))
        bars = bars_of(DAYS, returns, np.abs(wicks), start=100).round(2)
        with writing(store, symbol):
            Destination(store, symbol, "stock").save([RawSeries(DAILY, bars)])


def read(store: Store) -> None:
    for path in store.folder.glob("*/*.parquet"):
        pd.read_parquet(path)


def scan(store: Store, count: int) -> None:
    context = ToolContext(store.load(SYMBOLS[0]), others=store.load, store=store)
    request = {"strategy": DIP, "capital": 100_000, "symbols": SYMBOLS[:count]}
    assert len(run_tool("scan_backtest", request, context).tried) == count


def seconds(work: Callable[[], None]) -> tuple[float, float]:
    """Of CPU time, and by the clock."""
    cpu, clock = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - clock


def main() -> None:
    warm_up()
    with TemporaryDirectory() as home:
        os.environ["BARB_HOME"] = home
        fill(store := Store(Settings()))
        works = partial(read, store), partial(scan, store, len(SYMBOLS))
        best = np.min([[seconds(work) for work in works] for _ in range(3)], axis=0)
        for name, (pandas, barb) in zip(("CPU time", "By the clock"), best.T, strict=True):
            print(f"{name}: pandas {pandas:.2f} s, the scan {barb:.2f} s, {barb / pandas:.1f}x")
        for count in (50, len(SYMBOLS)):
            peak = peak_bytes(partial(scan, store, count))
            print(f"A scan of {count} symbols peaks at {peak / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
