"""Checks an expression's names, kinds and arguments, and works out when it is known."""

import ast
import keyword
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from barb.errors import BarbError, did_you_mean
from barb.expressions import joins
from barb.expressions.functions import FUNCTIONS
from barb.expressions.functions.basic import OPERATORS
from barb.expressions.functions.calendar import as_upper_bound, is_zoned, read_as
from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import NUMERIC, ORDERED, Kind, Known, Values, common_kind
from barb.expressions.needs import needs_in
from barb.expressions.nodes import (
    OWN,
    Argument,
    Call,
    ColumnRef,
    Constant,
    Node,
    Variable,
    WarmedUp,
)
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
from barb.market.bars import COLUMNS
from barb.market.coverage import misalignment
from barb.market.timeframes import DAILY, TIMEFRAMES, WEEKLY
from barb.notes import warning

MAX_MAPPED_VALUES = 100_000_000

_DAYS_BACK = Parameter("days_back", Fixed(0, MAX_BARS_BACK), 0)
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
    return _Compiler(source, scope, list(scope.definitions)).expression(source.tree, wanted)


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
    return _Compiler(source, scope, list(scope.definitions)).aggregate(source.tree)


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


@dataclass
class _Compiler:
    source: Source
    scope: Scope
    visible: Sequence[str]  # the definitions that come before this expression
    hidden: Sequence[str] = ()  # names that only the rows outside have
    rows: Scope | None = None  # inside `during`, the rows for which the names were made

    def expression(self, tree: ast.expr, wanted: Accepts | None = None) -> Node:
        node = self._node(tree, wanted)
        note_pitfalls(node, self.scope)
        return node

    def aggregate(self, tree: ast.expr) -> Node:
        node = self.expression(tree)
        parts = node.walk(into=lambda part: isinstance(part, Call) and part.pointwise)
        loose = [p for p in parts if not (isinstance(p, Constant) or _reduces(p))]
        if loose and is_zoned(loose[0]):
            problem = f"{loose[0].text} differs by day, so compare with it inside the aggregate."
            raise self.source.error(tree, problem)
        if loose or not node.aggregates():
            part = loose[0] if loose else node
            repaired = f"{'pct' if part.kind is Kind.CONDITION else 'mean'}({part.text})"
            raise self.source.error(tree, f"'{part.text}' needs an aggregate, as in {repaired}.")
        return node

    def _node(self, tree: ast.expr, wanted: Accepts | None = None) -> Node:
        if wanted:
            return self._checked(tree, self._node(tree), wanted)
        match tree:
            case ast.Constant(value=bool() | int() | float() | str() as value):
                return self._constant(tree, value)
            case ast.Name():
                return self._name(tree)
            case ast.Call(func=ast.Name(id=form)) if form in FORMS:
                return self._form(tree, form)
            case ast.Call(func=ast.Name() as name):
                return self._call(tree, self._function(name))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
                return self._unary(tree)
            case ast.BinOp() if type(tree.op) in OPERATORS:
                return self._arithmetic(tree)
            case ast.BoolOp():
                operands = [self._node(value, CONDITION) for value in tree.values]
                return self._chain(tree, type(tree.op), operands)
            case ast.Compare():
                return self._comparisons(tree)
        raise self.source.error(tree, f"This is not part of the language.{_instead_of(tree)}")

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

    # Names

    def _name(self, tree: ast.Name) -> Node:
        if tree.id in self.visible:
            return self._named(tree)
        if tree.id in self.hidden:
            problem = "Here the rows are other bars, which lack this name. Write it out."
            raise self.source.error(tree, problem)
        if tree.id in COLUMNS and tree.id not in self.scope.names:
            self.scope.require_bars()
        if values := self.scope.column(tree.id):
            known = Known.OPEN if tree.id == "open" else Known.CLOSE
            return ColumnRef(tree.id, values.kind, known, tree.id)
        if tree.id in ("true", "false"):
            return self._constant(tree, tree.id == "true")
        if tree.id in FORMS:
            raise self.source.error(tree, f"Write {FORMS[tree.id].signature}.")
        return self._call(ast.copy_location(ast.Call(tree, [], []), tree), self._function(tree))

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
            afresh = replace(self, source=source, visible=earlier)
            inner = self._of_the_rows(tree) or afresh._node(source.tree)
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
        named = self._moved_to(rows)._named(tree)
        if not (parts := _bound_to_the_rows(named.parts[0])):
            return None
        inside = f"Inside during, '{tree.id}'"
        if named.known == Known.OPEN:
            rows.note(f"{inside} has the latest value known on the {size} rows.")
            join = partial(joins.latest_known, rows, named)
            return SpecialForm(tree.id, named.kind, Known.OPEN, "on", named, rows, join, None, size)
        if all(map(_of_one_bar, parts)):
            rows.note(f"{inside} is worked out on each {base} bar, not on the {size} rows.")
            return None
        text = rows.definitions[tree.id].text
        raise self.source.error(
            tree,
            f"{inside} could mean two things. For the {base} bars' own, write {text}. "
            f"For the last finished {size} bar's, write on('{size}', {tree.id}).",
        )

    # Calls

    def _function(self, tree: ast.Name) -> Function:
        name = "if" if tree.id == IF_STAND_IN else tree.id
        if name in FUNCTIONS:
            if FUNCTIONS[name].reads & OWN and not self.scope.of_strategy:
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

    def _call(self, tree: ast.Call, function: Function) -> Node:
        parameters, names = function.parameters, function.names_in(tree)
        if function.folds:  # the last is repeated for each further argument
            more = range(len(parameters) - 1, len(tree.args))
            parameters = [*parameters[:-1], *(replace(parameters[-1], name=str(n)) for n in more)]
            names = [parameter.name for parameter in parameters]
        if function.lengths and names[0] == "x" and tree.args and _is_whole_number(tree.args[0]):
            # As in rsi(14), which would otherwise be the RSI of a price that is always 14.
            spelt = ", ".join(["close", *map(self.source.text_of, tree.args)])
            problem = f"Say what it is worked out on first, as in {function.name}({spelt})."
            raise self.source.error(tree, problem)
        given = self._bind(tree, names, sum(p.required for p in parameters), function.signature)
        arguments = {p: self._argument(given.get(p.name), p) for p in parameters}
        result = function.result
        if result is Follows.ROWS:
            result = Kind.TIME if self.scope.view.rows.size.intraday else Kind.DATE
        elif isinstance(result, Follows):
            deciding = {p: a for p, a in arguments.items() if p.passes_on and isinstance(a, Node)}
            kind, alike = self._alike(tree, list(deciding.values()))
            arguments |= zip(deciding, alike, strict=True)
            result = Kind.NUMBER if result is Follows.LOOSELY and kind in NUMERIC else kind
        for parameter, part in arguments.items():
            if function.role == "aggregate" and isinstance(part, Call | Variable | SpecialForm):
                arguments[parameter] = WarmedUp(part.text, part.kind, part.known, part)
        call = self._apply(tree, function, result, tuple(arguments.values()))
        if call.reads_bars:
            self.scope.require_bars()
        return call

    def _bind(
        self, tree: ast.Call, names: list[str], required: int, signature: str
    ) -> dict[str, ast.expr]:
        """The arguments that are given, by name."""
        if len(tree.args) > len(names):
            advice = ""
            if signature.startswith(("max(", "min(")):
                advice = " For the larger or smaller of two values use greatest or least."
            raise self.source.error(tree, f"Too many arguments for {signature}.{advice}")
        given = dict(zip(names, tree.args, strict=False))
        for named in tree.keywords:
            if named.arg is None or named.arg not in names or named.arg in given:
                problem = f"{signature} can't take '{named.arg}=' here. To compare, use ==."
                raise self.source.error(tree, problem)
            given[named.arg] = named.value
        for name in names[:required]:
            if name not in given:
                raise self.source.error(tree, f"{signature} needs '{name}'.")
        return given

    def _argument(self, tree: ast.expr | None, parameter: Parameter) -> Argument:
        rule = parameter.rule
        if tree is None:
            default: float | None = parameter.default
            return default
        if isinstance(rule, Accepts):
            return self._node(tree, rule)
        if isinstance(rule, Quoted):
            listed = tree.elts if isinstance(tree, ast.List | ast.Tuple) and tree.elts else [tree]
            return tuple(self._quoted(one, f"Give '{parameter.name}'") for one in listed)
        node = self._node(tree)
        value = node.value if isinstance(node, Constant) and node.kind is Kind.NUMBER else math.nan
        if not rule.least <= value <= rule.most or (rule.whole and not value.is_integer()):
            number = "a whole constant" if rule.whole else "a constant"
            problem = f"'{parameter.name}' must be {number} from {rule.least:,} to {rule.most:,}."
            raise self.source.error(tree, problem)
        return int(value) if rule.whole else value

    def _quoted(self, tree: ast.expr, ask: str) -> str:
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
            return tree.value
        raise self.source.error(tree, f"{ask}, in quotes.")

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

    def _apply(
        self, tree: ast.expr, function: Function, kind: Kind, arguments: tuple[Argument, ...]
    ) -> Call:
        known = max([function.known, *(a.known for a in arguments if isinstance(a, Node))])
        if function.role == "previous" and known == Known.CLOSE:
            known = Known.OPEN
        return Call(self.source.text_of(tree), kind, known, function, arguments)

    # Operators

    def _operator(self, tree: ast.expr, syntax: type[ast.AST], *operands: Node) -> Call:
        function = OPERATORS[syntax]
        assert isinstance(function.result, Kind)
        return self._apply(tree, function, function.result, operands)

    def _unary(self, tree: ast.UnaryOp) -> Node:
        operand = self._node(tree.operand, CONDITION if isinstance(tree.op, ast.Not) else NUMBER)
        if isinstance(tree.op, ast.UAdd):
            return operand
        if isinstance(operand, Constant) and isinstance(tree.op, ast.USub):
            return replace(operand, text=self.source.text_of(tree), value=-operand.value)
        return self._operator(tree, type(tree.op), operand)

    def _arithmetic(self, tree: ast.BinOp) -> Node:
        left, right = self._node(tree.left), self._node(tree.right)
        if isinstance(tree.op, ast.Sub) and left.kind in (Kind.DATE, Kind.TIME):  # days, or minutes
            return self._operator(tree, ast.Sub, *self._alike(tree, [left, right])[1])
        sides = self._checked(tree.left, left, NUMBER), self._checked(tree.right, right, NUMBER)
        return self._operator(tree, type(tree.op), *sides)

    def _chain(self, tree: ast.expr, syntax: type[ast.boolop], operands: Sequence[Node]) -> Node:
        """Joined as a balanced tree, so that a long chain is not a deep one."""
        if len(operands) == 1:
            return operands[0]
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        return self._operator(tree, syntax, *(self._chain(tree, syntax, half) for half in halves))

    def _comparisons(self, tree: ast.Compare) -> Node:
        # A middle term is worked out twice, so chains nested in it would double at each level.
        for middle in tree.comparators[:-1]:
            parts = ast.walk(middle)
            if any(isinstance(part, ast.Compare) and len(part.ops) > 1 for part in parts):
                raise self.source.error(middle, "A chain of comparisons can't hold another here.")
        links = zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True)
        return self._chain(tree, ast.And, [self._compare(tree, op, *sides) for op, sides in links])

    def _compare(self, tree: ast.expr, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        if isinstance(op, ast.In):
            return self._among(tree, left, right)
        if isinstance(op, ast.NotIn):
            return self._operator(tree, ast.Not, self._among(tree, left, right))
        if type(op) not in OPERATORS:
            raise self.source.error(tree, "Use == or != to compare.")
        kind, (a, b) = self._alike(tree, [self._node(left), self._node(right)])
        if kind not in ORDERED and not isinstance(op, ast.Eq | ast.NotEq):
            raise self.source.error(tree, f"Only == and != can compare {kind.value}.")
        a = as_upper_bound(a) if isinstance(op, ast.Gt) else a
        b = as_upper_bound(b) if isinstance(op, ast.Lt) else b
        return self._operator(tree, type(op), a, b)

    def _among(self, tree: ast.expr, left: ast.expr, right: ast.expr) -> Node:
        listed = right.elts if isinstance(right, ast.List | ast.Tuple) else []
        x, *choices = map(self._node, [left, *listed])
        if not choices or not all(isinstance(choice, Constant) for choice in choices):
            raise self.source.error(right, "'in' needs a list of constants, as in [0, 4].")
        x, *choices = self._alike(tree, [x, *choices])[1]
        if not any(map(is_zoned, choices)):
            return self._operator(tree, ast.In, x, *choices)
        return self._chain(tree, ast.Or, [self._operator(tree, ast.Eq, x, c) for c in choices])

    # Special forms: an expression on other rows, and a join

    def _form(self, tree: ast.Call, name: str) -> Node:
        form = FORMS[name]
        if name == "place":
            return self._place(tree)
        given = self._bind(tree, form.parameters, 2, form.signature)
        where, what = (given[parameter] for parameter in form.parameters[:2])
        if name == "during":
            found = self._in_window(tree, where, what, given.get("days_back"))
        elif name in ("on", "of"):
            found = self._on_other_bars(tree, name, where, what, given.get("session"))
        else:
            found = self._in_span(tree, name, where, what)
        if found.inner.reads_own:
            raise self.source.error(tree, f"{name}() reads bars, not a strategy's trades.")
        return found

    def _moved_to(self, scope: Scope, rows: Scope | None = None) -> "_Compiler":
        """A compiler for a part of the same text that is evaluated on other bars."""
        hidden = [*self.hidden, *self.visible, *self.scope.names]
        return replace(self, scope=scope, hidden=hidden, rows=rows)

    def _place(self, tree: ast.Call) -> Node:
        """A column, since only the portfolio has all the symbols' values."""
        if self.scope.places is None:
            problem = "place ranks a portfolio's symbols, and works only there, outside on and of."
            raise self.source.error(tree, problem)
        x = self._bind(tree, ["x"], 1, FORMS["place"].signature)["x"]
        inner, text = self._node(x, NUMBER), self.source.text_of(tree)
        self.scope.names[text] = Values(self.scope.places(self.source.text_of(x)), Kind.NUMBER)
        return ColumnRef(text, Kind.NUMBER, inner.known, text)

    def _in_span(self, tree: ast.Call, form: str, where: ast.expr, what: ast.expr) -> SpecialForm:
        size = self.scope.bars.size
        span = _SPANS.get(self._quoted(where, "Give day, week or month").strip().lower())
        if span is None:
            raise self.source.error(where, "Give 'day', 'week' or 'month'.")
        if size > span or (size == span and form == "rest_of"):
            problem = f"{form} needs rows shorter than that; these are {size}."
            raise self.source.error(where, problem)
        inner = self.aggregate(what)
        known, join = _known_by_row(inner), partial(joins.since_start, span)
        if form == "rest_of":
            known, join = Known.FUTURE, partial(joins.until_end, span)
        return SpecialForm(
            self.source.text_of(tree), inner.kind, known, form, inner, None, join, span
        )

    def _in_window(
        self, tree: ast.Call, where: ast.expr, what: ast.expr, back: ast.expr | None
    ) -> SpecialForm:
        scope, view, text = self.scope, self.scope.view, self.source.text_of(tree)
        if not view.base.size.intraday:
            problem = f"during needs intraday bars; these are {view.base.size}."
            raise self.source.error(tree, problem)
        if scope.bars.size > DAILY:
            raise self.source.error(tree, f"during works up to daily rows, not {view.rows.size}.")
        name = self._quoted(where, "Give a session's name or '09:30-10:00'")
        with self.source.blaming(where):
            window = scope.hours.window(name)
        days_back = self._argument(back, _DAYS_BACK)
        assert isinstance(days_back, int)
        there = scope.of_base_bars(window)
        inner = self._moved_to(there, self.rows or scope).aggregate(what)
        scope.note(*misalignment(there.bars, window), *window.notes(view.days))
        if days_back == 0 and view.window.is_over_before(window, view.base.days):
            said = f"{text} is always unknown: its window starts after the session ends."
            scope.note(warning(f"{said} For the day before's, give days_back=1."))
        over = days_back > 0 or window.is_over_before(view.window, view.base.days)
        known = Known.OPEN if over else Known.CLOSE
        if _known_by_row(inner) == Known.FUTURE:
            known = Known.FUTURE
        join = partial(joins.in_window, there, window, days_back)
        span = None if days_back else DAILY
        held = DAILY if over else None
        return SpecialForm(
            text, inner.kind, known, "during", inner, there, join, span, held, window
        )

    def _on_other_bars(
        self, tree: ast.Call, form: str, where: ast.expr, what: ast.expr, hours: ast.expr | None
    ) -> SpecialForm:
        scope, size = self.scope, self.scope.bars.size
        name = self._quoted(where, "Give a timeframe" if form == "on" else "Give a symbol")
        session = self._quoted(hours, "Give a session") if hours else None
        with self.source.blaming(tree):
            opener = joins.at_timeframe if form == "on" else joins.of_symbol
            texts = {name: each.text for name, each in scope.definitions.items()}
            there = scope.of_view(opener(scope, name, session, needs_in(what, texts)))
        text, inner = self.source.text_of(tree), self._moved_to(there).expression(what)
        if form == "of" and there.view.rows.size == size:
            return joins.on_same_bar(text, inner, there, scope)
        if inner.known == Known.FUTURE:
            late = inner.latest_part().text
            problem = f"'{late}' looks into the future, so {form} can't time it."
            raise self.source.error(what, problem)
        return joins.as_last_known(text, form, inner, there, scope)


def _reduces(node: Node) -> bool:
    """Whether it is an aggregate, or arithmetic that may be of aggregates."""
    return node.is_aggregate or (isinstance(node, Call) and node.pointwise)


def _bound_to_the_rows(node: Node) -> list[Node]:
    """The parts, outside other names, whose meaning changes with the size of the bars."""
    parts = node.walk(into=lambda part: part.pointwise and not isinstance(part, Variable))
    return [
        part
        for part in parts
        if not (part.pointwise or isinstance(part, Constant) or Reads.CALENDAR in part.reads)
        and not (isinstance(part, SpecialForm) and part.form in ("during", "on"))
    ]


def _of_one_bar(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function.role == "rowwise" and Reads.OTHER_ROWS not in node.reads
    return isinstance(node, ColumnRef)


def _known_by_row(aggregate: Node) -> Known:
    """When each row that an aggregate reads is known."""
    calls = aggregate.aggregates()
    own = [Known.CLOSE if call.reads_bars else Known.OPEN for call in calls]
    return max(own + [part.known for call in calls for part in call.parts])


def _is_whole_number(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Constant) and type(tree.value) is int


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
