"""`barb playbook`: the saved strategies, and how they have done since."""

import json
from contextlib import closing
from functools import lru_cache

import click
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from barb.cli.printing import print_card
from barb.cli.progress import ProgressLine
from barb.contract.text import printable
from barb.expressions.scope import Others
from barb.market.store import Store
from barb.settings import load_settings
from barb.tools.playbook import files
from barb.tools.playbook.record import RecordReport, start
from barb.tools.playbook.tool import EMPTY, PlaybookSurvey


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print a list of the strategies as JSON.")
@click.pass_context
def playbook(context: click.Context, as_json: bool) -> None:
    """Watch saved strategies on days that they have never seen.

    Save one with `barb backtest ... --save NAME`. If any can't be run, the rest are still
    listed, and the exit code is 1.
    """
    if context.invoked_subcommand:
        if as_json:
            raise click.UsageError("--json goes with the list: barb playbook --json.")
        return
    with closing(ProgressLine()) as progress:
        survey = PlaybookSurvey.of(_markets(), progress)
    if as_json:
        click.echo(json.dumps(survey.as_json(), allow_nan=False))
    elif not (survey.reports or survey.errors):
        click.echo(EMPTY)
    else:
        _print_all(survey)
    for name, error in survey.errors.items():
        click.echo(printable(f"Warning: {name}: {error}"), err=True)
    if survey.errors:
        context.exit(1)


@playbook.command()
@click.argument("name")
def show(name: str) -> None:
    """Print one strategy's card."""
    print_card(RecordReport(name, _markets()).result.card)


@playbook.command()
@click.argument("name")
def edit(name: str) -> None:
    """Open its file in your editor. A change to the rules starts its record again."""
    click.edit(filename=str(files.path_of(name)))
    markets = _markets()
    if files.read(name).own_version(markets) is None:
        click.echo(printable(start(name, markets)))
    _print_all(PlaybookSurvey([RecordReport(name, markets)], {}))


@playbook.command("start")
@click.argument("name")
def start_record(name: str) -> None:
    """Save the rules that you wrote in its file by hand, so that their record starts."""
    click.echo(printable(start(name, _markets())))


@playbook.command()
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give it another name. Its record goes on."""
    click.echo(printable(files.rename(name, new_name)))


@playbook.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete its file."""
    click.echo(printable(files.remove(name)))


def _markets() -> Others:
    return lru_cache(maxsize=4)(Store(load_settings()).load)


def _print_all(survey: PlaybookSurvey) -> None:
    console = Console(highlight=False)
    for n, each in enumerate(survey.reports):
        console.line(bool(n))
        console.print(Text(printable(each.heading), "bold"), soft_wrap=True)
        lines = [Text(printable(sentence)) for sentence in each.sentences]
        lines += [Text(printable(f"Warning: {text}"), "yellow") for text in each.standing.warnings]
        for line in lines:
            if console.is_terminal:
                console.print(Padding(line, (0, 0, 0, 2), expand=False))
            else:
                console.print(Text("  ") + line, soft_wrap=True)
    if survey.reports[1:]:
        console.line()
        print_card(survey.together().card)
