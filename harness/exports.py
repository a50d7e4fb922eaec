"""Fills written as each platform exports them, for tests and benchmarks of the trades' importer."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple


class Fill(NamedTuple):
    id: int
    time: datetime  # in the zone of the platform's clock
    quantity: int  # below 0 for a sale
    price: float
    opens: bool

    def side(self, buy: str, sell: str) -> str:
        return buy if self.quantity > 0 else sell


class Lot(NamedTuple):
    """An exit, and the entry of its trade."""

    entry: Fill
    exit: Fill

    @property
    def size(self) -> int:
        return abs(self.exit.quantity)

    @property
    def gross(self) -> float:
        return self.exit.quantity * (self.entry.price - self.exit.price) * POINT_VALUE

    @property
    def buy_and_sale(self) -> tuple[Fill, Fill]:
        return (self.entry, self.exit) if self.entry.quantity > 0 else (self.exit, self.entry)


POINT_VALUE, FEE = 20, 2.25  # of DEMO; and a contract, on each fill
US, ISO = "%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S"


def _lots(fills: Sequence[Fill]) -> Iterator[Lot]:
    entry = fills[0]
    for fill in fills:
        if fill.opens:
            entry = fill
        else:
            yield Lot(entry, fill)


def _offset(time: datetime) -> str:
    return f"{time:{US}} {time.isoformat()[-6:]}"


def _paired(lot: Lot) -> str:
    buy, sale = lot.buy_and_sale
    return (
        f"{buy.id},{sale.id},{lot.size},{buy.price},{sale.price},{buy.time:{US}},{sale.time:{US}}"
    )


def _strategy_rows(lot: Lot) -> str:
    side, net = lot.entry.side("long", "short"), lot.gross - 2 * FEE * lot.size
    return "\n".join(
        f"{lot.exit.id},{end} {side},{fill.time:{ISO}},Go,{fill.price},{lot.size},"
        f"{lot.entry.price * lot.size * POINT_VALUE},{net}"
        for end, fill in (("Exit", lot.exit), ("Entry", lot.entry))
    )


_OF_FILLS: dict[str, tuple[str, Callable[[Fill], str]]] = {
    "Tradovate Fills": (
        "_id,_timestamp,_qty,_price,Timestamp,Account,B/S,Contract,commission",
        lambda f: (
            f"{f.id},{f.time.astimezone(UTC):{ISO}}.612Z,{abs(f.quantity)},{f.price},"
            f"{f.time:{US}},A1, {f.side('Buy', 'Sell')},DEMOZ4,{FEE * abs(f.quantity)}"
        ),
    ),
    "Tradovate Orders": (
        "orderId,Account,B/S,Contract,avgPrice,filledQty,Fill Time,Status",
        lambda f: (
            f"{f.id},A1, {f.side('Buy', 'Sell')},DEMOZ4,{f.price},{abs(f.quantity)},"
            f"{f.time:{US}}, Filled\n{f.id + 10**7},A1, Buy,DEMOZ4,,,, Canceled"
        ),
    ),
    "TopstepX Orders": (
        "Id,AccountName,ContractName,Status,Size,Side,FilledAt,ExecutePrice,PositionDisposition",
        lambda f: (
            f"{f.id},A1,DEMOZ4,Filled,{abs(f.quantity)},{f.side('Bid', 'Ask')},"
            f"{_offset(f.time)},{f.price},{'Opening' if f.opens else 'Closing'}"
        ),
    ),
    "NinjaTrader Executions": (
        "Instrument,Action,Quantity,Price,Time,ID,E/X,Commission,Account,",
        lambda f: (
            f"DEMO 12-24,{f.side('Buy', 'Sell')},{abs(f.quantity)},{f.price},"
            f"{f.time.month}/{f.time.day}/{f.time:%Y %I:%M:%S %p},{f.id * 2654435761 % 2**32:x}f,"
            f"{'Entry' if f.opens else 'Exit'},${FEE * abs(f.quantity):.2f},A1,"
        ),
    ),
    "Rithmic Orders": (
        "Completed Orders\nAccount,Buy/Sell,Symbol,Avg Fill Price,Order Number,Update Time (EDT),"
        "Qty Filled,Commission,Commission Fill Rate",
        lambda f: (
            f'"A1","{f.side("B", "S")}","DEMOZ4","{f.price}","{f.id}","{f.time:{ISO}}",'
            f'"{abs(f.quantity)}","","{FEE}"'
        ),
    ),
    "TradingView paper trading": (
        "Symbol,Side,Qty,Fill Price,Status,Commission,Closing Time,Order ID",
        lambda f: (
            f"CME_MINI:DEMO1!,{f.side('Buy', 'Sell')},{abs(f.quantity)},{f.price},Filled,"
            f"{FEE * abs(f.quantity)},{f.time:{ISO}},{f.id}"
        ),
    ),
    "Interactive Brokers activity statement": (
        "Statement,Header,Field Name,Field Value\nTrades,Header,DataDiscriminator,Asset Category,"
        "Currency,Symbol,Date/Time,Quantity,T. Price,Comm/Fee,Code",
        lambda f: (
            f'Trades,Data,Order,Futures,USD,DEMOZ4,"{f.time:%Y-%m-%d, %H:%M:%S}",'
            f"{f.quantity},{f.price},{-FEE * abs(f.quantity)},{'O' if f.opens else 'C;P'}"
        ),
    ),
    "Plain CSV of fills": (
        "time,symbol,side,quantity,price,fee",
        lambda f: (
            f"{f.time:{ISO}},DEMO,{f.side('buy', 'sell')},{abs(f.quantity)},{f.price},"
            f"{FEE * abs(f.quantity)}"
        ),
    ),
}
_OF_LOTS: dict[str, tuple[str, Callable[[Lot], str]]] = {
    "Tradovate Performance": (
        "symbol,buyFillId,sellFillId,qty,buyPrice,sellPrice,boughtTimestamp,soldTimestamp,pnl",
        lambda x: f"DEMOZ4,{_paired(x)},${f'({-x.gross:.2f})' if x.gross < 0 else x.gross}",
    ),
    "Tradovate Position History": (
        "Account,Contract,Buy Fill ID,Sell Fill ID,Paired Qty,Buy Price,Sell Price,"
        "Bought Timestamp,Sold Timestamp,P/L",
        lambda x: f"A1,DEMOZ4,{_paired(x)},{x.gross}",
    ),
    "TopstepX Trades": (
        "Id,ContractName,EnteredAt,ExitedAt,EntryPrice,ExitPrice,Fees,PnL,Size,Type",
        lambda x: (
            f"{x.exit.id},DEMOZ4,{_offset(x.entry.time)},{_offset(x.exit.time)},"
            f"{x.entry.price},{x.exit.price},{2 * FEE * x.size},{x.gross},{x.size},"
            f"{x.entry.side('Long', 'Short')}"
        ),
    ),
    "NinjaTrader Trades": (
        "Instrument;Account;Market pos.;Qty;Entry price;Exit price;Entry time;Exit time;Profit;"
        "Commission;Exchange Fee;",
        lambda x: (
            f"DEMO DEC24;A1;{x.entry.side('Long', 'Short')};{x.size};{x.entry.price};"
            f"{x.exit.price};{x.entry.time:%d/%m/%Y %H:%M:%S};{x.exit.time:%d/%m/%Y %H:%M:%S};"
            f"${x.gross - 2 * FEE * x.size};${FEE * x.size};${FEE * x.size};".replace(".", ",")
        ),
    ),
    "Sierra Chart trades list": (
        "Symbol\tTrade Type\tEntry DateTime\tExit DateTime\tEntry Price\tExit Price\t"
        "Trade Quantity\tProfit/Loss (C)\tCommission (C)\tAccount",
        lambda x: (
            f"DEMOZ24_FUT_CME\t{x.entry.side('Long', 'Short')}\t"
            f"{x.entry.time:%Y-%m-%d  %H:%M:%S}.700 BP\t{x.exit.time:%Y-%m-%d  %H:%M:%S}.700 EP\t"
            f"{x.entry.price}\t{x.exit.price}\t{x.size}\t{x.gross}\t{2 * FEE * x.size}\tA1"
        ),
    ),
    "TradingView strategy list": (
        "Trade #,Type,Date and time,Signal,Price USD,Size (qty),Size (value),Net P&L USD",
        _strategy_rows,
    ),
}
LAYOUTS = (*_OF_FILLS, *_OF_LOTS)
WITHOUT_FEES = (
    "Tradovate Orders",
    "TopstepX Orders",
    "Tradovate Performance",
    "Tradovate Position History",
)


def export(layout: str, fills: Sequence[Fill], start: float = 0, end: float = 1) -> str:
    """Trades of one entry each. `start` and `end` cut the rows, as shares of them all."""
    if layout in _OF_FILLS:
        header, rows = _OF_FILLS[layout][0], list(map(_OF_FILLS[layout][1], fills))
    else:
        header, rows = _OF_LOTS[layout][0], list(map(_OF_LOTS[layout][1], _lots(fills)))
    rows = rows[int(start * len(rows)) : int(end * len(rows))]
    return "\n".join([header, *(rows[::-1] if layout == "Rithmic Orders" else rows), ""])
