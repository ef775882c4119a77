"""Many fits of one problem at once, through joblib: on threads, unless it is told otherwise."""

import functools
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import attrs

from treedsl.errors import TreeDSLError
from treedsl.kernels.workers import Workers
from treedsl.learn.progress import Progress
from treedsl.strategies.problem import Problem

T = TypeVar("T")

# In cells. A smaller fit is mostly Python, which runs on one thread at a time.
_WORTH_THREADS = 30_000
_MOST_SENDINGS = 3


@attrs.frozen(eq=False)
class _Parcel:
    """All that the jobs share, as one argument, so that Dask sends it to each worker once."""

    job: Callable[[Problem, int], Any]
    problem: Problem
    threads: int
    abandoned: threading.Event = attrs.Factory(threading.Event)

    def __sizeof__(self) -> int:
        return 1 << 20  # Dask sends a small argument along with each job.

    def __reduce__(self) -> tuple[Any, ...]:
        from joblib import wrap_non_picklable_objects

        job = wrap_non_picklable_objects(self.job, keep_wrapper=False)
        return _delivered, (pickle.dumps(job), self.problem)


# A user's criterion that travels by value would be a new function each time, and compile again.
_unpickled_job = functools.lru_cache(maxsize=1)(pickle.loads)


def _delivered(job: bytes, problem: Problem) -> _Parcel:
    return _Parcel(_unpickled_job(job), problem, 1)


def _run(parcel: _Parcel, number: int) -> Any:
    with Workers(parcel.threads, parcel.abandoned) as workers:
        return parcel.job(parcel.problem.run_by(workers), number)


def progress_of(problem: Problem, unit: str, total: int) -> Progress:
    """Only the outermost work shows its progress."""
    return Progress("fitting", unit, total, shown=not (problem.whole or problem.workers.abandoned))


def spread(job: Callable[[Problem, int], T], problem: Problem, count: int, unit: str) -> list[T]:
    """`job(problem, number)` for each number below `count`."""
    if problem.workers.abandoned:  # This is itself one of several jobs.
        return [job(problem, number) for number in range(count)]
    results: list[T] = []
    with progress_of(problem, unit, count) as progress:
        for _ in range(_MOST_SENDINGS):
            try:
                for result in _results(job, problem, range(len(results), count)):
                    results.append(result)
                    progress.reach(len(results))
                return results
            except CancelledError as error:  # A worker died with the only copy of the data.
                loss = error
    raise TreeDSLError(
        f"the cluster lost the data or cancelled the work {_MOST_SENDINGS} times. See why its "
        "workers died: each needs the memory for the whole table."
    ) from loss


def _results(job: Callable[[Problem, int], T], problem: Problem, numbers: range) -> Iterator[T]:
    from joblib import Parallel, delayed, parallel

    backend, n_jobs = parallel.get_active_backend(prefer="threads")
    each = 1
    if getattr(backend, "uses_threads", False):  # Not every backend says.
        threads = problem.workers.threads
        n_jobs = min(threads, len(numbers)) if problem.ranks.codes.size > _WORTH_THREADS else 1
        each = threads // n_jobs
    parcel = _Parcel(job, problem, each)
    try:
        run = Parallel(n_jobs or -1, prefer="threads", return_as="generator")
        yield from run(delayed(_run)(parcel, number) for number in numbers)
    finally:
        parcel.abandoned.set()
