"""Values on their way out: rounded, sorted, grouped and turned into JSON cells."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import MONTHS, WEEKDAYS, Kind, Values
from barb.expressions.scope import Scope
from barb.market.bars import Floats, Ints

Cell = bool | int | float | str | None

_OPERATOR_WORDS = {
    **{">=": "ge", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", "<": "lt"},
    **{"+": "plus", "-": "minus", "*": "times", "//": "div", "/": "over", "%": "mod", "**": "to"},
}


def rounded(values: Floats) -> Floats:
    """To 4 decimals, or to 4 significant digits where that keeps more. Float noise becomes 0."""
    size = np.clip(np.nan_to_num(np.abs(values), nan=1), 1e-13, 1)
    scale = 10 ** np.maximum(4, 3 - np.floor(np.log10(size)))
    with np.errstate(over="ignore"):
        result = np.where(np.abs(values) < 1e11, np.round(values * scale) / scale, values)
    return np.where(size <= 1e-13, 0.0, result)


def cells(values: Values, scope: Scope, *, as_labels: bool = False) -> list[Cell]:
    """JSON values, with None for unknown. `as_labels` names weekdays and months."""
    known = ~np.isnan(values.array)
    result = np.full(len(known), None, dtype=object)
    result[known] = _known_cells(values.array[known], values.kind, scope, as_labels)
    return list(result.tolist())


def _known_cells(array: Floats, kind: Kind, scope: Scope, as_labels: bool) -> Any:
    match kind:
        case Kind.PRICE:
            return array
        case Kind.CONDITION:
            return array == 1
        case Kind.DATE:
            return array.astype(np.int64).astype("datetime64[D]").astype(str)
        case Kind.TIME:
            minutes, places = np.unique(array, return_inverse=True)
            return np.array([scope.hours.label(60 * minute) for minute in minutes], str)[places]
        case Kind.TEXT:
            return np.array(scope.texts, dtype=object)[array.astype(int)]
        case Kind.WEEKDAY if as_labels:
            return np.array(WEEKDAYS, "U3")[array.astype(int)]
        case Kind.MONTH if as_labels:
            return np.array(MONTHS, "U3")[array.astype(int) - 1]
    array = rounded(array)
    whole = ((array == np.floor(array)) & (np.abs(array) < 2**53)).all()
    return array.astype(np.int64) if whole else array


def sort_key(values: Values, scope: Scope) -> Floats:
    """Numbers in the values' natural order, equal where they differ only by float noise."""
    if values.kind is not Kind.TEXT:
        small = np.abs(values.array) < 1e15
        return np.where(
            small, np.round(np.where(small, values.array, 0), _digits(values, scope)), values.array
        )
    alphabetical = np.append(np.argsort(np.argsort(scope.texts)), np.nan)
    return np.take(alphabetical, np.nan_to_num(values.array, nan=-1).astype(int))


def _digits(values: Values, scope: Scope) -> int:
    """Nine decimals, or nine more than the zeros that tiny prices start with."""
    largest = max(np.nanmax(np.abs(values.array), initial=0), 1e9 * scope.tolerance)
    return 9 - int(np.log10(largest)) if 0 < largest < 1 else 9


def name_for(expression: str) -> str:
    """A column name for an expression: mean(gap) becomes mean_gap."""
    unquoted = re.sub(r"'[^']*'", lambda quoted: re.sub(r"\W", "", quoted[0]), expression[:200])
    worded = re.sub(
        r"[<>=!]=|//|\*\*|[-+*/%<>]", lambda op: f" {_OPERATOR_WORDS[op[0]]} ", unquoted
    )
    return "_".join(re.findall(r"\w+", worded))[:48].rstrip("_") or "value"


def group_rows(keys: Sequence[Values], rows: Ints, scope: Scope) -> Runs:
    """A run of rows for each combination of keys, in order. Rows with an unknown key get none."""
    order = np.array([sort_key(Values(key.array[rows], key.kind), scope) for key in keys])
    known = ~np.isnan(order).any(axis=0)
    if not known.all():
        rows, order = rows[known], order[:, known]
    by_key = np.lexsort(order[::-1])
    for key in order:  # one at a time, to need one spare column
        key[:] = key[by_key]
    return Runs.of_equal(rows[by_key], *order)
