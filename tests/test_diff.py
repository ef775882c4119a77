import numpy as np
import pytest
from generators import builders, chain, trees
from hypothesis import given

import treedsl as td


def tree(root):
    return td.loads(f'(tree (target "y" (classes 0 1 2)) {root})')


@given(trees, trees)
def test_it_is_empty_exactly_for_equal_trees(a, b):
    assert not td.diff(a, td.loads(td.dumps(a)))
    assert bool(td.diff(a, b)) == bool(str(td.diff(a, b))) == (a != b)


@given(builders)
def test_an_edit_is_found_below_its_path_with_the_share_of_rows(builder):
    a, X = builder.tree(), builder.rows()
    path = (0,) if a.depth else ()
    b = td.replace(a, path, builder.node(2))
    found = td.diff(a, b, X)
    assert bool(found) == (a != b)
    for change in found:
        assert change.path[: len(path)] == path
        td.subtree(a, change.path)
    pairs = zip(td.predict(a, X).tolist(), td.predict(b, X).tolist(), strict=True)
    assert found.share_changed == np.mean([old != new for old, new in pairs])


def test_how_it_prints():
    a, b = tree('(if (<= "x" 1) (leaf 0) (leaf 1))'), tree('(if (<= "x" 2) (leaf 0) (leaf 2))')
    assert str(td.diff(a, b, {"x": [0, 1, 2, 3]})).splitlines() == [
        "at the root:",
        '  - (if (<= "x" 1) ...)',
        '  + (if (<= "x" 2) ...)',
        "at (1,):",
        "  - (leaf 1)",
        "  + (leaf 2)",
        "The prediction changes for 50% of the rows.",
    ]
    assert repr(td.diff(a, a)) == "<no differences>"


@pytest.mark.parametrize(
    ("a", "b", "moved"),
    [
        ('(if (<= "x" 1) (leaf 0) (leaf 1))', '(if (> "x" 1) (leaf 1) (leaf 0))', True),
        ('(if (<= "x" 1) (leaf 0) (leaf 1))', '(if (not (<= "x" 1)) (leaf 1) (leaf 0))', False),
        ('(if (<= "x" 1) (leaf 0) (leaf 1))', '(if (<= "x" 9) (leaf 0) (leaf 1))', False),
        (
            '(if (in "x" "a") (leaf 0) (leaf 1))',
            '(if (or (missing "x") (in "x" "a")) (leaf 0) (leaf 1))',
            True,
        ),
        (
            '(case "x" (("a") (leaf 0)) (("b") (leaf 1)) (else (leaf 2)))',
            '(case "x" (("b" missing) (leaf 1)) (("a") (leaf 0)) (else (leaf 2)))',
            True,
        ),
    ],
)
def test_it_says_when_missing_values_change_sides(a, b, moved):
    (change,) = td.diff(tree(a), tree(b))
    assert ('missing values of "x" change sides' in change.note) == moved


def test_a_new_branch_of_a_case_leaves_the_others_paired():
    a = tree('(case "x" (("b") (leaf 1)) (else (leaf 2)))')
    b = tree('(case "x" (("a") (leaf 0)) (("b") (leaf 1)) (else (leaf 2)))')
    assert [(c.before, c.after) for c in td.diff(a, b)][1:] == [(None, "(leaf 0)")]
    assert [(c.path, c.before, c.after) for c in td.diff(b, a)][1:] == [((0,), "(leaf 0)", None)]


def test_one_and_true_differ():
    found = td.diff(td.Tree(td.Leaf(1)), td.Tree(td.Leaf(True)), {"x": [0]})
    assert [change.path for change in found] == [None, ()]
    assert found.share_changed == 1


def test_a_deep_change_prints_briefly():
    a, path = chain(3000), (1,) * 3000
    (change,) = td.diff(a, td.replace(a, path, td.Leaf(1)))
    assert change.path == path
    assert len(repr(change)) < 200
