"""Long work on all cores, in pieces small enough to show progress and to stop between."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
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
    stopped, results = Event(), dict[int, _Result]()

    def run_batch(start: int) -> None:
        for place in range(start, min(start + size, len(items))):
            if not stopped.is_set():
                results[place] = work(items[place])

    reported = monotonic()
    with ThreadPoolExecutor(workers) as pool:
        try:
            batches = deque(pool.submit(run_batch, start) for start in range(0, len(items), size))
            while batches:
                if wait([batches[0]], _SECONDS_BETWEEN_REPORTS).done:
                    batches.popleft().result()  # in order, so that the same error is always raised
                if not batches or monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                    report(len(results), len(items))
                    reported = monotonic()
        finally:
            stopped.set()
    return [results[place] for place in range(len(items))]
