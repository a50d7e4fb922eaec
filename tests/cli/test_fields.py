"""A field of any shape works as a flag, in a form and in the tool line, with no code of its own."""

import shlex
from typing import Annotated

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ConfigDict, Field

from barb.cli.arguments import command_line, parse_arguments
from barb.contract import fields
from barb.contract.backend import ToolSchema
from barb.contract.cards import CardRequest
from barb.requests import Request
from barb.tools import tool_definitions
from barb.tools.schemas import brief_schema, input_schema
from barb_tui.chat.answer import step_for
from barb_tui.screens.form_fields import FormRecord, lines_in


class Slice(Request):
    model_config = ConfigDict(json_schema_extra={"x-shorthand": "{percent}%@{take_profit}"})
    percent: float
    take_profit: float | str | None = None
    exit_target: str | None = None


class Plan(Request):
    entry: str
    direction: str
    slices: Annotated[list[Slice], Field(max_length=4)] | None = None


class Limits(Request):
    goal: float | None = None
    period: int | None = None  # a name that the request has too
    strict: bool = False


class Rival(Request):
    name: str
    symbol: str | None = None
    strategy: Plan | list[Plan]


class MadeUp(Request):
    strategy: Plan | list[Plan] | None = None
    limits: Limits | str | None = None
    rivals: list[Rival] | None = None
    markets: list[str] | None = None
    map: dict[str, str] = {}
    period: str | None = None


TOOL = ToolSchema(name="made_up", command="x", summary="", input_schema=input_schema(MadeUp))
PLAN = {"direction": "long", "entry": "green"}
HALF = {"percent": 50, "take_profit": "1R"}
COMMAS = {"percent": 25, "exit_target": "rolling_max(high, n=5) + if(time in ['1,2'], 1, 0)"}

# flags, the input that they give, and its line
CASES = [
    (
        f'long green --slices 50%@1R --slices "percent=25,exit_target={COMMAS["exit_target"]}"',
        {"strategy": PLAN | {"slices": [HALF, COMMAS]}},
        f"long when green · slices 50% target 1R, 25% target {COMMAS['exit_target']}",
    ),
    (
        "--goal 3000 --limits-period 30 --strict true --period 2024",
        {"limits": {"goal": 3000, "period": 30, "strict": True}, "period": "2024"},
        "limits goal 3000, period 30, strict true · 2024",
    ),
    ("--limits usual", {"limits": "usual"}, "limits usual"),
    ("--markets NQ --markets ES", {"markets": ["NQ", "ES"]}, "markets NQ, ES"),
    ("--map 'a=sma(close, n=2)'", {"map": {"a": "sma(close, n=2)"}}, "a = sma(close, n=2)"),
    (
        "--rivals name=A,symbol=ES,entry=green,direction=long,slices=50%@1R,slices=50%@1R",
        {"rivals": [{"name": "A", "symbol": "ES", "strategy": PLAN | {"slices": [HALF, HALF]}}]},
        "rivals A",
    ),
]


def line_for(tool_input):
    request = CardRequest(tool=TOOL.name, symbol="NQ", input=tool_input, data_revision="")
    return shlex.split(command_line(TOOL, request))[2:-2]


def form_for(tool_input):
    return FormRecord(fields.Field("", TOOL.input_schema), tool_input)


def retyped(tool_input):
    form = form_for(tool_input)
    for _, line in lines_in(form):
        line.text += " "
    return form.value()


@pytest.mark.parametrize(("flags", "tool_input", "phrase"), CASES)
def test_a_field_works_everywhere(flags, tool_input, phrase):
    assert parse_arguments(TOOL, shlex.split(flags)) == tool_input
    MadeUp.parse(tool_input)
    assert line_for(tool_input) == shlex.split(flags)
    assert retyped(tool_input) == tool_input
    assert step_for(TOOL.name, tool_input).detail == phrase


@pytest.mark.parametrize(
    ("entry", "read"),
    [
        ("50 % @ 1R", HALF),
        ("percent = 50, take-profit = 1R,", HALF),
        ('{"percent": 50, "take_profit": "1R"}', HALF),
        ("33.3%@2 * sma(range, 5)", {"percent": 33.3, "take_profit": "2 * sma(range, 5)"}),
        ("percent=50,take_proft=1R", {"percent": 50, "take_proft": "1R"}),  # the tool will say
    ],
)
def test_an_object_may_be_typed_in_several_ways(entry, read):
    assert parse_arguments(TOOL, ["--slices", entry]) == {"strategy": {"slices": [read]}}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--slices half", "--slices: Write each as PERCENT%@TAKE_PROFIT or FIELD=VALUE"),
        ("--slices 50%@1R,25%@2R", "--slices: Give each one apart"),
        ("--slices 50%@1R,percent=25", "--slices: This gives 'percent' twice"),
        ("--limits usual --goal 5", "--goal: Give limits by its fields or as one value, not both"),
    ],
)
def test_what_would_be_lost_is_refused(flags, message):
    with pytest.raises(click.UsageError, match=message):
        parse_arguments(TOOL, flags.split())


def test_a_form_takes_a_name_or_the_fields_but_not_both():
    form = form_for({"limits": "usual"})
    lines = dict(lines_in(form))
    lines["limits.goal"].text = "5"
    with pytest.raises(ValueError, match="not both"):
        form.value()
    lines["limits"].text = ""
    assert form.value() == {"limits": {"goal": 5}}


texts = st.text("ab1 ,;=@%'\"()[{-", min_size=1, max_size=8)
slices = st.fixed_dictionaries(
    {"percent": st.integers(1, 99)}, optional={"take_profit": texts, "exit_target": texts}
)
plans = st.fixed_dictionaries(
    {"entry": texts, "direction": st.just("long")},
    optional={"slices": st.lists(slices, max_size=2)},
)


@given(
    st.fixed_dictionaries(
        {"strategy": plans},
        optional={
            "rivals": st.lists(
                st.fixed_dictionaries({"name": texts, "strategy": plans}), max_size=2
            ),
            "markets": st.lists(texts, max_size=2),
            "map": st.dictionaries(texts, texts, max_size=2),
        },
    )
)
def test_any_input_comes_back_from_its_command_line_and_its_form(tool_input):
    assert parse_arguments(TOOL, line_for(tool_input)) == tool_input
    lists = {name: tool_input[name] for name in ("markets", "map") if name in tool_input}
    assert retyped(lists) == lists


def test_the_model_is_sent_no_marks():
    assert "x-shorthand" in str(TOOL.input_schema)
    assert "'x-" not in str([brief_schema(MadeUp), tool_definitions()])
