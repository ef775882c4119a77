"""Cross-validation, tuning and metrics."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, zero_one_loss

import treedsl as td

DEPTHS = [td.cart() >> td.stop(td.max_depth(depth)) for depth in (0, 1, 2, 3)]


def noisy(n=150):
    rng = np.random.default_rng(0)
    X = rng.random((n, 3))
    return X, 2 * (X[:, 0] > 0.5) + X[:, 1] + rng.normal(0, 0.6, n)


@pytest.mark.parametrize("model", [td.constant(), td.logistic()], ids=repr)
@pytest.mark.parametrize("metric", [None, balanced_accuracy_score])
def test_each_fold_is_a_fit_on_the_others(penguins, metric, model):
    (X, y), learner = penguins, DEPTHS[2] >> td.leaves(model)
    weights = np.arange(len(y)) % 4
    result = td.cross_validate(learner, X, y, 3, weights=weights, metric=metric)
    for fold, tree in enumerate(result.models):
        held = result.folds == fold
        assert tree == td.fit(learner, X, y, weights=weights * ~held)
        assert (result.predictions[held] == td.predict(tree, X[held])).all()
        assert result.scores[fold] == td.score(tree, X[held], y[held], weights[held], metric=metric)
    assert result.mean == result.scores.mean()


def test_folds_are_stratified_and_depend_on_the_seed_but_not_the_learner(penguins):
    X, y = penguins
    folds = td.cross_validate(DEPTHS[0], X, y).folds
    assert all(np.ptp(np.bincount(folds[y == label])) <= 1 for label in set(y))
    assert (folds == td.cross_validate(DEPTHS[1] >> td.class_weights("balanced"), X, y).folds).all()
    assert (folds != td.cross_validate(DEPTHS[0], X, y, seed=1).folds).any()


def test_folds_by_id_and_a_class_that_only_one_has():
    result = td.cross_validate(td.cart(), {"x": [0, 1, 0, 1, 2]}, list("ababc"), list("vvuuu"))
    assert result.folds.tolist() == [1, 1, 0, 0, 0]
    assert result.predictions.tolist() == list("ababb")
    assert {tree.classes for tree in result.models} == {("a", "b", "c")}


def test_a_vector_target():
    X, y = noisy()
    result = td.cross_validate(td.m5(), X, np.column_stack([y, -y]))
    assert np.allclose(result.predictions[:, 0], -result.predictions[:, 1])
    assert result.mean > 0.5


@pytest.mark.parametrize("metric", [None, balanced_accuracy_score, zero_one_loss])
def test_tune_fits_the_candidate_that_validates_best(penguins, metric):
    means = [td.cross_validate(each, *penguins, metric=metric).mean for each in DEPTHS]
    best = np.argmin(means) if metric is zero_one_loss else np.argmax(means)
    assert td.fit(td.tune(DEPTHS, metric=metric), *penguins) == td.fit(DEPTHS[best], *penguins)


@pytest.mark.parametrize("one_se", [None, False])
@pytest.mark.parametrize("kind", ["labels", "numbers", "linear"])
def test_tuning_a_path_is_tuning_its_alphas(kind, one_se):
    X, y = noisy()
    y, learner = (y > 1.5, td.cart()) if kind == "labels" else (y, td.cart(by=td.variance()))
    model = td.linear() if kind == "linear" else td.constant()
    learner = learner >> td.stop(td.max_depth(4)) >> td.leaves(model)
    alphas = td.pruning_path(td.fit(learner, X, y)).alphas[::-1]
    middles = [1e9, *np.sqrt(alphas[1:] * alphas[:-1])]
    candidates = [learner >> td.prune(td.cost_complexity(alpha)) for alpha in middles]
    tree = td.fit(td.tune(learner, one_se=one_se), X, y)
    assert tree == td.fit(td.tune(candidates, one_se=one_se is None), X, y)
    assert 1 < tree.n_leaves < 10


@pytest.mark.parametrize("as_path", [False, True])
def test_tuning_a_regression_by_leaving_one_out(as_path):
    X, y = noisy(40)
    learner = td.cart(by=td.variance())
    candidates = [learner >> td.stop(td.max_depth(depth)) for depth in (0, 1)]
    assert td.fit(td.tune(learner if as_path else candidates, folds=40), X, y).n_leaves > 1


def test_a_long_path_and_a_path_of_one_leaf():
    X, y = noisy(600)
    learner = td.tune(td.cart(by=td.variance()), metric=mean_absolute_error)
    assert 1 < td.fit(learner, X, y).n_leaves < 10
    assert td.fit(learner, X, np.full(600, 0.5)).n_leaves == 1


@pytest.mark.parametrize(
    "learner",
    [
        td.tune(td.cart(), cost="errors", one_se=False),
        td.tune(DEPTHS[1:], folds=3, metric=zero_one_loss),
        td.tune([td.tune(td.cart(), folds=2), td.c45()], folds=np.arange(344) % 3),
    ],
    ids=["path", "list", "nested"],
)
def test_tune_is_a_learner(penguins, learner):
    learner = learner >> td.stop(td.max_leaves(3))
    assert td.loads(td.dumps(learner), using=[zero_one_loss]) == learner
    assert hash(pickle.loads(pickle.dumps(learner))) == hash(learner)
    run = td.loads(td.dumps(td.record(learner, *penguins, seed=2)), using=[zero_one_loss])
    assert run.model.n_leaves <= 3
    assert td.verify(run, *penguins)
    assert td.cross_validate(learner, *penguins, folds=2).mean > 0.75


def test_tune_written_by_hand():
    text = "(learner (tune (list cart (c45 :confidence 0.1)) :folds 3) (stop (max-depth 2)))"
    stop = td.stop(td.max_depth(2))
    assert td.loads(text) == td.tune([td.cart() >> stop, td.c45(confidence=0.1) >> stop], folds=3)


def test_a_metric_gets_labels_and_weights():
    X, tree = {"x": [0, 1]}, td.Tree(td.Leaf("a"))
    assert td.score(tree, X, ["a", "z"], metric=lambda t, p: [*t, *p] == list("azaa")) == 1
    assert td.score(tree, X, ["a", "z"], [1, 3], metric=zero_one_loss) == 0.75


def test_refusals(penguins):
    X, y = penguins
    for call, message in [
        (lambda: td.cross_validate(td.cart(), X, y, 1), "folds"),
        (lambda: td.cross_validate(td.cart(), X, y, [0, 1]), "each of 344 rows"),
        (lambda: td.cross_validate(td.cart(), X, y, [0] * 344), "two folds"),
        (lambda: td.cross_validate(td.cart(), X, y, metric="f1"), "function"),
        (lambda: td.cross_validate(td.cart(), X, y, metric=np.equal), "one number"),
        (
            lambda: td.cross_validate(td.cart(), X, y, weights=X.year, metric=lambda t, p: 1),
            "weights",
        ),
        (lambda: td.fit(td.tune(DEPTHS, metric=lambda t, p: np.nan), X, y), "NaN"),
        (lambda: td.tune([]), "learner"),
        (lambda: td.tune(td.cart), "Call it"),
        (lambda: td.tune(DEPTHS, cost="errors"), "path"),
        (lambda: td.cart() >> td.tune(DEPTHS), "Wrap the whole"),
    ]:
        with pytest.raises(td.TreeDSLError, match=message):
            call()
