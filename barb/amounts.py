"""Money and percents as traders write them: 1.24, "$1.24", "100,000", "50k", "0.05%"."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from barb.errors import BarbError

MAX_AMOUNT = 1e12
MAX_PERCENT = 10_000  # of equity, in a leveraged position
_DEEPEST_FIELD = 6

_NUMBER = r"(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)\.?[0-9]*|\.[0-9]+)"
_MONEY = re.compile(rf"[$€£¥]?\s*({_NUMBER})\s*([kK]?)\s*[$€£¥]?")
_PERCENT = re.compile(rf"({_NUMBER})\s*%")
_TICKS = re.compile(rf"({_NUMBER})\s*(?:ticks?|t)", re.IGNORECASE)
_POINTS: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=0, le=MAX_AMOUNT)])


def not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise BarbError("This takes a number, not true or false.")
    return value


def share_in(amount: float | str | None) -> float:
    """The 0.015 of a checked "1.5%"; 0 for money."""
    return float(amount.removesuffix("%")) / 100 if isinstance(amount, str) else 0.0


def money_in(amount: float | str | None) -> float:
    """0 for a percent."""
    return 0.0 if isinstance(amount, str) else amount or 0.0


def in_currency(number: str, currency: str) -> str:
    """`$1,200`, or `1,200 JPY`."""
    return f"{number} {currency}" if currency.isalpha() else currency + number


def currency_signs(given: object, path: str = "") -> dict[str, str]:
    """The sign of each amount that a request writes with one, by the dotted path of its field."""
    if isinstance(given, str):
        sign = re.search("[$€£¥]", given) if _MONEY.fullmatch(given.strip().lstrip("-")) else None
        return {path[1:]: sign[0]} if sign and not path.endswith((".title", ".name")) else {}
    if not isinstance(given, dict | list | tuple) or path.count(".") > _DEEPEST_FIELD:
        return {}
    inner = given.items() if isinstance(given, dict) else enumerate(given)
    return {at: s for key, each in inner for at, s in currency_signs(each, f"{path}.{key}").items()}


def _written_percent(given: Any) -> float | None:
    found = _PERCENT.fullmatch(given.strip()) if isinstance(given, str) else None
    return float(found[1].replace(",", "")) if found else None


def _money(given: Any) -> float:
    if isinstance(given, str) and (found := _MONEY.fullmatch(given.strip())):
        given = float(found[1].replace(",", "")) * (1000 if found[2] else 1)
    try:
        amount = float(not_a_switch(given))
    except (TypeError, ValueError, OverflowError):
        shown = str(given)[:40]
        if _written_percent(given) is not None:
            raise BarbError(f"This takes an amount of money, such as 1000, not {shown}.") from None
        raise BarbError(f"Can't read '{shown}' as money. Write it like 1250.50.") from None
    if not 0 <= amount <= MAX_AMOUNT:
        raise BarbError(f"Write this without a sign, from 0 to {MAX_AMOUNT:,.0f}.")
    return amount


def _signed_money(given: Any) -> float:
    if isinstance(given, str) and given.strip().startswith("-"):
        return -_money(given.strip()[1:])
    return -_money(-given) if isinstance(given, int | float) and given < 0 else _money(given)


def _money_or_percent(given: Any) -> float | str:
    percent = _written_percent(given)
    if percent is None:
        return _money(given)
    if percent > MAX_PERCENT:
        raise BarbError(f"A percent goes up to {MAX_PERCENT:,}%.")
    return f"{percent:.12g}%"


def _share(given: Any) -> Any:
    return _written_percent(given) or not_a_switch(given)


def _points(given: Any) -> Any:
    if isinstance(given, str) and (found := _TICKS.fullmatch(given.strip())):
        return f"{_POINTS.validate_python(found[1]):g} ticks"
    if isinstance(given, str) and re.search(r"[%$]|tick|pip", given):
        raise BarbError("This takes points of price, such as 0.25, or ticks, such as '1 tick'.")
    return _POINTS.validate_python(not_a_switch(given))


def in_points(distance: float | str, tick: float | None) -> float:
    """A distance that may be in ticks."""
    if not isinstance(distance, str):
        return distance
    if tick is None:
        raise BarbError(
            "This instrument's tick is unknown. Set it in the settings, or give points."
        )
    return round(float(distance.split()[0]) * tick, 12)


Money = Annotated[float, BeforeValidator(_money)]
SignedMoney = Annotated[float, BeforeValidator(_signed_money)]
MoneyOrPercent = Annotated[float | str, BeforeValidator(_money_or_percent)]
Share = Annotated[float, Field(gt=0, le=100), BeforeValidator(_share)]
PointsOrTicks = Annotated[float | str, BeforeValidator(_points)]
