"""`saved` in a tool's input: a name that stands for a whole request, with the rest laid over it."""

from collections.abc import Mapping
from typing import Any

from barb.errors import BarbError, FieldError, in_field
from barb.notes import Note, finding
from barb.tools.base import Tool, ToolContext
from barb.tools.playbook import files
from barb.tools.playbook.strategy_file import StrategyFile

Json = dict[str, Any]

_RULES = {"strategy", "weight"}  # of a backtest, or of a portfolio
_ONE = "A playbook strategy's name, in place of its request and symbol. Other fields override it."
_SEVERAL = "Names of playbook strategies, to add to these."


def with_saved_field(
    tool: Tool, schema: Json, *, for_model: bool = False, described: bool = True
) -> Json:
    """The tool's schema, with `saved` if it takes strategies."""
    fields: Json = schema["properties"]
    if "strategies" in fields:
        field = {"type": "array", "items": {"type": "string"}, "description": _SEVERAL}
    elif fields.keys() & _RULES:
        field = {"type": "string"} | ({"description": _ONE} if described else {})
    else:
        return schema
    if for_model:  # a form leads with what is required, so it keeps the mark
        required = [
            name for name in schema.get("required", []) if name not in {*_RULES, "strategies"}
        ]
        schema = schema | {"required": required}
    return schema | {"properties": fields | {"saved": field}}


def written_out(
    tool: Tool, given: Mapping[str, Any], context: ToolContext
) -> tuple[Json, list[Note]]:
    """The input without `saved`, so that a card never depends on a file; and notes for the card."""
    fields = tool.request.model_fields
    rest = dict(given)
    if not (fields.keys() & {*_RULES, "strategies"} and (wanted := rest.pop("saved", None))):
        return rest, []
    with in_field("saved"):
        listed = wanted if isinstance(wanted, list) else [wanted]
        if "strategies" not in fields and listed[1:]:
            raise BarbError("Give one name. To see several side by side, use compare.")
        found = {name: files.read(name) for name in (files.find(str(each)) for each in listed)}
    versions = {name: saved.own_version(context.market_of) for name, saved in found.items()}
    notes = [
        finding(
            f"'{name}' was the pick of {version.variants_tried:,} variants, on days up to "
            f"{version.saved_through}. The more were tried, the better those days look by luck."
        )
        for name, version in versions.items()
        if version and version.variants_tried > 1
    ]
    if "strategies" in fields:
        return _side_by_side(found, rest, context.market.instrument.symbol), notes
    [(name_of, saved)] = found.items()
    if saved.is_portfolio and "portfolio" in fields:
        own = {name: v for name, v in saved.request.items() if name not in {*rest, "title"}}
        return _laid_over({"symbol": saved.symbol, "portfolio": own}, rest), notes
    if saved.is_portfolio != ("weight" in fields):
        kind = "a portfolio" if saved.is_portfolio else "a strategy"
        raise FieldError({"saved": f"'{name_of}' is {kind}, which {tool.command} doesn't take."})
    kept = {name: v for name, v in saved.request.items() if name in fields or name != "group_by"}
    return _laid_over({"symbol": saved.symbol, **kept}, rest), notes


def _laid_over(base: Any, top: Any) -> Any:
    """Objects merge, and one laid over a list, as of strategies, goes over each. Null removes."""
    if isinstance(top, dict) and isinstance(base, list):
        return [_laid_over(each, top) for each in base]
    if not (isinstance(top, dict) and isinstance(base, dict)):
        return top
    merged = base | {name: _laid_over(base.get(name), value) for name, value in top.items()}
    return {name: value for name, value in merged.items() if value is not None}


def _side_by_side(found: Mapping[str, StrategyFile], rest: Json, symbol: str) -> Json:
    """What the comparison gives for all of them holds over what each was saved with."""
    others, names = rest.get("strategies") or [], rest.get("map") or {}
    if not (isinstance(others, list) and isinstance(names, dict)):
        return rest  # which the tool refuses
    shared = {"title", "group_by", "map", *rest} - {"symbol"}
    contenders, saved_names = [], dict[str, str]()
    for name, saved in found.items():
        own = {"name": name, **saved.request}
        if saved.is_portfolio:
            kept = {key: v for key, v in saved.request.items() if key not in shared - {"map"}}
            own = {"name": name, "portfolio": kept}
        own |= {"symbol": saved.symbol} if saved.symbol != rest.get("symbol", symbol) else {}
        contenders.append({key: value for key, value in own.items() if key not in shared})
        for key, text in saved.spec.map.items() if not saved.is_portfolio else ():
            if saved_names.setdefault(key, text) != text and key not in names:
                raise FieldError({"saved": f"Two of these give '{key}' different meanings in map."})
    names = saved_names | names
    return rest | {"strategies": [*contenders, *others]} | ({"map": names} if names else {})
