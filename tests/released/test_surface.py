"""What follows a release's docs keeps working: calls, flags, commands, inputs, routes."""

import json
from pathlib import Path

import click
import pytest

from tests.released.surface import breaks, call_facts, command_facts, input_facts, surface

RELEASED = json.loads((Path(__file__).parent / "0.1.0" / "surface.json").read_text())


def test_nothing_released_is_broken():
    assert list(breaks(RELEASED, surface())) == []


@pytest.mark.parametrize(
    "name",
    [
        "execute",
        "result.trades.pnl",
        "barb sweep --param",
        "/retry",
        "run_query",
        "POST /api/chat/stream",
        "Card.title:string",
    ],
)
def test_losing_any_kind_of_thing_is_noticed(name):
    now = {key: facts for key, facts in RELEASED.items() if key != name}
    assert list(breaks(RELEASED, now)) == [f"{name} is gone"]


def function(made):
    return call_facts("f", made, 2)


def command(*options):
    return command_facts("c", click.Command("c", params=list(options)))


def flag(name="--a", **settings):
    return click.Option([name], **settings)


def tool(required=(), **properties):
    return input_facts("t", {"type": "object", "properties": properties, "required": required})


FUNCTION = function(lambda a, b=1: 0)
COMMAND = command(flag(type=click.Choice("xy")))
NUMBER, TEXT = {"type": "number", "maximum": 5}, {"type": "string"}
TOOL = tool(a=NUMBER)


@pytest.mark.parametrize(
    ("released", "now", "problem"),
    [
        (FUNCTION, function(lambda a=0, b=1, c=2, *, d=3: 0), None),
        (FUNCTION, function(lambda a, x=1: 0), "f(b) is gone"),
        (FUNCTION, function(lambda a, c=2, b=1: 0), "f argument 2: default was 1, and is 2"),
        (FUNCTION, function(lambda a, *, b=1: 0), "f argument 2 is gone"),
        (FUNCTION, function(lambda a, b=2: 0), "f(b): default was 1, and is 2"),
        (FUNCTION, function(lambda a, b: 0), "f argument 2 is newly required"),
        (FUNCTION, function(lambda a, b=1, *, c: 0), "f(c) is newly required"),
        (COMMAND, command(flag(type=click.Choice("xyz"), multiple=True), flag("--b")), None),
        (COMMAND, command(flag("--b")), "c --a is gone"),
        (COMMAND, command(flag(required=True)), "c --a is newly required"),
        (COMMAND, command(flag(is_flag=True)), "c --a: switch was False, and is True"),
        (COMMAND, command(flag(type=click.Choice("x"))), "accepts was ['x', 'y'], and is ['x']"),
        (TOOL, tool(a={"anyOf": [{"type": "number"}, TEXT]}, b=TEXT), None),
        (TOOL, tool(a=TEXT), "t:object.a:number is gone"),
        (TOOL, tool(a=NUMBER | {"maximum": 4}), "maximum was 5, and is 4"),
        (TOOL, tool(["b"], a=NUMBER, b=TEXT), "t:object.b is newly required"),
    ],
)
def test_an_addition_passes_and_a_break_is_named(released, now, problem):
    found = list(breaks(released, now))
    assert any(problem in each for each in found) if problem else found == []
