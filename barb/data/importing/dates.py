"""One date or one time of day as text, and the order of day and month in a column of dates."""

import re
from datetime import date

import numpy as np

from barb.data.import_log import quoted
from barb.data.importing.options import DateOrder
from barb.errors import BarbError
from barb.market.bars import Floats, day_number

FIRST_YEAR, LAST_YEAR = 1800, 2199

# Written for both Python and Arrow.
DATE_THEN_CLOCK = (
    r"^(?P<date>.*?)(?P<clock>(?:[\sTt_,"
    "\u00a0\u202f"
    r"]+|\s-\s|-)\d{1,2}:\d\d.*"
    r"|[\sTt_]+(?:\d\d?\.\d\d(?:\.\d\d)?|\d{6}[Zz]?|\d\d?[- ]?[AaPp][Mm]))?$"
)
_CLOCK = re.compile(
    r"(\d{1,2})[:.h](\d\d)(?:[:.](\d\d)(?:[.,:](\d+))?)?\s*(?:([ap])\.?m\b\.?)?\s*([^(\[]*).*",
    re.IGNORECASE,
)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# How each month starts in English, German, French, Spanish, Italian, Portuguese and Russian.
_MONTHS = (
    "jan ene gen янв",
    "feb fév fev фев",
    "mar mär mrz мар",
    "apr avr abr апр",
    "may mai mag май мая",
    "jun juin giu июн",
    "jul juil lug июл",
    "aug aoû ago авг",
    "sep set сен",
    "oct okt ott out окт",
    "nov ноя",
    "dec dez déc dic дек",
)
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|г|[年月日년월일]")


def split_stamp(text: str) -> tuple[str, str]:
    match = re.match(DATE_THEN_CLOCK, text.strip()) if len(text) < 100 else None
    return (match["date"], match["clock"] or "") if match else ("", "")


def is_date(text: str) -> bool:
    return any(_readings(split_stamp(text)[0]))


def parse_clock(text: str, *, compact_seconds: bool = True) -> tuple[int, str] | None:
    """Seconds since midnight, and whatever names a zone after them.

    `compact_seconds` says whether digits alone end in seconds: `93000` rather than `930`.
    """
    text = text.lstrip(" \t\u00a0\u202fTt_,-'").strip()
    if not text:
        return 0, ""
    if re.fullmatch(r"0[.,]\d{3,}", text):  # a spreadsheet's share of a day
        return round(float(text.replace(",", ".")) * 86_400), ""
    if compact := re.fullmatch(r"(\d{1,6})([Zz]?)", text):
        digits = compact[1].zfill(6) if compact_seconds else compact[1].zfill(4) + "00"
        text = f"{digits[:2]}:{digits[2:4]}:{digits[4:]}{compact[2]}"
    match = _CLOCK.fullmatch(re.sub(r"(?i)^(\d\d?)[- ]?(?=[ap]m$)", r"\1:00", text))
    if not match:
        return None
    hour, minute, second = int(match[1]), int(match[2]), int(match[3] or 0)
    if match[5] and hour <= 12:
        hour = hour % 12 + 12 * (match[5].lower() == "p")
    seconds = hour * 3600 + minute * 60 + second + ((match[4] or "0") >= "5")
    return (seconds, match[6].strip()) if minute < 60 > second and seconds <= 86_400 else None


def parse_dates(texts: list[str], order: DateOrder | None) -> Floats:
    """Days since 1970, NaN for what is no date. The texts are distinct, in the file's order."""
    table = np.array(
        [[day_number(day) if day else np.nan for day in _readings(text)] for text in texts]
    )
    readings: dict[DateOrder, Floats] = dict(zip(_ORDERS, table.T, strict=True))
    return readings[order or _find_order(texts, readings)]


def _find_order(texts: list[str], readings: dict[DateOrder, Floats]) -> DateOrder:
    valid = {order: ~np.isnan(days) for order, days in readings.items()}
    # With two-digit years, the wrong place for the year makes each date leap from the one before.
    leaps = {order: _typical_step(days) for order, days in readings.items()}
    most = max(flags.sum() for flags in valid.values())
    orders = [order for order in _ORDERS if valid[order].sum() == most]
    if "ymd" in orders and leaps["ymd"] * 5 < min(leaps["dmy"], leaps["mdy"]):
        return "ymd"
    day_first, month_first = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
    if orders != ["ymd"] and day_first.any() and month_first.any():
        raise BarbError(
            f"Its dates mix day first ({quoted(texts[day_first.argmax()])}) and month first "
            f"({quoted(texts[month_first.argmax()])}), as when a spreadsheet has converted only "
            "some. Export it again, or pass --date-order dmy or mdy to leave the odd ones out."
        )
    if "dmy" in orders and "mdy" in orders:
        differ = valid["dmy"] & (readings["dmy"] != readings["mdy"])
        if differ.any():
            raise BarbError(
                f"Can't tell whether {quoted(texts[differ.argmax()])} has the day or the month "
                "first. Pass --date-order dmy or --date-order mdy."
            )
    return orders[0]


def _typical_step(days: Floats) -> float:
    steps = np.abs(np.diff(days[~np.isnan(days)]))
    return float(np.median(steps)) if len(steps) else np.inf


def _readings(text: str) -> list[date | None]:
    """The date under each of the orders. One that can't be mistaken is the same under all."""
    if len(text) > 40 or re.search(r"[:;%$|]", text):
        return [None] * 3
    # A spreadsheet takes 20240102 for a number, and may format it as one.
    if formatted := re.fullmatch(r"(\d\d)[,.\s]?(\d{3})[,.\s]?(\d{3})([.,]0+)?", text):
        text = "".join(formatted.groups()[:3])
    words = [w for w in re.findall(r"\d+|[^\W\d_]+", text.casefold()) if not _FILLER.fullmatch(w)]
    numbers = [word for word in words if word.isdecimal()]
    names = [word for word in words if not word.isdecimal()]
    if names:
        return [_with_month_name(names, numbers)] * 3
    if len(numbers) == 1 and len(digits := numbers[0]) in (6, 8):
        if len(digits) == 8 and (day := _date(digits[:4], digits[4:6], digits[6:])):
            return [day] * 3
        numbers = [digits[:2], digits[2:4], digits[4:]]
    elif re.fullmatch(r"\s*\d{4}[-/]\d\d\s*", text):
        numbers.append("1")
    if len(numbers) != 3:
        return [None] * 3
    first, second, third = numbers
    if len(first) == 4:
        return [_date(first, second, third)] * 3
    return [_date(third, second, first), _date(third, first, second), _date(first, second, third)]


def _with_month_name(names: list[str], numbers: list[str]) -> date | None:
    months = [n for n, starts in enumerate(_MONTHS, 1) if names[0].startswith((*starts.split(),))]
    if len(numbers) == 1 and len(numbers[0]) == 4:
        numbers = ["1", *numbers]
    if len(names) != 1 or not months or len(numbers) != 2:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return _date(year, str(months[0]), day)


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    number = int(year)
    if len(year) == 2:
        number += 2000 if 2000 + number <= date.today().year else 1900
    try:
        return date(number, int(month), int(day)) if FIRST_YEAR <= number <= LAST_YEAR else None
    except ValueError:
        return None
