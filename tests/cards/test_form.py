import asyncio

import pytest

from barb.contract.backend import BackendError
from barb.contract.fields import Field
from barb.errors import FieldError
from barb.tools import TOOLS, run_tool, tool_schemas
from barb.tools.base import ToolContext
from barb_tui.screens.form import RequestForm
from barb_tui.screens.form_fields import FormRecord, line_at, lines_in
from harness.user import PATIENCE_SECONDS
from tests.cards import samples
from tests.cards.stage import BACKTEST, click_on, press, settle, staged

SCHEMAS = {tool.name: Field("", tool.input_schema) for tool in tool_schemas()}
EXAMPLES = [(name, example) for name, tool in TOOLS.items() for example in tool.examples.values()]
LONG = {"entry": "gap < 0", "direction": "long"}
NAMED = {"name": "a", "strategy": LONG}
AWKWARD = [
    ("run_backtest", {"strategy": [LONG]}),
    ("run_backtest", {"strategy": [LONG, LONG | {"stop_loss": "2%", "slippage": 0}]}),
    ("run_query", {"query": {}}),
    (
        "run_query",
        {"query": {"select": ["mean(gap)"], "columns": ["date"], "group_by": ["a", "b"]}},
    ),
    ("run_query", {"query": {"select": {"up days": "pct(close >= open)"}}}),
    ("run_query", {"query": {"steps": [{"map": {"a": "time() == ';'", "b": "5"}}, {"limit": 5}]}}),
    (
        "sweep_backtest",
        {"strategy": LONG, "params": {"a": ["sma(close, 5)", "1,2", "3"], "b": [1]}},
    ),
]


@pytest.mark.parametrize(("tool", "tool_input"), EXAMPLES + AWKWARD)
def test_a_request_survives_every_field_being_edited(tool, tool_input):
    form = FormRecord(SCHEMAS[tool], tool_input)
    for _, field in lines_in(form):
        field.text += " "
    assert form.value() == tool_input


def test_what_the_form_does_not_understand_passes_through_untouched():
    odd = {
        "strategy": LONG | {"stop_loss": "20", "new": {"a": [None]}},
        "period": None,
        "title": "a\nb",
    }
    assert FormRecord(SCHEMAS["run_backtest"], odd).value() == odd


@pytest.mark.parametrize(
    ("tool", "path", "text", "value"),
    [
        ("run_backtest", "period", "2024", "2024"),
        ("run_backtest", "strategy.stop_loss", "20.5", 20.5),
        ("run_backtest", "strategy.stop_loss", "2 * atr(14)", "2 * atr(14)"),
        ("run_backtest", "strategy.stop_loss", "NaN", "NaN"),
        (
            "run_query",
            "query.map",
            "r = high - low; up = r == 1",
            {"r": "high - low", "up": "r == 1"},
        ),
        ("run_query", "query.select", "pct(gap >= 0)", "pct(gap >= 0)"),
        ("run_query", "query.select", "count(); mean(gap)", ["count()", "mean(gap)"]),
        ("sweep_backtest", "params", "stop = 10, 2.5, 1%", {"stop": [10, 2.5, "1%"]}),
    ],
)
def test_typed_text_becomes_the_kind_of_value_that_the_field_takes(tool, path, text, value):
    field = dict(lines_in(FormRecord(SCHEMAS[tool], {})))[path]
    field.text = text
    assert field.value() == value


@pytest.mark.parametrize(("text", "problem"), [("range", "NAME=VALUE"), ("a = 1; a = 2", "twice")])
def test_text_that_stands_for_nothing_is_refused(text, problem):
    field = dict(lines_in(FormRecord(SCHEMAS["run_query"], {})))["query.map"]
    field.text = text
    with pytest.raises(ValueError, match=problem):
        field.value()


@pytest.mark.parametrize(
    ("tool", "tool_input", "name", "within"),
    [
        ("run_query", {"query": {"where": "clos > 1"}}, "where", ""),
        ("run_query", {"query": {"map": {"r": "clos"}}}, "map", "r"),
        ("run_query", {"query": {"steps": [{}, {"limit": 0}]}}, "limit", ""),
        ("run_backtest", {"strategy": LONG | {"stop_loss": "x"}}, "stop_loss", ""),
        ("run_backtest", {"strategy": [LONG | {"exit_when": "x"}]}, "exit_when", ""),
        ("run_backtest", {"strategy": LONG, "period": "1999"}, "period", ""),
        (
            "compare_backtests",
            {"strategies": [NAMED, NAMED | {"name": "b", "session": "x"}]},
            "session",
            "",
        ),
    ],
)
def test_the_tools_own_errors_find_their_fields(demo, tool, tool_input, name, within):
    with pytest.raises(FieldError) as raised:
        run_tool(tool, tool_input, ToolContext(demo))
    (blamed,) = raised.value.fields
    field, rest = line_at(FormRecord(SCHEMAS[tool], tool_input), blamed)
    assert (field.field.name, rest) == (name, within)
    assert field.text


async def test_edit_and_rerun_from_full_screen_returns_to_the_chat():
    async with staged(samples.backtest()) as (app, pilot):
        await press(pilot, "enter", "e", ["down", "down", "ctrl+u", "3", "0", "enter"])
        assert app.ran == [("run_backtest", samples.backtest(stop_loss=30)["request"]["input"])]
        assert len(app.screen_stack) == 1


async def test_errors_stand_under_their_fields_even_folded_ones():
    card = samples.backtest()
    card["request"]["input"]["strategy"] = [LONG, LONG]
    async with staged(card, size=(80, 40)) as (app, pilot):
        problems = {"strategy.1.slippage": "[b]Too much.", "strategy": "They clash."}
        app.refusal = BackendError("Bad.", problems)
        await press(pilot, "e", "enter")
        lines = [line.strip() for line in app.text.splitlines()]
        assert (
            lines.index("strategy 2") < lines.index("slippage") == lines.index("[b]Too much.") - 1
        )
        assert "strategy: They clash." in lines
        app.refusal = None
        await press(pilot, "1")
        assert "Too much" not in app.text
        await press(pilot, "enter")
        assert app.ran[0][1]["strategy"] == [LONG, LONG | {"slippage": 1}]


async def test_a_form_may_be_closed_while_it_unfolds_a_field_to_blame():
    async with staged(samples.backtest()) as (app, pilot), asyncio.timeout(PATIENCE_SECONDS):
        app.refusal = BackendError("Bad.", {"strategy.slippage": "Too much."})
        for turns in range(2, 14, 2):
            await press(pilot, "e")
            form = app.screen
            form.action_run()
            for _ in range(turns):
                await asyncio.sleep(0)
            form.dismiss()
            await settle(pilot)
        await press(pilot, "e", "enter")
        assert "Too much." in app.text


async def test_an_empty_form_can_be_filled_and_given_a_second_strategy():
    async with staged(size=(60, 40)) as (app, pilot):
        await app.push_screen(RequestForm(BACKTEST, {}))
        await settle(pilot)
        await press(pilot, ["a", "down", "l", "right"])
        await pilot.click(app.screen.query("Button").last())
        await settle(pilot)
        assert "+ add to strategy    - remove" in app.text
        await press(pilot, ["ctrl+u", "b", "enter"])
        both = [{"entry": "a", "direction": "long"}, {"entry": "b", "direction": "short"}]
        assert app.ran == [("run_backtest", {"strategy": both})]


async def opened(app, pilot, tool, tool_input):
    await app.push_screen(
        RequestForm(next(t for t in tool_schemas() if t.name == tool), tool_input)
    )
    await settle(pilot)


@pytest.mark.parametrize("tool", ["run_query", "run_backtest", "sweep_backtest"])
async def test_a_simple_request_fits_the_smallest_screen(tool):
    async with staged() as (app, pilot):
        await opened(app, pilot, tool, next(iter(TOOLS[tool].examples.values())))
        assert app.screen.query_one("Fields").max_scroll_y == 0


async def test_tab_finishes_a_name_with_its_help_in_view_and_otherwise_moves_on():
    async with staged() as (app, pilot):
        await opened(app, pilot, "run_backtest", {})
        await press(pilot, [*"close > donchian_u"])
        assert "donchian_upper(n=20)  The highest high" in app.text
        await press(pilot, ["tab", "5"])
        assert "donchian_upper(n=20)  The highest high" in app.text
        await press(pilot, [*") and gap", "tab", "s", "tab", "enter"])
        strategy = {"entry": "close > donchian_upper(5) and gap", "direction": "short"}
        assert app.ran == [("run_backtest", {"strategy": strategy})]


async def test_folded_fields_open_a_strategy_is_removed_and_unreadable_text_is_blamed():
    async with staged(size=(80, 40)) as (app, pilot):
        await app.push_screen(RequestForm(BACKTEST, {"strategy": [LONG, LONG | {"entry": "red"}]}))
        await settle(pilot)
        await click_on(pilot, "- remove")
        await click_on(pilot, "more")
        await press(pilot, ["3", "enter"])
        assert app.ran == [("run_backtest", {"strategy": [LONG | {"exit_bars": 3}]})]
        await opened(app, pilot, "run_query", {"query": {"map": {"r": "range"}}})
        await click_on(pilot, "r = range")
        await press(pilot, ["end", *"; low", "enter"])
        assert "Write each as NAME=VALUE." in app.text
        assert len(app.ran) == 1
