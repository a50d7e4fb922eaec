"""scan_backtest: one request on many symbols, each alone."""

from dataclasses import replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from barb.contract.backend import RowAction
from barb.errors import BarbError, FieldError
from barb.market.instruments import DEMO, normalize_symbol
from barb.notes import counted, texts
from barb.requests import COMMON, Symbols
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.statement import metrics_json
from barb.tools.scan.card import blocks, headline, scan_notes, summary
from barb.tools.scan.results import RankingMetric, Scan, Scanned, check_tradable
from barb.tools.strategies import BacktestRequest, backtest
from barb.tools.variants import all_tried, tried_note

MAX_SCANNED = 500


class ScanRequest(BacktestRequest):
    symbols: Annotated[Symbols, COMMON] = Field(
        default=[], max_length=MAX_SCANNED, description="Such as SPY, QQQ. Default: all stored."
    )


def run(request: ScanRequest, context: ToolContext) -> ToolResult:
    scan = _scan(request, _symbols(request, context), context)
    ran = frozenset(one.fingerprint for one in scan.ranked)
    tried = all_tried(context, ran)
    notes = [*scan_notes(scan, request), tried_note(tried)]
    size, verdict = counted(len(scan.ranked), "symbol"), headline(scan)
    card = ToolResult(request.subject, blocks(scan, tried), [*notes], extent=size, headline=verdict)
    return replace(
        card,
        lines=[summary(scan)],
        details=lambda: {
            "ranked_by": scan.ranked_by.name,
            "symbols": [
                one.row | {"metrics": metrics_json(one.metrics), "notes": texts(one.notes)}
                for one in scan.ranked
            ],
            "failed": [{"symbol": name, "reason": why} for name, why in scan.failed.items()],
            "variants_tried": len(tried),
            "notes": card.card.notes,
        },
        all_rows=lambda: pd.DataFrame([one.row | vars(one.metrics) for one in scan.ranked]),
        tried=ran,
    )


def _symbols(request: ScanRequest, context: ToolContext) -> list[str]:
    stored = context.store.symbols() if context.store else [context.market.instrument.symbol]
    means_all = request.symbols == ["ALL"] and "ALL" not in stored  # it is also a ticker
    if request.symbols and not means_all:
        return request.symbols
    real = [symbol for symbol in stored if symbol != DEMO]
    if len(real) > MAX_SCANNED:
        raise FieldError({"symbols": f"{len(real):,} are stored. Name up to {MAX_SCANNED}."})
    return real or [DEMO]


def _scan(request: ScanRequest, symbols: list[str], context: ToolContext) -> Scan:
    """Only one symbol's bars are in memory at a time."""
    ranked_by, needs, spec = RankingMetric.of(request), request.needs, request.but(group_by=None)
    reader = replace(context, others=context.store.load) if context.store else context
    done: list[Scanned] = []
    errors: dict[str, BarbError] = {}
    in_points: list[str] = []
    for place, symbol in enumerate(symbols):
        context.report(place, len(symbols))
        try:
            view = request.view_for(reader.market_of(normalize_symbol(symbol)), needs)
            check_tradable(view, named=symbol in request.symbols)
            result = backtest(spec, context, view)
            in_points = in_points if done else result.fields_in_points()
            done.append(Scanned.of(result, ranked_by, context.check))
        except BarbError as error:
            errors[symbol[:24]] = error
    failed = {symbol: str(error) for symbol, error in errors.items()}
    if not done:
        symbol, first = next(iter(errors.items()))
        if len(set(failed.values())) == 1:  # the request's fault, so a form can point to it
            raise first
        raise BarbError(f"None of the {len(failed)} symbols ran. {symbol}: {first}")
    done.sort(key=lambda one: (not one.trades, -one.result))
    return Scan(ranked_by, done, failed, in_points)


TOOL = Tool(
    name="scan_backtest",
    command="scan",
    row_action=RowAction(label="backtest it", tool="run_backtest", columns=["symbol"]),
    row_input=lambda given, row: {name: given[name] for name in given if name != "symbols"} | row,
    guidance=(
        "Write levels and filters in percent or ATR, never points. Lead with how many made "
        "money and the median, not with the best."
    ),
    request=ScanRequest,
    run=run,
    takes_symbol=False,
    examples={
        "Does buying three red days work on all my markets?": {
            "title": "Red days, all markets",
            "strategy": {"entry": "streak(red) >= 3", "direction": "long", "exit_bars": 2},
        }
    },
)
