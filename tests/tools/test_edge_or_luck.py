"""Compare, and the count of variants tried."""

import pandas as pd
import pytest

from barb.errors import FieldError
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
