"""What happened to bars on their way into the store, collected for the report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from barb.notes import counted

Progress = Callable[[int, int], None]  # done, total; it may raise Cancelled

# Faults in more than this share of the rows mean that the file was misread, not that it is dirty.
MAX_FAULTY_SHARE = 0.01
_ALWAYS_FORGIVEN = 3


@dataclass
class RowCounts:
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
class ImportLog:
    times: list[str] = field(default_factory=list)
    duplicates: RowCounts = field(default_factory=RowCounts)
    repaired: RowCounts = field(default_factory=RowCounts)
    left_out: RowCounts = field(default_factory=RowCounts)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cost: list[str] = field(default_factory=list)


def too_many(faulty: int, total: int) -> bool:
    if faulty <= _ALWAYS_FORGIVEN:
        return faulty * 4 > total
    return faulty > MAX_FAULTY_SHARE * total


def quoted(cell: object) -> str:
    """A piece of a file, short and inert enough for a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def labelled(heading: str, lines: Iterable[tuple[str, str]]) -> str:
    """A report: its heading, and under that a label and a text on each line."""
    return "\n".join([heading, *(f"  {label:<11} {text}" for label, text in lines)])


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """A table as text. `sides` has `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{n}}}" for side, n in zip(sides, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in rows)
