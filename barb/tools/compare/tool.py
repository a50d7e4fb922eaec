"""compare_backtests: strategies side by side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import pandas as pd
from pydantic import Field, model_validator

from barb.backtest.engine import Backtest
from barb.backtest.spec import STRATEGY_HELP, Account, Setup, Spec, Strategies
from barb.contract.cards import AreaChart, Block, Measure, Row, Series, Table
from barb.errors import FieldError, in_field
from barb.ledger.ledger import money_ranks
from barb.market.bars import day_date
from barb.notes import Note, texts, warning
from barb.portfolio.engine import PortfolioRun
from barb.requests import ASKED_FOR, EXPRESSION, Definitions, Request
from barb.tools.base import Titled, Tool, ToolContext, ToolResult, make_card
from barb.tools.cards.sensitivity import Sensitivity
from barb.tools.cards.statement import (
    Statement,
    group_bars,
    groups_line,
    metrics_json,
)
from barb.tools.cards.tables import records, strict, table
from barb.tools.cards.units import PnlUnit, percent
from barb.tools.cards.verdicts import (
    days_of,
    unlike_days,
)
from barb.tools.strategies import (
    PORTFOLIO_HELP,
    SHARED_WITH_PORTFOLIOS,
    PortfolioRequest,
    backtest,
    portfolio,
    without_blank_strategy,
)
from barb.tools.variants import (
    all_tried,
    tried_note,
)

MAX_COMPARED = 8
_COLUMNS = {  # each one's key among the figures
    **{"trades": "total_trades", "total_pnl": "total_pnl", "win_rate": "win_rate"},
    **{"pf": "profit_factor", "max_dd": "marked_drawdown", "expectancy": "expectancy"},
    **{"recovery": "marked_recovery", "return_pct": "return_pct", "sharpe": "sharpe"},
}
_OF_A_PORTFOLIO = (
    *("cagr_pct", "max_drawdown_pct", "final_equity", "sharpe", "turnover_pct", "paid_in"),
)
_A_MONTH = 31

Run = Backtest | PortfolioRun


class _Named(Request):
    name: str = Field(min_length=1, max_length=200, description="A short name.")
    strategy: Annotated[Strategies | None, ASKED_FOR] = Field(
        default=None, description=STRATEGY_HELP
    )
    portfolio: dict[str, Any] | None = Field(default=None, description=PORTFOLIO_HELP)
    session: str | None = Field(default=None, description="In place of the shared session.")
    period: str | None = Field(default=None, description="In place of the shared period.")
    timeframe: str | None = Field(default=None, description="In place of the shared timeframe.")


class Contender(Account, _Named):
    symbol: str | None = Field(default=None, description="Another stored symbol to run it on.")
    map: Annotated[Definitions, EXPRESSION] = Field(
        default={}, description="In place of the shared map."
    )

    _one_of_them = model_validator(mode="before")(without_blank_strategy)


class CompareRequest(Setup, Titled):
    strategies: list[Contender] = Field(
        min_length=2, max_length=MAX_COMPARED, description="The strategies to compare."
    )


def run(request: CompareRequest, context: ToolContext) -> ToolResult:
    specs = _specs(request)
    runs: dict[str, Run] = {}
    for place, (name, alone) in enumerate(specs.items()):
        context.report(place, len(specs))
        with in_field(f"strategies.{place}"):
            with in_field("symbol"):
                market = context.market_of(request.strategies[place].symbol)
            there = replace(context, market=market)
            if isinstance(alone, Spec):
                runs[name] = backtest(alone, there)
                continue
            with in_field("portfolio"):
                runs[name] = portfolio(alone, there)
    ran = frozenset(result.fingerprint for result in runs.values())
    apart = len({result.view.instrument.symbol for result in runs.values()}) > 1
    unlike = _unlike_accounts(runs)
    across_symbols = [*(_across_symbols(runs) if apart else []), *unlike]
    in_money = apart or money_ranks(result.ledger.point_worth for result in runs.values())
    unit = PnlUnit.fitting(in_money, *(result.ledger for result in runs.values()))
    if all(isinstance(result, PortfolioRun) for result in runs.values()):
        unit = PnlUnit.whole(runs[next(iter(runs))].ledger)
    statements = {name: Statement(result.ledger, unit) for name, result in runs.items()}
    totals = {name: statement.equity.total for name, statement in statements.items()}
    by_rate = bool(unlike) and all(s.metrics.cagr_pct is not None for s in statements.values())
    if by_rate:
        totals = {name: statement.metrics.cagr_pct or 0 for name, statement in statements.items()}
    places = {name: 1 + sum(t > total for t in totals.values()) for name, total in totals.items()}
    ranked = sorted(runs, key=places.__getitem__)
    rows = [
        {"place": places[name], "name": name, **_row(statements[name], runs[name])}
        for name in ranked
    ]
    blocks: list[Block] = [*_equity_chart(runs, unit), _table(rows, statements[ranked[0]])]
    lines = [f"Comparison of {len(runs)} strategies, by {'CAGR' if by_rate else 'P&L'}:"]
    for name in ranked:
        result, statement, heading = runs[name], statements[name], ", ".join(request.group_keys)
        told = statement.main_figures(), statement.told("return_pct", "max_drawdown_pct", "sharpe")
        if isinstance(result, PortfolioRun):
            lines.append(f"{places[name]}. {name}: {statement.told('total_pnl', *_OF_A_PORTFOLIO)}")
            continue
        lines.append(f"{places[name]}. {name}: {' | '.join(filter(None, told))}")
        lines.append(f"   {result.ledger.why_empty or statement.years_line()}")
        if result.groups:
            blocks.append(group_bars(result.groups, unit, f"{heading}, {name}"))
            lines.append(f"   {groups_line(result.groups, unit, heading)}")
    tried = all_tried(context, ran)
    each = {name: Sensitivity.of(statements[name], context.check) for name in ranked}
    notes = [*across_symbols, *_notes(each), tried_note(tried)]
    title = " vs ".join(runs) if len(runs) == 2 else f"{len(runs)} strategies compared"
    first, second = (
        f"{percent(totals[name], signed=True)} a year" if by_rate else unit.signed(totals[name])
        for name in ranked[:2]
    )
    verdict = (
        f"{ranked[0]} did best: {unit.named(first, 'points')}, against {second} for {ranked[1]}."
    )
    if places[ranked[1]] == 1:
        verdict = f"{ranked[0]} and {ranked[1]} tie at {unit.named(first, 'points')}."
    if doubtful := next((name for name in ranked if _may_swap(name, ranked[0], each)), None):
        verdict = f"No clear winner. {doubtful}: {each[doubtful].undecided}"
        lines.insert(0, verdict)
    return ToolResult(
        card=make_card(request.title or title, blocks, notes, headline=verdict),
        summary="\n".join(lines),
        details=lambda: {
            "strategies": [
                {"name": name, "place": places[name], "metrics": metrics_json(statement.metrics)}
                for name, statement in statements.items()
            ],
            "variants_tried": len(tried),
            "notes": texts(notes),
        },
        all_rows=lambda: pd.DataFrame([{"name": n, **vars(statements[n].metrics)} for n in ranked]),
        tried=ran,
    )


def _specs(request: CompareRequest) -> dict[str, Spec | PortfolioRequest]:
    """Each strategy's own, by its name."""
    specs: dict[str, Spec | PortfolioRequest] = {}
    shared = {name: getattr(request, name) for name in Setup.model_fields}
    for place, contender in enumerate(request.strategies):
        if contender.name in specs:
            twice = f"Two strategies are named '{contender.name}'."
            raise FieldError({f"strategies.{place}.name": twice})
        given = contender.model_fields_set - {"name", "symbol"}
        own = {name: value for name, value in contender if value and name in given}
        with in_field(f"strategies.{place}"):
            if contender.portfolio:
                usual = request.model_dump(include=set(SHARED_WITH_PORTFOLIOS), exclude_unset=True)
                specs[contender.name] = PortfolioRequest.within(usual | own)
            else:
                specs[contender.name] = Spec.parse(shared | own)
    return specs


def _unlike_accounts(runs: Mapping[str, Run]) -> list[Note]:
    """What gives one portfolio a head start in money."""
    if not any(isinstance(run, PortfolioRun) for run in runs.values()):
        return []
    notes, ledgers = [], [run.ledger for run in runs.values()]
    paid = [(x.capital or 0) + sum(row.amount for row in x.deposits) for x in ledgers]
    if max(paid) - min(paid) > 0.01 * abs(max(paid)):
        notes.append(warning("They are given different money, so go by percent, not by P&L."))
    starts = [
        day_date(run.schedule.days[0] if isinstance(run, PortfolioRun) else run.ledger.days[0])
        for run in runs.values()
    ]
    if (max(starts) - min(starts)).days > _A_MONTH:
        told = f"One starts on {min(starts)} and another later: set period {max(starts)}: to match."
        notes.append(warning(told))
    return notes


def _across_symbols(runs: Mapping[str, Run]) -> list[Note]:
    """What keeps the money made on several symbols from being compared."""
    if len(currencies := sorted({run.ledger.contract.currency for run in runs.values()})) > 1:
        problem = f"These trade in {' and '.join(currencies)}. A scan ranks them in percent."
        raise FieldError({"strategies": problem})
    notes = unlike_days({name: days_of(run.view) for name, run in runs.items()})
    specs = (run.spec for run in runs.values() if isinstance(run, Backtest))
    if not all(strategy.sized_in_money for spec in specs for strategy in spec.strategies):
        notes.append(
            warning(
                "A fixed size stakes more on a dearer market, which then makes or loses more. "
                "Give each the same position or risk_per_trade."
            )
        )
    return notes


def _row(statement: Statement, result: Run) -> Row:
    unit, figures = statement.unit, statement.figures
    decimals = dict.fromkeys(("total_pnl", "max_dd"), unit.decimals + 2)
    decimals |= {"win_rate": 1, "expectancy": unit.decimals + 1}
    row = {name: figures[key] for name, key in _COLUMNS.items()}
    if isinstance(result, PortfolioRun):  # whose trades, from flat to flat, say little
        row = {key: figures[key] for key in (*_OF_A_PORTFOLIO, "total_pnl")}
    row["pnl_money"] = None if unit.in_money else figures["total_pnl_money"]
    return {n: strict(round(v, decimals.get(n, 2))) for n, v in row.items() if v is not None}


def _table(rows: list[Row], best: Statement) -> Table:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    listing = table(columns, [dict.fromkeys(columns) | row for row in rows], "strategies")
    listing.unfolded = True
    listing.measures = {
        "place": Measure(label="#"),
        "name": Measure(label="Strategy"),
        **{name: best.unit.column(key) for name, key in _COLUMNS.items()},
        **{key: best.unit.column(key) for key in _OF_A_PORTFOLIO if key in columns},
        "pnl_money": PnlUnit.fitting(True, best.ledger).measure("Money"),
    }
    return listing


def _equity_chart(runs: Mapping[str, Run], unit: PnlUnit) -> list[AreaChart]:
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


def _may_swap(name: str, best: str, each: Mapping[str, Sensitivity]) -> bool:
    """Whether its gain or loss is in doubt, and that could change which did best."""
    own = each[name]
    may_lead = max(map(own.total_under, own.results), default=own.total) >= each[best].total
    return bool(own.undecided) and (name == best or may_lead)


def _notes(each: Mapping[str, Sensitivity]) -> list[Note]:
    """Each note once, with the names it applies to unless that is all of them."""
    named: dict[Note, list[str]] = {}
    for name, sensitivity in each.items():
        for note in [Note(sensitivity.statement.ledger.description), *sensitivity.notes()]:
            named.setdefault(note, []).append(name)
    shared = [note for note, names in named.items() if len(names) == len(each)]
    return shared + [n.about(", ".join(names)) for n, names in named.items() if n not in shared]


_FADE = {"entry": "gap > 50", "direction": "short", "exit_target": "prev(close)"}

TOOL = Tool(
    name="compare_backtests",
    command="compare",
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
