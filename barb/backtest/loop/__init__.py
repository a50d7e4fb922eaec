"""The compiled loop that turns orders into fills. docs/fills.md lists its assumptions.

Prices here are signed, as tape.py says, so that one set of rules serves both directions. Time runs
in moments: 2 * bar is within that base bar, and 2 * bar + 1 is its close.
"""

from pathlib import Path

import numpy as np

from barb.backtest.loop import codes, postfix
from barb.backtest.loop.codes import NEVER
from barb.backtest.loop.desk import Desk, LoopState
from barb.backtest.loop.entering import enter, first_to_fill, next_fill
from barb.backtest.loop.extensions import inlined, pointer_to, prefetch
from barb.backtest.loop.holding import hold
from barb.backtest.loop.records import Book
from barb.backtest.loop.tape import AHEAD, Tape
from barb.compiling import compiled
from barb.errors import BarbError
from barb.ledger import fills
from barb.records import blank, grown, unset

MAX_TRADES = 1_200_000
NARROW = "Shorten the period, take a longer timeframe, or make the entry rarer."
_FIRST_ROOM = 75_000  # trades


def fill_orders(tape: Tape, book: Book, *, trace: bool = False) -> Desk:
    """Returns the desk as the last trade left it."""
    room, state = min(len(book.orders) + 1, _FIRST_ROOM, MAX_TRADES), blank(LoopState, 1)[0]
    state.day = state.entry_day = state.halted_day = state.closed_day = -NEVER
    state.flat_from = 2 * tape.first
    desk = Desk(
        tape,
        book,
        state,
        fills=unset(fills.Fill, 2 * room + book.most_fills),
        holdings=unset(fills.Holding, room),
        counts=np.zeros(codes.REFUSED_DAYS + codes.HALTED + 1, dtype=np.int64),
        refused_on=np.full(codes.HALTED + 1, NEVER),
        due=np.zeros(len(book.legs), dtype=np.int64),
        spent=np.full(len(book.legs), -1),
        against=np.zeros(2, dtype=np.int64),
        first_levels=np.empty(codes.PARTS + codes.MAX_PARTS),
        part_prices=np.zeros(codes.MAX_PARTS),
        part_sizes=np.zeros(codes.MAX_PARTS),
        stack=np.empty(postfix.MAX_OPS),
        traced=np.full((2, len(tape.open) if trace else 0), np.nan),
    )
    while not _start(desk):
        if state.trades >= MAX_TRADES:
            raise BarbError(f"A backtest may make {MAX_TRADES:,} trades. {NARROW}")
        more_fills = grown(desk.fills, book.most_fills * (MAX_TRADES + 2))
        desk = desk._replace(fills=more_fills, holdings=grown(desk.holdings, MAX_TRADES))
    return desk._replace(fills=desk.fills[: state.fills], holdings=desk.holdings[: state.trades])


@compiled(made_of=[*Path(__file__).parent.glob("*.py"), Path(fills.__file__)], _nrt=False)
def _start(desk: Desk) -> bool:
    return _work(pointer_to(desk))


@inlined
def _work(desk: Desk) -> bool:
    """Returns False when it needs more room, and goes on from there when called again."""
    tape, book, state, orders = desk.tape, desk.book, desk.state, desk.book.orders
    while state.first < len(orders) and not state.ruined:
        while state.end < len(orders) and orders[state.end].row == orders[state.first].row:
            state.end += 1
        _expect_orders(desk, state.end)
        now = NEVER
        for place in range(state.first, state.end):
            leg = orders[place].leg
            earliest = state.flat_from + (book.legs[leg].sign == state.turned_from)
            desk.due[leg] = next_fill(desk, orders[place], earliest)
            now = min(now, desk.due[leg])
        if now == NEVER:
            _drop_signals_of_a_trade(desk)
            state.first = state.end
            continue

        if state.fills + book.most_fills > len(desk.fills) or state.trades == len(desk.holdings):
            return False
        place, guessed = first_to_fill(desk, state.first, state.end, now)
        refusal, day = enter(desk, place, now // 2), tape.day[now // 2]
        if refusal != codes.HALTED:
            desk.spent[orders[place].leg] = orders[place].signal_row
        if refusal == codes.NONE:
            desk.counts[codes.BOTH_ENTRIES] += guessed
            state.flat_from = hold(desk, now)
        else:
            desk.counts[refusal] += 1
            desk.counts[codes.REFUSED_DAYS + refusal] += desk.refused_on[refusal] != day
            desk.refused_on[refusal] = day
    return True


@inlined
def _drop_signals_of_a_trade(desk: Desk) -> None:
    """An order that was made during a trade doesn't outlast its first bar, unless to reverse it."""
    book, state, row = desk.book, desk.state, desk.book.orders[desk.state.first].row
    if not book.lasting or state.trades == 0 or state.flat_from <= 2 * desk.tape.starts[row]:
        return
    trade = book.orders[desk.holdings[state.trades - 1].order]
    for place in range(state.first, state.end):
        order = book.orders[place]
        reverses = book.reverse and book.legs[order.leg].sign != book.legs[trade.leg].sign
        is_new = row == order.signal_row + book.legs[order.leg].waits
        if is_new and trade.row < row and not reverses:
            desk.spent[order.leg] = order.signal_row


@inlined
def _expect_orders(desk: Desk, place: int) -> None:
    """Without these hints, the loop spends nearly half its time waiting for memory."""
    tape, orders = desk.tape, desk.book.orders
    if place + 4 < len(orders):
        prefetch(tape.starts, orders[place + 4].row)
        prefetch(tape.ends, orders[place + 4].row)
        prefetch(desk.book.levels, (place + 4) * desk.book.levels.shape[1])
        first = tape.starts[orders[place + 1].row]
        for bar in range(first, first + AHEAD, 8):
            tape.expect(bar)
