"""The headings by which each platform's export of trades is known. `barb.journal` reads them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

Places = dict[str, list[int]]  # the columns that hold each role

_CURRENCY = re.compile(r"(?<=\S) (USDT|USDC|[A-Z]{3})$")
ZONE_IN_HEADING = re.compile(r"(?i)(?<=time) *\((.+)\)$")
_STRATEGY_HEADINGS = "Trade #,Type,Date and time,Signal,Price,Size (qty),Size (value),Net P&L"


@dataclass(frozen=True)
class Layout:
    """Each role names its headings, with `|` between them. Fees are added up, and of any other
    role the first is used. A layout with `entered` has a lot on each row, and the rest a fill."""

    platform: str
    report: str
    needs: Mapping[str, str]
    may_have: Mapping[str, str] = field(default_factory=dict)
    month_first: bool = False  # whatever the computer's language
    zone: str | None = None
    remark: str = ""

    @property
    def name(self) -> str:
        return f"{self.platform} {self.report}"


def _roles(**headings: str) -> dict[str, str]:
    return headings


def _fills(time: str, symbol: str, quantity: str, price: str, **more: str) -> dict[str, str]:
    return _roles(time=time, symbol=symbol, quantity=quantity, price=price, **more)


def _lots(
    symbol: str, quantity: str, entry: tuple[str, str], exit: tuple[str, str], **more: str
) -> dict[str, str]:
    """Each end has a time and a price."""
    ends = _roles(entered=entry[0], entry_price=entry[1], left=exit[0], exit_price=exit[1])
    return _roles(symbol=symbol, quantity=quantity, **ends, **more)


_TRADOVATE_LOTS = _lots(
    "symbol|Contract",
    "qty|Paired Qty",
    ("Bought Timestamp", "Buy Price"),
    ("Sold Timestamp", "Sell Price"),
    entry_id="Buy Fill ID",
    exit_id="Sell Fill ID",
)
_NINJATRADER_ACCOUNT = "Account|Account display name"
_NINJATRADER_FEES = "Commission|Clearing Fee|Exchange Fee|IP Fee|NFA Fee"

STRATEGY_LIST = Layout(
    "TradingView strategy",
    "list",
    _roles(
        number="Trade #|Trade number",
        side="Type",
        signal="Signal",
        time="Date and time|Date/Time",
        price="Price",
        quantity="Size (qty)|Position size (qty)|Contracts|Quantity",
        pnl="Net P&L|Profit|P&L",
    ),
    _roles(value="Size (value)|Position size (value)"),
    remark="These are a strategy tester's trades, each stamped with its bar's opening time.",
)
STATEMENT = Layout(
    "Interactive Brokers",
    "activity statement",
    _fills("Date/Time", "Symbol", "Quantity", "T. Price")
    | _roles(detail="DataDiscriminator", asset="Asset Category"),
    _roles(account="Account", currency="Currency", effect="Code")
    | _roles(fee="Comm/Fee", value="Proceeds|Notional Value", pnl="Realized P/L"),
)
PLAIN = Layout(
    "Plain",
    "CSV of fills",
    _fills("time|date/time|timestamp|date", "symbol|contract", "quantity|qty", "price"),
    _roles(side="side|action|B/S|buy/sell", fee="fee|fees|commission")
    | {name: name for name in ("date", "account", "point_value", "currency", "effect", "status")},
)
LAYOUTS = (
    Layout(
        "Tradovate",
        "Fills",
        _fills("_timestamp", "Contract", "_qty", "_price", side="B/S"),
        _roles(account="Account", id="_id", fee="commission"),
        zone="UTC",
        remark="Tradovate's commission here may lack the exchange's and clearing fees.",
    ),
    Layout(
        "Tradovate",
        "Orders",
        _fills("Fill Time", "Contract", "filledQty", "avgPrice", side="B/S"),
        _roles(account="Account", id="orderId", value="Notional Value", currency="Currency"),
        month_first=True,
    ),
    Layout(
        "Tradovate",
        "Position History",
        _TRADOVATE_LOTS | _roles(account="Account"),
        _roles(pnl="P/L", currency="Currency"),
        month_first=True,
    ),
    Layout("Tradovate", "Performance", _TRADOVATE_LOTS, _roles(pnl="pnl"), month_first=True),
    Layout(
        "TopstepX",
        "Trades",
        _lots(
            "ContractName",
            "Size",
            ("EnteredAt", "EntryPrice"),
            ("ExitedAt", "ExitPrice"),
            side="Type",
        ),
        _roles(id="Id", fee="Fees|Commissions", pnl="PnL"),
        month_first=True,
    ),
    Layout(
        "TopstepX",
        "Orders",
        _fills("FilledAt", "ContractName", "Size", "ExecutePrice", side="Side", status="Status"),
        _roles(account="AccountName", id="Id", effect="PositionDisposition"),
        month_first=True,
    ),
    Layout(
        "NinjaTrader",
        "Executions",
        _fills("Time", "Instrument", "Quantity", "Price", side="Action"),
        _roles(account=_NINJATRADER_ACCOUNT, id="ID", fee="Commission", effect="E/X"),
    ),
    Layout(
        "NinjaTrader",
        "Trades",
        _lots(
            "Instrument",
            "Qty|Quantity",
            ("Entry time", "Entry price"),
            ("Exit time", "Exit price"),
            side="Market pos.",
        ),
        _roles(account=_NINJATRADER_ACCOUNT, fee=_NINJATRADER_FEES, pnl="Profit"),
    ),
    Layout(
        "Rithmic",
        "Orders",
        _fills("Update Time", "Symbol", "Qty Filled", "Avg Fill Price", side="Buy/Sell"),
        _roles(
            account="Account", id="Order Number", fee="Commission", fee_each="Commission Fill Rate"
        ),
    ),
    Layout(
        "Sierra Chart",
        "trades list",
        _lots(
            "Symbol",
            "Trade Quantity",
            ("Entry DateTime", "Entry Price"),
            ("Exit DateTime", "Exit Price"),
            side="Trade Type",
        ),
        _roles(account="Account", fee="Commission (C)", pnl="Profit/Loss (C)"),
    ),
    Layout(
        "TradingView",
        "paper trading",
        _fills(
            "Closing Time",
            "Symbol",
            "Qty|Quantity",
            "Fill Price|Price",
            side="Side",
            status="Status",
        ),
        _roles(id="Order ID", fee="Commission"),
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
            for role, headings in {**layout.needs, **layout.may_have}.items()
            if (found := [names.index(n) for n in map(_plain, headings.split("|")) if n in names])
        }
        if places.keys() >= layout.needs.keys():
            return layout, places
    return None


@lru_cache(maxsize=4096)
def _plain(heading: str) -> str:
    """Tradovate's `_timestamp` is in UTC and its `Timestamp` is not, so that mark is kept."""
    bare = ZONE_IN_HEADING.sub("", heading.strip())
    bare = re.sub(r"^((?:Price|Profit|Net P&L|P&L)) [A-Z]{3,4}$", r"\1", bare)
    return re.sub(r"[^\w%#]|(?<=.)_", "", bare.casefold())
