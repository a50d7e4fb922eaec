"""JSON Schema for a tool's input, without the noise that pydantic adds.

A model reads all the schemas at once and needs each field only once, so it gets brief ones. They
only guide: every input is checked against the full request, whatever they leave out.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

Schema = dict[str, Any]
# By a field's name and description: the tool that has it, or "".
Said = dict[tuple[str, str | None], str]

# The `x-` keys guide forms and flags. An error states a bound to the rare call that passes it, and
# a local server turns a schema into a grammar, which a large count breaks.
_NOISE = re.compile(r"title|x-.*|le|(min|max|exclusiveMin)(imum|Items|Length|Properties)")


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # leaving a field out says the same as null

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {k: v for k, v in described.items() if k != "default" or v not in (None, {}, "")}


@cache
def _generated(request: type[BaseModel]) -> Schema:
    return request.model_json_schema(schema_generator=_Plain)


def input_schema(request: type[BaseModel]) -> Schema:
    """The whole schema, with each reference replaced by what it refers to."""
    schema = _generated(request)
    definitions = schema.get("$defs", {})

    def expand(part: Any) -> Any:
        if isinstance(part, list):
            return [expand(item) for item in part]
        if not isinstance(part, dict):
            return part
        referred = definitions[part["$ref"].rpartition("/")[2]] if "$ref" in part else {}
        merged = {**referred, **part}
        return {key: expand(value) for key, value in merged.items() if key not in ("$ref", "$defs")}

    return dict(expand(schema))


def brief_schema(request: type[BaseModel], said: Said | None = None) -> Schema:
    """With only the type of each field that is `said` or comes twice."""
    return _brief(input_schema(request), dict(said or {}), whole=True)


def fields_of(request: type[BaseModel], tool: str) -> Said:
    return dict.fromkeys(_fields(input_schema(request)), tool)


def _fields(schema: Schema) -> Iterator[tuple[str, str | None]]:
    for name, field in schema.get("properties", {}).items():
        yield name, field.get("description")
        yield from _fields(field)
    for part in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        yield from _fields(part)


def _brief(schema: Schema, said: Said, *, whole: bool = False) -> Schema:
    brief = {key: value for key, value in schema.items() if not _NOISE.fullmatch(key)}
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
