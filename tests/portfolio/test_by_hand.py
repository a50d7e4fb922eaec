"""Small portfolios, with every figure worked by hand."""

import pandas as pd
import pytest

from barb.errors import BarbError
from barb.ledger.metrics import account_figures
from barb.market import Market
from barb.market.instruments import BUILT_IN
from barb.tools import run_tool
from barb.tools.playbook import now
from tests import bars
from tests.portfolio.funds import context_of, fund, portfolio, sessions, stock


def candles(text, start="2024-02-05", freq="B"):
    return bars.candles(text, start, freq)


def worth(frames, **request):
    return pytest.approx(list(portfolio(frames, **{"capital": 1000} | request).ledger.worth))


def said(run, kind):
    return " ".join(note.text for note in run.ledger.notes if note.kind == kind)


RISES = candles("10 20/40/20/40 40/80/40/80")
FLAT = candles("10 10 10")
ONCE = {"rebalance": "false", "trade_at": "close"}


def test_the_first_trade_follows_the_first_row():
    assert worth({"A": RISES}, weight=0.5) == [1500, 2250]
    assert worth({"A": RISES}, weight=0.5, trade_at="close") == [1000, 2500, 3750]
    assert worth({"A": RISES}, weight="50%", period="2024-02-06:") == [1500]


def test_a_condition_or_a_change_lets_the_weights_drift():
    assert worth({"A": RISES}, weight=0.5, **ONCE) == [1000, 2500, 4500]
    assert worth({"A": RISES}, weight=0.5, **ONCE | {"rebalance": "on_change"}) == [
        1000,
        2500,
        4500,
    ]
    changing = {"weight": "if(close > 30, 1, 0.5)", "rebalance": "on_change", "trade_at": "close"}
    assert worth({"A": RISES}, **changing) == [1000, 2500, 5000]


def test_commission_is_paid_from_the_account_and_borrows_nothing():
    switch = {"A": "if(dayofweek == 0, 1, 0)", "B": "if(dayofweek == 0, 0, 1)"}
    bought = 1000 / 1.01
    found = worth({"A": FLAT, "B": FLAT}, weight=switch, commission="1%", trade_at="close")
    assert found == [bought, bought * 0.99 / 1.01, bought * 0.99 / 1.01]


@pytest.mark.parametrize(("weight", "cash"), [(0.25, 750), (2, -1000)])
@pytest.mark.parametrize("rate", ["5%", "close / 2"])
def test_cash_earns_and_debt_costs_by_the_calendar_day(weight, cash, rate):
    over_a_weekend = {"A": candles("10 10", "2024-02-09")}
    interest = cash * (1.05 ** (3 / 365.25) - 1)
    assert worth(over_a_weekend, weight=weight, cash_yield=rate, **ONCE) == [1000, 1000 + interest]


@pytest.mark.parametrize(("weight", "last"), [(1, 2000), (-0.5, 500)])
def test_a_dividend_is_reinvested_on_the_ex_date_and_a_short_pays_it(weight, last):
    paying = candles("10 8 16").assign(dividend=[0, 2, 0])
    assert worth({"A": paying}, weight=weight, **ONCE) == [1000, 1000, last]


def test_a_future_takes_no_cash():
    future = Market.from_frame(candles("100 101"), BUILT_IN["ES"])
    run = portfolio({"ES": future}, weight=2, capital=10_000, cash_yield=5, **ONCE)
    assert run.ledger.quantity == pytest.approx([2 * 10_000 / (100 * 50)])
    assert run.ledger.worth[-1] == pytest.approx(200 + 10_000 * 1.05 ** (1 / 365.25))


def test_a_late_symbol_waits_and_one_that_ends_is_sold():
    frames = {"A": candles("1 1 1 1 1"), "B": candles("5 10 20", "2024-02-07")}
    frames["C"] = candles("10 20")
    run = portfolio(frames, weight={"B": 0.5, "C": 0.5}, capital=1000, trade_at="close")
    assert list(run.ledger.worth) == [1000, 1500, 1500, 2250, 3375]
    assert "for B on 2024-02-07, so 40% of the rebalances leave a share" in said(run, "warning")
    ranked = portfolio(frames, symbols=["A", "B"], weight="if(place(close) == 1, 1, 0)")
    assert "start late for B on 2024-02-07" in said(ranked, "finding")
    assert "end for C on 2024-02-06" in said(run, "warning")
    assert [holding.target for holding in run.holdings] == [0.5, 0]
    early = portfolio(frames, weight={"B": 0.5, "C": 0.5}, period=":2024-02-06")
    assert "no bars of B, which is never held" in said(early, "warning")


@pytest.mark.parametrize(
    "weight", ["A=60%, b = if(green, 0.2, 0.4)", {"A": "60%,b=if(green, 0.2, 0.4)"}]
)
def test_a_mix_may_be_written_in_one_text(weight):
    result = run_tool("run_portfolio", {"weight": weight}, context_of({"A": FLAT, "B": FLAT}))
    assert "A 60.0%, 60.0% | B 40.0%, 40.0%" in result.summary


def test_the_fills_tell_a_reinvested_dividend_from_a_trade():
    paying = candles("10 10 8").assign(dividend=[0, 0, 2])
    request = {"weight": 1, "capital": 0, "deposit": 80}
    fills = run_tool("run_portfolio", request, context_of({"A": paying})).all_rows()
    assert list(fills["kind"]) == ["trade", "dividend", "trade"]
    assert list(fills["quantity"]) == pytest.approx([8, 2, 10])


def test_a_percent_is_rounded_only_once():
    falls = context_of({"A": candles("1000 1000 752.52")})
    result = run_tool("run_portfolio", {"weight": 1}, falls)
    (figures, curve, *_), [year] = result.card.blocks, result.details()["years"]
    assert "24.7%" in [item.value for item in figures.items]
    assert curve.data[-1]["drawdown"] == year["portfolio"] == -24.748


def test_a_weight_that_is_still_warming_up_is_said():
    frames = {"A": candles("1 1 1 1 1"), "B": candles("1 2 3 4 5")}
    run = portfolio(frames, weight={"A": 0.5, "B": "if(close > sma(close, 3), 0.5, 0)"})
    assert "warm-up, which ends for B on 2024-02-07" in said(run, "finding")


def test_holding_what_may_be_an_index_is_warned_of():
    quoted = FLAT.assign(volume=0.0)
    frames = {"A": FLAT, "INDEX": quoted, "MUTUAL": quoted.assign(dividend=[0, 0.1, 0])}
    run = portfolio(frames, symbols=list(frames), weight=0.3)
    assert "no volume for INDEX. No one can hold an index" in said(run, "warning")


@pytest.mark.parametrize(("field", "percent"), [("commission", 0.1), ("cash_yield", 4)])
def test_a_rate_that_looks_like_a_fraction_is_warned_of(field, percent):
    meant, slip = (portfolio({"A": FLAT}, weight=1, **{field: n}) for n in (percent, percent / 100))
    assert f"For {percent}%, write {percent}." in said(slip, "warning")
    assert said(meant, "warning") == ""


def test_saving_is_drawn_beside_what_was_paid_in():
    request = {"weight": 1, "capital": 50, "deposit": 100}
    curve = run_tool("run_portfolio", request, context_of({"A": RISES})).card.blocks[1]
    assert [(row["paid_in"], row["equity"]) for row in curve.data] == [(150, 300), (250, 800)]


def test_a_symbol_that_is_shut_for_the_day_is_not_sold_for_it():
    coin = stock("COIN", candles("10 10 10 10", "2024-02-09", "D"), "crypto")
    frames = {"A": candles("20 40", "2024-02-09"), "COIN": coin}
    run = portfolio(frames, symbols="A, COIN", weight="2 - place(close)", period=":2024-02-12")
    assert [len(position) for position in run.ledger.positions] == [1, 0]


def test_a_tie_goes_to_the_first_listed_and_unknown_takes_no_place():
    frames = {"A": candles("10 10"), "B": candles("20 20"), "C": candles("20 20")}
    run = portfolio(frames, symbols=list("ABC"), weight="place(1 / (close - 10)) / 10")
    assert [holding.target for holding in run.holdings] == [0, 0.1, 0.2]


@pytest.mark.parametrize("rule", ["(3 - place(close)) / 4", "(3 - place(close)) / 4 + 0 * close"])
def test_a_rule_of_places_alone_gives_what_one_that_also_reads_the_bars_does(rule):
    frames = {
        "A": candles("10 30 10"),
        "B": candles("20 20 20"),
        "C": candles("40 5", "2024-02-06"),
    }
    weights = portfolio(frames, symbols=list("ABC"), weight=rule).schedule.weights
    assert weights.tolist() == [[0.25, 0.5, 0], [0.25, 0, 0.5], [0.25, 0.5, 0]]


def test_a_rule_that_all_symbols_share_is_checked_against_the_bars_of_each():
    frames = {"A": RISES.assign(volume=5.0), "B": RISES.assign(volume=0.0)}
    run = portfolio(frames, symbols="A B", weight="if(obv >= 0, 0.5, 0)")
    assert "B's bars have no volume" in said(run, "warning")
    assert "A's bars" not in said(run, "warning")


def test_it_starts_with_its_benchmark_once_a_weight_is_known():
    run = portfolio({"A": RISES}, weight="sign(change(close))", capital=1000, trade_at="close")
    assert list(run.ledger.worth) == list(run.ledger.benchmark.worth) == [1000, 2000]


def test_withdrawals_stop_when_the_money_runs_out():
    run = portfolio({"A": candles("10 10 10 10 20")}, weight=1, capital=1000, deposit=-400)
    figures = account_figures(run.ledger)
    assert (list(run.ledger.worth), figures["withdrawn"]) == ([600, 200, 0, 0], 1000)
    assert (figures["return_pct"], figures["max_drawdown_pct"]) == (0, 0)
    assert "sold on 2024-02-08, when the money ran out" in said(run, "warning")


def test_an_account_that_is_wiped_out_trades_no_more():
    run = portfolio({"A": candles("10 6 12")}, weight=3, capital=1000, trade_at="close")
    assert list(run.ledger.worth) == [1000, -200, -200]
    assert "borrows up to 200%" in said(run, "warning")


def test_an_unfinished_month_is_not_traded_but_shows_what_is_due():
    days = sessions("2024-01-01", "2024-02-14")
    frames = {"A": fund(days, 1)}
    request = {"weight": "month / 10", "timeframe": "monthly", "trade_at": "close"}
    [holding] = portfolio(frames, **request).holdings
    assert (holding.target, holding.next) == (0.1, 0.2)
    [holding] = portfolio(frames, **request, period=":2024-02-07").holdings
    assert holding.next == 0.1  # the rest of February lies after the period


def test_the_benchmark_gets_the_same_deposits():
    run = portfolio({"A": RISES, "B": FLAT}, weight={"B": 1}, deposit=100)
    assert (list(run.ledger.worth), list(run.ledger.benchmark.worth)) == ([100, 200], [200, 600])


def test_a_chat_symbol_without_these_days_is_no_benchmark():
    frames = {"OLD": candles("1 2", "2020-02-03"), "A": RISES}
    assert "so the benchmark is A" in said(portfolio(frames, weight={"A": 1}), "assumption")
    with pytest.raises(BarbError, match="benchmark: OLD has bars only from 2020-02-03"):
        portfolio(frames, weight={"A": 1}, benchmark="old")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"weight": {"A": 0.5, "EU": 0.5}}, r"one currency, but these trade A in \$ and EU in €"),
        ({"weight": {"A": 60}}, "For 60%, write 0.6"),
        ({"weight": "place(next(close))"}, "weight: .* looks into the future"),
        ({"weight": "of('EU', place(close))"}, "outside on and of"),
        ({"weight": {"A": "close > 1"}}, r"weight.A: .*if\(c, 1, 0\)"),
        ({"weight": {"A": 1, "a": 1}}, "each symbol once"),
        ({"weight": 1, "timeframe": "5m"}, "timeframe: .* daily or longer"),
        ({"weight": 1, "timeframe": "monthly"}, "period: Nothing can be traded"),
        ({"weight": 1, "capital": 0}, "capital: .* or a deposit"),
        ({"weight": 1, "commission": "$1"}, "commission"),
        ({"weight": 1, "rebalance": "monthly"}, "rebalance: .*timeframe"),
    ],
)
def test_refusals(request_, message):
    with pytest.raises(BarbError, match=message):
        portfolio({"A": FLAT, "EU": stock("EU", FLAT, currency="€")}, **request_)


def test_a_foreign_stock_whose_currency_nobody_set_gets_a_warning():
    frames = {"A": FLAT, "JP": stock("JP", FLAT, timezone="Asia/Tokyo", sessions={})}
    run = portfolio(frames, symbols="A JP", weight=0.5)
    assert "Prices of JP are taken to be dollars" in said(run, "warning")


def test_the_card():
    request = {"weight": {"A": "sign(close) / 2", "B": 0.25}, "capital": 1000, "trade_at": "close"}
    result = run_tool("run_portfolio", request, context_of({"A": RISES, "B": FLAT}))
    assert result.card.headline == "$1,000 became $3,750 (+275.0%); in A alone, $8,000 (+700.0%)."
    details = result.details()
    assert details["contributions"] == {"A": 2750}
    assert details["years"] == [{"year": "2024", "portfolio": 275, "benchmark": 700}]
    assert (
        "very close at which they fill: at the next open, +$2,750 becomes +$1,250"
        in result.card.notes[0]
    )
    assert "A 50.0%, 50.0% | B 25.0%, 25.0% | Cash 25.0%, 25.0%" in result.summary
    assert list(result.all_rows().iloc[0]) == [pd.Timestamp("2024-02-05"), "A", "trade", 50, 10, 0]


def test_the_card_of_a_saver_who_holds_only_the_benchmark():
    request = {"weight": 1, "deposit": 100, "period": ":2024-02-06", "trade_at": "close"}
    card = run_tool("run_portfolio", request, context_of({"A": RISES})).card
    assert card.headline == "$200 paid in became $500."
    assert card.blocks[2].title == "Weights at the end, set on 2024-02-06"


def test_the_headline_says_when_the_money_ran_out():
    request = {"weight": 3, "capital": 1000, "trade_at": "close"}
    card = run_tool("run_portfolio", request, context_of({"A": candles("10 6 12")})).card
    assert card.headline == (
        "The money ran out on 2024-02-06, leaving -$200; in A alone, it ended at $1,200."
    )


def test_the_card_ends_where_the_withdrawals_did():
    frames = {"A": candles("10 10 20 20 20 20 20 20"), "B": candles("10 10 10 10 10 10 10 10")}
    request = {"weight": {"B": 1}, "capital": 1000, "deposit": -400}
    card = run_tool("run_portfolio", request, context_of(frames)).card
    assert card.title == "100% B · 3 rebalances"
    assert card.headline == (
        "The money ran out on 2024-02-08, after $1,000 was taken out; "
        "in A alone, it lasted until 2024-02-09."
    )


def test_the_cash_beside_a_future_or_a_short_is_what_the_account_has():
    frames = {"A": FLAT, "B": FLAT, "ES": Market.from_frame(FLAT, BUILT_IN["ES"])}
    run = portfolio(frames, weight={"A": 0.9, "B": -0.2, "ES": 0.5})
    assert run.cash[1:] == pytest.approx((0.3, 0.3, 0.3))
    assert "A future (ES) is held at its full value but takes no cash" in said(run, "finding")
    run = portfolio(frames, weight={"A": 0.9, "B": -0.2})
    assert "On average 30% of it is cash" in said(run, "finding")


def test_it_says_that_the_periods_first_month_is_sat_out():
    frames = {"A": fund(sessions("2023-12-01", "2024-03-31"), 1)}
    run = portfolio(frames, weight=1, deposit=100, timeframe="monthly", period="2024:")
    assert "first month to end, on 2024-01-31. To invest sooner, start" in said(run, "finding")


@pytest.mark.parametrize(
    ("today", "old"), [("2024-02-07 23:00", False), ("2024-02-09 23:00", True)]
)
def test_weights_from_old_bars_are_not_given_as_those_to_hold_now(today, old, monkeypatch):
    monkeypatch.setattr(now, "clock", lambda: pd.Timestamp(today, tz="UTC"))
    told = run_tool("run_portfolio", {"weight": 1}, context_of({"A": FLAT})).model_response
    assert ("Weights to hold now" in told, "2 trading days behind" in told) == (not old, old)


def test_a_savers_next_deposit_is_among_the_trades_due():
    run = portfolio({"A": FLAT, "B": FLAT}, weight={"A": 0.6, "B": 0.4}, deposit=100)
    assert run.due == pytest.approx({"B": 20, "A": 30})  # of the 200 paid in so far


def test_the_average_cash_counts_days_and_not_rebalances():
    request = {"weight": "if(date() < '2024-02-06', 0, 1)", "rebalance": "on_change"}
    run = portfolio({"A": candles("10 10 10 10 10")}, **request)  # one day out, and three in
    assert "On average 25% of it is cash" in said(run, "finding")


FRIDAY_JUMP = candles("10 10 10 10 20 " + "20 20 20 20 40 " + "40 40 40 40 40")


@pytest.mark.parametrize(
    "rows",
    [
        {"timeframe": "weekly", "weight": "on('daily', close) / 100"},
        {"timeframe": "weekly", "weight": "of('B', on('daily', close)) / 100"},
        {"rebalance": "dayofweek() == 4", "weight": "on('weekly', close) / 100"},
    ],
)
def test_another_timeframe_is_read_as_the_row_closes(rows):
    # Friday's close of 20 puts a fifth of the account in, which then doubles.
    assert portfolio({"A": FRIDAY_JUMP, "B": FRIDAY_JUMP}, capital=1000, **rows).ledger.worth[
        -1
    ] == pytest.approx(1200)


@pytest.mark.parametrize(
    "rows",
    [
        {"timeframe": "weekly", "weight": "if(on('daily', open) > 10, 1, 0)"},
        {"weight": "if(on('weekly', close) > 10, 1, 0)"},
    ],
)
def test_another_timeframe_is_not_read_past_the_rows_close(rows):
    rises = candles("10 10 10 10 10 " + "20 20 30 30 40 " + "40 40 40 40 40")
    assert portfolio({"A": rises}, capital=1000, **rows).ledger.worth[-1] == pytest.approx(1000)


def test_a_comparison_names_a_portfolio_once_in_a_note():
    both = {"symbols": ["A", "B"], "weight": "of('B', close) / 100"}
    strategies = [{"name": "Two", "portfolio": both}, {"name": "One", "portfolio": {"weight": 1}}]
    context = context_of({"A": FRIDAY_JUMP, "B": FRIDAY_JUMP})
    notes = run_tool("compare_backtests", {"strategies": strategies}, context).card.notes
    assert [note[:12] for note in notes if "of('B')" in note] == ["Two: of('B')"]
