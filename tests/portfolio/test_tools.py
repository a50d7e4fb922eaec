"""Portfolios in the other tools, each against the portfolio tool's own result."""

import json
import re
from unittest.mock import Mock

import pytest

from barb.errors import FieldError
from barb.tools import row_input, run_tool, tool_definitions
from barb.tools.playbook.record import save
from barb.tools.sweep import sources
from tests.portfolio.funds import adjusted, context_of, fund, sessions

DAYS = sessions("2021-01-01", "2023-12-31")
CONTEXT = context_of({symbol: fund(DAYS, seed) for seed, symbol in enumerate("ABC")})
FIXED = {"weight": {"A": 0.6, "B": 0.4}}
ROTATION = {"symbols": list("ABC"), "weight": "if(place(roc(close, {n})) == 1, 1, 0)"}
SHARED = {"timeframe": "monthly", "period": "2022:", "capital": 5000}


def rotation(months):
    return ROTATION | {"weight": ROTATION["weight"].format(n=months)}


def profit(request):
    return run_tool("run_portfolio", request, CONTEXT).details()["metrics"]["total_pnl_money"]


def compared(*contenders, **shared):
    strategies = [{"name": str(place)} | each for place, each in enumerate(contenders)]
    return run_tool("compare_backtests", {"strategies": strategies} | shared, CONTEXT)


def test_compare_shares_its_fields_with_portfolios_and_strategies():
    strategy = {"entry": "true", "direction": "long", "position": "100%"}
    both = {"portfolio": FIXED}, {"portfolio": rotation(3)}
    result = compared(*both, {"strategy": strategy}, **SHARED)
    found = [each["metrics"]["total_pnl_money"] for each in result.details()["strategies"]]
    assert found[:2] == [profit(SHARED | each["portfolio"]) for each in both]


def test_compare_gives_no_portfolio_a_head_start():
    both = {"portfolio": FIXED | {"timeframe": "yearly"}}, {"portfolio": rotation(6)}
    result = compared(*both, timeframe="monthly", period=":2023-06")
    alike = {"timeframe": "monthly", "period": "2021-12-31:2023-06"}  # the first year's end
    found = [each["metrics"]["total_pnl_money"] for each in result.details()["strategies"]]
    assert found == [profit(alike | each["portfolio"]) for each in both]
    assert "All start on 2021-12-31" in result.model_response
    assert "warning" not in result.card.note_kinds


def test_compare_gives_a_strategy_beside_a_portfolio_the_same_columns():
    strategy = {"entry": "true", "direction": "long", "position": "100%"}
    rows = compared({"portfolio": FIXED}, {"strategy": strategy}, **SHARED).card.blocks[1].rows
    for row in rows:
        assert row["final_equity"] == pytest.approx(5000 + row["total_pnl"], abs=0.011)
        assert row["max_drawdown_pct"] > 0


def test_compare_warns_of_a_head_start_that_was_asked_for():
    later = rotation(6) | {"deposit": 10, "period": "2021-07:"}
    result = compared({"portfolio": FIXED}, {"portfolio": later}, timeframe="monthly")
    assert "different money" in result.card.notes[0]
    assert "on 2021-01-29 and others only on 2021-07-30" in result.card.notes[1]
    rates = [row["cagr_pct"] for row in result.card.blocks[1].rows]
    assert f"{max(rates):+.1f}% a year, against {min(rates):+.1f}%" in result.card.headline
    with pytest.raises(FieldError, match=r"strategies.1.session: This is for a strategy"):
        compared({"portfolio": FIXED}, {"portfolio": FIXED, "session": "RTH"})
    with pytest.raises(FieldError, match=r"strategies.1.strategy: This field is required"):
        compared({"portfolio": FIXED}, {})


def test_a_sweep_chooses_on_the_seen_days_and_reports_beside_the_benchmark():
    request = SHARED | {"portfolio": ROTATION, "params": {"n": [1, 3, 6]}}
    result = run_tool("sweep_backtest", request | {"unseen_from": "2023-07-01"}, CONTEXT)
    seen = {n: profit(SHARED | rotation(n) | {"period": "2022:2023-06"}) for n in (1, 3, 6)}
    details, best = result.details(), max(seen, key=seen.get)
    assert [v["seen_pnl_money"] for v in details["variants"]] == pytest.approx([*seen.values()])
    unseen = profit(SHARED | rotation(best) | {"period": "2023-06:"})  # it buys as July opens
    assert details["best"]["unseen"]["total_pnl_money"] == unseen
    assert f"${abs(unseen):,.0f}, and A alone" in result.card.headline
    again = row_input("sweep_backtest", request, {"n": 3})
    assert again == SHARED | rotation(3) | {"title": "n=3", "tool": "run_portfolio"}


@pytest.mark.parametrize("lookbacks", [[1, 6], [1, 6, 3]])
def test_a_sweep_gives_a_shorter_lookback_no_head_start(lookbacks):
    request = {"portfolio": ROTATION, "params": {"n": lookbacks}, "timeframe": "monthly"}
    result = run_tool("sweep_backtest", request, CONTEXT)
    alike = {"timeframe": "monthly", "period": "2021-07-30:"}  # the bars' seventh month ends
    totals = [variant["total_pnl_money"] for variant in result.details()["variants"]]
    assert totals == pytest.approx([profit(alike | rotation(n)) for n in lookbacks])
    assert result.card.request.input == request | alike  # so a row opens with the same total
    assert "same days" not in result.model_response


def test_a_sweep_gives_a_shorter_timeframe_no_head_start():
    sizes = ["monthly", "yearly", "quarterly"]
    request = {"portfolio": FIXED | {"timeframe": "{rows}"}, "params": {"rows": sizes}}
    details = run_tool("sweep_backtest", request, CONTEXT).details()
    alone = [profit(FIXED | {"timeframe": size, "period": "2021-12-31:"}) for size in sizes]
    assert [variant["total_pnl_money"] for variant in details["variants"]] == pytest.approx(alone)
    assert details["variants_tried"] == 3


def test_a_sweep_works_out_the_weights_of_a_variant_once(monkeypatch):
    counted = Mock(wraps=sources.schedule_for)
    monkeypatch.setattr(sources, "schedule_for", counted)
    request = {"portfolio": ROTATION, "params": {"n": [*range(1, 11)]}, "timeframe": "monthly"}
    run_tool("sweep_backtest", request, CONTEXT)
    assert counted.call_count <= 10 + 2 + 2  # and the grid's ends, and the best one's neighbours


def test_each_part_of_a_walk_forward_is_invested_from_its_first_open():
    swept = {"weight": "{share}", "timeframe": "yearly"}
    request = {"portfolio": swept, "params": {"share": [1]}, "walk_forward": 4}
    frame = fund(DAYS, 0)
    closes = adjusted(frame)
    opens = closes * frame.open / frame.close
    walk = run_tool("sweep_backtest", request, CONTEXT).details()["walk_forward"]
    for part in walk["parts"]:
        held = closes[part["last_day"]] / opens[part["first_day"]] - 1
        assert part["unseen_pnl"] == pytest.approx(100_000 * held, abs=0.01)


@pytest.mark.parametrize("how", [{}, {"walk_forward": 2}])
def test_a_sweep_calls_no_years_of_rebalancing_two_trades(how):
    request = SHARED | how | {"portfolio": {"weight": "A={w},B=1-{w}"}, "params": {"w": [0.4, 0.6]}}
    result = run_tool("sweep_backtest", request, CONTEXT)
    shown = json.dumps([block.model_dump() for block in result.card.blocks]) + result.model_response
    assert not re.search(r"(?i)trades|\bflat\b", shown)
    assert re.search("starts? invested", " ".join(result.card.notes))


def test_claude_is_told_briefly():
    [told] = [tool for tool in tool_definitions() if tool["name"] == "run_portfolio"]
    assert len(json.dumps(told)) < 2500


def test_the_playbook_gives_the_return_since_and_the_trades_due():
    funds = {symbol: fund(DAYS, seed) for seed, symbol in enumerate("ABC")}
    then = context_of({symbol: frame[:"2023-10-31"] for symbol, frame in funds.items()})
    switch = {"weight": {"A": "if(month == 12, 1, 0)", "B": "if(month == 12, 0, 1)"}}
    request = switch | {"timeframe": "monthly", "period": "2022:2023-06", "deposit": 100}
    assert "starts after 2023-10-31" in save("Mix", request, then)
    assert "The rules are the same" in save("Mix", request | {"title": "x"}, CONTEXT, replace=True)
    result = run_tool("read_playbook", {"name": "Mix"}, CONTEXT)
    [found] = result.details()["strategies"]
    a, b = (adjusted(funds[s]).iloc[-1] / adjusted(funds[s])["2023-10-31"] - 1 for s in "AB")
    since = {"return_pct": 100 * b, "benchmark_return_pct": 100 * a, "rebalances": 2}
    assert found["since"] == pytest.approx(since)
    worth = run_tool("run_portfolio", request | {"period": "2022:"}, CONTEXT).details()["metrics"]
    bought = 100 + 100 * 100 / worth["final_equity"]
    assert found["state"]["due_pct"] == pytest.approx({"B": -100, "A": bought})
    due = (
        f"Due now, in percent of equity: sell B 100.0%, buy A {bought:.1f}%. That counts $100 paid"
    )
    assert due in result.model_response
    assert result.card.headline.startswith(f"Too early to tell: {b:+.1%} in the 41 days since")

    save("Long", {"strategy": {"entry": "true", "direction": "long"}}, then)
    assert "Together" in run_tool("read_playbook", {}, CONTEXT).model_response
    assert profit({"saved": "Mix"}) == profit(request)
    both = run_tool("compare_backtests", {"saved": ["Mix", "Long"]}, CONTEXT).details()
    assert both["strategies"][0]["metrics"]["total_pnl_money"] == profit(request)
    swept = {"saved": "Mix", "portfolio": {"deposit": "{paid}"}, "params": {"paid": [100, 200]}}
    first, _ = run_tool("sweep_backtest", swept, CONTEXT).details()["variants"]
    assert first["total_pnl_money"] == profit(request)
    with pytest.raises(FieldError, match="'Mix' is a portfolio, which stress doesn't take"):
        run_tool("stress_backtest", {"saved": "Mix"}, CONTEXT)


def test_the_playbook_keeps_the_warning_on_costs():
    request = {"weight": {"A": "if(green, 1, 0)"}}
    own = run_tool("run_portfolio", request, CONTEXT).card.notes[0]
    assert own.startswith("No commission is set")
    save("Daily", request, CONTEXT)
    assert own in run_tool("read_playbook", {"name": "Daily"}, CONTEXT).card.notes
