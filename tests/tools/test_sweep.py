"""The sweep, on synthetic bars."""

import threading
from functools import partial
from unittest.mock import Mock

import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.errors import Cancelled, FieldError
from barb.expressions.functions import indicators
from barb.studies.batches import in_batches
from barb.studies.grid import expand
from barb.tools import ToolContext, run_tool
from barb.tools.sweep.request import as_backtest
from tests.bars import candles, futures_hours, jumpy_walk, market_of

DAYS = jumpy_walk(pd.bdate_range("2023-01-02", periods=400), seed=11)
HALF_HOURS = market_of(jumpy_walk(futures_hours(60), seed=12), tick=0.25, point_value=20)
DIP = {"entry": "streak(red) >= 2", "direction": "long", "exit_bars": 1}


def run(tool, market=None, context=None, **request):
    return run_tool(tool, request, ToolContext(market or market_of(DAYS), **context or {}))


sweep = partial(run, "sweep_backtest")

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
    details = sweep(HALF_HOURS, strategy=TEMPLATE, params=GRID, timeframe="1h").details()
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
    result = sweep(
        regime_change(),
        strategy=rules,
        params={"side": ["short", "long"], "days": [2, 5, 1]},
    )
    best = result.details()["best"]
    assert (best["params"], best["seen_pnl"]) == ({"side": "long", "days": 5}, 140)
    assert (best["unseen"]["total_trades"], best["unseen"]["total_pnl"]) == (30, -300)
    assert (
        "Of 2 settings next to the best, 1 made money on the seen days and 1 on the unseen."
        in result.card.notes
    )
    grid, heatmap, table = result.card.blocks
    assert {item.label: item.value for item in grid.items}["Neighbours Up, Seen"] == "1 of 2"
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
    swept = sweep(
        strategy=DIP | {"entry": "red", "exit_bars": "{n}"}, params={"n": [1, 2]}
    ).details()
    winner = DIP | {"entry": "red", "exit_bars": swept["best"]["params"]["n"]}
    alone = run("stress_backtest", strategy=winner, period="last_120").details()
    assert swept["p_value"] == alone["p_value"] is not None


def test_a_sweep_in_which_nothing_trades_has_no_winner():
    result = sweep(strategy=DIP | {"entry": "gap > {n}"}, params={"n": [500, 600]})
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
        sweep(strategy=DIP | rules, params=params)
    assert message in str(refusal.value)


def test_a_sweep_shows_progress_and_stops_when_asked():
    request = {"strategy": DIP | {"stop_loss": "{stop}"}, "params": {"stop": [*range(1, 41)]}}
    seen, cancel = [], threading.Event()
    sweep(context={"progress": lambda *step: seen.append(step)}, **request)
    # After the variants come the unseen days, and then the report.
    assert (seen[0], seen[-2:], seen) == ((0, 42), [(40, 42), (41, 42)], sorted(seen))
    with pytest.raises(Cancelled):
        sweep(context={"cancel": cancel, "progress": lambda *_: cancel.set()}, **request)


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
    [variant] = expand(rules, {"op": [">="], "n": ["10 + 20"], "day": ["2024-10-10"]}, dict)
    assert variant.spec["entry"] == "gap >= 2 * (10 + 20) and date() > '2024-10-10'"


def test_stopping_waits_for_no_further_indicator(monkeypatch):
    cancel, computed, real = threading.Event(), [], indicators.indicator

    def pressing_escape(*arguments, **options):
        computed.append(options)
        cancel.set()
        return real(*arguments, **options)

    monkeypatch.setattr(indicators, "indicator", pressing_escape)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    rules = DIP | {"entry": "cci({n}) > cci(200)"}
    with pytest.raises(Cancelled):
        sweep(context={"cancel": cancel}, strategy=rules, params={"n": [*range(5, 105)]})
    assert len(computed) == 1


def test_a_long_cci_is_worked_in_pieces_with_a_chance_to_stop_between(monkeypatch):
    def variants(cancel):
        request = {"strategy": DIP | {"entry": "cci({n}) > 50"}, "params": {"n": [7, 20]}}
        return sweep(context={"cancel": cancel}, **request).details()["variants"]

    whole, pieces = (Mock(**{"is_set.return_value": False}) for _ in range(2))
    expected = variants(whole)
    monkeypatch.setattr(indicators, "_CCI_WORK_AT_ONCE", 200)
    assert variants(pieces) == expected
    assert pieces.is_set.call_count > whole.is_set.call_count + 40 + 13


def test_progress_moves_inside_a_batch_of_slow_work(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    told = threading.Event()

    def work(item):
        return item != 1 or told.wait(10)

    assert all(in_batches(work, range(64), lambda done, _: done == 1 and told.set()))


DAILY = {"entry": "true", "direction": "{side}", "exit_bars": 1}
SIDES = {"side": ["long", "short"]}


def days_that_move(*runs, **instrument):
    """Each run is a number of days and what each of them gains."""
    bars = (f"100/{100 + max(g, 0)}/{100 + min(g, 0)}/{100 + g} " * n for n, g in runs)
    return market_of(candles("".join(bars)), point_value=10, **instrument)


def test_a_walk_worked_by_hand():
    # Long leads by 80, then by 100; the fall of 160 hands the last part to short.
    market = days_that_move((40, 2), (20, 1), (20, -8), (20, -3))
    result = sweep(market, strategy=DAILY, params=SIDES, walk_forward=3, group_by="direction")
    walk = result.details()["walk_forward"]
    assert [(p["params"]["side"], p["seen_pnl"], p["unseen_pnl"]) for p in walk["parts"]] == [
        ("long", 80, 20),
        ("long", 100, -160),
        ("short", 60, 60),
    ]
    promised = 20 * (80 / 40 + 100 / 60 + 60 / 80)
    assert (walk["total_pnl"], walk["total_trades"], walk["changes"]) == (-80, 60, 1)
    assert walk["survived_pct"] == pytest.approx(-80 / promised * 100)
    assert "Seen Pace Kept none: it lost" in result.summary
    assert walk["next_params"] == {"side": "short"}
    assert result.card.headline == (
        "On unseen days the choices came to -80.0 pts: the tuning didn't hold."
    )
    _, curve, parts, *_, groups = result.card.blocks
    assert [row["equity"] for row in curve.data[::20]] == [0, 20, -140, -80]
    assert curve.data[0]["date"] == parts.rows[0]["first_day"] == "2024-02-26"
    assert {item.label: item.value for item in groups.items} == {"long": -140, "short": 60}


@pytest.mark.parametrize(
    ("runs", "walk_forward", "ending"),
    [
        ([(100, 1)], 2, "made +60.0 pts, but Barb can't tell that from luck."),  # a rising market
        ([(20, 1)], 2, "made +12.0 pts, on too few trades to tell."),
        ([(70, 2), (30, -10)], None, "the best came to -300.0 pts: the tuning didn't hold."),
        ([(20, 1)], None, "the best made +6.0 pts, on too few trades to tell."),
        (
            [(70, 0), (30, 1)],
            None,
            "money on the seen days; on the unseen, the best made +30.0 pts.",
        ),
    ],
)
def test_the_headline_says_what_to_conclude(runs, walk_forward, ending):
    market = days_that_move(*runs)
    card = sweep(market, strategy=DAILY, params=SIDES, walk_forward=walk_forward).card
    assert card.headline.endswith(ending)


@pytest.mark.parametrize(
    ("mondays", "ending"),
    [
        ((4, 4, -1), "+112.0 pts, and the timing beats chance."),
        ((5, -4), "+24.0 pts, which may be luck."),
    ],
)
def test_a_walks_parts_are_tested_against_chance_as_one(mondays, ending):
    # Each of the four parts has 12 trades, too few to test alone.
    weeks = [(mondays[week % len(mondays)], 1, -1, 1, -1) for week in range(80)]
    market = days_that_move(*((1, move) for week in weeks for move in week))
    rules = DAILY | {"entry": "dayofweek() == 0"}
    assert sweep(market, strategy=rules, params=SIDES, walk_forward=4).card.headline.endswith(
        ending
    )


def test_a_gain_that_a_tick_erases_is_not_praised_for_its_timing():
    # The 48 unseen Mondays make 112 points, and two ticks of 1.5 on each cost 144.
    weeks = [((4, 4, -1)[week % 3], 1, -1, 1, -1) for week in range(80)]
    market = days_that_move(*((1, move) for week in weeks for move in week), tick=1.5)
    rules = DAILY | {"entry": "dayofweek() == 0"}
    headline = sweep(market, strategy=rules, params=SIDES, walk_forward=4).card.headline
    assert headline.endswith("+112.0 pts, but -32.0 with a tick of slippage.")


@pytest.mark.parametrize(
    ("last_part", "long_until", "short_until"),
    [(1, "2024-04-05", None), (-9, "2024-04-05", "2024-05-17")],
)
def test_a_stress_test_knows_each_choice_of_a_walk(last_part, long_until, short_until):
    market = days_that_move((70, 1), (30, last_part))
    context = {"tried": sweep(market, strategy=DAILY, params=SIDES, walk_forward=2).tried}
    stressed = (
        run("stress_backtest", market, context, strategy=DAILY | {"direction": side})
        for side in SIDES["side"]
    )
    assert [found.details()["chosen_until"] for found in stressed] == [long_until, short_until]


def test_a_walk_ranks_in_money_where_sizes_differ():
    rules = DAILY | {"direction": "long", "contracts": "{n}"}
    found = sweep(days_that_move((50, 1)), strategy=rules, params={"n": [1, 3]}, walk_forward=2)
    walk = found.details()["walk_forward"]
    assert [part["params"]["n"] for part in walk["parts"]] == [3, 3]
    assert (walk["total_pnl"], walk["survived_pct"]) == (30 * 3 * 10, 100)


def test_a_part_before_which_nothing_traded_is_sat_out():
    rules = DAILY | {"entry": "date() > '2024-03-01'"}
    found = sweep(days_that_move((100, 1)), strategy=rules, params=SIDES, walk_forward=2).details()
    parts = found["walk_forward"]["parts"]
    assert [(p["params"], p["unseen_pnl"]) for p in parts] == [(None, 0), ({"side": "long"}, 30)]


def test_a_walk_prices_its_assumptions_over_all_the_parts():
    market = market_of(candles("100/101/100/101 " * 100), tick=0.25)
    card = sweep(market, strategy=DAILY, params=SIDES, walk_forward=3).card
    assert card.notes[0] == "A tick of slippage: +60.0 points becomes +30.0."
    assert card.note_kinds.count("warning") == 1


@pytest.mark.parametrize("seed", range(6))
def test_no_later_price_changes_an_earlier_choice(seed):
    def parts(frame):
        request = {"strategy": TEMPLATE, "params": GRID, "timeframe": "1h", "walk_forward": 4}
        return sweep(market_of(frame, tick=0.25), **request).details()["walk_forward"]["parts"]

    frame, cut = jumpy_walk(futures_hours(40), seed), seed % 4
    real = parts(frame)
    later = frame.index >= pd.Timestamp(real[cut]["first_day"]) - pd.Timedelta(hours=6)
    frame[later] = jumpy_walk(frame.index[later], seed + 100, start=1200)
    other = parts(frame)
    assert other[:cut] == real[:cut]
    assert [other[cut][key] == real[cut][key] for key in ("params", "seen_pnl", "unseen_pnl")] == [
        True,
        True,
        False,
    ]


def test_each_part_equals_its_choice_as_a_backtest_over_those_days():
    request = {"strategy": TEMPLATE, "params": GRID, "timeframe": "1h", "walk_forward": 3}
    for part in sweep(HALF_HOURS, **request).details()["walk_forward"]["parts"]:
        period = {"period": f"{part['first_day']}:{part['last_day']}"}
        alone = run("run_backtest", HALF_HOURS, **as_backtest(request, part["params"]) | period)
        assert alone.details()["metrics"]["total_pnl"] == pytest.approx(part["unseen_pnl"])


@pytest.mark.parametrize(
    ("parts", "message"),
    [(1, "2"), (21, "20"), (5, "all 5 would share 12"), (True, "walk_forward")],
)
def test_walk_refusals(parts, message):
    with pytest.raises(FieldError, match=message):
        sweep(days_that_move((20, 1)), strategy=DAILY, params=SIDES, walk_forward=parts)


def test_the_model_sees_all_of_a_small_grid_and_the_top_of_a_large_one():
    market, rules = days_that_move((10, 1)), DAILY | {"stop_loss": "{stop}"}
    small = sweep(market, strategy=DAILY, params=SIDES).summary
    assert "side=long: +7.0 (7), +10.0 | side=short: -7.0 (7), -10.0" in small
    large = sweep(market, strategy=rules, params=SIDES | {"stop": [*range(5, 105)]}).summary
    assert large.splitlines()[-1].count("side=") == 5


@pytest.mark.parametrize("unseen_from", ["2023-07-01", "2023-07", "2023-07-03"])
def test_a_date_sets_the_split(unseen_from):
    rules, params = DIP | {"exit_bars": "{n}"}, {"n": [1]}
    found = sweep(strategy=rules, params=params, unseen_from=unseen_from).details()
    before, after = (
        run("run_backtest", strategy=DIP, period=period).details()["metrics"]
        for period in (":2023-06", "2023-07:")
    )
    assert found["best"]["seen_pnl"] == before["total_pnl"]
    assert found["best"]["unseen"]["total_pnl"] == after["total_pnl"]
    # 130 of the 400 weekdays lie before July.
    assert "Chosen by P&L on the first 32% of the days. Unseen: from 2023-07-03." in found["notes"]


def test_a_walk_forward_starts_at_the_date():
    rules, params = DIP | {"exit_bars": "{n}"}, {"n": [1, 2]}
    found = sweep(strategy=rules, params=params, unseen_from=2024, walk_forward=2).details()
    assert "2024-01-01" in str(found["walk_forward"])
    assert "2023-" not in str(found["walk_forward"]).replace("2023-12-29", "").replace(
        "2023-01", ""
    )


@pytest.mark.parametrize(
    ("unseen_from", "said"),
    [
        ("2022", "runs from 2023-01-02"),
        ("2030", "Each side"),
        ("July", "Can't read"),
        ("2024:", "only"),
    ],
)
def test_a_split_that_is_no_day_of_the_period_is_refused(unseen_from, said):
    with pytest.raises(FieldError, match=f"unseen_from: .*{said}"):
        sweep(strategy=DIP | {"exit_bars": "{n}"}, params={"n": [1]}, unseen_from=unseen_from)
