"""What Claude is told of its job and of the bars. It holds no clock, as it must never change."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

from barb.assistant import history
from barb.assistant.entries import Entry, Notice, Prompt
from barb.market import Market
from barb.market.bars import day_date
from barb.market.instruments import DEMO
from barb.market.sessions import format_clock
from barb.tools import language_guide, tool_definitions

MAX_NAMED = 50


def briefing(market: Market, entries: Sequence[Entry], stored: Sequence[str] = ()) -> list[Entry]:
    """What a conversation lacks: its prompt if it is new, or word that the bars have changed."""
    known = history.known_revision(entries)
    if known == market.revision:
        return []
    if known is None:
        system = system_prompt(market, stored)
        return [Prompt(system=system, tools=tool_definitions(), data_revision=market.revision)]
    text = (
        "<barb>The stored bars or the instrument's settings have changed, so earlier results may "
        f"no longer hold. The data is now:\n{_describe(market, stored)}</barb>"
    )
    return [Notice(text=text, data_revision=market.revision)]


def system_prompt(market: Market, stored: Sequence[str] = ()) -> str:
    template = Template(files(__package__).joinpath("prompt.md").read_text(encoding="utf-8"))
    return template.substitute(market=_describe(market, stored), language=language_guide())


def _describe(market: Market, symbols: Sequence[str]) -> str:
    instrument = market.instrument
    names = ", ".join(filter(None, [instrument.symbol, instrument.name, instrument.exchange]))
    lines = [f"Instrument: {names}. Times are in {instrument.timezone}."]
    if instrument.synthetic:
        lines.append(
            "These bars are synthetic, made by a random generator for trying Barb out. Say so "
            "with any result: it tells nothing about a real market."
        )
    tick, point_value = (
        f"{value:.10g}" if value else "unknown"
        for value in (instrument.tick, instrument.point_value)
    )
    lines.append(f"Tick: {tick}. Money a point: {point_value}.")
    for stored in market.histories:
        days = stored.bars.days
        adjusted = ", back-adjusted at contract rolls" if stored.adjusted else ""
        lines.append(
            f"Stored {stored.bars.size} bars: {day_date(days[0])} to {day_date(days[-1])}, "
            f"{len(days)} trading days{adjusted}."
        )
    lines.append(
        "Nothing finer or later is stored. Periods such as last_month count back from the end of "
        "the data, and you don't know today's date."
    )
    others = [symbol for symbol in symbols if symbol not in (instrument.symbol, DEMO)]
    lines.append(f"Other stored symbols, for `of`: {', '.join(others[:MAX_NAMED]) or 'none'}.")
    return "\n".join(f"- {line}" for line in [*lines, _describe_sessions(market)])


def _describe_sessions(market: Market) -> str:
    if not any(stored.bars.size.intraday for stored in market.histories):
        return "There are no intraday bars, so no sessions, times of day or `during`."
    instrument = market.instrument
    named = [f"{name} {start}-{end}" for name, (start, end) in instrument.sessions.items()]
    return (
        f"Sessions: {', '.join([*named, 'all (the whole trading day)'])}. "
        f"The default is {instrument.hours.default_session}. "
        f"A trading day starts at {format_clock(instrument.hours.day_start)}."
    )
