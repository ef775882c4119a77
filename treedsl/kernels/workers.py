"""Runs a kernel over pieces of a job, on several threads when the job is large enough."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

# Both are in table cells. Below the first, waking a thread costs more than it saves. A piece larger
# than the second would keep Ctrl-C waiting.
_WORTH_SHARING = 100_000
_LARGEST_PIECE = 4_000_000


class Workers:
    """A pool that lives for one call, so that it is never inherited by a forked process."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def share(self, work: Callable[[int, int], object], count: int, cells: int) -> None:
        """Call `work(first, last)` on pieces of `range(count)`, which cost `cells` in all."""
        if cells < _WORTH_SHARING:
            work(0, count)
            return
        pieces = min(count, self.threads * (1 + cells // (_LARGEST_PIECE * self.threads)))
        edges = [count * piece // pieces for piece in range(pieces + 1)]
        if self.threads > 1:
            self._pool = self._pool or ThreadPoolExecutor(self.threads)
        list((self._pool.map if self._pool else map)(work, edges[:-1], edges[1:]))
