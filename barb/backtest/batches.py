"""Long work on all cores, in pieces small enough to show progress and to stop between."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import monotonic
from typing import TypeVar

Report = Callable[[int, int], None]  # done, total; it raises to stop the work

_SECONDS_BETWEEN_REPORTS = 0.1
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_batches(
    work: Callable[[_Item], _Result], items: Sequence[_Item], report: Report
) -> list[_Result]:
    """Each item's result, in order. Threads suffice, since the fill loop releases the GIL."""
    report(0, len(items))
    workers = os.cpu_count() or 1
    size = max(1, min(16, len(items) // (4 * workers)))
    stopped = Event()

    def run_batch(start: int) -> list[_Result]:
        return [work(item) for item in items[start : start + size] if not stopped.is_set()]

    results: list[_Result] = []
    reported = monotonic()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for batch in pool.map(run_batch, range(0, len(items), size)):
                results += batch
                if len(results) == len(items) or monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                    report(len(results), len(items))
                    reported = monotonic()
        finally:
            stopped.set()
    return results
