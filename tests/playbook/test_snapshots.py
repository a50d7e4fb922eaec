"""The playbook's screen and a strategy's card, on synthetic bars."""

import pytest

from barb.backend import LocalBackend
from barb.market import load_market
from barb.tools import ToolContext
from barb.tools.playbook import files, record
from barb_tui.themes import THEMES
from harness.user import User, app_on
from tests.playbook.conftest import BARS

STRATEGIES = {
    "Synthetic dip": {"entry": "red", "direction": "long", "exit_bars": 1},
    "Synthetic breakout": {
        **{"entry": "true", "direction": "long", "entry_stop": "prev(high)"},
        **{"stop_loss": 2, "exit_bars": 1},
    },
    "Synthetic swing": {"entry": "red", "direction": "short", "stop_loss": 6, "take_profit": 6},
}


@pytest.fixture
def shows(trader, snap_compare):
    market = ToolContext(load_market("ACME"))
    for name, strategy in STRATEGIES.items():
        record.save(name, {"strategy": strategy | {"contracts": 100}}, market)
    (files.folder() / "Torn.json").write_text("{")
    trader.imports(BARS["2024-07":"2024-10-18"])
    trader.at("2024-10-19 12:00")

    def compare(keys, size, theme="dark"):
        async def play(pilot):
            user = User(pilot)
            pilot.app.theme = THEMES[theme].name
            await user.idle()
            for key in ("ctrl+l", *keys):
                await user.press(key)
                await user.idle()

        return snap_compare(app_on(LocalBackend()), terminal_size=size, run_before=play)

    return compare


@pytest.mark.parametrize("theme", ["dark", "light"])
@pytest.mark.parametrize("size", [(80, 24), (140, 45)], ids=["80x24", "140x45"])
@pytest.mark.parametrize("keys", [[], ["down", "enter"]], ids=["list", "card"])
def test_screen(shows, keys, size, theme):
    assert shows(keys, size, theme)


def test_together(shows):
    assert shows(["end"], (80, 24))
