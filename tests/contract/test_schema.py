import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from barb.tools import TOOLS, run_tool
from barb.tools.base import ToolContext
from scripts.contract_schema import contract_schema
from tests.contract.validating import problems

PUBLISHED = Path(__file__).parents[2] / "docs" / "contract.schema.json"
TABLE = {"type": "table", "columns": ["a"], "rows": [{"a": None}]}


def test_the_published_schema_is_current():
    Draft202012Validator.check_schema(contract_schema())
    advice = "python -m scripts.contract_schema > docs/contract.schema.json"
    assert json.loads(PUBLISHED.read_text()) == contract_schema(), advice


def test_the_web_backends_cards_validate(shared):
    cards = {path.name: json.loads(path.read_text()) for path in shared.glob("cards/*.json")}
    assert cards
    assert {name: problems("Card", card) for name, card in cards.items()} == {n: [] for n in cards}


def test_every_kind_of_card_we_make_validates(demo):
    calls = [(name, example) for name, tool in TOOLS.items() for example in tool.examples.values()]
    calls += [
        ("run_backtest", {"strategy": {"entry": "gap > 1e9", "direction": "long"}}),
        ("run_query", {"query": {"map": {"nothing": "1 / 0"}, "limit": 3}}),
        ("run_query", {"query": {"where": "gap > 1e9", "select": ["mean(gap)", "count()"]}}),
    ]
    kinds = set()
    for name, tool_input in calls:
        card = run_tool(name, tool_input, ToolContext(demo)).card.to_json()
        json.dumps(card, allow_nan=False)
        for block in card["blocks"]:
            kinds.add(block["type"])
            for rows in block.keys() & {"rows", "data"}:
                del block[rows][20:]  # the validator is slow, and rows are alike
        assert problems("Card", card) == []
    blocks = contract_schema()["$defs"]["Card"]["properties"]["blocks"]["items"]
    assert kinds == set(blocks["discriminator"]["mapping"])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("Card", {"title": "", "blocks": [{**TABLE, "later": 1}], "later": 1}),
        ("Event", {"event": "data_block", "data": {"title": "", "blocks": []}}),
        ("Event", {"event": "error", "data": {"error": "No."}}),
        ("Usage", {"total_cost": 0.5}),
    ],
)
def test_optional_keys_may_be_added_or_left_out(kind, value):
    assert problems(kind, value) == []


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("Card", {"blocks": []}),
        ("Card", {"title": "", "blocks": [{"columns": ["a"], "rows": []}]}),
        ("Card", {"title": "", "blocks": [{**TABLE, "rows": [{"a": [1]}]}]}),
        ("Metric", {"label": "Trades", "value": 71}),
        ("Series", {"key": "equity", "label": "Equity"}),
        ("Event", {"event": "text_delta", "data": {"title": "Wrong event"}}),
        ("Event", {"event": "tool_end", "data": {"tool_name": "run_query", "duration_ms": 1}}),
        ("Event", {"event": "done", "data": {"answer": ""}}),
    ],
)
def test_the_wire_form_must_carry_its_keys(kind, value):
    assert problems(kind, value)
