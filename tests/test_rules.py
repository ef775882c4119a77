"""Rules and paths. Their words are parsed and followed here, by docs/reading.md alone."""

import datetime as dt
import json
import math
import operator
import re

import numpy as np
import pandas as pd
import pytest
from generators import builders, chain
from hypothesis import given, settings
from interpreter import constant
from test_plain_python import FOLDER, Bands, Ramp, StartsWith

import treedsl as td

TOKENS = re.compile(r'"(?:[^"\\]|\\.)*"|[(){},;]|[^\s(){},;"]+')
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Reader:
    """Turns a condition into a function of a row."""

    def __init__(self, tree, text):
        self.features = {feature.name: feature for feature in tree.schema.features}
        self.tokens = [*TOKENS.findall(text), "", "", ""]
        self.holds = self.condition()
        assert not any(self.tokens), text

    def take(self, *words):
        found = self.tokens[: len(words)] == list(words)
        del self.tokens[: len(words) * found]
        return found

    def condition(self):
        parts, join = [self.part()], any
        while self.tokens[0] in ("and", "or"):
            join = all if self.tokens.pop(0) == "and" else any
            parts.append(self.part())
        return lambda row: join(part(row) for part in parts)

    def part(self):
        if self.tokens[0] in ("always", "never"):
            always = self.tokens.pop(0) == "always"
            return lambda row: always
        if self.take("("):
            inner = self.condition()
            assert self.take(")")
            return inner
        if (enough := self.take("at", "least")) or self.take("fewer", "than"):
            count, tests = int(self.tokens.pop(0)), []
            while self.take("of", "(") or self.take(";"):
                tests.append(self.condition())
            assert self.take(")")
            return lambda row: (sum(test(row) for test in tests) >= count) == enough
        low = None
        if self.tokens[0] not in ("missing", "unknown"):
            low = self.lower_bound()
            self.subject()
        return self.claim(low, self.read, self.feature)

    def lower_bound(self):
        """A bound comes first only in `low < x <= high`."""
        signs = ("<", "<=")
        if self.tokens[1] in signs and (self.tokens[3] in signs or self.tokens[3] == "*"):
            return self.tokens.pop(0), self.tokens.pop(0)
        return None

    def subject(self):
        if self.tokens[1] != "*":
            name = text_of(self.tokens.pop(0))
            self.feature, self.read = self.features[name], operator.itemgetter(name)
            return
        terms, sign = [], "+"
        while sign:
            factor, _, name = (self.tokens.pop(0) for _ in range(3))
            terms.append((float(factor) * float(f"{sign}1"), text_of(name)))
            sign = self.tokens.pop(0) if self.tokens[0] in ("+", "-") else ""

        def total(row):
            value = 0.0
            for factor, name in terms:
                value += factor * (math.nan if row[name] is None else row[name])
            return None if math.isnan(value) else value

        self.feature, self.read = td.Feature("sum"), total

    def claim(self, low, read, feature):
        levels = feature.levels if feature.kind == "ordered" else None
        self.take("is")
        if (negated := self.take("not", "missing")) or self.take("missing"):
            return lambda row: (read(row) is None) != negated
        if self.take("unknown"):
            return lambda row: read(row) not in (None, *levels)
        negated, sign = self.take("not") or self.tokens[0] == "!=", self.tokens.pop(0)
        if sign not in SIGNS:
            tokens = [] if sign == "in" else [self.tokens.pop(0)]
            while sign == "in" and self.tokens.pop(0) != "}":
                tokens.append(self.tokens.pop(0))
            values = [value_of(token, feature) for token in tokens]
            return lambda row: read(row) is not None and (read(row) in values) != negated
        rank = levels.index if levels else lambda value: value
        bound = rank(value_of(self.tokens.pop(0), feature))

        def within(row):
            value = read(row)
            if value is None or (levels and value not in levels):
                return False
            above = not low or SIGNS[low[1]](rank(value_of(low[0], feature)), rank(value))
            return above and SIGNS[sign](rank(value), bound)

        return within


def text_of(token):
    return json.loads(token) if token[0] == '"' else token


def value_of(token, feature):
    if feature.kind in ("time", "clock", "duration"):
        return constant(f'"{token}"', feature.kind)
    if feature.kind in ("category", "ordered") and token.isidentifier():
        return token
    return constant(token, feature.kind)


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@settings(max_examples=100)
@given(builders)
def test_each_row_meets_the_rule_of_its_leaf_and_no_other(builder):
    tree, X = builder.tree(), builder.rows(40)
    rules = td.rules(tree)
    assert [rule.leaf for rule in rules] == list(range(tree.n_leaves))
    readers = [[Reader(tree, text) for text in rule.conditions] for rule in rules]
    found = zip(records(X), td.leaf_of(tree, X), td.predict(tree, X).tolist(), strict=True)
    for row, leaf, prediction in found:
        assert [i for i, own in enumerate(readers) if all(r.holds(row) for r in own)] == [leaf]
        assert np.array_equal(rules[leaf].prediction, prediction)


@given(builders)
def test_a_path_holds_the_tests_that_its_row_passed(builder):
    tree, X = builder.tree(), builder.rows(12)
    paths = td.decision_path(tree, X)
    assert paths.leaves.tolist() == td.leaf_of(tree, X).tolist() == [path.leaf for path in paths]
    for path, row, prediction in zip(paths, records(X), td.predict(tree, X), strict=True):
        node = tree.root
        for step in path.steps:
            assert step.split == node.split
            assert Reader(tree, step.condition).holds(row)
            assert step.values == {name: row[name] for name in step.values} != {}
            assert str(step).startswith(f"{step.condition} (here ")
            node = node.children[step.branch]
        assert np.array_equal(path.prediction, prediction)
        assert np.array_equal(node.value, prediction)


def conditions(text):
    return [rule.conditions for rule in td.rules(td.loads(f"(tree {text})"))]


def test_bounds_on_one_column_are_merged():
    inner = '(if (> "x" 1) (if (<= "x" 9) (leaf 0) (leaf 1)) (leaf 2))'
    assert conditions(f'(if (<= "x" 5) {inner} (if (missing "x") (leaf 3) (leaf 4)))') == [
        ("1 < x <= 5",),
        ("never",),
        ("x <= 1",),
        ("x is missing",),
        ("x > 5",),
    ]


@pytest.mark.parametrize(
    ("test", "true", "false"),
    [
        ('(> "a b" 0.1)', ['"a b" > 0.1'], ['"a b" <= 0.1 or missing']),
        ('(in "c" "missing" "u")', ['c in {"missing", u}'], ['c not in {"missing", u} or missing']),
        ('(in "b" true)', ["b = true"], ["b = false or missing"]),
        ('(and (> "a" 1) (in "c" "u"))', ["a > 1", "c = u"],
         ["(a <= 1 or missing) or (c != u or missing)"]),
        ('(at-least 2 (> "a" 1) (> "b" 1) (missing "c"))',
         ["at least 2 of (a > 1; b > 1; c is missing)"],
         ["fewer than 2 of (a > 1; b > 1; c is missing)"]),
        ('(<= (+ (* 0.5 "a") (* -2 "b")) 3)', ["0.5 * a - 2 * b <= 3"],
         ["0.5 * a - 2 * b > 3 or missing"]),
    ],
)  # fmt: skip
def test_wording(test, true, false):
    assert conditions(f"(if {test} (leaf 0) (leaf 1))") == [tuple(true), tuple(false)]


def test_support_and_confidence(penguins):
    X, y = penguins
    weights = np.where(y == "Adelie", 3.0, 1.0)
    tree = td.fit(td.cart() >> td.stop(td.max_depth(3)), X, y, weights=weights)
    leaves = td.leaf_of(tree, X)
    y_new = y.replace("Gentoo", "Emperor")
    for stored, counted in zip(td.rules(tree), td.rules(tree, X, y_new), strict=True):
        here, right = leaves == stored.leaf, y == stored.prediction
        assert stored.support == pytest.approx(weights[here].sum() / weights.sum())
        assert stored.confidence == pytest.approx(np.average(right[here], weights=weights[here]))
        hits = (here & (y_new == stored.prediction)).sum()
        assert (counted.rows, counted.correct) == (here.sum(), hits)
        assert (counted.support, counted.confidence) == (here.mean(), hits / here.sum())
    frame = pd.DataFrame(td.rules(tree, X))
    assert frame["rows"].sum() == len(X)
    assert frame["confidence"].isna().all()


def test_regression_rules_give_the_spread_about_the_prediction():
    tree = td.load(FOLDER / "vector.sexp")
    assert str(td.rules(tree)[0]).startswith(
        "leaf 0: u = 1, v = 2.5 (support 100%, spread (0, 0.5))"
    )
    reached, empty = td.rules(tree, {"x": [1, 2]}, {"v": [2.5, 2.5], "u": [-2, 4]})
    assert reached.spread == pytest.approx((3, 0))
    assert (empty.rows, empty.support, empty.spread) == (0, 0, None)
    assert td.rules(tree, {"x": 1}, (3, 2.5))[0].spread == (2, 0)


def test_close_predictions_are_told_apart():
    tree = td.Tree(td.Node(td.Above("x", 0), [td.Leaf(1e12 + 0.25), td.Leaf(1e12 + 0.5)]))
    assert [rule.outcome for rule in td.rules(tree)] == ["1000000000000.25", "1000000000000.5"]


def test_users_own_splits_and_leaves():
    tree = td.load(FOLDER / "custom-split.sexp", using=[Bands, StartsWith])
    assert str(td.decision_path(tree, {"x": 2, "word": "undo"})) == (
        "leaf 1: b\n"
        "  bands('x', (1.0, 2.5)) takes branch 1 (here x = 2)\n"
        "  starts_with('word', 'un') takes branch 0 (here word = undo)"
    )
    assert td.rules(tree)[3].conditions == ("bands('x', (1.0, 2.5)) takes branch 2",)
    assert td.importances(tree)["word"] > 0
    tree = td.load(FOLDER / "custom-leaf.sexp", using=[Ramp])
    assert td.decision_path(tree, {"x": [0, 2]})[1].prediction == 5
    rule = td.rules(tree, {"x": [2]}, [7])[1]
    assert (rule.prediction, rule.outcome, rule.spread) == (
        Ramp("x", 2.5),
        "ramp('x', slope=2.5)",
        2,
    )


def test_a_logistic_leaf():
    tree = td.load(FOLDER / "logistic.sexp")
    assert str(td.rules(tree)) == (
        "leaf 0: softmax(a: 0; b: 0 + 2 * x; c: -inf), taking missing x as 3 (support 100%)"
    )
    assert td.rules(tree, {"x": [-1, 1, 1]}, ["a", "b", "a"])[0].correct == 2


def test_a_path_shows_the_rows_own_values():
    test = td.Above(td.Sum([(2, "a"), (-1, "b")]), 0)
    late = td.Node(td.Above("on", dt.date(2024, 3, 1)), [td.Leaf("x"), td.Leaf("y")])
    tree = td.Tree(td.Node(test, [td.Node(td.In("c", ["u"]), [td.Leaf("x"), late]), td.Leaf("z")]))
    assert str(td.decision_path(tree, {"a": 2, "b": 0.5, "c": "new", "on": None})) == (
        "leaf 2: y\n"
        "  2 * a - 1 * b > 0 (here 3.5, from a = 2, b = 0.5)\n"
        "  c != u or missing (here new)\n"
        "  on <= 2024-03-01 or missing (here missing)"
    )


@pytest.mark.parametrize("named", [False, True])
def test_paths_outlive_changes_to_the_rows(named):
    array = np.arange(20.0)[:, None]
    X = {"x": array[:, 0]} if named else array
    paths = td.decision_path(td.fit(td.cart(), X, array[:, 0] > 9), X)
    array[:] = -1
    assert list(paths[-1].steps[0].values.values()) == [19]
    assert paths[::-5].leaves.tolist() == paths.leaves[::-5].tolist()
    assert repr(paths).endswith("... and 10 more rows")


def test_any_depth():
    tree = chain(5000)
    rules = td.rules(tree)
    assert rules[4000].conditions == ("3999.5 < x <= 4000.5",)
    assert repr(rules).endswith("... and 4,951 more rules; print shows them all")
    assert td.leaf_of(tree, {"x": 4999}) == 4999
    assert td.decision_path(tree, {"x": 4999}).branches == (1,) * 4999 + (0,)


def test_mistakes_are_explained():
    tree = chain(1)
    for job in (td.rules, td.leaf_of, td.decision_path):
        with pytest.raises(td.TreeDSLError, match="Take one of its `trees`"):
            job(td.Ensemble([tree]), {"x": 1})
    with pytest.raises(td.TreeDSLError, match="y needs X"):
        td.rules(tree, y=[0])
    with pytest.raises(td.TreeDSLError, match="no rows"):
        td.rules(tree, {"x": []})
    with pytest.raises(td.TreeDSLError, match="Convert y"):
        td.rules(tree, {"x": [1]}, ["1"])
