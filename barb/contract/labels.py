"""A card's labels, units and order, shared by the app, the shell and exports."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from barb.contract.cards import BaseBlock, Measure, Metric, MetricsGrid, Table

THIN = "* too few cases to trust"

# The exit reasons whose codes are not a trader's words. A card's bars have them capitalized.
_EXITS = {"timeout": "time exit", "expression": "signal exit"}
_EXITS |= {code.title(): words.title() for code, words in _EXITS.items()}
_CODE_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)+")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::00|(:\d\d))?(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?")


def readable(text: str) -> str:
    """`trailing_stop` as words, and a time on the exchange's clock without its offset."""
    if stamp := _STAMP.fullmatch(text):
        return f"{stamp[1]} {stamp[2]}{stamp[3] or ''}"
    return text.replace("_", " ") if _CODE_NAME.fullmatch(text) else _EXITS.get(text, text)


def measure_of(block: BaseBlock, key: str) -> Measure:
    return (block.measures or {}).get(key) or Measure(label=readable(key))


def is_thin(block: BaseBlock, row: Mapping[str, object]) -> bool:
    return block.thin_key is not None and bool(row.get(block.thin_key))


def is_sign(unit: str) -> bool:
    """Whether it is short enough to go with every number, as $ and % are and pts is not."""
    return len(unit) == 1 or unit.endswith("$")


def is_currency_sign(unit: str) -> bool:
    return is_sign(unit) and unit != "%" and not unit.isalpha()


def with_unit(number: str, unit: str | None) -> str:
    """`+$1,200`, `44.2%`, `+1.5R`, `+20 pts`."""
    if not unit or unit in number or not re.search(r"\d", number):
        return number
    if not is_sign(unit):
        return f"{number} {unit}"
    if not is_currency_sign(unit):
        return number + unit
    digits = number.lstrip("+-")
    return number.removesuffix(digits) + unit + digits


def figure_text(figure: Metric) -> str:
    return with_unit(figure.value, figure.unit)


def only_repeats(block: object, headline: str | None) -> bool:
    """Whether the block is a lone figure that the headline gives word for word."""
    match block:
        case MetricsGrid(items=[Metric(remark=str(remark), doubt=None) as figure]):
            return f"{figure_text(figure)} {remark}" in (headline or "")
    return False


def column_name(measure: Measure) -> str:
    """A column's heading, with its unit unless each number will carry that."""
    unit = measure.unit
    return f"{measure.label} ({unit})" if unit and not is_sign(unit) else measure.label


def table_heading(table: Table) -> str:
    """Its title, unless that only says what the rows are, as `trades` does."""
    title = table.title or ""
    return "" if title.isalpha() and title.islower() else title


def leading_first(table: Table) -> list[str]:
    leading = [name for name in dict.fromkeys(table.leading or []) if name in table.columns]
    return leading + [name for name in table.columns if name not in leading]


def by_rank(figures: Sequence[Metric]) -> tuple[list[Metric], list[Metric]]:
    """The figures that matter, the headline first; and the details."""
    main = [figure for figure in figures if figure.rank != "detail"]
    main.sort(key=lambda figure: figure.rank != "headline")
    return main, [figure for figure in figures if figure.rank == "detail"]


def by_kind(
    notes: Sequence[str], kinds: Sequence[object]
) -> tuple[list[str], list[str], list[str]]:
    """Warnings, findings, and the rest, which are assumptions."""
    pairs = list(zip_longest(notes, kinds[: len(notes)]))
    return (
        [note for note, kind in pairs if kind == "warning"],
        [note for note, kind in pairs if kind == "finding"],
        [note for note, kind in pairs if kind not in ("warning", "finding")],
    )
