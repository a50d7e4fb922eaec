"""A sheet's rows as fills. Their times are as written: `clocks` finds what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from barb.data.importing.numbers import find_decimal_mark, is_blank
from barb.data.importing.options import DateOrder, DecimalMark
from barb.data.importing.trade_layouts import PLAIN, STATEMENT, STRATEGY_LIST
from barb.errors import BarbError
from barb.journal.contracts import contract_named, instrument_of
from barb.journal.sheet import Sheet
from barb.market.bars import Flags, Floats, Ints
from barb.market.instruments import BUILT_IN
from barb.notes import counted
from barb.settings import Settings

_BUYS = r"(?i)b$|bid$|buy|bot$|bought|cover|.*(?:long|largo|lungo|compra|длин)"
_SELLS = r"(?i)s$|ask$|sell|sld$|sold|.*(?:short|corto|court|curt|venda|корот)"
_CLOSES = r"(?i)(?:exit|closing|close)$|(?!(?:.*;)?O(?:;|$))(?:.*;)?C(?:;|$)"
_STILL_OPEN = r"(?i)(?:open|apertura|abiert.|abert.|apert.|ouvert.?|offen|откр.*)$"
_IN_FRACTIONS = re.compile(r"Z[BNFTCSWO]|UB|TN|KE")
_FRACTION = re.compile(r"(\d{2,})[ '’^](\d\d?)(\d?)")
_PRICES = ("price", "entry_price", "exit_price")


@dataclass(frozen=True)
class Options:
    tz: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    account: str | None = None
    symbol: str | None = None


@dataclass
class Reader:
    """`stored` are the symbols that have bars. `remarks` are for the report."""

    sheet: Sheet
    file_name: str
    options: Options
    settings: Settings
    stored: Sequence[str]
    remarks: list[str] = field(default_factory=list)

    def fills(self) -> pd.DataFrame:
        """With `stamp` for the time's text, and `lot` for the row that two fills may share."""
        self._keep(self._filled_rows())
        sample = self.sheet.cells.iloc[:: len(self.sheet.cells) // 300 + 1]
        money = sample.filter(regex="^(fee|pnl|value)").to_numpy().ravel().tolist()
        prices = sample.filter(_PRICES).to_numpy().ravel().tolist()
        self._mark = self.options.decimal or find_decimal_mark(
            [cell for cell in prices if not _FRACTION.fullmatch(cell)], money, self.sheet.separator
        )
        if self.sheet.layout is STRATEGY_LIST:
            self._pair_rows()
        self._keep(np.nan_to_num(self._numbers("quantity")) != 0, "quantity")
        sheet, rows = self.sheet, self._contracts()
        quantity = self._numbers("quantity")
        if self._mark == "comma" and not self.options.decimal:
            thousands = sheet.text("quantity").str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").to_numpy()
            sheet.refuse(thousands, "quantity", "surely a fraction; if it is, pass --decimal comma")
        if "side" not in sheet and sheet.layout is PLAIN and (quantity > 0).all():
            raise BarbError("It has no column headed side, and no quantity below 0 for a sale.")
        rows["quantity"] = self._signs() * abs(quantity) if "side" in sheet else quantity
        rows["account"] = self.options.account or sheet.text("account")
        rows["fee"], rows["pnl"] = self._fees(abs(quantity)), self._numbers("pnl")
        rows["closes"] = sheet.text("effect").str.match(_CLOSES)
        rows["lot"] = rows.index
        ends = [self._prices(role, rows) for role in _PRICES if role in sheet]
        moved = rows["quantity"] * (ends[-1] - ends[0])
        self._set_point_values(rows, ends[0], moved)
        if sheet.layout is STRATEGY_LIST:  # its P&L is net of any commission
            charged = (moved * rows["point_value"] - rows["pnl"]).round(2)
            rows["fee"] = charged if charged.min() > 0.01 else np.nan
        rows["id"] = self._ids()
        if "entered" not in sheet:
            stamps, dates = sheet.text("time"), sheet.text("date")
            stamps = stamps.mask(stamps.str.match(r"\d\d?:\d\d"), dates + " " + stamps)
            return rows.assign(stamp=stamps, price=ends[0], rank=_in_order(rows["id"]))
        rows["fee"] /= 2
        entries = rows.assign(stamp=sheet.text("entered"), price=ends[0], pnl=rows["pnl"] * 0)
        exits = rows.assign(stamp=sheet.text("left"), price=ends[1], quantity=-rows["quantity"])
        ids = pd.concat([sheet.text("entry_id"), sheet.text("exit_id")])
        return pd.concat([entries, exits]).assign(rank=_in_order(ids))

    def _numbers(self, role: str) -> Floats:
        return self.sheet.numbers(role, self._mark)

    def _keep(self, rows: Flags, lacking: str = "") -> None:
        if lacking:  # an order that never filled has no price either
            priced = ~self.sheet.text("price" if "price" in self.sheet else "entry_price").isin(
                [""]
            )
            blank = self.sheet.text(lacking).map(is_blank)
            self.sheet.refuse((priced & blank).to_numpy(bool), lacking, "a number")
        if not rows.any():
            raise BarbError("It has no fills.")
        self.sheet = replace(self.sheet, cells=self.sheet.cells[rows])

    def _filled_rows(self) -> Flags:
        sheet = self.sheet
        if sheet.layout is STATEMENT:  # orders, trades and closed lots repeat the same shares
            detail, asset = sheet.text("detail").str.title(), sheet.text("asset")
            kept = detail == ("Order" if (detail == "Order").any() else "Trade")
            known = asset.str.match(r"(?i)Stocks|Futures$")
            for kind, count in asset[kept & ~known].value_counts().items():
                self.remarks.append(f"Left out {counted(count, 'row')} of {kind}.")
            return (kept & known).to_numpy()
        if "status" in sheet:
            return sheet.text("status").str.match("(?i)filled|executed").to_numpy()
        return (sheet.cells.filter([*sheet.layout.needs]) != "").sum(axis=1).to_numpy() > 2

    def _pair_rows(self) -> None:
        """A trade has two rows, and its exit comes first unless they say otherwise."""
        cells, sheet = self.sheet.cells, self.sheet
        alone = cells.groupby("number")["number"].transform("size") != 2
        sheet.refuse(alone.to_numpy(), "number", "a trade with one entry and one exit")
        enters = cells["side"].str.match("(?i)entr|einst|ingr|вход")
        pairs = cells.loc[enters.sort_values(kind="stable").index].groupby("number", sort=False)
        exits, lots = pairs.head(1), pairs.tail(1)
        exits = exits.set_index("number").loc[lots["number"]].set_axis(lots.index)
        lots = lots.rename(columns={"time": "entered", "price": "entry_price"})
        lots = lots.assign(left=exits["time"], exit_price=exits["price"])
        latest = lots["number"].str.zfill(12) == lots["number"].str.zfill(12).max()
        is_open = (latest & exits["signal"].str.match(_STILL_OPEN)) | (exits["price"] == "")
        if is_open.any():
            self.remarks.append(f"Left out the trade of line {is_open.idxmax()}: it is still open.")
        self.sheet = replace(sheet, cells=lots)
        self._keep(~is_open.to_numpy())
        self.sheet.cells["symbol"] = self.options.symbol or self._unnamed_symbol()

    def _unnamed_symbol(self) -> str:
        """From the file's name, or else the one stored market whose point is worth what its is."""
        worth = self._numbers("value") / self._numbers("entry_price") / self._numbers("quantity")
        words = set(re.split(r"[^A-Z0-9]+", re.sub(r"\d!", "", self.file_name.upper())))
        named = [symbol for symbol in {*BUILT_IN, *self.stored} if symbol in words]
        checked_by_bars = [] if self.options.tz else [s for s in self.stored if s != "DEMO"]
        found = [
            symbol
            for symbol in named or checked_by_bars
            if not abs(worth[0] / (instrument_of(symbol, "", self.settings).point_value or 1) - 1)
            > 0.01
        ]
        if len(found) != 1:
            raise BarbError("It doesn't name its symbol. Pass --symbol, such as --symbol NQ.")
        return found[0]

    def _contracts(self) -> pd.DataFrame:
        sheet, found = self.sheet, {}
        written = sheet.text("symbol") + "\n" + sheet.text("asset")
        for key in written.unique():
            text, _, asset = key.rpartition("\n")
            try:
                symbol, name, is_future = contract_named(text)
            except BarbError:
                sheet.refuse((written == key).to_numpy(), "symbol", "a symbol")
                raise
            is_stock = asset.title().startswith("Stocks") or re.match("NYSE|NASDAQ|AMEX", text)
            profile = "stock" if is_stock else "futures" if is_future or asset else ""
            instrument = instrument_of(symbol, profile, self.settings)
            if instrument.profile == "plain" and instrument.point_value is None:
                instrument = instrument_of(symbol, "stock", self.settings)
                self.remarks.append(f"{symbol} is taken for a stock, on which a point is $1.")
            in_units = instrument.profile == "fx" and sheet.layout is not PLAIN  # and not in lots
            worth = 1.0 if in_units else instrument.point_value or np.nan
            found[key] = symbol, name, instrument.profile, worth, instrument.currency
        columns = ["symbol", "contract", "profile", "point_value", "currency"]
        rows = pd.DataFrame(found.values(), list(found), columns).loc[written]
        rows.index = written.index
        stated = sheet.text("currency").str.upper().replace({"USD": "$", "EUR": "€", "GBP": "£"})
        sheet.refuse(~stated.str.match("([$€£]|[A-Z]{3,4})?$").to_numpy(), "currency", "a code")
        return rows.assign(currency=stated.mask(stated == "", rows["currency"]))

    def _signs(self) -> Floats:
        sides = self.sheet.text("side")
        sells = sides.str.match(_SELLS).to_numpy()
        self.sheet.refuse(~sells & ~sides.str.match(_BUYS).to_numpy(), "side", "a buy or a sale")
        return np.where(sells, -1.0, 1.0)

    def _prices(self, role: str, rows: pd.DataFrame) -> Floats:
        cells = self.sheet.cells.copy(deep=False)
        fractional = rows["symbol"].str.fullmatch(_IN_FRACTIONS.pattern)
        cells.loc[fractional, role] = [self._as_decimal(cell) for cell in cells[role][fractional]]
        prices = replace(self.sheet, cells=cells).numbers(role, self._mark)
        self.sheet.refuse(np.isnan(prices), role, "a number")
        return prices

    def _as_decimal(self, cell: str) -> str:
        """`110 045` is 110 and 4.5 32nds, and a grain's `450 2` is 450 and 2 eighths."""
        if not (found := _FRACTION.fullmatch(cell)):
            return cell
        whole, parts, eighths = found.groups()
        price = int(whole) + (int(parts) + round(int(eighths or 0) * 0.8 + 0.1) / 8) / (
            32 if parts[1:] else 8
        )
        return f"{price:.8f}".replace(".", "," if self._mark == "comma" else ".")

    def _fees(self, sizes: Floats) -> Floats:
        """NaN where the file has none."""
        parts = self.sheet.cells.filter(regex=r"^fee \d").columns
        fees = pd.DataFrame({role: self._numbers(role) for role in parts}, range(len(sizes)))
        total = fees.sum(axis=1, min_count=1).fillna(pd.Series(self._numbers("fee_each") * sizes))
        return np.asarray(-total if total.sum() < 0 else total, dtype=float)

    def _set_point_values(self, rows: pd.DataFrame, price: Floats, moved: pd.Series) -> None:
        """Where Barb doesn't know the contract, the file's own amounts may tell."""
        rows["point_value"] = pd.Series(self._numbers("point_value"), rows.index).fillna(
            rows["point_value"]
        )
        for symbol, own in rows[rows["point_value"].isna()].groupby("symbol"):
            mine = rows["symbol"] == symbol
            by_value = abs(self._numbers("value") / price / rows["quantity"])[mine].dropna()
            gross = own["pnl"] + own["fee"].fillna(0) * (
                self.sheet.layout.platform == "NinjaTrader"
            )
            by_pnl = (gross / moved[mine].replace(0, np.nan)).dropna()
            implied = by_value if len(by_value) else by_pnl
            if not (implied.median() > 0 and np.ptp(implied) < 0.01 * implied.median()):
                raise BarbError(
                    f"The worth of a point of {symbol} is unknown. Set point_value under "
                    f"[instruments.{symbol}] in the settings."
                )
            rows.loc[mine, "point_value"] = float(f"{implied.median():.3g}")

    def _ids(self) -> pd.Series:
        """Empty if a spreadsheet has turned any into 7E+11."""
        ids = self.sheet.text("id") + self.sheet.text("entry_id") + self.sheet.text("exit_id")
        return ids.str[:0] if ids.str.contains(r"^$|\d[Ee]\+\d").any() else ids


def _in_order(ids: pd.Series) -> Ints:
    """Ids that count up put the fills of one second in order. Zeros for any others."""
    counts_up = ids.str.fullmatch(r"\d{1,18}").all()
    return ids.to_numpy(np.int64) if counts_up else np.zeros(len(ids), dtype=np.int64)
