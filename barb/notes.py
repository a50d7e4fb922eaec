"""The sentences that go with a result, each of a kind that says how loudly to show it.

A warning may change the trader's decision: it has a size, and says what to do. A finding is part
of the answer. Any other sentence is an assumption.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

NoteKind = Literal["warning", "finding", "assumption"]


@dataclass(frozen=True)
class Note:
    text: str
    kind: NoteKind = "assumption"

    @property
    def warns(self) -> bool:
        return self.kind == "warning"

    def about(self, subject: str) -> "Note":
        return Note(f"{subject}: {self.text}", self.kind)


def warning(text: str, when: object = True) -> Note:
    """Only an assumption, unless `when` is true."""
    return Note(text, "warning" if when else "assumption")


def finding(text: str, when: object = True) -> Note:
    return Note(text, "finding" if when else "assumption")


def as_note(note: Note | str) -> Note:
    return Note(note) if isinstance(note, str) else note


def in_order(notes: Iterable[Note | str]) -> list[Note]:
    """Each sentence once: warnings, then findings, then assumptions."""
    once: dict[str, Note] = {}
    for note in map(as_note, notes):
        once.setdefault(note.text, note)
    return sorted(once.values(), key=lambda note: get_args(NoteKind).index(note.kind))


def texts(notes: Iterable[Note]) -> list[str]:
    return [note.text for note in notes]


def listed(items: Sequence[str], word: str = "and") -> str:
    """As in "A, B and C"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some_of(names: Iterable[str], most: int = 6) -> str:
    """Each once; and of too many, "A, B and 7 more"."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1} more"]
    return listed(shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
