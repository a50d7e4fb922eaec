"""What a portfolio's result rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from barb.ledger.ledger import Ledger
from barb.market.bars import day_date
from barb.market.instruments import NEW_YORK
from barb.notes import Note, finding, warning
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Asset, Universe
from barb.portfolio.weights import Schedule

_MOST_NAMED = 4
_AT_HOME = (NEW_YORK, "America/Chicago", "US/", "UTC")


def notes_on(
    spec: Portfolio, universe: Universe, schedule: Schedule, ledger: Ledger, ran_out: int | None
) -> Iterator[Note]:
    assets, weights = universe.assets, schedule.weights
    if ran_out is not None:
        yield warning(f"All was sold on {day_date(ran_out)}, when the money ran out.")
    yield from _spans(assets, int(schedule.days[0]))
    if schedule.warmed_up:
        yield Note(f"No weight is known before {day_date(schedule.days[0])}, so it starts there.")
    bought = weights[:, [asset.view.instrument.profile != "futures" for asset in assets]]
    if (most := bought.sum(axis=1).max()) > 1.001 and not spec.cash_yield:
        yield warning(f"It borrows up to {most - 1:.0%} of its equity for free: set cash_yield.")
    elif spec.cash_yield is None and (idle := 1 - np.abs(bought).sum(axis=1).mean()) > 0.001:
        told = f"Cash, {idle:.0%} of it on average, earns nothing: cash_yield sets a rate."
        yield finding(told, when=idle > 0.1)
    if (bought < 0).any():
        yield warning("Shorts pay their dividends but no borrowing fee, so real ones made less.")
    if len(assets) > 1:
        yield finding(
            "These symbols are today's survivors, which flatters the past.",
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
            f"Prices of {_some(unsure)} are taken to be dollars. If they aren't, this result "
            "leaves out the exchange rate: set their currency in the settings."
        )
    if len({(each.timezone, str(each.sessions)) for each in instruments}) > 1:
        yield Note("These keep other hours: each trades at its first price after all is known.")
    yield Note("Shares are fractional, dividends are reinvested, and no tax is paid.")
    yield from schedule.notes
    for asset in assets:
        yield from (note.about(asset.symbol) for note in asset.view.notes if note.warns)


def _spans(assets: Sequence[Asset], first_day: int) -> Iterator[Note]:
    """Of the symbols that have bars for only some of the days."""
    ended = [
        f"{a.symbol} on {day_date(a.view.base.day[-1])}" for a in assets if a.ended and len(a.days)
    ]
    if ended:
        yield warning(
            f"The bars end for {_some(ended)}: sold at the last close, which no one could have "
            "timed. Fetch newer bars, or end the period there."
        )
    if absent := [asset.symbol for asset in assets if not len(asset.days)]:
        yield warning(f"The period has no bars of {_some(absent)}, which is never held.")
    late = [
        f"{a.symbol} on {day_date(a.view.base.day[0])}"
        for a in assets
        if len(a.days) and a.view.base.day[0] > first_day
    ]
    if late:
        yield finding(f"The bars start late for {_some(late)}: held only from the next rebalance.")


def unpaid(assets: Sequence[Asset]) -> Iterator[Note]:
    views = [asset.view for asset in assets if asset.view.instrument.has_shares and len(asset.days)]
    spans = (
        replace(
            v, first_day=max(v.first_day, v.base.day[0]), last_day=min(v.last_day, v.base.day[-1])
        )
        for v in views
    )
    if symbols := [view.instrument.symbol for view in spans if view.missing_dividends()]:
        yield warning(
            f"Dividends are not all on record for {_some(symbols)}, so any paid are left out. "
            f"`barb data fetch {symbols[0]}` adds them."
        )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
