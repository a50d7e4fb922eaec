"""The model's Markdown as lines of styled text.

Arithmetic is not emphasis, a line break is kept, and a table never splits a number.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from textual.content import Content

from barb.contract.events import MARK
from barb.contract.formats import widest
from barb.contract.text import printable
from barb_tui.blocks.drawing import ACCENT, MUTED, PLAIN, aside, wrapped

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

_GAP = "  "
_LONGEST_WORD = 24  # a longer one, such as a link, may be split
_COMFORTABLE = 16  # once a table is in parts, its words get room to be read

_MIN_WIDTH = 20
_DEEPEST = 18  # of tokens: a list in a list is two deeper
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": ACCENT}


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


def _parse(source: str) -> list[Token]:
    """A sign that was taken for markup and not meant as it gets a backslash, for a second try."""
    tokens, lines = _PARSER.parse(source), source.split("\n")
    for token in tokens:
        span = slice(*token.map or (0, 0))
        if token.type == "table_open":  # `|gap|` would push a row's figures under other headings
            lines[span] = [_CODE.sub(_without_borders, line) for line in lines[span]]
        elif token.type == "blockquote_open":
            lines[span] = [_COMPARISON.sub(r"\\>", line) for line in lines[span]]
    escaped = "\n".join(lines)
    return tokens if escaped == source else _PARSER.parse(escaped)


def _without_borders(code: re.Match[str]) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", code[0])


def split_blocks(source: str) -> list[str]:
    """The paragraphs, lists and tables of a text. Joined, they are the text again."""
    lines = source.split("\n")
    starts = [token.map[0] for token in _parse(source) if token.level == 0 and token.map]
    cuts = [0, *starts[1:]]
    whole = ["\n".join(lines[start:end]) + "\n" for start, end in pairwise(cuts)]
    return [*whole, "\n".join(lines[cuts[-1] :])]


@lru_cache(maxsize=512)
def render_block(source: str, width: int) -> list[Content]:
    """A block that would lose a letter or a digit, or outgrow the width, is shown as typed."""
    tokens, width = _parse(source), max(width, _MIN_WIDTH)
    inline = [child for token in tokens for child in token.children or []]
    if all(token.level <= _DEEPEST for token in tokens + inline):
        lines = _inside(SyntaxTreeNode(tokens), width)
        languages = "".join(token.info for token in tokens if token.type == "fence")
        lost = Counter(source) - Counter("".join(line.plain for line in lines) + languages)
        if not any(map(str.isalnum, lost)) and all(line.cell_length <= width for line in lines):
            return lines
    return wrapped(Content(printable(source).strip("\n")), width)


def _inside(node: SyntaxTreeNode, width: int) -> list[Content]:
    return [line for child in node.children for line in _block(child, width)]


def _block(node: SyntaxTreeNode, width: int) -> list[Content]:
    match node.type:
        case "paragraph":
            return wrapped(_inline(node), width)
        case "heading":
            return wrapped(_inline(node).stylize("bold"), width)
        case "fence" | "code_block":
            return wrapped(Content.styled(printable(node.content).rstrip(), ACCENT), width, "  ")
        case "blockquote":
            return [("▌ " + line).stylize_before(MUTED) for line in _inside(node, width - 2)]
        case "bullet_list" | "ordered_list":
            return list(_list(node.children, width))
        case "table":
            return _table([row.children for part in node.children for row in part.children], width)
    return [aside("─" * width)]  # a rule


def _inline(node: SyntaxTreeNode) -> Content:
    if node.type in ("softbreak", "hardbreak"):
        return Content("\n")
    text = Content.assemble(
        *map(_inline, node.children) if node.children else [printable(node.content)]
    )
    if node.type == "link":
        return Content.assemble(text, " (", aside(printable(str(node.attrs["href"]))), ")")
    return text.stylize(_INLINE_STYLES.get(node.type, PLAIN))


def _list(items: Sequence[SyntaxTreeNode], width: int) -> Iterator[Content]:
    """An item keeps its own number, with its dot: `1 200 trades` would read as 1,200. A plus sign
    is no bullet."""
    marks = [item.info + item.markup if item.markup in ".)+" else "•" for item in items]
    indent = widest(marks) + 2
    for item, mark in zip(items, marks, strict=True):
        first, *rest = _inside(item, width - indent) or [Content()]
        yield Content.styled(f"{mark} ".rjust(indent), PLAIN if mark == "+" else MUTED) + first
        yield from (line.pad_left(indent) for line in rest)


class _TableColumn:
    def __init__(self, cells: Sequence[SyntaxTreeNode], *, names_rows: bool) -> None:
        heading, *rest = map(_inline, cells)
        self.cells = [heading.stylize("bold"), *rest]
        texts = [cell.plain for cell in self.cells]
        # Spaces may part a figure's thousands, or its unit from it.
        pieces = [p for text in texts for p in ([text] if _is_figure(text) else text.split())]
        self.least = min(max(1, widest(pieces)), _LONGEST_WORD)
        self.most = max(1, widest(texts))
        self.comfortable = max(self.least, min(self.most, _COMFORTABLE))
        numeric = not names_rows and all(_is_figure(text) for text in texts[1:] if text)
        asked = str(cells[0].attrs.get("style", "")).removeprefix("text-align:")
        self._align = asked or ("right" if numeric else "left")

    def aligned(self, text: Content, width: int) -> Content:
        spare = width - text.cell_length
        left = {"right": spare, "center": spare // 2}.get(self._align, 0)
        return text.pad(left, spare - left)


def _is_figure(text: str) -> bool:
    return any(map(str.isdigit, text)) and sum(map(str.isalpha, text)) <= 3


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _table(rows: Sequence[Sequence[SyntaxTreeNode]], width: int) -> list[Content]:
    """One that is too wide comes in parts, each with the first column if there is room for it."""
    columns = enumerate(zip(*rows, strict=True))
    first, *others = (_TableColumn(cells, names_rows=n == 0) for n, cells in columns)
    too_wide = _span([column.least for column in (first, *others)]) > width
    part, lines = [first], []
    for column in others:
        if too_wide and _span([each.comfortable for each in (*part, column)]) > width:
            fits_beside_first = _span([first.least, column.least]) <= width
            if part != [first] or not fits_beside_first:
                lines += [*_table_part(part, width), Content()]
            part = [first] if fits_beside_first else []
        part.append(column)
    return [*lines, *_table_part(part, width)]


def _table_part(columns: Sequence[_TableColumn], width: int) -> Iterator[Content]:
    widths = [min(column.least, width) for column in columns]
    for _ in range(width - _span(widths)):
        if wanting := [n for n, column in enumerate(columns) if widths[n] < column.most]:
            widths[min(wanting, key=widths.__getitem__)] += 1
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        for line in zip_longest(*map(wrapped, cells, widths), fillvalue=Content()):
            yield Content(_GAP).join(map(_TableColumn.aligned, columns, line, widths)).rstrip()
        if row == 0:
            yield aside("─" * _span(widths))
