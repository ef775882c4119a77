"""Decision-tree learners as expressions, and trees as values."""

from treedsl.data.schema import Classes, Feature, Numbers
from treedsl.data.uniform import uniform
from treedsl.errors import ParseError, TreeDSLError, Unproven
from treedsl.files import dump, dumps, load, loads
from treedsl.learn.adaboost import Adaboost as adaboost
from treedsl.learn.bagging import Bag as bag
from treedsl.learn.bagging import out_of_bag
from treedsl.learn.boosting import Boost as boost
from treedsl.learn.explain import explain, fidelity
from treedsl.learn.fit import fit
from treedsl.learn.grafting import graft
from treedsl.learn.independence import independence_tests
from treedsl.learn.lookahead import Lookahead as lookahead
from treedsl.learn.optimal import optimal, prove
from treedsl.learn.pruning import pruned, pruning_path
from treedsl.learn.refining import refine
from treedsl.learn.refit import refit
from treedsl.learn.runs import Run, record
from treedsl.learn.tuning import Tune as tune
from treedsl.learn.validation import cross_validate
from treedsl.model.edits import collapse, replace, subtree
from treedsl.model.ensemble import Ensemble
from treedsl.model.formulas import CustomLeaf, Formula, Linear, Logistic
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.predict import predict, predict_proba
from treedsl.model.score import score
from treedsl.model.simplify import simplify
from treedsl.model.splits import (
    Above,
    And,
    AtLeast,
    AtMost,
    Case,
    CustomSplit,
    In,
    Missing,
    Not,
    Or,
    Sum,
)
from treedsl.model.stages import first, staged_predict
from treedsl.model.tree import Tree, fold
from treedsl.recipes import (
    born_again,
    c45,
    cart,
    ctree,
    distill,
    extra_trees,
    gradient_boosting,
    id3,
    m5,
    random_forest,
    rpart,
    trepan,
)
from treedsl.strategies.categories import Multiway as multiway
from treedsl.strategies.categories import Subsets as subsets
from treedsl.strategies.choosers import BestGainRatio as best_gain_ratio
from treedsl.strategies.choosers import GreatestGain as greatest_gain
from treedsl.strategies.choosers import MostSignificant as most_significant
from treedsl.strategies.constraints import GainAbove as gain_above
from treedsl.strategies.constraints import MinBranchShare as min_branch_share
from treedsl.strategies.constraints import MinLeafRows as min_leaf_rows
from treedsl.strategies.constraints import MinLeafWeight as min_leaf_weight
from treedsl.strategies.constraints import TwoBranchesOf as two_branches_of
from treedsl.strategies.criteria import AbsoluteError as absolute_error
from treedsl.strategies.criteria import ChiSquared as chi_squared
from treedsl.strategies.criteria import Deviation as deviation
from treedsl.strategies.criteria import Entropy as entropy
from treedsl.strategies.criteria import GainRatio as gain_ratio
from treedsl.strategies.criteria import Gini as gini
from treedsl.strategies.criteria import Misclassification as misclassification
from treedsl.strategies.criteria import Newton as newton
from treedsl.strategies.criteria import Poisson as poisson
from treedsl.strategies.criteria import Variance as variance
from treedsl.strategies.faithfulness import LeastFaithful as least_faithful
from treedsl.strategies.faithfulness import NearlyPure as nearly_pure
from treedsl.strategies.generators import Marginals as marginals
from treedsl.strategies.generators import Neighbours as neighbours
from treedsl.strategies.generators import Smearing as smearing
from treedsl.strategies.impurity import impurity, split_score
from treedsl.strategies.learner import (
    Learner,
    class_weights,
    leaves,
    order,
    prune,
    require,
    sample,
    split,
    stop,
)
from treedsl.strategies.leaves import Constant as constant
from treedsl.strategies.losses import LogLoss as log_loss
from treedsl.strategies.losses import SquaredError as squared_error
from treedsl.strategies.losses import loss
from treedsl.strategies.m_of_n import MOfN as m_of_n
from treedsl.strategies.monotone import Monotone as monotone
from treedsl.strategies.oblique import Oblique as oblique
from treedsl.strategies.orders import BestFirst as best_first
from treedsl.strategies.orders import BreadthFirst as breadth_first
from treedsl.strategies.orders import DepthFirst as depth_first
from treedsl.strategies.pruners import AdjustedError as adjusted_error
from treedsl.strategies.pruners import BestSubtree as best_subtree
from treedsl.strategies.pruners import CostComplexity as cost_complexity
from treedsl.strategies.pruners import Pessimistic as pessimistic
from treedsl.strategies.pruners import ReducedError as reduced_error
from treedsl.strategies.python import finder, leaf_model, priority, stop_rule
from treedsl.strategies.regressions import Gradients as gradients
from treedsl.strategies.regressions import Linear as linear
from treedsl.strategies.regressions import Logistic as logistic
from treedsl.strategies.restrictions import OnlyColumns as only_columns
from treedsl.strategies.restrictions import RandomColumns as random_columns
from treedsl.strategies.restrictions import Until as until
from treedsl.strategies.stops import FewerRowsThan as fewer_rows_than
from treedsl.strategies.stops import ImpurityBelow as impurity_below
from treedsl.strategies.stops import MaxDepth as max_depth
from treedsl.strategies.stops import MaxLeaves as max_leaves
from treedsl.strategies.stops import MaxNodes as max_nodes
from treedsl.strategies.stops import MaxQueries as max_queries
from treedsl.strategies.thresholds import RandomThresholds as random_thresholds
from treedsl.strategies.thresholds import Thresholds as thresholds
from treedsl.version import __version__
from treedsl.views.diff import diff
from treedsl.views.dot import to_dot
from treedsl.views.importances import importances
from treedsl.views.paths import decision_path, leaf_of
from treedsl.views.plot import plot
from treedsl.views.python import to_python
from treedsl.views.rules import rules
from treedsl.views.sql import to_sql
from treedsl.views.verify import verify

__all__ = [
    "Above",
    "And",
    "AtLeast",
    "AtMost",
    "Case",
    "Classes",
    "CustomLeaf",
    "CustomSplit",
    "Ensemble",
    "Feature",
    "Formula",
    "In",
    "Leaf",
    "Learner",
    "Linear",
    "Logistic",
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
    "Unproven",
    "__version__",
    "absolute_error",
    "adaboost",
    "adjusted_error",
    "bag",
    "best_first",
    "best_gain_ratio",
    "best_subtree",
    "boost",
    "born_again",
    "breadth_first",
    "c45",
    "cart",
    "chi_squared",
    "class_weights",
    "collapse",
    "constant",
    "cost_complexity",
    "cross_validate",
    "ctree",
    "decision_path",
    "depth_first",
    "deviation",
    "diff",
    "distill",
    "dump",
    "dumps",
    "entropy",
    "explain",
    "extra_trees",
    "fewer_rows_than",
    "fidelity",
    "finder",
    "first",
    "fit",
    "fold",
    "gain_above",
    "gain_ratio",
    "gini",
    "gradient_boosting",
    "gradients",
    "graft",
    "greatest_gain",
    "id3",
    "importances",
    "impurity",
    "impurity_below",
    "independence_tests",
    "leaf_model",
    "leaf_of",
    "least_faithful",
    "leaves",
    "linear",
    "load",
    "loads",
    "log_loss",
    "logistic",
    "lookahead",
    "loss",
    "m5",
    "m_of_n",
    "marginals",
    "max_depth",
    "max_leaves",
    "max_nodes",
    "max_queries",
    "min_branch_share",
    "min_leaf_rows",
    "min_leaf_weight",
    "misclassification",
    "monotone",
    "most_significant",
    "multiway",
    "nearly_pure",
    "neighbours",
    "newton",
    "oblique",
    "only_columns",
    "optimal",
    "order",
    "out_of_bag",
    "pessimistic",
    "plot",
    "poisson",
    "predict",
    "predict_proba",
    "priority",
    "prove",
    "prune",
    "pruned",
    "pruning_path",
    "random_columns",
    "random_forest",
    "random_thresholds",
    "record",
    "reduced_error",
    "refine",
    "refit",
    "replace",
    "require",
    "rpart",
    "rules",
    "sample",
    "score",
    "simplify",
    "smearing",
    "split",
    "split_score",
    "squared_error",
    "staged_predict",
    "stop",
    "stop_rule",
    "subsets",
    "subtree",
    "thresholds",
    "to_dot",
    "to_python",
    "to_sql",
    "trepan",
    "tune",
    "two_branches_of",
    "uniform",
    "until",
    "variance",
    "verify",
]
