"""`barb data events`. Its work is imported late, so that `--help` stays quick."""

from datetime import datetime
from pathlib import Path
from typing import get_args

import click

from barb.data.importing.options import DateOrder
from barb.errors import BarbError

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command("events")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--name", help="The list's name. [default: the file's event column, or its name]")
@click.option("--tz", metavar="ZONE", help="The zone of the times. [default: America/New_York]")
@click.option(
    "--date-order",
    type=click.Choice(get_args(DateOrder), case_sensitive=False),
    help="For dates such as 01/02/2024.",
)
@click.option("--since", type=_DAY, metavar="DATE", help="The file lacks no event from this day.")
@click.option("--until", type=_DAY, metavar="DATE", help="The file lacks no event up to this day.")
@click.option("--replace", is_flag=True, help="Drop the dates that you added to this list before.")
@click.option("--remove", metavar="NAME", help="Delete the dates that you added to a list.")
def events_command(
    file: Path | None,
    name: str | None,
    tz: str | None,
    date_order: DateOrder | None,
    since: datetime | None,
    until: datetime | None,
    replace: bool,
    remove: str | None,
) -> str:
    """Show the lists of dates for event(), or add to them from a CSV file.

    FILE has a date on each line, and may have the columns time, event and scheduled. Without it,
    --name prints one list's dates.
    """
    from barb.data import event_lists
    from barb.data.importing.events import read_events
    from barb.market.events import list_name

    if remove is not None:
        if file or name:
            raise click.UsageError("--remove stands alone. To swap a list's dates, use --replace.")
        return event_lists.remove_list(list_name(remove))
    if file is None:
        if tz or date_order or since or until or replace:
            raise click.UsageError("Name the FILE of dates to add.")
        return event_lists.list_dates(list_name(name)) if name else event_lists.describe_lists()
    try:
        found, remarks = read_events(file, name, tz, date_order)
    except BarbError as error:
        raise BarbError(f"{file.name}: {error}") from None
    days = since and since.date(), until and until.date()
    return "\n".join([event_lists.add_events(found, *days, replace=replace), *remarks])
