"""The chance of passing an evaluation: from every real start, and with no edge."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barb.ledger.ledger import Ledger
from barb.market.bars import Floats, Ints
from barb.studies.attempts import (
    OUTCOMES,
    PASSED,
    UNFINISHED,
    Attempts,
    DailyPaths,
    DaySummaries,
    attempt_all,
)
from barb.studies.bootstrap import block_length, resample
from barb.studies.evaluation import Breach, Evaluation, breaches

MIN_IN_A_ROW = 5  # attempts that share no day
MIN_TRADED_DAYS = 20
HISTORIES = 400
_ENDINGS = 40  # for the attempts that the real days leave unfinished
_STARTS_IN_A_HISTORY = 50  # neighbouring starts end alike, so more would add nothing
_SEED = 0
_ONE_IN_20 = 1.645  # standard errors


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

    @cached_property
    def _every_day(self) -> Ints:
        return np.arange(len(self.ledger.days))

    @cached_property
    def real(self) -> Attempts:
        """One from each trading day, as far as the days go."""
        found = attempt_all(self.days, self.rules, self._every_day, self._every_day)
        return Attempts(found.outcome[0], found.days[0])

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
        ended = attempt_all(self.days, self.rules, orders, unfinished)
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
        outcome, _ = attempt_all(days, self.rules, self._resampled(HISTORIES), starts)
        return np.asarray(100 * (outcome == PASSED).mean(axis=1))

    def _resampled(self, histories: int) -> Ints:
        """Histories of whole days, long enough for attempts to end."""
        count = len(self._every_day)
        blocks = (count + min(2 * count, 2_000)) // block_length(count)
        return resample(count, histories, blocks, _SEED)
