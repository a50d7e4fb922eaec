"""Dirty rows, the report, and importing into a symbol that already has bars."""

import pandas as pd
import pytest

from barb.errors import BarbError, Cancelled
from barb.market.store import Store
from barb.market.timeframes import DAILY
from barb.settings import Settings
from tests.data.samples import (
    demo_bars,
    import_frame,
    import_text,
    notes,
    rows,
    run,
    snapshot,
    steps,
    stored,
)

DAYS = pd.bdate_range("2024-01-01", periods=30)


def test_the_report_accounts_for_every_row(tmp_path):
    lines = steps(DAYS).to_csv().splitlines()
    lines[2] = "2024-01-02,101,101.25,100.75,101.75,10"
    lines[3] = "2024-01-03,null,null,null,null,null"
    lines[4] = "2024-01-04,103,#REF!,102.75,103.75,10"
    lines[6] = "2024-01-08,105,106.5,104.75,105.75,"
    lines[8] = "2024-01-10,0,0,0,0,0"
    lines[10] = "2024-02-31,109,110.5,108.75,109.75,10"
    lines[30:] = [lines[29], lines[30][:24]]
    assert import_text(tmp_path, "\n".join(lines), "--profile", "stock").splitlines() == [
        "Imported 25 daily bars as X.",
        "  Instrument  stock profile, America/New_York, RTH 09:30-16:00",
        "  Range       2024-01-01 to 2024-02-08",
        "  Prices      first 100, last 128.75",
        "  Holes       4 trading days without bars, at most 2 in a row (after 2024-01-02)",
        "  Volume      unknown for 1 bar",
        "  Dividends   none on record; `barb data fetch X` adds them",
        "  Times       dates, so no time zone applies",
        "  Duplicates  1 row dropped as exact repeats",
        "  Repaired    1 row with high and low widened to take in open and close "
        "(first: 2024-01-02)",
        "  Left out    1 row with an unreadable time (first: line 11, '2024-02-31')",
        "  Left out    1 row with an unreadable price (first: line 5, '#REF!')",
        "  Left out    1 row with too many or too few cells "
        "(first: line 32, '2024-02-09,129.0,130.5,1')",
        "  Left out    1 row lacking a price (first: line 4)",
        "  Left out    1 row with a price of 0 (first: 2024-01-10)",
    ]
    bars = rows(stored())
    assert bars[1] == ("2024-01-02T00:00:00", 101, 101.75, 100.75, 101.75, 10)
    assert bars[3] == ("2024-01-08T00:00:00", 105, 106.5, 104.75, 105.75, None)


def test_holes_inside_a_day_but_not_the_halt(tmp_path):
    bars = demo_bars("2024-01-07 18:00", "2024-01-12 17:00", "5min")
    bars = bars.drop(bars["2024-01-10 10:00":"2024-01-10 10:55"].index)
    report = import_frame(tmp_path, bars, symbol="NQ")
    assert "12 bars missing inside days, at most 12 in a row (after 2024-01-10 09:55)" in report


def test_many_unreadable_rows_mean_a_misread(tmp_path):
    text = steps(DAYS).to_csv().replace("9.0,", "9.O,").replace("8.0,", "8.O,")
    with pytest.raises(BarbError, match=r"6 with an unreadable price \(first: line 10, '108.O'\)"):
        import_text(tmp_path, text)


def test_negative_prices_are_real(tmp_path):
    import_frame(tmp_path, steps(DAYS[:4], start=-2))
    assert stored()["open"].tolist() == [-2, -1, 0, 1]


def test_a_split_in_the_file_is_told_of_on_cards(tmp_path):
    report = import_frame(tmp_path, pd.concat([steps(DAYS[:3], 400), steps(DAYS[3:6], 100)]))
    assert "402.75 to 100 on 2024-01-04" in report
    assert "402.75 to 100 on 2024-01-04" in notes()[0]
    assert notes(period=":2024-01-03") == []


def test_of_two_versions_of_a_bar_the_fuller_is_kept(tmp_path):
    bars = steps(DAYS)
    report = import_frame(tmp_path, pd.concat([bars, bars[-1:].assign(close=129, volume=4)]))
    assert "1 row with other values for the same time" in report
    assert rows(stored()) == rows(bars)


def test_overlapping_files_merge_by_time(tmp_path):
    bars = steps(DAYS)
    import_frame(tmp_path, bars[10:20])
    import_frame(tmp_path, bars[15:])
    assert "30 (10 more than before)" in import_frame(tmp_path, bars[:12])
    assert rows(stored()) == rows(bars)


def test_the_same_file_twice_changes_nothing(tmp_path, home):
    import_frame(tmp_path, steps(DAYS))
    before = snapshot(home)
    assert "none new" in import_frame(tmp_path, steps(DAYS), name="copy.csv")
    assert snapshot(home) == before


def test_missing_volume_is_unknown_until_a_file_gives_it(tmp_path):
    bars = steps(DAYS[:3])
    assert "unknown" in import_frame(tmp_path, bars.drop(columns="volume"))
    assert stored()["volume"].isna().all()
    import_frame(tmp_path, bars)
    import_frame(tmp_path, bars.drop(columns="volume"))
    assert stored()["volume"].tolist() == [10, 10, 10]


def test_disagreeing_bars_need_replace(tmp_path, home):
    import_frame(tmp_path, steps(DAYS[:5]))
    before, other = snapshot(home), steps(DAYS[[1, 3]], start=110)
    with pytest.raises(BarbError, match=r"2 bars .*2024-01-02, open 110 against 101.*--replace"):
        import_frame(tmp_path, other)
    assert snapshot(home) == before
    assert "2 stored bars outside the new span kept" in import_frame(tmp_path, other, "--replace")
    assert stored()["open"].tolist() == [100, 110, 111, 104]


def test_bars_on_another_grid_disagree_too(tmp_path):
    import_frame(tmp_path, steps(pd.date_range("2024-01-02 09:00", periods=5, freq="h")))
    with pytest.raises(BarbError, match="opens between two stored bars"):
        import_frame(tmp_path, steps(pd.date_range("2024-01-02 09:30", periods=5, freq="h")))


def test_a_last_bar_exported_while_forming_is_completed(tmp_path):
    bars = steps(DAYS[:5])
    import_frame(tmp_path, pd.concat([bars[:2], bars[2:3].assign(high=102, close=102, volume=3)]))
    import_frame(tmp_path, bars)
    assert rows(stored()) == rows(bars)


def test_daily_and_minute_bars_live_side_by_side(tmp_path):
    import_frame(tmp_path, steps(DAYS), symbol="NQ")
    import_frame(tmp_path, demo_bars("2024-01-10 09:30", "2024-01-10 16:00"), symbol="NQ")
    market = Store(Settings()).load("NQ")
    assert "daily bars from 1m" in market.view(DAILY, period="2024-01-10").describe()
    assert market.view(DAILY).describe() == "NQ, daily bars, 2024-01-01 to 2024-02-09."


def test_one_bad_file_among_several_stores_nothing(tmp_path):
    steps(DAYS).to_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text("nothing here")
    with pytest.raises(BarbError, match=r"^b\.csv"):
        run("import", tmp_path / "a.csv", tmp_path / "b.csv", "--symbol", "X")
    assert Store(Settings()).symbols() == ["DEMO"]


def test_progress_advances_and_can_cancel(tmp_path):
    def cancel_late(done, total):
        seen.append(done / total)
        if done / total > 0.8:
            raise Cancelled

    seen = []
    steps(DAYS).to_csv(tmp_path / "a.csv")
    with pytest.raises(Cancelled):
        run("import", tmp_path / "a.csv", "--symbol", "X", progress=cancel_late)
    assert seen == sorted(seen)
    assert len(set(seen)) > 2
    assert Store(Settings()).symbols() == ["DEMO"]
