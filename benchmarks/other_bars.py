"""What a daily filter costs a backtest on a million synthetic one-minute bars, in CPU time.

python -m benchmarks.other_bars
"""

from time import process_time

from barb.backtest import run_backtest
from benchmarks.cross import CROSS, MILLION
from benchmarks.markets import as_market, random_minutes

FILTER = "on('daily', close > ema(close, 20))"
MOST = 1.5


def main() -> None:
    market = as_market(random_minutes(MILLION))
    strategies = CROSS, CROSS | {"entry": f"{CROSS['entry']} and {FILTER}"}
    best = [float("inf")] * 2
    for _ in range(20):
        for place, strategy in enumerate(strategies):
            started = process_time()
            run_backtest(market, strategy, session="all", timeframe="1m")
            best[place] = min(best[place], process_time() - started)
    plain, filtered = best
    print(f"SMA cross, 1M bars: {plain * 1e3:.1f} ms; with {FILTER}: {filtered * 1e3:.1f} ms")
    print(f"{filtered / plain:.2f} times as long; at most {MOST}")


if __name__ == "__main__":
    main()
