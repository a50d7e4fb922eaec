"""The compiled loop that turns orders into fills. docs/fills.md lists its assumptions.

Prices here are signed, as records.py says, so that one set of rules serves both directions. Time
runs in moments: 2 * bar is within that base bar, and 2 * bar + 1 is its close.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from barb.backtest.loop import postfix
from barb.backtest.loop.codes import (
    BOTH_ENTRIES,
    HALTED,
    MAX_PARTS,
    NEVER,
    NONE,
    PART_SLOT,
    REFUSED_DAYS,
)
from barb.backtest.loop.desk import AHEAD, Desk, expect_bar
from barb.backtest.loop.entering import enter, first_to_fill, next_fill
from barb.backtest.loop.extensions import inlined, pointer_to, prefetch
from barb.backtest.loop.holding import hold
from barb.backtest.loop.records import Book, LoopState, Order, Tape
from barb.compiling import compiled
from barb.errors import BarbError
from barb.ledger import fills
from barb.ledger.fills import Fill, Holding
from barb.market.bars import Floats, Ints
from barb.records import Records, blank, grown, unset

MAX_TRADES = 1_200_000
NARROW = "Shorten the period, take a longer timeframe, or make the entry rarer."
_FIRST_ROOM = 75_000  # trades


class Filled(NamedTuple):
    fills: Records[Fill]
    holdings: Records[Holding]
    counts: Ints  # of what the notes report, indexed by WRONG_SIDE and the like
    state: LoopState
    levels: Floats  # if traced, the stop and the target after each base bar; NaN where they stayed
    desk: Desk  # as the last trade left it


def fill_orders(tape: Tape, book: Book, *, trace: bool = False) -> Filled:
    room = min(len(book.orders) + 1, _FIRST_ROOM, MAX_TRADES)
    desk = Desk(
        blank(LoopState, 1),
        unset(Fill, 2 * room + book.most_fills),
        unset(Holding, room),
        np.zeros(REFUSED_DAYS + HALTED + 1, dtype=np.int64),
        refused_on=np.full(HALTED + 1, NEVER),
        due=np.zeros(len(book.legs), dtype=np.int64),
        part_prices=np.zeros(MAX_PARTS),
        part_sizes=np.zeros(MAX_PARTS),
        spent=np.full(len(book.legs), -1),
        against=np.zeros(2, dtype=np.int64),
        first_levels=np.empty(PART_SLOT + MAX_PARTS),
        stack=np.empty(postfix.MAX_OPS),
        levels=np.full((2, len(tape.open) if trace else 0), np.nan),
    )
    state = desk.states[0]
    state.day = state.entry_day = state.halted_day = state.closed_day = -NEVER
    state.flat_from = 2 * tape.first
    while not _start(tape, book, desk):
        if state.trades >= MAX_TRADES:
            raise BarbError(f"A backtest may make {MAX_TRADES:,} trades. {NARROW}")
        desk = desk._replace(
            fills=grown(desk.fills, book.most_fills * (MAX_TRADES + 2)),
            holdings=grown(desk.holdings, MAX_TRADES),
        )
    made = desk.fills[: state.fills], desk.holdings[: state.trades]
    return Filled(*made, desk.counts, state, desk.levels, desk)


@compiled(made_of=[*Path(__file__).parent.glob("*.py"), Path(fills.__file__)], _nrt=False)
def _start(tape: Tape, book: Book, desk: Desk) -> bool:
    return _work(pointer_to(tape), pointer_to(book), pointer_to(desk))


@inlined
def _work(tape: Tape, book: Book, desk: Desk) -> bool:
    """Returns False when it needs more room, and goes on from there when called again."""
    state, orders = desk.states[0], book.orders
    while state.first < len(orders) and not state.ruined:
        while state.end < len(orders) and orders[state.end].row == orders[state.first].row:
            state.end += 1
        _expect_orders(tape, orders, state.end)
        now = NEVER
        for place in range(state.first, state.end):
            leg = orders[place].leg
            earliest = state.flat_from + (book.legs[leg].sign == state.turned_from)
            desk.due[leg] = next_fill(tape, book, desk, place, earliest)
            now = min(now, desk.due[leg])
        if now == NEVER:
            _drop_signals_of_a_trade(tape, book, desk)
            state.first = state.end
            continue

        if state.fills + book.most_fills > len(desk.fills) or state.trades == len(desk.holdings):
            return False
        place, guessed = first_to_fill(tape, book, desk.due, state.first, state.end, now)
        leg, refusal = orders[place].leg, enter(tape, book, desk, place, now // 2)
        if refusal != NONE:
            desk.counts[refusal] += 1
            desk.counts[REFUSED_DAYS + refusal] += desk.refused_on[refusal] != tape.day[now // 2]
            desk.refused_on[refusal] = tape.day[now // 2]
            desk.spent[leg] = desk.spent[leg] if refusal == HALTED else orders[place].signal_row
            continue
        desk.counts[BOTH_ENTRIES] += guessed
        desk.spent[leg] = orders[place].signal_row
        state.flat_from = hold(tape, book, desk, now)
    return True


@inlined
def _drop_signals_of_a_trade(tape: Tape, book: Book, desk: Desk) -> None:
    """An order that was made during a trade doesn't outlast its first bar, unless to reverse it."""
    state, row = desk.states[0], book.orders[desk.states[0].first].row
    if not book.lasting or state.trades == 0 or state.flat_from <= 2 * tape.starts[row]:
        return
    trade = book.orders[desk.holdings[state.trades - 1].order]
    for place in range(state.first, state.end):
        order = book.orders[place]
        reverses = book.reverse and book.legs[order.leg].sign != book.legs[trade.leg].sign
        is_new = row == order.signal_row + book.legs[order.leg].waits
        if is_new and trade.row < row and not reverses:
            desk.spent[order.leg] = order.signal_row


@inlined
def _expect_orders(tape: Tape, orders: Records[Order], place: int) -> None:
    """Without these hints, the loop spends nearly half its time waiting for memory."""
    if place + 4 < len(orders):
        prefetch(tape.starts, orders[place + 4].row)
        prefetch(tape.ends, orders[place + 4].row)
        first = tape.starts[orders[place + 1].row]
        for bar in range(first, first + AHEAD, 8):
            expect_bar(tape, bar)
