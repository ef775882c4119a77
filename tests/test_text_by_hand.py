"""What a tree means when its header or its weights are left out."""

import datetime as dt

import pytest

import treedsl as td


def stump(test='(missing "x")', yes="1", no="0", header=""):
    return td.loads(f"(tree {header} (if {test} (leaf {yes}) (leaf {no})))")


@pytest.mark.parametrize(
    ("test", "kind", "passing", "failing"),
    [
        ('(<= "x" 1.5)', "number", 1.5, 1.50000001),
        ('(> "x" -inf)', "number", -1e308, float("-inf")),
        ('(> "x" +.5E1)', "number", 6, 5),
        ('(in "x" 1 2)', "number", 2.0, 3),
        ('(in "x" "2024-03-01")', "category", "2024-03-01", ""),
        ('(in "x" true)', "boolean", True, False),
        ('(<= "x" "2024-03-01 01:00+01:00")', "time", dt.date(2024, 3, 1), dt.date(2024, 3, 2)),
        ('(> "x" "14:30")', "clock", dt.time(14, 31), dt.time(14, 30)),
        ('(> "x" "PT36H")', "duration", dt.timedelta(2), dt.timedelta(1.5)),
        ('(<= (+ (* -2 "x")) 3)', "number", -1.5, -2),
        ('(not (missing "x"))', "any", "anything", None),
    ],
)
def test_a_test_gives_its_column_a_kind_and_fails_a_missing_value(test, kind, passing, failing):
    tree = stump(test)
    assert tree.schema.features[0].kind == kind
    assert td.predict(tree, {"x": [passing, failing, None]}).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("yes", "no", "target"),
    [
        ('"b"', '"a"', td.Classes("y", ["a", "b"])),
        ("true", "false", td.Classes("y", [False, True])),
        ("3", "7", td.Classes("y", [3, 7])),
        ("3", "7.0", td.Numbers("y")),
        ("3 :weight 2", "7", td.Numbers("y")),
        ("(1 2)", "(3 4)", td.Numbers(["y0", "y1"])),
    ],
)
def test_the_leaves_decide_the_target(yes, no, target):
    assert stump(yes=yes, no=no).target == target


def test_weights_follow_the_order_in_which_the_classes_are_written():
    tree = stump(yes='"z" :weights (3 1)', no='"a"', header='(target "t" (classes "z" "a"))')
    assert tree.classes == ("a", "z")
    assert td.predict_proba(tree, {"x": [None, 0]}).tolist() == [[0.25, 0.75], [1, 0]]
