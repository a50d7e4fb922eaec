"""What the app remembers between runs, kept apart from the settings file that users edit."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from barb.credentials import without_secrets
from barb.errors import BarbError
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

    def set(self, name: str, value: str) -> None:
        self._catch_up()
        self._values[name] = value
        self._write()

    @property
    def history(self) -> list[str]:
        lines = self._values.get("history")
        return [line for line in lines if isinstance(line, str)] if isinstance(lines, list) else []

    def add_to_history(self, line: str) -> None:
        self._catch_up()
        lines = [*(old for old in self.history if old != line), line]
        self._values["history"] = lines[-MAX_HISTORY:]
        self._write()

    def _catch_up(self) -> None:
        """Take in what another running app has saved, so that writing doesn't undo it."""
        try:
            self._values |= self._read()
            self.problem = None
        except BarbError as error:
            self.problem = str(error)

    def _read(self) -> dict[str, Any]:
        try:
            values = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise self._unusable(str(error), "Remove it") from None
        if not isinstance(values, dict) or not isinstance(values.get("version"), int):
            raise self._unusable("it is not a preferences file", "Remove it")
        if values["version"] > VERSION:
            raise self._unusable("a newer Barb wrote it", "Upgrade Barb")
        return values

    def _unusable(self, cause: str, cure: str) -> BarbError:
        return BarbError(f"Can't use {self._path}: {cause}. {cure} to have choices remembered.")

    def _write(self) -> None:
        if self.problem:
            return
        text = json.dumps(without_secrets({**self._values, "version": VERSION}), indent=2)
        # A full or read-only disk must not stand between the user and a question.
        with suppress(OSError):
            write_private(self._path, text)
