"""What a challenge's card says and draws."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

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
from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, warning
from barb.studies.attempts import FAILED, OUTCOMES, PASSED, UNFINISHED, trace
from barb.studies.breaches import Breach, contracts_held
from barb.studies.challenge import MIN_IN_A_ROW, MIN_TRADED_DAYS, Challenge
from barb.studies.evaluation import Evaluation
from barb.tools.cards.blocks import curves, listing
from barb.tools.cards.units import PnlUnit, count_item, figure

MORE_DAYS = "Give a longer period."
_ATTEMPTS_DRAWN = 6
_HOLDS_OPEN = {"best_day_percent": "the best-day rule", "min_days": "the minimum of days"}
_ENDS = {
    "passed": "passed",
    "drawdown": "hit the floor",
    "daily_loss": "hit the daily loss",
    "max_days": "ran out of time",
    "unfinished": "unfinished",
}


class SizeOdds(NamedTuple):
    """The figures are None where that size breaks a rule, or too few attempts finish."""

    label: str
    as_tested: bool
    chance_pct: float | None
    no_edge_pct: float | None
    days_to_pass: int | None
    breaks_a_rule: bool = False

    @classmethod
    def of(cls, label: str, as_tested: bool, challenge: Challenge) -> Self:
        if not challenge.can_tell:
            return cls(label, as_tested, None, None, None, bool(challenge.breaches))
        days = taken[1] if (taken := challenge.days_taken(PASSED)) else None
        return cls(label, as_tested, challenge.chance, challenge.no_edge, days)


def headline(challenge: Challenge, *, swept: bool) -> str:
    if challenge.breaches:
        broken = (_broken(challenge, breach) for breach in challenge.breaches)
        return f"Not allowed: it {', and '.join(broken)}."
    if challenge.traded_days < MIN_TRADED_DAYS:
        days = counted(challenge.traded_days, "day")
        return f"Too few days to tell: it traded on {days}, and {MIN_TRADED_DAYS} are needed."
    if not challenge.can_tell:
        rules = " and ".join(_HOLDS_OPEN[name] for name in challenge.held_open_by)
        why, finished = f"under {rules}" if rules else "at this size", challenge.finished_in_a_row
        ended = f"only {finished} in a row" if finished else "none"
        return (
            f"Can't tell: {why}, attempts last so long that {ended} finished in "
            f"{len(challenge.ledger.days):,} days, and {MIN_IN_A_ROW} are needed."
        )
    luck = challenge.no_edge
    share, alone = (
        f"{challenge.chance:.0f}% of attempts pass",
        f"luck alone ({luck:.0f}%)",
    )
    if round(challenge.chance) <= round(luck):
        return f"{share}, which is no better than {alone}."
    if swept:
        return f"{share}, but expect fewer: a sweep chose it on these days."
    if challenge.beats_luck:
        return f"{share}, which beats {alone}."
    return f"{share}, but that may be luck: with no edge, {luck:.0f}% would."


def _broken(challenge: Challenge, breach: Breach) -> str:
    rules, days = challenge.rules, counted(len(breach.days), "day")
    if breach.rule == "flat_by":
        return f"is not flat by {_deadline(rules, challenge.ledger)} on {days}"
    most = contracts_held(challenge.ledger)[1].max()
    return f"goes over the cap of {rules.max_contracts:,} on {days}, holding up to {most:,.10g}"


def _deadline(rules: Evaluation, ledger: Ledger) -> str:
    zone = ledger.positions[0].prices.instrument.timezone.rpartition("/")[2].replace("_", " ")
    return "the day's end" if rules.flat_by == "close" else f"{rules.flat_by} {zone} time"


def figures(challenge: Challenge, unit: PnlUnit) -> list[Metric]:
    passed, failed = challenge.count(PASSED), challenge.count(*FAILED)
    starts, unfinished = (
        count_item("Starts", len(challenge.ledger.days), "main"),
        challenge.count(UNFINISHED),
    )
    starts.remark = f"days: {passed:,} passed, {failed:,} failed, {unfinished:,} unfinished"
    total = unit.item("total_pnl", challenge.ledger.money.total)
    if challenge.breaches:
        return [total]
    if not challenge.can_tell:
        return [starts, total]
    (low, high), luck = challenge.range, challenge.no_edge
    chance = figure("Chance", f"{challenge.chance:.0f}%", challenge.chance, "headline")
    chance.remark = f"(could be {low:.0f} to {high:.0f}%); {luck:.0f}% with no edge"
    items = [chance, starts]
    if taken := challenge.days_taken(PASSED):
        items.append(_days("A Pass Takes", taken[1], f"half take {taken[0]:,} to {taken[2]:,}"))
    if taken := challenge.days_taken(*FAILED):
        causes = ((_ENDS[OUTCOMES[cause]], challenge.shares[OUTCOMES[cause]]) for cause in FAILED)
        how = ", ".join(f"{share:.0f}% {cause}" for cause, share in causes if share)
        items.append(_days("A Fail Takes", taken[1], f"of all attempts, {how}"))
    return [*items, total]


def _days(label: str, days: int, remark: str) -> Metric:
    item = figure(label, counted(days, "trading day"), days, "main")
    item.remark = f"({remark})"
    return item


def findings(challenge: Challenge, sizes: list[SizeOdds], unit: PnlUnit) -> Iterator[Note]:
    ledger, total = challenge.ledger, challenge.ledger.money.total
    if ledger.held_overnight and not challenge.rules.flat_by:
        held = f"{(ledger.entry_day != ledger.exit_day).sum():,} of {counted(len(ledger), 'trade')}"
        yield warning(
            f"It holds {held} overnight, which many firms forbid. If yours does, give flat_by."
        )
    yield from (finding(_repair(challenge, breach)) for breach in challenge.breaches)
    if challenge.can_tell and total < 0:
        yield finding(f"It lost {unit.unsigned(-total)} over the period: a pass is luck.")
    if not (challenge.can_tell or challenge.breaches) and len(ledger):
        yield finding(_why_too_few(challenge, sizes, unit))


def assumptions(challenge: Challenge) -> Iterator[Note]:
    if not challenge.breaches and (waited := int((challenge.paths.carried >= 0).sum())):
        text = f"Attempts start flat: the {waited:,} that began during a trade waited for the next"
        most = 2 * waited > len(challenge.ledger.days)
        yield finding(f"{text} one. Open profit counts at a close.", when=most)
    if challenge.can_tell:
        if unfinished := challenge.count(UNFINISHED):
            attempts = counted(unfinished, "unfinished attempt")
            yield Note(f"For the chance, {attempts} played on over resampled days.")
        yield Note(
            "No edge, or luck alone: the same days, resampled, with their mean taken out. "
            "A rising market counts as an edge here."
        )


def _repair(challenge: Challenge, breach: Breach) -> str:
    first = day_date(breach.days[0])
    if breach.rule == "max_contracts":
        return f"It first goes over the cap on {first}. Trade a smaller size."
    flat_at = challenge.rules.flat_by
    if flat_at != "close" and not challenge.ledger.positions[0].prices.bars.size.intraday:
        return f"It is first late on {first}. A daily bar can't tell when in the day a trade left."
    return f"It is first late on {first}. Leave in time, as with flat_at {flat_at}."


def _why_too_few(challenge: Challenge, sizes: list[SizeOdds], unit: PnlUnit) -> str:
    if challenge.traded_days < MIN_TRADED_DAYS:
        return MORE_DAYS
    daily, rules = challenge.ledger.money.daily, challenge.rules
    if "best_day_percent" in challenge.held_open_by:
        return (
            "Attempts reach the target, and then wait for their best day to be only "
            f"{rules.best_day_percent:g}%. Size doesn't change that share; more even days do."
        )
    if challenge.held_open_by:
        return "Attempts reach the target, and then wait for more days with a trade."
    usual = float(np.abs(daily).sum()) / challenge.traded_days
    told = next((size.label for size in sizes if size.chance_pct is not None), None)
    return (
        f"It moves about {unit.unsigned(usual)} for each day with a trade, against a target of "
        f"{unit.unsigned(rules.target)} and {unit.unsigned(rules.drawdown)} of room. "
        + (f"At {told} enough attempts finish." if told else MORE_DAYS)
    )


def attempt_rows(challenge: Challenge) -> list[Row]:
    if challenge.breaches:
        return []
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
    challenge: Challenge, sizes: list[SizeOdds], attempts: list[Row], unit: PnlUnit
) -> list[Block]:
    if not len(challenge.ledger):
        return []
    if challenge.breaches:
        return _size_bars(sizes)
    columns = {
        "date": "First day",
        "result": "Result",
        "trading_days": "Trading days",
        "last_day": "Last day",
    }
    return [_paths(challenge, unit), *_size_bars(sizes), listing(columns, attempts, "attempts")]


def _paths(challenge: Challenge, unit: PnlUnit) -> AreaChart:
    """Attempts one after another, since each has a floor of its own."""
    rules, days = challenge.rules, challenge.ledger.days
    starts = challenge.in_a_row[-_ATTEMPTS_DRAWN:]
    trails = []
    for start in starts:
        trail = np.vstack(
            [(0, -rules.drawdown), trace(challenge.days, rules, start).round(unit.decimals)]
        )
        steps = np.maximum(np.arange(len(trail)) - 1, 0)
        trails.append(pd.DataFrame(trail, days[start + steps], ["equity", "floor"]))
    series = [
        Series(key="equity", label="Equity", style="area"),
        Series(key="floor", label="Floor", color="red"),
        Series(key="target", label="Target", quiet=True),
    ]
    passed = (challenge.real.outcome[starts] == PASSED).sum()
    title = f"Last {len(starts)} in a row: {passed} passed"
    if len(starts) == 1:
        title = f"The one attempt: {_ENDS[OUTCOMES[challenge.real.outcome[starts[0]]]]}"
    return curves(pd.concat(trails).assign(target=rules.target), series, unit.measure, title)


def _size_bars(sizes: list[SizeOdds]) -> list[Block]:
    items, untold = [], dict[str, list[str]]()
    for size in sizes:
        if size.chance_pct is None:
            why = "not allowed" if size.breaks_a_rule else "too few finish"
            untold.setdefault(why, []).append(size.label)
        else:
            label = f"{size.label} (yours)" if size.as_tested else size.label
            items.append(BarItem(label=label, value=size.chance_pct, detail=_beside(size)))
    left_out = "; ".join(f"{why} at {', '.join(labels)}" for why, labels in untold.items())
    title = f"Chance by size ({left_out})" if untold else "Chance by size"
    measures = {"value": Measure(label="Chance", unit="%", decimals=0)}
    return [HorizontalBar(items=items, title=title, measures=measures)] if items else []


def _beside(size: SizeOdds) -> str:
    passes = f", {counted(size.days_to_pass, 'day')} a pass" if size.days_to_pass else ""
    return f"{size.no_edge_pct:.0f}% with no edge{passes}"


def sizes_line(sizes: list[SizeOdds]) -> list[str]:
    told = [
        f"{s.label} {s.chance_pct:.0f}% ({_beside(s)})" for s in sizes if s.no_edge_pct is not None
    ]
    return [f"By size: {' | '.join(told)}"] if told else []


def rules_in_words(challenge: Challenge, unit: PnlUnit) -> list[str]:
    rules = challenge.rules
    under = {
        "never": "the start",
        "close": "the best day's close",
        "peak": "the peak, open profit included",
    }[rules.trails]
    floor = f"Fail if open equity touches a floor {unit.unsigned(rules.drawdown)} under {under}"
    if rules.locks_at is not None:
        level = unit.signed(rules.locks_at) if rules.locks_at else "the starting balance"
        floor += f". The floor stops rising at {level}"
    words = [f"Pass at a day's close with {unit.unsigned(rules.target)} of profit.", f"{floor}."]
    if rules.daily_loss_fails:
        words.append(f"Fail on losing {unit.unsigned(rules.daily_loss_fails)} in a day.")
    if rules.best_day_percent:
        basis = "the profit" if rules.best_day_of == "profit" else "the winning days' sum"
        words.append(f"No pass while one day made over {rules.best_day_percent:g}% of {basis}.")
    if rules.min_days:
        words.append(f"No pass before {counted(rules.min_days, 'day')} with a trade.")
    if rules.max_days:
        words.append(f"Fail after {counted(rules.max_days, 'calendar day')}.")
    if rules.max_contracts:
        words.append(f"Hold at most {counted(rules.max_contracts, 'contract')} at once.")
    if rules.flat_by:
        words.append(f"Be flat by {_deadline(rules, challenge.ledger)}.")
    return words
