import pandas as pd
import pytest

from barb.errors import BarbError
from barb.market.bars import day_date
from barb.market.store import Store
from barb.settings import Settings
from tests.data.samples import history, import_frame, notes, rows, run, snapshot, steps, stored

DAYS = pd.bdate_range("2024-03-11", periods=5)


def contract(name, start, volumes, days=DAYS):
    return steps(days[: len(volumes)], start, volumes).assign(symbol=name)


def chain():
    """June leads from Tuesday and September from Thursday; March's revival comes too late."""
    return pd.concat(
        [
            contract("NQH4", 100, [90, 40, 99, 5]),
            contract("NQM4", 110, [10, 60, 80, 30, 70]),
            contract("NQU4", 125, [1, 1, 1, 50, 20]),
            contract("NQH4-NQM4", -10, [500] * 4),
            contract("NQ:BF H4-M4-U4", 3, [900]),
        ]
    ).sort_index()


def roll_days(**settings):
    return [str(day_date(day)) for day in history("NQ", **settings).roll_days]


def test_each_day_goes_to_the_leader_of_the_day_before_and_never_back(tmp_path):
    report = import_frame(tmp_path, chain(), symbol="NQ")
    assert "NQH4 to NQM4 for 2024-03-13, gap +10.00" in report
    assert "NQM4 to NQU4 for 2024-03-15, gap +15.00" in report
    assert "5 rows of spreads" in report
    assert stored("NQ", adjust_rolls=False)["open"].tolist() == [100, 101, 112, 113, 129]
    assert roll_days() == ["2024-03-13", "2024-03-15"]


def test_earlier_prices_are_shifted_on_reading(tmp_path):
    import_frame(tmp_path, chain(), symbol="NQ")
    assert rows(stored("NQ"))[0] == ("2024-03-11T00:00:00", 125, 126.5, 124.75, 125.75, 90)
    assert stored("NQ")["open"].tolist() == [125, 126, 127, 128, 129]
    adjusted, raw = history("NQ"), history("NQ", adjust_rolls=False)
    assert (len(adjusted.closed_gaps), raw.closed_gaps) == (2, ())
    assert not notes("NQ")
    assert "not adjusted at 2 contract rolls" in notes("NQ", adjust_rolls=False)[0]
    assert Store(Settings()).revision("NQ") != Store(Settings(adjust_rolls=False)).revision("NQ")


def test_the_gap_is_from_the_last_shared_bar_and_the_roll_at_the_evening_open(tmp_path):
    times = ["2024-03-11 16:57", "2024-03-11 16:58", "2024-03-11 16:59", "2024-03-11 18:00"]
    times = pd.DatetimeIndex([*times, "2024-03-12 16:59", "2024-03-12 18:00"])
    old = contract("NQH4", 100, [9, 9, 9, 1, 1, 1], times)
    new = contract("NQM4", 200, [1, 1, 5, 5, 5], times.delete(2))
    import_frame(tmp_path, pd.concat([old, new]), symbol="NQ")
    assert stored("NQ", adjust_rolls=False)["open"].tolist() == [100, 101, 102, 103, 104, 204]
    assert stored("NQ")["open"].tolist() == [199, 200, 201, 202, 203, 204]
    assert roll_days() == ["2024-03-13"]


def test_importing_day_by_day_gives_the_same_series(tmp_path):
    for day in DAYS[[0, 1, 4, 3, 2]]:
        import_frame(tmp_path, chain().loc[[day]], symbol="NQ")
    assert stored("NQ")["open"].tolist() == [125, 126, 127, 128, 129]
    assert roll_days() == ["2024-03-13", "2024-03-15"]


def test_the_same_contracts_twice_change_nothing(tmp_path, home):
    import_frame(tmp_path, chain(), symbol="NQ")
    before = snapshot(home)
    import_frame(tmp_path, chain(), symbol="NQ")
    assert snapshot(home) == before


def test_files_named_after_their_contracts_are_stitched(tmp_path):
    for name, code in {"NQ 03-24.Last.txt": "NQH4", "nqm24_daily.csv": "NQM4"}.items():
        chain()[chain()["symbol"] == code].drop(columns="symbol").to_csv(tmp_path / name)
    run("import", tmp_path / "nqm24_daily.csv", tmp_path / "NQ 03-24.Last.txt", "--symbol", "NQ")
    assert stored("NQ")["open"].tolist() == [110, 111, 112, 113, 114]


@pytest.mark.parametrize("name", ["NQ_M1.csv", "NQ_H4.csv", "NQ M30.csv"])
def test_a_bar_size_in_a_files_name_is_no_contract(tmp_path, name):
    import_frame(tmp_path, steps(pd.date_range("2020", "2026", freq="MS")), symbol="NQ", name=name)
    assert history("NQ").roll_days is None


def test_contracts_of_another_future_are_warned_of(tmp_path):
    assert "says that these are bars of 'NQ'" in import_frame(tmp_path, chain(), symbol="ES")


def test_one_digit_years_cross_a_decade_in_order(tmp_path):
    days = pd.bdate_range("2019-12-11", periods=3)
    both = [contract("NQH0", 110, [1, 9, 9], days), contract("NQZ9", 100, [9, 1, 1], days)]
    assert "NQZ9 to NQH0 for 2019-12-13" in import_frame(tmp_path, pd.concat(both), symbol="NQ")


def test_a_contract_that_expires_in_the_lead_still_rolls(tmp_path):
    both = pd.concat([contract("NQH4", 100, [9, 9]), contract("NQM4", 110, [1, 1, 1])])
    import_frame(tmp_path, both, symbol="NQ")
    assert stored("NQ")["open"].tolist() == [110, 111, 112]


def test_a_stray_saturday_trade_does_not_roll(tmp_path):
    days = pd.bdate_range("2024-03-07", periods=4)
    stray = contract("NQZ4", 130, [1, 1], pd.DatetimeIndex(["2024-03-09", "2024-03-12"]))
    import_frame(tmp_path, pd.concat([contract("NQH4", 100, [900] * 4, days), stray]), symbol="NQ")
    assert stored("NQ")["open"].tolist() == [100, 101, 102, 103]


def test_between_contracts_that_never_share_a_bar_the_jump_is_the_gap(tmp_path):
    both = pd.concat([contract("NQH4", 100, [9, 9]), contract("NQM4", 110, [9, 9], DAYS[2:])])
    assert "gap +8.25, estimated, as they share no bar" in import_frame(tmp_path, both, symbol="NQ")
    assert stored("NQ")["open"].tolist() == [108.25, 109.25, 110, 111]  # from a close of 101.75
    assert roll_days() == ["2024-03-13"]
    assert "1 contract roll is estimated" in notes("NQ")[0]


def test_over_a_weekend_they_take_the_gap_of_the_roll_before(tmp_path):
    monday = pd.bdate_range("2024-03-18", periods=1)
    import_frame(tmp_path, pd.concat([chain(), contract("NQZ4", 120, [9], monday)]), symbol="NQ")
    assert [gap for _, gap in history("NQ").closed_gaps] == [10, 15, 15]


@pytest.mark.parametrize(("root", "symbol"), [("NQ", "MNQ"), ("MNQ", "NQ")])
def test_a_contracts_files_keep_their_names_under_its_other_size(tmp_path, root, symbol):
    files = [tmp_path / f"{root}H24.csv", tmp_path / f"{root} 06-24.Last.txt"]
    for file, code in zip(files, ("NQH4", "NQM4"), strict=True):
        chain()[chain()["symbol"] == code].drop(columns="symbol").to_csv(file)
    run("import", *files, "--symbol", symbol)
    assert stored(symbol)["open"].tolist() == [110, 111, 112, 113, 114]


@pytest.mark.parametrize("order", [1, -1])
def test_a_stitched_series_is_not_mixed_with_another_source(tmp_path, order):
    first, second = [chain(), steps(pd.bdate_range("2023-01-02", periods=5))][::order]
    import_frame(tmp_path, first, symbol="NQ")
    with pytest.raises(BarbError, match=r"stitched.*--replace"):
        import_frame(tmp_path, second, symbol="NQ")
    import_frame(tmp_path, second, "--replace", symbol="NQ")
    assert set(stored("NQ").index) == set(second.index)
    assert (history("NQ").roll_days is None) == (order == 1)


def test_micro_contracts_are_not_stitched_to_full_ones(tmp_path):
    import_frame(tmp_path, chain(), symbol="NQ")
    with pytest.raises(BarbError, match="MNQ and NQ can't make one series"):
        import_frame(tmp_path, contract("MNQM4", 110, [5, 5]), symbol="NQ")
