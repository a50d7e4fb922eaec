"""run_portfolio: several holdings in one account."""

from dataclasses import replace

import pandas as pd

from barb.contract.cards import Block, MetricsGrid, Table
from barb.ledger.fills import END
from barb.ledger.ledger import Ledger
from barb.notes import Note, counted, finding, in_order, texts
from barb.tools.base import COMPARE, KEEP, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import MAX_TOLD
from barb.tools.cards.statement import Statement, figures_line
from barb.tools.portfolio.card import PortfolioCard
from barb.tools.strategies import PortfolioRequest, portfolio


def run(request: PortfolioRequest, context: ToolContext) -> ToolResult:
    result = portfolio(request, context)
    ledger, card = result.ledger, PortfolioCard(result)
    sensitivity = Statement(ledger, card.unit, context.check)
    notes = in_order([Note(ledger.description), *sensitivity.notes()])
    if ledger.deposits:
        notes.append(Note("CAGR, drawdown and Sharpe are time-weighted: deposits don't move them."))
    if card.days_behind:
        age = f"The bars are {counted(card.days_behind, 'trading day')} behind"
        notes.append(finding(f"{age}: get newer ones for the weights to hold now."))
    items, years, made, weights = card.items(), card.years(), card.contributions(), card.weights()
    blocks: list[Block] = [MetricsGrid(items=items), card.curve(), weights]
    blocks += [made, years] if made.items else [years]
    headline = sensitivity.undecided or card.headline()
    most = sorted(made.items, key=lambda item: -abs(item.value))[:MAX_TOLD]
    lines = [
        f"Portfolio: {headline}",
        figures_line(items),
        _told(years),
        "Contributed: " + " | ".join(f"{i.label} {card.unit.signed(i.value)}" for i in most),
        _told(weights),
    ]
    sensitivity.add_scenarios(ToolResult("", blocks, lines=lines), detail=True)
    return replace(
        ToolResult(
            request.title or request.describe(context.market.instrument.symbol),
            blocks,
            [*notes],
            extent=counted(len(result.rebalanced), "rebalance"),
            headline=headline,
            rules=result.rules(),
        ),
        lines=lines,
        details=lambda: {
            "metrics": card.figures | {"total_pnl_money": ledger.money.total},
            "years": years.rows,
            "contributions": {item.label: item.value for item in made.items},
            "weights": [holding._asdict() for holding in result.holdings],
            "notes": texts(notes),
            "readings": sensitivity.scenarios_json(),
        },
        all_rows=lambda: _fills(ledger),
        tried=frozenset([result.fingerprint]),
    )


def _told(listing: Table) -> str:
    measures = listing.measures or {}
    heads = ", ".join(measures[column].label for column in listing.columns[1:])
    rows = ([row[column] for column in listing.columns] for row in listing.rows[: 2 * MAX_TOLD])
    each = (f"{name} {', '.join(f'{v}%' for v in values)}" for name, *values in rows)
    return f"{listing.title} ({heads}): {' | '.join(each)}"


def _fills(ledger: Ledger) -> pd.DataFrame:
    frames = (
        pd.DataFrame(
            {
                "date": p.prices.bars.day[p.fills["bar"]].astype("datetime64[D]"),
                "symbol": p.contract.symbol,
                "quantity": p.traded_quantity,
                "price": p.traded,
                "commission": p.fills["commission"] * p.point_value,
            }
        )[p.fills["reason"] != END]
        for p in ledger.positions
    )
    fills: pd.DataFrame = pd.concat(frames)
    return fills.sort_values("date", kind="stable", ignore_index=True)


TOOL = Tool(
    name="run_portfolio",
    command="portfolio",
    actions=(KEEP, COMPARE),
    guidance=(
        '60/40, rebalanced each year, is weight {"SPY": 0.6, "TLT": 0.4} on yearly rows. On '
        "monthly rows, the best two of symbols is if(place(roc(total_return, 6)) <= 2, 0.5, 0), "
        'and timing is {"SPY": "if(close > sma(close, 10), 1, 0)"}. The first trade follows the '
        "period's first row: to buy as 2018 opens on monthly rows, write 2017-12:. With no such "
        "row, use daily ones and rebalance trading_days_left == 0."
    ),
    request=PortfolioRequest,
    run=run,
    examples={
        "What if I had put in $500 a month?": {
            "title": "Monthly saving",
            "timeframe": "monthly",
            "weight": 1,
            "deposit": 500,
        },
    },
)
