"""The ensemble as a value: prediction, stages, nesting, and the functions that take one."""

import pickle

import attrs
import generators
import naive
import numpy as np
import pytest
from hypothesis import given
from scipy.special import softmax

import treedsl as td

STUMP = td.cart() >> td.stop(td.max_depth(1))
NEWTON = STUMP >> td.split(by=td.newton())
X, SIGNAL = naive.mixed_table(0, 300)
X["many"] = np.array([f"level {i}" for i in np.random.default_rng(0).integers(0, 90, 300)], object)
CLASSES = naive.classes_of(SIGNAL, 3)
NEW = naive.mixed_table(1, 700)[0]
NEW["many"] = np.array([None, *(f"level {i % 100}" for i in range(699))], object)


@attrs.frozen
class Among(td.CustomSplit):
    feature: str
    ending: str
    n_branches = 2

    def branch(self, X):
        return [(value or "").endswith(self.ending) for value in X[self.feature]]


@td.finder
def endings(node):
    return [Among("many", digit) for digit in "0123"]


def deep(finder):
    return td.split(finder) >> td.stop(td.max_depth(3))


LEARNERS = {
    "forest": td.random_forest(4),
    "extra trees": td.extra_trees(3),
    "adaboost": td.adaboost(STUMP, 6),
    "boosting": td.gradient_boosting(3),
    "one leaf": td.bag(STUMP >> td.stop(td.max_depth(0)), 3),
    "multiway": td.adaboost(deep(td.multiway() | td.thresholds()), 3),
    "m of n": td.bag(deep(td.m_of_n(td.thresholds() | td.subsets())), 2),
    "regression": td.random_forest(3, by=td.variance()),
    "boosted regression": td.gradient_boosting(4, loss=td.squared_error()),
    "bag of adaboost": td.bag(td.adaboost(STUMP, 3), 2),
    "adaboost of boosting": td.adaboost(td.boost(STUMP, td.log_loss(), rounds=2), 2),
    "boosted bags": td.boost(td.bag(NEWTON, 2), td.log_loss(), rounds=2),
    "tuned forests": td.tune([td.random_forest(1), td.random_forest(3)], folds=2),
    "linear leaves": td.boost(NEWTON >> td.leaves(td.linear()), td.squared_error(), rounds=3),
    "custom splits": td.boost(deep(endings()), td.squared_error(), rounds=3),
}


def target_of(learner):
    return CLASSES if learner.classifies else SIGNAL


@pytest.fixture(scope="module", params=LEARNERS)
def model(request):
    learner = LEARNERS[request.param]
    return td.fit(learner, X, target_of(learner))


def outputs(model, X):
    said = td.predict_proba(model, X) if model.classes else td.predict(model, X)
    return said.reshape(len(said), model.target.width)


def check_against_each_tree(model, X):
    scores = np.tile(model.start, (len(next(iter(X.values()))), 1))
    for tree, vote, part in zip(model.trees, model.votes, model.parts, strict=True):
        if model.combine == "sum":
            scores[:, part] += vote * td.predict(tree, X)
        elif model.combine == "vote":
            said = [model.classes.index(label) for label in td.predict(tree, X).tolist()]
            scores[np.arange(len(said)), said] += vote
        else:
            scores += vote * outputs(tree, X)
    if model.classes:
        assert td.predict(model, X).tolist() == [model.classes[i] for i in scores.argmax(axis=1)]
    if model.combine != "sum":
        assert np.array_equal(outputs(model, X), scores / np.cumsum(model.votes)[-1])
    elif model.classes:
        assert np.allclose(outputs(model, X), softmax(scores, 1), rtol=1e-12)
    else:
        assert np.array_equal(outputs(model, X), scores)


def test_a_fitted_ensemble_adds_up_its_trees(model):
    check_against_each_tree(model, NEW)


@given(generators.builders)
def test_any_ensemble_adds_up_its_trees(builder):
    check_against_each_tree(builder.ensemble(), builder.rows())


@pytest.mark.parametrize("count", [62, 63, 64, 65, 200])
def test_tests_that_name_many_levels(count):
    levels = [f"{i:03}" for i in range(count)]
    splits = [td.In("c", levels[1:]), td.In("c", levels[-1:]), ~td.In("c", levels[:2])]
    splits += [td.Or(td.Missing("c"), td.In("c", levels[::2]))]
    trees = [td.Tree(td.Node(s, [td.Leaf(2.0**i), td.Leaf(0.0)])) for i, s in enumerate(splits)]
    check_against_each_tree(td.Ensemble(trees), {"c": [*levels, None, "new"]})


@pytest.mark.parametrize("depth", [31, 32, 63, 64, 65, 300])
def test_trees_of_each_size_together(depth):
    model = td.Ensemble([generators.chain(d) for d in (depth, 1, depth + 1)], [1, 2, 4])
    check_against_each_tree(model, {"x": [None, *range(-1, 600)]})


def test_no_rows_and_one_record(model):
    assert outputs(model, naive.take(NEW, slice(0))).shape == (0, model.target.width)
    record = {name: column[5] for name, column in NEW.items()}
    assert td.predict(model, record) == td.predict(model, NEW)[5]
    assert list(td.staged_predict(model, record))[-1] == td.predict(model, record)


def test_stages_are_the_first_trees_bit_for_bit(model):
    firsts = [td.first(model, k + 1) for k in range(model.n_rounds)]
    assert firsts[-1] == model
    assert np.array_equal(list(td.staged_predict(model, NEW)), [td.predict(m, NEW) for m in firsts])
    if model.classes:
        staged = list(td.staged_predict(model, NEW, proba=True))
        assert np.array_equal(staged, [td.predict_proba(m, NEW) for m in firsts])


def test_a_round_of_boosting_has_a_tree_for_each_class():
    model = td.fit(td.gradient_boosting(3), X, CLASSES)
    assert (model.n_rounds, len(model.trees)) == (3, 9)
    assert td.first(model, 2) == td.fit(td.gradient_boosting(2), X, CLASSES)
    for rounds in (0, 4, 1.5, True, "1", np.array([1, 2])):
        with pytest.raises(td.TreeDSLError, match="from 1 to 3"):
            td.first(model, rounds)


def test_an_ensemble_is_a_value(model):
    for copy in (pickle.loads(pickle.dumps(model)), td.loads(td.dumps(model), using=[Among])):
        assert copy == model
        assert hash(copy) == hash(model)
        assert np.array_equal(outputs(copy, NEW), outputs(model, NEW))
    with pytest.raises(AttributeError):
        model.votes = ()


@pytest.mark.parametrize("name", ["forest", "extra trees", "adaboost", "boosting", "boosted bags"])
def test_rows_of_weight_zero_count_as_deleted(name):
    kept = np.arange(300) % 5 > 0
    weighted = td.fit(LEARNERS[name], X, CLASSES, weights=kept)
    deleted = td.fit(LEARNERS[name], naive.take(X, kept), CLASSES[kept])
    assert np.allclose(outputs(weighted, NEW), outputs(deleted, NEW))


@pytest.mark.parametrize("name", ["forest", "adaboost", "boosting", "bag of adaboost"])
def test_one_thread_and_two_give_the_same_bytes(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 16))
    y = X[:, :3].sum(axis=1) + rng.normal(size=len(X)) > 0
    learner = LEARNERS[name] >> td.stop(td.max_depth(6))
    one, two = (td.fit(learner, X, y, threads=threads) for threads in (1, 2))
    assert td.dumps(one) == td.dumps(two)
    assert np.array_equal(td.predict_proba(one, X, threads=1), td.predict_proba(two, X, threads=2))


@pytest.mark.parametrize("name", ["forest", "adaboost", "boosting", "boosted regression"])
def test_runs_and_cross_validation(name):
    learner = LEARNERS[name]
    y = target_of(learner)
    run = td.loads(td.dumps(td.record(learner, X, y, seed=3)))
    assert run.learner == learner
    assert td.verify(run, X, y)
    assert td.verify(run, X, y[::-1]).model
    found = td.cross_validate(learner, X, y, 2)
    held = found.folds == 1
    assert found.models[1] == td.fit(learner, X, y, weights=~held)
    assert np.array_equal(found.predictions[held], td.predict(found.models[1], X)[held])
    assert found.scores[1] == pytest.approx(td.score(found.models[1], X, y, held))


def test_a_diff_names_the_tree():
    model = td.fit(LEARNERS["adaboost"], X, CLASSES)
    trees = list(model.trees)
    trees[2] = td.replace(trees[2], (1,), td.Leaf(0))
    edited = td.Ensemble(trees[:-1], [9, *model.votes[1:-1]], "vote")
    changes = td.diff(model, edited, X)
    assert [change.path for change in changes] == [(0,), (2, 1), (5,)]
    assert changes.share_changed == np.mean(td.predict(model, X) != td.predict(edited, X))
    assert not td.diff(model, model)
    assert len(td.diff(model, trees[0])) == 1


@pytest.mark.parametrize("learner", [td.random_forest(5), td.gradient_boosting(5)])
def test_an_ensemble_can_be_explained(penguins, learner):
    X, y = penguins
    model = td.fit(learner, X, y)
    tree = td.explain(td.cart() >> td.stop(td.max_depth(3)), model, X)
    assert td.fidelity(tree, model, X) == np.mean(td.predict(tree, X) == td.predict(model, X)) > 0.9


A, B = (td.Tree(td.Node(td.AtMost(name, 0), [td.Leaf(0), td.Leaf(1)])) for name in "ab")
NUMBER = td.Tree(td.Leaf(1.5))


@pytest.mark.parametrize(
    "use",
    [
        lambda model: td.subtree(model, ()),
        lambda model: td.replace(model, (), td.Leaf(0)),
        lambda model: td.collapse(model, ()),
        lambda model: td.refit(model, {"a": [0, 1]}, [0, 1]),
        lambda model: td.fold(model, id, max),
        lambda model: td.pruned(model, td.cost_complexity(0.1)),
        td.pruning_path,
        td.simplify,
    ],
)
def test_functions_of_one_tree_refuse_an_ensemble(use):
    with pytest.raises(td.TreeDSLError, match="Take one of its `trees`"):
        use(td.Ensemble([A, A]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: td.Ensemble([]), "at least one tree"),
        (lambda: td.Ensemble(A), "must be a list"),
        (lambda: td.Ensemble([A.root]), "expected a tree"),
        (lambda: td.Ensemble([A, B]), "the same features"),
        (lambda: td.Ensemble([NUMBER, td.Tree(td.Leaf("a"))]), "the ensemble's target"),
        (lambda: td.Ensemble([A], [0]), "must be positive"),
        (lambda: td.Ensemble([A], [1, 2]), "must list 1"),
        (lambda: td.Ensemble([A], combine="median"), "combine is"),
        (lambda: td.Ensemble([A], combine="sum"), "a single number"),
        (lambda: td.Ensemble([NUMBER], combine="vote"), "between classes"),
        (lambda: td.Ensemble([NUMBER], start=[1]), "only for"),
        (lambda: td.Ensemble([NUMBER], combine="sum", parts=[1]), "from 0 to 0"),
        (lambda: td.first(A, 1), "expected an ensemble"),
        (lambda: td.staged_predict(td.Ensemble([NUMBER]), X, proba=True), "not classes"),
        (lambda: td.staged_predict(td.Ensemble([A]), X), "lacks the columns"),
        (lambda: td.cart() >> td.random_forest(), "cannot come after"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(td.TreeDSLError, match=message):
        mistake()


def test_many_classes_are_chosen_for_many_rows():
    rng = np.random.default_rng(0)
    X = rng.random((4_000, 2))
    model = td.fit(td.random_forest(2), X[:600], np.arange(600).astype(str))
    best = td.predict_proba(model, X).argmax(axis=1)
    assert td.predict(model, X).tolist() == [model.classes[code] for code in best]
    assert len(td.predict(model, X[:0])) == 0
