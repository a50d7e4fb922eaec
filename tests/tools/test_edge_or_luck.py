"""Compare and sweep."""

import threading

import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.backtest.batches import in_batches
from barb.backtest.grid import expand
from barb.errors import Cancelled, FieldError
from barb.tools import ToolContext, run_tool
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


def test_a_sweeps_value_stays_one_value_inside_an_expression():
    rules = {"entry": "gap {op} 2 * {n} and date() > '{day}'"}
    [variant] = expand([DIP | rules], {"op": [">="], "n": ["10 + 20"], "day": ["2024-10-10"]})
    assert variant.strategies[0].entry == "gap >= 2 * (10 + 20) and date() > '2024-10-10'"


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
