"""What the user may say about a file where its content doesn't."""

from dataclasses import dataclass
from typing import Literal

Stamp = Literal["open", "close"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    tz: str | None = None
    stamp: Stamp | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    trust_times: bool = False
    skip_closed: bool = False
