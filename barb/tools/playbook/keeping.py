"""Saves strategies, and opens them. Either way a change of rules starts the record again."""

from collections.abc import Mapping
from typing import Any

from barb.errors import BarbError, FieldError
from barb.expressions.scope import Others
from barb.market.bars import day_date
from barb.tools.base import ToolContext
from barb.tools.playbook import files
from barb.tools.playbook.files import FORMAT_VERSION, Saved
from barb.tools.playbook.record import Record
from barb.tools.strategies import BacktestRequest
from barb.tools.variants import all_tried


def free_name(name: str, *, replace: bool) -> str:
    """The name under which to save, if that would overwrite nothing unasked."""
    taken = files.stored_as(name)
    if taken is None:
        return files.checked_name(name)
    if not replace:
        raise BarbError(f"The playbook already has '{taken}'. Take another name, or add --replace.")
    files.read(taken)  # a file that can't be read is never written over
    return taken


def save(
    name: str,
    request: Mapping[str, Any],
    context: ToolContext,
    *,
    origin: Saved | None = None,
    replace: bool = False,
) -> str:
    """Returns what became of it, in a sentence. `origin` is the one that it was made from."""
    BacktestRequest.parse(request)
    symbol = context.market.instrument.symbol
    new = Saved(version=FORMAT_VERSION, symbol=symbol, request=dict(request))
    before = origin.variants_tried + (origin.rules_hash != new.hash_of_rules()) if origin else 1
    tried = max(before, len(all_tried(context, frozenset())))
    new = new.model_copy(update={"variants_tried": tried})
    with files.locked():
        name = free_name(name, replace=replace)
        old = files.read(name) if files.stored_as(name) else None
        goes_on = old is not None and old.rules_hash == new.hash_of_rules()
        if old:
            new = old.model_copy(update={"request": new.request, "symbol": symbol})
            new = new if goes_on else _restarted(new, tried)
        record = Record(name, new, context)
        if record.history is None:
            raise FieldError({"period": f"No bars of this period came by {new.saved_through}."})
        new = _stamped(record)
        files.write(name, new)
    if goes_on:
        return f"Saved '{name}'. The rules are the same, so its record goes on."
    starts = "The rules changed, so its record starts again" if old else "Its record starts"
    return f"Saved '{name}' on {symbol}. {starts} after {new.saved_through}."


def opened(name: str, markets: Others, *, may_write: bool = True) -> Record:
    """Rules changed by hand have seen every stored bar. The file is told so when first opened."""
    name = files.find(name)
    saved = files.read(name)
    context = ToolContext(markets(saved.symbol), others=markets)
    if saved.is_stamped:
        return Record(name, saved, context)
    stamped = _stamped(Record(name, _restarted(saved), context))
    try:
        if may_write:
            with files.locked():
                if files.read(name) == saved:
                    files.write(name, stamped)
    except BarbError as error:
        return Record(name, stamped, context, f"{error} Until it can, the record can't start.")
    return Record(name, stamped, context)


def _restarted(saved: Saved, tried: int = 1) -> Saved:
    changed = saved.saved_through is not None
    return saved.model_copy(
        update={
            "saved_through": None,
            "restarted_from": saved.saved_through,
            "variants_tried": max(tried, saved.variants_tried + changed),
        }
    )


def _stamped(record: Record) -> Saved:
    return record.saved.model_copy(
        update={
            "saved_through": day_date(record.last_seen),
            "tested": record.tested,
            "rules_hash": record.saved.hash_of_rules(),
        }
    )
