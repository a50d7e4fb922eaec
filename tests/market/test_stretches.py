from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from barb.market.bars import ARRAYS, Bars
from barb.market.sessions import DAY, Window
from barb.market.stretches import Stretches
from barb.market.timeframes import DAILY, WEEKLY, Timeframe

HOURS = np.arange(20 * 24) % 24
SOME_DAYS = np.arange(len(HOURS)) // 24 % 3 == 1
UNEVEN = 2 + np.arange(len(HOURS)) // 24 < HOURS


def assert_same(found, wanted):
    assert found.size == wanted.size
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name), strict=True)


@pytest.mark.parametrize("size", [Timeframe.named("4h"), DAILY, WEEKLY], ids=str)
@pytest.mark.parametrize(
    "inside",
    [
        HOURS < 6,
        (HOURS > 8) & (HOURS < 16),
        HOURS > 20,
        HOURS != 12,
        HOURS % 5 == 1,
        SOME_DAYS,
        UNEVEN,
    ],
    ids=[
        "from the first bar",
        "midday",
        "to the last bar",
        "over midnight",
        "several a day",
        "not each day",
        "uneven",
    ],
)
def test_stretches_are_the_bars_that_a_copy_has(inside, size):
    frame = pd.DataFrame(
        np.random.default_rng(1).random((len(HOURS), 5)),
        pd.date_range("2024-01-01", periods=len(HOURS), freq="h"),
        ["open", "high", "low", "close", "volume"],
    )
    whole, window = Bars.of(frame.index, frame, Timeframe.named("1h"), 0), Window("all", 0, DAY)
    copy, dearer = whole.take(inside), {"high": whole.high[inside] + 1}
    for found, wanted in (
        (Stretches(inside).take(whole), copy),
        (replace(Stretches(inside).take(whole), **dearer), replace(copy, **dearer)),
    ):
        (rows, starts), (same, same_starts) = (b.resample(size, window) for b in (found, wanted))
        assert_same(rows, same)
        assert_same(found, wanted)
        assert starts.tolist() == same_starts.tolist()
        assert found.day_starts.tolist() == wanted.day_starts.tolist()
    assert (
        Stretches(inside).places(np.arange(len(copy))).tolist() == np.flatnonzero(inside).tolist()
    )
