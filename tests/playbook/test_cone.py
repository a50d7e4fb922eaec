import numpy as np
import pytest

from barb.studies.cone import at_the_last_price, cone, totals
from barb.tools import ToolContext
from barb.tools.strategies import BacktestRequest, backtest
from tests.bars import candles, market_of


@pytest.mark.parametrize(("history", "later"), [(30, 20), (40, 200), (400, 50)])
def test_an_unchanged_strategy_stays_inside_about_nine_times_in_ten(history, later):
    """Three trades in ten win three times what the others lose."""
    rng, inside = np.random.default_rng(history), 0
    for _ in range(300):
        pnl = np.where(rng.random(history + later) < 0.3, 3, -1) + rng.normal(
            0, 0.2, history + later
        )
        low, high = totals(pnl[:history], np.array([later]))[:, 0]
        inside += low <= pnl[history:].sum() <= high
    assert 0.83 < inside / 300 < 0.95


def test_results_that_grew_with_the_price_are_brought_to_todays():
    prices, signs = np.array([100.0, 200, 400, 800]), np.array([1, -1, 1, -1])
    assert at_the_last_price(signs * prices / 100, prices) == pytest.approx(signs * 8)
    assert at_the_last_price(signs * 20.0, prices) == pytest.approx(signs * 20)


def test_a_size_in_percent_compounds_from_the_first_capital():
    strategy = {"entry": "true", "direction": "long", "exit_bars": 1, "position": "100%"}
    request = BacktestRequest.parse({"strategy": strategy, "capital": 1e9})
    run = backtest(request, ToolContext(market_of(candles("100/110/100/110 " * 25))))
    for edge in cone(run.ledger, np.array([0, 1, 2])):
        assert edge == pytest.approx([0, 1e8, 2.1e8], rel=1e-5)
