"""Walks the whole registry, and proves that no function knows more than it declares."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.kinds import Kind, Known
from barb.expressions.needs import needs_of
from barb.expressions.registry import FORMS, Fixed, Quoted, Reads
from tests.bars import futures_hours, jumpy_walk
from tests.expressions.values import OF_BARS, raw, scope_of

BARS = jumpy_walk(futures_hours(48), seed=6)
OTHER = jumpy_walk(BARS.index, seed=7)
US = {"profile": "stock", "timezone": "America/New_York", "tick": 0.25}  # it has a calendar
HOURLY = {
    "true": scope_of(BARS, "1h", **US),
    "other": scope_of(OTHER, "1h", **US),
    "other before": scope_of(pd.concat([OTHER[:-3], BARS[-3:]]), "1h", **US),
}
EARLY = {Kind.NUMBER: ["open", "gap"], Kind.CONDITION: ["gap > 0"], Kind.TIME: ["time()"]}
LATE = {Kind.NUMBER: ["close", "volume"], Kind.CONDITION: ["green"], Kind.TIME: ["time()"]}
EARLY[Kind.DATE], LATE[Kind.DATE] = ["date()"], ["valuewhen(green, date())"]
ON_ONE_SYMBOL = [name for name in FORMS if name != "place"]  # tests/portfolio proves that one


def call(function, samples):
    arguments = []
    for place, parameter in enumerate(function.parameters):
        if isinstance(parameter.rule, Quoted):
            arguments.append("['FOMC', 'CPI']")
        elif isinstance(parameter.rule, Fixed):
            fraction = "0.5" if parameter.rule.least < 1 else "70"
            arguments.append(f"{2 + place % 2}" if parameter.rule.whole else fraction)
        else:
            choices = next(texts for kind, texts in samples.items() if kind in parameter.rule.kinds)
            arguments.append(choices[place % len(choices)])
    return f"{function.name}({', '.join(arguments)})"


def uses(function):
    """An aggregate is tried where it runs on; one of them also in every kind of window."""
    texts = list(dict.fromkeys(call(function, samples) for samples in (EARLY, LATE)))
    if function.name == "exp":
        return [text.replace(")", " / 1000)") for text in texts]
    if function.role != "aggregate":
        return texts
    places = ["so_far('week', {})", "during('ETH', {})"]
    if function.name == "last":
        windows = ("overnight", "09:30-11:00", "08:00-10:00", "ETH")
        places += [f"during('{window}', {{}}, {back})" for window in windows for back in (0, 1)]
    return [place.format(text) for place in places for text in texts]


def rewritten(view, row, *, keep_open):
    """Other prices from just after the row's open, or from just after its close."""
    first_changed = view.base.stamps()[view.starts[row] if keep_open else view.starts[row + 1] - 1]
    place = BARS.index.get_loc(first_changed) + (not keep_open)
    changed = BARS.copy()
    changed.iloc[place:] = OTHER.iloc[place:]
    if keep_open:
        changed.iloc[place, 0] = BARS.open.iloc[place]
    return changed


@pytest.fixture(scope="module", params=[("daily", "RTH"), ("1h", "RTH"), ("30m", "ETH")], ids=str)
def worlds(request):
    """The true bars, then for several rows the same past with another future."""
    scope = scope_of(BARS, *request.param, **US)
    rows = np.random.default_rng(0).choice(np.arange(12, scope.size - 1), 4, replace=False)

    def future(row, known):
        bars = rewritten(scope.view, row, keep_open=known == Known.OPEN)
        return row, scope_of(bars, *request.param, **US)

    moments = Known.OPEN, Known.CLOSE
    return scope, {known: [future(row, known) for row in rows] for known in moments}


def leaks(text, known, worlds):
    scope, futures = worlds
    truth = raw(text, scope)
    return any(
        not np.allclose(raw(text, other)[: row + 1], truth[: row + 1], rtol=1e-12, equal_nan=True)
        for row, other in futures[known]
    )


@pytest.mark.parametrize("name", OF_BARS)
def test_a_function_is_known_when_it_says(name, worlds):
    for text in uses(OF_BARS[name]):
        known = compile_expression(text, worlds[0]).known
        assert not np.isnan(raw(text, worlds[0])).all(), f"{text} proves nothing"
        if name in ("next", "rank"):
            assert known == Known.FUTURE
        else:
            assert not leaks(text, known, worlds), text


@pytest.mark.parametrize("name", [n for n, f in OF_BARS.items() if f.role != "aggregate"])
def test_a_function_reads_only_what_it_says(name):
    function, scope = OF_BARS[name], HOURLY["true"]
    text = uses(function)[-1]
    truth, needs = raw(text, scope), needs_of([text])
    if compile_expression(text, scope).calendar_only:
        np.testing.assert_array_equal(raw(text, HOURLY["other"]), truth)
    if Reads.OTHER_ROWS not in function.reads and Reads.BASE_BARS not in function.reads:
        np.testing.assert_array_equal(raw(text, HOURLY["other before"])[-1], truth[-1])
    if function.group in ("Bar", "Windows", "Averages", "Oscillators", "Volatility"):
        assert not np.isnan(truth[: needs.rows + 7 * needs.days + 1]).all()


WRAPPED = {
    "during": ["during('09:30-11:00', last({}))", "during('overnight', last({}))"],
    "so_far": ["so_far('week', mean({}))"],
    "on": ["on('daily', {})", "on('weekly', {})", "on('2h', {}, session='all')"],
    "of": ["of('TEST', {})"],
    "rest_of": ["rest_of('week', mean({}))"],
}


@pytest.mark.parametrize("outer", ON_ONE_SYMBOL)
@pytest.mark.parametrize("inner", [None, *ON_ONE_SYMBOL])
def test_a_form_is_known_when_it_says_nested_too(outer, inner, worlds):
    scope, proved = worlds[0], 0
    for around, inside, x in product(
        WRAPPED[outer], WRAPPED.get(inner, ["{}"])[:1], ("gap", "close")
    ):
        text = around.format(inside.format(x))
        if "weekly" in around and inner == "during":
            continue
        if outer == "on" and inner == "rest_of":
            with pytest.raises(BarbError, match="future"):
                compile_expression(text, scope)
            return
        known = compile_expression(text, scope).known
        assert (known == Known.FUTURE) == ("rest_of" in text)
        assert known == Known.FUTURE or not leaks(text, known, worlds), text
        proved += not np.isnan(raw(text, scope)).all()
    assert proved


@pytest.mark.parametrize(
    ("text", "claimed"),
    [
        ("high", Known.OPEN),
        ("vwap", Known.OPEN),
        ("during('ETH', sum(volume))", Known.OPEN),
        ("so_far('week', sum(volume))", Known.OPEN),
        ("of('TEST', high)", Known.OPEN),
        ("rest_of('week', sum(volume))", Known.CLOSE),
        ("next(open)", Known.CLOSE),
        ("rank(close)", Known.CLOSE),
        ("mean(close)", Known.CLOSE),
    ],
)
def test_the_proof_catches_a_false_claim(text, claimed, worlds):
    assert leaks(text, claimed, worlds)
