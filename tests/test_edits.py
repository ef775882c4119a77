import numpy as np
import pytest
from generators import builders, chain, trees
from hypothesis import given

import treedsl as td

STUMP = td.loads('(tree (if (<= "x" 1) (leaf "a" :weights (3 1)) (leaf "b" :weights (0 4))))')


@given(trees)
def test_putting_a_subtree_back_changes_nothing(tree):
    node, path = tree.root, ()
    while isinstance(node, td.Node):
        node, path = node.children[-1], (*path, len(node.children) - 1)
        assert td.subtree(tree, path).root == node
        assert td.replace(tree, path, node) == tree
        assert td.replace(tree, path, td.subtree(tree, path)) == tree
    assert td.fold(tree, lambda _: 1, lambda _, counts: sum(counts)) == tree.n_leaves


@pytest.mark.parametrize(
    ("path", "message"),
    [([2], "0 to 1"), ([-1], "0 to 1"), ([True], "0 to 1"), ([0, 0], "is a leaf"), (0, "a path")],
)
def test_a_bad_path(path, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.subtree(STUMP, path)


def test_a_whole_tree_brings_its_columns_and_classes():
    tree = td.replace(STUMP, [1], td.loads('(tree (if (in "c" "p") (leaf "A") (leaf "b")))'))
    assert (tree.features, tree.classes) == (("c", "x"), ("A", "a", "b"))
    probabilities = td.predict_proba(tree, {"x": [0, 2], "c": ["p", "p"]})
    assert probabilities.tolist() == [[0, 0.75, 0.25], [1, 0, 0]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (td.Leaf("c"), "not one of the classes"),
        (td.Tree(td.Leaf(1)), "not of the type"),
        (td.Node(td.Missing("z"), [td.Leaf("a")] * 2), "not among the tree's features"),
        (td.Tree(td.Node(td.In("x", ["p"]), [td.Leaf("a")] * 2)), "is a number column"),
        ("a", "replace takes"),
    ],
)
def test_a_replacement_must_fit(new, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.replace(STUMP, [0], new)


def test_collapse_adds_class_weights():
    assert td.collapse(STUMP, ()).root == td.Leaf("b", [3, 5])
    assert td.collapse(STUMP, [0]) == STUMP


@pytest.mark.parametrize("shape", [(30,), (30, 2)])
def test_collapse_pools_means_and_spreads(shape):
    random = np.random.default_rng(0)
    X, y, weights = random.random((30, 2)), random.random(shape), random.random(30)
    tree = td.fit(td.cart(by=td.variance()) >> td.stop(td.max_depth(2)), X, y, weights=weights)
    leaf, mean = td.collapse(tree, ()).root, np.average(y, 0, weights)
    np.testing.assert_allclose(leaf.value, mean)
    np.testing.assert_allclose(leaf.spread, np.average((y - mean) ** 2, 0, weights) ** 0.5)
    assert leaf.weight == pytest.approx(weights.sum())


def test_collapse_does_not_guess_without_weights():
    with pytest.raises(td.TreeDSLError, match="Use td.refit first"):
        td.collapse(td.loads('(tree (if (missing "x") (leaf 1) (leaf 2)))'), ())


@pytest.mark.parametrize("by", [td.gini(), td.variance()])
def test_refit_on_the_training_rows_changes_nothing(by, penguins):
    X, y = penguins[0].drop(columns="year"), penguins[0]["year"]
    weights = np.random.default_rng(0).integers(4, size=len(y)) / 10
    tree = td.fit(td.cart(by=by) >> td.stop(td.max_depth(4)), X, y, weights=weights)
    assert td.refit(tree, X, y, weights=weights) == tree


@given(builders)
def test_refit_to_its_own_predictions_keeps_them_and_counts_each_row_once(builder):
    tree, X, others = builder.tree(), builder.rows(10), builder.rows()
    refitted = td.refit(tree, X, td.predict(tree, X))
    assert td.predict(refitted, others).tolist() == td.predict(tree, others).tolist()
    rows = td.fold(
        refitted, lambda leaf: leaf.weight or sum(leaf.weights or ()), lambda _, n: sum(n)
    )
    assert rows == 10
    assert td.loads(td.dumps(refitted)) == refitted


def test_an_unreached_leaf_keeps_its_probabilities_and_a_new_class_is_added():
    tree = td.refit(STUMP, {"x": [0, 5, 5]}, ["b", "c", "b"], weights=[0, 2, 1])
    assert tree.root.children == (
        td.Leaf("a", probabilities=[0.75, 0.25, 0]),
        td.Leaf("c", [0, 1, 2]),
    )


def test_labels_set_by_hand_can_be_kept():
    edited, X, y = td.replace(STUMP, [0], td.Leaf("b")), {"x": [0, 5]}, ["a", "a"]
    assert td.predict(td.refit(edited, X, y), X).tolist() == ["a", "a"]
    assert td.predict(td.refit(edited, X, y, keep_labels=True), X).tolist() == ["b", "a"]


@pytest.mark.parametrize("value", ["a", 1.5])
def test_every_leaf_can_be_kept(value):
    tree = td.Tree(td.Leaf(value))
    assert td.refit(tree, {"x": [0]}, [value], keep_labels=True) == tree


def test_whole_numbers_written_by_hand_are_labels_and_refit_says_so():
    tree = td.loads('(tree (if (<= "x" 1) (leaf 10) (leaf 20)))')
    with pytest.raises(td.TreeDSLError, match=r'\(target "y" number\)'):
        td.refit(tree, {"x": [0, 2]}, [9.5, 20.5])


def test_a_deep_tree():
    tree, path, x = chain(3000), (1,) * 2999, np.arange(3001)
    assert td.subtree(tree, path).n_leaves == 2
    assert td.collapse(tree, path).depth == 2999
    assert td.replace(tree, path, tree).depth == 5999
    assert td.fold(tree, lambda _: 0, lambda _, depths: 1 + max(depths)) == 3000
    assert td.refit(tree, {"x": x}, x % 2) == tree
