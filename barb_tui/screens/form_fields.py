"""A tool's input as lines of text to edit, laid out by its fields, and back again.

A value whose text was not touched goes back exactly as it came, whatever it is.
"""

from collections.abc import Iterator
from typing import Any

from barb.contract.backend import BackendError
from barb.contract.fields import Field, as_text, split


class FormLine:
    problem = ""

    def __init__(self, field: Field, original: Any) -> None:
        self.field, self._original = field, original
        text = "" if original is None else "; ".join(field.write(original, " "))
        self.text = self._first_text = " ".join(text.splitlines())

    @property
    def placeholder(self) -> str:
        field, default = self.field, self.field.schema.get("default")
        if default not in (None, "", [], {}):
            return as_text(default)
        if field.choices:
            return " or ".join(field.choices) if len(field.choices) == 2 else ""
        if field.pattern:
            return f"{field.pattern.replace('=', ' = ').replace(',', ', ')}; ..."
        return "required" if field.required else ""

    @property
    def is_edited(self) -> bool:
        return self.text != self._first_text

    def value(self) -> Any:
        """Raises ValueError for text that can't stand for a value."""
        if not self.is_edited:
            return self._original
        text = self.text.strip()
        is_json = text.startswith(("[", '{"'))
        entries = split(text, ";") if self.field.repeats and not is_json else [text]
        return self.field.read([*filter(None, entries)]) if any(entries) else None


class FormRecord:
    """An object with known keys. Keys that the schema doesn't know get lines too."""

    is_mirror = is_unfolded = False

    def __init__(self, field: Field, value: Any) -> None:
        self.field = field
        self._given = value if isinstance(value, dict) else {}
        self._was_given = isinstance(value, dict)
        known = {inner.name for inner in field.fields}
        fields = [*field.fields, *(Field(key, {}) for key in self._given if key not in known)]
        self.parts = [_part(inner, self._given.get(inner.name)) for inner in fields]
        # Such as the name of a saved set of rules, which stands in place of the fields.
        name = Field("name", {"description": field.help, "x-common": True})
        self.name = FormLine(name, value if isinstance(value, str) else None)
        lines = [self.name] if "string" in field.forms else []
        lines += [part for part in self.parts if isinstance(part, FormLine)]
        self.lines = sorted(lines, key=lambda line: not line.field.required)
        self.sections = [part for part in self.parts if not isinstance(part, FormLine)]

    def folded(self) -> list["Part"]:
        """The parts to hide: those that are empty, optional and not marked as common."""
        if self.is_unfolded or not any(inner.mark("common") for inner in self.field.fields):
            return []
        return [
            part
            for part in [*self.lines, *self.sections]
            if not (part.field.mark("common") or part.field.required)
            and not (isinstance(part, FormList) and part.records)
            and not any(line.text or line.problem for _, line in lines_in(part))
        ]

    def value(self) -> Any:
        values = {part.field.name: part.value() for part in self.parts}
        values = {
            name: value
            for name, value in values.items()
            if value is not None or self._given.get(name, "absent") is None
        }
        if (name := self.name.value()) and values:
            raise ValueError(f"Give {self.field.label} by name or by its fields, not both.")
        return name or values or ({} if self.field.required or self._was_given else None)

    def tool_input(self) -> dict[str, Any]:
        """Raises BackendError, as a tool does, for lines that can't be read."""
        unreadable = {}
        for path, line in lines_in(self):
            try:
                line.value()
            except ValueError as error:
                unreadable[path] = str(error)
        try:
            return dict(self.value())
        except ValueError as error:
            raise BackendError(str(error), unreadable) from None

    def blame(self, error: BackendError) -> str:
        """Gives each line its problems. Returns those that belong to no line."""
        problems: dict[FormLine | None, list[str]] = {None: [] if error.fields else [str(error)]}
        for path, problem in error.fields.items():
            blamed, within = line_at(self, path)
            problems.setdefault(blamed, []).append(f"{within}: {problem}" if within else problem)
        for _, line in lines_in(self):
            line.problem = "\n".join(problems.get(line, []))
        return "\n".join(problems[None])


class FormList:
    """Objects of one kind, such as strategies. One alone needs no list if the schema allows."""

    def __init__(self, field: Field, value: Any) -> None:
        self.field = field
        self._always_list = isinstance(value, list) or not field.fields
        self.fewest = max(1, field.forms["array"].get("minItems", 1)) if field.required else 0
        self.most = field.forms["array"].get("maxItems")
        given = value if isinstance(value, list) else [value] if value else [{}] * self.fewest
        self.records = [FormRecord(field.item, item) for item in given]

    @property
    def is_list(self) -> bool:
        return self._always_list or len(self.records) > 1

    def value(self) -> Any:
        values = [record.value() for record in self.records]
        return None if not values else values if self.is_list else values[0]


Part = FormLine | FormRecord | FormList


def _part(field: Field, value: Any) -> Part:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if field.item.fields and all(isinstance(item, dict) for item in items):
        return FormList(field, value)
    by_name = isinstance(value, str) and "string" in field.forms
    if field.fields and (by_name or isinstance(value, dict | None)):
        return FormRecord(field, value)
    return FormLine(field, value)


def lines_in(part: Part, path: str = "") -> Iterator[tuple[str, FormLine]]:
    """Every line with its dotted path, as a tool's errors name it."""
    if isinstance(part, FormLine):
        yield path, part
    elif isinstance(part, FormRecord):
        for inner in part.parts:
            yield from lines_in(inner, f"{path}.{inner.field.name}".lstrip("."))
        if part.name in part.lines:
            yield path, part.name
    else:
        for place, record in enumerate(part.records):
            yield from lines_in(record, f"{path}.{place}" if part.is_list else path)


def line_at(request: FormRecord, blamed: str) -> tuple[FormLine | None, str]:
    """The line that an error's path lies in, and the rest of the path.

    Tools shorten paths: `where` for `query.where`, `strategy.entry` for a list of one.
    """
    for record in [request, *(part for part in request.parts if isinstance(part, FormRecord))]:
        for path, line in lines_in(record):
            for spelling in (path, path.replace(".0.", ".", 1)):
                if f"{blamed}.".startswith(f"{spelling}."):
                    return line, blamed[len(spelling) + 1 :]
    return None, blamed
