"""A ledger's P&L split by year, by exit reason, by direction or by expressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from barb.errors import BarbError, FieldError
from barb.expressions.kinds import Kind, Values
from barb.expressions.output import cells, group_rows
from barb.expressions.scope import Scope
from barb.ledger.fills import EXIT_REASONS
from barb.ledger.ledger import Equity, Ledger
from barb.market.bars import Flags, Floats, Ints, month_numbers, run_starts

MAX_GROUPS = 1_000
MAX_GROUP_KEYS = 4


@dataclass(frozen=True)
class Tally:
    """Some of the trades: those of a year, an exit reason or a group."""

    label: str
    trades: int
    wins: int
    losses: int
    pnl: float  # points a contract
    pnl_money: float  # an unknown point value counts as 1

    @classmethod
    def of(cls, label: str, ledger: Ledger, which: Flags | Ints) -> Self:
        pnl, money = ledger.points.pnl[which], ledger.money
        counts = len(pnl), int((pnl > 0).sum()), int((pnl < 0).sum())
        return cls(
            label, *counts, ledger.points.figure(pnl.sum()), money.figure(money.pnl[which].sum())
        )

    @property
    def win_rate(self) -> float:
        return 100 * self.wins / max(self.trades, 1)


def by_month(equity: Equity, months_in_one: int = 1) -> tuple[Ints, Floats]:
    """Months since 1970, or years with 12, and the P&L of each by the daily marks."""
    spans = month_numbers(equity.ledger.days) // months_in_one
    last_days = run_starts(spans)[1:] - 1
    return spans[last_days], equity.tidy(np.diff(equity.day_closes[last_days], prepend=0))


def by_year(ledger: Ledger) -> list[Tally]:
    """The P&L goes by the marks, and a trade is counted in the year of its exit."""
    (years, points), (_, money) = by_month(ledger.points, 12), by_month(ledger.money, 12)
    exit_years = month_numbers(ledger.exit_day) // 12
    tallies = (
        replace(
            Tally.of(str(1970 + year), ledger, exit_years == year),
            pnl=ledger.points.figure(in_points),
            pnl_money=float(in_all),
        )
        for year, in_points, in_all in zip(years, points, money, strict=True)
    )
    return [tally for tally in tallies if tally.trades or tally.pnl]


def by_exit(ledger: Ledger) -> list[Tally]:
    reasons = ledger.reason
    tallies = (Tally.of(EXIT_REASONS[r], ledger, reasons == r) for r in np.unique(reasons))
    return sorted(tallies, key=lambda tally: tally.label)


def group_keys(group_by: str | Sequence[str] | None) -> list[str]:
    keys = [group_by] if isinstance(group_by, str) else group_by or []
    if len(keys) > MAX_GROUP_KEYS:
        raise FieldError({"group_by": f"Group by at most {MAX_GROUP_KEYS} things."})
    return [key for key in keys if key]


def by_keys(
    ledger: Ledger, texts: Sequence[str], scope: Scope, at_entry: Callable[[str], Values]
) -> list[Tally]:
    """By the values of `group_by`. `at_entry` gives an expression's value for each trade."""
    keys = [_of_trades(ledger, text.strip(), scope) or at_entry(text) for text in texts]
    runs = group_rows(keys, np.arange(len(ledger)), scope)
    if len(runs.starts) - 1 > MAX_GROUPS:
        raise BarbError(f"This makes over {MAX_GROUPS:,} groups. Bucket it, as in gap // 25 * 25.")
    firsts = runs.rows[runs.starts[:-1]]
    labels = (cells(Values(key.array[firsts], key.kind), scope, as_labels=True) for key in keys)
    groups = np.split(runs.rows, runs.starts[1:])[:-1]
    tallies = [
        Tally.of(" · ".join(map(_text, label)), ledger, trades)
        for *label, trades in zip(*labels, groups, strict=True)
    ]
    if len(unknown := np.setdiff1d(np.arange(len(ledger)), runs.rows)):
        tallies.append(Tally.of("unknown", ledger, unknown))
    return tallies


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _of_trades(ledger: Ledger, text: str, scope: Scope) -> Values | None:
    if text not in ("direction", "exit_reason"):
        return None
    by_side = ("long", "short"), (ledger.sign < 0).astype(int)
    names, places = by_side if text == "direction" else (EXIT_REASONS, ledger.reason)
    return Values(np.array([scope.text_code(name) for name in names], float)[places], Kind.TEXT)
