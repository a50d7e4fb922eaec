"""Opens the files of format 1, which knew their saved rules only by a hash.

The hash is frozen, with the fields and defaults of its day: nothing here follows today's spec.
"""

import hashlib
import json
import re
from datetime import date
from typing import Any

from pydantic import Field, TypeAdapter

from barb.amounts import Money, MoneyOrPercent, Share
from barb.requests import Request
from barb.tools.fixed_levels import with_fixed_levels

Json = dict[str, Any]


def migrated(request: Json) -> Json:
    """The request that means today what this one meant. Every request of format 1 passes here."""
    return with_fixed_levels(request)


class Version1File(Request):
    version: int
    symbol: str
    request: Json
    saved_through: date | None = None
    variants_tried: int = Field(default=1, ge=1)
    restarted_from: date | None = None
    tested: Json | None = None
    rules_hash: str | None = None


_NOT_RULES = ("title", "period", "group_by", "strategy")
_DEFAULTS = {
    **{"timeframe": "daily", "map": {}, "orders_work": "session", "entry_at": "auto"},
    **{"slippage": 0, "commission": 0, "exit_at": "open", "trailing_mode": "fixed"},
}
_WORDS = ("direction", "entry_at", "exit_at", "trailing_mode", "orders_work")
_NUMBERS: dict[str, TypeAdapter[Any]] = {
    **dict.fromkeys(("capital", "daily_loss_limit"), TypeAdapter(Money)),
    **dict.fromkeys(("commission", "risk_per_trade", "position"), TypeAdapter(MoneyOrPercent)),
    **dict.fromkeys(("exit_bars", "max_trades_per_day", "contracts"), TypeAdapter(int)),
    "slippage": TypeAdapter(float),
    "percent": TypeAdapter(Share),
}


def rules_hash(symbol: str, request: Json) -> str | None:
    """None for a request that format 1 could not have held."""
    try:
        terms = _as_hashed({name: request[name] for name in request if name not in _NOT_RULES})
        given = request["strategy"]
        rules = [_as_hashed(each) for each in (given if isinstance(given, list) else [given])]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    text = json.dumps([symbol, terms, rules], sort_keys=True)
    plain = re.sub(r'[\s"]|\\[nt]|\.0\b', "", text)
    return hashlib.blake2b(plain.encode(), digest_size=8).hexdigest()


def _as_hashed(fields: Json) -> Json:
    read = {name: _read(name, value) for name, value in fields.items() if value is not None}
    return {name: value for name, value in read.items() if value != _DEFAULTS.get(name)}


def _read(name: str, value: Any) -> Any:
    if name in _NUMBERS:
        return _NUMBERS[name].validate_python(value)
    if name in _WORDS:
        return value.strip().lower()
    if name == "trade_as":
        return str(value).strip().upper().removeprefix("/")
    return [_as_hashed(part) for part in value] if name == "scale_out" else value
