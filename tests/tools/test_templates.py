"""Any field of a backtest can be swept, and each variant is that backtest."""

import pytest

from barb.errors import FieldError
from barb.tools import ToolContext, run_tool
from barb.tools.sweep.request import SweepRequest

RULES = {"direction": "long", "entry": "dip", "stop_loss": 60, "exit_bars": 3}
BASE = {"period": "2024", "map": {"dip": "gap < -20"}, "capital": 500_000}


def with_rules(**rules):
    return {"strategy": RULES | rules}


@pytest.mark.parametrize(
    ("fields_for", "values"),
    [
        (lambda x: {"daily_loss_limit": x}, [300, "$900"]),
        (lambda x: {"trade_as": x}, ["NQ", "MNQ"]),
        (lambda x: {"map": {"dip": f"gap < -{x}"}}, [10, 40]),
        (lambda x: {"capital": x} | with_rules(risk_per_trade="1%"), [300_000, "900k"]),
        (lambda x: with_rules(risk_per_trade=f"{x}%"), [0.5, 2]),
        (lambda x: with_rules(scale_out=[{"percent": x, "take_profit": "1R"}]), [25, 75]),
        (lambda x: with_rules(scale_out=[{"percent": 50, "take_profit": f"{x}R"}]), [1, 2]),
    ],
)
def test_each_variant_makes_what_its_own_backtest_makes(demo, fields_for, values):
    def result(tool, x, **more):
        request = BASE | with_rules() | fields_for(x) | more
        return run_tool(tool, request, ToolContext(demo)).details()

    swept = result("sweep_backtest", "{x}", params={"x": values})["variants"]
    alone = [result("run_backtest", x)["metrics"]["total_pnl_money"] for x in values]
    assert alone[0] != alone[1]
    assert [variant["total_pnl_money"] for variant in swept] == pytest.approx(alone)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"capital": "{x}"}, "capital: With x=soon: Can't read 'soon' as money"),
        (with_rules(exit_bars="{x}"), "strategy.exit_bars: With x=soon: This takes a whole number"),
        ({"period": "{x}"}, "period: This is the same for every variant"),
        ({"capital": "{y}"}, "params: {y} has no values"),
        ({}, "params.x: No field holds {x}"),
    ],
)
def test_a_bad_template_names_the_field_and_the_value(fields, message):
    with pytest.raises(FieldError) as raised:
        SweepRequest.parse(with_rules() | fields | {"params": {"x": [5, "soon"]}})
    assert str(raised.value).startswith(message)
