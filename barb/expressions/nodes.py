"""A checked expression: a tree whose every part has a kind and a time at which it is known.

Names share their definitions, so nodes compare by identity and a walk visits each one once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Self

import numpy as np

from barb.expressions.kinds import Kind, Known, shifted
from barb.expressions.registry import Anything, Count, Dimension, Function, Reads, unlisted
from barb.market.bars import Bars, run_starts
from barb.market.timeframes import DAILY, Timeframe

OWN = Reads.TRADE | Reads.ACCOUNT
_NO_BARS = OWN | Reads.CALENDAR


@dataclass(frozen=True, eq=False)
class Node:
    text: str
    kind: Kind
    known: Known

    @cached_property
    def parts(self) -> tuple["Node", ...]:
        if isinstance(self, Call):
            return tuple(argument for argument in self.arguments if isinstance(argument, Node))
        return (self.inner,) if isinstance(self, Wrapper) else ()

    @property
    def called(self) -> str:
        """The name of the function or operator, if the node itself is a call."""
        return self.function.name if isinstance(self, Call) else ""

    def calls(self, *names: str) -> bool:
        return isinstance(self, Call) and self.function.name in names

    @property
    def reads(self) -> Reads:
        return self.function.reads if isinstance(self, Call) else Reads.ROW

    @property
    def pointwise(self) -> bool:
        """Whether it reads only its parts, on the same row."""
        if isinstance(self, Call):
            return self.function.role == "pointwise" and bool(self.parts)
        return isinstance(self, Wrapper)

    @property
    def is_aggregate(self) -> bool:
        return isinstance(self, Call) and self.function.role == "aggregate"

    @property
    def looks_back(self) -> bool:
        """Whether it is a call that reads only earlier rows, as `prev` does."""
        return isinstance(self, Call) and self.function.role == "previous"

    @property
    def is_line(self) -> bool:
        """Whether it is a line on the price chart, which a level follows."""
        return isinstance(self, Call) and self.function.line

    @property
    def reads_bars(self) -> bool:
        """Whether the node itself, apart from its parts, reads a price or a volume."""
        if not isinstance(self, Call):
            return not isinstance(self, Constant | Wrapper)
        needs_bars = self.function.known == Known.CLOSE or not self.parts
        return needs_bars and not (self.reads & _NO_BARS or self.calls("count"))

    @property
    def plain(self) -> "Node":
        """The node itself, or the definition behind a name."""
        return self.inner.plain if isinstance(self, Wrapper) else self

    @cached_property
    def resets(self) -> Timeframe | None:
        """The span, such as a day, at whose start the value is reset."""
        spans = [part.resets for part in self.parts if self.pointwise]
        return DAILY if Reads.TODAY in self.reads else min(filter(None, spans), default=None)

    @cached_property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.parts), default=0)

    @cached_property
    def calendar_only(self) -> bool:
        """Whether it reads dates and times, and no price or volume."""
        return not any(node.reads_bars for node in self.walk())

    @cached_property
    def reads_own(self) -> Reads:
        """Whether any part reads a strategy's trade, or its account."""
        return reduce(or_, (part.reads_own for part in self.parts), self.reads & OWN)

    @cached_property
    def other_symbols(self) -> list["Node"]:
        """The parts that read another symbol."""
        return list(dict.fromkeys(each for part in self.parts for each in part.other_symbols))

    def walk(self, into: Callable[["Node"], bool] = lambda node: True) -> Iterator["Node"]:
        """This node and, in written order, the parts of each that passes the test."""
        seen, waiting = set(), [self]
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                yield node
                waiting += reversed(node.parts) if into(node) else ()

    def leaves(self) -> list["Node"]:
        """The parts from which operators, row-by-row calls and names make it, constants aside."""
        parts = self.walk(into=lambda part: part.pointwise)
        return [part for part in parts if not (part.pointwise or isinstance(part, Constant))]

    def market_parts(self) -> list["Node"]:
        """The largest that read nothing of the trade or the account."""
        parts = self.walk(into=lambda part: bool(part.reads_own))
        return [part for part in parts if not part.reads_own]

    def aggregates(self) -> list["Call"]:
        """The outermost, outside names."""
        parts = self.walk(into=lambda part: not (part.is_aggregate or isinstance(part, Variable)))
        return [part for part in parts if isinstance(part, Call) and part.is_aggregate]

    def latest_part(self) -> "Node":
        """The smallest part that is known as late as the whole, for error messages."""
        if self.known == Known.CLOSE and not self.pointwise:
            return self
        late = (part for part in self.parts if part.known == self.known)
        return next((part.latest_part() for part in late), self)

    def with_parts(self, change: Callable[["Node"], "Node"]) -> Self:
        """A copy in which each of its own parts is changed."""
        if isinstance(self, Call):
            arguments = (change(a) if isinstance(a, Node) else a for a in self.arguments)
            return replace(self, arguments=tuple(arguments))
        return replace(self, inner=change(self.inner)) if isinstance(self, Wrapper) else self


Argument = Node | float | tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False)
class ColumnRef(Node):
    """A column of the bars, or of an earlier step."""

    name: str


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function or an operator."""

    function: Function
    arguments: tuple[Argument, ...]

    @property
    def is_operator(self) -> bool:
        return not self.function.group

    @property
    def is_level(self) -> bool:
        """Whether it gives a price straight from the bars, as `poc` does."""
        return self.function.dimension is Dimension.LEVEL and self.reads_bars

    @property
    def length(self) -> int:
        """How many rows or days its arguments count, together."""
        given = zip(self.function.parameters, self.arguments, strict=False)
        counts = [n for p, n in given if p.name in self.function.lengths]
        return sum(count if isinstance(count, int) else 0 for count in counts)


@dataclass(frozen=True, eq=False)
class Wrapper(Node):
    inner: Node


class Variable(Wrapper):
    """A name made in `map`. It is computed once, however often it is used."""


class WarmedUp(Wrapper):
    """An aggregate's argument, which is unknown until every part of it has had a value."""


def as_at_open(node: Node, named: dict[Node, Node] | None = None) -> Node:
    """The node with each part that needs the close read from the bar before.

    Operators, row-by-row calls and names are looked into; any other call is older as a whole.
    """
    named = {} if named is None else named
    if node.known == Known.OPEN:
        return node
    if isinstance(node, Wrapper):
        if node not in named:
            named[node] = Variable(node.text, node.kind, Known.OPEN, as_at_open(node.inner, named))
        return named[node]
    if node.pointwise:
        return replace(node.with_parts(lambda part: as_at_open(part, named)), known=Known.OPEN)
    span = node.resets.seconds if node.resets else 0
    return Call(node.text, node.kind, Known.OPEN, _BAR_BEFORE, (node, span))


def read_from_bar_before(node: Node) -> list[Node]:
    """The parts that `as_at_open` takes from the bar before."""
    return [part for part in node.leaves() if part.known != Known.OPEN]


def _bar_before(bars: Bars, x: Anything, span: Count) -> Anything:
    older = shifted(x, 1)
    if span:
        older[run_starts(bars.periods(Timeframe(span)))[:-1]] = np.nan
    return older


_BAR_BEFORE = unlisted(_bar_before, role="previous", reads=Reads.WINDOW)
