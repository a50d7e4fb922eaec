"""The ready-made reports, against plain pandas on the last months of DEMO."""

import pytest

from barb.errors import BarbError
from barb.market import Market
from barb.market.instruments import PROFILES
from barb.tools import ToolContext, run_tool
from barb.tools.report.tool import REPORTS
from tests.bars import candles, market_of
from tests.cli.running import barb

OHLC = {"open": "first", "high": "max", "low": "min", "close": "last"}


@pytest.fixture(scope="module")
def bars(demo):
    return demo.histories[0].bars.to_frame().loc["2024-09-09 18:00":"2024-11-22 17:00"]


@pytest.fixture(scope="module")
def context(demo, bars):
    return ToolContext(Market.from_frame(bars, demo.instrument))


def days_of(bars, start="09:30", last="15:59"):
    inside = bars.between_time(start, last)
    return inside.groupby(inside.index.shift(6, "h").date).agg(OHLC)


def figures(context, name):
    found = run_tool("run_report", {"report": name}, context).details()
    return found["table"] or found["summary"]["values"]


@pytest.mark.parametrize("name", REPORTS)
def test_a_reports_card_is_that_of_a_query_which_can_be_edited(context, name):
    card = run_tool("run_report", {"report": name, "period": "2024-10"}, context).card
    assert card.request.tool == "run_query"
    assert run_tool("run_query", card.request.input, context).card == card
    assert "2024-10-01 to 2024-10-31" in " ".join(card.notes)


@pytest.mark.parametrize(
    ("name", "figure", "start", "last"),
    [
        ("opening-range", "broke_up", "09:30", "09:59"),
        ("initial-balance", "broke_up", "09:30", "10:29"),
        ("overnight", "broke_the_high", "18:00", "09:29"),
    ],
)
def test_a_range_is_that_of_its_hours(context, bars, name, figure, start, last):
    found, early = figures(context, name), days_of(bars, start, last)
    assert found[figure] == pytest.approx(100 * (days_of(bars).high > early.high).mean(), abs=1e-3)
    assert found["median_size"] == (early.high - early.low).median()


def test_gaps_and_yesterdays_high(context, bars):
    days, before = days_of(bars), days_of(bars).shift()
    small_up = days[(days.open / before.close - 1).between(0, 0.0025, inclusive="neither")]
    row = next(row for row in figures(context, "gap-fill") if row["side"] == "gap up")
    assert row["filled_of"] == len(small_up)
    assert row["filled_count"] == (small_up.low <= before.close[small_up.index]).sum()
    broke = (days.high > before.high)[days.open.between(before.low, before.high)]
    assert figures(context, "yesterday")["broke_the_high"] == pytest.approx(
        100 * broke.mean(), abs=1e-3
    )


def test_a_day_under_way_is_left_out(demo, bars):
    def until(time):
        market = Market.from_frame(bars.loc["2024-11-10":time], demo.instrument)
        return figures(ToolContext(market), "opening-range")

    assert until("2024-11-22 10:01") == until("2024-11-21 16:59") != until("2024-11-22 16:59")


def test_a_report_that_cannot_apply_says_why():
    coin = Market.from_frame(candles("1 2 3", "2024-01-02", "h"), PROFILES["crypto"])
    for market, name, why in [
        (coin, "gap-fill", "never closes"),
        (coin, "overnight", "no overnight"),
        (market_of(candles("1 2 3")), "initial-balance", "no intraday bars"),
        (coin, "gapfill", "Did you mean 'gap-fill'"),
    ]:
        with pytest.raises(BarbError, match=why):
            run_tool("run_report", {"report": name}, ToolContext(market))


def test_the_shell_lists_them_and_runs_one(capsys):
    listed = barb(capsys, "report").out
    assert all(name in listed for name in REPORTS)
    assert "Range: highest for" in barb(capsys, "report", "weekdays").out
