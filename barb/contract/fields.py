"""A tool's input as fields, read from its JSON Schema, and their values as text and back.

A value is written as entries: a flag gives one each time, and a form's line parts them with `;`.
Whether a value is a good one is for the tool to say.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Schema = dict[str, Any]

_KINDS: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
}
_NAMED = re.compile(r"\s*(\w[\w.-]*)\s*=(?!=)\s*(.*)", flags=re.DOTALL)
_HOLE = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    schema: Schema
    required: bool = False
    path: tuple[str, ...] = ()  # the keys that lead to it, from the input or from a list's item

    @cached_property
    def forms(self) -> dict[str, Schema]:
        """The forms that a value may take, by JSON type."""
        forms: dict[str, Schema] = {}
        for form in self.schema.get("anyOf", [self.schema]):
            types = form.get("type", "string")
            for name in types if isinstance(types, list) else [types]:
                forms.setdefault(name, form)
        forms.pop("null", None)
        return forms

    @cached_property
    def fields(self) -> list["Field"]:
        """Its own fields, if it is an object with known keys."""
        form = self.forms.get("object", {})
        needed = form.get("required", [])
        return [
            Field(name, inner, name in needed or "x-required" in inner, (*self.path, name))
            for name, inner in form.get("properties", {}).items()
        ]

    @cached_property
    def item(self) -> "Field":
        """What its list holds."""
        return Field(self.name, self.forms.get("array", {}).get("items", {}))

    @cached_property
    def _named_item(self) -> "Field":
        values = self.forms.get("object", {}).get("additionalProperties")
        return Field(self.name, values if isinstance(values, dict) else {})

    def mark(self, name: str) -> Any:
        """`common`, `expression` or `shorthand`: hints for people, which the model isn't sent."""
        marked = (form.get(f"x-{name}") for form in [self.schema, *self.forms.values()])
        return next(filter(None, marked), None)

    @property
    def _shorthand(self) -> str:
        """A short way to write an object, such as `{percent}%@{take_profit}`."""
        return str(self.mark("shorthand") or "")

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")

    @property
    def help(self) -> str:
        return str(self.schema.get("description", ""))

    @property
    def choices(self) -> list[str]:
        listed = [str(choice) for form in self.forms.values() for choice in form.get("enum", [])]
        return listed + (["true", "false"] if "boolean" in self.forms else [])

    @property
    def repeats(self) -> bool:
        """Whether it takes several entries."""
        return not self.fields and bool(self.forms.keys() & {"array", "object"})

    @property
    def pattern(self) -> str:
        """How an entry is written, where it is more than a plain value."""
        if self.item.fields:
            return _HOLE.sub(r"\1", self.item._shorthand) or "field=value,..."
        if not self.repeats or self.forms.keys() & {"string", "array"}:
            return ""
        return "name=a,b,..." if self._named_item.repeats else "name=value"

    def read(self, entries: Sequence[str]) -> Any:
        """The value that the entries spell. Raises ValueError if they spell none."""
        kinds = [kind for name in self.forms for kind in _KINDS.get(name, ())]
        value = _from_json(entries[-1], kinds)
        if not self.repeats or (len(entries) == 1 and not isinstance(value, str)):
            return value
        if self.item.fields:
            return [self.item._read_object(entry) for entry in entries]
        named = [_NAMED.fullmatch(entry) for entry in entries]
        if "object" in self.forms and (all(named) or (any(named) and "array" in self.forms)):
            pairs = [m.groups() if m else (e, e) for m, e in zip(named, entries, strict=True)]
            inner = self._named_item
            return {
                name: inner._read_list([text]) if "array" in inner.forms else inner.read([text])
                for name, text in once_each(pairs).items()
            }
        if "string" in self.forms:
            return entries[0] if len(entries) == 1 else list(entries)
        if "array" not in self.forms:
            raise ValueError(f"Write each as {self.pattern.upper()}.")
        return self._read_list(entries)

    def _read_list(self, entries: Sequence[str]) -> list[Any]:
        return [self.item.read([part]) for entry in entries for part in split(entry, ",")]

    def write(self, value: Any, space: str = "") -> list[str]:
        """Entries that read back as the value, also from one line: plain ones, or else JSON."""
        entries = _entries(value, space)
        if self.item.fields and isinstance(value, list):
            entries = [self.item._write_object(item) for item in value]
        if not isinstance(value, list | dict):
            return entries
        with suppress(ValueError):
            whole = all(entries) and split(";".join(entries), ";") == entries
            if whole and self.read(entries) == value:
                return entries
        return [_text(value)]

    def put(self, into: dict[str, Any], entries: Sequence[str]) -> None:
        """Sets the value at its path; in each object of a list, such as of strategies."""
        owners = [into]
        for key in self.path[:-1]:
            found = [owner.setdefault(key, {}) for owner in owners]
            owners = [each for f in found for each in (f if isinstance(f, list) else [f])]
            if not all(isinstance(owner, dict) for owner in owners):
                raise ValueError(f"Give {key} by its fields or as one value, not both.")
        for owner in owners:
            owner[self.name] = self.read(entries)

    def entries_in(self, value: Any) -> list[str]:
        """Writes the value at its path."""
        for key in self.path:
            value = value.get(key) if isinstance(value, Mapping) else None
        in_its_own_fields = self.fields and not isinstance(value, str)
        return [] if value is None or in_its_own_fields else self.write(value)

    def _read_object(self, entry: str) -> Any:
        """From `percent=50,take_profit=1R`, from its shorthand, or from JSON."""
        if isinstance(value := _from_json(entry, [dict]), dict):
            return value
        pairs: list[list[str]] = []
        for part in filter(None, split(entry, ",")):
            if named := _NAMED.fullmatch(part):
                pairs.append([named[1].replace("-", "_"), named[2]])
            elif pairs and self._match_shorthand(part):
                raise ValueError("Give each one apart, with a flag of its own.")
            elif pairs:
                pairs[-1][1] += f",{part}"
            elif not (pairs := self._match_shorthand(part)):
                short = _HOLE.sub(r"\1", self._shorthand).upper()
                raise ValueError(
                    f"Write each as {short and f'{short} or '}FIELD=VALUE,... "
                    f"The fields are {', '.join(slots(self))}."
                )
        known, given = slots(self), dict[str, list[str]]()
        for key, text in pairs:
            known.setdefault(key, Field(key, {}, path=(key,)))  # the tool will name a near one
            given.setdefault(key, []).append(text)
        once_each([pair for pair in pairs if not known[pair[0]].repeats])
        result: dict[str, Any] = {}
        for key, entries in given.items():
            known[key].put(result, entries)
        return result

    def _match_shorthand(self, text: str) -> list[list[str]]:
        pieces = _HOLE.split(self._shorthand)
        signs = (r"\s*".join(map(re.escape, piece)) for piece in pieces[::2])
        found = re.fullmatch("(.+?)".join(signs), text, flags=re.DOTALL)
        values = found.groups() if found else ()
        return [[key, value.strip()] for key, value in zip(pieces[1::2], values, strict=False)]

    def _write_object(self, value: Any) -> str:
        pairs = [(key, text) for key, f in slots(self).items() for text in f.entries_in(value)]
        short = _HOLE.sub(lambda hole: dict(pairs).get(hole[1], ""), self._shorthand)
        for entry in (short, ",".join(map("=".join, pairs))):
            with suppress(ValueError):
                if entry and self._read_object(entry) == value:
                    return entry
        return _text(value)


def slots(record: Field, reserved: Sequence[str] = ()) -> dict[str, Field]:
    """The fields that take entries, at any depth, each under its own name or, if that is taken,
    under its whole path."""
    everything, found = list(_slots(record)), dict[str, Field]()
    for field in sorted(everything, key=lambda field: len(field.path)):
        taken = field.name in found or field.name in reserved
        found["_".join(field.path) if taken else field.name] = field
    return dict(sorted(found.items(), key=lambda pair: everything.index(pair[1])))


def _slots(record: Field) -> Iterator[Field]:
    for field in record.fields:
        if not field.fields or "string" in field.forms:
            yield field
        yield from _slots(field)


def as_text(value: Any) -> str:
    """`a; b` for a list, and `name = a; other = 1, 2` for names and values."""
    return "" if value is None else "; ".join(_entries(value, " "))


def split(text: str, separator: str) -> list[str]:
    """Splits at the separators that are outside brackets and quotes."""
    parts: list[list[str]] = [[]]
    depth, quote = 0, ""
    for character in text:
        if character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        elif not quote:
            depth += (character in "([{") - (character in ")]}")
        if character == separator and depth <= 0 and not quote:
            parts.append([])
        else:
            parts[-1].append(character)
    return ["".join(part).strip() for part in parts]


def once_each(pairs: Sequence[Sequence[Any]]) -> dict[str, Any]:
    """A dict that refuses a repeated key, which would silently drop a filter or a stop."""
    named: dict[str, Any] = {}
    for name, value in pairs:
        if name in named and named[name] != value:
            raise ValueError(f"This gives '{name}' twice.")
        named[name] = value
    return named


def _entries(value: Any, space: str) -> list[str]:
    if not isinstance(value, dict):
        return [_text(item) for item in (value if isinstance(value, list) else [value])]
    return [
        f"{name}{space}={space}{f',{space}'.join(_entries(inner, space))}"
        for name, inner in value.items()
    ]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _from_json(text: str, kinds: Sequence[type]) -> Any:
    """The JSON value if the text is one of those kinds; otherwise the text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_pairs_hook=once_each)
        json.dumps(value, allow_nan=False)
        if type(value) in kinds:
            return value
    return text
