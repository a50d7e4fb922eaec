"""A portfolio in words: its rules, and what its result rests on."""

from collections.abc import Iterator, Sequence

import numpy as np

from barb.amounts import in_currency
from barb.expressions.english import English, bar_name
from barb.market.bars import Floats, day_date
from barb.market.instruments import NEW_YORK
from barb.market.market import View
from barb.market.timeframes import TIMEFRAMES, WEEKLY
from barb.notes import Note, finding, some_of, warning
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Asset, Universe
from barb.portfolio.weights import Schedule

_AT_HOME = (NEW_YORK, "America/Chicago", "US/", "UTC")


def rules_in_words(spec: Portfolio, view: View) -> Iterator[str]:
    own, row = view.instrument.symbol, bar_name(view.rows.size)
    english, weights = English(row, spec.map), spec.weights(own)

    def money(amount: float) -> str:
        return in_currency(f"{abs(amount):,.2f}".removesuffix(".00"), view.instrument.currency)

    yield from (english.definition(name, text) for name, text in spec.map.items())
    if len(weights) > 1 and not isinstance(spec.weight, dict):
        weights = {f"each of {', '.join(weights)}": spec.weight}
    for symbols, weight in weights.items():
        if isinstance(weight, str):
            yield f"In {symbols}, hold this share of equity: {english(weight)}."
        else:
            yield f"In {symbols}, hold {100 * weight:g}% of equity."
    when = f"after every {row}"
    if spec.on_change:
        when = f"after the first {row}, and then each on which a weight changes"
    elif spec.rebalance:
        condition = english.condition(spec.rebalance)
        when = f"after the first {row}, and then each on which {condition} on {own}'s bars"
    yield f"Rebalance {when}, at {'its close' if spec.trade_at == 'close' else 'the next open'}."
    verb = "pay in" if spec.deposit > 0 else "take out"
    moves = f", and {verb} {money(spec.deposit)} at each rebalance" if spec.deposit else ""
    yield f"Start with {money(spec.start)}{moves}."
    if spec.commission:
        yield f"Each fill costs {spec.commission:g}% of its value."
    if rate := spec.cash_yield:
        rate = f"this percent: {english(rate)}" if isinstance(rate, str) else f"{rate:g}%"
        yield f"In a year, cash earns and debt costs {rate}."


def notes_on(
    spec: Portfolio, universe: Universe, schedule: Schedule, ran_out: int | None
) -> Iterator[Note]:
    assets, weights = universe.assets, schedule.weights
    if ran_out is not None:
        yield warning(f"All was sold on {day_date(ran_out)}, when the money ran out.")
    yield from _spans(assets, int(schedule.days[0]))
    yield _start(spec, universe.view, schedule)
    bought = weights[:, [asset.uses_cash for asset in assets]]
    if (most := bought.sum(axis=1).max()) > 1.001 and not spec.cash_yield:
        yield warning(f"It borrows up to {most - 1:.0%} of its equity for free: set cash_yield.")
    elif futures := some_of(asset.symbol for asset in assets if not asset.uses_cash):
        told = f"A future ({futures}) is held at its full value but takes no cash, so both show."
        unpaid_cash = " The cash earns nothing unless you set cash_yield."
        yield finding(told + unpaid_cash if spec.cash_yield is None else told)
    elif spec.cash_yield is None and (idle := _idle(bought, schedule, universe)) > 0.001:
        told = (
            f"On average {idle:.0%} of it is cash, which earns nothing unless you set cash_yield."
        )
        yield finding(told, when=idle > 0.1)
    if (bought < 0).any():
        yield warning(
            "Shorts pay dividends here but no borrowing fee, so real ones would make less."
        )
    if len(assets) > 1:
        yield finding(
            "These symbols were picked today, from those that survived, which flatters the past.",
            when=isinstance(spec.weight, str),
        )
    instruments = [asset.view.instrument for asset in assets]
    # Outside the US, a stock's "$" is only the default.
    unsure = [
        each.symbol
        for each in instruments
        if each.has_shares and each.currency == "$" and not each.timezone.startswith(_AT_HOME)
    ]
    if unsure and len({each.timezone for each in instruments}) > 1:
        yield warning(
            f"Prices of {some_of(unsure)} are taken to be dollars. If they aren't, this result "
            "leaves out the exchange rate: set their currency in the settings."
        )
    if len({(each.timezone, str(each.sessions)) for each in instruments}) > 1:
        yield Note(
            "These symbols trade at different hours. Each fills at its first price after the "
            "weights are known."
        )
    yield Note("Shares are fractional, dividends are reinvested, and no tax is paid.")
    yield from schedule.notes
    for asset in assets:
        yield from (note.about(asset.symbol) for note in asset.view.notes if note.warns)


def _idle(bought: Floats, schedule: Schedule, universe: Universe) -> float:
    """The average share in cash. Each rebalance counts for as long as it held."""
    days_held = np.maximum(np.diff(schedule.days, append=universe.view.last_day), 1)
    return float(np.average(np.maximum(1 - bought.sum(axis=1), 0), weights=days_held))


def _start(spec: Portfolio, view: View, schedule: Schedule) -> Note:
    """The wait matters where a long row takes the start of a period that was asked for."""
    day, size, row = day_date(schedule.days[0]), view.rows.size, bar_name(view.rows.size)
    if schedule.warmed_up:
        return Note(f"The weights need a warm-up, which lasts until {day}.")
    told = f"The first trade waits for the period's first {row} to end, on {day}."
    if spec.period and view.base.day[0] < view.first_day:
        told += f" To invest sooner, start the period a {row} earlier."
    return finding(told, when=size > (WEEKLY if spec.period else TIMEFRAMES["monthly"]))


def _spans(assets: Sequence[Asset], first_day: int) -> Iterator[Note]:
    """Of the symbols that have bars for only some of the days."""
    ended = [
        f"{a.symbol} on {day_date(a.view.base.day[-1])}" for a in assets if a.ended and len(a.days)
    ]
    if ended:
        yield warning(
            f"The bars end for {some_of(ended)}: sold at the last close, which no one could have "
            "timed. Fetch newer bars, or end the period there."
        )
    if absent := [asset.symbol for asset in assets if not len(asset.days)]:
        yield warning(f"The period has no bars of {some_of(absent)}, which is never held.")
    late = [
        f"{a.symbol} on {day_date(a.view.base.day[0])}"
        for a in assets
        if len(a.days) and a.view.base.day[0] > first_day
    ]
    if late:
        yield finding(
            f"The bars start late for {some_of(late)}: held only from the next rebalance."
        )


def unpaid(assets: Sequence[Asset]) -> Iterator[Note]:
    stocks = [asset for asset in assets if asset.view.instrument.has_shares and len(asset.days)]
    symbols = [
        each.symbol
        for each in stocks
        if each.view.market.actions.first_uncovered(day_date(each.days[0]), day_date(each.days[-1]))
    ]
    if symbols:
        yield warning(
            f"Dividends are not all on record for {some_of(symbols)}, so any paid are left out. "
            f"`barb data fetch {symbols[0]}` adds them."
        )
