"""The saved API key, what outranks it, and keeping secrets out of all that is shown or saved."""

import json
import os
import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from barb.errors import BarbError
from barb.folders import data_folder, write_private

VERSION = 1
HIDDEN = "[secret]"
HOW_TO_ADD_A_KEY = (
    "Questions in your own words need a Claude API key. Get one at platform.claude.com, and give "
    "it to /key in barb-tui, or set ANTHROPIC_API_KEY. "
    "Backtests and queries that you run directly work without one."
)

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_PROFILE_VARIABLES = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
_SHORTEST_SECRET = 10  # a shorter one could be an ordinary word of a question
_API_KEY = re.compile(r"sk-ant-[\w-]+")
_ANY_KEY = re.compile(rf"[!-~]{{{_SHORTEST_SECRET},1000}}")  # a gateway's has its own form


def key_path() -> Path:
    """Not beside the settings, which people copy and publish."""
    return data_folder() / "credentials.json"


def has_key_file() -> bool:
    return os.path.exists(key_path())  # noqa: PTH110 (Path.exists raises in a closed folder)


def saved_key() -> str | None:
    stored = _read()
    if stored is None:
        return None
    key = stored.get("api_key")
    if not (isinstance(key, str) and _ANY_KEY.fullmatch(key)):
        raise BarbError(f"{key_path()} is damaged. Give the key to /key in barb-tui again.")
    return key


def save_key(pasted: str) -> None:
    """Quotes or an `export` round a key are left out."""
    key = found[0] if (found := _API_KEY.search(pasted)) else pasted.strip()
    shortened = "..." in pasted or "…" in pasted  # as a list of keys shows them
    if shortened or not _ANY_KEY.fullmatch(key):
        raise BarbError("That is not a whole API key. Copy it again: Claude's begin with sk-ant-.")
    _read()  # a newer Barb's file is not replaced
    try:
        write_private(key_path(), json.dumps({"version": VERSION, "api_key": key}))
    except OSError as error:
        raise BarbError(f"Can't write {key_path()}: {error.strerror}.") from None


def remove_key() -> None:
    try:
        key_path().unlink(missing_ok=True)
    except OSError as error:
        raise BarbError(f"Can't remove {key_path()}: {error.strerror}.") from None


def outranking_variable() -> str | None:
    """The variable whose credentials are used in place of a saved key."""
    return next(filter(os.environ.get, (*_KEY_VARIABLES, *_PROFILE_VARIABLES)), None)


def may_have_credentials() -> bool:
    """A hint that costs no import of the SDK, which has the last word when a question is asked."""
    folders = [Path.home() / ".config" / "anthropic"]
    if windows_folder := os.environ.get("APPDATA"):
        folders.append(Path(windows_folder, "Anthropic"))
    named = outranking_variable() or os.environ.get("ANTHROPIC_CONFIG_DIR")
    return bool(named) or has_key_file() or any(map(os.path.isdir, folders))


def is_local(base_url: str | None) -> bool:
    """Whether it is on this machine or a private network, and so is the user's own server."""
    try:
        host = urlsplit(base_url or "").hostname or ""
    except ValueError:
        return False
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".localhost")))


def without_secrets(text: str) -> str:
    """People paste keys into chats, and servers quote them in errors."""
    secrets = [os.environ.get(name, "").strip() for name in (*_KEY_VARIABLES, "BARB_TOKEN")]
    with suppress(BarbError):
        secrets.append(saved_key() or "")
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _API_KEY.sub(HIDDEN, text)


def _read() -> dict[str, object] | None:
    """None without a file, and empty if it is damaged."""
    path = key_path()
    try:
        stored = dict(json.loads(path.read_bytes()))
        newer = stored["version"] > VERSION
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BarbError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError):
        return {}
    if newer:
        raise BarbError(f"{path} was written by a newer Barb. Upgrade Barb to use it.")
    return stored
