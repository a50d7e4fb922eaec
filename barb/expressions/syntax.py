"""Text to a Python syntax tree, which is only ever walked and never run."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate

from barb.errors import BarbError

MAX_LENGTH = 2_000
MAX_DEPTH = 50
MAX_NAME_DEPTH = 110  # with the names that it uses

# `if` is a keyword to Python, so it is parsed under a stand-in of the same length.
IF_STAND_IN = "iF"

_QUOTED = r"""'[^']*'|"[^"]*\""""
_HINTS = {
    r"(?<![=!<>])=(?!=)": "Use == to compare.",
    r"&|\||!(?!=)|\b(AND|OR|NOT)\b": "Write and, or, not in lower-case words.",
    r"\b[0-9]{4}-[0-9]{2}|[0-9]:[0-9]{2}": "Put dates and times in quotes: '2024-03-15', '09:30'.",
    r"\belse\b": "Write if(condition, a, b).",
    r"[0-9]%": "Write a percentage as arithmetic: open * 0.02.",
}


class Source:
    """An expression's text and tree, and errors that point into the text."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise BarbError(f"An expression may have {MAX_LENGTH:,} characters, not {len(text):,}.")
        self.text = re.sub(r"\s", " ", text).strip()
        if not self.text:
            raise BarbError("The expression is empty.")
        if strays := [c for c in self.text if not c.isprintable() or c == "\\"]:
            raise BarbError(f"An expression can't hold the character {strays[0]!a}.")
        self._unquoted = re.sub(_QUOTED, "", self.text)
        nesting = accumulate((c in "([{") - (c in ")]}") for c in self._unquoted)
        if max(nesting, default=0) > MAX_DEPTH:
            raise _too_deep()
        self.tree = self._parse()
        if _deeper_than(self.tree, MAX_DEPTH):
            raise _too_deep()

    def text_of(self, node: ast.expr) -> str:
        start, end = self._span(node)
        return self.text[start:end]

    def error(self, node: ast.expr, problem: str) -> BarbError:
        return self._error_at(*self._span(node), problem)

    @contextmanager
    def blaming(self, node: ast.expr) -> Iterator[None]:
        """Point any bad input found inside the block at this part of the text."""
        try:
            yield
        except BarbError as error:
            raise self.error(node, str(error)) from None

    def _parse(self) -> ast.expr:
        python = re.sub(
            rf"({_QUOTED})|\bif(?= *\()", lambda match: match[1] or IF_STAND_IN, self.text
        )
        try:
            return ast.parse(python, mode="eval").body
        except SyntaxError as error:
            start = min((error.offset or len(self.text)) - 1, len(self.text) - 1)
            hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, self._unquoted))
            problem = next(hints, f"{error.msg[0].upper()}{error.msg[1:].rstrip('.?')}.")
            raise self._error_at(start, start + 1, f"Can't read this. {problem}") from None
        except (RecursionError, MemoryError):
            raise _too_deep() from None
        except ValueError as error:
            raise BarbError(f"Can't read the expression: {error}.") from None

    def _span(self, node: ast.expr) -> tuple[int, int]:
        encoded = self.text.encode()  # the tree counts bytes
        start, end = encoded[: node.col_offset], encoded[: node.end_col_offset]
        return len(start.decode()), len(end.decode())

    def _error_at(self, start: int, end: int, problem: str) -> BarbError:
        before, part, after = self.text[:start], self.text[start:end], self.text[end:]
        before = before if len(before) <= 30 else f"...{before[-27:]}"
        part = part if len(part) <= 60 else f"{part[:57]}..."
        after = after if len(after) <= 30 else f"{after[:27]}..."
        return BarbError(f"{problem} At column {start + 1}: {before}«{part}»{after}")


def arguments_of(call: ast.Call, parameters: Sequence[str]) -> dict[str, ast.expr]:
    """By name, unchecked."""
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(parameters, call.args, strict=False)) | named


def _too_deep() -> BarbError:
    return BarbError(f"An expression may be {MAX_DEPTH} levels deep. Split it up.")


# A request's needs, its checks and its rules in words all read the same texts.
parsed = lru_cache(maxsize=256)(Source)


def _deeper_than(node: ast.AST, levels: int) -> bool:
    if levels < 0:
        return isinstance(node, ast.expr)
    return any(_deeper_than(child, levels - 1) for child in ast.iter_child_nodes(node))
