"""Markdown as an analyst means it: arithmetic is not emphasis, and a new line is a new line."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from barb.contract.marks import MARK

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
