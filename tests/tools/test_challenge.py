"""The challenge. In the worked cases a point is worth 1, so a candle reads as the day's equity."""

import json
import threading

import numpy as np
import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.errors import Cancelled, FieldError
from barb.ledger.fills import Prices
from barb.ledger.ledger import Ledger
from barb.ledger.position import Position
from barb.market.bars import day_date
from barb.market.store import Store
from barb.settings import Settings, settings_path
from barb.studies.evaluation import Evaluation, breaches
from barb.tools import ToolContext, run_tool
from tests.bars import candles, jumpy_walk, market_of, minutes, tick_walk

EVERY_DAY = {"entry": "true", "direction": "long", "flat_at": "close"}
RULES = {"target": 30, "drawdown": 20}
PASSED, OPEN = "passed", "unfinished"
FLOOR, DAILY, TIME = "hit the floor", "hit the daily loss", "ran out of time"


def challenge(frame, rules=RULES, strategy=EVERY_DAY, instrument=None, **request):
    market = market_of(frame, **{"point_value": 1} | (instrument or {}))
    request = {"rules": rules, "strategy": strategy, **request}
    return run_tool("challenge_backtest", request, ToolContext(market))


def ends(*arguments, **request):
    """How the attempt from each day ended, and after how many days."""
    rows = challenge(*arguments, **request).all_rows()
    return list(zip(rows["result"], rows["trading_days"], strict=True))


def days(text):
    """Each word is a day's gain, or its high/low/gain, from Monday 2024-01-01."""
    bars = []
    for word in text.split():
        *swing, gain = map(float, word.split("/"))
        high, low = swing or (max(gain, 0), min(gain, 0))
        bars.append(f"1000/{1000 + high}/{1000 + low}/{1000 + gain}")
    return candles(" ".join(bars))


@pytest.mark.parametrize(
    ("rules", "text", "first_attempt"),
    [
        ({}, "10 20 -50", (PASSED, 2)),
        ({}, "10 40/0/19", (OPEN, 2)),  # only a close passes
        ({}, "50/-20/50", (FLOOR, 1)),  # a touch fails, whatever follows
        ({}, "50/-19.75/50", (PASSED, 1)),
        ({"trails": "never"}, "25 -44 49", (PASSED, 3)),
        ({"trails": "never"}, "25 -45 50", (FLOOR, 2)),
        ({"trails": "close"}, "25 0/-20/0", (FLOOR, 2)),
        ({"trails": "close"}, "25/0/10 20/-19/20", (PASSED, 2)),
        ({"trails": "peak"}, "25/0/10 20/-5/20", (FLOOR, 2)),
        ({"trails": "peak"}, "25/0/10 20/-4/20", (PASSED, 2)),
        ({"trails": "peak"}, "25/0/5 30", (FLOOR, 1)),
        ({"locks_at": 0}, "25 -24 29", (PASSED, 3)),
        ({"locks_at": 0}, "25 -25 30", (FLOOR, 2)),
        ({"locks_at": 1}, "25 -24 29", (FLOOR, 2)),
        ({"locks_at": "-$10"}, "25 -34 39", (PASSED, 3)),
        ({"trails": "peak", "locks_at": 0}, "25/0/1 29", (PASSED, 2)),
        ({"trails": "peak", "locks_at": 0}, "25/0/0 30", (FLOOR, 1)),
        ({"daily_loss_fails": 10}, "15 20/-10/20", (DAILY, 2)),
        ({"daily_loss_fails": 10}, "-9 -9 48", (PASSED, 3)),
        ({"daily_loss_fails": 10}, "-5 -30", (DAILY, 2)),  # the nearer limit is met first
        ({"daily_loss_fails": 10}, "-9 -9 -30", (FLOOR, 3)),
        ({"best_day_percent": 50}, "20 15 4 1 9", (PASSED, 4)),
        ({"best_day_percent": "40%"}, "90 1 1", (OPEN, 3)),
        # After three days the best, 20, is over half the profit of 30, but not of the 40 won.
        ({"best_day_percent": 50}, "20 -10 20 9 1", (PASSED, 5)),
        ({"best_day_percent": 50, "best_day_of": "winning_days"}, "20 -10 20 9 1", (PASSED, 3)),
        ({"best_day_percent": 50, "best_day_of": "winning_days"}, "20 -9 19 1", (PASSED, 4)),
        ({"min_days": 3}, "40 1 1 1", (PASSED, 3)),
        ({"min_days": 3}, "40 -20 9", (FLOOR, 2)),
        ({"max_days": 3}, "10 10 10", (PASSED, 3)),
        ({"max_days": 2}, "10 10 10", (TIME, 2)),
        ({"max_days": 7}, "5 5 5 5 5 5", (TIME, 5)),  # the weekend counts
        ({"max_days": 8}, "5 5 5 5 5 5", (PASSED, 6)),
    ],
)
def test_each_rule(rules, text, first_attempt):
    assert ends(days(text), RULES | rules)[0] == first_attempt


def test_an_attempt_starts_on_every_day():
    frame = days("-15 -10 25 10 5")
    assert ends(frame) == [(FLOOR, 2), (PASSED, 4), (PASSED, 2), (OPEN, 2), (OPEN, 1)]
    assert challenge(frame).details()["starts"] == {"passed": 2, "failed": 1, "unfinished": 2}


def test_only_days_with_a_trade_count_for_min_days():
    strategy = EVERY_DAY | {"entry": "dayofweek() != 1"}
    assert ends(days("40 1 1"), RULES | {"min_days": 2}, strategy)[0] == (PASSED, 3)


@pytest.mark.parametrize(
    ("path", "end"), [("100 125 105 130", (FLOOR, 1)), ("100 105 90 130", (PASSED, 1))]
)
def test_a_peak_moves_the_floor_from_its_own_minute(path, end):
    assert ends(minutes(path), RULES | {"trails": "peak"}) == [end]


def test_an_attempt_does_not_inherit_an_open_trade():
    # Monday's trade makes 40 by Wednesday's open, where the next enters, dips 5 and makes 10.
    frame = candles("100 100/140/100/140 140/150/135/150")
    strategy = {"entry": "true", "direction": "long", "exit_when": "open > 120"}
    assert ends(frame, RULES, strategy) == [(PASSED, 2), (OPEN, 2), (OPEN, 1)]
    assert ends(frame, {"target": 10, "drawdown": 6}, strategy)[1:] == [(PASSED, 2), (PASSED, 1)]
    assert ends(frame, {"target": 10, "drawdown": 5}, strategy)[1:] == [(FLOOR, 2), (FLOOR, 1)]


@pytest.mark.parametrize("trails", ["never", "close", "peak"])
def test_every_start_matches_a_plain_walk_over_overnight_trades(trails):
    frame = jumpy_walk(pd.bdate_range("2024-01-01", periods=120), seed=3)
    strategy = {"entry": "true", "direction": "long", "exit_bars": 3}

    def by_hand(start):
        """Trades run from the open of every third day."""
        banked = peak = 0
        for n in range(-(-start // 3) * 3, len(frame)):
            entry, bar = frame.open.iloc[n - n % 3], frame.iloc[n]
            low, high, close = (banked + price - entry for price in (bar.low, bar.high, bar.close))
            before, peak = peak, max(peak, {"never": 0, "close": close, "peak": high}[trails])
            if low <= min(before - 4, 1) or close <= min(peak - 4, 1):
                return FLOOR, n - start + 1
            if close >= 6:
                return PASSED, n - start + 1
            banked = close if n % 3 == 2 else banked
        return OPEN, len(frame) - start

    rules = {"target": 6, "drawdown": 4, "trails": trails}
    rules |= {} if trails == "never" else {"locks_at": 1}
    assert ends(frame, rules, strategy) == [by_hand(start) for start in range(len(frame))]


def test_percent_sizes_are_of_the_starting_capital_in_every_attempt():
    # 1,000 buys one contract. The third day's is not skipped, nor are the last days' doubled.
    strategy = EVERY_DAY | {"position": "100%"}
    found = ends(days("-600 -600 2400 15 15"), RULES, strategy, capital=1000)
    assert found == [(FLOOR, 1), (FLOOR, 1), (PASSED, 1), (PASSED, 2), (OPEN, 1)]


@pytest.mark.parametrize(("target", "drawdown"), [(30, 20), (10, 30)])
def test_with_no_edge_and_a_fixed_floor_the_chance_is_the_textbook_one(target, drawdown):
    frame = tick_walk(pd.bdate_range("1990-01-01", periods=9000), seed=1, steps=33)
    rules = {"target": target, "drawdown": drawdown, "trails": "never"}
    textbook = 100 * drawdown / (drawdown + target)
    fair = challenge(frame, rules).details()
    assert fair["range_pct"][0] < textbook < fair["range_pct"][1]
    assert fair["no_edge_pct"] == pytest.approx(textbook, abs=3)
    rising = challenge(frame.assign(close=frame.close + 0.25, high=frame.high + 0.25), rules)
    assert rising.details()["no_edge_pct"] == pytest.approx(textbook, abs=3)
    assert "which beats luck alone" in rising.card.headline


def test_unfinished_attempts_are_played_on_and_not_left_out():
    # Nothing can fail, so every attempt passes in the end, and takes ten days.
    found = challenge(days("3 " * 60)).details()
    assert found["starts"] == {"passed": 51, "failed": 0, "unfinished": 9}
    assert (found["chance_pct"], found["days_to_pass"]) == (100, [10, 10, 10])
    assert found["range_pct"] == pytest.approx((54.07, 100), abs=0.01)  # the exact range of 6 in 6
    # Failures come at once and passes slowly, so the finished ones alone would look too bad.
    found = challenge(days("-20 3 3 3 " * 10 + "3 " * 9)).details()
    assert found["starts"] == {"passed": 3, "failed": 37, "unfinished": 9}
    assert 100 * 3 / 40 < found["chance_pct"] < 100 * 12 / 49


def test_taking_the_mean_out_does_not_break_a_daily_limit_that_was_kept():
    frame = days("-9 14 14 -9 -9 14 " * 10)
    limited, free = (challenge(frame, RULES | r).details() for r in ({"daily_loss_fails": 10}, {}))
    assert limited["no_edge_pct"] == free["no_edge_pct"] > 0


def test_each_size_equals_a_challenge_at_that_size():
    frame, limit = jumpy_walk(pd.bdate_range("2023-01-02", periods=300), 5), {"daily_loss_limit": 9}

    def at(contracts):
        return challenge(frame, RULES, EVERY_DAY | {"contracts": contracts}, **limit).details()

    sizes = at(4)["sizes"]
    assert [size["label"] for size in sizes] == [f"{n} TEST" for n in (1, 2, 4, 8, 16)]
    assert [size["chance_pct"] for size in sizes] == [at(n)["chance_pct"] for n in (1, 2, 4, 8, 16)]
    assert (sizes[0]["chance_pct"], sizes[-1]["chance_pct"] > 0) == (None, True)


@pytest.mark.parametrize(
    ("text", "entry", "headline"),
    [
        ("40 " * 19, "true", "Too few days to tell: it traded on 19 days, and 20 are needed."),
        (
            "1 " * 99,
            "true",
            "Can't tell: at this size, attempts last so long that only 3 in a row finished in 99 "
            "days, and 5 are needed.",
        ),
        ("1 " * 30, "false", "No trades: entry condition never triggered in this period."),
    ],
)
def test_too_few_days_give_no_chance(text, entry, headline):
    result = challenge(days(text), RULES, EVERY_DAY | {"entry": entry})
    assert (result.card.headline, result.details()["chance_pct"]) == (headline, None)


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("15 " * 60, "100% of attempts pass, which beats luck alone (0%)."),
        ("-15 " * 60, "0% of attempts pass, which is no better than luck alone (0%)."),
        # Only the 30s pass, and not once the mean of 1.4 is out; but a gain of 40 proves nothing.
        ("30 -20 -20 30 -20 30 -20 " * 4, "43% of attempts pass, but that may be luck: with no"),
    ],
)
def test_the_headline_weighs_the_chance_against_luck(text, headline):
    assert challenge(days(text)).card.headline.startswith(headline)


@pytest.mark.parametrize(
    ("text", "rules", "cause", "advice"),
    [
        ("1 " * 99, {}, "at this size", "At 2 TEST enough attempts finish."),
        ("40 " * 40, {"best_day_percent": 10}, "under the best-day rule", "more even days do."),
        ("40 " * 40, {"min_days": 10}, "under the minimum of days", "more days with a trade."),
    ],
)
def test_attempts_that_seldom_finish_get_their_true_cause(text, rules, cause, advice):
    card = challenge(days(text), RULES | rules).card
    assert card.headline.startswith(f"Can't tell: {cause}, attempts last so long")
    assert any(note.endswith(advice) for note in card.notes)


def test_a_size_over_the_cap_gets_that_answer_and_no_chance():
    frame, rules = days("15 " * 30), RULES | {"max_contracts": 2}
    over = challenge(frame, rules, EVERY_DAY | {"contracts": 4})
    assert (
        over.card.headline == "Not allowed: it goes over the cap of 2 on 30 days, holding up to 4."
    )
    found = over.details()
    assert (found["chance_pct"], found["starts"]) == (None, None)
    assert found["broken_rules"] == [
        {"rule": "max_contracts", "days": 30, "first_day": "2024-01-01"}
    ]
    assert [size["chance_pct"] for size in found["sizes"]] == [100, 100, None, None, None]
    assert challenge(frame, rules, EVERY_DAY | {"contracts": 2}).details()["chance_pct"] == 100


@pytest.mark.parametrize(
    ("exits", "flat_by", "late_days"),
    [
        ({"flat_at": "09:32"}, "9:32", 0),
        ({"flat_at": "09:33"}, "09:32", 2),
        ({"exit_when": "time() >= '09:32'"}, "09:32", 0),  # at that minute's open
        ({"flat_at": "close"}, "Close", 0),
        ({"exit_bars": 5}, "close", 1),
        ({"exit_bars": 5}, "16:10", 1),
    ],
)
def test_the_account_must_be_flat_in_time(exits, flat_by, late_days):
    strategy = {"entry": "time() == '09:30'", "direction": "long"} | exits
    frame = minutes("100 101 102 103", "100 101 102 103")
    result = challenge(frame, RULES | {"flat_by": flat_by}, strategy, timeframe="1m")
    assert sum(each["days"] for each in result.details()["broken_rules"]) == late_days
    assert result.card.headline.startswith("Not allowed: it is not flat by") == bool(late_days)
    assert "many firms forbid" not in result.model_response


def test_trades_held_overnight_with_no_rule_for_them_are_said():
    swing = {"entry": "true", "direction": "long", "exit_bars": 2}
    assert (
        "Warning: It holds 2 of 3 trades overnight"
        in challenge(days("1 " * 5), RULES, swing).model_response
    )
    assert "overnight" not in challenge(days("1 " * 5)).model_response


def test_real_fills_are_held_to_the_cap_over_all_their_symbols_and_to_the_time():
    market = market_of(minutes("100 100 100 100", "100 100 100 100"), point_value=1)
    prices = Prices(market.instrument, market.histories[0].bars, 0, 7)

    def broken(rules, *fills):
        positions = [
            Position.of(market.instrument, prices, bars, sizes, [100] * len(bars))
            for bars, sizes in fills
        ]
        found = breaches(Ledger(positions), Evaluation.parse(RULES | rules))
        return [str(day_date(day)) for breach in found for day in breach.days]

    adds, reverses = ([4, 5, 6], [1, 1, -2]), ([0, 1, 2], [2, -4, 2])
    assert broken({"max_contracts": 2}, adds, reverses) == []
    assert broken({"max_contracts": 2}, ([6, 7], [-1, 1]), adds) == []  # as the other leaves
    assert broken({"max_contracts": 2}, ([5, 7], [-1, 1]), adds) == ["2024-01-03"]
    assert broken({"flat_by": "09:33"}, adds) == []
    assert broken({"flat_by": "09:32"}, adds) == ["2024-01-03"]  # it left during 09:32


def test_a_sweeps_winner_is_doubted_on_the_days_that_chose_it():
    market = market_of(days("15 " * 60), point_value=1)
    grid = {"strategy": EVERY_DAY | {"direction": "{side}"}, "params": {"side": ["long", "short"]}}
    context = ToolContext(market, tried=run_tool("sweep_backtest", grid, ToolContext(market)).tried)
    request = {"rules": RULES, "strategy": EVERY_DAY | {"contracts": 2}}
    card = run_tool("challenge_backtest", request, context).card
    assert card.headline.endswith("but expect fewer: a sweep chose it on these days.")
    assert card.notes[0].startswith("A sweep chose these rules on the days to 2024-02-27")


def test_it_shows_progress_by_size_and_stops_when_asked():
    market, request = market_of(days("15 " * 9), point_value=1), {"strategy": EVERY_DAY}
    seen, cancel = [], threading.Event()

    def progress(*step):
        seen.append(step)
        if step[0] == 2:
            cancel.set()

    with pytest.raises(Cancelled):
        run_tool(
            "challenge_backtest", request | {"rules": RULES}, ToolContext(market, cancel, progress)
        )
    assert seen == [(0, 4), (1, 4), (2, 4)]


def test_the_chart_has_each_attempt_with_its_own_floor():
    chart = challenge(days("10 0/-25/-5 25 10"), RULES | {"locks_at": 0}).card.blocks[1]
    assert [(row["equity"], row["floor"]) for row in chart.data] == [
        *[(0, -20), (10, -10), (-10, -10)],
        *[(0, -20), (25, 0), (35, 0)],
    ]


def test_the_runs_warnings_and_the_floors_own_are_on_the_card():
    rules = RULES | {"trails": "peak", "daily_loss_fails": 50}
    frame = days("15/-6/10 " * 30)
    card = challenge(frame, rules, instrument={"tick": 2}, daily_loss_limit=50).card
    warnings = [n for n, kind in zip(card.notes, card.note_kinds, strict=True) if kind == "warning"]
    assert "Set it under daily_loss_fails" in warnings[0]
    assert "peak first, 100% becomes 0%" in warnings[1]
    assert "+$300 becomes +$180" in warnings[2]


def test_the_floor_is_watched_overnight():
    day = pd.to_timedelta(["03:00:00", "09:30:00", "15:00:00"])
    stamps = [date + time for date in pd.bdate_range("2024-01-01", periods=40) for time in day]
    prices = np.arange(40).repeat(3) * 40.0 + np.tile([900, 1000, 1000], 40)
    frame = pd.DataFrame(dict.fromkeys(["open", "high", "low", "close"], prices), index=stamps)
    strategy = {"entry": "true", "direction": "long", "exit_bars": 2}
    for orders_work, chance in (("market", 0), ("session", 100)):
        result = challenge(frame, RULES, strategy, session="RTH", orders_work=orders_work)
        assert round(result.details()["chance_pct"]) == chance


@pytest.mark.parametrize(
    ("rules", "request_", "message"),
    [
        ({"trails": "never", "locks_at": 0}, {}, "rules.locks_at: A floor that never trails"),
        ({"locks_at": -21}, {}, "rules.locks_at: The floor starts at -20"),
        ({"min_days": 9, "max_days": 5}, {}, "rules.max_days: No attempt could pass: min_days"),
        ({"min_days": 6, "max_days": 7}, {}, "needs 6 trading days, and this allows 5"),
        ({"best_day_percent": 30, "max_days": 3}, {}, "best_day_percent needs 4 trading days"),
        ({"best_day_percent": 0.4}, {}, "for 40%, write 40"),
        ({"best_day_of": "winning_days"}, {}, "rules.best_day_of: This needs a best_day_percent"),
        ({"flat_by": "4pm"}, {}, "rules.flat_by: '4pm' is not a time of day"),
        ({"max_contracts": 0}, {}, "rules.max_contracts"),
        ({"target": 0}, {}, "rules.target: Give an amount above 0"),
        ({"target": None}, {}, "rules.target: This field is required"),
        ({"drawdown": -20}, {}, "rules.drawdown: Write this without a sign"),
        ({"drawdown": "4%"}, {}, "rules.drawdown: This takes an amount of money"),
        ({"trials": "peak"}, {}, "Did you mean 'trails'"),
        ({}, {"capital": 10}, "rules.drawdown: This is more than the capital"),
        ({}, {"instrument": {"point_value": None}}, "Set point_value under [instruments.TEST]"),
        ({}, {"instrument": {"profile": "stock"}}, "strategy.contracts: The rules are in money"),
    ],
)
def test_refusals(rules, request_, message):
    with pytest.raises(FieldError) as refusal:
        challenge(days("1 1 1"), RULES | rules, **request_)
    assert message in str(refusal.value)


def test_rules_by_name():
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(
        '[challenges.Small]\ntarget = 30\ndrawdown = "$20"\n[challenges.broken]\ntarget = 30\n'
    )
    assert ends(days("10 20"), "small")[0] == (PASSED, 2)
    with pytest.raises(FieldError, match="Did you mean 'small'"):
        ends(days("1"), "smal")
    with pytest.raises(FieldError, match=r"\[challenges.broken\]: drawdown: This field is requ"):
        ends(days("1"), "broken")


def test_a_year_of_real_minutes(shared):
    market = shared / "market"
    bars = str(market / "nq_1m_2023_2024.parquet")
    run_data_command(["import", bars, "--symbol", "NQ"], Settings())
    cases = json.loads((market / "worked.json").read_text())["cases"]
    [case] = [case for case in cases if case["command"] == "challenge"]
    context = ToolContext(Store(Settings()).load("NQ"))
    starts = run_tool("challenge_backtest", case["request"], context).details()["starts"]
    assert {f"starts.{name}": count for name, count in starts.items()} == case["expected"]
    breakout = {name: given for name, given in case["request"].items() if name != "rules"}
    assert 0 < run_tool("stress_backtest", breakout, context).details()["p_value"] < 1
