"""A predictor gets rows in the container, column order and types of X, which is never changed."""

import collections
import copy
import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treedsl as td

N = 60
rng = np.random.default_rng(0)
MATRIX = rng.uniform(0, 100, (N, 3))
WHOLE, REAL = MATRIX[:, 1].astype(int), MATRIX[:, 0]
WORDS = rng.choice(["low", "mid", "high"], N)
DAYS = pd.date_range("2020-03-01", periods=N)
Row = collections.namedtuple("Row", "size count word")


def gappy(values):
    return [None if row % 7 == 3 else value for row, value in enumerate(values.tolist())]


ROWS = list(zip(REAL.tolist(), gappy(WHOLE), gappy(WORDS), strict=True))
PANDAS = pd.DataFrame(
    {
        "real": REAL,
        "single": REAL.astype(np.float32),
        "byte": WHOLE.astype(np.uint8),
        "huge": WHOLE * 2**54,
        "flag": WHOLE > 50,
        "object": pd.Series(gappy(WORDS), dtype=object),
        "object number": pd.Series(gappy(WHOLE), dtype=object),
        "decimal": [Decimal(int(x)) / 10 for x in WHOLE],
        "string": pd.array(gappy(WORDS), "string"),
        "category": pd.Categorical(gappy(WORDS), ["mid", "unused", "low", "high"]),
        "ordered": pd.Categorical(WORDS, ["low", "mid", "high"], ordered=True),
        "coded": pd.Categorical(WHOLE % 4 * 10),
        "cut": pd.cut(REAL, 3),
        "Int16": pd.array(gappy(WHOLE), "Int16"),
        "Float32": pd.array(gappy(REAL), "Float32"),
        "boolean": pd.array(gappy(WHOLE > 30), "boolean"),
        "arrow": pd.array(gappy(WHOLE), "int32[pyarrow]"),
        "day": DAYS.where(WHOLE > 10),
        "zoned": DAYS.tz_localize("Europe/Paris"),
        "wait": DAYS - DAYS[0],
        "empty": np.nan,
    }
).set_axis(range(500, 500 - N, -1))
POLARS = pl.DataFrame(
    {
        "real": gappy(REAL),
        "single": pl.Series(np.where(WHOLE > 10, REAL, np.nan), dtype=pl.Float32),
        "byte": pl.Series(gappy(WHOLE), dtype=pl.UInt8),
        "flag": gappy(WHOLE > 50),
        "string": gappy(WORDS),
        "category": pl.Series(gappy(WORDS), dtype=pl.Categorical),
        "enum": pl.Series(WORDS.tolist(), dtype=pl.Enum(["low", "mid", "high"])),
        "date": DAYS.date.tolist(),
        "zoned": pl.Series(DAYS.to_numpy()).dt.replace_time_zone("Asia/Tokyo"),
        "clock": [dt.time(x % 24) for x in WHOLE],
    }
)
ARROW = pa.table(
    {
        "real": gappy(REAL),
        "byte": pa.array(gappy(WHOLE), pa.uint8()),
        "flag": gappy(WHOLE > 50),
        "string": gappy(WORDS),
        "category": pa.array(gappy(WORDS)).dictionary_encode(),
        "date": DAYS.date.tolist(),
        "zoned": pa.array(DAYS.tz_localize("Asia/Tokyo")),
    }
)
TABLES = {
    **{t: MATRIX.astype(t) for t in ("f8", "f4", "f2", ">f8", "i8", "u1", "O")},
    "booleans": rng.random((N, 9)) < 0.5,
    "text": rng.choice(["a", "bb", "ccc"], (N, 5)),
    "huge": MATRIX.astype(int) * 2**54,
    "fortran": np.asfortranarray(MATRIX),
    "strided": MATRIX[::-1, ::2],
    "read-only": np.broadcast_to(MATRIX, MATRIX.shape),
    "masked": np.ma.masked_less(MATRIX.astype(int), 10),
    "mixed objects": np.array(ROWS, object),
    "records": np.rec.fromarrays([REAL, WHOLE.astype("i2"), WORDS], names="z,a,m"),
    "lists": list(map(list, ROWS)),
    "tuples": tuple(ROWS),
    "named tuples": [Row(*row) for row in ROWS],
    "list of arrays": list(MATRIX.astype(np.float32)),
    "dicts": [Row(*row)._asdict() for row in ROWS],
    "dict": {"z": REAL.astype("f4"), 3: gappy(WHOLE), "a": tuple(gappy(WORDS)), "t": DAYS.values},
    "dict of pandas": {
        "series": PANDAS["Int16"],
        "index": pd.Index(WHOLE),
        "array": PANDAS["Int16"].array,
        "categorical": PANDAS["ordered"].array,
    },
    "dict of polars": POLARS.to_dict(),
    "dict of arrow": {"chunks": ARROW["byte"], "array": pa.array(REAL), "text": ARROW["string"]},
    "pandas": PANDAS,
    "numbered pandas": pd.DataFrame(MATRIX, columns=[10, 2, 1]),
    "polars": POLARS,
    "arrow": ARROW,
    "chunked arrow": pa.concat_tables([ARROW[:20], ARROW[20:]]),
    "record batch": ARROW.to_batches()[0],
}


def types(X):
    """All that a predictor could depend on, but for the values."""
    if isinstance(X, dict):
        return [(name, types(column)) for name, column in X.items()]
    if isinstance(X, pd.DataFrame):
        return type(X.columns), [(name, types(X[name])) for name in X]
    if isinstance(X, pl.DataFrame | pa.Table | pa.RecordBatch):
        return type(X), X.schema
    if isinstance(X, list | tuple):
        return type(X), {(type(row), getattr(row, "dtype", None)) for row in X}
    return type(X), X.type if hasattr(X, "type") else X.dtype


def columns(X):
    """As lists, with None for a gap."""
    if isinstance(X, pl.DataFrame | pa.Table | pa.RecordBatch):
        found = [X[name] for name in X.schema.names] if hasattr(X, "num_rows") else X.get_columns()
    elif isinstance(X, dict | pd.DataFrame):
        found = [X[name] for name in X]
    else:
        rows = X.tolist() if isinstance(X, np.ndarray) else X
        found = zip(*(row.values() if isinstance(row, dict) else row for row in rows), strict=True)
    found = (c.to_pylist() if hasattr(c, "to_pylist") else c for c in found)
    return [[None if pd.isna(value) else value for value in column] for column in found]


def rows_of(X):
    return list(zip(*columns(X), strict=True))


@pytest.mark.parametrize("generator", [td.marginals(), td.neighbours(count=5)], ids=repr)
@pytest.mark.parametrize("name", TABLES)
def test_the_predictor_gets_rows_like_those_of_x(name, generator):
    X, batches = TABLES[name], []
    real, middle = columns(X), sorted(set(columns(X)[0]) - {None})
    middle = middle[len(middle) // 2]

    def predictor(rows):
        batches.append(rows)
        return [value is not None and value >= middle for value in columns(rows)[0]]

    learner = td.cart() >> td.stop(td.max_leaves(2)) >> td.sample(generator, rows=150)
    tree = td.explain(learner, predictor, X)
    asked = [row for batch in batches for row in rows_of(batch)]
    assert all(types(batch) == types(X) for batch in batches)
    assert len(set(asked)) == len(asked) > N
    assert set(rows_of(X)) <= set(asked)
    for given, made in zip(real, zip(*asked, strict=True), strict=True):
        assert set(map(type, made)) == set(map(type, given))
        if not any(isinstance(value, int | float | np.number) for value in given):
            assert set(made) == set(given)
    assert td.fidelity(tree, predictor, X) > 0.9


@pytest.mark.parametrize("name", ["f8", "mixed objects", "lists", "dicts", "dict", "pandas"])
def test_a_predictor_that_changes_its_input_harms_nothing(name):
    X = copy.deepcopy(TABLES[name])
    before = pickle.dumps(rows_of(X))

    def gentle(rows):
        return np.array(columns(rows)[0]) > 40

    def rough(rows):
        answer = gentle(rows)
        if isinstance(rows, pd.DataFrame):
            rows.iloc[:, 0] = 0.0
        elif isinstance(rows, dict):
            rows.pop("z")[:] = 0
        else:
            for row in rows:
                row["size" if isinstance(row, dict) else 0] = 0
        return answer

    learner = td.cart() >> td.stop(td.max_leaves(3)) >> td.sample(td.smearing(), rows=150)
    tree = td.explain(learner, rough, X)
    assert tree == td.explain(learner, gentle, X)
    assert td.fidelity(tree, rough, X) == 1
    assert pickle.dumps(rows_of(X)) == before
