"""Named learners. Each is only a composition of public parts."""

from treedsl.strategies.categories import Multiway as multiway
from treedsl.strategies.categories import Subsets as subsets
from treedsl.strategies.constraints import GainAbove as gain_above
from treedsl.strategies.criteria import Criterion
from treedsl.strategies.criteria import Entropy as entropy
from treedsl.strategies.criteria import Gini as gini
from treedsl.strategies.learner import Learner, require, split
from treedsl.strategies.thresholds import Thresholds as thresholds


def cart(*, by: Criterion = gini()) -> Learner:
    """Two-way splits until each node is pure or cannot be split (Breiman et al., 1984)."""
    return split(thresholds() | subsets(), by=by)


def id3(*, by: Criterion = entropy(), numbers: bool = False) -> Learner:
    """A branch for each value, for as long as a split gains (Quinlan, 1986)."""
    return split(multiway(numbers=numbers), by=by) >> require(gain_above(0))
