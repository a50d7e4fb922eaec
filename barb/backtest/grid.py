"""The variants of a strategy whose fields hold placeholders such as "{stop}"."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from barb.backtest.strategy import Strategy, as_strategies
from barb.errors import BarbError, FieldError, did_you_mean
from barb.expressions.syntax import Source

MAX_VARIANTS = 10_000

Value = int | float | str
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Variant:
    params: dict[str, Value]
    strategies: tuple[Strategy, ...]

    @property
    def label(self) -> str:
        return label(self.params)


def label(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def expand(
    templates: Sequence[Mapping[str, Any]], params: Mapping[str, Sequence[Value]]
) -> list[Variant]:
    """A variant for each combination of values; the last parameter changes fastest."""
    _check(templates, params)
    variants = []
    for values in product(*params.values()):
        chosen = dict(zip(params, values, strict=True))
        filled = [{key: _fill(given, chosen) for key, given in t.items()} for t in templates]
        try:
            variants.append(Variant(chosen, as_strategies(filled)))
        except FieldError as error:
            raise blamed_on(chosen, error) from None
    return variants


def blamed_on(params: Mapping[str, Value], error: FieldError) -> FieldError:
    return FieldError({path: f"With {label(params)}: {why}" for path, why in error.fields.items()})


def _check(templates: Sequence[Mapping[str, Any]], params: Mapping[str, Sequence[Value]]) -> None:
    count = math.prod(map(len, params.values()))
    if count > MAX_VARIANTS:
        raise FieldError(
            {"params": f"These make {count:,} variants; the limit is {MAX_VARIANTS:,}."}
        )
    used = set(_PLACEHOLDER.findall(" ".join(str(v) for t in templates for v in t.values())))
    for name in sorted(used - set(params)):
        raise FieldError({"params": f"{{{name}}} has no values.{did_you_mean(name, params)}"})
    for name, values in params.items():
        if name not in used:
            raise FieldError({f"params.{name}": f"No strategy field holds {{{name}}}."})
        if len(set(values)) < len(values):
            raise FieldError({f"params.{name}": "A value is listed twice."})


def _fill(given: Any, chosen: Mapping[str, Value]) -> Any:
    if not isinstance(given, str):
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
        return isinstance(Source(text).tree, ast.BinOp | ast.BoolOp | ast.Compare)
    except BarbError:
        return False  # a fragment such as ">" or "2R"
