"""A tool's command-line arguments, made from its schema and shared with the slash commands."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import click

from barb.contract.backend import ToolSchema
from barb.contract.cards import CardRequest
from barb.contract.fields import Field, once_each, slots
from barb.credentials import without_secrets

MAX_REQUEST_BYTES = 1_000_000

_POSITIONAL = ("direction", "entry", "report")
_FLAG_NAMES = {"params": "param"}
_RESERVED = ("request", "symbol", "json", "output", "help")
_REQUEST_HELP = "The tool's whole input as JSON: a file, - for standard input, or the JSON itself."
_SYMBOL_HELP = {
    "bars": "The instrument. Default: the chat's, or else your first, or the synthetic DEMO.",
    "trades": "Only the trades on this market, such as NQ with MNQ. DEMO has synthetic ones.",
    None: "It has no effect on this tool.",
}


def parameters(tool: ToolSchema) -> list[click.Parameter]:
    found = _slots(tool)
    return [
        *(click.Argument([name], required=False) for name in _POSITIONAL if name in found),
        *(_option(name, field) for name, field in found.items() if name not in _POSITIONAL),
        click.Option(["--request"], metavar="FILE", help=_REQUEST_HELP),
    ]


def _slots(tool: ToolSchema) -> dict[str, Field]:
    symbol = Field("symbol", {"description": _SYMBOL_HELP[tool.symbol_picks]}, path=("symbol",))
    return slots(tool.request, _RESERVED) | {"symbol": symbol}


def tool_input(tool: ToolSchema, given: Mapping[str, Any]) -> dict[str, Any]:
    """The input that parsed arguments describe. Flags are laid over `--request`."""
    result = _read_request(given["request"]) if given["request"] else {}
    for name, field in _slots(tool).items():
        if given[name] in (None, ()):
            continue
        try:
            field.put(result, given[name] if field.repeats else [given[name]])
        except ValueError as error:
            raise click.UsageError(f"{_flag(name)}: {error}") from None
    if not (result.keys() - {"symbol"} or tool.runs_bare):
        raise click.UsageError(f"Say what to run. See '{tool.command} --help'.")
    return without_secrets(result)  # `--request` may have read a file


def slash_command(tool: ToolSchema) -> click.Command:
    return click.Command(tool.command, params=parameters(tool), add_help_option=False)


def parse_arguments(tool: ToolSchema, words: Sequence[str]) -> dict[str, Any]:
    """A slash command's words as the tool's input. Raises click.ClickException."""
    tool = tool.on_trades("--trades" in words)
    given = slash_command(tool).make_context(tool.command, list(words)).params
    if given["request"] == "-":
        raise click.UsageError("The app can't read standard input. Name a file, or give the JSON.")
    return tool_input(tool, given)


def field_after(tool: ToolSchema, words: Sequence[str]) -> Field | None:
    """The field that the next word would fill. Every flag but --trades takes one word."""
    found = _slots(tool.on_trades("--trades" in words))
    waiting: list[str | None] = [name for name in _POSITIONAL if name in found]
    for word in words:
        if word.startswith("--") and "=" not in word and word != "--trades":
            waiting.insert(0, next((name for name in found if _flag(name) == word), None))
        elif not word.startswith("--"):
            waiting = waiting[1:]
    return found[waiting[0]] if waiting and waiting[0] else None


def command_line(tool: ToolSchema, request: CardRequest) -> str:
    """The shell command that makes a card again: with flags, if flags can say all of it."""
    tool = tool.on_trades(request.input.get("trades"))
    words = ["--request", json.dumps(request.input, ensure_ascii=False)]
    with suppress(click.ClickException):
        flags = list(_words(tool, request.input))
        if parse_arguments(tool, flags) == request.input:
            words = flags
    words += ["--symbol", request.symbol] if tool.symbol_picks == "bars" else []
    return " ".join(map(_quote, ["barb", tool.command, *words]))


def _flag(name: str) -> str:
    return "--" + _FLAG_NAMES.get(name, name).replace("_", "-")


def _option(name: str, field: Field) -> click.Option:
    if name == "trades":
        return click.Option(["--trades"], flag_value="true", default=None, help=field.help)
    only_choices = field.choices and all("enum" in form for form in field.forms.values())
    listed = only_choices or field.forms.keys() == {"boolean"}
    metavar = f"[{'|'.join(field.choices)}]" if listed else field.pattern.upper() or "VALUE"
    about = f"{field.help} Give the flag once for each." if field.item.fields else field.help
    flags = [_flag(name), *(["--timeframe"] if name == "from" else [])]  # as other tools call it
    return click.Option([*flags, name], multiple=field.repeats, metavar=metavar, help=about)


def _words(tool: ToolSchema, given: Mapping[str, Any]) -> Iterator[str]:
    found = _slots(tool)
    for name in sorted(found, key=lambda name: (name != "direction", -len(found[name].path))):
        for entry in found[name].entries_in(given):
            words = [entry] if name in _POSITIONAL else [_flag(name), entry]
            yield from words[:1] if name == "trades" else words


def _quote(word: str) -> str:
    """Double quotes where they are safe and read better than escaped single ones."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def _read_request(source: str) -> dict[str, Any]:
    text: str | bytes = source
    try:
        if not source.lstrip().startswith("{"):
            with click.open_file(source, "rb") as file:
                text = file.read(MAX_REQUEST_BYTES + 1)
        if len(text) > MAX_REQUEST_BYTES:
            raise click.UsageError(f"A request may have {MAX_REQUEST_BYTES:,} bytes.")
        request = json.loads(text, object_pairs_hook=once_each)
    except OSError as error:
        raise click.UsageError(f"Can't read {source}: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise click.UsageError(f"The request is not JSON: {error}.") from None
    except ValueError as error:
        raise click.UsageError(f"--request: {error}") from None
    if not isinstance(request, dict):
        raise click.UsageError("The request must be a JSON object.")
    return request
