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


_TRADOVATE_LOTS = _roles(
    symbol="symbol|Contract",
    quantity="qty|Paired Qty",
    entered="Bought Timestamp",
    entry_price="Buy Price",
    left="Sold Timestamp",
    exit_price="Sell Price",
    entry_id="Buy Fill ID",
    exit_id="Sell Fill ID",
)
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
    _roles(
        detail="DataDiscriminator",
        asset="Asset Category",
        symbol="Symbol",
        time="Date/Time",
        quantity="Quantity",
        price="T. Price",
    ),
    _roles(
        account="Account",
        currency="Currency",
        fee="Comm/Fee",
        value="Proceeds|Notional Value",
        pnl="Realized P/L",
        effect="Code",
    ),
)
PLAIN = Layout(
    "Plain",
    "CSV of fills",
    _roles(
        time="time|date/time|timestamp|date",
        symbol="symbol|contract",
        quantity="quantity|qty",
        price="price",
    ),
    _roles(
        date="date",
        side="side|action|B/S|buy/sell",
        fee="fee|fees|commission",
        account="account",
        point_value="point_value",
        currency="currency",
        effect="effect",
        status="status",
    ),
)
LAYOUTS = (
    Layout(
        "Tradovate",
        "Fills",
        _roles(time="_timestamp", symbol="Contract", side="B/S", quantity="_qty", price="_price"),
        _roles(account="Account", id="_id", fee="commission"),
        zone="UTC",
        remark="Tradovate's commission here may lack the exchange's and clearing fees.",
    ),
    Layout(
        "Tradovate",
        "Orders",
        _roles(
            time="Fill Time", symbol="Contract", side="B/S", quantity="filledQty", price="avgPrice"
        ),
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
        _roles(
            symbol="ContractName",
            side="Type",
            quantity="Size",
            entered="EnteredAt",
            entry_price="EntryPrice",
            left="ExitedAt",
            exit_price="ExitPrice",
        ),
        _roles(id="Id", fee="Fees|Commissions", pnl="PnL"),
        month_first=True,
    ),
    Layout(
        "TopstepX",
        "Orders",
        _roles(
            time="FilledAt",
            symbol="ContractName",
            side="Side",
            quantity="Size",
            price="ExecutePrice",
            status="Status",
        ),
        _roles(account="AccountName", id="Id", effect="PositionDisposition"),
        month_first=True,
    ),
    Layout(
        "NinjaTrader",
        "Executions",
        _roles(time="Time", symbol="Instrument", side="Action", quantity="Quantity", price="Price"),
        _roles(account="Account|Account display name", id="ID", fee="Commission", effect="E/X"),
    ),
    Layout(
        "NinjaTrader",
        "Trades",
        _roles(
            symbol="Instrument",
            side="Market pos.",
            quantity="Qty|Quantity",
            entered="Entry time",
            entry_price="Entry price",
            left="Exit time",
            exit_price="Exit price",
        ),
        _roles(
            account="Account|Account display name",
            fee="Commission|Clearing Fee|Exchange Fee|IP Fee|NFA Fee",
            pnl="Profit",
        ),
    ),
    Layout(
        "Rithmic",
        "Orders",
        _roles(
            time="Update Time",
            symbol="Symbol",
            side="Buy/Sell",
            quantity="Qty Filled",
            price="Avg Fill Price",
        ),
        _roles(
            account="Account", id="Order Number", fee="Commission", fee_each="Commission Fill Rate"
        ),
    ),
    Layout(
        "Sierra Chart",
        "trades list",
        _roles(
            symbol="Symbol",
            side="Trade Type",
            quantity="Trade Quantity",
            entered="Entry DateTime",
            entry_price="Entry Price",
            left="Exit DateTime",
            exit_price="Exit Price",
        ),
        _roles(account="Account", fee="Commission (C)", pnl="Profit/Loss (C)"),
    ),
    Layout(
        "TradingView",
        "paper trading",
        _roles(
            time="Closing Time",
            symbol="Symbol",
            side="Side",
            quantity="Qty|Quantity",
            price="Fill Price|Price",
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
