"""Adds to, removes and lists the trader's lists of events. Each returns its report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date

from barb.data.import_log import aligned
from barb.data.saving import locked
from barb.errors import BarbError
from barb.folders import write_private
from barb.market.events import (
    OPEX,
    EventList,
    ListedEvent,
    OwnLists,
    event_lists,
    events_path,
    find_list,
    own_lists,
    shipped_lists,
)
from barb.notes import counted

MAX_LISTS = 100
MAX_NAME_LENGTH = 40


def add_events(
    found: Mapping[str, list[ListedEvent]], since: date | None, until: date | None, *, replace: bool
) -> str:
    """`since` and `until` widen the days on which the lists are known to lack nothing."""
    said = {}
    with _changing() as lists:
        was = event_lists()
        for name, events in found.items():
            _check_name(name)
            before = was.get(name)
            new = _list_of(events, since, until)
            lists[name] = lists[name].extended(new) if name in lists and not replace else new
            fresh = {e.day for e in new.events} - {e.day for e in (before.events if before else ())}
            said[name] = f"{name}: {counted(len(new.events), 'date')}, {len(fresh):,} new."
        if len(lists) > MAX_LISTS:
            raise BarbError(
                f"That makes {len(lists):,} lists, and the limit is {MAX_LISTS}. Pass --name to "
                "take one event from the file, or to give all its rows one name."
            )
    now = event_lists()
    if now["GDP"] != was["GDP"]:
        said.setdefault("GDP", "GDP lists every estimate, so it has these dates too.")
    return "\n".join(
        f"{line} event('{name}') is known from {now[name].range}." for name, line in said.items()
    )


def remove_list(name: str) -> str:
    with _changing() as lists:
        if name not in lists:
            own = f"Yours are {', '.join(lists)}." if lists else "You have added none."
            raise BarbError(f"You have no list '{name}'. {own}")
        del lists[name]
    kept = " The dates that ship with Barb stay." if name in shipped_lists() else ""
    return f"Removed your {name} dates.{kept}"


def describe_lists() -> str:
    own, shipped = own_lists(), shipped_lists()
    rows = [("Event", "Dates", "Source", "Known from")]
    for name, found in sorted(event_lists().items()):
        source = "Barb" if name not in own else "Barb and yours" if name in shipped else "yours"
        rows.append((name, f"{len(found.events):,}", source, found.range))
    rows.append((OPEX, "", "Barb", "any day, by the exchange's calendar"))
    return aligned(rows, "<><<")


def list_dates(name: str) -> str:
    """As a CSV that can be edited and added again."""
    if name == OPEX:
        raise BarbError(f"{OPEX} has no list: it is each third Friday, or the session before.")
    lines = ["date,time,event,scheduled"]
    for event in find_list(name).events:
        at = f"{event.at:%H:%M}" if event.at else ""
        lines.append(f"{event.day},{at},{name},{'true' if event.scheduled else 'false'}")
    return "\n".join(lines)


def _check_name(name: str) -> None:
    if name == OPEX:
        raise BarbError(f"{OPEX} comes from the exchange's calendar. Pass another --name.")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BarbError(f"A list's name has 1 to {MAX_NAME_LENGTH} characters. Pass --name.")


def _list_of(events: list[ListedEvent], since: date | None, until: date | None) -> EventList:
    """Of several events on one day, the earliest stands for it."""
    latest_first = sorted(events, key=lambda e: (e.day, e.at is None, str(e.at)), reverse=True)
    by_day = {event.day: event for event in latest_first}
    first, last = min(by_day), max(by_day)
    if (since and since > first) or (until and until < last):
        raise BarbError(f"The dates run from {first} to {last}; --since and --until widen that.")
    return EventList(events=tuple(by_day.values())[::-1], covers=((since or first, until or last),))


@contextmanager
def _changing() -> Iterator[dict[str, EventList]]:
    """The stored lists, to change in place. They are written whole, or not at all."""
    with locked(events_path().with_name(".events.lock"), "the lists of events"):
        lists = own_lists()
        yield lists
        write_private(events_path(), OwnLists(lists=lists).model_dump_json(indent=1))
