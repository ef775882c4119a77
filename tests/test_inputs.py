"""Every container and kind of column gives the same tree, and bad input gives a clear error."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from naive import fit, splits

import treedsl as td

CART, REGRESS = td.cart(), td.cart(by=td.variance())


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    packed = np.zeros(array.shape, [("pad", "u1"), ("value", "f8")])
    packed["value"] = array
    return packed["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float16": lambda X: X.astype(np.float16),
    "float32": lambda X: X.astype(np.float32),
    "longdouble": lambda X: X.astype(np.longdouble),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "object": lambda X: X.astype(object),
    "masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "arrays": list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bare_arrays(layout):
    X = np.random.default_rng(0).integers(0, 50, (200, 12)).astype(float)
    y = X[:, 2] + X[:, 10] > 50
    tree = fit(CART, LAYOUTS[layout](X), y)
    assert tree == td.fit(CART, X, y)
    assert tree.features == tuple(f"x{j}" for j in range(12))
    assert (td.predict(tree, LAYOUTS[layout](X)) == y).all()


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:100], table[100:]])


FRAMES = {
    "lists": dict,
    "records": lambda columns: pa.table(columns).to_pylist(),
    "sparse records": lambda columns: [
        {name: value for name, value in row.items() if value is not None}
        for row in pa.table(columns).to_pylist()
    ],
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
    "pandas index": lambda columns: pd.DataFrame(columns, index=[7] * 344),
    "pandas object": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow chunks": chunked,
    "arrow batch": pa.record_batch,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(penguins, kind):
    X, y = penguins
    frame = FRAMES[kind](pa.table(X).to_pydict())
    tree = fit(CART, frame, y)
    assert tree == td.fit(CART, X, y)
    assert (td.predict_proba(tree, frame) == td.predict_proba(tree, X)).all()


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_an_arrow_frame_keeps_the_order_and_type_of_levels(make):
    size = pd.Categorical(["S", "L", "M", "S"], ["S", "M", "L"], ordered=True)
    X, y = pd.DataFrame({"size": size, "code": pd.Categorical([3, 1, 2, 3])}), list("abca")
    assert td.fit(CART, make(X), y) == td.fit(CART, X, y)


def pandas(dtype):
    return lambda values: pd.Series(values, dtype=dtype)


def polars(dtype=None):
    return lambda values: pl.Series(values, dtype=dtype)


def arrow(dtype=None):
    return lambda values: pa.array(values, dtype)


def arrow_backed(make=pa.array):
    return lambda values: pd.Series(pd.arrays.ArrowExtensionArray(make(values)))


def masked(values):
    filler = next(value for value in values if value is not None)
    return np.ma.array([filler if v is None else v for v in values], mask=pd.isna(values))


def dictionary(values):
    return pa.array(values).dictionary_encode()


def split_dictionary(values):
    """Each chunk has its own dictionary, and missing is an entry in it."""
    chunks = values[:3], values[3:]
    return pa.chunked_array([pa.array(c).dictionary_encode(null_encoding="encode") for c in chunks])


def zoned(values):
    return [v and v.replace(tzinfo=dt.UTC).astimezone(ZoneInfo("Asia/Kathmandu")) for v in values]


VALUES = {
    "whole": [3, -1, None, 10, 7],
    "fraction": [0.5, -1.25, None, 1e10, 7.0],
    "boolean": [True, False, None, True, False],
    "text": ["b", "", None, "é", "nan"],
    "date": [dt.date(2020, 1, 1), dt.date(1960, 5, 5), None, dt.date(2020, 1, 2)],
    "time": [dt.datetime(2020, 1, 1, 0, 0, 0, us) for us in (0, 1, 500)] + [None],
    "clock": [dt.time(9, 30), dt.time(0), None, dt.time(23, 59, 59, 999)],
    "duration": [dt.timedelta(hours=1), dt.timedelta(days=-2), None, dt.timedelta(0, 0, 5)],
}
ANY_KIND = {
    "tuple": tuple,
    "objects": lambda values: np.array(values, object),
    "masked": masked,
    "pandas": pd.Series,
    "pandas object": pandas(object),
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas arrow": arrow_backed(),
    "polars": polars(),
    "arrow": arrow(),
    "arrow chunks": lambda values: pa.chunked_array([values[:3], values[3:]]),
}
ONE_KIND = {
    "whole": {
        "Int8": pandas("Int8"),
        "Float32": pandas("Float32"),
        "sparse": pandas(pd.SparseDtype(float)),
        "polars Int8": polars(pl.Int8),
        "polars Int128": polars(pl.Int128),
        "decimal": lambda values: [v and Decimal(v) for v in values],
        "arrow decimal": arrow(pa.decimal128(5, 2)),
        "pandas decimal": arrow_backed(arrow(pa.decimal128(5, 2))),
        "polars decimal": lambda values: pl.Series(values).cast(pl.Decimal(5, 2)),
    },
    "boolean": {"boolean": pandas("boolean"), "category": pandas("category")},
    "text": {
        "string": pandas("string[python]"),
        "string[pyarrow]": pandas("string[pyarrow]"),
        "category": pandas("category"),
        "unused levels": pandas(pd.CategoricalDtype(["é", "z", "nan", "b", ""])),
        "StringDType": lambda values: np.array(values, np.dtypes.StringDType(na_object=None)),
        "polars categorical": polars(pl.Categorical),
        "large_string": arrow(pa.large_string()),
        "string_view": arrow(pa.string_view()),
        "dictionary": dictionary,
        "split dictionary": split_dictionary,
        "pandas dictionary": arrow_backed(dictionary),
    },
    "date": {
        "days": lambda values: np.array(values, "M8[D]"),
        "category": pandas("category"),
        "dictionary": dictionary,
        "scalars": lambda values: list(np.array(values, "M8[D]")),
        "date64": arrow(pa.date64()),
        "seconds": pandas("datetime64[s]"),
    },
    "time": {
        "nanoseconds": lambda values: np.array(values, "M8[ns]"),
        "masked nanoseconds": lambda values: masked(values).astype("M8[ns]"),
        "timestamps": lambda values: list(pd.Series(values)),
        "zoned": zoned,
        "pandas zoned": lambda values: pd.Series(zoned(values)),
        "polars zoned": lambda values: pl.Series(zoned(values)),
        "arrow zoned": lambda values: pa.array(zoned(values)),
        "pandas arrow zoned": lambda values: arrow_backed()(zoned(values)),
    },
    "duration": {"nanoseconds": lambda values: np.array(values, "m8[ns]")},
}


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        pytest.param(kind, make, id=f"{kind}-{name}")
        for kind in VALUES
        for name, make in (ANY_KIND | ONE_KIND.get(kind, {})).items()
    ],
)
def test_columns(kind, make):
    values = VALUES[kind]
    y = [values.index(value) for value in values]
    for learner in (CART, td.id3(numbers=True)):
        tree = fit(learner, {"x": make(values)}, y)
        assert tree == td.fit(learner, {"x": values}, y)
        assert td.predict(tree, {"x": make(values)}).tolist() == y
        assert [td.predict(tree, {"x": value}) for value in values] == y


@pytest.mark.parametrize("kind", VALUES)
def test_long_columns_of_objects(kind):
    values = VALUES[kind] * 600
    y = [values.index(value) for value in values]
    assert td.fit(CART, {"x": np.array(values, object)}, y) == td.fit(CART, {"x": values}, y)


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
def test_a_column_that_is_all_missing_at_prediction(kind, make):
    values = VALUES[kind]
    tree = td.fit(CART, {"x": values}, [value is None for value in values])
    assert td.predict(tree, {"x": make([None, None])}).tolist() == [True, True]


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, dictionary, arrow_backed()])
@pytest.mark.parametrize("kind", VALUES)
def test_a_typed_column_without_values(kind, make):
    values = VALUES[kind]
    tree, gap = td.fit(CART, {"x": values}, [v is None for v in values]), values.index(None)
    column = make(values)[gap : gap + 1]
    assert td.predict(tree, {"x": column}).tolist() == [True]
    assert td.predict(tree, {"x": column[:0]}).tolist() == []
    assert fit(CART, {"x": column}, [0]).n_leaves == 1


SIZES = ["small", "medium", "large", "huge"]


def ordered_dictionary(values, levels=SIZES):
    return pa.array(pd.Categorical(values, levels, ordered=True))


@pytest.mark.parametrize(
    "make",
    [
        pandas(pd.CategoricalDtype(SIZES, ordered=True)),
        polars(pl.Enum(SIZES)),
        ordered_dictionary,
        arrow_backed(ordered_dictionary),
    ],
    ids=["pandas", "polars", "arrow", "pandas arrow"],
)
def test_ordered_categoricals_split_by_their_order(make):
    tree = fit(CART, {"x": make(["huge", "small", "large", "medium", None])}, [1, 0, 1, 0, 1])
    assert tree.schema.features == (td.Feature("x", "ordered", SIZES),)
    assert tree.root.split == td.AtMost("x", "medium")
    assert td.predict(tree, {"x": [*SIZES, None]}).tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("make", [pandas("category"), dictionary, arrow_backed(dictionary)])
@pytest.mark.parametrize("values", [[1, 2, 3, None], [0.5, 2.0, 1e20, None]])
def test_categoricals_of_numbers_are_categories(make, values):
    tree = fit(CART, {"x": make(values)}, [0, 1, 0, 0])
    assert tree.root.split == td.In("x", [2])
    assert td.predict(tree, {"x": values}).tolist() == [0, 1, 0, 0]


def test_intervals_from_cut():
    X = {"x": pd.cut([1, 5, 20, 200], [0, 2, 10, 100, 1000])}
    tree = fit(CART, X, [0, 0, 1, 1])
    assert (tree.n_leaves, td.predict(tree, X).tolist()) == (2, [0, 0, 1, 1])


@pytest.mark.parametrize("make", [list, pd.Series, pandas(object), pl.Series, pa.array])
def test_the_hour_that_repeats_when_clocks_go_back(make):
    zone = ZoneInfo("America/New_York")
    X = {"x": make([dt.datetime(2020, 11, 1, 1, 30, tzinfo=zone, fold=fold) for fold in (0, 1)])}
    assert fit(CART, X, [0, 1]).root.split.threshold == dt.datetime(2020, 11, 1, 6, tzinfo=dt.UTC)


@pytest.mark.parametrize("make", [pa.array, pl.Series])
def test_times_of_day_that_microseconds_would_merge(make):
    X = {"x": make(pa.array([1, 2], pa.time64("ns")))}
    with pytest.raises(td.TreeDSLError, match="'x'.*microseconds"):
        td.fit(CART, X, [0, 1])
    tree = td.fit(CART, {"x": [dt.time(0), dt.time(1)]}, [0, 1])
    assert td.predict(tree, X).tolist() == [0, 0]


def test_thresholds_on_dates_are_dates():
    tree = fit(CART, {"x": [dt.date(2024, 3, 1), dt.date(2024, 3, 5)]}, [0, 1])
    assert tree.root.split.threshold == dt.datetime(2024, 3, 3, tzinfo=dt.UTC)
    assert "2024-03-03" in td.dumps(tree)


@pytest.mark.parametrize("make", [np.asarray, pd.Series, pl.Series, pa.array, arrow_backed()])
def test_times_that_microseconds_would_merge(make):
    with pytest.raises(td.TreeDSLError, match="'x'.*microseconds"):
        td.fit(CART, {"x": make(np.array([1, 2], "M8[ns]"))}, [0, 1])


@pytest.mark.parametrize(
    "make", [tuple, np.array, pd.Series, pandas("category"), pd.array, pl.Series, pa.array]
)
@pytest.mark.parametrize("y", [["b", "a", "b"], [7, 3, 7], [True, False, True]])
def test_labels(make, y):
    X = [[0], [1], [2]]
    tree = fit(CART, X, make(y), weights=make([1, 2, 3]))
    assert tree == td.fit(CART, X, y, weights=[1, 2, 3])
    assert td.score(tree, X, make(y)) == 1


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_named_targets(make):
    X, y = [[0], [1]], {"width": [1.0, 2.0], "height": [5.0, 9.0]}
    tree = fit(REGRESS, X, make(y))
    assert tree.target == td.Numbers(["width", "height"])
    assert td.predict(tree, X).tolist() == [[1, 5], [2, 9]]
    assert td.score(tree, X, make(dict(reversed(y.items())))) == 1
    assert fit(CART, X, make({"kind": ["a", "b"]})).target == td.Classes("kind", ["a", "b"])


def test_predictions_have_the_shape_of_the_target():
    X = {"x": [0, 1]}
    for y in (np.array([1.5, 2]), np.array([[1.5], [2]]), np.array([[1.5, 0], [2, 1]])):
        tree = fit(REGRESS, X, y)
        assert np.array_equal(td.predict(tree, X), y)
        assert np.array_equal(td.predict(tree, {"x": 1}), y[1])
        assert td.predict(tree, {"x": []}).shape == y[:0].shape


def test_one_record(penguins):
    X, y = penguins
    tree = td.fit(CART >> td.stop(td.max_depth(3)), X, y)
    records = X.to_dict("records")
    assert [td.predict(tree, record) for record in records] == td.predict(tree, X).tolist()
    assert np.array_equal(td.predict_proba(tree, records[3]), td.predict_proba(tree, X)[3])
    assert td.score(tree, records[0], y[0]) == 1


def test_only_the_columns_used_are_needed():
    tree = td.fit(CART, {"a": [0, 1], "b": [0, 1]}, [0, 1])
    assert td.predict(tree, {"a": [1], "b": ["now text"], "c": [object()]}).tolist() == [1]
    assert td.predict(tree, {"a": 0}) == 0


def test_rows_of_mixed_kinds():
    rows = [[1.5, "a", True], [2.5, "b", False], [None, "a", False]]
    tree = fit(CART, rows, [0, 1, 2])
    assert [feature.kind for feature in tree.schema.features] == ["number", "category", "boolean"]
    assert td.predict(tree, np.array(rows, object)).tolist() == [0, 1, 2]


def test_ties_between_bare_columns_go_by_position():
    X = np.zeros((2, 12))
    X[1, [2, 10]] = 1
    assert splits(fit(CART, X, [0, 1]))[0].feature == "x2"


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([0, 1], "flat"),
        (np.arange(2), "flat"),
        (pd.Series([0, 1]), "flat.*to_dict.*to_frame"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((2, 0)), "no columns"),
        ({}, "no columns"),
        (None, "must be a 2-D array"),
        ("penguins.csv", "must be a 2-D array"),
        ([[0], 1], "ragged"),
        ([{0, 1}, {2, 3}], "no order"),
        ({"a": 1}, "single record"),
        ({"a": [0, 1], "b": [0]}, "differ in length"),
        ({"a": [0, 1], "b": 0}, "mixes columns"),
        ({"a": {0, 1}}, "'a'.*sequence"),
        ({"a": [0, "1"]}, "'a'.*different types"),
        ({"a": [2, True]}, "'a'.*different types"),
        ({"a": [1j, 2j]}, "'a'.*complex"),
        ({"a": [b"x", b"y"]}, "'a'.*bytes"),
        ({"a": [[0], [1]]}, "'a'.*list"),
        ({"a": [10**400, 0]}, "'a'.*too large"),
        ({"a": np.array(["12000-01-01", "2000-01-01"], "M8[D]")}, "'a'.*years"),
        ({"a": np.array([0, 2**61], "M8[s]")}, "'a'.*years"),
        ({"a": np.array([1, 2], "m8[M]")}, "'a'.*months"),
        (pl.DataFrame({"a": [[0], [1]]}), "'a'.*list"),
        (pd.DataFrame({"a": pd.period_range("2020", periods=2, freq="M")}), "'a'.*Period"),
        (pl.LazyFrame({"a": [0, 1]}), "lazy"),
        (pa.table([[0, 1], [0, 1]], names=["a", "a"]), "two columns named 'a'"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_tables(X, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        td.fit(CART, X, [0, 1])


@pytest.mark.parametrize(
    ("learner", "y", "cause"),
    [
        (CART, None, "each row"),
        (CART, "ab", "each row"),
        (CART, [0.5, 1], "variance.*text or a categorical"),
        (CART, [np.inf, 1], "not a whole number"),
        (CART, [2**53 + 1, 2.0], "mixed with floats"),
        (CART, [[0, 1], [1, 0]], "2 columns"),
        (CART, [dt.date.min, dt.date(2020, 1, 1)], "classes must be"),
        (REGRESS, ["a", "b"], "expected numbers.*gini"),
        (REGRESS, [0, np.inf], "row 1 is infinite"),
        (REGRESS, [None, 0], "row 0 is missing"),
        (REGRESS, [[0, 1], [1]], "ragged"),
        (REGRESS, [2**53, 2**53 + 1], "float64"),
    ],
)
def test_bad_targets(learner, y, cause):
    with pytest.raises(td.TreeDSLError, match=cause):
        td.fit(learner, [[0], [1]], y)


@pytest.mark.parametrize(("n_rows", "most"), [(30, 20), (200, 50), (1000, 100)])
def test_many_whole_numbers_are_not_labels_unless_declared(n_rows, most):
    X, y = np.zeros((n_rows, 1)), np.arange(n_rows) % (most + 1)
    assert len(td.fit(CART, X, y % most).classes) == most
    with pytest.raises(td.TreeDSLError, match="variance.*text or a categorical"):
        td.fit(CART, X, y)
    for declared in (pd.Categorical(y), y.astype(str), dictionary(y)):
        assert len(td.fit(CART, X, declared).classes) == most + 1


@pytest.mark.parametrize(
    ("trained", "X", "cause"),
    [
        ({"age": [0, 1]}, {"Age": [0]}, "lacks.*'age'.*Did you mean 'Age'"),
        ({"age": [0, 1]}, np.zeros((1, 1)), "no column names.*dict\\(zip"),
        ({"age": [0, 1]}, {"age": ["0"]}, "'age'.*expects numbers.*holds text"),
        ({"age": ["0", "1"]}, {"age": [0]}, "'age'.*expects text.*holds numbers"),
        ({"age": [0, 1]}, {"age": [dt.date.min]}, "'age'.*holds dates"),
        ([[0], [1]], [[0, 1]], "2 columns.*fitted on 1"),
        ([[0], [1]], [0], "flat"),
        ([[0], [1]], {"age": [0]}, "bare array"),
    ],
)
def test_bad_tables_at_prediction(trained, X, cause):
    tree = td.fit(CART, trained, [0, 1])
    with pytest.raises(td.TreeDSLError, match=cause):
        td.predict(tree, X)
