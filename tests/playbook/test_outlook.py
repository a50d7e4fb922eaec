"""A state given at the last bar is what the backtest then does when more bars arrive."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from barb.backtest.loop.codes import WRONG_SIDE
from barb.ledger.fills import CLOSE
from barb.ledger.trades import trades_of
from barb.tools import ToolContext
from barb.tools.strategies import BacktestRequest, backtest
from tests.backtest.test_properties import INDEX, parts, seeds, strategy
from tests.bars import candles, jumpy_walk, market_of

AT_THE_OPEN = [
    "prev(green)",
    "prev(green) and gap > 0",
    "prev(red) or open > prev(high)",
    "dayofweek() == 3",
    "time() >= '10:00'",
    "streak(gap > 0) >= 1",
    "on('daily', green)",
    "open > during('overnight', mean(close))",
    "during('09:30-10:30', last(close) - first(open), 1) > 0",
    "up",
]


@st.composite
def any_strategy(draw):
    one = draw(strategy())
    for field in ("entry", "exit_when"):
        if field in one and draw(st.booleans()):
            one[field] = draw(st.sampled_from(AT_THE_OPEN))
    return one | draw(st.fixed_dictionaries({}, optional={"scale_out": parts}))


requests = st.fixed_dictionaries(
    {
        "strategy": st.lists(any_strategy(), min_size=1, max_size=2),
        "timeframe": st.sampled_from(["30m", "2h", "daily", "daily", "weekly"]),
        "session": st.sampled_from(["RTH", "ETH"]),
        "orders_work": st.sampled_from(["session", "all"]),
        "map": st.just({"up": "prev(close) > prev(close, 2)"}),
    }
)
ends_of_days = [46 * day - early for day in range(4, 12) for early in (0, 2)]
cuts = st.sampled_from(ends_of_days) | st.integers(46 * 4, 46 * 11)


def run(bars, request):
    return backtest(BacktestRequest.parse(request), ToolContext(market_of(bars, tick=0.25)))


def fill_price(signal, bar):
    """Where the order fills on this bar, if it does."""
    if signal.order == "market":
        return bar.open
    if (signal.order == "stop") == (signal.direction == "long"):
        return max(bar.open, signal.price) if bar.high >= signal.price else None
    return min(bar.open, signal.price) if bar.low <= signal.price else None


def check_the_open_trade(said, trade, bar, time):
    assert (trade.direction, trade.entry_price) == (said.direction, said.entry_price)
    exits = [e for e in trade.exits if e.time == time]
    reasons, sign = {e.reason for e in exits}, 1 if said.direction == "long" else -1
    worst, best = sorted([sign * bar.low, sign * bar.high])
    if said.leaves_at_next_open:
        assert trade.exit_time == time
        assert "expression" in reasons or said.stop or said.target or said.part_targets
        return
    stopped = said.stop is not None and worst <= sign * said.stop
    targets = [p for p in [said.target, *said.part_targets] if p is not None]
    reached = [p for p in targets if best >= sign * p]
    assert bool(reasons & {"stop", "trailing_stop", "breakeven"}) <= stopped
    assert ("target" in reasons) <= bool(reached)
    assert bool(exits) >= (stopped or bool(reached))


@settings(max_examples=8 * settings().max_examples)
@given(requests.filter(lambda r: r["timeframe"] != "weekly" or "during" not in str(r)), seeds, cuts)
def test_the_state_is_what_the_backtest_then_does(request, seed, cut):
    bars = jumpy_walk(INDEX, seed)
    before, after = run(bars.iloc[:cut], request), run(bars, request)
    state, trades = before.outlook(), trades_of(after.ledger)
    last, session = pd.Timestamp(state.as_of), after.view.base.stamps()
    time = session[session > last][0]
    [position] = after.ledger.positions
    working = position.prices.bars.stamps()
    held = [t for t in trades if t.entry_time <= last < t.exit_time]
    at_close = [s.direction for s in state.signals if s.enters == "close"]

    if said := state.open_trade:
        event(f"in a trade, leaving {said.leaves_at_next_open}")
        [trade] = held
        first = time if said.leaves_at_next_open else working[working > last][0]
        if trade.exit_time < first:
            return  # an overnight stop came before the open
        check_the_open_trade(said, trade, bars.loc[first], first)
        own = after._run.leg_of(trades.index(trade)).strategy
        if trade.exit_reason == "expression" and own.exit_at == "open":
            assert trade.exit_time > time or said.leaves_at_next_open is not False
        if trade.exit_reason == "timeout" and own.flat_at is None:
            rows = after.view.rows.stamps()
            unfinished = before.view.unfinished
            assert ((rows > last) & (rows <= trade.exit_time)).sum() + unfinished == said.bars_left
        if not said.leaves_at_next_open or trade.exit_reason != "expression":
            return
    elif held:
        event("entered at the close")
        assert held[0].entry_time == last
        assert held[0].direction in at_close
        return

    phases = position.fills["phase"][position.entries]
    slips = position.fills["slippage"][position.entries]
    entered = [
        (t.direction, pytest.approx(t.entry_price - (1 if t.direction == "long" else -1) * slip))
        for t, phase, slip in zip(trades, phases, slips, strict=True)
        if t.entry_time == time and phase != CLOSE
    ]
    sure = [s for s in state.signals if s.enters == "next_open"]
    fillable = [(s.direction, p) for s in sure if (p := fill_price(s, bars.loc[time])) is not None]
    maybe = [s.direction for s in state.signals if s.enters == "if_open"]
    event(f"sure {sorted({s.order for s in sure})}, maybe {bool(maybe)}, entered {bool(entered)}")
    if entered:
        assert entered[0] in fillable or entered[0][0] in maybe
    elif fillable or at_close:  # it is refused where its stop or target is already passed
        assert after._run.filled.counts[WRONG_SIDE] > before._run.filled.counts[WRONG_SIDE]
    day = str(np.datetime64(int(after.view.base.day[session.get_loc(time)]), "D"))
    assert {s.day for s in sure} <= {day, None}


def state_of(strategy, text="100/104/99/103 103/106/102/105", **request):
    return run(candles(text), {"strategy": {"direction": "long", **strategy}, **request}).outlook()


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({"entry": "close > 104"}, ("next_open", "market", None)),
        ({"entry": "prev(close) > 104"}, ("next_open", "market", None)),
        ({"entry": "dayofweek() == 2"}, ("next_open", "market", None)),
        ({"entry": "dayofweek() == 3"}, None),
        ({"entry": "gap > 50"}, ("if_open", "market", None)),
        ({"entry": "gap > 50 and prev(red)"}, None),
        ({"entry": "gap > 50 or prev(close) > 104"}, ("next_open", "market", None)),
        ({"entry": "true", "entry_stop": "prev(high) + 9.1"}, ("next_open", "stop", 115.25)),
        ({"entry": "close > 104", "entry_limit": "low - 0.1"}, ("next_open", "limit", 101.75)),
        ({"entry": "true", "entry_limit": 50}, ("next_open", "limit", 50)),
        ({"entry": "true", "entry_limit": "open - 20"}, ("if_open", "limit", None)),
        ({"entry": "prev(close) > 104", "stop_loss": "atr(14)"}, None),
    ],
)
def test_the_next_open_decides_only_what_reads_it(strategy, expected):
    signals = state_of(strategy).signals
    assert [(s.enters, s.order, s.price) for s in signals] == ([expected] if expected else [])
    assert {s.day for s in signals} <= {"2024-01-03"}


@pytest.mark.parametrize(
    ("exit_when", "leaves"),
    [("dayofweek() == 2", True), ("dayofweek() == 4", False), ("gap > 1", None), ("green", True)],
)
def test_an_exit_may_wait_for_the_open_too(exit_when, leaves):
    strategy = {"entry": "dayofweek() == 1", "exit_when": exit_when}
    assert state_of(strategy).open_trade.leaves_at_next_open is leaves
