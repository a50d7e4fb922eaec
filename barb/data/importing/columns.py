"""Which columns of a table hold the time, the prices, the volume and the symbol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from barb.data.import_log import quoted
from barb.data.importing.numbers import is_blank, is_number, parse_number
from barb.data.importing.stamps import (
    is_date,
    is_serial_day,
    is_stamp,
    mostly,
    parse_clock,
    split_stamp,
)
from barb.data.importing.zones import find_zone_in_stamp
from barb.errors import BarbError
from barb.market.bars import PRICES

# Headings without their punctuation, the likeliest first.
_PRICE_NAMES = {
    "open": "open o opening first opn откр открытие eröffnung eröffn erster ouverture ouv apertura "
    "abertura otwarcie 开盘 开盘价 始値",
    "high": "high h hi highest max maximum макс максимум hoch haut plushaut máximo máxima massimo "
    "najwyzszy 最高 最高价 高値",
    "low": "low l lo lowest min minimum мин минимум tief bas plusbas mínimo mínima minimo "
    "najnizszy 最低 最低价 安値",
    "close": "close closelast c closing last latest закр закрытие schluss schlusskurs zuletzt "
    "clôture clot dernier cierre último fechamento chiusura ultimo zamkniecie 收盘 收盘价 終値 "
    "settle settlement price цена",
}
_VOLUME_NAMES = (
    "volume vol v periodvolume barvolume intervalvolume incvolume incvol totalvolume "
    "realvolume basevolume volumefrom sharestraded totaltradedquantity "
    "tottrdqty quantity qty stück stücke stuecke объем объём volumen volumi wolumen 成交量 出来高 "
    "tickvol tickvolume totalvol totvol cumvolume cumvol cumulativevolume accvolume dayvolume"
)
# Such as `Volume BTC` or `Traded Qty`, but not an indicator's `Volume MA`.
_QUALIFIED_VOLUME = re.compile(
    r"volume(?!.*(ma|avg|average|osc|delta|ratio|weighted|profile))\D+"
    r"|(total|tot|ttl|traded?|trd|trading|noof|numberof|daily|share)*"
    r"(qty|qnty|quantity|volume|vol|shares|contracts|lots|units)(traded)?"
)
_TICK_PRICE = re.compile(r"(last|trade)?(price|px)|last|bid(price|px\d*)?")
_TICK_DETAIL = re.compile(r"side|(trade)?id|amount|size|qty|quantity|ask(price|px\d*)?")
_MONEY = re.compile(r"usd|eur|gbp|jpy|quote|currency")
_ACTION_NAMES = {
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjcloseprice adjustedcloseprice",
    "dividend": "dividend dividends divcash dividendamount exdividend cashdividend div divamt",
    "split": "split splits stocksplits stocksplit splitfactor splitratio splitcoefficient",
}
_ZONE_NAMES = "timezone tz zone utcoffset"
_SYMBOL_NAMES = "contract localsymbol rawsymbol symbol ticker instrument pair тикер"
_CODE_WORDS = re.compile(r"code|^tic|sym|secu|permno|id$|name")  # over tickers such as 7203
_MAX_LABELS = 4
_TIME_WORDS = re.compile(r"date|time|^ts|^t$|^dt$|unix|epoch|^day$|dat[aum]|fecha|дата|время|zeit")
_CLOCK_WORDS = re.compile(r"time|hour|hhmm|время|zeit|hora|heure")
_END_WORDS = re.compile(r"^(bar|period)?(close|end)|(close|end)$")
_OTHER_TIMES = re.compile(r"expir|matur|updat|download|recv|creat")
_SPELLED_DATE = re.compile(r"\s*\d\d?\.\d\d\.\d{4}")  # which starts like the time 12.03
_COMPACT_STAMP = re.compile(r"\s*\d{8}\s\d{6}\s*")
_SPELLINGS = (PRICES, ("open", "high", "low", "last"), ("o", "h", "l", "c"))
_PREFERRED_FAMILIES = ("", "price", "px", "mid", "bid")


@dataclass
class Columns:
    header: list[str]  # empty if the file has none
    time: int
    prices: tuple[int, ...]  # open, high, low, close
    clock: int | None = None  # the time of day, where it has a column of its own
    volumes: tuple[tuple[int, ...], ...] = ()  # choices, the best first; each is a sum of columns
    symbol: int | None = None
    zone: int | None = None  # of times that name none themselves
    labels: tuple[int, ...] = ()  # text under other headings, of which one may be the symbol
    actions: dict[str, int] = field(default_factory=dict)  # by the names in ACTION_COLUMNS
    ninjatrader_or_histdata: bool = False  # which write one layout, and mean different times by it

    def heading(self, column: int) -> str:
        return self.header[column] if self.header else ""

    @property
    def times(self) -> list[int]:
        return [self.time] if self.clock is None else [self.time, self.clock]

    @property
    def used(self) -> list[int]:
        summed = [column for choice in self.volumes for column in choice]
        every = {self.time, self.clock, self.zone, self.symbol, *self.prices, *summed, *self.labels}
        return sorted(column for column in every | set(self.actions.values()) if column is not None)


def plain_name(heading: str) -> str:
    """`<TICKVOL>`, `Vol.` and `Open ($)` as `tickvol`, `vol` and `open`."""
    bare = re.sub(r"(?<=\w)\s*[(\[](?!adj)[^)\]]*[)\]]$|^\d\. ", "", heading.strip().casefold())
    bare = re.sub(r"^(\w+) \1 .*", r"\1", bare)  # a tooltip, copied from a web page
    return re.sub(r"[\W_]", "", bare)


def as_symbol(ticker: str) -> str:
    """A file's ticker as it can be passed to --symbol: `^GSPC`, `ES=F`, `NYSE:IBM`, `BRK/B`."""
    ticker = re.sub(r"^.*:|\.US$|=[FX]$", "", ticker.strip().upper())
    return re.sub(r"^[\W_]+|[^A-Z\d._-]", "", ticker)[:24] or ticker


def is_header(row: Sequence[str]) -> bool:
    names = [plain_name(cell) for cell in row]
    return len(named_prices(names)) >= 2 or bool(_families(names))


def heads_ticks(row: Sequence[str]) -> bool:
    """Whether a row that names no bar's prices names those of trades or quotes."""
    names = {plain_name(cell) for cell in row}
    return any(map(_TICK_PRICE.fullmatch, names)) and any(map(_TICK_DETAIL.fullmatch, names))


def marks_bar_end(heading: str) -> bool:
    return bool(_END_WORDS.search(plain_name(heading)))


def find_columns(header: list[str], rows: list[list[str]], symbol: str) -> Columns:
    """Prices go by their headings, or without any by their places. Times go by their look."""
    cells = [[cell for cell in column if not is_blank(cell)] for column in zip(*rows, strict=True)]
    names = [plain_name(heading) for heading in header] or [""] * len(cells)
    found = _by_heading(header, names, cells, symbol) if header else _by_place(cells)
    if found.symbol is None:
        unused = sorted(set(range(len(cells))) - set(found.used))
        labels = [c for c in unused if _CODE_WORDS.search(names[c]) or mostly(_is_name, cells[c])]
        found.labels = tuple(labels[:_MAX_LABELS])
    return found


def _by_heading(
    header: list[str], names: list[str], cells: list[list[str]], symbol: str
) -> Columns:
    prices, family = _find_prices(header, names, symbol)
    volumes = _find_volumes(names, family)
    taken = {*prices, *(column for choice in volumes for column in choice)}
    time = _find_time(names, cells, taken)
    clocks = (
        column
        for column, name in enumerate(names)
        if column not in {time, *taken}
        and not (_END_WORDS.search(name) or _OTHER_TIMES.search(name))
        and _holds_clocks(cells[column], named=bool(_CLOCK_WORDS.search(name)))
    )
    clock = None if _has_clock(cells[time]) else next(clocks, None)
    zone = _find_zone(names, cells, cells[time if clock is None else clock])
    found = Columns(header, time, prices, clock, volumes, _first_named(names, _SYMBOL_NAMES), zone)
    ours = [name.removeprefix(family).removesuffix(family) for name in names]
    named = {action: _first_named(ours, words) for action, words in _ACTION_NAMES.items()}
    found.actions = {action: c for action, c in named.items() if c is not None and c not in prices}
    return found


def _find_zone(names: list[str], cells: list[list[str]], times: list[str]) -> int | None:
    def lacks_zone(cell: str) -> bool:
        return bool(re.search(r"(?i)(^|[\sT])\d\d?:[\d:.]+(\s*[ap]m)?\s*$", cell))

    zone = _first_named(names, _ZONE_NAMES)
    if zone is None or not mostly(lacks_zone, times):
        return None
    return zone if mostly(lambda cell: find_zone_in_stamp(cell.strip()), cells[zone]) else None


def _by_place(cells: list[list[str]]) -> Columns:
    time = _find_time([""] * len(cells), cells, set())
    after = [column for column in range(time + 1, len(cells)) if cells[column]]
    # Digits such as 1030 are a time of day, not a price, only if dates repeat.
    dates_repeat = len(set(cells[time])) * 2 <= len(cells[time])
    clock = None
    if after and _holds_clocks(cells[after[0]], named=dates_repeat):
        clock = after.pop(0)
    numeric = [column for column in after if mostly(is_number, cells[column])]
    if len(numeric) < len(PRICES):
        raise BarbError("It has no header, and no open, high, low and close follow the time.")
    before = (column for column in range(numeric[0]) if column not in (time, clock))
    symbol = next((column for column in before if mostly(_is_name, cells[column])), None)
    volumes = [(c,) for c in numeric[4:6] if not _follows_price(cells[c], cells[numeric[3]])]
    found = Columns([], time, tuple(numeric[:4]), clock, tuple(volumes[:1]), symbol)
    found.ninjatrader_or_histdata = mostly(_COMPACT_STAMP.fullmatch, cells[time])
    return found


def _is_name(cell: str) -> bool:
    return not (is_number(cell) or is_stamp(cell))


def _follows_price(cells: list[str], closes: list[str]) -> bool:
    """An adjusted close or an average price, which some layouts put before the volume."""
    values, prices = ([parse_number(c, "point") or 0 for c in texts] for texts in (cells, closes))
    ratios = [value / price for value, price in zip(values, prices, strict=False) if price]
    steady = len(ratios) >= 3 and 0 < max(ratios) < 1.1 * min(ratios)
    return steady and any(value % 1 for value in values)


def _find_prices(header: list[str], names: list[str], symbol: str) -> tuple[tuple[int, ...], str]:
    """The four columns, and what their headings share, such as `bid` in `BidOpen`."""
    named = named_prices(names)
    if len(named) == len(PRICES):
        return tuple(named.values()), ""
    families = _families(names)
    for family in (*_PREFERRED_FAMILIES, plain_name(symbol), f"{plain_name(symbol)}f"):
        if family in families:
            return families[family], family
    unadjusted = [family for family in families if "adj" not in family] or list(families)
    if len(unadjusted) == 1:
        return families[unadjusted[0]], unadjusted[0]
    if families:
        raise BarbError(
            f"It has prices for {', '.join(families).upper()}. Pass one of them as --symbol."
        )
    missing = " or ".join(price for price in PRICES if price not in named)
    raise BarbError(f"Found no {missing} column among {quoted(', '.join(header))}.")


def named_prices(names: list[str]) -> dict[str, int]:
    bare = [re.sub(r"(?<=.)price$", "", name) for name in names]
    # A chart's indicators may bring a second open, high, low and close.
    first_set = bare[: bare.index("open", bare.index("open") + 1)] if bare.count("open") > 1 else []
    for headings in (first_set, bare):
        found = {price: _first_named(headings, words) for price, words in _PRICE_NAMES.items()}
        if None not in found.values():
            break
    return {price: column for price, column in found.items() if column is not None}


def _families(names: list[str]) -> dict[str, tuple[int, ...]]:
    """Sets of four headings that differ only in the words, or letters, for the four prices."""
    families: dict[str, tuple[int, ...]] = {}
    for spelling, name in product(_SPELLINGS, names):
        before, found, after = name.rpartition(spelling[0])
        wanted = [f"{before}{price}{after}" for price in spelling]
        if found and set(wanted) <= set(names):
            families.setdefault(before + after, tuple(map(names.index, wanted)))
    return families


def _find_volumes(names: list[str], family: str) -> tuple[tuple[int, ...], ...]:
    wanted = [f"{family}volume", f"volume{family}", *_VOLUME_NAMES.split()]
    choices: list[tuple[int, ...]] = [(names.index(name),) for name in wanted if name in names]
    for up, down in (("up", "down"), ("upvolume", "downvolume"), ("upvol", "downvol")):
        if up in names and down in names:
            choices.append((names.index(up), names.index(down)))
    if not choices and family in _PREFERRED_FAMILIES:
        qualified = [c for c, name in enumerate(names) if _QUALIFIED_VOLUME.fullmatch(name)]
        qualified.sort(key=lambda column: bool(_MONEY.search(names[column])))  # units before money
        choices += [(column,) for column in qualified[:1]]
    return tuple(dict.fromkeys(choices))


def _find_time(names: list[str], cells: list[list[str]], taken: set[int]) -> int:
    def holds_times(column: int) -> bool:
        may_be_serial = column == 0 or _TIME_WORDS.search(names[column])
        return mostly(is_stamp, cells[column]) or bool(
            may_be_serial and mostly(is_serial_day, cells[column])
        )

    def merit(column: int) -> tuple[bool, ...]:
        name, named = names[column], bool(_TIME_WORDS.search(names[column]))
        return (
            not _OTHER_TIMES.search(name),
            named,
            not _END_WORDS.search(name),
            mostly(is_stamp, cells[column]),
            named and _has_clock(cells[column]),
        )

    candidates = [c for c in range(len(cells)) if c not in taken and holds_times(c)]
    if not candidates:
        named = [c for c, name in enumerate(names) if _TIME_WORDS.search(name) and cells[c]]
        example = f" Can't read {quoted(cells[named[0]][0])} as one." if named else ""
        raise BarbError(f"Found no column of dates.{example}")
    return max(candidates, key=merit)


def _has_clock(stamps: list[str]) -> bool:
    """Whether these stamps say more than the date."""
    clocks = (parse_clock(split_stamp(cell)[1]) for cell in stamps)
    return any(clock and clock[0] for clock in clocks) or mostly(
        lambda cell: is_number(cell) and len(cell.strip()) > 8 and not is_date(cell), stamps
    )


def _holds_clocks(cells: list[str], *, named: bool) -> bool:
    """Without a colon, a time of day looks like a number, and counts only under its name."""

    def is_clock(cell: str) -> bool:
        readings = (parse_clock(cell, compact_seconds=seconds) for seconds in (True, False))
        return (named or ":" in cell) and any(readings) and not _SPELLED_DATE.match(cell)

    return mostly(is_clock, cells)


def _first_named(names: list[str], choices: str) -> int | None:
    return next((names.index(name) for name in choices.split() if name in names), None)
