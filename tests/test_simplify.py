import numpy as np
import pytest
from generators import builders, chain
from hypothesis import given

import treedsl as td


@given(builders)
def test_no_prediction_or_probability_changes_and_once_is_enough(builder):
    tree, X = builder.tree(), builder.rows(400)
    simple = td.simplify(tree)
    assert td.predict(simple, X).tolist() == td.predict(tree, X).tolist()
    if tree.classes:
        np.testing.assert_array_equal(td.predict_proba(simple, X), td.predict_proba(tree, X))
    assert simple.n_leaves <= tree.n_leaves
    assert td.simplify(simple) == simple


@given(builders)
def test_labels_only_changes_no_label(builder):
    tree, X = builder.tree(), builder.rows(400)
    simple = td.simplify(tree, labels_only=True)
    assert td.predict(simple, X).tolist() == td.predict(tree, X).tolist()
    assert td.simplify(simple, labels_only=True) == simple


def root(text, simplify=False, **options):
    for label in "ABC":
        text = text.replace(label, f'(leaf "{label.lower()}")')
    tree = td.loads(f"(tree {text})")
    return (td.simplify(tree, **options) if simplify else tree).root


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("A", "A"),
        ('(if (<= "x" 1) A A)', "A"),
        ('(if (<= "x" 1) (if (<= "x" 2) A B) C)', '(if (<= "x" 1) A C)'),
        ('(if (<= "x" 1) A (if (<= "x" 2) A B))', '(if (<= "x" 2) A B)'),
        ('(if (> "x" inf) A B)', "B"),
        ('(if (and (<= "x" 1) (> "x" 2)) A B)', "B"),
        ('(if (missing "x") (if (> "x" 0) A B) C)', '(if (missing "x") B C)'),
        ('(if (> "z" 0) (if (> "x" 0) A B) (if (> "x" 0) A B))', '(if (> "x" 0) A B)'),
        ('(case "c" (("p") A) (("q") A) (else B))', '(case "c" (("p" "q") A) (else B))'),
        ('(if (in "c" "p") (case "c" (("p") A) (else B)) C)', '(if (in "c" "p") A C)'),
        ('(if (> "x" 0) (leaf 1 :weights (1)) (leaf 1 :weights (2)))', "(leaf 1 :weights (3))"),
    ],
)
def test_what_is_dropped(before, after):
    assert root(before, simplify=True) == root(after)


@pytest.mark.parametrize(
    "text",
    [
        '(if (<= "x" 1) A (if (> "x" 1) B C))',  # Missing values reach C.
        '(if (in "c" "p") A (if (in "c" "q") B (if (missing "c") A C)))',
        '(if (> "x" 0) (leaf "a" :probabilities (0.9999999)) A)',
    ],
)
def test_what_is_kept(text):
    assert root(text, simplify=True) == root(text)


def test_different_probabilities_are_pooled_only_on_request():
    leaves = [td.Leaf("a", [3, 1]), td.Leaf("a", [2, 0])]
    tree = td.Tree(td.Node(td.Missing("x"), leaves), target=td.Classes("y", ["a", "b"]))
    assert td.simplify(tree) == tree
    assert td.simplify(tree, labels_only=True).root == td.Leaf("a", [5, 1])


def test_a_deep_tree():
    tree = chain(3000)
    assert td.simplify(tree) == tree
    guarded = td.Tree(td.Node(td.AtMost("x", 1.5), [tree.root, td.Leaf(0)]))
    assert td.simplify(guarded).n_leaves == 3
