"""The JSON Schema of cards and events: `python -m scripts.contract_schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from barb.contract.cards import Card
from barb.contract.events import EVENTS, DataBlock, ToolEnd, Usage

# Where the default doesn't tell whether a sender may leave a key out.
_OPTIONAL = {(Card, "notes"), *((Usage, name) for name in Usage.model_fields)}
_NULL_BUT_SENT = {(ToolEnd, "error")}


class _WireForm(GenerateJsonSchema):
    """The models have defaults to make reading lenient, but a sender must write those keys."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model = schema["cls"]
        required = [
            name
            for name, field in model.model_fields.items()
            if (model, name) in _NULL_BUT_SENT
            or (field.default is not None and (model, name) not in _OPTIONAL)
        ]
        return {**super().model_schema(schema), "required": required}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def contract_schema() -> dict[str, Any]:
    data_models = {name: Card if event is DataBlock else event for name, event in EVENTS.items()}
    references, schema = models_json_schema(
        [(model, "validation") for model in data_models.values()], schema_generator=_WireForm
    )
    event = {
        "description": "An event's name and its data, as `barb ask --events` prints them",
        "oneOf": [
            {
                "type": "object",
                "properties": {"event": {"const": name}, "data": references[model, "validation"]},
                "required": ["event", "data"],
            }
            for name, model in data_models.items()
        ],
    }
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "A card or an event of Barb's",
        "anyOf": [{"$ref": "#/$defs/Card"}, {"$ref": "#/$defs/Event"}],
        "$defs": {**schema["$defs"], "Event": event},
    }


if __name__ == "__main__":
    print(json.dumps(contract_schema(), indent=2))
