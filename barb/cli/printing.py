"""Prints a card for a person, on a terminal or into a pipe."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.text import Text

from barb.contract.cards import (
    BarChart,
    Block,
    Card,
    Cell,
    Heatmap,
    HorizontalBar,
    Measure,
    Metric,
    MetricsGrid,
    Table,
)
from barb.contract.formats import NumberFormat, as_number, cell_text
from barb.contract.labels import (
    THIN,
    by_kind,
    by_rank,
    column_name,
    figure_text,
    is_thin,
    leading_first,
    measure_of,
    only_repeats,
    readable,
    table_heading,
    with_unit,
)
from barb.contract.text import printable

MAX_PRINTED_ROWS = 30
MAX_SAMPLE_ROWS = 5  # of a longer table, when figures are the answer
_LONGEST_BAR, _SHORTEST_BAR = 24, 6
_NARROWEST_WRAP = 20  # a date with its time is shorter, and so never wraps


def print_card(card: Card) -> None:
    """Prints all but the charts over time and the blocks of detail, which only the app shows."""
    console = Console(highlight=False)
    warnings, findings, assumptions = by_kind(card.notes, card.note_kinds or [])
    verdict = [_text(card.headline, "bold")] if card.headline else []
    verdict += [_text(f"Warning: {warning}", "yellow") for warning in warnings]
    blocks = [b for b in card.blocks if not (b.detail or only_repeats(b, card.headline))]
    has_figures = any(isinstance(block, MetricsGrid) for block in card.blocks)
    most_rows = MAX_SAMPLE_ROWS if has_figures else MAX_PRINTED_ROWS
    sections: list[Sequence[RenderableType]] = [
        [_text(card.title, "bold"), *verdict],
        *([part] for block in blocks for part in _parts(block, console, most_rows)),
        [_text(finding) for finding in findings],
        [_text(rule, "dim") for rule in card.rules or []],
        [_text(" ".join(assumptions), "dim")] if assumptions else [],
    ]
    height = sum(
        1 + sum(len(console.render_lines(p)) for p in parts) for parts in sections if parts
    )
    if console.is_terminal and height > console.height:  # the top has scrolled away by now
        sections.append(verdict)
    for n, parts in enumerate(filter(None, sections)):
        console.line(1 if n else 0)
        for part in parts:
            console.print(part, soft_wrap=isinstance(part, Text) and not console.is_terminal)


def _parts(block: Block, console: Console, most_rows: int) -> Iterator[RenderableType]:
    match block:
        case MetricsGrid():
            yield from _figures(block.items)
        case HorizontalBar() if block.title or block.items[1:]:  # one alone is the total again
            rows = [(item.label, item.value, item.detail or "") for item in block.items]
            yield _bars(rows, console, measure_of(block, "value"), block.title)
        case BarChart():
            measure = measure_of(block, block.value_key)
            names = _written([row[block.category_key] for row in block.rows], Measure(label=""))
            rows = [
                (name, value, THIN if is_thin(block, row) else "")
                for name, row in zip(names, block.rows, strict=True)
                if isinstance(value := row[block.value_key], int | float)
            ]
            title = block.title or column_name(measure)
            title += f", {block.mark.label} {block.mark.value:,.10g}" if block.mark else ""
            if 0 < len(rows) <= MAX_PRINTED_ROWS:
                yield _bars(rows, console, measure, title)
        case Heatmap():
            if grid := _fitting_grid(block, console.width):
                yield grid
        case Table():
            whole = len(block.rows) <= MAX_PRINTED_ROWS
            yield _table(block, console.width, MAX_PRINTED_ROWS if whole else most_rows)


def _figures(items: Sequence[Metric]) -> Iterator[RenderableType]:
    def label(item: Metric) -> Text:
        return _text(readable(item.label), "dim")

    def value(item: Metric, style: str) -> Text:
        colour = item.color if item.color in ("green", "red") else ""
        text = _text(figure_text(item), f"{style} {colour}")
        return Text(" ").join([text, _text(item.remark)]) if item.remark else text

    main, details = by_rank(items)
    yield Columns([Text("\n").join([label(i), value(i, "bold")]) for i in main], padding=(1, 2))
    if details:
        pairs = [Text(" ").join([label(item), value(item, "")]) for item in details]
        yield Columns(pairs, padding=(0, 3), column_first=True)


def _bars(
    rows: Sequence[tuple[str, float, str]], console: Console, measure: Measure, title: str | None
) -> Text:
    """A text bar chart, scaled to the width that the labels leave."""
    values = [value for _, value, _ in rows]
    labels = [_text(readable(label)) for label, _, _ in rows]
    amounts = [_text(with_unit(each, measure.unit)) for each in _written(values, measure)]
    details = [_text(detail, "dim") for _, _, detail in rows]
    sizes = [max((t.cell_len for t in texts), default=0) for texts in (labels, amounts, details)]
    room = max(_SHORTEST_BAR, min(_LONGEST_BAR, console.width - sum(sizes) - 6))
    mark, largest = "#" if console.options.ascii_only else "█", max(map(abs, values), default=0)
    lines = [_text(title, "dim")] if title else []
    for label, value, amount, detail in zip(labels, values, amounts, details, strict=True):
        colour = ("red" if value < 0 else "green") if measure.gain else "cyan"
        bar = Text((mark * round(room * abs(value) / (largest or 1))).ljust(room), colour)
        label.align("left", sizes[0])
        amount.align("right", sizes[1])
        lines.append(Text("  ").join([label, amount, bar, detail]))
        lines[-1].rstrip()
    return Text("\n").join(lines)


def _fitting_grid(heatmap: Heatmap, width: int) -> Text | None:
    """The heatmap as a grid of numbers. None if that is too large: its table follows anyway."""
    measure, rows = measure_of(heatmap, heatmap.value_key), heatmap.rows
    texts = _written([row.get(heatmap.value_key) for row in rows], measure)
    cells = {}
    for row, text in zip(rows, texts, strict=True):
        place = cell_text(row[heatmap.y_key]), cell_text(row[heatmap.x_key])
        cells[place] = f"{text}*" if is_thin(heatmap, row) else text
    ys, xs = (list(dict.fromkeys(place[axis] for place in cells)) for axis in (0, 1))
    down, across = (measure_of(heatmap, key).label for key in (heatmap.y_key, heatmap.x_key))
    lines = [["", *xs], *([y, *(cells.get((y, x), "") for x in xs)] for y in ys)]
    sizes = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if sum(sizes) + 2 * len(xs) > width or len(ys) > MAX_PRINTED_ROWS:
        return None
    title = _text(
        f"{heatmap.title or column_name(measure)} · rows: {down}, columns: {across}", "dim"
    )
    body = (Text(printable("  ".join(map(str.rjust, line, sizes)))) for line in lines)
    return Text("\n").join([title, *body])


def _table(table: Table, width: int, most_rows: int) -> Text:
    """As many whole columns as fit: a clipped number would read as another. Sentences wrap."""
    rows = table.rows[:most_rows]
    lines, shown = [Text() for _ in range(len(rows) + 1)], 0
    for name in leading_first(table):
        measure, cells = measure_of(table, name), [row.get(name) for row in rows]
        column = [_text(column_name(measure), "dim"), *map(_text, _written(cells, measure))]
        size = max(cell.cell_len for cell in column)
        words = all(cell is None or isinstance(cell, str) for cell in cells)
        indent = lines[0].cell_len + 2
        room = width - indent - (2 if table.thin_key else 0)
        if shown and size > room:
            if words and room >= _NARROWEST_WRAP:
                for line, cell in zip(lines, column, strict=True):
                    pieces = textwrap.wrap(cell.plain, room, break_on_hyphens=False)
                    line.append("  " + ("\n" + " " * indent).join(pieces), cell.style)
                shown += 1
            break
        for line, cell in zip(lines, column, strict=True):
            cell.align("left" if words else "right", size)
            line.append("  " if shown else "").append(cell)
        shown += 1
    for line, row in zip(lines[1:], rows, strict=True):
        line.stylize("bold cyan" if row.get(table.marked_key or "") else "")
    thin = [line for line, row in zip(lines[1:], rows, strict=True) if is_thin(table, row)]
    for line in thin:
        line.append(" *")
    lines += [Text(THIN, "dim")] if thin else []
    if len(rows) < len(table.rows) or shown < len(table.columns):
        extent = f"{len(rows)} of {len(table.rows):,} rows, {shown} of {len(table.columns)} columns"
        lines.append(Text(f"{extent}. A tool's command has all with --output FILE.", "dim"))
    for line in lines:
        line.rstrip()
    heading = table_heading(table)
    return Text("\n").join([_text(heading, "dim"), *lines] if heading else lines)


def _written(cells: Sequence[Cell], measure: Measure) -> list[str]:
    """A column's cells as the app writes them, but for blanks and commas."""
    numbers = list(map(as_number, cells))
    write = NumberFormat.of(measure, (number for number in numbers if number is not None))
    if not measure.unit:  # a row of prices with commas would cost the table a column
        write = replace(write, grouped=False)
    return [
        write(number) if number is not None else "" if cell is None else cell_text(cell)
        for cell, number in zip(cells, numbers, strict=True)
    ]


def _text(text: str, style: str = "") -> Text:
    return Text(" ".join(printable(text).split()), style)
