"""What Claude is told of its job and of the bars.

The prompt is the same in every chat, so that the API caches it once. The bars follow in a message.
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from string import Template

from barb.assistant import history
from barb.assistant.entries import Briefing, LogEntry, SystemPrompt
from barb.errors import BarbError
from barb.expressions.functions import entries
from barb.market import Market
from barb.market.bars import day_date
from barb.market.events import OPEX, event_lists, shipped_lists
from barb.market.instruments import Instrument, contracts_on
from barb.market.market import History
from barb.market.sessions import format_clock
from barb.tools import tool_definitions

MAX_NAMED = 50

_CHANGED = (
    "The stored bars or the instrument's settings have changed, so earlier results may no longer "
    "hold. The data is now"
)


def briefing(
    market: Market, entries: Sequence[LogEntry], others: Sequence[str] = ()
) -> list[LogEntry]:
    """What a conversation lacks: its prompt if it is new, and word of the data as it is now."""
    known, revision = history.known_revision(entries), market.revision
    data = describe(market, others)
    notices = [entry for entry in entries if isinstance(entry, Briefing)]
    if known == revision and next((n.data for n in reversed(notices) if n.data), data) == data:
        return []
    opening = "The data" if known in (None, revision) else _CHANGED
    notice = Briefing(text=f"<barb>{opening}:\n{data}</barb>", data_revision=revision, data=data)
    notice.point_value = market.instrument.point_value
    if known is not None:
        return [notice]
    prompt = SystemPrompt(
        system=system_prompt(), tools=tool_definitions(), data_revision=revision, shared=True
    )
    return [prompt, notice]


def is_outdated(entries: Sequence[LogEntry]) -> bool:
    """Whether the conversation began with other tools or guidance than a new one would get."""
    began = (entry for entry in entries if isinstance(entry, SystemPrompt))
    return any((p.system, p.tools) != (system_prompt(), tool_definitions()) for p in began)


def system_prompt() -> str:
    template = Template(files(__package__).joinpath("prompt.md").read_text(encoding="utf-8"))
    return template.substitute(functions="\n".join(_functions()))


def _functions() -> Iterator[str]:
    """Each is marked with when it is known, unless its group's heading can say that."""
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        marks = {
            f"{e.signature}: {e.description}": ""
            if e.known == "as its arguments"
            else f" [{e.known}]"
            for e in members
        }
        if len(shared := set(marks.values())) == 1:
            yield from [f"\n{group}{shared.pop()}", *marks]
        else:
            yield from [f"\n{group}", *(line + mark for line, mark in marks.items())]


def describe(market: Market, others: Sequence[str] = ()) -> str:
    """The instrument and its bars, the other stored symbols, and the lists of events."""
    instrument = market.instrument
    lines = [
        *_instrument(instrument),
        *(_stored(stored, instrument) for stored in market.histories),
        "Nothing finer or later is stored. Periods such as last_month count back from the end of "
        "the data, and you don't know today's date.",
        _sessions(market),
        f"Other stored symbols, for `of`: {_named(others) or 'none'}.",
        _events(),
    ]
    return "\n".join(f"- {line}" for line in lines)


def _instrument(instrument: Instrument) -> list[str]:
    names = ", ".join(filter(None, [instrument.symbol, instrument.name, instrument.exchange]))
    tick, point_value = (
        f"{value:.10g}" if value else "unknown"
        for value in (instrument.tick, instrument.point_value)
    )
    lines = [
        f"Instrument: {names} ({instrument.profile}). Times are in {instrument.timezone}.",
        f"Tick: {tick}. Money a point: {point_value}, in {instrument.currency}.",
    ]
    if instrument.synthetic:
        lines.append(
            "These bars are synthetic, made by a random generator for trying Barb out. Say so "
            "with any result: it tells nothing about a real market."
        )
    if contracts := contracts_on(instrument):
        lines.append(f"`trade_as` may be {' or '.join(contracts)}.")
    return lines


def _stored(stored: History, instrument: Instrument) -> str:
    days = stored.bars.days
    span = f"{day_date(days[0])} to {day_date(days[-1])}, {len(days)} trading days"
    return f"Stored {stored.bars.size} bars: {span}.{_rolls(stored, instrument)}"


def _rolls(stored: History, instrument: Instrument) -> str:
    if stored.closed_gaps:
        return (
            " Each row has its own contract's prices, and a roll is no move; is_roll() marks those "
            "days."
        )
    if stored.rolls_unknown:
        return " Whether they are adjusted for contract rolls is not known."
    return " Not adjusted at contract rolls, which is_roll() marks." if stored.roll_days else ""


def _sessions(market: Market) -> str:
    if not any(stored.bars.size.intraday for stored in market.histories):
        return "There are no intraday bars, so no sessions, times of day or `during`."
    instrument = market.instrument
    named = [f"{name} {start}-{end}" for name, (start, end) in instrument.hours.sessions.items()]
    return (
        f"Sessions: {', '.join([*named, 'all (the whole trading day)'])}. "
        f"The default is {instrument.hours.default_session}. "
        f"A trading day starts at {format_clock(instrument.hours.day_start)}."
    )


def _events() -> str:
    try:
        lists = event_lists()
    except BarbError:  # a request that names an event gives the reason
        lists = shipped_lists()
    by_range: dict[str, list[str]] = {}
    for name, events in lists.items():
        by_range.setdefault(events.range, []).append(name)
    known = [f"{_named(sorted(names))} ({span})" for span, names in by_range.items()]
    return f"Events: {'; '.join([*known, OPEX])}."


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
