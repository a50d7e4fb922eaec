"""What a request's expressions need of the bars, read from their trees before any are opened."""

import ast
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

from barb.errors import BarbError
from barb.expressions.functions import FUNCTIONS
from barb.expressions.registry import FORMS, MAX_BARS_BACK, Function, Reads
from barb.expressions.syntax import arguments_of, parsed
from barb.market.market import Market, View
from barb.market.sessions import DAY
from barb.market.timeframes import Timeframe, parse_timeframe

MAX_SYMBOLS = 12

_USUAL_SESSION = 6.5 * 3600


@dataclass(frozen=True)
class Needs:
    intraday: bool = False  # it reads the bars inside a day
    rows: int = 0  # of warm-up
    days: int = 0  # of warm-up, on top of the rows
    symbols: frozenset[str] = frozenset()
    other_rows: frozenset[str] = frozenset()  # the functions that read rows beside their own

    @property
    def across_days(self) -> bool:
        """Whether it may compare one day's prices with another's."""
        return bool(self.rows or self.days)

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.intraday or other.intraday,
            max(self.rows, other.rows),
            max(self.days, other.days),
            self.symbols | other.symbols,
            self.other_rows | other.other_rows,
        )

    def view(
        self, market: Market, timeframe: Timeframe, session: str | None, period: str | None
    ) -> View:
        """The bars that suit these needs best."""
        if len(self.symbols) > MAX_SYMBOLS:
            raise BarbError(f"A request may read {MAX_SYMBOLS} symbols, not {len(self.symbols)}.")
        warm_up = self.rows + math.ceil(self.days / _days_in(timeframe))
        return market.view(timeframe, session, period, needs_clock=self.intraday, warm_up=warm_up)


def needs_of(texts: Iterable[object], names: Mapping[str, str] | None = None) -> Needs:
    """The needs of these fields and of a `map`.

    A value that is no expression, such as 20 or "2R", needs nothing.
    """
    named = _by_name(tuple((names or {}).items()))
    distinct = {text for text in texts if isinstance(text, str)}
    return _together([*named.values(), *(_of_text(text, named) for text in distinct)])


def needs_in(tree: ast.AST, names: Mapping[str, str]) -> Needs:
    """The needs of a part of an expression, with those of the names that it uses."""
    return _of_tree(tree, _by_name(tuple(names.items())))


@lru_cache(maxsize=64)
def _by_name(definitions: tuple[tuple[str, str], ...]) -> Mapping[str, Needs]:
    named: dict[str, Needs] = {}
    for name, text in definitions:
        named[name] = _of_text(text, named)
    return named


def _of_tree(tree: ast.AST, named: Mapping[str, Needs]) -> Needs:
    match tree:
        case ast.Name(id=name) if name in named:
            return named[name]
        case ast.Name(id=name) if name in FUNCTIONS:
            return _of_call(FUNCTIONS[name], {}, Needs())
        case ast.Call(func=ast.Name(id=name)):
            inside = _together(_of_tree(part, named) for part in (*tree.args, *tree.keywords))
            if name in FORMS:
                return _of_form(name, _constants(tree, FORMS[name].parameters), inside)
            if name in FUNCTIONS:
                parameters = FUNCTIONS[name].names_in(tree)
                return _of_call(FUNCTIONS[name], _constants(tree, parameters), inside)
            return inside
    return _together(_of_tree(part, named) for part in ast.iter_child_nodes(tree))


def _of_text(text: str, named: Mapping[str, Needs]) -> Needs:
    try:
        return _of_tree(parsed(text).tree, named)
    except BarbError:
        return Needs()


def _together(several: Iterable[Needs]) -> Needs:
    return reduce(Needs.__or__, several, Needs())


def _constants(call: ast.Call, parameters: list[str]) -> dict[str, object]:
    given = arguments_of(call, parameters)
    return {name: tree.value for name, tree in given.items() if isinstance(tree, ast.Constant)}


def _count(given: object) -> int:
    return int(min(given, MAX_BARS_BACK)) if isinstance(given, int | float) else 0


def _of_call(function: Function, given: Mapping[str, object], inside: Needs) -> Needs:
    back = {"rows": 0, "days": 0}
    for parameter in function.parameters:
        if counts := function.lengths.get(parameter.name):
            back[counts] += _count(given.get(parameter.name, parameter.default))
    reaches = Reads.OTHER_ROWS in function.reads
    if reaches and not any(back.values()):
        back["rows"] = MAX_BARS_BACK if Reads.HISTORY in function.reads else 1
    own = Needs(
        intraday=Reads.BASE_BARS in function.reads,
        rows=inside.rows + back["rows"],
        days=inside.days + back["days"],
        other_rows=frozenset([function.name] if reaches else []),
    )
    return inside | own


def _of_form(name: str, given: Mapping[str, object], inside: Needs) -> Needs:
    if name == "of":
        return Needs(symbols=inside.symbols | {str(given.get("symbol", "")).strip().upper()})
    if name == "during":
        days = inside.days + _count(given.get("days_back")) + (1 if inside.rows else 0)
        return Needs(intraday=True, days=days, symbols=inside.symbols)
    if name == "on":
        with suppress(BarbError):
            size = parse_timeframe(str(given.get("timeframe")))
            days = inside.days + math.ceil((inside.rows + 1) * _days_in(size))
            return Needs(inside.intraday or size.intraday, days=days, symbols=inside.symbols)
        return inside
    days = {"week": 5, "month": 21}.get(str(given.get("span")), 0)
    return replace(inside, days=inside.days + days, other_rows=inside.other_rows | {name})


def _days_in(size: Timeframe) -> float:
    """About how many trading days a bar spans."""
    if size.intraday:
        return size.seconds / _USUAL_SESSION
    return max(1, size.seconds / DAY * 5 / 7)
