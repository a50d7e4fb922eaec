"""Bars of any number of minutes."""

import pytest

from barb.errors import BarbError
from barb.market.timeframes import parse_timeframe
from tests.bars import candles, market_of, minutes
from tests.expressions.values import shown

BARS = minutes("1 2 3 4 5 6 7", "11 12 13 14")


def test_bars_count_from_each_day_s_open_and_the_last_is_short():
    assert shown("close", BARS, "3m") == [3, 6, 7, 13, 14]
    assert shown("time()", BARS, "7m") == ["09:30", "09:30"]


def test_on_reads_only_finished_bars_where_the_sizes_do_not_divide():
    assert shown("on('3m', close)", BARS, "2m") == [None, None, 3, 6, 7, 7]


def test_the_stored_bars_must_add_up_to_them():
    with pytest.raises(BarbError, match="Can't make 3m bars: only 5m"):
        market_of(candles("1 2 3", "2024-01-02 09:30", "5min")).timeframe("3m")


@pytest.mark.parametrize(
    ("name", "same"),
    [
        ("60m", "1h"),
        (" 3H ", "3h"),
        ("90m", "90m"),
        ("1d", "daily"),
        ("1W", "weekly"),
        ("15 Min", "15m"),
    ],
)
def test_spellings(name, same):
    assert str(parse_timeframe(name)) == same


@pytest.mark.parametrize("name", ["0m", "3M", "3M ", "1440m", "24h", "1.5h", "30s", "m"])
def test_others_are_refused(name):
    with pytest.raises(BarbError, match="such as 3m"):
        parse_timeframe(name)
