"""Runs a kernel over pieces of a job, on several threads when the job is large enough."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np

from treedsl.errors import TreeDSLError, brief

S = TypeVar("S")
T = TypeVar("T")

# Both are in table cells. Below the first, waking a thread costs more than it saves. A piece larger
# than the second would keep Ctrl-C waiting.
_WORTH_SHARING = 100_000
_LARGEST_PIECE = 4_000_000


class Workers:
    """A pool that lives for one call, so that it is never inherited by a forked process.

    One that serves a part of some larger work has that work's `abandoned` flag.
    """

    def __init__(self, threads: Any, abandoned: threading.Event | None = None) -> None:
        if threads is None:
            threads = _processors()
        elif (
            isinstance(threads, bool)
            or not isinstance(threads, int | float | np.number)
            or not threads >= 1
            or float(threads) % 1 != 0
        ):
            raise TreeDSLError(f"threads must be a whole number, 1 or more; got {brief(threads)}.")
        self.threads, self.abandoned = int(threads), abandoned
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def share(self, work: Callable[[int, int], object], count: int, cells: int) -> None:
        """Call `work(first, last)` on pieces of `range(count)`, which cost `cells` in all."""
        if self.abandoned and self.abandoned.is_set():
            raise CancelledError
        if cells < _WORTH_SHARING:
            work(0, count)
            return
        pieces = min(count, self.threads * (1 + cells // (_LARGEST_PIECE * self.threads)))
        edges = [count * piece // pieces for piece in range(pieces + 1)]
        if pieces > self.threads > 1:
            list(self._started().map(work, edges[:-1], edges[1:]))
        elif self.threads > 1:  # This thread takes a piece too, which spares waking another.
            others = self._started().map(work, edges[1:-1], edges[2:])
            work(0, edges[1])
            list(others)
        else:
            list(map(work, edges[:-1], edges[1:]))

    def each(self, work: Callable[[S], T], jobs: Sequence[S], heavy: bool) -> list[T]:
        """For jobs whose lengths cannot be foreseen. They must heed Ctrl-C themselves."""
        shared = heavy and self.threads > 1 and len(jobs) > 1
        return list((self._started().map if shared else map)(work, jobs))

    def _started(self) -> ThreadPoolExecutor:
        self._pool = self._pool or ThreadPoolExecutor(self.threads)
        return self._pool


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


ALONE = Workers(1)
