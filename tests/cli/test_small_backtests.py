"""From a few made-up bars in a file to the trades, through the commands."""

import json
import shlex
from pathlib import Path

import pytest

from tests.cli.running import barb

TRAIL = """long "date() == '2024-01-08'" --trailing-stop 10%"""


@pytest.fixture
def backtest(capsys):
    def run(file, symbol, command):
        path = Path(__file__).with_name("files") / f"{file}.csv"
        assert barb(capsys, "data", "import", str(path), "--symbol", symbol).code == 0
        return json.loads(
            barb(capsys, *shlex.split(f"backtest {command} --symbol {symbol} --json")).out
        )

    return run


def test_flat_at_takes_the_last_close_by_that_time(backtest):
    [trade] = backtest("flat_at_30m", "NQ", "long true --flat-at 15:45 --period 2024-01-08")[
        "trades"
    ]
    assert (trade["exit_price"], trade["pnl"]) == (100, 0)


def test_a_rolling_percent_trail_follows_the_peak(backtest):
    [trade] = backtest("percent_trail", "X", f"{TRAIL} --trailing-mode rolling")["trades"]
    assert (trade["exit_price"], trade["exit_date"]) == (135, "2024-01-11")


def test_a_fixed_percent_trail_says_so(backtest):
    result = backtest("percent_trail", "X", TRAIL)
    assert result["trades"][0]["exit_price"] == 140
    assert any("fixed at entry" in note for note in result["notes"])


def test_a_currency_pair_pays_commission_on_a_lot(backtest):
    result = backtest("eurusd_commission", "EURUSD", "long true --exit-bars 1 --commission 4")
    assert [trade["pnl_money"] for trade in result["trades"]] == pytest.approx([496, 496])


def test_flat_prices_have_no_money_flow(backtest):
    assert backtest("flat_prices", "X", "long 'mfi(5) < 20' --exit-bars 1")["trades"] == []
