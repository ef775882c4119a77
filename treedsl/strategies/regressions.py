"""Leaves that hold a linear or a logistic model, and the criterion that suits them."""

import abc
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from treedsl.kernels import impurities
from treedsl.kernels.arrays import Codes, Flags, Floats, Ints
from treedsl.model import formulas
from treedsl.model.leaves import Leaves
from treedsl.strategies.criteria import Criterion, Gini, Variance
from treedsl.strategies.design import Design, one_thread
from treedsl.strategies.frontier import Frontier, Task
from treedsl.strategies.leaves import Constant, LeafModel
from treedsl.strategies.problem import Problem
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.scorer import Scorer
from treedsl.strategies.strategy import column_names, number, part
from treedsl.strategies.tallies import MOMENTS, Tally, Totals

# The penalties that `linear` chooses among, per unit weight.
_RIDGES = np.array([0, *np.geomspace(1e-6, 1e1, 15), np.inf])
_CAUTION = 1.4  # Plain generalised cross-validation overfits small samples (Kim and Gu, 2004).
_WIDE = 200  # Inputs. For fewer, either way of finding their axes is quick.
_EXACT = 1e-20  # Squared error left, as a share of the total, that is only rounding.


class Fit(NamedTuple):
    coefficients: Floats  # [intercept and inputs, part]
    error: float = 0.0
    parameters: float = 1.0


class Regression(LeafModel):
    __slots__ = ()
    role = "linear() or logistic()"
    columns: tuple[str, ...] | None

    @abc.abstractmethod
    def solver(self, design: Design, tally: Tally) -> Callable[[Codes], Fit]:
        """What fits the model to some rows."""

    @abc.abstractmethod
    def slopes(self, scores: Floats, truth: Any) -> tuple[Floats, Floats, Floats]:
        """Each row's loss; and for each of its scores, half the loss's gradient and hessian."""

    def _fits(self, task: Task, spans: Ints) -> list[Fit]:
        solve = self.solver(task.problem.design(self.columns), task.tally)
        with one_thread():
            return [solve(task.rows[start:end]) for start, end in spans.tolist()]

    def _leaves(self, task: Task, spans: Ints, coefficients: Any, model: Any) -> Leaves:
        """A leaf with no slopes is left a constant."""
        design = task.problem.design(self.columns)
        models = [model(design.formulas(c)) if c is not None else None for c in coefficients]
        counts = task.tally.leaves(task.rows, spans)
        return attrs.evolve(counts, models=tuple(models) if any(models) else ())


def _unit_weights(tally: Tally) -> Floats:
    """So that a penalty counts in rows, however the weights are scaled."""
    weights = tally.weights / tally.weights.max()
    return np.asarray(weights / weights[weights > 0].mean())


@attrs.frozen
class Linear(Regression):
    """Ridge regression on `columns`, or on all of them, standardised over the training rows.

    `ridge` is the penalty on squared coefficients, against a row of average weight. By default each
    leaf picks its own by generalised cross-validation. With `smoothing`, a leaf's model is blended
    with each ancestor's, which counts as that many rows, as in M5 (Quinlan, 1992).
    """

    ridge: float | None = number(default=None, kw_only=True)
    smoothing: float = number(default=0.0, kw_only=True)
    columns: tuple[str, ...] | None = column_names(default=None, kw_only=True)

    def check(self, task: Task) -> None:
        self._needs(task, False, "logistic(), or a criterion such as variance()")
        task.problem.design(self.columns).check()

    def solver(self, design: Design, tally: Tally) -> Callable[[Codes], Fit]:
        weights = _unit_weights(tally)
        return lambda rows: _ridge(
            design.inputs[rows], tally.truth[rows], weights[rows], self.ridge
        )

    def slopes(self, scores: Floats, truth: Any) -> tuple[Floats, Floats, Floats]:
        residuals = truth - scores
        return (residuals**2).sum(axis=1), residuals, np.ones_like(residuals)

    def fit(self, task: Task, sapling: Sapling, nodes: Ints) -> Leaves:
        fitted = np.arange(len(sapling)) if self.smoothing else nodes
        fits = np.array([fit.coefficients for fit in self._fits(task, sapling.spans[fitted])])
        if self.smoothing:
            fits = _blend(sapling, fits, self.smoothing)[nodes]
        blended = (nodes > 0) & bool(self.smoothing)
        kept = [c if c[1:].any() or mixed else None for c, mixed in zip(fits, blended, strict=True)]
        return self._leaves(task, sapling.spans[nodes], kept, formulas.Linear)

    def exact(self, nodes: Frontier) -> Flags:
        task, inputs = nodes.task, nodes.task.problem.design(self.columns).inputs
        exact, enough = np.zeros(len(nodes), np.bool_), inputs.shape[1] + 2
        with one_thread():
            for node in (nodes.n_rows >= enough).nonzero()[0]:
                rows = task.rows[slice(*nodes.spans[node])]
                sample = rows[:: max(len(rows) // (2 * enough), 1)]  # It settles nearly every node.
                exact[node] = all(
                    _is_linear(inputs[r], task.tally.truth[r]) for r in (sample, rows)
                )
        return exact

    def errors(self, task: Task, spans: Ints) -> tuple[Floats, Floats]:
        errors, parameters = Constant().errors(task, spans)
        # With fewer rows than this, the fit is all but a constant, and not worth its time.
        large = np.diff(spans)[:, 0] > task.problem.design(self.columns).inputs.shape[1] / 2 + 2
        fits = self._fits(task, spans[large])
        errors[large] *= [fit.error for fit in fits]
        parameters[large] = [fit.parameters for fit in fits]
        return errors, parameters


def _centred(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Equal values centre to exact zeros."""
    shifted = values - values[0]
    mean = weights @ shifted / weights.sum()
    return shifted - mean, values[0] + mean


def _ridge(inputs: Floats, truth: Floats, weights: Floats, ridge: float | None) -> Fit:
    """Its `error` is the share of the squared error that is left."""
    (z, z_mean), (y, y_mean) = _centred(inputs, weights), _centred(truth, weights)
    unit, varying = abs(y).max(), np.flatnonzero(z.any(axis=0))
    coefficients = np.zeros((1 + z.shape[1], y.shape[1]))
    coefficients[0] = y_mean
    if unit == 0 or len(varying) == 0:
        return Fit(coefficients, 1.0)
    z, y = z[:, varying], y / unit
    weighted = z.T * weights
    sizes, axes = _principal_axes(z, weights, weighted)
    pulls, total = axes.T @ (weighted @ y), float((weights @ y**2).sum())
    ridges = _RIDGES * weights.sum() if ridge is None else np.array([ridge])
    shrink = sizes / (sizes + ridges[:, None])
    errors = (total - (shrink * (2 - shrink)) @ ((pulls**2).sum(axis=1) / sizes)).clip(
        1e-14 * total
    )
    parameters = 1 + shrink.sum(axis=1)
    spare = len(z) - 1 - _CAUTION * (parameters - 1)
    best = np.where(spare > 0, errors / spare.clip(1e-9) ** 2, np.inf).argmin()
    coefficients[1 + varying] = axes @ (pulls * (shrink[best] / sizes)[:, None]) * unit
    coefficients[0] -= z_mean @ coefficients[1:]
    return Fit(coefficients, errors[best] / total, parameters[best])


def _principal_axes(z: Floats, weights: Floats, weighted: Floats) -> tuple[Floats, Floats]:
    """With far more columns than rows, they are found from the rows' products with each other."""
    by_rows = z.shape[1] > max(len(z), _WIDE)
    scaled = z.T * np.sqrt(weights) if by_rows else weighted
    sizes, axes = np.linalg.eigh(scaled.T @ scaled if by_rows else scaled @ z)
    kept = sizes > 1e-12 * sizes[-1]
    sizes, axes = sizes[kept], axes[:, kept]
    return sizes, scaled @ axes / np.sqrt(sizes) if by_rows else axes


def _is_linear(inputs: Floats, truth: Floats) -> bool:
    z, y = inputs - inputs[0], truth - truth[0]
    y = y / (abs(y).max() or 1.0)
    left = y - z @ np.linalg.lstsq(z, y)[0]
    return bool((left**2).sum() <= _EXACT * (y**2).sum())


def _blend(sapling: Sapling, fits: Floats, smoothing: float) -> Floats:
    """Going up from a node of n rows, what it has so far counts n, and the parent `smoothing`."""
    sizes = np.diff(sapling.spans)[:, :, None]
    own, inherited = np.ones(sizes.shape), np.zeros_like(fits)
    for level in list(sapling.levels())[1:]:
        parents, kept = sapling.parents[level], sizes[level] / (sizes[level] + smoothing)
        own[level] = own[parents] * kept
        inherited[level] = inherited[parents] + own[parents] * (1 - kept) * fits[parents]
    return own * fits + inherited


@attrs.frozen
class Logistic(Regression):
    """Multinomial logistic regression, on the inputs that `linear` uses.

    `ridge` is the penalty on half the squared coefficients, against the log loss of a row of
    average weight. A class that a leaf has no rows of gets probability 0 there.
    """

    ridge: float = number(1e-12, default=1.0, kw_only=True)
    columns: tuple[str, ...] | None = column_names(default=None, kw_only=True)

    def check(self, task: Task) -> None:
        self._needs(task, True, "linear(), or a criterion such as gini()")
        task.problem.design(self.columns).check()

    def solver(self, design: Design, tally: Tally) -> Callable[[Codes], Fit]:
        weights = _unit_weights(tally)
        return lambda rows: _logistic(
            design.inputs[rows], tally.memberships(rows), weights[rows], self.ridge
        )

    def slopes(self, scores: Floats, truth: Any) -> tuple[Floats, Floats, Floats]:
        logs, rows = _log_shares(scores), np.arange(len(truth))
        shares = np.exp(logs)
        gradients = -shares
        gradients[rows, truth] += 1
        # Each class's step is taken as if alone, so together they would count the gain twice.
        return -2 * logs[rows, truth], gradients, 2 * shares * (1 - shares)

    def fit(self, task: Task, sapling: Sapling, nodes: Ints) -> Leaves:
        spans = sapling.spans[nodes]
        kept = [c if c[1:].any() else None for c, *_ in self._fits(task, spans)]
        return self._leaves(task, spans, kept, formulas.Logistic)


def _log_shares(scores: Floats) -> Floats:
    scores = scores - _across(np.maximum, scores)
    return np.asarray(scores - np.log(_across(np.add, np.exp(scores))))


def _across(combine: np.ufunc, values: Floats) -> Any:
    """NumPy is slow to reduce short rows."""
    is_short = values.shape[1] < 8
    return (functools.reduce(combine, values.T) if is_short else combine.reduce(values, 1))[:, None]


def _logistic(inputs: Floats, memberships: Floats, weights: Floats, ridge: float) -> Fit:
    from scipy.optimize import minimize

    totals = weights @ memberships
    present = totals.nonzero()[0]
    coefficients = np.zeros((1 + inputs.shape[1], len(totals)))
    coefficients[0, totals == 0] = -np.inf
    if len(present) == 1:
        return Fit(coefficients)
    z, z_mean = _centred(inputs, weights)
    z = np.hstack([np.ones((len(z), 1)), z])
    shares, penalty = weights / totals.sum(), np.full((z.shape[1], 1), ridge / totals.sum())
    wanted, penalty[0] = memberships[:, present] * shares[:, None], 0

    def objective(flat: Floats) -> tuple[float, Floats]:
        current = flat.reshape(-1, len(present))
        logs = _log_shares(z @ current)
        gradient = z.T @ (np.exp(logs) * shares[:, None] - wanted) + penalty * current
        return (penalty * current**2).sum() / 2 - (wanted * logs).sum(), gradient.ravel()

    start = np.zeros((z.shape[1], len(present)))
    start[0] = np.log(totals[present] / totals.sum())
    options = {"maxiter": 500, "gtol": 1e-7, "ftol": 1e-13}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    fitted = found.x.reshape(start.shape)
    fitted[0] -= z_mean @ fitted[1:]
    # Only differences between classes matter, so the first is made the baseline.
    coefficients[:, present] = fitted - fitted[:, :1]
    return Fit(coefficients)


@attrs.frozen
class Gradients(Criterion):
    """Split where `model`, fitted to the node, would gain most from refitting in each branch.

    The gain is estimated from the gradients of its loss (Broelemann and Kasneci, 2019).
    """

    model: Regression = part(Regression)

    @property
    def classifies(self) -> bool:
        return isinstance(self.model, Logistic)

    def tally(self, problem: Problem) -> Tally:
        plain = (Gini() if self.classifies else Variance()).tally(problem)
        return _GradientTally(plain, self.model, problem.design(self.model.columns))

    def scorer(self, tally: Tally) -> Scorer:
        n_inputs = ((tally.width - 2) // tally.target.width - 2) // 3
        scorer = Scorer(tally, (n_inputs,), impurity=impurities.newton)
        scorer.concave = False
        return scorer


class _GradientTally(Tally):
    """The sums are laid out as `impurities.newton` takes them."""

    holds_means = holds_moments = False

    def __init__(self, plain: Tally, model: Regression, design: Design) -> None:
        super().__init__(plain.weights)
        self.plain, self.model, self.inputs = plain, model, design.inputs
        self.target, self.truth, self.solve = plain.target, plain.truth, model.solver(design, plain)
        self.width = 2 + self.target.width * (2 + 3 * self.inputs.shape[1])
        # Sums of gradients get squared, so the scale of the target and the weights is taken out.
        self.shift = int(np.frexp(self.weights.max())[1]) // 2
        self.loss_exponent = plain.loss_exponent + 2 * self.shift
        self.slots, self.amounts = np.empty(0, np.uint32), np.empty((len(self.weights), self.width))
        self.bindings = {"WIDTH": 0} | MOMENTS

    def _sort_keys(self) -> list[Floats]:
        return self.plain._sort_keys()

    def add_up(self, rows: Codes, spans: Ints) -> Totals:
        totals = self.plain.add_up(rows, spans)
        sums = np.zeros((len(spans), self.width))
        sums[:, 0] = totals.weight
        with one_thread():
            for node in totals.mixed.nonzero()[0]:
                places = slice(*spans[node])
                self.amounts[places] = self._amounts(rows[places])
                sums[node] = self.amounts[places].sum(axis=0)
        # What rounding leaves of an exact fit is not worth splitting.
        spread = (
            0.0
            if isinstance(self.model, Logistic)
            else np.ldexp(totals.sums[:, 1], -2 * self.shift)
        )
        return Totals(sums, totals.weight, totals.mixed & (sums[:, 1] > _EXACT * spread))

    def memberships(self, rows: Codes) -> Floats:
        return self.plain.memberships(rows)

    def _amounts(self, rows: Codes) -> Floats:
        inputs, weights, truth = self.inputs[rows], self.weights[rows], self.truth[rows]
        coefficients = self.solve(rows).coefficients
        scores = coefficients[0] + inputs @ coefficients[1:]
        if exponent := self.plain.loss_exponent // 2:
            scores, truth = np.ldexp(scores, -exponent), np.ldexp(truth, -exponent)
        loss, g, h = self.model.slopes(scores, truth)
        loss, g = np.ldexp(loss, -2 * self.shift), np.ldexp(g, -self.shift)
        z = _centred(inputs, weights / weights.max())[0][:, None, :]
        g, h = g[:, :, None], h[:, :, None]
        by_input = np.stack([g * z, h * z, h * z * z], axis=3).reshape(*g.shape[:2], -1)
        by_output = np.concatenate([g, h, by_input], axis=2).reshape(len(rows), -1)
        return np.column_stack([np.ones(len(rows)), loss, by_output]) * weights[:, None]

    def leaves(self, rows: Codes, spans: Ints) -> Leaves:
        return self.plain.leaves(rows, spans)
