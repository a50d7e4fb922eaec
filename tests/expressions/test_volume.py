"""Relative volume, the anchored VWAP and the volume profile, on worked cases."""

import pytest

from barb.errors import BarbError
from barb.query import execute
from tests.bars import candles, market_of, minutes


def values(text, bars, timeframe="daily", tick=1):
    found = execute({"from": timeframe, "map": {"x": text}}, market_of(bars, tick=tick))
    return [row["x"] for row in found["table"]]


def test_same_time_skips_the_days_without_such_a_bar():
    bars = minutes("1 10", "2", "4 30", "8 50")
    assert values("same_time(close, 2)", bars, "1m") == [None] * 3 + [1.5, None, 3, 20]
    assert values("same_time(close, 2)", bars) == [None, None, 6, 16]


def test_anchored_vwap_starts_again_at_each_anchor_and_reads_the_base_bars():
    bars = minutes("5 5", "10 20", "30 30", "10 40").assign(volume=[1, 1, 3, 1, 2, 2, 1, 1])
    assert values("anchored_vwap(open == 10)", bars) == [None, 12.5, 170 / 8, 25]


def test_bins_round_down():
    assert values("bin(gap, 2)", candles("10 13 12 8 8")) == [None, 2, -2, -4, 0]
    assert values("bin(close, 0.1)", candles("0.3 0.7")) == [0.3, 0.7]
    assert values("bin(time(), 2)", minutes("1 1 1"), "1m") == ["09:30", "09:30", "09:32"]


# Price   10  11  12  13  14
# First   10  10  10  10  10
# Second      15  15
# Third           20
# Total   10  25  45  10  10
PROFILE = minutes("10/14/10/12 11/12/11/12 12", "50 50 50").assign(volume=[50, 30, 20, 1, 1, 1])


@pytest.mark.parametrize(
    ("aggregate", "running"),
    [
        ("poc()", [10, 11, 12]),
        ("value_area_low()", [10, 11, 11]),
        ("value_area_high()", [13, 13, 12]),
        ("value_area_high(80)", [13, 14, 13]),
        ("value_area_low(100)", [10, 10, 10]),
    ],
)
def test_the_profile_develops_through_the_day(aggregate, running):
    assert values(f"during('RTH', {aggregate})", PROFILE, "1m")[:3] == running
    assert values(f"during('RTH', {aggregate}, 1)", PROFILE) == [None, running[-1]]


def test_a_profile_of_rows_reads_their_base_bars():
    query = {"where": "close < 20", "select": "poc()"}
    assert execute(query, market_of(PROFILE, tick=1))["summary"]["value"] == 12


def test_a_profile_without_volume_is_unknown():
    assert values("during('RTH', poc())", PROFILE.assign(volume=0)) == [None, None]


def test_a_profile_of_too_many_ticks_is_refused():
    with pytest.raises(BarbError, match="may span 1,000,000 ticks"):
        values("during('RTH', poc())", PROFILE, tick=1e-6)
