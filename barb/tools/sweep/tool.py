"""sweep_backtest: a grid of settings, with the best checked on days it has not seen."""

from dataclasses import replace
from typing import Any

import pandas as pd

from barb.contract.backend import RowAction
from barb.contract.cards import BarChart, Block, Heatmap, Measure, MetricsGrid, Row
from barb.errors import FieldError
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import measure
from barb.notes import Note, counted, finding, texts
from barb.studies.grid import MAX_VARIANTS, Value
from barb.studies.sweep import (
    Pick,
    Score,
    Scores,
    WalkForward,
    choose,
    neighbours,
    score_all,
    unseen_parts,
)
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import MAX_CHARTED, MAX_TOLD, measured, table
from barb.tools.cards.statement import metrics_json
from barb.tools.cards.trades import group_bars, groups_line
from barb.tools.cards.units import PnlUnit
from barb.tools.cards.verdicts import tried_item, tried_note
from barb.tools.strategies import all_tried, as_chosen
from barb.tools.sweep.card import NO_CHOICE, PART_COLUMNS, UnseenResult, kept_back, walked
from barb.tools.sweep.request import SweepRequest, as_backtest
from barb.tools.sweep.sources import PortfolioSource, StrategySource

_RESULT_COLUMNS = ("seen_pnl", "seen_trades", "total_pnl", "total_trades")
_TOLD_OF_A_LARGE_GRID = 5


def run(request: SweepRequest, context: ToolContext) -> ToolResult:
    walks = request.walk_forward is not None
    for name in set(request.params) & {*_RESULT_COLUMNS, *(PART_COLUMNS if walks else ())}:
        raise FieldError({f"params.{name}": "The result has a column of this name. Use another."})
    if not request.portfolio:
        return _sweep(request, StrategySource(request, context), context)
    source = PortfolioSource(request, context)
    if not (period := source.period_after_warm_up()):
        return _sweep(request, source, context)
    given = request.input_for(period)
    later = SweepRequest.parse(given)
    said = Note(f"All start after {period[:10]}, when the longest lookback is first known.")
    result = _sweep(later, PortfolioSource(later, context), context, said)
    return replace(result, stands_for=(TOOL.name, given))


def _sweep(request: SweepRequest, source: Any, context: ToolContext, *remarks: Note) -> ToolResult:
    walks, variants = request.walk_forward is not None, request.variants()
    view = source.view
    parts = unseen_parts(view, request.walk_forward, request.unseen_from)
    on_all_days, unseen = source.ledgers_on(view), source.ledgers_on(parts[0])
    steps = len(variants) + len(parts) + 1  # the last is the report
    scores = score_all(
        variants, on_all_days, parts, lambda n, _: context.report(n, steps), source.alike
    )
    choices = []
    for place in range(len(parts)):
        choices.append(choose(view, parts, place, scores, source.in_full))
        context.report(len(variants) + len(choices), steps)
    ledgers = [choice.unseen for choice in choices if choice] or [unseen(variants[0].spec)]
    unit, choice, report = PnlUnit.fitting(scores.in_money, *ledgers), choices[-1], NO_CHOICE
    unit = unit if request.portfolio is None else PnlUnit.whole(ledgers[0])
    if choice and walks:
        report = walked(WalkForward.of(parts, choices, scores), scores, unit, context)
    elif choice:
        near = neighbours(choice.best, scores.each, request.params)
        after = [(score, unseen(score.variant.spec).totals) for score in near]
        report = kept_back(choice, after, scores, unit, context)
    report = _beside_benchmark(report, ledgers, unit)
    ran = frozenset(v.spec.fingerprint(view) for v in variants)
    tried = all_tried(context, ran)
    winners = {as_chosen(v.spec, view, day) for v, day in report.winners}

    ranked = sorted(scores.each, key=lambda s: (not s.seen.trades, -scores.pnl(s.seen)))
    rows = [_row(score, scores) for score in ranked]
    grid = [*_chart(request.params, scores, choice), table(list(rows[0]), rows, "variants")]
    for block in grid:
        block.measures, block.detail = _measures(request.params, unit), bool(report.blocks) or None
    blocks = [MetricsGrid(items=[*report.items, tried_item(tried)]), *report.blocks, *grid]
    size, names = counted(len(variants), "variant"), ", ".join(request.params)
    lines = [f"Sweep: {size} of {names}. {report.headline}", *report.lines]
    lines.append(_grid_line(ranked, scores, unit))
    if report.groups:
        heading = f"{', '.join(request.group_keys)}, on the unseen days"
        blocks.append(group_bars(report.groups, unit, heading))
        lines.append(groups_line(report.groups, unit, heading))
    # The unseen days already allow for this sweep's own variants.
    counts = finding(tried_note(tried).text, when=tried - ran)
    notes = [*source.notes(ledgers[-1]), *remarks, *report.notes, counts]
    has_money = scores.in_money or ledgers[0].contract.point_value is not None
    subject = request.title or f"Sweep of {names}"
    return replace(
        ToolResult(subject, blocks, [*notes], extent=size, headline=report.headline),
        lines=lines,
        details=lambda: {
            "p_value": None,
            "unit": "money" if unit.in_money else "points",
            "variants": [_score_json(score, has_money) for score in scores.each],
            "best": choice
            and _score_json(choice.best, has_money)
            | {"unseen": metrics_json(measure(choice.unseen))},
            "variants_tried": len(tried),
            "notes": texts(notes),
            **report.details,
        },
        all_rows=lambda: pd.DataFrame(rows),
        tried=ran | winners,
    )


def _beside_benchmark(report: UnseenResult, unseen: list[Ledger], unit: PnlUnit) -> UnseenResult:
    """A portfolio mostly gains in a rising market, so its gain alone proves nothing."""
    held = [ledger.benchmark for ledger in unseen if isinstance(ledger.benchmark, Ledger)]
    if not held:
        return report
    own, its = (unit.signed(sum(x.money.total for x in each)) for each in (unseen, held))
    told = f"On unseen days the choice made {own}, and {held[0].contract.symbol} alone {its}."
    return replace(report, headline=told)


def _row(score: Score, scores: Scores) -> Row:
    """In the unit that ranks."""
    seen, whole = score.seen, score.whole
    results = scores.pnl(seen), seen.trades, scores.pnl(whole), whole.trades
    return {**score.variant.params, **dict(zip(_RESULT_COLUMNS, results, strict=True))}


def _measures(params: dict[str, list[Value]], unit: PnlUnit) -> dict[str, Measure]:
    results = unit.measure("Seen P&L"), "Seen trades", unit.measure("P&L, all days"), "Trades"
    return measured(
        {name: name for name in params} | dict(zip(_RESULT_COLUMNS, results, strict=True))
    )


def _score_json(score: Score, has_money: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"params": score.variant.params}
    for name, totals in (("seen", score.seen), ("total", score.whole)):
        found[f"{name}_pnl"], found[f"{name}_trades"] = totals.points, totals.trades
        found |= {f"{name}_pnl_money": totals.money} if has_money else {}
    return found


def _grid_line(ranked: list[Score], scores: Scores, unit: PnlUnit) -> str:
    told = ranked if len(ranked) <= MAX_TOLD else ranked[:_TOLD_OF_A_LARGE_GRID]
    each = (
        f"{s.variant.label}: {unit.bare(scores.pnl(s.seen))} ({s.seen.trades}), "
        f"{unit.bare(scores.pnl(s.whole))}"
        for s in told
    )
    which = "Each variant" if told is ranked else f"The best {len(told)}"
    return f"{which}, as seen P&L (trades), P&L on all days: {' | '.join(each)}"


def _chart(params: dict[str, list[Value]], scores: Scores, choice: Pick | None) -> list[Block]:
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
    grid = Heatmap(x_key=x_key, y_key=y_key, value_key="seen_pnl", rows=rows, title=title)
    grid.marked = {x_key: best[x_key], y_key: best[y_key]}
    return [grid]


TOOL = Tool(
    name="sweep_backtest",
    command="sweep",
    row_action=RowAction(label="backtest it", tool="run_backtest", columns_from="params"),
    row_input=as_backtest,
    guidance=(
        f"Up to {MAX_VARIANTS:,} variants. "
        "It picks by P&L on the first 70% of the days and reports that choice on the last 30%. "
        "walk_forward chooses afresh before each of several parts. "
        "Only the unseen result is evidence: lead with it, and whether neighbouring values agree."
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
