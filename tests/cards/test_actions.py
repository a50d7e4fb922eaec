"""A card's keys come from what its tool declares."""

import re
from pathlib import Path

import barb_tui
from barb.contract.backend import CardAction, RowAction, ToolSchema
from barb.tools import TOOLS
from barb_tui.screens.card import CardScreen
from barb_tui.widgets.card import CardView
from tests.cards.stage import Stage, press, staged

REVIEW = ToolSchema(
    name="review",
    command="review",
    summary="A tool that the app has never heard of.",
    input_schema={},
    actions=[CardAction(key="w", label="what-if", help="Ask", kind="run", tool="run_query")],
    row_action=RowAction(label="review it", tool="review", columns=["account"]),
)
CARD = {
    "title": "Made up",
    "blocks": [{"type": "table", "columns": ["account"], "rows": [{"account": "A"}]}],
    "request": {"tool": "review", "symbol": "SYNTH", "input": {"n": 1}, "data_revision": ""},
}


async def test_a_new_tool_gets_its_keys_in_the_chat_and_full_screen(monkeypatch):
    monkeypatch.setattr(Stage, "more_tools", [REVIEW])
    async with staged(CARD) as (app, pilot):
        assert "w what-if" in app.text
        await press(pilot, "s")
        assert (app.said, app.ran) == (["That works on a backtest or review card only."], [])
        await press(pilot, "w", "enter")
        assert "enter review it" in app.text
        await press(pilot, "enter", "w")
        what_if = ("run_query", {"n": 1})
        assert app.ran == [what_if, ("review", {"account": "A"}), what_if]


async def test_real_trades_are_not_offered_to_the_playbook():
    request = CARD["request"] | {"tool": "stress_backtest", "input": {"trades": True}}
    async with staged(CARD | {"request": request}) as (app, pilot):
        assert "k keep" not in app.text
        await press(pilot, "k")
        assert app.said == ["That works on a strategy, and these are real trades."]


async def test_a_review_from_another_chat_keeps_all_its_trades():
    """Its request names the bars that happened to be loaded, and `symbol` would filter by them."""
    request = CARD["request"] | {"tool": "review_trades", "symbol": "ES", "input": {}}
    async with staged(CARD | {"request": request}) as (app, pilot):
        await press(pilot, "s")
        assert app.ran == [("stress_backtest", {"trades": True})]


def test_declared_actions_name_real_tools_and_free_keys():
    bindings = [*CardView.BINDINGS, *CardScreen.BINDINGS]
    taken = {key for binding in bindings for key in binding.key.split(",")} | {"o", "l"}
    for tool in TOOLS.values():
        keys = [action.key for action in tool.actions]
        assert len(set(keys) - taken) == len(keys)
        assert all(a.tool in TOOLS or a.kind in ("keep", "fetch") for a in tool.actions)
        assert bool(tool.row_input) == bool(tool.row_action and tool.row_action.tool in TOOLS)


def test_the_app_names_no_tool():
    source = "".join(path.read_text() for path in Path(barb_tui.__file__).parent.rglob("*.py"))
    assert re.findall(rf"[\"']({'|'.join(TOOLS)})[\"']", source) == []
    commands = "|".join(tool.command for tool in TOOLS.values() if tool.command != "playbook")
    assert re.findall(rf'(?:"/|tool_for\(")({commands})\b', source) == []
