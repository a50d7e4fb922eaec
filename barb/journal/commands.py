"""`barb trades`, defined once for the command line and for the app. Each returns its report."""

from pathlib import Path
from typing import Any

import click

from barb.data.commands import DataContext, date_order_option, decimal_option, files_argument
from barb.data.importing.options import TradeOptions
from barb.errors import BarbError
from barb.folders import write_whole


@click.command("import")
@files_argument
@click.option(
    "--tz",
    metavar="ZONE",
    help="The zone of times that carry none, such as America/Chicago. [default: as the bars show]",
)
@click.option("--account", metavar="NAME", help="The account, in place of the file's own.")
@click.option("--symbol", help="What was traded, for a TradingView strategy's list.")
@date_order_option
@decimal_option
@click.pass_obj
def import_command(context: DataContext, /, files: tuple[str, ...], **options: Any) -> str:
    """Import a platform's export, or a plain CSV of fills."""
    from barb.journal.importing import import_files  # here, so that --help needn't wait for pandas

    return import_files(context.store, files, TradeOptions(**options), context.progress)


@click.command("list")
@click.pass_obj
def list_command(context: DataContext) -> str:
    """Show the stored accounts and files."""
    from barb.journal.importing import listing

    return listing(context.settings)


@click.command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
def export_command(file: Path | None) -> str:
    """Print every fill as a plain CSV, or write that to a new FILE."""
    from barb.journal.importing import as_csv

    if file is None:
        return as_csv()
    if file.exists():
        raise BarbError(f"{file} exists already. Name a new file.")
    try:
        write_whole(file, as_csv().encode(), private=True)
    except OSError as error:
        raise BarbError(f"Can't write {file}: {error.strerror or error}.") from None
    return f"Wrote {file}."


@click.command("remove")
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help="Remove every trade.")
@click.option("--undo", is_flag=True, help="Bring back the trades that were removed last.")
def remove_command(name: str | None, everything: bool, undo: bool) -> str:
    """Remove the trades of an imported file or of an account."""
    from barb.journal.importing import remove, restore

    if (name is not None) + everything + undo != 1:
        raise click.UsageError("Give the NAME of a file or an account, or --all, or --undo.")
    return restore() if undo else remove(name)


COMMANDS = {
    "import": import_command,
    "list": list_command,
    "export": export_command,
    "remove": remove_command,
}
