"""compare_backtests: strategies side by side."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any

import pandas as pd
from pydantic import Field, model_validator

from barb.backtest.engine import Backtest
from barb.backtest.spec import STRATEGY_HELP, AccountTerms, Setup, Spec, Strategies
from barb.contract.cards import AreaChart, Block, Measure, Row, Series, Table
from barb.errors import FieldError, in_field
from barb.ledger.ledger import money_ranks
from barb.notes import Note, texts, warning
from barb.portfolio.engine import PortfolioRun
from barb.requests import ASKED_FOR, EXPRESSION, Definitions, Request
from barb.tools.base import Titled, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import curves, listing, strict
from barb.tools.cards.statement import Statement, metrics_json
from barb.tools.cards.trades import group_bars, groups_line
from barb.tools.cards.units import PnlUnit, percent
from barb.tools.cards.verdicts import days_of, unlike_days, unlike_starts
from barb.tools.strategies import (
    PORTFOLIO_HELP,
    SHARED_WITH_PORTFOLIOS,
    PortfolioRequest,
    backtest,
    portfolio,
    without_blank_strategy,
)
from barb.tools.variants import all_tried, tried_note

MAX_COMPARED = 8
_COLUMNS = {  # each one's key among the figures
    **{"trades": "total_trades", "total_pnl": "total_pnl", "win_rate": "win_rate"},
    **{"pf": "profit_factor", "max_dd": "marked_drawdown", "expectancy": "expectancy"},
    **{"recovery": "marked_recovery", "return_pct": "return_pct", "sharpe": "sharpe"},
}
_OF_A_PORTFOLIO = (
    "cagr_pct",
    "max_drawdown_pct",
    "final_equity",
    "sharpe",
    "turnover_pct",
    "paid_in",
)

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


class Contender(AccountTerms, _Named):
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
    runs = _runs(request, context)
    ran, ledgers = (
        frozenset(r.fingerprint for r in runs.values()),
        [r.ledger for r in runs.values()],
    )
    portfolios = [isinstance(result, PortfolioRun) for result in runs.values()]
    apart = len({result.view.instrument.symbol for result in runs.values()}) > 1
    notes = _across_symbols(runs) if apart else []
    unlike = _unlike_accounts(runs.values()) if any(portfolios) else []
    in_money = apart or money_ranks(ledger.point_worth for ledger in ledgers)
    unit = PnlUnit.whole(ledgers[0]) if all(portfolios) else PnlUnit.fitting(in_money, *ledgers)
    statements = {
        name: Statement(result.ledger, unit, context.check) for name, result in runs.items()
    }
    by_rate = bool(unlike) and all(s.metrics.cagr_pct is not None for s in statements.values())
    totals = {
        name: s.figures["cagr_pct" if by_rate else "total_pnl"] for name, s in statements.items()
    }
    places = {name: 1 + sum(t > total for t in totals.values()) for name, total in totals.items()}
    ranked = sorted(runs, key=places.__getitem__)
    rows = [{"place": places[n], "name": n, **_row(statements[n], runs[n])} for n in ranked]
    blocks: list[Block] = [*_equity_chart(runs, unit), _table(rows, statements[ranked[0]])]
    lines = [f"Comparison of {len(runs)} strategies, by {'CAGR' if by_rate else 'P&L'}:"]
    for name in ranked:
        result, statement, heading = runs[name], statements[name], ", ".join(request.group_keys)
        if isinstance(result, PortfolioRun):
            lines.append(f"{places[name]}. {name}: {statement.told('total_pnl', *_OF_A_PORTFOLIO)}")
            continue
        told = statement.main_figures(), statement.told("return_pct", "max_drawdown_pct", "sharpe")
        lines.append(f"{places[name]}. {name}: {' | '.join(filter(None, told))}")
        lines.append(f"   {result.ledger.why_empty or statement.years_line()}")
        if result.groups:
            blocks.append(group_bars(result.groups, unit, f"{heading}, {name}"))
            lines.append(f"   {groups_line(result.groups, unit, heading)}")
    tried = all_tried(context, ran)
    each = {name: statements[name] for name in ranked}
    notes += [*unlike, *_notes(each), tried_note(tried)]
    title = " vs ".join(runs) if len(runs) == 2 else f"{len(runs)} strategies compared"
    best, second = ranked[:2]
    most, less = (
        f"{percent(totals[name], signed=True)} a year" if by_rate else unit.signed(totals[name])
        for name in (best, second)
    )
    verdict = f"{best} did best: {unit.named(most, 'points')}, against {less} for {second}."
    if places[second] == 1:
        verdict = f"{best} and {second} tie at {unit.named(most, 'points')}."
    if doubtful := next((name for name in ranked if _may_swap(name, best, each)), None):
        verdict = f"No clear winner. {doubtful}: {each[doubtful].undecided}"
        lines.insert(0, verdict)
    return replace(
        ToolResult(request.title or title, blocks, [*notes], headline=verdict),
        lines=lines,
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


def _runs(request: CompareRequest, context: ToolContext) -> dict[str, Run]:
    specs, runs = _specs(request), dict[str, Run]()
    for place, (name, spec) in enumerate(specs.items()):
        context.report(place, len(specs))
        with in_field(f"strategies.{place}"):
            with in_field("symbol"):
                there = replace(context, market=context.market_of(request.strategies[place].symbol))
            if isinstance(spec, Spec):
                runs[name] = backtest(spec, there)
            else:
                with in_field("portfolio"):
                    runs[name] = portfolio(spec, there)
    return runs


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


def _unlike_accounts(runs: Collection[Run]) -> list[Note]:
    """What gives one account a head start in money."""
    paid = [(r.ledger.capital or 0) + sum(row.amount for row in r.ledger.deposits) for r in runs]
    notes = unlike_starts(
        [(r.schedule if isinstance(r, PortfolioRun) else r.ledger).days[0] for r in runs]
    )
    if max(paid) - min(paid) > 0.01 * abs(max(paid)):
        notes.insert(0, warning("They are given different money, so go by percent, not by P&L."))
    return notes


def _across_symbols(runs: Mapping[str, Run]) -> list[Note]:
    """What keeps the money made on several symbols from being compared."""
    if len(currencies := sorted({run.ledger.contract.currency for run in runs.values()})) > 1:
        problem = f"These trade in {' and '.join(currencies)}. A scan ranks them in percent."
        raise FieldError({"strategies": problem})
    notes = unlike_days({name: days_of(run.view) for name, run in runs.items()})
    specs = (run.spec for run in runs.values() if isinstance(run, Backtest))
    if not all(strategy.sized_in_money for spec in specs for strategy in spec.strategies):
        told = "A fixed size stakes more on a dearer market, which then makes or loses more."
        notes.append(warning(f"{told} Give each the same position or risk_per_trade."))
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
    measures: dict[str, Measure | str] = {
        "place": "#",
        "name": "Strategy",
        "pnl_money": PnlUnit.fitting(True, best.ledger).measure("Money"),
    }
    shown = {
        name: measures.get(name) or best.unit.column(_COLUMNS.get(name, name)) for name in columns
    }
    return listing(
        shown, [dict.fromkeys(columns) | row for row in rows], "strategies", unfolded=True
    )


def _equity_chart(runs: Mapping[str, Run], unit: PnlUnit) -> list[AreaChart]:
    """Each strategy's P&L at the close of every day of its period."""
    if not any(len(result.ledger) for result in runs.values()):
        return []
    series = [Series(key=f"equity_{n}", label=name) for n, name in enumerate(runs, start=1)]
    marks = {
        line.key: pd.Series(unit.equity(result.ledger).day_closes, result.ledger.days)
        for line, result in zip(series, runs.values(), strict=True)
    }
    lines = pd.DataFrame(marks).sort_index().ffill(limit_area="inside")
    return [curves(lines, series, unit.measure)]


def _may_swap(name: str, best: str, each: Mapping[str, Statement]) -> bool:
    """Whether its gain or loss is in doubt, and that could change which did best."""
    own = each[name]
    may_lead = max(map(own.total_under, own.scenarios), default=own.total) >= each[best].total
    return bool(own.undecided) and (name == best or may_lead)


def _notes(each: Mapping[str, Statement]) -> list[Note]:
    """Each note once, with the names it applies to unless that is all of them."""
    named: dict[Note, list[str]] = {}
    for name, sensitivity in each.items():
        own = [Note(sensitivity.ledger.description), *sensitivity.notes()]
        for note in dict.fromkeys(own):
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
