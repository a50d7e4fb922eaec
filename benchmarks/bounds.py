"""The peak memory of the heaviest requests on synthetic minutes.

python -m benchmarks.bounds [WORDS IN A CASE'S NAME]

Each runs in a forked process that may allocate 4 times the bars' size, so it needs Linux.
"""

import json
import multiprocessing
import re
import resource
import sys
import time
from pathlib import Path
from typing import Any

from barb.errors import BarbError
from barb.market import Market
from barb.tools import ToolContext, run_tool, warm_up
from benchmarks.markets import as_market, random_minutes

MINUTES = 7_000_000
BARS_BYTES = 56 * MINUTES
TIMES_THE_BARS = 4
NEARLY_ALL = {"from": "1m", "session": "18:00-16:59"}  # so the session's bars are a second copy


def averages(count: int) -> dict[str, str]:
    return {f"a{n}": f"sma(close, {n + 2})" for n in range(count)}


QUERIES: dict[str, dict[str, Any]] = {
    "50 columns": NEARLY_ALL | {"map": averages(50)},
    "50 columns on 5-minute RTH": {"from": "5m", "map": averages(50)},
    "10 columns, sorted": NEARLY_ALL | {"map": averages(10), "sort": "a0 desc"},
    "10 columns, filtered and averaged": NEARLY_ALL
    | {"map": averages(10), "where": "a0 > 0", "select": ["mean(a1 - a2)", "pct(a3 > a4)"]},
    "8 columns, by weekday and hour": NEARLY_ALL
    | {"map": averages(8), "group_by": ["dayofweek()", "hour()"], "select": "mean(a0 - a5)"},
    "5 columns, in two steps": {"steps": [NEARLY_ALL | {"map": averages(5)}, {"limit": 5}]},
    "a group for every bar": NEARLY_ALL | {"group_by": "close", "select": "pct(green)"},
    "the greatest of 190 terms": NEARLY_ALL
    | {"select": f"max(greatest({','.join(f'low+{n}' for n in range(190))}))"},
}

ON_MINUTES = {"timeframe": "1m", "session": "all"}
LONG = {"direction": "long", "exit_bars": 1}
MOST_TRADES = LONG | {"entry": "minute() % 6 == 0", "stop_loss": "0.02%", "take_profit": "0.02%"}
BREAKOUT = {"entry": "time() >= '10:00'", "max_trades_per_day": 1, "stop_loss": "1%"}
BACKTESTS: dict[str, dict[str, Any]] = {
    "an entry on every bar": ON_MINUTES | {"strategy": LONG | {"entry": "true"}},
    "nearly the most trades": ON_MINUTES | {"strategy": MOST_TRADES},
    "nearly the most signals": {
        "timeframe": "1m",
        "strategy": [
            BREAKOUT | {"direction": "long", "entry_stop": "rolling_max(high, 30)"},
            BREAKOUT | {"direction": "short", "entry_stop": "rolling_min(low, 30)"},
        ],
    },
    "nearly the most of both": ON_MINUTES
    | {"strategy": LONG | {"entry": "green", "exit_bars": 5, "stop_loss": "1%"}},
}
CASES = {
    **{name: ("run_query", {"query": query}) for name, query in QUERIES.items()},
    **{name: ("run_backtest", request) for name, request in BACKTESTS.items()},
    "a stress test of the most trades": ("stress_backtest", BACKTESTS["nearly the most trades"]),
}


def status(name: str) -> int:
    found = re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def measure(name: str, market: Market) -> None:
    idle = status("VmRSS")
    cap = status("VmData") + TIMES_THE_BARS * BARS_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    started = time.process_time()
    try:
        card = run_tool(*CASES[name], ToolContext(market)).card
        result = f"a card of {len(json.dumps(card.to_json())) / 1e6:.1f} MB"
    except BarbError:
        result = "refused"
    except MemoryError:
        result = "OUT OF MEMORY"
    seconds, peak = time.process_time() - started, (status("VmHWM") - idle) / BARS_BYTES
    print(f"{name:34} {peak:4.1f} times the bars, {seconds:4.1f} s of CPU: {result}", flush=True)


def main() -> None:
    market = as_market(random_minutes(MINUTES))
    warm_up()
    for name in (name for name in CASES if " ".join(sys.argv[1:]) in name):
        child = multiprocessing.get_context("fork").Process(target=measure, args=(name, market))
        child.start()
        child.join()


if __name__ == "__main__":
    main()
