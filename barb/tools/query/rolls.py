"""A query over likely rolls is asked again without them, and speaks up if its answer moves."""

from collections.abc import Callable

import numpy as np

from barb.contract.cards import Row
from barb.market import Market
from barb.market.timeframes import DAILY
from barb.notes import Note, counted, warning
from barb.query.meanings import ColumnUnit, statistic
from barb.query.outcome import QueryOutcome
from barb.tools.cards.tables import MAX_CARD_ROWS
from barb.tools.query.pictures import group_name
from barb.tools.query.statistic import as_number, statistic_of, style_of

MAX_ROWS_ASKED_TWICE = 1_000_000
_LARGE_MOVE = 0.25
_SLIGHT_GROUP = 0.1  # of the largest group's figure: a move under this can't be seen on the chart


def roll_notes(
    outcome: QueryOutcome, across_days: bool, ask: Callable[[Market], QueryOutcome]
) -> list[Note]:
    view = outcome.source.scope.view
    # As in last(close) - first(open), arithmetic on aggregates may reach across days by itself.
    joined = any(statistic(node) is None for node in outcome.figures.values())
    if not (view.likely_rolls and (across_days or joined or view.rows.size > DAILY)):
        return []
    jumps, them = ("the jumps", "them") if view.likely_rolls[1:] else ("the jump", "it")
    jumps += f" at {counted(len(view.likely_rolls), 'likely contract roll')}"
    advice = f"`barb data rolls {view.instrument.symbol} --accept` takes {them} out."
    if len(view.rows) > MAX_ROWS_ASKED_TWICE:
        return [Note(f"These prices include {jumps}; {advice}")]
    compare = _figures if outcome.figures else _listed
    change, large = compare(outcome, ask(view.market.without_likely_rolls() or view.market))
    if large:
        return [warning(f"Without {jumps}, {change}: {advice}")]
    return [Note(f"Without {jumps}, {change}.")] if change else []


def _figures(ours: QueryOutcome, theirs: QueryOutcome) -> tuple[str, bool]:
    """The change that matters most, in words, and whether it is large."""
    rows, others = _by_group(ours), _by_group(theirs)
    changes = []
    for name in ours.figures:
        if ours.meanings[name].unit is ColumnUnit.PRICE:  # closing a gap shifts every earlier price
            continue
        pairs = {
            key: (was, now)
            for key, row in rows.items()
            if (was := as_number(row[name])) is not None
            and (now := as_number(others.get(key, {}).get(name))) is not None
        }
        values = np.array(list(pairs.values()), dtype=np.float64)
        style = style_of(ours, name, values, len(ours.source) // max(1, len(rows)))
        if ours.single_row and np.diff(values).any():
            style = statistic_of(ours, name, ours.source.rows).style  # as the card writes it
        largest = np.abs(values).max(initial=0)
        for key, (was, now) in pairs.items():
            if style.write(was) != style.write(now):
                move = abs(now - was)
                large = move > _LARGE_MOVE * abs(was) and move > _SLIGHT_GROUP * largest
                changes.append((bool(large), move / largest, style, key, was, now))
    if not changes:
        return "", False
    large, _, style, key, was, now = max(changes, key=lambda change: change[:2])
    group = f" for {group_name(ours, rows[key])}" if ours.keys else ""
    return f"{style.meaning.label}{group} is {style.write(now)}, not {style.write(was)}", large


def _by_group(outcome: QueryOutcome) -> dict[tuple[object, ...], Row]:
    rows = outcome.table.records(outcome.table.names, slice(MAX_CARD_ROWS))
    return {tuple(row[key] for key in outcome.keys): row for row in rows}


def _listed(ours: QueryOutcome, theirs: QueryOutcome) -> tuple[str, bool]:
    if ours.table.scope.grouped or not len(ours.table):
        return "", False
    listed, others = (one.table.scope.bars.time[one.table.rows] for one in (ours, theirs))
    gone = int((~np.isin(listed, others)).sum())
    if not gone:
        return "", False
    change = f"{gone:,} of these {counted(len(listed), ours.noun)} would not be listed"
    return change, gone > _LARGE_MOVE * len(listed)
