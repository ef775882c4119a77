"""Side-by-side timing, and tables."""

import statistics
import time

PATIENCE = 10  # Seconds, after which no further round is begun.


def medians(*jobs, rounds=3, seconds=1.0):
    """The median time of each job. They take turns, so that noise falls on all alike.

    The first job is ours, and is run once beforehand, so that compiling is not timed.
    """
    jobs[0]()
    times = [[] for _ in jobs]
    while (spent := sum(map(sum, times))) < seconds or (
        len(times[0]) < rounds and spent < PATIENCE
    ):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ms(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def ratio(theirs, ours):
    return f"{theirs / ours:.1f}x" if theirs < 100 * ours else f"{theirs / ours:,.0f}x"
