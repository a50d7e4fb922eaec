"""`barb data events`: shows the trader's lists of events, adds a file's dates, or removes them.

Dates come as people keep them: a bare column, or a spreadsheet's table.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from barb.data.import_log import aligned, quoted
from barb.data.importing.files import blaming, decoded, small_contents
from barb.data.importing.options import DateOrder
from barb.data.importing.stamps import is_date, parse_clock, parse_dates, split_stamp
from barb.data.importing.tables import split_line
from barb.data.importing.zones import Zone, find_zone_in_heading, find_zone_in_stamp, parse_zone
from barb.data.saving import locked
from barb.errors import BarbError
from barb.folders import write_private
from barb.market.bars import day_date
from barb.market.events import (
    OPEX,
    EventList,
    ListedEvent,
    OwnLists,
    event_lists,
    events_path,
    find_list,
    list_name,
    own_lists,
    shipped_lists,
)
from barb.market.instruments import NEW_YORK
from barb.notes import counted

MAX_LISTS = 100
MAX_NAME_LENGTH = 40
MAX_FILE_BYTES = 1_000_000
_HEADINGS = {
    "time": r"(release |report )?time\b.*",
    "name": r"(event|release)([ _]?(name|type))?|name|title",
    "scheduled": r"scheduled",
}
_MISTYPED = re.compile(r"\d+([-/.])\d+\1\d+$")  # no date, but no heading either
_NO = {"false", "no", "n", "0", "unscheduled", "falsch", "faux", "ложь"}
_YES = {"true", "yes", "y", "1", "scheduled", "wahr", "vrai", "истина", ""}


class _Row(NamedTuple):
    line: int
    day: str
    time: str
    name: str
    scheduled: str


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
    name = list_name(name)
    if name == OPEX:
        raise BarbError(f"{OPEX} has no list: it is each third Friday, or the session before.")
    lines = ["date,time,event,scheduled"]
    for event in find_list(name).events:
        at = f"{event.at:%H:%M}" if event.at else ""
        lines.append(f"{event.day},{at},{name},{'true' if event.scheduled else 'false'}")
    return "\n".join(lines)


def remove_list(name: str) -> str:
    name = list_name(name)
    with _changing() as lists:
        if name not in lists:
            own = f"Yours are {', '.join(lists)}." if lists else "You have added none."
            raise BarbError(f"You have no list '{name}'. {own}")
        del lists[name]
    kept = " The dates that ship with Barb stay." if name in shipped_lists() else ""
    return f"Removed your {name} dates.{kept}"


def add_events(
    file: Path,
    *,
    name: str | None,
    tz: str | None,
    date_order: DateOrder | None,
    since: datetime | None,
    until: datetime | None,
    replace: bool,
) -> str:
    """`since` and `until` widen the days on which the lists are known to lack nothing."""
    with blaming(file.name):
        found, remarks = _read_events(file, name, tz, date_order)
    said = {}
    with _changing() as lists:
        was = event_lists()
        for name, events in found.items():
            _check_name(name)
            before = was.get(name)
            new = _list_of(events, since and since.date(), until and until.date())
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
    lines = [f"{line} event('{n}') is known from {now[n].range}." for n, line in said.items()]
    return "\n".join([*lines, *remarks])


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


def _read_events(
    path: Path, name: str | None, zone: str | None, order: DateOrder | None
) -> tuple[dict[str, list[ListedEvent]], list[str]]:
    """The events by the name of their list, and what to tell the trader of how they were read."""
    content, *more = (content for _, content in small_contents(path, MAX_FILE_BYTES))
    if more:
        raise BarbError("It holds several files. Unpack it, and add one at a time.")
    rows, headings = _rows(decoded(content).splitlines())
    texts = list(dict.fromkeys(row.day for row in rows))
    days = dict(zip(texts, parse_dates(texts, order), strict=True))
    if bad := next((row for row in rows if np.isnan(days[row.day])), None):
        raise BarbError(f"Line {bad.line}: {quoted(bad.day)} is not a date in that order.")
    usual = parse_zone(zone or NEW_YORK)
    usual = usual if zone else find_zone_in_heading(headings, usual) or usual
    clocks = [parse_clock(row.time, compact_seconds=False) for row in rows]
    timed = any(clock and clock[0] for clock in clocks)  # midnight throughout is a bare date
    found = defaultdict(list)
    for row, clock in zip(rows, clocks, strict=True):
        event = _event(row, day_date(days[row.day]), clock if timed and row.time else None, usual)
        found[list_name(row.name)].append(event)
    remarks = []
    if untimed := [row.time for row, clock in zip(rows, clocks, strict=True) if not clock]:
        remarks.append(
            f"Stored with no time of day: {counted(len(untimed), 'date')}, "
            f"since {quoted(untimed[0])} is not a time."
        )
    return _named(found, list_name(name) if name else None, path), remarks


def _rows(lines: list[str]) -> tuple[list[_Row], str]:
    """The rows from the first with a date, and the headings of their date and time."""
    separator = max(";\t|,", key=lambda mark: _fit(lines[:200], mark))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise BarbError(f"Line {reader.line_num} can't be read as CSV: {error}.") from None
    table = [row for _, row in numbered]
    dated = [[place for place, cell in enumerate(row) if is_date(cell)] for row in table]
    if not any(dated):
        raise BarbError("It holds no dates. Write one a line, like 2025-01-29.")
    start = next(n for n, row in enumerate(table) if dated[n] or any(map(_MISTYPED.match, row)))
    header = [cell.casefold() for cell in next((r for r in table[:start][::-1] if any(r)), [])]
    columns = {
        role: next((n for n, cell in enumerate(header) if re.fullmatch(pattern, cell)), None)
        for role, pattern in _HEADINGS.items()
    }
    date_at = _date_column(next(filter(None, dated)), header)
    if columns["time"] in (None, date_at):
        clocks = (n for n, cell in enumerate(table[start]) if re.match(r"\d\d?:\d\d", cell))
        columns["time"] = next(clocks, None)
    rows = []
    for (number, row), places in list(zip(numbered, dated, strict=True))[start:]:
        cells, is_rule = dict(enumerate(row)), not any(map(str.isalnum, "".join(row)))
        if is_rule or row[0].startswith("#") or [cell.casefold() for cell in row] == header:
            continue
        if date_at not in places:
            raise BarbError(f"Line {number} has no date: {quoted(lines[number - 1])}.")
        day, clock = split_stamp(row[date_at])
        own = {role: "" if at is None else cells.get(at, "") for role, at in columns.items()}
        rows.append(_Row(number, day, own["time"] or clock, own["name"], own["scheduled"]))
    return rows, " ".join(h for n, h in enumerate(header) if n in (date_at, columns["time"]))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines have a date when split there, and how many of those it does split."""
    rows = [row for line in lines if any(map(is_date, row := split_line(line, separator)[:100]))]
    return len(rows), sum(len(row) > 1 for row in rows)


def _date_column(places: list[int], header: list[str]) -> int:
    headed = [place for place in places if header[place : place + 1] == ["date"]]
    if len(places) > 1 and len(headed) != 1:
        raise BarbError(f"It has {len(places)} columns of dates. Head the one to use `date`.")
    return (headed or places)[0]


def _event(row: _Row, day: date, clock: tuple[int, str] | None, usual: Zone) -> ListedEvent:
    """At New York's time of day, if it has a clock."""
    word = row.scheduled.casefold()
    if word not in _YES | _NO:
        raise BarbError(f"Line {row.line}: scheduled is true or false, not {quoted(word)}.")
    if clock is None:
        return ListedEvent(day=day, scheduled=word in _YES)
    seconds, named = clock
    zone = find_zone_in_stamp(named) if named else usual
    if zone is None:
        raise BarbError(f"Line {row.line}: {quoted(named)} is no time zone that Barb knows.")
    wall = datetime.combine(day, time(), zone.base) + timedelta(seconds=seconds - zone.ahead)
    there = wall.astimezone(ZoneInfo(NEW_YORK))
    return ListedEvent(day=there.date(), at=time(there.hour, there.minute), scheduled=word in _YES)


def _named(
    found: dict[str, list[ListedEvent]], name: str | None, path: Path
) -> dict[str, list[ListedEvent]]:
    """A given name picks that event from a file that has it, and otherwise names every row."""
    if name in found:
        return {name: found[name]}
    if name is not None:
        return {name: [event for events in found.values() for event in events]}
    if set(found) == {""}:
        return {list_name(path.name.partition(".")[0]): found[""]}
    if "" in found:
        raise BarbError(f"The row of {found[''][0].day} names no event. Name it, or pass --name.")
    return dict(found)
