"""An ordinary file gives the same tree as a clean one, or a message that names the cause."""

import datetime as dt
import gzip
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from shell import refuses, succeeds

import treedsl as td

CLEAN = "size,town,y\n1.5,Malmö,no\n2.5,Oslo,no\n,Oslo,yes\n1000.25,Malmö,yes\n3,Bern,yes\n"
TREE_DATA = (
    {"size": [1.5, 2.5, None, 1000.25, 3], "town": ["Malmö", "Oslo", "Oslo", "Malmö", "Bern"]},
    {"y": ["no", "no", "yes", "yes", "yes"]},
)
FIT = "fit t.csv --target y --learner cart"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def write_column(cells):
    write("x,y\n" + "".join(f'"{cell}",{"ab"[i % 2]}\n' for i, cell in enumerate(cells)))


def same_as_python(options, X, y):
    """Runs hold digests of the data, so equal ones were read alike to the last cell."""
    result = succeeds(f"{options} --record")
    assert td.loads(result.out) == td.record(td.cart(), X, y)
    return result.err


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", "\t"), r"--delimiter '\t'"),
        (CLEAN.replace(",", "~"), "--delimiter '~'"),
        (CLEAN.replace(",", " , "), ""),
        (CLEAN.replace(",", ";").replace(".", ","), "--decimal ,"),
        (CLEAN.replace("\n,", "\nNA,"), ""),
        (CLEAN.replace("\n,", "\nn/a,"), ""),
        (",,\n" + CLEAN.replace("no\n", "no\n\n, ,\n"), ""),
        (CLEAN.replace("\n", ",\n"), ""),
        (CLEAN + ",Source: a survey,\n", ""),
        ("A title\n\n" + CLEAN, "--skip 2"),
        (CLEAN.encode("latin-1"), "--encoding latin-1"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_the_same_table_written_another_way(content, options):
    write(content)
    same_as_python(f"{FIT} {options}", *TREE_DATA)


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("A title\n" + CLEAN, ["--skip"]),
        ("A title,,\n" + CLEAN, ["'A title'", "--skip"]),
        (CLEAN.replace(",", ";").replace(".", ","), ["'1,5' in data row 1", "--decimal ','"]),
        (CLEAN.replace("2.5", "unknown"), ["'size'", "'unknown' in data row 2", "--text size"]),
        (CLEAN.replace("Oslo", "OSLO", 1), ["'OSLO' and 'Oslo'", "--text town"]),
        (CLEAN.replace("town", "size"), ["two columns named 'size'"]),
        (CLEAN + "1,2,3,4\n", ["as many cells"]),
        (CLEAN + "1,Oslo,no\n" * 30_000 + "1,Oslo\n", ["30007", "as many cells"]),
        (CLEAN.encode("latin-1"), ["--encoding"]),
        (CLEAN.encode("utf-16"), ["--encoding"]),
        ("size,y\n", ["no rows"]),
        ("size,y\n1,\n", ["empty in every row"]),
        (",\n,\n", ["no rows"]),
        ("y\na\n", ["no column left"]),
        ("", ["is empty"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_file_that_would_be_misread(content, phrases):
    write(content)
    refuses(FIT, *phrases)


@pytest.mark.parametrize(
    "cells",
    [
        ["1,200", "3,400", "950"],
        ["1 200", "3\xa0400", "5'600"],
        ["12 kg", "300 g", "5kg"],
        ["$5", "€6.50", "($7)"],
        ["5%", "10 %"],
        ["\u22125", "\u22126"],
        ["01/02/2024", "03/04/2024"],
        ["1 Feb 2024", "Mar 4, 2024"],
        ["2024-02-30", "2024-02-01"],
        ["1:30 pm", "2:45 am"],
        ["?"] * 20 + ["1", "2", "3", "4"],
    ],
    ids=lambda cells: cells[0],
)
def test_numbers_and_times_do_not_turn_into_text(cells):
    write_column(cells)
    refuses(FIT, f"{cells[0]!r} in data row 1", "--text x")
    assert td.loads(succeeds(f"{FIT} --text x").out).schema.features[0].kind == "category"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1"] * 50_000 + ["2.5"], [1] * 50_000 + [2.5]),
        (["1e3", " -2 ", "inf", "NaN", "0"], [1000, -2, float("inf"), None, 0]),
        (["120", "007", "7"], None),
        (["9007199254740993", "9007199254740992"], None),
        (["NA", "EU", "n/a"], None),
        (["true", "false"], None),
        (["1st", "2nd", "3rd"], None),
        (["2024_01", "2024_02"], None),
        (["#1", "#2", "it's"], None),
        (["", ""], [None, None]),
        (["9:30", "NA", "13:45:10"], [dt.time(9, 30), None, dt.time(13, 45, 10)]),
        (
            ["2024-01-31", "", "2024-02-01T12:00:00+02:00"],
            [dt.datetime(2024, 1, 31), None, dt.datetime(2024, 2, 1, 10)],
        ),
    ],
    ids=lambda cells: str(cells[-1]) if cells else "text",
)
def test_a_column_is_typed_by_all_its_cells(cells, values):
    write_column(cells)
    labels = ["ab"[i % 2] for i in range(len(cells))]
    same_as_python(FIT, {"x": values or cells}, {"y": labels})


def test_a_thousands_point_is_not_a_decimal_mark():
    write("x;y\n2,5;a\n1.200;b\n")
    refuses(f"{FIT} --decimal ,", "'1.200' in data row 2")


def test_identifiers_totals_and_unnamed_columns_are_reported():
    write(",id,y\n" + "".join(f"{i},user{i},{'ab'[i % 2]}\n" for i in range(30)) + ",Total,a\n")
    err = succeeds(FIT).err
    for phrase in ("likely an identifier", "--drop id", "says 'Total'", "no name: number 1"):
        assert phrase in err


def test_prediction_reads_columns_as_the_model_declares():
    write('(tree (if (in "code" "007" "Oslo" "Malmö") (leaf "in") (leaf "out")))', "m.sexp")
    write("code,unused\n007,1 kg\n7,2\n Oslo ,3\nBern,4\n,5\n")
    assert succeeds("predict m.sexp t.csv").out.split() == ["y", "in", "out", "in", "out", "out"]
    for near in ("OSLO", "Malmo\u0308"):
        write(f"code\n{near}\n")
        refuses("predict m.sexp t.csv", near, "the model knows", "--text code")
        assert succeeds("predict m.sexp t.csv --text code").out == "y\nout\n"
    write("code,y\n007,IN\n")
    refuses("score m.sexp t.csv", "'IN'", "'in'")
    write("code\n007\n")
    refuses("score m.sexp t.csv", "no column 'y'")


@pytest.mark.parametrize(
    "values",
    [
        [True, False, None],
        [0.1, 0.2, None],
        [Decimal("1.5"), Decimal("2.5"), None],
        ["a", "b", None],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2), None],
        pd.to_datetime(["2024-01-01 10:00+02:00", "2024-01-01 11:00+02:00", None]),
        [dt.time(1, 2), dt.time(3, 4), None],
        pd.Series([1, 2, None], dtype="UInt8"),
        pd.Series([0.1, 0.2, None], dtype="float32"),
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_parquet_keeps_its_types_and_csv_can_stand_in_for_it(values):
    frame = pd.DataFrame({"x": values, "y": [True, False, False]})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    succeeds("fit t.parquet --target y --learner cart --record -o r.sexp")
    assert td.load("r.sexp").model == td.fit(td.cart(), frame[["x"]], frame["y"])
    succeeds("verify r.sexp t.parquet")
    for name in ("t.parquet", "t.csv"):
        assert succeeds(f"predict r.sexp {name}").out.split() == ["y", "true", "false", "false"]


def test_parquet_that_cannot_be_used():
    pd.DataFrame({"x": [[1], [2]], "z": ["1", "2"], "y": ["a", "b"]}).to_parquet("t.parquet")
    line = "fit t.parquet --target y --learner cart"
    refuses(line, "--drop x")
    refuses(f"{line} --skip 1", "Parquet")
    refuses(f"{line} --drop x", "'z' is mostly numbers", "--text z")
    succeeds(f"{line} --drop x --text z")
    write(CLEAN, "t.parquet")
    refuses(line, "t.parquet cannot be read")


@pytest.mark.parametrize("name", ["t*.csv", "t[1].csv", "t?.csv", "it's.csv", "a=1/t.csv", "~/t"])
def test_a_path_names_one_local_file(name):
    write(CLEAN.replace("no", "other"), "t1.csv")
    refuses(f'fit "{name}" --target y', "No such file")
    Path(name).parent.mkdir(exist_ok=True)
    write(CLEAN, name)
    same_as_python(f'fit "{name}" --target y --learner cart', *TREE_DATA)


def test_a_url_is_only_a_path():
    write(CLEAN)
    refuses(f"fit file://{Path('t.csv').absolute()} --target y", "No such file")


def test_gzip():
    write(gzip.compress(CLEAN.encode()), "t.csv.gz")
    same_as_python("fit t.csv.gz --target y --learner cart", *TREE_DATA)


def test_awkward_names_stay_as_they_are():
    write("""A,a,"b""; DROP TABLE cells;--",rowid,y\n1,2,3,40,p\n2,1,0,30,q\n""")
    X = {"A": [1, 2], "a": [2, 1], 'b"; DROP TABLE cells;--': [3, 0], "rowid": [40, 30]}
    same_as_python(FIT, X, {"y": ["p", "q"]})
    pd.DataFrame({"rowid": [700, 800], "x": ["a", "b"], "y": ["p", "q"]}).to_parquet("t.parquet")
    X = {"rowid": [700, 800], "x": ["a", "b"]}
    same_as_python("fit t.parquet --target y --learner cart", X, {"y": ["p", "q"]})


def test_a_wide_file_is_read_like_a_narrow_one():
    X = {f"x{j}": [j, None, 2.5] for j in range(300)} | {"town": ["Oslo", "Bern", None]}
    text = pd.DataFrame(X | {"y": list("aba")}).to_csv(index=False)
    write(text + "," * 301 + "\n")
    assert "empty rows" in same_as_python(FIT, X, {"y": list("aba")})
    write(text.replace("299.0", "299kg"))
    refuses(FIT, "'x299'", "'299kg' in data row 1")
