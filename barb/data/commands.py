"""The commands that change the stored data, defined once for the command line and for the app.

Each returns its report. Their work is imported late, so that `--help` stays quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from barb.data.import_log import Progress
from barb.data.importing.options import DateOrder, DecimalMark, ImportOptions, Stamp
from barb.errors import BarbError
from barb.settings import Profile, Settings

if TYPE_CHECKING:
    from barb.market.store import Store

_DAY = click.DateTime(["%Y-%m-%d"])


@dataclass(frozen=True)
class DataContext:
    settings: Settings
    progress: Progress
    failures: list[str] = field(default_factory=list)  # of a command that did part of its work
    # Only at a terminal.
    confirm: Callable[[str], bool] | None = None
    ask_for_key: Callable[[], str] | None = None

    @property
    def store(self) -> "Store":
        from barb.market.store import Store

        return Store(self.settings)


def _choice(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


files_argument = click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False)
)
decimal_option = click.option(
    "--decimal", type=_choice(DecimalMark), help="For numbers such as 1,234."
)
date_order_option = click.option(
    "--date-order", type=_choice(DateOrder), help="For dates such as 01/02/2024."
)
_replace_option = click.option(
    "--replace", is_flag=True, help="Overwrite stored bars that disagree with the new ones."
)


@click.command("import")
@files_argument
@click.option("--symbol", help="The name to store the bars under. [default: from the file]")
@click.option(
    "--tz",
    metavar="ZONE",
    help="The zone of times that carry none: UTC, Europe/Berlin, UTC+2, America/New_York+7. "
    "[default: the instrument's]",
)
@click.option(
    "--stamp", type=_choice(Stamp), help="Which end of a bar its time marks. [default: open]"
)
@date_order_option
@decimal_option
@click.option(
    "--profile", type=_choice(Profile), help="The kind of market, which sets its hours and zone."
)
@click.option(
    "--trust-times", is_flag=True, help="Import times that contradict the market's hours."
)
@click.option("--skip-closed", is_flag=True, help="Leave out bars in the halt or at the weekend.")
@_replace_option
@click.pass_obj
def import_command(
    context: DataContext, /, files: tuple[str, ...], symbol: str | None, **options: Any
) -> str:
    """Import bars from CSV, Parquet or DBN files, compressed or not."""
    from barb.data.importing.importer import import_files

    return import_files(context.store, files, symbol, ImportOptions(**options), context.progress)


@click.command("fetch")
@click.argument("tickers", nargs=-1, metavar="TICKER...")
@click.option("--all", "everything", is_flag=True, help="Bring all that was downloaded up to date.")
@click.option(
    "--interval",
    type=click.Choice(["1m", "5m", "1h", "1d"]),
    help="The bar size. [default: 1d from Yahoo, 1m from the others]",
)
@click.option(
    "--source",
    type=click.Choice(["yahoo", "binance", "databento"], case_sensitive=False),
    default="yahoo",
    show_default=True,
    help="Yahoo has stocks, futures and currencies; Binance has years of crypto minutes; "
    "Databento sells years of futures minutes.",
)
@click.option("--symbol", help="The name to store the bars under. [default: from the ticker]")
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]),
    metavar="DATE",
    help="Where to start: 2021, 2021-06 or 2021-06-15. [default: after the stored bars]",
)
@click.option(
    "--max-cost",
    type=click.FloatRange(min=0),
    metavar="DOLLARS",
    help="Buy from Databento without asking, if it quotes no more than this.",
)
@_replace_option
@click.pass_obj
def fetch_command(
    context: DataContext, /, tickers: tuple[str, ...], everything: bool, **options: Any
) -> str:
    """Download bars from Yahoo Finance, Binance or Databento.

    A TICKER is the service's own: AAPL, NQ=F, EURUSD=X, BTCUSDT. Run it again to add what is new.
    """
    from barb.data.downloads.fetch import fetch

    if everything == bool(tickers):
        raise BarbError("Name a TICKER or several, such as AAPL NQ=F, or else pass --all.")
    if options["symbol"] and tickers[1:]:
        raise BarbError("--symbol names the bars of one ticker.")
    return fetch(context, tickers, **options)


@click.command("rolls")
@click.argument("symbol")
@click.option("--accept", is_flag=True, help="Store the likely rolls as they are now.")
@click.option(
    "--at",
    multiple=True,
    metavar="DATE[=GAP]",
    help="Store a roll: the new contract's first trading day, and its price less the old one's. "
    "[default GAP: the jump at that day's open]",
)
@click.option(
    "--clear", is_flag=True, help="Forget the stored rolls, and count likely ones as moves."
)
@click.option("--interval", metavar="SIZE", help="Which of the stored bar sizes. [default: all]")
@click.pass_obj
def rolls_command(context: DataContext, /, symbol: str, **options: Any) -> str:
    """List a future's contract rolls, or correct them."""
    from barb.data.rolls import rolls_report

    return rolls_report(context.store, symbol, **options)


@click.command("events")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--name", help="The list's name. [default: the file's event column, or its name]")
@click.option("--tz", metavar="ZONE", help="The zone of the times. [default: America/New_York]")
@date_order_option
@click.option(
    "--since", type=_DAY, metavar="DATE", help="The file has every event from this day on."
)
@click.option("--until", type=_DAY, metavar="DATE", help="The file has every event up to this day.")
@click.option("--replace", is_flag=True, help="Drop the dates that you added to this list before.")
@click.option("--remove", metavar="NAME", help="Delete the dates that you added to a list.")
def events_command(file: Path | None, remove: str | None, **options: Any) -> str:
    """Show the lists of dates for event(), or add to them from a CSV file.

    FILE has a date on each line, and may have the columns time, event and scheduled. Without it,
    --name prints one list's dates.
    """
    from barb.data import event_lists

    if remove is not None:
        if file or options["name"]:
            raise click.UsageError("--remove stands alone. To swap a list's dates, use --replace.")
        return event_lists.remove_list(remove)
    if file:
        return event_lists.add_events(file, **options)
    name = options.pop("name")
    if any(options.values()):
        raise click.UsageError("Name the FILE of dates to add.")
    return event_lists.list_dates(name) if name else event_lists.describe_lists()


@click.command("remove")
@click.argument("symbol")
@click.option("--undo", is_flag=True, help="Bring back the bars that were removed last.")
@click.option("--purge", is_flag=True, help="Delete the removed bars for good, to free the space.")
@click.pass_obj
def remove_command(context: DataContext, /, symbol: str, undo: bool, purge: bool) -> str:
    """Move a symbol's bars aside. Its conversations stay."""
    from barb.data import saving

    if undo and purge:
        raise click.UsageError("Pass --undo or --purge, not both.")
    action = saving.restore if undo else saving.purge if purge else saving.remove
    return action(context.store, symbol)


COMMANDS = {
    "import": import_command,
    "fetch": fetch_command,
    "rolls": rolls_command,
    "events": events_command,
    "remove": remove_command,
}


def run_data_command(
    words: Sequence[str],
    settings: Settings,
    progress: Progress | None = None,
    commands: Mapping[str, click.Command] = COMMANDS,
) -> str:
    """Run one of the commands, and return its report or its help. Raises BarbError."""
    name = words[0] if words else ""
    if name not in commands:
        raise BarbError(f"This command starts with {' or '.join(commands)}.")
    command = commands[name]
    if "--help" in words:
        return command.get_help(click.Context(command, info_name=name))
    context = DataContext(settings, progress or (lambda done, total: None))
    try:
        with command.make_context(name, list(words[1:]), obj=context) as parsed:
            return str(command.invoke(parsed))
    except click.ClickException as error:
        raise BarbError(error.format_message()) from None
