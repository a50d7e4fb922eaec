"""The flags of an import: what the user may say about a file where its content doesn't."""

from dataclasses import dataclass
from typing import Literal

from barb.settings import Profile

Stamp = Literal["open", "close"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ImportOptions:
    tz: str | None = None
    stamp: Stamp | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    trust_times: bool = False
    skip_closed: bool = False
    profile: Profile | None = None
    replace: bool = False


@dataclass(frozen=True)
class TradeOptions:
    tz: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    account: str | None = None
    symbol: str | None = None
