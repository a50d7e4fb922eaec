"""The price of each assumption, worked by hand."""

import numpy as np
import pytest

from barb.market import Market
from barb.tools import ToolContext, run_tool
from benchmarks import coarse_bars
from tests.bars import candles, market_of, minutes

LONG = {"entry": "true", "direction": "long"}
HALF = [{"percent": 50, "take_profit": 6}]
COSTLY = LONG | {"commission": 1e-12}  # so that only the reading under test applies


def call(market, strategy, tool="run_backtest", **request):
    market = market if isinstance(market, Market) else market_of(market)
    return run_tool(tool, {"strategy": strategy, **request}, ToolContext(market))


def totals(result):
    return {r["assumption"]: round(r["total_pnl"], 6) for r in result.details()["readings"]}


def warnings(result):
    card = result.card
    kinds = zip(card.notes, card.note_kinds, strict=True)
    return [note for note, kind in kinds if kind == "warning" and "too few" not in note]


@pytest.mark.parametrize(
    ("text", "fields", "tested", "other"),
    [
        ("100/111/94/105", {"stop_loss": 5, "take_profit": 10}, -5, 10),
        ("100/120/98/118", {"entry_stop": 105, "stop_loss": 5}, -5, 13),
        ("100/120/98/99", {"entry_stop": 105, "stop_loss": 5}, -5, -5),
        ("100/110/94/96", {"entry_limit": 95, "take_profit": 5}, 1, 5),
        ("100/120/99/115", {"breakeven_after": 10}, 15, 0),
        ("100/120/90/119", {"trailing_stop": 5}, -5, 15),
        ("100/111/89/100", {"stop_loss": 10, "scale_out": HALF}, -10, -2),
    ],
    ids=[
        *("stop and target", "a stop entry's stop", "which the close settles"),
        *("a limit's target", "breakeven", "a trail", "a part"),
    ],
)  # fmt: skip
def test_the_bars_other_path(text, fields, tested, other):
    result = call(candles(text), LONG | fields)
    assert (result.details()["metrics"]["total_pnl"], totals(result)["path"]) == (tested, other)
    assert bool(warnings(result)) == (tested != other)


def test_the_other_of_two_entries_that_one_bar_touches():
    both = [LONG | {"entry_stop": 105}, LONG | {"direction": "short", "entry_stop": 95}]
    result = call(candles("100/110/94/108"), both)
    assert (result.details()["metrics"]["total_pnl"], totals(result)["path"]) == (-13, 3)


def test_the_warning_has_both_totals_and_the_count():
    bracket = LONG | {"stop_loss": 5, "take_profit": 10}
    assert warnings(call(candles("100/111/94/105 100/111/99/105"), bracket)) == [
        "A daily bar can't tell if its high or low came first in 1 of 2 trades: "
        "the other way, +5.0 points becomes +20.0. Finer bars would settle it."
    ]


@pytest.mark.parametrize(("clean_wins", "warned"), [(6, True), (7, False)])
def test_only_a_move_of_over_a_quarter_warns(clean_wins, warned):
    # The total is 10 for each clean win, less 5; the other path adds 15.
    bars = candles("100/111/94/105 " + "100/111/99/105 " * clean_wins)
    assert bool(warnings(call(bars, LONG | {"stop_loss": 5, "take_profit": 10}))) == warned


def test_an_entry_at_the_very_open_that_it_reads():
    bars, fade = minutes("100 100 100", "120 112 110"), {"entry": "gap > 5", "direction": "short"}
    assert warnings(call(bars, fade)) == [
        "The rule reads the very open at which it fills: if filled a minute later, "
        "+10.0 points becomes +2.0."
    ]
    assert totals(call(bars, fade, timeframe="1m"))["timing"] == 2
    assert "timing" not in totals(call(bars, fade | {"entry": "prev(open) == 100"}))
    assert "timing" not in totals(call(candles("100 120/120/110/110"), fade))


def test_fills_at_the_very_close_that_they_read():
    rules = LONG | {"entry": "close == 100", "entry_at": "close", "exit_when": "close == 110"}
    result = call(candles("100 103 110 108"), rules | {"exit_at": "close"})
    assert (result.details()["metrics"]["total_pnl"], totals(result)["timing"]) == (10, 5)


def test_an_order_that_reads_no_close_can_be_sent_ahead_of_it():
    rules = LONG | {"entry_at": "close", "exit_when": "dayofweek() == 2", "exit_at": "close"}
    result = call(candles("100 103 110 108"), rules)
    assert "timing" not in totals(result)
    assert not any("optimistic" in note for note in result.card.notes)


@pytest.mark.parametrize(("bars", "warned"), [(11, True), (12, False)])
def test_unknown_levels_warn_by_their_share_of_the_signals(bars, warned):
    result = call(candles("100 " * bars), LONG | {"stop_price": "sma(close, 3) - 5"})
    skipped = "Skipped 3 signals: stop_price was unknown."
    assert skipped in result.card.notes
    assert (skipped in warnings(result)) == warned


@pytest.mark.parametrize(
    ("text", "fields", "tested", "other"),
    [
        ("100/110/100/101", {"take_profit": 10}, 10, 1),
        ("100/110.25/100/101", {"take_profit": 10}, 10, 10),
        ("100/100/95/99", {"entry_limit": 95}, 4, 0),
        ("100/100/94.75/99", {"entry_limit": 95}, 4, 4),
    ],
)
def test_a_touch_fills_a_limit(text, fields, tested, other):
    result = call(market_of(candles(text), tick=0.25, point_value=1), COSTLY | fields)
    assert (result.details()["metrics"]["total_pnl"], totals(result)["touch"]) == (tested, other)
    assert len(warnings(result)) == (tested != other)


def test_no_costs():
    market = market_of(candles("100/101/100/101"), tick=0.25, point_value=20)
    assert warnings(call(market, LONG)) == [
        "No costs are set: with a tick of slippage a side, +1.0 points becomes +0.5."
    ]
    assert "costs" not in totals(call(market, LONG | {"commission": 4}))
    assert warnings(call(market, LONG | {"direction": "short"})) == []  # it loses either way


def test_readings_are_in_money_where_money_leads():
    market = market_of(candles("100/101/100/101"), tick=0.25, point_value=20)
    assert "+$40 becomes +$20" in warnings(call(market, LONG | {"contracts": 2}, capital=1000))[0]


def test_a_card_has_at_most_three_warnings_and_the_largest_come_first():
    days = minutes("100 100", "120/131/119/119 119/119/119/119")
    rules = {"entry": "gap > 5", "direction": "short", "stop_loss": 10, "take_profit": 1}
    more = [rules, {"entry": "gap > 5", "direction": "long"}]  # which never gets the position
    card = call(market_of(days, tick=0.25), more).card
    assert card.note_kinds.count("warning") == 3
    assert "becomes +1.0" in card.notes[0]
    assert any(
        "becomes" in n
        for n, kind in zip(card.notes, card.note_kinds, strict=True)
        if kind == "finding"
    )


def test_the_stress_card_shows_every_reading_as_a_bar():
    market = market_of(candles("100/110/94/105"), tick=0.25)
    result = call(market, LONG | {"stop_loss": 5, "take_profit": 10}, "stress_backtest")
    [bars] = [b for b in result.card.blocks if b.title == "Under other assumptions"]
    assert [(item.label, item.value) for item in bars.items] == [
        ("As tested", -5),
        ("Bars' other path", 10),
        ("Limits a tick through", -5),
        ("A tick of slippage", -5.25),
    ]


def test_daily_bars_warn_whenever_minutes_would_tell_another_story(monkeypatch):
    monkeypatch.setattr(coarse_bars, "MINUTES", 40)
    found = [coarse_bars.trial(seed) for seed in range(40)]
    differing = [trial.warned for trial in found if trial.differs]
    assert len(differing) >= 10
    assert np.mean(differing) >= 0.9


def test_a_sweep_prices_its_choice_on_the_unseen_days_alone():
    market = market_of(candles("100 110 120 130 140 150 160 170 200 210"), tick=15)
    result = call(market, LONG | {"contracts": "{n}"}, "sweep_backtest", params={"n": [1]})
    assert "+40.0 points becomes +10.0" in warnings(result)[0]


UNKNOWABLE = "100/103/97/100 " * 40  # each day touches both ends of the bracket
BRACKET = LONG | {"stop_loss": 1, "take_profit": 2}
BOTH = (
    "The bars can't tell gain from loss: -40.0 points as tested, +80.0 if bars ran the other way."
)


def test_where_the_bars_cannot_tell_gain_from_loss_no_tool_gives_a_verdict():
    market = market_of(candles(UNKNOWABLE), point_value=1)
    card = call(market, BRACKET).card
    assert (card.headline, {item.color for item in card.blocks[0].items}) == (BOTH, {None})
    stress = call(market, BRACKET, "stress_backtest")
    assert (stress.card.headline, stress.details()["p_value"]) == (BOTH, None)
    odds = call(market, BRACKET, "challenge_backtest", rules={"target": 3, "drawdown": 2})
    assert odds.card.headline.startswith("The bars can't tell gain from loss: -$40 as tested")
    assert odds.details()["chance_pct"] is None
    for walk in (None, 2):
        rules, grid = (
            BRACKET | {"exit_bars": "{n}"},
            {"params": {"n": [1, 2]}, "walk_forward": walk},
        )
        assert call(market, rules, "sweep_backtest", **grid).card.headline.startswith(BOTH[:35])
    scan = call(market, BRACKET, "scan_backtest").card
    assert scan.headline == "The bars can't tell gain from loss on 1 symbol."
    assert set(warnings(call(market, BRACKET))) <= set(scan.notes)
    named = [
        {"name": "A", "strategy": BRACKET},
        {"name": "B", "strategy": LONG | {"commission": 5}},
    ]
    compared = run_tool("compare_backtests", {"strategies": named}, ToolContext(market))
    assert compared.card.headline == f"No clear winner. A: {BOTH}"
