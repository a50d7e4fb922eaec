"""Indicators that a strategy's rules repeat, as an entry's averages come again in its exit."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from barb.expressions.nodes import Call, ColumnRef, Node
from barb.market.bars import Floats

_MOST = 4  # each may be as large as a column of the bars


class Recent:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Floats] | None = None

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Nothing is kept outside this."""
        self._kept = {}
        try:
            yield
        finally:
            self._kept = None

    def values(self, call: Call, compute: Callable[[], Floats]) -> Floats:
        kept = self._kept
        if kept is None or call.pointwise or not all(isinstance(p, ColumnRef) for p in call.parts):
            return compute()
        key = call.function.name, *map(_name_or_value, call.arguments)
        if key not in kept:
            if len(kept) == _MOST:
                del kept[next(iter(kept))]
            kept[key] = compute()
        return kept[key]


def _name_or_value(argument: Node | Hashable) -> Hashable:
    return argument.name if isinstance(argument, ColumnRef) else argument
