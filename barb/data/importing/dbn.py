"""Databento's binary format, as a table with the columns of its CSV."""

import warnings
from types import ModuleType
from typing import BinaryIO

import numpy as np
import pandas as pd

from barb.data.import_log import quoted
from barb.errors import BarbError
from barb.market.bars import PRICES

MAGIC = (b"DBN\x01", b"DBN\x02", b"DBN\x03")


def client_library() -> ModuleType:
    try:
        import databento
    except ImportError:
        raise BarbError(
            "This needs Databento's own client. Install it with `pip install databento`."
        ) from None
    return databento


def read_dbn(content: BinaryIO) -> pd.DataFrame:
    """`content` is not compressed."""
    databento = client_library()
    from databento_dbn import DBNError

    try:
        with warnings.catch_warnings(action="error", category=databento.common.error.BentoWarning):
            store = databento.DBNStore.from_bytes(content.read())
            is_bars = str(store.schema).startswith("ohlcv")
            records = store.to_ndarray().ravel() if is_bars else None
    except (databento.BentoError, DBNError, ValueError, Warning) as error:
        raise BarbError(f"It is damaged or cut short: {quoted(error)}.") from None
    if records is None:
        raise BarbError(f"It holds {store.schema or 'mixed records'}, not bars. Ask for ohlcv-1m.")
    times, numbers = records["ts_event"].astype("datetime64[ns]"), records["instrument_id"]
    names = databento.InstrumentMap()
    names.insert_metadata(store.metadata)
    symbols = names.resolve_many(numbers.astype(np.uint64), times.astype("datetime64[D]"))
    return pd.DataFrame(
        {
            "ts_event": pd.to_datetime(times, utc=True),
            **{name: records[name] / 1e9 for name in PRICES},
            "volume": records["volume"].astype(np.int64),
            "symbol": np.where(pd.isna(symbols), numbers.astype(str), symbols),
        }
    )
