"""The forward record, from a shell. Expected results come from plain pandas."""

import numpy as np
import pandas as pd
import pytest

from barb.backtest import Strategy
from barb.data.commands import run_data_command
from barb.settings import Settings
from barb.tools.playbook import strategy_file
from barb.tools.strategies import BacktestRequest
from tests.bars import candles, jumpy_walk
from tests.playbook.conftest import BARS, DAY_TRADE
from tests.playbook.test_files import VERSION_1

BODY = BARS.close - BARS.open
DAY_TRADES = BODY[BODY.shift() < 0]


@pytest.mark.parametrize("period", [None, "2024-02:2024-05", ":2024-06", "last_month", "2024"])
def test_the_record_is_of_the_later_days_whatever_period_was_tested(trader, period):
    said = trader.saves("Dip", *DAY_TRADE, *(["--period", period] if period else []))
    assert "Its record starts after 2024-06-28" in said
    before = trader.looks("Dip")
    assert (before["since"]["total_trades"], before["since"]["total_pnl"]) == (0, 0)
    assert before["verdict"] == "too early"

    trader.imports(BARS["2024-07":])
    after = trader.looks("Dip")
    assert (after["symbol"], after["saved_through"]) == ("ACME", "2024-06-28")
    assert after["since"]["total_trades"] == len(DAY_TRADES["2024-07":])
    assert after["since"]["total_pnl"] == DAY_TRADES["2024-07":].sum()
    assert after["since"].keys() == before["since"].keys()
    assert "when saved" not in trader.card("Dip")  # its history is as it was


def test_on_real_nq_it_equals_a_backtest_of_july_to_december(newcomer, shared, tmp_path):
    bars = pd.read_parquet(shared / "market/nq_1m_2023_2024.parquet")
    first_half = bars.timestamp < "2024-07-01"  # with the Sunday evening that opens July

    def bring(part):
        part.to_parquet(path := tmp_path / "part.parquet")
        run_data_command(["import", str(path), "--symbol", "NQ"], Settings())

    strategies = {
        "Fade": ("short", "gap > 50", "--stop-loss", "20", "--exit-target", "prev(close)"),
        "Swing": (
            *("long", "rsi(close, 2) < 25", "--trailing-stop", "2 * atr(14)"),
            *("--capital", "200k", "--risk-per-trade", "2%", "--trade-as", "MNQ"),
        ),
    }
    bring(bars[first_half])
    for name, words in strategies.items():
        newcomer.saves(name, *words)
    bring(bars[~first_half])
    for name, words in strategies.items():
        direct = newcomer.json("backtest", *words, "--period", "2024-07:2024-12")["metrics"]
        assert direct["total_trades"] > 3
        assert newcomer.looks(name)["since"] == direct


@pytest.mark.parametrize(("drift", "verdict"), [(0, "inside"), (-2, "below"), (2, "above")])
def test_the_verdict_holds_the_result_against_its_history(trader, drift, verdict):
    trader.saves("Daily", "long", "true", "--exit-bars", "1")
    later = BARS["2024-07":"2024-08"].assign(close=lambda bars: bars.close + drift)
    trader.imports(later.assign(high=later.high + 2, low=later.low - 2))
    assert trader.looks("Daily")["verdict"] == verdict
    assert f"{verdict.capitalize()} its range: " in trader.card("Daily")


def test_few_trades_are_too_few_to_tell_on_either_side(trader):
    trader.saves("Dip")
    trader.saves("Rare", *DAY_TRADE, "--period", "2024-06")
    trader.imports(BARS["2024-07-01":"2024-07-12"])
    assert "Too early to tell: " in trader.card("Dip")
    trader.imports(BARS["2024-07-13":])
    rare = trader.looks("Rare")
    assert (rare["verdict"], rare["range"]) == ("no range", None)
    assert f"and it has {len(DAY_TRADES['2024-06':'2024-06'])}." in trader.card("Rare")


def test_a_trade_that_was_open_when_saved_is_in_the_state_but_not_the_record(trader):
    trader.saves("Hold", "long", "date() == '2024-06-27'", "--stop-loss", "90")
    trader.imports(BARS["2024-07":"2024-07"])
    seen, entry = trader.looks("Hold"), BARS.open["2024-06-27"]
    assert (seen["since"]["total_trades"], seen["state"]["status"]) == (0, "in_trade")
    assert seen["state"]["open_trade"]["stop"] == entry - 90
    assert "began before it was saved" in trader.card("Hold")


def test_a_day_that_has_begun_counts_as_seen(newcomer):
    days = pd.bdate_range("2024-06-03 09:30", periods=12, normalize=False)
    stamps = pd.DatetimeIndex(
        np.concatenate([pd.date_range(d, periods=13, freq="30min") for d in days])
    )
    bars = jumpy_walk(stamps, 1)
    newcomer.imports(bars[:"2024-06-13 11:00"])
    newcomer.at("2024-06-13 11:35")
    newcomer.saves("Noon", "long", "time() == '12:00'", "--timeframe", "30m", "--exit-bars", "1")
    assert "end partway through 2024-06-13" in newcomer.card("Noon")
    newcomer.imports(bars["2024-06-13 11:30":])
    seen = newcomer.looks("Noon")
    assert (seen["saved_through"], seen["since"]["total_trades"]) == ("2024-06-13", 3)


@pytest.mark.parametrize(
    ("time", "stale", "behind"),
    [
        ("2024-07-03 20:00", False, 0),
        ("2024-07-04 12:00", False, 0),  # a holiday
        ("2024-07-05 09:29", False, 0),
        ("2024-07-05 09:30", True, 0),
        ("2024-07-05 16:00", True, 1),
        ("2024-07-09 08:00", True, 2),
    ],
)
def test_a_signal_is_past_once_its_open_is(trader, time, stale, behind):
    trader.saves("Daily", "long", "close > 0", "--exit-bars", "1")
    trader.imports(BARS["2024-07-01":"2024-07-03"])
    trader.at(time)
    state = trader.looks("Daily")["state"]
    assert (state["status"], state["stale"], state["days_behind"]) == ("entering", stale, behind)
    signal = "It goes long at the next open (Fri 2024-07-05)."
    assert state["text"] == "As of 2024-07-03: " * stale + signal
    assert ("Warning: The bars end" in trader.card("Daily")) == stale


def test_it_says_when_a_symbol_that_it_reads_is_behind(trader):
    trader.imports(BARS[:"2024-06-26"], symbol="FEAR")
    trader.saves("Pair", "long", "of('FEAR', red)", "--exit-bars", "1")
    assert any("FEAR, whose bars end on 2024-06-26" in w for w in trader.looks("Pair")["warnings"])


def test_revised_bars_are_noticed(trader):
    trader.saves("Dip")
    trader.imports(jumpy_walk(BARS[:"2024-06"].index, 4, 200), "--replace")
    warning = trader.looks("Dip")["warnings"][0]
    tested = DAY_TRADES[:"2024-06"]
    assert f"was {len(tested)} trades for {tested.sum():+g} points when saved" in warning


def test_the_points_of_a_revised_history_are_not_taken_for_a_sized_accounts_result(trader):
    trader.saves("Dip", *DAY_TRADE, "--capital", "50000", "--position", "50%")
    trader.imports(jumpy_walk(BARS[:"2024-06"].index, 4, 200), "--replace")
    told = f"for {DAY_TRADES[:'2024-06'].sum():+g} points at a size of 1 when saved"
    assert told in trader.looks("Dip")["warnings"][0]


def test_bars_that_are_gone_cost_only_their_own_strategy(trader):
    trader.imports(BARS, symbol="GONE")
    trader.saves("Lost", *DAY_TRADE, "--symbol", "GONE")
    trader.saves("Dip")
    trader.run("data", "remove", "GONE")
    ran = trader.run("playbook")
    assert (ran.code, "Lost: No bars are stored for GONE" in ran.err) == (1, True)
    assert "Dip · ACME" in ran.out
    trader.run("data", "remove", "ACME")
    trader.imports(BARS["2024-07":])
    assert "is now 0 trades" in trader.looks("Dip")["warnings"][0]


def test_each_version_of_the_rules_keeps_its_own_record(trader):
    trader.saves("Dip")
    trader.imports(BARS["2024-07":"2024-07"])
    trader.edits_request("Dip", entry="prev( red )")
    assert trader.looks("Dip")["saved_through"] == "2024-06-28"
    trader.edits_request("Dip", entry="prev(green)")
    seen = trader.looks("Dip")
    assert (seen["verdict"], seen["since"]["total_trades"]) == ("not started", 0)
    assert "Change them back, and the record after 2024-06-28 returns" in seen["warnings"][0]
    trader.run("playbook", "start", "Dip")
    assert "The rules changed, so the record started again" in trader.looks("Dip")["warnings"][0]
    trader.imports(BARS["2024-08":])
    after_green = BODY[BODY.shift() > 0]["2024-08":].sum()
    assert trader.looks("Dip")["since"]["total_pnl"] == after_green
    assert "after 2 variants" in trader.card("Dip")

    trader.edits_request("Dip", entry="prev(red)")
    assert trader.looks("Dip")["since"]["total_pnl"] == DAY_TRADES["2024-07":].sum()
    assert "These are earlier rules" in trader.card("Dip")
    said = trader.saves("Dip", "long", "prev(green)", "--exit-bars", "1", "--replace")
    assert "their record after 2024-07-31 is back" in said
    assert trader.looks("Dip")["since"]["total_pnl"] == after_green


def test_replacing_a_word_all_through_the_file_gives_the_new_rules_no_record(trader):
    trader.saves("Dip")
    trader.imports(BARS["2024-07":])
    trader.edits("Dip", "(red)", "(green)")
    assert trader.looks("Dip")["verdict"] == "not started"
    trader.edits("Dip", "(green)", "(red)")
    assert trader.looks("Dip")["since"]["total_pnl"] == DAY_TRADES["2024-07":].sum()


def test_a_record_outlives_a_changed_default_and_a_new_field(trader, monkeypatch):
    trader.saves("Plain")
    trader.saves("Spelled", *DAY_TRADE, "--slippage", "0.25")
    trader.edits_request("Spelled", entry="prev( red )")  # so that the texts can't be compared
    trader.imports(BARS["2024-07":])
    (trader.folder / "Old.json").write_text(VERSION_1)

    class LaterStrategy(Strategy):
        slippage: float = 0.25
        patience: int = 3

    class LaterRequest(BacktestRequest):
        strategy: LaterStrategy

    monkeypatch.setattr(strategy_file, "BacktestRequest", LaterRequest)
    later = DAY_TRADES["2024-07":]
    for name in ("Plain", "Spelled"):
        assert trader.looks(name)["since"]["total_pnl"] == later.sum() - 0.5 * len(later)
    assert trader.looks("Old")["saved_through"] == "2024-03-28"


def test_event_dates_that_rewrite_the_record_or_its_history_are_noticed(trader, tmp_path):
    def lists(*days):
        (tmp_path / "days.csv").write_text("\n".join(days))
        words = ["events", str(tmp_path / "days.csv"), "--name", "CALL"]
        run_data_command(words, Settings())

    lists("2024-01-10", "2024-04-10", "2024-07-10", "2024-10-10")
    trader.saves("Call", "long", "on_call", "--map", "on_call=event('call')", "--exit-bars", "1")
    trader.imports(BARS["2024-07":"2024-08"])
    lists("2024-11-12")  # no bar has reached it
    assert "changed" not in trader.card("Call")
    lists("2024-08-06")
    seen = trader.looks("Call")
    assert seen["since"]["total_pnl"] == BODY["2024-07-10"] + BODY["2024-08-06"]
    assert (
        "CALL list has changed on 1 date since this was saved, from 2024-08-06"
        in seen["warnings"][0]
    )
    lists("2024-02-06")
    assert "the CALL dates up to 2024-06-28 have changed" in trader.card("Call")
    assert "its record goes on" in trader.run("playbook", "start", "Call").out
    assert "changed" not in trader.card("Call")


def test_the_card_and_the_list_carry_the_warnings_of_a_backtest(trader):
    def warnings(period):
        card = trader.json("backtest", *words, "--period", period)["card"]
        notes = zip(card["notes"], card["note_kinds"], strict=True)
        found = [text for text, kind in notes if kind == "warning"]
        assert any(" becomes " in text for text in found)
        return found

    words = ("long", "true", "--stop-loss", "0.5", "--take-profit", "0.5")
    trader.saves("Tight", *words)
    tested = [f"In its history: {text}" for text in warnings(":2024-06")]
    assert set(tested) <= set(said := trader.looks("Tight")["warnings"])
    assert not any("made no profit" in text for text in said)  # the other way it gained
    trader.imports(BARS["2024-07":])
    since = [f"Since saved: {text}" for text in warnings("2024-07:")]
    listed, card = trader.looks("Tight")["warnings"], trader.card("Tight")
    assert set(since) <= set(listed)
    assert sum("high or low came first" in text for text in listed) == 1
    assert all(text in card for text in [*since, *tested])


def test_saving_over_a_name_needs_asking_and_restarts_only_for_new_rules(trader):
    trader.saves("Dip")
    trader.imports(BARS["2024-07":"2024-07"])
    refused = trader.run("backtest", *DAY_TRADE, "--save", "dip")
    assert (refused.code, refused.out) == (2, "")
    assert "already has 'Dip'" in refused.err
    assert "record goes on" in trader.saves("dip", "--saved", "Dip", "--title", "New", "--replace")
    assert trader.looks("Dip")["saved_through"] == "2024-06-28"
    said = trader.saves("Dip", "--saved", "Dip", "--stop-loss", "2", "--replace")
    assert "starts again after 2024-07-31" in said
    trader.saves("Child", "--saved", "Dip", "--stop-loss", "3")
    assert [trader.file(name)["versions"][-1]["variants_tried"] for name in ("Dip", "Child")] == [
        2,
        3,
    ]


def test_the_sum_is_in_one_currency_and_each_from_its_own_day(trader):
    trader.imports(BARS[:"2024-06"], symbol="NQ", profile="futures")
    trader.imports(BARS, symbol="USDJPY", profile="fx")
    trader.saves("Shares", *DAY_TRADE, "--contracts", "100")
    trader.saves("Yen", *DAY_TRADE, "--symbol", "USDJPY")
    trader.imports(BARS["2024-07":"2024-08"], symbol="NQ", profile="futures")
    trader.saves("Fade", "short", "prev(red)", "--exit-bars", "1", "--symbol", "NQ")
    trader.imports(BARS["2024-07":])
    trader.imports(BARS["2024-09":], symbol="NQ", profile="futures")
    total = 100 * DAY_TRADES["2024-07":].sum() - 20 * DAY_TRADES["2024-09":].sum()
    printed = " ".join(trader.run("playbook").out.split())
    assert f"Together {'+' if total > 0 else '-'}${abs(total):,.0f} in 128 days" in printed
    assert "Yen is left out of the sum" in printed
    assert "Shares #2 -1.00 1.00" in printed
    assert "Shares and Yen correlate at 1.00" in printed


def test_a_scale_out_and_a_time_limit_are_part_of_the_state(newcomer):
    newcomer.imports(candles("100 100/103/99/102 102/104/101/103", "2024-06-24"))
    newcomer.at("2024-06-26 20:00")
    parts = ("--scale-out", "25%@2", "--scale-out", "25%@8")
    newcomer.saves(
        "Run", "long", "dayofweek() == 1", "--exit-bars", "5", "--stop-loss", "4", *parts
    )
    assert newcomer.looks("Run")["state"]["text"] == (
        "Long from 100 since 2024-06-25: stop 96, no target, a part at 108. "
        "Its time is up after 3 more closes."
    )
