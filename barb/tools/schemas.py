"""JSON Schema for a tool's input, without the noise that pydantic adds."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # leaving a field out says the same as null

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {k: v for k, v in described.items() if k != "default" or v not in (None, {}, "")}


def input_schema(request: type[BaseModel], *, marked: bool = False) -> dict[str, Any]:
    """`marked` keeps the `x-` keys, which guide forms and flags but are noise to the model."""
    schema = request.model_json_schema(schema_generator=_Plain)
    return schema if marked else dict(_unmarked(schema))


def _unmarked(part: Any) -> Any:
    if isinstance(part, list):
        return [_unmarked(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {key: _unmarked(value) for key, value in part.items() if not key.startswith("x-")}


def inlined(schema: dict[str, Any]) -> dict[str, Any]:
    """The same schema with each reference replaced by what it refers to."""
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
