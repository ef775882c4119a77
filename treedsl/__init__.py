"""Decision-tree learners as expressions, and trees as values."""

from treedsl.data.schema import Classes, Feature, Numbers
from treedsl.errors import ParseError, TreeDSLError
from treedsl.learn.fit import fit
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.predict import predict, predict_proba
from treedsl.model.score import score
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
