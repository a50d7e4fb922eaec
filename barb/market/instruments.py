"""Instruments: their hours, ticks and point values, built in or from the settings file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

from barb.errors import BarbError, FieldError, in_field
from barb.market.sessions import Sessions, TradingHours, split_span
from barb.settings import InstrumentSettings, Profile, Settings

DEMO = "DEMO"
NEW_YORK = "America/New_York"
_LONDON_OPENS = "08:00 London"


@dataclass(frozen=True)
class Instrument:
    symbol: str
    name: str = ""
    exchange: str = ""
    profile: Profile = "plain"
    timezone: str = "UTC"
    sessions: Sessions = field(default_factory=dict)
    tick: float | None = None
    point_value: float | None = None
    synthetic: bool = False
    currency: str = "$"  # of the point value: a sign or a code
    # The trader's `commission` and `slippage`, by symbol, since `trade_as` may name another.
    saved_costs: dict[str, dict[str, float | str]] = field(default_factory=dict, repr=False)
    frame_zone: tzinfo | None = field(default=None, repr=False)  # of a DataFrame's own stamps

    @cached_property
    def hours(self) -> TradingHours:
        zone = self.frame_zone or (find_zone(self.timezone) if self.symbol else None)
        return TradingHours({**self.sessions, **self._parts_of_the_night}, zone)

    @property
    def _parts_of_the_night(self) -> Sessions:
        """A US future's `asia` and `london`, which meet when London opens."""
        own = {name.casefold(): span for name, span in self.sessions.items()}
        evening, closes = own.get("eth", ("", ""))
        if (self.profile, self.timezone) != ("futures", NEW_YORK) or evening <= closes:
            return {}
        night = {
            "asia": (f"{evening} New York", _LONDON_OPENS),
            "london": (_LONDON_OPENS, own.get("rth", _INDEX["RTH"])[0]),
        }
        return {name: span for name, span in night.items() if name not in own}

    @property
    def has_shares(self) -> bool:
        """Whether it may pay dividends and split."""
        return self.profile in ("stock", "plain")

    @property
    def label(self) -> str:
        return f"{self.symbol} (synthetic)" if self.synthetic else self.symbol


def _cme_hours(opens: str, closes: str, evening: str = "18:00", ends: str = "17:00") -> Sessions:
    return {"RTH": (opens, closes), "ETH": (evening, ends), "overnight": (evening, opens)}


_INDEX = _cme_hours("09:30", "16:00")
_ENERGY = _cme_hours("09:00", "14:30")
_GOLD = _cme_hours("08:20", "13:30")
_SILVER = _cme_hours("08:25", "13:25")
_COPPER = _cme_hours("08:10", "13:00")
_FINANCIAL = _cme_hours("08:20", "15:00")
_GRAIN = _cme_hours("09:30", "14:20", evening="20:00", ends="14:20")

# symbol: name, exchange, hours in New York time, tick, dollars a point
_FUTURES: dict[str, tuple[str, str, Sessions, float, float]] = {
    "NQ": ("E-mini Nasdaq-100", "CME", _INDEX, 0.25, 20),
    "MNQ": ("Micro E-mini Nasdaq-100", "CME", _INDEX, 0.25, 2),
    "ES": ("E-mini S&P 500", "CME", _INDEX, 0.25, 50),
    "MES": ("Micro E-mini S&P 500", "CME", _INDEX, 0.25, 5),
    "YM": ("E-mini Dow", "CBOT", _INDEX, 1, 5),
    "MYM": ("Micro E-mini Dow", "CBOT", _INDEX, 1, 0.5),
    "RTY": ("E-mini Russell 2000", "CME", _INDEX, 0.1, 50),
    "M2K": ("Micro E-mini Russell 2000", "CME", _INDEX, 0.1, 5),
    "CL": ("WTI crude oil", "NYMEX", _ENERGY, 0.01, 1_000),
    "MCL": ("Micro WTI crude oil", "NYMEX", _ENERGY, 0.01, 100),
    "NG": ("Henry Hub natural gas", "NYMEX", _ENERGY, 0.001, 10_000),
    "MNG": ("Micro Henry Hub natural gas", "NYMEX", _ENERGY, 0.001, 1_000),
    "GC": ("Gold", "COMEX", _GOLD, 0.1, 100),
    "MGC": ("Micro gold", "COMEX", _GOLD, 0.1, 10),
    "SI": ("Silver", "COMEX", _SILVER, 0.005, 5_000),
    "SIL": ("Micro silver", "COMEX", _SILVER, 0.005, 1_000),
    "HG": ("Copper", "COMEX", _COPPER, 0.0005, 25_000),
    "MHG": ("Micro copper", "COMEX", _COPPER, 0.0005, 2_500),
    "ZB": ("30-year Treasury bond", "CBOT", _FINANCIAL, 1 / 32, 1_000),
    "ZN": ("10-year Treasury note", "CBOT", _FINANCIAL, 1 / 64, 1_000),
    "ZF": ("5-year Treasury note", "CBOT", _FINANCIAL, 1 / 128, 1_000),
    "6E": ("Euro", "CME", _FINANCIAL, 0.00005, 125_000),
    "M6E": ("Micro euro", "CME", _FINANCIAL, 0.0001, 12_500),
    "6B": ("British pound", "CME", _FINANCIAL, 0.0001, 62_500),
    "6J": ("Japanese yen", "CME", _FINANCIAL, 0.0000005, 12_500_000),
    "MBT": ("Micro bitcoin", "CME", _INDEX, 5, 0.1),
    "ZC": ("Corn", "CBOT", _GRAIN, 0.25, 50),
    "ZS": ("Soybeans", "CBOT", _GRAIN, 0.25, 50),
    "ZW": ("Wheat", "CBOT", _GRAIN, 0.25, 50),
}

BUILT_IN = {
    symbol: Instrument(symbol, name, exchange, "futures", NEW_YORK, hours, tick, point_value)
    for symbol, (name, exchange, hours, tick, point_value) in _FUTURES.items()
}
BUILT_IN[DEMO] = replace(
    BUILT_IN["NQ"], symbol=DEMO, name="Synthetic index future", exchange="", synthetic=True
)

# Contracts on one market, whose prices are the same.
_FAMILIES = (
    *(("NQ", "MNQ", DEMO), ("ES", "MES"), ("YM", "MYM"), ("RTY", "M2K"), ("CL", "MCL")),
    *(("NG", "MNG"), ("GC", "MGC"), ("SI", "SIL"), ("HG", "MHG"), ("6E", "M6E")),
)

_STOCK_HOURS = {
    "RTH": ("09:30", "16:00"),
    "ETH": ("04:00", "20:00"),
    "premarket": ("04:00", "09:30"),
    "afterhours": ("16:00", "20:00"),
}
_FX_HOURS = {
    "ETH": ("17:00", "17:00"),
    "asia": ("19:00", "03:00"),
    "london": ("03:00", "12:00"),
    "newyork": ("08:00", "17:00"),
}
PROFILES: dict[Profile, Instrument] = {
    "futures": Instrument("", "", "", "futures", NEW_YORK, {"ETH": ("18:00", "17:00")}),
    "stock": Instrument("", "", "", "stock", NEW_YORK, _STOCK_HOURS, 0.01, 1),
    "fx": Instrument("", "", "", "fx", NEW_YORK, _FX_HOURS),
    "crypto": Instrument("", "", "", "crypto", point_value=1),
    "plain": Instrument(""),
}
_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|SGD|HKD|CNH|MXN|ZAR|TRY"
_CURRENCY_PAIR = re.compile(rf"(?:{_CURRENCIES})[._-]?({_CURRENCIES})")
_COIN_PAIR = re.compile(rf".{{2,}}?[._-]?(USDT|USDC|BTC|ETH|{_CURRENCIES})")
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
_LOT = 100_000
_COSTS = {"commission", "slippage"}
_SIGN_MAY_MEAN = {"$": ("USD", "USDT", "USDC"), "€": ("EUR",), "£": ("GBP",), "¥": ("JPY", "CNH")}


def normalize_symbol(symbol: str) -> str:
    """The stored form of a symbol, which is also safe as a file name."""
    upper = symbol.strip().upper()
    if not re.fullmatch(r"[A-Z0-9][A-Z0-9._-]{0,23}", upper):
        raise BarbError(
            f"'{symbol}' can't be a symbol. Use up to 24 letters, digits, dots, dashes and "
            "underscores, such as NQ or BRK.B."
        )
    return upper


def guess_profile(symbol: str) -> Profile:
    """The profile of a symbol that nobody has described. Only an unmistakable one is not plain."""
    if symbol in BUILT_IN:
        return "futures"
    if _CURRENCY_PAIR.fullmatch(symbol):
        return "fx"
    if re.fullmatch(r"[A-Z0-9]{2,}[._-]?(USDT|USDC)|(BTC|ETH)[._-]?(USD|EUR)", symbol):
        return "crypto"
    return "plain"


def find_instrument(
    symbol: str, settings: Settings, profile: Profile | None = None, timezone: str | None = None
) -> Instrument:
    """The instrument for a symbol, given the profile and zone that were chosen for its bars.

    The settings file outranks both.
    """
    symbol = normalize_symbol(symbol)
    overrides = {name.upper(): changes for name, changes in settings.instruments.items()}
    changes = overrides.get(symbol, InstrumentSettings())
    profile = changes.profile or profile or guess_profile(symbol)
    if profile == "futures" and symbol in BUILT_IN:
        instrument = BUILT_IN[symbol]
    elif timezone and profile == "stock":  # abroad, where Barb doesn't know the hours
        instrument = replace(PROFILES[profile], timezone=timezone, sessions={})
    elif timezone and not PROFILES[profile].sessions:
        instrument = replace(PROFILES[profile], timezone=timezone)
    else:
        instrument = PROFILES[profile]
    costs = saved_costs(settings)
    with in_field(f"settings.toml, instruments.{symbol}"):
        return _changed(_quoted(replace(instrument, symbol=symbol, saved_costs=costs)), changes)


def saved_costs(settings: Settings) -> dict[str, dict[str, float | str]]:
    return {
        symbol.upper(): costs
        for symbol, own in settings.instruments.items()
        if (costs := own.model_dump(include=_COSTS, exclude_none=True))
    }


def check_currency(signs: Mapping[str, str], instrument: Instrument) -> None:
    """Refuses an amount whose sign is not the instrument's currency, where that is known."""
    currency = instrument.currency
    if currency == "$" and instrument.profile in ("plain", "stock"):
        return
    for path, sign in signs.items():
        if not (currency.endswith(sign) or currency in _SIGN_MAY_MEAN[sign]):
            problem = f"Money on {instrument.symbol} is in {currency}, not {sign}."
            raise FieldError({path: f"{problem} Convert it, and write it without the sign."})


def contracts_on(instrument: Instrument) -> list[str]:
    """The other built-in contracts that trade at this instrument's prices."""
    family = next((f for f in _FAMILIES if instrument.symbol in f), ())
    others = [symbol for symbol in family if symbol not in (instrument.symbol, DEMO)]
    return others if instrument.profile == "futures" else []


def traded_as(instrument: Instrument, symbol: str | None) -> Instrument:
    """The contract whose tick and point value a backtest on this instrument's bars uses."""
    if not symbol or symbol == instrument.symbol:
        return instrument
    others = contracts_on(instrument)
    unnamed = not instrument.symbol  # a plain DataFrame may be of any market
    if symbol in others or (unnamed and symbol in _FUTURES):
        return replace(BUILT_IN[symbol], saved_costs=instrument.saved_costs)
    if others:
        advice = f"Use {' or '.join(others)}."
    else:
        advice = f"To trade another size, set {instrument.symbol}'s point_value in the settings."
    raise BarbError(f"'{symbol[:24]}' is not a contract on {instrument.symbol}'s market. {advice}")


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise BarbError(f"Unknown time zone '{name}'. Use a name like {NEW_YORK} or UTC.") from None


def _quoted(instrument: Instrument) -> Instrument:
    """A pair's money is its second currency. Gold's lot, say, is not a currency's."""
    if instrument.profile == "fx" and (pair := _CURRENCY_PAIR.fullmatch(instrument.symbol)):
        return replace(instrument, point_value=_LOT, currency=_SIGNS.get(pair[1], pair[1]))
    if instrument.profile == "crypto" and (pair := _COIN_PAIR.fullmatch(instrument.symbol)):
        return replace(instrument, currency=_SIGNS.get(pair[1], pair[1]))
    return instrument


def _changed(instrument: Instrument, changes: InstrumentSettings) -> Instrument:
    replaced = {name.casefold() for name in changes.sessions}
    sessions = {n: span for n, span in instrument.sessions.items() if n.casefold() not in replaced}
    for name, span in changes.sessions.items():
        sessions[name] = split_span(span)
    plain_fields = changes.model_dump(exclude_none=True, exclude={"sessions", *_COSTS})
    changed = replace(instrument, sessions=sessions, **plain_fields)
    find_zone(changed.timezone)
    for name in changes.sessions:
        changed.hours.window(name)
    return changed
