"""Opens the installed app without a terminal, runs an example, and expects a drawn card."""

import asyncio
from pathlib import Path

import barb
from barb.backend import LocalBackend
from barb.folders import config_folder
from barb_tui.app import BarbApp
from barb_tui.launch import Launch
from barb_tui.preferences import Preferences
from barb_tui.terminal import Terminal

PATIENCE_SECONDS = 300


async def wait_to_see(app: BarbApp, text: str) -> None:
    while text not in app.export_screenshot():
        await asyncio.sleep(0.2)


async def main() -> None:
    package = Path(barb.__file__).parent
    assert "site-packages" in package.parts, f"{package} is not an installed copy"
    assert (package / "assistant/prompt.md").exists()
    preferences = Preferences(config_folder() / "preferences.json")
    app = BarbApp(LocalBackend, preferences, Launch(), Terminal())
    async with asyncio.timeout(PATIENCE_SECONDS), app.run_test(size=(100, 40)) as pilot:
        await wait_to_see(app, "weekday")
        await pilot.press("1")
        await wait_to_see(app, "Drawdown")
    print("The installed app drew a card.")


if __name__ == "__main__":
    asyncio.run(main())
