"""A portfolio's card: the account beside its benchmark, and what to hold now."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from barb.contract.cards import AreaChart, BarItem, HorizontalBar, Measure, Metric, Series, Table
from barb.expressions.english import English, bar_name
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import account_figures, years_of
from barb.ledger.returns import time_weighted, yearly_returns
from barb.market.bars import day_date
from barb.portfolio.engine import PortfolioRun
from barb.tools.cards.statement import YEARS_TO_ANNUALIZE
from barb.tools.cards.tables import records, table
from barb.tools.cards.units import PnlUnit, Rank, percent


@dataclass(frozen=True, eq=False)
class PortfolioCard:
    run: PortfolioRun

    @property
    def benchmark(self) -> Ledger:
        assert isinstance(self.run.ledger.benchmark, Ledger)
        return self.run.ledger.benchmark

    @property
    def held(self) -> str:
        return self.benchmark.contract.symbol

    @cached_property
    def unit(self) -> PnlUnit:
        return PnlUnit.whole(self.run.ledger)

    @cached_property
    def figures(self) -> dict[str, Any]:
        return account_figures(self.run.ledger)

    @property
    def _growth(self) -> str:
        annual = (
            years_of(self.run.ledger) >= YEARS_TO_ANNUALIZE and self.figures["cagr_pct"] is not None
        )
        return "cagr_pct" if annual else "return_pct"

    def headline(self) -> str:
        figures, ledger = self.figures, self.run.ledger
        final, held = (self._money(figures[f"{of}final_equity"]) for of in ("", "benchmark_"))
        if ledger.why_empty:
            return f"It never held anything: {ledger.why_empty}"
        if self.run.ran_out is not None:
            out = figures.get("withdrawn")
            how = f"after {self._money(out)} was taken out" if out else f"leaving {final}"
            beside = f"; in {self.held} alone, it ended at {held}" if self._differs else ""
            return f"The money ran out on {day_date(self.run.ran_out)}, {how}{beside}."
        own, its = (figures[f"{of}{self._growth}"] or 0 for of in ("", "benchmark_"))
        yearly = " a year" if self._growth == "cagr_pct" else ""
        start, result = self._money(ledger.capital or 0), f" ({percent(own, signed=True)}{yearly})"
        beside = f"; in {self.held} alone, {held} ({percent(its, signed=True)})"
        if ledger.deposits:  # those rates are not what this money earned
            start, beside = f"{self._money(figures['paid_in'])} paid in", beside.split(" (")[0]
            result = (
                f", after {self._money(out)} taken out" if (out := figures["withdrawn"]) else ""
            )
        return f"{start} became {final}{result}{beside if self._differs else ''}."

    @cached_property
    def _differs(self) -> bool:
        """Whether it does anything but hold its benchmark."""
        own, held = self.run.ledger.worth, self.benchmark.worth
        return own.shape != held.shape or not np.allclose(own, held, rtol=1e-9)

    def _money(self, amount: float) -> str:
        return self.unit.signed(amount).removeprefix("+")

    def items(self) -> list[Metric]:
        ledger, growth = self.run.ledger, self._growth
        ranks: dict[str, Rank] = {"final_equity": "headline", "benchmark_final_equity": "main"}
        ranks |= {growth: "main", f"benchmark_{growth}": "main"}
        ranks |= {"max_drawdown_pct": "main", "benchmark_max_drawdown_pct": "main"}
        ranks |= {"paid_in": "main", "withdrawn": "main", "money_weighted_pct": "main"}
        ranks |= {"sharpe": "main", "turnover_pct": "main", "sortino": "detail"}
        if growth != "cagr_pct":
            del ranks["money_weighted_pct"], ranks["turnover_pct"]
        idle = set() if self.figures["turnover_pct"] else {"turnover_pct"}
        idle |= {key for key in ranks if key.startswith("benchmark_") and not self._differs}
        labels = {"final_equity": "Equity", "cagr_pct": "CAGR", "return_pct": "Return"}
        labels["max_drawdown_pct"] = "Max DD"
        items = []
        for key, rank in ranks.items():
            if (value := self.figures.get(key)) is not None and key not in idle:
                items.append(item := self.unit.item(key, value, rank))
                if key.endswith("final_equity"):
                    item.value = self._money(value)
                if key.startswith("benchmark_"):
                    item.label = f"{self.held} {labels[key.removeprefix('benchmark_')]}"
                item.label = "Max DD" if key == "max_drawdown_pct" else item.label
                item.unit = "a year" if key in ("turnover_pct", "money_weighted_pct") else None
        money = ledger.money
        items.append(self.unit.gain("Profit", money.total))
        return [*items, self.unit.size("Costs", money.costs)] if money.costs else items

    def curve(self) -> AreaChart:
        ledger, held = self.run.ledger, self.benchmark
        grown = time_weighted(ledger)
        latest = np.maximum(held.days.searchsorted(ledger.days, "right") - 1, 0)
        curves = {"equity": ledger.worth, "benchmark": held.worth[latest]}
        curves["drawdown"] = 100 * (grown / np.maximum.accumulate(np.maximum(grown, 1)) - 1)
        dates = ledger.days.astype("datetime64[D]").astype(str)
        rows = records(pd.DataFrame({"date": dates, **curves}).round(max(self.unit.decimals, 2)))
        series = [
            Series(key="equity", label="Equity"),
            Series(key="drawdown", label="Drawdown", style="area", color="red"),
            Series(key="benchmark", label=f"{self.held} alone", quiet=True),
        ]
        series = series if self._differs else series[:2]
        measures = {line.key: self.unit.measure(line.label, gain=False) for line in series}
        measures["drawdown"] = percents("Drawdown", gain=True)
        return AreaChart.model_construct(x_key="date", series=series, data=rows, measures=measures)

    def years(self) -> Table:
        own, held = (pd.Series(*yearly_returns(x)[::-1]) for x in (self.run.ledger, self.benchmark))
        frame = (100 * pd.DataFrame({"portfolio": own, "benchmark": held})).round(2)
        frame.insert(0, "year", frame.index.astype(str))
        listing = table(list(frame.columns), records(frame), "Returns by year")
        listing.measures = {"year": Measure(label="Year")} | {
            "portfolio": percents("Portfolio", gain=True),
            "benchmark": percents(self.held, gain=True),
        }
        return listing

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
        frame = pd.DataFrame(run.holdings)[["symbol", "target", "held", "next"]]
        if frame["next"].equals(frame["target"]):
            del frame["next"]
        shares = frame.set_index("symbol")
        shares = shares[shares.any(axis=1)].sort_values("target", ascending=False, kind="stable")
        shares.loc["Cash"] = 1 - shares.sum()
        shares = (100 * shares).round(2) + 0.0
        rows = records(
            shares[(shares.abs() >= 0.05).any(axis=1) | (shares.index != "Cash")].reset_index()
        )
        when = "at the end" if run.view.last_day < run.view.base.day[-1] else "to hold now"
        listing = table(
            list(frame.columns), rows, f"Weights {when}, set on {day_date(run.schedule.days[-1])}"
        )
        listing.measures = {"symbol": Measure(label="Symbol")} | {
            "target": percents("At the next fill" if run.pending else "Target"),
            "held": percents("Held at the last close"),
            "next": percents("If rebalanced now"),
        }
        listing.unfolded = True
        return listing


def percents(label: str, *, gain: bool = False) -> Measure:
    return Measure(label=label, unit="%", gain=gain, decimals=1)


def rules(run: PortfolioRun) -> list[str]:
    """The request in plain sentences."""
    spec, own = run.spec, run.view.instrument.symbol
    row, unit = bar_name(run.view.rows.size), PnlUnit(run.ledger.contract.currency, 2)
    english, weights = English(row, spec.map), spec.weights(own)

    def share(weight: float | str) -> str:
        return (
            f"this share of equity: {english(weight)}"
            if isinstance(weight, str)
            else f"{100 * weight:g}% of equity"
        )

    held = [f"In {symbol}, hold {share(weight)}." for symbol, weight in weights.items()]
    if not isinstance(spec.weight, dict):
        held = [
            f"In {'each of ' * (len(weights) > 1)}{', '.join(weights)}, hold {share(spec.weight)}."
        ]
    when = f"after every {row}"
    if spec.rebalance:
        why = (
            "a weight changes"
            if spec.on_change
            else f"{english.condition(spec.rebalance)} on {own}'s bars"
        )
        when = f"after the first {row}, and then each on which {why}"
    price = "its close" if spec.trade_at == "close" else "the next open"
    money = f"Start with {unit.unsigned(spec.start)}"
    if spec.deposit:
        verb = "pay in" if spec.deposit > 0 else "take out"
        money += f", and {verb} {unit.unsigned(abs(spec.deposit))} at each rebalance"
    terms = [f"Rebalance {when}, at {price}.", f"{money}."]
    terms += [f"Each fill costs {spec.commission:g}% of its value."] if spec.commission else []
    if rate := spec.cash_yield:
        rate = f"this percent: {english(rate)}" if isinstance(rate, str) else f"{rate:g}%"
        terms.append(f"In a year, cash earns and debt costs {rate}.")
    return [*(english.definition(name, text) for name, text in spec.map.items()), *held, *terms]
