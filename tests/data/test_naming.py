"""An import without --symbol."""

import pytest

from barb.data.importing.symbols import symbols_in_name
from tests.cli.running import barb

ROWS = ["2024-01-02,10,12,9,11", "2024-01-03,11,13,10,12"]


@pytest.mark.parametrize(
    ("name", "symbols"),
    [
        ("AAPL.csv", "AAPL"),
        ("AAPL_1d_2024.csv.gz", "AAPL"),
        ("CME_MINI_NQ1!, 5.csv", "NQ"),
        ("MNQ 03-24.Last.txt", "MNQ"),
        ("esh24_intraday.csv", "ES"),
        ("DAT_ASCII_EURUSD_M1_2023.csv", "EURUSD"),
        ("BTCUSDT-5m-2024-12.csv", "BTCUSDT"),
        ("my_spy_daily.csv", "SPY"),  # as it is stored already
        ("NQ_vs_ES.csv", "ES NQ"),
        *((name, "") for name in ("data.csv", "DATA.CSV", "datos_es.csv", "BRK-B.csv", "demo.csv")),
    ],
)
def test_only_a_plain_name_gives_a_symbol(name, symbols):
    assert sorted(symbols_in_name(name, ["SPY", "DEMO"])) == symbols.split()


@pytest.mark.parametrize(
    ("name", "column", "said"),
    [
        ("AAPL.csv", [], "The symbol AAPL is from the file's name"),
        ("AAPL.csv", ["MSFT", "MSFT"], "The symbol MSFT is from the file's symbol column"),
        ("x.csv", ["NQ.v.0", "NQ.v.0"], "bars as NQ."),
        ("x.csv", ["MSFT", "IBM"], "bars of 'IBM, MSFT'. Pass one of them as --symbol"),
        ("x.csv", [], "x.csv: It doesn't say what its bars are of"),
    ],
)
def test_the_column_outranks_the_name_and_the_report_says_which(
    capsys, tmp_path, name, column, said
):
    lines = ["date,open,high,low,close", *ROWS]
    lines = map(",".join, zip(lines, ["symbol", *column], strict=True)) if column else lines
    (tmp_path / name).write_text("\n".join(lines))
    assert said in "".join(barb(capsys, "data", "import", str(tmp_path / name))[1:])


def test_files_of_several_symbols_are_not_put_under_one(capsys, tmp_path):
    for name in ("AAPL.csv", "MSFT.csv"):
        (tmp_path / name).write_text("\n".join(["date,open,high,low,close", *ROWS]))
    refused = barb(capsys, "data", "import", str(tmp_path / "*.csv")).err
    assert "hold 'AAPL, MSFT'. Import one symbol's files at a time" in refused
