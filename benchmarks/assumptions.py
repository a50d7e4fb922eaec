"""What pricing its assumptions adds to a card, in CPU time, on two years of synthetic minutes.

python -m benchmarks.assumptions
"""

from functools import partial
from unittest.mock import patch

from barb.market.demo import demo_market
from barb.tools import ToolContext, run_tool
from benchmarks.calibration import Fields, long, short
from benchmarks.cross import best_time
from benchmarks.odds import BREAKOUT, PERIOD

MOST = 3
BRACKET: Fields = {"stop_loss": 20, "take_profit": 40}
CARDS = {
    "The gap fade, daily": {"strategy": short("gap > 50", stop_loss=20, exit_target="prev(close)")},
    "A bracket on every open, daily": {"strategy": long("true", **BRACKET)},
    "The opening-range breakout, 5m": BREAKOUT,
    "A cross held overnight, 5m": {
        "timeframe": "5m",
        "strategy": long("crossover(ema(close, 9), ema(close, 21))", **BRACKET),
    },
}


def main() -> None:
    context = ToolContext(demo_market())
    for name, request in CARDS.items():
        card = partial(run_tool, "run_backtest", request | PERIOD, context)
        readings, priced = len(card().details()["readings"]), best_time(card)
        with patch("barb.tools.cards.statement.rerun", return_value=[]):
            plain = best_time(card)
        print(
            f"{name:<34}{readings} readings {priced * 1e3:6.1f} ms, "
            f"{priced / plain:.1f} times the card without (at most {MOST})"
        )


if __name__ == "__main__":
    main()
