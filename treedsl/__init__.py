"""Decision-tree learners as expressions, and trees as values."""

from treedsl.data.schema import Classes, Feature, Numbers
from treedsl.errors import ParseError, TreeDSLError
from treedsl.files import dump, dumps, load, loads
from treedsl.learn.fit import fit
from treedsl.learn.refit import refit
from treedsl.learn.runs import Run, record
from treedsl.model.edits import collapse, replace, subtree
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.predict import predict, predict_proba
from treedsl.model.score import score
from treedsl.model.simplify import simplify
from treedsl.model.splits import Above, And, AtLeast, AtMost, Case, In, Missing, Not, Or, Sum
from treedsl.model.tree import Tree, fold
from treedsl.recipes import cart, id3
from treedsl.strategies.categories import Multiway as multiway
from treedsl.strategies.categories import Subsets as subsets
from treedsl.strategies.choosers import GreatestGain as greatest_gain
from treedsl.strategies.constraints import GainAbove as gain_above
from treedsl.strategies.constraints import MinLeafRows as min_leaf_rows
from treedsl.strategies.constraints import MinLeafWeight as min_leaf_weight
from treedsl.strategies.criteria import Entropy as entropy
from treedsl.strategies.criteria import Gini as gini
from treedsl.strategies.criteria import Variance as variance
from treedsl.strategies.impurity import impurity
from treedsl.strategies.learner import Learner, leaves, order, require, split, stop
from treedsl.strategies.leaves import Constant as constant
from treedsl.strategies.orders import BestFirst as best_first
from treedsl.strategies.orders import BreadthFirst as breadth_first
from treedsl.strategies.orders import DepthFirst as depth_first
from treedsl.strategies.stops import FewerRowsThan as fewer_rows_than
from treedsl.strategies.stops import MaxDepth as max_depth
from treedsl.strategies.stops import MaxLeaves as max_leaves
from treedsl.strategies.stops import MaxNodes as max_nodes
from treedsl.strategies.thresholds import Thresholds as thresholds
from treedsl.version import __version__
from treedsl.views.diff import diff
from treedsl.views.verify import verify

__all__ = [
    "Above",
    "And",
    "AtLeast",
    "AtMost",
    "Case",
    "Classes",
    "Feature",
    "In",
    "Leaf",
    "Learner",
    "Missing",
    "Node",
    "Not",
    "Numbers",
    "Or",
    "ParseError",
    "Run",
    "Sum",
    "Tree",
    "TreeDSLError",
    "__version__",
    "best_first",
    "breadth_first",
    "cart",
    "collapse",
    "constant",
    "depth_first",
    "diff",
    "dump",
    "dumps",
    "entropy",
    "fewer_rows_than",
    "fit",
    "fold",
    "gain_above",
    "gini",
    "greatest_gain",
    "id3",
    "impurity",
    "leaves",
    "load",
    "loads",
    "max_depth",
    "max_leaves",
    "max_nodes",
    "min_leaf_rows",
    "min_leaf_weight",
    "multiway",
    "order",
    "predict",
    "predict_proba",
    "record",
    "refit",
    "replace",
    "require",
    "score",
    "simplify",
    "split",
    "stop",
    "subsets",
    "subtree",
    "thresholds",
    "variance",
    "verify",
]
