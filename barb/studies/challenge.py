"""The chance of passing an evaluation: from every real start, and with no edge.

Each of a ledger's days is summed up once, from the last day's close, so that an attempt takes one
step a day, in any order of days, and is still exact to the base bar.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from barb.compiling import compiled
from barb.expressions.scope import Check
from barb.ledger.ledger import Equity, Ledger
from barb.ledger.position import EquityRange
from barb.market.bars import Days, Floats, Ints
from barb.records import Records, blank, record
from barb.studies.bootstrap import block_length, resample
from barb.studies.evaluation import NOISE, Breach, Evaluation, breaches

OUTCOMES = ("passed", "drawdown", "daily_loss", "max_days", "unfinished")
PASSED, DRAWDOWN, DAILY_LOSS, MAX_DAYS, UNFINISHED = range(5)
FAILED = (DRAWDOWN, DAILY_LOSS, MAX_DAYS)
MIN_IN_A_ROW = 5  # attempts that share no day
MIN_TRADED_DAYS = 20
HISTORIES = 400
_ENDINGS = 40  # for the attempts that the real days leave unfinished
_STARTS_IN_A_HISTORY = 50  # neighbouring starts end alike, so more would add nothing
_SEED = 0
_ONE_IN_20 = 1.645  # standard errors


@record
class DaySummary:
    """Open equity, in money from the last day's close."""

    low: float
    high: float
    close: float
    fallen_to: float  # the lowest that lay a whole drawdown under the day's own peak so far
    loss: float  # what a daily limit sees
    until_next: int  # calendar days to the next trading day
    traded: bool
    held_through: bool  # a trade from an earlier day is still open at the close


class DaySummaries(NamedTuple):
    whole: Records[DaySummary]
    fresh: Records[DaySummary]  # for one who begins the day flat, without an earlier day's trade


@dataclass(frozen=True, eq=False)
class DailyPaths:
    """A ledger's open equity on each base bar, from the last day's close."""

    ledger: Ledger
    check: Check

    def days(
        self, rules: Evaluation, *, no_edge: bool = False, high_first: bool = False
    ) -> DaySummaries:
        """With `no_edge`, each day that had a position gives up the mean of such days."""
        ledger, whole, fresh = self.ledger, self._whole, self._fresh
        active = max(1, int(self._by_day(np.maximum, self._moves(whole)).sum()))
        mean = ledger.money.total / active if no_edge else 0.0
        depth = rules.drawdown if rules.trails == "peak" else None
        days = self._summed_up(whole, mean, depth, high_first)
        days["until_next"] = np.diff(ledger.days, append=ledger.days[-1] + 1)
        fill_days = [p.prices.bars.day[p.fills["bar"]] for p in ledger.positions]
        days["traded"] = np.isin(ledger.days, np.concatenate(fill_days))
        if fresh is None:
            return DaySummaries(days, days)
        flat = self._summed_up(fresh, mean, depth, high_first)
        flat["until_next"] = days["until_next"]
        flat["traded"] = np.isin(ledger.days, ledger.entry_day)
        flat["held_through"] = (self.carried >= 0) & (self._flat_days[self.carried] > ledger.days)
        return DaySummaries(days, flat)

    @cached_property
    def _stretch(self) -> Ints:
        """Trades that overlap are of one stretch, from a flat account to a flat account."""
        return np.append(0, self.ledger.leaves_flat.cumsum())[:-1]

    @property
    def _flat_days(self) -> Days:
        return self.ledger.exit_day[self.ledger.leaves_flat]

    @cached_property
    def carried(self) -> Ints:
        """The stretch that is under way as each day begins, or -1."""
        ledger, firsts = self.ledger, np.flatnonzero(np.diff(self._stretch, prepend=-1))
        entered = np.minimum.reduceat(ledger.entry_day, firsts).searchsorted(ledger.days)
        return np.where(entered > self._flat_days.searchsorted(ledger.days), entered - 1, -1)

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, self.ledger.day_ends[:-1] + 1)

    @cached_property
    def _day_of_bar(self) -> Ints:
        lengths = np.diff(self.ledger.day_ends, prepend=-1)
        return np.repeat(np.arange(len(lengths)), lengths)

    def _by_day(self, how: np.ufunc, values: Floats) -> Floats:
        return np.asarray(how.reduceat(values, self._starts))

    def _from_last_close(self, equity: Equity) -> EquityRange:
        self.check()
        path = equity.by_bar
        before = np.append(0, path.close[self._starts[1:] - 1])[self._day_of_bar]
        return EquityRange(*(values - before for values in path))

    @cached_property
    def _whole(self) -> EquityRange:
        return self._from_last_close(self.ledger.money)

    @cached_property
    def _fresh(self) -> EquityRange | None:
        """A day holds at most two overnight stretches, the one that it inherits and the one that it
        leaves. So two paths serve all days: each gives no weight to every other such stretch."""
        money, overnight = self.ledger.money, np.unique(self.carried[self.carried >= 0])
        if not len(overnight):
            return None
        paths = np.array(self._whole)
        for muted in (overnight[::2], overnight[1::2]):
            without = self._from_last_close(money.without(np.isin(self._stretch, muted)))
            paths = np.where(np.isin(self.carried, muted)[self._day_of_bar], without, paths)
        return EquityRange(*paths)

    def _summed_up(
        self, path: EquityRange, mean: float, depth: float | None, high_first: bool
    ) -> Records[DaySummary]:
        self.check()
        days = blank(DaySummary, len(self._starts))
        # As it was: with the mean out, a stop just short of the limit would seem to break it.
        days["loss"] = -self._by_day(np.minimum, path.low)
        if mean:
            moves = self._moves(path)
            steps = mean * moves / np.maximum(self._by_day(np.add, moves), 1)[self._day_of_bar]
            given_up = pd.Series(steps).groupby(self._day_of_bar).cumsum().to_numpy()
            path = EquityRange(*(values - given_up for values in path))
        days["low"] = self._by_day(np.minimum, path.low)
        days["high"] = self._by_day(np.maximum, path.high)
        days["close"] = path.close[self.ledger.day_ends]
        days["fallen_to"] = np.inf
        if depth is not None:
            peaks = pd.Series(path.high).groupby(self._day_of_bar).cummax().to_numpy()
            after = peaks - depth + NOISE
            before = np.roll(after, 1)
            before[self._starts] = -np.inf
            at_low = np.where(path.low <= (after if high_first else before), path.low, np.inf)
            at_close = np.where(path.close <= after, path.close, np.inf)
            days["fallen_to"] = self._by_day(np.minimum, np.minimum(at_low, at_close))
        return days

    def _moves(self, path: EquityRange) -> Floats:
        """1 on the bars in which equity moved, and 0 on the rest."""
        before = np.roll(path.close, 1)
        before[self._starts] = 0
        return np.asarray((path.high > path.low) | (path.close != before), dtype=float)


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


@dataclass(frozen=True, eq=False)
class Challenge:
    """A pure function of a ledger and the rules. Shares are in percent."""

    paths: DailyPaths
    rules: Evaluation
    high_first: bool = False  # in a bar, the peak comes before the low
    settled: bool = True  # the bars can tell whether the trading gained or lost

    @property
    def ledger(self) -> Ledger:
        return self.paths.ledger

    def on(self, ledger: Ledger) -> "Challenge":
        return Challenge(DailyPaths(ledger, self.paths.check), self.rules)

    @cached_property
    def days(self) -> DaySummaries:
        return self.paths.days(self.rules, high_first=self.high_first)

    @property
    def _terms(self) -> _Terms:
        rules = self.rules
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

    @cached_property
    def _every_day(self) -> Ints:
        return np.arange(len(self.ledger.days))

    @cached_property
    def real(self) -> Attempts:
        """One from each trading day, as far as the days go."""
        outcome, days = _attempt_all(self.days, self._terms, self._every_day[None], self._every_day)
        return Attempts(outcome[0], days[0])

    def trace(self, start: int) -> Floats:
        """The equity and the floor after each day of one real attempt, or where it failed."""
        trail = np.empty((len(self._every_day) - start, 2))
        return trail[: _attempt(self.days, self._terms, self._every_day[start:], trail)[1]]

    def count(self, *outcomes: int) -> int:
        return int(np.isin(self.real.outcome, outcomes).sum())

    @cached_property
    def in_a_row(self) -> list[int]:
        """The starts of one who tries again the day after each attempt ends."""
        starts = [0]
        while (following := starts[-1] + int(self.real.days[starts[-1]])) < len(self._every_day):
            starts.append(following)
        return starts

    @property
    def finished_in_a_row(self) -> int:
        return int((self.real.outcome[self.in_a_row] != UNFINISHED).sum())

    @property
    def traded_days(self) -> int:
        return int(self.days.whole["traded"].sum())

    @cached_property
    def breaches(self) -> list[Breach]:
        return breaches(self.ledger, self.rules)

    @property
    def can_tell(self) -> bool:
        """Whether there is a chance to give."""
        enough = self.finished_in_a_row >= MIN_IN_A_ROW and self.traded_days >= MIN_TRADED_DAYS
        return enough and self.settled and not self.breaches

    @cached_property
    def held_open_by(self) -> list[str]:
        """Where too few attempts finish: the rules without which enough would."""
        for names in (["best_day_percent"], ["min_days"], ["best_day_percent", "min_days"]):
            relaxed = replace(self, rules=self.rules.model_copy(update=dict.fromkeys(names)))
            if relaxed.rules != self.rules and relaxed.can_tell:
                return names
        return []

    @cached_property
    def _played_out(self) -> Attempts:
        """The real attempts, with resampled days after the last. Leaving the unfinished ones out
        would favour whichever end comes sooner."""
        real = np.tile(self._every_day, (_ENDINGS, 1))
        orders = np.hstack([real, self._resampled(_ENDINGS)])
        unfinished = np.flatnonzero(self.real.outcome == UNFINISHED)
        outcome, days = (np.tile(column, (_ENDINGS, 1)) for column in self.real)
        ended = _attempt_all(self.days, self._terms, orders, unfinished)
        outcome[:, unfinished], days[:, unfinished] = ended
        return Attempts(outcome, days)

    @property
    def chance(self) -> float:
        return self.shares["passed"]

    @cached_property
    def shares(self) -> dict[str, float]:
        outcome = self._played_out.outcome
        return {name: 100 * float(np.mean(outcome == n)) for n, name in enumerate(OUTCOMES)}

    def days_taken(self, *outcomes: int) -> list[int] | None:
        """The quartiles, in trading days, of the attempts that end in one of these ways."""
        outcome, days = self._played_out
        taken = days[np.isin(outcome, outcomes)]
        return np.percentile(taken, [25, 50, 75], method="lower").tolist() if len(taken) else None

    @cached_property
    def range(self) -> tuple[float, float]:
        """Where the chance falls in 95% of resampled histories as long as the real one."""
        low, high = np.percentile(self._chances(self.days), [2.5, 97.5])
        # Where nearly all days end alike, no resampling shows how little so few attempts prove.
        certain = 100 * 0.025 ** (1 / max(self.finished_in_a_row, 1))
        return min(float(low), self.chance, certain), max(float(high), self.chance, 100 - certain)

    @cached_property
    def no_edge(self) -> float:
        return float(self._chances(self.paths.days(self.rules, no_edge=True)).mean())

    @property
    def beats_luck(self) -> bool:
        """The gain must stand out too: where wins add up to just the target, taking out even a
        tiny mean moves the chance a lot."""
        daily = self.ledger.money.daily
        gained = bool(daily.sum() > _ONE_IN_20 * np.linalg.norm(daily))
        return gained and self.no_edge < self.range[0]

    def _chances(self, days: DaySummaries) -> Floats:
        self.paths.check()
        starts = self._every_day[:: max(1, len(self._every_day) // _STARTS_IN_A_HISTORY)]
        outcome, _ = _attempt_all(days, self._terms, self._resampled(HISTORIES), starts)
        return np.asarray(100 * (outcome == PASSED).mean(axis=1))

    def _resampled(self, histories: int) -> Ints:
        """Histories of whole days, long enough for attempts to end."""
        count = len(self._every_day)
        blocks = (count + min(2 * count, 2_000)) // block_length(count)
        return resample(count, histories, blocks, _SEED)


@compiled()
def _attempt_all(
    days: DaySummaries, terms: _Terms, orders: Ints, starts: Ints
) -> tuple[Ints, Ints]:
    """An attempt from each of these places in each row of `orders`, which lists days by number."""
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
