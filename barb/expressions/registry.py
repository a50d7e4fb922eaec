"""The one registry of functions. Annotations and a docstring are a function's whole definition."""

import ast
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag, auto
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
    counts: Literal["rows", "days"] | None = None  # it reaches this many away: the warm-up


@dataclass(frozen=True)
class Quoted:
    """An argument that must be text in quotes, or a list of such. It arrives as a tuple."""


class Reads(Flag):
    """What a function reads, beyond its arguments and the prices of its own row."""

    ROW = 0
    CALENDAR = auto()  # dates and times alone, and no price
    BASE_BARS = auto()  # the bars inside a day, so intraday ones are preferred
    TODAY = auto()  # it starts afresh each day, so yesterday's value can't stand in for it
    OTHER_ROWS = auto()  # at least one; a parameter that counts rows or days implies it
    HISTORY = auto()  # every earlier row, so the longest stored series is preferred
    TRADE = auto()  # a strategy's open trade
    ACCOUNT = auto()  # a strategy's closed trades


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
Length = Annotated[int, Fixed(1, MAX_BARS_BACK, counts="rows")]
LongerThanOne = Annotated[int, Fixed(2, MAX_BARS_BACK, counts="rows")]
Days = Annotated[int, Fixed(1, MAX_BARS_BACK, counts="days")]
Count = Annotated[int, Fixed(0, MAX_BARS_BACK)]
Multiple = Annotated[float, Fixed(0, 100, whole=False)]
Fraction = Annotated[float, Fixed(0, 1, whole=False)]
Words = Annotated[tuple[str, ...], Quoted()]

# "pointwise": reads only its arguments on the same row, so it also works on aggregates.
# "aggregate": gives its running value within each run of rows; see functions/aggregates.py.
# "previous": reads only earlier rows, so what they knew at their close it knows at the open.
Role = Literal["rowwise", "pointwise", "aggregate", "previous"]


@dataclass(frozen=True)
class Parameter:
    name: str
    rule: Accepts | Fixed | Quoted
    default: Any  # inspect.Parameter.empty if it is required
    repeats: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty and not self.repeats

    @property
    def counts(self) -> Literal["rows", "days"] | None:
        return self.rule.counts if isinstance(self.rule, Fixed) else None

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
    reads: Reads
    line: bool  # a line on the price chart, such as an average or a band
    supplied: tuple[str, ...]  # leading parameters that the evaluator fills in
    compute: Callable[..., Floats]

    @property
    def folds(self) -> bool:
        """Whether any number of arguments can be taken two at a time, as for `greatest`."""
        return bool(self.group) and any(parameter.repeats for parameter in self.parameters)

    def names_in(self, call: ast.expr) -> list[str]:
        """The parameters in the order that a call fills them. A number can't be a source that may
        be left out, so cci(20) skips it."""
        names = [parameter.name for parameter in self.parameters]
        if names and self.parameters[0].default is None and isinstance(call, ast.Call):
            for first in call.args[:1]:
                if not any(isinstance(part, ast.Name) for part in ast.walk(first)):
                    return [*names[1:], names[0]]
        return names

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
    reads: Reads = Reads.ROW,
    line: bool = False,
) -> Function:
    signature = inspect.signature(compute)
    parameters = tuple(
        Parameter(p.name, _rule(p.annotation), p.default, p.kind is p.VAR_POSITIONAL)
        for p in signature.parameters.values()
        if p.name not in _SUPPLIED
    )
    if Reads.HISTORY in reads or any(parameter.counts for parameter in parameters):
        reads |= Reads.OTHER_ROWS
    return Function(
        name=compute.__name__.removesuffix("_"),
        group=group,
        description=" ".join((compute.__doc__ or "").split()),
        parameters=parameters,
        result=get_args(signature.return_annotation)[-1],
        known=known,
        role=role,
        reads=reads,
        line=line,
        supplied=tuple(name for name in signature.parameters if name in _SUPPLIED),
        compute=compute,
    )


def function(
    group: str,
    known: Known = Known.OPEN,
    role: Role = "rowwise",
    reads: Reads = Reads.ROW,
    line: bool = False,
) -> Callable[[_F], _F]:
    """Register a function. A trailing underscore is dropped from its name."""

    def register(compute: _F) -> _F:
        described = describe(compute, group, known, role, reads, line)
        FUNCTIONS[described.name] = described
        return compute

    return register


def _rule(annotation: Any) -> Accepts | Fixed | Quoted:
    first, second, *_ = get_args(annotation)
    return second if isinstance(second, Accepts | Fixed | Quoted) else _rule(first)  # X | None


@dataclass(frozen=True)
class SpecialForm:
    """A call that evaluates an expression on other rows, and so can't be a plain function."""

    signature: str
    description: str
    known: str = "as its arguments"

    @property
    def parameters(self) -> list[str]:
        return re.findall(r"[a-z_]+", self.signature)[1:]


_FORMS = (
    SpecialForm(
        "during(window, aggregate, days_back=0)",
        "The aggregate of the base bars inside a session or span such as '09:30-10:00', on the "
        "row's trading day or days_back before it. Unknown before the window, running in it, "
        "then frozen.",
        known="open if days_back is 1 or more or the window is over before the session; else close",
    ),
    SpecialForm(
        "so_far(span, aggregate)",
        "The aggregate of the rows from the start of the 'day', 'week' or 'month' to this one.",
    ),
    SpecialForm(
        "rest_of(span, aggregate)", "The same over its later rows; unknown on its last.", "future"
    ),
    SpecialForm(
        "on(timeframe, x, [session])",
        "x worked out on another timeframe: its latest value known at this row's open (in a "
        "portfolio, close). "
        "on('daily', close > ema(close, 20)) is yesterday's, on('daily', gap) today's, "
        "on('weekly', high) last week's. Put windows and indicators inside it.",
        known="open",
    ),
    SpecialForm(
        "of(symbol, x, [session])",
        "x worked out on another stored symbol's same bar, as in of('VIX', prev(close)). "
        "Where that has only longer bars, it acts like on.",
    ),
    SpecialForm(
        "place(x)",
        "In a portfolio, this symbol's place by x among its symbols on that row: 1 for the "
        "highest. Unknown values take no place, and a tie goes to the first listed.",
    ),
)
FORMS = {form.signature.partition("(")[0]: form for form in _FORMS}
