"""The tools' schemas for a model, which reads them all at once and needs each field only once.

They only guide: every input is checked against the full request, whatever these leave out.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from barb.tools.schemas import inlined, input_schema

Schema = dict[str, Any]
Said = dict[
    tuple[str, str | None], str
]  # a field's name and description: the tool that has it, or ""

# A local server turns a schema into a grammar, which a large count breaks.
_LARGEST_BOUND = 100
_BOUNDS = ("maximum", "maxItems", "maxLength", "maxProperties")


def brief_schema(request: type[BaseModel], said: Said | None = None) -> Schema:
    """Without references, and with only the type of each field that is `said` or comes twice."""
    return _brief(inlined(input_schema(request)), dict(said or {}), whole=True)


def fields_of(request: type[BaseModel], tool: str) -> Said:
    return dict.fromkeys(_fields(inlined(input_schema(request))), tool)


def _fields(schema: Schema) -> Iterator[tuple[str, str | None]]:
    for name, field in schema.get("properties", {}).items():
        yield name, field.get("description")
        yield from _fields(field)
    for part in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        yield from _fields(part)


def _brief(schema: Schema, said: Said, *, whole: bool = False) -> Schema:
    brief = {
        key: value
        for key, value in schema.items()
        if key != "title" and not (key in _BOUNDS and value > _LARGEST_BOUND)
    }
    if "anyOf" in brief:
        brief |= _either([_brief(option, said) for option in brief.pop("anyOf")])
    for key in ("items", "additionalProperties"):
        if isinstance(brief.get(key), dict):
            brief[key] = _brief(brief[key], said)
    if fields := brief.get("properties"):
        keys = [(name, field.get("description")) for name, field in fields.items()]
        if not whole and all(key in said for key in keys):
            return {"type": "object"} | _pointer(said[keys[0]])
        brief["properties"] = {key[0]: _field(key, fields[key[0]], said) for key in keys}
    return brief


def _field(key: tuple[str, str | None], field: Schema, said: Said) -> Schema:
    if key not in said:
        said[key] = ""
        return _brief(field, said)
    return _outline(field) | (_pointer(said[key]) if any(_fields(field)) else {})


def _pointer(tool: str) -> Schema:
    return {"description": f"As in {tool}."} if tool else {}


def _outline(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return _either([_outline(option) for option in schema["anyOf"]])
    items = {"items": _outline(schema["items"])} if "items" in schema else {}
    return {key: schema[key] for key in ("type", "enum") if key in schema} | items


def _either(options: list[Schema]) -> Schema:
    if all(option.keys() == {"type"} for option in options):
        return {"type": [option["type"] for option in options]}
    return {"anyOf": options}
