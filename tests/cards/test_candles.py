from datetime import date

import pandas as pd
import pytest

from barb.contract.backend import Candle
from barb_tui.screens.candles import REVISED, DayScreen
from barb_tui.screens.trade_or_day import ChartSubject
from tests.cards import samples
from tests.cards.stage import press, settle, staged


def _candles(*times_and_days):
    return [Candle(time=t, day=d, open=1, high=1, low=1, close=1) for t, d in times_and_days]


OVERNIGHT = _candles(
    ("2024-03-08T14:00:00-05:00", "2024-03-08"),
    ("2024-03-10T18:00:00-04:00", "2024-03-11"),
    ("2024-03-10T22:00:00-04:00", "2024-03-11"),
    ("2024-03-11T02:00:00-04:00", "2024-03-11"),
    ("2024-03-11T18:00:00-04:00", "2024-03-12"),
)
WEEKS = _candles(*((day, day) for day in ("2024-03-04", "2024-03-11", "2024-03-18")))


@pytest.mark.parametrize(("candles", "span"), [(OVERNIGHT, range(1, 3)), (WEEKS, range(1, 2))])
def test_a_trade_is_found_among_candles_of_any_size(candles, span):
    times = {"entry_time": "2024-03-10T18:00:00-04:00", "exit_time": "2024-03-11T01:59:00-04:00"}
    days = {"entry_date": "2024-03-11", "exit_date": "2024-03-11"}
    assert ChartSubject.of_trade(samples.trades()[0] | times | days).span(candles) == span


def test_a_query_rows_time_is_found_across_midnight():
    subject = ChartSubject.of_day({"date": "2024-03-11", "time": "01:15"})
    assert (subject.span(OVERNIGHT), subject.focus(OVERNIGHT)) == (range(1, 4), 2)


def _line_with(app, text):
    return next(line for line in app.text.splitlines() if text in line)


async def test_a_trade_is_charted_zoomed_and_stepped_through():
    first, second = samples.trades()[:2]
    async with staged(samples.backtest()) as (app, pilot):
        await press(pilot, "t", "enter")
        assert "Trade 1 of 43" in app.text
        assert first["exit_reason"] == "stop"
        assert "►" in _line_with(app, f"{first['entry_price']:,.2f} entry")
        assert "◄" in _line_with(app, f"{first['stop']:,.2f} stop")
        assert f"{first['target']:,.2f} target" in app.text
        assert app.screen.bars.timeframe == "5m"  # 09:30 to 13:52 is 53 of them
        assert app.bar_requests[-1].period == "2024"

        await press(pilot, "z")
        assert app.screen.bars.timeframe == "daily"
        await press(pilot, "z", "end")
        assert f"{first['exit_time'][:16].replace('T', ' ')}  O " in app.text
        await press(pilot, ["left", "left", "left"], "minus")
        assert f"{first['exit_date']} 13:45  O " in app.text  # it holds 13:49
        await press(pilot, "down")
        assert app.screen.bars.timeframe == "5m"
        assert f"{second['entry_price']:,.2f} entry" in app.text
        assert REVISED not in app.text

        await press(pilot, "escape")
        assert app.focused.cursor == 1


async def test_changed_bars_are_warned_of_and_a_far_target_is_named_at_the_edge():
    card = samples.backtest()
    card["blocks"][3] = samples.table([samples.trades()[0] | {"target": 9000.0}])
    async with staged(card, size=(100, 24)) as (app, pilot):
        app.revision = "r2"
        await press(pilot, "t", "enter")
        assert REVISED in app.text
        assert "↓  9,000.00 target" in app.text


async def test_long_prices_are_shown_whole_at_60_columns():
    trade = samples.trades()[0] | {"entry_price": 17020.123456}
    card = samples.backtest() | {"blocks": [samples.table([trade])]}
    async with staged(card, size=(60, 24)) as (app, pilot):
        await press(pilot, "t", "enter")
        assert "17,020.123456 entry" in app.text
        assert f"{trade['target']:,.2f} target" in app.text
        assert f"C {app.screen.chart.candles[app.screen.chart.cursor].close:,.2f}" in app.text


async def test_a_dated_row_opens_its_day_and_the_next_row_follows():
    async with staged(samples.days()) as (app, pilot):
        await press(pilot, "t", "down", "enter")
        assert "Wed 2024-01-03" in app.text
        assert "2024-01-03 15:45  O " in app.text
        assert app.bar_requests[-1].session == "RTH"
        await press(pilot, "down")
        assert "Thu 2024-01-04" in app.text


async def test_an_intraday_row_opens_on_its_own_bar():
    request = samples.request("run_query", {"query": {"steps": [{"from": "1m"}]}})
    card = samples.card(samples.table([{"date": "2024-01-03", "time": "14:07"}]), request=request)
    async with staged(card) as (app, pilot):
        await press(pilot, "t", "enter")
        assert "2024-01-03 14:07  O " in app.text


async def test_a_day_steps_over_the_weekend_and_a_missing_day_says_so():
    async with staged() as (app, pilot):
        await app.push_screen(DayScreen("SYNTH", date(2024, 1, 5)))
        await settle(pilot)
        await press(pilot, "down")
        assert "Mon 2024-01-08" in app.text
        await app.switch_screen(DayScreen("SYNTH", "2024-01-06"))
        await settle(pilot)
        await press(pilot, "z", "plus", "left", "end", "down")
        assert "SYNTH has no bars on 2024-01-06." in app.text


async def test_a_day_fills_the_width_and_keys_add_its_night_and_the_next_days_levels():
    async with staged(market=samples.market(), size=(140, 30)) as (app, pilot):
        await app.push_screen(DayScreen("SYNTH", "2024-01-10", ["vwap"]))
        await settle(pilot)
        volume = _line_with(app, "volume")
        assert " " not in volume[2 : volume.rindex("│") - 1]
        assert volume.rindex("│") > 125
        assert "A vwap 1" in app.text
        await press(pilot, "o", "home")
        assert "2024-01-09 18:00  O " in app.text
        await press(pilot, "o", "l")
        day = samples.market().histories[0].bars
        rth = pd.Series(day.high, day.stamps())["2024-01-10 09:30":"2024-01-10 15:59"]
        assert "levels for Thu 2024-01-11" in app.text
        assert f"{rth.max():,.2f} high" in app.text


async def test_a_trade_that_ends_in_the_night_opens_with_the_night_until_that_is_turned_off():
    entry = {"entry_date": "2024-01-09", "entry_time": "2024-01-09T15:00:00+00:00"}
    by_day = {"exit_date": "2024-01-09", "exit_time": "2024-01-09T15:59:00+00:00"}
    after_the_close = {"exit_date": "2024-01-09", "exit_time": "2024-01-09T16:00:00+00:00"}
    at_night = {"exit_date": "2024-01-10", "exit_time": "2024-01-10T03:00:00+00:00"}
    rows = [samples.trades()[0] | entry | end for end in (at_night, by_day, after_the_close)]
    card = samples.backtest() | {"blocks": [samples.table(rows)]}
    async with staged(card, market=samples.market()) as (app, pilot):
        await press(pilot, "t", "enter", "end")
        assert "2024-01-10 03:00  O " in app.text
        sessions = [app.screen.bars.session]
        for key in ("down", "down", "o", "up", "up"):
            await press(pilot, key)
            sessions.append(app.screen.bars.session)
        assert sessions == ["all", "RTH", "all", "RTH", "RTH", "RTH"]


async def test_an_unusual_signal_size_stays_among_the_zooms():
    async with staged(samples.backtest()) as (app, pilot):
        await press(pilot, "t", "enter")
        app.screen._signal_timeframe = "3m"
        await press(pilot, "minus")
        assert app.screen.bars.timeframes[:3] == ["1m", "3m", "5m"]


async def test_each_real_trade_is_charted_on_its_own_bars_or_says_that_it_has_none():
    trade = samples.trades()[0]
    rows = [trade | {"bars": symbol} for symbol in ("AAA", None, "BBB")]
    async with staged(samples.backtest() | {"blocks": [samples.table(rows)]}) as (app, pilot):
        await press(pilot, "t", "enter")
        assert (app.bar_requests[-1].symbol, app.bar_requests[-1].session) == ("AAA", "all")
        await press(pilot, "down")
        assert "No stored bars fit this trade" in app.text
        await press(pilot, "down")
        assert (app.bar_requests[-1].symbol, app.screen.bars.timeframe) == ("BBB", "5m")
