"""What a trader should know of how a backtest went, as sentences."""

import numpy as np

from barb.backtest import fills
from barb.backtest.amounts import money_in
from barb.backtest.fills import Filled
from barb.backtest.ledger import Ledger
from barb.backtest.orders import Plan
from barb.backtest.timing import first_known_row, lacks_intraday_rows, timing_notes
from barb.expressions.needs import needs_of
from barb.market.bars import Ints, day_date
from barb.market.instruments import contracts_on
from barb.notes import counted, finding, warning

FEW_TRADES = 30
TOO_FEW_TO_TRUST = f"Fewer than {FEW_TRADES} trades: too few to trust."
_MANY_SKIPPED = 0.25  # of the signals: what is left is another strategy


def run_notes(plan: Plan, filled: Filled, ledger: Ledger) -> list[str]:
    notes = [
        *plan.view.notes,
        *(note for leg in plan.legs for note in leg.levels.notes),
        *timing_notes(plan, ledger),
        *plan.signals.scope.notes,
        *_skips(plan, filled.counts, len(ledger)),
    ]
    if len(ledger):
        notes += _fills(plan, filled.counts, ledger) + _shadowed(plan, ledger)
        notes += _account(plan, filled, ledger) + _costs(plan)
        if plan.view.history.rolls_unknown and _crosses_days(plan, ledger):
            notes.append("Gaps in these futures prices may include contract rolls.")
        only_holds = len(ledger) == 1 and ledger.reason[0] == fills.END
        if len(ledger) < FEW_TRADES and not only_holds:
            notes.append(warning(TOO_FEW_TO_TRUST))
    return list(dict.fromkeys(notes))


def _crosses_days(plan: Plan, ledger: Ledger) -> bool:
    texts = (text for strategy in plan.strategies for text in strategy.expressions)
    return ledger.held_overnight or (
        not plan.view.rows.size.intraday and needs_of(texts).across_days
    )


def _skips(plan: Plan, counts: Ints, trades: int) -> list[str]:
    unknown = sum(int(leg.levels.unknown.sum()) for leg in plan.legs)
    fields = sorted({field for leg in plan.legs for field in leg.levels.unknown_fields})
    smaller = [s for s in contracts_on(plan.view.instrument) if s[0] == "M" or s == "SIL"]
    repair = f" Try trade_as {smaller[0]}." if smaller and not plan.account.trade_as else ""
    one = "one share" if plan.contract.profile == "stock" else "one contract"
    refusals = (
        (counts[fills.WRONG_SIDE], "the stop or target was not on its own side of the fill."),
        (counts[fills.TOO_RISKY], f"{one} would risk more than risk_per_trade.{repair}"),
        (counts[fills.TOO_DEAR], f"{one} is worth more than position.{repair}"),
    )
    # A level is unknown on any signal, but an order is refused only where it would have filled.
    skips = [(unknown, sum(leg.fired for leg in plan.legs), f"{' or '.join(fields)} was unknown.")]
    skips += [(int(n), int(n) + trades, why) for n, why in refusals]
    return [
        (warning if n > _MANY_SKIPPED * among else str)(f"Skipped {counted(n, 'signal')}: {why}")
        for n, among, why in skips
        if n
    ]


def _fills(plan: Plan, counts: Ints, ledger: Ledger) -> list[str]:
    size = plan.view.base.size
    bar = "minute" if size.seconds == 60 else f"{size} bar"
    both_exits, both_entries, refills = map(
        int, counts[[fills.BOTH_EXITS, fills.BOTH_ENTRIES, fills.REFILLED]]
    )
    fixed_trail = any(
        leg.strategy.trailing_mode == "fixed"
        and ("trailing_stop" in leg.levels.nodes or leg.levels.units["trail"] == fills.PERCENT)
        for leg in plan.legs
    )
    notes = (
        (both_exits, f"{counted(both_exits, bar)} touched both stop and target; the stop counted."),
        (both_entries, f"{counted(both_entries, bar)} touched both entries; the worse counted."),
        (refills, f"A resting order filled again in its signal bar {counted(refills, 'time')}."),
        (
            stops_sleep(plan, ledger),
            "Trades were held past the session's close, where no stop works.",
        ),
        (
            fixed_trail,
            "The trail's distance is fixed at entry; trailing_mode rolling works it out afresh.",
        ),
    )
    return [note for applies, note in notes if applies]


def stops_sleep(plan: Plan, ledger: Ledger) -> bool:
    """Whether a trade with a stop or target was open outside the session."""
    holdings = ledger.holdings
    has_levels = np.isfinite(holdings["stop"]) | np.isfinite(holdings["target"])
    has_levels |= any(s.parts or s.breakeven_after for s in plan.strategies)
    has_levels |= plan.account.daily_loss_limit is not None
    unwatched = plan.timeline.pauses and plan.account.orders_work == "session"
    return unwatched and bool((has_levels & (ledger.entry_day != ledger.exit_day)).any())


def _shadowed(plan: Plan, ledger: Ledger) -> list[str]:
    """Strategies of a list that would have traded alone, and never got the position."""
    book, notes = plan.book, []
    if len(plan.legs) == 1:
        return []
    leg_of_order = book.orders["leg"]
    for place in np.setdiff1d(leg_of_order, leg_of_order[ledger.holdings["order"]]):
        own = leg_of_order == place
        alone = plan.work(book._replace(orders=book.orders[own], part_levels=book.part_levels[own]))
        if len(alone):
            notes.append(
                warning(
                    f"Strategy {place + 1} never traded, since another always had the position; "
                    f"alone it makes {counted(len(alone), 'trade')}. To leave one trade in parts, "
                    "use scale_out."
                )
            )
    return notes


def _account(plan: Plan, filled: Filled, ledger: Ledger) -> list[str]:
    notes = []
    if filled.state.ruined:
        notes.append(
            warning(
                f"The account was wiped out by {day_date(ledger.exit_day[-1])}, and stopped "
                "trading. Trade smaller, or start with more capital."
            )
        )
    if days := int(filled.counts[fills.HALTED]):
        notes.append(finding(f"The daily loss limit ended trading on {counted(days, 'day')}."))
    if whole := int(filled.counts[fills.NO_PART]):
        text = (
            f"In {whole:,} of {counted(len(ledger), 'trade')} a part of the scale-out rounded down "
            "to nothing. Trade more contracts, or smaller ones with trade_as."
        )
        notes.append(warning(text) if whole > _MANY_SKIPPED * len(ledger) else text)
    if plan.account.capital is not None and plan.contract.profile == "stock":
        notes.append("Dividends are left out, here and in buy and hold.")
    return notes


def _costs(plan: Plan) -> list[str]:
    notes = [] if any(s.has_costs for s in plan.strategies) else ["No costs were charged."]
    if plan.contract.point_value is not None:
        return notes
    unknown = "The point value is unknown, so 1 was used"
    if any(money_in(s.commission) for s in plan.strategies):
        symbol = plan.contract.symbol
        where = f"under [instruments.{symbol}] in the settings" if symbol else "in the call"
        return [warning(f"{unknown}, and commission counts as points. Set point_value {where}.")]
    return [*notes, f"{unknown}."] if plan.money_leads or plan.account.daily_loss_limit else notes


def why_no_trades(plan: Plan, counts: Ints) -> str:
    """The end of the sentence "0 trades — ..."."""
    if skipped := _skips(plan, counts, 0):
        if lacks_intraday_rows(plan):
            skipped.append("A level from today's vwap or during() needs an intraday timeframe.")
        return f"s{' '.join(skipped)[1:]}"
    if counts[fills.HALTED]:
        return "the costs of one trade would already reach daily_loss_limit."
    fired = sum(leg.fired for leg in plan.legs)
    if fired == 0 and first_known_row(plan) > plan.timeline.period_rows[1]:
        return "the entry was never known: it reads more history, or other bars, than there are."
    if fired == 0:
        return "entry condition never triggered in this period."
    signals = counted(fired, "signal")
    if any(strategy.resting_price is not None for strategy in plan.strategies):
        return f"{signals}, but price never reached the resting order while it worked."
    return f"{signals}, but each entry was due after flat_at or at the period's edge."
