"""Any two ingredients work together, or are refused before growth. All survive text and pickle."""

import itertools
import pickle

import attrs
import numpy as np
import pandas as pd
import pytest

import treedsl as td

PLAIN = td.thresholds() | td.subsets()
FINDERS = [
    PLAIN,
    td.thresholds(bins=8) | td.multiway(),
    td.random_thresholds() | td.subsets(),
    td.m_of_n(PLAIN),
    td.oblique() | td.subsets(),
    td.random_columns(PLAIN, 2),
    td.only_columns(PLAIN, ["a", "c"]),
    td.until(td.max_depth(1), td.only_columns(PLAIN, ["b"]), PLAIN),
    td.lookahead(PLAIN, 2, depth=1),
]
CLASSIFY = [td.gini(), td.entropy(), td.gain_ratio(), td.chi_squared(), td.gradients(td.logistic())]
REGRESS = [
    td.variance(),
    td.deviation(),
    td.poisson(),
    td.absolute_error(),
    td.gradients(td.linear()),
]
CHOOSERS = [td.greatest_gain(), td.best_gain_ratio(), td.most_significant(0.5)]
ORDERS = [td.breadth_first(), td.depth_first(), td.best_first()]
LEAVES = [
    td.constant(),
    td.constant(smoothing=1),
    td.logistic(),
    td.linear(),
    td.linear(smoothing=5),
]
PRUNERS = [
    td.cost_complexity(0.001),
    td.cost_complexity(0.001, cost="errors", relative=True, exact=False),
    td.best_subtree(4),
    td.reduced_error(),
    td.pessimistic(),
    td.adjusted_error(),
]
AXES = [
    [td.split(finder) for finder in FINDERS],
    [td.split(by=by) for by in CLASSIFY + REGRESS],
    [td.split(choose=chooser) for chooser in CHOOSERS],
    list(map(td.order, ORDERS)),
    list(map(td.leaves, LEAVES)),
    list(map(td.prune, PRUNERS)),
]
OTHERS = [
    td.require(td.min_leaf_rows(2) & td.min_leaf_weight(1.5) & td.min_branch_share(0.1)),
    td.require(td.two_branches_of(2) & td.gain_above(0) & td.monotone(increasing=["a"])),
    td.stop(td.max_leaves(9) | td.max_nodes(9) | td.fewer_rows_than(3) & td.impurity_below(0.1)),
    td.class_weights({"a": 2}),
    td.split(by=td.misclassification()),
    td.optimal(2, leaf_cost=0.01, budget=1000) >> td.refine(),
    td.cart() >> td.graft(),
    td.leaves(td.linear(ridge=0.5, columns=["a"])),
    td.tune([td.cart(), td.id3()], one_se=True),
    td.boost(td.bag(td.cart(by=td.newton(ridge=1))), td.squared_error(), patience=2),
    td.adaboost(td.gradient_boosting(5, loss=td.log_loss())),
    td.trepan(max_leaves=4) >> td.stop(td.max_queries(9)),
    *(td.sample(generator) for generator in (td.smearing(), td.neighbours())),
    *(recipe() for recipe in (td.cart, td.id3, td.c45, td.rpart, td.ctree, td.m5)),
]
STAGES = [*itertools.chain(*AXES), *OTHERS]

FOR_CLASSES = {*CLASSIFY, td.constant(smoothing=1), td.logistic(), td.pessimistic()}
FOR_NUMBERS = {*REGRESS, td.linear(), td.linear(smoothing=5), td.adjusted_error()}
UNTESTABLE = [*FINDERS[3:5], td.poisson(), CLASSIFY[-1], REGRESS[-1]]
REFUSED = [{td.m_of_n(PLAIN), td.absolute_error()}, *({CHOOSERS[2], part} for part in UNTESTABLE)]

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.random(90), "b": rng.random(90), "c": rng.choice(list("pqr"), 90)})
NUMBERS = (3 * (X.a > 0.5) + 2 * (X.b > 0.4) + (X.c == "p") + rng.random(90)).to_numpy()
LABELS = np.digitize(NUMBERS, [2.5, 4.5])
X.loc[::13, "a"], X.loc[::17, "c"] = np.nan, None


@pytest.mark.parametrize(
    "pair",
    [p for axes in itertools.combinations(AXES, 2) for p in itertools.product(*axes)],
    ids=lambda pair: repr(pair[0] >> pair[1]),
)
def test_a_pair(pair):
    parts, grown = set((pair[0] >> pair[1]).given().values()), []
    by = td.variance() if parts & FOR_NUMBERS else td.gini()
    learner = td.cart(by=by) >> td.stop(td.max_leaves(7)) >> pair[0] >> pair[1]
    y = NUMBERS if learner.criterion in REGRESS else LABELS
    if (parts & FOR_CLASSES and parts & FOR_NUMBERS) or parts in REFUSED:

        @td.stop_rule
        def watch(node):
            grown.append(node)
            return False

        with pytest.raises(td.TreeDSLError) as error:
            td.fit(learner >> td.stop(watch()), X, y)
        assert any(part.public_name() in str(error.value) for part in parts)
        assert not grown
        return
    tree = td.fit(learner, X, y)
    assert tree.n_leaves <= 7
    assert td.score(tree, X, y) > (0.2 if y is NUMBERS else np.bincount(y).max() / 90)
    assert td.loads(td.dumps(learner)) == learner
    copy = td.loads(td.dumps(tree))
    assert copy == tree == pickle.loads(pickle.dumps(tree))
    assert (td.predict(copy, X) == td.predict(tree, X)).all()


@pytest.mark.parametrize("learner", STAGES, ids=repr)
def test_a_learner_survives_text_pickle_and_repr(learner):
    copies = td.loads(td.dumps(learner)), pickle.loads(pickle.dumps(learner))
    assert {*copies, eval(repr(learner), vars(td).copy())} == {learner}


def test_no_public_strategy_is_left_out():
    names = [name for name in td.__all__ if name.islower() and attrs.has(getattr(td, name))]
    assert [name for name in names if f"{name}(" not in repr(STAGES)] == []
