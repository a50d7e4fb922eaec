"""A checked expression: a tree whose every part has a kind and a time at which it is known."""

from dataclasses import dataclass

from barb.expressions.kinds import Kind, Known
from barb.expressions.registry import Function
from barb.market.sessions import Window


@dataclass(frozen=True)
class Node:
    text: str
    kind: Kind
    known: Known

    @property
    def parts(self) -> tuple["Node", ...]:
        return ()

    def latest_part(self) -> "Node":
        """The smallest part that is known as late as the whole: the one to blame."""
        late = (part for part in self.parts if part.known == self.known)
        return next((part.latest_part() for part in late), self)


Argument = Node | float | tuple[str, ...] | None


@dataclass(frozen=True)
class Constant(Node):
    value: float


@dataclass(frozen=True)
class Column(Node):
    name: str


@dataclass(frozen=True)
class Call(Node):
    """A function or an operator."""

    function: Function
    arguments: tuple[Argument, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return tuple(argument for argument in self.arguments if isinstance(argument, Node))

    @property
    def is_operator(self) -> bool:
        return not self.function.group

    @property
    def pointwise(self) -> bool:
        return self.function.role == "pointwise" and bool(self.parts)

    def latest_part(self) -> Node:
        inner = super().latest_part()
        return self if self.known == Known.CLOSE and not self.pointwise else inner


@dataclass(frozen=True)
class During(Node):
    """Its aggregate works on other rows, the base bars, so it is not one of its parts."""

    window: Window
    aggregate: Node
    days_back: int
