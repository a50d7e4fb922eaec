"""Which functions declare themselves a line on the price chart."""

import pytest

from barb.expressions.functions import FUNCTIONS


@pytest.mark.parametrize(
    "name", ["sma", "linreg", "vwap_upper", "vwap", "bbands_lower", "kc_upper", "sar", "supertrend"]
)
def test_an_average_or_a_band_is_a_line(name):
    assert FUNCTIONS[name].line


@pytest.mark.parametrize(
    "name", ["prev", "atr", "rolling_max", "bbands_width", "supertrend_dir", "volume_sma"]
)
def test_a_window_or_a_distance_is_not(name):
    assert not FUNCTIONS[name].line
