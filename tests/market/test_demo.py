import hashlib
from datetime import date

import numpy as np
import pytest

from barb.market.bars import COLUMNS, Bars, day_date
from barb.market.store import Store
from barb.market.timeframes import DAILY, MINUTE
from barb.settings import Settings


@pytest.fixture(scope="module")
def bars(demo):
    return demo.histories[0].bars


def test_the_bars_never_change(bars):
    """Saved cards, snapshots and the docs' figures all rest on these exact bars."""
    digest = hashlib.sha256(bars.time.astype("<i8").tobytes())
    for name in COLUMNS:
        digest.update(getattr(bars, name).astype("<f8").tobytes())
    assert digest.hexdigest()[:16] == "d1fb3a5c52f8f51d"


def test_bars_are_consistent_and_on_the_tick(bars):
    assert (bars.high >= np.maximum(bars.open, bars.close)).all()
    assert (bars.low <= np.minimum(bars.open, bars.close)).all()
    assert not any((getattr(bars, name) % 0.25).any() for name in COLUMNS)
    assert bars.volume.min() >= 1


def test_days_and_clocks_agree_with_the_calendar(bars):
    derived = Bars.of(bars.stamps(), bars.to_frame(), MINUTE, day_start=18 * 3600)
    assert np.array_equal(bars.day, derived.day)
    assert np.array_equal(bars.clock, derived.clock)


def test_holidays_are_closed_and_half_days_short(bars):
    minutes = dict(zip(map(day_date, bars.days), np.diff(bars.day_starts), strict=True))
    assert len(minutes) == 251 + 250 + 252  # New York's stock trading days in those years
    assert date(2024, 7, 4) not in minutes
    assert minutes[date(2024, 7, 3)] == 19 * 60 + 15
    assert minutes[date(2024, 7, 5)] == 23 * 60


def test_it_moves_like_an_index_future_without_an_edge(demo):
    days = demo.view(DAILY).rows.to_frame()
    returns, ranges = days["close"].pct_change(), days["high"] - days["low"]
    assert 0.009 < returns.std() < 0.014
    assert ranges.autocorr() > 0.25
    assert abs(returns.autocorr()) < 2 / len(days) ** 0.5
    minutes = demo.histories[0].bars.to_frame()
    assert abs(minutes["close"].pct_change().autocorr()) < 0.005
    volume = minutes["volume"]
    assert volume.at_time("09:30").median() > 5 * volume.at_time("09:29").median()


def test_its_description_is_true(bars):
    description = Store(Settings()).describe("demo")
    assert description.instrument.synthetic
    assert description.extents[0].bars == len(bars)
    assert (description.first_day, description.last_day) == tuple(map(day_date, bars.day[[0, -1]]))
