"""Bad input gets a sentence of Barb's own, which names the field."""

import copy
import re
from contextlib import suppress

import pytest
from pydantic_core._pydantic_core import list_all_errors

from barb.contract.fields import Field, slots
from barb.errors import BarbError, FieldError
from barb.settings import Settings, load_settings
from barb.tools import TOOLS, tool_schemas
from tests.cli.running import barb

WITH_EXAMPLES = [tool for tool in tool_schemas() if TOOLS[tool.name].examples]

FADE = {"entry": "gap > 5", "direction": "short"}
# The opening words of every message that pydantic has.
THEIRS = {" ".join(each["message_template_python"].split()[:2]) for each in list_all_errors()}
THEIRS = {words for words in THEIRS if "{" not in words} | {"should ", "pydantic", "function-"}
JUNK = [True, -1, 0, 0.5, 10**400, float("inf"), float("nan"), "", "x", "\ud800", "9" * 5000]
JUNK += [[], [[]], [None], [1] * 60, {}, {"a": []}, {"a": {"b": 1}}, {1: 2}, [{"percent": []}]]


def problems_with(tool, tool_input):
    with pytest.raises(FieldError) as raised:
        TOOLS[tool].request.parse(tool_input)
    return str(raised.value)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"exit_bars": "two"}, "exit_bars: This takes a whole number, not 'two'."),
        ({"exit_bars": 1.5}, "exit_bars: This takes a whole number, not 1.5."),
        ({"exit_bars": 0}, "exit_bars: This must be 1 or more, not 0."),
        ({"exit_bars": 2e6}, "exit_bars: This must be 1,000,000 or less, not 2,000,000."),
        ({"stop_loss": [20]}, "stop_loss: This takes a number or text, not a list."),
        ({"direction": "up"}, "direction: This takes 'long' or 'short', not 'up'."),
        ({"direction": None}, "direction: This field is required. Give long or short."),
    ],
)
def test_a_field_at_fault_is_named_with_its_repair(rules, message):
    assert problems_with("run_backtest", {"strategy": FADE | rules}) == f"strategy.{message}"


@pytest.mark.parametrize(
    ("tool", "tool_input", "message"),
    [
        ("run_backtest", {"strategy": []}, "strategy: This can't be empty."),
        ("run_backtest", {"strategy": [FADE] * 9}, "strategy: Give at most 8 of these."),
        ("run_backtest", {"strategy": FADE, "title": "x" * 201}, "at most 200 characters."),
        ("run_query", {"query": {"map": {"a": []}}}, "query.map.a: This takes text, not a list."),
        ("run_query", [], "request: This takes fields with values (a JSON object), not a list."),
    ],
)
def test_so_is_a_list_or_an_object(tool, tool_input, message):
    assert problems_with(tool, tool_input).endswith(message)


def spoilt(example, schema):
    """The example with each field, at any depth, set to each piece of junk."""
    paths = {slot.path[:n] for slot in slots(Field("", schema)).values() for n in (1, 2, 3)}
    for path in sorted(paths):
        for junk in JUNK:
            owner = given = copy.deepcopy(example)
            with suppress(AttributeError, TypeError):
                for key in path[:-1]:
                    owner = owner.setdefault(key, {})
                owner[path[-1]] = junk
                yield given


def assert_in_our_words(message):
    assert not [words for words in THEIRS if words in message], message
    assert re.fullmatch(r"(?s)[\w.]+: [A-Z{'].*[.?]", message), message
    assert len(message) < 2000


@pytest.mark.parametrize("tool", WITH_EXAMPLES, ids=lambda tool: tool.command)
def test_no_junk_in_any_field_brings_out_the_librarys_words(tool):
    example, refused = next(iter(TOOLS[tool.name].examples.values())), 0
    for given in spoilt(example, tool.input_schema):
        try:
            TOOLS[tool.name].request.parse(given)
        except FieldError as error:
            assert_in_our_words(str(error))
            refused += 1
    assert refused > min(50, 4 * len(tool.input_schema["properties"]))


def test_nor_in_the_settings():
    for name in Settings.model_fields.keys() - {"version"}:
        for junk in JUNK:
            for given in ({name: junk}, {"instruments": {"X": {"tick": junk, "sessions": junk}}}):
                try:
                    Settings.parse(given)
                except FieldError as error:
                    assert_in_our_words(str(error))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("adjust_rolls = 'maybe'", "adjust_rolls: This takes true or false, not 'maybe'. Correct"),
        ("[instruments.X]\ntick = 0", "instruments.X.tick: This must be above 0, not 0. Correct"),
        ("version = 2\nnew = 1", "needs a newer Barb"),
    ],
)
def test_a_mistake_in_the_settings_file(home, text, message):
    home.mkdir()
    (home / "settings.toml").write_text(text)
    with pytest.raises(BarbError, match=re.escape(message)):
        load_settings()


def test_unknown_settings_get_one_warning_and_the_rest_apply(home, capsys):
    home.mkdir()
    text = "adjust_roll = true\n[instruments.DEMO]\npoint_value = 5\ncolour = 'teal'"
    (home / "settings.toml").write_text(text)
    ran = barb(capsys, "query", "--select", "count()", "--period", "2024-03")
    assert (ran.code, ran.err.count("Warning")) == (0, 1)
    assert "'adjust_roll' is not a setting, and is ignored. Did you mean 'adjust_rolls'?" in ran.err
    assert "'instruments.DEMO.colour'" in ran.err
    assert load_settings().instruments["DEMO"].point_value == 5
