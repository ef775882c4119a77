"""Named learners. Each is only a composition of public parts."""

from treedsl.learn.bagging import Bag as bag
from treedsl.learn.boosting import Boost as boost
from treedsl.learn.grafting import graft
from treedsl.strategies import stops
from treedsl.strategies.categories import Multiway as multiway
from treedsl.strategies.categories import Subsets as subsets
from treedsl.strategies.choosers import BestGainRatio as best_gain_ratio
from treedsl.strategies.choosers import MostSignificant as most_significant
from treedsl.strategies.constraints import GainAbove as gain_above
from treedsl.strategies.constraints import MinBranchShare as min_branch_share
from treedsl.strategies.constraints import MinLeafRows as min_leaf_rows
from treedsl.strategies.constraints import MinLeafWeight as min_leaf_weight
from treedsl.strategies.constraints import TwoBranchesOf as two_branches_of
from treedsl.strategies.criteria import ChiSquared as chi_squared
from treedsl.strategies.criteria import Criterion
from treedsl.strategies.criteria import Deviation as deviation
from treedsl.strategies.criteria import Entropy as entropy
from treedsl.strategies.criteria import Gini as gini
from treedsl.strategies.criteria import Newton as newton
from treedsl.strategies.faithfulness import LeastFaithful as least_faithful
from treedsl.strategies.faithfulness import NearlyPure as nearly_pure
from treedsl.strategies.generators import Marginals as marginals
from treedsl.strategies.generators import Neighbours as neighbours
from treedsl.strategies.generators import Smearing as smearing
from treedsl.strategies.learner import (
    Learner,
    Wrapper,
    leaves,
    order,
    prune,
    require,
    sample,
    split,
    stop,
)
from treedsl.strategies.losses import LogLoss as log_loss
from treedsl.strategies.losses import Loss
from treedsl.strategies.m_of_n import MOfN as m_of_n
from treedsl.strategies.orders import BestFirst as best_first
from treedsl.strategies.pruners import AdjustedError as adjusted_error
from treedsl.strategies.pruners import BestSubtree as best_subtree
from treedsl.strategies.pruners import CostComplexity as cost_complexity
from treedsl.strategies.pruners import Pessimistic as pessimistic
from treedsl.strategies.regressions import Linear as linear
from treedsl.strategies.restrictions import RandomColumns as random_columns
from treedsl.strategies.stops import FewerRowsThan as fewer_rows_than
from treedsl.strategies.stops import ImpurityBelow as impurity_below
from treedsl.strategies.stops import MaxDepth as max_depth
from treedsl.strategies.thresholds import RandomThresholds as random_thresholds
from treedsl.strategies.thresholds import Thresholds as thresholds


def cart(*, by: Criterion = gini()) -> Learner:
    """Two-way splits until each node is pure or cannot be split (Breiman et al., 1984)."""
    return split(thresholds() | subsets(), by=by)


def c45(*, confidence: float | None = 0.25, min_weight: float = 2) -> Learner:
    """C4.5, as Weka's J48 has it (Quinlan, 1993). A `confidence` of None leaves it unpruned."""
    grown = (
        split(multiway() | thresholds(), by=entropy(), choose=best_gain_ratio())
        >> require(two_branches_of(min_weight))
        >> prune(cost_complexity(0, cost="errors"))
    )
    return grown if confidence is None else grown >> prune(pessimistic(confidence))


def rpart(*, by: Criterion = gini(), cp: float = 0.01) -> Learner:
    """R's rpart with its default controls (Therneau and Atkinson, 1997)."""
    return (
        cart(by=by)
        >> require(min_leaf_rows(7))
        >> stop(fewer_rows_than(20) | max_depth(30))
        >> prune(cost_complexity(cp, cost="errors", relative=True, exact=False))
    )


def ctree(*, by: Criterion = chi_squared(), alpha: float = 0.05) -> Learner:
    """Conditional inference trees, as in R's partykit. To regress, pass `by=variance()`."""
    return (
        split(thresholds() | subsets(), by=by, choose=most_significant(alpha))
        >> require(min_leaf_weight(7) & min_branch_share(0.01))
        >> stop(fewer_rows_than(20))
    )


def m5() -> Learner:
    """A model tree with smoothed linear leaves (Quinlan, 1992; Wang and Witten, 1997)."""
    return (
        cart(by=deviation())
        >> require(min_leaf_rows(4))
        >> stop(impurity_below(0.05))
        >> leaves(linear(smoothing=15))
        >> prune(adjusted_error())
    )


def id3(*, by: Criterion = entropy(), numbers: bool = False) -> Learner:
    """A branch for each value, for as long as a split gains (Quinlan, 1986)."""
    return split(multiway(numbers=numbers), by=by) >> require(gain_above(0))


def trepan(*, max_leaves: int, by: Criterion = entropy()) -> Learner:
    """For `explain`: m-of-n tests, where the tree is least faithful (Craven and Shavlik, 1996)."""
    return (
        split(m_of_n(thresholds() | subsets()), by=by)
        >> order(least_faithful())
        >> stop(stops.MaxLeaves(max_leaves) | nearly_pure())
        >> sample(marginals(), rows=1_000)
    )


def born_again(*, max_leaves: int, by: Criterion = gini()) -> Learner:
    """For `explain`: overgrow on smeared rows, then prune (Breiman and Shang, 1996)."""
    pruner = best_subtree(stops.MaxLeaves(max_leaves).leaves, cost="errors")
    return (
        cart(by=by)
        >> order(best_first())
        >> stop(stops.MaxLeaves(3 * pruner.leaves))
        >> prune(pruner)
        >> sample(smearing(swap=0.25), rows=2_000)
    )


def distill(*, max_leaves: int, by: Criterion = entropy()) -> Learner:
    """For `explain`, the one to try first: single-column splits, tuned for held-out fidelity."""
    pruner = best_subtree(stops.MaxLeaves(max_leaves).leaves, cost="errors")
    return (
        cart(by=by)
        >> order(best_first())
        >> stop(stops.MaxLeaves(8 * pruner.leaves))
        >> prune(pruner)
        >> graft()
        >> sample(neighbours(count=10), rows=20_000, each_node=False)
    )


def random_forest(n_trees: int = 100, *, by: Criterion = gini()) -> Wrapper:
    """Bagged trees that see √p of p columns at a node, or to regress a third (Breiman, 2001)."""
    finder = random_columns(thresholds() | subsets(), "sqrt" if split(by=by).classifies else 1 / 3)
    return bag(split(finder, by=by), n_trees)


def extra_trees(n_trees: int = 100, *, by: Criterion = gini()) -> Wrapper:
    """Trees on all the rows, with random cuts of √p columns, or all to regress (Geurts, 2006)."""
    finder = random_thresholds() | subsets()
    drawn = random_columns(finder) if split(by=by).classifies else finder
    return bag(split(drawn, by=by), n_trees, replace=False)


def gradient_boosting(
    rounds: int = 100,
    *,
    max_leaves: int = 31,
    rate: float = 0.1,
    loss: Loss = log_loss(),
    patience: int | None = None,
) -> Wrapper:
    """Boosted best-first trees on 255 bins, with at least 20 rows a leaf (Ke et al., 2017)."""
    learner = (
        split(thresholds(bins=255) | subsets(), by=newton())
        >> require(min_leaf_rows(20) & gain_above(0))
        >> order(best_first())
        >> stop(stops.MaxLeaves(max_leaves))
    )
    return boost(learner, loss, rounds=rounds, rate=rate, patience=patience)
