"""A criterion, ready to be used by scans over one tally's sums."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from treedsl.kernels import absolute, impurities, links, scan, thresholds
from treedsl.kernels.arrays import Codes, Floats, Ints
from treedsl.kernels.jit import Kernel
from treedsl.strategies.tallies import MedianTally, Tally


@functools.lru_cache(maxsize=256)
def _specialise(function: Any, bindings: tuple[tuple[str, Any], ...], _key: Hashable) -> Any:
    return Kernel(function, **dict(bindings))


class Scorer:
    """`bindings` are for `kernels.scan`. `key` tells apart criteria that they do not.

    Scans call the criterion by its address, until `inline` gives it scans of its own.
    """

    additive = True  # Whether the loss is a function of the sums.
    inlines = True  # Whether scans of its own can be worth the seconds that they take to compile.

    def __init__(
        self, tally: Tally, settings: tuple[Any, ...] = (), key: Hashable = None, **bindings: Any
    ) -> None:
        self.tally, self.scored = tally, "score" in bindings
        self.concave = self.symmetric = not self.scored  # See `kernels.scan.Batch`.
        self._own, self._values, self._own_key = bindings, settings, key
        weighing = {name: bindings[name] for name in bindings.keys() & {"weight_of"}}
        self._layout = tally.bindings | weighing | {"WIDTH": 0}
        self._called: dict[str, Any] = (
            {"score": links.score} if self.scored else {"impurity": links.impurity}
        )
        self._key: Hashable = None

    def inline(self) -> None:
        if self.inlines and self.tally.inlines:
            self._layout, self._called, self._key = self.tally.bindings, self._own, self._own_key
            self.settings = self._values
            for name in ("_bindings", "_losses"):
                vars(self).pop(name, None)

    @functools.cached_property
    def settings(self) -> tuple[Any, ...]:
        """What the scans take."""
        own = dict(self._own, SCORED=self.scored, LIKE=links.like(self._values))
        own["criterion"] = own.pop("score" if self.scored else "impurity")
        self._entry = _specialise(
            links.entry, tuple(own.items()), (self._own_key, repr(own["LIKE"]))
        )
        self._words = links.as_words(self._values)
        return self._entry.address(0, 0, 0, 0), self._words.ctypes.data

    @functools.cached_property
    def _bindings(self) -> tuple[tuple[str, Any], ...]:
        scored = {"impurity": impurities.unit, "SCORED": True} if self.scored else {}
        return tuple((self._layout | self._called | scored).items())

    @functools.cached_property
    def _losses(self) -> Callable[..., Any]:
        return self.compile(scan.losses)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return _specialise(function, self._bindings, self._key)  # type: ignore[no-any-return]

    def compile_for_tally(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For a kernel that reads the sums but never scores them."""
        return _specialise(function, tuple(self._layout.items()), None)  # type: ignore[no-any-return]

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

    additive = inlines = False
    tally: MedianTally

    def threshold_scan(self) -> tuple[Callable[..., Any], Callable[[int, int], Any]]:
        return absolute.search, absolute.scratch

    def node_losses(self, rows: Codes, spans: Ints, sums: Floats) -> Floats:
        return np.asarray(self.tally.medians(rows, spans)[1])

    def costs(self, rows: Codes, spans: Ints, taken: Codes) -> Floats:
        return np.asarray(self.tally.parted(rows, spans, taken)[1])
