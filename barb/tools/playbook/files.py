"""The playbook's folder: one JSON file for each strategy, named as the strategy is."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from barb.contract.fields import once_each
from barb.credentials import without_secrets
from barb.errors import BarbError, did_you_mean
from barb.folders import data_folder, write_private
from barb.tools.playbook.strategy_file import FORMAT_VERSION, StrategyFile

MAX_FILE_BYTES = 1_000_000

_MAX_NAME = 60
_NAME = re.compile(r"\w([\w .,+%()=-]*[\w+%)])?")
_JOINERS = re.compile("[\u200c\u200d]")  # inside words of Persian, Sinhala and others
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


def folder() -> Path:
    return data_folder() / "playbook"


def names() -> list[str]:
    """Also of the files that can't be read."""
    return list(_paths())


def _paths() -> dict[str, Path]:
    """A file that is named after a key goes by [secret], with a number if there are several."""
    with _reporting("read", folder()):
        found = list(folder().iterdir()) if folder().exists() else []
    paths = [path for path in found if path.suffix == ".json" and path.name[0] != "."]
    paths.sort(key=lambda path: (_folded(path.stem), path.stem))
    shown = without_secrets([path.stem for path in paths])
    return {
        f"{name} {shown[: n + 1].count(name)}" if shown.count(name) > 1 else name: paths[n]
        for n, name in enumerate(shown)
    }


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
    return _paths()[find(name)]


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    # To a regular expression, the vowel signs of many scripts are not letters.
    rest = (c for c in _JOINERS.sub("", name[1:]) if not unicodedata.category(c).startswith("M"))
    fits = len(name) <= _MAX_NAME and _NAME.fullmatch(name[:1] + "".join(rest))
    if not fits or _WINDOWS_DEVICE.fullmatch(name):
        raise BarbError(
            f"'{name[:80]}' can't be a name, since it names a file. Use up to {_MAX_NAME} letters, "
            "digits, spaces and dashes, such as 'Gap fade 2'."
        )
    return name


def free_name(name: str, *, replace: bool) -> str:
    """The name under which to save, if that would overwrite nothing unasked."""
    taken = stored_as(name)
    if taken is None:
        return checked_name(name)
    if not replace:
        raise BarbError(f"The playbook already has '{taken}'. Take another name, or add --replace.")
    read(taken)  # a file that can't be read is never written over
    return taken


def read(name: str) -> StrategyFile:
    path = path_of(name)
    with _reporting("read", path):
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise BarbError(f"{path} is not a file of at most {MAX_FILE_BYTES:,} bytes.")
        text = path.read_bytes()
    try:
        content = json.loads(text, object_pairs_hook=once_each)
        version = content.get("version") if isinstance(content, dict) else None
        if not (isinstance(version, int | float) and version > FORMAT_VERSION):
            saved = StrategyFile.of(content)
            _ = saved.spec  # a request that can't be read is damage too
            return saved
    except (ValueError, RecursionError) as error:
        why = str(error).removeprefix("request: ").rstrip(".")
        raise BarbError(f"{path} is damaged, and was left as it is. {why}.") from None
    raise BarbError(f"{path} was saved by a newer Barb. Upgrade Barb to open it.")


def write(name: str, saved: StrategyFile) -> None:
    path = path_of(name) if stored_as(name) else folder() / f"{checked_name(name)}.json"
    content = saved.model_dump(mode="json", exclude_none=True)
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    if len(text.encode()) > MAX_FILE_BYTES:
        raise BarbError(f"{path} would pass {MAX_FILE_BYTES:,} bytes. Save under another name.")
    with _reporting("write", path):
        write_private(path, text)


def rename(name: str, new_name: str) -> str:
    """A symbolic link gets the name, and its target keeps its own."""
    with locked():
        name, new_name = find(name), checked_name(new_name)
        if (taken := stored_as(new_name)) not in (None, name):
            raise BarbError(f"The playbook already has '{taken}'.")
        path = path_of(name)
        with _reporting("rename", path):
            path.rename(path.with_name(f"{new_name}.json"))
    return f"'{name}' is now '{new_name}'."


def remove(name: str) -> str:
    with locked():
        name, path = find(name), path_of(name)
        with _reporting("remove", path):
            path.unlink()
    return f"Removed '{name}' and its forward record."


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
    return unicodedata.normalize("NFC", _JOINERS.sub("", name.strip())).casefold()
