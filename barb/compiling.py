"""The one way to compile a loop, so that none needs a folder that can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """numba's `njit`, with the code kept on disk if it can be, and otherwise in memory."""
    from numba import njit  # here, since it is slow to import and few queries need it

    def compile_lazily(function: F) -> F:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return cast(F, dispatcher)

    return compile_lazily
