"""What a trader should know of how a backtest went, as sentences."""

from collections.abc import Iterator

import numpy as np

from barb.amounts import money_in
from barb.backtest.legs import PlannedLeg
from barb.backtest.loop import codes
from barb.backtest.plan import Plan, Simulation
from barb.backtest.rules import WITH_UNIT, untold_parts
from barb.backtest.strategy import MAX_LEVERAGE
from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import Kind, Known, Values
from barb.expressions.needs import needs_of
from barb.expressions.nodes import ColumnRef, Node
from barb.expressions.pitfalls import lacks_volume
from barb.ledger.fills import END
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import FEW_TRADES, TOO_FEW_TO_TRUST
from barb.market.bars import Ints, day_date
from barb.market.instruments import contracts_on
from barb.market.sessions import DAY
from barb.notes import Note, as_note, counted, finding, texts, warning

Notes = Iterator[Note | str]

_MANY_SKIPPED = 0.25  # of the signals: what is left is another strategy
_MOMENTS = {
    "open": "the signal bar's open",
    "next_open": "the next bar's open",
    "close": "the signal bar's close",
}
_MUCH_OF_THE_PERIOD = 0.25
_MANY_TRADES = _MANY_DAYS = 0.1
_FEW_TICKS = 1_000
_SUSPECT_SHARE = 0.75  # of the price: a level this far off was likely put in the wrong field


def run_notes(run: Simulation) -> list[Note]:
    plan, desk, ledger = run
    notes: list[Note | str] = [
        *plan.view.notes,
        *(note for leg in plan.legs for note in _far_levels(leg)),
        *_timing(run),
        *plan.signals.scope.notes,
        *_skips(plan, desk.counts, len(ledger)),
    ]
    if len(ledger):
        notes += [*_fills(run), *_shadowed(run), *_account(run), *_costs(plan, ledger)]
        if plan.view.history.rolls_unknown and _crosses_days(plan, ledger):
            notes.append("Gaps in these futures prices may include contract rolls.")
        notes += [*_held_through(run), *_hidden_splits(plan)]
        only_holds = len(ledger) == 1 and ledger.reason[0] == END
        if len(ledger) < FEW_TRADES and not only_holds and ledger.wiped_out_on is None:
            notes.append(TOO_FEW_TO_TRUST)
    return list(dict.fromkeys(map(as_note, notes)))


def _far_levels(leg: PlannedLeg) -> Notes:
    rows, written = leg.signal_rows, leg.strategy.written
    if not (fields := [f for f in leg.values if not WITH_UNIT.fullmatch(str(written[f]))]):
        return
    opens = leg.signals.scope.traded(Values(leg.view.rows.open[rows], Kind.PRICE, 1), rows)
    for field in fields:
        away, meaning = leg.values[field], "a distance in points, not a price or pips"
        if leg.levels[field].unit == codes.PRICE:
            away, meaning = away - opens, "a price, not a distance"
        if 2 * np.sum(np.abs(away) > _SUSPECT_SHARE * np.abs(opens)) > len(rows):
            yield warning(f"Check {field}: it is far from the market. It takes {meaning}.")


def _held_through(run: Simulation) -> Iterator[str]:
    position, prices = run.position, run.position.prices
    if held := np.sum(prices.shift_at(position.entry_bar) != prices.shift_at(position.exit_bar)):
        yield (
            f"{counted(held, 'trade')} went through a roll, so the entry and the exit are prices "
            "of different contracts. The P&L leaves out the gap between those."
        )
    if held := np.sum(position.scale != prices.scale_at(position.exit_bar)):
        yield (
            f"{counted(held, 'trade')} went through a split, so the exit is the price of a new "
            "share. Points and size are in the shares of the entry."
        )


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


def _hidden_splits(plan: Plan) -> Notes:
    symbol, strategies = plan.contract.symbol, plan.spec.strategies
    by_the_share = any(s.slippage or money_in(s.commission) or s.fixed_size for s in strategies)
    if by_the_share and hides_splits(plan):
        yield warning(
            "These prices look adjusted for splits that are not on record, so points and costs a "
            "share are those of today's shares. Give a position, and commission as a percent"
            + (f", or add the splits with `barb data fetch {symbol}`." if symbol else ".")
        )


def _crosses_days(plan: Plan, ledger: Ledger) -> bool:
    texts = (text for strategy in plan.spec.strategies for text in strategy.expressions)
    return ledger.held_overnight or (
        not plan.view.rows.size.intraday and needs_of(texts).across_days
    )


def _timing(run: Simulation) -> Notes:
    plan = run.plan
    for leg in plan.legs:
        yield from _moments(leg)
        if leg.timing == "next_open":
            yield from _surprises(leg)
    if older := dict.fromkeys(part.text for part in _read_early(plan)):
        yield f"Not yet known at the entry, so read from the bar before: {', '.join(older)}."
    if late := sum(leg.lapsed for leg in plan.legs):
        yield f"{counted(late, 'signal')} came on a day's last bar, too late for flat_at."
    yield from _next_morning(run)
    yield from _warm_up(plan)


def _moments(leg: PlannedLeg) -> Notes:
    strategy, why = leg.strategy, ", as asked."
    if strategy.entry_at == "auto" and leg.entry.known == Known.CLOSE:
        why = f": '{leg.entry.latest_part().text}' is known only at the close."
    elif strategy.entry_at == "auto":
        why = ", where the condition is known."
    elif leg.enters_at_own_close:
        why = ", which is optimistic: an order takes time."
    what = "Entries are at" if strategy.resting_price is None else "Orders rest from"
    yield f"{what} {_MOMENTS[leg.timing]}{why}"
    for field in leg.moving:
        if any(part.is_line for part in untold_parts(leg.levels[field].node)):
            yield f"{field} follows its line. To hold it still, wrap it in at_entry()."
    if leg.exits_at_own_close:
        yield "exit_when fills at the close that it reads, which is optimistic."


def _surprises(leg: PlannedLeg) -> Notes:
    """Of an entry at the next bar's open."""
    for field, rule in leg.levels.items():
        if any(isinstance(part, ColumnRef) and part.name == "open" for part in rule.node.leaves()):
            yield warning(
                f"'open' in {field} is the signal bar's open, a bar before the entry. For the "
                f"entry bar's, write the entry as prev({leg.entry.text})."
            )
    view, late = leg.view, [part for part in leg.entry.leaves() if part.known == Known.CLOSE]
    ends = [part.window.end for part in late if isinstance(part, SpecialForm) and part.window]
    known_early = late and len(ends) == len(late) and max(ends) < view.window.end
    if known_early and not view.rows.size.intraday:
        clock = view.instrument.hours.label(max(*ends, view.window.start))
        yield warning(
            f"The entry is known by {clock}, but on daily bars it trades the next day. "
            f"On an intraday timeframe, with time() == '{clock}', it enters at {clock}."
        )


def _read_early(plan: Plan) -> Iterator[Node]:
    """The parts of levels that come from the bar before, and are not followed from then on."""
    for rule in (rule for leg in plan.legs for rule in leg.levels.values()):
        frozen = set(rule.node.walk(into=lambda part: not part.calls("follow")))
        yield from (p for p in rule.read_early if not rule.mode or (p in frozen and not p.is_line))


def _next_morning(run: Simulation) -> Notes:
    plan, ledger, rows = run.plan, run.ledger, run.plan.view.rows
    if not (rows.size.intraday and any(leg.delay and not leg.lapses for leg in plan.legs)):
        return
    later = rows.day[run.orders["signal_row"]] != ledger.entry_day
    window, days = plan.view.window, plan.view.base.days
    pauses = window.end - window.start < DAY or len(days) <= days[-1] - days[0]
    if later.any() and pauses:
        text = f"{later.sum():,} of {counted(len(ledger), 'trade')} entered on a later day than"
        yield warning(f"{text} their signal. flat_at drops those.", later.mean() > _MANY_TRADES)


def _first_known_row(plan: Plan) -> int:
    """The signal bar from which some strategy's entry has all that it reads."""
    return min(plan.signals.first_row(leg.entry) for leg in plan.legs)


def _warm_up(plan: Plan) -> Notes:
    first, last = plan.timeline.first_row, plan.timeline.last_row
    ready, rows = _first_known_row(plan), plan.view.rows
    if ready > last or rows.day[ready] <= rows.day[first]:
        return
    text = f"The entry needs a warm-up, which lasts until {day_date(rows.day[ready])}."
    share = (ready - first) / (last + 1 - first)
    if share <= _MUCH_OF_THE_PERIOD or ready - first == 1:
        yield text
    else:
        yield warning(f"{text} That is {share:.0%} of the period: add earlier bars to test it all.")


def _skips(plan: Plan, counts: Ints, trades: int) -> list[Note]:
    unknown = np.concatenate([leg.signal_rows[leg.skipped] for leg in plan.legs])
    fields = sorted({field for leg in plan.legs for field in leg.unknown})
    smaller = [s for s in contracts_on(plan.view.instrument) if s[0] == "M" or s == "SIL"]
    repair = f" Try trade_as {smaller[0]}." if smaller and not plan.spec.trade_as else ""
    one = "one share" if plan.contract.profile == "stock" else "one contract"
    in_loop = sorted({f for leg in plan.legs for f, rule in leg.levels.items() if rule.mode})
    refusals = (
        (codes.WRONG_SIDE, "the entry price was already at or past the stop or target."),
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
        skips.append((n, days, fired if refusal == codes.UNKNOWN else n + trades, why))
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


def _fills(run: Simulation) -> Notes:
    plan, counts, bar = run.plan, run.desk.counts, base_bar(run.plan)
    if both := counts[codes.BOTH_EXITS]:
        yield f"{counted(both, bar)} touched both stop and target; the stop counted."
    if both := counts[codes.BOTH_ENTRIES]:
        yield f"{counted(both, bar)} touched both entries; the worse counted."
    if _unwatched(run):
        yield "These bars leave out the night, so a stop or target passed then fills at the open."
    for leg in plan.legs:
        trail = leg.levels.get("trailing_stop") if leg.strategy.trailing_mode == "fixed" else None
        if trail and (trail.varies or trail.unit == codes.PERCENT):
            yield "The trail's distance is fixed at entry. trailing_mode rolling keeps it fresh."


def _unwatched(run: Simulation) -> bool:
    """Whether a future with a stop or target was held through hours that its bars lack."""
    plan, ledger, holdings = run.plan, run.ledger, run.desk.holdings
    view, hours = plan.view, plan.view.instrument.hours
    has_nights = view.instrument.profile == "futures" and "RTH" in view.instrument.sessions
    if not (view.session and has_nights):
        return False
    has_levels = np.isfinite(holdings["stop"]) | np.isfinite(holdings["target"])
    exposed = bool((has_levels & (ledger.entry_day != ledger.exit_day)).any())
    return exposed and bool(view.history.bars.inside(hours.window("RTH")).all())


def _shadowed(run: Simulation) -> Notes:
    """Strategies of a list that would have traded alone, and never got the position."""
    plan, book = run.plan, run.plan.book
    for place in np.setdiff1d(book.orders["leg"], run.orders["leg"]) if plan.legs[1:] else ():
        if alone := plan.simulate(book.only(np.flatnonzero(book.orders["leg"] == place))).ledger:
            yield warning(
                f"Strategy {place + 1} never traded, since another always had the position; alone "
                f"it makes {counted(len(alone), 'trade')}. To leave one trade in parts, use "
                "scale_out."
            )


def _account(run: Simulation) -> Notes:
    plan, ledger, counts = run.plan, run.ledger, run.desk.counts
    trades = counted(len(ledger), "trade")
    if (day := ledger.wiped_out_on) is not None:
        yield warning(f"The account was wiped out on {day_date(day)}, and traded no more.")
    if days := counts[codes.HALTED]:
        yield finding(f"The daily loss limit ended trading on {counted(days, 'day')}.")
    if capped := counts[codes.CAPPED]:
        yield finding(
            f"In {capped:,} of {trades} the size was capped at {MAX_LEVERAGE} times equity, so it "
            "risked less than risk_per_trade. For another cap, give a position."
        )
    if skipped := counts[codes.NO_ADD]:
        limit = ", or that would break the daily limit" if plan.spec.daily_loss_limit else ""
        yield finding(f"Skipped {counted(skipped, 'add')} whose size came to nothing{limit}.")
    if whole := counts[codes.NO_PART]:
        yield warning(
            f"In {whole:,} of {trades} a part of the scale-out rounded down to nothing. Trade "
            "more contracts, or smaller ones with trade_as.",
            when=whole > _MANY_SKIPPED * len(ledger),
        )
    if plan.spec.capital is not None or ledger.held_overnight:
        yield from plan.view.dividend_notes


def _costs(plan: Plan, ledger: Ledger) -> Notes:
    symbol = plan.contract.symbol
    settings = symbol and f"under [instruments.{symbol}] in the settings"
    if not ledger.after_costs:
        once = f", or once {settings}" if symbol else ""
        yield f"No costs were charged. Give commission and slippage here{once}."
    if plan.contract.point_value is not None:
        return
    unknown = "The point value is unknown, so 1 was used"
    if any(money_in(s.commission) for s in plan.spec.strategies):
        repair = f"Set point_value {settings or 'in the call'}."
        yield warning(f"{unknown}, and commission counts as points. {repair}")
    elif ledger.money_leads or plan.spec.daily_loss_limit:
        yield f"{unknown}."


def why_no_trades(plan: Plan, counts: Ints) -> str:
    """The end of the sentence "0 trades — ..."."""
    if skipped := texts(_skips(plan, counts, 0)):
        if not plan.view.rows.size.intraday and any(part.resets for part in _read_early(plan)):
            skipped.append("A level from today's vwap or during() needs an intraday timeframe.")
        return f"s{' '.join(skipped)[1:]}"
    if counts[codes.HALTED]:
        return "the costs of one trade would already reach daily_loss_limit."
    fired = sum(leg.fired for leg in plan.legs)
    if fired == 0 and _first_known_row(plan) > plan.timeline.last_row:
        if any(lacks_volume(part, plan.view) for leg in plan.legs for part in leg.entry.walk()):
            return "the entry was never known: it reads volume, and these bars have none."
        return "the entry was never known: it reads more history, or other bars, than there are."
    if fired == 0:
        return "entry condition never triggered in this period."
    signals = counted(fired, "signal")
    if any(leg.entry.reads_own for leg in plan.legs):
        return "the entry's condition on the account never held when an order could fill."
    if any(strategy.resting_price is not None for strategy in plan.spec.strategies):
        return f"{signals}, but price never reached the resting order while it worked."
    return f"{signals}, but each entry was due after flat_at or at the period's edge."
