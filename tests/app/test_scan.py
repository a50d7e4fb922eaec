"""A scan in the app, on made-up symbols."""

from barb.backend import LocalBackend
from harness.user import using
from tests.app.test_odds import to_last_card
from tests.bars import jumpy_walk
from tests.tools.test_scan import DAYS, stored


async def test_a_row_opens_as_a_backtest_that_keeps_its_symbol_and_account():
    stored(AAA=jumpy_walk(DAYS, 1), BBB=jumpy_walk(DAYS, 2, start=100))
    rules = "long red --exit-bars 1 --capital 50k --position 100%"
    async with using(LocalBackend()) as user:
        await user.send(f"/scan {rules} --symbols bbb")
        await to_last_card(user)
        await user.press("t")
        await user.sees("backtest it")
        await user.press("enter")
        await user.sees("BBB: Long when red")
        await user.send(f"/backtest {rules}")
        await user.send("/compare")
        await user.press("enter")
        await user.sees("did best")
        scan, opened, own, compared = user.app.session.cards()
    assert [card["request"]["symbol"] for card in (opened, own)] == ["BBB", "AAA"]
    [row] = scan["blocks"][-1]["rows"]
    [beside] = [r for r in compared["blocks"][-1]["rows"] if r["name"].startswith("BBB")]
    assert opened["title"].endswith(f"{row['total_trades']} trades")
    assert beside["return_pct"] == round(row["result"], 2)
