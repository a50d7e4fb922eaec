"""What the app remembers between runs, kept apart from the settings file that users edit."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from barb.credentials import without_secrets
from barb.folders import write_private

VERSION = 1
MAX_HISTORY = 200


class Preferences:
    """A file that can't be read is left as it is: `problem` says why, and nothing is saved."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values: dict[str, Any] = {}
        self.problem: str | None = None
        self._catch_up()

    def get(self, name: str) -> str | None:
        value = self._values.get(name)
        return value if isinstance(value, str) else None

    def set(self, name: str, value: str | list[str]) -> None:
        self._catch_up()
        self._values[name] = value
        text = json.dumps(without_secrets({**self._values, "version": VERSION}), indent=2)
        if not self.problem:
            with suppress(OSError):  # a full disk must not stand between the user and a question
                write_private(self._path, text)

    @property
    def history(self) -> list[str]:
        lines = self._values.get("history")
        return [line for line in lines if isinstance(line, str)] if isinstance(lines, list) else []

    def add_to_history(self, line: str) -> None:
        self._catch_up()
        lines = [*(old for old in self.history if old != line), line]
        self.set("history", lines[-MAX_HISTORY:])

    def _catch_up(self) -> None:
        """Take in what another running app has saved, so that writing doesn't undo it."""
        self.problem, cure = None, "Remove it"
        try:
            values = json.loads(self._path.read_bytes())
            if not isinstance(values, dict) or not isinstance(values.get("version"), int):
                raise ValueError("it is not a preferences file")
            if values["version"] > VERSION:
                cure = "Upgrade Barb"
                raise ValueError("a newer Barb wrote it")
            self._values |= values
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as cause:
            self.problem = f"Can't use {self._path}: {cause}. {cure} to have choices remembered."
