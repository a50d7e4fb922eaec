"""Prints a card for a person, on a terminal or into a pipe."""

from collections.abc import Iterator, Sequence

from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from barb.contract.cards import BarChart, Block, Card, Cell, HorizontalBar, MetricsGrid, Table
from barb.contract.text import printable

MAX_PRINTED_ROWS = 30
_BAR_WIDTH = 24


def print_card(card: Card) -> None:
    """Charts over time and heatmaps are left to the app; their tables are printed."""
    console = Console(highlight=False)
    console.print(_text(card.title, "bold"))
    for block in card.blocks:
        for part in _parts(block, console):
            console.print()
            console.print(part)
    console.print()
    for note in card.notes:
        console.print(_text(note, "dim"), soft_wrap=True)


def _parts(block: Block, console: Console) -> Iterator[RenderableType]:
    mark = "#" if console.options.ascii_only else "█"
    match block:
        case MetricsGrid():
            items = [
                Text("\n").join(
                    [_text(item.label, "dim"), _text(item.value, f"bold {item.color or ''}")]
                )
                for item in block.items
            ]
            yield Columns(items, padding=(1, 3))
        case HorizontalBar():
            rows = [(item.label, item.value, item.detail or "") for item in block.items]
            yield _bars(rows, mark, "+,", block.title)
        case BarChart():
            pairs = ((row[block.category_key], row[block.value_key]) for row in block.rows)
            rows = [(_cell(name), v, "") for name, v in pairs if isinstance(v, int | float)]
            if 0 < len(rows) <= MAX_PRINTED_ROWS:
                yield _bars(rows, mark, ",", block.value_key)
        case Table():
            yield _table(block, console.width)


def _bars(rows: Sequence[tuple[str, float, str]], mark: str, spec: str, title: str | None) -> Grid:
    largest = max((abs(value) for _, value, _ in rows), default=0) or 1
    grid = Grid.grid(padding=(0, 2))
    grid.title, grid.title_justify = _text(title, "dim") if title else None, "left"
    grid.add_column(overflow="fold")
    grid.add_column(justify="right", no_wrap=True)
    figures = _aligned([value for _, value, _ in rows], spec)
    for (label, value, detail), figure in zip(rows, figures, strict=True):
        colour = "red" if value < 0 else "green" if "+" in spec else "cyan"
        bar = mark * round(_BAR_WIDTH * abs(value) / largest)
        grid.add_row(_text(label), figure, Text(bar, colour), _text(detail, "dim"))
    return grid


def _table(table: Table, width: int) -> Text:
    """As many whole columns as fit: a clipped number would read as another."""
    rows = table.rows[:MAX_PRINTED_ROWS]
    lines, shown = [Text() for _ in range(len(rows) + 1)], 0
    for name in table.columns:
        column = [_text(name, "dim"), *map(_text, _aligned([row.get(name) for row in rows]))]
        size = max(cell.cell_len for cell in column) + 2 * bool(shown)
        if shown and lines[0].cell_len + size > width:
            break
        for line, cell in zip(lines, column, strict=True):
            line.append(" " * (size - cell.cell_len)).append(cell)
        shown += 1
    if len(rows) < len(table.rows) or shown < len(table.columns):
        extent = f"{len(rows)} of {len(table.rows):,} rows, {shown} of {len(table.columns)} columns"
        lines.append(Text(f"{extent}. A tool's command has all with --output FILE.", "dim"))
    return Text("\n").join(lines)


def _cell(value: Cell) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _aligned(cells: Sequence[Cell], spec: str = "") -> list[str]:
    """A column's cells, its floats with as many decimals as the longest needs."""
    floats = [cell for cell in cells if isinstance(cell, float)]
    decimals = max((len(f"{n:.10f}".rstrip("0").partition(".")[2]) for n in floats), default=0)
    numeric = (int, float)
    return [f"{c:{spec}.{decimals}f}" if type(c) in numeric else _cell(c) for c in cells]


def _text(text: str, style: str = "") -> Text:
    return Text(" ".join(printable(text).split()), style)
