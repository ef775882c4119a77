"""Trepan's order and stop rule, by how far a node's rows agree (Craven and Shavlik, 1996)."""

import attrs
import numpy as np

from treedsl.data.schema import Classes
from treedsl.kernels.arrays import Flags, Floats
from treedsl.strategies.frontier import Frontier, places_in
from treedsl.strategies.orders import Order
from treedsl.strategies.stops import Stop
from treedsl.strategies.strategy import number


def _outvoted(nodes: Frontier) -> Floats:
    """The weight of the rows whose label is not their node's commonest."""
    task, width = nodes.task, nodes.task.tally.target.width
    rows = task.rows[places_in(nodes.spans)]
    cells = np.arange(len(nodes)).repeat(nodes.n_rows) * width + task.tally.truth[rows]
    weights = np.bincount(cells, task.weights[rows], len(nodes) * width).reshape(-1, width)
    return np.asarray(np.sort(weights, axis=1)[:, :-1].sum(axis=1))


@attrs.frozen
class LeastFaithful(Order):
    """A heap by reach x (1 - fidelity): the weight that a constant gets wrong, or its loss."""

    def priorities(self, nodes: Frontier, gain: Floats) -> Floats:
        return _outvoted(nodes) if isinstance(nodes.task.tally.target, Classes) else nodes.loss


@attrs.frozen
class NearlyPure(Stop):
    """Make a leaf of a node if a test at the level `alpha` shows that its error is below `error`.

    That is the share of its rows outside the commonest class, or its impurity over the root's.
    """

    error: float = number(0, 1, default=0.01)
    alpha: float = number(0, 1, default=0.05, kw_only=True)

    def stops(self, nodes: Frontier) -> Flags:
        from scipy.special import bdtr, chdtr

        n = nodes.n_rows
        if isinstance(nodes.task.tally.target, Classes):
            p_values = bdtr(np.round(_outvoted(nodes) / nodes.weight * n), n, self.error)
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = nodes.loss / nodes.weight / (self.error * nodes.task.root_impurity)
            p_values = chdtr(n - 1, n * ratios)
        return np.asarray(p_values < self.alpha)
