"""The model's Markdown as lines of styled text.

Arithmetic is not emphasis, a line break is kept, and a table never splits a number.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from rich import box, markdown
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from rich.theme import Theme
from textual.content import Content

from barb.contract.events import MARK
from barb.contract.text import printable

# Chinese, Japanese and Korean have no spaces to put around emphasis.
_WORD = r"[^\W_\u2e80-\uffff]"
_AFTER_OPERAND = rf"(?:(?<={_WORD})|(?<=[)\]%]))"
_SIGN = re.compile(
    rf"{_AFTER_OPERAND}\*(?={_WORD}|[(\[$€£]|[-+−.]\d)"  # 2*atr(14)
    rf"|{_AFTER_OPERAND}\*\*(?=\d)"  # x**2
    r"|(?<=\()\*(?=\))|(?<=/)\*(?=\.)"  # count(*), bars/*.csv
)
_CLOSES_AT_MOST = re.compile(rf"{_AFTER_OPERAND}\*\*")  # x**n, but also **20**pts
_CODE = re.compile(r"`[^`\n]+`")
_COMPARISON = re.compile(r"^>(?=[=\d])")  # >50 is no quotation

_GAP = 2
_LONGEST_WORD = 24  # a longer one, such as a link, may be split
_COMFORTABLE = 16  # once a table is in parts, its words get room to be read

_MIN_WIDTH = 20
_DEEPEST = 18  # of tokens: a list in a list is two deeper

# Any colour stands for the accent and dim for muted, so rendered lines suit every theme.
_STYLES = {
    **{f"h{level}": "bold" for level in range(1, 7)},
    "code": "blue",
    "code_block": "blue",
    "block_quote": "dim",
    "item.bullet": "dim",
    "item.number": "dim",
    "link": "none",
    "link_url": "dim",
    "table.border": "dim",
    "table.header": "bold",
}
_CONSOLE = Console(theme=Theme({f"markdown.{name}": style for name, style in _STYLES.items()}))


def _emphasis(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if sign := _SIGN.match(state.src, start):
        state.pending += "" if silent else sign[0]
        state.pos = sign.end()
        return True
    if not emphasis.tokenize(state, silent):
        return False
    if _CLOSES_AT_MOST.match(state.src, start):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open = False
            delimiter.close |= state.src.endswith(MARK, 0, start)  # **20[?]**pts
    return True


# Without HTML, entities, images or link definitions, all of which would make text vanish.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    .enable(["table", "strikethrough"])
    .disable(["entity", "image", "reference"])
)
_PARSER.inline.ruler.at("emphasis", _emphasis)


def parse(source: str) -> list[Token]:
    tokens = _PARSER.parse(source)
    if (escaped := _escaped(source, tokens)) != source:
        tokens = _PARSER.parse(escaped)
    for child in (child for token in tokens for child in token.children or []):
        if child.type == "softbreak":
            child.type = "hardbreak"
    return tokens


def _escaped(source: str, tokens: list[Token]) -> str:
    """With a backslash before each sign that was taken for markup and wasn't meant as it."""
    lines = source.split("\n")
    for token in tokens:
        span = slice(*token.map or (0, 0))
        if token.type == "table_open":  # `|gap|` would push a row's figures under other headings
            lines[span] = [_CODE.sub(_without_borders, line) for line in lines[span]]
        elif token.type == "blockquote_open":
            lines[span] = [_COMPARISON.sub(r"\\>", line) for line in lines[span]]
    return "\n".join(lines)


def _without_borders(code: re.Match[str]) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", code[0])


@dataclass
class _TableColumn:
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
            _TableColumn(heading.content, [row.cells[n].content for row in rows])
            for n, heading in enumerate(headings)
        ]
        for number, part in enumerate(_parts(columns, options.max_width)):
            if number:
                yield Text()
            yield _table(part, options.max_width, columns[0])


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _parts(columns: list[_TableColumn], width: int) -> Iterator[list[_TableColumn]]:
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


def _table(columns: list[_TableColumn], width: int, first: _TableColumn) -> Table:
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


class _Heading(markdown.Heading):
    LEVEL_ALIGN = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.rstrip()
        yield Padding(self.text, (0, 0, 0, 2))


class _ListItem(markdown.ListItem):
    """Rich would count on from the first number, and draw a plus sign as a bullet."""

    token: Token

    @classmethod
    def create(cls, markdown: markdown.Markdown, token: Token) -> Self:
        item = cls()
        item.token = token
        return item

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        written = int(self.token.info)
        return super().render_number(console, options, written, max(written, last_number))

    def render_bullet(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = list(super().render_bullet(console, options))
        if self.token.markup == "+":
            parts[:1] = [Segment(" + ")]
        return parts


class _Markdown(markdown.Markdown):
    elements = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": WholeTable,
        "list_item_open": _ListItem,
    }

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = tokens


def split_blocks(source: str) -> list[str]:
    """The paragraphs, lists and tables of a text. Joined, they are the text again."""
    lines = source.split("\n")
    starts = [token.map[0] for token in parse(source) if token.level == 0 and token.map]
    cuts = [0, *starts[1:]]
    whole = ["\n".join(lines[start:end]) + "\n" for start, end in pairwise(cuts)]
    return [*whole, "\n".join(lines[cuts[-1] :])]


@lru_cache(maxsize=512)
def render_block(source: str, width: int) -> Content:
    """A block that would lose a letter or a digit in the drawing is shown as it was typed."""
    tokens, width = parse(source), max(width, _MIN_WIDTH)
    if all(token.level <= _DEEPEST for token in tokens):
        drawn = _draw(tokens, width)
        languages = "".join(token.info for token in tokens if token.type == "fence")
        lost = Counter(source) - Counter(drawn.plain + languages)
        if not any(map(str.isalnum, lost)):
            return drawn
    lines = Content(printable(source).strip("\n")).expand_tabs(4).wrap(width)
    return Content("\n").join(line.rstrip() for line in lines)


def _draw(tokens: list[Token], width: int) -> Content:
    options = _CONSOLE.options.update_width(width)
    lines = [
        Content.assemble(
            *((printable(part.text), _style(part.style)) for part in Segment.simplify(line))
        ).rstrip()
        for line in _CONSOLE.render_lines(_Markdown(tokens), options, pad=False)
    ]
    while lines and not lines[0].plain:
        del lines[0]
    return Content("\n").join(lines).rstrip()


def _style(style: Style | None) -> str:
    if style is None:
        return ""
    parts = {
        "bold": style.bold,
        "italic": style.italic,
        "strike": style.strike,
        "$text-muted": style.dim and not style.color,
        "$primary": style.color,
    }
    return " ".join(name for name, applies in parts.items() if applies)
