"""The other side of a strategy, as a start for the next in a list.

Only the obvious is turned round. The rest, such as a filter on volume or time, stays as it is.
"""

import re
from collections.abc import Callable
from typing import Any

from barb.contract.fields import Field

_PAIRS = {
    "long": "short",
    "high": "low",
    "green": "red",
    "max": "min",
    "upper": "lower",
    "rising": "falling",
    "crossover": "crossunder",
    "pivothigh": "pivotlow",
    ">": "<",
    "+": "-",
}
_OPPOSITE = _PAIRS | {other: one for one, other in _PAIRS.items()}
_WORD = re.compile(r"'[^']*'|\"[^\"]*\"|[a-z]+")
_NAME = re.compile(r"'[^']*'|\"[^\"]*\"|([a-z_]\w*)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

# A reading's mirror is this number less the reading.
_SCALES = {"rsi": 100, "stoch_k": 100, "stoch_d": 100, "mfi": 100, "williams_r": -100}
_SCALES |= dict.fromkeys(["gap", "gap_pct", "body", "body_pct", "change", "change_pct"], 0)
_SCALES |= dict.fromkeys(["roc", "momentum", "cci", "macd", "macd_hist", "supertrend_dir"], 0)
_PRICE = re.compile(r"open|high|low|close|vwap|sar|supertrend|\w+_(upper|middle|lower)")
_KEEPS_A_PRICE = re.compile(r"prev|during|first|last|(rolling_)?(max|min|mean)|([sewhr]|vw)ma")
_ONE_SIDED = re.compile(r"green|red|rising|falling|crossover|crossunder")


def mirrored(record: Field, given: Any) -> dict[str, Any]:
    """Empty if the object holds no strategy, as a step of a query doesn't."""
    if not isinstance(given, dict):
        return {}
    if "direction" in given:
        return _turned(record, given)
    inner = {field.name: mirrored(field, given.get(field.name)) for field in record.fields}
    return {name: value for name, value in inner.items() if value}


def _turned(record: Field, given: dict[str, Any]) -> dict[str, Any]:
    turned = dict(given)
    for field in record.fields:
        value = given.get(field.name)
        if field.item.fields and isinstance(value, list):
            turned[field.name] = [
                _turned(field.item, v) if isinstance(v, dict) else v for v in value
            ]
        elif field.name == "direction" and isinstance(value, str):
            turned[field.name] = _swapped(value.lower())
        elif field.mark("expression") == "condition" and isinstance(value, str):
            turned[field.name] = _each(value, r" and | or |^not ", _opposite_condition)
        elif field.mark("expression") == "price" and isinstance(value, str):
            turned[field.name] = _opposite_price(value) or value
    return turned


def _opposite_condition(text: str) -> str:
    if text.startswith("(") and _outside_brackets(text[1:-1], r" and | or ")[1:]:
        return f"({_each(text[1:-1], r' and | or ', _opposite_condition)})"
    sides = _outside_brackets(text, r"\s*[<>]=?\s*")
    if len(sides) == 3:
        return _opposite_comparison(*sides) or text
    name, *read = _names(text) or [""]
    if len(sides) > 1 or not _ONE_SIDED.fullmatch(name):
        return text
    opening, comma, last = text.removesuffix(")").rpartition(", ")
    if name.startswith("cross") and read and (level := _opposite_level(read[0], last)):
        return f"{_swapped(opening)}{comma}{level})"
    return _swapped(text) if not read or _is_price(", ".join(read)) or read[0] in _SCALES else text


def _opposite_comparison(left: str, sign: str, right: str) -> str | None:
    name = next(iter(_names(left)), "")
    if len(_outside_brackets(left, r"(?<=.)[-+*/]")) == 1 and (
        level := _opposite_level(name, right)
    ):
        sides = [left, level]
    else:
        sides = [_opposite_price(left) or "", _opposite_price(right) or ""]
    return re.sub("[<>]", lambda m: _OPPOSITE[m[0]], sign).join(sides) if all(sides) else None


def _opposite_level(name: str, text: str) -> str | None:
    return (
        f"{_SCALES[name] - float(text):g}" if name in _SCALES and _NUMBER.fullmatch(text) else None
    )


def _opposite_price(text: str) -> str | None:
    """A price, then any distances from it: `prev(high) + 2` gives `prev(low) - 2`."""
    price, *distances = _outside_brackets(text, r"[-+]")
    if not _is_price(price) or any(_is_price(each) for each in distances):
        return None
    return _swapped(price) + "".join(_OPPOSITE.get(part, part) for part in distances)


def _is_price(text: str) -> bool:
    names = [name for name in _names(text) if not _KEEPS_A_PRICE.fullmatch(name)]
    plain = not re.search(r"[-+*/]", re.sub(r"'[^']*'|\"[^\"]*\"", "", text))
    return plain and bool(names) and all(map(_PRICE.fullmatch, names))


def _names(text: str) -> list[str]:
    return [name for name in _NAME.findall(text) if name and name != "prev"]


def _swapped(text: str) -> str:
    return _WORD.sub(lambda word: _OPPOSITE.get(word[0], word[0]), text)


def _each(text: str, separator: str, change: Callable[[str], str]) -> str:
    parts = _outside_brackets(text, separator)
    return "".join(part if place % 2 else change(part) for place, part in enumerate(parts))


def _outside_brackets(text: str, separator: str) -> list[str]:
    """Split there, with the separators kept at the odd places."""
    parts, start = [], 0
    for found in re.finditer(separator, text):
        before = text[: found.start()]
        if before.count("(") == before.count(")") and not before.count("'") % 2:
            parts += [text[start : found.start()], found[0]]
            start = found.end()
    return [*parts, text[start:]]
