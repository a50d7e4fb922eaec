"""What the loop needs and numba lacks: cheap inner functions, pointers, methods, prefetching."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload_method,
    register_jitable,
    register_model,
)
from numpy.typing import NDArray

_Tuple = TypeVar("_Tuple")
_Method = TypeVar("_Method", bound=Callable[..., Any])


class _Unbuilt(JITCodeLibrary):
    """Code that is only linked into its callers.

    numba optimises each function and makes its machine code, and does so again within every
    caller. The loop is eight calls deep, and only the outermost copy ever runs.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which keeps a whole copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so LLVM makes no code for it
        super()._finalize_final_module()


class _AlwaysInlined(_Unbuilt):
    """numba's own `forceinline` compiles a part again for callers that don't have it."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("alwaysinline")
        super().add_ir_module(module)


class _Called(Compiler):
    library = _Unbuilt

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Inlined(_Called):
    library = _AlwaysInlined


# The loop allocates nothing, so it can go without numba's runtime, whose counting of references to
# every array at every step would take two thirds of its time.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
inlined = register_jitable(pipeline_class=_Inlined, **_OPTIONS)
called = register_jitable(pipeline_class=_Called, **_OPTIONS)  # for what is large or seldom runs


class _Pointer(types.Type):
    """To a named tuple. A field that is a named tuple too is read as a pointer to it.

    numba passes a tuple as all its parts, and an array as seven. The loop's tuples come to some 200
    arguments a call, which would more than double the time that it takes to compile.
    """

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
        if name not in pointer.target.fields:
            return None
        kind = pointer.target[pointer.target.fields.index(name)]
        return _Pointer(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@lower_getattr_generic(_Pointer)
def _read(context: Any, builder: Any, pointer: _Pointer, address: Any, name: str) -> Any:
    place = pointer.target.fields.index(name)
    start = builder.bitcast(address, context.get_value_type(pointer.target).as_pointer())
    field = cgutils.gep_inbounds(builder, start, 0, place)
    if isinstance(pointer.target[place], types.BaseNamedTuple):
        return builder.bitcast(field, cgutils.voidptr_t)
    return builder.load(field)


def method(function: _Method) -> _Method:
    """An inlined method of a named tuple. No two of the loop's may have one name."""
    options: Any = {"jit_options": {"pipeline_class": _Inlined, **_OPTIONS}, "strict": False}
    overload_method(_Pointer, function.__name__, **options)(wraps(function)(lambda *_: function))
    return function


def _pointer_to(_: Any, target: Any) -> Any:
    """Reads as the tuple does, until the function that made it returns."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _Pointer(target)(target), write


class _Same(Protocol):
    def __call__(self, target: _Tuple, /) -> _Tuple: ...


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to load `array.flat[place]` into the cache. A place past the end is harmless."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        to_read, keep_near, is_data = word(0), word(3), word(1)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [address, to_read, keep_near, is_data])
        return context.get_dummy_value()

    return types.void(array, types.intp), write


pointer_to = cast(_Same, intrinsic(_pointer_to))
prefetch = cast("Callable[[NDArray[Any], int], None]", intrinsic(_prefetch))
