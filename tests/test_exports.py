"""Exported SQL, run in SQLite and DuckDB, and exported Python say what `predict` says."""

import ast
import contextlib
import datetime as dt
import math
import random
import sqlite3
import struct
import subprocess
import sys
from decimal import Decimal

import attrs
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from generators import AWKWARD, Builder, builders, chain
from hypothesis import given, settings
from hypothesis import strategies as st

import treedsl as td

ENGINES = ("sqlite", "duckdb")
DUCKDB = duckdb.connect(config={"threads": 1})


def stored(value):
    """SQLite holds times as text, and durations as microseconds."""
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return value.isoformat() if isinstance(value, dt.date | dt.time) else value


def select(engine, expression, rows):
    """The value of the expression for each row, of columns given as lists."""
    rows = {"row number": list(range(len(next(iter(rows.values()))))), **rows}
    query = f'SELECT {expression} FROM t ORDER BY "row number"'
    if engine == "duckdb":
        DUCKDB.register("t", pa.table(rows))
        return [value for (value,) in DUCKDB.execute(query).fetchall()]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        names = ", ".join('"{}"'.format(name.replace('"', '""')) for name in rows)
        database.execute(f"CREATE TABLE t ({names})")
        records = (tuple(map(stored, row)) for row in zip(*rows.values(), strict=True))
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows))})", records)
        return [value for (value,) in database.execute(query)]


def module(model):
    names = {}
    exec(td.to_python(model), names)
    return names


def trees_in(model):
    if isinstance(model, td.Tree):
        return [model]
    return [tree for member in model.trees for tree in trees_in(member)]


def rounding(model):
    """Only exp may differ in its last bits."""
    if isinstance(model, td.Tree):
        return 1e-12 * bool(model.classes and model.leaves.models)
    return max(1e-12 * bool(model.classes and model.combine == "sum"), *map(rounding, model.trees))


def same_numbers(found, expected, model):
    found = np.array(found, float)
    np.testing.assert_allclose(found, expected, rtol=rounding(model), atol=rounding(model) / 1e280)


def leaf_numbers(tree, rows):
    """The leaves reached, found by a tree whose leaves count up in the order of the text."""
    count = iter(range(tree.n_leaves))
    parts = [td.Leaf(next(count)) if isinstance(x, td.Leaf) else x for x in tree.parts()]
    return td.predict(tree.with_parts(parts, target=td.Numbers("leaf")), rows).tolist()


def check_python(model, rows):
    names = module(model)
    records = [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]
    answers, expected = list(map(names["predict"], records)), td.predict(model, rows)
    if model.classes:
        assert list(map(repr, answers)) == list(map(repr, expected.tolist()))
        shares = list(map(names["predict_proba"], records))
        same_numbers(shares, td.predict_proba(model, rows), model)
    else:
        same_numbers(answers, expected, model)
    if isinstance(model, td.Tree):
        assert list(map(names["leaf"], records)) == leaf_numbers(model, rows)


def check_sql(model, rows, leaf=True):
    timed = any(f.kind in ("time", "clock", "duration") for f in model.schema.features)
    expected = td.predict(model, rows)
    for engine in ENGINES:

        def run(engine=engine, **asked):
            return select(
                engine, td.to_sql(model, dialect=engine if timed else None, **asked), rows
            )

        if model.classes:
            assert run() == expected.tolist()
            shares = td.predict_proba(model, rows)[:, -1]
            same_numbers(run(probability=model.classes[-1]), shares, model)
        elif model.target.is_vector:
            same_numbers(run(part=model.target.name[-1]), expected[:, -1], model)
        else:
            same_numbers(run(), expected, model)
        if leaf and isinstance(model, td.Tree):
            assert run(leaf=True) == leaf_numbers(model, rows)


def check(model, rows):
    check_python(model, rows)
    check_sql(model, rows)


def stump(test, features=None, labels=("yes", "no")):
    return td.Tree(td.Node(test, list(map(td.Leaf, labels))), features)


class Modeller(Builder):
    """Also makes leaves with formulas, and ensembles."""

    def leaf(self):
        if self.random.random() < 0.7:
            return super().leaf()
        formulas = [self.formula() for _ in range(self.target.width)]
        if isinstance(self.target, td.Numbers):
            value = [0.0] * self.target.width if self.target.is_vector else 0.0
            return td.Leaf(value, model=td.Linear(formulas))
        return td.Leaf(self.target.labels[0], model=td.Logistic(formulas))

    def formula(self):
        terms = []
        for feature, pool in self.columns.items():
            coded = feature.kind in ("category", "ordered")
            subject = td.In(feature.name, [self.random.choice(pool)]) if coded else feature.name
            terms.append((self.random.uniform(-2, 2), subject, self.random.choice([0, 0.3])))
        return td.Formula(self.random.uniform(-2, 2), terms)

    def model(self, nesting):
        choice, target = self.random.choice, self.target
        if nesting == 0:
            plain = Builder(self.columns, target, self.floats, self.random.random())
            return choice([self, plain]).tree(2)
        combine = choice(["mean", "sum", "vote"][: 2 + isinstance(target, td.Classes)])
        votes = [choice([1, 1, 0.1, 0.7]) for _ in range(3)]
        if combine != "sum":
            return td.Ensemble([self.model(choice(range(nesting))) for _ in votes], votes, combine)
        scorer = Modeller(self.columns, td.Numbers("s"), self.floats, self.random.random())
        trees = [scorer.model(choice(range(nesting))) for _ in votes]
        start = [choice([0, 0.1]) for _ in range(target.width)]
        parts = [choice(range(target.width)) for _ in votes]
        return td.Ensemble(trees, votes, combine, target, start, parts)


def fit_for_sql(builder):
    """With names and labels that both databases can hold. Others are refused, as tested below."""
    columns = {
        attrs.evolve(feature, name=feature.name.replace("\0", "") + str(place)): pool
        for place, (feature, pool) in enumerate(builder.columns.items())
    }
    target = builder.target
    if isinstance(target, td.Classes) and type(target.labels[0]) is int:
        target = td.Classes(target.name, {max(min(x, 2**63 - 1), -(2**63)) for x in target.labels})
    return Modeller(columns, target, builder.floats, builder.random.random())


@given(builders)
def test_python_follows_any_tree(builder):
    check_python(builder.tree(), builder.rows(60))


@settings(max_examples=40)
@given(builders.map(fit_for_sql))
def test_sql_follows_any_tree(builder):
    check_sql(Builder(builder.columns, builder.target, builder.floats, 0).tree(), builder.rows())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Formulas overflow.
@settings(max_examples=30)
@given(builders.map(fit_for_sql), st.sampled_from([1, 2, 0]))
def test_formulas_and_nested_ensembles(builder, nesting):
    check(builder.model(nesting), builder.rows(40))


SHALLOW = td.stop(td.max_depth(2))


@pytest.mark.parametrize(
    "learner",
    [
        td.cart(),
        td.gradient_boosting(3, max_leaves=4),
        td.cart() >> SHALLOW >> td.leaves(td.logistic()),
        td.bag(td.cart(), n_trees=5),
        td.adaboost(td.cart() >> SHALLOW, 5),
    ],
    ids=["cart", "boosting", "logistic", "bag", "adaboost"],
)
def test_fitted_classifiers(learner, penguins):
    X, y = penguins
    check(td.fit(learner, X, y), with_surprises(X))


def test_a_fitted_model_tree(penguins):
    X = penguins[0].dropna(subset="body_mass_g")
    y = X.pop("body_mass_g")
    check(td.fit(td.m5(), X, y), with_surprises(X))


def with_surprises(X):
    rows = X.astype(object).where(X.notna(), None).to_dict("list")
    rows["island"][::7] = ["Anvers"] * len(rows["island"][::7])
    rows["bill_length_mm"][::5] = [math.nan] * len(rows["island"][::5])
    return rows


def test_hard_doubles_are_read_exactly():
    draw = random.Random(0)
    values = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(300)]
    values += [draw.random() for _ in range(300)] + [2.0**k for k in range(-1074, 1024, 37)]
    values += [5e-324, 2.2250738585072014e-308, sys.float_info.max, 1e23, 0.1, 1.5, 0.0]
    values += [0.002877, 0.011227, 0.023859]  # SQLite 3.40 misreads these spellings.
    values = sorted({value for value in values if math.isfinite(value)})
    node = td.Leaf(0.0)
    for value in [math.inf, *reversed(values), -math.inf]:
        node = td.Node(td.AtMost("x", value), [td.Leaf(min(max(value, -1e308), 1e308)), node])
    x = [math.nextafter(value, side) for value in values for side in (-math.inf, value, math.inf)]
    check(td.Tree(node), {"x": [*x, math.inf, -math.inf, math.nan, None]})


@pytest.mark.parametrize("comparison", [td.AtMost, td.Above])
@pytest.mark.parametrize(
    ("threshold", "values"),
    [
        (0.1, [np.float32(0.1), np.float32(0.05), np.float32("nan"), None]),
        (16777217.0, [np.float32(16777216), np.float32(16777218)]),
        (0.1, [Decimal("0.1"), Decimal("0.100000000000000001"), Decimal("0.11"), None]),
        (2.0**53, [2**53, 2**53 + 1, 2**53 + 2, None]),
    ],
    ids=["float", "large float", "decimal", "bigint"],
)
def test_other_numeric_types_count_as_doubles(comparison, threshold, values):
    tree = stump(comparison("x", threshold))
    assert select("duckdb", td.to_sql(tree), {"x": values}) == list(td.predict(tree, {"x": values}))
    check_python(tree, {"x": values})


def test_numeric_levels_beyond_float64():
    tree = stump(td.In("x", [3, 2**53 + 1, 2**60]), [td.Feature("x", "category")])
    check(tree, {"x": [3, 2**53, 2**53 + 1, 2**60, 2**60 + 1, None]})
    check(tree, {"x": [3.0, 2.0**53, 2.0**60, math.nan]})


@pytest.mark.parametrize("values", [[1.0, math.nan, None], ["nan", "", None], [True, None]])
def test_a_column_that_is_only_tested_for_gaps(values):
    check(stump(td.Missing("x")), {"x": values})


@pytest.mark.parametrize("text", [*AWKWARD, "`", "{0}", "td_0", "td_step1", "true", "*/", "a\0'!"])
def test_names_and_labels_stay_text(text):
    name = text.replace("\0", "") or "x"
    tree = stump(td.In(name, [text]), labels=(text, "no"))
    rows = {name: [text, text + " ", text.upper(), name, None]}
    check_sql(td.Ensemble([tree]), rows)
    check_python(stump(td.In(text, [text]), labels=(text, "no")), {text: rows[name]})
    assert select("sqlite", td.to_sql(tree, dialect="sqlite"), rows) == list(td.predict(tree, rows))


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect], ids=ENGINES)
def test_a_column_s_collation_is_ignored(connect):
    tree = stump(td.In("c", ["a", "b"]))
    with contextlib.closing(connect(":memory:")) as database:
        database.execute("CREATE TABLE t (k INTEGER, c TEXT COLLATE NOCASE)")
        database.execute("INSERT INTO t VALUES (0, 'a'), (1, 'A'), (2, 'c')")
        for model in (tree, td.Ensemble([tree])):
            found = database.execute(f"SELECT {td.to_sql(model)} FROM t ORDER BY k").fetchall()
            assert found == [("yes",), ("no",), ("no",)]


@pytest.mark.parametrize("test", [td.AtMost("x", 1), td.In("x", ["a"]), td.Missing("x")])
def test_an_absent_column_gives_no_answer(test):
    tree, rows = stump(test), {"other": [1]}
    assert select("sqlite", td.to_sql(tree), rows) == [None]
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        select("sqlite", td.to_sql(tree, dialect="sqlite"), rows)
    with pytest.raises(duckdb.BinderException):
        select("duckdb", td.to_sql(tree), rows)
    with pytest.raises(KeyError, match="lacks the columns \\['x'\\]"):
        module(tree)["predict"]({"other": 1})


@pytest.mark.parametrize(
    ("test", "value"),
    [
        (td.AtMost("x", 1), ""),
        (td.In("x", [True]), "true"),
        (td.AtMost("x", dt.date(2024, 1, 1)), "1 March"),
        (td.AtMost("x", dt.date(2024, 1, 1)), 2460000),
        (td.AtMost("x", dt.time(1)), "noon"),
        (td.AtMost("x", dt.timedelta(1)), "P1D"),
    ],
)
def test_a_value_of_the_wrong_type_gives_no_answer(test, value):
    assert select("sqlite", td.to_sql(stump(test), dialect="sqlite"), {"x": [value]}) == [None]
    with pytest.raises(TypeError, match="column 'x' takes"):
        module(stump(test))["predict"]({"x": value})


def test_times_in_their_many_forms():
    edge = dt.datetime(1969, 12, 31, 23, 59, 59, 999_600)
    later, east = edge + dt.timedelta(microseconds=1), dt.timezone(dt.timedelta(hours=5.5))
    tree = stump(td.AtMost("t", edge))
    zoned = [time.replace(tzinfo=dt.UTC).astimezone(east) for time in (edge, later)]
    for times in ([edge, later], zoned, [edge.date(), dt.date(1970, 1, 1)]):
        check(tree, {"t": [*times, None]})
    fine = [np.datetime64(edge, "ns") + np.timedelta64(n, "ns") for n in (999, 1000)]
    check_python(tree, {"t": [*fine, np.datetime64("NaT", "ns")]})
    check_python(tree, {"t": [*map(pd.Timestamp, fine), pd.NaT, pd.NA]})
    assert select("duckdb", td.to_sql(tree, dialect="duckdb"), {"t": fine}) == ["yes", "no"]
    texts = ["1969-12-31 23:59", "1969-12-31T23:59:59.999600999Z", "1969-12-31 23:59:59.9997"]
    assert select("sqlite", td.to_sql(tree, dialect="sqlite"), {"t": texts}) == ["yes", "yes", "no"]
    spans = [pd.Timedelta(-1, "ns"), pd.Timedelta(0), np.timedelta64(-1, "D"), pd.NaT]
    check_python(stump(td.AtMost("d", dt.timedelta(microseconds=-1))), {"d": spans})
    check_python(
        stump(td.AtMost("c", dt.time(12))), {"c": [dt.time(h, tzinfo=east) for h in (1, 13)]}
    )


def test_duckdb_s_own_types():
    noon = td.to_sql(stump(td.AtMost("c", dt.time(12))), dialect="duckdb")
    times = "(VALUES (TIMETZ '01:00:00+05:30'), (TIMETZ '13:00:00+05:30')) t(c)"
    assert DUCKDB.execute(f"SELECT {noon} FROM {times}").fetchall() == [("no",), ("yes",)]
    sizes = [td.Feature("c", "ordered", ["S", "M", "L"])]
    small = td.to_sql(stump(td.AtMost("c", "M"), sizes))
    enum = "(SELECT CAST(unnest(['L', 'M', 'XS']) AS ENUM('XS', 'L', 'M')) AS c)"
    assert DUCKDB.execute(f"SELECT {small} FROM {enum}").fetchall() == [("no",), ("yes",), ("no",)]


def test_thousands_of_levels():
    tree, rows = chain(5000), {"x": [0, 1, 2500, 4999, 5000, None]}
    check_python(tree, rows)
    for engine in ENGINES:
        assert select(engine, td.to_sql(tree), rows) == list(td.predict(tree, rows))


def test_a_deep_tree_that_zigzags():
    node = td.Leaf(0.5)
    for x in range(1, 300):
        below = [node, td.Leaf(float(x))]
        node = (
            td.Node(td.AtMost("x", x), below) if x % 2 else td.Node(td.Above("x", x), below[::-1])
        )
    check(td.Tree(node), {"x": [*range(301), None]})


def test_a_bushy_tree_leaves_sqlite_room_for_a_query_around_it():
    nodes = [td.Leaf(float(x)) for x in range(2**11)]
    for level in range(11):
        pairs = enumerate(zip(nodes[::2], nodes[1::2], strict=True))
        nodes = [td.Node(~td.Above("x", (2 * k + 1 << level) - 0.5), pair) for k, pair in pairs]
    x = list(range(0, 2**11, 13))
    assert select("sqlite", f"(SELECT (SELECT {td.to_sql(td.Tree(nodes[0]))}))", {"x": x}) == x


def test_deep_and_wide_tests():
    deep = td.Above("x", 0)
    for k in range(33):
        deep = td.AtLeast(1, td.In("x", [-k]), td.AtMost("x", k) & ~deep)
    wide = td.Or(*(td.In("x", [k]) for k in range(0, 2200, 2)))
    long = td.Above(td.Sum([(0.1, "x")] * 1100), 110)
    rows = {"x": [*range(-3, 36), None]}
    for test in (deep, wide, long):
        tree = td.Tree(td.Node(test, [td.Leaf(1.0), td.Node(td.Above("x", 9), [td.Leaf(2.0)] * 2)]))
        check_python(tree, rows)
        check_sql(tree, rows, leaf=False)
    check_python(stump(td.Above(td.Sum([(0.1, "x")] * 20_000), 2000)), {"x": [0.9, 1, 1.1]})


def test_a_thousand_trees_add_up_in_order():
    draw = random.Random(0)
    trees = [stump(td.AtMost("x", k % 9), labels=(draw.random(), -0.1)) for k in range(1100)]
    check(td.Ensemble(trees, [draw.random() for _ in trees]), {"x": [*range(10), None]})


def many_classes(count, combine):
    target = td.Classes("y", range(count))
    trees = [stump(td.AtMost("x", k), labels=(k % 7 / 7, k % 5 / 2)) for k in range(count)]
    if combine == "sum":
        return td.Ensemble(trees, None, "sum", target, None, range(count))
    splits = [td.Node(td.AtMost("x", k), [td.Leaf(k // 2), td.Leaf(k)]) for k in range(count)]
    return td.Ensemble([td.Tree(split, None, target) for split in splits], None, combine)


@pytest.mark.parametrize("combine", ["sum", "vote"])
def test_many_classes_with_ties(combine):
    check(many_classes(40, combine), {"x": [*range(41), None]})
    small, large = (len(td.to_sql(many_classes(count, combine))) for count in (20, 80))
    assert large < 5 * small


def test_scores_that_overflow():
    def tree(slope):
        return td.Tree(td.Leaf(0.0, model=td.Linear(td.Formula(0, [(slope, "x")]))))

    model = td.Ensemble(map(tree, (2, 3, -3)), None, "sum", td.Classes("y", "abc"), None, (0, 1, 1))
    with np.errstate(invalid="ignore"):
        check(model, {"x": [1e308, -1e308, 1.0]})


def test_one_leaf_needs_no_columns():
    check(td.Tree(td.Leaf(True)), {"x": [1]})
    assert td.to_sql(td.Tree(td.Leaf("a"))) == "'a'"


def test_the_module_stands_alone(tmp_path):
    forest = td.Ensemble([stump(td.AtMost("t", dt.date(2024, 1, 1)))] * 2)
    source = td.to_python(forest)
    imports = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)]
    assert {getattr(x, "module", x.names[0].name) for x in imports} <= sys.stdlib_module_names
    (tmp_path / "model.py").write_text(source + "print(leaf({'t': None}))", "utf-8")
    done = subprocess.run([sys.executable, "-IS", tmp_path / "model.py"], capture_output=True)
    assert done.stdout.strip() == b"(1, 1)"


def test_python_takes_rows_for_a_model_of_bare_arrays():
    X = np.array([[0.0, 1], [0, 2]])
    predict = module(td.fit(td.cart(), X, ["a", "b"]))["predict"]
    assert [predict(X[0]), predict([0, 2]), predict(pd.Series({"x1": 2}))] == ["a", "b", "b"]
    with pytest.raises(ValueError, match="has 1 values, but the model takes 2"):
        predict([1])
    with pytest.raises(TypeError, match="must map the columns' names"):
        module(stump(td.Missing("x")))["predict"]([1])


@attrs.frozen
class Odd(td.CustomSplit):
    feature: str
    n_branches = 2


@attrs.frozen
class Guess(td.CustomLeaf):
    pass


@pytest.mark.parametrize("export", [td.to_sql, td.to_python])
def test_only_built_in_parts_export(export):
    for tree in (stump(Odd("x")), td.Tree(td.Leaf(0.0, model=Guess()))):
        for model in (tree, td.Ensemble([tree])):
            with pytest.raises(td.TreeDSLError, match="runs your own Python"):
                export(model)
    with pytest.raises(td.TreeDSLError, match="expected a tree or an ensemble"):
        export(td.cart())


GAP = td.Missing("x")


@pytest.mark.parametrize(
    ("model", "asked", "message"),
    [
        (stump(GAP & td.Missing("X")), {}, "cannot tell the column 'X' from 'x'"),
        (stump(GAP, [td.Feature("x"), td.Feature("X")]), {}, "cannot tell the column"),
        (stump(td.Missing("a\0")), {}, "cannot name a column"),
        (stump(td.Missing("")), {}, "cannot name a column"),
        (stump(td.In("x", ["\ud800"])), {}, "not valid Unicode"),
        (stump(GAP, labels=(0, 2**63)), {}, "too large for a whole number"),
        (stump(td.AtMost("x", dt.time(1))), {}, "Pass dialect="),
        (stump(GAP), {"dialect": "oracle"}, "dialect is"),
        (stump(GAP), {"probability": "maybe"}, "one of the classes, 'no', 'yes'"),
        (stump(GAP, labels=(0, 1)), {"probability": True}, "one of the classes"),
        (stump(GAP), {"probability": "no", "leaf": True}, "one value"),
        (stump(GAP), {"leaf": 3}, "True or False"),
        (stump(GAP), {"part": "y"}, "no parts"),
        (td.Tree(td.Leaf(0.5)), {"probability": 0.5}, "no probabilities"),
        (td.Tree(td.Leaf([0, 1])), {}, "give part= one of 'y0', 'y1'"),
        (td.Ensemble([stump(GAP)]), {"leaf": True}, "Take one of its `trees`"),
    ],
)
def test_what_sql_cannot_say_is_refused(model, asked, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.to_sql(model, **asked)


def test_a_model_beyond_the_databases_limits_is_refused():
    with pytest.raises(td.TreeDSLError, match="values at once"):
        td.to_sql(many_classes(2001, "sum"))
    with pytest.raises(td.TreeDSLError, match="successive steps"):
        td.to_sql(stump(td.AtMost(td.Sum([(1, "x")] * 25_000), 0)))
