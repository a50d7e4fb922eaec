"""What a challenge's card says and draws."""

from typing import NamedTuple, Self

import numpy as np

from barb.contract.cards import (
    AreaChart,
    BarItem,
    Block,
    HorizontalBar,
    Measure,
    Metric,
    Row,
    Series,
)
from barb.market.bars import day_date
from barb.notes import Note, counted, finding
from barb.studies.attempts import FAILED, OUTCOMES, PASSED, UNFINISHED, trace
from barb.studies.challenge import MIN_IN_A_ROW, MIN_TRADED_DAYS, Challenge
from barb.studies.evaluation import Evaluation
from barb.tools.cards.tables import table
from barb.tools.cards.units import PnlUnit, Rank, figure

_ATTEMPTS_DRAWN = 6
_ENDS = {
    "passed": "passed",
    "drawdown": "hit the floor",
    "daily_loss": "hit the daily loss",
    "max_days": "ran out of time",
    "unfinished": "unfinished",
}


class Size(NamedTuple):
    """The figures are None where the days are too few."""

    label: str
    as_tested: bool
    chance_pct: float | None
    no_edge_pct: float | None
    days_to_pass: int | None

    @classmethod
    def of(cls, label: str, as_tested: bool, challenge: Challenge) -> Self:
        if not challenge.can_tell:
            return cls(label, as_tested, None, None, None)
        days = taken[1] if (taken := challenge.days_taken(PASSED)) else None
        return cls(label, as_tested, challenge.chance, challenge.no_edge, days)


def headline(challenge: Challenge, *, swept: bool) -> str:
    if challenge.traded_days < MIN_TRADED_DAYS:
        days = counted(challenge.traded_days, "day")
        return f"Too few days to tell: it traded on {days}, and {MIN_TRADED_DAYS} are needed."
    if not challenge.can_tell:
        ended = counted(challenge.finished_in_a_row, "attempt")
        return f"Too few days to tell: {ended} in a row finished, and {MIN_IN_A_ROW} are needed."
    luck = challenge.no_edge
    share, alone = f"{challenge.chance:.0f}% of attempts pass", f"the {luck:.0f}% of luck alone"
    if round(challenge.chance) <= round(luck):
        return f"{share}, which is no better than {alone}."
    if swept:
        return f"{share}, but expect fewer: a sweep chose it on these days."
    if challenge.beats_luck:
        return f"{share}, which beats {alone}."
    return f"{share}, but that may be luck: with no edge, {luck:.0f}% would."


def figures(challenge: Challenge, unit: PnlUnit) -> list[Metric]:
    passed, failed = challenge.count(PASSED), challenge.count(*FAILED)
    starts = figure("Starts", f"{len(challenge.ledger.days):,}", len(challenge.ledger.days), "main")
    starts.remark = (
        f"days: {passed:,} passed, {failed:,} failed, {challenge.count(UNFINISHED):,} unfinished"
    )
    total = unit.item("total_pnl", challenge.ledger.money.total)
    if not challenge.can_tell:
        return [starts, total]
    (low, high), luck = challenge.range, challenge.no_edge
    chance = _share("Chance", challenge.chance, "headline")
    chance.remark = f"(could be {low:.0f} to {high:.0f}%); {luck:.0f}% with no edge"
    items = [chance, starts]
    if taken := challenge.days_taken(PASSED):
        items.append(_days("A Pass Takes", taken[1], "main"))
        items[-1].remark = f"(half take {taken[0]:,} to {taken[2]:,})"
    if taken := challenge.days_taken(*FAILED):
        causes = ((_ENDS[OUTCOMES[cause]], challenge.shares[OUTCOMES[cause]]) for cause in FAILED)
        items.append(_days("A Fail Takes", taken[1], "main"))
        items[-1].remark = f"({', '.join(f'{s:.0f}% {how}' for how, s in causes if s)})"
    return [*items, total]


def _share(label: str, share: float, rank: Rank) -> Metric:
    return figure(label, f"{share:.0f}%", share, rank)


def _days(label: str, days: int, rank: Rank) -> Metric:
    return figure(label, counted(days, "trading day"), days, rank)


def findings(challenge: Challenge, unit: PnlUnit) -> list[Note]:
    notes, total = [], challenge.ledger.money.total
    if challenge.can_tell and total < 0:
        notes.append(f"The strategy lost {unit.unsigned(-total)} over the period: a pass is luck.")
    if not challenge.can_tell and len(challenge.ledger):
        enough = challenge.traded_days >= MIN_TRADED_DAYS
        notes.append(f"Give a longer period{', or trade a larger size' if enough else ''}.")
    return [finding(note) for note in notes]


def attempt_rows(challenge: Challenge) -> list[Row]:
    days = challenge.ledger.days
    return [
        {
            "date": str(day_date(days[start])),
            "result": _ENDS[OUTCOMES[outcome]],
            "trading_days": taken,
            "last_day": str(day_date(days[start + taken - 1])),
        }
        for start, (outcome, taken) in enumerate(np.transpose(challenge.real).tolist())
    ]


def pictures(
    challenge: Challenge, sizes: list[Size], attempts: list[Row], unit: PnlUnit
) -> list[Block]:
    if not len(challenge.ledger):
        return []
    listed = table(list(attempts[0]), attempts, "attempts")
    listed.measures = {"trading_days": Measure(label="Trading days")}
    return [_paths(challenge, unit), *_size_bars(sizes), listed]


def _paths(challenge: Challenge, unit: PnlUnit) -> AreaChart:
    """Attempts one after another, since each has a floor of its own."""
    rules, days = challenge.rules, challenge.ledger.days
    starts = challenge.in_a_row[-_ATTEMPTS_DRAWN:]
    rows: list[Row] = []
    for start in starts:
        trail = trace(challenge.days, rules, start).round(unit.decimals).tolist()
        for step, (equity, floor) in enumerate([(0.0, -rules.drawdown), *trail]):
            day = str(day_date(days[start + max(step - 1, 0)]))
            rows.append({"date": day, "equity": equity, "floor": floor, "target": rules.target})
    series = [
        Series(key="equity", label="Equity", style="area"),
        Series(key="floor", label="Floor", color="red"),
        Series(key="target", label="Target", quiet=True),
    ]
    passed = (challenge.real.outcome[starts] == PASSED).sum()
    return AreaChart(
        x_key="date",
        series=series,
        data=rows,
        title=f"Last {len(starts)} in a row: {passed} passed",
        measures={line.key: unit.measure(line.label) for line in series},
    )


def _size_bars(sizes: list[Size]) -> list[Block]:
    items = [
        BarItem(
            label=f"{size.label} (yours)" if size.as_tested else size.label,
            value=chance,
            detail=_beside(size),
        )
        for size in sizes
        if (chance := size.chance_pct) is not None
    ]
    untold = ", ".join(size.label for size in sizes if size.chance_pct is None)
    title = f"Chance by size (too few days for {untold})" if untold else "Chance by size"
    measures = {"value": Measure(label="Chance", unit="%", decimals=0)}
    return [HorizontalBar(items=items, title=title, measures=measures)] if items else []


def _beside(size: Size) -> str:
    passes = f", {counted(size.days_to_pass, 'day')} a pass" if size.days_to_pass else ""
    return f"{size.no_edge_pct:.0f}% with no edge{passes}"


def sizes_line(sizes: list[Size]) -> list[str]:
    told = [
        f"{s.label} {s.chance_pct:.0f}% ({_beside(s)})" for s in sizes if s.no_edge_pct is not None
    ]
    return [f"By size: {' | '.join(told)}"] if told else []


def rules_in_words(rules: Evaluation, unit: PnlUnit) -> list[str]:
    under = {
        "never": "the start",
        "close": "the best day's close",
        "peak": "the peak, open profit included",
    }[rules.trails]
    floor = f"Fail if open equity touches a floor {unit.unsigned(rules.drawdown)} under {under}"
    if rules.locks_at is not None:
        floor += f"; it stops at {unit.signed(rules.locks_at) if rules.locks_at else 'the start'}"
    words = [f"Pass at a day's close with {unit.unsigned(rules.target)} of profit.", f"{floor}."]
    if rules.daily_loss_fails:
        words.append(f"Fail on losing {unit.unsigned(rules.daily_loss_fails)} in a day.")
    if rules.best_day_percent:
        words.append(f"No pass while one day made over {rules.best_day_percent:g}% of the profit.")
    if rules.min_days:
        words.append(f"No pass before {counted(rules.min_days, 'day')} with a trade.")
    if rules.max_days:
        words.append(f"Fail after {counted(rules.max_days, 'calendar day')}.")
    return words
