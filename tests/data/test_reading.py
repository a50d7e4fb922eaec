"""What reading puts right in stored bars, and the faults that other testers were reported for."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.market import load_market
from barb.market.store import Store
from barb.market.timeframes import DAILY
from barb.query import execute
from barb.settings import Settings, load_settings
from barb.tools import ToolContext, run_tool
from tests.data.samples import (
    NEW_YORK,
    REPORTS,
    import_frame,
    import_report,
    import_text,
    notes,
    rows,
    run,
    steps,
    stored,
)

STOCK = "--profile", "stock"
DAYS = pd.bdate_range("2024-03-04", periods=10)


def column(expression, symbol="X", **query):
    table = execute({"map": {"x": expression}, **query}, load_market(symbol))["table"]
    return [row["x"] for row in table]


def backtest(entry="true", symbol="X", period=None, **rules):
    request = {"strategy": {"entry": entry, "direction": "long", **rules}, "period": period}
    context = ToolContext(load_market(symbol), others=load_market)
    return run_tool("run_backtest", request, context).details()


def test_bars_in_closed_hours_are_kept_but_not_read(tmp_path):
    friday, sunday = (
        pd.date_range(start, periods=200, freq="min")
        for start in ("2024-03-08 13:40", "2024-03-10 18:00")
    )
    strays = pd.DatetimeIndex(["2024-03-08 17:20", "2024-03-09 11:00"])
    report = import_frame(tmp_path, steps(friday.append([strays, sunday])), symbol="NQ")
    assert "2 bars in closed hours, kept but not used (first: 2024-03-08 17:20)" in report
    assert list(stored("NQ").index.tz_localize(None)) == [*friday, *sunday]
    assert Store(Settings()).describe("NQ").extents[0].bars == 402
    always_open = {"NQ": {"profile": "crypto"}}
    assert len(stored("NQ", instruments=always_open)) == 402


def test_a_card_says_so_when_many_bars_are_left_out(tmp_path):
    import_frame(tmp_path, steps(pd.date_range("2024-03-04", periods=14)), *STOCK)
    assert list(stored().index) == list(DAYS)
    assert "4 stored bars at the weekend" in str(notes())


def test_the_real_ninjatrader_file_has_no_saturday(shared):
    file = shared / "market/formats/mnq_1m_ninjatrader_2024q1_utc_close_stamped.txt"
    run("import", file, "--symbol", "NQ", "--tz", "UTC", "--stamp", "close")
    days = load_market("NQ").view(DAILY, "all").rows
    assert (days.day % 7 != 2).all()
    assert (days.high - days.low).max() < 1000


@pytest.mark.parametrize(
    ("symbol", "flags", "written", "read"),
    [
        ("X", STOCK, 105.97000122, 105.97),
        ("X", STOCK, 9.109999657, 9.11),
        ("X", STOCK, 37.779999, 37.78),
        ("X", (), 105.97000122, 105.97),
        ("X", STOCK, 500.0001, 500.0001),  # a real print between two cents
        ("RTY", (), 2050.10009765625, 2050.1),
        ("EURUSD", (), 1.0834499598, 1.08345),
        ("SHIBUSDT", (), 0.0000004, 0.0000004),
    ],
)
def test_a_tick_plus_float_noise_is_that_tick(tmp_path, symbol, flags, written, read):
    import_frame(
        tmp_path,
        steps(DAYS).assign(open=written, high=written, low=written, close=written),
        *flags,
        symbol=symbol,
    )
    assert set(stored(symbol).drop(columns="volume").to_numpy().ravel()) == {read}


def test_a_high_with_a_slipped_decimal_point_fills_nothing():
    said = "1 bad high cut back to the bar's body (first: 10045 on 2024-03-11)"
    assert said in import_report("high_times_100", *STOCK)
    assert said in str(notes())
    assert said not in str(notes(period=":2024-03-08"))
    assert backtest(take_profit="20%")["metrics"]["total_pnl"] == pytest.approx(0.67)


@pytest.mark.parametrize(
    ("low", "volume", "read"), [(10.4, 500, 104), (50, 10, 104), (50, 500, 50), (95, 10, 95)]
)
def test_a_low_far_away_is_bad_unless_volume_bears_it_out(tmp_path, low, volume, read):
    bars = steps(DAYS)
    bars.loc[DAYS[4], ["low", "volume"]] = low, volume
    import_frame(tmp_path, bars)
    assert stored()["low"].iloc[4] == read


def test_a_bar_in_other_units_than_its_neighbours_is_left_out(tmp_path):
    bars = steps(DAYS)
    bars.iloc[4, :4] *= 100
    said = import_frame(tmp_path, bars)
    assert "1 bar with a misplaced decimal point" in said
    assert f"on {DAYS[4]:%Y-%m-%d})" in said
    assert rows(stored()) == rows(bars.drop(DAYS[4]))


def test_a_stocks_half_day_ends_at_one():
    import_report("half_day_after_hours", *STOCK)
    assert column("close") == [100, 100, 100]
    assert column("gap") == [None, 0, 0]
    (trade,) = backtest(period="2024-11-29", flat_at="close")["trades"]
    assert (trade["pnl"], "12:30" in trade["exit_time"]) == (0, True)
    after = load_market("X").view(DAILY, "afterhours", "2024-11-29").base.stamps()
    assert after[after.day == 29][0] == pd.Timestamp("2024-11-29 13:00", tz=NEW_YORK)


def test_a_stock_in_tokyo_cant_read_new_yorks_later_open(home):
    import_report("tokyo_stock_us_fund", *STOCK, symbol="SPY")
    assert "Asia/Tokyo" in import_report(
        "tokyo_stock", *STOCK, "--tz", "Asia/Tokyo", symbol="7203.T"
    )
    assert json.loads((home / "bars/7203.T/manifest.json").read_text())["version"] == 2
    with pytest.raises(BarbError, match="SPY"):
        backtest("of('SPY', gap) > 0", "7203.T", exit_bars=1)


def half_hours(opens, count):
    minutes = pd.to_timedelta([opens + 30 * n for n in range(count)] * 4, unit="min")
    return steps(DAYS[:4].repeat(count) + minutes)


@pytest.mark.parametrize(
    ("bars", "zone", "home_zone"),
    [
        (half_hours(9 * 60, 17), "Europe/Berlin", "Europe/Berlin"),
        (
            half_hours(15 * 60 + 30, 13),
            "Europe/Berlin",
            NEW_YORK,
        ),  # New York's day on a German clock
        (steps(DAYS), "UTC", NEW_YORK),
        (
            steps(
                pd.bdate_range("2024-01-02", "2024-04-30").drop(
                    ["2024-01-15", "2024-02-19", "2024-03-29"]
                )
            ),
            "Europe/Berlin",
            NEW_YORK,
        ),
    ],
)
def test_the_bars_show_whether_the_zone_is_the_exchanges(tmp_path, bars, zone, home_zone):
    import_frame(tmp_path, bars, *STOCK, "--tz", zone)
    assert load_market("X").instrument.timezone == home_zone
    assert len(stored()) == len(bars)


def test_a_first_format_stock_stays_in_new_york_whatever_zone_it_names(tmp_path, home):
    import_frame(tmp_path, steps(DAYS), "--tz", "Europe/Berlin")
    manifest = home / "bars/X/manifest.json"
    manifest.write_text(manifest.read_text().replace('"plain"', '"stock"'))
    assert load_market("X").instrument.timezone == NEW_YORK


@pytest.mark.parametrize("flags", [(), STOCK])
def test_a_week_from_sunday_to_thursday(flags):
    import_report("week_sunday_to_thursday", *flags)
    assert column("volume", **{"from": "weekly"}) == [5000, 5000, 5000, 1000]
    assert column("so_far('week', sum(volume))")[4:6] == [5000, 1000]
    assert column("trading_day_of_month()", period="2024-01-14") == [10]
    assert "first weekly bar is incomplete" not in str(
        execute({"from": "weekly"}, load_market("X"))
    )
    request = {"strategy": {"entry": "true", "direction": "long"}, "capital": 1000}
    found = run_tool("run_backtest", request, ToolContext(load_market("X"))).details()
    assert found["metrics"]["sharpe"] == pytest.approx(8.45, abs=0.01)


def test_a_foreign_holiday_is_no_trading_day():
    import_report("first_day_after_foreign_holiday")
    assert column("trading_day_of_month()", period="2024-05") == [1, 2, 3, 4]


def test_a_foreign_holiday_is_not_left_of_the_month_but_a_long_hole_is(tmp_path):
    days = pd.bdate_range("2024-04-01", "2024-05-31")
    import_frame(tmp_path, steps(days.drop([days[21], *days[-15:-5]])))
    assert column("trading_days_left()", period="2024-04-29") == [0]
    assert column("trading_day_of_month()", period="2024-05-31") == [23]


@pytest.mark.parametrize("flags", [(), ("--profile", "futures")])
def test_friday_night_belongs_to_monday(home, flags):
    home.mkdir(exist_ok=True)
    shutil.copy(REPORTS / "friday_night_session.toml", home / "settings.toml")
    words = ["import", str(REPORTS / "friday_night_session.csv"), "--symbol", "RB", *flags]
    assert "Warning" not in run_data_command(words, load_settings())
    assert len(column("open", "RB", session="ETH")) == 4
    monday = {"symbol": "RB", "period": "2024-03-11"}
    assert [column(name, session="ETH", **monday) for name in ("open", "volume")] == [[3619], [700]]
    assert column("during('21:00-23:00', max(high))", **monday) == [3623]


def test_tradestations_times_mark_the_close(tmp_path):
    bars = steps(["2024-03-04 09:31", "2024-03-04 09:32"]).drop(columns="volume")
    assert "Warning" not in import_frame(tmp_path, bars.assign(Up=1, Down=2), *STOCK)
    assert stored().index.strftime("%H:%M").tolist() == ["09:30", "09:31"]


def test_two_bar_sizes_in_one_file_are_refused_by_name(tmp_path):
    with pytest.raises(BarbError, match="5m bars, and 15m bars from 2024-03-04 18:00"):
        import_report("mixed_15m_then_5m")
    times = pd.bdate_range("2024-01-01", periods=20).append(
        pd.date_range("2024-03-04 10:00", periods=50, freq="min")
    )
    with pytest.raises(BarbError, match="1m bars, and daily bars"):
        import_frame(tmp_path, steps(times))


def test_a_thin_markets_missing_minutes_are_no_second_size(tmp_path):
    minutes = pd.date_range("2024-03-04", periods=50_000, freq="min")
    traded = np.random.default_rng(1).random(len(minutes)) < 0.55
    assert " 1m bars" in import_frame(tmp_path, steps(minutes[traded]))


@pytest.mark.parametrize(
    "heading", ["traded_quantity", "Traded Qty", "No. of Shares", "TTL_TRD_QNTY"]
)
def test_volume_under_other_headings(tmp_path, heading):
    text = (REPORTS / "volume_traded_quantity.csv").read_text()
    import_text(tmp_path, text.replace("traded_quantity", heading))
    assert stored()["volume"].tolist() == [1200, 1300, 1400, 1500, 1600]


@pytest.mark.parametrize("header", [None, "n,time,seq,flag,bid,ask,mid"])
def test_ticks_with_a_header_are_refused_as_ticks(tmp_path, header):
    first, rest = (REPORTS / "ticks_with_header.csv").read_text().split("\n", 1)
    with pytest.raises(BarbError, match="Barb reads bars, not ticks"):
        import_text(tmp_path, f"{header or first}\n{rest}")
