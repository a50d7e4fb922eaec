"""The same backtest with one thing changed: an assumption, its size, or the scale of prices."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from barb.backtest.legs import PlannedLeg
from barb.backtest.loop import codes
from barb.backtest.loop.records import Book
from barb.backtest.notes import base_bar, hides_splits
from barb.backtest.plan import Plan, Simulation
from barb.backtest.signals import Signals
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import Kind
from barb.expressions.nodes import Call, ColumnRef, Constant, Node
from barb.ledger.ledger import Ledger, Scenario
from barb.market.bars import PRICES, Floats

_SIZES = (0.25, 0.5, 1, 2, 4)
_LEAST_COST = 1e-4  # of the price, in place of a tick that the bars no longer show
_SCALE = 1024  # a power of two, so that no comparison changes by rounding
_MOSTLY = 0.99  # of the bars


def scenarios(run: Simulation) -> Iterator[Scenario]:
    """The other reading of each assumption that applies."""
    plan, book, view, tick = run.plan, run.plan.book, run.plan.view, run.plan.contract.tick
    spec, strategies, bar = plan.spec, plan.spec.strategies, base_bar(plan)
    if spec.daily_loss_limit or any(
        s.has_stop or s.breakeven_after or s.resting_price is not None or s.steps
        for s in strategies
    ):
        repair = "" if view.base.size.seconds <= 60 else " Finer bars would settle it."
        yield Scenario(
            "path",
            "Bars' other path",
            "if bars ran the other way",
            f"A {bar} can't tell if its high or low came first in {{trades}}: "
            f"the other way, {{change}}.{repair}",
            partial(_ledger, plan, book._replace(high_first=True)),
        )
    if later := _a_bar_later(plan):
        price = "open" if any(map(_fills_at_own_open, plan.legs)) else "close"
        when = f"a {bar} later" if price == "open" else "at the next open"
        yield Scenario(
            "timing",
            "Filled a bar later",
            "if filled a bar later",
            f"The rule reads the very {price} at which it fills: if filled {when}, {{change}}.",
            later,
        )
    if adjusted := hides_splits(plan):
        period = view.base.between(view.first_day, view.last_day)
        tick = _LEAST_COST * float(view.base.low[period].min())
    if tick and any(map(_has_limits, plan.legs)):
        yield Scenario(
            "touch",
            "Limits a tick through",
            "if a touch doesn't fill",
            "A touch fills a limit: if price must trade a tick through it, {change}.",
            partial(_ledger, plan, book._replace(through=float(tick))),
        )
    if run.ledger.after_costs:
        return
    if adjusted:
        yield Scenario(
            "costs",
            "Costs of 0.01% a side",
            "with costs of 0.01% a side",
            "No costs are set: with 0.01% a side, {change}.",
            partial(_ledger, plan, _with_legs(book, "commission_rate", _LEAST_COST)),
        )
    elif tick:
        yield Scenario(
            "costs",
            "A tick of slippage",
            "with a tick of slippage",
            "No costs are set: with a tick of slippage a side, {change}.",
            partial(_ledger, plan, _with_legs(book, "slippage", tick)),
        )


def _has_limits(leg: PlannedLeg) -> bool:
    limits = "entry_limit", "take_profit", "exit_target"
    return any(field.endswith(limits) for field in leg.rules.keys() - leg.exits)


def _ledger(plan: Plan, book: Book | None = None) -> Ledger:
    return plan.simulate(book).ledger


def _a_bar_later(plan: Plan) -> Callable[[], Ledger] | None:
    """Whatever fills at the very price that it reads waits for the next base bar's open."""
    view = plan.view
    in_parts = len(view.base) > len(view.rows)
    hasty = [_fills_at_own_open(leg) and (in_parts or view.base.size.intraday) for leg in plan.legs]
    changes = []
    for leg, at_own_open in zip(plan.legs, hasty, strict=True):
        waits = leg.enters_at_own_close or (at_own_open and not in_parts)
        entry = {"entry_at": "next_open"} if waits else {}
        changes.append(entry | {"exit_at": "open"} if leg.exits_at_own_close else entry)

    def later() -> Ledger:
        other, pairs = plan, zip(plan.spec.strategies, changes, strict=True)
        if any(changes):
            spec = plan.spec.but(strategy=[each.model_copy(update=new) for each, new in pairs])
            other = Plan(spec, plan.signals, plan.contract, plan.timeline)
        return _ledger(other, _with_legs(other.book, "delay", np.logical_and(hasty, in_parts)))

    return later if any(changes) or any(hasty) else None


def _fills_at_own_open(leg: PlannedLeg) -> bool:
    at_open = leg.timing == "open" and leg.strategy.resting_price is None
    on_this_bar = leg.entry.walk(into=lambda node: not node.looks_back)
    return at_open and any(map(_is_price, on_this_bar))


def _is_price(node: Node) -> bool:
    return isinstance(node, ColumnRef | Call) and not node.parts and node.reads_bars


def _with_legs(book: Book, field: str, value: object) -> Book:
    legs = book.legs.copy()
    legs[field] = value
    return book._replace(legs=legs)


class Resized(NamedTuple):
    label: str
    run: Callable[[], Ledger] | None  # None for the size that was tested


def other_sizes(plan: Plan) -> Iterator[Resized]:
    """The orders are filled afresh, since rounding and a daily loss limit don't scale."""
    own = plan.book.steps
    fixed = np.isfinite(own["contracts"]) & (own["size_program"] < 0) & (own["times"] > 0)
    seen = set()
    for factor in _SIZES:
        steps = own.copy()
        for name in ("contracts", "risk", "value"):
            steps[name] *= factor
        steps["contracts"][fixed] = np.maximum(np.rint(steps["contracts"][fixed]), 1)
        label = f"{factor:g}× size"
        if fixed[:, 0].all():
            counts = dict.fromkeys(f"{n:,.0f}" for n in steps["contracts"][:, 0])
            label = f"{'/'.join(counts)} {plan.contract.symbol}"
        tested = all((steps[name] == own[name]).all() for name in ("contracts", "risk", "value"))
        if label not in seen:
            seen.add(label)
            run = partial(_ledger, plan, plan.book._replace(steps=steps))
            yield Resized(label, None if tested else run)


def fields_in_points(plan: Plan) -> list[str]:
    """Those that would act otherwise if all prices were multiplied, as `gap > 50` would."""
    spec, scope, market = plan.spec, plan.signals.scope, plan.view.market
    scaled = [
        replace(
            h,
            bars=replace(h.bars, **{n: getattr(h.bars, n) * _SCALE for n in PRICES}),
            closed_gaps=tuple((time, gap * _SCALE) for time, gap in h.closed_gaps),
        )
        for h in market.histories
    ]
    # The same days, which may be only a part of the spec's period.
    view = spec.view(market.holding(scaled))
    view = replace(view, first_day=plan.view.first_day, last_day=plan.view.last_day)
    dearer = Plan(spec, Signals(view, scope.check, spec.map, scope.others), plan.contract)
    pairs = zip(plan.legs, dearer.legs, strict=True)
    return list(dict.fromkeys(field for pair in pairs for field in _not_in_proportion(*pair)))


def _not_in_proportion(leg: PlannedLeg, dearer: PlannedLeg) -> Iterator[str]:
    if not math.isclose(leg.fired, dearer.fired, rel_tol=0.01):
        yield "entry"
    if not math.isclose(len(leg.exit_moments()), len(dearer.exit_moments()), rel_tol=0.01):
        yield "exit_when"
    for (field, rule), other in zip(leg.rules.items(), dearer.rules.values(), strict=True):
        if (rule.mode or rule.unit in (codes.POINTS, codes.PRICE)) and "contracts" not in field:
            own = _as_if_just_entered(leg, rule.node)
            scaled = _as_if_just_entered(dearer, other.node)
            factor = 1 if rule.node.kind is Kind.CONDITION else _SCALE
            if np.isclose(own * factor, scaled, equal_nan=True).mean() < _MOSTLY:
                yield "scale_out" if field.startswith("scale_out") else field
    if leg.strategy.slippage:
        yield "slippage"


def _as_if_just_entered(leg: PlannedLeg, node: Node) -> Floats:
    """On every bar, for a trade from the close before it."""
    price = leg.signals.checked("prev(close)", None)

    def written(part: Node) -> Node:
        if not part.reads_own:
            return part
        if part.parts:
            return part.with_parts(written)
        return price if part.kind is Kind.PRICE else Constant(part.text, part.kind, part.known, 1)

    return evaluate(written(node), leg.signals.scope)
