"""`barb query`, `barb backtest` and the other tools as commands."""

import json
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

from barb.cli.arguments import command_line, parameters, tool_input
from barb.cli.printing import print_card
from barb.cli.progress import ProgressLine
from barb.contract.backend import ToolSchema
from barb.contract.cards import CardRequest
from barb.contract.text import spreadsheet_cell
from barb.errors import BarbError
from barb.folders import write_whole
from barb.market import Market
from barb.market.instruments import DEMO
from barb.market.store import Store
from barb.settings import load_settings
from barb.tools import ToolContext
from barb.tools.playbook import files, record
from barb.tools.registry import call_tool, schema_of, tool_for, without_account_names

_OUTPUT_FORMATS = (".csv", ".parquet")


def tool_command(command: str, on_trades: bool = False) -> click.Command:
    tool = schema_of(tool_for(command)).on_trades(on_trades)
    example = None if on_trades else _example(tool)

    @click.command(command, params=parameters(tool), help=tool.summary, epilog=example)
    @click.option("--json", "as_json", is_flag=True, help="Print the card and the result as JSON.")
    @click.option(
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Also write every row to this .csv or .parquet file.",
    )
    def run(as_json: bool, output: Path | None, **given: Any) -> None:
        name, overwrite = given.pop("save", None), given.pop("replace", False)
        if name is not None:
            files.free_name(name, replace=overwrite)
        if output and output.suffix.lower() not in _OUTPUT_FORMATS:
            raise click.UsageError(f"--output must end in {' or '.join(_OUTPUT_FORMATS)}.")
        if output and not output.absolute().parent.is_dir():
            raise click.UsageError(f"Can't write {output}: there is no folder {output.parent}.")
        request = tool_input(tool, given)
        store = Store(load_settings())
        origin = files.read(saved) if isinstance(saved := request.get("saved"), str) else None
        if origin:
            request.setdefault("symbol", origin.symbol)
        if tool.symbol_picks == "bars":
            market = store.load(str(request.get("symbol") or _first_symbol(store)))
        else:
            market = _any_market(store)
        with closing(ProgressLine()) as progress:
            context = ToolContext(market, progress=progress, others=store.load, store=store)
            result = call_tool(tool_for(command), without_account_names(request), context)
        kept = None
        if name is not None and (ran := result.card.request):
            context = replace(context, market=context.market_of(ran.symbol), progress=None)
            kept = record.save(name, ran.input, context, origin=origin, replace=overwrite)
        if output:
            _save(result.all_rows(), output)
        if as_json:
            shown = {"model_response": result.model_response, "card": result.card.to_json()}
            click.echo(json.dumps(shown | result.details(), allow_nan=False))
        else:
            print_card(result.card)
        if kept:
            click.echo(f"{kept} See it with `barb playbook`.", err=as_json)

    if tool.can_keep:
        run.params += [
            click.Option(["--save"], metavar="NAME", help="Keep it in the playbook."),
            click.Option(["--replace"], is_flag=True, help="Let --save write over that name."),
        ]
    return run


def _example(tool: ToolSchema) -> str | None:
    """The first that Claude is shown, as a command."""
    for question, example in tool_for(tool.command).examples.items():
        given = {name: value for name, value in example.items() if name != "title"}
        request = CardRequest(tool=tool.name, symbol=DEMO, input=given, data_revision="")
        return f"\b\nExample: {question}\n  {command_line(tool, request)}"
    return None


def _first_symbol(store: Store) -> str:
    """It is named where there is a choice, since each import may change it."""
    first, *others = store.symbols()
    if len(others) > 1:  # DEMO is always among them
        click.echo(f"Using {first}, the first of your symbols. --symbol takes another.", err=True)
    return first


def _any_market(store: Store) -> Market:
    """The first market that loads. It is for a tool that chooses its own bars."""
    *own, demo = store.symbols()
    for symbol in own:
        with suppress(BarbError):
            return store.load(symbol)
    return store.load(demo)


def _save(rows: pd.DataFrame, path: Path) -> None:
    try:
        write_whole(path, _as_file(rows, path.suffix.lower()))
    except OSError as error:
        raise BarbError(f"Can't write {path}: {error.strerror or error}.") from None


def _as_file(rows: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".parquet":
        return rows.to_parquet(index=False)
    texts = rows.select_dtypes(exclude=["number", "bool"]).columns
    inert = rows.assign(**{name: rows[name].map(spreadsheet_cell) for name in texts})
    inert = inert.rename(columns=lambda name: str(spreadsheet_cell(name)))
    return inert.to_csv(index=False).encode()
