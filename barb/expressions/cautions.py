"""What the functions named in a request imply about the bars that it needs."""

from barb.expressions.functions import FUNCTIONS
from barb.market.market import View

_READ_THE_CLOCK = {"during", "vwap"}
_CROSS_DAYS = {"gap", "gap_pct", "prev", "next", "change", "change_pct", "roc", "momentum"}
_OWN_ROW_GROUPS = {"Basic", "Bar", "Calendar", "Aggregates"}
_READ_OTHER_ROWS = _CROSS_DAYS | {"inside_bar", "outside_bar"}
_READ_OTHER_ROWS |= {f.name for f in FUNCTIONS.values() if f.group not in _OWN_ROW_GROUPS} - {
    "vwap"
}


def reading_other_rows(words: set[str]) -> list[str]:
    return sorted(words & _READ_OTHER_ROWS)


def needs_clock(words: set[str]) -> bool:
    return bool(words & _READ_THE_CLOCK)


def roll_caution(view: View, words: set[str], held_overnight: bool = False) -> list[str]:
    """A warning if the result compares prices across days that may be in different contracts."""
    instrument = view.instrument
    exposed = instrument.profile == "futures" and not (
        instrument.synthetic or view.history.adjusted
    )
    if exposed and (held_overnight or words & _CROSS_DAYS):
        return ["Gaps in these futures prices may include contract rolls."]
    return []
