"""Compare, sweep and stress."""

import threading

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.backtest.batches import in_batches
from barb.backtest.grid import expand
from barb.backtest.ledger import Swings
from barb.backtest.stress import Doubt, bootstrap
from barb.errors import Cancelled, FieldError
from barb.tools import ToolContext, run_tool
from benchmarks import calibration
from tests.bars import candles, futures_hours, jumpy_walk, market_of

DAYS = jumpy_walk(pd.bdate_range("2023-01-02", periods=400), seed=11)
HALF_HOURS = market_of(jumpy_walk(futures_hours(60), seed=12), tick=0.25, point_value=20)
DIP = {"entry": "streak(red) >= 2", "direction": "long", "exit_bars": 1}


def call(tool, market=None, context=None, **request):
    return run_tool(
        f"{tool}_backtest", request, ToolContext(market or market_of(DAYS), **context or {})
    )


def compare(*contenders, frame=DAYS, **request):
    strategies = [{"name": chr(65 + place), **one} for place, one in enumerate(contenders)]
    return run_tool(
        "compare_backtests", {"strategies": strategies, **request}, ToolContext(market_of(frame))
    )


def test_compare_draws_each_curve_and_places_by_pnl():
    frame = candles("100/105/100/105 100/100/97/97 100/110/100/110")
    daily = {"entry": "true", "exit_bars": 1}
    result = compare(
        {"strategy": daily | {"direction": "short"}},
        {"strategy": daily | {"direction": "long"}, "period": "2024-01-02:"},
        {"strategy": daily | {"direction": "long", "entry": "false"}},
        frame=frame,
    )
    chart, table = result.card.blocks
    assert [[row[series.key] for row in chart.data] for series in chart.series] == [
        [-5, -2, -12],
        [None, -3, 7],
        [0, 0, 0],
    ]
    assert [(r["place"], r["name"], r["total_pnl"]) for r in table.rows] == [
        (1, "B", 7),
        (2, "C", 0),
        (3, "A", -12),
    ]
    assert result.summary.splitlines()[1].startswith("1. B: 2 trades | Win Rate 50.0%")
    assert "B: TEST, daily bars, 2024-01-02 to 2024-01-03." in result.card.notes


@pytest.mark.parametrize(
    ("contenders", "field"),
    [
        ([{"strategy": DIP}], "strategies"),
        ([{"strategy": DIP}] * 9, "strategies"),
        ([{"strategy": DIP}, {"strategy": DIP, "name": "A"}], "strategies.1.name"),
        ([{"strategy": DIP}, {"strategy": DIP | {"entry": "x"}}], "strategies.1.strategy.entry"),
    ],
)
def test_compare_refusals(contenders, field):
    with pytest.raises(FieldError) as refusal:
        compare(*contenders)
    assert list(refusal.value.fields) == [field]


TEMPLATE = {
    "entry": "close > sma(close, {n})",
    "direction": "{side}",
    "stop_loss": "{stop}",
    "take_profit": "{stop}%",
    "entry_at": "{at}",
    "slippage": 0.25,
    "commission": 4,
}
GRID = {"n": [3, 8], "stop": [0.6, 5, 40], "side": ["long", "short"], "at": ["auto", "close"]}


def test_each_variant_equals_the_same_backtest_run_alone():
    details = call("sweep", HALF_HOURS, strategy=TEMPLATE, params=GRID, timeframe="1h").details()
    assert len(details["variants"]) == 24
    last_seen = pd.bdate_range("2024-01-08", periods=60)[41].date()
    for variant in details["variants"]:
        rules = {
            k: v.format(**variant["params"]) if isinstance(v, str) else v
            for k, v in TEMPLATE.items()
        }
        for part, period in (("total", None), ("seen", f":{last_seen}")):
            alone = run_backtest(HALF_HOURS, rules, timeframe="1h", period=period).metrics
            assert (variant[f"{part}_trades"], variant[f"{part}_pnl"]) == (
                alone.total_trades,
                alone.total_pnl,
            )


def regime_change():
    """Every day gains 2 for 70 days, then loses 10 for 30."""
    return market_of(candles("100/102/100/102 " * 70 + "100/100/90/90 " * 30))


def test_the_choice_never_sees_the_last_days():
    rules = {"entry": "dayofweek() < {days}", "direction": "{side}", "exit_bars": 1}
    result = call(
        "sweep",
        regime_change(),
        strategy=rules,
        params={"side": ["short", "long"], "days": [2, 5, 1]},
    )
    best = result.details()["best"]
    assert (best["params"], best["seen_pnl"]) == ({"side": "long", "days": 5}, 140)
    assert (best["unseen"]["total_trades"], best["unseen"]["total_pnl"]) == (30, -300)
    assert (
        "Of the best's 2 neighbours, 1 made money on the seen days and 1 on the unseen."
        in result.card.notes
    )
    grid, heatmap, table = result.card.blocks
    assert {item.label: item.value for item in grid.items}["Neighbours Agree"] == "1 of 2"
    assert (heatmap.marked, len(heatmap.rows), len(table.rows)) == (best["params"], 6, 6)
    assert table.rows[0] == {
        "side": "long",
        "days": 5,
        "seen_pnl": 140,
        "seen_trades": 70,
        "total_pnl": -160,
        "total_trades": 100,
    }


def test_a_sweeps_p_value_is_its_winners_on_the_unseen_days_alone():
    swept = call(
        "sweep", strategy=DIP | {"entry": "red", "exit_bars": "{n}"}, params={"n": [1, 2]}
    ).details()
    winner = DIP | {"entry": "red", "exit_bars": swept["best"]["params"]["n"]}
    alone = call("stress", strategy=winner, period="last_120").details()
    assert swept["p_value"] == alone["p_value"] is not None


def test_a_sweep_in_which_nothing_trades_has_no_winner():
    result = call("sweep", strategy=DIP | {"entry": "gap > {n}"}, params={"n": [500, 600]})
    assert (result.details()["best"], result.details()["p_value"]) == (None, None)
    assert "too few to tell" in result.model_response


@pytest.mark.parametrize(
    ("rules", "params", "message"),
    [
        (
            {"stop_loss": "{a}", "take_profit": "{b}"},
            {"a": [*range(101)], "b": [*range(100)]},
            "10,100 variants; the limit is 10,000",
        ),
        ({"stop_loss": "{stpo}"}, {"stop": [1]}, "{stpo} has no values. Did you mean 'stop'"),
        ({}, {"stop": [1]}, "params.stop: No field holds {stop}"),
        ({"stop_loss": "{stop}"}, {"stop": [1, 1.0]}, "listed twice"),
        ({"stop_loss": "{stop}"}, {"stop": []}, "params.stop"),
        (
            {"stop_loss": "{stop}"},
            {"stop": [5, 0]},
            "strategy.stop_loss: With stop=0: A distance is above 0",
        ),
        ({"exit_bars": "{n}"}, {"n": [1.5]}, "strategy.exit_bars: With n=1.5"),
        ({"entry": "{x} > 0"}, {"x": ["gap", "next(gap)"]}, "looks into the future"),
        ({"stop_loss": "{total_pnl}"}, {"total_pnl": [1]}, "column of this name"),
    ],
)
def test_sweep_refusals(rules, params, message):
    with pytest.raises(FieldError) as refusal:
        call("sweep", strategy=DIP | rules, params=params)
    assert message in str(refusal.value)


def test_a_sweep_shows_progress_and_stops_when_asked():
    request = {"strategy": DIP | {"stop_loss": "{stop}"}, "params": {"stop": [*range(1, 41)]}}
    seen, cancel = [], threading.Event()
    call("sweep", context={"progress": lambda *step: seen.append(step)}, **request)
    assert (seen[0], (40, 40) in seen) == ((0, 40), True)
    with pytest.raises(Cancelled):
        call("sweep", context={"cancel": cancel, "progress": lambda *_: cancel.set()}, **request)


def test_work_that_is_stopped_leaves_the_rest_undone():
    done = []

    def work(item):
        if item == 0:
            raise Cancelled
        threading.Event().wait(0.001)
        done.append(item)

    with pytest.raises(Cancelled):
        in_batches(work, range(50_000), lambda *_: None)
    assert len(done) < 25_000


def test_the_p_value_matches_shifting_the_signal_by_hand():
    signal = (
        ((DAYS.close < DAYS.open) & (DAYS.close < DAYS.open).shift(fill_value=False))
        .shift(fill_value=False)
        .to_numpy()
    )
    body = (DAYS.close - DAYS.open).to_numpy()
    scores = [
        (pnl := body[np.roll(signal, shift)]).mean() / pnl.std(ddof=1) for shift in range(360)
    ]
    details = call("stress", strategy=DIP).details()
    assert details["shifts"] == 359  # up to nine tenths of the 400 days
    assert details["p_value"] == pytest.approx(np.mean(np.array(scores) >= scores[0] - 1e-12))


def test_shifted_price_levels_become_distances_and_keep_their_time_of_day():
    def p_value(**exits):
        rules = {"entry": "time() == '11:30' and gap > 0", "direction": "short", **exits}
        return call("stress", HALF_HOURS, strategy=rules, timeframe="1h").details()["p_value"]

    as_prices = p_value(stop_price="open + 3", exit_target="open - 4")
    assert as_prices == p_value(stop_loss=3, take_profit=4) is not None


def test_an_entry_with_exit_when_must_also_pass_with_a_timed_exit():
    rules = {"entry": "rsi(close, 2) < 20", "direction": "long"}
    harder = []
    for seed in range(4):
        market = market_of(calibration.plain(np.random.default_rng(seed), 400))
        found = call("stress", market, strategy=rules | {"exit_when": "close > sma(close, 5)"})
        bars = round(found.details()["metrics"]["avg_bars_held"]) - 1
        timed = call("stress", market, strategy=rules | {"exit_bars": bars}).details()["p_value"]
        assert found.details()["p_value"] >= timed
        harder.append(f"with exit_bars {bars} in place of exit_when" in found.model_response)
    assert any(harder)


def test_a_very_busy_entry_gets_fewer_shifts(monkeypatch):
    monkeypatch.setattr("barb.backtest.chance.MAX_SHIFTED_ORDERS", 24_000)
    assert call("stress", strategy=DIP | {"entry": "dayofweek() < 3"}).details()["shifts"] == 100


def day_trades(pnl):
    return Swings(pnl, pnl, pnl, np.zeros(len(pnl)))


def test_the_range_holds_the_truth_for_lopsided_results():
    # One trade in four wins, by any amount: the true expectancy is zero.
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((200, 50)) < 0.25, rng.exponential(3, (200, 50)), -1)
    doubts = [bootstrap(day_trades(pnl), lambda *_: None) for pnl in samples]
    assert (
        0.91
        <= np.mean([doubt.expectancy_low <= 0 <= doubt.expectancy_high for doubt in doubts])
        < 1
    )
    assert bootstrap(day_trades(np.full(30, -2.0)), lambda *_: None) == Doubt(-2, -2, 60, 60)


def test_a_sweeps_value_stays_one_value_inside_an_expression():
    rules = {"entry": "gap {op} 2 * {n} and date() > '{day}'"}
    [variant] = expand([DIP | rules], {"op": [">="], "n": ["10 + 20"], "day": ["2024-10-10"]})
    assert variant.strategies[0].entry == "gap >= 2 * (10 + 20) and date() > '2024-10-10'"


def test_a_rising_market_does_not_pass_for_skill():
    rising = market_of(calibration.plain(np.random.default_rng(0), 600, drift=0.005))
    details = call("stress", rising, strategy=DIP | {"entry": "day_of_month() < 9"}).details()
    assert details["bootstrap"]["expectancy_low"] > 0
    assert details["p_value"] > 0.05


def test_an_entry_on_nearly_every_day_gets_no_p_value_but_a_bootstrap():
    result = call("stress", strategy=DIP | {"entry": "true"})
    assert (result.details()["p_value"], bool(result.details()["bootstrap"])) == (None, True)
    assert "No p-value: the entry fires on 100% of days" in result.model_response


@pytest.mark.parametrize("entry", ["false", "day_of_month() == 1"])
def test_too_few_trades_gives_no_verdict(entry):
    result = call("stress", strategy=DIP | {"entry": entry})
    assert (result.details()["p_value"], result.details()["bootstrap"]) == (None, None)
    assert result.card.blocks[0].items[0].value == "too few to tell"


def test_the_bootstrap_range_is_near_the_textbook_one_and_repeats():
    request = {"strategy": DIP | {"entry": "true"}}
    body = DAYS.close - DAYS.open
    doubt = call("stress", **request).details()["bootstrap"]
    assert doubt["expectancy_low"] == pytest.approx(
        body.mean() - 1.96 * body.sem(), abs=0.4 * body.sem()
    )
    assert doubt["expectancy_high"] == pytest.approx(
        body.mean() + 1.96 * body.sem(), abs=0.4 * body.sem()
    )
    # A driftless walk's expected drawdown is about 1.25 standard deviations of its total.
    assert 0.7 < doubt["drawdown_typical"] / (body.std() * len(body) ** 0.5) < 1.8
    assert call("stress", **request).card == call("stress", **request).card


def test_fragility():
    frame = candles(
        " ".join(f"100/{100 + max(r, 0)}/{100 + min(r, 0)}/{100 + r}" for r in (9, -4, 20, 6, 1)),
        "2023-12-28",
    )
    rules = {"entry": "true", "direction": "long", "exit_bars": 1, "slippage": 0.5, "commission": 1}
    details = call("stress", market_of(frame), strategy=rules).details()
    assert details["pnl_without_best_three"] == (-4 - 2) + (1 - 2)
    assert (details["cost_charged"], details["breakeven_cost"]) == (2, pytest.approx(32 / 5))
    assert [(year["label"], year["pnl"]) for year in details["years"]] == [
        ("2023", 1),
        ("2024", 21),
    ]


def test_variants_are_counted_once_across_the_conversation():
    tried = call("run", strategy=DIP | {"stop_loss": 5}).tried
    assert call("run", strategy=DIP | {"stop_loss": "5.0"}, title="Again").tried == tried
    swept = call(
        "sweep",
        context={"tried": tried},
        strategy=DIP | {"stop_loss": "{s}"},
        params={"s": [5, 6, 7]},
    )
    stressed = call("stress", context={"tried": tried | swept.tried}, strategy=DIP)
    assert "Note: 3 variants have been tried" in swept.model_response
    assert "Note: 4 variants have been tried" in stressed.model_response
    assert stressed.card.blocks[0].items[-1].value == "4"


@pytest.fixture
def p_values(monkeypatch):
    monkeypatch.setattr("barb.backtest.chance.MAX_SHIFTS", 59)
    monkeypatch.setattr("barb.backtest.stress.RESAMPLES", 10)
    return lambda case: list(map(case.p_value, range(30)))


@pytest.mark.parametrize("name", calibration.EDGELESS)
def test_edgeless_markets_seldom_pass(name, p_values):
    found = p_values(calibration.EDGELESS[name])
    significant, untested = calibration.shares(found)
    assert significant <= 5 / 30  # a true 5% passes this 997 times in 1,000
    assert untested <= 0.1
    assert 0.3 < np.mean([p for p in found if p]) < 0.7


def test_a_planted_edge_is_mostly_found(p_values):
    assert calibration.shares(p_values(calibration.PLANTED))[0] >= 0.5
