"""Dividends and splits: from each kind of column, into the store, and onto any bars."""

import json

import numpy as np
import pandas as pd
import pytest

from barb.market import Market, load_market
from barb.market.instruments import PROFILES
from barb.market.timeframes import DAILY
from barb.query import execute
from tests.data.samples import (
    NEW_YORK,
    import_frame,
    import_report,
    paid,
    rows,
    run,
    snapshot,
    stored,
)

DAYS = pd.bdate_range("2024-03-04", periods=8, name="date")
STOCK = "--profile", "stock"


def flat(closes, index=DAYS):
    closes = np.array(closes, float)
    prices = {"open": closes, "high": closes + 1, "low": closes - 1, "close": closes}
    return pd.DataFrame({**prices, "volume": 100.0}, index)


# It pays 2 on the 6th and 1.20 on the 11th, which is 4% and then 2.5%, and otherwise stands still.
TRADED = flat([50, 50, 48, 48, 48, 46.8, 46.8, 46.8])
CASH = [0, 0, 2, 0, 0, 1.2, 0, 0]
PAID = {"2024-03-06": 2, "2024-03-11": 1.2}


def total_return(market, **query):
    table = execute({"map": {"t": "total_return"}, **query}, market)["table"]
    return [row["t"] for row in table]


@pytest.mark.parametrize(
    "columns",
    [
        {"Adj Close": 46.8},
        {"adjusted_close": 23.4},  # and for a split that came after the file's last day
        {"Dividends": CASH},
        {"divCash": [cash or None for cash in CASH], "splitFactor": 1},
        {"Dividends": CASH, "Stock Splits": 0, "Adj Close": 46.8},
        {"Dividend": 12.8, "Adj Close": 46.8},  # a yearly rate
    ],
)
def test_dividends_come_from_any_of_their_columns(tmp_path, columns):
    report = import_frame(tmp_path, TRADED.assign(**columns), *STOCK)
    assert "2 on record, the last 1.2 on 2024-03-11" in report
    assert paid() == PAID
    assert rows(stored()) == rows(TRADED)
    assert total_return(load_market("X")) == [50] * 8


def test_a_weekly_row_holds_the_dividends_up_to_its_close(tmp_path):
    import_frame(tmp_path, TRADED.assign(dividend=CASH))
    assert total_return(load_market("X"), **{"from": "weekly"}) == [50, 50]


def test_a_frame_may_bring_them_too():
    frame = flat([100, 100, 50, 50, 48, 48, 48, 48])
    frame = frame.assign(split=[1, 1, 2, 1, 1, 1, 1, 1], dividend=[0, 0, 0, 0, 2, 0, 0, 0])
    assert total_return(Market.from_frame(frame[::-1], PROFILES["stock"])) == [100] * 8


def test_rounding_and_one_odd_row_in_the_adjusted_close_are_no_dividends(tmp_path):
    days = pd.bdate_range("2024-01-02", periods=200)
    bars = flat((20 + np.random.default_rng(1).normal(0, 0.1, 200).cumsum()).round(2), days)
    factor = np.where(np.arange(200) < 100, 0.5 * (1 - 0.4 / bars["close"].iloc[99]), 0.5)
    factor[50] *= 0.97
    import_frame(
        tmp_path, bars.assign(adj_close=(bars["close"] * factor).round(2)).rename_axis("date")
    )
    assert paid() == {str(days[100].date()): pytest.approx(0.4, abs=0.03)}


def test_importing_again_adds_them_and_a_file_without_takes_none_away(tmp_path, home):
    import_frame(tmp_path, TRADED, *STOCK)
    before = load_market("X").revision
    assert json.loads((home / "bars/X/manifest.json").read_text())["version"] == 1
    import_frame(tmp_path, TRADED.assign(adj_close=46.8))
    assert (paid(), load_market("X").revision != before) == (PAID, True)
    assert json.loads((home / "bars/X/manifest.json").read_text())["version"] == 2
    files = snapshot(home / "bars")
    for frame in (TRADED, TRADED.assign(adj_close=TRADED["close"]), TRADED.assign(adj_close=46.8)):
        import_frame(tmp_path, frame)
        assert snapshot(home / "bars") == files


def half_hours(closes):
    times = DAYS.repeat(13) + pd.to_timedelta([*range(570, 960, 30)] * 8, unit="min")
    return flat(np.repeat(closes, 13), times.tz_localize(NEW_YORK))


@pytest.mark.parametrize(
    ("closes", "cash"),
    [
        (TRADED["close"], PAID),
        (TRADED["close"] * 10, {"2024-03-06": 20, "2024-03-11": 12}),  # from before a split
        ([46.8] * 8, {}),  # the vendor has taken them out of the prices
    ],
)
def test_other_bars_of_the_symbol_get_them_in_their_own_units(tmp_path, closes, cash):
    import_frame(tmp_path, half_hours(closes), *STOCK)
    import_frame(tmp_path, TRADED.assign(dividend=CASH))
    assert paid(size="30m") == pytest.approx(cash)


def test_prices_that_yfinance_has_adjusted_are_not_paid_twice(tmp_path):
    adjusted = flat([46.8123] * 8).assign(**{"Dividends": CASH, "Stock Splits": 0})
    import_frame(tmp_path, adjusted, *STOCK)
    assert paid() == {}
    assert load_market("X").view(DAILY).dividend_notes == []


def test_a_stock_with_none_on_record_says_how_to_get_them(tmp_path):
    def said(period=None):
        return " ".join(map(str, load_market("X").view(DAILY, None, period).dividend_notes))

    import_frame(tmp_path, TRADED, *STOCK)
    assert "X has no dividends on record. `barb data fetch X` adds them" in said()
    found = execute({"select": ["last(total_return)", "max(total_return)"]}, load_market("X"))
    assert str(found["metadata"]["warnings"]).count("no dividends on record") == 1
    import_frame(tmp_path, TRADED[:2].assign(dividend=0))
    assert "first: 2024-03-06" in said()
    assert said(":2024-03-05") == ""  # it is known to have paid none then


@pytest.mark.parametrize("name", ["adj_close", "dividend", "split"])
def test_cells_that_no_market_has_are_none(tmp_path, name):
    cells = ["1e300", "inf", -1, 0, "1e-300", "", "n/a", "soon"]
    assert f"unreadable {name}" in import_frame(tmp_path, TRADED.assign(**{name: cells}))
    assert (paid(), rows(stored())) == ({}, rows(TRADED))


def test_a_future_has_none(tmp_path):
    import_frame(tmp_path, TRADED.assign(adj_close=46.8), symbol="NQ")
    assert (paid("NQ"), load_market("NQ").view(DAILY).dividend_notes) == ({}, [])


def test_a_three_for_two_split_is_no_move():
    assert "1.5 for 1 on 2024-03-07" in import_report("split_three_for_two", *STOCK)
    assert stored()["close"].tolist() == [61, 62, 60, 61, 63]
    assert stored()["volume"].tolist() == [1500] * 5
    assert paid() == {}
    assert "none new" in import_report("split_three_for_two")  # the store keeps them as traded


@pytest.mark.parametrize(
    ("before", "columns"),
    [
        (90, {"adj_close": 60}),
        (15, {"adj_close": 60}),
        (90, {"split": ["", "", "3:2", "", "", "", "", ""]}),
        (120, {"split_ratio": [1, 1, 0.5, 1, 1, 1, 1, 1]}),  # old shares for each new one
        (63, {"split_coefficient": [1, 1, 1.05, 1, 1, 1, 1, 1]}),
        (60, {"Stock Splits": [0, 0, 10, 0, 0, 0, 0, 0]}),  # already in the prices
    ],
)
def test_a_split_is_applied_once_however_it_is_marked(tmp_path, before, columns):
    import_frame(tmp_path, flat([before] * 2 + [60] * 6).assign(**columns), *STOCK)
    assert (stored()["close"].tolist(), paid()) == ([60] * 8, {})


def test_a_small_split_that_is_in_the_prices_is_not_mistaken_for_that_days_gap(tmp_path):
    bars = flat([61.2] * 2 + [60] * 6)
    import_frame(tmp_path, bars.assign(**{"Stock Splits": [0, 0, 1.02, 0, 0, 0, 0, 0]}))
    assert rows(stored()) == rows(bars)


def test_a_dividend_before_a_split_is_for_the_new_shares(tmp_path):
    bars = flat([100, 100, 96, 96, 48, 48, 48, 48])
    import_frame(
        tmp_path, bars.assign(div=[0, 0, 4, 0, 0, 0, 0, 0], split=[1, 1, 1, 1, 2, 1, 1, 1])
    )
    assert paid() == {"2024-03-06": 2}


def test_a_real_funds_total_return(shared):
    run("import", shared / "market/others/tlt_daily.csv", "--symbol", "TLT", *STOCK)
    cases = json.loads((shared / "market/worked.json").read_text())["cases"]
    case = next(case for case in cases if case["name"] == "a years total return")
    found = execute(case["request"]["query"], load_market("TLT"))["summary"]["value"]
    assert found == pytest.approx(case["expected"]["summary.value"], abs=0.01)


WINTER = pd.bdate_range("2023-12-20", "2024-01-19", name="date")
US_DAYS = WINTER.drop(["2023-12-25", "2024-01-01", "2024-01-15"])


@pytest.mark.parametrize(
    ("bars", "options", "profile"),
    [
        (flat([50.25] * 20, US_DAYS), (), "stock"),
        (flat([50.2512] * 20, US_DAYS).assign(dividend=[0] * 19 + [1]), (), "stock"),
        (flat([50.2512] * 20, US_DAYS), (), "plain"),
        (flat([50.25] * 20, US_DAYS).drop(columns="volume"), (), "plain"),
        (flat([50.25] * 23, WINTER), (), "plain"),
        (flat([50.25] * 20, US_DAYS), ("--profile", "plain"), "plain"),
    ],
    ids=["in cents", "pays", "finer prices", "an index", "other holidays", "as told"],
)
def test_a_us_stock_is_known_by_its_daily_bars(tmp_path, bars, options, profile):
    report = import_frame(tmp_path, bars, *options)
    assert load_market("X").instrument.profile == profile
    assert ("taken for a US stock" in report) == (profile == "stock")


def test_stored_plain_bars_become_a_stock_only_with_their_first_dividends(tmp_path):
    bars = flat([50.25] * 20, US_DAYS)
    import_frame(tmp_path, bars, "--profile", "plain")
    import_frame(tmp_path, bars)
    assert load_market("X").instrument.profile == "plain"
    import_frame(tmp_path, bars.assign(dividend=[0] * 19 + [1]))
    assert load_market("X").instrument.profile == "stock"
