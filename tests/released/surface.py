"""What a release's user docs promise to programs and scripts, as facts to record and compare.

From a checkout of a release, `PYTHONPATH=. python .../surface.py` prints that release's.
Take a name out of the record only with an upgrade step in the changelog.
"""

import inspect
import json
import re
from pathlib import Path
from types import SimpleNamespace

import click
import pandas as pd

from barb.backtest import Strategy, run_backtest
from barb.cli.arguments import parameters
from barb.cli.main import barb
from barb.errors import BarbError
from barb.market import Instrument, Market, load_market
from barb.query import execute
from barb.server.app import create_app
from barb.tools import tool_schemas
from barb_tui import main as tui
from barb_tui.commands.registry import commands_of

SCHEMA = Path(inspect.getfile(BarbError)).parents[1] / "docs" / "contract.schema.json"
# With each, how many of its arguments the docs pass by position.
CALLS = {run_backtest: 3, Strategy: 0, execute: 3, load_market: 1, Market.from_frame: 2}
CALLS |= {Instrument: 1}
LIMITS = ("minimum", "exclusiveMinimum", "minItems", "minLength", "minProperties")
LIMITS += ("maximum", "exclusiveMaximum", "maxItems", "maxLength", "maxProperties")


def surface():
    """Each name, such as `execute(df)` or `barb query --where`, with its facts."""
    found = {BarbError.__name__: {}} | result_facts()
    for function, positional in CALLS.items():
        found |= call_facts(function.__name__, function, positional)
    found |= command_facts("barb", barb) | command_facts("barb-tui", tui._command)
    for tool in tool_schemas():
        found |= {tool.name: {}} | input_facts(tool.name, tool.input_schema)
        found |= command_facts(f"/{tool.command}", click.Command("", params=parameters(tool)))
    session = SimpleNamespace(catalog=SimpleNamespace(tools=tool_schemas()))
    found |= {name: {} for name in commands_of(session)}
    for route in create_app("token").routes:
        found |= {f"{method} {route.path}": {} for method in sorted(route.methods - {"HEAD"})}
    schemas = json.loads(SCHEMA.read_text())["$defs"]
    for name in ("Card", "Event"):
        found |= {key: {} for key in contract_keys(name, schemas[name], schemas)}
    return found


def documented(found, docs):
    """Leaves out the Python arguments and attributes that the docs never name."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", docs, re.DOTALL))
    words = set(re.findall(r"\w+", code))
    return {
        name: facts
        for name, facts in found.items()
        if not (python := re.fullmatch(r"\w+\((\w+)\)|result\..*?(\w+)", name))
        or (python[1] or python[2]).removesuffix("_money") in words
    }


def breaks(released, now):
    """What would fail for someone who relied on `released`."""
    for name, facts in released.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for fact, was in facts.items():
            if not _still_holds(fact, was, now[name].get(fact)):
                yield f"{name}: {fact} was {was}, and is {now[name].get(fact)}"
    for name, facts in now.items():
        owner = facts.get("required_by")
        if owner in released and not released.get(name, {}).get("required_by"):
            yield f"{name} is newly required"


def _still_holds(fact, was, now):
    if fact == "required_by":
        return True  # a requirement may be lifted
    if fact == "accepts":
        return now is None or set(was) <= set(now)
    if fact in LIMITS:
        return now is None or (now >= was if "max" in fact.lower() else now <= was)
    return was == now


def call_facts(name, function, positional):
    found = {name: {}}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        facts = {"required_by": name} if each.default is each.empty else _default(each.default)
        if place < positional and each.kind is not each.KEYWORD_ONLY:
            found[f"{name} argument {place + 1}"] = facts
        if place >= positional or "required_by" not in facts:
            found[f"{name}({each.name})"] = facts
    return found


def result_facts():
    days = pd.bdate_range("2024-03-01", periods=5)
    bars = pd.DataFrame({"open": 10.0, "high": 12.0, "low": 9.0, "close": 11.0, "volume": 1}, days)
    sessions = {"RTH": ("09:30", "16:00")}
    result = run_backtest(bars, Strategy(entry="green", direction="long", exit_bars=1), sessions)
    parts = {"result": result, "result.metrics": result.metrics, "result.trades": result.trades[0]}
    names = [f"{name}.{key}" for name, part in parts.items() for key in dir(part) if key[0] != "_"]
    names += [f"answer[{key}]" for key in execute({"select": "count()"}, bars, sessions)]
    return {name: {} for name in names}


def contract_keys(name, schema, schemas):
    """Each key by its path and JSON type, whatever the models are called: `Card.title:string`."""
    if schema.get("$ref", "").endswith("/Card"):
        yield f"{name}:Card"
        return
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    keys = schema.get("properties", {})
    name += "".join(f"<{inner['const']}>" for inner in keys.values() if "const" in inner)
    if "type" in schema:
        yield f"{name}:{schema['type']}"
    for form in schema.get("anyOf", schema.get("oneOf", [])):
        yield from contract_keys(name, form, schemas)
    for key, inner in keys.items():
        yield from contract_keys(f"{name}.{key}", inner, schemas)
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from contract_keys(f"{name}[]", inner, schemas)


def _default(value):
    """Only plain values: another object's text may change while its meaning stays."""
    return {"default": value} if isinstance(value, str | int | float | None) else {}


def command_facts(name, command):
    found = {name: {}}
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        facts = {"required_by": name} if each.required else {}
        if isinstance(each.type, click.Choice):
            facts["accepts"] = list(each.type.choices)
        if each in arguments:
            many = {"many": True} if each.nargs == -1 else {}
            found[f"{name} argument {arguments.index(each) + 1}"] = facts | many
            continue
        facts |= {"switch": each.is_flag} | ({"many": True} if each.multiple else {})
        facts |= {} if each.is_flag else _default(each.default)
        found |= {f"{name} {flag}": facts for flag in each.opts}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            found |= command_facts(f"{name} {inner}", command.get_command(context, inner))
    return found


def input_facts(name, schema):
    """A value's forms are named by their JSON types: `run_query:object.query:object.limit`."""
    found = {}
    for form in schema.get("anyOf", [schema]):
        if "anyOf" in form:
            found |= input_facts(name, form)
            continue
        here = f"{name}:{form.get('type')}"
        found[here] = {limit: form[limit] for limit in LIMITS if limit in form}
        found[here] |= {"accepts": form["enum"]} if "enum" in form else {}
        if form.get("type") == "number":
            found.setdefault(f"{name}:integer", {})
        for key, inner in form.get("properties", {}).items():
            facts = {"required_by": here} if key in form.get("required", []) else {}
            facts |= {"default": inner["default"]} if "default" in inner else {}
            found |= {f"{here}.{key}": facts} | input_facts(f"{here}.{key}", inner)
        for inner in (form.get("items"), form.get("additionalProperties")):
            found |= input_facts(f"{here}[]", inner) if isinstance(inner, dict) else {}
    return found


if __name__ == "__main__":
    pages = [Path("README.md"), *Path("docs").glob("*.md")]
    docs = "\n".join(page.read_text() for page in pages if page.name != "architecture.md")
    promised = documented(surface(), docs)
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in promised.items())
    print("{\n" + ",\n".join(lines) + "\n}")
