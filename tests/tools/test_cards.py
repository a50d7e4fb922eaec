"""Cards and summaries, word for word as the contract has them."""

import json

import pytest

from barb.assistant.prompt import system_prompt
from barb.errors import BarbError, Cancelled, FieldError
from barb.expressions.functions import FUNCTIONS
from barb.expressions.registry import FORMS
from barb.tools import (
    TOOLS,
    ToolContext,
    reference,
    run_tool,
    tool_definitions,
)
from tests.bars import candles, market_of, minutes

# From 100, on 28 and 29 December and 1 to 3 January: +30, -10, +1,500, -10 and +4.
FIVE_DAYS = candles(
    "100/130/100/130 100/100/80/80 100/2000/100/100 100/100/90/95 100/104/100/104", "2023-12-28"
)
RULES = {"entry": "true", "direction": "long", "stop_loss": 10, "take_profit": 1500, "exit_bars": 1}
GAPS = candles("10 12 11 15 15 12 14")


def backtested(strategy=RULES, frame=FIVE_DAYS, instrument=None, **request):
    context = ToolContext(market_of(frame, **instrument or {}))
    return run_tool("run_backtest", {"strategy": strategy, "title": "Test", **request}, context)


def pick(found, *keys):
    return {key: found[key] for key in keys if key in found}


def test_a_backtest_card():
    card = backtested().card.to_json()
    grid, chart, exits, trades = card["blocks"][:4]
    assert card["title"] == "Test · 5 trades"
    assert card["headline"] == "Made 1,514.0 points in 5 trades, before costs."
    assert [pick(item, "label", "value", "color") for item in grid["items"][:8]] == [
        {"label": "Trades", "value": "5"},
        {"label": "Win Rate", "value": "60.0%"},
        {"label": "PF", "value": "76.70"},
        {"label": "Total P&L", "value": "+1,514.0", "color": "green"},
        {"label": "Avg Win", "value": "+511.3"},
        {"label": "Avg Loss", "value": "-10.0"},
        {"label": "Max DD", "value": "10.0"},
        {"label": "Recovery", "value": "151.40"},
    ]
    assert (chart["type"], chart["x_key"]) == ("area-chart", "date")
    assert chart["series"] == [
        {"key": "equity", "label": "Equity", "style": "line"},
        {"key": "drawdown", "label": "Drawdown", "style": "area", "color": "red"},
    ]
    assert chart["data"][:3] == [
        {"date": "2023-12-28", "equity": 0, "drawdown": 0},
        {"date": "2023-12-28", "equity": 30, "drawdown": 0},
        {"date": "2023-12-29", "equity": 20, "drawdown": -10},
    ]
    assert exits["items"] == [
        {"label": "Target", "value": 1500, "detail": "1 trade (W:1 L:0)"},
        {"label": "Timeout", "value": 34, "detail": "2 trades (W:2 L:0)"},
        {"label": "Stop", "value": -20, "detail": "2 trades (W:0 L:2)"},
    ]
    assert list(trades["rows"][1].items()) == [
        *[("entry_date", "2023-12-29"), ("exit_date", "2023-12-29"), ("direction", "long")],
        *[("entry_price", 100), ("exit_price", 90), ("pnl", -10), ("exit_reason", "stop")],
        *[("bars_held", 1), ("entry_time", "2023-12-29"), ("exit_time", "2023-12-29")],
        *[("stop", 90), ("target", 1600), ("mae", 10), ("mfe", 0)],
        *[("contracts", 1), ("pnl_money", None), ("quantity", 1), ("r", -1)],
    ]
    assert trades["columns"] == list(trades["rows"][0])
    assert card["request"]["input"] == {"strategy": RULES, "title": "Test"}


def test_a_backtest_summary():
    assert backtested().model_response.splitlines() == [
        "Backtest: 5 trades | Win Rate 60.0% | PF 76.70 | Total +1514.0 pts | Max DD 10.0 pts",
        "Avg win: +511.3 pts | Avg loss: -10.0 pts | Best trade: +1500.0 pts | "
        "Worst trade: -10.0 pts | Avg bars held: 1.0 | Recovery factor: 151.40 | "
        "Most wins in a row: 1 | Most losses in a row: 1 | Green Days 3 | Red Days 2",
        "By year: 2023 +20.0 pts (2 trades, 50.0% won) | 2024 +1494.0 pts (3 trades, 66.7% won)",
        "Exits: stop -20.0 pts (2 trades: 0 W, 2 L) | target +1500.0 pts (1 trade: 1 W, 0 L) | "
        "timeout +34.0 pts (2 trades: 2 W, 0 L)",
        "Top 3 trades: +1534.0 pts (101.3% of total PnL)",
        "Size: 1 | Expectancy +302.80 pts | Closed DD 10.0 pts | Open DD 10.0 pts | "
        "Exposure 100.0%",
        "Months: 2 up, 0 down, of 2 | Best 2024-01 +1494.0 | Worst 2023-12 +20.0",
        "In R: mean +30.28 | median +0.40 | best +150.00 | worst -1.00",
        "Winners went against (MAE), pts: p25 0.0, median 0.0, p75 0.0, p90 0.0, most 0.0 | "
        "Losers went ahead (MFE), pts: p25 0.0, median 0.0, p75 0.0, p90 0.0, most 0.0",
        "Warning: Check take_profit: it is far from the market. "
        "It takes a distance in points, not a price or pips.",
        "Warning: Fewer than 30 trades: too few to trust.",
        "Note: TEST, daily bars, 2023-12-28 to 2024-01-03.",
        "Note: Entries are at the signal bar's open, where the condition is known.",
        "Note: No costs were charged. Give commission and slippage here, or once under "
        "[instruments.TEST] in the settings.",
    ]


def figures(result):
    return {item.label: item.value for item in result.card.blocks[0].items}


def test_money_follows_where_the_point_value_is_known():
    result = backtested(RULES | {"contracts": 2, "commission": 1.25}, instrument={"point_value": 2})
    shown = figures(result)
    assert (shown["Money"], shown["Money DD"], shown["Worst Day"]) == (
        "+$6,043.50",
        "$42.50",
        "-$42.50",
    )
    main = [item.label for item in result.card.blocks[0].items if item.rank == "main"]
    assert main == ["Win Rate", "PF", "Max DD", "Money DD", "Worst Day"]
    assert "Size: 2 |" in result.summary
    assert "| Money +$6,043.50 | Money DD $42.50 | Worst Day -$42.50 |" in result.summary
    assert (
        result.card.headline
        == "Made 1,510.9 points (+$6,043.50 on 2 TEST) in 5 trades, after costs."
    )


def test_a_worst_day_beyond_every_trades_loss_says_that_it_counts_open_trades():
    held = {"entry": "true", "direction": "long", "exit_bars": 3}
    result = backtested(held, candles("100 130 120"), {"point_value": 2})
    assert "Worst Day -$20 with open P&L" in result.summary


@pytest.mark.parametrize(("currency", "shown"), [("€", "+€37,850"), ("CHF", "+37,850 CHF")])
def test_money_is_in_the_instruments_currency(currency, shown):
    assert (
        figures(backtested(instrument={"point_value": 25, "currency": currency}))["Money"] == shown
    )


def test_small_prices_get_enough_decimals():
    assert (
        figures(backtested(frame=candles("1.0850/1.0873/1.0850/1.0873")))["Total P&L"] == "+0.00230"
    )


def test_no_losses_is_inf_in_strict_json_and_zero_has_no_colour():
    result = backtested(period="2023-12-28")
    assert (figures(result)["PF"], figures(result)["Recovery"]) == ("inf", "inf")
    assert (
        json.loads(json.dumps(result.details(), allow_nan=False))["metrics"]["profit_factor"]
        == "inf"
    )
    assert backtested(frame=candles("100")).card.to_json()["blocks"][0]["items"][3] == {
        "label": "Total P&L",
        "value": "0.0",
        "number": 0,
        "key": "total_pnl",
        "unit": "pts",
        "rank": "headline",
    }


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"entry": "false"}, "entry condition never triggered in this period."),
        (
            {"exit_target": 50},
            "skipped 5 signals: the entry price was already at or past the stop or target.",
        ),
        (
            {"entry_limit": 1},
            "5 signals, but price never reached the resting order while it worked.",
        ),
        (
            {"entry_at": "close", "flat_at": "close"},
            "5 signals, but each entry was due after flat_at or at the period's edge.",
        ),
        (
            {"entry": "close == 104"},
            "1 signal, but each entry was due after flat_at or at the period's edge.",
        ),
    ],
)
def test_no_trades_says_why(fields, why):
    result = backtested(RULES | fields)
    assert result.summary == f"Backtest: 0 trades — {why}"
    assert result.card.title == "Test"
    assert result.card.to_json()["blocks"] == [
        {"type": "metrics-grid", "items": [{"label": "Trades", "value": "0"}]}
    ]


def test_an_opening_range_on_daily_bars_points_to_the_timeframe():
    rules = RULES | {"entry_stop": "during('09:30-09:31', max(high))"}
    assert backtested(rules, minutes("1 2", "3 4")).summary.endswith(
        "entry_stop was unknown. A level from today's vwap or during() needs an intraday timeframe."
    )


def test_groups_end_the_card_and_the_summary():
    result = backtested(group_by="year()")
    assert [(i.label, i.value, i.detail) for i in result.card.blocks[4].items] == [
        ("2023", 20, "2 trades, 50.0% won"),
        ("2024", 1494, "3 trades, 66.7% won"),
    ]
    assert result.summary.endswith(
        "By year(): 2023 +20.0 pts (2 trades, 50.0% won) | 2024 +1494.0 pts (3 trades, 66.7% won)"
    )


def test_a_capped_card_keeps_its_figures_and_its_output(monkeypatch):
    for module in ("backtest.tool", "cards.statement"):
        monkeypatch.setattr(f"barb.tools.{module}.MAX_CARD_ROWS", 2)
    result = backtested(frame=minutes("1 2/9/2/9 9/9/3/3 3/4/3/4"), timeframe="1m")
    assert (len(result.card.blocks[3].rows), len(result.all_rows())) == (2, 4)
    assert [row["equity"] for row in result.card.blocks[1].data] == [0, 7, 1, 2]
    assert "Only the first 2 trades are listed" in result.card.notes[-1]


def test_unadjusted_futures_warn_of_rolls_where_days_are_compared():
    futures = {"profile": "futures"}
    warning = "Gaps in these futures prices may include contract rolls."
    assert warning in backtested(RULES | {"entry": "gap < 0"}, instrument=futures).card.notes
    assert warning not in backtested(instrument=futures).card.notes


@pytest.mark.parametrize(
    ("tool", "request_", "fields"),
    [
        ("run_query", {"query": {"where": "clse > 1"}}, ["query.where"]),
        ("run_query", {"where": "green"}, ["where"]),
        ("run_query", {"query": {"select": {"a": [1]}}}, ["query.select.a"]),
        ("run_backtest", {}, ["strategy"]),
        ("run_backtest", {"strategy": {}}, ["strategy.entry", "strategy.direction"]),
        ("run_backtest", {"strategy": "buy"}, ["strategy"]),
        ("run_backtest", {"strategy": RULES | {"stop_loss": [1]}}, ["strategy.stop_loss"]),
        (
            "run_backtest",
            {"strategy": [RULES, RULES | {"exit_bars": 0.5}]},
            ["strategy.1.exit_bars"],
        ),
        ("run_backtest", {"strategy": [RULES, RULES | {"entry": "?"}]}, ["strategy.1.entry"]),
        ("run_backtest", {"strategy": [RULES | {"stop": 1}]}, ["strategy.0.stop"]),
        ("run_backtest", {"strategy": RULES, "period": "1999"}, ["period"]),
        ("run_backtest", {"strategy": RULES, "timeframe": "5m"}, ["timeframe"]),
        ("run_backtest", [], ["request"]),
    ],
)
def test_errors_are_keyed_by_the_path_of_the_field(tool, request_, fields):
    with pytest.raises(FieldError) as refusal:
        run_tool(tool, request_, ToolContext(market_of(GAPS)))
    assert list(refusal.value.fields) == fields


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_every_tool_stops_when_asked(tool, demo):
    context = ToolContext(demo)
    context.cancel.set()
    with pytest.raises(Cancelled):
        run_tool(tool.name, next(iter(tool.examples.values()), {}), context)


def test_an_unknown_tool_gets_a_suggestion():
    with pytest.raises(BarbError, match="Did you mean 'run_query'"):
        run_tool("query", {}, ToolContext(market_of(GAPS)))


EXAMPLES = [(name, example) for name, tool in TOOLS.items() for example in tool.examples.values()]


DESCRIPTIONS = {each["name"]: each["description"] for each in tool_definitions()}


@pytest.mark.parametrize(
    ("tool", "example"), EXAMPLES, ids=[e.get("title", t) for t, e in EXAMPLES]
)
def test_every_example_that_claude_is_shown_runs_on_demo(demo, tool, example):
    assert json.dumps(example) in DESCRIPTIONS[tool]
    result = run_tool(tool, example, ToolContext(demo))
    assert len(result.card.blocks) > 1 or result.card.blocks[0].rows
    assert "DEMO (synthetic)" in result.model_response
    assert "null" not in result.summary


def test_claude_and_the_help_learn_every_function():
    names = {entry.signature.partition("(")[0] for entry in reference()}
    assert names == {*FUNCTIONS, *FORMS}
    prompt = system_prompt()
    assert all(entry.description and entry.signature in prompt for entry in reference())
