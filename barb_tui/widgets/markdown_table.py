"""A table in the model's text. No number is split: columns that don't fit go in a second table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box, markdown
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

_GAP = 2
_LONGEST_WORD = 24  # a longer one, such as a link, may be split
_COMFORTABLE = 16  # once a table is in parts, its words get room to be read


@dataclass
class _Column:
    heading: Text
    cells: list[Text]

    def __post_init__(self) -> None:
        texts = [text.plain for text in (self.heading, *self.cells)]
        # Spaces may part a figure's thousands, or its unit from it.
        pieces = [p for text in texts for p in ([text] if _is_figure(text) else text.split())]
        self.least = min(max(map(cell_len, pieces), default=1), _LONGEST_WORD)
        self.most = max(1, *map(cell_len, texts))
        self.comfortable = max(self.least, min(self.most, _COMFORTABLE))
        self.numeric = all(_is_figure(cell.plain) for cell in self.cells if cell.plain)


def _is_figure(text: str) -> bool:
    return any(map(str.isdigit, text)) and sum(map(str.isalpha, text)) <= 3


class WholeTable(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        headings = self.header.row.cells if self.header and self.header.row else []
        rows = self.body.rows if self.body else []
        columns = [
            _Column(heading.content, [row.cells[n].content for row in rows])
            for n, heading in enumerate(headings)
        ]
        for number, part in enumerate(_parts(columns, options.max_width)):
            if number:
                yield Text()
            yield _table(part, options.max_width, columns[0])


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _parts(columns: list[_Column], width: int) -> Iterator[list[_Column]]:
    """Each part repeats the first column, which names the rows, if there is room for it."""
    if _span([column.least for column in columns]) <= width:
        yield columns
        return
    first = columns[0]
    part = [first]
    for column in columns[1:]:
        if _span([each.comfortable for each in (*part, column)]) > width:
            fits_beside_first = _span([first.least, column.least]) <= width
            if part != [first] or not fits_beside_first:
                yield part
            part = [first] if fits_beside_first else []
        part.append(column)
    yield part


def _table(columns: list[_Column], width: int, first: _Column) -> Table:
    widths = [min(column.least, width) for column in columns]
    for _ in range(width - _span(widths)):
        if wanting := [n for n, column in enumerate(columns) if widths[n] < column.most]:
            widths[min(wanting, key=widths.__getitem__)] += 1
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        style="markdown.table.border",
        header_style="markdown.table.header",
    )
    for column, room in zip(columns, widths, strict=True):
        right = column.numeric and column is not first
        for text in (column.heading, *column.cells):
            if right and text.justify == "default":
                text.justify = "right"
        table.add_column(column.heading, width=room, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    return table
