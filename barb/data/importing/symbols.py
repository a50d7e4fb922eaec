"""The symbol that a file names, the rows that belong to it, and their contracts."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from barb.data.import_log import ImportLog, quoted
from barb.data.importing.columns import as_symbol
from barb.data.importing.numbers import distinct
from barb.data.importing.tables import RawTable
from barb.data.series import MONTH_CODES
from barb.errors import BarbError
from barb.market.instruments import BUILT_IN, DEMO, contracts_on, guess_profile

_CODED = re.compile(rf"[@/]?([A-Z0-9]{{1,4}}?) ?([{MONTH_CODES}])(\d{{4}}|\d\d?)(\.[A-Z]+)?")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_MONTH = rf"0[1-9]-|1[0-2]-|{'|'.join(_MONTHS)}"
_SPELLED = re.compile(rf"([A-Z0-9]{{1,4}})[ _]({_MONTH})(\d\d)")  # `NQ 03-24` or `NQ MAR24`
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


def keep_instrument(rows: pd.DataFrame, symbol: str, log: ImportLog) -> pd.DataFrame:
    """Drop spreads, and other instruments that share the file."""
    owners = {name: owner_of(name) for name in rows["symbol"].unique()} if "symbol" in rows else {}
    candidates = sorted({owner for owner in owners.values() if owner})
    if len(candidates) == 1 and _is_another(candidates[0], symbol):
        log.warnings.append(f"The file says that these are bars of {quoted(candidates[0])}.")
    if len(owners) == 1 or not candidates:
        return rows
    if symbol not in candidates and len(candidates) > 1:
        raise BarbError(
            f"It holds several instruments: {quoted(', '.join(candidates))}. "
            "Pass one of them as --symbol."
        )
    chosen = symbol if symbol in candidates else candidates[0]
    spreads = rows["symbol"].isin([name for name, of in owners.items() if of is None])
    ours = rows["symbol"].isin([name for name, of in owners.items() if of in (chosen, "")])
    log.left_out.add("of spreads", spreads.sum())
    log.left_out.add("of other instruments", (~ours & ~spreads).sum())
    return rows[ours]


def name_contracts(rows: pd.DataFrame, file_name: str, symbol: str) -> pd.Categorical | None:
    """Each row's contract, as in `NQH2024`, from the symbol column or else the file's name."""
    if "symbol" in rows:
        codes, names = pd.factorize(rows["symbol"])
    else:
        codes, names = np.zeros(1, dtype=int), pd.Index([contract_in_name(file_name, symbol) or ""])
    parsed = list(filter(None, map(parse_contract, names)))
    if len(parsed) < len(names):
        return None
    years = rows["wall"].to_numpy("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970
    positions, pairs = pd.factorize(codes * 10_000 + years)
    contracts = [_full_name(parsed[pair // 10_000], int(pair % 10_000)) for pair in pairs]
    # On its own, a name such as NQ_M15 or NQ1 is a contract only if it expires near its bars.
    if len(names) == 1:
        expires = int(contracts[0][-4:])
        if len(set(contracts)) > 1 or not years.max() <= expires <= years.max() + 1:
            return None
    return pd.Categorical(np.array(contracts, dtype=object)).take(positions)


def contract_in_name(name: str, symbol: str) -> str | None:
    """`NQH24-CME`, `F.US.ENQH24`, `NQ_H24`, `NQ-2024H` or `NQ 03-24`, among whatever else."""
    # A micro trades at its big contract's prices, so either's files may be imported as the other.
    others = contracts_on(BUILT_IN[symbol]) if symbol in BUILT_IN else BUILT_IN
    roots = "|".join(map(re.escape, [symbol, *others]))
    name = re.sub(r"(?<![A-Z\d])EP(?=[A-Z]\d)", "ES", name.upper())  # as CQG calls it
    start, end = rf"(?<![A-Z\d])[EQ]??({roots})E?", r"(?![A-Z\d])"
    month, year = f"([{MONTH_CODES}])", r"(\d{4}|\d\d)"
    if re.search(rf"{month}\d+-(({roots})[ _]?)?{month}\d+{end}", name):  # a spread
        return None
    # After a separator, one digit is no year: NQ_M1 and NQ_Q1 are a bar size and a quarter.
    if found := re.search(rf"{start}(?:[ _.-](?=.\d\d))?{month}(\d{{4}}|\d\d?){end}", name):
        return "".join(found.groups())
    if found := re.search(rf"{start}[ _.-]*{year}{month}{end}", name):
        # NQ_30M is a bar size.
        return found[1] + found[3] + found[2] if len(found[2]) == 4 or found[3] != "M" else None
    found = re.search(rf"{start}[ _]((?:{_MONTH})\d\d){end}(?!-\d)", name)
    return f"{found[1]} {found[2]}" if found else None


def _is_another(name: str, symbol: str) -> bool:
    """`NQ.c.0` and `BTC-USD` may be NQ and BTCUSD, but MNQ is not NQ, nor AAPL MSFT."""
    if {name, symbol} <= set(BUILT_IN):
        return name != symbol
    theirs, ours = (re.sub(r"[\W_]", "", text) for text in (name, symbol))
    return not (theirs.isdigit() or theirs in ours or ours in theirs)


def parse_contract(text: str) -> tuple[str, str, str] | None:
    """A contract's root, month code and year digits."""
    text = text.strip().upper()
    if match := _SPELLED.fullmatch(text):
        month = _MONTHS.index(match[2]) if match[2] in _MONTHS else int(match[2][:2]) - 1
        return match[1], MONTH_CODES[month], match[3]
    match = _CODED.fullmatch(text.replace("_", " "))
    return (match[1], match[2], match[3]) if match else None


def owner_of(text: str) -> str | None:
    """The instrument that a symbol belongs to; None for a spread."""
    if contract := parse_contract(text):
        return contract[0]
    text = text.strip().upper()
    if re.search(rf"[{MONTH_CODES}]\d\d?\b.*[-:]|:.*[{MONTH_CODES}]\d\d?\b|^UD:", text):
        return None
    return as_symbol(text)


def _full_name(contract: tuple[str, str, str], traded_in: int) -> str:
    root, month, digits = contract
    # `H4` is the first March of a year ending in 4 that is not long past.
    earliest = traded_in - 1
    return f"{root}{month}{earliest + (int(digits) - earliest) % 10 ** len(digits)}"
