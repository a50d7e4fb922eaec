"""Zones, stamps, dates and bar sizes."""

import pandas as pd
import pytest

from barb.errors import BarbError
from tests.data.samples import (
    NEW_YORK,
    demo_bars,
    history,
    import_frame,
    import_text,
    notes,
    rows,
    steps,
    stored,
)


def as_written(bars, zone=NEW_YORK, shift="0min"):
    return bars.set_axis(bars.index.tz_convert(zone).tz_localize(None) + pd.Timedelta(shift))


def around_the_clock_change(size="5min"):
    return demo_bars("2024-03-05 18:00", "2024-03-13 17:00", size)


def test_times_without_a_zone_are_the_instruments(tmp_path):
    bars = around_the_clock_change()
    report = import_frame(tmp_path, as_written(bars), symbol="NQ")
    assert rows(stored("NQ")) == rows(bars)
    assert "America/New_York (assumed), stamped at the open (assumed)" in report
    assert "Warning" not in report


@pytest.mark.parametrize(
    ("size", "zone", "shift", "flags"),
    [
        ("5min", "UTC", "0min", "--tz UTC"),
        ("5min", "America/Chicago", "0min", "--tz America/Chicago"),
        ("5min", NEW_YORK, "7h", "--tz America/New_York+7"),
        ("5min", "Etc/GMT+5", "0min", "--tz UTC-5"),
        ("1min", NEW_YORK, "1min", "--stamp close"),
        ("1h", NEW_YORK, "1h", "--stamp close"),
        ("15min", "UTC", "15min", "--tz UTC --stamp close"),
    ],
)
def test_a_contradicted_reading_is_refused_with_the_one_that_fits(
    tmp_path, size, zone, shift, flags
):
    bars = around_the_clock_change(size)
    with pytest.raises(BarbError) as refusal:
        import_frame(tmp_path, as_written(bars, zone, shift), symbol="NQ")
    assert f"The bars fit {flags}" in str(refusal.value)
    import_frame(tmp_path, as_written(bars, zone, shift), *flags.split(), symbol="NQ")
    assert rows(stored("NQ")) == rows(bars)


def test_regular_hours_in_another_zone_are_caught_by_the_opening_rush(tmp_path):
    bars = around_the_clock_change().between_time("09:30", "15:59")
    with pytest.raises(BarbError, match=r"no opening rush.*--tz America/Chicago"):
        import_frame(tmp_path, as_written(bars, "America/Chicago"), symbol="NQ")


@pytest.mark.parametrize("hours", [("18:00", "09:29"), ("10:00", "15:00"), ("09:30", "15:59")])
def test_part_of_the_day_is_no_contradiction(tmp_path, hours):
    bars = around_the_clock_change().between_time(*hours)
    report = import_frame(tmp_path, as_written(bars), symbol="NQ")
    assert report.count("Warning") == report.count("RTH opens at 10:00") == (hours[0] == "10:00")


def test_closing_stamps_show_even_for_an_unknown_symbol(tmp_path):
    with pytest.raises(BarbError, match=r"one bar late.*--stamp close"):
        import_frame(tmp_path, as_written(around_the_clock_change(), shift="5min"))


def test_a_wrong_zone_is_refused_even_when_named_unless_trusted(tmp_path):
    bars = as_written(around_the_clock_change(), "UTC")
    with pytest.raises(BarbError, match="--trust-times"):
        import_frame(tmp_path, bars, "--tz", "Asia/Tokyo", symbol="NQ")
    report = import_frame(tmp_path, bars, "--tz", "Asia/Tokyo", "--trust-times", symbol="NQ")
    assert "Warning     Read as Asia/Tokyo time" in report


def test_stray_bars_are_stored_unless_skipped_and_never_read(tmp_path):
    bars = around_the_clock_change()
    strays = steps(["2024-03-07 17:20", "2024-03-09 11:00"], 17_000).tz_localize(NEW_YORK)
    both = as_written(pd.concat([bars, strays]).sort_index())
    import_frame(tmp_path, both, symbol="NQ")
    assert rows(stored("NQ")) == rows(bars)
    assert notes("NQ", session="all") == []
    assert "2 rows in closed hours" in import_frame(tmp_path, both, "--skip-closed", symbol="MNQ")
    assert rows(stored("MNQ")) == rows(bars)


def test_ninjatrader_and_histdata_need_telling_apart(tmp_path):
    text = "20240313 143100;100;101;99;100.5;7\n20240313 143200;100.5;102;100;101;9\n"
    for flags in ([], ["--tz", "UTC"], ["--stamp", "close"]):
        with pytest.raises(BarbError, match="--tz UTC --stamp close for NinjaTrader"):
            import_text(tmp_path, text, *flags, symbol="NQ")
    import_text(tmp_path, text, "--tz", "UTC", "--stamp", "close", symbol="NQ")
    assert rows(stored("NQ"))[0] == ("2024-03-13T10:30:00-04:00", 100, 101, 99, 100.5, 7)


def test_a_short_last_bar_opens_where_the_one_before_it_closed(tmp_path):
    closes = [f"2024-03-13 {clock}" for clock in ("13:30", "14:30", "15:30", "16:00")]
    import_frame(tmp_path, steps(closes), "--stamp", "close")
    assert stored().index.strftime("%H:%M").tolist() == ["12:30", "13:30", "14:30", "15:30"]


def test_a_header_can_name_the_zone_or_the_stamp(tmp_path):
    bars = steps(["2024-03-13 14:30", "2024-03-13 14:31"])
    import_frame(tmp_path, bars.rename_axis("Gmt time"), symbol="NQ")
    import_frame(tmp_path, bars.rename_axis("close_time"), symbol="ES")
    assert rows(stored("NQ"))[0][0] == "2024-03-13T10:30:00-04:00"
    assert rows(stored("ES"))[0][0] == "2024-03-13T14:29:00-04:00"
    import_frame(tmp_path, bars.rename_axis("Time (CT)"), symbol="YM")
    assert rows(stored("YM"))[0][0] == "2024-03-13T15:30:00-04:00"
    with pytest.raises(BarbError, match=r"says EST, which may.*--tz"):
        import_frame(tmp_path, bars.rename_axis("Time (EST)"))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("size", ["30min", "1h"])
def test_the_hour_that_repeats_in_autumn(tmp_path, size, step):
    bars = steps(pd.date_range("2024-11-03", periods=8, freq=size, tz=NEW_YORK))
    import_frame(tmp_path, as_written(bars)[::step], "--tz", NEW_YORK)
    assert rows(stored()) == rows(bars)


def test_bars_in_the_hour_that_spring_skips_show_a_wrong_zone(tmp_path):
    bars = steps(pd.date_range("2024-03-10", periods=8, freq="30min"))
    with pytest.raises(BarbError, match=r"2024-03-10 02:00:00.*skipped"):
        import_frame(tmp_path, bars, "--tz", NEW_YORK)


@pytest.mark.parametrize("zone", ["America/Havana", "America/Santiago", "Australia/Lord_Howe"])
def test_clocks_that_change_at_midnight_or_by_half_an_hour(tmp_path, zone):
    bars = steps(pd.date_range("2023-01-01", "2023-12-31", freq="30min", tz="UTC").tz_convert(zone))
    import_frame(tmp_path, bars.tz_localize(None), "--tz", zone)
    assert stored().index.tolist() == bars.index.tolist()


def test_an_unknown_zone(tmp_path):
    with pytest.raises(BarbError, match="Did you mean 'America/Chicago'"):
        import_text(tmp_path, "", "--tz", "America/Chicgo")


def dated(*dates):
    return "".join(f"{date},100,101,99,100.5\n" for date in dates)


@pytest.mark.parametrize(("order", "first"), [("dmy", "2024-02-01"), ("mdy", "2024-01-02")])
def test_day_or_month_first_needs_the_flag(tmp_path, order, first):
    text = dated("01/02/2024", "02/02/2024", "05/02/2024")
    with pytest.raises(BarbError, match=r"'01/02/2024' has the day or the month.*--date-order"):
        import_text(tmp_path, text)
    import_text(tmp_path, text, "--date-order", order)
    assert str(stored().index[0].date()) == first


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["12/02/2024", "13/02/2024"], "2024-02-12"),
        (["2/12/24", "2/13/24"], "2024-02-12"),
        (["12.02.24", "13.02.24"], "2024-02-12"),
        (["24-02-12", "24-02-13"], "2024-02-12"),
        (["12/30/62", "12/31/62"], "1962-12-30"),
        (["2024-01", "2024-02"], "2024-01-01"),
    ],
)
def test_one_telling_date_settles_the_order(tmp_path, dates, first):
    import_text(tmp_path, dated(*dates))
    assert str(stored().index[0].date()) == first


@pytest.mark.parametrize("symbol", ["NQ", "X"])
@pytest.mark.parametrize(
    ("zone", "clock"),
    [("UTC", "0h"), (NEW_YORK, "0h"), (NEW_YORK, "9.5h"), (NEW_YORK, "-6h"), ("Asia/Tokyo", "0h")],
)
def test_a_daily_bar_keeps_its_date_however_it_is_stamped(tmp_path, symbol, zone, clock):
    if (symbol, zone) == ("NQ", "Asia/Tokyo"):
        symbol = "NK"
    days = pd.bdate_range("2024-02-26", "2024-03-22")
    epoch = (days + pd.Timedelta(clock)).tz_localize(zone).as_unit("s").astype(int)
    import_frame(tmp_path, steps(days).set_axis(epoch.rename("time")), symbol=symbol)
    assert rows(stored(symbol)) == rows(steps(days))


@pytest.mark.parametrize(
    ("freq", "size"),
    [
        ("15s", "15s"),
        ("3min", "3m"),
        ("4h", "4h"),
        ("B", "daily"),
        ("W", "weekly"),
        ("MS", "monthly"),
    ],
)
def test_bar_sizes(tmp_path, freq, size):
    import_frame(tmp_path, steps(pd.date_range("2024-01-01", periods=12, freq=freq)))
    assert str(history().bars.size) == size


def test_thin_minutes_are_still_minutes(tmp_path):
    minutes = pd.to_timedelta([0, 2, 4, 5, 7, 9, 12, 14, 15, 20], unit="min")
    import_frame(tmp_path, steps(pd.Timestamp("2024-01-02") + minutes))
    assert str(history().bars.size) == "1m"


def test_range_bars_are_refused(tmp_path):
    seconds = pd.to_timedelta([0, 17, 34, 57, 88, 107, 136, 177, 190], unit="s")
    with pytest.raises(BarbError, match="not evenly spaced"):
        import_frame(tmp_path, steps(pd.Timestamp("2024-01-02") + seconds))
