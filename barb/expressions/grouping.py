"""Splits rows into groups by the values of expressions."""

from collections.abc import Sequence

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Values
from barb.expressions.output import sort_key
from barb.expressions.scope import Scope
from barb.market.bars import Ints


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
