"""A criterion, ready to be compiled into scans over one tally's sums."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from treedsl.kernels import absolute, impurities, scan, thresholds
from treedsl.kernels.arrays import Codes, Floats, Ints
from treedsl.kernels.jit import Kernel
from treedsl.strategies.tallies import MedianTally, Tally


@functools.lru_cache(maxsize=256)
def _specialise(function: Any, bindings: tuple[tuple[str, Any], ...], _key: Hashable) -> Any:
    return Kernel(function, **dict(bindings))


class Scorer:
    """`bindings` are for `kernels.scan`. `key` tells apart scans that they do not."""

    additive = True  # Whether the loss is a function of the sums.

    def __init__(
        self, tally: Tally, settings: tuple[Any, ...] = (), key: Hashable = None, **bindings: Any
    ) -> None:
        self.tally, self.settings, self._key = tally, settings, key
        self.scored = "score" in bindings
        self.concave = self.symmetric = not self.scored  # See `kernels.scan.Batch`.
        if self.scored:
            bindings |= {"impurity": impurities.unit, "SCORED": True}
        self._bindings = tuple((tally.bindings | bindings).items())
        self._losses = self.compile(scan.losses)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return _specialise(function, self._bindings, self._key)  # type: ignore[no-any-return]

    def compile_for_tally(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For a kernel that reads the sums but never scores them."""
        return _specialise(function, tuple(self.tally.bindings.items()), None)  # type: ignore[no-any-return]

    def threshold_scan(self) -> tuple[Callable[..., Any], Callable[[int, int], Any]]:
        """The kernel that finds the best cuts, and what makes its scratch space."""
        return self.compile(thresholds.search), thresholds.scratch

    def losses(self, sums: Floats) -> Floats:
        out = np.empty(len(sums))
        self._losses(sums, self.settings, out)
        return out

    def node_losses(self, rows: Codes, spans: Ints, sums: Floats) -> Floats:
        return self.losses(sums)

    def costs(self, rows: Codes, spans: Ints, taken: Codes) -> Floats:
        """For a loss that is not additive: that of each span, parted by the branches `taken`."""
        raise NotImplementedError


class MedianScorer(Scorer):
    """Brings its own scan for thresholds. Other scans propose by variance, and are judged anew."""

    additive = False
    tally: MedianTally

    def threshold_scan(self) -> tuple[Callable[..., Any], Callable[[int, int], Any]]:
        return absolute.search, absolute.scratch

    def node_losses(self, rows: Codes, spans: Ints, sums: Floats) -> Floats:
        return np.asarray(self.tally.medians(rows, spans)[1])

    def costs(self, rows: Codes, spans: Ints, taken: Codes) -> Floats:
        return np.asarray(self.tally.parted(rows, spans, taken)[1])
