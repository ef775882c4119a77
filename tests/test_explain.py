"""What `explain` and `fidelity` ask of a predictor, and what they make of its answers."""

import io
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from naive import splits
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score
from spies import Spy

import treedsl as td

X, HELD = np.random.default_rng(0).random((2, 200, 4))
RECIPES = [td.trepan, td.born_again, td.distill]
FRESH = td.cart() >> td.stop(td.max_leaves(6)) >> td.sample(td.marginals(), rows=400)
REGRESS = td.split(by=td.variance())


def chance(X):
    return 1 / (1 + np.exp(4 - 6 * X[:, 0] - 2 * X[:, 1]))


def shares(X):
    return np.column_stack([1 - chance(X), chance(X)])


def label(X):
    return (chance(X) > 0.5) * 1


def word(X):
    return np.where(label(X), "a", "b")


def constant(answer):
    return lambda X: [answer] * len(X)


@pytest.mark.parametrize(
    ("predictor", "classes"),
    [
        (label, (0, 1)),
        (word, ("a", "b")),
        (lambda X: word(X).tolist(), ("a", "b")),
        (lambda X: pd.Series(word(X), dtype="category"), ("a", "b")),
        (lambda X: label(X)[:, None] > 0, (False, True)),
        (shares, (0, 1)),
        (lambda X: shares(X).astype(np.float32).tolist(), (0, 1)),
        (lambda X: pd.DataFrame(shares(X), columns=["b", "a"]), ("a", "b")),
        (lambda X: {7: 1 - chance(X), 3: chance(X)}, (3, 7)),
        (lambda X: pa.table({"b": 1 - chance(X), "a": chance(X)}), ("a", "b")),
        (lambda X: pl.Series(word(X)), ("a", "b")),
        (SimpleNamespace(predict=shares), (0, 1)),
        (SimpleNamespace(predict=word, classes_=["c", "b", "a"]), ("a", "b", "c")),
        (SimpleNamespace(predict_proba=shares), (0, 1)),
        (SimpleNamespace(predict_proba=chance, classes_=["b", "a"]), ("a", "b")),
        (SimpleNamespace(predict_proba=lambda X: chance(X)[:, None]), (0, 1)),
        (SimpleNamespace(predict_proba=shares, classes_=np.array(["b", "a"])), ("a", "b")),
        (SimpleNamespace(predict_proba=shares, predict=word), ("a", "b")),
        (SimpleNamespace(predict_proba=shares, predict=lambda X: label(X) > 0), (False, True)),
        (SimpleNamespace(predict=lambda X: label(X) > 0, classes_=[0, 1, 2]), (False, True)),
    ],
)
def test_each_form_of_answer(predictor, classes):
    tree = td.explain(FRESH, predictor, X)
    assert repr(tree.classes) == repr(classes)
    positive = {"a": "a", 3: 3, 0: 1}[classes[0]]
    agreement = ((td.predict(tree, HELD) == positive) == label(HELD)).mean()
    assert td.fidelity(tree, predictor, HELD) == pytest.approx(agreement)
    assert agreement > 0.88


def test_a_method_of_a_model_brings_its_classes():
    forest = RandomForestClassifier(5, random_state=0).fit(X, label(X) + 1)
    tree = td.explain(FRESH, forest.predict_proba, X)
    assert tree == td.explain(FRESH, forest, X)
    assert td.fidelity(tree, forest.predict_proba, X) == td.fidelity(tree, forest, X) > 0.85


def test_a_tree_is_a_predictor(penguins):
    model = td.fit(td.cart() >> td.stop(td.max_depth(2)), *penguins)
    tree = td.explain(td.distill(max_leaves=12), model, penguins[0])
    assert tree.target == model.target
    assert td.fidelity(tree, model, penguins[0]) > 0.98


def test_probabilities_are_soft_targets():
    stump = td.cart() >> td.stop(td.max_depth(1))
    tree = td.explain(stump, shares, X)
    twice = np.vstack([X, X]), np.repeat([0, 1], len(X))
    expected = td.fit(stump, *twice, weights=shares(X).T.ravel())
    assert splits(tree) == splits(expected)
    assert np.allclose(td.predict_proba(tree, X), td.predict_proba(expected, X))
    hard = stump >> td.sample(td.smearing(), rows=1, soft=False)
    assert td.explain(hard, shares, X) == td.fit(stump, X, label(X))


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_tuned_threshold_is_what_is_explained(recipe):
    def decide(X):
        return (chance(X) > 0.15) * 1

    model = SimpleNamespace(predict=Spy(decide), predict_proba=Spy(shares), classes_=[0, 1])
    tree = td.explain(recipe(max_leaves=6), model, X)
    for method in (model.predict, model.predict_proba):
        assert len(method.distinct) == method.count
    assert tree == td.explain(recipe(max_leaves=6), decide, X)
    assert td.fidelity(tree, model, HELD) == (td.predict(tree, HELD) == decide(HELD)).mean()


def test_a_threshold_that_shows_only_deep_in_the_tree():
    def decide(X):
        return (chance(X) > 0.5003) * 1

    model = SimpleNamespace(predict=Spy(decide), predict_proba=Spy(shares))
    learner = FRESH >> td.order(td.least_faithful()) >> td.sample(td.marginals(), rows=600)
    tree = td.explain(learner, model, X)
    first = model.predict.batches[0]
    assert (decide(first) == label(first)).all()
    assert len(model.predict_proba.batches) > 1
    for method in (model.predict, model.predict_proba):
        assert len(method.distinct) == method.count
    assert tree == td.explain(learner, decide, X)


@pytest.mark.parametrize("width", [3, 100])
@pytest.mark.parametrize("recipe", RECIPES)
def test_no_row_is_asked_twice_and_batches_are_few(recipe, width):
    rows = np.zeros((120, width))
    rows[:, :3] = np.random.default_rng(0).choice([0.0, -0.0, 1, 2, np.nan, -np.nan], (120, 3))
    spy = Spy(lambda X: np.nansum(X, axis=1) > 2)
    td.explain(recipe(max_leaves=4), spy, rows)
    asked = np.nan_to_num(np.vstack(spy.batches), nan=-1) + 0.0
    assert len(np.unique(asked, axis=0)) == len(asked) <= 4**3
    spy = Spy(label)
    td.explain(recipe(max_leaves=4), spy, X)
    assert len(spy.batches) <= 13
    assert len(spy.distinct) == spy.count > 200 * len(spy.batches)


def test_a_class_first_seen_deep_in_the_tree():
    spy = Spy(lambda X: np.where(X[:, 0] < 0.96, "b", np.where(X[:, 1] < 0.9, "c", "a")))
    learner = td.cart() >> td.stop(td.max_depth(4)) >> td.sample(td.marginals(), rows=250)
    tree = td.explain(learner, spy, X[spy.function(X) != "a"], seed=1)
    assert "a" not in spy.function(spy.batches[0])
    assert tree.classes == ("a", "b", "c")
    assert td.predict(tree, [[0.99, 0.99, 0, 0], [0.99, 0.5, 0, 0]]).tolist() == ["a", "c"]


def test_many_whole_labels_are_not_taken_for_a_quantity_in_a_small_batch():
    def letter(X):
        return (X[:, 0] * 26).astype(int)

    learner = td.cart() >> td.stop(td.max_leaves(26) | td.max_queries(1_060))
    tree = td.explain(learner >> td.sample(td.marginals()), letter, X)
    assert tree.classes == tuple(range(26))
    assert (
        td.fidelity(tree, letter, HELD[:60])
        == (td.predict(tree, HELD[:60]) == letter(HELD[:60])).mean()
    )


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("rows", [1, 200])
def test_one_class_gives_one_leaf(recipe, rows):
    forest = RandomForestClassifier(2).fit(X, ["only"] * len(X))
    for predictor in (constant("only"), forest):
        tree = td.explain(recipe(max_leaves=4), predictor, X[:rows])
        assert (tree.n_leaves, tree.classes) == (1, ("only",))


@pytest.mark.parametrize("recipe", RECIPES)
def test_regressors(recipe):
    forest = RandomForestRegressor(5, random_state=0).fit(X, chance(X))
    for predictor, answers in [(forest, forest.predict(HELD)), (shares, shares(HELD))]:
        tree = td.explain(recipe(max_leaves=8, by=td.variance()), predictor, X)
        expected = r2_score(answers, td.predict(tree, HELD))
        assert td.fidelity(tree, predictor, HELD) == pytest.approx(expected)
        assert expected > 0.8
    with pytest.raises(td.TreeDSLError, match=r"predictor's answer.*by=td\.variance\(\)"):
        td.explain(recipe(max_leaves=8), forest, X)


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**200])
def test_the_scale_of_a_regressor_changes_no_split(scale):
    learner = td.trepan(max_leaves=6, by=td.variance())
    plain = td.explain(learner, lambda X: np.exp(5 * X[:, 0]), X)
    assert splits(td.explain(learner, lambda X: np.exp(5 * X[:, 0]) * scale, X)) == splits(plain)


@pytest.mark.parametrize("budget", [200, 700, 3_333])
@pytest.mark.parametrize(
    "learner",
    [td.cart() >> td.sample(td.marginals(), rows=300), *(r(max_leaves=16) for r in RECIPES)],
    ids=["alone", "trepan", "born_again", "distill"],
)
def test_a_budget_is_spent_and_never_exceeded(learner, budget):
    learner = learner >> td.stop(td.max_queries(budget))
    tuned = SimpleNamespace(predict=Spy(lambda X: chance(X) > 0.4), predict_proba=Spy(shares))
    td.explain(learner, tuned, X)
    assert len(tuned.predict.distinct | tuned.predict_proba.distinct) == budget
    for data in ({"X": X}, {"generator": td.uniform([(0.0, 1.0)] * 4)}):
        spy = Spy(label)
        tree = td.explain(learner, spy, **data)
        assert spy.count == budget
        assert td.fidelity(tree, label, HELD) > 0.8


def test_a_budget_below_the_rows_of_x_is_refused_before_any_query():
    spy = Spy(label)
    with pytest.raises(td.TreeDSLError, match="budget of 199"):
        td.explain(FRESH >> td.stop(td.max_queries(199)), spy, X)
    assert not spy.batches


def with_nan(function):
    return lambda X: np.where(X[:, 0] == X[:, 0].max(), np.nan, function(X).T).T


def widening():
    widths = itertools.count(2)
    return lambda X: np.eye(next(widths))[label(X)]


@pytest.mark.parametrize("stage", [td.Learner(), REGRESS], ids=["classes", "numbers"])
@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (lambda X: label(X)[1:], r"each of 400 rows; got shape \(399,\)"),
        (lambda X: shares(X).T, r"got shape \(2, 400\)"),
        (lambda X: shares(X)[:, :, None], r"shape \(400, 2, 1\)"),
        (lambda X: None, "each of 400 rows; got None"),
        (lambda X: np.float64(1), "each of 400 rows"),
        (lambda X: {"p": [1, 0]}, "each of 400 rows"),
        (with_nan(label), r"NaN.* of 400 rows, such as \(0\.9"),
        (with_nan(shares), "NaN"),
        (constant(None), "NaN"),
        (lambda X: shares(X) + np.inf, "infinit"),
        (widening, "2 columns for some rows, and 3"),
        ("model.pkl", "a predictor is"),
    ],
)
def test_bad_answers(predictor, message, stage):
    with pytest.raises(td.TreeDSLError, match=message) as error:
        td.explain(FRESH >> stage, widening() if predictor is widening else predictor, X)
    assert "predictor" in str(error.value)
    assert "Drop" not in str(error.value)


@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (chance, "a column for each class"),
        (lambda X: 2 * shares(X), "adding up to 1"),
        (lambda X: 3 * shares(X) - 1, "adding up to 1"),
        (SimpleNamespace(predict_proba=shares, classes_="abc"), "2 columns for 3 classes"),
        (SimpleNamespace(predict=label, classes_=[[0, 1], [0, 1]]), "classes_"),
    ],
)
def test_bad_probabilities(predictor, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.explain(FRESH, predictor, X)


def test_bad_calls():
    uniform, tree = td.uniform([(0, 1)]), td.explain(FRESH, label, X)
    for message, call in [
        ("either", lambda: td.explain(FRESH, label)),
        ("not both", lambda: td.explain(FRESH, label, X, generator=uniform)),
        ("generator=", lambda: td.explain(FRESH, label, uniform)),
        ("Call it", lambda: td.explain(td.distill, label, X)),
        ("never end", lambda: td.explain(td.cart() >> td.sample(td.smearing()), label, X)),
        ("at least one row", lambda: td.fidelity(tree, label, X[:0])),
        ("predictor's.* 'a'.*classes are 0, 1", lambda: td.fidelity(tree, word, X)),
    ]:
        with pytest.raises(td.TreeDSLError, match=message):
            call()


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_seed_alone_decides_the_bytes(recipe, penguins):
    frame, model = penguins[0], td.fit(td.cart(), *penguins)
    text = td.dumps(td.explain(recipe(max_leaves=5), model, frame, seed=3, threads=1))
    reversed_ = frame[frame.columns[::-1]]
    assert td.dumps(td.explain(recipe(max_leaves=5), model, reversed_, seed=3, threads=3)) == text
    assert td.dumps(td.explain(recipe(max_leaves=5), model, frame, seed=4)) != text


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("place", ["file", "terminal", "notebook", "quick"])
def test_progress_shows_on_long_runs_that_someone_watches(place, monkeypatch):
    stream = Terminal() if place in ("terminal", "quick") else io.StringIO()
    clock, shown = SimpleNamespace(now=0), []
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("treedsl.learn.progress.time", SimpleNamespace(monotonic=lambda: clock.now))
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())

    def slow(X):
        clock.now += 60 * (place != "quick")
        shown.append(stream.getvalue())
        return label(X)

    td.explain(FRESH >> td.sample(td.marginals(), rows=20_000, each_node=False), slow, X)
    assert ("explaining" in shown[-1]) == (place in ("terminal", "notebook"))
    assert bool(stream.getvalue()) == bool(shown[-1])
