"""Sizes, costs, marks and returns, against cases worked by hand."""

# A case reads best on one line.
# ruff: noqa: E501

import math
import statistics

import pytest

from barb.backtest import Strategy, run_backtest
from barb.errors import FieldError
from barb.market import Market
from barb.market.instruments import find_instrument
from barb.market.market import History
from barb.settings import Settings
from tests.bars import SESSIONS, candles, market_of, minutes

EACH_DAY = {"entry": "true", "direction": "long", "exit_bars": 1}
HOLD = {"entry": "true", "direction": "long"}


def on(symbol, text, profile=None):
    return Market.from_frame(candles(text), find_instrument(symbol, Settings(), profile))


def sizes(result):
    return [trade.quantity for trade in result.trades]


def test_a_percent_position_compounds_in_whole_shares():
    # 1,000 buys 10 at 100 and grows to 1,200, which buys 17 at 70 and falls to 1,030.
    bars = candles("100/120/100/120 70/70/60/60 100")
    result = run_backtest(bars, EACH_DAY | {"position": "100%"}, capital=1000)
    assert (sizes(result), result.metrics.total_pnl_money) == ([10, 17, 10], 30)


@pytest.mark.parametrize(
    ("rules", "leverage"),
    [
        (EACH_DAY, 90 * 20 / 800),  # the second trade, after a loss of 200
        (EACH_DAY | {"direction": "short"}, 100 * 20 / 1000),
        (HOLD | {"add": [{"entry_limit": 95}]}, 2 * 95 * 20 / 1000),
        (HOLD | {"entry": "false"}, None),
    ],
)
def test_leverage_is_the_most_that_a_trade_was_worth_over_equity(rules, leverage):
    bars = candles("100/100/90/90 90/95/90/95")
    metrics = run_backtest(bars, rules, capital=1000, point_value=20).metrics
    assert metrics.max_leverage == leverage


def test_a_position_in_money_does_not_compound_and_goes_by_the_point_value():
    bars = candles("100/120/100/120 50")
    assert sizes(run_backtest(bars, EACH_DAY | {"position": "$1,050"}, point_value=2)) == [5, 10]


def test_a_position_is_bought_at_the_slipped_fill_before_commission():
    rules = EACH_DAY | {"position": 1010, "commission": 50}
    assert sizes(run_backtest(candles("100"), rules | {"slippage": 1})) == [10]
    assert sizes(run_backtest(candles("100"), rules | {"slippage": 2})) == [9]


def test_a_percent_risk_compounds():
    bars = candles("100/200/100/200 100/100/80/80 100")
    rules = EACH_DAY | {"risk_per_trade": "10%", "stop_loss": 5}
    assert sizes(run_backtest(bars, rules, capital=1000, point_value=2)) == [10, 30, 27]


@pytest.mark.parametrize(
    ("symbol", "text", "fields", "quantity", "money"),
    [
        ("BTCUSDT", "40000/44000/40000/44000", {"position": 1000}, 0.025, 100),
        ("BTCUSDT", "40000/44000/40000/44000", {"risk_per_trade": 100, "stop_loss": 500}, 0.2, 800),
        ("EURUSD", "1.25/1.26/1.25/1.26", {"position": 25_000}, 0.2, 200),
        ("EURUSD", "1.1/1.105/1.1/1.105", {"commission": 4}, 1, 496),
    ],
)
def test_coins_and_lots_take_fractions(symbol, text, fields, quantity, money):
    [trade] = run_backtest(on(symbol, text), EACH_DAY | fields).trades
    assert (trade.quantity, trade.pnl_money) == pytest.approx((quantity, money))


@pytest.mark.parametrize(
    ("symbol", "point_value", "currency"),
    [("USDJPY", 100_000, "JPY"), ("EURGBP", 100_000, "£"), ("XAUUSD", None, "$")],
)
def test_only_a_currency_pair_has_a_lot_of_100000(symbol, point_value, currency):
    found = find_instrument(symbol, Settings(), "fx")
    assert (found.point_value, found.currency) == (point_value, currency)


@pytest.mark.parametrize(("direction", "pnl"), [("long", 100 - 3), ("short", -100 - 3)])
def test_a_percent_commission_is_of_each_fill(direction, pnl):
    rules = EACH_DAY | {"direction": direction, "commission": "1%", "contracts": 2}
    [trade] = run_backtest(candles("100/200/100/200"), rules, point_value=5).trades
    assert (trade.pnl, trade.pnl_money) == (pnl, pnl * 10)


@pytest.mark.parametrize("sign", [1, -1])
def test_percents_are_of_the_price_that_traded_before_a_roll_shifted_it(sign):
    market = market_of(candles("200 200"))
    bars = market.histories[0].bars
    shifted = History(bars, closed_gaps=((int(bars.time[1]), 100.0),))
    rules = EACH_DAY | {"position": 1000, "commission": "1%", "stop_loss": "5%"}
    rules["direction"] = "long" if sign > 0 else "short"
    result = run_backtest(Market(market.instrument, [shifted]), rules)
    assert [(t.quantity, t.pnl, t.stop) for t in result.trades] == [
        (10, -2, 100 - sign * 5),
        (5, -4, 200 - sign * 10),
    ]


def test_buy_and_hold_is_of_the_price_that_traded():
    market = market_of(candles("200 220"))
    bars = market.histories[0].bars
    shifted = History(bars, closed_gaps=((int(bars.time[1]), 100.0),))
    result = run_backtest(Market(market.instrument, [shifted]), HOLD, capital=1000)
    assert result.metrics.benchmark_return_pct == pytest.approx(20)


def test_trade_as_takes_the_other_contracts_tick_and_point_value():
    euro = on("6E", "1.1/1.101/1.09/1.09")
    rules = EACH_DAY | {"stop_loss": 0.00012}
    [whole], [micro] = (run_backtest(euro, rules, trade_as=c).trades for c in (None, "m6e"))
    assert (whole.exit_price, whole.pnl_money) == (1.09985, -18.75)
    assert (micro.exit_price, micro.pnl_money) == (1.0998, -2.5)


@pytest.mark.parametrize(
    ("symbol", "profile", "advice"), [("NQ", None, "Use MNQ."), ("QQQ", "stock", "point_value")]
)
def test_a_contract_on_another_market_is_refused(symbol, profile, advice):
    with pytest.raises(
        FieldError, match=f"trade_as: 'MES' is not a contract on {symbol}.*{advice}"
    ):
        run_backtest(on(symbol, "1", profile), HOLD, trade_as="MES")


@pytest.mark.parametrize(
    "text", ["100/100/50/50 100 100", "100/100/40/100 100 100"], ids=["closed", "in the trade"]
)
def test_an_account_that_reaches_zero_stops_and_says_so(text):
    result = run_backtest(candles(text), EACH_DAY | {"contracts": 2}, capital=100)
    assert [(t.exit_price, t.exit_reason) for t in result.trades] == [(50, "wiped_out")]
    assert "wiped out on 2024-01-01" in result.warnings[0]
    assert len(run_backtest(candles(text), EACH_DAY | {"contracts": 2}, capital=121).trades) == 3


def test_a_position_too_small_for_one_contract_points_to_the_micro():
    result = run_backtest(on("NQ", "20000 20000"), EACH_DAY | {"position": "100%"}, capital=100_000)
    assert result.warnings == [
        "Skipped 2 signals: one contract is worth more than position. Try trade_as MNQ."
    ]


@pytest.mark.parametrize(
    ("terms", "why"),
    [
        ({"stop_loss": 9, "risk_per_trade": 5}, "one contract would risk more than risk_per_trade"),
        ({"stop_price": "prev(low, 50)"}, "stop_price was unknown"),
    ],
)
def test_an_entry_that_is_skipped_on_every_bar_is_counted_in_days(terms, why):
    bars = minutes("100 100 100 100", "100 100 100")
    result = run_backtest(bars, {"entry": "true", "direction": "long"} | terms, timeframe="1m")
    assert f"Skipped signals on 2 days: {why}." in result.warnings


def test_a_part_that_rounds_to_nothing_is_noted():
    rules = EACH_DAY | {"contracts": 1, "scale_out": [{"percent": 50, "take_profit": 5}]}
    assert "In 2 of 2 trades a part" in run_backtest(candles("100 100"), rules).warnings[0]


def test_a_strategy_that_never_gets_the_position_points_to_scale_out():
    halves = [EACH_DAY | {"take_profit": 5}, EACH_DAY | {"take_profit": 10}]
    assert run_backtest(candles("100 100"), halves).warnings[0] == (
        "Strategy 2 never traded, since another always had the position; alone it makes 2 trades. "
        "To leave one trade in parts, use scale_out."
    )
    never_fills = [halves[0], EACH_DAY | {"entry_stop": 150}]
    assert not any("never traded" in n for n in run_backtest(candles("100 100"), never_fills).notes)


def test_commission_without_a_point_value_says_how_to_set_one():
    assert run_backtest(on("X", "1 1"), HOLD | {"commission": 4}).warnings == [
        "The point value is unknown, so 1 was used, and commission counts as points. "
        "Set point_value under [instruments.X] in the settings."
    ]


def test_a_held_trade_is_marked_each_day():
    result = run_backtest(candles("100 50 110"), HOLD, point_value=1)
    metrics = result.metrics
    assert (metrics.worst_day_money, metrics.marked_drawdown, metrics.max_drawdown) == (-50, 50, 0)
    assert list(result.marks.points) == [0, -50, 10]


def test_marks_carry_half_the_commission_from_the_entry_and_follow_the_parts():
    rules = HOLD | {
        "contracts": 4,
        "commission": 2,
        "scale_out": [{"percent": 25, "take_profit": 10}],
    }
    result = run_backtest(candles("100 100/110/100/105 90"), rules, point_value=1)
    assert list(result.marks.money) == [-4, -4 + 10 - 1 + 3 * 5, -8 + 10 - 3 * 10]
    assert list(result.marks.points) == [-1, 5, -7]


def test_costs_are_the_commission_and_the_slippage_of_both_fills():
    rules = HOLD | {"contracts": 3, "commission": 4, "slippage": 0.5}
    equity = run_backtest(candles("100 110"), rules, point_value=10).ledger.money
    assert (equity.costs, equity.total) == (3 * (4 + 2 * 0.5 * 10), 300 - 42)


def test_the_worst_and_best_of_an_entrys_bar_are_after_its_commission():
    rules = HOLD | {"commission": 4}
    equity = run_backtest(candles("100/108/95/101 101"), rules, point_value=1).ledger.money
    assert (equity.by_bar.low[0], equity.by_bar.high[0]) == (-5 - 2, 8 - 2)


def test_a_day_traders_marked_drawdown_is_that_of_its_trades():
    day = "100/110/100/110 100/100/70/70 100/125/100/125"
    metrics = run_backtest(minutes(day, day), EACH_DAY, SESSIONS, timeframe="1m").metrics
    assert metrics.marked_drawdown == metrics.max_drawdown == 30


def test_money_follows_the_sizes():
    # +5 on 10 contracts, then -10 on 1.
    big = EACH_DAY | {"entry": "dayofweek() == 0", "contracts": 10}
    metrics = run_backtest(candles("100/105/100/105 100/100/90/90"), [big, EACH_DAY]).metrics
    assert (metrics.total_pnl, metrics.profit_factor) == (-5, 0.5)
    assert (metrics.total_pnl_money, metrics.profit_factor_money) == (40, 5)
    assert (metrics.avg_win_money, metrics.avg_loss_money, metrics.expectancy_money) == (
        50,
        -10,
        20,
    )


def test_the_drawdown_in_money_follows_the_sizes():
    rules = EACH_DAY | {"stop_loss": "10%", "risk_per_trade": 100}
    metrics = run_backtest(candles("100/101/100/101 200/200/190/190"), rules, point_value=1).metrics
    assert (metrics.max_drawdown_money, metrics.marked_drawdown_money) == (50, 50)


def test_the_open_drawdown_knows_that_a_part_has_left():
    # Two are up 10 at a close, one leaves at +20, and the other falls to -10: from 20 to 10.
    rules = HOLD | {"contracts": 2, "scale_out": [{"percent": 50, "take_profit": 20}]}
    bars = candles("100/110/100/110 110/120/110/110 110/110/90/110")
    assert run_backtest(bars, rules, point_value=1).metrics.open_drawdown_money == 30 - 10


def test_the_percent_figures():
    # Ten shares are held for the first three days of five: equity 1,000, 1,200, 900, 1,100, 1,100.
    bars = candles("100 120 90/110/90/110 80 150").assign(close=[100, 120, 90, 80, 150])
    bars.iloc[3] = [110, 110, 80, 80, 100]
    rules = {"entry": "dayofweek() == 0", "direction": "long", "exit_when": "dayofweek() == 3"}
    metrics = run_backtest(bars, rules | {"position": "100%"}, capital=1000).metrics
    returns = [0, 0.2, -0.25, 2 / 9, 0]
    assert (metrics.return_pct, metrics.max_drawdown_pct) == pytest.approx((10, 25))
    assert metrics.cagr_pct == pytest.approx(100 * (1.1 ** (365.25 / 4) - 1))
    annual = statistics.mean(returns) * math.sqrt(252)
    assert metrics.sharpe == pytest.approx(annual / statistics.stdev(returns))
    assert metrics.sortino == pytest.approx(annual / math.sqrt(0.25**2 / 5))
    assert metrics.exposure_pct == pytest.approx(60)
    assert metrics.benchmark_return_pct == pytest.approx(50)
    assert metrics.benchmark_max_drawdown_pct == pytest.approx(100 / 3)
    assert metrics.benchmark_cagr_pct == pytest.approx(100 * (1.5 ** (365.25 / 4) - 1))


def test_a_market_that_never_shuts_has_365_days():
    text = "100 101 103 102 105 104 108"
    every_day, weekdays = (
        run_backtest(candles(text, freq=freq), HOLD, capital=1000).metrics.sharpe for freq in "DB"
    )
    assert every_day / weekdays == pytest.approx(math.sqrt(365 / 252))


def test_an_entry_at_the_close_is_exposed_from_the_next_bar():
    rules = {"entry": "dayofweek() == 0", "direction": "long", "entry_at": "close", "exit_bars": 1}
    assert run_backtest(candles("1 1 1 1"), rules).metrics.exposure_pct == 25


def test_without_capital_there_are_no_percent_figures():
    metrics = run_backtest(candles("100 110"), HOLD).metrics
    assert {metrics.return_pct, metrics.sharpe, metrics.benchmark_return_pct} == {None}


def test_groups_take_several_keys_and_the_trades_own():
    sides = [
        EACH_DAY | {"entry": "dayofweek() < 2", "stop_loss": 5},
        EACH_DAY | {"direction": "short"},
    ]
    bars = candles("100/103/100/103 100/100/90/90 100/102/100/102")
    groups = run_backtest(bars, sides, group_by=["direction", "exit_reason"], point_value=2).groups
    assert [(group.label, group.pnl, group.pnl_money) for group in groups] == [
        ("long · stop", -5, -10),
        ("long · timeout", 3, 6),
        ("short · timeout", -2, -4),
    ]


@pytest.mark.parametrize(
    ("written", "read"),
    [("$1.24", 1.24), (" 1,250.50 ", 1250.5), ("2k", 2000), ("€3", 3), ("0.05 %", "0.05%")],
)
def test_money_is_read_as_traders_write_it(written, read):
    assert Strategy.parse(HOLD | {"commission": written}).commission == read


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"contracts": 0.3}, "strategy.contracts", "use trade_as"),
        ({"commission": "1,24"}, "strategy.commission", "Can't read '1,24' as money"),
        ({"commission": -1}, "strategy.commission", "without a sign"),
        ({"commission": "nan"}, "strategy.commission", "without a sign"),
        ({"slippage": "1 pip"}, "strategy.slippage", "points of price"),
        ({"slippage": "1 tick"}, "strategy.slippage", "tick is unknown"),
        ({"stop_loss": "$200"}, "strategy.stop_loss", "use risk_per_trade"),
        ({"position": "50%"}, "strategy.position", "needs capital"),
        ({"position": 0}, "strategy.position", "above 0"),
        ({"position": 100, "contracts": 1}, "strategy.contracts", "not both"),
        ({"risk_per_trade": "1%", "stop_loss": 1}, "strategy.risk_per_trade", "needs capital"),
        ({"risk_per_trade": "101%", "stop_loss": 1}, "strategy.risk_per_trade", "over 100%"),
        ({"exit_at": "close"}, "strategy.exit_at", "use exit_bars 1"),
        ({"trailing_mode": "rolling"}, "strategy.trailing_mode", "needs a trailing_stop"),
        ({"scale_out": [{"percent": 50}]}, "strategy.scale_out.0.take_profit", "either"),
        ({"scale_out": [{"percent": 60, "take_profit": 1}] * 2}, "strategy.scale_out", "120%"),
        ({"scale_out": [{"percent": 9, "take_profit": 1}] * 5}, "strategy.scale_out", "4"),
        ({"scale_out": [{"percent": 9, "take_profit": "1R"}]}, "strategy.scale_out.0.take_profit", "a stop"),
        ({"scale_out": [{"percent": 9, "exit_target": "next(high)"}]}, "strategy.scale_out.0.exit_target", "future"),
        ({"capital": 0}, "capital", "above 0"),
        ({"daily_loss_limit": "2%"}, "daily_loss_limit", "an amount of money"),
        ({"daily_loss_limit": -500}, "daily_loss_limit", "without a sign"),
    ],
)  # fmt: skip
def test_refusals_name_the_field_and_the_repair(fields, field, message):
    account = {name: fields[name] for name in ("capital", "daily_loss_limit") if name in fields}
    with pytest.raises(FieldError) as refusal:
        run_backtest(candles("1 2"), HOLD | ({} if account else fields), **account)
    assert list(refusal.value.fields) == [field]
    assert message in str(refusal.value)
