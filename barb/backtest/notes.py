"""What a trader should know of how a backtest went, as sentences."""

import numpy as np

from barb.amounts import money_in
from barb.backtest.legs import MAX_LEVERAGE, PlannedLeg
from barb.backtest.loop import codes
from barb.backtest.plan import Plan, Simulation
from barb.backtest.programs import follows_a_line
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Known
from barb.expressions.needs import needs_of
from barb.expressions.nodes import ColumnRef, Node
from barb.expressions.pitfalls import lacks_volume
from barb.ledger.fills import END
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.market.bars import Ints, day_date
from barb.market.instruments import contracts_on
from barb.notes import Note, as_note, counted, finding, texts, warning

Notes = list[Note | str]

_MANY_SKIPPED = 0.25  # of the signals: what is left is another strategy
_MOMENTS = {
    "open": "the signal bar's open",
    "next_open": "the next bar's open",
    "close": "the signal bar's close",
}
_MUCH_OF_THE_PERIOD = 0.25
_MANY_TRADES = _MANY_DAYS = 0.1
_FEW_TICKS = 1_000


def run_notes(run: Simulation) -> list[Note]:
    plan, filled, ledger = run
    notes: Notes = [
        *plan.view.notes,
        *(note for leg in plan.legs for note in leg.levels.notes),
        *_timing(run),
        *plan.signals.scope.notes,
        *_skips(plan, filled.counts, len(ledger)),
    ]
    if len(ledger):
        notes += [*_fills(run), *_shadowed(run), *_account(run), *_costs(plan, ledger)]
        if plan.view.history.rolls_unknown and _crosses_days(plan, ledger):
            notes.append("Gaps in these futures prices may include contract rolls.")
        notes += [*_held_over_rolls(run), *_held_over_splits(run), *_hidden_splits(run)]
        only_holds = len(ledger) == 1 and ledger.reason[0] == END
        if len(ledger) < FEW_TRADES and not only_holds and ledger.wiped_out_on is None:
            notes.append(TOO_FEW_TO_TRUST)
    return list(dict.fromkeys(map(as_note, notes)))


def _held_over_rolls(run: Simulation) -> Notes:
    position, shift_at = run.position, run.position.prices.shift_at
    if not (held := int((shift_at(position.entry_bar) != shift_at(position.exit_bar)).sum())):
        return []
    return [
        f"{counted(held, 'trade')} went through a roll, so the entry and the exit are prices of "
        "different contracts. The P&L leaves out the gap between those."
    ]


def _held_over_splits(run: Simulation) -> Notes:
    position, scale_at = run.position, run.position.prices.scale_at
    if not (held := int(np.sum(position.scale != scale_at(position.exit_bar)))):
        return []
    return [
        f"{counted(held, 'trade')} went through a split, so the exit is the price of a new share. "
        "Points and size are in the shares of the entry."
    ]


def hides_splits(plan: Plan) -> bool:
    """Whether a stock's prices are often so small and so far off its ticks that they must be
    adjusted for splits that are not on record."""
    view, tick = plan.view, plan.contract.tick
    if not (tick and plan.contract.profile == "stock"):
        return False
    prices = plan.timeline.prices
    ticks = prices.traded(prices.bars.close[prices.day_ends], prices.day_ends) / tick
    off_tick = (np.abs(ticks - np.rint(ticks)) > 1e-3) & (ticks < _FEW_TICKS)
    return bool(off_tick.mean() > _MANY_DAYS) and not view.instrument.synthetic


def _hidden_splits(run: Simulation) -> Notes:
    if not hides_splits(run.plan):
        return []
    symbol, strategies = run.plan.contract.symbol, run.plan.spec.strategies
    text = (
        "These prices look adjusted for splits that are not on record, so points and costs a "
        "share are those of today's shares. Give a position, and commission as a percent"
        + (f", or add the splits with `barb data fetch {symbol}`." if symbol else ".")
    )
    by_the_share = any(s.slippage or money_in(s.commission) or s.fixed_size for s in strategies)
    return [warning(text)] if by_the_share else []


def _crosses_days(plan: Plan, ledger: Ledger) -> bool:
    texts = (text for strategy in plan.spec.strategies for text in strategy.expressions)
    return ledger.held_overnight or (
        not plan.view.rows.size.intraday and needs_of(texts).across_days
    )


def _timing(run: Simulation) -> Notes:
    plan = run.plan
    notes: Notes = []
    for leg in plan.legs:
        notes += [*_moments(leg), *_surprises(leg)]
    if older := dict.fromkeys(part.text for leg in plan.legs for part in leg.levels.read_early):
        notes.append(f"Read from the bar before, not being known at the entry: {', '.join(older)}.")
    if lapsed := sum(leg.lapsed for leg in plan.legs):
        notes.append(f"{counted(lapsed, 'signal')} on a day's last bar lapsed, because of flat_at.")
    return [*notes, *_next_morning(run), *_warm_up(plan)]


def _moments(leg: PlannedLeg) -> list[str]:
    strategy, late = leg.strategy, leg.entry.known == Known.CLOSE
    culprit = f": '{leg.entry.latest_part().text}' is known only at the close."
    why = ", as asked."
    if strategy.entry_at == "auto":
        why = culprit if late else ", where the condition is known."
    elif leg.enters_at_own_close:
        why = ", which is optimistic: an order takes time."
    what = "Entries are at" if strategy.resting_price is None else "Orders rest from"
    notes = [f"{what} {_MOMENTS[leg.timing]}{why}"]
    if moving := [field for field in leg.moving if follows_a_line(leg.levels.in_loop[field])]:
        notes.append(f"A line is followed in {' and '.join(moving)}. To fix it, use at_entry().")
    if leg.exits_at_own_close:
        notes.append("exit_when fills at the close that it reads, which is optimistic.")
    return notes


def _surprises(leg: PlannedLeg) -> list[Note]:
    if leg.timing != "next_open":
        return []
    notes = [
        warning(
            f"'open' in {field} is the signal bar's open, a bar before the entry. For the entry "
            f"bar's, write the entry as prev({leg.entry.text})."
        )
        for field, node in leg.levels.nodes.items()
        if any(isinstance(part, ColumnRef) and part.name == "open" for part in _leaves(node))
    ]
    view = leg.view
    late = [part for part in _leaves(leg.entry) if part.known == Known.CLOSE]
    ends = [part.window.end for part in late if isinstance(part, Elsewhere) and part.window]
    if (
        late
        and len(ends) == len(late)
        and max(ends) < view.window.end
        and not view.rows.size.intraday
    ):
        clock = view.instrument.hours.label(max(*ends, view.window.start))
        notes.append(
            warning(
                f"The entry is known by {clock}, but on daily bars it trades the next day. "
                f"On an intraday timeframe, with time() == '{clock}', it enters at {clock}."
            )
        )
    return notes


def _leaves(node: Node) -> list[Node]:
    """The parts from which operators and row-by-row calls make it."""
    return [part for part in node.walk(into=lambda part: part.pointwise) if not part.pointwise]


def _lacks_intraday_rows(plan: Plan) -> bool:
    """Whether a level wants a part of its own day, which the open of a daily bar never knows."""
    early = (part for leg in plan.legs for part in leg.levels.read_early)
    return not plan.view.rows.size.intraday and any(part.resets for part in early)


def _next_morning(run: Simulation) -> Notes:
    plan, ledger, rows = run.plan, run.ledger, run.plan.view.rows
    if not (rows.size.intraday and any(leg.delay and not leg.lapses for leg in plan.legs)):
        return []
    later = rows.day[run.orders["signal_row"]] != ledger.entry_day
    if not (later.any() and plan.timeline.pauses):
        return []
    text = (
        f"{later.sum():,} of {counted(len(ledger), 'trade')} entered on a later day than their "
        "signal. With flat_at, a signal lapses with its day."
    )
    return [warning(text, when=later.mean() > _MANY_TRADES)]


def _first_known_row(plan: Plan) -> int:
    """The signal bar from which some strategy's entry has all that it reads."""
    return min(plan.signals.first_row(leg.entry) for leg in plan.legs)


def _warm_up(plan: Plan) -> Notes:
    (first, last), ready, rows = plan.timeline.period_rows, _first_known_row(plan), plan.view.rows
    if ready > last or rows.day[ready] <= rows.day[first]:
        return []
    text = f"The entry lacks the history that it reads until {day_date(rows.day[ready])}"
    share = (ready - first) / (last + 1 - first)
    if share <= _MUCH_OF_THE_PERIOD or ready - first == 1:
        return [f"{text}."]
    return [
        warning(f"{text}, which is {share:.0%} of the period. Add earlier bars to test it all.")
    ]


def _skips(plan: Plan, counts: Ints, trades: int) -> list[Note]:
    unknown = np.concatenate([leg.signal_rows[leg.levels.unknown] for leg in plan.legs])
    fields = sorted({field for leg in plan.legs for field in leg.levels.unknown_fields})
    smaller = [s for s in contracts_on(plan.view.instrument) if s[0] == "M" or s == "SIL"]
    repair = f" Try trade_as {smaller[0]}." if smaller and not plan.spec.trade_as else ""
    one = "one share" if plan.contract.profile == "stock" else "one contract"
    in_loop = sorted({field for leg in plan.legs for field in leg.levels.in_loop})
    refusals = (
        (codes.WRONG_SIDE, "the stop or target was not on its own side of the fill."),
        (codes.UNKNOWN, f"{' or '.join(in_loop)} was unknown."),
        (codes.TOO_SMALL, f"the size came to less than {one}, or was unknown."),
        (codes.TOO_RISKY, f"{one} would risk more than risk_per_trade.{repair}"),
        (codes.TOO_DEAR, f"{one} is worth more than position.{repair}"),
    )
    # A level is unknown on any signal, but an order is refused only where it would have filled.
    fired, days = sum(leg.fired for leg in plan.legs), len(np.unique(plan.view.rows.day[unknown]))
    skips = [(len(unknown), days, fired, f"{' or '.join(fields)} was unknown.")]
    for refusal, why in refusals:
        n, days = counts[[refusal, codes.REFUSED_DAYS + refusal]].tolist()
        skips.append((n, days, n + trades, why))
    return [
        warning(f"Skipped {_signals(n, days)}: {why}", when=n > _MANY_SKIPPED * among)
        for n, days, among, why in skips
        if n
    ]


def _signals(count: int, days: int) -> str:
    """A skipped entry signals again on each later bar, so those of one day are not counted."""
    return counted(count, "signal") if count == days else f"signals on {counted(days, 'day')}"


def base_bar(plan: Plan) -> str:
    size = plan.view.base.size
    return "minute" if size.seconds == 60 else f"{size} bar"


def _fills(run: Simulation) -> list[str]:
    plan, counts, bar = run.plan, run.filled.counts, base_bar(run.plan)
    both_exits, both_entries = int(counts[codes.BOTH_EXITS]), int(counts[codes.BOTH_ENTRIES])
    fixed_trail = any(
        leg.strategy.trailing_mode == "fixed"
        and ("trailing_stop" in leg.levels.nodes or leg.levels.units["trail"] == codes.PERCENT)
        for leg in plan.legs
    )
    notes = (
        (both_exits, f"{counted(both_exits, bar)} touched both stop and target; the stop counted."),
        (both_entries, f"{counted(both_entries, bar)} touched both entries; the worse counted."),
        (
            _unwatched(run),
            "These bars have no nights, so a stop or target there fills at the open.",
        ),
        (
            fixed_trail,
            "The trail's distance is fixed at entry; trailing_mode rolling works it out afresh.",
        ),
    )
    return [note for applies, note in notes if applies]


def _unwatched(run: Simulation) -> bool:
    """Whether a future with a stop or target was held through hours that its bars lack."""
    plan, ledger, holdings = run.plan, run.ledger, run.filled.holdings
    view, hours = plan.view, plan.view.instrument.hours
    if not (
        view.session and view.instrument.profile == "futures" and "RTH" in view.instrument.sessions
    ):
        return False
    has_levels = np.isfinite(holdings["stop"]) | np.isfinite(holdings["target"])
    exposed = bool((has_levels & (ledger.entry_day != ledger.exit_day)).any())
    return exposed and bool(view.history.bars.inside(hours.window("RTH")).all())


def _shadowed(run: Simulation) -> list[Note]:
    """Strategies of a list that would have traded alone, and never got the position."""
    plan, book, notes = run.plan, run.plan.book, []
    if len(plan.legs) == 1:
        return []
    leg_of_order = book.orders["leg"]
    for place in np.setdiff1d(leg_of_order, run.orders["leg"]):
        own = leg_of_order == place
        own_book = book._replace(orders=book.orders[own], part_levels=book.part_levels[own])
        if alone := plan.simulate(own_book).ledger:
            notes.append(
                warning(
                    f"Strategy {place + 1} never traded, since another always had the position; "
                    f"alone it makes {counted(len(alone), 'trade')}. To leave one trade in parts, "
                    "use scale_out."
                )
            )
    return notes


def _account(run: Simulation) -> Notes:
    plan, filled, ledger = run
    notes: Notes = []
    if (day := ledger.wiped_out_on) is not None:
        notes.append(warning(f"The account was wiped out on {day_date(day)}, and traded no more."))
    if days := int(filled.counts[codes.HALTED]):
        notes.append(finding(f"The daily loss limit ended trading on {counted(days, 'day')}."))
    if capped := int(filled.counts[codes.CAPPED]):
        text = (
            f"{capped:,} of {counted(len(ledger), 'trade')} were capped at {MAX_LEVERAGE} times "
            "equity, and risked less than risk_per_trade. For another cap, give a position."
        )
        notes.append(finding(text))
    if skipped := int(filled.counts[codes.NO_ADD]):
        notes.append(finding(f"Skipped {counted(skipped, 'add')} whose size came to nothing."))
    if whole := int(filled.counts[codes.NO_PART]):
        text = (
            f"In {whole:,} of {counted(len(ledger), 'trade')} a part of the scale-out rounded down "
            "to nothing. Trade more contracts, or smaller ones with trade_as."
        )
        notes.append(warning(text, when=whole > _MANY_SKIPPED * len(ledger)))
    if plan.spec.capital is not None or ledger.held_overnight:
        notes += plan.view.dividend_notes
    return notes


def _where_costs_go(plan: Plan) -> str:
    symbol = plan.contract.symbol
    once = f", or once under [instruments.{symbol}] in the settings" if symbol else ""
    return f"Give commission and slippage here{once}."


def _costs(plan: Plan, ledger: Ledger) -> Notes:
    notes: Notes = [] if ledger.after_costs else [f"No costs were charged. {_where_costs_go(plan)}"]
    if plan.contract.point_value is not None:
        return notes
    unknown = "The point value is unknown, so 1 was used"
    if any(money_in(s.commission) for s in plan.spec.strategies):
        symbol = plan.contract.symbol
        where = f"under [instruments.{symbol}] in the settings" if symbol else "in the call"
        return [warning(f"{unknown}, and commission counts as points. Set point_value {where}.")]
    return [*notes, f"{unknown}."] if ledger.money_leads or plan.spec.daily_loss_limit else notes


def why_no_trades(plan: Plan, counts: Ints) -> str:
    """The end of the sentence "0 trades — ..."."""
    if skipped := texts(_skips(plan, counts, 0)):
        if _lacks_intraday_rows(plan):
            skipped.append("A level from today's vwap or during() needs an intraday timeframe.")
        return f"s{' '.join(skipped)[1:]}"
    if counts[codes.HALTED]:
        return "the costs of one trade would already reach daily_loss_limit."
    fired = sum(leg.fired for leg in plan.legs)
    if fired == 0 and _first_known_row(plan) > plan.timeline.period_rows[1]:
        if any(lacks_volume(part, plan.view) for leg in plan.legs for part in leg.entry.walk()):
            return "the entry was never known: it reads volume, and these bars have none."
        return "the entry was never known: it reads more history, or other bars, than there are."
    if fired == 0:
        return "entry condition never triggered in this period."
    signals = counted(fired, "signal")
    if any(leg.account_part for leg in plan.legs):
        return "the entry's condition on the account never held when an order could fill."
    if any(strategy.resting_price is not None for strategy in plan.spec.strategies):
        return f"{signals}, but price never reached the resting order while it worked."
    return f"{signals}, but each entry was due after flat_at or at the period's edge."
