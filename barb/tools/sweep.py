"""sweep_backtest: a grid of settings, with the best checked on days it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from barb.backtest.chance import ChanceTest, chance_test
from barb.backtest.engine import view_for
from barb.backtest.grid import MAX_VARIANTS, Value
from barb.backtest.sweep import SEEN_SHARE, Choice, Score, choose, score_all, split
from barb.contract.cards import BarChart, Block, Card, Heatmap, Metric, MetricsGrid, Row
from barb.errors import FieldError
from barb.market.bars import day_date
from barb.market.market import View
from barb.notes import counted
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.figures import MAX_CHARTED, Points, gain_or_loss, table
from barb.tools.runs import group_bars, groups_line, headline, metrics_json
from barb.tools.strategies import fingerprint
from barb.tools.templates import SweepRequest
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
    every = [strategy for variant in variants for strategy in variant.strategies]
    bars = request.timeframe, request.session, request.period, request.group_by
    view = view_for(context.market, every, *bars)
    scores = score_all(view, variants, context.report)
    choice = choose(view, scores, request.params, request.group_by)
    chance = ChanceTest(None, why_none="too few to tell, as no variant traded on the seen days")
    if choice:
        chance = chance_test(choice.unseen, context.report)
    ran = frozenset(fingerprint(variant.strategies, view) for variant in variants)
    tried = context.tried | ran

    report = _report(choice, scores) if choice else _Report([], [], [])
    ranked = sorted(scores, key=lambda score: (not score.seen_trades, -score.seen_pnl))
    rows = [_row(score) for score in ranked]
    blocks: list[Block] = [
        MetricsGrid(items=[*report.items, *chance_items(chance), tried_item(tried)]),
        *_chart(request.params, scores, choice),
        table(list(rows[0]), rows, "variants"),
    ]
    size, names = counted(len(scores), "variant"), ", ".join(request.params)
    lines = [f"Sweep: {size} of {names}", *report.lines]
    if choice and request.group_by and choice.unseen.groups:
        heading = f"{request.group_by}, on the unseen days"
        blocks.append(group_bars(choice.unseen.groups, heading))
        lines.append(groups_line(choice.unseen.groups, Points.fitting(choice.unseen.log), heading))
    notes = [
        _split_note(view),
        chance_sentence(chance),
        *report.findings,
        tried_note(tried),
        view.describe(),
        *(choice.unseen.notes if choice else []),
    ]
    title = f"{request.title or f'Sweep of {names}'} · {size}"
    return ToolResult(
        card=Card(title=title, blocks=blocks, notes=notes),
        summary="\n".join(lines),
        details=lambda: {
            "p_value": chance.p_value,
            "variants": [{"params": s.variant.params, **_results(s)} for s in scores],
            "best": choice and _best(choice),
            "variants_tried": len(tried),
            "notes": notes,
        },
        all_rows=lambda: pd.DataFrame(rows),
        tried=ran,
    )


def _results(score: Score) -> Row:
    return {name: getattr(score, name) for name in _RESULT_COLUMNS}


def _row(score: Score) -> Row:
    return {**score.variant.params, **_results(score)}


def _best(choice: Choice) -> dict[str, Any]:
    return {
        "params": choice.best.variant.params,
        **_results(choice.best),
        "unseen": metrics_json(choice.unseen.metrics),
    }


def _split_note(view: View) -> str:
    seen, unseen = split(view)
    return (
        f"Chosen by P&L on the first {SEEN_SHARE:.0%} of the days, to {day_date(seen.last_day)}. "
        f"Unseen: from {day_date(unseen.first_day)}."
    )


def _report(choice: Choice, scores: Sequence[Score]) -> _Report:
    best, unseen, points = choice.best, choice.unseen.metrics, Points.fitting(choice.unseen.log)
    items = [
        Metric(label="Best", value=best.variant.label),
        gain_or_loss("Seen P&L", best.seen_pnl, points.signed),
        gain_or_loss("Unseen P&L", unseen.total_pnl, points.signed),
        Metric(label="Unseen Trades", value=f"{unseen.total_trades}"),
    ]
    profitable = sum(score.seen_pnl > 0 for score in scores)
    lines = [
        f"Best on the seen days: {best.variant.label} | {best.seen_trades} trades | "
        f"Total {points.bare(best.seen_pnl)} pts",
        f"Made money on the seen days: {profitable} of {len(scores)} variants",
        f"The same on the unseen days: {headline(unseen, points)}",
    ]
    findings = []
    if near := len(choice.neighbours):
        seen_won = sum(score.seen_pnl > 0 for score, _ in choice.neighbours)
        unseen_won = sum(pnl > 0 for _, pnl in choice.neighbours)
        items.append(Metric(label="Neighbours Agree", value=f"{seen_won} of {near}"))
        findings.append(
            f"Of the best's {counted(near, 'neighbour')}, {seen_won} made money on the seen days "
            f"and {unseen_won} on the unseen."
        )
    return _Report(items, lines, findings)


def _chart(
    params: dict[str, list[Value]], scores: Sequence[Score], choice: Choice | None
) -> list[Block]:
    """The seen P&L over one parameter or two, with any others held at the best variant's."""
    varied = [name for name, values in params.items() if len(values) > 1]
    if choice is None or not varied:
        return []
    best = choice.best.variant.params
    held = {name: best[name] for name in varied[2:]}
    rows = [_row(s) for s in scores if all(s.variant.params[n] == v for n, v in held.items())]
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
