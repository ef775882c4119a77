"""The commands give what the library gives, and mistakes get one message."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shell import refuses, run, succeeds

import treedsl as td

ROOT = Path(__file__).parents[1]
FIT = "fit penguins.csv --target species"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "data" / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tree(folder, penguins):
    tree = td.fit(td.cart() >> td.stop(td.max_depth(3)), *penguins)
    td.dump(tree, "tree.sexp")
    return tree


def test_the_default_is_pruned_and_scored_by_cross_validation(penguins):
    _, out, err = succeeds(f"{FIT} --seed 3")
    learner = td.tune(td.cart())
    assert td.loads(out) == td.fit(learner, *penguins, seed=3)
    assert "Classifying, since 'species' holds 3 labels" in err
    assert f"accuracy: {td.cross_validate(learner, *penguins, seed=3).mean:.3f}" in err


@pytest.mark.parametrize(
    ("target", "why", "classes"),
    [
        ("year", "Classifying, since 'year' holds only 3", (2007, 2008, 2009)),
        ("body_mass_g", "Regressing, since 'body_mass_g' holds too many", None),
        ("bill_depth_mm", "Regressing, since 'bill_depth_mm' holds fractions", None),
    ],
)
def test_the_task_follows_the_target(target, why, classes):
    err = succeeds(f"fit penguins.csv --target {target} -o t.sexp").err
    model, frame = td.load("t.sexp"), pd.read_csv("penguins.csv").dropna(subset=target)
    assert why in err
    assert (model.target.name, repr(model.classes)) == (target, repr(classes))
    assert (f"Left out the rows with no {target!r}: 2" in err) == (classes is None)
    assert float(succeeds("score t.sexp penguins.csv").out) == td.score(model, frame, frame[target])


@pytest.mark.parametrize(
    ("text", "learner"),
    [
        ("cart", td.cart()),
        ("(random-forest 3)", td.random_forest(3)),
        ("cart (stop (max-depth 1)) ; a stump", td.cart() >> td.stop(td.max_depth(1))),
        (td.dumps(td.cart()), td.cart()),
    ],
)
def test_a_learner_as_text_or_in_a_file(text, learner, penguins):
    Path("learner.sexp").write_text(text)
    for given in (f"'{text}'", "learner.sexp"):
        assert td.loads(succeeds(f"{FIT} --learner {given}").out) == td.fit(learner, *penguins)


def test_a_learner_is_never_python():
    refuses(f"""{FIT} --learner "open('made', 'w')" """, "--learner", "(random-forest 50)")
    assert not Path("made").exists()


def test_predict_and_score(tree, penguins):
    X, y = penguins
    succeeds("predict tree.sexp penguins.csv --proba -o out.csv")
    frame = pd.read_csv("out.csv", engine="pyarrow")
    assert list(frame) == ["species", "P(Adelie)", "P(Chinstrap)", "P(Gentoo)"]
    assert frame.pop("species").tolist() == td.predict(tree, X).tolist()
    assert np.array_equal(frame, td.predict_proba(tree, X))
    weighted = succeeds("score tree.sexp penguins.csv --weights year").out
    assert float(weighted) == td.score(tree, X, y, X["year"]) != td.score(tree, X, y)


def test_a_lone_leaf_and_a_vector(penguins):
    Path("leaf.sexp").write_text('(tree (leaf "a"))')
    assert succeeds("predict leaf.sexp penguins.csv").out.split() == ["y"] + ["a"] * 344
    X = penguins[0].dropna()
    X.to_csv("full.csv", index=False)
    Y = X[["body_mass_g", "year"]]
    model = td.fit(td.cart(by=td.variance()), X[["island"]], Y)
    td.dump(model, "vector.sexp")
    frame = pd.read_csv(io.StringIO(succeeds("predict vector.sexp full.csv").out))
    assert list(frame) == list(Y)
    assert np.allclose(frame, td.predict(model, X))
    assert float(succeeds("score vector.sexp full.csv").out) == td.score(model, X, Y)


def test_labels_do_not_become_formulas():
    labels = ["=1+1", "+a", "-a", "@a", "-1", 'a,"b"', "a;=1", "\t=1"]
    td.dump(td.fit(td.cart(), {"x": range(8)}, {"=y": labels}), "t.sexp")
    Path("new.csv").write_text("x\n" + "\n".join("01234567"))
    out = succeeds("predict t.sexp new.csv --proba").out
    rows = list(csv.reader(io.StringIO(out)))
    guarded = ["'=y", "'=1+1", "'+a", "'-a", "'@a", "-1", 'a,"b"', "a;=1", "'\t=1"]
    assert [row[0] for row in rows] == guarded
    assert all(name.startswith("P(") for name in rows[0][1:])
    assert '"a;=1"' in out


def test_show(tree):
    views = {"text": td.dumps, "rules": td.rules, "sql": td.to_sql, "python": td.to_python}
    for form, view in (views | {"dot": td.to_dot}).items():
        assert succeeds(f"show tree.sexp --as {form}").out.strip() == str(view(tree)).strip()
    assert succeeds("show tree.sexp -o tree.png --max-depth 1").out == ""
    assert Path("tree.png").read_bytes().startswith(b"\x89PNG")


def test_an_ensemble_in_a_run(penguins):
    succeeds(f"{FIT} --learner '(random-forest 3)' --seed 2 --record -o run.sexp")
    forest = td.fit(td.random_forest(3), *penguins, seed=2)
    assert td.loads(succeeds("show run.sexp").out) == forest
    assert float(succeeds("score run.sexp penguins.csv").out) == td.score(forest, *penguins)
    labels = succeeds("predict run.sexp penguins.csv").out.split()[1:]
    assert labels == td.predict(forest, penguins[0]).tolist()
    assert td.loads(succeeds(f"{FIT} --learner run.sexp --seed 2").out) == forest
    assert "CASE" in succeeds("show run.sexp --as sql").out
    succeeds("verify run.sexp penguins.csv")
    for option in ("--as rules", "--as dot", "-o forest.png"):
        refuses(f"show run.sexp {option}", "ensemble")


def test_diff(tree):
    Path("edited.sexp").write_text(td.dumps(tree).replace("206.5", "200"))
    assert run("diff tree.sexp tree.sexp") == (0, "", "")
    assert run("diff tree.sexp edited.sexp") == (
        1,
        f"{td.diff(tree, td.load('edited.sexp'))}\n",
        "",
    )


@pytest.mark.parametrize(
    "options",
    [
        "--target species --weights year --drop island --drop sex",
        "--target sex --weights year --drop body_mass_g",
        "--target species --drop year",
        "--target year --text year --text flipper_length_mm --drop island",
        "--target year",
    ],
)
def test_a_run_verifies_from_the_same_file(options):
    succeeds(f"fit penguins.csv {options} --learner 'cart (stop (max-depth 2))' --record -o r.sexp")
    assert "The data is the same" in succeeds("verify r.sexp penguins.csv").out
    text = Path("penguins.csv").read_text()
    Path("edited.csv").write_text(text.replace("39.1", "39.2", 1))
    status, out, _ = run("verify r.sexp edited.csv")
    assert status == 1
    assert "the values in 'bill_length_mm' have changed" in out
    Path("edited.csv").write_text(text.replace("2007", "2008", 1))
    assert run("verify r.sexp edited.csv").status == (0 if "--drop year" in options else 1)


def test_fit_says_how_to_verify_and_python_agrees(penguins):
    pd.read_csv("penguins.csv").to_csv("a b.csv", sep=";", decimal=",", index=False)
    err = succeeds(
        "fit 'a b.csv' --target species --learner cart --decimal , --record -o r.sexp"
    ).err
    succeeds(err.partition("To check it: treedsl ")[2])
    assert td.verify(td.load("r.sexp"), *penguins)


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("fit absent.csv --target a", "absent.csv: No such file"),
        ("fit . --target a", "folder"),
        ("fit penguins.csv --target specie", "Did you mean 'species'?"),
        ("fit penguins.csv", "--target"),
        ("fit penguins.csv --target bill_depth_mm --learner cart", "'(cart :by variance)'"),
        (f"{FIT} --drop colour", "'colour'"),
        (f"{FIT} --drop species", "is the target"),
        (f"{FIT} --weights island", "'Torgersen' in data row 1"),
        (f"{FIT} --weights body_mass_g", "missing"),
        (f"{FIT} --learner crat", "cart"),
        (f"{FIT} --learner id3", "(id3 :numbers true); or leave them out with --drop"),
        (f"{FIT} --learner '(stop (max-depth 2))'", "as in --learner 'cart ...'."),
        (f"{FIT} --learner '(cart :by variance)'", "as in --learner cart"),
        (f"{FIT} --learner ''", "empty"),
        (f"{FIT} --learner absent.sexp", "No such file"),
        (f"{FIT} --learner tree.sexp", "fitted model"),
        (f"{FIT} --decimal x", "--decimal"),
        (f"{FIT} --encoding klingon", "--encoding"),
        (f"{FIT} -o absent/tree.sexp", "folder that exists"),
        (f"{FIT} -o tree.png", "treedsl show"),
        (f"{FIT} -o ./penguins.csv", "overwrite"),
        ("predict tree.sexp penguins.csv -o link.csv", "overwrite"),
        ("show tree.sexp -o tree.sexp", "overwrite"),
        ("predict penguins.csv tree.sexp", "is a table"),
        ("show tree.sexp --as sql -o tree.png", "just one"),
        ("show tree.sexp --max-depth 2", "--as dot"),
        ("verify tree.sexp penguins.csv", "--record"),
    ],
)
def test_a_mistake_is_one_message_and_changes_nothing(line, phrase, tree):
    os.link("penguins.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refuses(line, phrase)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    status, _, err = run("--help")
    assert status == 2
    assert "pip install 'treedsl[cli]'" in err


def test_a_closed_pipe_is_quiet(tree):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "treedsl", "show", "tree.sexp"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_fitting_does_not_import_pandas():
    command = [sys.executable, "-X", "importtime", "-m", "treedsl", *FIT.split(), "--learner=cart"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert re.search(r"\| +duckdb$", imports, re.MULTILINE)
    assert not re.search(r"\| +(pandas|pyarrow)$", imports, re.MULTILINE)


def test_the_sessions_in_the_manual():
    """What a command prints, messages first, must match the page; `...` stands for any text."""
    shutil.copytree(ROOT / "examples" / "data", "examples/data")
    page = (ROOT / "docs" / "cli.md").read_text("utf-8")
    blocks = "".join(re.findall(r"^```console\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    sessions = blocks.split("$ treedsl ")
    assert sessions[0] == ""
    assert len(sessions) > 10
    for session in sessions[1:]:
        line, _, shown = session.partition("\n")
        _, out, err = run(line)
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, err + out, re.DOTALL), f"{line}\n{err}{out[:600]}"
