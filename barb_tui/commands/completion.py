"""What could come next in a half-typed command."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from barb.cli.arguments import field_after
from barb.contract.backend import FunctionInfo, ToolSchema
from barb_tui.commands.registry import commands_of
from barb_tui.function_names import begun, enclosing, opening_of, starting_with
from barb_tui.session import Session
from barb_tui.widgets.prompt import Completion

MAX_FILES_OFFERED = 100

_ARGUMENT = re.compile(r"""(?:"[^"]*"?|'[^']*'?|[^\s"'])+""")


def completions(session: Session, text: str) -> list[Completion]:
    if not text.startswith("/") or "\n" in text:
        return []
    commands = {
        name: each for name, each in commands_of(session).items() if not each.why_off(session)
    }
    name, space, arguments = text[1:].partition(" ")
    if not space:
        return [
            Completion(f"/{command.name}", command.summary, final=command.runs_bare)
            for command in commands.values()
            if command.name.startswith(name)
        ]
    command = commands.get(name)
    catalog = session.chat.catalog
    if (tool := catalog.tool_for(name)) and (values := _values(tool, arguments, catalog.functions)):
        return values
    if name == "chart":
        return _functions(arguments.replace('"', " "), catalog.functions)
    if command is None or arguments.count('"') % 2:
        return []
    *earlier, word = arguments.split(" ")
    after_flag = bool(earlier) and earlier[-1].startswith("-")
    if command.takes_files and not word.startswith("-") and not after_flag:
        return _files(word)
    if earlier and not word.startswith("--"):
        return []
    choices = [(each.value, each.detail) for each in command.choices(session)]
    if word.startswith("--"):
        return [Completion(flag, about) for flag, about in choices if flag.startswith(word)]
    return [
        Completion(choice, about, final=True)
        for choice, about in choices
        if choice[0] != "-" and choice.casefold().startswith(word.casefold())
    ]


def _values(
    tool: ToolSchema, arguments: str, functions: Sequence[FunctionInfo]
) -> list[Completion]:
    """A field's choices, or the functions for a field that takes expressions."""
    *earlier, word = _ARGUMENT.findall(f"{arguments}$")  # the mark makes an empty last word count
    field, word = field_after(tool, earlier), word.removesuffix("$")
    if field is None or word.startswith("-"):
        return []
    if not field.mark("expression"):
        return [Completion(each) for each in field.choices if word and each.startswith(word)]
    return _functions(word[1:] if word[:1] in ("'", '"') else word, functions)


def _functions(expression: str, functions: Sequence[FunctionInfo]) -> list[Completion]:
    start = begun(expression)
    offered = [
        Completion(each.signature, each.description, adds=opening_of(each)[len(start) :])
        for each in starting_with(start, functions)
    ]
    around = enclosing(expression, functions)
    return offered or (
        [Completion(around.signature, around.description, adds="")] if around else []
    )


def _files(word: str) -> list[Completion]:
    folder, slash, start = word.rpartition("/")
    try:
        with os.scandir(Path(folder + slash).expanduser()) as listing:
            found = (
                f"{each.name}/" if each.is_dir() else each.name
                for each in listing
                if each.name.startswith(start) and (start or not each.name.startswith("."))
            )
            names = sorted(islice(found, MAX_FILES_OFFERED))
    except (OSError, RuntimeError, ValueError):
        return []
    return [Completion(folder + slash + _quoted(name)) for name in names]


def _quoted(name: str) -> str:
    return shlex.quote(name) if any(sign in name for sign in " '\"\\") else name
