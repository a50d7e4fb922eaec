"""The sentences that go with a result, each of a kind that says how loudly to show it.

A warning may change the trader's decision: it has a size, and says what to do. A finding is part
of the answer. Any other sentence is an assumption. Notes are strings, as results have always
given them, so whatever builds a new string from a note must give it its kind again.
"""

from collections.abc import Iterable
from typing import Literal, cast, get_args

NoteKind = Literal["warning", "finding", "assumption"]


class _Note(str):
    kind: NoteKind


def note(kind: NoteKind, text: str) -> str:
    made = _Note(text)
    made.kind = kind
    return made


def warning(text: str) -> str:
    return note("warning", text)


def finding(text: str) -> str:
    return note("finding", text)


def kind_of(text: str) -> NoteKind:
    return text.kind if isinstance(text, _Note) else "assumption"


def in_kinds(texts: Iterable[str], kinds: Iterable[str] | None) -> list[str]:
    """A card's notes, each with its kind again."""
    return [note(cast(NoteKind, k), text) for text, k in zip(texts, kinds or (), strict=True)]


def in_order(notes: Iterable[str]) -> list[str]:
    """Each note once: warnings, then findings, then assumptions."""
    return sorted(dict.fromkeys(notes), key=lambda text: get_args(NoteKind).index(kind_of(text)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
