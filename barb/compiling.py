"""The one way to compile a loop, so that none needs a folder that can be written.

This and barb/backtest/loop/extensions.py lean on numba's private parts, so pyproject.toml allows
only the releases of numba on which the tests have run.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(made_of: Iterable[Path] = (), **options: Any) -> Callable[[F], F]:
    """numba's `njit`, with the code kept on disk if it can be, and otherwise in memory.

    numba's cache notices changes to the function's own file alone. This one also notices those to
    the numbers that the file imports, and to the files in `made_of`.
    """
    from numba import njit  # here, since it is slow to import and few queries need it

    def compile_lazily(function: F) -> F:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):
            dispatcher.enable_caching()
            cache = dispatcher._cache
            cache._cache_file._source_stamp = _stamp(function, made_of)
            cache.load_overload = partial(_load, cache)
        return cast(F, dispatcher)

    return compile_lazily


def _stamp(function: Callable[..., Any], made_of: Iterable[Path]) -> str:
    numbers = {n: v for n, v in function.__globals__.items() if isinstance(v, int | float)}
    sources = map(Path.read_bytes, [Path(function.__code__.co_filename), *sorted(made_of)])
    return sha256(b"".join([repr(numbers).encode(), *sources])).hexdigest()


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """As numba's own loading, but that first imports its whole compiler, for half a second."""
    from numba.core.runtime.nrt import rtsys

    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
