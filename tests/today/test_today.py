"""The day's card: against plain pandas, blind to later bars, and in the app."""

import json
import re
from dataclasses import replace
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from barb.backend import LocalBackend
from barb.cli.printing import print_card
from barb.contract.cards import Card, Measure, Table
from barb.errors import BarbError
from barb.market import Market
from barb.market.instruments import BUILT_IN, PROFILES
from barb.market.market import History
from barb.market.rolls import RollGap
from barb.tools import ToolContext, row_input, run_tool
from barb.tools.playbook import now, record
from harness.user import using
from tests.bars import candles, tick_walk
from tests.cli.running import barb

NEW_YORK = "America/New_York"
OHLC = {"open": "first", "high": "max", "low": "min", "close": "last"}
HOLIDAYS = ["2024-01-15", "2024-02-19", "2024-03-29", "2024-05-27", "2024-06-19", "2024-07-04"]
HOLIDAYS += ["2024-09-02", "2024-11-28", "2024-12-25", "2023-01-16", "2023-02-20", "2023-04-07"]
HOLIDAYS += ["2023-05-29", "2023-06-19", "2023-07-04", "2023-09-04", "2023-11-23"]
HALF_DAYS = ["2023-07-03", "2023-11-24", "2024-07-03"]

_HOURS = pd.date_range("2024-01-07 18:00", "2024-12-06 16:30", freq="30min", tz=NEW_YORK)
_OPEN = (_HOURS.hour != 17) & ((_HOURS + pd.Timedelta(hours=6)).day_of_week < 5)
BARS = tick_walk(_HOURS[_OPEN], seed=3)


def nq(bars=BARS):
    """With no rolls, which a random walk would only seem to have."""
    own = Market.from_frame(bars, replace(BUILT_IN["NQ"], synthetic=True)).histories[0].bars
    return Market(BUILT_IN["NQ"], [History(own)])


def today(market, **given):
    return run_tool("run_today", given, ToolContext(market))


def by_key(result):
    return {level["key"]: level for level in result["levels"]}


def rows_of(result):
    return [row for table in result.card.blocks for row in table.rows]


def by_pandas(bars, clock):
    """Each level's price, count and percent, from bars that end at this time of their last day."""
    wall = bars.index.tz_localize(None)
    day, time = (wall + pd.Timedelta(hours=6)).normalize(), wall.strftime("%H:%M")

    def daily(kept):
        return bars[kept].groupby(day[kept]).agg(OHLC).drop(HOLIDAYS, errors="ignore")

    so_far = (time >= "18:00") | (time < clock)
    regular = (time >= "09:30") & (time < "16:00")
    rth = daily(regular)
    rth = rth.reindex(rth.index.union([day[-1]]))
    night, seen = daily(so_far & ~regular).reindex(rth.index), daily(so_far & regular)
    seen, price = seen.reindex(rth.index), daily(so_far).close.reindex(rth.index)
    usual = (rth.high - rth.low).rolling(20).mean().shift()
    levels = {f"prior_{name}": rth[name].shift() for name in ("high", "low", "close")}
    found = {}
    for key, level in (levels | {f"overnight_{n}": night[n] for n in ("high", "low")}).items():
        up = level.iloc[-1] > price.iloc[-1]
        distance = (level - price) / usual * (1 if up else -1)
        margin = max(distance.iloc[-1] / 3, 0.07)
        low, high = (round(max(distance.iloc[-1] + m, 0), 2) for m in (-margin, margin))

        def got_there(of, level=level, up=up, key=key):
            past = of.high - level if up else level - of.low
            return past > 0 if key.endswith("high" if up else "low") else past >= 0

        like = (
            distance.between(low, high)
            & ~got_there(seen)
            & ~rth.index.isin(pd.to_datetime(HALF_DAYS))
        )
        happened = level.between(rth.low, rth.high) if key == "prior_close" else got_there(rth)
        sample = happened[:-1][like[:-1]]
        odds = None if got_there(seen).iloc[-1] else (len(sample), 100 * sample.mean())
        found[key] = level.iloc[-1], odds
    return found


def assert_as_pandas(details, bars, clock):
    for key, (price, odds) in by_pandas(bars, clock).items():
        level = by_key(details)[key]
        assert (level["price"], level["happened"]) == (price, odds is None), key
        if odds:
            assert (level["odds"]["days"], level["odds"]["value"]) == pytest.approx(odds), key


@pytest.mark.parametrize("clock", ["03:00", "09:00", "10:30"])
def test_levels_and_odds_equal_plain_pandas(clock):
    bars = BARS[BARS.index < f"2024-11-14 {clock}"]
    assert_as_pandas(today(nq(bars)).details(), bars, clock)


def test_the_usual_range_gives_the_spread_of_its_days():
    result = today(nq(BARS[BARS.index < "2024-11-14 09:00"]))
    regular = BARS.between_time("09:30", "15:59")[:"2024-11-13"].resample("D").agg(OHLC).dropna()
    ranges = (regular.high - regular.low)[-20:]
    [said] = [row["says"] for row in rows_of(result) if row.get("what") == "Usual range"]
    margin = 2.093 * ranges.sem()  # Student's t for 20 days
    figures = [float(text) for text in re.findall(r"\d[\d.]*", said)]
    expected = [20, ranges.mean(), margin, *ranges.quantile([0.25, 0.75])]
    assert figures == pytest.approx(expected, abs=0.006 * ranges.mean())


def test_the_odds_do_not_pass_for_those_of_an_events_day():
    said = "The odds are those of all days, not of days with PPI."
    assert said in today(nq(), at="2024-11-14 09:00").card.notes
    assert "those of all days" not in today(nq(), at="2024-11-12 09:00").model_response


def test_real_nq_on_the_morning_of_a_release(shared, capsys, tmp_path):
    bars = pd.read_parquet(shared / "market/nq_1m_2023_2024.parquet").set_index("timestamp")
    # One contract's days, so that plain pandas needs to know nothing of rolls.
    bars = bars.tz_convert(NEW_YORK).loc["2024-09-22":"2024-11-14 09:14"]
    bars.to_parquet(tmp_path / "nq.parquet")
    barb(capsys, "data", "import", str(tmp_path / "nq.parquet"), "--symbol", "NQ")
    found = json.loads(barb(capsys, "today", "--symbol", "NQ", "--json").out)
    assert_as_pandas(found, bars, "09:15")
    assert by_key(found)["overnight_high"]["price"] == 21190.25
    assert [(event["name"], event["time"]) for event in found["events"]] == [("PPI", "08:30")]
    assert found["card"]["note_kinds"][0] == "warning"


@settings(max_examples=8, phases=[Phase.generate])
@given(count=st.integers(1_200, 2_000), later=st.integers(1, 300), jump=st.integers(-99, 99))
def test_no_later_bar_or_roll_changes_the_card(count, later, jump):
    known, whole = BARS[:count], BARS[: count + later].copy()
    whole.iloc[count:] += jump
    raw = nq(whole).histories[0].bars
    rolls = [RollGap(time=int(raw.time[count]), day=int(raw.day[count]), jump=jump, gap=jump)]
    rolled = Market(BUILT_IN["NQ"], [History.adjusted(raw, BUILT_IN["NQ"], rolls, rolls)])
    at = (known.index[-1] + pd.Timedelta(minutes=30)).isoformat()
    assert today(rolled, at=at).card == today(nq(known), at=at).card


def test_on_the_day_of_a_roll_it_says_whose_levels_they_are():
    bars = BARS["2024-08-01":"2024-09-17 08:30"]
    raw, first = nq(bars).histories[0].bars, len(bars[:"2024-09-16 17:59"])
    rolls = [RollGap(time=int(raw.time[first]), day=int(raw.day[first]), jump=200, gap=200)]
    closed = today(Market(BUILT_IN["NQ"], [History.adjusted(raw, BUILT_IN["NQ"], rolls, rolls)]))
    assert by_key(closed.details())["prior_close"]["price"] == bars.close["2024-09-16 15:30"] + 200
    assert "The old contract's levels are moved by the roll's gap, +200." in closed.card.notes
    left = today(Market(BUILT_IN["NQ"], [History(raw, roll_days=(rolls[0].day,))]))
    assert "Warning: Yesterday's levels are the old contract's" in left.model_response


def test_each_line_opens_a_query_that_gives_its_figure_also_once_later_bars_are_stored():
    market = nq()
    result = today(market, at="2024-11-14 10:00")
    found = result.details()
    estimates = [found["usual_range"], *(e["range"] for e in found["events"])]
    estimates += [level["odds"] for level in found["levels"] if level["odds"]]
    for row in rows_of(result):
        opened = row_input("run_today", {}, row)
        card = run_tool("run_query", opened, ToolContext(market)).card
        if estimate := next((each for each in estimates if each["request"] == opened), None):
            estimates.remove(estimate)
            assert card.blocks[0].items[0].number == pytest.approx(estimate["value"], abs=1e-4)
    assert not estimates


@pytest.mark.parametrize(
    ("at", "title", "said"),
    [
        ("2024-11-14 16:00", "Friday 2024-11-15 · before the open", "OPEX"),
        ("2024-11-16 12:00", "Monday 2024-11-18 · before the open", "Fri high"),
        ("2024-11-28 11:00", "Friday 2024-11-29 · before the open", "2024-11-28 is a holiday"),
        ("2024-11-29 10:00", "Friday 2024-11-29 · in session", "Half day to 13:00"),
        ("2024-12-09 09:00", "Monday 2024-12-09 · stale", "The bars stop before it"),
    ],
)
def test_which_day_it_is(at, title, said):
    result = today(nq(), at=at)
    assert result.card.title == title
    assert said in result.model_response


def test_a_stock_with_daily_bars_and_its_saved_strategy(monkeypatch):
    stock = replace(PROFILES["stock"], symbol="ABC")
    context = ToolContext(Market.from_frame(candles("10 11 11/14/9/12", "2024-01-02"), stock))
    strategy = {"entry": "dayofweek() == 'Fri'", "direction": "long", "entry_stop": "prev(high)"}
    record.save("Breakout", {"strategy": strategy}, context)
    for time, order in [("2024-01-05 15:00", ""), ("2024-01-05 17:00", "was: ")]:
        monkeypatch.setattr(now, "clock", lambda t=time: datetime.fromisoformat(f"{t}-05:00"))
        result = today(context.market)
        assert [(r["level"], r["away"]) for r in result.card.blocks[0].rows] == [
            ("Thu high", 2),
            ("Thu close", 0),
            ("Thu low", -3),
        ]
        assert rows_of(result)[-1]["says"] == f"{order}buy stop at 14.00, from the next open"
    assert result.card.headline == "ABC 12.00 at Thu's close, 25 hours ago: +9.09% on the day."


HELD = {"entry": "dayofweek() == 'Thu'", "direction": "long", "stop_loss": 5}  # at its open, 11


@pytest.mark.parametrize(
    ("strategy", "orders"),
    [
        ({"entry": "close > 20", "direction": "long"}, ["flat, with no signal"]),
        ({"entry": "close > 11", "direction": "short"}, ["sell at the next open"]),
        ({"entry": "gap > 1.5", "direction": "long"}, ["buy, if the next open meets its rule"]),
        (
            HELD | {"take_profit": "2R", "exit_bars": 3},
            ["long from 11.00, stop 6.00, target 21.00", "exit after 2 more closes"],
        ),
        (
            HELD | {"contracts": 2, "scale_out": [{"percent": 50, "take_profit": "1R"}]},
            ["long from 11.00, stop 6.00", "take a part at 16.00"],
        ),
        (
            HELD | {"exit_when": "close > 11"},
            ["long from 11.00, stop 6.00", "exit at the next open"],
        ),
    ],
)
def test_a_saved_strategy_has_a_line_for_its_position_and_for_each_order(strategy, orders):
    stock = replace(PROFILES["stock"], symbol="ABC")
    context = ToolContext(Market.from_frame(candles("10 11 11/14/9/12", "2024-01-02"), stock))
    record.save("Mine", {"strategy": strategy}, context)
    assert today(context.market).details()["strategies"] == {"Mine": orders}


def test_the_shell_wraps_a_long_line_of_the_day_and_keeps_the_orders(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [{"what": "Breakout", "says": "buy stop at 14.00, from the next open"}]
    measures = {"what": Measure(label="The day"), "says": Measure(label="")}
    table = Table(columns=list(measures), rows=rows, measures=measures)
    print_card(Card(title="Today", blocks=[table]))
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Breakout  buy stop at 14.00, from the",
        "          next open",
    ]


@pytest.mark.parametrize(("close", "written"), [(586.080017, "586.08"), (1.08345, "1.08345")])
def test_a_plain_symbol_has_its_own_decimals_and_no_known_holidays(close, written):
    bars = candles(f"{close} {close} {close}", "2024-12-27")
    card = today(Market.from_frame(bars, replace(PROFILES["plain"], symbol="ABC"))).card
    assert card.title.startswith("Wednesday 2025-01-01")
    assert card.headline.startswith(f"ABC {written} at")
    assert "Its holidays are unknown, so the market may be shut on this day." in card.notes


def test_a_coin_has_no_night_and_no_gap_and_its_events_are_in_its_own_time():
    bars = tick_walk(pd.date_range("2024-10-01", "2024-11-14 05:00", freq="h", tz="UTC"), seed=1)
    found = today(Market.from_frame(bars, replace(PROFILES["crypto"], symbol="BTC"))).details()
    assert not [key for key in by_key(found) if key.startswith("overnight")]
    assert by_key(found)["prior_high"]["price"] == bars.high["2024-11-13"].max()
    assert by_key(found)["prior_close"]["outcome"] == "reached"
    assert [(event["name"], event["time"]) for event in found["events"]] == [("PPI", "13:30")]


@pytest.mark.parametrize(
    ("at", "why"),
    [("noon", "not a time"), ("2020-01-01", "no bars before"), ("2024-01-08 10:00", "no whole")],
)
def test_a_time_that_gives_no_card_says_why(at, why):
    with pytest.raises(BarbError, match=why):
        today(nq(), at=at)


async def test_from_the_welcome_to_the_card_its_query_a_fetch_and_a_report(capsys, tmp_path):
    BARS["2024-09-22":"2024-11-14 08:30"].to_parquet(tmp_path / "nq.parquet")
    barb(capsys, "data", "import", str(tmp_path / "nq.parquet"), "--symbol", "NQ")
    async with using(LocalBackend()) as user:
        await user.press("1")
        await user.sees("PPI at 08:30")
        assert "Thursday 2024-11-14 · stale" in user.screen  # so the whole card fits
        await user.press("tab", "f")
        await user.sees("NQ was not downloaded")
        await user.press("tab", "t", "enter")
        await user.sees("on days like 2024-11-14")
        await user.send("/report")
        await user.press("enter")
        await user.sees("rows: size, columns: side")
        await user.press("tab", "e")
        await user.sees("gap != 0")
