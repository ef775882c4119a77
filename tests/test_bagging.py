"""Bagging, forests and out-of-bag predictions."""

import naive
import numpy as np
import pytest

import treedsl as td

N = 40
# A full tree on these has a leaf for each row that it drew, which shows its sample.
X, Y = {"x": np.arange(N)}, np.arange(N) * 1.0
FULL = td.cart(by=td.variance())


def sample_of(tree):
    """The weight that each row had."""
    weights = np.zeros(N)
    for leaf in td.fold(tree, lambda leaf: [leaf], lambda _, below: below[0] + below[1]):
        weights[int(leaf.value)] = leaf.weight
    return weights


def test_rows_are_drawn_with_replacement_and_keep_their_weights():
    weights = np.arange(N) % 4 / 2
    model = naive.fit(td.bag(FULL, 60), X, Y, weights=weights)
    samples = np.array([sample_of(tree) for tree in model.trees])
    assert not samples[:, weights == 0].any()
    draws = samples[:, weights > 0] / weights[weights > 0]
    assert (draws == draws.round()).all()
    assert (draws.sum(axis=1) == 30).all()
    assert (draws == 0).mean() == pytest.approx((1 - 1 / 30) ** 30, abs=0.03)


def test_a_share_without_replacement():
    model = td.fit(td.bag(FULL, 5, share=0.25, replace=False), X, Y)
    assert len(set(model.trees)) == 5
    assert all(sorted(sample_of(tree)) == [0] * 30 + [1] * 10 for tree in model.trees)


def test_the_seed_decides_and_more_trees_only_add():
    few, many, other = (td.fit(td.bag(FULL, n), X, Y, seed=s) for n, s in ((3, 1), (5, 1), (3, 2)))
    assert td.first(many, 3) == few
    assert not set(few.trees) & set(other.trees)


def test_a_sample_that_lacks_a_class_keeps_its_column():
    model = td.fit(td.bag(td.cart(), 20), X, ["b"] + ["a"] * 19 + ["c"] * 20)
    shares = np.array([td.predict_proba(tree, {"x": 0}) for tree in model.trees])
    assert set(map(tuple, shares)) == {(0, 1, 0), (1, 0, 0)}
    assert td.predict_proba(model, {"x": 0}) == pytest.approx(shares.mean(axis=0))


def test_out_of_bag_against_a_naive_version():
    weights = 1 + np.arange(N) % 3
    found = td.out_of_bag(td.bag(FULL, 4), X, Y, weights=weights, seed=5)
    assert found.model == td.fit(td.bag(FULL, 4), X, Y, weights=weights, seed=5)
    unseen = np.array([sample_of(tree) == 0 for tree in found.model.trees])
    said = np.array([td.predict(tree, X) for tree in found.model.trees])
    rows = unseen.any(axis=0).nonzero()[0]
    means = np.average(said[:, rows], 0, unseen[:, rows])
    errors = np.average((Y[rows] - means) ** 2, weights=weights[rows])
    assert len(rows) < N
    assert np.array_equal(found.rows, rows)
    assert found.predictions == pytest.approx(means)
    assert found.score == pytest.approx(
        1 - errors / np.cov(Y[rows], aweights=weights[rows], ddof=0)
    )
    assert found.probabilities is None


def test_out_of_bag_classes():
    # Each row is its own class, so no tree can give any probability to a row that it never saw.
    labels = np.array([f"{row:02}" for row in range(N)])
    found = td.out_of_bag(td.bag(td.cart(), 6), X, labels, metric=lambda y, p: (y != p).mean())
    assert found.score == 1
    assert not found.probabilities[np.arange(len(found.rows)), found.rows].any()
    assert np.allclose(found.probabilities.sum(axis=1), 1)
    assert (found.predictions == labels[found.probabilities.argmax(axis=1)]).all()


@pytest.mark.parametrize(
    ("learner", "message"), [(td.extra_trees(2), "none is out of bag"), (td.cart(), "td.bag")]
)
def test_out_of_bag_needs_rows_left_out(learner, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.out_of_bag(learner, X, Y > 9)


@pytest.mark.parametrize("recipe", [td.random_forest, td.extra_trees])
def test_forests_beat_one_tree_on_held_out_rows(recipe):
    table, y = naive.mixed_table(0, 400)
    forest, tree = (td.cross_validate(L, table, y, 2) for L in (recipe(20, by=td.variance()), FULL))
    assert forest.mean > tree.mean + 0.05
