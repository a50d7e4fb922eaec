"""The test against chance, the range, and what the stress card concludes."""

import threading
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from barb.errors import Cancelled
from barb.ledger.position import Swings
from barb.market.demo import demo_market
from barb.studies.stress import bootstrap
from barb.tools import ToolContext, run_tool
from benchmarks import calibration, known_markets
from tests.bars import candles, jumpy_walk, market_of

DAYS = jumpy_walk(pd.bdate_range("2023-01-02", periods=120), seed=11)
HALF_HOURS = known_markets.intraday(np.random.default_rng(1), days=40, minutes=30)
DIP = {"entry": "red", "direction": "long", "exit_bars": 1}
AFTER_RED = (DAYS.close < DAYS.open).shift(fill_value=False).to_numpy() * 1.0


def stress(strategy, bars=DAYS, tried=frozenset(), **request):
    market = market_of(bars) if isinstance(bars, pd.DataFrame) else bars
    context = ToolContext(market, tried=tried)
    return run_tool("stress_backtest", {"strategy": strategy, **request}, context)


def p_value(*arguments, **request):
    return stress(*arguments, **request).details()["p_value"]


def p_by_hand(bars, to_open, to_close):
    """From what was held into each bar's open and close, by whole matrices."""
    days = len(set(bars.index.date))

    def by_day(first, second):
        return np.hstack(
            [np.reshape(half + np.zeros(len(bars)), (days, -1)) for half in (first, second)]
        )

    held = by_day(to_open, to_close)
    start = by_day(np.append(bars.close.iloc[0], bars.close[:-1]), bars.open.to_numpy())
    returns = by_day(bars.open.to_numpy(), bars.close.to_numpy()) / start - 1
    so_far, from_here = np.tril(np.ones((days, days))), np.triu(np.ones((days, days)))
    less_past, less_future = (
        np.eye(days) - m / m.sum(1, keepdims=True) for m in (so_far, from_here)
    )
    unusual = (less_past @ held) * start
    gain = (unusual * (less_future @ returns)).sum()
    steps = (less_future.T @ unusual) * returns
    return NormalDist().cdf(-gain / max((steps**2).sum(), (steps.sum(1) ** 2).sum()) ** 0.5)


def test_the_p_value_of_a_day_trade_matches_a_calculation_by_hand():
    expected = p_by_hand(DAYS, 0, AFTER_RED)
    assert p_value(DIP) == pytest.approx(expected)
    assert p_value(DIP | {"direction": "short"}) == pytest.approx(1 - expected)
    assert p_value(DIP | {"slippage": 3, "commission": 5, "contracts": 7}) == pytest.approx(
        expected
    )


def test_an_entry_and_an_exit_at_the_close_hold_the_gaps_between():
    rules = {"entry": "red", "direction": "long", "entry_at": "close"}
    rules |= {"exit_when": "not red", "exit_at": "close"}
    assert p_value(rules) == pytest.approx(p_by_hand(DAYS, AFTER_RED, AFTER_RED))


def test_strategies_that_share_a_position_are_tested_together():
    after_green = (DAYS.close > DAYS.open).shift(fill_value=False).to_numpy()
    both = [DIP, DIP | {"entry": "green", "direction": "short"}]
    assert p_value(both) == pytest.approx(p_by_hand(DAYS, 0, AFTER_RED - after_green))


def test_sizes_count_where_money_leads():
    equity, shares = 100_000, np.zeros(len(DAYS))
    for day in np.flatnonzero(AFTER_RED):
        shares[day] = 5 * equity // DAYS.open.iloc[day]
        equity += shares[day] * (DAYS.close - DAYS.open).iloc[day]
    found = p_value(DIP | {"position": "500%"}, capital=100_000)
    assert found == pytest.approx(p_by_hand(DAYS, 0, shares))
    assert found != pytest.approx(p_value(DIP))


BARS = {name: column.to_numpy().reshape(40, 13) for name, column in HALF_HOURS.items()}
MORNINGS = {"entry": "time() == '09:30'", "direction": "long", "flat_at": "close"}


def after(event):
    """Whether it happened in an earlier bar of the day."""
    return event.cumsum(axis=1) > event


def p_within_days(held):
    into_open = held * (np.arange(13) > 0)
    return pytest.approx(p_by_hand(HALF_HOURS, into_open.ravel(), held.ravel()))


def test_a_resting_order_counts_from_the_bar_after_its_fill():
    rules = MORNINGS | {
        "entry": "time() >= '10:00'",
        "entry_stop": "during('09:30-10:00', max(high))",
    }
    held = after(BARS["high"] > BARS["high"][:, :1])
    assert p_value(rules, HALF_HOURS, timeframe="30m") == p_within_days(held)


def test_a_part_and_a_loss_limit_count_to_the_end_of_their_bar():
    rules = MORNINGS | {"contracts": 4, "scale_out": [{"percent": 75, "take_profit": 30}]}
    scaled = after(BARS["high"] >= BARS["open"][:, :1] + 30)
    assert p_value(rules, HALF_HOURS, timeframe="30m") == p_within_days(1 - 0.75 * scaled)
    halted = after(BARS["low"] <= BARS["open"][:, :1] - 50)
    found = p_value(MORNINGS, HALF_HOURS, timeframe="30m", daily_loss_limit=50)
    assert found == p_within_days(~halted)


def test_with_orders_working_all_hours_the_bars_outside_the_session_count():
    market = market_of(HALF_HOURS, sessions={"RTH": ("09:30", "12:00"), "ETH": ("09:30", "16:00")})
    rules = {"entry": "time() == '09:30'", "direction": "long", "stop_loss": 50, "exit_bars": 6}
    result = stress(rules, market, timeframe="30m", session="RTH", orders_work="all")
    held = np.zeros((2, len(HALF_HOURS)))
    free = 0
    for entry in range(0, len(HALF_HOURS), 13):
        if entry >= free:
            last = min(entry + 13, len(HALF_HOURS) - 9)
            hits = np.flatnonzero(
                BARS["low"].ravel()[entry:last] <= BARS["open"].ravel()[entry] - 50
            )
            free = 1 + (entry + hits[0] if len(hits) else last)
            held[0, entry + 1 : free] = held[1, entry:free] = 1
    # The period ends with the last session, so the last afternoon has no moves.
    assert result.details()["p_value"] == pytest.approx(p_by_hand(HALF_HOURS, *held), abs=0.02)


def test_a_rising_market_does_not_pass_for_skill():
    rising = known_markets.plain(np.random.default_rng(0), 600, drift=0.005)
    result = stress(DIP | {"entry": "day_of_month() < 9"}, rising)
    assert result.details()["bootstrap"]["expectancy_low"] > 0
    assert result.details()["p_value"] > 0.05
    assert "could be the market's drift or luck" in result.card.headline
    assert "The range looks better than the p-value" in result.model_response


@pytest.mark.parametrize("direction", ["long", "short"])
def test_foretelling_only_volatility_does_not_beat_chance(direction):
    rules = {"entry": "atr(14) > 20", "direction": direction, "exit_bars": 1}
    costs = {"slippage": 0.25, "commission": 4.5}
    assert p_value(rules | costs, demo_market(), timeframe="1m", period="2024") > 0.05


def test_the_same_position_every_day_gets_no_p_value_but_a_range():
    result = stress(DIP | {"entry": "true"})
    assert (result.details()["p_value"], bool(result.details()["bootstrap"])) == (None, True)
    assert "there is no timing to test" in result.model_response


def test_trades_that_the_bars_cannot_settle_get_no_p_value():
    bars, daily = candles("100/103/97/102 " * 30), DIP | {"entry": "true"}
    both_hit = stress(
        daily | {"stop_loss": 2, "take_profit": 1, "slippage": 0, "commission": 2}, bars
    )
    inside = stress(daily | {"entry_stop": "open + 1"}, bars)
    assert both_hit.details()["p_value"] is inside.details()["p_value"] is None
    assert [both_hit.card.headline, inside.card.headline] == [
        "Don't trust its -120.0 pts: daily bars can't settle 30 of 30 trades.",
        "Can't test its +30.0 pts: 30 of 30 trades lie inside one daily bar.",
    ]


def test_sizes_that_follow_equity_do_not_make_settled_trades_unsettled():
    # Only the first day touches both the stop and the part, and so changes every later size.
    bars = candles("100/103/97/100 " + "100/103/100/102 " * 29)
    rules = DIP | {"entry": "true", "stop_loss": 2, "risk_per_trade": "10%"}
    rules |= {"scale_out": [{"percent": 33, "take_profit": 1}]}
    [path, *_] = stress(rules, bars, capital=1_000).details()["readings"]
    assert (path["assumption"], path["trades_changed"]) == ("path", 1)


@pytest.mark.parametrize(
    ("entry", "headline"), [("false", "No trades: "), ("day_of_month() == 1", "Too few to tell: ")]
)
def test_too_few_trades_gives_no_verdict(entry, headline):
    result = stress(DIP | {"entry": entry})
    assert (result.details()["p_value"], result.details()["bootstrap"]) == (None, None)
    assert result.card.blocks[0].items[0].value == "too few to tell"
    assert result.card.headline.startswith(headline)


def days_of(*moves):
    return candles(" ".join(f"100/{100 + max(m, 0)}/{100 + min(m, 0)}/{100 + m}" for m in moves))


@pytest.mark.parametrize(
    ("winners", "losers", "lacking"), [(60, 9, "losers"), (9, 60, "winners"), (10, 10, None)]
)
def test_a_range_takes_ten_winners_and_ten_losers(winners, losers, lacking):
    result = stress(DIP | {"entry": "true"}, days_of(*[1] * winners, *[-1] * losers))
    why = f"No 95% range: it takes 10 {lacking} to judge their size and odds, and it has 9."
    assert (result.details()["bootstrap"] is None, why in result.card.notes) == (bool(lacking),) * 2


def doubt_of(pnl):
    return bootstrap(Swings(pnl, pnl, pnl, np.zeros(len(pnl))))


def test_the_range_holds_the_truth_for_lopsided_results(monkeypatch):
    # One trade in four wins, by any amount: the true expectancy is zero.
    monkeypatch.setattr("barb.studies.stress.RESAMPLES", 300)
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((200, 80)) < 0.25, rng.exponential(3, (200, 80)), -1)
    doubts = filter(None, map(doubt_of, samples))
    assert 0.91 <= np.mean([d.expectancy_low <= 0 <= d.expectancy_high for d in doubts]) < 1


@pytest.mark.parametrize("trades", [400, 50_001])
def test_the_range_and_the_drawdown_are_near_the_textbook_ones(trades):
    pnl = np.random.default_rng(0).normal(size=trades)
    pnl -= pnl.mean()
    doubt, error = doubt_of(pnl + 1), pnl.std() / trades**0.5
    assert doubt.expectancy_low == pytest.approx(1 - 1.96 * error, abs=0.4 * error)
    assert doubt.expectancy_high == pytest.approx(1 + 1.96 * error, abs=0.4 * error)
    # A driftless walk's median drawdown is about 1.15 standard deviations of its total.
    assert doubt_of(pnl).drawdown_typical / (error * trades) == pytest.approx(1.15, abs=0.25)


def test_bundles_keep_the_drawdowns_inside_them():
    doubt = doubt_of(np.tile([3.0, -2, -2, 3], 500))
    assert (doubt.drawdown_typical, doubt.drawdown_bad, doubt.expectancy_low) == (4, 4, 0.5)


def test_a_stress_test_repeats_and_stops_when_asked():
    assert stress(DIP).card == stress(DIP).card
    cancel = threading.Event()
    context = ToolContext(market_of(DAYS), cancel, lambda *_: cancel.set())
    with pytest.raises(Cancelled):
        run_tool("stress_backtest", {"strategy": DIP}, context)


def test_fragility():
    bars = days_of(9, -4, 20, 6, 1).set_axis(pd.bdate_range("2023-12-28", periods=5))
    details = stress(DIP | {"entry": "true", "slippage": 0.5, "commission": 1}, bars).details()
    assert details["pnl_without_best_three"] == (-4 - 2) + (1 - 2)
    assert (details["cost_charged"], details["breakeven_cost"]) == (2, pytest.approx(32 / 5))
    assert [(y["label"], y["pnl"]) for y in details["years"]] == [("2023", 1), ("2024", 21)]


MONDAYS = DIP | {"entry": "dayofweek() == 0"}


def mondays(*moves, **instrument):
    """48 weeks whose Mondays make these moves in turn, and whose other days come to nothing."""
    weeks = [[move, 1, -1, 1, -1] for move in np.resize(moves, 48)]
    return market_of(days_of(*np.ravel(weeks)), **instrument)


HEADLINES = {
    "Evidence of an edge: it beats chance, and made +112.0 pts before costs.": (
        (4, 4, -1),
        0,
        None,
    ),
    "Evidence of an edge: it beats chance, and made +64.0 pts after costs.": ((4, 4, -1), 1, None),
    "The timing beats chance, but costs turn +112.0 into -32.0 pts.": ((4, 4, -1), 3, None),
    "It beats chance, but +112.0 pts becomes +16.0 with a tick of slippage.": ((4, 4, -1), 0, 1),
    "The timing beats chance, but don't count on its +192.0 pts: "
    "it takes 10 losers to judge their size and odds, and it has 0.": ((4,), 0, None),
    "No evidence of an edge: +24.0 pts could be luck.": ([5] * 8 + [-4] * 8, 0, None),
    "No edge shown: costs turn +24.0 into -24.0 pts.": ((5, -4), 1, None),
    "No edge shown: it lost 24.0 pts.": ((4, -5), 0, None),
}


@pytest.mark.parametrize("headline", HEADLINES)
def test_the_headline_weighs_chance_costs_and_assumptions(headline):
    moves, commission, tick = HEADLINES[headline]
    result = stress(MONDAYS | {"commission": commission}, mondays(*moves, tick=tick))
    assert result.card.headline == headline
    assert f"Verdict: {headline}" in result.summary


def test_the_headline_doubts_the_best_of_many_tries():
    tried = frozenset(f"TEST:{n}" for n in range(999))
    assert stress(MONDAYS, mondays(4, -1), tried).card.headline == (
        "Its +72.0 pts beats chance, but so may the best of 1,000 tries."
    )


def test_a_sweeps_winner_is_tested_on_its_unseen_days_alone():
    market = market_of(jumpy_walk(pd.bdate_range("2023-01-02", periods=300), seed=11))
    request = {"strategy": DIP | {"exit_bars": "{n}"}, "params": {"n": [1, 2]}}
    swept = run_tool("sweep_backtest", request, ToolContext(market))
    best = swept.details()["best"]["params"]["n"]
    winner, loser = DIP | {"exit_bars": best}, DIP | {"exit_bars": 3 - best}
    last_seen = "2023-10-20"  # the 210th weekday

    def found(rules, **request):
        details = stress(rules, market, swept.tried, **request).details()
        return details["chosen_until"], details["p_value"], details["variants_tried"]

    unseen = p_value(winner, market, period="2023-10-23:")
    assert found(winner) == (last_seen, unseen, 2)
    assert swept.details()["p_value"] == unseen != p_value(winner, market)
    assert found(winner | {"slippage": 1}, period="2023-06-01:") == (last_seen, unseen, 3)
    assert found(winner, period=f":{last_seen}") == (last_seen, None, 3)
    assert found(winner, period="2023-10-23:") == (None, unseen, 3)
    assert found(loser) == (None, p_value(loser, market), 2)
    told = stress(winner, market, swept.tried).model_response
    assert f"Warning: A sweep chose these rules on the days to {last_seen}" in told


@pytest.mark.parametrize("name", calibration.CASES)
def test_each_calibration_case_is_roughly_right_on_a_few_markets(name, monkeypatch):
    monkeypatch.setattr("barb.studies.stress.RESAMPLES", 100)
    case = calibration.CASES[name]
    passed = [case.passes(seed) for seed in range(6)].count(True)
    # A true 5% fails this 2 times in 1,000, and so does a true 80%.
    assert passed >= 2 if case.bounds == calibration.POWERFUL else passed <= 2
