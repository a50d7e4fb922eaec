"""review_trades: the trades that the trader really made."""

from dataclasses import asdict

import numpy as np

from barb.contract.cards import Block, MetricsGrid
from barb.errors import in_field
from barb.journal.entries import UNKNOWN
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.notes import Note, counted, finding, in_order, texts
from barb.studies.contrast import MIN_DAYS, clearest_contrast, mean_interval
from barb.tools.base import CHALLENGE, STRESS, Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import MAX_CARD_ROWS, records
from barb.tools.cards.statement import Statement, figures_line, metrics_json
from barb.tools.cards.trades import group_bars, groups_line
from barb.tools.review import card
from barb.tools.review.request import Reviewed, ReviewRequest, tried_on_trades


def run(request: ReviewRequest, context: ToolContext) -> ToolResult:
    reviewed = Reviewed.of(request, context)
    trading, statement = reviewed.trading, Statement(reviewed.trading.ledger)
    unit, bounds, items = statement.unit, card.bounds_of(trading), card.figures(statement)
    verdict, curve = card.headline(statement, trading), statement.curve()
    notes, ran, split = list[Note](), set[str](), _split(reviewed, statement, context)
    actual = Statement(reviewed.selection.trading.ledger, unit)
    if request.what_if:
        ran.add(request.variant)
        variants = tried_on_trades(context, request.variant)
        verdict, about = _what_if(reviewed, statement, len(variants))
        notes.append(about)
        items.append(unit.gain("As Traded", actual.equity.total, "main"))
        curve = card.both_curves(reviewed.selection.trading, trading, unit)
    blocks: list[Block] = [MetricsGrid(items=items), curve]
    lines = [f"Review: {verdict}", figures_line(items)]
    if split:
        ran |= {request.split, request.variant} if request.where else {request.split}
        notes.append(split.note())
    if split and request.group_keys:
        blocks.insert(1, group_bars(split.groups, unit, split.heading))
        lines += [split.headline(), groups_line(split.groups, unit, split.heading)]
        verdict = verdict if request.what_if else split.headline()
    days = card.calendar(trading, unit)
    looks = [*card.breakdowns(trading, unit), *card.excursions(trading, bounds, unit)]
    members = split.members if split and request.group_keys else {}
    looks += card.habits(trading, members, unit)
    details = [block for look in looks for block in look.blocks]
    for block in details + (days.blocks if request.group_keys or request.what_if else []):
        block.detail = True
    blocks += [*days.blocks, card.trade_listing(trading, bounds, unit), *details]
    if (~trading.copies).sum() < FEW_TRADES:
        notes.append(finding(TOO_FEW_TO_TRUST.text))
    if len(trading.trades) > MAX_CARD_ROWS:
        notes.append(
            Note(f"Only the first {MAX_CARD_ROWS:,} trades are listed; the figures cover all.")
        )
    notes = in_order([*notes, *reviewed.notes()])
    extent, groups = counted(len(trading.trades), "trade"), split.groups if split else []
    return ToolResult(
        reviewed.subject,
        blocks,
        [*notes],
        extent=extent,
        headline=verdict,
        lines=[*lines, days.gist, *(look.gist for look in looks)],
        details=lambda: {
            "trades": records(card.rows_of(trading, bounds)),
            "metrics": metrics_json(statement.metrics),
            "fees": statement.equity.costs,
            "as_traded": metrics_json(actual.metrics) if request.what_if else None,
            "groups": [{**asdict(g), "win_rate": g.win_rate} for g in groups],
            "contrast": split and split.contrast and split.contrast._asdict(),
            "splits_tried": split.tried if split else 0,
            "notes": texts(notes),
        },
        all_rows=lambda: card.rows_of(trading, bounds),
        tried=frozenset(ran),
    )


def _split(reviewed: Reviewed, statement: Statement, context: ToolContext) -> card.Grouping | None:
    """By `group_by`, or else the trades that `where` kept against those that it did not."""
    request, selection, trading = reviewed.request, reviewed.selection, reviewed.trading
    if keys := request.group_keys:
        with in_field("group_by"):
            heading, groups = ", ".join(keys), selection.at_entry.groups(trading, keys)
    elif request.where and not request.what_if and (selection.kept == 0).any():
        heading, trading = request.where, selection.before_where
        groups = {
            "true": np.flatnonzero(selection.kept == 1),
            "false": np.flatnonzero(selection.kept == 0),
        }
    else:
        return None
    tried, trades = len(tried_on_trades(context, request.split, splits=True)), trading.trades
    evidence = {name: own[~trading.copies[own]] for name, own in groups.items() if name != UNKNOWN}
    pnl, days = trades["pnl"].to_numpy(), trades["day"].to_numpy()
    contrast = clearest_contrast(pnl, days, evidence, tried)
    tallies = card.tallies(trading.ledger, groups)
    return card.Grouping(heading, tallies, contrast, tried, statement.unit, groups)


def _what_if(reviewed: Reviewed, statement: Statement, tried: int) -> tuple[str, Note]:
    """The headline, and how sure the difference is."""
    actual, signed = reviewed.selection.trading, statement.unit.signed
    trades, real, total = actual.trades, actual.ledger.money.total, statement.equity.total
    change = reviewed.trading.trades["pnl"].reindex(trades.index).fillna(0) - trades["pnl"]
    span = mean_interval(change[~actual.copies].groupby(trades["day"]).sum().to_numpy(), tried)
    variants = f"{counted(tried, 'variant')} tried"
    about = f"It changes fewer than {MIN_DAYS} days, too few for a 95% range ({variants})."
    luck = "; too few days to rule out luck"
    if span:
        low, high = span
        about = (
            f"It changes the average day by {signed((low + high) / 2)}. The 95% range, allowing "
            f"for {variants}, is {signed(low)} to {signed(high)}."
        )
        luck = f"; the difference {'may be' if low <= 0 <= high else 'is more than'} luck"
    made = f"{signed(card.rounded(total))}{luck}" if total != real else "the same"
    if ends := reviewed.unsettled:
        made = "between " + " and ".join(signed(card.rounded(end)) for end in ends)
    return f"Your {signed(card.rounded(real))} would have been {made}.", finding(about)


_OF_TRADES = {"adds": {"trades": True}}

TOOL = Tool(
    name="review_trades",
    command="review",
    actions=(STRESS.model_copy(update=_OF_TRADES), CHALLENGE.model_copy(update=_OF_TRADES)),
    takes_symbol=False,
    guidance=(
        "Covers all imported accounts and symbols. where and group_by are read as known at each "
        "entry, and may also use direction, symbol, account, entry_size, entry_value (in money), "
        "size (at its most), minutes_held, day_pnl, last_pnl, trades_today and losses_today. "
        "A difference is no lesson unless the result says that it is more than luck."
    ),
    request=ReviewRequest,
    run=run,
    examples={
        "Do I trade worse after two losers?": {
            "title": "After two losers",
            "group_by": "losses_today >= 2",
        },
        "What if I had used a 20-point stop?": {
            "title": "A 20-point stop",
            "what_if": {"stop_loss": 20},
        },
    },
)
