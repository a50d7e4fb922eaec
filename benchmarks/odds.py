"""What stress, sweep and challenge cost, in CPU time, on two years of synthetic minutes.

python -m benchmarks.odds
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from barb.market.demo import demo_market
from barb.tools import ToolContext, run_tool
from benchmarks.calibration import Fields, breakout, long

RUNS = 3
PERIOD = {"period": "2023:2024"}
MINUTES = PERIOD | {"timeframe": "1m", "session": "all"}
BREAKOUT = PERIOD | {"timeframe": "5m", "strategy": breakout()}
MOST_DAYS = MINUTES | {"strategy": long("dayofweek() < 4", exit_bars=1)}
BRACKETED = MINUTES | {"strategy": long("green", stop_loss=5, take_profit=5)}
RULES = {"target": 3000, "drawdown": 2000, "locks_at": 0}
ON_CLOSE, ON_PEAK = {"rules": RULES}, {"rules": RULES | {"trails": "peak"}}
CCI = MINUTES | {"strategy": long("cci({n}) < -100", exit_bars=5), "params": {"n": [500, 1000]}}
WIDE = BREAKOUT | {
    "timeframe": "daily",
    "strategy": long("gap > {size}", stop_loss="{stop}", exit_bars=1),
    "params": {"size": [*range(100)], "stop": [*range(1, 101)]},
}

# a name: the backtest, the command, what it adds, and the most that it may take beside the backtest
COMMANDS: dict[str, tuple[Fields, str, Fields, int]] = {
    "Stress, the opening-range breakout": (BREAKOUT, "stress", {}, 3),
    "Challenge, the same": (BREAKOUT, "challenge", ON_CLOSE, 3),
    "Challenge, trailing the peak": (BREAKOUT, "challenge", ON_PEAK, 3),
    "Stress, dayofweek() < 4 on 1m": (MOST_DAYS, "stress", {}, 10),
    "Stress, a bracket on every green 1m": (BRACKETED, "stress", {}, 10),
}
STOPPED: dict[str, tuple[str, Fields]] = {
    "Stress, dayofweek() < 4 on 1m": ("stress_backtest", MOST_DAYS),
    "Stress, a bracket on every green 1m": ("stress_backtest", BRACKETED),
    "Challenge, the breakout": ("challenge_backtest", BREAKOUT | ON_PEAK),
    "Challenge, the bracket": ("challenge_backtest", BRACKETED | ON_PEAK),
    "Sweep, cci up to 1,000 on 1m": ("sweep_backtest", CCI),
    "The same, walked forward": ("sweep_backtest", CCI | {"walk_forward": 4}),
    "Sweep, 10,000 daily variants": ("sweep_backtest", WIDE),
}


def command_seconds(command: str, request: Fields) -> float:
    """The best of a few runs, so the first may compile."""
    barb = str(Path(sys.executable).with_name("barb"))
    words = [barb, command, "--symbol", "DEMO", "--request", json.dumps(request)]
    taken = []
    for _ in range(RUNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(words, check=True, capture_output=True)
        taken.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(taken)


class Watched(threading.Event):
    """A cancel flag that knows the longest that any thread worked without looking at it."""

    def __init__(self) -> None:
        super().__init__()
        self.longest, self._thread = 0.0, threading.local()
        self._thread.looked = time.thread_time()

    def is_set(self) -> bool:
        now = time.thread_time()
        self.longest = max(self.longest, now - getattr(self._thread, "looked", 0))
        self._thread.looked = now
        return False


def longest_wait(tool: str, request: dict[str, Any]) -> float:
    market, cancel = demo_market(), Watched()
    run_tool(tool, request, ToolContext(market, cancel))
    cancel.is_set()
    return cancel.longest


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["BARB_HOME"]:
        print("Whole commands, beside their `barb backtest`")
        for name, (backtest, command, added, most) in COMMANDS.items():
            base = command_seconds("backtest", backtest)
            ours = command_seconds(command, backtest | added)
            print(f"  {name:<38}{ours:5.2f} s, {ours / base:4.1f} times (at most {most})")
        print("The longest wait for Escape")
        for name, case in STOPPED.items():
            print(f"  {name:<38}{min(longest_wait(*case) for _ in range(2)):5.2f} s (at most 1)")


if __name__ == "__main__":
    main()
