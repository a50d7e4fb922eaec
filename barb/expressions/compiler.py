"""Checks an expression's names, kinds and arguments, and works out when it is known."""

import ast
import keyword
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from barb.errors import BarbError, did_you_mean
from barb.expressions import joins, other_bars
from barb.expressions.at_open import without_lag
from barb.expressions.functions import FUNCTIONS
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import NUMERIC, ORDERED, Kind, Known, Values, common_kind
from barb.expressions.needs import needs_in
from barb.expressions.nodes import (
    Argument,
    Call,
    ColumnRef,
    Constant,
    Node,
    Variable,
    Warm,
    is_aggregate,
    outer_aggregates,
)
from barb.expressions.operators import OPERATORS
from barb.expressions.pitfalls import note_pitfalls
from barb.expressions.registry import (
    CONDITION,
    FORMS,
    MAX_BARS_BACK,
    NUMBER,
    Accepts,
    Fixed,
    Follows,
    Function,
    Parameter,
    Quoted,
    Reads,
)
from barb.expressions.scope import Definition, Scope
from barb.expressions.syntax import IF_STAND_IN, MAX_NAME_DEPTH, Source, parsed
from barb.expressions.times import as_upper_bound, is_zoned, read_as
from barb.market.bars import COLUMNS
from barb.market.coverage import misalignment
from barb.market.timeframes import DAILY, TIMEFRAMES, WEEKLY
from barb.notes import warning

MAX_MAPPED_VALUES = 100_000_000

_DAYS_BACK = Parameter("days_back", Fixed(0, MAX_BARS_BACK), 0, repeats=False)
_SPANS = {"day": DAILY, "week": WEEKLY, "month": TIMEFRAMES["monthly"]}
_OTHER_PLATFORMS_NAMES = {
    "fill_price entry avg_price position_avg_price pnl profit open_pnl": "Use entry_price.",
    "bars_in_trade bars_since_entry days_held entry_time": "Use bars_held.",
    "direction position side": "Give each direction a strategy of its own.",
    "price": "Use close, or open, high or low.",
    "avg average ma": "Use mean(x) for a statistic, or sma(close, 20) for a moving average.",
}


def compile_expression(text: str, scope: Scope, wanted: Accepts | None = None) -> Node:
    """An expression with a value on each row."""
    source = parsed(text)
    compiler = Compiler(source, scope, list(scope.definitions))
    node = compiler.expecting(source.tree, wanted) if wanted else compiler.node(source.tree)
    note_pitfalls(node, scope)
    return node


def compile_rule(text: str, scope: Scope, wanted: Accepts | None = None) -> Node:
    """An expression to trade by, which is refused if it would see the future."""
    node = compile_expression(text, scope, wanted)
    if node.known == Known.FUTURE:
        raise BarbError(
            f"'{node.latest_part().text}' looks into the future, which a strategy may not. "
            "Use prev(), a rolling window, so_far() or during() instead."
        )
    return node


def compile_aggregate(text: str, scope: Scope) -> Node:
    """An expression with one value for many rows: aggregates, and arithmetic on them."""
    source = parsed(text)
    node = Compiler(source, scope, list(scope.definitions)).aggregate(source.tree)
    note_pitfalls(node, scope)
    return node


def define(name: str, text: str, scope: Scope) -> Variable:
    """Give an expression a name, which keeps its timing, for those compiled after it."""
    if name in (*COLUMNS, "true", "false") or keyword.iskeyword(name):
        raise BarbError(f"The name '{name}' is taken. Choose another.")
    if not name.isidentifier():
        raise BarbError("A name is letters, digits and underscores, and starts with a letter.")
    if (len(scope.definitions) + 1) * scope.size > MAX_MAPPED_VALUES:
        raise BarbError(
            f"A map may hold {MAX_MAPPED_VALUES:,} values: {MAX_MAPPED_VALUES // scope.size} names "
            f"on these {scope.size:,} rows. Use fewer names, a session or a longer timeframe."
        )
    inner = compile_expression(text, scope)
    scope.definitions[name] = Definition(text, inner.depth)
    scope.named[name] = named = Variable(name, inner.kind, inner.known, inner)
    return named


def _outside_aggregates(node: Node) -> Node | None:
    """A part that has a value on each row and that no aggregate reduces."""
    if isinstance(node, Constant) or is_aggregate(node):
        return None
    if isinstance(node, Call) and node.pointwise:
        return next(filter(None, map(_outside_aggregates, node.parts)), None)
    return node


def _bound_to_the_rows(node: Node) -> list[Node]:
    """The parts, outside other names, whose meaning changes with the size of the bars."""
    parts = node.walk(into=lambda part: part.pointwise and not isinstance(part, Variable))
    return [
        part
        for part in parts
        if not (part.pointwise or isinstance(part, Constant))
        and not (isinstance(part, Call) and Reads.CALENDAR in part.function.reads)
        and not (isinstance(part, Elsewhere) and part.form in ("during", "on"))
    ]


def _of_one_bar(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function.role == "rowwise" and Reads.OTHER_ROWS not in node.function.reads
    return isinstance(node, ColumnRef)


class Compiler:
    def __init__(
        self,
        source: Source,
        scope: Scope,
        visible: Sequence[str],
        hidden: Sequence[str] = (),
        rows: Scope | None = None,
    ) -> None:
        self.source = source
        self.scope = scope
        self.visible = visible  # the definitions that come before this expression
        self.hidden = hidden  # names that only the rows outside have
        self.rows = rows  # inside `during`, the rows for which the names were made

    def moved_to(self, scope: Scope, rows: Scope | None = None) -> "Compiler":
        """A compiler for a part of the same text that is evaluated on other bars."""
        hidden = [*self.hidden, *self.visible, *self.scope.names]
        return Compiler(self.source, scope, self.visible, hidden, rows)

    def node(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Constant(value=bool() | int() | float() | str() as value):
                return self._constant(tree, value)
            case ast.Name():
                return self._name(tree)
            case ast.Call(func=ast.Name(id="place")):
                return self._place(tree)
            case ast.Call(func=ast.Name(id=form)) if form in FORMS:
                found = _FormCompiler(self, tree, form).node()
                if found.inner.reads_own:
                    raise self.source.error(tree, f"{form}() reads bars, not a strategy's trades.")
                return found
            case ast.Call(func=ast.Name() as name):
                return self._call(tree, self._function(name))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
                return self._unary(tree)
            case ast.BinOp() if type(tree.op) in OPERATORS:
                return self._binary(tree)
            case ast.BoolOp():
                operands = [self.expecting(value, CONDITION) for value in tree.values]
                return self._chain(tree, type(tree.op), operands)
            case ast.Compare():
                return self._comparisons(tree)
        raise self.source.error(tree, f"This is not part of the language.{_instead_of(tree)}")

    def expecting(self, tree: ast.expr, rule: Accepts) -> Node:
        return self._checked(tree, self.node(tree), rule)

    def aggregate(self, tree: ast.expr) -> Node:
        node = self.node(tree)
        loose = _outside_aggregates(node)
        if loose and is_zoned(loose):
            problem = f"{loose.text} differs by day, so compare with it inside the aggregate."
            raise self.source.error(tree, problem)
        if loose or not outer_aggregates(node):
            part = (loose or node).text
            wrapper = "pct" if (loose or node).kind is Kind.CONDITION else "mean"
            raise self.source.error(tree, f"'{part}' needs an aggregate, as in {wrapper}({part}).")
        return node

    def _checked(self, tree: ast.expr, node: Node, rule: Accepts) -> Node:
        if node.kind in rule.kinds:
            return node
        advice = ""
        if node.kind is Kind.CONDITION:
            advice = " Count conditions with pct(c) or count(c), or write if(c, 1, 0)."
        elif Kind.CONDITION in rule.kinds:
            advice = " Compare it with something."
        found = Kind.NUMBER if node.kind in NUMERIC else node.kind
        raise self.source.error(tree, f"This is {found.value} where {rule.wanted} belongs.{advice}")

    def _constant(self, tree: ast.expr, value: float | str) -> Constant:
        text = self.source.text_of(tree)
        if isinstance(value, str):
            return Constant(text, Kind.TEXT, Known.OPEN, self.scope.text_code(value))
        if abs(value) > 1e300:
            raise self.source.error(tree, "This number is too large.")
        kind = Kind.CONDITION if isinstance(value, bool) else Kind.NUMBER
        return Constant(text, kind, Known.OPEN, float(value))

    def _name(self, tree: ast.Name) -> Node:
        if tree.id in self.visible:
            return self._named(tree)
        if tree.id in self.hidden:
            problem = "Here the rows are other bars, which lack this name. Write it out."
            raise self.source.error(tree, problem)
        if values := self.scope.column(tree.id):
            known = Known.OPEN if tree.id == "open" else Known.CLOSE
            return ColumnRef(tree.id, values.kind, known, tree.id)
        if tree.id in ("true", "false"):
            return self._constant(tree, tree.id == "true")
        if tree.id in FORMS:
            raise self.source.error(tree, f"Write {FORMS[tree.id].signature}.")
        return self._call(tree, self._function(tree))

    def _named(self, tree: ast.Name) -> Node:
        name, scope = tree.id, self.scope
        definition = scope.definitions[name]
        if definition.depth > MAX_NAME_DEPTH and name not in scope.names:
            problem = f"A name may be {MAX_NAME_DEPTH} levels deep, with the names that it uses."
            raise self.source.error(tree, problem)
        rows = self.rows and self.rows.view
        key = f"{name} of {rows.window.name} {rows.rows.size}" if rows else name
        if key not in scope.named:  # on other bars, it is worked out afresh
            source, earlier = parsed(definition.text), self.visible[: self.visible.index(name)]
            afresh = Compiler(source, scope, earlier, self.hidden, self.rows)
            inner = self._of_the_rows(tree) or afresh.node(source.tree)
            scope.named[key] = Variable(name, inner.kind, inner.known, inner)
        return scope.named[key]

    def _of_the_rows(self, tree: ast.Name) -> Node | None:
        """Inside `during`, a level such as a daily prev(high) must not turn into a minute's.

        None for a name that is to be worked out on the base bars.
        """
        base = self.scope.view.rows.size
        if self.rows is None or (size := self.rows.view.rows.size) == base:
            return None
        rows = self.rows.of_view(self.rows.view)
        named = self.moved_to(rows)._named(tree)
        assert isinstance(named, Variable)
        if not (parts := _bound_to_the_rows(named.inner)):
            return None
        inside = f"Inside during, '{tree.id}'"
        if named.known == Known.OPEN:
            rows.note(f"{inside} has the latest value known on the {size} rows.")
            join = partial(joins.latest_known, rows, named)
            return Elsewhere(tree.id, named.kind, Known.OPEN, "on", named, rows, join, None, size)
        if all(map(_of_one_bar, parts)):
            rows.note(f"{inside} is worked out on each {base} bar, not on the {size} rows.")
            return None
        text = rows.definitions[tree.id].text
        raise self.source.error(
            tree,
            f"{inside} could mean two things. For the {base} bars' own, write {text}. "
            f"For the last finished {size} bar's, write on('{size}', {tree.id}).",
        )

    def _place(self, tree: ast.Call) -> Node:
        """A column, since only the portfolio has all the symbols' values."""
        if self.scope.places is None:
            problem = "place ranks a portfolio's symbols, and works only there, outside on and of."
            raise self.source.error(tree, problem)
        [x] = self.bind(tree, ["x"], 1, FORMS["place"].signature)
        assert x
        inner, text = self.expecting(x, NUMBER), self.source.text_of(tree)
        self.scope.names[text] = Values(self.scope.places(self.source.text_of(x)), Kind.NUMBER)
        return ColumnRef(text, Kind.NUMBER, inner.known, text)

    def _function(self, tree: ast.Name) -> Function:
        name = "if" if tree.id == IF_STAND_IN else tree.id
        if name in FUNCTIONS:
            if FUNCTIONS[name].reads & (Reads.TRADE | Reads.ACCOUNT) and not self.scope.of_strategy:
                problem = f"'{name}' belongs to a strategy's own trades. Here there are only bars."
                raise self.source.error(tree, problem)
            return FUNCTIONS[name]
        if name in self.visible or self.scope.column(name):
            raise self.source.error(tree, f"'{name}' is a column, so it takes no brackets.")
        choices = [*self.visible, *self.scope.names, *COLUMNS, *FUNCTIONS, *FORMS, "true", "false"]
        advice = did_you_mean(name, choices)
        for names, instead in _OTHER_PLATFORMS_NAMES.items():
            if name.lower() in names.split():
                advice = f" {instead}"
        raise self.source.error(tree, f"Unknown name '{name}'.{advice}")

    def _call(self, tree: ast.expr, function: Function) -> Node:
        parameters = [parameter for parameter in function.parameters if not parameter.repeats]
        given = tree.args if isinstance(tree, ast.Call) else []
        if len(parameters) < len(function.parameters):
            parameters += function.parameters[-1:] * (len(given) - len(parameters))
        names, required = [p.name for p in parameters], sum(p.required for p in parameters)
        order = function.names_in(tree) if len(names) == len(function.parameters) else names
        if order[:1] == ["x"] and given and _is_length_for_source(given[0], function):
            spelt = ", ".join(["close", *map(self.source.text_of, given)])
            problem = f"Say what it is worked out on first, as in {function.name}({spelt})."
            raise self.source.error(tree, problem)
        trees = self.bind(tree, order, required, function.signature)
        if order != names:
            trees = [trees[order.index(name)] for name in names]
        arguments = [self.argument(*pair) for pair in zip(trees, parameters, strict=True)]
        result = function.result
        if result is Follows.ROWS:
            result = Kind.TIME if self.scope.view.rows.size.intraday else Kind.DATE
        elif isinstance(result, Follows):
            kind = self._passed_on(tree, parameters, arguments)
            result = Kind.NUMBER if result is Follows.LOOSELY and kind in NUMERIC else kind
        for place, part in enumerate(arguments if function.role == "aggregate" else ()):
            if isinstance(part, Call | Variable | Elsewhere):
                arguments[place] = Warm(part.text, part.kind, part.known, part)
        return self._apply(tree, replace(function, result=result), arguments)

    def bind(
        self, tree: ast.expr, names: list[str], required: int, signature: str
    ) -> list[ast.expr | None]:
        """The argument for each name, in order."""
        positional, named = (tree.args, tree.keywords) if isinstance(tree, ast.Call) else ([], [])
        if len(positional) > len(names):
            advice = ""
            if signature.startswith(("max(", "min(")):
                advice = " For the larger or smaller of two values use greatest or least."
            raise self.source.error(tree, f"Too many arguments for {signature}.{advice}")
        bound: list[ast.expr | None] = [*positional, *[None] * (len(names) - len(positional))]
        for given in named:
            if given.arg not in names or bound[names.index(given.arg)]:
                problem = f"{signature} can't take '{given.arg}=' here. To compare, use ==."
                raise self.source.error(tree, problem)
            bound[names.index(given.arg)] = given.value
        if None in bound[:required]:
            raise self.source.error(tree, f"{signature} needs '{names[bound.index(None)]}'.")
        return bound

    def argument(self, tree: ast.expr | None, parameter: Parameter) -> Argument:
        rule = parameter.rule
        if tree is None:
            default: float | None = parameter.default
            return default
        if isinstance(rule, Accepts):
            return self.expecting(tree, rule)
        if isinstance(rule, Quoted):
            listed = tree.elts if isinstance(tree, ast.List | ast.Tuple) and tree.elts else [tree]
            return tuple(self.quoted(one, f"Give '{parameter.name}'") for one in listed)
        node = self.node(tree)
        value = node.value if isinstance(node, Constant) and node.kind is Kind.NUMBER else math.nan
        if not rule.least <= value <= rule.most or (rule.whole and not value.is_integer()):
            number = "a whole constant" if rule.whole else "a constant"
            problem = f"'{parameter.name}' must be {number} from {rule.least:,} to {rule.most:,}."
            raise self.source.error(tree, problem)
        return int(value) if rule.whole else value

    def quoted(self, tree: ast.expr, ask: str) -> str:
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
            return tree.value
        raise self.source.error(tree, f"{ask}, in quotes.")

    def _passed_on(
        self, tree: ast.expr, parameters: list[Parameter], arguments: list[Argument]
    ) -> Kind:
        """The one kind of the arguments that decide the result's, after reading any text."""
        deciding = {
            place: argument
            for place, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True))
            if isinstance(parameter.rule, Accepts)
            and parameter.rule.passes_on
            and isinstance(argument, Node)
        }
        kind, alike = self._alike(tree, list(deciding.values()))
        for place, node in zip(deciding, alike, strict=True):
            arguments[place] = node
        return kind

    def _alike(self, tree: ast.expr, nodes: list[Node]) -> tuple[Kind, list[Node]]:
        """Values of one kind. Text beside a date, time, weekday or month is read as one."""
        leading = next((node.kind for node in nodes if node.kind is not Kind.TEXT), Kind.TEXT)
        with self.source.blaming(tree):
            nodes = [read_as(node, leading, self.scope) for node in nodes]
        if kind := common_kind(node.kind for node in nodes):
            return kind, nodes
        other = next(node for node in nodes if not common_kind([leading, node.kind]))
        advice = " Put it in quotes." if leading in (Kind.DATE, Kind.TIME) else ""
        problem = f"This mixes {leading.value} with {other.kind.value}.{advice}"
        raise self.source.error(tree, problem)

    def _apply(self, tree: ast.expr, function: Function, arguments: Sequence[Argument]) -> Call:
        known = max([function.known, *(a.known for a in arguments if isinstance(a, Node))])
        if function.role == "previous" and known == Known.CLOSE:
            known = Known.OPEN
        assert isinstance(function.result, Kind)
        return Call(self.source.text_of(tree), function.result, known, function, tuple(arguments))

    def _unary(self, tree: ast.UnaryOp) -> Node:
        wanted = CONDITION if isinstance(tree.op, ast.Not) else NUMBER
        operand = self.expecting(tree.operand, wanted)
        if isinstance(tree.op, ast.UAdd):
            return operand
        if isinstance(operand, Constant) and isinstance(tree.op, ast.USub):
            return replace(operand, text=self.source.text_of(tree), value=-operand.value)
        return self._apply(tree, OPERATORS[type(tree.op)], [operand])

    def _binary(self, tree: ast.BinOp) -> Node:
        operator = OPERATORS[type(tree.op)]
        sides = [self.node(tree.left), self.node(tree.right)]
        if isinstance(tree.op, ast.Sub) and sides[0].kind in (Kind.DATE, Kind.TIME):
            return self._apply(tree, operator, self._alike(tree, sides)[1])  # days, or minutes
        for side_tree, side in zip((tree.left, tree.right), sides, strict=True):
            self._checked(side_tree, side, NUMBER)
        return self._apply(tree, operator, sides)

    def _chain(self, tree: ast.expr, syntax: type[ast.boolop], operands: Sequence[Node]) -> Node:
        """Joined as a balanced tree, so that a long chain is not a deep one."""
        if len(operands) == 1:
            return operands[0]
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        sides = [self._chain(tree, syntax, half) for half in halves]
        return self._apply(tree, OPERATORS[syntax], sides)

    def _comparisons(self, tree: ast.Compare) -> Node:
        # A middle term is worked out twice, so chains nested in it would double at each level.
        for middle in tree.comparators[:-1]:
            if any(isinstance(part, ast.Compare) and part.ops[1:] for part in ast.walk(middle)):
                raise self.source.error(middle, "A chain of comparisons can't hold another here.")
        links = zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True)
        return self._chain(tree, ast.And, [self._compare(tree, op, *sides) for op, sides in links])

    def _compare(self, tree: ast.expr, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        if isinstance(op, ast.In | ast.NotIn):
            found = self._among(tree, left, right)
            if isinstance(op, ast.NotIn):
                found = self._apply(tree, OPERATORS[ast.Not], [found])
            return found
        if type(op) not in OPERATORS:
            raise self.source.error(tree, "Use == or != to compare.")
        kind, sides = self._alike(tree, [self.node(left), self.node(right)])
        if kind not in ORDERED and not isinstance(op, ast.Eq | ast.NotEq):
            raise self.source.error(tree, f"Only == and != can compare {kind.value}.")
        if isinstance(op, ast.Lt | ast.Gt):
            upper = isinstance(op, ast.Lt)
            sides[upper] = as_upper_bound(sides[upper])
        return self._apply(tree, OPERATORS[type(op)], sides)

    def _among(self, tree: ast.expr, left: ast.expr, right: ast.expr) -> Node:
        listed = right.elts if isinstance(right, ast.List | ast.Tuple) else []
        x, *choices = map(self.node, [left, *listed])
        if not choices or not all(isinstance(choice, Constant) for choice in choices):
            raise self.source.error(right, "'in' needs a list of constants, as in [0, 4].")
        x, *choices = self._alike(tree, [x, *choices])[1]
        if not any(map(is_zoned, choices)):
            return self._apply(tree, OPERATORS[ast.In], [x, *choices])
        each = [self._apply(tree, OPERATORS[ast.Eq], [x, choice]) for choice in choices]
        return self._chain(tree, ast.Or, each)


def _instead_of(tree: ast.expr) -> str:
    match tree:
        case ast.Subscript():
            return " For an earlier bar write prev(close, 1)."
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp():
            return " Write and, or, not in words."
        case ast.BinOp():
            return " The operators are + - * / // % **."
        case ast.IfExp():
            return " Write if(condition, a, b)."
        case ast.Tuple():
            return " Give one expression; several go in a list of strings."
    return ""


class _FormCompiler:
    """Compiles a call of a special form to an expression on other rows, and a join."""

    def __init__(self, compiler: Compiler, tree: ast.Call, name: str) -> None:
        self.compiler, self.source, self.scope = compiler, compiler.source, compiler.scope
        self.tree, self.name, self.text = tree, name, compiler.source.text_of(tree)
        self.size = self.scope.bars.size
        form = FORMS[name]
        where, what, *more = compiler.bind(tree, form.parameters, 2, form.signature)
        assert where
        assert what
        self.where, self.what, self.option = where, what, next(iter(more), None)

    def node(self) -> Elsewhere:
        if self.name == "during":
            return self._in_window()
        return self._on_other_bars() if self.name in ("on", "of") else self._in_span()

    def _in_span(self) -> Elsewhere:
        name = self.compiler.quoted(self.where, "Give day, week or month")
        span = _SPANS.get(name.strip().lower())
        if span is None:
            raise self.source.error(self.where, "Give 'day', 'week' or 'month'.")
        if self.size > span or (self.size == span and self.name == "rest_of"):
            problem = f"{self.name} needs rows shorter than that; these are {self.size}."
            raise self.source.error(self.where, problem)
        inner = self.compiler.aggregate(self.what)
        note_pitfalls(inner, self.scope)
        known, join = _known_by_row(inner), partial(joins.since_start, span)
        if self.name == "rest_of":
            known, join = Known.FUTURE, partial(joins.until_end, span)
        return Elsewhere(self.text, inner.kind, known, self.name, inner, None, join, span)

    def _in_window(self) -> Elsewhere:
        scope, view, compiler = self.scope, self.scope.view, self.compiler
        if not view.base.size.intraday:
            problem = f"during needs intraday bars; these are {view.base.size}."
            raise self.source.error(self.tree, problem)
        if self.size > DAILY:
            raise self.source.error(self.tree, f"during works up to daily rows, not {self.size}.")
        name = compiler.quoted(self.where, "Give a session's name or '09:30-10:00'")
        with self.source.blaming(self.where):
            window = scope.hours.window(name)
        days_back = compiler.argument(self.option, _DAYS_BACK)
        assert isinstance(days_back, int)
        there = scope.of_base_bars(window)
        inner = compiler.moved_to(there, compiler.rows or scope).aggregate(self.what)
        note_pitfalls(inner, there)
        scope.note(*misalignment(there.bars, window), *window.notes(view.days))
        if days_back == 0 and view.window.is_over_before(window, view.base.days):
            said = f"{self.text} is always unknown: its window starts after the session ends."
            scope.note(warning(f"{said} For the day before's, give days_back=1."))
        over = days_back > 0 or window.is_over_before(view.window, view.base.days)
        known = Known.OPEN if over else Known.CLOSE
        if _known_by_row(inner) == Known.FUTURE:
            known = Known.FUTURE
        join = partial(joins.in_window, there, window, days_back)
        span, held_for = None if days_back else DAILY, DAILY if over else None
        return Elsewhere(
            self.text, inner.kind, known, "during", inner, there, join, span, held_for, window
        )

    def _on_other_bars(self) -> Elsewhere:
        scope, compiler, form = self.scope, self.compiler, self.name
        name = compiler.quoted(self.where, "Give a timeframe" if form == "on" else "Give a symbol")
        session = compiler.quoted(self.option, "Give a session") if self.option else None
        with self.source.blaming(self.tree):
            opener = other_bars.at_timeframe if form == "on" else other_bars.of_symbol
            texts = {name: each.text for name, each in scope.definitions.items()}
            view = opener(scope, name, session, needs_in(self.what, texts))
            there = scope.of_view(view)
        inner = compiler.moved_to(there).node(self.what)
        note_pitfalls(inner, there)
        if form == "of" and view.rows.size == self.size:
            join = partial(joins.same_bar, there)
            known, span, held_for = inner.known, inner.resets, None
            if not inner.calendar_only and (lagless := without_lag(inner)):
                inner, join = lagless, partial(joins.last_bar, there)
        elif inner.known == Known.FUTURE:
            late = inner.latest_part().text
            problem = f"'{late}' looks into the future, so {form} can't time it."
            raise self.source.error(self.what, problem)
        else:
            at_close = scope.of_portfolio and form == "on" and view.rows.size != self.size
            known, span, held_for = Known.CLOSE if at_close else Known.OPEN, None, view.rows.size
            join = partial(joins.latest_known, there, inner, by=known)
            if not at_close and self.size > max(view.rows.size, DAILY):
                scope.note(f"{self.text} is as of each {self.size} bar's open, not its close.")
        if form == "of":
            places = join(scope).places
            if join.func is joins.last_bar:  # its first bar has none before it, but isn't lacking
                places = np.maximum(places, joins.same_bar(there, scope).places)
            other_bars.note_lacking(scope, view, places)
        return Elsewhere(self.text, inner.kind, known, form, inner, there, join, span, held_for)


def _known_by_row(aggregate: Node) -> Known:
    """When the rows that it aggregates are known."""
    calls = outer_aggregates(aggregate)
    own = [Known.CLOSE if call.reads_bars else Known.OPEN for call in calls]
    return max(own + [part.known for call in calls for part in call.parts])


def _is_length_for_source(first: ast.expr, function: Function) -> bool:
    """As in rsi(14), which would otherwise be the RSI of a price that is always 14."""
    has_length = any(parameter.counts for parameter in function.parameters)
    return has_length and isinstance(first, ast.Constant) and type(first.value) is int
