"""Lists of dated events: those that ship with Barb, and the trader's own in `events.json`."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, time
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from pydantic import BaseModel, ConfigDict, Field

from barb.errors import BarbError, did_you_mean
from barb.folders import data_folder

FORMAT_VERSION = 1
OPEX = "OPEX"  # follows from the exchange's calendar, so it has no list
_GDP_ESTIMATES = ("GDP_ADVANCE", "GDP_SECOND", "GDP_THIRD")  # together they are GDP
_FIRST_DAY = date(2010, 1, 1)
_LAST_DAYS = {"FOMC": date(2027, 9, 30)} | dict.fromkeys(
    ("CPI", "NFP", "PPI", "GDP", *_GDP_ESTIMATES), date(2027, 12, 31)
)


class ListedEvent(BaseModel):
    """One event, on a day and at a time in New York."""

    model_config = ConfigDict(frozen=True)

    day: date
    at: time | None = None
    scheduled: bool = True


class EventList(BaseModel):
    events: tuple[ListedEvent, ...] = Field(min_length=1)  # in order, one a day
    covers: tuple[tuple[date, date], ...] = Field(min_length=1)  # where it lacks no event

    def extended(self, other: "EventList") -> "EventList":
        """Both lists' events; on a day that both have, the other's."""
        by_day = {event.day: event for event in (*self.events, *other.events)}
        days = sorted(by_day)
        return EventList(
            events=tuple(by_day[day] for day in days),
            covers=_joined(sorted([*self.covers, *other.covers]), days),
        )

    @property
    def range(self) -> str:
        return " and ".join(f"{first} to {last}" for first, last in self.covers)


class OwnLists(BaseModel):
    version: int = FORMAT_VERSION
    lists: dict[str, EventList] = {}


def events_path() -> Path:
    return data_folder() / "events.json"


def event_lists() -> dict[str, EventList]:
    """Every list as it stands now. The trader's own extend the shipped ones of the same name."""
    lists = dict(shipped_lists())
    own = own_lists()
    for name, added in own.items():
        lists[name] = lists[name].extended(added) if name in lists else added
    if estimates := [event for name in _GDP_ESTIMATES if name in own for event in own[name].events]:
        # One estimate's range says nothing of the other two, so each date covers only itself.
        days = tuple((event.day, event.day) for event in estimates)
        lists["GDP"] = lists["GDP"].extended(EventList(events=tuple(estimates), covers=days))
    return lists


def find_list(name: str) -> EventList:
    lists = event_lists()
    if name not in lists:
        names = sorted([*lists, OPEX])
        raise BarbError(
            f"There is no event '{name}'.{did_you_mean(name, names)} There are {', '.join(names)}. "
            f"Add your own dates with `barb data events FILE --name {name}`."
        )
    return lists[name]


def list_name(text: str) -> str:
    """A name as it is stored: `Jobless claims` is JOBLESS_CLAIMS."""
    return "_".join("".join(c if c.isalnum() else " " for c in text.upper()).split())


def own_lists() -> dict[str, EventList]:
    """Read afresh each time, since another Barb may have changed them."""
    path = events_path()
    try:
        return dict(_parsed(path.read_bytes(), path).lists)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise BarbError(f"Can't read {path}: {error.strerror}.") from None


@lru_cache(maxsize=1)
def _parsed(content: bytes, path: Path) -> OwnLists:
    try:
        stored = json.loads(content)
        if stored["version"] <= FORMAT_VERSION:
            return OwnLists.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        raise BarbError(
            f"Your lists of events are damaged ({path}). Restore that file from a backup, or "
            "delete it and add them again."
        ) from None
    raise BarbError("Your lists of events were stored by a newer Barb. Upgrade Barb to use them.")


@cache
def shipped_lists() -> dict[str, EventList]:
    found = defaultdict(list)
    text = (files("barb.market") / "us_events.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        event = ListedEvent.model_validate({**row, "day": row["date"], "at": row["time"]})
        found[row["event"]].append(event)
        if row["event"] in _GDP_ESTIMATES:
            found["GDP"].append(event)
    return {
        name: EventList(events=tuple(events), covers=((_FIRST_DAY, _LAST_DAYS[name]),))
        for name, events in found.items()
    }


def _joined(spans: Iterable[tuple[date, date]], days: list[date]) -> tuple[tuple[date, date], ...]:
    """Merges spans whose gap is too short, at the list's usual step, to hide an event."""
    steps = [(later - earlier).days for earlier, later in pairwise(days)]
    pace = median_low(steps) if len(steps) > 1 else 0
    joined: list[tuple[date, date]] = []
    for first, last in spans:
        if joined:
            end = joined[-1][1]
            before = max((day for day in days if day <= end), default=end)
            after = min((day for day in days if day >= first), default=first)
            if (first - end).days <= 1 or (after - before).days <= 1.5 * pace:
                first, last = joined.pop()[0], max(end, last)
        joined.append((first, last))
    return tuple(joined)
