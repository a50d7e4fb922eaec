"""Warnings about valid expressions that probably don't mean what was intended."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from barb.expressions.evaluator import evaluate
from barb.expressions.functions.basic import and_, or_
from barb.expressions.functions.calendar import is_zoned
from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import Kind, Known
from barb.expressions.nodes import Call, Node, Variable, WarmedUp
from barb.expressions.registry import Reads
from barb.expressions.scope import Scope
from barb.expressions.syntax import MAX_NAME_DEPTH
from barb.market.bars import Floats, Ints
from barb.market.market import View
from barb.market.sessions import DAY, WHOLE_DAY
from barb.notes import Note, warning

_TIME_OF_DAY = ("time", "hour", "minute")
_JOINING = {"and": and_, "or": or_}
_OWN_BAR = {"first(open)": "open", "max(high)": "high", "min(low)": "low", "last(close)": "close"}


def note_pitfalls(node: Node, scope: Scope) -> None:
    """Adds the warnings to the scope's notes. Names were checked where they were defined."""
    for part in node.walk(into=lambda part: not isinstance(part, Variable)):
        if isinstance(part, Call):
            scope.note(*_window_over_steady_value(part, scope), *_lacking_data(part, scope))
    if scope.view.rows.size.intraday and not (scope.grouped or scope.view.window.moving):
        for word, tests in _tests_of_time(node):
            scope.note(*_test_that_cannot_vary(word, tests, scope))


def lacks_volume(node: Node, view: View) -> bool:
    """Whether it is a function of volume, and the bars have none."""
    if Reads.VOLUME not in node.reads:
        return False
    volume = view.base.volume
    return not (volume[-1] > 0 or (volume > 0).any())


def _lacking_data(call: Call, scope: Scope) -> Iterator[Note]:
    name, base = call.function.name, scope.view.base
    if lacks_volume(call, scope.view):
        symbol = scope.view.instrument.symbol
        bars = f"{symbol}'s bars" if symbol else "These bars"
        yield warning(f"{bars} have no volume, so {name} is unknown. Import bars that have it.")
    elif name.startswith("vwap") and not base.size.intraday:
        yield warning(
            f"On {base.size} data, vwap is only each bar's (high + low + close) / 3. Import "
            "intraday bars, or average several bars with vwma or anchored_vwap."
        )


def _window_over_steady_value(call: Call, scope: Scope) -> Iterator[Note]:
    function, size = call.function, scope.view.rows.size
    counts_days = "days" in function.lengths.values()
    if Reads.OTHER_ROWS not in function.reads or function.known == Known.CLOSE or counts_days:
        return
    leaves = list(dict.fromkeys(leaf for part in call.parts for leaf in part.leaves()))
    spans = [leaf.held_for if isinstance(leaf, SpecialForm) else None for leaf in leaves]
    if not spans or not all(span and span > size for span in spans):
        return
    span, text = min(filter(None, spans)), call.text
    if isinstance(leaf := leaves[0], SpecialForm) and len(leaves) == 1:
        text = text.replace(leaf.text, _on_its_own_bars(leaf, scope))
    yield warning(
        f"{call.text} counts {size} rows, not {span} bars, though what it reads changes only with "
        f"each {span} bar. Write on('{span}', {text})."
    )


def _on_its_own_bars(node: SpecialForm, scope: Scope) -> str:
    """A shorter way to write the node inside an `on` of its own timeframe, if there is one."""
    assert node.scope
    if node.scope.view.window != scope.view.window:
        return node.text
    if node.form == "on":
        return node.inner.text
    yesterday = node.form == "during" and node.text.replace(" ", "").endswith((",1)", "=1)"))
    return _OWN_BAR.get(node.inner.text, node.text) if yesterday else node.text


def _tests_of_time(node: Node) -> Iterator[tuple[str, list[Node]]]:
    """The conditions on the time of day alone, in the groups that one `and` or `or` joins."""
    node = node.inner if isinstance(node, WarmedUp) else node
    word = next(filter(node.calls, _JOINING), "")
    operands = [part for part in node.walk(into=lambda p: p.calls(word)) if not part.calls(word)]
    single = [part for part in operands if not part.calls(*_JOINING)]
    tests = [part for part in single if _tests_only_time(part)]
    if len(tests) > 1 or (tests and not isinstance(tests[0], Variable)):
        yield word or "and", tests
    if word or not (tests or isinstance(node, Variable)):
        for part in operands if word else node.parts:
            if part not in tests:
                yield from _tests_of_time(part)


def _tests_only_time(node: Node) -> bool:
    if node.kind is not Kind.CONDITION or node.depth > MAX_NAME_DEPTH:
        return False
    leaves = node.leaves()
    return bool(leaves) and all(leaf.calls(*_TIME_OF_DAY) or is_zoned(leaf) for leaf in leaves)


def _test_that_cannot_vary(word: str, tests: list[Node], scope: Scope) -> Iterator[Note]:
    view, hours = scope.view, scope.hours
    window, step = view.window, view.rows.size.seconds
    first = window.start + (int(view.rows.clock[0]) - window.start) % step
    clocks = np.arange(first, window.end, step)

    # A time in another zone moves, so a day of each of the last year's weeks is tried.
    moves = any(is_zoned(part) for test in tests for part in test.walk())
    of_days = view.rows.day_starts[:-1][::-4][: 80 if moves else 1]

    def on(clocks: Ints, word: str = word) -> Floats:
        rows = view.rows.take(of_days.repeat(len(clocks)))
        rows = replace(rows, clock=np.tile(clocks, len(of_days)).astype("i4"))
        sample = Scope(replace(view, rows=rows), len(rows), scope.check)
        return reduce(_JOINING[word], (evaluate(test, sample) for test in tests))

    def varies(clocks: Ints, word: str = word) -> bool:
        return len(np.unique(on(clocks, word))) > 1

    def written(word: str) -> str:
        return f" {word} ".join(dict.fromkeys(test.text for test in tests))

    if len(clocks) == 0 or varies(clocks):
        return
    always = on(clocks)[0] == 1
    said = f"{written(word)} is {'always' if always else 'never'} true on these bars."
    every_minute, other = np.arange(0, DAY, 60), "or" if word == "and" else "and"
    session = f"{window.name} bars open from {hours.label(first)} to {hours.label(clocks[-1])}"
    order = f"Times run in trading-day order, from {hours.label(0)}"
    if varies(np.arange(window.start, window.end, 60)):
        stamps = ", ".join(hours.label(clock) for clock in clocks[:3])
        yield warning(f"{said} They open at {stamps}...: use such a time, or shorter bars.")
    elif always and not on(np.array([window.start - 60, window.end]) % DAY).all():
        yield Note(said)  # it only restates the session
    elif varies(every_minute):
        order = f" {order}." if always and hours.day_start else ""
        yield warning(f"{said}{order} {session}; for other hours use the session '{WHOLE_DAY}'.")
    elif varies(every_minute, other) and len({test.text for test in tests}) > 1:
        elsewhere = "" if varies(clocks, other) else f", with the session '{WHOLE_DAY}'"
        yield warning(f"{said} {order}: write {written(other)}{elsewhere}.")
    else:
        evening = ", so the evening is time() < '00:00'" if hours.day_start else ""
        yield warning(f"{said} {order}{evening}.")
