"""Made-up rows: what each generator draws, and that they keep to a node's path."""

import datetime as dt

import attrs
import numpy as np
import pandas as pd
import pytest
import stumps
from spies import Spy

import treedsl as td

GENERATORS = [td.marginals(), td.smearing(), td.neighbours()]
rng = np.random.default_rng(0)
X = {
    "a": rng.normal(size=300),
    "b": rng.normal(size=300) * 1e-6,
    "count": rng.poisson(20, 300) * 1.0,
    "gappy": np.where(rng.random(300) < 0.2, np.nan, rng.random(300)),
    "word": rng.choice(np.array(["p", "q", "r"], object), 300, p=[0.6, 0.3, 0.1]),
}


def made_up(generator, X, rows=4_000):
    spy = Spy(lambda rows: np.zeros(len(rows), int))
    td.explain(td.cart() >> td.sample(generator, rows=rows, each_node=False), spy, pd.DataFrame(X))
    return pd.concat(spy.batches).iloc[len(pd.DataFrame(X)) :]


@pytest.mark.parametrize("generator", GENERATORS, ids=repr)
def test_each_column_keeps_its_character(generator):
    made = made_up(generator, X)
    assert (made["count"] % 1 == 0).all()
    assert made.columns[made.isna().any()].tolist() == ["gappy"]
    assert made["gappy"].isna().mean() == pytest.approx(0.2, abs=0.06)
    assert set(made["word"]) == set(X["word"])
    assert (made["word"] == "p").mean() == pytest.approx((X["word"] == "p").mean(), abs=0.06)
    for name in ("a", "b", "count"):
        assert made[name].between(X[name].min(), X[name].max()).all()
        assert made[name].std() == pytest.approx(X[name].std(), rel=0.15)


@pytest.mark.parametrize("generator", GENERATORS, ids=repr)
def test_extreme_values(generator):
    odd = {
        "wide": np.r_[-1e308, 1e308, X["a"][2:]],
        "tiny": X["a"] * 1e-300,
        "endless": np.r_[-np.inf, np.inf, np.nan, X["a"][3:]],
        "flat": np.full(300, 0.1),
        "empty": np.full(300, np.nan),
    }
    made = made_up(generator, odd)
    assert made.columns[made.isna().any()].tolist() == ["endless", "empty"]
    assert made.columns[np.isinf(made).any()].tolist() == ["endless"]
    assert set(made["flat"]) == {0.1}


@pytest.mark.parametrize("scale", [1e-200, 1, 1e12])
def test_a_kernel_follows_the_scale_of_its_column(scale):
    x = np.repeat([0.1, 5.1, 10.1], 100)
    made = made_up(td.marginals(width=0.5), {"x": x * scale, "y": X["a"]})["x"] / scale
    silverman = 0.9 * x.std() * len(x) ** -0.2
    assert made[abs(made - 5.1) < 2.5].std() == pytest.approx(silverman / 2, rel=0.1)


def test_generators_differ_in_how_much_correlation_they_keep():
    line = {"x": X["a"], "y": X["a"] + X["b"], "z": X["count"]}
    marginal, smeared, near = (made_up(g, line).corr().loc["x", "y"] for g in GENERATORS)
    assert abs(marginal) < 0.05
    assert 0.05 < smeared < 0.3
    assert near > 0.85


@pytest.mark.parametrize("swap", [0.2, 0.5])
def test_smearing_swaps_its_share_of_values(swap):
    rows = made_up(td.smearing(swap=swap), np.arange(500).repeat(40).reshape(500, 40)).to_numpy()
    kept = [np.bincount(row).max() / 40 for row in rows]
    assert np.mean(kept) == pytest.approx(1 - swap, abs=0.01)


def test_donors_are_among_the_nearest():
    rows = made_up(td.neighbours(count=4), np.arange(200).repeat(6).reshape(200, 6)).to_numpy()
    assert np.ptp(rows, axis=1).max() == 4


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_marginals_are_refitted_where_a_node_differs(alpha):
    spy = Spy(lambda rows: rows["x"] > 0)
    learner = td.split(td.only_columns(td.thresholds(), ["x"])) >> td.stop(td.max_depth(1))
    twins = pd.DataFrame({"x": X["a"], "y": X["a"]})
    td.explain(learner >> td.sample(td.marginals(alpha=alpha)), spy, twins)
    alike = ((spy.batches[1]["x"] > 0) == (spy.batches[1]["y"] > 0)).mean()
    assert alike == pytest.approx(1 if alpha else 0.5, abs=0.06)


@attrs.frozen
class Ring(td.CustomSplit):
    features = ("a", "count")
    n_branches = 3

    def branch(self, X):
        return np.searchsorted([0.7, 1.5], np.hypot(X["a"], (X["count"] - 20) / 5))


@td.finder
def ring(node):
    return Ring()


def tangled(X):
    votes = (X["a"] > 0) * 1 + (X["b"] > 0) + (X["count"] > 20) + (X["gappy"] > 0.5)
    return votes // 2 + (X["word"] == "q") * 3 + (X["word"] == "r") * 6


@pytest.mark.parametrize("generator", [*GENERATORS, None], ids=repr)
@pytest.mark.parametrize(
    "finder",
    [
        td.m_of_n(td.thresholds() | td.subsets()),
        td.oblique() | td.subsets(),
        td.thresholds() | td.multiway(),
        td.until(td.max_depth(1), ring(), td.thresholds() | td.subsets()),
    ],
    ids=repr,
)
def test_every_node_is_topped_up_with_rows_that_satisfy_its_path(finder, generator):
    seen = []

    @td.stop_rule
    def watch(node):
        seen.append((node.depth, dict(node.X)))
        return node.depth == 3

    def drawn(n, rng):
        return {name: rng.choice(column, n) for name, column in X.items()}

    learner = td.split(finder) >> td.stop(watch() | td.max_depth(4))
    learner >>= td.sample(generator or td.smearing(), rows=400)
    tree = td.explain(learner, tangled, **({"X": X} if generator else {"generator": drawn}))
    assert max(depth for depth, _ in seen) == 3
    for depth, rows in seen:
        assert len(rows["a"]) == 400
        node = tree.root
        for _ in range(depth):
            (branch,) = set(node.split.route(rows))
            node = node.children[branch]


@pytest.mark.parametrize("generator", GENERATORS, ids=repr)
def test_leaf_weights_are_reach(generator):
    learner = td.cart() >> td.stop(td.max_leaves(8)) >> td.sample(generator, rows=2_000)
    tree = td.explain(learner, lambda rows: np.digitize(rows["a"], [-1.5, 0, 1]), X)
    leaves = [(n, rows) for n, rows, *_ in stumps.nodes(tree, X) if isinstance(n, td.Leaf)]
    assert sum(sum(leaf.weights) for leaf, _ in leaves) == pytest.approx(2_000)
    for leaf, rows in leaves:
        assert sum(leaf.weights) / 2_000 == pytest.approx(len(rows) / 300, abs=0.04)


@pytest.mark.parametrize("generator", [*GENERATORS, None], ids=repr)
def test_sampling_in_a_tiny_region_ends(generator):
    x = np.r_[0.5 + np.arange(6) * 1e-13, np.linspace(0, 1, 30)]

    def drawn(n, rng):
        return {"x": np.r_[x, rng.random(n)][:n]}

    def needle(rows):
        return np.isin(rows["x"], x[1:6:2])

    learner = td.cart() >> td.stop(td.max_depth(40))
    learner >>= td.sample(generator or td.smearing(), rows=200)
    tree = td.explain(learner, needle, **({"X": {"x": x}} if generator else {"generator": drawn}))
    assert td.fidelity(tree, needle, {"x": x}) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("levels", [[False, True], (0, 1)], ids=["booleans", "numbers"])
def test_trepan_recovers_three_of_five_from_a_generator_alone(levels, seed):
    def rule(rows):
        return rows[:, [0, 3, 4, 8, 9]].sum(axis=1) >= 3

    bits = td.uniform([levels] * 10)
    tree = td.explain(td.trepan(max_leaves=8), rule, generator=bits, seed=seed)
    assert tree.n_leaves == 2
    assert (tree.root.split.count, len(tree.root.split.tests)) == (3, 5)
    assert td.fidelity(tree, rule, bits(10_000, np.random.default_rng(0))) == 1


@pytest.mark.parametrize("learner", [td.cart(), td.distill(max_leaves=4), td.trepan(max_leaves=4)])
def test_your_own_generator(learner):
    def disc(n, rng):
        turn = rng.uniform(0, 2 * np.pi, n)
        return pd.DataFrame({"y": np.sin(turn), "x": np.cos(turn)})

    spy = Spy(lambda rows: rows["x"] > 0.5)
    tree = td.explain(learner, spy, generator=disc, seed=1)
    assert all(list(batch) == ["y", "x"] for batch in spy.batches)
    assert np.allclose(np.hypot(spy.column("x"), spy.column("y")), 1)
    assert td.fidelity(tree, spy, disc(500, rng)) > 0.99
    assert td.explain(learner, spy, generator=disc, seed=1) == tree


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (lambda n, rng: rng.random((7, 2)), "generator's rows.*gave 7"),
        (lambda n, rng: rng.random(n), "generator's rows.*flat"),
        (lambda n, rng: None, "generator's rows.*got None"),
        (lambda n, rng: {"x": [1, "a"] * (n // 2)}, "generator's rows.*mixed"),
        (td.marginals(), r"function of \(n, rng\)"),
    ],
)
def test_a_bad_generator(generator, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.explain(td.trepan(max_leaves=2), len, generator=generator)


def test_uniform_draws_what_is_declared():
    declared = {
        "age": (18, 20),
        "rate": (0, 0.5),
        "plan": ["a", "b", None],
        "size": [1, 2, None],
        "member": [False, True],
        "joined": (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
        "id": (2**60 + 1, 2**60 + 2),
    }
    generator = td.uniform(declared)
    declared["plan"].append("later")
    rows = generator(2_000, rng)
    assert list(rows) == list(declared)
    assert [column.dtype.kind for column in rows.values()] == list("ifOObMi")
    assert set(rows["age"]) == {18, 19, 20}
    assert set(rows["plan"]) == {"a", "b", None}
    assert set(rows["id"].tolist()) == set(declared["id"])
    assert np.quantile(rows["rate"], [0, 0.5, 1]) == pytest.approx([0, 0.25, 0.5], abs=0.02)
    assert set(rows["joined"].astype("M8[Y]").astype(str)) == {"2020"}
    assert isinstance(td.uniform(declared, into=pd.DataFrame)(3, rng), pd.DataFrame)
    assert td.uniform([(0, 1), (0.0, 1.0)])(3, rng).dtype == float
    assert td.uniform([(1, 1), ["a"], [True]])(1, rng).tolist() == [[1, "a", True]]


@pytest.mark.parametrize(
    "spec",
    [(2, 1), (0, np.inf), (0, np.nan), (0, 2**70), ("a", "b"), (1, 2, 3), [], [1, "a"], [[1]], 5],
    ids=repr,
)
def test_uniform_names_a_bad_column(spec):
    with pytest.raises(td.TreeDSLError, match="column 'x'"):
        td.uniform({"fine": (0, 1), "x": spec})
