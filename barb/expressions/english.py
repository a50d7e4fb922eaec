"""A checked expression in plain English, for a trader who doesn't know the language."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import MONTHS, WEEKDAYS
from barb.expressions.registry import FORMS
from barb.expressions.syntax import IF_STAND_IN, arguments_of, parsed
from barb.market.bars import COLUMNS
from barb.notes import listed

_BARS = {f"{span}ly": span for span in ("week", "month", "quarter", "year")} | {"daily": "day"}
_LIST = ast.List | ast.Tuple | ast.Set
# Each sign, and how tightly it binds.
_ARITHMETIC: dict[type[ast.AST], tuple[str, int]] = {
    ast.Add: ("+", 1),
    ast.Sub: ("-", 1),
    ast.Mult: ("×", 2),
    ast.Div: ("/", 2),
    ast.FloorDiv: ("divided without remainder by", 0),
    ast.Mod: ("modulo", 0),
    ast.Pow: ("to the power", 0),
}
# Of amounts, and of times.
_COMPARISONS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Gt: ("above", "after"),
    ast.GtE: ("at least", "at or after"),
    ast.Lt: ("below", "before"),
    ast.LtE: ("at most", "at or before"),
    ast.Eq: ("", ""),
    ast.NotEq: ("not", "not"),
    ast.In: ("", ""),
    ast.NotIn: ("not", "not"),
}
_MIRRORED: dict[type[ast.AST], type[ast.AST]] = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}
_TIMES = {"time", "date", "event_time", "time_of_max", "time_of_min", "dayofweek", "month"}
_CLOCK_OR_DATE = re.compile(r"\d\d?:\d\d( [A-Za-z].*)?|\d{4}-\d\d-\d\d")
_NUMBERED = {"dayofweek": dict(enumerate(WEEKDAYS)), "month": dict(enumerate(MONTHS, start=1))}
_EXTREMES = ("rolling_max", "rolling_min", "donchian_upper", "donchian_lower")
_EDGES = {"max(high)": "high", "min(low)": "low", "first(open)": "open", "last(close)": "close"}


def bar_name(timeframe: object) -> str:
    return _BARS.get(str(timeframe).lower(), "bar")


@dataclass(frozen=True)
class _Argument:
    """An argument's words, as a function's phrase formats them.

    A phrase names its parameters, and a repeating one as `{all}`. `{bar}` is day, week or bar;
    `{n:bars}` counts those; `{x:bare}` drops a leading "the"; `{x:of}` is " of x" unless x is the
    close; and `{d:of}` is empty without d.
    """

    words: str
    bar: str

    def __format__(self, how: str) -> str:
        words = self.words
        if not words or (how, words) in (("of", "the close"), ("skipping", "0")):
            return ""
        return {
            "bars": f"1 {self.bar}" if words == "1" else f"{words} {self.bar}s",
            "bare": words[4:] if re.fullmatch(r"the \w+", words) else f"value of {words}",
            "of": f" of {words}",
            "source": f" of {words}",
            "starting": f", starting at {words}",
            "on_which": f" on which {words}",
            "skipping": f" but {words}",
            "smoothed": f" smoothed over {words}",
        }.get(how, words)


@dataclass(frozen=True)
class English:
    """Puts expressions into words."""

    bar: str  # what the rows are called
    names: Collection[str] = ()  # made in `map`

    def __call__(self, text: str) -> str:
        return self._words(parsed(text).tree)

    def condition(self, text: str) -> str:
        return self._holds(parsed(text).tree)

    def definition(self, name: str, text: str) -> str:
        return f"{_quoted(name)} means: {self(text)}."

    def _holds(self, tree: ast.expr) -> str:
        is_name = isinstance(tree, ast.Name) and tree.id in self.names
        return f"{self._words(tree)} holds" if is_name else self._words(tree)

    def _operand(self, tree: ast.expr) -> str:
        return self._whole(tree) if _is_logic(tree) else self._holds(tree)

    def _words(self, tree: ast.expr) -> str:
        match tree:
            case ast.Constant(value=value):
                return _constant(value)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return listed([self._words(item) for item in items], "or")
            case ast.Name():
                return self._name(tree)
            case ast.Call(func=ast.Name(id=name)):
                return self._call("if" if name == IF_STAND_IN else name, tree)
            case ast.UnaryOp(op=ast.Not()):
                return self._denied(tree.operand)
            case ast.UnaryOp():
                return ("-" if isinstance(tree.op, ast.USub) else "") + self._whole(tree.operand)
            case ast.BinOp():
                return self._arithmetic(tree)
            case ast.BoolOp():
                parts = map(self._operand, tree.values)
                return f", {'and' if isinstance(tree.op, ast.And) else 'or'} ".join(parts)
            case ast.Compare():
                sides = [tree.left, *tree.comparators]
                return " and ".join(map(self._comparison, sides, tree.ops, tree.comparators))
        return ast.unparse(tree)

    def _denied(self, tree: ast.expr) -> str:
        words = self._operand(tree)
        plain = re.fullmatch(r"(the day|it) is (an? [a-z ]+)", words)
        return f"{plain[1]} is not {plain[2]}" if plain else f"it is not so that {words}"

    def _name(self, tree: ast.Name) -> str:
        if tree.id in self.names:
            return _quoted(tree.id)
        if tree.id in ("true", "false"):
            return _constant(tree.id == "true")
        if tree.id in COLUMNS:
            return f"the {tree.id}"
        return self._call(tree.id, ast.Call(tree, [], []))

    def _whole(self, tree: ast.expr) -> str:
        """In brackets, if what follows could be taken for a part of it."""
        loose = isinstance(tree, ast.BinOp | ast.BoolOp | ast.Compare) or _is_logic(tree)
        return f"({self._words(tree)})" if loose else self._words(tree)

    def _arithmetic(self, tree: ast.BinOp) -> str:
        sign, binds = _ARITHMETIC[type(tree.op)]

        def side(part: ast.expr, least: int) -> str:
            tight = isinstance(part, ast.BinOp) and binds and _ARITHMETIC[type(part.op)][1] >= least
            return self._words(part) if tight else self._whole(part)

        return f"{side(tree.left, binds)} {sign} {side(tree.right, binds + 1)}"

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> str:
        kind: type[ast.AST] = type(op)
        if isinstance(left, ast.Constant) and not isinstance(right, _LIST):
            left, right, kind = right, left, _MIRRORED.get(kind, kind)
        called = self._called(left)
        if called == "streak" and kind is ast.GtE and isinstance(left, ast.Call) and left.args:
            held, count = self._operand(left.args[0]), self._whole(right)
            return f"{held} for {count} or more {self.bar}s in a row"
        if numbered := _NUMBERED.get(called):
            items = right.elts if isinstance(right, _LIST) else [right]
            values = (item.value if isinstance(item, ast.Constant) else None for item in items)
            names = (numbered.get(v) if isinstance(v, int) else None for v in values)
            other = listed([n or self._words(i) for n, i in zip(names, items, strict=True)], "or")
        else:
            other = self._words(right)
        of_amounts, of_times = _COMPARISONS[kind]
        relation = of_times if called in _TIMES or _CLOCK_OR_DATE.fullmatch(other) else of_amounts
        return " ".join(filter(None, [self._words(left), "is", relation, other]))

    def _called(self, tree: ast.expr) -> str:
        name = tree.func if isinstance(tree, ast.Call) else tree
        return name.id if isinstance(name, ast.Name) and name.id not in self.names else ""

    def _call(self, name: str, call: ast.Call) -> str:
        if name == "place":
            return f"its place by {self._whole(arguments_of(call, ['x'])['x'])}"
        if name in FORMS:
            return self._form(name, arguments_of(call, FORMS[name].parameters))
        if name not in FUNCTIONS:  # a column of an earlier step
            return _quoted(name)
        parameters = FUNCTIONS[name].parameters
        given = arguments_of(call, FUNCTIONS[name].names_in(call))
        words = {p.name: "" if p.default is None else str(p.default) for p in parameters}
        # Each argument is put in words once, or the work would double at each level.
        whole = {tree: self._whole(tree) for tree in {*call.args, *given.values()}}
        words |= {key: whole[tree] for key, tree in given.items()}
        if isinstance(given.get("c"), ast.Name):
            words["c"] = self._holds(given["c"])
        if name == "if" and self._called(given["b"]) == IF_STAND_IN:
            return f"({words['a']} if {words['c']}, {words['b'].removeprefix('(')}"
        if name == "prev" and words["n"] == "1" and self._called(given["x"]) in COLUMNS:
            return f"the previous {self.bar}'s {self._called(given['x'])}"
        if name == "prev" and words["n"] == "1" and self._called(given["x"]) in _EXTREMES:
            return " of the previous ".join(words["x"].rsplit(" of the last ", 1))
        words["all"] = listed([whole[each] for each in call.args])
        arguments = {key: _Argument(text, self.bar) for key, text in words.items()}
        return FUNCTIONS[name].phrase.format(bar=self.bar, **arguments)

    def _form(self, name: str, given: dict[str, ast.expr]) -> str:
        first, inner = (given[parameter] for parameter in FORMS[name].parameters[:2])
        where, edge = self._words(first), _EDGES.get(ast.unparse(inner))
        column = self._called(inner) if self._called(inner) in COLUMNS else ""
        session = f" (session {self._words(given['session'])})" if "session" in given else ""
        if name == "during":
            back = self._words(given["days_back"]) if "days_back" in given else "0"
            day = {"0": "", "1": " of the previous day"}.get(back, f" of {back} days earlier")
            aggregate = replace(self, bar="base bar")._whole(inner)
            return f"the {where} {edge}{day}" if edge else f"{aggregate} during {where}{day}"
        if name == "so_far" and edge:
            return f"the {where}'s {edge} so far"
        if name == "so_far":
            return f"{self._whole(inner)} so far that {where}"
        if name == "rest_of":
            return f"{self._whole(inner)} in the rest of that {where}"
        if name == "of":
            value = f"{where}'s {column}" if column else f"{self._whole(inner)} on {where}"
            return value + session
        bar = bar_name(where)
        if column and column != "open":
            finished = f"{where} bar" if bar == "bar" else bar
            return f"the last finished {finished}'s {column}{session}"
        return f"{replace(self, bar=bar)._whole(inner)} as last known on {where} bars{session}"


def _quoted(name: str) -> str:
    return f'"{name.replace("_", " ")}"'


def _constant(value: object) -> str:
    if isinstance(value, bool):
        return "always" if value else "never"
    if isinstance(value, int | float):
        may_be_a_year = isinstance(value, int) and 1900 <= value <= 2100
        return str(value) if may_be_a_year else f"{value:,}".removesuffix(".0")
    return str(value)


def _is_logic(tree: ast.expr) -> bool:
    chain = isinstance(tree, ast.Compare) and len(tree.ops) > 1
    negation = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    return chain or negation or isinstance(tree, ast.BoolOp)
