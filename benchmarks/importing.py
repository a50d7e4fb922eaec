"""Times `barb data import` beside a bare `pandas.read_csv` with parsed dates, on synthetic minutes.

    python -m benchmarks.importing [--rows 5000000]

Each side runs as a whole process, so that start-up counts and peak memory is its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MAX_RATIO = 2
MAX_PEAK_MB = 2_000

_PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['time'])"
BARB = "from barb.cli.main import main; main()"
_IDLE = "from barb.market.store import Store; from barb.settings import Settings"
_LOAD = f"{_IDLE}; Store(Settings()).load('NQ')"
_WRITE = "import sys; from benchmarks.importing import write; write(sys.argv[1], int(sys.argv[2]))"


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float


def write(path: str, rows: int) -> None:
    """Minutes in New York time without a zone, as most vendors write them, in NQ's hours."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    from barb.market.demo import demo_market

    days = pd.bdate_range(end="2024-12-31", periods=rows // 1380 + 1).values.astype("datetime64[s]")
    minutes = (np.arange(1380) - 360).astype("timedelta64[m]")
    bars = demo_market().histories[0].bars
    whole_days = np.flatnonzero(np.diff(bars.day_starts) == 1380)
    source = np.resize((bars.day_starts[whole_days, None] + np.arange(1380)).ravel(), rows)
    columns = {"time": (days[:, None] + minutes).ravel()[:rows]}
    for name in ("open", "high", "low", "close", "volume"):
        columns[name] = getattr(bars, name)[source]
    pa.csv.write_csv(pa.table(columns), path)


def run(code: str, *arguments: str, home: Path) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        env={**os.environ, "BARB_HOME": str(home)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {code}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        csv, home = str(Path(folder, "minutes.csv")), Path(folder)
        run(_WRITE, csv, str(options.rows), home=home)
        print(
            f"{options.rows:,} synthetic minutes, {Path(csv).stat().st_size / 1e6:,.0f} MB of CSV"
        )
        theirs, ours = [], []
        for attempt in range(options.repeat):
            home = Path(folder, str(attempt))
            theirs.append(run(_PANDAS, csv, home=home))
            ours.append(run(BARB, "data", "import", csv, "--symbol", "NQ", home=home))
        loaded = run(_LOAD, home=home).peak_mb - run(_IDLE, home=home).peak_mb
    pandas, barb = min(theirs), min(ours)
    for name, cost in (("pandas.read_csv", pandas), ("barb data import", barb)):
        print(
            f"{name:<17}{cost.wall:6.1f} s{cost.cpu:6.1f} s of CPU{cost.peak_mb:7,.0f} MB at peak"
        )
    ratio = barb.wall / pandas.wall
    met = ratio <= MAX_RATIO and barb.peak_mb < MAX_PEAK_MB
    print(
        f"{ratio:.2f} times pandas' time ({barb.cpu / pandas.cpu:.2f} by CPU). "
        f"Target, {MAX_RATIO} times and under {MAX_PEAK_MB:,} MB: {'met' if met else 'MISSED'}."
    )
    print(
        f"Loading them again peaks at {loaded / (options.rows * 56e-6):.2f} times the bars' size."
    )


if __name__ == "__main__":
    main()
