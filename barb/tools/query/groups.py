"""The answer to a query with `group_by`: each group's figures, and how far to trust them."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from barb.contract.cards import BarChart, Cell, Heatmap, Mark, Row
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import NUMERIC, Kind, Values
from barb.expressions.output import cells, rounded, sort_key
from barb.market.bars import Floats, Ints
from barb.notes import Note, counted, finding, warning
from barb.query.inputs import decided_by, has_head_start, overlap
from barb.query.meanings import Meaning
from barb.query.pipeline import QueryOutcome
from barb.query.statistic import THIN_DAYS, stand_apart
from barb.tools.base import ToolResult
from barb.tools.cards.blocks import MAX_CHARTED
from barb.tools.query.styles import (
    SHORT_LIST,
    Style,
    add_table,
    ends_in_words,
    rows_on_card,
    share_of,
    tell,
    tell_rows,
)
from barb.tools.query.totals import OverallFigure, same_prices

MAX_HEATMAP_CELLS = 5_000

_BY_LUCK = "by luck alone, one group in 20 would be"


class GroupedAnswer:
    """The card and summary of the groups that were kept. Both are about the leading figure."""

    def __init__(self, outcome: QueryOutcome) -> None:
        self.outcome, self.keys = outcome, outcome.keys
        self.table, self.lead = table, lead = outcome.table, outcome.lead
        self.values, self.kind = table.column(lead.name).array, lead.node.kind
        self.of_every_group = table.scope.names[lead.name].array  # whatever the limit kept
        self.intervals = every = lead.intervals(outcome.runs)
        self.days = every.days[table.rows]
        # A figure for each date describes that date, and stands for nothing more.
        dated = any(table.column(key).kind is Kind.DATE for key in self.keys)
        self.thin = (self.days < THIN_DAYS) & (lead.is_estimate and not dated)
        self.whole = OverallFigure(outcome, lead) if (~np.isnan(every.low)).sum() > 1 else None
        # Groups can be compared with luck only if their keys don't decide the figure.
        read = lead.meaning.inputs, table.inputs(self.keys)
        self.tested = bool(self.whole) and not (decided_by(*read) or has_head_start(*read))
        self.overlaps = overlap(*read)
        self.apart = np.zeros(table.scope.size, dtype=bool)  # further out than luck would put it
        if self.tested:
            self.apart = stand_apart(lead.exactly(outcome.runs, self.of_every_group), every)
        self.styles = {name: Style(table.meaning(name)) for name in table.names}
        self.added: dict[str, NDArray[Any]] = {}  # the columns that only the card has
        self._add_counts()
        self.style = self.styles[lead.name]
        self.low_key, self.high_key = self._add_range()
        some_thin = self.thin.any() and not self.thin.all()
        self.thin_key = self._add("thin", Style(Meaning("thin")), self.thin) if some_thin else None

    def add_to(self, result: ToolResult) -> None:
        outcome, table, listed = self.outcome, self.table, self.styles
        rows = table[: rows_on_card(table, listed)].records(table.names)
        for name, column in self.added.items():
            for row, cell in zip(rows, column[: len(rows)].tolist(), strict=True):
                row[name] = None if math.isnan(cell) else cell
        if outcome.step.columns:
            listed = {name: listed[name] for name in outcome.shown_columns(table)}
        result.headline = self._headline()
        result.notes += [*self._thin_notes(), *self._together(), *self._clock_notes()]
        if rows and self.kind in NUMERIC:
            self._add_picture(result, rows)
        unfolded = True if not result.blocks and len(rows) <= SHORT_LIST else None
        shown = {name: style for name, style in listed.items() if name != self.thin_key}
        block = add_table(result, shown, rows, len(table), "group")
        block.thin_key, block.unfolded = self.thin_key, unfolded
        groups = f"{counted(len(table), 'group')} by {', '.join(self.keys)}"
        tell(result, [f"Result: {groups}, from {outcome.extent}.", result.headline])
        tell_rows(result, listed, rows, len(table), "group")

    # Columns

    def _add(self, name: str, style: Style, column: NDArray[Any]) -> str:
        while name in self.styles:
            name += "_"
        self.styles[name], self.added[name] = style, column
        return name

    def _add_counts(self) -> None:
        """Styles each figure, and adds each count's share and the rows behind the lead."""
        table, figures, noun = self.table, self.outcome.figures, self.outcome.noun
        rows = self.intervals.rows[table.rows]
        for name, figure in figures.items():
            values = table.column(name).array
            self.styles[name] = Style.of_figure(figure, values, int(rows.max(initial=0)))
            own = "" if figure is self.lead else f"{figure.meaning.label}: "
            for tally, words in ((f"{name}_count", "times"), (f"{name}_of", f"of {noun}s")):
                if tally in table.names and tally not in table.meanings:
                    self.styles[tally] = Style(Meaning(own + words))
            if figure.is_count:
                total = table.scope.names[name].array.sum()
                # Beside a group's own rows, a bare share would be read as a share of those.
                label = "share" if figure.counts_rows else f"share of the {total:,.0f}"
                style = Style.of_share(Meaning(own + label, "%"), int(total))
                self._add(f"{name}_share", style, rounded(100 * values / (total or np.nan)))
        sizes = [f"{self.lead.name}_of", *(n for n in figures if figures[n].counts_rows)]
        if not any(n in table.names and (table.column(n).array == rows).all() for n in sizes):
            self._add(f"{noun}s", Style(Meaning(f"{noun}s")), rows)

    def _add_range(self) -> tuple[str | None, str | None]:
        low, high = self.intervals.low[self.table.rows], self.intervals.high[self.table.rows]
        if np.isnan(low).all():
            return None, None
        several = sum(not figure.counts_rows for figure in self.outcome.figures.values()) > 1
        start = f"{self.lead.meaning.label}: 95% from" if several else "95% from"
        low_key = self._add("low_95", self.style.named(start), rounded(low))
        return low_key, self._add("high_95", self.style.named("95% to"), rounded(high))

    # Words

    def _headline(self) -> str:
        label, known = self.style.label, ~np.isnan(self.values)
        if not len(self.outcome.source):
            return f"No {self.outcome.noun} matches."
        if not known.any():
            return f"{label} is unknown."
        if self.lead.counts_rows and (binned := self._binned()):
            return self._spread(binned)
        if self.kind in (Kind.TEXT, Kind.CONDITION):
            return f"{label}, in {counted(len(known), 'group')}."
        solid = known & ~self.thin
        places = np.flatnonzero(solid if solid.sum() > 1 else known)
        said, top = self._ends(places), int(np.nanargmax(self.values))
        if len(known) < len(self.apart):
            said += f", among the {len(known):,} listed"
        elif len(places) < known.sum():
            said += ", thin groups aside"
            if self.thin[top] and self.apart[self.table.rows[top]]:
                days = counted(int(self.days[top]), self.outcome.case)
                said += f"; {self._name(top)} is higher ({self._written(top)}), on only {days}"
        luck = self.tested and not self.apart.any() and np.ptp(self.values[places])
        return f"{said}; the difference may be luck." if luck else f"{said}."

    def _ends(self, places: Ints) -> str:
        """The highest and the lowest of these groups."""
        label, values = self.style.label, self.values[places]
        most, least = int(places[values.argmax()]), int(places[values.argmin()])
        top, bottom = self._written(most), self._written(least)
        if most == least:
            return f"{label}: {top} for {'every group' if len(places) > 1 else self._name(most)}"

        def with_ties(place: int) -> str:
            tied = int((values == self.values[place]).sum()) - 1
            return self._name(place) + (f" and {tied:,} more" if tied else "")

        first, last = with_ties(most), with_ties(least)
        if self.lead.counts_rows and self.values[most] == self.of_every_group.max():
            total = int(self.of_every_group.sum())
            share = share_of(self.values[most], total)
            return f"Most often {first}: {top} of {counted(total, self.outcome.noun)} ({share})"
        if len(self.values) == 2:
            return f"{label}: {top} for {first}, {bottom} for {last}"
        high, low = ends_in_words(self.kind)
        return f"{label}: {high} for {first} ({top}), {low} for {last} ({bottom})"

    def _spread(self, binned: Values) -> str:
        """A histogram in a sentence."""
        meaning = self.table.meanings[self.keys[0]]
        found = np.percentile(binned.array, [25, 50, 75])
        write = Style.brief(meaning, found).write
        low, median, high = map(write, cells(Values(found, binned.kind), self.outcome.scope))
        half = f"half of {counted(len(binned.array), self.outcome.noun)}"
        return f"The median {meaning.label} is {median}, and {half} lie from {low} to {high}."

    def _written(self, place: int) -> str:
        return self.style.write(self.table.record(place)[self.lead.name])

    def _name(self, place: int) -> str:
        return ", ".join(self._key_names(self.table.record(place)))

    def _key_names(self, row: Row) -> Iterator[str]:
        """A group in a sentence: "Mon", "hour 10", "gap 25 to 50 pts", "not green"."""
        for key in self.keys:
            value, meaning = row[key], self.table.meanings[key]
            label, style = meaning.label, Style(meaning)
            if isinstance(value, bool):
                yield label if value else f"not {label}"
            elif value is None or isinstance(value, str):
                yield str(value)
            elif meaning.bin_width:
                yield f"{label} {style.span(value, value + meaning.bin_width)}"
            else:
                yield f"{label} {value if meaning.sign in (None, 'days') else style.write(value)}"

    def _thin_notes(self) -> Iterator[Note]:
        count, cases = int(self.thin.sum()), f"fewer than {THIN_DAYS} {self.outcome.case}s"
        if count > 1 and self.thin.all():
            yield warning(f"Every group rests on {cases}. Widen the period or use fewer groups.")
        elif count:
            yield Note(f"Thin groups rest on {cases}: {count:,} of {len(self.thin):,}.")

    def _together(self) -> Iterator[Note]:
        """The leading figure without the groups, and which of them stand apart from it."""
        whole, apart, count = self.whole, int(self.apart.sum()), len(self.apart)
        if whole is None or whole.number is None:
            return
        said = f"Together, {counted(whole.rows, whole.noun)} give {whole.style.write(whole.number)}"
        said += whole.range
        if whole.span and whole.usual is not None:
            said += f", against {whole.on_all}"
        if apart and self.overlaps:
            yield same_prices("The groups are chosen by")
        elif apart and count == 2:
            said += ". Luck would seldom set the two groups so far apart"
        elif apart:
            who = f"{apart:,} of {count:,} groups"
            if apart <= 2 and len(self.values) == count:
                places = np.flatnonzero(self.apart[self.table.rows]).tolist()
                who = " and for ".join(map(self._name, places))
            said += f". It is clearly different for {who}; {_BY_LUCK}"
        yield finding(f"{said}.")

    def _clock_notes(self) -> Iterator[Note]:
        """What misleads among times of day: a short last bar, and an evening under the next day."""
        view, hours = self.outcome.scope.view, self.outcome.scope.hours
        size, window, opens = view.rows.size, view.window, hours.label(view.window.start)
        if not (size.intraday and any(self.table.meanings[key].clock for key in self.keys)):
            return
        if rest := (window.end - window.start) % size.seconds:
            last = f"the {hours.label(window.end - rest)} bar has only {rest // 60} min"
            yield finding(f"The {size} bars count from {opens}, so {last}.")
        by_weekday = any(self.table.column(key).kind is Kind.WEEKDAY for key in self.keys)
        if by_weekday and window.start < hours.clock("00:00"):
            yield finding(f"A day starts the evening before: Monday {opens} is on Sunday.")

    # The picture

    def _add_picture(self, result: ToolResult, rows: list[Row]) -> None:
        """A heatmap for two keys, a histogram for bins, and otherwise bars."""
        keys, lead, key = self.keys, self.lead.name, self.keys[0]
        used = [*keys, lead, *filter(None, (self.low_key, self.high_key, self.thin_key))]
        measures = {name: self.styles[name].measure for name in used}
        shared: dict[str, Any] = {"value_key": lead, "thin_key": self.thin_key}
        whole = len(rows) == len(self.apart)  # so a missing group is an empty one
        if len(keys) == 2 and whole:
            if grid := self._filled(rows, used, MAX_HEATMAP_CELLS):
                result.add(
                    Heatmap(y_key=key, x_key=keys[1], rows=grid, measures=measures, **shared)
                )
            else:
                limit = f"A heatmap has at most {MAX_HEATMAP_CELLS:,} cells, so there is none."
                result.notes.append(limit)
            return
        bars = []
        if len(self.table) <= min(len(rows), MAX_CHARTED):
            binned = self._binned() if whole and not self.outcome.sorted_by else None
            bars = self._filled(rows, used, MAX_CHARTED) if binned else self._bars(rows, used)
            if binned and binned.kind in NUMERIC:
                shared["bin_width"] = self.table.meanings[key].bin_width
                shared["mark"] = Mark(label="median", value=np.median(binned.array))
        if not bars:
            result.notes.append(f"A chart has at most {MAX_CHARTED} bars, so there is none.")
            return
        if len(keys) > 1:
            measures[key] = Style(Meaning(" · ".join(self.styles[k].label for k in keys))).measure
        shared |= {"low_key": self.low_key, "high_key": self.high_key}
        result.add(BarChart(category_key=key, rows=bars, measures=measures, **shared))

    def _bars(self, rows: list[Row], used: list[str]) -> list[Row]:
        """Each with its name under the first key."""
        key, bars = self.keys[0], [{name: row[name] for name in used} for row in rows]
        for bar in bars:
            bar[key] = " · ".join(self._key_names(bar)) if len(self.keys) > 1 else _level(bar[key])
        return bars

    def _binned(self) -> Values | None:
        """The values that were put in bins, if those are the only key."""
        call = self.table.meanings[self.keys[0]].bins
        if call is None or len(self.keys) > 1:
            return None
        on_every_row = evaluate(call.parts[0], self.outcome.scope)
        return Values(on_every_row[self.outcome.runs.rows], call.kind)

    def _filled(self, rows: list[Row], used: list[str], most: int) -> list[Row]:
        """A row for every combination of the keys' values; none if they are too many."""
        levels = [self._levels(key, most) for key in self.keys]
        if math.prod(map(len, levels)) > most:
            return []
        found = {tuple(row[key] for key in self.keys): row for row in rows}
        empty: Row = dict.fromkeys(used) | {self.lead.name: 0 if self.lead.is_count else None}
        return [
            {name: found.get(place, empty)[name] for name in used}
            | dict(zip(self.keys, map(_level, place), strict=True))
            for place in product(*levels)
        ]

    def _levels(self, key: str, most: int) -> list[Cell]:
        """A key's values in order, with the empty bins between them. None of them if too many."""
        column, scope = self.table.column(key), self.table.scope
        _, places = np.unique(sort_key(column, scope), return_index=True)
        found: Floats = column.array[places]
        if width := self.table.meanings[key].bin_width:
            steps = np.round((found - found[0]) / width)
            if steps[-1] >= most:
                return []
            every = found[0] + width * np.arange(steps[-1] + 1)
            every[steps.astype(int)] = found
            found = every
        return cells(Values(found, column.kind), scope, as_labels=True)


def _level(value: Cell) -> Cell:
    return ("yes" if value else "no") if isinstance(value, bool) else value
