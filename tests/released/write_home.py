"""Writes a home folder with whichever Barb is on the path. The bars and the replies are made up.

From a checkout of a release: `PYTHONPATH=.:HERE python HERE/tests/released/write_home.py FOLDER`,
where HERE is this checkout. Never edit the result.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from barb.backend import LocalBackend
from barb_tui.preferences import Preferences
from harness.scripted_api import Call, Reply, ScriptedApi

SETTINGS = """version = 1
effort = "high"
adjust_rolls = true

[instruments.NQ]
sessions = { MORNING = "09:30-12:00" }

[instruments.ACME]
profile = "stock"
name = "A made-up stock"
tick = 0.05
"""
LONG = {"entry": "prev(red)", "direction": "long", "stop_loss": 6, "take_profit": "2R"}
SHORT = {"entry": "gap > 1", "direction": "short", "exit_bars": 1, "commission": 4, "contracts": 2}
SWEEP = {"strategy": LONG | {"stop_loss": "{stop}"}, "params": {"stop": [4, 6, 8.5]}}
COMPARED = [{"name": "Both", "strategy": [LONG, SHORT]}, {"name": "Short", "strategy": SHORT}]


def made_up(times, start):
    opens = [start + step % 7 * 2 + step // 7 * 0.25 for step in range(len(times))]
    bars = pd.DataFrame({"open": opens}, times.rename("time"))
    bars["close"] = bars["open"] + [(-3, 2, 1, -1, 4)[step % 5] for step in range(len(times))]
    return bars.assign(high=bars.max(axis=1) + 1, low=bars.min(axis=1) - 1, volume=100)


def write_files():
    """June trades 50 above March, and has the greater volume from the 12th."""
    days = pd.bdate_range("2024-03-01", periods=15)
    hours = pd.DatetimeIndex([d + pd.Timedelta(hours=9.5 + h) for d in days for h in range(6)])
    march = made_up(hours, 1000).assign(symbol="NQH4")[:"2024-03-14"]
    june = made_up(hours, 1050).assign(symbol="NQM4")
    june["volume"] = [10 if time < pd.Timestamp("2024-03-12") else 500 for time in hours]
    pd.concat([march, june]).to_csv("nq.csv")
    made_up(days, 50).to_csv("acme.csv")


async def use_barb(api):
    backend = LocalBackend()
    for symbol in ("NQ", "ACME"):
        words = ["import", f"{symbol.lower()}.csv", "--symbol", symbol, "--trust-times"]
        print(await backend.run_data_command(words))
    chat = (await backend.create_conversation("NQ")).id
    api.script(
        Reply("A scripted test.", Call("run_backtest", {"strategy": LONG})),
        Reply("A scripted sweep.", Call("sweep_backtest", SWEEP)),
        Reply("A scripted verdict."),
    )
    async for _ in backend.chat(chat, "Buy after a red day?"):
        pass
    await backend.run_tool(chat, "compare_backtests", {"strategies": COMPARED, "timeframe": "1h"})
    await backend.run_tool(chat, "run_query", {"query": {"select": "mean(range)"}})
    messages = [message.model_dump(mode="json") for message in await backend.messages(chat)]
    await backend.close()
    return messages


def write(folder):
    home = folder / "home"
    home.mkdir(parents=True)
    (home / "settings.toml").write_text(SETTINGS)
    preferences = Preferences(home / "preferences.json")
    preferences.set("symbol", "NQ")
    preferences.set("theme", "light")
    preferences.add_to_history("Buy after a red day?")
    with TemporaryDirectory() as scratch, ScriptedApi() as api:
        os.chdir(scratch)
        os.environ.update(
            BARB_HOME=str(home), ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=api.KEY
        )
        write_files()
        messages = asyncio.run(use_barb(api))
    (folder / "messages.json").write_text(json.dumps(messages) + "\n")
    shutil.rmtree(home / "cache", ignore_errors=True)
    for lock in list(home.rglob("*.lock")):
        lock.unlink()


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
