"""How a method of `Backend` travels over HTTP, for both the server and its client.

A conversation's id goes in the path, if that has `{id}`. The other arguments go by name in the
body, or for a GET in the query string; but a model is the whole body. A method that takes
`progress` is answered with events: any progress, and then the result or an error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import Signature, isclass, signature
from typing import Any, TypeVar

from pydantic import create_model

from barb.contract.cards import Model

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    signature: Signature
    defaults: dict[str, Any]  # where those of a request differ from the method's

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The type and the default of each argument in the body. `...` stands for no default."""
        elsewhere = ["self", "progress", *(["conversation_id"] if "{id}" in self.path else [])]
        return {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in self.signature.parameters.items()
            if name not in elsewhere
        }

    @cached_property
    def _body(self) -> type[Model]:
        return create_model("Body", __base__=Model, **self.fields)

    def arguments_in(self, body: Any) -> list[Any]:
        """Raises pydantic's ValidationError."""
        for kind, _ in self.fields.values():
            if isclass(kind) and issubclass(kind, Model):
                return [kind.model_validate(body)]
        given = self.defaults | body if self.defaults else body
        return [value for _, value in self._body.model_validate(given)]


ROUTES: dict[str, Route] = {}  # by the method's name


def route(method: str, path: str, **defaults: Any) -> Callable[[F], F]:
    def add(call: F) -> F:
        ROUTES[call.__name__] = Route(method, path, signature(call), defaults)
        return call

    return add
