"""The `barb` command. It loads a subcommand only when that is run, so `--help` is quick."""

import gc
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NoReturn

import click

from barb.catalog import TOOL_SUMMARIES
from barb.contract.text import printable
from barb.credentials import cleaned, without_secrets
from barb.errors import OUT_OF_MEMORY, BarbError, did_you_mean

# name: the module that makes it, and its line in the help
_COMMANDS = {
    "ask": ("ask", "Ask Claude a question, without the app."),
    **{name: ("tools", summary) for name, summary in TOOL_SUMMARIES.items()},
    "playbook": ("playbook", TOOL_SUMMARIES["playbook"]),
    "data": ("data", "Import, download, list, export and remove bars."),
    "trades": ("data", "Import, list, export and remove your own trades."),
    "serve": ("serve", "Offer Barb over HTTP."),
    "mcp": ("serve", "Offer the tools to Claude Desktop or Claude Code, with no key."),
}


def overridden(command: click.Command, words: Sequence[str]) -> Iterator[str]:
    """A sentence for each flag that takes one value and was given different ones."""
    if isinstance(command, click.Group):
        inner = command.get_command(click.Context(command), words[0]) if words else None
        yield from overridden(inner, words[1:]) if inner else ()
        return
    flags = [flag for flag in command.params if isinstance(flag, click.Option) and not flag.is_flag]
    keeping_all = click.Command(
        command.name,
        params=[click.Option([*flag.opts, str(flag.name)], multiple=True) for flag in flags],
        add_help_option=False,
    )
    given = keeping_all.make_context(
        command.name, list(words), resilient_parsing=True, ignore_unknown_options=True
    ).params
    for flag in flags:
        *earlier, used = given[str(flag.name)] or [""]
        lost = [f"'{value}'" for value in dict.fromkeys(earlier) if value != used]
        if lost and not flag.multiple:
            yield f"{flag.opts[0]} takes one value: using '{used}', not {' or '.join(lost)}."


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Imports leave no garbage. Searching them for it, then and at exit, takes a fifth of a run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            raise click.UsageError(f"No command '{cmd_name}'.{did_you_mean(cmd_name, _COMMANDS)}")
        source = _COMMANDS[cmd_name][0]
        with _kept_for_good():
            module = import_module(f"barb.cli.{source}")
            found: click.Command = (
                module.tool_command(cmd_name, ctx.meta.get("--trades", False))
                if source == "tools"
                else getattr(module, cmd_name)
            )
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (hidden := without_secrets(args)) != args:
            click.echo("Warning: A key or token was replaced with [secret].", err=True)
        ctx.meta["--trades"] = "--trades" in args  # which gives a tool other flags
        name, command, words = super().resolve_command(ctx, hidden)
        for remark in overridden(command, words) if command else ():
            click.echo(f"Warning: {printable(remark)}", err=True)
        return name, command, words

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="barb")
def barb() -> None:
    """A market analyst in the terminal. For the app, run barb-tui."""
    from barb.settings import load_settings  # pydantic is too slow for --help

    with suppress(BarbError):  # a command that needs the settings says why they can't be used
        if warning := load_settings().warning:
            click.echo(f"Warning: {printable(warning)}", err=True)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Latin-1 terminal can't show every title
    try:
        sys.exit(barb.main(arguments, prog_name="barb", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message())
    except click.Abort:
        sys.exit(130)
    except MemoryError:
        _fail(OUT_OF_MEMORY)
    except Exception as error:
        from barb.contract.backend import BackendError  # pydantic is too slow for --help

        if not isinstance(error, BarbError | BackendError | OSError):
            raise
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    click.echo(f"Error: {' '.join(cleaned(message).splitlines())}", err=True)
    sys.exit(2)
