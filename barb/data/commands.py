"""`import` and `fetch`, defined once for the command line and for the app.

Each returns its report. Their work is imported late, so that `--help` stays quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import click

from barb.data.events_command import events_command
from barb.data.import_log import Progress
from barb.data.importing.options import DateOrder, DecimalMark, ReadOptions, Stamp
from barb.errors import BarbError
from barb.settings import Profile, Settings


@dataclass(frozen=True)
class DataContext:
    settings: Settings
    progress: Progress


def _choice(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


_replace_option = click.option(
    "--replace", is_flag=True, help="Overwrite stored bars that disagree with the new ones."
)


@click.command("import")
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False)
)
@click.option("--symbol", required=True, help="The name to store the bars under, such as NQ.")
@click.option(
    "--tz",
    metavar="ZONE",
    help="The zone of times that carry none: UTC, Europe/Berlin, UTC+2, America/New_York+7. "
    "[default: the instrument's]",
)
@click.option(
    "--stamp", type=_choice(Stamp), help="Which end of a bar its time marks. [default: open]"
)
@click.option("--date-order", type=_choice(DateOrder), help="For dates such as 01/02/2024.")
@click.option("--decimal", type=_choice(DecimalMark), help="For numbers such as 1,234.")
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
    context: DataContext,
    /,
    files: tuple[str, ...],
    symbol: str,
    profile: Profile | None,
    replace: bool,
    **reading: Any,
) -> str:
    """Import bars from CSV or Parquet files, compressed or not."""
    from barb.data.importing.importer import import_files
    from barb.market.store import Store

    return import_files(
        Store(context.settings),
        files,
        symbol,
        ReadOptions(**reading),
        profile=profile,
        replace=replace,
        progress=context.progress,
    )


@click.command("fetch")
@click.argument("ticker")
@click.option(
    "--interval",
    type=click.Choice(["1m", "5m", "1h", "1d"]),
    help="The bar size. [default: 1d from Yahoo, 1m from Binance]",
)
@click.option(
    "--source",
    type=click.Choice(["yahoo", "binance"], case_sensitive=False),
    default="yahoo",
    show_default=True,
    help="Yahoo has stocks, futures and currencies; Binance has years of crypto minutes.",
)
@click.option("--symbol", help="The name to store the bars under. [default: from the ticker]")
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m", "%Y"]),
    metavar="DATE",
    help="Where to start: 2021, 2021-06 or 2021-06-15. [default: after the stored bars]",
)
@_replace_option
@click.pass_obj
def fetch_command(context: DataContext, /, ticker: str, **options: Any) -> str:
    """Download bars from Yahoo Finance or Binance.

    TICKER is the service's own: AAPL, NQ=F, EURUSD=X, BTCUSDT. Run it again to add what is new.
    """
    from barb.data.downloads.fetch import fetch
    from barb.market.store import Store

    return fetch(Store(context.settings), ticker, progress=context.progress, **options)


COMMANDS = {"import": import_command, "fetch": fetch_command, "events": events_command}


def run_data_command(
    words: Sequence[str], settings: Settings, progress: Progress | None = None
) -> str:
    """Run `import ...` or `fetch ...`, and return its report or its help. Raises BarbError."""
    name = words[0] if words else ""
    if name not in COMMANDS:
        raise BarbError(f"A data command starts with {' or '.join(COMMANDS)}.")
    command = COMMANDS[name]
    if "--help" in words:
        return command.get_help(click.Context(command, info_name=name))
    context = DataContext(settings, progress or (lambda done, total: None))
    try:
        with command.make_context(name, list(words[1:]), obj=context) as parsed:
            return str(command.invoke(parsed))
    except click.ClickException as error:
        raise BarbError(error.format_message()) from None
