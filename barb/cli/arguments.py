"""A tool's command-line arguments, made from its schema and shared with the slash commands."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from barb.contract.backend import ToolSchema
from barb.contract.cards import CardRequest

MAX_REQUEST_BYTES = 1_000_000

_POSITIONAL = ("direction", "entry")
_NAMED = re.compile(r"\s*(\w+)\s*=(?!=)(.*)", flags=re.DOTALL)
_FLAG_NAMES = {"params": "param"}


@dataclass(frozen=True)
class _Field:
    path: tuple[str, ...]
    choices: list[dict[str, Any]]  # the forms that its schema allows
    help: str

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def flag(self) -> str:
        return "--" + _FLAG_NAMES.get(self.name, self.name).replace("_", "-")

    def form(self, kind: str) -> dict[str, Any] | None:
        return next((choice for choice in self.choices if choice.get("type") == kind), None)

    @property
    def repeats(self) -> bool:
        return bool(self.form("array") or self.form("object"))


def parameters(tool: ToolSchema) -> list[click.Parameter]:
    fields = list(_fields(tool.input_schema))
    positional = [name for name in _POSITIONAL if any(field.name == name for field in fields)]
    request_help = (
        "The tool's whole input as JSON: a file, - for standard input, or the JSON itself."
    )
    return [
        *(click.Argument([name], required=False) for name in positional),
        *(
            click.Option([f.flag, f.name], multiple=f.repeats, metavar=_metavar(f), help=f.help)
            for f in fields
            if f.name not in positional
        ),
        click.Option(["--request"], metavar="FILE", help=request_help),
    ]


def tool_input(tool: ToolSchema, given: Mapping[str, Any]) -> dict[str, Any]:
    """The input that parsed arguments describe. Flags are laid over `--request`."""
    result = _read_request(given["request"]) if given["request"] else {}
    for field in _fields(tool.input_schema):
        if given[field.name] in (None, ()):
            continue
        parent = result.setdefault(field.path[0], {}) if field.path[1:] else result
        for owner in parent if isinstance(parent, list) else [parent]:
            if isinstance(owner, dict):
                owner[field.name] = _value(field, given[field.name])
    if not result:
        raise click.UsageError(f"Say what to run. See '{tool.command} --help'.")
    return result


def parse_arguments(tool: ToolSchema, words: Sequence[str]) -> dict[str, Any]:
    """A slash command's words as the tool's input. Raises click.ClickException."""
    command = click.Command(tool.command, params=parameters(tool), add_help_option=False)
    given = command.make_context(tool.command, list(words)).params
    if given["request"] == "-":
        raise click.UsageError("The app can't read standard input. Name a file, or give the JSON.")
    return tool_input(tool, given)


def options(tool: ToolSchema) -> list[tuple[str, str]]:
    """Each flag with its help."""
    return [(p.opts[0], p.help or "") for p in parameters(tool) if isinstance(p, click.Option)]


def command_line(tool: ToolSchema, request: CardRequest) -> str:
    """The shell command that makes a card again: with flags, if flags can say all of it."""
    words = ["--request", json.dumps(request.input, ensure_ascii=False)]
    with suppress(click.ClickException):
        flags = list(_words(tool, request.input))
        if parse_arguments(tool, flags) == request.input:
            words = flags
    quoted = (_quote(word) for word in ["barb", tool.command, *words, "--symbol", request.symbol])
    return " ".join(quoted)


def _fields(schema: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[_Field]:
    """Every field that flags can express: all but the lists of objects."""
    for name, described in schema["properties"].items():
        choices = described.get("anyOf", [described])
        if nested := next((choice for choice in choices if "properties" in choice), None):
            yield from _fields(nested, (*path, name))
        elif not any("properties" in choice.get("items", {}) for choice in choices):
            yield _Field((*path, name), choices, described.get("description", ""))


def _metavar(field: _Field) -> str:
    if field.form("object") and not field.form("string"):
        return "NAME=A,B,..." if _maps_to_lists(field) else "NAME=VALUE"
    return "VALUE"


def _maps_to_lists(field: _Field) -> bool:
    return bool((field.form("object") or {}).get("additionalProperties", {}).get("type") == "array")


def _value(field: _Field, given: Any) -> Any:
    if not field.repeats:
        return _number(given) if field.form("number") or field.form("integer") else given
    matches = [_NAMED.fullmatch(text) for text in given]
    if not field.form("array") and not all(matches):
        raise click.UsageError(f"Write each {field.flag} as NAME=VALUE.")
    if field.form("object") and any(matches):
        pairs = [
            (m[1], m[2]) if m else (text, text) for m, text in zip(matches, given, strict=True)
        ]
        named = _without_repeats(pairs)
        if _maps_to_lists(field):
            return {n: [_number(v.strip()) for v in text.split(",")] for n, text in named.items()}
        return named
    if field.form("string"):
        return given[0] if len(given) == 1 else list(given)
    return [name.strip() for text in given for name in text.split(",")]


def _number(text: str) -> float | str:
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=str)
        if type(value) in (int, float):
            return int(value) if type(value) is int else float(value)
    return text


def _words(tool: ToolSchema, given: Mapping[str, Any]) -> Iterator[str]:
    fields = sorted(_fields(tool.input_schema), key=lambda f: (f.name != "direction", -len(f.path)))
    for field in fields:
        owner = given.get(field.path[0]) if field.path[1:] else given
        value = owner.get(field.name) if isinstance(owner, Mapping) else None
        if isinstance(value, dict):
            value = [
                f"{name}={','.join(map(str, v)) if isinstance(v, list) else v}"
                for name, v in value.items()
            ]
        for item in [] if value is None else value if isinstance(value, list) else [value]:
            yield from [str(item)] if field.name in _POSITIONAL else [field.flag, str(item)]


def _quote(word: str) -> str:
    """Double quotes where they are safe and read better than escaped single ones."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict would keep the last of two equal keys, and silently drop a filter or a stop."""
    for name, times in Counter(name for name, _ in pairs).most_common(1):
        if times > 1:
            raise click.UsageError(f"The request gives '{name}' twice.")
    return dict(pairs)


def _read_request(source: str) -> dict[str, Any]:
    text: str | bytes = source
    try:
        if not source.lstrip().startswith("{"):
            with click.open_file(source, "rb") as file:
                text = file.read(MAX_REQUEST_BYTES + 1)
        if len(text) > MAX_REQUEST_BYTES:
            raise click.UsageError(f"A request may have {MAX_REQUEST_BYTES:,} bytes.")
        request = json.loads(text, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise click.UsageError(f"Can't read {source}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"The request is not JSON: {error}.") from None
    if not isinstance(request, dict):
        raise click.UsageError("The request must be a JSON object.")
    return request
