"""The price of each assumption: a ledger's totals under its other scenarios."""

from typing import NamedTuple

import numpy as np

from barb.expressions.scope import Check
from barb.ledger.ledger import Ledger, Scenario, Totals


class ScenarioResult(NamedTuple):
    scenario: Scenario
    totals: Totals
    changed: int  # the trades that it enters alike and ends otherwise


def rerun(ledger: Ledger, check: Check, only: str | None = None) -> list[ScenarioResult]:
    """Only one other ledger is in memory at a time."""
    results = []
    for scenario in ledger.scenarios:
        if only in (None, scenario.key):
            check()
            other = scenario.run()
            results.append(ScenarioResult(scenario, other.totals, _trades_changed(ledger, other)))
            del other
    return results


def _trades_changed(ledger: Ledger, other: Ledger) -> int:
    changed, theirs = 0, {position.contract.symbol: position for position in other.positions}
    for position in ledger.positions:
        pair = position, theirs.get(position.contract.symbol, position)
        entered = [x.prices.bars.time[x.entry_bar] for x in pair]
        _, here, there = np.intersect1d(entered[0], entered[1], return_indices=True)
        # Not by P&L: a size that follows equity changes the parts of every later trade.
        ended = [np.stack([x.fills["price"][x.exits], x.exits - x.entries]) for x in pair]
        changed += int((ended[0][:, here] != ended[1][:, there]).any(axis=0).sum())
    return changed
