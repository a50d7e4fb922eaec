"""sweep_backtest: a grid of settings, with the best checked on days it has not seen."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from barb.backtest.chance import ChanceTest, chance_test
from barb.backtest.grid import MAX_VARIANTS, Value, Variant
from barb.backtest.sweep import SEEN_SHARE, Choice, Planner, Score, Scores, choose, score_all, split
from barb.contract.cards import BarChart, Block, Heatmap, Measure, Metric, MetricsGrid, Row
from barb.errors import FieldError
from barb.expressions.needs import Needs
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import counted, finding
from barb.tools.assumptions import Priced
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.figures import MAX_CHARTED, table
from barb.tools.fingerprints import all_tried, as_chosen, fingerprint
from barb.tools.runs import group_bars, groups_line, heading_of, main_figures, metrics_json
from barb.tools.templates import SweepRequest
from barb.tools.units import Unit, figure
from barb.tools.verdicts import chance_items, chance_sentence, tried_item, tried_note

_RESULT_COLUMNS = ("seen_pnl", "seen_trades", "total_pnl", "total_trades")


@dataclass(frozen=True)
class _Report:
    """What the card and the summary say of the choice."""

    items: list[Metric]
    lines: list[str]
    findings: list[str]


def run(request: SweepRequest, context: ToolContext) -> ToolResult:
    for name in set(request.params) & set(_RESULT_COLUMNS):
        raise FieldError({f"params.{name}": "The result has a column of this name. Use another."})
    variants = request.variants()
    view = request.view(context.market, _needs(variants))
    planner, unseen = (Planner(v, context.check, context.others) for v in (view, split(view)[1]))
    scores = score_all(planner, variants, context.report)
    choice = choose(unseen, scores, request.params, request.group_by)
    chance = ChanceTest(None, why_none="too few to tell, as no variant traded on the seen days")
    if choice:
        chance = chance_test(choice.unseen, context.report)
    ran = frozenset(fingerprint(v.strategies, v.shared, view) for v in variants)
    tried = all_tried(context, ran)
    if choice:
        best = choice.best.variant
        ran |= {as_chosen(best.strategies, best.shared, view, split(view)[0].last_day)}
    ledger = choice.unseen.ledger if choice else unseen.plan(variants[0]).work()
    unit = Unit.fitting(scores.in_money, ledger)

    report = _report(choice, scores, unit) if choice else _Report([], [], [])
    ranked = sorted(scores.each, key=lambda s: (not s.seen.trades, -scores.pnl(s.seen)))
    rows = [_row(score, scores) for score in ranked]
    pictures = [*_chart(request.params, scores, choice), table(list(rows[0]), rows, "variants")]
    for block in pictures:
        block.measures = _measures(request.params, unit)
    blocks = [
        MetricsGrid(items=[*report.items, *chance_items(chance), tried_item(tried)]),
        *pictures,
    ]
    size, names = counted(len(variants), "variant"), ", ".join(request.params)
    lines = [f"Sweep: {size} of {names}", *report.lines]
    if choice and choice.unseen.groups:
        heading = f"{heading_of(request.group_by)}, on the unseen days"
        blocks.append(group_bars(choice.unseen.groups, unit, heading))
        lines.append(groups_line(choice.unseen.groups, unit, heading))
    notes = [
        *map(finding, [_split_note(view), chance_sentence(chance), *report.findings]),
        tried_note(tried),
        view.describe(),
        *(
            Priced.of(choice.unseen, unit, choice.best.variant.shared, context).notes()
            if choice
            else []
        ),
    ]
    has_money = scores.in_money or ledger.contract.point_value is not None
    return ToolResult(
        card=make_card(request.title or f"Sweep of {names}", blocks, notes, extent=size),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "unit": "money" if unit.in_money else "points",
            "variants": [_score_json(score, has_money) for score in scores.each],
            "best": choice
            and _score_json(choice.best, has_money)
            | {"unseen": metrics_json(choice.unseen.metrics)},
            "variants_tried": len(tried),
            "notes": notes,
        },
        all_rows=lambda: pd.DataFrame(rows),
        tried=ran,
    )


def _needs(variants: list[Variant]) -> Needs:
    """Of all of them together, so that they run on the same bars."""
    sharing: dict[int, list[Variant]] = {}
    for variant in variants:
        sharing.setdefault(id(variant.shared), []).append(variant)
    needs = Needs()
    for alike in sharing.values():
        needs |= alike[0].shared.needs([s for variant in alike for s in variant.strategies])
    return needs


def _row(score: Score, scores: Scores) -> Row:
    """In the unit that ranks."""
    seen, whole = score.seen, score.whole
    results = scores.pnl(seen), seen.trades, scores.pnl(whole), whole.trades
    return {**score.variant.params, **dict(zip(_RESULT_COLUMNS, results, strict=True))}


def _measures(params: dict[str, list[Value]], unit: Unit) -> dict[str, Measure]:
    return {name: Measure(label=name) for name in params} | {
        "seen_pnl": unit.measure("Seen P&L"),
        "seen_trades": Measure(label="Seen trades"),
        "total_pnl": unit.measure("P&L, all days"),
        "total_trades": Measure(label="Trades"),
    }


def _score_json(score: Score, has_money: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"params": score.variant.params}
    for name, totals in (("seen", score.seen), ("total", score.whole)):
        found[f"{name}_pnl"], found[f"{name}_trades"] = totals.points, totals.trades
        found |= {f"{name}_pnl_money": totals.money} if has_money else {}
    return found


def _split_note(view: View) -> str:
    seen, unseen = split(view)
    return (
        f"Chosen by P&L on the first {SEEN_SHARE:.0%} of the days, to {day_date(seen.last_day)}. "
        f"Unseen: from {day_date(unseen.first_day)}."
    )


def _report(choice: Choice, scores: Scores, unit: Unit) -> _Report:
    best, unseen = choice.best, choice.unseen
    items = [
        figure("Best", best.variant.label, None, "main"),
        unit.gain("Seen P&L", scores.pnl(best.seen), "main"),
        unit.gain("Unseen P&L", unit.equity(unseen.ledger).total, "headline"),
        figure("Unseen Trades", f"{len(unseen.ledger)}", len(unseen.ledger), "main"),
    ]
    profitable = sum(scores.pnl(score.seen) > 0 for score in scores.each)
    lines = [
        f"Best on the seen days: {best.variant.label} | {counted(best.seen.trades, 'trade')} | "
        f"Total {unit.named(unit.bare(scores.pnl(best.seen)))}",
        f"Made money on the seen days: {profitable} of {len(scores.each)} variants",
        f"The same on the unseen days: {main_figures(unseen, unit)}",
    ]
    findings = []
    if near := len(choice.neighbours):
        seen_won = sum(scores.pnl(score.seen) > 0 for score, _ in choice.neighbours)
        unseen_won = sum(scores.pnl(totals) > 0 for _, totals in choice.neighbours)
        items.append(figure("Neighbours Agree", f"{seen_won} of {near}", None))
        findings.append(
            f"Of the best's {counted(near, 'neighbour')}, {seen_won} made money on the seen days "
            f"and {unseen_won} on the unseen."
        )
    return _Report(items, lines, findings)


def _chart(params: dict[str, list[Value]], scores: Scores, choice: Choice | None) -> list[Block]:
    """The seen P&L over one parameter or two, with any others held at the best variant's."""
    varied = [name for name, values in params.items() if len(values) > 1]
    if choice is None or not varied:
        return []
    best = choice.best.variant.params
    held = {name: best[name] for name in varied[2:]}
    rows = [_row(s, scores) for s in scores.each if held.items() <= s.variant.params.items()]
    if len(varied) == 1:
        chart = BarChart(category_key=varied[0], value_key="seen_pnl", rows=rows)
        return [chart] if len(rows) <= MAX_CHARTED else []
    x_key, y_key = varied[:2]
    title = "P&L on the seen days" + "".join(f", {name}={v}" for name, v in held.items())
    marked: Row = {x_key: best[x_key], y_key: best[y_key]}
    return [
        Heatmap(
            x_key=x_key, y_key=y_key, value_key="seen_pnl", rows=rows, marked=marked, title=title
        )
    ]


TOOL = Tool(
    name="sweep_backtest",
    command="sweep",
    summary="Try a grid of settings, and check the best on unseen days.",
    guidance=(
        f"Use it, not repeated backtests, to choose settings; up to {MAX_VARIANTS:,} variants. "
        "It picks by P&L on the first 70% of the days and reports that choice on the last 30%. "
        "Only the unseen result is evidence."
    ),
    request=SweepRequest,
    run=run,
    examples={
        "Which gap size and stop work best for the gap fade?": {
            "title": "Gap fade",
            "strategy": {
                "entry": "gap > {size}",
                "direction": "short",
                "stop_loss": "{stop}",
                "exit_target": "prev(close)",
            },
            "params": {"stop": [20, 40, 60, 80, 100], "size": [20, 40, 60, 80]},
        }
    },
)
