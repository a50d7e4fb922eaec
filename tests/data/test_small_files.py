"""Files of a few rows, and putting right an import that used the wrong zone or stamp."""

import pandas as pd
import pytest

from barb.errors import BarbError
from tests.data.samples import NEW_YORK, history, import_frame, rows, run, steps, stored


def minutes(start, count, freq="min"):
    return steps(pd.date_range(f"2024-01-16 {start}", periods=count, freq=freq))


@pytest.mark.parametrize(
    ("times", "size"),
    [
        (["01-02 09:30", "01-02 15:59", "01-03 09:30", "01-03 15:59"], "1m"),
        (["01-02 09:30", "01-02 09:32", "01-02 09:35"], "1m"),
        (["01-02 09:30", "01-02 09:40", "01-02 09:55"], "5m"),
        (["01-02 09:30", "01-02 10:30"], "1h"),
        (["01-02 09:30", "01-02 09:37", "01-02 09:44"], "7m"),
        (["01-02", "01-09"], "daily"),
        (["01-02", "03-15", "09-03"], "daily"),
        (["01-02", "01-08", "01-16"], "weekly"),
        (["01-31", "02-29", "03-28"], "monthly"),
    ],
)
def test_a_few_rows_get_a_sensible_size(tmp_path, times, size):
    import_frame(tmp_path, steps([f"2024-{time}" for time in times]))
    assert (str(history().bars.size), len(stored())) == (size, len(times))


def test_one_row_joins_the_stored_bars(tmp_path):
    bars = minutes("09:30", 4, "5min")
    import_frame(tmp_path, bars[:3])
    assert "5m is a guess" in import_frame(tmp_path, bars[3:])
    assert rows(stored()) == rows(bars.tz_localize("UTC"))


def test_daily_bars_leave_a_plain_symbols_zone_open(tmp_path):
    import_frame(tmp_path, steps(["2024-01-16"]))
    import_frame(tmp_path, minutes("09:30", 3), "--tz", NEW_YORK)
    assert rows(stored(size="1m"))[0][0] == "2024-01-16T09:30:00-05:00"


def test_a_heading_may_abbreviate_the_instruments_own_zone(tmp_path):
    import_frame(tmp_path, minutes("09:30", 3).rename_axis("Time (EST)"), symbol="NQ")
    assert rows(stored("NQ"))[0][0] == "2024-01-16T09:30:00-05:00"


def test_one_whole_session_shows_closing_stamps(tmp_path):
    with pytest.raises(BarbError, match="fit --stamp close"):
        import_frame(tmp_path, minutes("09:35", 78, "5min"), symbol="NQ")


def test_no_zone_is_passed_off_as_the_one_when_many_fit(tmp_path):
    with pytest.raises(BarbError, match="among other zones: pass the one"):
        import_frame(tmp_path, minutes("15:30", 78, "5min"), symbol="NQ")


@pytest.mark.parametrize(
    ("flags", "first"), [(["--tz", "UTC"], "09:00"), (["--stamp", "close"], "13:59")]
)
def test_replace_moves_bars_that_were_stored_at_the_wrong_times(tmp_path, flags, first):
    other_day = steps(pd.date_range("2024-01-12 10:00", periods=3, freq="min"))
    import_frame(tmp_path, pd.concat([other_day, minutes("14:00", 30)]), symbol="NQ")
    report = import_frame(tmp_path, minutes("14:00", 30), *flags, "--replace", symbol="NQ")
    assert "30 stored bars moved" in report
    assert rows(stored("NQ")) == rows(
        pd.concat([other_day, minutes(first, 30)]).tz_localize(NEW_YORK)
    )


def test_the_same_bars_at_other_times_are_warned_of(tmp_path):
    import_frame(tmp_path, minutes("14:00", 30), symbol="NQ")
    report = import_frame(tmp_path, minutes("14:00", 30), "--tz", "UTC", symbol="NQ")
    assert "30 stored bars repeat the new ones at other times" in report
    assert len(stored("NQ")) == 60


@pytest.mark.parametrize(
    "names",
    [("NQ MAR24.Last.txt", "NQ JUN24.Last.txt"), ("CME_NQH2024, 1D.csv", "CME_NQM2024, 1D.csv")],
)
def test_contracts_named_anywhere_in_file_names(tmp_path, names):
    days = pd.date_range("2024-03-11", periods=3)
    steps(days, 100, [90, 10, 10]).to_csv(tmp_path / names[0])
    steps(days, 300, [10, 90, 90]).to_csv(tmp_path / names[1])
    report = run("import", *(tmp_path / name for name in names), "--symbol", "NQ")
    assert "NQH4 to NQM4 for 2024-03-13, gap +200.00" in report
