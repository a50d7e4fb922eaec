"""The heaviest requests on 7 million minutes, each in a process of its own under a memory cap.

python -m benchmarks.bounds [CASE...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from barb.errors import BarbError
from barb.tools import ToolContext, run_tool, warm_up
from benchmarks.markets import as_market, random_minutes
from benchmarks.scaling import BYTES_A_BAR

BARS = 7_000_000
TIMES_THE_BARS = 4
_RESERVE = 2  # the cap is on address space, of which threads and unused room take more

_MINUTES = {"timeframe": "1m", "session": "all"}
_EVERY_BAR = {"entry": "true", "direction": "long", "exit_bars": 1}
_BRACKET = _EVERY_BAR | {"entry": "minute() % 6 == 0", "stop_loss": "0.02%", "take_profit": "0.02%"}
_BREAKOUT = {"entry": "time() >= '10:00'", "max_trades_per_day": 1, "stop_loss": "1%"}
_ROWS = {"from": "1m", "session": "all"}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "every-bar": ("run_backtest", {"strategy": _EVERY_BAR, **_MINUTES}),
    "most-trades": ("run_backtest", {"strategy": _BRACKET, **_MINUTES}),
    "most-of-both": (
        "run_backtest",
        {
            "strategy": _BRACKET
            | {"entry": "green", "exit_bars": 9, "stop_loss": "0.08%", "take_profit": "0.08%"},
            **_MINUTES,
        },
    ),
    "most-signals": (
        "run_backtest",
        {
            "strategy": [
                _BREAKOUT | {"direction": "long", "entry_stop": "highest(high, 30)"},
                _BREAKOUT | {"direction": "short", "entry_stop": "lowest(low, 30)"},
            ],
            "timeframe": "1m",
        },
    ),
    "stress": ("stress_backtest", {"strategy": _BRACKET, **_MINUTES}),
    "50-columns": (
        "run_query",
        {"query": {**_ROWS, "map": {f"a{n}": f"close + {n}" for n in range(50)}}},
    ),
    "14-columns": (
        "run_query",
        {"query": {**_ROWS, "map": {f"a{n}": f"close + {n}" for n in range(14)}}},
    ),
    "190-terms": (
        "run_query",
        {
            "query": {
                **_ROWS,
                "select": f"max(greatest({','.join(f'low+{n}' for n in range(190))}))",
            }
        },
    ),
}


def _memory(line: str) -> int:
    status = dict(row.split(":") for row in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[line].split()[0])


def measure(name: str) -> str:
    warm_up()
    context, size = ToolContext(as_market(random_minutes(BARS))), BARS * BYTES_A_BAR
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of making the bars
    idle, cap = _memory("VmRSS"), _memory("VmSize") + _RESERVE * TIMES_THE_BARS * size
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    started = time.process_time()
    try:
        card = run_tool(*CASES[name], context).card
        outcome = f"a card of {len(card.model_dump_json()) / 1e6:.1f} MB"
    except BarbError as error:
        outcome = f"refused: {error}"
    peak, seconds = _memory("VmHWM") - idle, time.process_time() - started
    return f"{name:<14}{peak / size:>5.1f}x the bars{seconds:>6.1f} s   {outcome}"


def main() -> None:
    print(f"Peak memory above idle (at most {TIMES_THE_BARS}x) and CPU time, on synthetic bars")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure, sys.argv[1:] or CASES):
            print(line, flush=True)


if __name__ == "__main__":
    main()
