"""A backtest's trades split by year, by exit reason, or by an expression."""

import numpy as np

from barb.backtest import fills
from barb.backtest.metrics import Tally
from barb.backtest.orders import Plan
from barb.backtest.signals import Signals
from barb.backtest.trades import TradeLog
from barb.errors import BarbError
from barb.expressions.grouping import group_rows
from barb.expressions.kinds import Known, Values
from barb.expressions.output import cells

MAX_GROUPS = 1_000


def by_year(log: TradeLog) -> list[Tally]:
    """By the year of the exit, as on the equity curve."""
    years = log.exit_day.astype("datetime64[D]").astype("datetime64[Y]")
    return [Tally.of(str(year), log.pnl[years == year]) for year in np.unique(years)]


def by_exit(log: TradeLog) -> list[Tally]:
    reasons = log.records["reason"]
    tallies = (Tally.of(fills.EXIT_REASONS[r], log.pnl[reasons == r]) for r in np.unique(reasons))
    return sorted(tallies, key=lambda tally: tally.label)


def by_expression(
    log: TradeLog, plan: Plan, signals: Signals, text: str
) -> tuple[list[Tally], list[str]]:
    """By the expression's value on each trade's signal bar; and a warning if that is hindsight."""
    node = signals.checked(text, None)
    signal_rows = plan.book.orders["signal_row"][log.records["order"]]
    key = signals.at(node, signal_rows, before_close=False)
    runs = group_rows([key], np.arange(len(log)), signals.scope)
    if len(runs.starts) - 1 > MAX_GROUPS:
        raise BarbError(f"This makes over {MAX_GROUPS:,} groups. Bucket it, as in gap // 25 * 25.")
    firsts = Values(key.array[runs.rows[runs.starts[:-1]]], key.kind)
    labels = cells(firsts, signals.scope, as_labels=True)
    tallies = [
        Tally.of(str(label).lower() if isinstance(label, bool) else str(label), pnl)
        for label, pnl in zip(
            labels, np.split(log.pnl[runs.rows], runs.starts[1:])[:-1], strict=True
        )
    ]
    if (unknown := np.isnan(key.array)).any():
        tallies.append(Tally.of("unknown", log.pnl[unknown]))
    if node.known == Known.CLOSE and "open" in plan.timings:
        late = node.latest_part().text
        return tallies, [f"The groups are hindsight: '{late}' is known only after the entry."]
    return tallies, []
