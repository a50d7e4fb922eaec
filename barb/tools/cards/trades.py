"""A ledger's trades as rows, for its card, JSON and a file; and in groups, as bars."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from datetime import datetime

import numpy as np
import pandas as pd

from barb.contract.cards import BarItem, HorizontalBar, Measure, Table
from barb.ledger.breakdowns import Tally
from barb.ledger.fills import ENTRY
from barb.ledger.ledger import Ledger
from barb.ledger.trades import TradeExit, exits_of, trade_frame
from barb.notes import counted
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import MAX_TOLD, records, table
from barb.tools.cards.units import PnlUnit

_LABELS = {
    "entry_date": "Entry day",
    "exit_date": "Exit day",
    "direction": "Side",
    "entry_price": "Entry",
    "exit_price": "Exit",
    "exit_reason": "Reason",
    "bars_held": "Bars",
    "entry_time": "Entered",
    "exit_time": "Left",
    "quantity": "Size",
    "exits": "Parts",
} | {name: name.capitalize() for name in ("stop", "target", "contracts")}


def trade_rows(ledger: Ledger, limit: int | None = None) -> pd.DataFrame:
    """With dates and times as ISO text; and `exits` as text, if any trade left in parts."""
    frame = trade_frame(ledger, limit)
    for end in ("entry", "exit"):
        frame[f"{end}_date"] = frame[f"{end}_date"].astype(str)
        frame[f"{end}_time"] = _times(ledger, frame[f"{end}_time"])
    if sum((p.fills["reason"] != ENTRY).sum() for p in ledger.positions) > len(ledger):
        frame["exits"] = [", ".join(map(_exit_text, e)) for e in exits_of(ledger, limit)]
    return frame


def trades_json(ledger: Ledger) -> list[dict[str, object]]:
    return [
        {**row, "exits": [{**asdict(e), "time": _times(ledger, [e.time])[0]} for e in exits]}
        for row, exits in zip(records(trade_rows(ledger)), exits_of(ledger), strict=True)
    ]


def trades_table(ledger: Ledger, limit: int) -> Table:
    frame, points = trade_rows(ledger, limit), PnlUnit.fitting(False, ledger)
    frame["r"] = frame["r"].round(2)
    whole = bool((frame["quantity"] == frame["contracts"]).all())
    if not whole:
        frame["quantity"] = frame["quantity"].round(5 - int(np.log10(frame["quantity"].min())))
    listing = table(list(frame.columns), records(frame), "trades")
    result = "pnl_money" if ledger.money_leads else "pnl"
    # The days say nothing that the times don't, so they come last.
    first = ["entry_time", "direction", result, "exit_reason", "entry_price", "exit_price"]
    adds = sum((p.fills["reason"] == ENTRY).sum() for p in ledger.positions) > len(ledger)
    if adds:  # without the size, its prices don't explain its P&L
        first.insert(4, "quantity")
    rest = ["exit_time", "r", "quantity", "exits", "pnl", "pnl_money", "stop", "target"]
    rest += ["mae", "mfe"]
    filled = frame.columns[frame.notna().any()]
    listing.leading = [name for name in dict.fromkeys(first + rest) if name in filled]
    labels = _LABELS | {"entry_price": "Avg entry"} if adds else _LABELS
    listing.measures = {name: Measure(label=label) for name, label in labels.items()} | {
        "pnl": points.finer.measure("P&L"),
        "pnl_money": PnlUnit.fitting(True, ledger).measure("P&L"),
        "mae": points.finer.measure("MAE", gain=False),
        "mfe": points.finer.measure("MFE", gain=False),
        "r": Measure(label="Result", unit="R", gain=True, decimals=2),
    }
    for name in ("entry_price", "exit_price", "stop", "target"):
        listing.measures[name].decimals = _price_decimals(ledger)
    return listing


def _price_decimals(ledger: Ledger) -> int | None:
    """The tick's, or enough for four digits of the lowest price. A vendor's noise is left out."""
    tick, lowest = ledger.contract.tick, np.abs(ledger.entry_price).min()
    if not tick or not lowest:
        return None
    return max(
        len(f"{tick:.12f}".rstrip("0").partition(".")[2]), 3 - math.floor(math.log10(lowest))
    )


def _times(ledger: Ledger, stamps: Iterable[datetime]) -> list[str]:
    intraday = any(p.prices.bars.size.intraday or p.times is not None for p in ledger.positions)
    return [(stamp if intraday else stamp.date()).isoformat() for stamp in stamps]


def _exit_text(part: TradeExit) -> str:
    return f"{part.quantity:.6g} at {part.price:.10g}"


def tally_bars(
    tallies: Sequence[Tally],
    unit: PnlUnit,
    title: str | None = None,
    detail: Callable[[Tally], str] = lambda tally: f" (W:{tally.wins} L:{tally.losses})",
) -> HorizontalBar:
    items = [
        BarItem(label=t.label, value=unit.pnl(t), detail=counted(t.trades, "trade") + detail(t))
        for t in tallies
    ]
    return HorizontalBar(items=items, title=title, measures={"value": unit.measure("P&L")})


def group_bars(groups: Sequence[Tally], unit: PnlUnit, heading: str) -> HorizontalBar:
    return tally_bars(groups, unit, f"By {heading}", lambda group: f", {group.win_rate:.1f}% won")


def groups_line(groups: Sequence[Tally], unit: PnlUnit, heading: str) -> str:
    if len(groups) > MAX_TOLD:
        half = MAX_TOLD // 2
        heading += f" (the worst and best {half}; {len(groups) - 2 * half} between are withheld)"
        ranked = sorted(groups, key=unit.pnl)
        groups = ranked[:half] + ranked[-half:]
    told = (tally_in_words(group, unit) for group in groups)
    return f"By {heading}: {' | '.join(told)}"


def add_groups(
    result: ToolResult,
    groups: Sequence[Tally],
    unit: PnlUnit,
    heading: str,
    *,
    detail: bool = False,
) -> None:
    if groups:
        line = groups_line(groups, unit, heading)
        result.add(group_bars(groups, unit, heading), line=line, detail=detail)


def tally_in_words(tally: Tally, unit: PnlUnit) -> str:
    won = f", {tally.win_rate:.1f}% won" if tally.trades else ""
    return f"{tally.label} {unit.told(unit.pnl(tally))} ({counted(tally.trades, 'trade')}{won})"
