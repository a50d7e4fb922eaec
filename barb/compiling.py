"""The one way to compile a loop, so that none needs a folder that can be written."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(made_of: Iterable[Path] = (), **options: Any) -> Callable[[F], F]:
    """numba's `njit`, with the code kept on disk if it can be, and otherwise in memory.

    numba's cache notices changes to the function's own file alone. `made_of` names the others.
    """
    from numba import njit  # here, since it is slow to import and few queries need it

    def compile_lazily(function: F) -> F:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            dispatcher.enable_caching()
            cache = dispatcher._cache
            index = cache._cache_file
            index._source_stamp = index._source_stamp, sorted(p.stat().st_mtime for p in made_of)
            cache.load_overload = partial(_load, cache)
        return cast(F, dispatcher)

    return compile_lazily


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """As numba's own loading, but that first imports its whole compiler, for half a second."""
    from numba.core.runtime.nrt import rtsys

    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
