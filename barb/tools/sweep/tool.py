"""sweep_backtest: a grid of settings, with the best checked on days it has not seen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from barb.contract.backend import RowAction
from barb.contract.cards import BarChart, Block, Heatmap, Metric, MetricsGrid, Row, Series
from barb.errors import FieldError
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.ledger.position import drawdowns
from barb.market.bars import day_date
from barb.notes import Note, as_note, counted, finding, texts
from barb.studies import sweep
from barb.studies.chance import ChanceTest, chance_test
from barb.studies.grid import MAX_VARIANTS
from barb.studies.sweep import Pick, Score, WalkForward, WalkStep
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards import statement, verdicts
from barb.tools.cards.blocks import MAX_CHARTED, MAX_TOLD, curves, listing, measured, table
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import add_groups
from barb.tools.cards.units import PnlUnit, count_item, figure
from barb.tools.strategies import all_tried, as_chosen
from barb.tools.sweep.request import SweepRequest, as_backtest
from barb.tools.sweep.sources import PortfolioSource, StrategySource

_RESULT_COLUMNS = ("seen_pnl", "seen_trades", "total_pnl", "total_trades")
_PART_COLUMNS = ("first_day", "last_day", "unseen_pnl", "unseen_trades")
_TRADE_COLUMNS = ("seen_trades", "total_trades", "unseen_trades")
_TOLD_OF_A_LARGE_GRID = 5

T = TypeVar("T")


def run(request: SweepRequest, context: ToolContext) -> ToolResult:
    taken = {*_RESULT_COLUMNS, *(_PART_COLUMNS if request.walk_forward else ())}
    for name in taken & set(request.params):
        raise FieldError({f"params.{name}": "The result has a column of this name. Use another."})
    if not request.portfolio:
        return Sweep(StrategySource(request, context)).result()
    source = PortfolioSource(request, context)
    source.try_the_ends()
    source = source.with_common_start() or source
    swept = Sweep(source)
    if later := source.with_common_start():  # a lookback inside the grid was longer still
        source, swept = later, Sweep(later)
    stands_for = (TOOL.name, source.delayed) if source.delayed else None
    return replace(swept.result(), stands_for=stands_for)


class Sweep:
    """Each variant's totals, and the best before each unseen part run on that part."""

    def __init__(self, source: Any) -> None:
        """From a `StrategySource` or a `PortfolioSource`."""
        request, context, view = source.request, source.context, source.view
        variants, on_all_days = request.variants(), source.ledgers_on(view)
        parts = sweep.unseen_parts(view, request.walk_forward, request.unseen_from)
        steps = len(variants) + len(parts) + 1  # the last is the card
        scores = sweep.score_all(
            variants, on_all_days, parts, lambda n, _: context.report(n, steps), source.alike
        )
        self.source, self.request, self.scores = source, request, scores
        # From flat to flat, a 60/40 mix makes two trades however often it rebalances.
        self.counts_trades = not request.portfolio
        self.walk = WalkForward([])  # of one step, if the days are only kept back
        for place in range(len(parts)):
            self.walk.steps.append(sweep.choose(view, parts, place, scores, source.in_full))
            context.report(len(variants) + place + 1, steps)
        self.choices = self.walk.choices
        ledgers = [choice.unseen for choice in self.choices]
        if not ledgers:  # any will do, for its unit and its days
            ledgers = [source.ledgers_on(parts[0])(variants[0].spec)]
        self.unit = PnlUnit.fitting(scores.in_money, *ledgers)
        self.unit = PnlUnit.whole(ledgers[0]) if request.portfolio else self.unit
        self.unseen = [Statement(ledger, self.unit, context.check) for ledger in ledgers]

    @cached_property
    def chance(self) -> ChanceTest:
        if statement.undecided(self.unseen):
            return verdicts.UNDECIDED
        return chance_test(*(each.ledger for each in self.unseen), check=self.source.context.check)

    def _about_chance(self) -> Note:
        if self.chance.obstacle == "too few" and not self.counts_trades:
            return finding("No p-value: it sells out too seldom for its timing to be tested.")
        return finding(verdicts.chance_sentence(self.chance))

    def _trades_item(self, count: int) -> list[Metric]:
        return [count_item("Unseen Trades", count, "main")] if self.counts_trades else []

    def _trades_told(self, count: int) -> str:
        return f" ({counted(count, 'trade')})" if self.counts_trades else ""

    def _shown(self, row: dict[str, T]) -> dict[str, T]:
        return {n: row[n] for n in row if self.counts_trades or n not in _TRADE_COLUMNS}

    def result(self) -> ToolResult:
        request, scores, walk, view = self.request, self.scores, self.walk, self.source.view
        choice = walk.steps[-1].choice
        size, names = counted(len(scores.each), "variant"), ", ".join(request.params)
        figures, notes = MetricsGrid(items=[]), self.source.notes(self.unseen[-1].ledger)
        result = ToolResult(request.title or f"Sweep of {names}", [figures], notes, extent=size)
        result.headline = self._headline()
        result.add(line=f"Sweep: {size} of {names}. {result.headline}")
        # Each with the last day that it saw.
        winners = [(each.best, each.days_seen[-1]) for each in self.choices]
        groups, walked = choice.groups if choice else [], {}
        if choice and request.walk_forward:
            next_best = scores.best(lambda score: score.whole) or choice.best
            winners += [] if next_best is choice.best else [(next_best, walk.days[-1])]
            figures.items = self._add_walk(result, walk, next_best)
            groups, walked = walk.groups, {"walk_forward": _walk_json(walk, next_best)}
        elif choice:
            figures.items = self._add_kept_back(result, choice)
        self._add_grid(result, detail=bool(walked))
        heading = f"{', '.join(request.group_keys)}, on the unseen days"
        add_groups(result, groups, self.unit, heading)

        ran = frozenset(score.variant.spec.fingerprint(view) for score in scores.each)
        tried = all_tried(self.source.context, ran)
        result.tried = ran | {as_chosen(best.variant.spec, view, int(day)) for best, day in winners}
        figures.items.append(verdicts.tried_item(tried))
        # The unseen days already allow for this sweep's own variants.
        result.notes.append(finding(verdicts.tried_note(tried).text, when=tried - ran))
        unseen = self.unseen[-1]
        result.details = lambda: {
            "p_value": choice and self.chance.p_value,
            "unit": "money" if self.unit.in_money else "points",
            "variants": list(map(self._score_json, scores.each)),
            "best": choice
            and self._score_json(choice.best) | {"unseen": metrics_json(unseen.metrics)},
            "variants_tried": len(tried),
            "notes": texts(map(as_note, result.notes)),
            **walked,
        }
        return result

    def _headline(self) -> str:
        if not self.choices:
            return "No variant traded on the seen days, so there are too few to tell."
        unit, chance, (total, others) = self.unit, self.chance, statement.together(self.unseen)
        if in_doubt := statement.undecided(self.unseen):
            return in_doubt
        # A portfolio mostly gains in a rising market, so its gain alone proves nothing.
        benchmarks = (each.ledger.benchmark for each in self.unseen)
        if held := [each for each in benchmarks if isinstance(each, Ledger)]:
            its = unit.signed(sum(each.money.total for each in held))
            alone = f"{held[0].contract.symbol} alone {its}"
            return f"On unseen days the choice made {unit.signed(total)}, and {alone}."
        who, made = "the choices" if self.request.walk_forward else "the best", unit.written(total)
        if not any(choice.unseen for choice in self.choices):
            return f"On unseen days {who} never traded, so nothing backs it."
        if all(step.seen_pnl <= 0 for step in self.walk.steps):
            return f"No variant made money on the seen days; on the unseen, {who} made {made}."
        if total <= 0:
            return f"On unseen days {who} came to {made}: the tuning didn't hold."
        doubt = "which may be luck"
        if verdicts.beats_chance(chance):
            losses = (f"but {unit.signed(n)} {case.otherwise}" for case, n in others if n <= 0)
            doubt = next(losses, "and the timing beats chance")
        if chance.p_value is None:
            too_few = chance.obstacle == "too few"
            doubt = "on too few trades to tell" if too_few else "but Barb can't tell that from luck"
        return f"On unseen days {who} made {made}, {doubt}."

    def _add_kept_back(self, result: ToolResult, choice: Pick) -> list[Metric]:
        """Returns the figures."""
        unit, scores, best, [unseen] = self.unit, self.scores, choice.best, self.unseen
        items = [
            figure("Best", best.variant.label, None, "main"),
            unit.gain("Seen P&L", scores.pnl(best.seen), "main"),
            unit.gain("Unseen P&L", unseen.total, "headline"),
            *self._trades_item(len(unseen.ledger)),
        ]
        profitable = sum(scores.pnl(score.seen) > 0 for score in scores.each)
        if self.request.portfolio:
            same, start = unseen.told("total_pnl", "return_pct", "max_drawdown_pct"), "invested"
        else:
            same, start = unseen.main_figures(), "flat"
        result.lines += [
            f"Best on the seen days: {best.variant.label} | "
            f"Total {unit.told(scores.pnl(best.seen))}{self._trades_told(best.seen.trades)}",
            f"Made money on the seen days: {profitable} of {len(scores.each)} variants",
            f"The same on the unseen days: {same}",
        ]
        share = len(choice.days_seen) / (len(choice.days_seen) + len(choice.part.days))
        first_unseen = day_date(choice.part.first_day)
        result.notes += [
            self._about_chance(),
            f"Chosen by P&L on the first {share:.0%} of the days. Unseen: from {first_unseen}.",
            f"The unseen days start {start} and with a fresh account, so P&Ls need not add up.",
            *unseen.notes(),
        ]
        if near := sweep.neighbours(best, scores.each, self.request.params):
            unseen_ledger = self.source.ledgers_on(choice.part)
            seen_won = sum(scores.pnl(score.seen) > 0 for score in near)
            won = sum(scores.pnl(unseen_ledger(score.variant.spec).totals) > 0 for score in near)
            items.append(figure("Neighbours Up, Seen", f"{seen_won} of {len(near)}", None))
            told = f"Of {counted(len(near), 'setting')} next to the best, {seen_won} made money"
            result.notes.append(finding(f"{told} on the seen days and {won} on the unseen."))
        return [*items, *verdicts.chance_items(self.chance)]

    def _add_walk(self, result: ToolResult, walk: WalkForward, next_best: Score) -> list[Metric]:
        """Returns the figures."""
        unit, parts, won = self.unit, len(walk.steps), sum(step.pnl > 0 for step in walk.steps)
        survived, (commonest, times) = walk.survived, walk.commonest
        kept = "none to keep"
        if survived is not None:
            kept = "none: it lost" if survived < 0 else f"{survived:.0f}%"
        items = [
            unit.gain("Unseen P&L", walk.total, "headline"),
            *self._trades_item(walk.trades),
            figure("Parts Won", f"{won} of {parts}", won, "main"),
            figure("Choice Changed", counted(walk.changes, "time"), walk.changes, "main"),
            figure("Seen Pace Kept", kept, survived and max(survived, 0), "main"),
            unit.item("marked_drawdown", float(drawdowns(walk.curve).max())),
            *verdicts.chance_items(self.chance),
        ]
        if walk.trades < FEW_TRADES and self.counts_trades:
            result.notes.append(TOO_FEW_TO_TRUST)
        start = "starts invested" if self.request.portfolio else "starts and ends flat"
        result.notes += [
            *statement.warnings_together(self.unseen),
            *_notes_of_the_parts(self.choices),
            finding(
                f"{commonest} was chosen for {times} of {parts} parts. "
                f"The next choice would be {next_best.variant.label}."
            ),
            self._about_chance(),
            f"Each part is traded by the best on all earlier days. It {start}, with a fresh "
            "account.",
            "Seen pace kept is the unseen P&L a day, as a share of each choice's seen P&L a day.",
        ]
        days = np.append(walk.days[0], walk.days)
        lines = pd.DataFrame({"equity": np.append(0, walk.curve)}, days)
        curve = curves(lines, [Series(key="equity", label="Unseen parts, joined")], unit.measure)
        result.add(curve, line=f"Walk-forward: {figures_line(items)}")
        result.lines += [_part_line(s, unit, self._trades_told(s.trades)) for s in walk.steps]
        names = {name: name for name in self.request.params}
        columns = {"first_day": "From", "last_day": "To", **names}
        columns |= {"unseen_pnl": unit.measure("Unseen P&L"), "unseen_trades": "Trades"}
        rows = [self._shown(_part_row(step, names)) for step in walk.steps]
        result.add(listing(self._shown(columns), rows, "parts", unfolded=True))
        return items

    def _add_grid(self, result: ToolResult, *, detail: bool) -> None:
        """All the variants, the best on the seen days first."""
        unit, pnl, names = self.unit, self.scores.pnl, {name: name for name in self.request.params}
        ranked = sorted(self.scores.each, key=lambda s: (not s.seen.trades, -pnl(s.seen)))
        rows = list(map(self._row, ranked))
        results = unit.measure("Seen P&L"), "Seen trades", unit.measure("P&L, all days"), "Trades"
        measures = self._shown(measured(names | dict(zip(_RESULT_COLUMNS, results, strict=True))))
        for block in (*self._chart(), table(list(rows[0]), rows, "variants")):
            block.measures = measures
            result.add(block, detail=detail)
        told = ranked if len(ranked) <= MAX_TOLD else ranked[:_TOLD_OF_A_LARGE_GRID]
        which = "Each variant" if told is ranked else f"The best {len(told)}"
        seen = "seen P&L (trades)" if self.counts_trades else "seen P&L"
        each = " | ".join(map(self._score_told, told))
        result.add(line=f"{which}, as {seen}, P&L on all days: {each}")
        result.all_rows = lambda: pd.DataFrame(rows)

    def _score_told(self, score: Score) -> str:
        seen, whole = (self.unit.bare(self.scores.pnl(x)) for x in (score.seen, score.whole))
        trades = f" ({score.seen.trades})" if self.counts_trades else ""
        return f"{score.variant.label}: {seen}{trades}, {whole}"

    def _row(self, score: Score) -> Row:
        """In the unit that ranks."""
        seen, whole = score.seen, score.whole
        results = self.scores.pnl(seen), seen.trades, self.scores.pnl(whole), whole.trades
        row: Row = {**score.variant.params, **dict(zip(_RESULT_COLUMNS, results, strict=True))}
        return self._shown(row)

    def _score_json(self, score: Score) -> dict[str, Any]:
        found: dict[str, Any] = {"params": score.variant.params}
        for name, totals in (("seen", score.seen), ("total", score.whole)):
            found[f"{name}_pnl"], found[f"{name}_trades"] = totals.points, totals.trades
            if self.scores.in_money or self.unseen[0].ledger.contract.point_value is not None:
                found[f"{name}_pnl_money"] = totals.money
        return found

    def _chart(self) -> list[Block]:
        """The seen P&L over one parameter or two, with any others held at the best variant's."""
        varied = [name for name, values in self.request.params.items() if len(values) > 1]
        if not (self.choices and varied):
            return []
        best = self.choices[-1].best.variant.params
        held = {name: best[name] for name in varied[2:]}
        rows = [self._row(s) for s in self.scores.each if held.items() <= s.variant.params.items()]
        if len(varied) == 1:
            chart = BarChart(category_key=varied[0], value_key="seen_pnl", rows=rows)
            return [chart] if len(rows) <= MAX_CHARTED else []
        x_key, y_key = varied[:2]
        title = "P&L on the seen days" + "".join(f", {name}={v}" for name, v in held.items())
        grid = Heatmap(x_key=x_key, y_key=y_key, value_key="seen_pnl", rows=rows, title=title)
        grid.marked = {x_key: best[x_key], y_key: best[y_key]}
        return [grid]


def _notes_of_the_parts(choices: list[Pick]) -> Iterator[Note]:
    """Each once. One that the latest part doesn't make is only an assumption."""
    by_start = {str(day_date(choice.part.first_day)): choice.unseen.notes for choice in choices}
    for note, starts in verdicts.makers_of(by_start).items():
        told = note.about(f"From {', '.join(starts)}") if len(starts) < len(choices) else note
        if note != TOO_FEW_TO_TRUST:
            yield told if starts[-1] == max(by_start) else Note(told.text)


def _part_row(step: WalkStep, names: Iterable[str]) -> Row:
    chosen = step.choice.best.variant.params if step.choice else dict.fromkeys(names)
    return {**_span(step), **chosen, "unseen_pnl": step.pnl, "unseen_trades": step.trades}


def _span(step: WalkStep) -> dict[str, str]:
    first, last = day_date(step.part.first_day), day_date(step.part.last_day)
    return {"first_day": str(first), "last_day": str(last)}


def _part_line(step: WalkStep, unit: PnlUnit, trades: str) -> str:
    start = f"From {day_date(step.part.first_day)}"
    if step.choice is None:
        return f"{start}: nothing had traded yet"
    return (
        f"{start}: {step.choice.best.variant.label} | seen {unit.bare(step.seen_pnl)} in "
        f"{len(step.choice.days_seen)} days | unseen {unit.bare(step.pnl)} in "
        f"{len(step.daily)} days{trades}"
    )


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
