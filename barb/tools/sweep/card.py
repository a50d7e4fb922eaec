"""What a sweep says of its unseen days: one part kept back, or a walk through several."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from barb.backtest.spec import Spec
from barb.contract.cards import AreaChart, Block, Metric, Row, Series
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Totals
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.ledger.position import drawdowns
from barb.market.bars import day_date
from barb.notes import Note, counted, finding
from barb.studies.chance import ChanceTest, chance_test
from barb.studies.grid import Variant
from barb.studies.sweep import Pick, Score, Scores, WalkForward, WalkStep, days_of
from barb.tools.base import ToolContext
from barb.tools.cards.blocks import curves, listing
from barb.tools.cards.statement import (
    Statement,
    figures_line,
    together,
    undecided,
    warnings_together,
)
from barb.tools.cards.units import PnlUnit, count_item, figure
from barb.tools.cards.verdicts import UNDECIDED, beats_chance, chance_items, chance_sentence

PART_COLUMNS = ("first_day", "last_day", "unseen_pnl", "unseen_trades")
_LABELS = {"first_day": "From", "last_day": "To", "unseen_trades": "Trades"}


@dataclass(frozen=True)
class UnseenResult:
    headline: str
    items: list[Metric] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # for the model
    notes: list[Note] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    groups: list[Tally] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    winners: list[tuple[Variant[Spec], int]] = field(default_factory=list)  # with the last day seen


NO_CHOICE = UnseenResult("No variant traded on the seen days, so there are too few to tell.")


def kept_back(
    choice: Pick,
    neighbours: list[tuple[Score, Totals]],
    scores: Scores,
    unit: PnlUnit,
    context: ToolContext,
) -> UnseenResult:
    """Each neighbour comes with its totals on the unseen days."""
    best, unseen = choice.best, choice.unseen
    chance, statement = (
        chance_test(unseen, check=context.check),
        Statement(unseen, unit, context.check),
    )
    sensitivity, total = statement, statement.equity.total
    chance = UNDECIDED if sensitivity.undecided else chance
    items = [
        figure("Best", best.variant.label, None, "main"),
        unit.gain("Seen P&L", scores.pnl(best.seen), "main"),
        unit.gain("Unseen P&L", total, "headline"),
        count_item("Unseen Trades", len(unseen), "main"),
    ]
    profitable = sum(scores.pnl(score.seen) > 0 for score in scores.each)
    lines = [
        f"Best on the seen days: {best.variant.label} | {counted(best.seen.trades, 'trade')} | "
        f"Total {unit.told(scores.pnl(best.seen))}",
        f"Made money on the seen days: {profitable} of {len(scores.each)} variants",
        f"The same on the unseen days: {statement.main_figures()}",
    ]
    share = len(choice.days_seen) / (len(choice.days_seen) + len(days_of(choice.part)))
    first_unseen = day_date(choice.part.first_day)
    notes = [
        finding(chance_sentence(chance)),
        Note(f"Chosen by P&L on the first {share:.0%} of the days. Unseen: from {first_unseen}."),
        Note("The unseen days start flat and with a fresh account, so P&Ls need not add up."),
        *sensitivity.notes(),
    ]
    if near := len(neighbours):
        seen_won = sum(scores.pnl(score.seen) > 0 for score, _ in neighbours)
        unseen_won = sum(scores.pnl(totals) > 0 for _, totals in neighbours)
        items.append(figure("Neighbours Up, Seen", f"{seen_won} of {near}", None))
        told = f"Of {counted(near, 'setting')} next to the best, {seen_won} made money on the seen"
        notes.append(finding(f"{told} days and {unseen_won} on the unseen."))
    return UnseenResult(
        sensitivity.undecided or _headline("the best", [choice], [sensitivity], chance, scores),
        [*items, *chance_items(chance)],
        lines,
        notes,
        groups=choice.groups,
        details={"p_value": chance.p_value},
        winners=_winners([choice]),
    )


def _winners(choices: list[Pick]) -> list[tuple[Variant[Spec], int]]:
    return [(choice.best.variant, int(choice.days_seen[-1])) for choice in choices]


def _headline(
    who: str, choices: list[Pick], parts: list[Statement], chance: ChanceTest, scores: Scores
) -> str:
    unit, (total, others) = parts[0].unit, together(parts)
    if not any(len(choice.unseen) for choice in choices):
        return f"On unseen days {who} never traded, so nothing backs it."
    result = unit.written(total)
    if all(scores.pnl(choice.seen) <= 0 for choice in choices):
        return f"No variant made money on the seen days; on the unseen, {who} made {result}."
    if total <= 0:
        return f"On unseen days {who} came to {result}: the tuning didn't hold."
    doubt = "which may be luck"
    if beats_chance(chance):
        losses = (f"but {unit.signed(n)} {case.otherwise}" for case, n in others if n <= 0)
        doubt = next(losses, "and the timing beats chance")
    if chance.p_value is None:
        too_few = chance.obstacle == "too few"
        doubt = "on too few trades to tell" if too_few else "but Barb can't tell that from luck"
    return f"On unseen days {who} made {result}, {doubt}."


def walked(walk: WalkForward, scores: Scores, unit: PnlUnit, context: ToolContext) -> UnseenResult:
    parts, won = len(walk.steps), sum(step.pnl > 0 for step in walk.steps)
    chance = chance_test(*(choice.unseen for choice in walk.choices), check=context.check)
    each = [Statement(c.unseen, unit, context.check) for c in walk.choices]
    chance = UNDECIDED if (in_doubt := undecided(each)) else chance
    survived, (commonest, times) = walk.survived, walk.commonest
    kept = "none to keep"
    if survived is not None:
        kept = "none: it lost" if survived < 0 else f"{survived:.0f}%"
    items = [
        unit.gain("Unseen P&L", walk.total, "headline"),
        count_item("Unseen Trades", walk.trades, "main"),
        figure("Parts Won", f"{won} of {parts}", won, "main"),
        figure("Choice Changed", counted(walk.changes, "time"), walk.changes, "main"),
        figure("Seen Pace Kept", kept, survived and max(survived, 0), "main"),
        unit.item("marked_drawdown", float(drawdowns(walk.curve).max())),
        *chance_items(chance),
    ]
    next_best = scores.best(lambda score: score.whole) or walk.choices[-1].best
    winners = _winners(walk.choices)
    if next_best is not walk.choices[-1].best:
        winners.append((next_best.variant, int(walk.days[-1])))
    notes = [
        *_run_notes(walk, each),
        finding(
            f"{commonest} was chosen for {times} of {parts} parts. "
            f"The next choice would be {next_best.variant.label}."
        ),
        finding(chance_sentence(chance)),
        Note(
            "Each part is traded by the best on all earlier days. It starts and ends flat, with a "
            "fresh account."
        ),
        Note("Seen pace kept is the unseen P&L a day, as a share of each choice's seen P&L a day."),
    ]
    rows = [_part_row(step, list(next_best.variant.params)) for step in walk.steps]
    columns = {name: _LABELS.get(name, name) for name in rows[0]}
    parts_table = listing(
        {**columns, "unseen_pnl": unit.measure("Unseen P&L")}, rows, "parts", unfolded=True
    )
    return UnseenResult(
        in_doubt or _headline("the choices", walk.choices, each, chance, scores),
        items,
        [f"Walk-forward: {figures_line(items)}", *(_part_line(step, unit) for step in walk.steps)],
        notes,
        [_joined_curve(walk, unit), parts_table],
        walk.groups,
        {"p_value": chance.p_value, "walk_forward": _walk_json(walk, next_best)},
        winners,
    )


def _run_notes(walk: WalkForward, parts: list[Statement]) -> list[Note]:
    """Each once. One that the latest part doesn't make is only an assumption."""
    choices = walk.choices
    notes = [TOO_FEW_TO_TRUST] if walk.trades < FEW_TRADES else []
    notes += warnings_together(parts)
    for note in dict.fromkeys(n for c in choices for n in c.unseen.notes if n != TOO_FEW_TO_TRUST):
        made = [each for each in choices if note in each.unseen.notes]
        days = ", ".join(str(day_date(each.part.first_day)) for each in made)
        told = note.about(f"From {days}") if len(made) < len(choices) else note
        notes.append(told if made[-1] is choices[-1] else Note(told.text))
    return notes


def _part_row(step: WalkStep, names: list[str]) -> Row:
    chosen = step.choice.best.variant.params if step.choice else dict.fromkeys(names)
    return {**_span(step), **chosen, "unseen_pnl": step.pnl, "unseen_trades": step.trades}


def _span(step: WalkStep) -> dict[str, str]:
    first, last = day_date(step.part.first_day), day_date(step.part.last_day)
    return {"first_day": str(first), "last_day": str(last)}


def _part_line(step: WalkStep, unit: PnlUnit) -> str:
    start = f"From {day_date(step.part.first_day)}"
    if step.choice is None:
        return f"{start}: nothing had traded yet"
    return (
        f"{start}: {step.choice.best.variant.label} | seen {unit.bare(step.seen_pnl)} in "
        f"{len(step.choice.days_seen)} days | unseen {unit.bare(step.pnl)} in "
        f"{len(step.daily)} days, {counted(step.trades, 'trade')}"
    )


def _joined_curve(walk: WalkForward, unit: PnlUnit) -> AreaChart:
    lines = pd.DataFrame({"equity": np.append(0, walk.curve)}, np.append(walk.days[0], walk.days))
    return curves(lines, [Series(key="equity", label="Unseen parts, joined")], unit.measure)


def _walk_json(walk: WalkForward, next_best: Score) -> dict[str, Any]:
    parts = [
        {
            **_span(step),
            "params": step.choice and step.choice.best.variant.params,
            "seen_pnl": step.seen_pnl,
            "unseen_pnl": step.pnl,
            "unseen_trades": step.trades,
        }
        for step in walk.steps
    ]
    return {
        "parts": parts,
        "total_pnl": walk.total,
        "total_trades": walk.trades,
        "changes": walk.changes,
        "survived_pct": walk.survived,
        "next_params": next_best.variant.params,
    }
