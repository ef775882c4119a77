"""Numba is imported only when needed, and trouble with its cache only costs a compile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import treedsl as td

TEXT = '(tree (if (<= "x" 1) (leaf "a") (leaf "b")))'
PREDICT = f"import treedsl as td; print(*td.predict(td.loads({TEXT!r}), {{'x': [0, 2]}}))"


def run(script, folder=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def test_text_and_learners_need_no_heavy_imports():
    script = f"""
import sys, treedsl as td
tree = td.loads({TEXT!r})
td.dumps(tree), str(tree), tree.root, hash(tree), td.loads(td.dumps(td.cart()))
td.impurity(lambda class_weights: 0.0)()
print(sorted({{"numba", "llvmlite", "pandas", "scipy", "narwhals"}} & set(sys.modules)))
"""
    assert run(script) == "[]"


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*.nb?")}


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run(PREDICT, NUMBA_CACHE_DIR=folder) == "a b"
    return folder


def test_a_new_process_finds_the_cache(warm_cache):
    before = contents(warm_cache)
    assert run(PREDICT, NUMBA_CACHE_DIR=warm_cache) == "a b"
    assert before
    assert contents(warm_cache) == before


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"], ids=["index", "code"])
def test_a_damaged_cache_is_replaced(warm_cache, tmp_path, pattern):
    shutil.copytree(warm_cache, tmp_path, dirs_exist_ok=True)
    damaged = list(tmp_path.rglob(pattern))
    for path in damaged:
        path.write_bytes(path.read_bytes()[:30])
    assert run(PREDICT, NUMBA_CACHE_DIR=tmp_path) == "a b"
    assert damaged
    assert all(path.stat().st_size > 30 for path in damaged)


def test_no_folder_can_be_written(tmp_path):
    # A file in each folder's place stops even a superuser.
    package = tmp_path / "treedsl"
    shutil.copytree(Path(td.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocked)
    assert run(PREDICT, tmp_path, **places) == "a b"
    assert not contents(tmp_path)
