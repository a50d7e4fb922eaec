"""The price of each assumption: the same backtest under every other reading that applies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from barb.backtest.engine import Run, plan_for
from barb.backtest.ledger import Ledger
from barb.backtest.legs import PlannedLeg
from barb.backtest.notes import stops_sleep
from barb.backtest.orders import Plan, plan_orders
from barb.backtest.records import Book
from barb.expressions.nodes import Call, ColumnRef, Node

Assumption = Literal["path", "overnight", "rolls", "timing", "touch", "costs"]


@dataclass(frozen=True)
class Reading:
    assumption: Assumption
    trades: int
    changed: int  # the trades that it enters alike and ends otherwise
    points: float
    money: float


def other_readings(run: Run, without_rolls: Callable[[], Plan | None]) -> Iterator[Reading]:
    """`without_rolls` plans the same request on bars from which the likely rolls are taken out."""
    plan, ledger = run.plan, run.ledger
    reruns: dict[Assumption, Callable[[], Ledger | None]] = {
        "path": lambda: other_path(plan),
        "overnight": lambda: _all_hours(plan) if stops_sleep(plan, ledger) else None,
        "rolls": lambda: other.work() if (other := without_rolls()) else None,
        "timing": lambda: _a_bar_later(plan),
        "touch": lambda: _through_limits(plan),
        "costs": lambda: _with_a_tick(plan),
    }
    for assumption, rerun in reruns.items():
        plan.signals.scope.check()
        if (other := rerun()) is not None:
            totals = other.points.total, other.money.total
            yield Reading(assumption, len(other), trades_changed(ledger, other), *totals)
        del other  # before the next is made


def trades_changed(ledger: Ledger, other: Ledger) -> int:
    ours, theirs = (x.bars.time[x.entry_bar] for x in (ledger, other))
    _, here, there = np.intersect1d(ours, theirs, return_indices=True)
    # Not by P&L: a size that follows equity changes the parts of every later trade.
    ended = [np.stack([x.fills["price"][x.exits], x.exits - x.entries]) for x in (ledger, other)]
    return int((ended[0][:, here] != ended[1][:, there]).any(axis=0).sum())


def other_path(plan: Plan) -> Ledger | None:
    """None where the order of a bar's high and low can't matter."""
    watches_lows = plan.account.daily_loss_limit is not None
    watches_lows |= any(s.has_stop or s.breakeven_after for s in plan.strategies)
    rests = any(strategy.resting_price is not None for strategy in plan.strategies)
    return plan.work(plan.book._replace(high_first=True)) if watches_lows or rests else None


def _all_hours(plan: Plan) -> Ledger | None:
    if len(plan.view.history.bars) == len(plan.view.base):
        return None
    account = plan.account.model_copy(update={"orders_work": "all"})
    return plan_for(plan.signals, plan.strategies, account, plan.contract).work()


def _a_bar_later(plan: Plan) -> Ledger | None:
    """Whatever fills at the very price that it reads waits for the next base bar's open."""
    view = plan.view
    in_parts = len(view.base) > len(view.rows)
    hasty = [fills_at_own_open(leg) and (in_parts or view.base.size.intraday) for leg in plan.legs]
    strategies = []
    for leg, at_own_open in zip(plan.legs, hasty, strict=True):
        waits = leg.enters_at_own_close or (at_own_open and not in_parts)
        later = {"entry_at": "next_open"} if waits else {}
        later |= {"exit_at": "open"} if leg.exits_at_own_close else {}
        strategies.append(leg.strategy.model_copy(update=later))
    if strategies != plan.strategies:
        plan = plan_orders(plan.signals, plan.timeline, strategies, plan.account, plan.contract)
    elif not any(hasty):
        return None
    return plan.work(_with_legs(plan.book, "delay", np.logical_and(hasty, in_parts)))


def fills_at_own_open(leg: PlannedLeg) -> bool:
    at_open = leg.timing == "open" and leg.strategy.resting_price is None
    on_this_bar = leg.entry.walk(
        into=lambda node: not (isinstance(node, Call) and node.function.role == "previous")
    )
    return at_open and any(map(_is_price, on_this_bar))


def _is_price(node: Node) -> bool:
    return isinstance(node, ColumnRef | Call) and not node.parts and node.reads_bars


def _through_limits(plan: Plan) -> Ledger | None:
    has_limits = any(
        s.parts or (s.entry_limit, s.take_profit, s.exit_target) != (None, None, None)
        for s in plan.strategies
    )
    tick = plan.contract.tick
    return plan.work(plan.book._replace(through=float(tick))) if tick and has_limits else None


def _with_a_tick(plan: Plan) -> Ledger | None:
    tick = plan.contract.tick
    if not tick or any(strategy.has_costs for strategy in plan.strategies):
        return None
    return plan.work(_with_legs(plan.book, "slippage", tick))


def _with_legs(book: Book, field: str, value: object) -> Book:
    legs = book.legs.copy()
    legs[field] = value
    return book._replace(legs=legs)
