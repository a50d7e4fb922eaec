"""What could come next in a half-typed command."""

import os
import shlex
from itertools import islice
from pathlib import Path

from barb_tui.commands.registry import commands_of
from barb_tui.session import Session
from barb_tui.widgets.prompt import Completion

MAX_FILES_OFFERED = 100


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
    if command is None or arguments.count('"') % 2:
        return []
    *earlier, word = arguments.split(" ")
    after_flag = bool(earlier) and earlier[-1].startswith("-")
    if command.takes_files and not word.startswith("-") and not after_flag:
        return _files(word)
    choices = command.choices(session) if command.choices else []
    if word.startswith("--"):
        return [Completion(flag, about) for flag, about in choices if flag.startswith(word)]
    return [
        Completion(choice, about, final=True)
        for choice, about in choices
        if not earlier and choice[0] != "-" and choice.casefold().startswith(word.casefold())
    ]


def _files(word: str) -> list[Completion]:
    folder, slash, start = word.rpartition("/")
    try:
        with os.scandir(Path(folder + slash).expanduser()) as listing:
            found = (
                each.name + "/" * each.is_dir()
                for each in listing
                if each.name.startswith(start) and (start or not each.name.startswith("."))
            )
            names = sorted(islice(found, MAX_FILES_OFFERED))
    except (OSError, RuntimeError, ValueError):
        return []
    return [Completion(folder + slash + _quoted(name)) for name in names]


def _quoted(name: str) -> str:
    return shlex.quote(name) if any(sign in name for sign in " '\"\\") else name
