"""Time zones as a trader names them, and how far their clocks are from the exchange's."""

from datetime import UTC, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from barb.errors import BarbError, did_you_mean

# Names such as EST and Etc/GMT+2 are left out: they keep no summer time, or have the sign reversed.
_REGIONS = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")


def zone_named(name: str) -> tzinfo:
    """The zone of a city, such as 'New York' or 'Europe/Berlin', or UTC."""
    key = name.casefold().replace("_", " ")
    if key == "utc":
        return UTC
    if key not in _zones():
        advice = did_you_mean(name.title(), [each.title() for each in _zones() if "/" not in each])
        raise BarbError(
            f"Unknown time zone '{name[:40]}'.{advice} Name its main city, as in '15:30 Berlin' or "
            "'08:30 America/Chicago', or UTC."
        )
    return ZoneInfo(_zones()[key])


def city_of(zone: tzinfo) -> str:
    return str(zone).rpartition("/")[2].replace("_", " ")


def seconds_ahead(zone: tzinfo, exchange: tzinfo, wall: NDArray[Any]) -> NDArray[np.int64]:
    """How far the zone's clock is ahead, at these wall-clock seconds of the exchange."""
    stamps = pd.DatetimeIndex(wall.astype("datetime64[s]")).tz_localize(
        exchange, ambiguous=np.zeros(len(wall), dtype=bool), nonexistent="shift_forward"
    )
    ahead = stamps.tz_convert(zone).tz_localize(None) - stamps.tz_localize(None)
    return ahead.to_numpy().astype("timedelta64[s]").astype(np.int64)


@cache
def _zones() -> dict[str, str]:
    names = sorted(name for name in available_timezones() if name.partition("/")[0] in _REGIONS)
    return {
        key.casefold().replace("_", " "): name
        for name in names
        for key in (name, name.rpartition("/")[2])
    }
