"""A tool's input as lines of text to edit, laid out by its JSON Schema, and back again.

A value whose text was not touched goes back exactly as it came, whatever it is.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]

_KINDS: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}


def _forms(schema: Schema) -> dict[str, Schema]:
    """The forms that a value may take, by JSON type."""
    forms: dict[str, Schema] = {}
    for form in schema.get("anyOf", [schema]):
        types = form.get("type", "string")
        for name in types if isinstance(types, list) else [types]:
            forms.setdefault(name, form)
    forms.pop("null", None)
    return forms


def _values_schema(schema: Schema) -> Schema:
    values = schema.get("additionalProperties")
    return values if isinstance(values, dict) else {}


def _is_record(schema: Any) -> bool:
    return isinstance(schema, dict) and bool(schema.get("properties"))


def _scalar_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> str:
    """`a; b` for a list, `name = a; other = 1, 2` for names and values, else JSON."""
    if value is None:
        return ""
    if isinstance(value, dict):
        entries = [
            f"{name} = {', '.join(map(_scalar_text, v if isinstance(v, list) else [v]))}"
            for name, v in value.items()
        ]
    elif isinstance(value, list) and len(value) > 1 and all(isinstance(v, str) for v in value):
        entries = value
    else:
        return _scalar_text(value)
    return "; ".join(entries)


def _from_json(text: str, *kinds: type) -> Any:
    """The JSON value if the text is one of those kinds; otherwise the text."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return value if type(value) in kinds else text


def _split(text: str, separator: str) -> list[str]:
    """At the separators that are outside brackets and quotes."""
    parts, depth, quote = [""], 0, ""
    for character in text:
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        elif not quote:
            depth += (character in "([") - (character in ")]")
        if character == separator and depth <= 0 and not quote:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _named_values(entries: list[str], schema: Schema) -> dict[str, Any] | None:
    inner = _values_schema(schema)
    named = {}
    for entry in entries:
        name, equals, text = (part.strip() for part in entry.partition("="))
        if not equals or not name.isidentifier() or text.startswith("="):
            return None
        if name in named:
            raise ValueError(f"'{name}' is given twice.")
        if array := _forms(inner).get("array"):
            named[name] = [from_text(item, array.get("items", {})) for item in _split(text, ",")]
        else:
            named[name] = from_text(text, inner)
    return named


def from_text(text: str, schema: Schema) -> Any:
    """The value that a line stands for. Whether it is a good one is for the tool to say."""
    forms = _forms(schema)
    value = _from_json(text, *(kind for name in forms for kind in _KINDS.get(name, ())))
    if not isinstance(value, str) or not forms.keys() & {"object", "array"}:
        return value
    entries = _split(text, ";")
    if "object" in forms and (named := _named_values(entries, forms["object"])):
        return named
    if "array" in forms and (len(entries) > 1 or "string" not in forms):
        return [from_text(entry, forms["array"].get("items", {})) for entry in entries]
    if "string" not in forms:
        raise ValueError("Write it as name = value; other = value.")
    return text


@dataclass(eq=False)
class Field:
    name: str
    schema: Schema
    required: bool
    original: Any

    def __post_init__(self) -> None:
        text = as_text(self.original)
        if isinstance(self.original, list | dict) and not self._reads_back(text):
            text = _scalar_text(self.original)
        self.text = self._first_text = " ".join(text.splitlines())

    def _reads_back(self, text: str) -> bool:
        try:
            return bool(from_text(text, self.schema) == self.original)
        except ValueError:
            return False

    @property
    def choices(self) -> list[str]:
        forms = _forms(self.schema)
        listed = [str(choice) for form in forms.values() for choice in form.get("enum", [])]
        return listed + (["true", "false"] if "boolean" in forms else [])

    @property
    def placeholder(self) -> str:
        forms, default = _forms(self.schema), self.schema.get("default")
        if default not in (None, "", [], {}):
            return as_text(default)
        if self.choices:
            return " or ".join(self.choices) if len(self.choices) == 2 else ""
        if "object" in forms and "string" not in forms:
            lists = "array" in _forms(_values_schema(forms["object"]))
            return "name = 1, 2, 3; other = 4, 5" if lists else "name = value; other = value"
        return "required" if self.required else ""

    def value(self) -> Any:
        """Raises ValueError for text that can't stand for a value."""
        if self.text == self._first_text:
            return self.original
        return from_text(self.text.strip(), self.schema) if self.text.strip() else None


class Record:
    """An object with known keys. Keys that the schema doesn't know become fields too."""

    def __init__(self, name: str, schema: Schema, value: dict[str, Any] | None) -> None:
        self.name = name
        self._given = value or {}
        schemas = schema["properties"] | {
            key: {} for key in self._given if key not in schema["properties"]
        }
        self.parts = [
            _part(key, inner, key in schema.get("required", []), self._given.get(key))
            for key, inner in schemas.items()
        ]

    def value(self) -> dict[str, Any]:
        values = {part.name: part.value() for part in self.parts}
        return {
            name: value
            for name, value in values.items()
            if value is not None or self._given.get(name, "absent") is None
        }


class RecordList:
    """Objects of one kind, such as strategies. One alone needs no list if the schema allows."""

    def __init__(self, name: str, schema: Schema, required: bool, value: Any) -> None:
        forms = _forms(schema)
        self.name = name
        self._schema = forms["array"]["items"]
        self._always_list = isinstance(value, list) or "object" not in forms
        self.fewest = max(1, forms["array"].get("minItems", 1)) if required else 0
        self.most = forms["array"].get("maxItems")
        given = value if isinstance(value, list) else [value] if value else [{}] * self.fewest
        self.records = [Record(name, self._schema, item) for item in given]

    @property
    def is_list(self) -> bool:
        return self._always_list or len(self.records) > 1

    def add(self) -> Record:
        self.records.append(Record(self.name, self._schema, None))
        return self.records[-1]

    def value(self) -> Any:
        values = [record.value() for record in self.records]
        return None if not values else values if self.is_list else values[0]


Part = Field | Record | RecordList


def _part(name: str, schema: Schema, required: bool, value: Any) -> Part:
    forms = _forms(schema)
    items = value if isinstance(value, list) else [] if value is None else [value]
    if all(isinstance(item, dict) for item in items):
        if _is_record(forms.get("array", {}).get("items")):
            return RecordList(name, schema, required, value)
        if _is_record(forms.get("object")) and not isinstance(value, list):
            return Record(name, forms["object"], value)
    return Field(name, schema, required, value)


def fields_in(part: Part, path: str = "") -> Iterator[tuple[str, Field]]:
    """Every field with its dotted path, as a tool's errors name it."""
    if isinstance(part, Field):
        yield path, part
    elif isinstance(part, Record):
        for inner in part.parts:
            yield from fields_in(inner, f"{path}.{inner.name}".lstrip("."))
    else:
        for place, record in enumerate(part.records):
            yield from fields_in(record, f"{path}.{place}" if part.is_list else path)


def field_at(request: Record, blamed: str) -> tuple[Field | None, str]:
    """The field that an error's path lies in, and the rest of the path.

    Tools shorten paths: `where` for `query.where`, `strategy.entry` for a list of one.
    """
    for record in [request, *(part for part in request.parts if isinstance(part, Record))]:
        for path, field in fields_in(record):
            for spelling in (path, path.replace(".0.", ".")):
                if f"{blamed}.".startswith(f"{spelling}."):
                    return field, blamed[len(spelling) + 1 :]
    return None, blamed
