"""Saved API keys, each for one address, and the filter that keeps secrets out of other text."""

import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from barb.contract.text import map_strings, printable_json
from barb.errors import BarbError
from barb.folders import data_folder, write_private

VERSION = 2
ANTHROPIC = "https://api.anthropic.com"
UNKNOWN_ADDRESS = "unknown"  # of a gateway's key in version 1, which stored no address
HIDDEN = "[secret]"
KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
DATABENTO_KEY = re.compile(r"(?<![\w-])db-[^\W_]{29}(?![\w-])", re.ASCII)

T = TypeVar("T")

_SECRET_VARIABLES = (*KEY_VARIABLES, "BARB_TOKEN", "DATABENTO_API_KEY")
_SHORTEST_SECRET = 10  # a shorter one could be an ordinary word of a question
_ANY_KEY = re.compile(rf"[!-~]{{{_SHORTEST_SECRET},1000}}")  # each service has its own form
# What wrapping puts inside a key: a line break, with any indent, frame or continuation mark.
_WRAP = r"[\s\\│┃|>]"
_CLAUDE_KEY = re.compile(f"{_WRAP}*".join("sk-ant-") + rf"{_WRAP}*[\w-]+", re.ASCII)
_NEXT_PIECE = re.compile(rf"({_WRAP}+)([\w-]+)", re.ASCII)
_WORD = re.compile(r"-*[A-Z]?[a-z]{1,15}(?:[-_][a-z]+)*")
# Claude's keys have 108 characters or more, and end in AA. So a last line is known by itself too.
_CLAUDE_KEY_LENGTH = 108
_LAST_LINE = re.compile(r"(?<![\w-])[\w-]{21,}[^\W_]AA(?![\w-])", re.ASCII)
_SHORTEST_PIECE = 5  # of a typed key; a shorter one could be a symbol or a year
_HIDDEN_IN_PIECES = re.compile(rf"{re.escape(HIDDEN)}(?:{_WRAP}+{re.escape(HIDDEN)})+")


class DamagedKeys(BarbError):
    """The file of keys can't be parsed. Saving or removing a key replaces it."""


def key_path() -> Path:
    """Not beside the settings, which people copy and publish."""
    return data_folder() / "credentials.json"


def saved_keys() -> dict[str, str]:
    """By the address that each was given for, which is the only one that may receive it."""
    path = key_path()
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] <= VERSION:
            return _keys_in(stored)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise BarbError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError):
        raise DamagedKeys(f"{path} is damaged. Give the key to /key in barb-tui again.") from None
    raise BarbError(f"{path} was written by a newer Barb. Upgrade Barb to use it.")


def change_keys(changes: dict[str, str | None]) -> None:
    """Saves a key for each address, or removes it if None. Other addresses keep theirs."""
    path, before = key_path(), {}
    with suppress(DamagedKeys):
        before = saved_keys()
    keys = {address: key for address, key in (before | changes).items() if key}
    try:
        if keys:
            write_private(path, json.dumps({"version": VERSION, "keys": keys}))
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise BarbError(f"Can't write {path}: {error.strerror}.") from None


def key_in(pasted: str) -> str:
    """The key, without any quotes or `export` that were copied with it."""
    key = pasted.strip()
    if DATABENTO_KEY.search(pasted):
        raise BarbError("That key is Databento's. `barb data fetch` asks for it in a terminal.")
    if found := _CLAUDE_KEY.search(pasted):
        key = re.sub(_WRAP, "", pasted[found.start() : _end_of_key(found)])
    shortened = "..." in pasted or "…" in pasted  # as a list of keys shows them
    if shortened or not _ANY_KEY.fullmatch(key):
        raise BarbError("That is not a whole API key. Copy it again: Claude's begin with sk-ant-.")
    return key


def without_secrets(value: T) -> T:
    """Text, or a JSON value, with every key and token replaced, even one wrapped over lines.

    All typed text passes through here before it is stored or sent.
    """
    secrets = [os.environ.get(name, "").strip() for name in _SECRET_VARIABLES]
    with suppress(BarbError):
        secrets += saved_keys().values()
    known = [
        re.compile(f"{_WRAP}*".join(map(re.escape, secret)))
        for secret in sorted(secrets, key=len, reverse=True)
        if len(secret) >= _SHORTEST_SECRET
    ]
    return cast(T, map_strings(partial(_hide, known), value))


def cleaned(value: T) -> T:
    """Text or JSON from outside, fit to be shown, saved and passed on."""
    return cast(T, without_secrets(printable_json(value)))


def without_typed_keys(text: str, typed: str) -> str:
    """The text without secrets, or the later lines of any key in `typed`, the latest keystrokes.

    A key's first line is hidden or sent by then, so the text alone can't show what the rest are.
    """
    for found in _CLAUDE_KEY.finditer(typed):
        for _, piece in _NEXT_PIECE.findall(typed, found.end(), _end_of_key(found)):
            if len(piece) >= _SHORTEST_PIECE or piece.endswith("AA"):
                text = re.sub(rf"(?<![\w-]){piece}(?![\w-])", HIDDEN, text)
    return _HIDDEN_IN_PIECES.sub(HIDDEN, without_secrets(text))


def _hide(known: list[re.Pattern[str]], text: str) -> str:
    for secret in [*known, DATABENTO_KEY]:
        text = secret.sub(HIDDEN, text)
    kept, position = [], 0
    while found := _CLAUDE_KEY.search(text, position):
        kept.append(text[position : found.start()])
        position = _end_of_key(found)
    return _LAST_LINE.sub(HIDDEN, HIDDEN.join([*kept, text[position:]]))


def _end_of_key(found: re.Match[str]) -> int:
    """An unfinished key takes in the pieces after it, up to the first that is a word."""
    key, end = re.sub(_WRAP, "", found[0]), found.end()
    while not (len(key) >= _CLAUDE_KEY_LENGTH and key.endswith("AA")):
        if not (following := _NEXT_PIECE.match(found.string, end)):
            break
        gap, piece = following.groups()
        # A one-line field turns a break into a space, but so are "NQ" and "2024" set apart.
        likely = "\n" in gap or "\r" in gap or len(piece) >= _SHORTEST_SECRET or piece[-2:] == "AA"
        if not likely or _WORD.fullmatch(piece):
            break
        key, end = key + piece, following.end()
    return end


def _keys_in(stored: dict[str, object]) -> dict[str, str]:
    keys = stored.get("keys")
    if stored["version"] == 1:
        key = stored["api_key"]
        keys = {ANTHROPIC if str(key).startswith("sk-ant") else UNKNOWN_ADDRESS: key}
    if not (isinstance(keys, dict) and all(map(_ANY_KEY.fullmatch, keys.values()))):
        raise ValueError
    return keys
