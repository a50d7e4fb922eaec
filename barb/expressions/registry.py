"""The one registry of functions. Annotations and a docstring are a function's whole definition."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, Literal, TypeVar, get_args

from barb.expressions.kinds import NUMERIC, ORDERED, Kind, Known
from barb.market.bars import Floats

MAX_BARS_BACK = 100_000


@dataclass(frozen=True)
class Accepts:
    """An argument with a value on every row."""

    kinds: frozenset[Kind]
    wanted: str
    passes_on: bool = False  # the result is of this argument's kind


@dataclass(frozen=True)
class Fixed:
    """An argument that must be a constant."""

    least: float
    most: float
    whole: bool = True


class Follows(Enum):
    """A result whose kind is not fixed."""

    EXACTLY = auto()  # the kind of the arguments that pass theirs on
    LOOSELY = auto()  # the same, but an average of prices or weekdays is a plain number
    ROWS = auto()  # a time on intraday rows, and a date on longer ones


NUMBER = Accepts(NUMERIC, "a number")
CONDITION = Accepts(frozenset({Kind.CONDITION}), "a condition")
_ORDERED = Accepts(ORDERED, "a number, date or time", passes_on=True)

# As an argument each of these accepts some kinds; as a result it gives one.
Number = Annotated[Floats, NUMBER, Kind.NUMBER]
Price = Annotated[Floats, NUMBER, Kind.PRICE]
Weekday = Annotated[Floats, NUMBER, Kind.WEEKDAY]
Month = Annotated[Floats, NUMBER, Kind.MONTH]
Condition = Annotated[Floats, CONDITION, Kind.CONDITION]
Date = Annotated[Floats, Accepts(frozenset({Kind.DATE}), "a date"), Kind.DATE]
Time = Annotated[Floats, Accepts(frozenset({Kind.TIME}), "a time"), Kind.TIME]
Anything = Annotated[Floats, Accepts(frozenset(Kind), "a value", passes_on=True), Follows.EXACTLY]
Ordered = Annotated[Floats, _ORDERED, Follows.EXACTLY]
Averaged = Annotated[Floats, _ORDERED, Follows.LOOSELY]
Moment = Annotated[Floats, _ORDERED, Follows.ROWS]
Length = Annotated[int, Fixed(1, MAX_BARS_BACK)]
LongerThanOne = Annotated[int, Fixed(2, MAX_BARS_BACK)]
Count = Annotated[int, Fixed(0, MAX_BARS_BACK)]
Multiple = Annotated[float, Fixed(0, 100, whole=False)]
Fraction = Annotated[float, Fixed(0, 1, whole=False)]

# "pointwise": reads only its arguments on the same row, so it also works on aggregates.
# "aggregate": gives its running value within each run of rows; see functions/aggregates.py.
# "previous": reads only earlier rows, so what they knew at their close it knows at the open.
Role = Literal["rowwise", "pointwise", "aggregate", "previous"]


@dataclass(frozen=True)
class Parameter:
    name: str
    rule: Accepts | Fixed
    default: Any  # inspect.Parameter.empty if it is required
    repeats: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty and not self.repeats

    def __str__(self) -> str:
        if self.repeats:
            return "..."
        if self.required:
            return self.name
        return f"[{self.name}]" if self.default is None else f"{self.name}={self.default}"


@dataclass(frozen=True)
class Function:
    name: str
    group: str
    description: str
    parameters: tuple[Parameter, ...]
    result: Kind | Follows
    known: Known  # no earlier than this, nor than its arguments
    role: Role
    supplied: tuple[str, ...]  # leading parameters that the evaluator fills in
    compute: Callable[..., Floats]

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"


FUNCTIONS: dict[str, Function] = {}

_SUPPLIED = ("scope", "bars", "runs")
_F = TypeVar("_F", bound=Callable[..., Floats])


def describe(
    compute: Callable[..., Floats],
    group: str = "",
    known: Known = Known.OPEN,
    role: Role = "pointwise",
) -> Function:
    signature = inspect.signature(compute)
    parameters = tuple(
        Parameter(p.name, _rule(p.annotation), p.default, p.kind is p.VAR_POSITIONAL)
        for p in signature.parameters.values()
        if p.name not in _SUPPLIED
    )
    return Function(
        name=compute.__name__.removesuffix("_"),
        group=group,
        description=" ".join((compute.__doc__ or "").split()),
        parameters=parameters,
        result=get_args(signature.return_annotation)[-1],
        known=known,
        role=role,
        supplied=tuple(name for name in signature.parameters if name in _SUPPLIED),
        compute=compute,
    )


def function(group: str, known: Known = Known.OPEN, role: Role = "rowwise") -> Callable[[_F], _F]:
    """Register a function. A trailing underscore is dropped from its name."""

    def register(compute: _F) -> _F:
        described = describe(compute, group, known, role)
        FUNCTIONS[described.name] = described
        return compute

    return register


def _rule(annotation: Any) -> Accepts | Fixed:
    first, second, *_ = get_args(annotation)
    return second if isinstance(second, Accepts | Fixed) else _rule(first)  # X | None
