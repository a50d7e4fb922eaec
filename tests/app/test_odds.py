"""A challenge and a sweep's variants, from cards of the real tools on the synthetic DEMO market."""

from barb.backend import LocalBackend
from harness.user import using

FADE = 'short "gap > 20" --flat-at close --period 2024'


async def to_last_card(user):
    await user.press("tab")
    await user.until(lambda: user.transcript.has_focus_within)


async def test_p_asks_for_the_rules_and_remembers_them_in_the_next_run():
    for typed in ([*"3000", "down", *"2k"], []):
        async with using(LocalBackend()) as user:
            await user.send(f"/backtest {FADE} --stop-loss 20")
            await to_last_card(user)
            await user.press("p")
            await user.sees("drawdown")
            await user.press(*typed, "enter")
            await user.sees("would it pass?")
            backtest, challenge = (card["request"]["input"] for card in user.app.session.cards())
            assert challenge == backtest | {"rules": {"target": 3000, "drawdown": "2k"}}


async def test_enter_on_a_variant_runs_it_as_a_backtest():
    async with using(LocalBackend()) as user:
        await user.send(f'/sweep {FADE} --stop-loss "{{s}}" --param s=10,20,30 --walk-forward 2')
        await to_last_card(user)
        await user.press("t")
        await user.sees("backtest it")
        await user.press("enter")
        await user.until(lambda: len(user.app.session.cards()) == 2)
        sweep, backtest = user.app.session.cards()
    parts, variants = (block["rows"] for block in sweep["blocks"] if block["type"] == "table")
    [variant] = [row for row in variants if row["s"] == parts[0]["s"]]
    assert backtest["subject"] == f"s={variant['s']}"
    assert backtest["blocks"][0]["items"][3]["number"] == variant["total_pnl"]
