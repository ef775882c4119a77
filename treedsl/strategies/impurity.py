"""`@td.impurity`: a user's plain function as a criterion, compiled into the scans."""

import functools
import inspect
import re
import warnings
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

import attrs
import numpy as np

from treedsl.data.values import plain, typed
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Floats, frozen
from treedsl.strategies.criteria import ClassCriterion, Scorer
from treedsl.strategies.strategy import setting
from treedsl.strategies.tallies import Tally

_PROBES = 1024


def impurity(function: Callable[..., float]) -> Callable[..., ClassCriterion]:
    """Make a criterion's constructor from `function(class_weights, *settings)`.

    The function gets the raw weight of each class, some perhaps zero but never all, and returns
    the impurity per unit weight. It must be code that Numba can compile. Settings are numbers,
    booleans or tuples of numbers.

    >>> @impurity
    ... def tsallis(class_weights, q=2.0):
    ...     total = class_weights.sum()
    ...     return (1 - ((class_weights / total) ** q).sum()) / (q - 1)
    >>> tsallis(q=1.5)
    tsallis(q=1.5)
    """
    function = getattr(function, "py_func", function)  # One that is already under `@njit`.
    if not isinstance(function, FunctionType):
        raise TreeDSLError(f"td.impurity takes a plain function; got {brief(function)}.")
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters):
        raise TreeDSLError(
            f"{function.__name__} must take the class weights, then each setting as an ordinary "
            "parameter: no *args, **kwargs or keyword-only parameters."
        )
    fields = {
        p.name: setting(
            _as_setting,
            "a number, a boolean or a tuple of numbers",
            attrs.NOTHING if p.default is p.empty else _as_default(p),
            eq=typed,
        )
        for p in parameters[1:]
    }
    body = {"_function": staticmethod(function), "__doc__": function.__doc__}
    name = function.__name__ if function.__name__.isidentifier() else "anonymous"
    made = attrs.make_class(name, fields, (UserImpurity,), body, frozen=True)
    # Pickle then finds the class where the decorated function was defined.
    made.__module__, made.__qualname__ = function.__module__, function.__qualname__
    return made


def _as_setting(value: Any) -> Any:
    if isinstance(value, tuple | list | np.ndarray) and len(value):
        parts = tuple(map(_as_setting, value))
        if all(type(part) in (int, float) for part in parts):
            return parts if len(set(map(type, parts))) == 1 else tuple(map(float, parts))
    elif type(single := plain(value)) in (bool, int, float):
        return single
    raise ValueError(value)


def _as_default(parameter: inspect.Parameter) -> Any:
    try:
        return _as_setting(parameter.default)
    except ValueError:
        raise TreeDSLError(
            f"the default of {parameter.name} must be a number, a boolean or a tuple of numbers; "
            f"got {brief(parameter.default)}."
        ) from None


class UserImpurity(ClassCriterion):
    __slots__ = ()
    _function: Any

    @classmethod
    def public_name(cls) -> str:
        return cls.__name__

    def scorer(self, tally: Tally) -> Scorer:
        from numba.core.errors import NumbaError, UnsupportedBytecodeError

        function, settings = self._function, attrs.astuple(self, recurse=False)  # type: ignore[arg-type]
        rows = tally.rows()
        sums = tally.add_up(rows, np.array([[0, len(rows)]])).sums
        key = (_shape(settings), _constants(function, set()))
        scorer = Scorer(function, settings, tally, key)
        try:
            with warnings.catch_warnings(action="ignore"):
                # Compiled code does not check its indexing, so Python gets the first try.
                function(frozen(sums[0].copy()), *settings)
                scorer.losses(sums)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise TreeDSLError(_why_not_compiled(self, str(error))) from None
        except Exception as error:
            raise TreeDSLError(
                f"{self!r} fails on the class weights {brief(sums[0].tolist())}: "
                f"{type(error).__name__}: {error}"
            ) from error
        scorer.concave = _looks_concave(scorer, sums[0], tally.weights[rows].min())
        scorer.symmetric = tally.width > 2 and _looks_symmetric(scorer, sums[0])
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


def _why_not_compiled(criterion: UserImpurity, report: str) -> str:
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    lines = [line.strip() for line in report.splitlines()]
    reason = next((x for x in lines if x and not x.startswith("Failed in")), "")
    where = re.search(r'File "(.*?)", line (\d+)', report)
    if where and where[1].endswith("scan.py"):
        reason, where = "it must return one number", None
    elif "setitem" in reason or (
        "readonly" in report.partition("During")[0] and "Immutable" in report
    ):
        reason = "it changes class_weights, which is read-only"
    place = f" (line {where[2]})" if where else ""
    return (
        f"{criterion.public_name()} cannot be compiled{place}: {reason[:200].rstrip('.:')}. "
        "An impurity may use numbers, loops, `math` and what Numba supports of NumPy."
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
