"""`on`, `of`, `so_far` and `rest_of`, worked by hand on a few candles."""

from threading import Event

import pandas as pd
import pytest

from barb.backend.engine import Engine
from barb.backtest import run_backtest
from barb.contract.labels import by_kind
from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.expressions import scope
from barb.market import Instrument, Market
from barb.market.market import History
from barb.query import execute
from barb.settings import Settings
from barb.tools import ToolContext, run_tool
from tests.bars import candles, minutes
from tests.expressions.values import shown

_ = None
T, F = True, False
NEW_YORK = "America/New_York"
STOCK = {"RTH": ("09:30", "16:00"), "ETH": ("04:00", "20:00")}
FUTURE = {"RTH": ("09:30", "16:00"), "ETH": ("18:00", "17:00")}
# Tuesday to Thursday; the days are 10/13/9/12, 14/16/13/15 and 11/12/7/8.
DAYS = minutes("10/11/9/11 11/13/10/12", "14/16/14/15 15/15/13/15", "11/12/10/10 10/10/7/8")


def market(symbol, frame, sessions=STOCK, zone=NEW_YORK):
    frame = frame if frame.index.tz or (frame.index.hour == 0).all() else frame.tz_localize(zone)
    return Market.from_frame(frame, Instrument(symbol, timezone=zone, sessions=sessions))


def asked(text, own, *others, **query):
    others = {other.instrument.symbol: other for other in others}
    result = execute({"map": {"x": text}, **query}, own, others=others)
    return [row["x"] for row in result["table"]], result["metadata"]["warnings"]


def warnings(text, bars, *others, **query):
    context = ToolContext(bars, others={each.instrument.symbol: each for each in others}.get)
    card = run_tool("run_query", {"query": {"map": {"x": text}, **query}}, context).card
    return by_kind(card.notes, card.note_kinds)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on('daily', high)", [_, _, 13, 13, 16, 16]),
        ("on('daily', close > sma(close, 2))", [_, _, _, _, T, T]),
        ("on('daily', gap)", [_, _, 2, 2, -4, -4]),
        ("on('daily', prev(high))", [_, _, 13, 13, 16, 16]),
        ("on('daily', open + close)", [_, _, 22, 22, 29, 29]),  # timed as a whole
        ("on('1m', close)", [_, 11, 12, 15, 15, 10]),
        ("on('daily', on('daily', low))", [_, _, 9, 9, 13, 13]),
        ("on('daily', during('09:30-09:31', max(high)))", [_, _, 11, 11, 16, 16]),
        ("so_far('day', max(high))", [11, 13, 16, 16, 12, 12]),
        ("so_far('week', min(low))", [9, 9, 9, 9, 9, 7]),
        ("so_far('day', count()) + so_far('month', count(red))", [1, 2, 1, 2, 2, 4]),
        ("so_far('day', max(high) - min(low))", [2, 4, 2, 3, 2, 5]),
        ("rest_of('day', min(low))", [10, _, 13, _, 7, _]),
        ("rest_of('week', first(open))", [11, 14, 15, 11, 10, _]),
        ("rest_of('week', last(open))", [10, 10, 10, 10, 10, _]),
        ("rest_of('week', count())", [5, 4, 3, 2, 1, _]),
        ("rest_of('week', time_of_max(close))", ["09:30", "09:30", "09:31", "09:30", "09:31", _]),
        ("2 ** (close - 10) + exp(0)", [3, 5, 33, 33, 2, 1.25]),
        ("gap ** 0", [_, 1, 1, 1, 1, 1]),
    ],
)
def test_on_minute_rows(text, expected):
    assert shown(text, DAYS) == expected


def test_last_weeks_high():
    bars = candles("1 5 2 3 4  9 6 7 8 6  2")
    assert shown("on('weekly', high)", bars) == [_] * 5 + [5] * 5 + [9]


def test_the_last_finished_hour_counts_from_the_open():
    bars = candles("1 2 3 4 5", "2024-01-02 09:30", "30min")
    assert shown("on('1h', close)", bars) == [_, _, 2, 2, 4]


def test_another_session():
    bars = candles("1 2 3 4 5", "2024-01-02 08:30", "30min")
    assert shown("on('30m', sma(close, 2))", bars) == [_, _, 3.5]
    assert shown("on('30m', sma(close, 2), session='all')", bars) == [1.5, 2.5, 3.5]


def test_yesterdays_regular_close_holds_through_the_night():
    stamps = ["01-02 15:30", "01-02 20:00", "01-03 15:30", "01-03 16:00", "01-03 20:00"]
    bars = candles("1 2 3 4 5 6").set_axis(
        pd.to_datetime([f"2024-{s}" for s in [*stamps, "01-04 15:30"]])
    )
    bars = pd.concat([candles("0 0", "2024-01-02 14:30", "30min"), bars])
    seen = shown("on('daily', prev(close), session='RTH')", bars, "30m", "ETH")
    assert seen == [_, _, _, 1, 1, 1, 3, 3]
    assert shown("on('daily', close, session='RTH')", bars, "30m", "ETH")[3:] == [1, 1, 3, 3, 3]


def test_so_far_reads_the_requests_rows_and_during_the_base_bars():
    bars = minutes("1 9 1 1 2  3 3 3 3 4")
    assert shown("so_far('day', max(close))", bars, "5m") == [2, 4]
    assert shown("during('RTH', max(close))", bars, "5m") == [9, 9]


def test_on_takes_longer_stored_bars_for_its_warm_up_and_says_so():
    short, long = market("A", DAYS, FUTURE), market("A", candles("5 " * 30, "2023-11-24"))
    both = Market(short.instrument, [*short.histories, History(long.histories[0].bars)])
    text, minutely = "on('daily', sma(close, 20))", {"from": "1m"}
    assert asked(text, both, **minutely)[0] == [5] * 6
    assert "reads the stored daily bars" in " ".join(warnings(text, both, **minutely))


def test_of_joins_by_trading_day_over_the_whole_history():
    own = market("A", candles("1 1 1 1", "2024-01-03"))
    other = market("B", candles("10 20 30 40 50 60", "2024-01-01").drop(pd.Timestamp("2024-01-04")))
    assert asked("of('B', close)", own, other)[0] == [30, _, 50, 60]
    assert asked("of('b', prev(close))", own, other)[0] == [20, 30, 30, 50]
    assert "B has no bar for 1 of 4 rows" in " ".join(warnings("of('B', close)", own, other))


def test_of_joins_weeks_that_start_on_different_days():
    own, other = market("A", candles("1 " * 7)), market("B", candles("2 3 4 5 6 7", "2024-01-02"))
    assert asked("of('B', high)", own, other, **{"from": "weekly"})[0] == [5, 7]


def test_of_joins_by_the_instant_on_the_rows_grid():
    own = market("A", candles("1 1 1 1", "2024-01-02 09:30", "30min"))
    coin = market("B", candles("1 2 3 4 5 6", "2024-01-02 14:00", "30min"), {}, "UTC")
    assert asked("of('B', close)", own, coin, **{"from": "30m"})[0] == [2, 3, 4, 5]
    assert asked("of('B', close)", own, coin, **{"from": "1h"})[0] == [3, 5]


def test_a_symbol_with_only_longer_bars_acts_like_on():
    own, vix = market("A", DAYS), market("VIX", candles("20 21 22 23"))
    values, notes = asked("of('VIX', close)", own, vix, **{"from": "1m"})
    assert values == [20, 20, 21, 21, 22, 22]
    assert any("VIX has only daily bars" in note for note in notes)
    assert asked("of('VIX', open)", own, vix, **{"from": "1m"})[0] == [21, 21, 22, 22, 23, 23]
    ended = market("VIX", candles("19 20", "2023-12-29"))
    assert asked("of('VIX', close)", own, ended, **{"from": "1m"})[0] == [20, 20, _, _, _, _]


def test_the_two_nest_and_names_are_worked_out_afresh():
    own, other = market("A", DAYS), market("B", DAYS * 2)
    names = {"top": "on('daily', high)", "x": "of('B', top) - top"}
    assert asked("", own, other, map=names, **{"from": "1m"})[0] == [_, _, 13, 13, 16, 16]
    nested = asked("on('daily', of('B', low))", own, other, **{"from": "1m"})[0]
    assert nested == [_, _, 18, 18, 26, 26]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("on('5m', close)", "only daily bars are stored. `barb data import`"),
        ("on('wekly', close)", "Did you mean 'weekly'"),
        ("on(daily, close)", "Give a timeframe, in quotes"),
        ("on('weekly', next(close))", "looks into the future"),
        ("on('weekly')", "needs 'x'"),
        ("of('ES', close)", "No bars were given for ES"),
        ("of('../ES', close)", "can't be a symbol"),
        ("so_far('hour', count())", "'day', 'week' or 'month'"),
        ("rest_of('day', max(high))", "needs rows shorter than that; these are daily"),
        ("so_far('week', high)", "needs an aggregate"),
    ],
)
def test_errors(text, message):
    with pytest.raises(BarbError, match=message):
        shown(text, candles("1 2 3"))


def test_too_many_other_bars_are_refused(monkeypatch):
    with pytest.raises(BarbError, match="12 symbols, not 13"):
        execute({"where": " or ".join(f"of('S{n}', red)" for n in range(13))}, DAYS)
    monkeypatch.setattr(scope, "MAX_OTHER_BARS", 10)
    with pytest.raises(BarbError, match="may open 10 bars"):
        asked("of('B', low) + of('C', low)", *(market(name, DAYS) for name in "ABC"))


def test_the_engine_reads_stored_symbols_and_records_their_revisions(tmp_path):
    for symbol, prices in (("AAA", "1 2 3"), ("BBB", "10 20 60")):
        candles(prices).rename_axis("date").to_csv(file := tmp_path / f"{symbol}.csv")
        run_data_command(["import", str(file), "--symbol", symbol], Settings())
    engine = Engine(Settings())

    def run(select):
        request = {"query": {"select": select}}
        return engine.run("AAA", "run_query", request, frozenset(), Event(), lambda *_: None)

    done = run("mean(of('BBB', close))")
    assert "= 30" in done.call.output
    assert done.card["request"]["other_revisions"] == {"BBB": engine.market("BBB").revision}
    assert "for `of`: BBB (daily)." in engine.briefing("AAA", [])[1].text
    with pytest.raises(BarbError, match=r"for CCC\. Stored: AAA, BBB.*barb data import"):
        run("mean(of('CCC', close))")


def test_bars_without_a_zone_are_not_guessed_at():
    with pytest.raises(BarbError, match="without a time zone"):
        execute({"where": "of('B', green)"}, DAYS, others={"B": market("B", DAYS)})


NQ = market("NQ", candles("100 " * 24 * 11, "2024-01-08 00:30", "h"), FUTURE)
COIN = market("BTC", candles("1 2 3 4 5 6 7 8 9 10 11 12 13 14 15", "2024-01-05", "D"), {}, "UTC")


def entries(entry, session, **fields):
    strategy = {"entry": entry, "direction": "long", "exit_bars": 1, **fields}
    return run_backtest(NQ, strategy, session=session, others={"BTC": COIN}).trades


@pytest.mark.parametrize(
    ("entry", "session", "fields", "repair"),
    [
        ("of('BTC', close) > 0", "ETH", {}, "prev(of('BTC', close), 2)"),
        ("of('BTC', prev(close)) > 0", "ETH", {}, "prev(of('BTC', prev(close)))"),
        ("of('BTC', close) > 0", "RTH", {"entry_at": "close"}, "prev(of('BTC', close))"),
        ("true", "ETH", {"stop_loss": "of('BTC', range)"}, "prev(of('BTC', range), 2)"),
        ("true", "ETH", {"exit_when": "of('BTC', green)"}, "prev(of('BTC', green), 2)"),
    ],
)
def test_a_bar_that_ends_after_the_fill_is_refused_with_the_repair(entry, session, fields, repair):
    with pytest.raises(BarbError, match="is not known until") as refusal:
        entries(entry, session, **fields)
    assert f"Write {repair}." in str(refusal.value)


def test_a_bar_that_has_ended_by_the_fill_is_used():
    # Bitcoin's Wednesday closes at 6, at 19:00 in New York.
    first = entries("of('BTC', close) == 6", "RTH")
    assert [str(trade.entry_date) for trade in first] == ["2024-01-11"]
    later = entries("of('BTC', open) == 6", "ETH", entry_at="next_open")
    assert [str(trade.entry_date) for trade in later] == ["2024-01-11"]
    repaired = entries("prev(of('BTC', close), 2) == 6", "ETH")
    assert [str(trade.entry_date) for trade in repaired] == ["2024-01-12"]
