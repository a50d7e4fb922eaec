"""run_portfolio: several holdings in one account, beside a benchmark, and what to hold now."""

import numpy as np
import pandas as pd

from barb.contract.cards import (
    AreaChart,
    BarItem,
    HorizontalBar,
    Metric,
    MetricsGrid,
    Series,
    Table,
)
from barb.ledger.fills import END
from barb.ledger.metrics import FIGURES, account_figures, years_of
from barb.ledger.position import Position
from barb.ledger.returns import days_with_money, time_weighted, yearly_returns
from barb.market.bars import day_date
from barb.notes import Note, counted, finding, in_order, texts
from barb.portfolio.engine import Allocation, PortfolioRun
from barb.tools.base import COMPARE, KEEP, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import DRAWDOWN, MAX_TOLD, curves, listing, records
from barb.tools.cards.statement import YEARS_TO_ANNUALIZE, Statement, figures_line
from barb.tools.cards.units import PnlUnit, Rank, percent, percents
from barb.tools.playbook.now import BarsAge
from barb.tools.strategies import PortfolioRequest, portfolio

_RANKS: dict[str, Rank] = {"final_equity": "headline", "sortino": "detail"}
_LEAST_CASH = 0.0005  # of equity
CARD_DECIMALS = 4  # with only two, 24.748% would be shown as 24.8%


def run(request: PortfolioRequest, context: ToolContext) -> ToolResult:
    tested = portfolio(request, context)
    ledger, card = tested.ledger, PortfolioCard(tested)
    statement = Statement(ledger, card.unit, context.check)
    notes = in_order([ledger.description, *statement.notes()])
    if ledger.deposits:
        notes.append(Note("CAGR, drawdown and Sharpe are time-weighted: deposits don't move them."))
    if card.days_behind:
        age = f"The bars are {counted(card.days_behind, 'trading day')} behind"
        notes.append(finding(f"{age}: get newer ones for the weights to hold now."))
    items, years, made, weights = card.items(), card.years(), card.contributions(), card.weights()
    result = ToolResult(
        request.title or request.describe(context.market.instrument.symbol),
        [MetricsGrid(items=items), card.curve(), weights, *([made] if made.items else []), years],
        [*notes],
        extent=counted(len(tested.rebalanced), "rebalance"),
        headline=statement.undecided or card.headline(),
        rules=tested.rules(),
        tried=frozenset([tested.fingerprint]),
    )
    most = sorted(made.items, key=lambda item: -abs(item.value))[:MAX_TOLD]
    contributed = " | ".join(f"{item.label} {card.unit.signed(item.value)}" for item in most)
    result.lines = [f"Portfolio: {result.headline}", figures_line(items), _told(years)]
    result.lines += [f"Contributed: {contributed}", _told(weights)]
    statement.add_scenarios(result, detail=True)
    result.all_rows = lambda: pd.concat(map(_fills, ledger.positions)).sort_values(
        "date", kind="stable", ignore_index=True
    )
    result.details = lambda: {
        "metrics": card.figures | {"total_pnl_money": ledger.money.total},
        "years": years.rows,
        "contributions": {item.label: item.value for item in made.items},
        "weights": [holding._asdict() for holding in tested.holdings],
        "notes": texts(notes),
        "readings": statement.scenarios_json(),
    }
    return result


class PortfolioCard:
    """The parts of its card. The playbook shows some of them too."""

    def __init__(self, run: PortfolioRun) -> None:
        self.run, self.unit = run, PnlUnit.whole(run.ledger)
        self.figures, view = account_figures(run.ledger), run.view
        has_rate = self.figures["cagr_pct"] is not None
        self._annual = has_rate and years_of(run.ledger) >= YEARS_TO_ANNUALIZE
        self._growth = "cagr_pct" if self._annual else "return_pct"
        self.days_behind: int | None = None  # stays so if the period ends before the bars do
        if view.last_day >= view.base.day[-1]:
            self.days_behind = 0 if view.instrument.synthetic else BarsAge(view).days_behind

    def headline(self) -> str:
        run, figures, money = self.run, self.figures, self.unit.unsigned
        if run.ledger.why_empty:
            return f"It never held anything: {run.ledger.why_empty}"
        final, held = money(figures["final_equity"]), money(figures["benchmark_final_equity"])
        out = figures.get("withdrawn")
        if run.ran_out is not None:
            how = f"after {money(out)} was taken out" if out else f"leaving {final}"
            told = f"The money ran out on {day_date(run.ran_out)}, {how}"
            held = f"it ended at {held}"
        elif run.ledger.deposits:  # the rates are not what this money earned
            told = f"{money(figures['paid_in'])} paid in became {final}"
            told += f", after {money(out)} taken out" if out else ""
        else:
            rates = (figures[f"{whose}{self._growth}"] or 0 for whose in ("", "benchmark_"))
            own, its = (percent(rate, signed=True) for rate in rates)
            own += " a year" if self._annual else ""
            told, held = f"{money(run.spec.start)} became {final} ({own})", f"{held} ({its})"
        if (lasted := days_with_money(run.benchmark)) < len(run.benchmark.days):
            held = f"it lasted until {day_date(run.benchmark.days[lasted - 1])}"
        return f"{told}; in {run.benchmark_symbol} alone, {held}." if run.differs else f"{told}."

    def items(self) -> list[Metric]:
        run, unit, growth, money = self.run, self.unit, self._growth, self.run.ledger.money
        paired = {"final_equity": "Equity", growth: FIGURES[growth].label}
        paired["max_drawdown_pct"] = "Max DD"
        labels: dict[str, str | None] = {}  # of the figures to show; None for the usual one
        for key, label in paired.items():
            labels[key] = None if key == "final_equity" else label
            if run.differs:
                labels[f"benchmark_{key}"] = f"{run.benchmark_symbol} {label}"
        rates = ["money_weighted_pct"] if self._annual else []
        turnover = ["turnover_pct"] if self._annual and self.figures["turnover_pct"] else []
        labels |= dict.fromkeys(["paid_in", "withdrawn", *rates, "sharpe", *turnover, "sortino"])
        items = [
            unit.item(key, self.figures[key], _RANKS.get(key, "main"), label)
            for key, label in labels.items()
            if self.figures.get(key) is not None
        ]
        items.append(unit.gain("Profit", money.total))
        return [*items, unit.size("Costs", money.costs)] if money.costs else items

    def curve(self) -> AreaChart:
        ledger, held, unit = self.run.ledger, self.run.benchmark, self.unit
        grown = time_weighted(ledger)
        latest = np.maximum(held.days.searchsorted(ledger.days, "right") - 1, 0)
        lines = pd.DataFrame({"equity": ledger.worth, "benchmark": held.worth[latest]}, ledger.days)
        lines["drawdown"] = 100 * (grown / np.maximum.accumulate(np.maximum(grown, 1)) - 1)
        series = [Series(key="equity", label="Equity"), DRAWDOWN, *self.benchmark_line()]
        if ledger.deposits and not self.run.differs:  # there is then room for a second line
            lines["paid_in"] = self.run.spec.start + ledger.booked(ledger.deposits)
            series.append(Series(key="paid_in", label="Net paid in", quiet=True))
        lines = lines.round(CARD_DECIMALS)
        chart = curves(lines, series, lambda label: unit.measure(label, gain=False))
        chart.measures = (chart.measures or {}) | {"drawdown": percents(DRAWDOWN.label)}
        return chart

    def benchmark_line(self) -> list[Series]:
        label = f"{self.run.benchmark_symbol} alone"
        return [Series(key="benchmark", label=label, quiet=True)] if self.run.differs else []

    def years(self) -> Table:
        """The title has the days, since the first and last years may be parts."""
        run = self.run
        own, held = (pd.Series(*yearly_returns(x)[::-1]) for x in (run.ledger, run.benchmark))
        frame = 100 * pd.DataFrame({"portfolio": own, "benchmark": held}, own.index)
        frame = frame.round(CARD_DECIMALS)
        frame.insert(0, "year", frame.index.astype(str))
        columns = {"portfolio": percents("Portfolio")}
        columns |= {"benchmark": percents(run.benchmark_symbol)} if run.differs else {}
        first, last = map(day_date, run.ledger.days[[0, days_with_money(run.ledger) - 1]])
        title = f"Returns by year, {first} to {last}"
        return listing({"year": "Year", **columns}, records(frame), title)

    def contributions(self) -> HorizontalBar:
        money = self.run.ledger.money
        made = {part.position.contract.symbol: float(part.pnl.sum()) for part in money.parts}
        made["Interest"] = sum(row.amount for row in money.cash)
        ranked = sorted(made.items(), key=lambda pair: -pair[1])
        return HorizontalBar(
            items=[BarItem(label=name, value=round(pnl, 4)) for name, pnl in ranked if pnl],
            title="What each contributed",
            measures={"value": self.unit.measure("P&L")},
            detail=len(made) < 3 or None,
        )

    def weights(self) -> Table:
        run = self.run
        shown = sorted((each for each in run.holdings if any(each[1:])), key=lambda a: -a.target)
        shown += [run.cash] if max(map(abs, run.cash[1:])) >= _LEAST_CASH else []
        shares = pd.DataFrame(shown, columns=Allocation._fields).set_index("symbol")
        labels = {"target": "At the next fill" if run.pending else "Target"}
        labels["held"] = "Held at the last close"
        if not shares["next"].equals(shares["target"]):
            labels["next"] = "If rebalanced now"
        columns = {key: percents(label, gain=False) for key, label in labels.items()}
        rows = records(((100 * shares[list(labels)]).round(CARD_DECIMALS) + 0.0).reset_index())
        when = "to hold now" if self.days_behind == 0 else "at the end"
        title = f"Weights {when}, set on {day_date(run.schedule.days[-1])}"
        title = title if run.ran_out is None else "Weights at the end"
        return listing({"symbol": "Symbol", **columns}, rows, title, unfolded=True)


def _told(listing: Table) -> str:
    measures = listing.measures or {}
    heads = ", ".join(measures[column].label for column in listing.columns[1:])
    rows = ([row[column] for column in listing.columns] for row in listing.rows[: 2 * MAX_TOLD])
    each = (
        f"{name} {', '.join('none' if v is None else percent(float(v)) for v in values)}"
        for name, *values in rows
    )
    return f"{listing.title} ({heads}): {' | '.join(each)}"


def _fills(position: Position) -> pd.DataFrame:
    fills, held = position.fills, position.postings["held"]
    # A dividend is reinvested before any other fill of its ex-date.
    first_of_bar = np.diff(fills["bar"], prepend=-1) > 0
    entitled = np.isin(fills["bar"], position.prices.ex_bars) & (np.append(0, held)[:-1] != 0)
    columns = {
        "date": position.prices.bars.day[fills["bar"]].astype("datetime64[D]"),
        "symbol": position.contract.symbol,
        "kind": np.where(entitled & first_of_bar, "dividend", "trade"),
        "quantity": position.traded_quantity,
        "price": position.traded,
        "commission": fills["commission"] * position.point_value,
    }
    return pd.DataFrame(columns).iloc[np.flatnonzero(fills["reason"] != END)]


TOOL = Tool(
    name="run_portfolio",
    command="portfolio",
    actions=(KEEP, COMPARE.model_copy(update={"inside": "portfolio"})),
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
