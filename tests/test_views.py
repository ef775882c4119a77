"""Plots, DOT, HTML and printing."""

import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape

import matplotlib
import numpy as np
import pytest
from generators import AWKWARD, chain, trees
from hypothesis import given, settings
from matplotlib import pyplot
from test_plain_python import FOLDER, Bands, Ramp, StartsWith

import treedsl as td

matplotlib.use("agg")

MARKUP = ["<script>document.title=1</script>", "&amp;", "\\N", "a\\", "$\\frac$", "</details>"]
NAMES = [*MARKUP, *AWKWARD[:6]]
SAVED = [
    path for path in sorted(FOLDER.glob("*.sexp")) if "\n(tree" in "\n" + path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def awkward_tree():
    """Each name is that of a column, a level and a label."""
    node = td.Leaf("last")
    for name in NAMES:
        node = td.Node(td.In(name, [name]), [td.Leaf(name), node])
    return td.Tree(node)


def wide_tree(count):
    case = td.Case("c", [[f"v{i}"] for i in range(count)], 0)
    return td.Tree(td.Node(case, [td.Leaf(f"k{i % 12}") for i in range(count)]))


def squeezed(texts):
    return "".join("".join(texts).split())


def written(ax):
    return [text.get_text() for text in ax.texts]


@pytest.fixture(scope="module")
def thirty_leaves():
    rng = np.random.default_rng(0)
    names = ["a", "W" * 70, "the depth of the bill, as measured on arrival at the field station"]
    X = dict(zip(names, rng.normal(size=(3, 300)), strict=True))
    X["c"] = rng.choice([f"a rather long level, number {i}" for i in range(9)], 300)
    y = rng.choice(["a label of some length", "b", "c"], 300)
    return td.fit(td.cart() >> td.order(td.best_first()) >> td.stop(td.max_leaves(30)), X, y)


@pytest.mark.parametrize("inches", [None, (16, 9)])
def test_nothing_in_a_plot_overlaps(thirty_leaves, inches):
    ax = td.plot(thirty_leaves, ax=inches and pyplot.subplots(figsize=inches, dpi=200)[1])
    ax.figure.draw_without_rendering()
    assert sum(text.startswith("leaf ") for text in written(ax)) == 30
    texts, boxes = ([a.get_window_extent() for a in own] for own in (ax.texts, ax.patches))
    for extents in (texts, boxes):
        assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
    for text in texts:
        for box in [ax.bbox, *filter(text.overlaps, boxes)]:
            assert box.contains(*text.min)
            assert box.contains(*text.max)


def test_names_stay_text_in_a_plot():
    ax = td.plot(awkward_tree())
    ax.figure.savefig(io.BytesIO(), format="svg")  # As mathematics, $\frac$ would raise.
    for name in NAMES:
        assert squeezed(written(ax)).count(squeezed(json.dumps(name))) >= 3


def test_a_path_is_highlighted_and_shown_below_the_cut():
    tree = chain(5000)
    ax = td.plot(tree, max_depth=1, path=td.decision_path(tree, {"x": 2}))
    assert {"leaf 2, 100%", "4,998 leaves", "3 to 5000"} <= set(written(ax))
    marked = [box.get_facecolor() != (1, 1, 1, 1) for box in ax.patches]
    assert marked == [True, False, True, False, True, True, False]


def test_big_trees_are_cut_off_in_a_plot():
    assert "4,970 leaves" in written(td.plot(chain(5000)))
    texts = written(td.plot(wide_tree(300), path=[100]))
    assert {"leaf 30", "69 more branches", "leaf 100", "101 to 299", "5 others"} <= set(texts)
    assert written(td.plot(chain(3), max_depth=0))[:2] == ["4 leaves", "0 to 3"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_depth": -1}, "whole number"),
        ({"max_depth": 600}, "Lower max_depth"),
        ({"path": (0, 0)}, r"at \(0,\) has no branch 0"),
        ({"path": 3}, "lists branch numbers"),
        ({"ax": "left"}, "matplotlib's Axes"),
    ],
)
def test_mistakes_in_a_plot_are_explained(options, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.plot(chain(600), **options)


def test_a_path_from_another_tree_is_refused():
    with pytest.raises(td.TreeDSLError, match="another tree"):
        td.plot(chain(2), path=td.decision_path(wide_tree(2), {"c": "v0"}))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"treedsl\[plot\]"):
        td.plot(chain(1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_kind_of_split_and_leaf_is_shown(path):
    tree = td.load(path, using=[Bands, Ramp, StartsWith])
    html = unescape(re.sub("<[^>]*>", "", tree._repr_html_()))
    dot = td.to_dot(tree).replace('\\n" + "', "").replace('\\"', '"')
    for picture in (written(td.plot(tree)), html, dot):
        for rule in td.rules(tree):
            assert squeezed(rule.outcome) in squeezed(picture)
            assert f"leaf{rule.leaf}" in squeezed(picture)


@settings(max_examples=30)
@given(trees)
def test_any_tree_is_shown_whole(tree):
    assert str(tree) == td.dumps(tree).rstrip()
    numbers = [str(leaf) for leaf in range(tree.n_leaves)]
    assert re.findall(r"^  leaf(\d+) \[", td.to_dot(tree), re.MULTILINE) == numbers
    html = tree._repr_html_()
    assert re.findall(r">leaf (\d+)", html) == numbers
    assert html.count("<details") == html.count("</details>")
    assert "nan%" not in html


def laid_out(source):
    """The text that Graphviz draws on each node, and on each edge."""
    graph = json.loads(subprocess.check_output(["dot", "-Tjson"], input=source.encode()))
    return [
        [squeezed(op.get("text", "") for op in part["_ldraw_"]) for part in graph[kind]]
        for kind in ("objects", "edges")
    ]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_names_as_they_are():
    nodes, edges = laid_out(td.to_dot(awkward_tree()))
    for leaf, name in enumerate(squeezed(json.dumps(name)) for name in reversed(NAMES)):
        assert {name, f"{name}leaf{leaf}"} <= set(nodes)
        assert {f"={name}", f"!={name}ormissing"} <= set(edges)
    long = td.Tree(td.Node(td.Missing("n" * 20_000), [td.Leaf(0), td.Leaf(1)]))
    assert laid_out(td.to_dot(long))[0][0] == "n" * 20_000
    assert laid_out(td.to_dot(wide_tree(2)))[1] == ["=v0orotherormissing", "=v1"]


def test_dot_is_whole_at_any_depth_unless_cut():
    tree = chain(5000)
    assert td.to_dot(tree).count(" -> ") == 10_000
    assert td.to_dot(tree, max_depth=2).count(" -> ") == 4


PROBE = """<pre id="found"></pre><script>
const [awkward, deep] = document.querySelectorAll(".treedsl");
const whole = awkward.innerText, atFirst = deep.innerText;
awkward.querySelector("summary").click();
for (const part of deep.querySelectorAll("details")) part.open = true;
found.textContent = JSON.stringify({
  whole, closed: awkward.innerText, atFirst, opened: deep.innerText,
  scripts: document.scripts.length, nested: awkward.contains(deep),
});
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_html_in_a_browser(tmp_path):
    page = tmp_path / "page.html"
    trees = awkward_tree()._repr_html_() + chain(5000)._repr_html_()
    page.write_text(f'<!doctype html><meta charset="utf-8">{trees}{PROBE}', "utf-8")
    command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    command += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.getuid() == 0)]
    dom = subprocess.run(
        [*command, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120
    ).stdout.decode()
    found = json.loads(unescape(re.search('<pre id="found">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert (found["scripts"], found["nested"]) == (1, False)
    for name in map(json.dumps, NAMES):
        assert f"= {name} \N{RIGHTWARDS ARROW} {name}" in found["whole"]
    assert "leaf " not in found["closed"]
    assert "leaf 14," in found["atFirst"]
    assert "leaf 15," not in found["atFirst"]
    assert all(text in found["opened"] for text in ("leaf 39,", "4,961 leaves", "Cut short"))


@pytest.mark.parametrize(
    ("make", "shown"),
    [
        (lambda: chain(5000), "(... 4,970 leaves)"),
        (lambda: wide_tree(2000), "... 1,969 more branches"),
        (lambda: td.Tree(td.Leaf(1), [td.Feature(f"c{j}") for j in range(2000)]), "... 1,970 more"),
        (lambda: td.Tree(td.Leaf("a" * 50_000)), "a\N{HORIZONTAL ELLIPSIS}a"),
        (lambda: td.Ensemble([chain(20)] * 100), "... 97 more members"),
        (lambda: td.Ensemble([td.Ensemble([chain(600)])]), "(... <Ensemble"),
    ],
)
def test_a_huge_model_prints_short_and_says_so(make, shown):
    model = make()
    text = str(model)
    assert shown in text
    assert len(text) < 10_000
    assert text.endswith("td.dumps gives the whole text.")
    with pytest.raises(td.ParseError):
        td.loads(text)
    assert td.loads(td.dumps(model)) == model


def test_a_small_ensemble_prints_whole():
    model = td.Ensemble([chain(2), chain(3)])
    assert td.loads(str(model)) == model
