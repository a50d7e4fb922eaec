"""An export's rows as fills. Their times are as written: `clocks` finds what they mean."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from barb.data.importing.numbers import find_decimal_mark
from barb.data.importing.options import DecimalMark, TradeOptions
from barb.data.importing.trade_layouts import PLAIN, STATEMENT, STRATEGY_LIST
from barb.errors import BarbError
from barb.journal.contracts import contract_named, instrument_of
from barb.journal.exports import Export
from barb.market.bars import Ints
from barb.market.instruments import BUILT_IN
from barb.notes import counted
from barb.settings import Settings

_BUYS = r"(?i)b$|bid$|buy|bot$|bought|cover|.*(?:long|largo|lungo|compra|длин)"
_SELLS = r"(?i)s$|ask$|sell|sld$|sold|.*(?:short|corto|court|curt|venda|корот)"
_CLOSES = r"(?i)(?:exit|closing|close)$|(?!(?:.*;)?O(?:;|$))(?:.*;)?C(?:;|$)"
_STILL_OPEN = r"(?i)(?:open|apertura|abiert.|abert.|apert.|ouvert.?|offen|откр.*)$"
_IN_FRACTIONS = r"Z[BNFTCSWO]|UB|TN|KE"
_FRACTION = re.compile(r"(\d{2,})[ '’^](\d\d?)(\d?)")
_PRICES = ("price", "entry_price", "exit_price")


@dataclass
class FillReader:
    """`stored` are the symbols that have bars. `remarks` are for the report."""

    export: Export
    file_name: str
    options: TradeOptions
    settings: Settings
    stored: Sequence[str]
    remarks: list[str] = field(default_factory=list)

    def fills(self) -> pd.DataFrame:
        """With `stamp` for the time's text, and `lot` for the row that two fills may share."""
        self._keep(self._filled_rows())
        self._mark = self.options.decimal or self._decimal_mark()
        if self.export.layout is STRATEGY_LIST:
            self._pair_rows()
        self._drop_unfilled_orders()
        export, rows = self.export, self._contracts()
        rows["quantity"] = self._quantities()
        rows["account"] = self.options.account or export.text("account")
        rows["fee"], rows["pnl"] = self._fees(rows["quantity"].abs()), self._numbers("pnl")
        rows["closes"] = export.text("effect").str.match(_CLOSES)
        rows["lot"], rows["id"] = rows.index, self._ids()
        ends = [self._prices(role, rows) for role in _PRICES if role in export]
        moved = rows["quantity"] * (ends[-1] - ends[0])
        self._set_point_values(rows, ends[0], moved)
        if export.layout is STRATEGY_LIST:  # its P&L is net of any commission
            charged = (moved * rows["point_value"] - rows["pnl"]).round(2)
            rows["fee"] = charged if charged.min() > 0.01 else np.nan
        if "entered" not in export:
            stamps, dates = export.text("time"), export.text("date")
            stamps = stamps.mask(stamps.str.match(r"\d\d?:\d\d"), dates + " " + stamps)
            return rows.assign(stamp=stamps, price=ends[0], rank=_ranks(rows["id"]))
        rows["fee"] /= 2
        entries = rows.assign(stamp=export.text("entered"), price=ends[0], pnl=rows["pnl"] * 0)
        exits = rows.assign(stamp=export.text("left"), price=ends[1], quantity=-rows["quantity"])
        ids = pd.concat([export.text("entry_id"), export.text("exit_id")])
        return pd.concat([entries, exits]).assign(rank=_ranks(ids))

    def _numbers(self, role: str) -> pd.Series:
        return self.export.numbers(role, self._mark)

    def _decimal_mark(self) -> DecimalMark:
        sample = self.export.cells.iloc[:: len(self.export.cells) // 300 + 1]
        money = sample.filter(regex="^(fee|pnl|value)").to_numpy().ravel().tolist()
        prices = [c for c in sample.filter(_PRICES).to_numpy().flat if not _FRACTION.fullmatch(c)]
        return find_decimal_mark(prices, money, self.export.separator)

    def _keep(self, rows: pd.Series) -> None:
        if not rows.any():
            raise BarbError("It has no fills.")
        self.export = replace(self.export, cells=self.export.cells[rows])

    def _drop_unfilled_orders(self) -> None:
        """They have no quantity, and no price either."""
        quantity, priced = self._numbers("quantity"), self.export.cells.filter(_PRICES) != ""
        self.export.refuse(quantity.isna() & priced.any(axis=1), "quantity", "is not a number")
        self._keep(quantity.abs() > 0)

    def _filled_rows(self) -> pd.Series:
        export = self.export
        if export.layout is STATEMENT:  # orders, trades and closed lots repeat the same shares
            detail, asset = export.text("detail").str.title(), export.text("asset")
            kept = detail == ("Order" if (detail == "Order").any() else "Trade")
            known = asset.str.match(r"(?i)Stocks|Futures$")
            for kind, count in asset[kept & ~known].value_counts().items():
                self.remarks.append(f"Left out {counted(count, 'row')} of {kind}.")
            return kept & known
        if "status" in export:
            return export.text("status").str.match("(?i)filled|executed")
        return (export.cells.filter([*export.layout.needs]) != "").sum(axis=1) > 2

    def _pair_rows(self) -> None:
        """A trade has two rows, and its exit comes first unless they say otherwise."""
        cells, export = self.export.cells, self.export
        alone = cells.groupby("number")["number"].transform("size") != 2
        export.refuse(alone, "number", "is not of a trade with one entry and one exit")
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
        self.export = replace(export, cells=lots)
        self._keep(~is_open)
        self.export.cells["symbol"] = self.options.symbol or self._unnamed_symbol()

    def _unnamed_symbol(self) -> str:
        """From the file's name, or else the one stored market whose point is worth what its is."""
        worth = self._numbers("value") / self._numbers("entry_price") / self._numbers("quantity")
        words = set(re.split(r"[^A-Z0-9]+", re.sub(r"\d!", "", self.file_name.upper())))
        named = [symbol for symbol in {*BUILT_IN, *self.stored} if symbol in words]
        checked_by_bars = [] if self.options.tz else [s for s in self.stored if s != "DEMO"]
        points = {
            symbol: instrument_of(symbol, "", self.settings).point_value or 1
            for symbol in named or checked_by_bars
        }
        found = [s for s, point in points.items() if not abs(worth.iloc[0] / point - 1) > 0.01]
        if len(found) != 1:
            raise BarbError("It doesn't name its symbol. Pass --symbol, such as --symbol NQ.")
        return found[0]

    def _contracts(self) -> pd.DataFrame:
        export, found = self.export, {}
        written = export.text("symbol") + "\n" + export.text("asset")
        for key in written.unique():
            text, _, asset = key.rpartition("\n")
            try:
                symbol, name, is_future = contract_named(text)
            except BarbError:
                export.refuse(
                    written == key, "symbol", "is not a stock or a future that Barb can read"
                )
                raise
            is_stock = asset.title().startswith("Stocks") or re.match("NYSE|NASDAQ|AMEX", text)
            profile = "stock" if is_stock else "futures" if is_future or asset else ""
            instrument = instrument_of(symbol, profile, self.settings)
            if instrument.profile == "plain" and instrument.point_value is None:
                instrument = instrument_of(symbol, "stock", self.settings)
                self.remarks.append(f"{symbol} is taken for a stock, on which a point is $1.")
            in_units = instrument.profile == "fx" and export.layout is not PLAIN  # and not in lots
            worth = 1.0 if in_units else instrument.point_value or np.nan
            found[key] = symbol, name, instrument.profile, worth, instrument.currency
        columns = ["symbol", "contract", "profile", "point_value", "currency"]
        rows = pd.DataFrame(found.values(), list(found), columns).loc[written]
        rows.index = written.index
        stated = export.text("currency").str.upper().replace({"USD": "$", "EUR": "€", "GBP": "£"})
        export.refuse(
            ~stated.str.match("([$€£]|[A-Z]{3,4})?$"), "currency", "is not a code such as USD"
        )
        return rows.assign(currency=stated.mask(stated == "", rows["currency"]))

    def _quantities(self) -> pd.Series:
        """Below 0 for a sale."""
        export, quantity = self.export, self._numbers("quantity")
        if self._mark == "comma" and not self.options.decimal:
            doubtful = export.text("quantity").str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
            advice = "may be in thousands. If it is a fraction, pass --decimal comma"
            export.refuse(doubtful, "quantity", advice)
        if "side" not in export:
            if export.layout is PLAIN and (quantity > 0).all():
                raise BarbError("It has no column headed side, and no quantity below 0 for a sale.")
            return quantity
        sells, buys = (export.text("side").str.match(words) for words in (_SELLS, _BUYS))
        export.refuse(~sells & ~buys, "side", "is neither buy nor sell")
        return quantity.abs() * np.where(sells, -1, 1)

    def _prices(self, role: str, rows: pd.DataFrame) -> pd.Series:
        cells = self.export.cells.copy(deep=False)
        fractional = rows["symbol"].str.fullmatch(_IN_FRACTIONS)
        cells.loc[fractional, role] = [self._as_decimal(cell) for cell in cells[role][fractional]]
        prices = replace(self.export, cells=cells).numbers(role, self._mark)
        self.export.refuse(prices.isna(), role, "is not a number")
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
        parts = self.export.cells.filter(regex=r"^fee \d").columns
        fees = pd.DataFrame({role: self._numbers(role) for role in parts}, sizes.index)
        total = fees.sum(axis=1, min_count=1).astype(float)
        total = total.fillna(self._numbers("fee_each") * sizes)
        return -total if total.sum() < 0 else total

    def _set_point_values(self, rows: pd.DataFrame, price: pd.Series, moved: pd.Series) -> None:
        """Where Barb doesn't know the contract, the file's own amounts may tell."""
        rows["point_value"] = self._numbers("point_value").fillna(rows["point_value"])
        is_net = self.export.layout.platform == "NinjaTrader"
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
        ids = self.export.text("id") + self.export.text("entry_id") + self.export.text("exit_id")
        return ids.str[:0] if ids.str.contains(r"^$|\d[Ee]\+\d").any() else ids


def _ranks(ids: pd.Series) -> Ints:
    """Ids that count up put the fills of one second in order. Zeros for any others."""
    counts_up = ids.str.fullmatch(r"\d{1,18}").all()
    return ids.to_numpy(np.int64) if counts_up else np.zeros(len(ids), dtype=np.int64)
