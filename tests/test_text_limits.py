"""Text past a stated limit is refused, without the memory that reading it would take."""

import subprocess
import sys

import pytest

import treedsl as td

CAPPED = """
import resource, sys
import treedsl as td

with open("/proc/self/statm") as usage:
    cap = int(usage.read().split()[0]) * resource.getpagesize() + (300 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
with open(sys.argv[1], "wb") as sparse:
    sparse.truncate(2**30 + 1)
branches = " ".join(f"(({i}) (leaf {i}))" for i in range(30_000))
for read in (
    lambda: td.load(sys.argv[1]),
    lambda: td.loads("(" * 50_000_000),
    lambda: td.loads("(tree " + '(if (missing "x") (leaf 1) ' * 2_000_000),
    lambda: td.loads("(tree (leaf " + "9" * 20_000_000 + "))"),
    lambda: td.loads(f'(tree (case "x" {branches} (else (leaf 0))))'),
):
    try:
        read()
    except td.ParseError as error:
        print(str(error).splitlines()[-1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the memory in use from /proc")
def test_limits_hold_under_a_memory_cap(tmp_path):
    command = [sys.executable, "-c", CAPPED, tmp_path / "huge.sexp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    limits = ["1 GiB", "100,000 levels", "100,000 levels", "1,000 characters", "50,000,000"]
    for limit, message in zip(limits, done.stdout.splitlines(), strict=True):
        assert limit in message


def nested(depth):
    return "(tree " + '(if (missing "x") (leaf 1) ' * depth + "(leaf 2)" + ")" * (depth + 1)


def test_the_deepest_tree_loads_and_a_deeper_one_does_not():
    assert td.predict(td.loads(nested(100_000)), {"x": [0, None]}).tolist() == [2, 1]
    with pytest.raises(td.ParseError, match="100,000 levels"):
        td.loads(nested(100_001))


def negated(times):
    return f'(tree (if {"(not " * times}(missing "x"){")" * times} (leaf 1) (leaf 2)))'


def test_tests_nest_a_hundred_deep():
    tree = td.loads(negated(99))
    assert td.loads(td.dumps(td.simplify(tree))).root == tree.root
    with pytest.raises(td.ParseError, match="at most 100 deep"):
        td.loads(negated(100))


@pytest.mark.parametrize("opening", ["(learner ", "(or ", "(list "])
def test_learners_nest_a_hundred_deep(opening):
    with pytest.raises(td.ParseError, match="at most 100 deep"):
        td.loads("(learner " + opening * 5000 + ")" * 5001)
