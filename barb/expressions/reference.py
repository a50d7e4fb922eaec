"""The function reference, for the model, the help screen and the docs."""

from dataclasses import dataclass

from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import Known
from barb.expressions.registry import FORMS, Accepts, Function


@dataclass(frozen=True)
class ReferenceEntry:
    group: str
    signature: str
    known: str
    description: str
    line: bool = False


def entries() -> list[ReferenceEntry]:
    return [
        *(
            ReferenceEntry(f.group, f.signature, _known(f), f.description, f.line)
            for f in FUNCTIONS.values()
        ),
        *(
            ReferenceEntry("Other bars", f.signature, f.known, f.description)
            for f in FORMS.values()
        ),
    ]


def _known(function: Function) -> str:
    follows = any(isinstance(parameter.rule, Accepts) for parameter in function.parameters)
    if function.known == Known.OPEN and function.role != "previous" and follows:
        return "as its arguments"
    return function.known.name.lower()
