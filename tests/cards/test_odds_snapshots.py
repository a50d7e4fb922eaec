"""The cards of a challenge and of sweeps, on a synthetic walk."""

import pandas as pd
import pytest

from barb.tools import ToolContext, run_tool
from tests.bars import jumpy_walk, market_of
from tests.cards.stage import Stage, settle

DIP = {"entry": "red", "direction": "long", "exit_bars": 1, "commission": 2}
SWEEP = {
    "title": "Synthetic dip",
    "strategy": DIP | {"entry": "streak(red) >= {days}", "exit_bars": "{hold}"},
    "params": {"hold": [1, 2, 3, 5], "days": [1, 2, 3]},
}
RULES = {"target": 3000, "drawdown": 2000, "locks_at": 0}
CARDS = {
    "challenge": (
        "challenge_backtest",
        {"title": "Synthetic dip", "strategy": DIP | {"contracts": 8}, "rules": RULES},
    ),
    "sweep": ("sweep_backtest", SWEEP),
    "walk-forward": ("sweep_backtest", SWEEP | {"walk_forward": 3}),
}


@pytest.mark.parametrize("name", CARDS)
def test_card(snap_compare, name):
    market = market_of(jumpy_walk(pd.bdate_range("2023-01-02", periods=500), 4), point_value=50)
    card = run_tool(*CARDS[name], ToolContext(market)).card.model_copy(update={"request": None})
    assert snap_compare(Stage(card.to_json()), terminal_size=(80, 24), run_before=settle)
