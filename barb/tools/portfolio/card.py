"""A portfolio's card: the account beside its benchmark, and what to hold now."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarItem, HorizontalBar, Metric, Series, Table
from barb.ledger.metrics import FIGURES, account_figures, years_of
from barb.ledger.returns import days_with_money, time_weighted, yearly_returns
from barb.market.bars import day_date
from barb.portfolio.engine import Allocation, PortfolioRun
from barb.tools.cards.blocks import DRAWDOWN, curves, listing, records
from barb.tools.cards.statement import YEARS_TO_ANNUALIZE
from barb.tools.cards.units import PnlUnit, Rank, percent, percents
from barb.tools.playbook.now import BarsAge

_RANKS: dict[str, Rank] = {"final_equity": "headline", "sortino": "detail"}
_OTHER_FIGURES = ("paid_in", "withdrawn", "money_weighted_pct", "sharpe", "turnover_pct", "sortino")
_LEAST_CASH = 0.0005  # of equity


@dataclass(frozen=True, eq=False)
class PortfolioCard:
    run: PortfolioRun

    @cached_property
    def unit(self) -> PnlUnit:
        return PnlUnit.whole(self.run.ledger)

    @cached_property
    def figures(self) -> dict[str, Any]:
        return account_figures(self.run.ledger)

    @property
    def _annual(self) -> bool:
        known = self.figures["cagr_pct"] is not None
        return known and years_of(self.run.ledger) >= YEARS_TO_ANNUALIZE

    @property
    def _growth(self) -> str:
        return "cagr_pct" if self._annual else "return_pct"

    @cached_property
    def days_behind(self) -> int | None:
        """The sessions since its last bar; None if the period ends before the bars do."""
        view = self.run.view
        if view.last_day < view.base.day[-1]:
            return None
        return 0 if view.instrument.synthetic else BarsAge.of(view).days_behind

    def headline(self) -> str:
        run, figures, money = self.run, self.figures, self.unit.unsigned
        if run.ledger.why_empty:
            return f"It never held anything: {run.ledger.why_empty}"
        final, held = money(figures["final_equity"]), money(figures["benchmark_final_equity"])
        out = figures.get("withdrawn")
        if run.ran_out is not None:
            how = f"after {money(out)} was taken out" if out else f"leaving {final}"
            told, held = (
                f"The money ran out on {day_date(run.ran_out)}, {how}",
                f"it ended at {held}",
            )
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
        run, growth, unit = self.run, self._growth, self.unit
        labels: dict[str, str | None] = {}  # of the figures to show; None for the usual one
        for key, label in {"final_equity": "Equity", growth: FIGURES[growth].label}.items():
            labels |= {key: None, f"benchmark_{key}": f"{run.benchmark_symbol} {label}"}
        labels["max_drawdown_pct"] = "Max DD"
        labels["benchmark_max_drawdown_pct"] = f"{run.benchmark_symbol} Max DD"
        labels |= dict.fromkeys(_OTHER_FIGURES)
        hidden = {key for key in labels if key.startswith("benchmark_") and not run.differs}
        if not self._annual:
            hidden.add("money_weighted_pct")
        if not (self._annual and self.figures["turnover_pct"]):
            hidden.add("turnover_pct")
        items = [
            unit.item(key, value, _RANKS.get(key, "main"), label)
            for key, label in labels.items()
            if (value := self.figures.get(key)) is not None and key not in hidden
        ]
        money = run.ledger.money
        items.append(unit.gain("Profit", money.total))
        return [*items, unit.size("Costs", money.costs)] if money.costs else items

    def curve(self) -> AreaChart:
        ledger, held, unit = self.run.ledger, self.run.benchmark, self.unit
        grown = time_weighted(ledger)
        latest = np.maximum(held.days.searchsorted(ledger.days, "right") - 1, 0)
        lines = pd.DataFrame({"equity": ledger.worth, "benchmark": held.worth[latest]}, ledger.days)
        lines["drawdown"] = 100 * (grown / np.maximum.accumulate(np.maximum(grown, 1)) - 1)
        return curves(
            lines.round(max(unit.decimals, 2)),
            [Series(key="equity", label="Equity"), DRAWDOWN, *self.benchmark_line()],
            lambda name: (
                percents(name) if name == DRAWDOWN.label else unit.measure(name, gain=False)
            ),
        )

    def benchmark_line(self) -> list[Series]:
        label = f"{self.run.benchmark_symbol} alone"
        return [Series(key="benchmark", label=label, quiet=True)] if self.run.differs else []

    def years(self) -> Table:
        """The title has the days, since the first and last years may be parts."""
        run = self.run
        own, held = (pd.Series(*yearly_returns(x)[::-1]) for x in (run.ledger, run.benchmark))
        frame = (100 * pd.DataFrame({"portfolio": own, "benchmark": held}, own.index)).round(2)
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
        rows = records(((100 * shares[list(labels)]).round(2) + 0.0).reset_index())
        when = "to hold now" if self.days_behind == 0 else "at the end"
        title = f"Weights {when}, set on {day_date(run.schedule.days[-1])}"
        title = title if run.ran_out is None else "Weights at the end"
        return listing({"symbol": "Symbol", **columns}, rows, title, unfolded=True)
