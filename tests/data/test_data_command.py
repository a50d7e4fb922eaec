import pandas as pd
import pytest
from click.testing import CliRunner

from barb.cli.data import data
from barb.errors import BarbError
from tests.data.samples import demo_bars, import_frame, import_text, rows, run, steps, stored

DAYS = steps(pd.bdate_range("2024-03-07", periods=2))


def barb_data(*words):
    return CliRunner().invoke(data, [str(word) for word in words], catch_exceptions=False)


def test_import_list_and_remove(tmp_path):
    DAYS.to_csv(tmp_path / "days.csv")
    imported = barb_data("import", tmp_path / "days.csv", "--symbol", "nq")
    assert imported.stdout.startswith("Imported 2 daily bars as NQ.\n")
    assert imported.stderr == ""
    assert barb_data("list").stdout.splitlines() == [
        "Symbol  Size        Bars  From        To          Profile  Source",
        "NQ      daily          2  2024-03-07  2024-03-08  futures  days.csv",
        "DEMO    1m     1,037,790  2022-01-03  2024-12-31  futures  synthetic",
    ]
    assert barb_data("remove", "nq").stdout.startswith("Removed NQ.")
    assert "NQ" not in barb_data("list").stdout


def test_removed_bars_come_back(tmp_path):
    import_frame(tmp_path, DAYS)
    report = run("remove", "x")
    assert "`barb data remove X --undo`" in report
    assert "`barb data remove X --purge`" in report
    assert run("remove", "x", "--undo") == "X is back."
    assert rows(stored()) == rows(DAYS)


def test_bringing_bars_back_keeps_those_stored_since(tmp_path):
    import_frame(tmp_path, DAYS)
    run("remove", "X")
    import_frame(tmp_path, DAYS + 50)
    assert "are kept in" in run("remove", "X", "--undo")
    assert rows(stored()) == rows(DAYS)
    run("remove", "X", "--undo")
    assert rows(stored()) == rows(DAYS + 50)


def test_purging_deletes_only_that_symbols_removed_bars(tmp_path, home):
    for symbol in "XXY":
        import_frame(tmp_path, DAYS, symbol=symbol)
        run("remove", symbol)
    import_frame(tmp_path, DAYS)
    assert "for good" in run("remove", "X", "--purge")
    left = {path.parent.relative_to(home).as_posix() for path in home.rglob("*.parquet")}
    assert left == {"bars/X", "bars/.removed/Y/1"}
    for flag in ("--undo", "--purge"):
        with pytest.raises(BarbError, match="No removed bars of X are kept"):
            run("remove", "X", flag)
    assert rows(stored()) == rows(DAYS)


def test_list_goes_on_past_a_damaged_symbol(tmp_path, home):
    for symbol in "AB":
        import_frame(tmp_path, DAYS, symbol=symbol)
    (home / "bars/A/manifest.json").write_text("{")
    listed = barb_data("list").stdout
    assert "B       daily" in listed
    assert "A are damaged" in listed


def test_export_has_offsets_or_dates_and_empty_unknowns(tmp_path):
    times = ["2024-03-08 16:58", "2024-03-08 16:59", "2024-03-10 18:00"]
    import_frame(tmp_path, steps(times, volume=[1, None, 2.5]), symbol="NQ")
    import_frame(tmp_path, DAYS, symbol="NQ")
    finest = barb_data("export", "NQ")
    assert finest.stdout.splitlines() == [
        "time,open,high,low,close,volume",
        "2024-03-08T16:58:00-05:00,100,101.5,99.75,100.75,1",
        "2024-03-08T16:59:00-05:00,101,102.5,100.75,101.75,",
        "2024-03-10T18:00:00-04:00,102,103.5,101.75,102.75,2.5",
    ]
    assert "--interval" in finest.stderr
    daily = barb_data("export", "NQ", "--interval", "1d").stdout
    assert daily.splitlines()[1] == "2024-03-07,100,101.5,99.75,100.75,10"
    with pytest.raises(BarbError, match="NQ has 1m and daily bars, but no 1h bars"):
        barb_data("export", "NQ", "--interval", "1h")


def test_an_export_imports_as_the_same_bars(tmp_path):
    import_frame(tmp_path, demo_bars("2024-03-08", "2024-03-12"), symbol="NQ")
    import_text(tmp_path, barb_data("export", "NQ").stdout, symbol="MNQ")
    assert rows(stored("MNQ")) == rows(stored("NQ"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "import or fetch"),
        (["list"], "import or fetch"),
        (["remove", "NQ", "--undo", "--purge"], "not both"),
        (["import", "a.csv", "--symbol"], "--symbol"),
        (["import", "a.csv", "--symbol", "X", "--stamp", "end"], "'end' is not one of"),
        (["fetch", "AAPL", "--interval", "2m"], "'2m' is not one of"),
    ],
)
def test_the_app_gets_usage_errors_as_messages(words, message):
    with pytest.raises(BarbError, match=message):
        run(*words)


def test_the_app_gets_help_as_text(capsys):
    assert "--date-order" in run("import", "--help")
    assert capsys.readouterr().out == ""
