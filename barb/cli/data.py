"""`barb data` and `barb trades`: bring them in, see what is stored, take it out again."""

import shutil
import sys
import textwrap
from dataclasses import replace
from functools import partial

import click

from barb.cli.progress import ProgressLine
from barb.contract.text import printable
from barb.data.commands import COMMANDS, DataContext
from barb.data.import_log import aligned
from barb.errors import BarbError
from barb.journal.commands import COMMANDS as TRADE_COMMANDS
from barb.settings import load_settings


@click.pass_context
def _begin(context: click.Context) -> None:
    progress = ProgressLine()

    def confirm(question: str) -> bool:
        progress.close()
        return click.confirm(question, err=True)

    def ask_for_key() -> str:
        progress.close()
        return str(click.prompt("Your Databento key", hide_input=True, err=True))

    context.obj = DataContext(load_settings(), progress)
    if sys.stdin and sys.stdin.isatty():
        context.obj = replace(context.obj, confirm=confirm, ask_for_key=ask_for_key)
    context.meta["stop progress"] = context.call_on_close(progress.close)


@click.pass_context
def _print_report(context: click.Context, report: str | None) -> None:
    context.meta["stop progress"]()
    for line in printable(report or "").splitlines():
        if line.startswith(" ") and sys.stdout.isatty():
            width = shutil.get_terminal_size().columns
            line = textwrap.fill(line, width, subsequent_indent=" " * 14, break_on_hyphens=False)
        click.echo(line)
    if context.obj.failures:
        context.exit(1)


_group = partial(click.Group, callback=_begin, result_callback=_print_report)
data = _group("data", {**COMMANDS}, help="Import, download, list, export and remove bars.")
trades = _group("trades", TRADE_COMMANDS, help="Import, list, export and remove your own trades.")


@data.command("list")
@click.pass_obj
def list_command(context: DataContext) -> str:
    """Show what is stored."""
    store = context.store
    rows, problems = [("Symbol", "Size", "Bars", "From", "To", "Profile", "Source")], []
    for symbol in store.symbols():
        try:
            description = store.describe(symbol)
        except BarbError as error:
            problems.append(str(error))
            continue
        instrument = description.instrument
        for extent in description.extents:
            more = f" and {len(extent.sources) - 1} more" if extent.sources[1:] else ""
            source = "synthetic" if instrument.synthetic else "".join(extent.sources[-1:]) + more
            days = str(extent.first_day), str(extent.last_day)
            size, count = str(extent.size), f"{extent.bars:,}"
            rows.append((symbol, size, count, *days, instrument.profile, source))
    return "\n".join([aligned(rows, "<<><<<<"), *problems])


@data.command("export")
@click.argument("symbol")
@click.option(
    "--interval", metavar="SIZE", help="Which of the stored bar sizes. [default: the finest]"
)
@click.pass_obj
def export_command(context: DataContext, symbol: str, interval: str | None) -> None:
    """Print a symbol's bars as CSV, shifted by its stored rolls."""
    from barb.data.export import write_csv

    market = context.store.load(symbol, estimate_rolls=False)
    histories = {str(history.bars.size): history for history in market.histories}
    size = {None: next(iter(histories)), "1d": "daily"}.get(interval, interval)
    stored = f"{market.instrument.symbol} has {' and '.join(histories)} bars"
    if size not in histories:
        raise BarbError(f"{stored}, but no {interval} bars.")
    if interval is None and len(histories) > 1:
        click.echo(f"{stored}. These are the {size} bars; --interval picks others.", err=True)
    write_csv(histories[size].bars, sys.stdout.buffer)
