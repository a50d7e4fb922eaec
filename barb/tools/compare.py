"""compare_backtests: strategies side by side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from barb.backtest.account import Account
from barb.backtest.engine import Run
from barb.backtest.metrics import Outcome, ratio
from barb.backtest.orders import money_ranks
from barb.contract.cards import AreaChart, Block, Measure, Row, Series, Table
from barb.errors import FieldError, in_field
from barb.notes import kind_of, note, warning
from barb.query.request import Named
from barb.requests import EXPRESSION, Request
from barb.tools.assumptions import Priced
from barb.tools.base import Tool, ToolContext, ToolResult, make_card
from barb.tools.figures import records, strict, table
from barb.tools.fingerprints import all_tried, fingerprint
from barb.tools.runs import (
    bars_note,
    group_bars,
    groups_line,
    heading_of,
    main_figures,
    metrics_json,
    years_line,
)
from barb.tools.spans import days_of, unlike_days
from barb.tools.strategies import STRATEGY_HELP, BacktestRequest, OnBars, Strategies
from barb.tools.units import Unit, percent
from barb.tools.verdicts import tried_note

MAX_COMPARED = 8


class _Named(Request):
    name: str = Field(min_length=1, max_length=200, description="A short name.")
    strategy: Strategies = Field(description=STRATEGY_HELP)
    session: str | None = Field(default=None, description="In place of the shared session.")
    period: str | None = Field(default=None, description="In place of the shared period.")
    timeframe: str | None = Field(default=None, description="In place of the shared timeframe.")


class Contender(Account, _Named):
    symbol: str | None = Field(default=None, description="Another stored symbol to run it on.")
    map: Annotated[Named, EXPRESSION] = Field(default={}, description="In place of the shared map.")


class CompareRequest(OnBars):
    strategies: list[Contender] = Field(
        min_length=2, max_length=MAX_COMPARED, description="The strategies to compare."
    )


def run(request: CompareRequest, context: ToolContext) -> ToolResult:
    requests = _requests(request)
    runs, contexts = {}, {}
    for place, (name, alone) in enumerate(requests.items()):
        context.report(place, len(requests))
        with in_field(f"strategies.{place}"):
            with in_field("symbol"):
                market = context.market_of(request.strategies[place].symbol)
            contexts[name] = replace(context, market=market)
            runs[name] = alone.simulate(contexts[name])
    ran = frozenset(fingerprint(r.strategies, r, runs[name].view) for name, r in requests.items())
    apart = len({each.market.instrument.symbol for each in contexts.values()}) > 1
    across_symbols = _across_symbols(runs) if apart else []
    in_money = apart or money_ranks(result.plan.money_a_point for result in runs.values())
    unit = Unit.fitting(in_money, *(result.ledger for result in runs.values()))
    totals = {name: unit.equity(result.ledger).total for name, result in runs.items()}
    places = {name: 1 + sum(t > total for t in totals.values()) for name, total in totals.items()}
    ranked = sorted(runs, key=places.__getitem__)
    rows = [{"place": places[name], "name": name, **_row(runs[name], unit)} for name in ranked]
    blocks: list[Block] = [*_equity_chart(runs, unit), _table(rows, unit, runs[ranked[0]])]
    lines = [f"Comparison of {len(runs)} strategies, by P&L:"]
    for name in ranked:
        result, heading = runs[name], heading_of(request.group_by)
        lines.append(f"{places[name]}. {name}: {main_figures(result, unit)}{_returns(result)}")
        lines.append(f"   {result.why_empty or years_line(result, unit)}")
        if result.groups:
            blocks.append(group_bars(result.groups, unit, f"{heading}, {name}"))
            lines.append(f"   {groups_line(result.groups, unit, heading)}")
    tried = all_tried(context, ran)
    priced = {name: Priced.of(runs[name], unit, requests[name], contexts[name]) for name in ranked}
    notes = [*across_symbols, *_notes(priced), tried_note(tried)]
    title = " vs ".join(runs) if len(runs) == 2 else f"{len(runs)} strategies compared"
    first, second = (unit.signed(totals[name]) for name in ranked[:2])
    verdict = (
        f"{ranked[0]} did best: {unit.named(first, 'points')}, against {second} for {ranked[1]}."
    )
    if places[ranked[1]] == 1:
        verdict = f"{ranked[0]} and {ranked[1]} tie at {unit.named(first, 'points')}."
    return ToolResult(
        card=make_card(request.title or title, blocks, notes, headline=verdict),
        summary="\n".join(lines),
        details=lambda: {
            "strategies": [
                {"name": name, "place": places[name], "metrics": metrics_json(result.metrics)}
                for name, result in runs.items()
            ],
            "variants_tried": len(tried),
            "notes": notes,
        },
        all_rows=lambda: pd.DataFrame([{"name": n, **vars(runs[n].metrics)} for n in ranked]),
        tried=ran,
    )


def _requests(request: CompareRequest) -> dict[str, BacktestRequest]:
    """Each strategy's own, by its name."""
    requests = {}
    shared = {name: getattr(request, name) for name in OnBars.model_fields}
    for place, contender in enumerate(request.strategies):
        if contender.name in requests:
            twice = f"Two strategies are named '{contender.name}'."
            raise FieldError({f"strategies.{place}.name": twice})
        given = contender.model_fields_set - {"name", "symbol"}
        own = {name: value for name, value in contender if value and name in given}
        requests[contender.name] = BacktestRequest(**(shared | own))
    return requests


def _across_symbols(runs: Mapping[str, Run]) -> list[str]:
    """What keeps the money made on several symbols from being compared."""
    if len(currencies := sorted({run.plan.contract.currency for run in runs.values()})) > 1:
        problem = f"These trade in {' and '.join(currencies)}. A scan ranks them in percent."
        raise FieldError({"strategies": problem})
    notes = unlike_days({name: days_of(run.view) for name, run in runs.items()})
    if any(s.size is None for run in runs.values() for s in run.plan.strategies):
        notes.append(
            warning(
                "A fixed size stakes more on a dearer market, which then makes or loses more. "
                "Give each the same position or risk_per_trade."
            )
        )
    return notes


def _returns(result: Run) -> str:
    metrics = result.metrics
    if metrics.return_pct is None:
        return ""
    sharpe = "" if metrics.sharpe is None else f" | Sharpe {metrics.sharpe:.2f}"
    depth = percent(metrics.max_drawdown_pct or 0)
    return f" | Return {percent(metrics.return_pct, signed=True)} | Account DD {depth}{sharpe}"


def _row(result: Run, unit: Unit) -> Row:
    metrics, outcome = result.metrics, Outcome.of(unit.equity(result.ledger))
    row: Row = {
        "trades": metrics.total_trades,
        "total_pnl": round(outcome.total_pnl, unit.decimals + 2),
        "win_rate": round(metrics.win_rate, 1),
        "pf": strict(round(outcome.profit_factor, 2)),
        "max_dd": round(outcome.marked_drawdown, unit.decimals + 2),
        "expectancy": round(outcome.expectancy, unit.decimals + 1),
        "recovery": strict(round(ratio(outcome.total_pnl, outcome.marked_drawdown), 2)),
    }
    optional = {"return_pct": metrics.return_pct, "sharpe": metrics.sharpe}
    optional["pnl_money"] = None if unit.in_money else metrics.total_pnl_money
    return row | {name: round(value, 2) for name, value in optional.items() if value is not None}


def _table(rows: list[Row], unit: Unit, best: Run) -> Table:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    listing = table(columns, [dict.fromkeys(columns) | row for row in rows], "strategies")
    labels = {"place": "#", "name": "Strategy", "trades": "Trades"}
    ratios = {"pf": "PF", "recovery": "Recovery", "sharpe": "Sharpe"}
    listing.unfolded = True
    listing.measures = {
        **{name: Measure(label=label) for name, label in labels.items()},
        **{name: Measure(label=label, decimals=2) for name, label in ratios.items()},
        "total_pnl": unit.measure("P&L"),
        "win_rate": Measure(label="Won", unit="%", decimals=1),
        "max_dd": unit.measure("Max DD", gain=False),
        "expectancy": unit.finer.measure("A trade"),
        "return_pct": Measure(label="Return", unit="%", gain=True, decimals=1),
        "pnl_money": Unit.fitting(True, best.ledger).measure("Money"),
    }
    return listing


def _equity_chart(runs: Mapping[str, Run], unit: Unit) -> list[AreaChart]:
    """Each strategy's P&L at the close of every day of its period."""
    if not any(len(result.ledger) for result in runs.values()):
        return []
    series = [Series(key=f"equity_{n}", label=name) for n, name in enumerate(runs, start=1)]
    marks = {
        line.key: pd.Series(unit.equity(result.ledger).day_closes, result.ledger.days)
        for line, result in zip(series, runs.values(), strict=True)
    }
    curves = pd.DataFrame(marks).sort_index().ffill(limit_area="inside")
    curves.insert(0, "date", curves.index.to_numpy().astype("datetime64[D]").astype(str))
    measures = {line.key: unit.measure(line.label) for line in series}
    return [AreaChart(x_key="date", series=series, data=records(curves), measures=measures)]


def _notes(runs: Mapping[str, Priced]) -> list[str]:
    """Each note once, with the names it applies to unless that is all of them."""
    named: dict[str, list[str]] = {}
    for name, priced in runs.items():
        for text in [bars_note(priced.run), *priced.notes()]:
            named.setdefault(text, []).append(name)
    shared = [text for text, names in named.items() if len(names) == len(runs)]
    own = ((text, names) for text, names in named.items() if text not in shared)
    return shared + [note(kind_of(text), f"{', '.join(names)}: {text}") for text, names in own]


_FADE = {"entry": "gap > 50", "direction": "short", "exit_target": "prev(close)"}

TOOL = Tool(
    name="compare_backtests",
    command="compare",
    summary=f"Put 2 to {MAX_COMPARED} strategies side by side.",
    guidance="Use it for named alternatives, or one strategy on other days, sessions or symbols.",
    request=CompareRequest,
    run=run,
    examples={
        "Is the gap fade better with a wide stop, or flat by noon?": {
            "title": "Gap fade exits",
            "strategies": [
                {"name": "Stop 60", "strategy": {**_FADE, "stop_loss": 60}},
                {"name": "Flat by noon", "strategy": {**_FADE, "flat_at": "12:00"}},
            ],
        }
    },
)
