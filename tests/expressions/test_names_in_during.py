"""What a `map` name means inside `during`."""

import pytest

from barb.errors import BarbError
from barb.query import execute
from tests.bars import market_of, minutes

MARKET = market_of(minutes("10 12 11 11", "11 13/14/13/14 12 15/15/13/13"))


def result(inside, **names):
    return execute({"map": names | {"x": f"during('RTH', {inside})"}}, MARKET)


def today(inside, **names):
    return result(inside, **names)["table"][-1]["x"]


def test_a_level_of_the_rows_stays_that_level():
    # Yesterday's high is 12. Against the minute before's, the lowest would be -2.
    assert today("min(high - level)", level="prev(high)") == -1
    assert today("count(above)", level="prev(high) + 2", above="high > level") == 1
    assert today("max(high - start)", start="open") == 4


def test_a_window_s_level_is_known_once_the_window_has_it():
    assert today("count(high > first_two)", first_two="during('09:30-09:32', max(high))") == 1


def test_a_name_of_one_bar_is_worked_out_on_each_and_says_so():
    found = result("count(up)", up="close > open")
    assert found["table"][-1]["x"] == 1
    assert "'up' is worked out on each 1m bar" in str(found)


def test_a_name_of_the_clock_reads_each_base_bar_s():
    assert today("count(late)", late="time() >= '09:31'") == 3


def test_a_name_that_could_mean_either_is_refused_with_both_spellings():
    with pytest.raises(BarbError, match=r"write atr\(1\)\. .* on\('daily', usual\)"):
        result("last(usual)", usual="atr(1)")
    assert today("last(on('daily', usual))", usual="atr(1)") == 2


def test_names_that_double_at_each_level_are_compiled_once():
    names = {"a0": "prev(high)"}
    for n in range(1, 13):
        names[f"a{n}"] = f"during('RTH', max(a{n - 1})) + during('all', max(a{n - 1}))"
    assert today("max(a12)", **names) == 12 * 2**12
