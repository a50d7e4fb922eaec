"""Cards and conversations as text to keep: CSV, JSON and Markdown, and saving it to a file."""

import csv
import errno
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from barb.contract.backend import Message
from barb.contract.cards import HorizontalBar, MetricsGrid, Model
from barb.contract.events import CardJson
from barb.contract.formats import NumberFormat, counted, one_line
from barb.contract.labels import (
    THIN,
    by_rank,
    figure_text,
    is_thin,
    measure_of,
    readable,
)
from barb.contract.text import printable, printable_json, spreadsheet_cell
from barb.credentials import without_secrets
from barb.folders import write_whole
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.sheet import LazyTable, RawRow, Sheet
from barb_tui.chat.answer import message_items
from barb_tui.items import AppNote, CardItem, Footnote, Prose, UserLine

MAX_MARKDOWN_ROWS = 50

_SIGNED_FIGURE = re.compile(r"[+-]\d[\d,]*(\.\d+)?%?")


def _csv_cell(value: object) -> object:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and not _SIGNED_FIGURE.fullmatch(value):
        return spreadsheet_cell(printable(value))
    return value


def table_csv(columns: Sequence[str], rows: Iterable[RawRow]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return without_secrets(text.getvalue())


def shareable(card: CardJson) -> CardJson:
    """A card from a file, or from an older Barb's chat, may have a key in its text."""
    clean: CardJson = without_secrets(printable_json(card))
    return clean


def card_json(card: CardJson) -> str:
    return json.dumps(shareable(card), ensure_ascii=False, indent=1) + "\n"


def _escaped(text: object) -> str:
    return re.sub(r"([\\`*\[\]<|])", r"\\\1", one_line(text))


def _markdown_table(names: Sequence[str], right: Sequence[bool], rows: list[list[str]]) -> str:
    rule = ["---:" if aligned else "---" for aligned in right]
    lines = [map(_escaped, names), rule, *(map(_escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _block_markdown(block: Model) -> str:
    """Charts are left out: their figures are in the card's tables."""
    if isinstance(block, MetricsGrid) and block.items:
        main, details = by_rank(block.items)
        values = [f"{figure_text(item)} {item.remark or ''}" for item in main]
        labels = [readable(item.label) for item in main]
        rest = (f"{readable(item.label)} {figure_text(item)}" for item in details)
        table = _markdown_table(labels, [True] * len(labels), [values]) if main else ""
        return f"{table}\n\n{_escaped(' · '.join(rest))}".strip()
    if isinstance(block, HorizontalBar) and block.items:
        write = NumberFormat.of(measure_of(block, "value"), (i.value for i in block.items)).in_full
        rows = [[readable(i.label), write(i.value), i.detail or ""] for i in block.items]
        return _markdown_table([block.title or "", "", ""], [False, True, False], rows)
    if isinstance(block, LazyTable) and block.columns:
        return _rows_markdown(block)
    return ""


def _rows_markdown(table: LazyTable) -> str:
    shown = table.rows[:MAX_MARKDOWN_ROWS]
    columns = Sheet(table.model_copy(update={"rows": shown})).columns
    rows = [[column.text(row) for column in columns] for row in shown]
    thin = [cells for cells, row in zip(rows, shown, strict=True) if is_thin(table, row)]
    for cells in thin:
        cells[0] += "*"
    left_out = len(table.rows) - len(shown)
    parts = [
        f"**{_escaped(table.heading)}**" if table.heading else "",
        _markdown_table([c.name for c in columns], [c.numeric for c in columns], rows),
        _escaped(THIN) if thin else "",
        f"{counted(left_out, 'rows')} more." if left_out else "",
    ]
    return "\n\n".join(filter(None, parts))


def _listed(sentences: Sequence[str], heading: str) -> str:
    lines = "\n".join(f"- {_escaped(sentence)}" for sentence in sentences)
    return lines and f"{heading}:\n\n{lines}"


def _card_markdown(card_data: CardJson) -> str:
    card = ShownCard(card_data)
    parts = [
        f"### {_escaped(card.title)}",
        card.headline and f"**{_escaped(card.headline)}**",
        *(f"> **Warning:** {_escaped(warning)}" for warning in card.warnings),
        *map(_escaped, card.findings),
        _listed(card.rules, "Rules"),
        *map(_block_markdown, card.blocks),
        _listed(card.assumptions, "Assumptions"),
    ]
    return "\n\n".join(filter(None, parts))


def _message_parts(message: Message) -> Iterator[str]:
    yield "## You" if message.role == "user" else "## Barb"
    for item in message_items(message):
        match item:
            case UserLine() | Prose() | Footnote():
                yield item.text.strip()
            case CardItem():
                yield _card_markdown(item.card)
            case AppNote():
                yield f"*{_escaped(item.text)}*"


def conversation_markdown(title: str, messages: Iterable[Message]) -> str:
    parts = [f"# {_escaped(title) or 'Conversation'}"]
    for message in messages:
        parts += _message_parts(message)
    return "\n\n".join(filter(None, parts)) + "\n"


def file_name(title: str, suffix: str) -> str:
    """A name made from a title that no file in the working folder has yet."""
    stem = "-".join(re.findall(r"\w+", without_secrets(title).casefold()))[:50].strip("-") or "barb"
    name, copy = f"{stem}{suffix}", 1
    while Path(name).exists():
        copy += 1
        name = f"{stem}-{copy}{suffix}"
    return name


def save_text(path: Path, text: str, *, replace: bool = False) -> None:
    """Raises FileExistsError unless told to replace. A failed write leaves what was there."""
    if without_secrets(path.name) != path.name:
        raise OSError(errno.EINVAL, "A key or token can't be part of a file's name")
    # Without the byte order mark Excel misreads anything but ASCII.
    marked = path.suffix.lower() == ".csv" and not text.isascii()
    if not replace and path.exists():
        raise FileExistsError(path)
    write_whole(path, text.encode("utf-8-sig" if marked else "utf-8"))
