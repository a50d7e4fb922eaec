"""A checked expression: a tree whose every part has a kind and a time at which it is known.

Names share their definitions, so nodes compare by identity and a walk visits each one once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Self

from barb.expressions.kinds import Kind, Known
from barb.expressions.registry import Function, Reads
from barb.market.timeframes import DAILY, Timeframe

_OWN = Reads.TRADE | Reads.ACCOUNT


@dataclass(frozen=True, eq=False)
class Node:
    text: str
    kind: Kind
    known: Known

    @property
    def parts(self) -> tuple["Node", ...]:
        return ()

    @property
    def pointwise(self) -> bool:
        """Whether it reads only its parts, on the same row."""
        return False

    @property
    def plain(self) -> "Node":
        """The node itself, or the definition behind a name."""
        return self

    @property
    def resets(self) -> Timeframe | None:
        """The span, such as a day, at whose start the value is reset."""
        spans = [part.resets for part in self.parts if self.pointwise]
        return min(filter(None, spans), default=None)

    @cached_property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.parts), default=0)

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

    def with_parts(self, change: Callable[["Node"], "Node"]) -> Self:
        """A copy in which each of its own parts is changed."""
        return self

    def calls(self, *names: str) -> bool:
        """Whether the node itself is a call of one of these functions."""
        return isinstance(self, Call) and self.function.name in names

    @property
    def looks_back(self) -> bool:
        """Whether it is a call that reads only earlier rows, as `prev` does."""
        return isinstance(self, Call) and self.function.role == "previous"

    @property
    def is_line(self) -> bool:
        """Whether it is a line on the price chart, which a level follows."""
        return isinstance(self, Call) and self.function.line

    def latest_part(self) -> "Node":
        """The smallest part that is known as late as the whole, for error messages."""
        late = (part for part in self.parts if part.known == self.known)
        return next((part.latest_part() for part in late), self)

    @cached_property
    def calendar_only(self) -> bool:
        """Whether it reads dates and times, and no price or volume."""
        return not any(node.reads_bars for node in self.walk())

    @property
    def reads_bars(self) -> bool:
        """Whether the node itself, apart from its parts, reads a price or a volume."""
        return False

    @cached_property
    def reads_own(self) -> Reads:
        """Whether any part reads a strategy's trade, or its account."""
        own = self.function.reads & _OWN if isinstance(self, Call) else Reads.ROW
        return reduce(or_, (part.reads_own for part in self.parts), own)

    @property
    def reads_other_symbol(self) -> bool:
        """Whether the node itself is, or holds, an `of`."""
        return False

    @cached_property
    def other_symbols(self) -> list["Node"]:
        """The parts that read another symbol."""
        return [node for node in self.walk() if node.reads_other_symbol]


Argument = Node | float | tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False)
class ColumnRef(Node):
    """A column of the bars, or of an earlier step."""

    name: str

    @property
    def reads_bars(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function or an operator."""

    function: Function
    arguments: tuple[Argument, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return tuple(argument for argument in self.arguments if isinstance(argument, Node))

    def with_parts(self, change: Callable[[Node], Node]) -> Self:
        arguments = (change(a) if isinstance(a, Node) else a for a in self.arguments)
        return replace(self, arguments=tuple(arguments))

    @property
    def is_operator(self) -> bool:
        return not self.function.group

    @property
    def pointwise(self) -> bool:
        return self.function.role == "pointwise" and bool(self.parts)

    @property
    def resets(self) -> Timeframe | None:
        return DAILY if Reads.TODAY in self.function.reads else super().resets

    @property
    def reads_bars(self) -> bool:
        function = self.function
        if function.reads & (Reads.CALENDAR | _OWN) or function.name == "count":
            return False
        return function.known == Known.CLOSE or not self.parts

    def latest_part(self) -> Node:
        inner = super().latest_part()
        return self if self.known == Known.CLOSE and not self.pointwise else inner


@dataclass(frozen=True, eq=False)
class Wrapper(Node):
    inner: Node

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.inner,)

    def with_parts(self, change: Callable[[Node], Node]) -> Self:
        return replace(self, inner=change(self.inner))

    @property
    def pointwise(self) -> bool:
        return True

    @property
    def plain(self) -> Node:
        return self.inner.plain

    @cached_property
    def resets(self) -> Timeframe | None:
        return self.inner.resets


class Variable(Wrapper):
    """A name made in `map`. It is computed once, however often it is used."""


class Warm(Wrapper):
    """An aggregate's argument, which is unknown until every part of it has had a value."""


def outer_aggregates(node: Node) -> list[Call]:
    found = node.walk(into=lambda part: not is_aggregate(part) and not isinstance(part, Variable))
    return [part for part in found if isinstance(part, Call) and is_aggregate(part)]


def is_aggregate(node: Node) -> bool:
    return isinstance(node, Call) and node.function.role == "aggregate"
