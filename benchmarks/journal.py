"""Real trades: the time that 100,000 fills take, and how often no skill passes for an edge.

python -m benchmarks.journal speed
python -m benchmarks.journal calibration
"""

import shlex
import sys
import tempfile
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.journal.grouping import grouped
from barb.journal.trading import Trading
from barb.market import Market
from barb.market.demo import demo_market
from barb.market.frames import nanos
from barb.market.instruments import BUILT_IN
from barb.settings import Settings
from barb.studies.chance import chance_test
from benchmarks.importing import BARB, run
from harness import exports

FILLS, MARKETS, DAYS = 100_000, 600, 60
COMMANDS = "trades import FILE", "review", "review --group-by 'gap > 0'", "review --stop-loss 20"
STEPS = 12  # prices in a minute


def speed() -> None:
    bars, chance = demo_market().histories[0].bars, np.random.default_rng(1)
    places = np.sort(chance.choice(len(bars), FILLS, replace=False))
    sides = chance.choice([-1, 1], FILLS // 2).repeat(2) * np.tile([1, -1], FILLS // 2)
    stamps = bars.stamps(places).tz_convert(ZoneInfo("America/Chicago")).to_pydatetime()
    fills = [
        exports.Fill(n, stamp.replace(second=n % 60), int(side), float(price), n % 2 == 0)
        for n, (stamp, side, price) in enumerate(
            zip(stamps, sides, bars.close[places], strict=True)
        )
    ]
    with tempfile.TemporaryDirectory() as home:
        path = Path(home, "fills.csv")
        path.write_text(exports.export("NinjaTrader Executions", fills))
        print(f"{FILLS:,} synthetic fills, in no stated zone")
        for words in COMMANDS:
            given = [str(path) if word == "FILE" else word for word in shlex.split(words)]
            cost = run(BARB, *given, home=Path(home))
            print(f"barb {words}: {cost.cpu:.1f} s of CPU, {cost.peak_mb:,.0f} MB at peak")


def no_skill(seed: int, scalps: bool) -> float | None:
    """Coin-toss entries with a near target and a far stop, on a random walk that drifts up."""
    chance, day = np.random.default_rng(seed), 390 * STEPS
    moves = chance.standard_t(5, (DAYS, day)) * chance.lognormal(0, 0.3, (DAYS, 1))
    path = np.round(4 * (18_000 + (moves + 0.002).cumsum())) / 4
    opens = pd.bdate_range("2024-03-11 09:30", periods=DAYS, tz="America/New_York", normalize=False)
    times = (nanos(opens)[:, None] + np.arange(day) * 5 * 10**9).ravel()
    minutes = path.reshape(-1, STEPS)
    ohlc = {
        "open": minutes[:, 0],
        "high": minutes.max(1),
        "low": minutes.min(1),
        "close": minutes[:, -1],
    }
    index = pd.to_datetime(times[::STEPS], utc=True).tz_convert("America/New_York")
    market = Market.from_frame(pd.DataFrame(ohlc | {"volume": 1.0}, index), BUILT_IN["NQ"])
    rows, (target, stop) = [], (2, 4) if scalps else (15, 30)
    for start in range(0, DAYS * day, day // 4):
        entry = start + chance.integers(500)
        side = chance.choice([-1, 1], p=[0.3, 0.7]) * chance.integers(1, 4)
        moved = np.sign(side) * (path[entry : entry + 600] - path[entry])
        left = entry + np.append((moved >= target) | (moved <= -stop), True).argmax()
        rows += [(times[entry], side, path[entry]), (times[left], -side, path[left])]
    fills = pd.DataFrame(rows, columns=["time", "quantity", "price"]).assign(
        account=1,
        symbol="NQ",
        contract="NQ",
        profile="futures",
        currency="$",
        digest="",
        point_value=20.0,
        fee=0.0,
        closes=False,
    )
    trading = Trading.of(grouped(fills, Settings())[0], Settings(), lambda symbol: market)
    return chance_test(trading.ledger).p_value


def calibration() -> None:
    for scalps in (True, False):
        p_values = np.array(
            [no_skill(seed + scalps * MARKETS, scalps) for seed in range(MARKETS)], float
        )
        name = "Scalps of about a minute" if scalps else "Trades of about half an hour"
        print(
            f"{name}: p < 0.05 in {np.mean(p_values < 0.05):.1%} of",
            f"{np.isfinite(p_values).sum()} markets",
        )


if __name__ == "__main__":
    {"speed": speed, "calibration": calibration}[sys.argv[1]]()
