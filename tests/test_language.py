"""Learners as values: composition, printing, and checks at construction."""

import pickle
import re
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treedsl as td

STAGES = [
    td.cart(),
    td.id3(numbers=True),
    td.split(td.subsets(exhaustive=4) | td.multiway() | td.thresholds()),
    td.split(by=td.variance(), choose=td.greatest_gain()),
    td.require(td.min_leaf_rows(3) & td.gain_above(0.01)),
    td.require(td.min_leaf_weight(0.5)),
    td.order(td.best_first()),
    td.order(td.depth_first()),
    td.stop(td.max_depth(4) | td.max_leaves(9)),
    td.stop((td.max_depth(2) | td.fewer_rows_than(9)) & td.fewer_rows_than(20)),
    td.stop(td.max_nodes(15)),
    td.leaves(td.constant()),
]
stages = st.sampled_from(STAGES)


@given(stages, stages, stages)
def test_composition_is_associative(a, b, c):
    assert (a >> b) >> c == a >> (b >> c)


@given(stages, stages, stages)
def test_a_learner_is_a_value(a, b, c):
    learner = a >> b >> c
    for twin in (eval(repr(learner), dict(vars(td))), pickle.loads(pickle.dumps(learner))):
        assert (twin, hash(twin)) == (learner, hash(learner))


def test_different_learners_differ():
    assert len(set(STAGES)) == len(STAGES)
    assert td.max_leaves(3) != td.max_nodes(3)


def test_learners_and_strategies_are_frozen():
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        td.max_depth(3).depth = 4
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        td.cart().stop = td.max_depth(3)


def test_repeated_stages():
    depth, rows = td.max_depth(3), td.fewer_rows_than(5)
    least, gain = td.min_leaf_rows(2), td.gain_above(0)
    assert td.stop(depth) >> td.stop(rows) == td.stop(depth | rows)
    assert td.require(least) >> td.require(gain) == td.require(least & gain)
    assert td.order(td.best_first()) >> td.order(td.depth_first()) == td.order(td.depth_first())
    assert td.cart() >> td.split(by=td.entropy()) == td.cart(by=td.entropy())
    assert td.cart() >> td.split(td.multiway()) == td.split(td.multiway(), by=td.gini())


def test_recipes_are_compositions():
    assert td.cart() == td.split(td.thresholds() | td.subsets(), by=td.gini())
    assert td.id3() == td.split(td.multiway(), by=td.entropy()) >> td.require(td.gain_above(0))


def test_column_names_may_come_in_any_order_from_any_iterable():
    finder = td.thresholds()
    assert td.only_columns(finder, iter("ba")) == td.only_columns(finder, ["a", "b"])


def test_the_manual_mentions_every_public_function():
    pages = (Path(__file__).parents[1] / "docs").glob("*.md")
    text = "\n".join(page.read_text("utf-8") for page in pages)
    # Only as code, since many of the names are also plain words.
    mentioned = set(re.findall(r"(?:`|\btd\.)(\w+)", text))
    assert {name for name in td.__all__ if name[0].islower()} - mentioned == set()


def test_numpy_settings_become_plain():
    assert repr(td.max_depth(np.int64(3))) == "max_depth(3)"
    assert repr(td.gain_above(np.float32(0.5))) == "gain_above(0.5)"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("max_depth(-1)", "max_depth.*0 or more; got -1"),
        ("max_depth(0.5)", "whole number.*Try max_depth\\(0\\) or max_depth\\(1\\)"),
        ("max_depth(True)", "got True"),
        ("max_depth(None)", "got None"),
        ("max_depth('3')", "got '3'"),
        ("max_leaves(0)", "1 or more"),
        ("max_nodes(0)", "1 or more"),
        ("min_leaf_rows(0)", "1 or more"),
        ("min_leaf_weight(-1)", "0 or more"),
        ("gain_above(float('nan'))", "finite"),
        ("multiway(numbers='yes')", "true or false"),
        ("cart(by=gini)", "Call it: gini"),
        ("cart(by='gini')", "takes a criterion"),
        ("split()", "needs a finder"),
        ("split(gini())", "takes a finder"),
        ("stop(None)", "takes a stop rule"),
        ("stop(min_leaf_rows(2))", "takes a stop rule"),
        ("cart() >> max_depth(3)", "Write stop\\(max_depth\\(3\\)\\)"),
        ("cart >> stop(max_depth(3))", "Call it: cart"),
        ("thresholds() | max_depth(3)", "takes a finder"),
        ("max_depth(3) & max_leaves(4)", "whole tree"),
        ("fewer_rows_than(9) & (max_depth(3) | max_nodes(4))", "whole tree"),
        ("fit(stop(max_depth(3)), [[0]], [0])", "how to split"),
        ("fit(cart, [[0]], [0])", "Call it"),
        ("fit(cart(), [[0]], [0], threads=0)", "threads"),
        ("fit(cart(), [[0]], [0], seed=-1)", "seed"),
        ("fit(id3(), {'age': [1, 2]}, [0, 1])", "'age'.*thresholds.*numbers=True"),
        ("fit(split(thresholds()), {'c': ['a', 'b']}, [0, 1])", "'c'.*subsets"),
        ("predict(cart(), [[0]])", "expected a tree"),
        ("predict_proba(fit(cart(by=variance()), [[0]], [0]), [[0]])", "not classes"),
    ],
)
def test_mistakes(expression, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        eval(expression, dict(vars(td)))


def test_errors_are_value_errors():
    assert issubclass(td.TreeDSLError, ValueError)


def test_the_largest_settings_are_usable():
    most = 2**63 - 1
    X, y = [[0], [1]], [0, 1]
    assert td.fit(td.cart() >> td.stop(td.max_depth(most) | td.max_leaves(most)), X, y).depth == 1
    assert td.fit(td.cart() >> td.require(td.min_leaf_rows(most)), X, y).depth == 0
    assert td.fit(td.cart() >> td.require(td.gain_above(1e308)), X, y).depth == 0


def test_two_finders_compete_for_one_column():
    X = {"x": [1, 2, 3]}
    learner = td.split(td.thresholds() | td.multiway(numbers=True))
    assert isinstance(td.fit(learner, X, [0, 1, 0]).root.split, td.Case)
    assert td.fit(learner, X, [0, 1, 1]).root.split == td.AtMost("x", 1.5)
