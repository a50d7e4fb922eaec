"""compare_backtests: strategies and portfolios side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

import pandas as pd
from pydantic import Field, model_validator

from barb.backtest.engine import Backtest
from barb.backtest.spec import STRATEGY_HELP, AccountTerms, Setup, Spec, Strategies
from barb.contract.cards import AreaChart, Row, Series, Table
from barb.errors import FieldError, in_field
from barb.ledger.ledger import money_ranks
from barb.notes import Note, texts, warning
from barb.portfolio.engine import PortfolioRun
from barb.requests import ASKED_FOR, EXPRESSION, Definitions, Request
from barb.tools import strategies
from barb.tools.base import Titled, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import curves, listing, measured, strict
from barb.tools.cards.statement import Statement, metrics_json
from barb.tools.cards.trades import group_bars, groups_line
from barb.tools.cards.units import PnlUnit, percent
from barb.tools.cards.verdicts import (
    common_start,
    days_of,
    makers_of,
    tried_note,
    unlike_days,
    unlike_starts,
)
from barb.tools.strategies import (
    PORTFOLIO_HELP,
    PortfolioRequest,
    period_from,
    without_blank_strategy,
)

MAX_COMPARED = 8
_TRADING = ("trades", "total_pnl", "win_rate", "pf", "max_dd", "expectancy", "recovery")
_KEYS = {  # among the figures, of the columns that have another name
    "trades": "total_trades",
    "pf": "profit_factor",
    "max_dd": "marked_drawdown",
    "recovery": "marked_recovery",
}
# Those of a portfolio, whose trades from flat to flat say little.
_ACCOUNT = ("cagr_pct", "max_drawdown_pct", "final_equity", "sharpe", "turnover_pct", "paid_in")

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
    runs, notes = _from_a_common_start(request, context)
    ledgers = [each.ledger for each in runs.values()]
    portfolios = [each.ledger for each in runs.values() if isinstance(each, PortfolioRun)]
    apart = len({each.view.instrument.symbol for each in runs.values()}) > 1
    notes += _across_symbols(runs) if apart else []
    unlike = list(_unlike_accounts(runs)) if portfolios else []
    in_money = apart or money_ranks(ledger.point_worth for ledger in ledgers)
    unit = PnlUnit.whole(portfolios[0]) if portfolios else PnlUnit.fitting(in_money, *ledgers)
    statements = {name: Statement(each.ledger, unit, context.check) for name, each in runs.items()}
    by_rate = bool(unlike) and all(s.metrics.cagr_pct is not None for s in statements.values())
    scores = {n: s.figures["cagr_pct" if by_rate else "total_pnl"] for n, s in statements.items()}
    places = {name: 1 + sum(s > score for s in scores.values()) for name, score in scores.items()}
    ranked = {name: statements[name] for name in sorted(runs, key=places.__getitem__)}

    title = " vs ".join(runs) if len(runs) == 2 else f"{len(runs)} strategies compared"
    ran = frozenset(each.fingerprint for each in runs.values())
    result = ToolResult(request.title or title, tried=ran)
    best, second, *_ = ranked
    most, less = (
        f"{percent(scores[name], signed=True)} a year" if by_rate else unit.signed(scores[name])
        for name in (best, second)
    )
    result.headline = f"{best} did best: {unit.named(most, 'points')}, against {less} for {second}."
    if places[second] == 1:
        result.headline = f"{best} and {second} tie at {unit.named(most, 'points')}."
    if doubtful := next((n for n in ranked if _may_swap(ranked[n], ranked[best])), None):
        result.headline = f"No clear winner. {doubtful}: {ranked[doubtful].undecided}"
        result.add(line=result.headline)
    if any(ledgers):
        result.add(_equity_chart(statements, unit))
    rows = [
        {"place": places[name], "name": name, **_row(statement, as_account=bool(portfolios))}
        for name, statement in ranked.items()
    ]
    by = "CAGR" if by_rate else "P&L"
    result.add(_table(rows, ranked[best]), line=f"Comparison of {len(runs)} strategies, by {by}:")
    for name, statement in ranked.items():
        _add_contender(result, name, places[name], statement, runs[name])

    tried = strategies.all_tried(context, ran)
    notes += [*unlike, *_notes(ranked), tried_note(tried)]
    result.notes += notes
    result.all_rows = lambda: pd.DataFrame([{"name": n, **vars(ranked[n].metrics)} for n in ranked])
    result.details = lambda: {
        "strategies": [
            {"name": name, "place": places[name], "metrics": metrics_json(statement.metrics)}
            for name, statement in statements.items()
        ],
        "variants_tried": len(tried),
        "notes": texts(notes),
    }
    return result


def _from_a_common_start(
    request: CompareRequest, context: ToolContext
) -> tuple[dict[str, Run], list[Note]]:
    """A portfolio waits for its first row, and for its lookback. Then so do the others."""
    runs = _runs(request, context)
    starts, views = _starts(runs), [each.view for each in runs.values()]
    shared = not any(c.period or (c.portfolio or {}).get("period") for c in request.strategies)
    waits = any(isinstance(each, PortfolioRun) for each in runs.values())
    if not (shared and waits and min(starts) < max(starts) < min(v.last_day for v in views)):
        return runs, []
    period = period_from(max(starts), request.period, max(view.last_day for view in views))
    later = request.model_copy(update={"period": period})
    return _runs(later, context), [common_start(max(starts))]


def _starts(runs: Mapping[str, Run]) -> list[int]:
    dated = (r.schedule if isinstance(r, PortfolioRun) else r.ledger for r in runs.values())
    return [int(each.days[0]) for each in dated]


def _runs(request: CompareRequest, context: ToolContext) -> dict[str, Run]:
    """By name. None runs until all have been read."""
    specs, runs = dict[str, Spec | PortfolioRequest](), dict[str, Run]()
    for place, contender in enumerate(request.strategies):
        with in_field(f"strategies.{place}"):
            if contender.name in specs:
                raise FieldError({"name": f"Two strategies are named '{contender.name}'."})
            specs[contender.name] = _spec(request, contender)
    for place, (name, spec) in enumerate(specs.items()):
        context.report(place, len(specs))
        with in_field(f"strategies.{place}"):
            with in_field("symbol"):
                there = replace(context, market=context.market_of(request.strategies[place].symbol))
            if isinstance(spec, Spec):
                runs[name] = strategies.backtest(spec, there)
            else:
                with in_field("portfolio"):
                    runs[name] = strategies.portfolio(spec, there)
    return runs


def _spec(request: CompareRequest, contender: Contender) -> Spec | PortfolioRequest:
    given = contender.model_fields_set - {"name", "symbol"}
    own = {name: value for name, value in contender if value and name in given}
    if contender.portfolio:
        shared = request.model_dump(include=strategies.SHARED_WITH_PORTFOLIOS, exclude_unset=True)
        return PortfolioRequest.within(shared | own)
    return Spec.parse({name: getattr(request, name) for name in Setup.model_fields} | own)


def _unlike_accounts(runs: Mapping[str, Run]) -> Iterator[Note]:
    """What gives one account a head start in money."""
    ledgers = [each.ledger for each in runs.values()]
    paid = [(each.capital or 0) + sum(row.amount for row in each.deposits) for each in ledgers]
    if max(paid) - min(paid) > 0.01 * abs(max(paid)):
        yield warning("They are given different money, so go by percent, not by P&L.")
    yield from unlike_starts(_starts(runs))


def _across_symbols(runs: Mapping[str, Run]) -> Iterator[Note]:
    """What keeps the money made on several symbols from being compared."""
    if len(currencies := sorted({run.ledger.contract.currency for run in runs.values()})) > 1:
        problem = f"These trade in {' and '.join(currencies)}. A scan ranks them in percent."
        raise FieldError({"strategies": problem})
    yield from unlike_days({name: days_of(run.view) for name, run in runs.items()})
    specs = (run.spec for run in runs.values() if isinstance(run, Backtest))
    if not all(strategy.sized_in_money for spec in specs for strategy in spec.strategies):
        told = "A fixed size stakes more on a dearer market, which then makes or loses more."
        yield warning(f"{told} Give each the same position or risk_per_trade.")


def _add_contender(
    result: ToolResult, name: str, place: int, statement: Statement, run: Run
) -> None:
    if isinstance(run, PortfolioRun):
        result.add(line=f"{place}. {name}: {statement.told('total_pnl', *_ACCOUNT)}")
        return
    told = statement.main_figures(), statement.told("return_pct", "max_drawdown_pct", "sharpe")
    result.add(line=f"{place}. {name}: {' | '.join(filter(None, told))}")
    result.add(line=f"   {run.ledger.why_empty or statement.years_line()}")
    if run.groups:
        unit, heading = statement.unit, ", ".join(run.spec.group_keys)
        bars = group_bars(run.groups, unit, f"{heading}, {name}")
        result.add(bars, line=f"   {groups_line(run.groups, unit, heading)}")


def _row(statement: Statement, *, as_account: bool) -> Row:
    unit, figures = statement.unit, statement.figures
    decimals = dict.fromkeys(("total_pnl", "max_dd"), unit.decimals + 2)
    decimals |= dict.fromkeys(("win_rate", "cagr_pct", "max_drawdown_pct", "turnover_pct"), 1)
    decimals["expectancy"] = unit.decimals + 1
    names = (*_ACCOUNT, "total_pnl") if as_account else (*_TRADING, "return_pct", "sharpe")
    row = {name: figures[_KEYS.get(name, name)] for name in names}
    row["pnl_money"] = None if unit.in_money else figures["total_pnl_money"]
    return {n: strict(round(v, decimals.get(n, 2))) for n, v in row.items() if v is not None}


def _table(rows: list[Row], best: Statement) -> Table:
    own = measured({"place": "#", "name": "Strategy", "pnl_money": best.money.measure("Money")})
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: own.get(name) or best.unit.column(_KEYS.get(name, name)) for name in names}
    filled = [dict.fromkeys(columns) | row for row in rows]
    return listing(columns, filled, "strategies", unfolded=True)


def _equity_chart(statements: Mapping[str, Statement], unit: PnlUnit) -> AreaChart:
    """Each strategy's P&L at the close of every day of its period."""
    series = [Series(key=f"equity_{n}", label=name) for n, name in enumerate(statements, start=1)]
    marks = [pd.Series(each.equity.day_closes, each.ledger.days) for each in statements.values()]
    lines = pd.concat(marks, axis=1, keys=[line.key for line in series], sort=True)
    return curves(lines.ffill(limit_area="inside"), series, unit.measure)


def _may_swap(own: Statement, best: Statement) -> bool:
    """Whether its gain or loss is in doubt, and that could change which did best."""
    may_lead = max(map(own.total_under, own.scenarios), default=own.total) >= best.total
    return bool(own.undecided) and (own is best or may_lead)


def _notes(each: Mapping[str, Statement]) -> list[Note]:
    """Each note once, with the names it applies to unless that is all of them."""
    makers = makers_of({n: [Note(s.ledger.description), *s.notes()] for n, s in each.items()})
    shared = [note for note, names in makers.items() if len(names) == len(each)]
    return shared + [n.about(", ".join(names)) for n, names in makers.items() if n not in shared]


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
