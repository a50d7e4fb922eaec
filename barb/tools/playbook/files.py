"""The playbook's folder: one JSON file for each strategy, named as the strategy is."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import Field, field_validator

from barb.contract.fields import once_each
from barb.errors import BarbError, did_you_mean, in_field
from barb.folders import data_folder, write_private
from barb.market.instruments import normalize_symbol
from barb.requests import Request
from barb.tools.strategies import BacktestRequest

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1_000_000

_NAME = re.compile(r"\w([\w .,+%()=-]{0,58}[\w+%)])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_NOT_RULES = {"title", "period", "group_by"}


class Tested(Request):
    """The result on the days that had been seen, by which to notice that their bars change."""

    trades: int
    points: float


class Saved(Request):
    version: int
    symbol: str
    request: dict[str, Any]
    # The rest is Barb's to fill in, so a file written by hand may leave it out.
    saved_through: date | None = None
    variants_tried: int = Field(default=1, ge=1)
    restarted_from: date | None = None
    tested: Tested | None = None
    rules_hash: str | None = None

    _stored_form = field_validator("symbol")(normalize_symbol)

    @property
    def backtest(self) -> BacktestRequest:
        with in_field("request"):
            return BacktestRequest.parse(self.request)

    @property
    def is_stamped(self) -> bool:
        """Whether these are the very rules that were there on the saved day."""
        return self.saved_through is not None and self.rules_hash == self.hash_of_rules()

    def hash_of_rules(self) -> str:
        """The same however they are spelled. Files hold it, so it can never change."""
        request = self.backtest
        terms = request.model_dump(exclude={"strategy", *_NOT_RULES}, exclude_defaults=True)
        rules = [strategy.model_dump(exclude_defaults=True) for strategy in request.strategies]
        text = json.dumps([self.symbol, terms, rules], sort_keys=True)
        plain = re.sub(r'[\s"]|\\[nt]|\.0\b', "", text)
        return hashlib.blake2b(plain.encode(), digest_size=8).hexdigest()


def folder() -> Path:
    return data_folder() / "playbook"


def names() -> list[str]:
    """Also of the files that can't be read."""
    with _reporting("read", folder()):
        paths = list(folder().iterdir()) if folder().exists() else []
    found = (path.stem for path in paths if path.suffix == ".json" and path.name[0] != ".")
    return sorted(found, key=_folded)


def stored_as(name: str) -> str | None:
    """Names are looked up and never joined to a path. Case is ignored, as some disks ignore it."""
    known = names()
    alike = (each for each in known if _folded(each) == _folded(name))
    return name if name in known else next(alike, None)


def find(name: str) -> str:
    if stored := stored_as(name):
        return stored
    known = names()
    listed = f" It has {', '.join(known[:20])}." if known else " It is empty."
    raise BarbError(f"The playbook has no '{name[:80]}'.{did_you_mean(name, known) or listed}")


def path_of(name: str) -> Path:
    return folder() / f"{find(name)}.json"


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise BarbError(
            f"'{name[:80]}' can't be a name, since it names a file. Use up to 60 letters, digits, "
            "spaces and dashes, such as 'Gap fade 2'."
        )
    return name


def read(name: str) -> Saved:
    path = path_of(name)
    with _reporting("read", path):
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise BarbError(f"{path} is not a file of at most {MAX_FILE_BYTES:,} bytes.")
        text = path.read_bytes()
    try:
        content = json.loads(text, object_pairs_hook=once_each)
        version = content.get("version") if isinstance(content, dict) else None
        if not (isinstance(version, int | float) and version > FORMAT_VERSION):
            saved = Saved.parse(content)
            saved.hash_of_rules()
            return saved
    except (ValueError, RecursionError) as error:
        why = str(error).removeprefix("request: ").rstrip(".")
        raise BarbError(f"{path} is damaged, and was left as it is. {why}.") from None
    raise BarbError(f"{path} was saved by a newer Barb. Upgrade Barb to open it.")


def write(name: str, saved: Saved) -> None:
    path = folder() / f"{stored_as(name) or checked_name(name)}.json"
    content = saved.model_dump(mode="json", exclude_none=True)
    with _reporting("write", path):
        write_private(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def rename(name: str, new_name: str) -> str:
    with locked():
        path, new_name = path_of(name), checked_name(new_name)
        if (taken := stored_as(new_name)) not in (None, path.stem):
            raise BarbError(f"The playbook already has '{taken}'.")
        with _reporting("rename", path):
            path.rename(path.with_name(f"{new_name}.json"))
    return f"'{path.stem}' is now '{new_name}'."


def remove(name: str) -> str:
    with locked():
        path = path_of(name)
        with _reporting("remove", path):
            path.unlink()
    return f"Removed '{path.stem}' and its forward record."


@contextmanager
def locked() -> Iterator[None]:
    """Held from looking to writing. The lock lies outside the folder, which may be in git."""
    with _reporting("write", folder()), FileLock(data_folder() / "playbook.lock"):
        yield


@contextmanager
def _reporting(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BarbError(f"Can't {verb} {path}: {error.strerror or error}.") from None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()
