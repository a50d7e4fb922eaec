"""The one way to call a tool, and the tools as models and forms see them."""

import json
from collections import UserDict
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import pandas as pd

from barb.amounts import currency_signs
from barb.backtest import Strategy, run_backtest
from barb.catalog import TOOL_SUMMARIES
from barb.contract.backend import FunctionInfo, ToolSchema
from barb.contract.cards import CardRequest
from barb.errors import BarbError, did_you_mean, in_field
from barb.expressions.functions import entries
from barb.market import Market
from barb.query import execute
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.playbook.saved import with_saved_field, written_out
from barb.tools.schemas import brief_schema, fields_of, input_schema

_SYMBOL = {"type": "string", "description": "Another stored symbol."}


def tool_for(command: str) -> Tool:
    """It imports no other tool, so that a command starts sooner."""
    tool: Tool = import_module(f"barb.tools.{command}.tool").TOOL
    return tool


class _Tools(UserDict[str, Tool]):
    """By name. They are imported when the first is asked for."""

    def __init__(self) -> None:
        pass

    @cached_property
    def data(self) -> dict[str, Tool]:  # type: ignore[override]
        return {tool.name: tool for tool in map(tool_for, TOOL_SUMMARIES)}


TOOLS = _Tools()


def run_tool(name: str, tool_input: Mapping[str, Any], context: ToolContext) -> ToolResult:
    """Raises BarbError for bad input, and Cancelled if the context's flag stopped the work.

    A `symbol` in any tool's input runs it on those bars, in place of the context's.
    """
    if name not in TOOLS:
        raise BarbError(f"There is no tool '{name}'.{did_you_mean(name, TOOLS)}")
    return call_tool(TOOLS[name], tool_input, context)


def call_tool(tool: Tool, tool_input: Mapping[str, Any], context: ToolContext) -> ToolResult:
    name = tool.name
    if not isinstance(tool_input, Mapping):
        tool.request.parse(tool_input)  # which says what is wrong
    tool = tool.given(tool_input)
    given, notes = written_out(tool, tool_input, context)
    symbol = None if "symbol" in tool.request.model_fields else given.pop("symbol", None)
    if tool.of_trades and not given.get("trades"):
        given.pop("trades", None)
    with in_field("symbol"):
        market = context.market_of(symbol if tool.takes_symbol else None)
    request = tool.request.parse(given)
    others: dict[str, Market] = {}  # each is read once, so the whole run sees one revision

    def other(symbol: str) -> Market:
        return others.get(symbol) or others.setdefault(symbol, context.others(symbol))

    own = replace(context, market=market, others=other, currency_signs=currency_signs(given))
    result: ToolResult = tool.run(request, own)
    if not tool.on_one_market:
        return result
    name, given = result.stands_for or (name, given)
    result.notes += notes
    result.request = CardRequest(
        tool=name,
        symbol=market.instrument.symbol,
        input=given,
        data_revision=market.revision,
        other_revisions={symbol: read.revision for symbol, read in others.items()} or None,
    )
    if market is not context.market:
        result.subject = f"{market.instrument.symbol}: {result.subject}"
    return result


def row_input(name: str, given: Mapping[str, Any], row: Mapping[str, Any]) -> dict[str, Any]:
    """The input that a row of the tool's card stands for."""
    if name not in TOOLS or (make := TOOLS[name].row_input) is None:
        raise BarbError(f"The rows of '{name}' have no action.")
    try:
        return make(given, row)
    except KeyError as missing:
        raise BarbError(f"The row has no value for {missing}.") from None


def tool_definitions(*, each_alone: bool = False) -> list[dict[str, Any]]:
    """The tools as the Messages API takes them. They are not strict, which would forbid `map`.

    With `each_alone` none leans on another, for a client that loads them one at a time.
    """
    backtest = TOOLS["run_backtest"]  # the others' schemas point to its fields
    said = fields_of(backtest.request, backtest.name)
    definitions = []
    for tool in TOOLS.values():
        stands_alone = each_alone or tool.command in ("query", "backtest")
        schema = brief_schema(tool.request, None if stands_alone else said)
        if tool.on_one_market and tool.takes_symbol:
            schema["properties"]["symbol"] = _SYMBOL
        about, fields = [tool.summary, tool.guidance], schema["properties"]
        if each_alone and tool is not backtest and fields.keys() & {"strategy", "strategies"}:
            about.append(backtest.guidance)
        if not stands_alone and any("description" not in field for field in fields.values()):
            about.append(f"Fields with no description are as in {backtest.name}.")
        schema = with_saved_field(tool, schema, for_model=True, described=stands_alone)
        schema = _with_trades(tool, schema, "where", "account")
        examples = (f"{ask}\n{json.dumps(example)}" for ask, example in tool.examples.items())
        description = "\n\n".join([" ".join(about), *examples])
        definitions.append({"name": tool.name, "description": description, "input_schema": schema})
    return definitions


def tool_schemas() -> list[ToolSchema]:
    """The tools as forms and command lines see them."""
    return [schema_of(tool) for tool in TOOLS.values()]


def schema_of(tool: Tool) -> ToolSchema:
    picks_trades = "symbol" in tool.request.model_fields
    return ToolSchema(
        name=tool.name,
        command=tool.command,
        summary=tool.summary,
        input_schema=_with_trades(tool, with_saved_field(tool, input_schema(tool.request))),
        trades_schema=input_schema(tool.of_trades[0]) if tool.of_trades else None,
        actions=list(tool.actions),
        row_action=tool.row_action,
        explains_trades=tool.explains_trades,
        remembered=tool.remembered,
        runs_bare=tool.runs_bare,
        symbol_picks="trades" if picks_trades else "bars" if tool.takes_symbol else None,
        bars_in=list(tool.bars_in),
        choices=dict(tool.choices),
    )


def _with_trades(tool: Tool, schema: dict[str, Any], *names: str) -> dict[str, Any]:
    """With `trades`, and these of the fields that go with it."""
    if tool.of_trades is None:
        return schema
    fields = brief_schema(tool.of_trades[0])["properties"]
    return schema | {
        "properties": schema["properties"] | {n: fields[n] for n in ("trades", *names)}
    }


def without_account_names(tool_input: dict[str, Any]) -> dict[str, Any]:
    """An input is shown to the model, so an account's number takes the place of its name."""
    if (name := tool_input.get("account")) is None:
        return tool_input
    from barb.journal import store  # here, since most commands read no trades

    number = store.account_number(str(name), store.read().numbers)
    return tool_input | {"account": str(number or name)}


def reference() -> list[FunctionInfo]:
    return [FunctionInfo(**asdict(entry)) for entry in entries()]


def warm_up() -> None:
    """Compile the loops, or load them from their cache, before anyone waits for them."""
    bar = {"open": 1.0, "high": 1.0, "low": 1.0, "close": 1.0, "volume": 1.0}
    # numba compiles one at a time, so the quick one that `today` needs goes first.
    hours = pd.DataFrame(bar, index=pd.date_range("2024-01-01", periods=26, freq="h"))
    execute({"map": {"level": "during('all', poc(), 1)"}}, hours)
    bars = pd.DataFrame(bar, index=pd.date_range("2024-01-01", periods=2))
    run_backtest(bars, Strategy(entry="true", direction="long"))
