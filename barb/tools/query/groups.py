"""The answer to a query with `group_by`: each group's figures, and how far to trust them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barb.contract.cards import Row
from barb.expressions.kinds import Kind
from barb.expressions.output import rounded
from barb.market.bars import Flags, Floats, Ints
from barb.notes import Note, counted, finding, warning
from barb.query.intervals import (
    THIN_DAYS,
    GroupIntervals,
    has_interval,
    intervals_for,
    is_estimate,
    stand_apart,
)
from barb.query.meanings import ColumnUnit, Meaning, counts_rows, is_count
from barb.query.outcome import QueryOutcome
from barb.tools.query.answer import (
    SHORT_LIST,
    QueryAnswer,
    Style,
    cut_short,
    ends_in_words,
    listing,
    rows_on_card,
    share_of,
    summary_with_listing,
)
from barb.tools.query.pictures import IntervalKeys, group_name, picture_of, spread_of_bins
from barb.tools.query.statistic import Statistic, statistic_of, style_of

_BY_LUCK = "by luck alone, one group in 20 would be"


@dataclass(frozen=True)
class _Groups:
    """The leading figure of the groups that the result kept, in its order."""

    outcome: QueryOutcome
    values: Floats
    intervals: GroupIntervals
    thin: Flags
    style: Style
    whole: Statistic | None  # on all the groups' rows, if they have ranges
    tested: bool  # the keys don't decide the figure, so the groups can be compared with luck
    apart: Flags  # of every group, kept or not: it differs by more than luck would give

    @classmethod
    def of(cls, outcome: QueryOutcome) -> "_Groups":
        assert outcome.runs
        name, kept = outcome.lead, outcome.table.rows
        node, meaning = outcome.figures[name], outcome.meanings[name]
        every = intervals_for(node, outcome.source.scope, outcome.runs, meaning.ahead)
        intervals, values = every.take(kept), outcome.table.column(name).array
        # A figure for each date describes that date, and stands for nothing more.
        dated = any(outcome.table.column(key).kind is Kind.DATE for key in outcome.keys)
        thin = (intervals.days < THIN_DAYS) & (is_estimate(node) and not dated)
        style = style_of(outcome, name, values, int(intervals.rows.max(initial=0)))
        whole, apart = None, np.zeros(len(every.rows), dtype=bool)
        if (~np.isnan(every.low)).sum() > 1:
            whole = statistic_of(outcome, name, outcome.runs.rows)
        keys = [outcome.meanings[key] for key in outcome.keys]
        tested = bool(whole) and not (meaning.follows_from(*keys) or meaning.has_head_start(*keys))
        if tested:
            apart = stand_apart(outcome.table.scope.names[name].array, every)
        return cls(outcome, values, intervals, thin, style, whole, tested, apart)

    def row(self, place: int) -> Row:
        return self.outcome.table.records(self.outcome.table.names, np.array([place]))[0]

    def name(self, place: int) -> str:
        return group_name(self.outcome, self.row(place))


def groups_answer(outcome: QueryOutcome) -> QueryAnswer:
    groups = _Groups.of(outcome)
    styles, added, interval_keys = _columns(groups)
    shown = slice(rows_on_card(outcome.table, styles))
    rows = outcome.table.records(outcome.table.names, shown)
    for name, column in added.items():
        for row, cell in zip(rows, column[shown].tolist(), strict=True):
            row[name] = None if cell != cell else cell
    asked = {name: styles[name] for name in outcome.shown_columns(outcome.table)}
    listed = asked if outcome.step.columns else styles
    table = listing({n: s for n, s in listed.items() if n != interval_keys.thin}, rows, "group")
    table.thin_key = interval_keys.thin
    picture, remarks = picture_of(outcome, rows, styles, interval_keys)
    table.unfolded = (picture is None and len(rows) <= SHORT_LIST) or None
    headline = _headline(groups)
    by = ", ".join(outcome.keys)
    lines = [f"Result: {counted(len(outcome.table), 'group')} by {by}, from {outcome.extent}."]
    notes: list[Note | str] = [
        *_thin(groups),
        *_together(groups),
        *_of_the_clock(outcome),
        *remarks,
    ]
    return QueryAnswer(
        headline=headline,
        blocks=[picture, table] if picture else [table],
        summary=summary_with_listing([*lines, headline], listed, rows, len(outcome.table), "group"),
        notes=[*notes, *cut_short(table, len(outcome.table))],
    )


def _columns(groups: _Groups) -> tuple[dict[str, Style], dict[str, NDArray[Any]], IntervalKeys]:
    """Every column's style, and the columns that the card adds to the result's."""
    outcome, intervals, lead = groups.outcome, groups.intervals, groups.outcome.lead
    table, node = outcome.table, outcome.figures[lead]
    styles = {name: Style(outcome.meanings.get(name, Meaning(name))) for name in table.names}
    for name in outcome.figures:
        values = table.column(name).array
        styles[name] = style_of(outcome, name, values, int(intervals.rows.max(initial=0)))
        for suffix, words in (("count", "times"), ("of", f"of {outcome.noun}s")):
            if (tally := f"{name}_{suffix}") in styles and tally not in outcome.meanings:
                own = "" if name == lead else f"{outcome.meanings[name].label}: "
                styles[tally] = Style(Meaning(own + words))
    added: dict[str, NDArray[Any]] = {}

    def add(name: str, style: Style, column: NDArray[Any]) -> str:
        while name in styles:
            name += "_"
        styles[name], added[name] = style, column
        return name

    for name in filter(lambda name: is_count(outcome.figures[name]), outcome.figures):
        total = table.scope.names[name].array.sum()  # of every group, whatever the limit kept
        label = "share" if name == lead else f"{outcome.meanings[name].label}: share"
        style = Style.of_share(Meaning(label, ColumnUnit.PERCENT), int(total))
        add(f"{name}_share", style, rounded(100 * table.column(name).array / (total or np.nan)))
    sizes = [f"{lead}_of", *(n for n, figure in outcome.figures.items() if counts_rows(figure))]
    if not any(n in table.names and (table.column(n).array == intervals.rows).all() for n in sizes):
        add(f"{outcome.noun}s", Style(Meaning(f"{outcome.noun}s")), intervals.rows)
    low = high = thin = None
    if has_interval(node) and not np.isnan(intervals.low).all():
        several = sum(not counts_rows(figure) for figure in outcome.figures.values()) > 1
        start = f"{outcome.meanings[lead].label}: 95% from" if several else "95% from"
        low = add("low_95", groups.style.named(start), rounded(intervals.low))
        high = add("high_95", groups.style.named("95% to"), rounded(intervals.high))
    if groups.thin.any() and not groups.thin.all():
        thin = add("thin", Style(Meaning("thin")), groups.thin)
    return styles, added, IntervalKeys(low, high, thin)


def _headline(groups: _Groups) -> str:
    outcome, style, lead = groups.outcome, groups.style, groups.outcome.lead
    known = ~np.isnan(groups.values)
    if not len(outcome.source):
        return f"No {outcome.noun} matches."
    if not known.any():
        return f"{style.label} is unknown."
    if counts_rows(outcome.figures[lead]) and (spread := spread_of_bins(outcome)):
        return spread
    if outcome.table.column(lead).kind in (Kind.TEXT, Kind.CONDITION):
        return f"{style.label}, in {counted(len(known), 'group')}."
    solid = known & ~groups.thin
    places = np.flatnonzero(solid if solid.sum() > 1 else known)
    among = ""
    if len(known) < outcome.table.scope.size:
        among = f", among the {len(known):,} listed"
    elif len(places) < known.sum():
        among = f", thin groups aside{_thin_leader(groups)}"
    luck = groups.tested and not groups.apart.any() and np.ptp(groups.values[places])
    return f"{_ends(groups, places)}{among}{'; the difference may be luck' if luck else ''}."


def _thin_leader(groups: _Groups) -> str:
    """The highest group of all, if it is thin but further out than luck would put it."""
    top = int(np.nanargmax(groups.values))
    if not (groups.thin[top] and groups.apart[groups.outcome.table.rows[top]]):
        return ""
    value = groups.style.write(groups.row(top)[groups.outcome.lead])
    days = counted(int(groups.intervals.days[top]), groups.outcome.case)
    return f"; {groups.name(top)} is higher ({value}), on only {days}"


def _ends(groups: _Groups, places: Ints) -> str:
    """The highest and the lowest of these groups."""
    outcome, style, lead = groups.outcome, groups.style, groups.outcome.lead
    values = groups.values[places]
    most, least = int(places[values.argmax()]), int(places[values.argmin()])
    top, bottom = (style.write(groups.row(place)[lead]) for place in (most, least))
    if most == least:
        return f"{style.label}: {top} for {'every group' if places[1:].size else groups.name(most)}"
    ties = [int((values == groups.values[place]).sum()) - 1 for place in (most, least)]
    first, last = (
        groups.name(place) + (f" and {tied:,} more" if tied else "")
        for place, tied in zip((most, least), ties, strict=True)
    )
    if len(groups.values) == 2 and not counts_rows(outcome.figures[lead]):
        return f"{style.label}: {top} for {first}, {bottom} for {last}"
    if not counts_rows(outcome.figures[lead]):
        high, low = ends_in_words(outcome.table.column(lead).kind)
        return f"{style.label}: {high} for {first} ({top}), {low} for {last} ({bottom})"
    total = int(outcome.table.scope.names[lead].array.sum())
    share = share_of(groups.values[most], total)
    return f"Most often {first}: {top} of {counted(total, outcome.noun)} ({share})"


def _of_the_clock(outcome: QueryOutcome) -> list[Note]:
    """What misleads among times of day: a short last bar, and an evening under the next day."""
    view = outcome.source.scope.view
    size, window, hours = view.rows.size, view.window, view.instrument.hours
    if not (size.intraday and any(outcome.meanings[key].clock for key in outcome.keys)):
        return []
    notes, opens = [], hours.label(window.start)
    if rest := (window.end - window.start) % size.seconds:
        last = f"the {hours.label(window.end - rest)} bar has only {rest // 60} min"
        notes.append(finding(f"The {size} bars count from {opens}, so {last}."))
    by_weekday = any(outcome.table.column(key).kind is Kind.WEEKDAY for key in outcome.keys)
    if by_weekday and window.start < hours.clock("00:00"):
        notes.append(finding(f"A day starts the evening before: Monday {opens} is on Sunday."))
    return notes


def _thin(groups: _Groups) -> list[Note]:
    count, cases = int(groups.thin.sum()), f"fewer than {THIN_DAYS} {groups.outcome.case}s"
    if count > 1 and groups.thin.all():
        return [warning(f"Every group rests on {cases}. Widen the period or use fewer groups.")]
    some = Note(f"Thin groups rest on {cases}: {count:,} of {len(groups.thin):,}.")
    return [some] if count else []


def _together(groups: _Groups) -> list[Note]:
    """The leading figure without the groups, and which of them stand apart from it."""
    outcome, whole = groups.outcome, groups.whole
    if whole is None or whole.number is None:
        return []
    said = f"Together, {counted(whole.rows, outcome.noun)} give {whole.style.write(whole.number)}"
    if whole.span:
        said += f" ({whole.style.span(*whole.span)})"
    if whole.span and whole.usual is not None:
        said += f", against {whole.style.write(whole.usual)} on all {outcome.noun}s"
    apart, count = int(groups.apart.sum()), len(groups.apart)
    if not apart:
        return [finding(f"{said}.")]
    if count == 2:
        return [finding(f"{said}. Luck would seldom set the two groups so far apart.")]
    who = f"{apart:,} of {count:,} groups"
    if apart <= 2 and len(groups.values) == count:
        places = np.flatnonzero(groups.apart[outcome.table.rows]).tolist()
        who = " and for ".join(map(groups.name, places))
    return [finding(f"{said}. It is clearly different for {who}; {_BY_LUCK}.")]
