"""The event dates that a strategy reads. They are noted when it is saved, since a list that
changes later rewrites its record."""

import ast
from collections.abc import Iterator
from datetime import date

from barb.backtest.spec import Spec
from barb.errors import BarbError
from barb.expressions.syntax import parsed
from barb.market.events import EventList, ListedEvent, event_lists, list_name, own_lists
from barb.notes import Note, counted, finding, warning
from barb.portfolio.spec import Portfolio
from barb.requests import Request

_FUNCTIONS = ("event", "event_time", "days_since", "days_to")


class ListedDates(Request):
    """One list as it stood on the saved day."""

    earlier: int  # how many it had up to that day
    later: list[str]

    @classmethod
    def of(cls, listed: EventList, saved_through: date) -> "ListedDates":
        later = [_written(event) for event in listed.events if event.day > saved_through]
        return cls(earlier=len(listed.events) - len(later), later=later)


def dates_read_by(spec: Spec | Portfolio, saved_through: date) -> dict[str, ListedDates]:
    names = {name for _, name in _calls(spec)}
    lists = event_lists() if names else {}
    return {n: ListedDates.of(lists[n], saved_through) for n in sorted(names & lists.keys())}


def changed_dates(
    spec: Spec | Portfolio, then: dict[str, ListedDates] | None, saved_through: date, last_day: date
) -> Iterator[Note]:
    """For each list whose dates in the record's days are not those that it had when saved."""
    for name, today in dates_read_by(spec, saved_through).items():
        if then is None:
            if name in own_lists():
                yield finding(
                    f"Barb did not note your {name} dates when this was saved, so it can't tell "
                    "if adding some has rewritten the record. `barb playbook start` notes them."
                )
            continue
        reach = str(last_day)
        if ("days_to", name) in _calls(spec):
            reach = next((text[:10] for text in today.later if text[:10] > reach), reach)
        differing = set(then[name].later if name in then else ()) ^ set(today.later)
        if days := sorted({text[:10] for text in differing if text[:10] <= reach}):
            yield warning(
                f"The {name} list has changed on {counted(len(days), 'date')} since this was "
                f"saved, from {days[0]}, and the record is rewritten to match. A date chosen "
                "after its day is hindsight. `barb playbook start` accepts the list."
            )


def _written(event: ListedEvent) -> str:
    at = f" {event.at:%H:%M}" if event.at else ""
    return f"{event.day}{at}{'' if event.scheduled else ' unscheduled'}"


def _calls(spec: Spec | Portfolio) -> set[tuple[str, str]]:
    """Each function of events that it calls, with the list's name."""
    rules = [spec] if isinstance(spec, Portfolio) else spec.strategies
    texts = [text for each in rules for text in each.expressions]
    found = set()
    for text in (*texts, *spec.map.values()):
        try:
            tree = parsed(text).tree
        except BarbError:  # a level such as 2R
            continue
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) in _FUNCTIONS:
                words = (part.value for part in ast.walk(call) if isinstance(part, ast.Constant))
                found |= {(ast.unparse(call.func), list_name(str(word))) for word in words}
    return found
