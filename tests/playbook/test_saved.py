"""`--saved NAME` is the same as typing the request out."""

import json

import pytest

from barb.market import load_market
from barb.tools import TOOLS, ToolContext, run_tool, tool_definitions
from tests.playbook.conftest import BARS, DAY_TRADE

SIZED = (*DAY_TRADE, "--contracts", "100", "--period", "2024-02:")


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("backtest", []),
        ("backtest", ["--stop-loss", "1", "--period", "2024-03"]),
        ("stress", []),
        ("sweep", ["--stop-loss", "{stop}", "--param", "stop=1,2"]),
        ("challenge", ["--target", "300", "--drawdown", "300"]),
    ],
)
def test_every_tool_takes_it_with_other_flags_over_it(trader, command, more):
    trader.saves("Dip", *SIZED)
    assert trader.json(command, "--saved", "dip", *more) == trader.json(command, *SIZED, *more)


def test_it_runs_on_its_own_symbol_unless_told(trader):
    trader.imports(BARS, symbol="ZED")
    trader.saves("Dip", *DAY_TRADE, "--symbol", "ZED")
    for more, symbol in (([], "ZED"), (["--symbol", "ACME"], "ACME")):
        card = trader.json("backtest", "--saved", "Dip", *more)["card"]
        assert card["request"]["symbol"] == symbol
    in_a_chat = ToolContext(load_market("ACME"), others=load_market)
    assert run_tool("run_backtest", {"saved": "Dip"}, in_a_chat).card.request.symbol == "ZED"


def test_a_flag_goes_over_each_of_a_list_and_null_removes(trader):
    both = [{"entry": "gap > 0", "direction": d, "exit_bars": 1} for d in ("long", "short")]
    trader.saves("Both", "--request", json.dumps({"strategy": both, "period": "2024-03"}))
    words = ("--saved", "Both", "--exit-bars", "2", "--request", '{"period": null}')
    request = trader.json("backtest", *words)["card"]["request"]
    assert request["input"] == {"strategy": [one | {"exit_bars": 2} for one in both]}


def test_compare_takes_several_each_with_its_own_terms(trader):
    trader.saves("Dip", *SIZED)
    trader.saves("Up", "long", "up", "--map", "up=green", "--exit-bars", "2")
    for more in ([], ["--period", "2024-05"]):
        compared = trader.json("compare", "--saved", "Dip", "--saved", "Up", *more)["strategies"]
        assert {each["name"]: each["metrics"] for each in compared} == {
            name: trader.json("backtest", "--saved", name, *more)["metrics"]
            for name in ("Dip", "Up")
        }
    trader.saves("Down", "long", "up", "--map", "up=red")
    assert "different meanings" in trader.run("compare", "--saved", "Up", "--saved", "Down").err


def test_the_variants_behind_it_are_not_forgotten(trader):
    trader.saves("Dip")
    trader.edits("Dip", '"variants_tried": 1', '"variants_tried": 40')
    assert "'Dip' was the pick of 40 variants" in trader.run("stress", "--saved", "Dip").out


def test_a_wrong_name_gets_a_near_one(trader):
    trader.saves("Gap fade")
    assert "Did you mean 'Gap fade'?" in trader.run("stress", "--saved", "gapfade").err


def test_claude_may_name_one_wherever_a_strategy_goes():
    for definition in tool_definitions():
        schema, fields = definition["input_schema"], TOOLS[definition["name"]].request.model_fields
        assert ("saved" in schema["properties"]) == bool(
            {"strategy", "strategies", "weight"} & set(fields)
        )
        assert not {"strategy", "strategies"} & set(schema.get("required", []))
