"""A pointer to a named tuple, which numba lacks.

numba passes a tuple as all its parts, and an array as seven. The loop's tuples come to some 200
arguments a call, which would more than double the time that it takes to compile.
"""

from typing import Any, Protocol, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

_Tuple = TypeVar("_Tuple")


class _Pointer(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}*")

    @property
    def key(self) -> Any:
        return self.target


register_model(_Pointer)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, pointer: _Pointer, name: str) -> Any:  # type: ignore[override]
        return pointer.target[pointer.target.fields.index(name)]


@lower_getattr_generic(_Pointer)
def _read(context: Any, builder: Any, pointer: _Pointer, address: Any, name: str) -> Any:
    start = builder.bitcast(address, context.get_value_type(pointer.target).as_pointer())
    return builder.load(cgutils.gep_inbounds(builder, start, 0, pointer.target.fields.index(name)))


def _pointer_to(_: Any, target: Any) -> Any:
    """Reads as the tuple does, until the function that made it returns."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _Pointer(target)(target), write


class _Same(Protocol):
    def __call__(self, target: _Tuple, /) -> _Tuple: ...


pointer_to = cast(_Same, intrinsic(_pointer_to))
