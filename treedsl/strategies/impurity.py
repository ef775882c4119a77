"""Users' plain functions as criteria, compiled into the scans."""

import functools
import re
import warnings
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, ClassVar

import attrs
import numpy as np

from treedsl.data.values import plain, typed
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels import impurities
from treedsl.kernels.arrays import Floats, frozen
from treedsl.strategies.criteria import ClassCriterion, Criterion
from treedsl.strategies.decorators import FromFunction, strategy_from
from treedsl.strategies.problem import Problem
from treedsl.strategies.scorer import Scorer
from treedsl.strategies.strategy import setting
from treedsl.strategies.tallies import RawTally, Tally

_PROBES = 1024


def impurity(function: Callable[..., float] | None = None, *, regression: bool = False) -> Any:
    """Make a criterion's constructor from `function(class_weights, *settings)`.

    The function gets the raw weight of each class, some perhaps zero but never all, and returns
    the impurity per unit weight. With `regression`, it is `function(weight, total, squares,
    *settings)`, of the sums of w, w·y and w·y². It must be code that Numba can compile. Settings
    are numbers, booleans or tuples of numbers.

    >>> @impurity
    ... def tsallis(class_weights, q=2.0):
    ...     total = class_weights.sum()
    ...     return (1 - ((class_weights / total) ** q).sum()) / (q - 1)
    >>> tsallis(q=1.5)
    tsallis(q=1.5)
    """
    if function is None:
        return functools.partial(impurity, regression=regression)
    if regression:
        return strategy_from(function, _OfSums, ("weight", "total", "squares"), _field)
    return strategy_from(function, _OfClasses, ("class weights",), _field)


def split_score(function: Callable[..., float]) -> Any:
    """Make a criterion's constructor from `function(branches, *settings)`; greater is better.

    `branches[b, k]` is the weight of class k in branch b. A split's gain is its node's weight times
    its score. The rules of `impurity` apply.
    """
    return strategy_from(function, _OfBranches, ("branches",), _field)


def _field(default: Any) -> Any:
    default = default if default is attrs.NOTHING else _as_setting(default)
    return setting(_as_setting, "a number, a boolean or a tuple of numbers", default, eq=typed)


def _as_setting(value: Any) -> Any:
    if isinstance(value, tuple | list | np.ndarray) and len(value):
        parts = tuple(map(_as_setting, value))
        if all(type(part) in (int, float) for part in parts):
            return parts if len(set(map(type, parts))) == 1 else tuple(map(float, parts))
    elif type(single := plain(value)) in (bool, int, float):
        return single
    raise ValueError(value)


class _Compiled(FromFunction, Criterion):
    __slots__ = ()

    def _tried(self, tally: Tally, **bindings: Any) -> tuple[Scorer, Floats]:
        """The scorer, once the function has run on the whole table's sums; and those sums."""
        from numba.core.errors import NumbaError, UnsupportedBytecodeError

        function, settings, rows = self._function, self._settings(), tally.rows()
        sums = tally.add_up(rows, np.array([[0, len(rows)]])).sums[0]
        scorer = Scorer(
            tally, settings, (_shape(settings), _constants(function, set())), **bindings
        )
        inputs = self._inputs(sums)
        try:
            with warnings.catch_warnings(action="ignore"):
                # Compiled code does not check its indexing, so Python gets the first try.
                function(*inputs, *settings)
                scorer.settings  # noqa: B018  This compiles it.
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise TreeDSLError(_why_not_compiled(self, str(error))) from None
        except Exception as error:
            shown = ", ".join(brief(np.asarray(x).tolist()) for x in inputs)
            raise TreeDSLError(
                f"{self!r} fails on {self._described} {shown}: {type(error).__name__}: {error}"
            ) from error
        return scorer, sums

    _described: ClassVar[str]

    def _inputs(self, sums: Floats) -> tuple[Any, ...]:
        raise NotImplementedError


class _OfClasses(_Compiled, ClassCriterion):
    __slots__ = ()
    _described = "the class weights"

    def _inputs(self, sums: Floats) -> tuple[Any, ...]:
        return (frozen(sums.copy()),)

    def scorer(self, tally: Tally) -> Scorer:
        scorer, sums = self._tried(tally, impurity=self._function)
        scorer.concave = _looks_concave(scorer, sums, tally.weights[tally.weights > 0].min())
        scorer.symmetric = tally.width > 2 and _looks_symmetric(scorer, sums)
        return scorer


class _OfBranches(_Compiled, ClassCriterion):
    __slots__ = ()
    _described = "the branches"

    def _inputs(self, sums: Floats) -> tuple[Any, ...]:
        return (frozen(np.array([sums, sums]) / 2),)

    def scorer(self, tally: Tally) -> Scorer:
        return self._tried(tally, score=self._function)[0]


class _OfSums(_Compiled):
    __slots__ = ()
    _described = "the sums"

    def _inputs(self, sums: Floats) -> tuple[Any, ...]:
        return sums[0], sums[2], sums[1]

    def tally(self, problem: Problem) -> Tally:
        responses = self.single(problem)
        values = responses.values[:, 0] * (problem.weights > 0)
        return RawTally(responses, problem.weights, values, values * values, 0)

    def scorer(self, tally: Tally) -> Scorer:
        scorer, _ = self._tried(tally, impurity=impurities.of_raw_moments, of_sums=self._function)
        scorer.concave = False
        return scorer


def _shape(value: Any) -> Any:
    return tuple(map(_shape, value)) if isinstance(value, tuple) else type(value)


def _constants(function: Any, seen: set[Any]) -> Hashable:
    """The outside values that compiling freezes, so that changing one compiles anew."""
    seen.add(function)
    values = [function.__globals__.get(name) for name in function.__code__.co_names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    frozen: list[Hashable] = []
    for value in values:
        if isinstance(value, FunctionType) and value.__module__ == function.__module__:
            frozen.append(value if value in seen else (value, _constants(value, seen)))
        elif isinstance(value, np.ndarray):
            frozen.append((value.shape, value.dtype.str, value.tobytes()))
        else:
            frozen.append(repr(value))
    return tuple(frozen)


def _why_not_compiled(criterion: _Compiled, report: str) -> str:
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    lines = [line.strip() for line in report.splitlines()]
    reason = next((x for x in lines if x and not x.startswith("Failed in")), "")
    where = re.search(r'File "(.*?)", line (\d+)', report)
    if where and where[1].endswith(("links.py", "impurities.py")):
        reason, where = "it must return one number", None
    elif "setitem" in reason or (
        "readonly" in report.partition("During")[0] and "Immutable" in report
    ):
        reason = "it changes class_weights, which is read-only"
    place = f" (line {where[2]})" if where else ""
    return (
        f"{criterion.public_name()} cannot be compiled{place}: {reason[:200].rstrip('.:')}. "
        "A criterion may use numbers, loops, `math` and what Numba supports of NumPy."
    )


@functools.lru_cache(maxsize=8)
def _draws(width: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    sizes = rng.random((2, _PROBES, 1))
    sizes[1, ::2] = sizes[0, ::2]
    present = rng.random((2, _PROBES, width)) < rng.random((_PROBES, 1)) + 1 / width
    return sizes, rng.random((2, _PROBES, width)) ** rng.integers(1, 5, (_PROBES, 1)) * present


def _looks_concave(scorer: Scorer, totals: Floats, lightest: float) -> bool:
    """Probe the loss, at every scale from one row to all, for what lets a scan skip thresholds.

    Any impurity that is a concave function of the class shares passes.
    """
    sizes, shapes = _draws(len(totals))
    a, b = shapes * totals * (lightest / totals.max()) ** sizes
    points = np.concatenate([a, b, (a + b) / 2, np.maximum(a, b)])
    at_a, at_b, midway, above = scorer.losses(points).reshape(4, -1)
    with np.errstate(invalid="ignore"):
        noise = 1e-13 * (a + b).sum(axis=1) * abs(scorer.losses(totals[None])[0] / totals.sum())
        noise += 1e-9 * abs(above)
        least, most = np.minimum(at_a, at_b), np.maximum(at_a, at_b)
        holds = (least >= -noise) & (above >= most - noise) & (midway >= (at_a + at_b) / 2 - noise)
    return bool(holds.all())


def _looks_symmetric(scorer: Scorer, totals: Floats) -> bool:
    """Probe whether dropping absent classes, which renumbers the others, ever changes the loss."""
    width = len(totals)
    points = _draws(width)[1][0] * totals.max()
    expected = scorer.losses(points)
    if not np.isfinite(expected).all():
        return False
    packed = np.take_along_axis(points, (points == 0).argsort(axis=1, kind="stable"), axis=1)
    for part in np.array_split((points > 0).sum(axis=1).argsort(), 16):
        used = max((packed[part] > 0).sum(axis=1).max(), 2)
        found = scorer.losses(packed[part, :used].copy())
        if not (abs(found - expected[part]) <= 1e-12 * abs(expected[part])).all():
            return False
    return True
