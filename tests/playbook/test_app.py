"""The playbook in the app, on this machine and through a server."""

import asyncio

import pandas as pd
import pytest

from barb.backend import LocalBackend
from barb.server.app import create_server
from barb_tui.items import CardItem
from barb_tui.remote import RemoteBackend
from barb_tui.screens.playbook import PlaybookScreen
from harness.user import using
from tests.app.scripted import ScriptedBackend
from tests.data.test_binance import binance, fetch_at
from tests.playbook.conftest import BARS, DAY_TRADE
from tests.playbook.test_record import DAY_TRADES
from tests.server.serving import TOKEN, running

__all__ = ["binance"]

BACKTEST = "/backtest long 'prev(red)' --exit-bars 1"


@pytest.fixture
def backend(home):
    """A server's, which runs the local one behind it."""
    with running(create_server(TOKEN)) as address:
        yield RemoteBackend(address, TOKEN)


async def settled(user, *keys):
    await user.press(*keys)
    await user.idle()


async def test_s_starts_the_record_of_rules_changed_by_hand(trader, backend):
    trader.saves("Dip")
    trader.imports(BARS["2024-07":"2024-07"])
    trader.edits_request("Dip", exit_bars=2)
    async with using(backend, (80, 24)) as user:
        await settled(user, "ctrl+l")
        assert "not started" in user.screen
        await settled(user, "s")
        assert "Dip · ACME after 2024-07-31" in user.screen
        assert "not started" not in user.screen


async def test_keep_watch_edit_rename_and_delete(trader, backend):
    async with using(backend, (120, 40)) as user:
        await settled(user, "ctrl+l")
        assert "Nothing is saved yet" in user.screen
        await settled(user, "enter", "e", "n", "d", "d", "escape")
        await user.send(f"{BACKTEST} --stop-loss 1")
        await user.send(f"{BACKTEST} --title Dip")
        await settled(user, "tab", "k", "enter")
        assert trader.file("Dip")["versions"][0]["variants_tried"] == 2

        trader.imports(BARS["2024-07":])
        await settled(user, "ctrl+l")
        later = DAY_TRADES["2024-07":]
        [line] = [line for line in user.screen.splitlines() if line.startswith(" ! Dip  ")]
        assert line.split()[1:5] == ["Dip", "ACME", str(len(later)), f"{later.sum():+.2f}"]
        await settled(user, "enter", "tab", "enter")  # its card, its trades, and one's chart
        assert str(later.index[0].date()) in user.screen
        await settled(user, "escape", "escape", "n", "N", "e", "w", "enter")
        assert trader.file("New")["versions"][-1]["saved_through"] == "2024-06-28"
        await settled(user, "e", "end", *" and gap > 0", "enter")
        assert "The rules changed" in user.screen
        assert trader.file("New")["versions"][-1]["saved_through"] == "2024-12-31"
        await settled(user, "d")
        assert list(trader.folder.iterdir())
        await settled(user, "d")
        assert not list(trader.folder.iterdir())


async def test_a_name_in_use_is_asked_about_and_old_cards_stay(trader):
    trader.saves("Dip", *DAY_TRADE, "--stop-loss", "1")
    async with using(LocalBackend(), (120, 40)) as user:
        await user.send("/save Dip")
        assert "no backtest to save" in user.screen
        await user.send("/backtest --saved dip --stop-loss 2")
        await user.send("/save Dip")
        assert "already has 'Dip'" in user.screen
        await user.send("/save")
        await settled(user, *"dip", "enter")
        assert "Press Enter again" in user.screen
        assert trader.file("Dip")["request"]["strategy"]["stop_loss"] == 1
        await settled(user, "enter")
        assert trader.file("Dip")["request"]["strategy"]["stop_loss"] == 2
        trader.run("playbook", "remove", "Dip")
        await settled(user, "tab", "s")
        cards = [item.card for item in user.transcript.items if isinstance(item, CardItem)]
        assert [card["request"]["input"]["strategy"]["stop_loss"] for card in cards] == [2, 2]


async def test_one_key_brings_downloaded_bars_up_to_date(newcomer, binance, backend):
    fetch_at(binance, "2025-02-03", "--since", "2025-02-01")
    newcomer.saves("Coin", "long", "true", "--exit-bars", "1", "--timeframe", "1h")
    binance.now = pd.Timestamp("2025-02-05", tz="UTC")
    async with using(backend, (120, 40)) as user:
        await settled(user, "ctrl+l")
        assert "no day after 2025-02-02" in user.screen
        await settled(user, "u")
        await user.sees("in 48 trades")
        await settled(user, "escape")
        assert "to 2025-02-04" in user.screen.splitlines()[0]


class Slow(LocalBackend):
    """Gives each result only when the test lets it."""

    def __init__(self):
        super().__init__()
        self.turns = asyncio.Semaphore(0)

    async def watch_strategy(self, name):
        await self.turns.acquire()
        return await super().watch_strategy(name)


async def test_the_screen_appears_at_once_fills_in_and_may_be_left_midway(trader):
    for name in ("First", "Second", "Third"):
        trader.saves(name)
    (trader.folder / "Torn.json").write_text("{")
    async with using(backend := Slow()) as user:
        await user.press("ctrl+l")
        await user.sees("! Torn")
        await user.press("down", "down")
        assert "too early" not in user.screen
        for done in (1, 2):
            backend.turns.release()
            await user.until(lambda done=done: user.screen.count("too early") == done)
        await user.sees("Third · ACME after")  # the chosen one goes ahead of the rest
        await user.press("down")
        await user.sees("damaged,")  # a single word, since the path decides where lines wrap
        screen = user.app.screen
        assert isinstance(screen, PlaybookScreen)
        screen.dismiss()
        screen.dismiss()
        await user.idle()
        assert user.app.screen is user.app.chat_screen


async def test_a_backend_without_a_playbook_says_so():
    async with using(ScriptedBackend()) as user:
        await settled(user, "ctrl+l")
        assert "keeps no playbook" in user.screen
