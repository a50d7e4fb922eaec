"""Attempts at an evaluation: its rules applied to a ledger's days, in any order."""

from typing import NamedTuple

import numpy as np

from barb.compiling import compiled
from barb.market.bars import Floats, Ints
from barb.studies.attempt_days import NOISE, DaySummaries
from barb.studies.evaluation import Evaluation

OUTCOMES = ("passed", "drawdown", "daily_loss", "max_days", "unfinished")
PASSED, DRAWDOWN, DAILY_LOSS, MAX_DAYS, UNFINISHED = range(5)
FAILED = (DRAWDOWN, DAILY_LOSS, MAX_DAYS)


class Attempts(NamedTuple):
    outcome: Ints
    days: Ints  # trading days, the first and last included


class _Terms(NamedTuple):
    """The rules as numbers. One that is not set is out of reach."""

    target: float
    drawdown: float
    trails_peak: bool
    highest_floor: float
    daily_loss: float
    best_day_share: float
    of_winning_days: bool
    min_days: int
    max_days: float


def _terms(rules: Evaluation) -> _Terms:
    locks_at = np.inf if rules.locks_at is None else rules.locks_at
    return _Terms(
        target=rules.target,
        drawdown=rules.drawdown,
        trails_peak=rules.trails == "peak",
        highest_floor=-rules.drawdown if rules.trails == "never" else locks_at,
        daily_loss=rules.daily_loss_fails or np.inf,
        best_day_share=(rules.best_day_percent or np.inf) / 100,
        of_winning_days=rules.best_day_of == "winning_days",
        min_days=rules.min_days or 0,
        max_days=float(rules.max_days or np.inf),
    )


def attempt_all(days: DaySummaries, rules: Evaluation, orders: Ints, starts: Ints) -> Attempts:
    """An attempt from each of these places in each row of `orders`, which lists days by number."""
    return Attempts(*_attempt_all(days, _terms(rules), np.atleast_2d(orders), starts))


def trace(days: DaySummaries, rules: Evaluation, start: int) -> Floats:
    """The equity and the floor after each day of one real attempt, or where it failed."""
    order = np.arange(start, len(days.whole))
    trail = np.empty((len(order), 2))
    return trail[: _attempt(days, _terms(rules), order, trail)[1]]


@compiled()
def _attempt_all(
    days: DaySummaries, terms: _Terms, orders: Ints, starts: Ints
) -> tuple[Ints, Ints]:
    outcome = np.empty((len(orders), len(starts)), dtype=np.int64)
    took, no_trail = np.empty_like(outcome), np.empty((0, 2))
    for row in range(len(orders)):
        for n, start in enumerate(starts):
            outcome[row, n], took[row, n] = _attempt(days, terms, orders[row, start:], no_trail)
    return outcome, took


@compiled()
def _attempt(days: DaySummaries, terms: _Terms, order: Ints, trail: Floats) -> tuple[int, int]:
    """How it ends, and after how many days."""
    equity = peak = best_day = won = 0.0
    traded = elapsed = 0
    floor, waiting = -terms.drawdown, True
    for step in range(len(order)):
        day = days.fresh[order[step]] if waiting else days.whole[order[step]]
        waiting = waiting and day.held_through
        peak = max(peak, equity + (day.high if terms.trails_peak else day.close))
        raised = min(peak - terms.drawdown, terms.highest_floor)

        outcome, level = UNFINISHED, -np.inf  # of two limits, the higher is met first
        if equity + day.low <= floor + NOISE:
            outcome, level = DRAWDOWN, floor
        elif equity + day.fallen_to <= raised + NOISE:
            outcome, level, floor = DRAWDOWN, raised, raised
        if day.loss >= terms.daily_loss - NOISE and equity - terms.daily_loss > level:
            outcome, level = DAILY_LOSS, equity - terms.daily_loss

        if outcome == UNFINISHED:
            equity = level = equity + day.close
            floor, best_day = raised, max(best_day, day.close)
            traded, elapsed = traded + day.traded, elapsed + day.until_next
            earned = equity >= terms.target - NOISE and traded >= terms.min_days
            won += max(day.close, 0.0)
            basis = won if terms.of_winning_days else equity
            if earned and best_day <= terms.best_day_share * basis + NOISE:
                outcome = PASSED
            elif elapsed >= terms.max_days:
                outcome = MAX_DAYS
        if len(trail):
            trail[step, 0], trail[step, 1] = level, floor
        if outcome != UNFINISHED:
            return outcome, step + 1
    return UNFINISHED, len(order)
