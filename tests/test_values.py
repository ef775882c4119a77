"""Trees as values: built by hand, matched, compared and pickled."""

import pickle

import attrs
import naive
import numpy as np
import pytest

import treedsl as td
from treedsl import Leaf, Node, Tree


def stump(split):
    return Tree(Node(split, [Leaf(branch) for branch in range(split.n_branches)]))


@pytest.mark.parametrize("task", ["cart", "id3", "variance"])
def test_a_fitted_tree_is_a_value(penguins, task):
    X, y = penguins
    learner = td.id3(numbers=True) if task == "id3" else td.cart()
    if task == "variance":
        learner, y = td.cart(by=td.variance()), X.pop("year")
    tree = naive.fit(learner, X, y)
    predicted = td.predict(tree, X)
    rebuilt = Tree(td.fold(tree, lambda leaf: leaf, Node), tree.schema.features, tree.target)
    for twin in (pickle.loads(pickle.dumps(tree)), rebuilt):
        assert (twin, hash(twin), twin.root) == (tree, hash(tree), tree.root)
        assert (td.predict(twin, X) == predicted).all()
    assert tree.n_leaves == td.fold(tree, lambda _: 1, lambda _, below: sum(below))
    assert tree.depth == td.fold(tree, lambda _: 0, lambda _, below: 1 + max(below))
    assert tree != td.fit(learner >> td.stop(td.max_depth(0)), X, y)


def test_nodes_work_in_a_match_statement():
    match td.fit(td.cart(), {"x": [1, 2]}, ["a", "b"]).root:
        case Node(td.AtMost(name, threshold), (Leaf(label, weights), Leaf("b"))):
            assert (name, threshold, label, weights) == ("x", 1.5, "a", (1, 0))
        case other:
            pytest.fail(repr(other))


def test_the_repr_of_a_node_builds_it(penguins):
    root = td.fit(td.cart(), *penguins).root
    assert eval(repr(root), dict(vars(td))) == root


def test_trees_are_frozen():
    tree = td.fit(td.cart(by=td.variance()), [[0], [1]], [1.0, 2.0])
    for value, field in ((tree, "target"), (tree.root, "split"), (tree.root.children[0], "value")):
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            setattr(value, field, None)
    td.predict(tree, [[0]])[0] = 9
    assert td.predict(tree, [[0]]).tolist() == [1]


def test_one_and_true_are_different_labels():
    numbers, truths = (td.fit(td.cart(), [[0], [1]], y) for y in ([0, 1], [False, True]))
    assert numbers != truths
    assert numbers.root != truths.root


def test_tied_classes_go_to_the_first():
    assert td.fit(td.cart(), [[0]] * 2, ["b", "a"]).root.value == "a"
    weights = [0.1, 0.2, 0.3, 0.3, 0.2, 0.1]  # Added in this order, the two halves differ.
    for y in ("aaabbb", "bbbaaa"):
        assert naive.fit(td.cart(), [[0]] * 6, list(y), weights=weights).root.value == "a"


LOW, RED = td.AtMost("x", 1), td.In("c", ["red"])


@pytest.mark.parametrize(
    ("split", "branches"),
    [
        (LOW, [0, 1, 1, 0]),
        (td.Above("x", 1), [1, 0, 1, 1]),
        (~LOW, [1, 0, 0, 1]),
        (RED, [0, 0, 1, 1]),
        (td.Missing("c"), [1, 1, 1, 0]),
        (LOW & RED, [0, 1, 1, 1]),
        (LOW | RED, [0, 0, 1, 0]),
        (td.AtLeast(2, LOW, RED, td.Missing("c")), [0, 1, 1, 0]),
        (td.Above(td.Sum([(-2, "x")]), -3), [0, 1, 1, 0]),
        (td.Case("c", [["red"], ["green"]], otherwise=1), [0, 0, 1, 1]),
        (td.Case("c", [["red"], [], []], otherwise=1, missing=2), [0, 0, 1, 2]),
    ],
    ids=repr,
)
def test_splits_built_by_hand(split, branches):
    X = {"x": [1, 2, None, -np.inf], "c": ["red", "red", "blue", None]}
    assert td.predict(stump(split), X).tolist() == branches
    assert split.route(X).tolist() == branches


def test_leaves_give_probabilities():
    tree = Tree(Node(LOW, [Leaf("b"), Leaf("a", (3, 1))]))
    assert td.predict_proba(tree, {"x": [0, 2]}).tolist() == [[0, 1], [0.75, 0.25]]
    assert Leaf("a", (3, 1)).predict([[0], [1]]).tolist() == [[0.75, 0.25]] * 2


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Node(LOW, [Leaf(0)]), "2 branches"),
        (lambda: Node(LOW, [0, 1]), "td.Node or a td.Leaf"),
        (lambda: td.AtMost("x", np.nan), "missing"),
        (lambda: td.In("c", "red"), "collection"),
        (lambda: td.Case("c", [["a"], ["a"]], 0), "two branches"),
        (lambda: td.Case("c", [["a"], ["b"]], 2), "no branch 2"),
        (lambda: Tree(Node(LOW, [Leaf("a"), Leaf(1)])), "not one of the classes"),
        (lambda: Tree(Node(LOW, [Leaf("a", (0, 1)), Leaf("b")])), "drop the weights"),
        (lambda: Tree(Node(LOW, [Leaf("a", (1,)), Leaf("b")])), "each of the classes"),
        (lambda: Tree(stump(LOW).root, [td.Feature("z")]), "'x'"),
        (lambda: stump(LOW & td.In("x", ["red"])), "'x'"),
    ],
)
def test_malformed_trees_are_refused(build, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        build()
