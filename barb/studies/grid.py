"""The variants of a spec whose fields hold placeholders such as "{stop}"."""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, Generic, TypeVar

from barb.errors import BarbError, FieldError, did_you_mean
from barb.expressions.syntax import parsed

MAX_VARIANTS = 10_000
_MAX_DEPTH = 7  # deeper than any field lies

Value = int | float | str
SpecT = TypeVar("SpecT")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Variant(Generic[SpecT]):
    params: dict[str, Value]
    spec: SpecT

    @property
    def label(self) -> str:
        return label(self.params)


def label(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def expand(
    template: dict[str, Any], params: Mapping[str, Sequence[Value]], read: Callable[[Any], SpecT]
) -> list[Variant[SpecT]]:
    """A variant for each combination of values; the last parameter changes fastest."""
    _check(placeholders(template), params)
    variants = []
    for values in product(*params.values()):
        chosen = dict(zip(params, values, strict=True))
        with blamed_on(chosen):
            variants.append(Variant(chosen, read(fill(template, chosen))))
    return variants


@contextmanager
def blamed_on(params: Mapping[str, Value]) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        told = {path: f"With {label(params)}: {why}" for path, why in error.fields.items()}
        raise FieldError(told) from None


def placeholders(given: Any) -> set[str]:
    asked_for: dict[str, Value] = defaultdict(int)
    fill(given, asked_for)
    return set(asked_for)


def _check(used: set[str], params: Mapping[str, Sequence[Value]]) -> None:
    count = math.prod(map(len, params.values()))
    if count > MAX_VARIANTS:
        why = f"These make {count:,} variants; the limit is {MAX_VARIANTS:,}."
        raise FieldError({"params": why})
    for name in sorted(used - set(params)):
        raise FieldError({"params": f"{{{name}}} has no values.{did_you_mean(name, params)}"})
    for name, values in params.items():
        if name not in used:
            raise FieldError({f"params.{name}": f"No field holds {{{name}}}."})
        if len(set(values)) < len(values):
            raise FieldError({f"params.{name}": "A value is listed twice."})


def fill(given: Any, chosen: Mapping[str, Value], depth: int = 0) -> Any:
    if isinstance(given, dict) and depth < _MAX_DEPTH:
        return {name: fill(inner, chosen, depth + 1) for name, inner in given.items()}
    if isinstance(given, list | tuple) and depth < _MAX_DEPTH:
        return [fill(inner, chosen, depth + 1) for inner in given]
    if not isinstance(given, str) or "{" not in given:
        return given
    if whole := _PLACEHOLDER.fullmatch(given):
        return chosen[whole[1]]

    def written(found: re.Match[str]) -> str:
        value, before = str(chosen[found[1]]), given[: found.start()]
        quoted = before.count("'") % 2 or before.count('"') % 2
        return value if quoted or not _is_compound(value) else f"({value})"

    return _PLACEHOLDER.sub(written, given)


@lru_cache(maxsize=1024)
def _is_compound(text: str) -> bool:
    """Whether it needs brackets to stay one value inside a larger expression."""
    try:
        return isinstance(parsed(text).tree, ast.BinOp | ast.BoolOp | ast.Compare)
    except BarbError:
        return False  # a fragment such as ">" or "2R"
