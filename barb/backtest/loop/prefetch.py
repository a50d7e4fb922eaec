"""A hint to the processor, which numba lacks."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core.cgutils import voidptr_t
from numba.extending import intrinsic
from numpy.typing import NDArray

_WORD = ir.IntType(32)
_TO_READ, _KEEP_NEAR, _DATA = _WORD(0), _WORD(3), _WORD(1)


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to load `array[place]` into the cache. A place past the end is harmless."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, _WORD, _WORD, _WORD])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], kind)
        builder.call(hint, [address, _TO_READ, _KEEP_NEAR, _DATA])
        return context.get_dummy_value()

    return types.void(array, types.intp), write


prefetch = cast("Callable[[NDArray[Any], int], None]", intrinsic(_prefetch))
