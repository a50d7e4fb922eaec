"""Cards that the tools made on the synthetic DEMO market."""

import pytest

from barb.backend.candles import candles
from barb.contract.backend import BarsRequest
from barb.tools import run_tool
from barb.tools.base import COMPARE, ToolContext
from barb_tui.blocks.card import ShownCard, Unshown
from barb_tui.screens.compare import contenders
from barb_tui.screens.trade_or_day import ChartSubject

DIP = {"entry": "rsi(close, 2) < 20", "direction": "long", "stop_loss": 150, "take_profit": 200}
MARCH = {"strategy": DIP, "period": "2024-03", "session": "ETH", "timeframe": "4h"}


@pytest.fixture
def made(demo):
    def make(tool, tool_input):
        card = ShownCard(run_tool(tool, tool_input, ToolContext(demo)).card.to_json())
        assert not any(isinstance(block, Unshown) for block in card.blocks)
        return card

    return make


@pytest.mark.parametrize("timeframe", ["1m", "4h", "daily", "weekly"])
def test_each_fill_is_marked_on_a_candle_that_traded_at_its_price(made, demo, timeframe):
    rows = made("run_backtest", MARCH).tables[0].rows
    assert len(rows) > 3
    for subject in map(ChartSubject.of_trade, rows):
        days = {"first_day": str(subject.first_day), "last_day": str(subject.last_day)}
        request = BarsRequest(symbol="DEMO", timeframe=timeframe, session="ETH", margin=3, **days)
        bars = candles(demo, request).candles
        span = subject.span(bars)
        assert bars[span[0]].low <= subject.trade.entry_price <= bars[span[0]].high
        assert bars[span[-1]].low <= subject.trade.exit_price <= bars[span[-1]].high


def test_compared_cards_keep_their_own_results(made):
    cards = [
        made("run_backtest", request) for request in (MARCH, {"strategy": [DIP], "title": "All"})
    ]
    compared = made(
        "compare_backtests", {"strategies": contenders([(c.json, COMPARE) for c in cards], "DEMO")}
    )
    totals = sorted(sum(row["pnl"] for row in card.tables[0].rows) for card in cards)
    assert sorted(row["total_pnl"] for row in compared.tables[0].rows) == pytest.approx(totals)


def test_a_stress_card_has_findings_and_the_backtests_assumptions(made):
    backtest = made("run_backtest", MARCH)
    stress = made("stress_backtest", backtest.request.input)
    assert stress.findings
    assert backtest.assumptions[0] in stress.assumptions
