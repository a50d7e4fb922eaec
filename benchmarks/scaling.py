"""How time and memory grow with the bars and with a sweep's variants.

python -m benchmarks.scaling
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

from barb.market import Market
from barb.tools import ToolContext, run_tool, warm_up
from benchmarks.cross import CROSS, MILLION, best_time, in_barb
from benchmarks.markets import as_market, random_minutes

BYTES_A_BAR = 48  # a stamp and five numbers


def peak_bytes(work: Callable[[], Any]) -> int:
    """The most that the work has allocated at once. numpy and numba report to tracemalloc."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def held_bytes(market: Market) -> int:
    return sum(getattr(column, "nbytes", 0) for column in vars(market.histories[0].bars).values())


def sweep(market: Market, variants: int) -> None:
    params = {"stop": [0.1 + step / variants for step in range(variants)]}
    request = {"strategy": CROSS | {"stop_loss": "{stop}%"}, "params": params}
    run_tool("sweep_backtest", request | {"timeframe": "1m", "session": "all"}, ToolContext(market))


def main() -> None:
    warm_up()
    times, peaks = [], []
    for count in (MILLION, 10 * MILLION):
        market = as_market(random_minutes(count))
        peak = held_bytes(market) + peak_bytes(partial(in_barb, market))
        peaks.append(peak / (count * BYTES_A_BAR))
        times.append(best_time(partial(in_barb, market)))
    few, many = (f"{time * 1e3:,.0f} ms" for time in times)
    ratio = f"{times[1] / times[0]:.1f} times as long"
    print(f"| The bracket on ten million bars | {many} | one million, {few} | {ratio} |")
    print(f"\nOn ten million bars, memory peaks at {peaks[1]:.2f} times the bars' own size.")
    market = as_market(random_minutes(MILLION))
    for variants in (10, 300):
        peak = peak_bytes(partial(sweep, market, variants))
        print(f"A sweep of {variants} variants on a million bars peaks at {peak / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
