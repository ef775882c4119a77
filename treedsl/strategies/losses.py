"""Losses: what gradient boosting lowers."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats
from treedsl.strategies.decorators import FromFunction, plain_field, strategy_from
from treedsl.strategies.strategy import Strategy

_LONGEST_STEP = 100  # Of log loss, in one row's score.
_LEAST_HESSIAN = 1e-16
_LEAST_SHARE = 1e-50  # For an absent class, whose steps must still have squares.


class Loss(Strategy, abc.ABC):
    """`truth` and `scores` are [part, row]. A class is a part, whose truth is 0 or 1.

    Of two classes only the second is a part, and its score is the log of the odds.
    """

    __slots__ = ()
    role: ClassVar[str] = "a loss, such as log_loss() or squared_error()"
    classifies: ClassVar[bool] = False

    @abc.abstractmethod
    def slopes(self, truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """The gradient and the hessian of each row's loss in each of its scores."""

    def start(self, truth: Floats, shares: Floats) -> Floats:
        """The best constant scores, for rows with these shares of the weight."""
        means = truth[:, 0] + ((truth - truth[:, :1]) * shares).sum(axis=1)
        if not self.classifies:
            return np.asarray(means)
        others = ((1 - truth) * shares).sum(axis=1) if len(truth) == 1 else np.ones(1)
        return np.asarray(np.log(means.clip(_LEAST_SHARE)) - np.log(others.clip(_LEAST_SHARE)))


@attrs.frozen
class SquaredError(Loss):
    """Regress on the mean."""

    def slopes(self, truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
        return scores - truth, np.ones_like(scores)


@attrs.frozen
class LogLoss(Loss):
    """Classify, by the log of the probability given to the right class.

    A row's hessian is kept above a hundredth of its gradient, so that no leaf takes a wild step.
    """

    classifies = True

    def slopes(self, truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
        if len(scores) == 1:
            shares = np.exp(np.minimum(scores, 700))
            shares /= shares + 1
        else:
            shares = np.exp(scores - scores.max(axis=0))
            shares /= shares.sum(axis=0)
        gradients, hessians = shares - truth, shares * (1 - shares)
        if len(scores) > 1:  # The classes' steps are taken together (Friedman, 2001).
            hessians *= len(scores) / (len(scores) - 1)
        least = np.abs(gradients, out=shares)
        least *= 1 / _LONGEST_STEP
        least += _LEAST_HESSIAN
        return gradients, np.maximum(hessians, least, out=hessians)


def loss(function: Callable[..., Any] | None = None, *, classes: bool = False) -> Any:
    """Make a loss's constructor from `function(y, scores, *settings)`, in plain NumPy.

    It returns the gradient and the positive hessian of each row's loss, in the shape of `scores`:
    one number a row, or for a vector target a row of them. With `classes`, `y` is 1 for the second
    of two classes and 0 for the first; for more, it has such a column for each.

    >>> @loss
    ... def pinball(y, scores, quantile=0.5):
    ...     return (scores > y) - quantile, 1.0
    >>> pinball(quantile=0.9)
    pinball(quantile=0.9)
    """
    if function is None:
        return functools.partial(loss, classes=classes)
    return strategy_from(
        function, _OfClasses if classes else _OfNumbers, ("y", "scores"), plain_field
    )


class _Own(FromFunction, Loss):
    __slots__ = ()

    def slopes(self, truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
        gradients, hessians = self._call(truth, scores)
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            raise TreeDSLError(
                f"{self!r} returned NaN or infinity. Clip the scores, or lower the rate."
            )
        if hessians.min() <= 0:
            raise TreeDSLError(
                f"{self!r} returned a hessian of {hessians.min():.3g}, but each must be positive. "
                "Clip it; or return 1, for plain gradient steps."
            )
        return gradients, hessians

    def _call(self, truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
        y, own = (
            array[0].copy() if len(array) == 1 else array.T.copy() for array in (truth, scores)
        )
        result = self._function(y, own, *self._settings())
        try:
            gradients, hessians = (np.asarray(array, float) for array in result)
            if gradients.shape == own.shape and hessians.shape in ((), own.shape):
                return np.atleast_2d(gradients.T), np.atleast_2d(
                    np.broadcast_to(hessians, own.shape).T
                )
        except (TypeError, ValueError):
            pass
        raise TreeDSLError(
            f"{self!r} must return a gradient and a hessian of shape {own.shape}; "
            f"got {brief(result)}."
        )


class _OfClasses(_Own):
    __slots__ = ()
    classifies = True


class _OfNumbers(_Own):
    __slots__ = ()

    def start(self, truth: Floats, shares: Floats) -> Floats:
        """Where the gradients cancel, by bisection, since a score need not be in the units of y."""

        def rises(scores: Floats) -> Any:
            with np.errstate(all="ignore"):
                gradients, _ = self._call(truth, scores[:, None].repeat(len(shares), axis=1))
                return ~((gradients * shares).sum(axis=1) < 0)

        low, high = np.full(len(truth), -1.0), np.ones(len(truth))
        for _ in range(64):
            too_high, too_low = rises(low), ~rises(high)
            if not (too_high | too_low).any():
                break
            low, high = low * 4**too_high, high * 4**too_low
        else:
            return np.zeros(len(truth))
        for _ in range(64):
            middle = (low + high) / 2
            low, high = np.where(rises(middle), (low, middle), (middle, high))
        return high
