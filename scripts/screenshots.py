"""Remakes screenshots/: the real app and engine on DEMO. Where a model speaks, it is scripted."""

import asyncio
import os
import tempfile
from pathlib import Path

from barb.backend import LocalBackend
from barb.tools import warm_up
from harness.scripted_api import Call, Reply, ScriptedApi, tool_results
from harness.user import using
from scripts.svg_to_png import svg_to_png

FOLDER = Path(__file__).parent.parent / "screenshots"
SIZE = 110, 37

QUESTION = "Buy the open after two red days, stop 80, target 160, out by the close."
DIP = {
    "strategy": {
        "direction": "long",
        "entry": "prev(streak(red)) >= 2",
        "stop_loss": 80,
        "take_profit": 160,
        "exit_bars": 1,
    },
    "title": "Buy after two red days",
}
CHALLENGE = (
    '/challenge long "prev(streak(red)) >= 2" --stop-loss 80 --take-profit 160 --exit-bars 1'
    ' --title "Buy after two red days" --trade-as MNQ --contracts 3 --commission 1.24'
    " --target 3000 --drawdown 2000"
)


def scripted_reply(request):
    """The figures are the tool's own, so the picture stays true when the engine changes."""
    if not (results := tool_results(request)):
        return Reply(Call("run_backtest", DIP))
    lines = results[0]["content"].splitlines()
    years = next(line for line in lines if line.startswith("By year")).replace(" |", ",")
    return Reply(
        f"*Scripted reply.* {years}. Before you trust it, press **tab**, then **s** to see"
        " whether the entry beats chance."
    )


async def shoot(user, name, caption=""):
    await user.idle()
    title = " · ".join(filter(None, ["barb-tui on DEMO, a synthetic market", caption]))
    svg_to_png(user.app.export_screenshot(title=title), FOLDER / f"{name}.png")
    print(FOLDER / f"{name}.png")


async def without_a_key():
    async with using(LocalBackend(), SIZE) as user:
        await user.send(CHALLENGE)
        await shoot(user, "challenge")


async def with_a_scripted_model():
    async with using(LocalBackend(), SIZE) as user:
        await user.send(QUESTION)
        await shoot(user, "backtest", "scripted reply")
        await user.press("tab", "t", "enter")
        await shoot(user, "trade")


def main():
    FOLDER.mkdir(exist_ok=True)
    warm_up()
    for name in list(os.environ):
        if name.startswith("ANTHROPIC_") or name == "NO_COLOR":
            del os.environ[name]
    with tempfile.TemporaryDirectory() as home, ScriptedApi(fallback=scripted_reply) as api:
        os.environ |= {"BARB_HOME": home, "HOME": home}
        asyncio.run(without_a_key())
        os.environ |= {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": api.KEY}
        asyncio.run(with_a_scripted_model())


if __name__ == "__main__":
    main()
