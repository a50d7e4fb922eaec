"""The headings by which each platform's export of trades is known. `barb.journal` reads them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

Places = dict[str, list[int]]  # the columns that hold each role

_CURRENCY = re.compile(r"(?<=\S) (USDT|USDC|[A-Z]{3})$")
ZONE_IN_HEADING = re.compile(r"(?i)(?<=time) *\((.+)\)$")
_STRATEGY_HEADINGS = "Trade #,Type,Date and time,Signal,Price,Size (qty),Size (value),Net P&L"


class Layout(NamedTuple):
    """`needs` and `may_have` list roles as `role=heading|other heading`.

    Fees are added up, and of any other role the first heading is used. A layout with `entered` has
    a lot on each row, and the rest a fill.
    """

    platform: str
    report: str
    needs: str
    may_have: str
    month_first: bool = False  # whatever the computer's language
    zone: str | None = None
    remark: str = ""

    @property
    def name(self) -> str:
        return f"{self.platform} {self.report}"

    @property
    def needed(self) -> list[str]:
        return list(_roles(self.needs))


_TRADOVATE_LOTS = (
    "symbol=symbol|Contract, quantity=qty|Paired Qty, entry_id=Buy Fill ID, exit_id=Sell Fill ID, "
    "entered=Bought Timestamp, entry_price=Buy Price, left=Sold Timestamp, exit_price=Sell Price"
)
STRATEGY_LIST = Layout(
    "TradingView strategy",
    "list",
    "number=Trade #|Trade number, side=Type, signal=Signal, time=Date and time|Date/Time, "
    "quantity=Size (qty)|Position size (qty)|Contracts|Quantity, price=Price, "
    "pnl=Net P&L|Profit|P&L",
    "value=Size (value)|Position size (value)",
    remark="These are a strategy tester's trades, each stamped with its bar's opening time.",
)
STATEMENT = Layout(
    "Interactive Brokers",
    "activity statement",
    "time=Date/Time, symbol=Symbol, quantity=Quantity, price=T. Price, asset=Asset Category, "
    "detail=DataDiscriminator",
    "account=Account, currency=Currency, effect=Code, fee=Comm/Fee, pnl=Realized P/L, "
    "value=Proceeds|Notional Value",
)
PLAIN = Layout(
    "Plain",
    "CSV of fills",
    "time=time|date/time|timestamp|date, symbol=symbol|contract, quantity=quantity|qty, "
    "price=price",
    "side=side|action|B/S|buy/sell, fee=fee|fees|commission, date=date, account=account, "
    "point_value=point_value, currency=currency, effect=effect, status=status",
)
LAYOUTS = (
    Layout(
        "Tradovate",
        "Fills",
        "time=_timestamp, symbol=Contract, quantity=_qty, price=_price, side=B/S",
        "account=Account, id=_id, fee=commission",
        zone="UTC",
        remark="Tradovate's commission here may lack the exchange's and clearing fees.",
    ),
    Layout(
        "Tradovate",
        "Orders",
        "time=Fill Time, symbol=Contract, quantity=filledQty, price=avgPrice, side=B/S",
        "account=Account, id=orderId, value=Notional Value, currency=Currency",
        month_first=True,
    ),
    Layout(
        "Tradovate",
        "Position History",
        f"{_TRADOVATE_LOTS}, account=Account",
        "pnl=P/L, currency=Currency",
        month_first=True,
    ),
    Layout("Tradovate", "Performance", _TRADOVATE_LOTS, "pnl=pnl", month_first=True),
    Layout(
        "TopstepX",
        "Trades",
        "symbol=ContractName, quantity=Size, side=Type, entered=EnteredAt, entry_price=EntryPrice, "
        "left=ExitedAt, exit_price=ExitPrice",
        "id=Id, fee=Fees|Commissions, pnl=PnL",
        month_first=True,
    ),
    Layout(
        "TopstepX",
        "Orders",
        "time=FilledAt, symbol=ContractName, quantity=Size, price=ExecutePrice, side=Side, "
        "status=Status",
        "account=AccountName, id=Id, effect=PositionDisposition",
        month_first=True,
    ),
    Layout(
        "NinjaTrader",
        "Executions",
        "time=Time, symbol=Instrument, quantity=Quantity, price=Price, side=Action",
        "account=Account|Account display name, id=ID, fee=Commission, effect=E/X",
    ),
    Layout(
        "NinjaTrader",
        "Trades",
        "symbol=Instrument, quantity=Qty|Quantity, side=Market pos., entered=Entry time, "
        "entry_price=Entry price, left=Exit time, exit_price=Exit price",
        "account=Account|Account display name, pnl=Profit, "
        "fee=Commission|Clearing Fee|Exchange Fee|IP Fee|NFA Fee",
    ),
    Layout(
        "Rithmic",
        "Orders",
        "time=Update Time, symbol=Symbol, quantity=Qty Filled, price=Avg Fill Price, side=Buy/Sell",
        "account=Account, id=Order Number, fee=Commission, fee_each=Commission Fill Rate",
    ),
    Layout(
        "Sierra Chart",
        "trades list",
        "symbol=Symbol, quantity=Trade Quantity, side=Trade Type, entered=Entry DateTime, "
        "entry_price=Entry Price, left=Exit DateTime, exit_price=Exit Price",
        "account=Account, fee=Commission (C), pnl=Profit/Loss (C)",
    ),
    Layout(
        "TradingView",
        "paper trading",
        "time=Closing Time, symbol=Symbol, quantity=Qty|Quantity, price=Fill Price|Price, "
        "side=Side, status=Status",
        "id=Order ID, fee=Commission",
    ),
    STRATEGY_LIST,
    STATEMENT,
    PLAIN,
)


def find_layout(header: Sequence[str]) -> tuple[Layout, Places] | None:
    if len(header) >= 8 and all(_CURRENCY.search(header[n].strip()) for n in (4, 7)):
        # TradingView translates its headings, and keeps their order.
        return _by_headings(header) or _by_headings(_STRATEGY_HEADINGS.split(","))
    return _by_headings(header)


def _by_headings(header: Sequence[str]) -> tuple[Layout, Places] | None:
    names = [_plain(heading) for heading in header]
    for layout in LAYOUTS:
        places = {
            role: found
            for role, headings in (_roles(layout.needs) | _roles(layout.may_have)).items()
            if (found := [names.index(name) for name in headings if name in names])
        }
        if places.keys() >= set(layout.needed):
            return layout, places
    return None


@cache
def _roles(listed: str) -> dict[str, list[str]]:
    pairs = (pair.split("=") for pair in listed.split(", "))
    return {role: list(map(_plain, headings.split("|"))) for role, headings in pairs}


@lru_cache(maxsize=4096)
def _plain(heading: str) -> str:
    """Tradovate's `_timestamp` is in UTC and its `Timestamp` is not, so that mark is kept."""
    bare = ZONE_IN_HEADING.sub("", heading.strip())
    bare = re.sub(r"^((?:Price|Profit|Net P&L|P&L)) [A-Z]{3,4}$", r"\1", bare)
    return re.sub(r"[^\w%#]|(?<=.)_", "", bare.casefold())
