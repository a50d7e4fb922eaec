"""A query's headline, blocks and summary, and the listings that all its shapes share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from barb.contract.cards import Block, Row, Table
from barb.notes import Note, counted
from barb.query.meanings import Meaning, clipped
from barb.query.outcome import RowSet
from barb.tools.cards.tables import MAX_CARD_ROWS, MAX_TOLD, table
from barb.tools.query.writing import Style, told

MAX_CARD_CELLS = 100_000
MAX_SUMMARY_CHARACTERS = 6_000
_CELL_CHARACTERS = 60
SHORT_LIST = 12  # rows that show without being unfolded


@dataclass(frozen=True)
class QueryAnswer:
    headline: str
    blocks: list[Block]
    summary: str
    notes: Sequence[Note | str] = field(default_factory=list)


def styles_of(
    rows: RowSet, names: Iterable[str], meanings: Mapping[str, Meaning]
) -> dict[str, Style]:
    return {
        name: Style.exact(meanings[name], rows.column(name).array)
        if name in meanings
        else Style(Meaning(name))
        for name in names
    }


def rows_on_card(rows: RowSet, names: Iterable[str]) -> int:
    """Every row repeats the names, so a cell with a long name or text counts as several."""
    text = max(map(len, rows.scope.texts), default=0)
    cells = sum(1 + (len(name) + text) // _CELL_CHARACTERS for name in names)
    return max(1, min(MAX_CARD_ROWS, MAX_CARD_CELLS // cells))


def listing(styles: Mapping[str, Style], rows: list[Row], noun: str) -> Table:
    block = table(list(styles), rows, f"{noun}s")
    block.measures = {name: style.measure for name, style in styles.items()}
    return block


def cut_short(block: Table, total: int) -> list[str]:
    if len(block.rows) == total:
        return []
    return [
        f"The table has the first {len(block.rows):,} of {total:,} {block.title}: a card holds "
        f"{MAX_CARD_ROWS:,} rows or {MAX_CARD_CELLS:,} cells. --output writes them all."
    ]


def summary(lines: Sequence[str]) -> str:
    """The lines that fit, with room left for a listing."""
    kept = _fitting(lines, MAX_SUMMARY_CHARACTERS // 2)
    if withheld := len(lines) - len(kept):
        kept.append(f"Withheld for size: {counted(withheld, 'more line')}. Ask for fewer columns.")
    return "\n".join(kept)


def summary_with_listing(
    lines: Sequence[str], styles: Mapping[str, Style], rows: list[Row], total: int, noun: str
) -> str:
    """The lines, then as many of the rows as Claude may see."""
    head = summary(lines)
    if not rows:
        return head
    header = " | ".join(heading(name, style) for name, style in styles.items())
    body = [" | ".join(told(row[name]) for name in styles) for row in rows[:MAX_TOLD]]
    kept = _fitting([header, *body], MAX_SUMMARY_CHARACTERS - len(head) - 200)
    if withheld := total - len(kept[1:]):
        kept.append(f"Withheld: {counted(withheld, noun)}. To see some, use where, sort and limit.")
    return "\n".join([head, *kept])


def heading(name: str, style: Style) -> str:
    unit = style.meaning.sign
    return clipped(name, 60) + (f" ({unit})" if unit else "")


def _fitting(lines: Sequence[str], room: int) -> list[str]:
    ends = accumulate(len(line) + 1 for line in lines)
    return [line for line, end in zip(lines, ends, strict=True) if end <= room]
