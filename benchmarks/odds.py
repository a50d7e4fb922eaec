"""Whole commands beside their `barb backtest`, in CPU time, on two years of synthetic minutes.

Run with `python -m benchmarks.odds`.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from barb.tools.registry import TOOLS

RUNS = 3
PERIOD = {"period": "2023:2024"}
BREAKOUT = next(e for e in TOOLS["run_backtest"].examples.values() if "timeframe" in e) | PERIOD
RULES = {"target": 3000, "drawdown": 2000, "locks_at": 0}

# a name, the backtest, the command, what it adds, and the most that it may take beside the backtest
CASES: list[tuple[str, dict[str, Any], str, dict[str, Any], int]] = [
    ("Challenge, opening range", BREAKOUT, "challenge", {"rules": RULES}, 3),
    (
        "The same, on the peak",
        BREAKOUT,
        "challenge",
        {"rules": RULES | {"trails": "peak"}},
        3,
    ),
]


def cpu_seconds(command: str, request: dict[str, Any]) -> float:
    """The best of a few runs, so the first may compile."""
    barb = str(Path(sys.executable).with_name("barb"))
    words = [barb, command, "--symbol", "DEMO", "--request", json.dumps(request)]
    taken = []
    for _ in range(RUNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(words, check=True, capture_output=True)
        taken.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(taken)


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["BARB_HOME"]:
        for name, backtest, command, added, most in CASES:
            base, ours = cpu_seconds("backtest", backtest), cpu_seconds(command, backtest | added)
            print(f"{name:<40}{ours:5.2f} s, {ours / base:4.1f} times a backtest (at most {most})")


if __name__ == "__main__":
    main()
