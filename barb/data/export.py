"""Bars as CSV that any program, Barb included, reads back without being told anything."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from barb.market.bars import COLUMNS, Bars
from barb.market.frames import nanos
from barb.market.timeframes import NANOS

_CHUNK = 100_000


def write_csv(bars: Bars, output: BinaryIO) -> None:
    output.write(f"time,{','.join(COLUMNS)}\n".encode())
    options = pa.csv.WriteOptions(include_header=False, quoting_style="none")
    for start in range(0, len(bars), _CHUNK):
        rows = slice(start, start + _CHUNK)
        columns = {name: pa.array(getattr(bars, name)[rows], from_pandas=True) for name in COLUMNS}
        text = pa.BufferOutputStream()
        pa.csv.write_csv(pa.table({"time": _iso(bars.stamps(rows)), **columns}), text, options)
        output.write(text.getvalue())


def _iso(stamps: pd.DatetimeIndex) -> pa.Array:
    wall = stamps.tz_localize(None)
    if stamps.tz is None:
        return pa.array(np.datetime_as_string(wall.values, "D"))
    codes, minutes = pd.factorize((nanos(wall) - nanos(stamps)) // (60 * NANOS))
    offsets = np.array(
        [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    )
    return pa.array(np.char.add(np.datetime_as_string(wall.values, "s"), offsets[codes]))
