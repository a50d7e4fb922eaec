"""A platform's export as fills. Their times are as written: `clocks` finds what they mean."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from barb.data.import_log import quoted
from barb.data.importing.columns import named_prices, plain_name
from barb.data.importing.files import decoded
from barb.data.importing.numbers import find_decimal_mark, parse_numbers
from barb.data.importing.options import DecimalMark, TradeOptions
from barb.data.importing.symbols import parse_contract
from barb.data.importing.trade_layouts import (
    PLAIN,
    STATEMENT,
    STRATEGY_LIST,
    ZONE_IN_HEADING,
    Layout,
    Places,
    find_layout,
)
from barb.errors import BarbError
from barb.journal.contracts import instrument_of
from barb.market.bars import Flags, Ints
from barb.market.instruments import BUILT_IN, DEMO, normalize_symbol
from barb.market.store import Store
from barb.notes import counted

MAX_ROWS = 1_000_000
_HEAD = 200  # lines, among which a header stands
_TOTAL_OR_COMMENT = re.compile(r"(?i)totals?\b|#(?!#+$|N/A$|\S+[!?]$)")  # but not #DIV/0!
_BUYS = r"(?i)b$|bid$|buy|bot$|bought|cover|.*(?:long|largo|lungo|compra|длин)"
_SELLS = r"(?i)s$|ask$|sell|sld$|sold|.*(?:short|corto|court|curt|venda|корот)"
_CLOSES = r"(?i)(?:exit|closing|close)$|(?!(?:.*;)?O(?:;|$))(?:.*;)?C(?:;|$)"
_STILL_OPEN = r"(?i)(?:open|apertura|abiert.|abert.|apert.|ouvert.?|offen|откр.*)$"
_IN_FRACTIONS = r"Z[BNFTCSWO]|UB|TN|KE"
_FRACTION = re.compile(r"(\d{2,})[ '’^](\d\d?)(\d?)")
_PRICES = ("price", "entry_price", "exit_price")


class Export:
    """`fills` have `stamp` for their time's text, and `lot` for the row that two may share.

    `zone` is as a heading or the layout has it. `remarks` are for the report.
    """

    def __init__(self, name: str, content: bytes, options: TradeOptions, bars: Store) -> None:
        self.name, self.options, self.bars, self.remarks = name, options, bars, list[str]()
        text = decoded(content)
        try:
            separator = _find_separator(text)
            self.layout, self.zone, self._cells = _read_cells(text, separator)
        except csv.Error as error:
            raise BarbError(f"It is damaged or not a table: {error}.") from None
        self._keep(self._filled_rows())
        self._mark = options.decimal or self._decimal_mark(separator)
        if self.layout is STRATEGY_LIST:
            self._pair_rows()
        # An order that was never filled has no quantity, and no price either.
        quantity, priced = self._numbers("quantity"), self._cells.filter(_PRICES) != ""
        self._refuse(quantity.isna() & priced.any(axis=1), "quantity", "is not a number")
        self._keep(quantity.abs() > 0)
        self.fills = self._fills()

    def _text(self, role: str) -> pd.Series:
        return self._cells.get(role, pd.Series("", self._cells.index, dtype="str"))

    def _numbers(self, role: str) -> pd.Series:
        """NaN where a cell is empty."""
        values, unreadable = parse_numbers(as_column(self._text(role)), self._mark)
        self._refuse(unreadable, role, "is not a number")
        return pd.Series(values, self._cells.index)

    def _refuse(self, rows: Flags | pd.Series, role: str, problem: str) -> None:
        name = "P&L" if role == "pnl" else role.rstrip(" 0123456789").replace("_", " ")
        refuse(self._text(role), rows, name, problem)

    def _keep(self, rows: pd.Series) -> None:
        if not rows.any():
            raise BarbError("It has no fills.")
        self._cells = self._cells[rows]

    def _decimal_mark(self, separator: str) -> DecimalMark:
        sample = self._cells.iloc[:: len(self._cells) // 300 + 1]
        money = sample.filter(regex="^(fee|pnl|value)").to_numpy().ravel().tolist()
        prices = [c for c in sample.filter(_PRICES).to_numpy().flat if not _FRACTION.fullmatch(c)]
        return find_decimal_mark(prices, money, separator)

    def _filled_rows(self) -> pd.Series:
        if self.layout is STATEMENT:  # orders, trades and closed lots repeat the same shares
            detail, asset = self._text("detail").str.title(), self._text("asset")
            kept = detail == ("Order" if (detail == "Order").any() else "Trade")
            known = asset.str.match(r"(?i)Stocks|Futures$")
            for kind, count in asset[kept & ~known].value_counts().items():
                self.remarks.append(f"Left out {counted(count, 'row')} of {kind}.")
            return kept & known
        if "status" in self._cells:
            return self._text("status").str.match("(?i)filled|executed")
        return (self._cells.filter(self.layout.needed) != "").sum(axis=1) > 2

    def _pair_rows(self) -> None:
        """A trade has two rows, and its exit comes first unless they say otherwise."""
        cells = self._cells
        alone = cells.groupby("number")["number"].transform("size") != 2
        self._refuse(alone, "number", "is not of a trade with one entry and one exit")
        enters = cells["side"].str.match("(?i)entr|einst|ingr|вход")
        pairs = cells.loc[enters.sort_values(kind="stable").index].groupby("number", sort=False)
        exits, lots = pairs.head(1), pairs.tail(1)
        exits = exits.set_index("number").loc[lots["number"]].set_axis(lots.index)
        lots = lots.rename(columns={"time": "entered", "price": "entry_price"})
        lots = lots.assign(left=exits["time"], exit_price=exits["price"])
        # Trades that are still open all "leave" on the last bar, or have no exit.
        at_the_end = exits["time"] == exits["time"].iloc[lots["number"].str.zfill(12).argmax()]
        is_open = at_the_end & (exits["signal"].str.match(_STILL_OPEN) | (exits["price"] == ""))
        if count := is_open.sum():
            self.remarks.append(f"Left out: {counted(count, 'trade')} still open at the end.")
        self._cells = lots
        self._keep(~is_open)
        self._cells["symbol"] = self.options.symbol or self._unnamed_symbol()

    def _unnamed_symbol(self) -> str:
        """From the file's name, or else the one stored market whose point is worth what its is."""
        worth = self._numbers("value") / self._numbers("entry_price") / self._numbers("quantity")
        words = set(re.split(r"[^A-Z0-9]+", re.sub(r"\d!", "", self.name.upper())))
        stored = self.bars.symbols()
        named = [symbol for symbol in {*BUILT_IN, *stored} if symbol in words]
        checked_by_bars = [] if self.options.tz else [s for s in stored if s != DEMO]
        points = {
            symbol: instrument_of(symbol, "", self.bars.settings).point_value or 1
            for symbol in named or checked_by_bars
        }
        found = [s for s, point in points.items() if not abs(worth.iloc[0] / point - 1) > 0.01]
        if len(found) != 1:
            raise BarbError("It doesn't name its symbol. Pass --symbol, such as --symbol NQ.")
        return found[0]

    def _fills(self) -> pd.DataFrame:
        rows = self._contracts()
        rows["quantity"] = self._quantities()
        rows["account"] = self.options.account or self._text("account")
        rows["fee"], rows["pnl"] = self._fees(rows["quantity"].abs()), self._numbers("pnl")
        rows["closes"] = self._text("effect").str.match(_CLOSES)
        rows["lot"], rows["id"] = rows.index, self._ids()
        ends = [self._prices(role, rows) for role in _PRICES if role in self._cells]
        moved = rows["quantity"] * (ends[-1] - ends[0])
        self._set_point_values(rows, ends[0], moved)
        if self.layout is STRATEGY_LIST:  # its P&L is net of any commission
            charged = (moved * rows["point_value"] - rows["pnl"]).round(2)
            rows["fee"] = charged if charged.min() > 0.01 else np.nan
        if "entered" not in self._cells:
            stamps, dates = self._text("time"), self._text("date")
            stamps = stamps.mask(stamps.str.match(r"\d\d?:\d\d"), dates + " " + stamps)
            return rows.assign(stamp=stamps, price=ends[0], rank=_ranks(rows["id"]))
        rows["fee"] /= 2
        entries = rows.assign(stamp=self._text("entered"), price=ends[0], pnl=rows["pnl"] * 0)
        exits = rows.assign(stamp=self._text("left"), price=ends[1], quantity=-rows["quantity"])
        ids = pd.concat([self._text("entry_id"), self._text("exit_id")])
        return pd.concat([entries, exits]).assign(rank=_ranks(ids))

    def _contracts(self) -> pd.DataFrame:
        found = {}
        written = self._text("symbol") + "\n" + self._text("asset")
        for key in written.unique():
            text, _, asset = key.rpartition("\n")
            try:
                symbol, name, is_future = _contract_named(text)
            except BarbError:
                problem = "is not a stock or a future that Barb can read"
                self._refuse(written == key, "symbol", problem)
                raise
            is_stock = asset.title().startswith("Stocks") or re.match("NYSE|NASDAQ|AMEX", text)
            profile = "stock" if is_stock else "futures" if is_future or asset else ""
            instrument = instrument_of(symbol, profile, self.bars.settings)
            if instrument.profile == "plain" and instrument.point_value is None:
                instrument = instrument_of(symbol, "stock", self.bars.settings)
                self.remarks.append(f"{symbol} is taken for a stock, on which a point is $1.")
            in_units = instrument.profile == "fx" and self.layout is not PLAIN  # and not in lots
            worth = 1.0 if in_units else instrument.point_value or np.nan
            found[key] = symbol, name, instrument.profile, worth, instrument.currency
        columns = ["symbol", "contract", "profile", "point_value", "currency"]
        rows = pd.DataFrame(found.values(), list(found), columns).loc[written]
        rows.index = written.index
        stated = self._text("currency").str.upper().replace({"USD": "$", "EUR": "€", "GBP": "£"})
        is_code = stated.str.match("([$€£]|[A-Z]{3,4})?$")
        self._refuse(~is_code, "currency", "is not a code such as USD")
        return rows.assign(currency=stated.mask(stated == "", rows["currency"]))

    def _quantities(self) -> pd.Series:
        """Below 0 for a sale."""
        quantity = self._numbers("quantity")
        if self._mark == "comma" and not self.options.decimal:
            doubtful = self._text("quantity").str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
            advice = "may be in thousands. If it is a fraction, pass --decimal comma"
            self._refuse(doubtful, "quantity", advice)
        if "side" not in self._cells:
            if self.layout is PLAIN and (quantity > 0).all():
                raise BarbError("It has no column headed side, and no quantity below 0 for a sale.")
            return quantity
        sells, buys = (self._text("side").str.match(words) for words in (_SELLS, _BUYS))
        self._refuse(~sells & ~buys, "side", "is neither buy nor sell")
        return quantity.abs() * np.where(sells, -1, 1)

    def _prices(self, role: str, rows: pd.DataFrame) -> pd.Series:
        cells, fractional = self._cells, rows["symbol"].str.fullmatch(_IN_FRACTIONS)
        cells.loc[fractional, role] = [self._as_decimal(cell) for cell in cells[role][fractional]]
        prices = self._numbers(role)
        self._refuse(prices.isna(), role, "is not a number")
        return prices

    def _as_decimal(self, cell: str) -> str:
        """`110 045` is 110 and 4.5 32nds, and a grain's `450 2` is 450 and 2 eighths."""
        if not (found := _FRACTION.fullmatch(cell)):
            return cell
        whole, parts, last = found.groups()
        eighths = math.ceil(int(last or 0) * 8 / 10)  # the digit is cut short: 2 is .25, 3 is .375
        price = int(whole) + (int(parts) + eighths / 8) / (32 if len(parts) == 2 else 8)
        return f"{price:.8f}".replace(".", "," if self._mark == "comma" else ".")

    def _fees(self, sizes: pd.Series) -> pd.Series:
        """NaN where the file has none."""
        parts = self._cells.filter(regex=r"^fee \d").columns
        fees = pd.DataFrame({role: self._numbers(role) for role in parts}, sizes.index)
        total = fees.sum(axis=1, min_count=1).astype(float)
        total = total.fillna(self._numbers("fee_each") * sizes)
        return -total if total.sum() < 0 else total

    def _set_point_values(self, rows: pd.DataFrame, price: pd.Series, moved: pd.Series) -> None:
        """Where Barb doesn't know the contract, the file's own amounts may tell."""
        rows["point_value"] = self._numbers("point_value").fillna(rows["point_value"])
        is_net = self.layout.platform == "NinjaTrader"
        gross = rows["pnl"] + (rows["fee"].fillna(0) if is_net else 0)
        for symbol in rows["symbol"][rows["point_value"].isna()].unique():
            own = rows["symbol"] == symbol
            by_value = abs(self._numbers("value") / price / rows["quantity"])[own].dropna()
            implied = by_value if len(by_value) else (gross / moved)[own & (moved != 0)].dropna()
            if not (implied.median() > 0 and np.ptp(implied) < 0.01 * implied.median()):
                raise BarbError(
                    f"Barb doesn't know what a point of {symbol} is worth. Set point_value under "
                    f"[instruments.{symbol}] in the settings."
                )
            rows.loc[own, "point_value"] = float(f"{implied.median():.3g}")

    def _ids(self) -> pd.Series:
        """Empty if a spreadsheet has turned any into 7E+11."""
        ids = self._text("id") + self._text("entry_id") + self._text("exit_id")
        return ids.str[:0] if ids.str.contains(r"^$|\d[Ee]\+\d").any() else ids


def _ranks(ids: pd.Series) -> Ints:
    """Ids that count up put the fills of one second in order. Zeros for any others."""
    counts_up = ids.str.fullmatch(r"\d{1,18}").all()
    return ids.to_numpy(np.int64) if counts_up else np.zeros(len(ids), dtype=np.int64)


def _contract_named(text: str) -> tuple[str, str, bool]:
    """The symbol, the contract and whether it is a future: `MNQ` and `MNQZ4`, from `MNQ 12-24`,
    `MNQ DEC24` or `MNQZ24_FUT_CME (account)`. `CME_MINI:MNQ1!` is a future too."""
    text = " ".join(text.upper().split())
    text = re.sub(r"^.*:|^/| ?[(\[].*|(_FUT)?[-_.](CME|CBOT|NYMEX|COMEX)\w*", "", text)
    if continuous := re.fullmatch(r"(\w+)\d!", text):
        return normalize_symbol(continuous[1]), text, True
    if parts := parse_contract(text):
        root, month, year = parts
        return root, root + month + year[-1], True
    symbol = normalize_symbol(re.sub(r"[ /](?=[A-Z]$)", ".", text).replace("/", ""))  # BRK B
    return symbol, symbol, False


def as_column(cells: pd.Series) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(cells, "str")])


def refuse(cells: pd.Series, rows: Flags | pd.Series, name: str, problem: str) -> None:
    """No row is skipped: without one fill, every later trade would be wrong."""
    for line, cell in cells[np.asarray(rows)].items():
        raise BarbError(f"Line {line:,}: the {name} {quoted(cell)} {problem}.")


def _find_separator(text: str) -> str:
    if not text.strip():
        raise BarbError("It is empty.")
    searched = None if "Trades" in text else _HEAD  # a statement's trades may be far down
    for separator in ",;\t|":
        if any(map(_header, islice(_rows(text, separator), searched))):
            return separator
    head = [re.split(r"[,;\t|]", line[:1000]) for line in text[:20_000].splitlines()]
    if any(len(named_prices(list(map(plain_name, line)))) == 4 for line in head):
        raise BarbError("These are price bars, not trades. Bring them in with `barb data import`.")
    raise BarbError(
        "Its headings match no export that Barb knows. A plain CSV of fills needs the headings "
        "time, symbol, side, quantity and price. For price bars, use `barb data import`."
    )


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _header(row: list[str]) -> tuple[Layout, Places] | None:
    return None if len(row) < 4 or re.search(r"\d[.,:]\d", " ".join(row)) else find_layout(row)


def _read_cells(text: str, separator: str) -> tuple[Layout, str | None, pd.DataFrame]:
    """By line number, with a column for each role, and `fee 0`, `fee 1` and so on.

    A file may have several sections, each with its own header.
    """
    layout, zone, rows = None, None, {}
    for line, written in enumerate(_rows(text, separator), 1):
        row = [normalize("NFKC", cell) for cell in written]  # a full-width label is that label
        if line > MAX_ROWS:
            raise BarbError(f"It has more than {MAX_ROWS:,} lines, the limit for one file.")
        if (found := _header(row)) and (layout is None or found[0] is layout):
            layout, places = found
            fees = {f"fee {n}": place for n, place in enumerate(places.pop("fee", []))}
            columns = {role: each[0] for role, each in places.items()} | fees
            last_needed = max(columns[role] for role in layout.needed)
            stated = ZONE_IN_HEADING.search(row[columns.get("time", 0)].strip())
            zone, width = stated[1] if stated else layout.zone, len(row)
        elif found and layout is not STATEMENT:
            raise BarbError(f"Line {line:,} starts another kind of export. Give it its own file.")
        elif layout and _is_record(row, layout):
            if len(row) <= last_needed or any(row[width:]):
                raise BarbError(f"Line {line:,} has {len(row)} cells, and its header {width}.")
            if "\n" in row[-1] and row[-1].count(separator) >= len(layout.needed):
                raise BarbError(f"A quote is never closed in line {line:,}.")
            row += [""] * (width - len(row))
            rows[line] = {role: row[place].strip() for role, place in columns.items()}
    if not (layout and rows):
        raise BarbError("It has a header, but no rows.")
    return layout, zone, pd.DataFrame(list(rows.values()), list(rows)).fillna("")


def _is_record(row: list[str], layout: Layout) -> bool:
    """Not a title, a total or another part of a statement."""
    if layout is STATEMENT:
        return [plain_name(cell) for cell in row[:2]] == ["trades", "data"]
    filled = list(filter(None, row))
    has_figures = bool(re.search(r"\d", "".join(filled)))
    return len(filled) > 2 and has_figures and not _TOTAL_OR_COMMENT.match(filled[0])
