"""The model's Markdown as lines of styled text, with nothing in it that can be obeyed."""

from collections import Counter
from functools import lru_cache
from itertools import pairwise
from typing import Self

from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme
from textual.content import Content

from barb.contract.text import printable
from barb_tui.widgets.markdown_syntax import parse
from barb_tui.widgets.markdown_table import WholeTable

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
