"""Writes a playbook, an event list and a key with release 0.1.0. The bars and the key are made up.

From a checkout of it: `PYTHONPATH=. python HERE/tests/released/write_playbook.py FOLDER`, where
HERE is this checkout and FOLDER has the home of `write_home.py`. Never edit the result.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from barb.backend import LocalBackend
from harness.scripted_api import ScriptedApi

DIP = {"entry": "prev(red)", "direction": "long", "exit_bars": 1}
# Between them they give every field of that release, in the spellings that it took.
REQUESTS = {
    "Dip": {"strategy": DIP},
    "Restarted": {"strategy": DIP | {"exit_bars": 2}},
    "Earnings": {"strategy": DIP | {"entry": "event('EARNINGS')"}},
    "Defaults": {
        **{"title": "Spelled out", "timeframe": "daily", "orders_work": "Session", "map": {}},
        **{"session": None, "group_by": "dayofweek()", "period": 2024},
        "strategy": [DIP | {"entry_at": "AUTO", "slippage": 0.0, "commission": "$0"}],
    },
    "Account": {
        **{"session": "09:30-15:30", "timeframe": "1h", "capital": "$50k", "trade_as": " /mnq"},
        **{"daily_loss_limit": "1,000", "orders_work": "ALL", "map": {"dip": "red\n", "n": 2}},
        "strategy": [
            {
                **{"entry": "dip", "direction": "Long", "stop_loss": "1.0 * n", "exit_bars": "3"},
                **{"take_profit": "3R", "risk_per_trade": "0.50 %", "commission": "0.01%"},
                **{"trailing_stop": 8, "trailing_mode": "Rolling", "breakeven_after": "1R"},
                "scale_out": [
                    {"percent": "25%", "take_profit": 2.5},
                    {"percent": 25, "exit_target": "prev(high) + 9"},
                ],
            },
            {
                **{"entry": True, "direction": "short", "entry_limit": "prev(high)"},
                **{"stop_price": "prev(high) + 5", "exit_target": "sma(close, 3) - 9"},
                **{"flat_at": "15:00", "max_trades_per_day": 1.0, "contracts": 2},
                **{"slippage": "0.25", "commission": "$1.24", "exit_when": False},
            },
            DIP | {"entry_stop": "prev(high)", "position": "10k", "entry_at": "open"},
            DIP | {"exit_when": "green", "exit_at": "close", "scale_out": []},
        ],
    },
}


def barb(*words):
    program = "from barb.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", program, *words], check=True, stdout=subprocess.DEVNULL)


def save(name, request):
    words = ["--request", json.dumps(request), "--save", name, "--replace"]
    barb("backtest", "--symbol", "NQ", *words)


async def paste(key):
    backend = LocalBackend()
    await backend.set_key(key)
    await backend.close()


def write(folder):
    with TemporaryDirectory() as scratch, ScriptedApi() as api:
        home, dates = (
            shutil.copytree(folder / "home", Path(scratch, "home")),
            Path(scratch, "e.csv"),
        )
        os.environ.update(BARB_HOME=str(home), ANTHROPIC_BASE_URL=api.url)
        os.environ.pop("ANTHROPIC_API_KEY", None)
        dates.write_text("2024-03-05\n2024-03-14\n2024-03-26\n")
        barb("data", "events", str(dates), "--name", "EARNINGS")
        save("Restarted", {"strategy": DIP})
        for name, request in REQUESTS.items():
            save(name, request)
        asyncio.run(paste(api.KEY))
        shutil.copytree(home / "playbook", folder / "home" / "playbook")
        for name in ("events.json", "credentials.json"):
            shutil.copy(home / name, folder / "home")


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
