"""Times in another zone. The US took up summer time on 10 March 2024 and Europe on the 31st;
Europe left it on 27 October and the US on 3 November."""

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.kinds import Known
from barb.expressions.scope import Scope
from barb.market import Market
from barb.market.instruments import BUILT_IN, NEW_YORK, find_instrument
from barb.market.timeframes import DAILY
from barb.query import execute
from barb.settings import Settings
from tests.bars import SESSIONS, jumpy_walk

DAYS = pd.to_datetime(
    [f"2024-{day}" for day in ("03-08", "03-11", "03-28", "04-01", "10-25", "10-28", "11-04")]
)
APART = [False, True, True, False, False, True, False]
HOURS = pd.timedelta_range("-6h", "17h", freq="30min", closed="left")
STAMPS = pd.DatetimeIndex([day + hour for day in DAYS for hour in HOURS]).tz_localize(NEW_YORK)
BARS = jumpy_walk(STAMPS, seed=1)
NQ = Market.from_frame(BARS, BUILT_IN["DEMO"])


def column(text, market=NQ, **query):
    return [row["x"] for row in execute({"map": {"x": text}, **query}, market)["table"]]


def times(market=NQ, **query):
    return column("time()", market, **{"from": "30m", **query})


def by_day(usual, apart):
    return [apart if each else usual for each in APART]


def test_a_comparison_follows_both_summer_times():
    assert times(where="time() == '15:30 Berlin'") == by_day("09:30", "10:30")
    assert times(where="time() in ['16:00 europe/berlin', '03:00']") == by_day("10:00", "11:00")
    assert times(where="time() == '09:00 Chicago'") == ["10:00"] * 7


def test_an_evening_time_belongs_to_the_next_trading_day():
    found = times(where="time() == '09:00 Tokyo'", session="all")
    assert found == ["19:00", *["20:00"] * 5, "19:00"]


@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Kolkata", "Australia/Sydney", "UTC"])
def test_a_window_holds_the_bars_that_pandas_finds_in_that_zone(zone):
    there = BARS.tz_convert(zone).between_time("13:00", "15:00", inclusive="left")
    expected = there.volume.to_numpy().reshape(7, 4).sum(axis=1).tolist()
    assert column(f"during('13:00-15:00 {zone}', sum(volume))", session="all") == expected
    assert column("volume", session=f"13:00-15:00 {zone}") == expected


def test_a_session_s_bars_count_from_its_open_on_each_day():
    found = times(session="08:00-12:00 London", **{"from": "2h"})
    assert found == np.ravel(by_day(["03:00", "05:00"], ["04:00", "06:00"])).tolist()


def test_asia_and_london_share_the_night_at_london_s_open():
    assert column("during('london', first(time()))") == by_day("03:00", "04:00")
    assert column("during('Asia', count())") == by_day(18, 20)
    both = "during('asia', sum(volume)) + during('london', sum(volume))"
    assert column(both) == column("during('overnight', sum(volume))")


def test_a_note_gives_the_hours():
    said = str(execute({"session": "london"}, NQ))
    assert "(08:00 London to 09:30) is 03:00-09:30 on 4 days and 04:00-09:30 on 3 days" in said


@pytest.mark.parametrize(
    ("window", "known"),
    [
        ("london", Known.OPEN),
        ("08:00-13:30 London", Known.OPEN),
        ("08:00-14:30 London", Known.CLOSE),
    ],
)
def test_a_window_is_known_at_the_open_only_if_it_is_over_in_every_season(window, known):
    winter = Market.from_frame(BARS[: len(HOURS)], BUILT_IN["DEMO"])
    scope = Scope.of(winter.view(DAILY))
    assert compile_expression(f"during('{window}', max(high))", scope).known == known


def test_flat_at():
    rules = {"entry": "true", "direction": "long", "flat_at": "18:00 Berlin"}
    closes = BARS.tz_convert("Europe/Berlin").at_time("17:30").close
    assert [trade.exit_price for trade in run_backtest(NQ, rules).trades] == closes.tolist()


def test_a_session_in_the_settings_may_name_a_zone_and_outranks_a_built_in_one():
    settings = Settings(instruments={"DEMO": {"sessions": {"London": "08:00-16:30 London"}}})
    market = Market.from_frame(BARS, find_instrument("DEMO", settings))
    assert column("during('london', last(time()))", market, session="all") == by_day(
        "11:00", "12:00"
    )


def test_a_frame_s_own_zone_is_the_exchange_s():
    query = {"from": "30m", "where": "time() == '15:30 Berlin'", "select": "count()"}
    assert execute(query, BARS, SESSIONS)["table"] == execute(query, NQ)["table"]
    with pytest.raises(BarbError, match="no time zone"):
        execute(query, BARS.tz_localize(None), SESSIONS)


def test_a_test_that_cannot_vary_is_warned_of_only_if_no_season_lets_it():
    assert "never true" in str(execute({"from": "30m", "where": "time() < '09:00 Berlin'"}, NQ))
    spring = Market.from_frame(BARS[: 3 * len(HOURS)], BUILT_IN["DEMO"])
    query = {"from": "30m", "where": "time() < '15:30 Berlin'"}
    assert "never true" not in str(execute(query, spring))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("time() > '15:30 Berln'", "Did you mean 'Berlin'"),
        ("time() > '09:30 EST'", "Name its main city"),
        ("time() > '3:30 pm'", "not a time of day"),
        ("time() > '07:30 Tokyo'", "now before and now after"),
        ("during('20:00-02:00 Berlin', count())", "must end after it starts"),
        ("so_far('day', last(time()) > '15:30 Berlin')", "inside the aggregate"),
    ],
)
def test_refusals(text, said):
    with pytest.raises(BarbError, match=said):
        column(text, **{"from": "30m"})


@pytest.mark.parametrize(
    ("last", "unfinished"), [("03:00", False), ("04:00", True), ("09:00", False)]
)
def test_london_is_under_way_only_between_that_day_s_edges(last, unfinished):
    market = Market.from_frame(BARS[: f"2024-03-11 {last}"], BUILT_IN["DEMO"])
    assert market.view(DAILY, "london").day_unfinished == unfinished
