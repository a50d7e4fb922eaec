import json

import numpy as np
import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.ledger.trades import trades_of
from barb.settings import Settings, settings_path
from barb.studies.contrast import clearest_contrast
from barb.tools import tool_definitions
from harness.scripted_api import Call, Reply
from tests.cli.running import barb

# A long from 100 in the first minute, which leaves at 108 in the last.
CANDLES = [(100, 103, 96, 101), (101, 104, 98, 103), (103, 112, 102, 110), (110, 115, 107, 108)]
LONG = ("03-04 09:30:20 +2 100 4", "03-04 09:33:40 -2 108 4")
BOUNDS = ("mae_at_least", "mae_at_most", "mfe_at_least", "mfe_at_most")


def scalps(day, *points, account="A", second=10):
    """One trade each ten minutes from 10:00."""
    for n, gain in enumerate(points):
        yield f"{day} 10:{n}0:{second} +1 100 0 {account}"
        yield f"{day} 10:{n}1:{second} -1 {100 + gain} 0 {account}"


def test_a_review_needs_no_bars(trader):
    trader.fills(*scalps("03-04", 5, -20), *scalps("03-05", 5))
    result = trader.tool()
    headline = "Lost $200 with no fees: 67% won, but losses average 4.0 times the wins."
    assert result.card.headline == headline
    days = next(block for block in result.card.blocks if block.type == "heatmap").rows
    assert [row["pnl"] for row in days] == [-300, 100, None, None, None]
    assert trader.trades("entry_time", "mae_at_most")[0] == ("2024-03-04T10:00:10-05:00", None)


@pytest.mark.parametrize(
    ("points", "headline"),
    [
        (
            [1, -30, 2, -10],
            "Lost $740 with no fees: 50% won, but losses average 13.3 times the wins.",
        ),
        ([-1, -1, 8], "Made $120 with no fees: 33% won, but wins average 8.0 times the losses."),
        (
            [9] * 3 + [-1] * 7,
            "Made $400 with no fees: 3 trades made $540, the other 7 lost $140.",
        ),
        ([-1, -2], "Lost $60 with no fees, in 2 trades."),
    ],
)
def test_the_headline_says_how_the_result_came(trader, points, headline):
    trader.fills(*scalps("03-04", *points[:5]), *scalps("03-05", *points[5:]))
    assert trader.tool().card.headline == headline


def test_trades_that_overlap_are_listed_by_entry_and_hide_no_drawdown(trader):
    trader.fills(*scalps("03-04", -5, -5))
    trader.fills("03-04 09:00:05 +1 100 0 B", "03-04 11:00:05 -1 150 0 B", name="b.csv")
    blocks = trader.tool().card.blocks
    figures = {item.label: (item.value, item.rank) for item in blocks[0].items}
    assert (figures["Closed DD"], "Max DD" in figures) == (("$200", "main"), False)
    listed = next(block for block in blocks if getattr(block, "title", "") == "trades")
    assert [row["pnl_money"] for row in listed.rows] == [1000, -100, -100]
    assert "Avg Win" not in trader.tool(account="A").summary


def test_fees_come_from_the_file_or_else_from_the_settings(trader):
    trader.fills("03-04 09:30:20 +2 100", "03-04 09:33:40 -2 108")
    assert "Warning: The file has no fees" in trader.tool().model_response
    settings_path().write_text("[instruments.NQ]\ncommission = 4.5\n")
    assert "$9.00 of the fees are your saved commission" in trader.tool().model_response
    trader.fills(*(row.replace("03-04", "03-05") for row in LONG))
    assert trader.trades("pnl_money") == [311, 312]


def test_a_symbol_takes_in_its_micro_and_a_choice_of_no_trades_is_refused(trader):
    trader.fills(*scalps("03-04", 5), symbol="MNQH4")
    trader.fills(*scalps("03-05", 2), name="es.csv", symbol="ESH4")
    assert trader.trades("pnl_money", symbol="NQ") == [10]
    for field, given in {"symbol": "CL", "where": "entry_size > 1"}.items():
        with pytest.raises(BarbError, match=rf"{field}: Of the 2 trades \(2024-03-04 to .*none"):
            trader.tool(**{field: given})


def test_bars_only_bound_how_far_a_trade_went(trader):
    trader.fills(*LONG)
    trader.bars(*CANDLES)
    assert trader.trades(*BOUNDS) == [(2 * 40, 4 * 40, 12 * 40, 15 * 40)]
    trader.bars(*(np.array(CANDLES) + 200))  # another contract's
    assert trader.trades(*BOUNDS, "bars") == [(None,) * 5]


def test_real_excursions_lie_where_they_were_worked_out(trader, shared):
    expected = json.loads((shared / "trades/expected.json").read_text())
    known = {name: about["bars"] for name, about in expected.items() if "bars" in about}
    days = {trade["entry_utc"][:10] for each in known.values() for trade in each["trades"]}
    bars = pd.read_parquet(shared / "market/nq_1m_2023_2024.parquet")
    traded = bars["timestamp"].dt.tz_convert(None).dt.floor("D").isin(pd.to_datetime([*days]))
    bars[traded].to_parquet(trader.folder / "NQ.parquet")
    run_data_command(["import", str(trader.folder / "NQ.parquet")], Settings())
    report = trader.run("import", *(shared / "trades" / name for name in known))
    assert report.count("America/Chicago, found") == report.count("New_York, found") == 2
    right = sorted(tuple(t[k] for k in BOUNDS) for each in known.values() for t in each["trades"])
    # Its exits share a second. Their ids put the worst price last, and the file's order does not.
    right[right.index((634, 705.5, 140, 140))] = (625, 705.5, 140, 140)
    assert sorted(row for row in trader.trades(*BOUNDS) if None not in row) == sorted(right)


def test_the_accounts_values_are_of_its_closed_trades(trader):
    trader.fills(
        *scalps("03-04", -1, -2, 7),
        *scalps("03-05", 1),
        *scalps("03-04", 3, account="B", second=40),
    )
    for where, kept in {
        "losses_today >= 2": [140],
        "trades_today == 0": [-20, 60, 20],
        "day_pnl == -20 and last_pnl == -20": [-40],
        "equity == 80 and dayofweek() == 'Tue'": [20],
        "time() >= '10:10' and account == 1 and direction == 'long'": [-40, 140],
    }.items():
        assert trader.trades("pnl_money", where=where) == kept
    groups = trader.tool(group_by=["symbol", "losses_today"]).details()["groups"]
    assert [(g["label"], g["pnl_money"]) for g in groups] == [
        ("NQ · 0", 60),
        ("NQ · 1", -40),
        ("NQ · 2", 140),
    ]


def test_the_market_is_read_as_it_was_known_at_the_entry(trader):
    trader.fills(
        "03-04 09:32:20 +1 104",
        "03-04 09:33:40 -1 108",
        "03-04 08:00:05 +1 99",
        "03-04 08:01:05 -1 99",
    )
    trader.bars(*CANDLES)
    found = trader.tool(group_by=["close", "open", "high - low + size"], timeframe="1m").details()
    assert [group["label"] for group in found["groups"]] == ["103.0 · 103.0 · 7", "unknown"]
    for text, problem in {"next(close) > 0": "future", "prev(day_pnl) > 0": "each trade"}.items():
        with pytest.raises(BarbError, match=problem):
            trader.tool(where=text, timeframe="1m")
    assert (
        "Warning: minutes_held isn't known at the entry"
        in trader.tool(where="minutes_held > 0").model_response
    )


def test_a_size_is_known_at_the_entry_and_in_money(trader):
    added = "03-04 11:00:00 +1 100 0 A", "03-04 11:02:00 +2 99 0 A", "03-04 11:09:00 -3 98 0 A"
    trader.fills(*scalps("03-04", 5), *added)
    trader.fills(*scalps("03-05", 1), name="micros.csv", symbol="MNQH4")
    assert "Warning: size counts what you added" in trader.tool(where="size > 1").model_response
    micros = trader.tool(where="entry_size == 1 and entry_value == 200").model_response
    assert "Made $2 " in micros
    assert "Warning" not in micros


def test_trades_chosen_with_hindsight_get_no_p_value(trader):
    found = trader.tool("stress_backtest", trades=True, where="minutes_held < 5")
    assert found.details()["p_value"] is None
    assert "chosen with hindsight" in found.card.headline


def test_a_copied_trade_is_money_twice_and_evidence_once(trader):
    trader.fills(*scalps("03-04", 5, -2), *scalps("03-04", 5, account="B", second=12))
    assert trader.tool().details()["metrics"]["total_pnl_money"] == 160
    assert trader.trades("pnl_money", account="b") == [100]
    assert trader.tool("stress_backtest", trades=True).details()["metrics"]["total_trades"] == 2


async def test_no_account_is_named_to_the_model(trader, api, chat):
    trader.fills(
        *scalps("03-04", 5, account="APEX123"), "03-05 10:00:05 +1 9 0 APEX123", name="APEX123.csv"
    )
    rules = {"target": 3000, "drawdown": 2000, "trails": "close"}
    for tool, given in {
        "review_trades": {"group_by": "account"},
        "stress_backtest": {"trades": True},
        "challenge_backtest": {"trades": True, "rules": rules},
    }.items():
        assert "APEX" not in json.dumps(await chat.run(tool, given | {"account": "APEX123"}))
    api.script(Reply(Call("review_trades", {"account": "2"})), Reply("There is one."))
    await chat.ask()
    sent = json.dumps(api.requests)
    assert "Account 1: NQ" in sent
    assert "Choose one of 1." in sent
    assert "APEX" not in sent


def test_a_difference_comes_with_its_interval_and_the_splits_tried():
    pnl, days = np.array([10.0, 12, 8, 11, 9, 0, 2, -2, 1, -1]), np.arange(10)
    groups = {"true": np.arange(5), "false": np.arange(5, 10)}
    # The standard error is 1, and Student's t with 4 degrees of freedom is 2.776.
    assert clearest_contrast(pnl, days, groups)[1:] == pytest.approx((10, 7.224, 12.776), abs=0.01)
    assert clearest_contrast(pnl, days, groups, 5).low == pytest.approx(10 - 4.604, abs=0.03)
    assert clearest_contrast(pnl, days // 2, groups) is None


def test_noise_is_seldom_taken_for_a_lesson():
    chance, days = np.random.default_rng(1), np.arange(200) // 4
    lessons = 0
    for _ in range(200):
        pnl = chance.exponential(size=200) + chance.normal(size=50)[days]
        groups = {str(n): np.flatnonzero(days % 5 == n) for n in range(5)}
        lessons += clearest_contrast(pnl, days, groups).stands_out
    assert lessons <= 10


def test_demo_has_a_journal_whose_splits_and_variants_are_counted(trader, capsys):
    first = trader.tool(group_by="gap > 0")
    assert "Warning: These trades are synthetic" in first.model_response
    second = trader.tool(tried=first.tried, group_by="event('FOMC')", what_if={"stop_loss": 20})
    assert second.details()["splits_tried"] == 2
    stress = trader.tool("stress_backtest", second.tried, trades=True).details()
    assert (stress["variants_tried"], stress["p_value"] > 0.05) == (2, True)
    rules = "--target", "1000", "--drawdown", "1000", "--trails", "close"
    challenge = barb(capsys, "challenge", "--trades", *rules, "--json")
    assert 0 < json.loads(challenge.out)["chance_pct"] < 100


def test_a_challenge_has_seven_days_a_week_if_any_market_trades_on_them(trader):
    rules = {"target": 10, "drawdown": 500, "trails": "close", "min_days": 6, "max_days": 7}
    trader.fills(*scalps("03-04", 5), symbol="AAPL")
    with pytest.raises(BarbError, match="needs 6 trading days, and this allows 5"):
        trader.tool("challenge_backtest", trades=True, rules=rules)
    trader.fills(*scalps("03-09", 5), name="saturday.csv", symbol="BTC-USD")
    assert (
        trader.tool("challenge_backtest", trades=True, rules=rules).details()["chance_pct"] is None
    )


OTHER_EXITS = [
    ({"stop_loss": 2}, 98, "stop", "09:31:29"),
    ({"stop_loss": 3}, 108, "closed", "09:33:40"),  # the first bar's low may have come before
    ({"stop_loss": 5, "take_profit": "2R"}, 110, "target", "09:32:29"),
    ({"take_profit": 14}, 108, "closed", "09:33:40"),  # or the last one's high after
    ({"take_profit": 14, "exits": "replace"}, 114, "target", "09:33:29"),
    ({"take_profit": 1}, 101, "target", "09:30:59"),
    ({"flat_at": "09:32"}, 103, "timeout", "09:31:59"),
    ({"flat_at": "09:31"}, 101, "timeout", "09:30:59"),
    ({"trailing_stop": 3, "exits": "replace"}, 109, "trailing_stop", "09:33:29"),
    ({"exit_when": "abs(close - 100) > 2"}, 103, "expression", "09:32:00"),
    ({"exit_when": "abs(open - 100) > 5"}, 110, "expression", "09:33:00"),
    ({"exit_when": "abs(close - entry_price) > 2"}, 103, "expression", "09:32:00"),
]


@pytest.mark.parametrize("side", [1, -1])
def test_what_if_other_exits(trader, side):
    def mirrored(price):
        return 100 + side * (price - 100)

    trader.fills(
        f"03-04 09:30:20 {2 * side:+} 100 4", f"03-04 09:33:40 {-2 * side:+} {mirrored(108)} 4"
    )
    trader.bars(*(mirrored(np.array(CANDLES))[:, [0, 1, 2, 3] if side > 0 else [0, 2, 1, 3]]))
    for what_if, price, reason, left in OTHER_EXITS:
        [trade] = trades_of(trader.ledger(what_if=what_if))
        found = trade.pnl_money, trade.exit_reason, str(trade.exit_time.time())
        assert found == (40 * (price - 100) - 8, reason, left), what_if


@pytest.mark.parametrize("stop", ["entry_price - low", "low - 100"])
def test_what_if_keeps_a_trade_whose_stop_would_be_past_its_entry(trader, stop):
    trader.fills(*LONG)
    trader.bars((102, 102, 100, 100), *CANDLES, start="2024-03-04 09:29")
    result = trader.tool(what_if={"stop_loss": stop})
    assert [trade["pnl_money"] for trade in result.details()["trades"]] == [312]
    assert "Warning: Kept as traded: 1 trade whose new stop" in result.model_response


def test_what_if_with_flat_at_reaches_a_trade_of_a_days_first_bar(trader):
    trader.fills("03-04 18:00:20 +2 100 4", "03-04 18:03:40 -2 108 4")
    trader.bars((100, 100, 100, 100), *CANDLES, start="2024-03-04 17:59")
    assert trader.trades("pnl_money", what_if={"stop_loss": 2, "flat_at": "15:00"}) == [-88]


def test_what_the_bars_cant_settle_is_priced(trader):
    trader.fills(*LONG)
    trader.bars(*CANDLES)
    told = trader.tool(what_if={"stop_loss": 3}).model_response
    assert "Warning: In 1 trade, the bars can't tell if the stop was hit" in told
    assert "Your +$312 would have been between -$128 and +$312." in told
    both = trader.tool(what_if={"stop_loss": 3, "take_profit": 14}).card.headline
    assert both == "Your +$312 would have been between -$128 and +$552."


def test_what_if_says_when_an_exit_comes_before_an_add(trader):
    trader.fills("03-04 09:30:20 +1 100 0", "03-04 09:32:20 +2 104 0", "03-04 09:33:40 -3 108 0")
    trader.bars(*CANDLES)
    told = trader.tool(what_if={"stop_loss": 2}).model_response
    assert "Total P&L -$40 " in told
    assert "The size is smaller in 1 trade" in told


def test_what_if_keeps_entries_that_come_to_overlap(trader):
    trader.fills(
        "03-04 09:30:20 +1 100 0",
        "03-04 09:30:40 -1 101 0",
        "03-04 09:31:20 +3 102 0",
        "03-04 09:31:40 -3 101 0",
    )
    trader.bars(*CANDLES)
    assert trader.trades("pnl_money", what_if={"take_profit": 10, "exits": "replace"}) == [200, 600]


def test_what_if_on_several_symbols_of_which_one_has_no_bars(trader):
    trader.fills(*LONG)
    early, late = (
        ("03-04 09:00:05 +1 50 0", "03-04 09:01:05 -1 51 0"),
        scalps("03-04", 7, account=""),
    )
    trader.fills(*early, *late, name="ym.csv", symbol="YMH4")
    trader.bars(*CANDLES)
    stopped = trader.tool(what_if={"stop_loss": 2})
    assert [trade["pnl_money"] for trade in stopped.details()["trades"]] == [5, -88, 35]
    assert "Warning: Kept as traded: 2 trades" in stopped.model_response
    assert trader.trades("pnl_money", what_if={"flat_at": "09:32"}) == [5, 112]


def test_flat_at_may_drop_every_trade_of_one_market(trader):
    trader.fills(*LONG)
    trader.fills("03-04 09:32:10 +1 104 0", "03-04 09:33:10 -1 108 0", name="m.csv", symbol="MNQH4")
    trader.bars(*CANDLES)
    assert trader.trades("symbol", "pnl_money", what_if={"flat_at": "09:32"}) == [("NQ", 112)]


def test_what_if_a_daily_rule(trader):
    trader.fills(*scalps("03-04", -1, 9, -1, 5, 5), *scalps("03-05", 2))
    result = trader.tool(what_if={"quit_when": "losses_today >= 2"})
    assert result.card.headline.startswith("Your +$380 would have been +$180; too few days")
    curves = [(row["equity"], row["actual"]) for row in result.card.blocks[1].data]
    assert curves == [
        (0, 0),
        (-20, -20),
        (160, 160),
        (140, 140),
        (140, 240),
        (140, 340),
        (180, 380),
    ]


def test_the_tool_is_short_for_the_model():
    [tool] = (each for each in tool_definitions() if each["name"] == "review_trades")
    assert len(json.dumps(tool)) < 2_500


def test_claude_is_told_how_long_and_how_large_trades_were_held(trader):
    trader.fills(
        *("03-04 10:00:00 +1 100 0", "03-04 10:02:00 -1 101 0"),
        *("03-04 11:00:00 +1 100 0", "03-04 11:30:00 -1 90 0"),
        *("03-04 12:00:00 +4 100 0", "03-04 12:10:00 -4 95 0"),
    )
    told = trader.tool(group_by="last_pnl < 0").summary
    held = "Median minutes {0}, Mean minutes {0}, Mean size {1}, Mean value ${2}".format
    assert f"Winners: {held(2.0, 1.0, '2,000')} | Losers: {held(20.0, 2.5, '5,000')}" in told
    assert f"true: {held(10.0, 4.0, '8,000')}" in told
