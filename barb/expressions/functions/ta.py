"""Calls to TA-Lib, which no other module imports."""

import numpy as np
import talib

from barb.expressions.kinds import first_known, first_where
from barb.market.bars import Floats

_RUNNING = ("SMA", "EMA")  # their last value shows whether there was a hole, which saves a search


def indicator(name: str, *inputs: Floats, output: int = 0, **settings: float) -> Floats:
    """One output of a TA-Lib function, which skips the rows where an input is unknown.

    TA-Lib itself would make everything after the first hole unknown.
    """
    if name in _RUNNING and np.isfinite(inputs[0][-1:]).any():
        result = _call(name, inputs, output, settings)
        if np.isfinite(result[-1]):
            return result
    if len(inputs[0]) and not any(np.isnan(values.min()) for values in inputs):
        return _call(name, inputs, output, settings)
    holes = np.logical_or.reduce([np.isnan(values) for values in inputs])
    result = np.full(len(holes), np.nan)
    if not holes.all():
        result[~holes] = _call(name, tuple(values[~holes] for values in inputs), output, settings)
    return result


def once_moved(value: Floats, *inputs: Floats) -> Floats:
    """Unknown until an input first changes. Till then TA-Lib makes up a reading for 0 / 0."""

    def first_move(x: Floats) -> int:
        start = x[min(first_known(x), len(x) - 1) :][:1]
        return first_where(lambda some: np.abs(some - start) > 0, x)

    value[: min(map(first_move, inputs))] = np.nan
    return value


def _call(name: str, inputs: tuple[Floats, ...], output: int, settings: dict[str, float]) -> Floats:
    outputs = getattr(talib, name)(*map(np.ascontiguousarray, inputs), **settings)
    return np.asarray(outputs[output] if isinstance(outputs, tuple) else outputs, dtype=np.float64)
