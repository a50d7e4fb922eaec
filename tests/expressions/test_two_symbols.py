"""Two symbols in different zones, with their own days off and holes: no trade sees ahead."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest, signals
from barb.errors import BarbError
from barb.market import Instrument, Market
from tests.bars import jumpy_walk

STEP = pd.Timedelta("30min")
VENUES = {  # zone, sessions, and the hours in which it trades
    "US": ("America/New_York", {"RTH": ("09:30", "16:00"), "ETH": ("18:00", "17:00")}, None),
    "EU": ("Europe/Berlin", {"RTH": ("09:00", "17:30")}, ("09:00", "17:00")),
    "JP": ("Asia/Tokyo", {"RTH": ("09:00", "15:00")}, ("09:00", "14:30")),
    "COIN": ("UTC", {}, None),
}
READINGS = [
    "of('B', body)",
    "of('B', gap)",
    "of('B', prev(body))",
    "prev(of('B', body))",
    "of('B', on('daily', body))",
    "on('daily', of('B', body))",
    "on('4h', of('B', change(close)), session='all')",
    "of('B', of('A', body, session='all'))",
    "of('B', so_far('week', sum(body)))",
    "so_far('week', sum(of('B', body)))",
    "rolling_sum(of('B', body), 2)",
]


def bars_of(venue, rng):
    """Three weeks, across the days on which only America has changed its clocks."""
    zone, sessions, hours = VENUES[venue]
    stamps = pd.date_range("2024-03-04", "2024-03-23", freq=STEP, tz="UTC").tz_convert(zone)
    frame = jumpy_walk(stamps, rng.integers(1 << 30))
    if hours:
        frame = frame.between_time(*hours)
    day = (frame.index + pd.Timedelta(hours=6 * (venue == "US"))).normalize()
    is_open = (day.day_of_week < 5) | (not sessions)
    is_open &= ~day.isin(rng.choice(day.unique(), 2)) & (rng.random(len(frame)) > 0.03)
    return frame[is_open & ((frame.index.hour != 17) | (venue != "US"))]


def market(symbol, venue, frame, as_daily=False):
    zone, sessions, _ = VENUES[venue]
    instrument = Instrument(symbol, timezone=zone, sessions=sessions)
    made = Market.from_frame(frame, instrument)
    if as_daily:
        rows = made.view(made.timeframe("daily"), "ETH" if venue == "US" else None).rows
        dates = pd.to_datetime(rows.day, unit="D")
        return Market.from_frame(rows.to_frame().set_axis(dates), instrument)
    return made


def changed_after(frame, instant, rng):
    """Other prices after the instant. A bar that opens then keeps its open."""
    other = jumpy_walk(frame.index, rng.integers(1 << 30), start=1000 + rng.choice([-60, 60]))
    changed = frame.mask(pd.Series(frame.index >= instant, frame.index), other, axis=0)
    opening = changed.index == instant
    changed.loc[opening, "open"] = frame.open[opening]
    return changed.assign(
        high=changed[["open", "high"]].max(axis=1), low=changed[["open", "low"]].min(axis=1)
    )


def leaks(seed):
    """For each request that is accepted, whether later prices changed an earlier entry."""
    rng = np.random.default_rng(seed)
    own, other = rng.choice(list(VENUES), 2, replace=False).tolist()
    frames, as_daily = (bars_of(own, rng), bars_of(other, rng)), seed % 3 == 0
    session = rng.choice(["RTH", "ETH"]) if own == "US" else None
    timeframe = "daily" if seed % 2 else "1h"

    def worlds(instant):
        a, b = (changed_after(f, instant, rng) for f in frames) if instant else frames
        return market("A", own, a), market("B", other, b, as_daily)

    def entries(world, strategy):
        a, b = world
        others = {"A": a, "B": b}
        run = run_backtest(a, strategy, session=session, timeframe=timeframe, others=others)
        return [(trade.entry_time, trade.entry_price) for trade in run.trades]

    true = worlds(None)
    rows = true[0].view(true[0].timeframe(timeframe), session)
    chosen = rng.choice(np.arange(len(rows.rows) // 3, len(rows.rows)), 2)
    moments = {
        "auto": rows.base.stamps(rows.starts[chosen]),
        "close": rows.base.stamps(rows.starts[chosen + 1] - 1) + STEP,
    }
    futures = {at: [(when, worlds(when)) for when in moments[at]] for at in moments}
    for reading, at in product(READINGS, moments):
        strategy = {"entry": f"{reading} > 0", "direction": "long", "exit_bars": 1, "entry_at": at}
        try:
            truth = entries(true, strategy)
        except BarbError as refusal:
            assert "is not known until" in str(refusal) or "Can't make" in str(refusal)  # noqa: PT017
            continue
        for when, world in futures[at]:
            last = when - STEP * int(at == "close")  # a fill at a close is stamped with its bar
            earlier = [
                [e for e in run if e[0] <= last] for run in (truth, entries(world, strategy))
            ]
            yield earlier[0] != earlier[1]


@pytest.mark.parametrize("seed", [3, 4, 6, 9, 11, 13])
def test_later_prices_never_change_an_earlier_trade(seed):
    outcomes = list(leaks(seed))
    assert len(outcomes) >= 8
    assert not any(outcomes)


def test_the_property_fails_without_the_check_of_real_time(monkeypatch):
    monkeypatch.setattr(signals, "_in_time", lambda node, _, scope: signals.evaluate(node, scope))
    assert any(leaks(9))
