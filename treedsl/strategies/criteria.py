"""Criteria: how a split is scored. The criterion also decides what kind of target is learnt."""

import abc
import functools
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

import attrs
import numpy as np

from treedsl.data.targets import read_labels, read_responses
from treedsl.kernels import impurities, scan
from treedsl.kernels.arrays import Floats
from treedsl.kernels.jit import Kernel
from treedsl.strategies.strategy import Strategy
from treedsl.strategies.tallies import ClassTally, MomentTally, Tally


@functools.lru_cache(maxsize=256)
def _specialise(function: Any, bindings: tuple[tuple[str, Any], ...], _key: Hashable) -> Any:
    return Kernel(function, **dict(bindings))


class Scorer:
    """A criterion, ready to be compiled into scans over one tally's sums."""

    def __init__(
        self, impurity: Any, settings: tuple[Any, ...], tally: Tally, key: Hashable = None
    ) -> None:
        self.settings = settings
        self.concave = self.symmetric = True  # See `kernels.scan.Batch`.
        self._bindings = (("impurity", impurity), *tally.bindings.items())
        self._key = key
        self._losses = self.compile(scan.losses)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return _specialise(function, self._bindings, self._key)  # type: ignore[no-any-return]

    def losses(self, sums: Floats) -> Floats:
        out = np.empty(len(sums))
        self._losses(sums, self.settings, out)
        return out


class Criterion(Strategy, abc.ABC):
    __slots__ = ()
    role: ClassVar[str] = "a criterion, such as gini() or variance()"
    impurity: ClassVar[Any]

    @abc.abstractmethod
    def tally(self, y: Any, weights: Floats) -> Tally:
        """Read the targets, as this criterion needs them."""

    def scorer(self, tally: Tally) -> Scorer:
        return Scorer(type(self).impurity, (), tally)


class ClassCriterion(Criterion):
    __slots__ = ()

    def tally(self, y: Any, weights: Floats) -> Tally:
        return ClassTally(read_labels(y, len(weights)), weights)


@attrs.frozen
class Gini(ClassCriterion):
    """Classify by the chance that two rows drawn from a node differ in class."""

    impurity = impurities.gini


@attrs.frozen
class Entropy(ClassCriterion):
    """Classify by information gain, in bits."""

    impurity = impurities.entropy


@attrs.frozen
class Variance(Criterion):
    """Regress by squared error, summed over the parts of a vector target."""

    impurity = impurities.variance

    def tally(self, y: Any, weights: Floats) -> Tally:
        return MomentTally(read_responses(y, len(weights)), weights)
