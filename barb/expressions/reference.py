"""The function reference, for the model, the help screen and the docs."""

from dataclasses import dataclass

from barb.expressions.compiler import DURING_SIGNATURE
from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import Known
from barb.expressions.registry import Accepts, Function


@dataclass(frozen=True)
class Entry:
    group: str
    signature: str
    known: str
    description: str


_DURING = Entry(
    "Clock windows",
    DURING_SIGNATURE,
    "open if days_back is 1 or more or the window is over before the session; else close",
    "The aggregate of the base bars inside a session or span such as '09:30-10:00', on the row's "
    "trading day or days_back before it. Unknown before the window, running in it, then frozen.",
)


def entries() -> list[Entry]:
    functions = FUNCTIONS.values()
    return [*(Entry(f.group, f.signature, _known(f), f.description) for f in functions), _DURING]


def _known(function: Function) -> str:
    follows = any(isinstance(parameter.rule, Accepts) for parameter in function.parameters)
    if function.known == Known.OPEN and function.role != "previous" and follows:
        return "as its arguments"
    return function.known.name.lower()
