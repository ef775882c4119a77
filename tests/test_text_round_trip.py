"""The text is the model: it reads back equal, and following it gives what `predict` gives."""

import pickle
import re

import numpy as np
import pytest
from generators import AWKWARD, builders, chain, learners, trees
from hypothesis import given
from hypothesis import strategies as st
from interpreter import Interpreter

import treedsl as td


@given(trees | learners)
def test_a_value_reads_back_equal_and_prints_the_same(value):
    text = td.dumps(value)
    again = td.loads(text.encode().decode())
    assert again == value
    assert hash(again) == hash(value)
    assert td.dumps(again) == text


@given(trees)
def test_a_tree_is_rebuilt_from_its_root(tree):
    root = pickle.loads(pickle.dumps(tree.root))
    assert td.Tree(root, tree.schema.features, tree.target) == tree


@given(builders)
def test_following_the_text_agrees_with_predict(builder):
    tree, X = builder.tree(), builder.rows()
    by_hand = Interpreter(td.dumps(tree))
    rows = [dict(zip(X, values, strict=True)) for values in zip(*X.values(), strict=True)]
    predicted = td.predict(tree, X).tolist()
    if tree.classes is None:
        assert predicted == [np.array(by_hand.predict(row), float).tolist() for row in rows]
    else:
        assert predicted == list(map(by_hand.predict, rows))
        expected = list(map(by_hand.probabilities, rows))
        np.testing.assert_allclose(td.predict_proba(tree, X), expected, rtol=1e-14)


@pytest.mark.parametrize("learner", [td.cart(), td.id3(numbers=True), td.cart(by=td.variance())])
def test_a_fitted_tree_with_gaps_is_its_text(learner):
    random = np.random.default_rng(0)
    pools = {"n": [0.1, 0.2, 7.0, np.inf, None], "c": ["a", "b", "c", None], "b": [True, False]}
    X = {
        name: [pool[i] for i in random.integers(len(pool), size=200)]
        for name, pool in pools.items()
    }
    tree = td.fit(learner, X, random.integers(3, size=200))
    by_hand = Interpreter(td.dumps(tree))
    expected = [by_hand.predict({name: X[name][i] for name in X}) for i in range(200)]
    assert td.predict(tree, X).tolist() == expected
    assert td.loads(td.dumps(tree)) == tree


_PIECES = ["(", ")", "()", '"', "\\", ";", "else", "missing", "leaf", "if", "case", "or", "list"]
_PIECES += [
    "inf",
    "-1",
    "0",
    "1e308",
    "9" * 30,
    "0.5",
    "true",
    "none",
    ":weights",
    ":by",
    '"a"',
    "",
]


@given(trees | learners, st.randoms(use_true_random=True))
def test_mutated_text_is_refused_with_a_place_or_loads_to_a_fixed_point(value, random):
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|[()]|[^\s()]+', td.dumps(value).split(".\n", 1)[-1])
    for _ in range(10):
        mutated = list(tokens)
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(mutated))
            mutated[at : at + random.randint(0, 1)] = [
                random.choice(random.choice([_PIECES, tokens]))
            ]
        try:
            loaded = td.loads(" ".join(mutated))
        except td.ParseError as error:
            assert str(error).startswith(f"<text>, line 1, column {error.column}\n")
        else:
            assert td.loads(td.dumps(loaded)) == loaded


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names_stay_text(name):
    X, y = {name: [name, "other"]}, [name, "other"]
    tree = td.loads(td.dumps(td.fit(td.cart(), X, y)))
    assert tree.features == (name,)
    assert td.predict(tree, X).tolist() == y


@pytest.mark.parametrize(
    "x", [[1.0, np.nextafter(1, 2)], [1e308, 1.5e308], [0, np.inf], [1e-9, 2e-9]]
)
def test_thresholds_read_back_exactly(x):
    tree = td.loads(td.dumps(td.fit(td.cart(), {"x": x}, [0, 1])))
    assert td.predict(tree, {"x": x}).tolist() == [0, 1]


@pytest.mark.parametrize("y", [[False, True], [0, 1], ["", "0"], [2**53, 2**53 + 1], [1.0, 2.0]])
def test_labels_keep_their_values_and_types(y):
    tree = td.loads(td.dumps(td.fit(td.cart(), {"x": [0, 1]}, y)))
    assert repr(td.predict(tree, {"x": [0, 1]}).tolist()) == repr(y)


def test_missing_against_present_prints_as_a_missing_test():
    tree = td.fit(td.cart(), {"x": [5, 5, None, None]}, [0, 0, 1, 1])
    assert '(if (missing "x")' in td.dumps(tree)


def test_layout_and_comments_do_not_matter():
    tree = chain(3)
    text = td.dumps(tree).replace("  ", "\t").replace("\n", ' ; a (note "\r\n')
    assert td.loads("\ufeff" + text) == tree


def test_a_deep_tree_has_one_node_a_line_and_linear_size():
    tree = chain(5000)
    text = td.dumps(tree)
    assert td.loads(text) == tree
    assert text.count("\n") == 10_001 + 6
    assert len(text) < 120 * 10_001


def test_tokens_can_be_long():
    label = "long (; " * 100_000
    assert td.loads(f';{label}\n(tree (leaf "{label}"))').classes == (label,)
