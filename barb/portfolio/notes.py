"""A portfolio in words: its rules, and what its result rests on."""

from collections.abc import Iterator, Sequence

import numpy as np

from barb.amounts import in_currency
from barb.expressions.english import English, bar_name
from barb.market.bars import day_date
from barb.market.instruments import NEW_YORK
from barb.market.market import View
from barb.market.timeframes import TIMEFRAMES, WEEKLY
from barb.notes import Note, finding, some_of, warning
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Asset, Universe
from barb.portfolio.weights import Schedule

_AT_HOME = (NEW_YORK, "America/Chicago", "US/", "UTC")
_LONG_ABSENCE = 0.25  # of the rebalances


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
    assets = universe.assets
    if ran_out is not None:
        yield warning(f"All was sold on {day_date(ran_out)}, when the money ran out.")
    yield from _ended(assets)
    yield from _late(spec, assets, schedule)
    yield from _fractions(spec)
    if schedule.days[0] > universe.view.first_day:
        yield _start(spec, universe.view, schedule)
    yield from _cash(spec, universe, schedule)
    if len(assets) > 1:
        yield finding(
            "These symbols were picked today, from those that survived, which flatters the past.",
            when=isinstance(spec.weight, str),
        )
    yield from _markets(assets)
    yield Note("Shares are fractional, dividends are reinvested, and no tax is paid.")
    yield from schedule.notes
    for asset in assets:
        yield from (note.about(asset.symbol) for note in asset.view.notes if note.warns)


def _cash(spec: Portfolio, universe: Universe, schedule: Schedule) -> Iterator[Note]:
    """Of debt, idle cash and shorts."""
    bought = schedule.weights[:, [asset.uses_cash for asset in universe.assets]]
    invested = bought.sum(axis=1)
    days_held = np.maximum(np.diff(schedule.days, append=universe.view.last_day), 1)
    idle = float(np.average(np.maximum(1 - invested, 0), weights=days_held))
    if (debt := invested.max() - 1) > 0.001 and not spec.cash_yield:
        yield warning(f"It borrows up to {debt:.0%} of its equity for free: set cash_yield.")
    if futures := some_of(asset.symbol for asset in universe.assets if not asset.uses_cash):
        told = f"A future ({futures}) is held at its full value but takes no cash, so both show."
        yield finding(told)
    if idle > 0.001 and spec.cash_yield != 0:
        unpaid_cash = "which earns nothing unless you set cash_yield"
        which = "whose interest flatters Sharpe" if spec.cash_yield else unpaid_cash
        yield finding(f"On average {idle:.0%} of it is cash, {which}.", when=idle > 0.1)
    if (bought < 0).any():
        yield warning(
            "Shorts pay dividends here but no borrowing fee, so real ones would make less."
        )


def _markets(assets: Sequence[Asset]) -> Iterator[Note]:
    """Of indexes, currencies and hours."""
    instruments = [asset.view.instrument for asset in assets]
    if quoted := some_of(asset.symbol for asset in assets if _may_be_an_index(asset.view)):
        yield warning(
            f"There is no volume for {quoted}. No one can hold an index, and a fund or a future "
            "on it may do far worse."
        )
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


def _may_be_an_index(view: View) -> bool:
    """A mutual fund has no volume either, but it pays dividends."""
    unpaid_share = view.instrument.has_shares and len(view.dividends.days) == 0
    return unpaid_share and not (view.rows.volume > 0).any()


def _start(spec: Portfolio, view: View, schedule: Schedule) -> Note:
    """The wait matters where a long row takes the start of a period that was asked for."""
    day, size, row = day_date(schedule.days[0]), view.rows.size, bar_name(view.rows.size)
    if schedule.warmed_up:
        return Note(f"The weights need a warm-up, which lasts until {day}.")
    told = f"The first trade waits for the period's first {row} to end, on {day}."
    if spec.period and view.base.day[0] < view.first_day:
        told += f" To invest sooner, start the period a {row} earlier."
    return finding(told, when=size > (WEEKLY if spec.period else TIMEFRAMES["monthly"]))


def _ended(assets: Sequence[Asset]) -> Iterator[Note]:
    """Of the symbols whose bars stop before the period does."""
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


def _late(spec: Portfolio, assets: Sequence[Asset], schedule: Schedule) -> Iterator[Note]:
    """Of the symbols whose weight is first known after the account has started."""
    late, warming, missed, given = [], [], 0.0, spec.weights(assets[0].symbol)
    for asset, unknown in zip(assets, schedule.unknown.T, strict=True):
        if len(asset.days) and asset.view.base.day[0] > schedule.days[0]:
            late.append(f"{asset.symbol} on {day_date(asset.view.base.day[0])}")
            if not isinstance(given[asset.symbol], str):  # no rule hands its share to another
                missed = max(missed, float(unknown.mean()))
        elif unknown[0] and not unknown.all():
            warming.append(f"{asset.symbol} on {day_date(schedule.days[unknown.argmin()])}")
    if missed > _LONG_ABSENCE:
        yield warning(
            f"The bars start late for {some_of(late)}, so {missed:.0%} of the rebalances leave a "
            "share in cash. To test the whole mix, start the period there."
        )
    elif late:
        yield finding(
            f"The bars start late for {some_of(late)}: held only from the next rebalance."
        )
    if warming:
        yield finding(f"A weight is 0 during its warm-up, which ends for {some_of(warming)}.")


def _fractions(spec: Portfolio) -> Iterator[Note]:
    """A weight of 0.04 is 4%, so a rate may be written in the same way by mistake."""
    for name, least_usual in (("commission", 0.005), ("cash_yield", 0.1)):
        if isinstance(rate := getattr(spec, name), float) and 0 < rate < least_usual:
            told = f"{name} is in percent, so this is only {rate:g}%."
            yield warning(f"{told} For {100 * rate:g}%, write {100 * rate:g}.")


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
