"""Users' finders, stop rules, priorities, leaf models, splits and leaves."""

import pickle
from pathlib import Path

import attrs
import numpy as np
import pytest
import stumps
from naive import classes_of, fit, mixed_table, take

import treedsl as td

FOLDER = Path(__file__).parent / "format1"


@attrs.frozen
class Bands(td.CustomSplit):
    feature: str
    edges: tuple[float, ...]

    @property
    def n_branches(self):
        return len(self.edges) + 1

    def branch(self, X):
        return np.searchsorted(self.edges, X[self.feature])


@attrs.frozen
class StartsWith(td.CustomSplit):
    feature: str
    prefix: str
    n_branches = 2

    def branch(self, X):
        return [not (value or "").startswith(self.prefix) for value in X[self.feature]]


@attrs.frozen
class Ramp(td.CustomLeaf):
    feature: str
    slope: float = 1.0

    def predict(self, X):
        return self.slope * X[self.feature]


@attrs.frozen
class Fixed(td.CustomLeaf):
    answer: tuple[float, ...]

    def predict(self, X):
        return self.answer


@td.finder
def terciles(node):
    for name, x in node.X.items():
        if x.dtype != object and not np.isnan(x).any():
            yield Bands(name, tuple(np.quantile(x, [1 / 3, 2 / 3]).tolist()))


@td.finder
def every_cut(node):
    return [td.AtMost(name, value) for name, x in node.X.items() for value in np.unique(x)]


@td.finder
def always(node, split):
    return split


@td.stop_rule
def deeper_than(node, depth=2):
    return node.depth > depth


@td.stop_rule
def by_chance(node):
    return node.depth > 2 and node.rng.random() < 0.3


@td.priority
def by_gain(node):
    return node.gain


@td.leaf_model
def ramps(node, name):
    x = node.X[name]
    return Ramp(name, float(x @ node.y / (x @ x))) if len(x) > 1 else None


USING = [Bands, StartsWith, Ramp, Fixed, terciles, deeper_than, by_gain, ramps]


def survives(value):
    again = td.loads(td.dumps(value), using=USING)
    return again == value == pickle.loads(pickle.dumps(value)) and hash(again) == hash(value)


@pytest.fixture
def table():
    return mixed_table(0, 200)


@pytest.fixture
def grown(table):
    learner = td.split(terciles() | td.subsets(), by=td.variance()) >> td.stop(td.max_depth(3))
    return td.fit(learner >> td.leaves(ramps("bell")), *table)


def test_a_node_shows_its_own_rows(table):
    (X, signal), w, seen = table, stumps.uneven(0, 200), {}
    y = np.array(["low", "high"])[classes_of(signal, 2)]

    @td.stop_rule
    def spy(node):
        seen[tuple(node.rows)] = node.depth
        assert node.classes == ("high", "low")
        assert (node.y == y[node.rows]).all()
        assert (node.weights == w[node.rows]).all()
        np.testing.assert_equal(dict(node.X), take(X, node.rows))
        for copy in (node.weights, node.X["bell"], node.rows):
            copy[:] = 0
        return False

    tree = td.fit(td.cart() >> td.stop(spy()), X, y, weights=w)
    assert tree == td.fit(td.cart(), X, y, weights=w)
    assert seen == {tuple(rows): depth for _, rows, depth, _ in stumps.inner(tree, X, w)}


def test_rules_and_priorities_match_their_built_in_twins(table):
    cart, budget = td.cart(by=td.variance()), td.stop(td.max_leaves(12))
    for own, built_in in (
        (td.stop(deeper_than()), td.stop(td.max_depth(3))),
        (td.order(by_gain()) >> budget, td.order(td.best_first()) >> budget),
    ):
        assert fit(cart >> own, *table) == td.fit(cart >> built_in, *table)


def test_random_draws_follow_the_seed_and_ignore_deleted_rows(table):
    (X, y), w = table, stumps.uneven(0, 200)
    learner, kept = td.cart(by=td.variance()) >> td.stop(by_chance()), w.nonzero()[0]
    tree = td.fit(learner, X, y, weights=w)
    assert td.fit(learner, take(X, kept), y[kept], weights=w[kept]) == tree
    assert td.fit(learner, X, y, weights=w, seed=1) != tree


@pytest.mark.parametrize("by", [td.variance(), td.absolute_error()], ids=repr)
def test_proposals_are_judged_like_any_split(by, table):
    X, y, w = {"bell": table[0]["bell"].round(1)}, table[1], stumps.uneven(0, 200)
    rest = td.split(by=by) >> td.require(td.min_leaf_rows(9)) >> td.stop(td.max_depth(3))
    own, built_in = (
        fit(td.split(finder) >> rest, X, y, weights=w) for finder in (every_cut(), td.thresholds())
    )
    assert own.n_leaves == built_in.n_leaves > 4
    assert np.allclose(td.predict(own, X), td.predict(built_in, X))


@pytest.mark.parametrize(
    "split", [None, [], Bands("x", (0.5, 0.6)), Bands("x", tuple(range(-5000, 5000)))]
)
def test_a_split_with_an_empty_branch_is_passed_over(split):
    learner = td.split(always(split), by=td.absolute_error())
    assert fit(learner, {"x": [0, 1]}, [0, 1]).n_leaves == 1


def test_a_grown_tree_predicts_as_its_parts_say(grown, table):
    X, predicted = table[0], td.predict(grown, table[0])
    assert isinstance(grown.root.split, Bands)
    for node, rows, _, branch in stumps.nodes(grown, X):
        if branch is None:
            expected = node.model.slope * X["bell"][rows] if node.model else node.value
            assert (predicted[rows] == expected).all()
            assert node.weight == len(rows)
    assert td.predict(grown, {name: column[7] for name, column in X.items()}) == predicted[7]


def test_trees_and_learners_round_trip(grown):
    assert survives(grown)
    assert survives(
        td.split(terciles())
        >> td.stop(deeper_than(4))
        >> td.order(by_gain())
        >> td.leaves(ramps("bell"))
    )
    with pytest.raises(td.ParseError, match="using="):
        td.loads(td.dumps(grown))


def test_trees_with_custom_parts_can_be_edited(grown, table):
    X, y = table
    before, first = td.predict(grown, X), grown.root.split.route(X) == 0
    below = td.subtree(grown, [0])
    assert (td.predict(below, X)[first] == before[first]).all()
    edited = td.replace(grown, [0], td.Leaf(0.0, model=Ramp("coarse", 2.0)))
    assert (td.predict(edited, X) == np.where(first, 2 * X["coarse"], before)).all()
    collapsed = td.collapse(grown, [0])
    assert np.allclose(td.predict(collapsed, X)[first], y[first].mean())
    assert (td.predict(td.simplify(grown), X) == before).all()
    assert all(map(survives, (below, edited, collapsed, td.simplify(grown))))
    assert not td.diff(grown, grown)
    assert "ramp" in str(td.diff(grown, edited))


def test_simplify_merges_equal_custom_leaves_only():
    one, two = (td.Leaf(0.0, model=Ramp("x", slope)) for slope in (1.0, 2.0))
    for leaves, count in (([one, one], 1), ([one, two], 2)):
        tree = td.Tree(td.Node(Bands("x", (0.5,)), leaves))
        assert td.simplify(tree).n_leaves == count


def test_a_custom_split_sees_levels_that_training_did_not():
    learner = td.split(always(StartsWith("word", "un")))
    tree = td.fit(learner, {"word": ["undo", "do", None]}, ["no", "yes", "yes"])
    for model in (tree, td.loads(td.dumps(tree), using=USING)):
        assert td.predict(model, {"word": ["untie", "tie", None]}).tolist() == ["no", "yes", "yes"]


@pytest.mark.parametrize(
    ("name", "X", "expected"),
    [
        ("custom-split", {"x": [0, 2, 2, 9], "word": ["a", "undo", None, "a"]}, [*"abca"]),
        ("custom-leaf", {"x": [-2, 3]}, [-2.0, 7.5]),
    ],
)
def test_a_saved_tree_predicts_and_prints_as_it_did(name, X, expected):
    path = FOLDER / f"{name}.sexp"
    tree = td.load(path, using=USING)
    assert td.predict(tree, X).tolist() == expected
    assert td.dumps(tree) == path.read_text("utf-8")


def with_leaf(model):
    @td.leaf_model
    def same(node):
        return model

    return td.fit(td.cart() >> td.leaves(same()), {"x": [0, 0]}, ["a", "b"])


def test_a_custom_leaf_gives_probabilities():
    tree = with_leaf(Fixed((0.25, 0.75)))
    assert td.predict_proba(tree, {"x": [0, 1]}).tolist() == [[0.25, 0.75]] * 2
    assert td.predict(tree, {"x": [0]}).tolist() == ["b"]
    assert survives(tree)


@pytest.mark.parametrize("answer", [(0.2, 0.3, 0.5), (2.0, -1.0), (np.nan, 1.0), "b"])
def test_a_custom_leaf_must_give_probabilities(answer):
    with pytest.raises(td.TreeDSLError, match="fixed"):
        td.predict(with_leaf(Fixed(answer)), {"x": [0]})


@attrs.frozen
class Broken(td.CustomSplit):
    answer: tuple
    n_branches: int = 2

    def branch(self, X):
        return self.answer


def three(node):
    return "three"


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (td.split(td.finder(three)()), "must return a split"),
        (td.stop(td.stop_rule(three)()), "must return True or False"),
        (td.order(td.priority(three)()) >> td.stop(td.max_leaves(2)), "a finite number"),
        (td.leaves(td.leaf_model(three)()), "must return a td.CustomLeaf"),
        (td.leaves(td.leaf_model(lambda node: Ramp("z"))()), "'z'"),
        (td.split(always(td.AtMost("z", 0))), "'z'"),
        (td.split(always(td.In("c", ["r"]))), "never holds"),
        (td.split(always(td.AtMost("c", 0))), "no order"),
        (td.split(td.only_columns(always(td.AtMost("x", 0)), "c")), "may use only"),
        (td.split(td.only_columns(always(Bands("x", (0,))), "c")), "may use only"),
        (td.split(always(Broken((0, 2)))), "branches 0 to 1"),
        (td.split(always(Broken((0.0, 1.0)))), "whole numbers"),
        (td.split(always(Broken((0,)))), "one a row"),
        (td.split(always(Broken((0, 0), 1))), "2 or more branches"),
    ],
)
def test_mistakes_are_explained(stage, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(td.cart() >> stage, {"x": [0, 1], "c": ["p", "q"]}, [0, 1])
