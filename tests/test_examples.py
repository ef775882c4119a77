"""The example scripts run. They do so in this process, which has the kernels compiled."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import treedsl as td

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a script with no arguments, from an empty folder, and gives what it prints."""

    def output_of(script):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [str(script)])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def test_the_explanations_beat_a_constant(run):
    lines = run(EXAMPLES / "explain.py").splitlines()[-6:-1]
    constant, *trees = (float(line.split()[-1]) for line in lines)
    assert min(trees) > constant


def test_no_script_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {"quickstart", "explain", "study"}


def test_the_quickstart_prints_a_good_tree_that_loads(run):
    *text, accuracy, read_back = run(EXAMPLES / "quickstart.py").splitlines()
    assert td.loads("\n".join(text)).classes == ("Adelie", "Chinstrap", "Gentoo")
    assert float(re.fullmatch(r"Accuracy on 86 held-out penguins: (.*)", accuracy)[1]) > 0.9
    assert read_back.endswith("the same tree: True")


def test_the_study_repeats_its_run_from_text(run):
    printed = run(EXAMPLES / "study.py")
    assert printed.endswith("The data is the same.\nThe model is the same.\n")
