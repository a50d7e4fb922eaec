"""Runs a spec. Everything outside the simulator gets its results from here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.backtest import loop, scenarios, state, wording
from barb.backtest.notes import run_notes, why_no_trades
from barb.backtest.plan import Plan, Simulation
from barb.backtest.signals import Signals
from barb.backtest.spec import Spec
from barb.backtest.timeline import Timeline
from barb.errors import in_field
from barb.expressions.kinds import Known, Values
from barb.expressions.nodes import Node
from barb.expressions.scope import Check, Others, Scope, never_stop, no_others
from barb.ledger.breakdowns import Tally, by_keys
from barb.ledger.fills import CLOSE
from barb.ledger.ledger import Ledger
from barb.market import Instrument, Market
from barb.market.bars import Floats
from barb.market.market import View
from barb.notes import Note, warning


class TradeSignal(NamedTuple):
    """What made one trade, for its chart."""

    scope: Scope
    row: int  # the signal bar
    at_open: bool  # it was read at that bar's open
    entry: Node
    exit_conditions: list[Node]
    levels: dict[str, Node]  # by field


@dataclass(frozen=True, eq=False)
class Backtest:
    spec: Spec
    view: View
    ledger: Ledger
    groups: list[Tally]  # by `group_by`
    _run: Simulation

    @property
    def fingerprint(self) -> str:
        return self.spec.fingerprint(self.view)

    def rules(self) -> list[str]:
        return wording.rules(self._run.plan)

    def groups_in_words(self) -> str:
        return wording.groups_in_words(self._run.plan)

    def end_state(self) -> state.EndState:
        return state.end_state(self._run)

    def outlook(self) -> state.EndState:
        """For a period that reaches the end of the bars. A stop may have filled since its close."""
        run, plan = self._run, self._run.plan
        if plan.timeline.tape.last + 1 < len(plan.timeline.prices.bars):
            timeline = Timeline(self.view, self.spec.orders_work, to_the_end=True)
            run = Plan(self.spec, plan.signals, plan.contract, timeline).simulate()
        return state.outlook(run)

    def other_sizes(self) -> list[scenarios.Resized]:
        return list(scenarios.other_sizes(self._run.plan))

    def fields_in_points(self) -> list[str]:
        return scenarios.fields_in_points(self._run.plan)

    def signal_of(self, trade: int) -> TradeSignal:
        order = self._run.orders[trade]
        leg, row = self._run.plan.legs[order.leg], int(order.signal_row)
        exits = [rule.node for rule in leg.exits.values()]
        levels = {field: rule.node for field, rule in leg.levels.items() if rule.varies}
        return TradeSignal(leg.signals.scope, row, leg.timing == "open", leg.entry, exits, levels)

    def level_paths(self, trade: int) -> Floats:
        """The stop, and the target, on each base bar of a trade from its entry's; NaN for none."""
        plan, position = self._run.plan, self._run.position
        holding = self._run.desk.holdings[trade]
        levels = loop.fill_orders(plan.timeline.tape, plan.book, trace=True).traced
        first = position.sign[trade] * np.array([holding.stop, holding.target])
        moved = levels[:, position.entry_bar[trade] : position.exit_bar[trade]].T.copy()
        moved[: int(position.fills[int(position.entries[trade])].phase == CLOSE)] = np.nan
        path = pd.DataFrame(np.vstack([first, moved])).ffill().to_numpy().T
        return np.where(np.isinf(path), np.nan, path)


def run(
    spec: Spec,
    bars: Market | View,
    check: Check = never_stop,
    others: Others = no_others,
    contract: Instrument | None = None,
) -> Backtest:
    """A view stands in for the spec's own session and period, as to run only some of its days."""
    view = spec.view(bars) if isinstance(bars, Market) else bars
    simulation = Plan(spec, Signals(view, check, spec.map, others), contract).simulate()
    plan, desk, bare = simulation
    with in_field("group_by"):
        groups, hindsight = _grouped(simulation)
    traded = plan.contract.symbol
    ledger = replace(
        bare,
        description=view.describe()
        + ("" if traded == view.instrument.symbol else f" Traded as {traded}."),
        notes=run_notes(simulation) + (hindsight if bare else []),
        why_empty=None if bare else why_no_trades(plan, desk.counts),
        scenarios=list(scenarios.scenarios(simulation)) if bare else [],
    )
    return Backtest(spec, view, ledger, groups, simulation)


def ledgers_on(
    view: View, check: Check = never_stop, others: Others = no_others
) -> Callable[[Spec], Ledger]:
    """For many specs of which only totals are wanted. They share signals, and get no notes."""
    signals = lru_cache(2)(lambda names: Signals(view, check, dict(names), others))
    timeline = lru_cache(lambda orders_work: Timeline(view, orders_work))

    def ledger_of(spec: Spec) -> Ledger:
        check()
        shared = signals(tuple(spec.map.items()))
        return Plan(spec, shared, timeline=timeline(spec.orders_work)).simulate().ledger

    return ledger_of


def _grouped(run: Simulation) -> tuple[list[Tally], list[Note]]:
    """By `group_by`; and a warning for each key that is hindsight."""
    signals, notes = run.plan.signals, []

    def at_signal(text: str) -> Values:
        node = signals.checked(text, None)
        if node.known == Known.CLOSE and any(leg.timing == "open" for leg in run.plan.legs):
            notes.append(
                warning(
                    f"The groups are hindsight: '{node.latest_part().text}' is known only after "
                    "the entry. Put prev() round it for groups that you could trade."
                )
            )
        rows = run.orders["row" if node.calendar_only else "signal_row"]
        return Values(signals.at(node, rows, "next_open"), node.kind)

    keys = run.plan.spec.group_keys
    return by_keys(run.ledger, keys, signals.scope, at_signal) if keys else [], notes
