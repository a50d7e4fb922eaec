"""A backtest's request in plain sentences."""

import pytest

from barb.expressions.english import English
from barb.expressions.functions import FUNCTIONS
from barb.tools import run_tool
from barb.tools.base import ToolContext
from tests.bars import futures_hours, jumpy_walk, market_of

MARKET = market_of(jumpy_walk(futures_hours(5), seed=1), tick=0.25, point_value=20)
WORDS = {
    "close > sma(close, 200)": "the close is above the 200-day average",
    "rsi(high) <= 10.5": "the 14-day RSI of the high is at most 10.5",
    "5000 < volume": "the volume is above 5,000",
    "open - (high - low) / 2": "the open - (the high - the low) / 2",
    "open - (high - low)": "the open - (the high - the low)",
    "open - high * 2 - 1": "the open - the high × 2 - 1",
    "2 ** (1 + 2)": "2 to the power (1 + 2)",
    "red and (open > 1 or open < 0)": (
        "the day closes below its open, and (the open is above 1, or the open is below 0)"
    ),
    "not (my_setup or doji) and my_setup": (
        '(it is not so that ("my setup" holds, or the body is at most 0.1 of the range)), '
        'and "my setup" holds'
    ),
    "dayofweek() not in [0, 'Fri']": "the weekday is not Monday or Fri",
    "'10:00' <= time": "the opening time is at or after 10:00",
    "my_setup < '10:00'": '"my setup" is before 10:00',
    "count(my_setup)": 'the number of days on which "my setup" holds',
    "if(my_setup, 1, if(my_setup, 2, 3))": (
        '(1 if "my setup" holds, 2 if "my setup" holds, else 3)'
    ),
    "year() == 2024": "the year is 2024",
    "prev(close)": "the previous day's close",
    "prev(low + 1, n=2)": "(the low + 1) as of 2 days earlier",
    "rolling_max(high, 20)": "the highest high of the last 20 days",
    "during('09:30-10:00', max(high))": "the 09:30-10:00 high",
    "during('RTH', sum(volume), 2)": "the total volume during RTH of 2 days earlier",
    "so_far('week', min(low))": "the week's low so far",
    "on('weekly', high)": "the last finished week's high",
    "on('1h', vwap, session='all')": "the VWAP as last known on 1h bars (session all)",
    "of('VIX', close) > 20": "VIX's close is above 20",
    "event(['CPI', 'NFP'])": "the day has CPI or NFP",
}


@pytest.mark.parametrize("text", WORDS)
def test_an_expression_in_english(text):
    assert English("day", ["my_setup"])(text) == WORDS[text]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_phrase_tells_every_argument_that_matters(name):
    numbers = [str(71 + n) for n, p in enumerate(FUNCTIONS[name].parameters) if not p.repeats]
    words = English("day")(f"{name}({', '.join(numbers)})")
    assert all(number in words for number in numbers)


def card_of(strategy, **rest):
    return run_tool("run_backtest", {"strategy": strategy, **rest}, ToolContext(MARKET)).card


def test_a_strategy_is_told_from_its_entry_to_its_costs():
    strategy = {
        "entry": "dip",
        "direction": "short",
        "stop_loss": "2%",
        "stop_price": "high + 1",
        "trailing_stop": "2 * atr(3)",
        "breakeven_after": 5,
        "scale_out": [{"percent": 50, "take_profit": "1r"}],
        "exit_target": "close > open",
        "exit_bars": 3,
        "risk_per_trade": "1%",
        "slippage": 1,
        "commission": 4.5,
    }
    card = card_of(strategy, map={"dip": "close < open"}, capital=50_000, daily_loss_limit=900)
    assert card.rules == [
        'It sells short at the next open after a day on which "dip" holds.',
        "The stop is 2% above the entry or at the high + 1, whichever is nearer.",
        "A stop trails (2 × the 3-day ATR) above the best price so far, "
        "a distance fixed at the entry.",
        "Once the trade is 5 points ahead, the stop moves to the entry price.",
        "50% of the position leaves 1R below the entry.",
        "Each level is fixed from what is known at the signal day's close.",
        "It leaves at the next open after a day on which the close is above the open.",
        "It leaves by the close of day 3, where day 1 is the day of the entry.",
        "Each trade is sized so that its first stop risks 1% of the account, with 1 point of "
        "slippage on each market or stop fill and a commission of $4.50 a contract, round trip.",
        "1R is the distance from the entry to the first stop.",
        "The account starts with $50,000.",
        "Once a day has lost $900, it leaves and stops for that day.",
        "Stops and targets also work outside the session.",
        '"dip" means: the close is below the open.',
    ]


def test_a_strategy_without_conditions():
    card = card_of({"entry": "true", "direction": "long", "entry_at": "close", "exit_when": "true"})
    assert card.subject == "Long on any bar"
    assert card.rules[:3] == [
        "It buys at the close of any day.",
        "It enters with no stop.",
        "It leaves at the first open after the entry.",
    ]


def test_several_strategies_tell_what_they_share_once():
    shared = {"entry": "true", "flat_at": "15:00", "max_trades_per_day": 2}
    both = [
        shared | {"direction": "long", "entry_stop": "prev(high)"},
        shared | {"direction": "short", "entry_limit": "open + 2", "take_profit": 3},
    ]
    card = card_of(both, timeframe="30m", group_by=["dayofweek()", "direction"])
    assert card.rules == [
        "Long: A buy stop order rests at the previous bar's high, during any bar.",
        "Short: A sell limit order rests at the open + 2, during any bar. "
        "The target is 3 points below the entry.",
        "It takes at most 2 trades a day, all strategies together.",
        "It enters with no stop.",
        "Each level is fixed from what is known at the signal bar's open.",
        "It is flat by 15:00.",
        "It trades 1 TEST contract, with no slippage and no commission.",
        "Signals are read on 30m bars of the RTH session.",
        "Stops and targets also work outside the session.",
    ]
    assert card.blocks[4].title == "By weekday and side"
    assert card.subject == "Long and short on a break of prev(high) / a touch of open + 2"
