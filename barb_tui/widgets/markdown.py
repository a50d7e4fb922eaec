"""The model's Markdown as lines of styled text, with nothing in it that can be obeyed."""

from functools import lru_cache
from itertools import pairwise

from markdown_it import MarkdownIt
from rich import box, markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.theme import Theme
from textual.content import Content

from barb.contract.text import printable

# Without HTML, images or link definitions, all of which would make text vanish.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["image", "reference"])
)
_MIN_WIDTH = 20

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


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.box, table.show_edge = box.SIMPLE_HEAD, False
                for column in table.columns:
                    column.overflow = "fold"  # a number cut short reads as another number
            yield table


class _Markdown(markdown.Markdown):
    elements = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)


def split_blocks(source: str) -> list[str]:
    """The paragraphs, lists and tables of a text. Joined, they are the text again."""
    lines = source.split("\n")
    starts = [token.map[0] for token in _PARSER.parse(source) if token.level == 0 and token.map]
    cuts = [0, *starts[1:]]
    whole = ["\n".join(lines[start:end]) + "\n" for start, end in pairwise(cuts)]
    return [*whole, "\n".join(lines[cuts[-1] :])]


@lru_cache(maxsize=512)
def render_block(source: str, width: int) -> Content:
    options = _CONSOLE.options.update_width(max(width, _MIN_WIDTH))
    lines = [
        Content.assemble(
            *((printable(part.text), _style(part.style)) for part in Segment.simplify(line))
        ).rstrip()
        for line in _CONSOLE.render_lines(_Markdown(source), options, pad=False)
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
