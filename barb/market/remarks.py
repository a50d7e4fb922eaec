"""What happened to bars on their way into the store, collected for the report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[int, int], None]  # done, total; it may raise Cancelled

# Faults in more than this share of the rows mean that the file was misread, not that it is dirty.
MAX_FAULTY_SHARE = 0.01
_ALWAYS_FORGIVEN = 3


@dataclass
class Tally:
    """Counts of rows by reason, each with its first example."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, count: int, example: str = "") -> None:
        if count:
            self.counts[reason] += int(count)
            self.examples.setdefault(reason, f" (first: {example})" if example else "")

    def lines(self) -> list[str]:
        return [f"{counted(n, 'row')} {why}{self.examples[why]}" for why, n in self.counts.items()]


@dataclass
class Remarks:
    times: list[str] = field(default_factory=list)
    duplicates: Tally = field(default_factory=Tally)
    repaired: Tally = field(default_factory=Tally)
    left_out: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def too_many(faulty: int, total: int) -> bool:
    if faulty <= _ALWAYS_FORGIVEN:
        return faulty * 4 > total
    return faulty > MAX_FAULTY_SHARE * total


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(cell: object) -> str:
    """A piece of a file, short and inert enough for a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
