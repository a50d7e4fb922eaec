"""The one registry of functions. A function's decorator, annotations and docstring define it."""

import ast
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import cached_property
from types import NoneType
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


class Quoted:
    """An argument that must be text in quotes, or a list of such. It arrives as a tuple."""


class Reads(Flag):
    """What a function reads, beyond its arguments and the prices of its own row."""

    ROW = 0
    CALENDAR = auto()  # dates and times alone, and no price
    VOLUME = auto()  # it is unknown on bars that have none
    BASE_BARS = auto()  # the bars inside a day, so intraday ones are preferred
    TODAY = auto()  # it starts afresh each day, so yesterday's value can't stand in for it
    TRADE = auto()  # a strategy's open trade
    ACCOUNT = auto()  # a strategy's closed trades
    OTHER_ROWS = auto()  # at least one; a parameter that counts rows or days implies it
    # Each of these implies it too, and says how many. With none a function is right, but slower.
    WINDOW = auto()  # no more than its length
    FADING = auto()  # all known values, but the old ones fade
    SEARCH = auto()  # back to a row that suits it
    HISTORY = auto()  # every earlier row, so the longest stored series is preferred


class Follows(Enum):
    """A result whose kind is not fixed."""

    EXACTLY = auto()  # the kind of the arguments that pass theirs on
    LOOSELY = auto()  # the same, but an average of prices or weekdays is a plain number
    ROWS = auto()  # a time on intraday rows, and a date on longer ones


class Dimension(Enum):
    """What a result measures. Its source is its arguments or, with none, the bars' prices.

    This says how a roll or a split changes it (evaluator.py), and gives it a unit on a card.
    """

    UNKNOWN = auto()
    LEVEL = auto()  # it moves with its source, as an average does
    DISTANCE = auto()  # between two levels
    AMOUNT = auto()  # in the source's unit but no level, as a sum or a size is
    ROUNDED = auto()  # in the source's unit, in steps that no roll or split moves
    REINVESTED = auto()  # a level that is always that of one first share
    VOLUME = auto()
    PERCENT = auto()  # of a level
    RATIO = auto()  # like a percent, a roll changes it and a split doesn't
    INVARIANT = auto()  # neither changes it, as with an oscillator or a condition


NUMBER = Accepts(NUMERIC, "a number")
CONDITION = Accepts(frozenset({Kind.CONDITION}), "a condition")
_ORDERED = Accepts(ORDERED, "a number, date or time", passes_on=True)
_ANY = Accepts(frozenset(Kind), "a value", passes_on=True)

# As an argument each of these accepts some kinds; as a result it has a kind and a dimension.
Number = Annotated[Floats, NUMBER, Kind.NUMBER, Dimension.UNKNOWN]
Condition = Annotated[Floats, CONDITION, Kind.CONDITION, Dimension.INVARIANT]
Date = Annotated[Number, Accepts(frozenset({Kind.DATE}), "a date"), Kind.DATE]
Time = Annotated[Number, Accepts(frozenset({Kind.TIME}), "a time"), Kind.TIME]
Anything = Annotated[Floats, _ANY, Follows.EXACTLY, Dimension.LEVEL]
Ordered = Annotated[Anything, _ORDERED]
Averaged = Annotated[Ordered, Follows.LOOSELY]
# Results.
Level = Annotated[Number, Dimension.LEVEL]
Price = Annotated[Level, Kind.PRICE]
Distance = Annotated[Number, Dimension.DISTANCE]
Amount = Annotated[Number, Dimension.AMOUNT]
Volume = Annotated[Number, Dimension.VOLUME]
Percent = Annotated[Number, Dimension.PERCENT]
Ratio = Annotated[Number, Dimension.RATIO]
Invariant = Annotated[Number, Dimension.INVARIANT]
# Constant arguments.
Length = Annotated[int, Fixed(1, MAX_BARS_BACK, counts="rows")]
LongerThanOne = Annotated[int, Fixed(2, MAX_BARS_BACK, counts="rows")]
DayCount = Annotated[int, Fixed(1, MAX_BARS_BACK, counts="days")]
Count = Annotated[int, Fixed(0, MAX_BARS_BACK)]
Multiple = Annotated[float, Fixed(0, 100, whole=False)]
Fraction = Annotated[float, Fixed(0, 1, whole=False)]
Words = Annotated[tuple[str, ...], Quoted()]

# "pointwise": reads only its arguments on the same row, so it also works on aggregates.
# "aggregate": gives its running value within each run of rows; see functions/aggregates.py.
# "previous": reads only earlier rows, so what they knew at their close it knows at the open.
Role = Literal["rowwise", "pointwise", "aggregate", "previous"]


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    rule: Accepts | Fixed | Quoted
    default: Any  # inspect.Parameter.empty if it is required
    repeats: bool = False

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty and not self.repeats

    @property
    def passes_on(self) -> bool:
        return isinstance(self.rule, Accepts) and self.rule.passes_on

    def __str__(self) -> str:
        if self.repeats:
            return "..."
        if self.required:
            return self.name
        return f"[{self.name}]" if self.default is None else f"{self.name}={self.default}"


FUNCTIONS: dict[str, "Function"] = {}

_SUPPLIED = ("scope", "bars", "runs")  # leading parameters that the evaluator fills in
_SOME_ROWS = Reads.WINDOW | Reads.FADING | Reads.SEARCH | Reads.HISTORY
_F = TypeVar("_F", bound=Callable[..., Floats])


@dataclass(eq=False)
class Function:
    """Made as a decorator, which reads the rest from the Python function that it is given.

    It is then in `FUNCTIONS`, unless it has no group, as an operator has none.
    """

    group: str = ""
    phrase: str = ""  # a call of it in words; english.py has the format
    known: Known = Known.OPEN  # no earlier than this, nor than its arguments
    role: Role = "rowwise"
    reads: Reads = Reads.ROW
    line: bool = False  # a line on the price chart, such as an average or a band
    name: str = ""  # by default the Python function's, less a trailing underscore
    description: str = ""  # by default its docstring

    def __call__(self, compute: _F) -> _F:
        signature = inspect.signature(compute)
        self.compute: Callable[..., Floats] = compute
        self.name = self.name or compute.__name__.removesuffix("_")
        self.description = self.description or " ".join((compute.__doc__ or "").split())
        self.result: Kind | Follows = _mark(signature.return_annotation, Kind | Follows)
        self.dimension: Dimension = _mark(signature.return_annotation, Dimension)
        self.supplied = [name for name in signature.parameters if name in _SUPPLIED]
        self.parameters: list[Parameter] = []
        self.lengths: dict[str, str] = {}  # the parameters that count rows or days, and which
        for p in list(signature.parameters.values())[len(self.supplied) :]:
            rule = _mark(p.annotation, Accepts | Fixed | Quoted)
            self.parameters.append(Parameter(p.name, rule, p.default, p.kind is p.VAR_POSITIONAL))
            if isinstance(rule, Fixed) and rule.counts:
                self.lengths[p.name] = rule.counts
        if self.lengths or self.reads & _SOME_ROWS:
            self.reads |= Reads.OTHER_ROWS
        if self.group:
            FUNCTIONS[self.name] = self
        return compute

    @cached_property
    def folds(self) -> bool:
        """Whether any number of arguments can be taken two at a time, as for `greatest`."""
        return bool(self.group) and any(parameter.repeats for parameter in self.parameters)

    @cached_property
    def signature(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def names_in(self, call: ast.Call) -> list[str]:
        """The parameters in the order that a call fills them. In cci(20) the 20 is the length, as
        an optional source is never a bare number."""
        names = [parameter.name for parameter in self.parameters]
        if not (names and self.parameters[0].default is None and call.args):
            return names
        is_source = any(isinstance(part, ast.Name) for part in ast.walk(call.args[0]))
        return names if is_source else [*names[1:], names[0]]


def unlisted(compute: Callable[..., Floats], **declared: Any) -> Function:
    """A function that can't be called by name, such as an operator."""
    function = Function(**declared)
    function(compute)
    return function


def _mark(annotation: Any, wanted: Any) -> Any:
    """An annotation's last mark of that type. The annotation may be `X | None`."""
    marks = get_args(annotation)
    marks = get_args(marks[0]) if marks[-1] is NoneType else marks
    return next(mark for mark in reversed(marks) if isinstance(mark, wanted))


@dataclass(frozen=True)
class ReferenceEntry:
    """A function as the model, the help screen and the docs list it."""

    signature: str
    description: str
    known: str = "as its arguments"
    group: str = "Other bars"
    line: bool = False

    @property
    def parameters(self) -> list[str]:
        return re.findall(r"[a-z_]+", self.signature)[1:]


# The special forms evaluate an expression on other rows, and so can't be plain functions.
FORMS = {
    "during": ReferenceEntry(
        "during(window, aggregate, days_back=0)",
        "The aggregate of the base bars inside a session or span such as '09:30-10:00', on the "
        "row's trading day or days_back before it. Unknown before the window, running in it, "
        "then frozen.",
        known="open if days_back is 1 or more or the window is over before the session; else close",
    ),
    "so_far": ReferenceEntry(
        "so_far(span, aggregate)",
        "The aggregate of the rows from the start of the 'day', 'week' or 'month' to this one.",
    ),
    "rest_of": ReferenceEntry(
        "rest_of(span, aggregate)", "The same over its later rows; unknown on its last.", "future"
    ),
    "on": ReferenceEntry(
        "on(timeframe, x, [session])",
        "x worked out on another timeframe: its latest value known at this row's open (in a "
        "portfolio, close). on('daily', close > ema(close, 20)) is yesterday's, on('daily', gap) "
        "today's, on('weekly', high) last week's. Put windows and indicators inside it.",
        known="open",
    ),
    "of": ReferenceEntry(
        "of(symbol, x, [session])",
        "x worked out on another stored symbol's same bar, as in of('VIX', prev(close)). "
        "Where that has only longer bars, it acts like on.",
    ),
    "place": ReferenceEntry(
        "place(x)",
        "In a portfolio, this symbol's place by x among its symbols on that row: 1 for the "
        "highest. Unknown values take no place, and a tie goes to the first listed.",
    ),
}
