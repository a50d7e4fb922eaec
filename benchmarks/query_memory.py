"""The peak memory of large queries on synthetic minutes: `python -m benchmarks.query_memory`.

Each runs in a forked process that may allocate 4 times the bars' size, so it needs Linux.
"""

import json
import multiprocessing
import re
import resource
import time
from pathlib import Path
from typing import Any

from barb.errors import BarbError
from barb.market import Market
from barb.tools import ToolContext, run_tool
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
        card = run_tool("run_query", {"query": QUERIES[name]}, ToolContext(market)).card
        result = f"a card of {len(json.dumps(card.to_json())) / 1e6:.1f} MB"
    except BarbError:
        result = "refused"
    except MemoryError:
        result = "OUT OF MEMORY"
    seconds, peak = time.process_time() - started, (status("VmHWM") - idle) / BARS_BYTES
    print(f"{name:34} {peak:4.1f} times the bars, {seconds:4.1f} s of CPU: {result}", flush=True)


def main() -> None:
    market = as_market(random_minutes(MINUTES))
    for name in QUERIES:
        child = multiprocessing.get_context("fork").Process(target=measure, args=(name, market))
        child.start()
        child.join()


if __name__ == "__main__":
    main()
