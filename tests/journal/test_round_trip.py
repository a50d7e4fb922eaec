"""A random backtest's fills, exported in two overlapping parts, come back as the same ledger."""

import random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from barb.backtest.engine import run
from barb.backtest.spec import Spec
from barb.data.importing import trade_layouts
from barb.ledger.fills import ENTRY
from harness import exports

ZONES = ["America/Chicago", "America/Phoenix", "Europe/London", "Asia/Kolkata", "Australia/Sydney"]


def random_backtest(demo, chance):
    """Over the weeks in which Europe's clocks and America's change."""
    sides = [
        {
            "entry": f"{colour} and minute() == {chance.randrange(0, 60, 5)}",
            "direction": direction,
            "stop_loss": chance.choice([4, 15, 40]),
            "exit_bars": chance.randint(1, 9),
            "contracts": 3,
            "scale_out": [{"percent": 34, "take_profit": chance.choice([3, 10])}],
            "commission": 2 * exports.FEE,
        }
        for colour, direction in (("green", "long"), ("red", "short"))
    ]
    spec = {"strategy": sides, "timeframe": "5m", "period": "2024-10-17:2024-11-15"}
    return run(Spec.parse(spec), demo).ledger


def test_every_layout_is_written():
    assert set(exports.LAYOUTS) == {layout.name for layout in trade_layouts.LAYOUTS}


@pytest.mark.parametrize("layout", exports.LAYOUTS)
def test_the_round_trip(trader, demo, layout):
    chance = random.Random(layout)
    made, zone = random_backtest(demo, chance), ZoneInfo(chance.choice(ZONES))
    [position] = made.positions
    stamps = position.prices.bars.stamps(position.fills["bar"]).tz_convert(zone)
    fills = [
        exports.Fill(1000 + n, stamp, int(fill.quantity), fill.price, fill.reason == ENTRY)
        for n, (stamp, fill) in enumerate(zip(stamps, position.fills, strict=True))
    ]
    fills = [fill._replace(time=fill.time.to_pydatetime().replace(second=30)) for fill in fills]
    parts = [(0, chance.uniform(0.85, 0.95)), (chance.uniform(0.05, 0.15), 1)]
    for n, part in enumerate(chance.sample(parts, 2)):
        report = trader.bring(exports.export(layout, fills, *part), name=f"DEMO {n}.csv")
        assert layout in report

    back = trader.ledger()
    fees = 6 * exports.FEE * (layout in exports.WITHOUT_FEES)
    assert len(made) > 50
    assert back.money.pnl == pytest.approx(made.money.pnl + fees)
    for column in ("bar", "price"):
        assert np.array_equal(*(x.fills[column][x.exits] for x in (*back.positions, position)))
    assert np.array_equal(back.positions[0].entry_bar, position.entry_bar)
