"""Every function of the language. Importing a module here registers its functions."""

# isort: off
# In the order of the reference.
from barb.expressions.functions import basic, bar, calendar, events, windows  # noqa: F401
from barb.expressions.functions import indicators, aggregates, profile, trade  # noqa: F401
from barb.expressions.kinds import Known
from barb.expressions.registry import FORMS, FUNCTIONS, Accepts, ReferenceEntry

__all__ = ["FUNCTIONS", "entries"]


def entries() -> list[ReferenceEntry]:
    """The reference, for the model, the help screen and the docs."""
    listed = []
    for f in FUNCTIONS.values():
        known = f.known.name.lower()
        follows = any(isinstance(parameter.rule, Accepts) for parameter in f.parameters)
        if f.known == Known.OPEN and f.role != "previous" and follows:
            known = "as its arguments"
        listed.append(ReferenceEntry(f.signature, f.description, known, f.group, f.line))
    return [*listed, *FORMS.values()]
