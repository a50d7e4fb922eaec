"""A state given at the last bar is what the backtest then does when more bars arrive."""

# A case reads best on one line.
# ruff: noqa: E501

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from barb.backtest.loop.codes import WRONG_SIDE
from barb.backtest.state import Signal
from barb.ledger.fills import CLOSE
from barb.ledger.trades import trades_of
from barb.tools import ToolContext
from barb.tools.playbook.now import State
from barb.tools.strategies import BacktestRequest, backtest
from tests.backtest.test_properties import INDEX, ON_TRADE, parts, seeds, steps, strategy, two_sided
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
BY_THE_OPEN = ["follow(prev(low)) - 1", "follow(open) - 3", "entry_price + 2 * bars_held - 7"]


@st.composite
def any_strategy(draw):
    one = draw(strategy())
    for field in ("entry", "exit_when"):
        if field in one and draw(st.booleans()):
            one[field] = draw(st.sampled_from(AT_THE_OPEN))
    for field in ("stop_price", "exit_target"):
        if field in one and draw(st.booleans()):
            one[field] = draw(st.sampled_from(BY_THE_OPEN))
    if draw(st.booleans()):
        one["add"] = [draw(steps) | {"times": 20}]
    more = {"scale_out": parts, "exit_when": st.sampled_from(list(ON_TRADE))}
    return draw(st.fixed_dictionaries({}, optional=more)) | one


requests = st.fixed_dictionaries(
    {
        "strategy": st.lists(any_strategy(), min_size=1, max_size=2),
        "timeframe": st.sampled_from(["30m", "2h", "daily", "daily", "weekly"]),
        "session": st.sampled_from(["RTH", "ETH"]),
        "orders_work": st.sampled_from(["session", "all"]),
        "map": st.just({"up": "prev(close) > prev(close, 2)"}),
        "reverse": st.booleans(),
    }
).map(lambda request: request | {"reverse": request["reverse"] and two_sided(request["strategy"])})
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


def check_the_adds(said, position, number, last, time, bar):
    fills = position.fills[position.entries[number] : position.exits[number] + 1]
    times, sign = position.prices.bars.stamps()[fills["bar"]], position.sign[number]
    bought = sign * fills["quantity"] > 0
    so_far = fills[bought & (times <= last)]
    assert said.quantity == pytest.approx(sign * fills["quantity"][times <= last].sum())
    if len(so_far) == (times <= last).sum():
        average = np.average(so_far["price"], weights=abs(so_far["quantity"]))
        assert said.entry_price == pytest.approx(average, abs=0.01)
    added = fills[bought & (times == time) & (fills["phase"] != CLOSE)]
    event(f"adds {said.adds}, by {said.add_order}, added {len(added) > 0}")
    if said.levels_wait or times[-1] <= time:
        return
    if said.add_price is None:
        assert said.adds == "if_open" or (said.adds == "next_open") == (len(added) > 0)
    else:
        price = fill_price(Signal(said.direction, "", "", said.add_order, said.add_price), bar)
        paid = added["price"] - sign * added["slippage"] / abs(added["quantity"])
        assert list(paid[:1]) == ([] if price is None else [pytest.approx(price)])


def check_a_reversal(state, after, last, time):
    """Returns whether the trade was reversed at the last close or in the next bar."""
    [position], trades = after.ledger.positions, trades_of(after.ledger)
    own = pd.Timestamp(state.open_trade.entry_time), state.open_trade.direction
    number = [(t.entry_time, t.direction) if t.exit_time >= last else None for t in trades].index(
        own
    )
    trade, at_close = trades[number], position.fills["phase"][position.exits[number]] == CLOSE
    turned = trade.exit_reason == "reverse" and trade.exit_time == (last if at_close else time)
    said = [signal for signal in state.signals if signal.direction != trade.direction]
    sure = {signal.enters for signal in said if signal.reverses and signal.order == "market"}
    event(f"reverses {sorted(sure)}, reversed {turned}")
    assert ("close" in sure) == (turned and at_close)
    assert "next_open" not in sure or trade.exit_time <= time
    assert said or not turned
    return turned


def check_the_open_trade(said, trade, bar, time):
    assert trade.direction == said.direction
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


@settings(max_examples=2 * settings().max_examples)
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
        if check_a_reversal(state, after, last, time):
            return
        [trade] = held
        check_the_adds(said, position, trades.index(trade), last, time, bars.loc[time])
        first = time if said.leaves_at_next_open else working[working > last][0]
        if trade.exit_time < first:
            return  # an overnight stop came before the open
        if not (said.levels_wait and first == time):
            check_the_open_trade(said, trade, bars.loc[first], first)
        own = after.spec.strategies[after._run.orders[trades.index(trade)].leg]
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

    entered = [
        (t.direction, pytest.approx(first["price"] - first["slippage"] / first["quantity"]))
        for t, first in zip(trades, position.fills[position.entries], strict=True)
        if t.entry_time == time and first["phase"] != CLOSE
    ]
    sure = [s for s in state.signals if s.enters == "next_open"]
    fillable = [(s.direction, p) for s in sure if (p := fill_price(s, bars.loc[time])) is not None]
    maybe = [s.direction for s in state.signals if s.enters == "if_open"]
    event(f"sure {sorted({s.order for s in sure})}, maybe {bool(maybe)}, entered {bool(entered)}")
    if entered:
        assert entered[0] in fillable or entered[0][0] in maybe
    elif fillable or at_close:  # it is refused where its stop or target is already passed
        assert after._run.desk.counts[WRONG_SIDE] > before._run.desk.counts[WRONG_SIDE]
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


HELD = {"entry": "dayofweek() == 0", "direction": "long"}
SHORT = {"entry": "close > 104", "direction": "short"}


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (HELD | {"stop_price": "follow(open) - 9"}, "stop 94, no target. The next open may move those levels."),
        (HELD | {"exit_target": "entry_price + 10 * bars_held"}, "no stop, target 130."),
        (HELD | {"exit_when": "close > at_entry(open) + 4"}, "It leaves at the next open."),
        (HELD | {"add": [{"when": "close > 104"}]}, "It adds at the next open."),
        (HELD | {"add": [{"when": "open > entry_price + 4"}]}, "The next open decides whether it adds."),
        (HELD | {"add": [{"entry_limit": "last_fill - 5"}]}, "It would add by a buy limit at 95."),
        (HELD | {"stop_price": 96, "add": [{"entry_limit": 95}]}, "stop 96, no target."),
        (
            HELD | {"entry_at": "close", "stop_price": "entry_price - 9", "add": [{"when": "green"}]},
            "Long from 104 since 2024-01-01: stop 95, no target. That counts an add at the last "
            "close, which makes its size 2.",
        ),
        ([HELD, SHORT], "It reverses to short at the next open (Wed 2024-01-03)."),
        ([HELD, SHORT | {"entry_stop": "low"}], "at 102 will rest from the next open (Wed 2024-01-03), and would reverse it to short."),
    ],
)  # fmt: skip
def test_the_state_tells_of_levels_that_move_adds_and_reversals(strategy, words):
    request = {"strategy": strategy, "reverse": isinstance(strategy, list)}
    state = run(candles("100/104/99/103 103/106/102/105"), request).outlook()
    assert State.of(state).words.endswith(words)


def test_nothing_enters_at_a_close_through_which_a_trade_is_held():
    strategy = {"entry": "true", "entry_at": "close", "exit_when": "close > 104"}
    state = state_of(strategy)
    assert (state.open_trade.leaves_at_next_open, state.signals) == (True, [])


def test_no_order_rests_once_the_account_is_wiped_out():
    strategies = [
        HELD | {"contracts": 50, "stop_loss": 25},
        HELD | {"entry_limit": 60, "good_for": 9},
    ]
    rich, ruined = (
        run(candles("100 100/100/70/70"), {"strategy": strategies, "capital": capital})
        for capital in (10_000, 1_000)
    )
    assert [signal.price for signal in rich.end_state().signals] == [60]
    assert ruined.end_state().signals == []


def test_a_stop_that_is_known_at_the_open_is_tomorrows():
    bars = "100/104/99/103 103/106/102/105 105/108/104/107"
    strategy = {"entry": "dayofweek() == 1", "stop_price": "follow(prev(low))"}
    trade = state_of(strategy, bars).open_trade
    assert (trade.stop, trade.levels_wait) == (104, False)


def test_an_average_price_is_given_to_seven_digits():
    strategy = HELD | {"add": [{"when": "dayofweek() == 1", "contracts": 2}]}
    assert state_of(strategy, "100 101").open_trade.entry_price == 100.6667
