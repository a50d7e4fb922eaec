"""The symbol of a file that was imported without one, where its column or its name is plain."""

import re
from collections.abc import Collection

from barb.data.importing.numbers import distinct
from barb.data.importing.symbols import owner_of
from barb.data.importing.tables import RawTable
from barb.data.stitching import MONTH_CODES
from barb.market.instruments import BUILT_IN, DEMO, guess_profile

# NQH24, NQ1 and NQ.v.0
_OF_A_FUTURE = re.compile(rf"({'|'.join(BUILT_IN)})([{MONTH_CODES}](\d{{4}}|\d\d?)|1|\.[CNV]\.0)")
_OF_SIZE_OR_DATE = re.compile(
    r"\d+[a-z]{0,6}|[MHDW]\d+|daily|weekly|monthly|[dw]|us", re.IGNORECASE
)
_NO_TICKERS = {"DATA", "BARS", "OHLC", "OHLCV", "DAILY", "TEST", "FILE", "TABLE", "PRICE", "CHART"}


def symbols_in_column(table: RawTable) -> set[str]:
    if table.columns.symbol is None:
        return set()
    owners = filter(None, map(owner_of, distinct(table.cells[table.columns.symbol])[0]))
    return {_root(owner) for owner in owners if not owner.isdigit()}


def symbols_in_name(name: str, stored: Collection[str]) -> set[str]:
    """Those that Barb knows; failing that, a ticker in capitals, as in `AAPL_1d.csv`."""
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|parquet|dbn|gz|zst|bz2|xz|last))+$", "", name)
    first, *rest = re.findall(r"[^\W_]+", stem) or [""]
    # In the middle of a name, "es" and "si" are likelier to be words.
    words = [first, *(word for word in rest if word not in ("es", "si"))]
    roots = {_root(word.upper()) for word in words}
    known = {root for root in roots if root in stored or guess_profile(root) != "plain"} - {DEMO}
    is_ticker = re.fullmatch("[A-Z]{1,5}", first) and first not in _NO_TICKERS
    return known or ({first} if is_ticker and all(map(_OF_SIZE_OR_DATE.fullmatch, rest)) else set())


def _root(symbol: str) -> str:
    return found[1] if (found := _OF_A_FUTURE.fullmatch(symbol)) else symbol
