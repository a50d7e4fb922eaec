import pandas as pd
import pytest

from barb.backend.candles import MAX_MARGIN, candles
from barb.contract.backend import BarsRequest
from barb.errors import BarbError
from barb.market import Instrument, Market


def chart(market, first="2024-03-13", last=None, **options):
    request = BarsRequest(symbol="", first_day=first, last_day=last or first, **options)
    return candles(market, request)


def flat(index, volume=1.0):
    bars = pd.DataFrame(dict.fromkeys(["open", "high", "low", "close"], 5.0), index)
    return Market.from_frame(bars.assign(volume=volume), Instrument("X")).histories[0]


def test_a_day_is_its_sessions_base_bars(demo):
    day = chart(demo)
    assert (day.timeframe, day.session, day.tick, len(day.candles)) == ("1m", "RTH", 0.25, 390)
    assert day.candles[0].time == "2024-03-13T09:30:00-04:00"
    assert (day.timeframes[:2], day.timeframes[-1]) == (["1m", "5m"], "yearly")


def test_an_evening_belongs_to_the_next_trading_day(demo):
    first = chart(demo, "2024-03-11", session="ETH").candles[0]
    assert (first.time, first.day) == ("2024-03-10T18:00:00-04:00", "2024-03-11")


def test_longer_bars_agree_with_pandas_and_the_margin_adds_to_both_ends(demo):
    minutes = demo.histories[0].bars.to_frame().loc["2024-03-13"].between_time("09:30", "15:59")
    found = chart(demo, timeframe="daily", margin=2).candles
    assert [candle.time for candle in found] == [f"2024-03-{day}" for day in range(11, 16)]
    assert (found[2].open, found[2].high, found[2].low, found[2].close) == (
        minutes.open.iloc[0],
        minutes.high.max(),
        minutes.low.min(),
        minutes.close.iloc[-1],
    )


def test_the_week_that_holds_a_day_is_found(demo):
    assert [candle.time for candle in chart(demo, timeframe="weekly").candles] == ["2024-03-11"]


def test_the_margin_is_capped_and_stops_where_the_data_does(demo):
    assert len(chart(demo, "2022-01-03", margin=10**9).candles) == 390 + MAX_MARGIN


def test_a_cards_period_chooses_the_bars_that_the_card_used():
    days = flat(pd.bdate_range("2023-01-02", "2024-03-13"), volume=float("nan"))
    minutes = flat(pd.date_range("2024-03-13 10:00", periods=30, freq="3min"))
    market = Market(Instrument("X"), [days, minutes])

    assert chart(market).timeframes[:3] == ["3m", "15m", "30m"]
    assert len(chart(market, timeframe="3m").candles) == 30
    assert chart(market, "2023-06-01").timeframe == "daily"
    (candle,) = chart(market, period="2023:").candles
    assert (candle.time, candle.volume) == ("2024-03-13", None)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"first": "2024-03-16"}, "No bars"),
        ({"first": "2024-03-16", "period": "2024"}, "No bars"),
        ({"first": "yesterday"}, "not a date"),
        ({"last": "2024-03-12"}, "is after"),
        ({"last": "2024-12-31"}, "at most 20,000"),
        ({"timeframe": "7x"}, "Unknown timeframe"),
    ],
)
def test_bad_requests_name_their_cause(demo, request_, words):
    with pytest.raises(BarbError, match=words):
        chart(demo, **request_)
