"""What programs and scripts can rely on, as facts to record and compare.

From a checkout of a release, `PYTHONPATH=. python .../surface.py` prints that release's.
"""

import dataclasses
import inspect
import json
from functools import cached_property
from importlib import import_module
from types import SimpleNamespace

import click
from pydantic import BaseModel

from barb.cli.arguments import parameters
from barb.cli.main import barb
from barb.server.app import create_app
from barb.tools import TOOLS, tool_schemas
from barb_tui import main as tui
from barb_tui.commands.registry import commands_of

PACKAGES = ["barb.backtest", "barb.query", "barb.market", "barb.tools"]
MODULES = ["barb.errors", "barb.contract.cards", "barb.contract.events", "barb.contract.backend"]
LIMITS = ("minimum", "exclusiveMinimum", "minItems", "minLength", "minProperties")
LIMITS += ("maximum", "exclusiveMaximum", "maxItems", "maxLength", "maxProperties")


def surface():
    """Each name, such as `barb.query.execute(df)` or `barb query --where`, with its facts."""
    found = {}
    for name, thing in _public():
        found |= python_facts(name, thing)
    found |= command_facts("barb", barb) | command_facts("barb-tui", tui._command)
    for tool in tool_schemas():
        found |= input_facts(tool.name, tool.input_schema)
        found |= command_facts(f"/{tool.command}", click.Command("", params=parameters(tool)))
    found |= {name: {"command": tool.command} for name, tool in TOOLS.items()}
    session = SimpleNamespace(chat=SimpleNamespace(catalog=SimpleNamespace(tools=tool_schemas())))
    found |= {f"/{name}": {} for name in commands_of(session)}
    for route in create_app("token").routes:
        found |= {f"{method} {route.path}": {} for method in sorted(route.methods)}
    return found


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
    if fact in ("accepts", "bases"):
        return now is None or set(was) <= set(now)
    if fact in LIMITS:
        return now is None or (now >= was if "max" in fact.lower() else now <= was)
    return was == now


def _public():
    for module in map(import_module, PACKAGES):
        yield from ((f"{module.__name__}.{n}", getattr(module, n)) for n in module.__all__)
    for module in map(import_module, MODULES):
        for name, thing in vars(module).items():
            if name[0] != "_" and getattr(thing, "__module__", None) == module.__name__:
                yield f"{module.__name__}.{name}", thing


def python_facts(name, thing):
    if not inspect.isclass(thing):
        return {name: {}} | (_arguments(name, thing) if callable(thing) else {})
    ours = [base for base in thing.__mro__ if base.__module__ == thing.__module__]
    found = {name: {}}
    if issubclass(thing, BaseException):
        found[name] = {"bases": [base.__name__ for base in thing.__mro__]}
    if issubclass(thing, BaseModel):
        for key, field in thing.model_fields.items():
            needed = {"required_by": name} if field.is_required() else _default(field.default)
            found[f"{name}({key})"] = needed | {"key": field.alias or key}
    elif dataclasses.is_dataclass(thing) or inspect.isfunction(vars(thing).get("__init__")):
        found |= _arguments(name, thing)
    for key in (key for base in ours for key in vars(base) if key[0] != "_"):
        member = inspect.getattr_static(thing, key, None)
        if isinstance(member, property | cached_property):
            found[f"{name}.{key}"] = {}
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            found |= python_facts(f"{name}.{key}", getattr(thing, key))
    return found


def _arguments(name, function):
    found = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name[0] == "_":
            continue
        facts = {} if each.kind is each.KEYWORD_ONLY else {"place": place, "kind": each.kind.name}
        if each.default is not each.empty:
            facts |= _default(each.default)
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts["required_by"] = name
        found[f"{name}({each.name})"] = facts
    return found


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
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
