"""The exchange's calendar and the lists of events, on days worked out by hand."""

from dataclasses import replace

import pandas as pd
import pytest

from barb.backtest import Strategy, run_backtest
from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.market import Market
from barb.market.instruments import BUILT_IN, PROFILES
from barb.query import execute
from barb.settings import Settings
from barb.tools import ToolContext, run_tool
from tests.bars import OHLC


def market(stamps, instrument=BUILT_IN["NQ"]):
    index = pd.DatetimeIndex(stamps.split() if isinstance(stamps, str) else stamps)
    if (index != index.normalize()).any():
        index = index.tz_localize(instrument.timezone)
    return Market.from_frame(pd.DataFrame(dict.fromkeys(OHLC, 1.0), index), instrument)


def weekdays(first, last):
    return market(pd.bdate_range(first, last))


def values(text, bars, **query):
    return [row["x"] for row in execute({"map": {"x": text}, **query}, bars)["table"]]


def days(condition, bars):
    return [row["date"] for row in execute({"where": condition}, bars)["table"]]


THANKSGIVING = weekdays("2024-11-26", "2024-12-03")  # Tuesday to Tuesday


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("is_holiday()", [False, False, True, False, False, False]),
        ("is_half_day()", [False, False, False, True, False, False]),
        ("trading_day_of_month()", [18, 19, None, 20, 1, 2]),
        ("trading_days_left()", [2, 1, None, 0, 20, 19]),
        ("dayofweek(prev(date()))", [None, 1, 2, 3, 4, 0]),
        ("month(next(date(), 2))", [11, 11, 12, 12, None, None]),
        ("day_of_month(prev(date(), 4))", [None, None, None, None, 26, 27]),
        ("year(prev(date(), 5)) + quarter(date())", [None] * 5 + [2028]),
        ("is_half_day(next(date()))", [False, False, True, False, False, None]),
        ("event('GDP')", [False, True, False, False, False, False]),
        ("days_to('NFP')", [7, 6, 6, 5, 4, 3]),  # Friday 6 December
        ("days_since('GDP')", [19, 0, 1, 1, 2, 3]),  # 30 October and 27 November
        ("days_to(['gdp', 'nfp'])", [1, 0, 6, 5, 4, 3]),
        ("event_time(['FOMC', 'GDP'])", [None, "08:30", None, None, None, None]),
    ],
)
def test_thanksgiving_week(text, expected):
    assert values(text, THANKSGIVING) == expected


def test_a_date_may_be_an_aggregate():
    query = {"select": "dayofweek(last(date()))"}
    assert execute(query, THANKSGIVING)["summary"]["value"] == "Tue"


def test_holidays_that_are_not_known_are_not_false():
    found = execute(
        {"select": "pct(is_holiday())"}, market("2024-12-24 2024-12-25", PROFILES["fx"])
    )
    assert found["summary"]["value"] is None
    assert "US futures and stocks only" in found["metadata"]["warnings"][0]


def test_the_fed_days_of_2024():
    assert [day[5:] for day in days("event('FOMC')", weekdays("2024", "2024-12-31"))] == [
        *("01-31", "03-20", "05-01", "06-12", "07-31", "09-18", "11-07", "12-18")
    ]


def test_expiry_moves_to_the_session_before_a_holiday():
    spring = weekdays("2025-03-01", "2025-05-31")  # 18 April was Good Friday
    assert days("event('OPEX')", spring) == ["2025-03-21", "2025-04-17", "2025-05-16"]
    assert values("days_to('OPEX')", spring)[-1] == 14  # to 20 June, without Juneteenth


def test_a_week_holds_its_events():
    weeks = values("event('FOMC')", weekdays("2024-01-22", "2024-02-09"), **{"from": "weekly"})
    assert weeks == [False, True, False]


def test_an_event_on_a_day_without_bars_is_still_a_day_away():
    easter = market("2023-04-05 2023-04-06 2023-04-10")  # jobs on Good Friday
    assert values("days_to('NFP')", easter)[:2] == [2, 1]
    assert values("days_since('NFP')", easter)[2] == 1
    found = execute({"where": "event('NFP')"}, easter)
    assert not found["table"]
    assert "without bars here, as 2023-04-07 did" in found["metadata"]["warnings"][0]


def test_an_events_time_is_in_the_instruments_zone_and_day():
    tokyo = replace(PROFILES["plain"], timezone="Asia/Tokyo")
    bars = market("2024-01-31T09:00 2024-01-31T10:00 2024-02-01T09:00 2024-02-01T10:00", tokyo)
    assert values("event_time('FOMC')", bars) == [None, "04:00"]


def test_outside_a_lists_range_an_event_is_unknown_and_the_card_says_where_it_ends():
    turn = market("2027-09-15 2027-09-16 2027-09-30 2027-10-01")
    assert values("event('FOMC')", turn) == [True, False, False, None]
    assert values("event('NFP')", turn) == [False] * 4  # each list has its own last day
    assert values("days_to('FOMC')", turn) == [0, None, None, None]
    assert values("days_since('FOMC')", turn) == [0, 1, 11, None]
    assert values("days_since('FOMC')", market("2009-12-31 2010-01-04")) == [None, None]
    (note,) = said("not event('FOMC')", turn, "FOMC")
    assert "to 2027-09-30, so they are unknown on 1 of these 4 days" in note
    card = run_tool("run_query", {"query": {"where": "not event('FOMC')"}}, ToolContext(turn)).card
    assert card.note_kinds[card.notes.index(note)] == "warning"


def said(where, bars, word):
    notes = execute({"where": where}, bars)["metadata"]["warnings"]
    return [note for note in notes if word in note and "without bars" not in note]


def test_the_first_quarter_of_2027_has_three_jobs_reports():
    quarter = market(pd.bdate_range("2027-01-04", "2027-03-31"))
    assert execute({"select": "count(event('NFP'))"}, quarter)["summary"]["value"] == 3


def test_days_to_says_that_it_is_unknown_after_a_lists_last_date():
    bars = market("2027-09-14 2027-09-15 2027-09-16 2027-09-17")
    assert said("days_to('FOMC') < 3", bars, "days_to") == [
        "days_to('FOMC') is unknown on 2 days from 2027-09-16, since the list has no later date. "
        "Add dates with `barb data events FILE --name FOMC`."
    ]
    assert not said("days_to('CPI') < 3 or days_to('OPEX') < 3", bars, "days_to")


@pytest.mark.parametrize(("last", "advised"), [("2027-11-01", True), ("2027-10-29", False)])
def test_a_list_that_ends_within_60_days_of_the_bars_says_how_to_extend_it(last, advised):
    bars = market(pd.bdate_range(end=last, periods=3))
    assert bool(said("event('CPI')", bars, "`barb data events FILE --name CPI`")) == advised


def test_a_strategy_knows_an_unscheduled_event_only_after_it():
    hours = pd.date_range("2020-03-02", "2020-03-05", freq="30min")  # a cut at 10:00 on the 3rd
    bars = market(hours[hours.indexer_between_time("09:30", "15:30")])

    def entries(entry, timeframe):
        strategy = Strategy(entry=entry, direction="long", exit_bars=1, max_trades_per_day=1)
        trades = run_backtest(bars, strategy, timeframe=timeframe).trades
        return [str(trade.entry_time)[5:16].replace("T", " ") for trade in trades]

    assert entries("event('FOMC')", "30m") == ["03-03 10:30"]
    assert entries("event_time('FOMC') == '10:00'", "30m") == ["03-03 10:30"]
    assert entries("event('FOMC') or days_to('FOMC') < 5", "daily") == []
    assert entries("days_since('FOMC') < 5", "daily") == ["03-04 09:30"]
    assert days("event('FOMC')", bars) == ["2020-03-03"]  # a query may look back on it


def test_an_unknown_event_says_what_there_is_and_how_to_get_more():
    with pytest.raises(BarbError, match=r"no event 'ECB'.* CPI, FOMC.* OPEX.*barb data events"):
        days("event('ecb')", THANKSGIVING)


def test_a_changed_list_counts_at_once(tmp_path):
    path = tmp_path / "dates.csv"
    strategy = Strategy(entry="event('MINE')", direction="long", exit_bars=1)
    for day in ("2024-11-27", "2024-12-02"):
        path.write_text(day)
        run_data_command(["events", str(path), "--name", "mine", "--replace"], Settings())
        assert days("event('MINE')", THANKSGIVING) == [day]
        assert [str(t.entry_date) for t in run_backtest(THANKSGIVING, strategy).trades] == [day]
