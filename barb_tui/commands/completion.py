"""What could come next in a half-typed command."""

import os
import re
import shlex
from itertools import islice
from pathlib import Path

from barb.cli.arguments import field_after
from barb.contract.backend import ToolSchema
from barb_tui.commands.registry import commands_of
from barb_tui.function_names import function_completions
from barb_tui.session import Session
from barb_tui.widgets.prompt import Completion

MAX_FILES_OFFERED = 100

_ARGUMENT = re.compile(r"""(?:"[^"]*"?|'[^']*'?|[^\s"'])+""")


def completions(session: Session, text: str) -> list[Completion]:
    if not text.startswith("/") or "\n" in text:
        return []
    commands = {n: each for n, each in commands_of(session).items() if not each.why_off(session)}
    name, space, arguments = text.partition(" ")
    if not space:
        begun = (each for each in commands.values() if each.name.startswith(name))
        return [Completion(each.name, each.summary, final=each.runs_bare) for each in begun]
    tool = session.catalog.tool_for(name[1:])
    if tool and (values := _values(session, tool, arguments)):
        return values
    if name == "/chart":
        return function_completions(arguments.replace('"', " "), session.catalog.functions)
    if name not in commands or arguments.count('"') % 2:
        return []
    *earlier, word = arguments.split(" ")
    after_flag = bool(earlier) and earlier[-1].startswith("-")
    if commands[name].takes_files and not word.startswith("-") and not after_flag:
        return _files(word)
    is_flag = word.startswith("--")
    if earlier and not is_flag:
        return []
    return [
        Completion(each.value, each.detail, final=not is_flag)
        for each in commands[name].options(session)
        if each.value.startswith("-") == is_flag
        and each.value.casefold().startswith(word.casefold())
    ]


def _values(session: Session, tool: ToolSchema, arguments: str) -> list[Completion]:
    """A field's choices, or the functions for a field that takes expressions."""
    *earlier, word = _ARGUMENT.findall(f"{arguments}$")  # the mark makes an empty last word count
    field, word = field_after(tool, earlier), word.removesuffix("$")
    if field is None or word.startswith("-"):
        return []
    if not field.mark("expression"):
        return [Completion(each) for each in field.choices if word and each.startswith(word)]
    expression = word[1:] if word[:1] in ("'", '"') else word
    return function_completions(expression, session.catalog.functions)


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
    quoted = (shlex.quote(name) if set(name) & set(" '\"\\") else name for name in names)
    return [Completion(folder + slash + name) for name in quoted]
