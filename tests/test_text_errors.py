"""A mistake in text is shown where it is, with what to do about it."""

import pytest

import treedsl as td

AB = "(leaf 1) (leaf 2)"
AGE = '(features (number "age") (ordered "size" "small" "large") (category "c") (time "t"))'
VOTERS = f'(ensemble {AGE} (target "y" (classes 1 2))'
SUM = f"{VOTERS} (combine sum)"

# An @ stands just before the place that the error must point at.
MISTAKES = [
    ("@", "expected (tree ...), (ensemble ...), (learner ...) or (run ...)"),
    ("@(tre (leaf 1))", "Did you mean tree?"),
    ("(tree (leaf 1)) @(tree (leaf 1))", "after the end of the tree"),
    ("(tree (leaf 1))@)", "closes nothing"),
    ("@(tree (leaf 1)", "never closed"),
    (f'(tree\n  (if @(<= "x" 1\n    {AB}))', "never closed"),
    ('(tree (if (<= "x" 1) @(leaf 1 (leaf 2)))', "never closed"),
    (f'(tree\n  (if (> "x" 1)\n    @(if (> "x" 2)\n      {AB}\n    (leaf 3)))', "never closed"),
    ('(tree\n  (case "c"\n    @(("a") (leaf 1)\n    (else (leaf 2))))', "never closed"),
    ('(tree @(features (number "x") (leaf 1))', "never closed"),
    ('(tree (leaf @"a))', "string is never closed"),
    ('(tree (leaf @"a\\q"))', "Write a backslash as \\\\"),
    ("(tree @(\u200bleaf 1))", "got (\\u200bleaf ...)"),
    ("(tree @(lef 1))", "Did you mean leaf?"),
    ('(tree (if (<= "x" 1) (leaf 1)@))', "expected a node"),
    (f'(tree (if (<= "x" 1) {AB} @(leaf 3)))', "(if TEST THEN ELSE)"),
    (f'(tree (if @(mising "x") {AB}))', "Did you mean missing?"),
    (f'(tree (if (@>= "x" 1) {AB}))', "there is no >= test"),
    (f"(tree (if (<= @x 1) {AB}))", "double quotes"),
    ("(tree (leaf @'a'))", "double quotes"),
    ("(tree (leaf @\u201ca\u201d))", "straight double quotes"),
    (f'(tree (if (<= "x" @nan) {AB}))', '(missing "name")'),
    (f'(tree (if (<= "x" @1,5) {AB}))', "got 1,5"),
    (f'(tree (if (<= "x" @1e999) {AB}))', "write inf"),
    (f'(tree (if @(<= "x" {2**53 + 1}) {AB}))', "cannot hold"),
    (f'(tree (if @(at-least 2 (missing "x")) {AB}))', "from 1 to the number of its tests"),
    (f'(tree (if (<= (+ @"a") 1) {AB}))', '(* 0.5 "name")'),
    (f'(tree {AGE} (if (<= @"agee" 1) {AB}))', "'age'? To use it, add (number \"agee\")"),
    (f'(tree {AGE} (if (in @"z" "a") {AB}))', 'add (category "z")'),
    (f'(tree {AGE} (if (> @"z" "2024-01-01") {AB}))', 'add (time "z")'),
    (f'(tree {AGE} (if (> @"z" "low") {AB}))', 'add (ordered "z" LEAST ... GREATEST)'),
    (f'(tree {AGE} (if (<= @"c" 1) {AB}))', "has no order"),
    (f'(tree {AGE} (if (not (in @"age" "a")) {AB}))', "is a number column"),
    (f'(tree {AGE} (if (<= (+ (* 1 @"c")) 1) {AB}))', "a sum takes numbers"),
    (f'(tree {AGE} (if @(<= "size" "smal") {AB}))', "Did you mean 'small'?"),
    (f'(tree {AGE} (if (<= "t" @"1/2/2024") {AB}))', '"2024-03-01"'),
    (f'(tree (if (> "x" 1) (leaf 1) (if (in @"x" "a") {AB})))', "is a number column"),
    ('(tree (case "c" (("a") (leaf 1)) ((@"a" else) (leaf 2))))', "in two branches"),
    ('(tree (case "c" ((1) (leaf 1)) ((@1.0 else) (leaf 2))))', "in two branches"),
    ('(tree (case "c" (else (leaf 1)) (@else (leaf 2))))', "in two branches"),
    ('(tree @(case "c" (("a") (leaf 1)) (("b") (leaf 2))))', "must hold else"),
    ("(tree (novel) (format @2) (novel))", "Upgrade treedsl"),
    ("(learner (format @2) novel)", "Upgrade treedsl"),
    ("(run (format @2))", "Upgrade treedsl"),
    ('(run (format 1) (version "1") @(sed 0))', "Did you mean seed?"),
    ('(tree (features (number "x") (time @"x")) (leaf 1))', "listed twice"),
    ('(tree (target "y" (classes "a" "b")) (leaf @"b" :weights (3 1)))', "drop the weights"),
    ('(tree (target "y" (classes "a" "b")) (leaf @"a" :weights (3)))', "each of the classes"),
    ('(tree (target "y" (classes "yes")) (leaf @"yess"))', "Did you mean 'yes'?"),
    ('(tree (leaf "a" @:weigths (1)))', "Did you mean :weights?"),
    ('(tree @(leaf "a" :weights (-1)))', "cannot be negative"),
    ('(tree (if (missing "x") (leaf (1 2)) (leaf @(1))))', "a list of 2 numbers"),
    ("(learner cart\n  (stop (max-depth @2.5)))", "Try (max-depth 2) or (max-depth 3)."),
    ("(learner (stop (@max_depth 2)))", "Did you mean max-depth?"),
    ("(learner cart @(max-depth 2))", "Write (stop (max-depth 2))."),
    ("(learner (cart @:bye gini))", "Did you mean :by?"),
    ("(learner (stop @max-depth))", "The form is (max-depth DEPTH)"),
    ("(learner (split :by @os.system))", "using=[...]"),
    ("(learner (stop @(and (max-leaves 2) (max-depth 2))))", "limits the whole tree"),
    ("(ensemble @(combine mean) (member (leaf 1)))", "(features ...) and the (target ...)"),
    (f"{VOTERS} @(member (leaf 1)))", "(combine mean)"),
    (f"{VOTERS} (combine @maen) (member (leaf 1)))", "Did you mean mean?"),
    (f"{VOTERS} (combine mean)@)", "(member :vote NUMBER NODE)"),
    (f"{VOTERS} (combine mean) @(leaf 1))", "(member :vote NUMBER NODE)"),
    (f"{VOTERS} (combine mean @:start (0 0)) (member (leaf 1)))", "(combine sum :start"),
    (f"{VOTERS} (combine vote) (member :vote @0 (leaf 1)))", "above 0"),
    (f"{VOTERS} (combine vote) (member @:to 1 (leaf 1)))", "expected :vote"),
    (f"{VOTERS} (combine vote) (member (leaf 1) @(leaf 2)))", "holds one node"),
    (f"{VOTERS} (combine vote)\n  @(member (leaf 1)\n  (member (leaf 2)))", "never closed"),
    (f"{VOTERS} (combine vote) (member (leaf @3)))", "3"),
    (f'{VOTERS} (combine vote) (member (if (<= @"agee" 1) {AB})))', "'age'? To use it, add"),
    (f'{VOTERS} (combine vote) (member (if (<= @"c" 1) {AB})))', "has no order"),
    (f"{VOTERS} (combine sum :start @(0)) (member :to 1 (leaf 1)))", "a list of 2 numbers"),
    (f"{VOTERS} (combine sum :start (0 @inf)) (member :to 1 (leaf 1)))", "a finite number"),
    (f"{SUM} (member @(leaf 1)))", ":to and one of 1, 2"),
    (f"{SUM} (member :to @3 (leaf 1)))", ":to and one of 1, 2"),
    ('(ensemble (features) (target "y" number) (combine @vote))', "only classes"),
]


@pytest.mark.parametrize(("marked", "advice"), MISTAKES)
def test_a_mistake_is_placed_and_explained(marked, advice):
    before = marked.partition("@")[0].split("\n")
    with pytest.raises(td.ParseError) as caught:
        td.loads(marked.replace("@", ""))
    place, excerpt, carets, message = str(caught.value).split("\n", 3)
    assert place == f"<text>, line {len(before)}, column {len(before[-1]) + 1}"
    assert (caught.value.line, caught.value.column) == (len(before), len(before[-1]) + 1)
    assert marked.partition("@")[2].replace("\u200b", " ").startswith(excerpt[carets.index("^") :])
    assert advice in message


def test_a_long_line_is_cut_around_the_mistake():
    with pytest.raises(td.ParseError) as caught:
        td.loads(f"(tree{' ' * 5000}(lef 1){' ' * 5000})")
    _, excerpt, carets, _ = str(caught.value).split("\n")
    assert len(excerpt) <= 100
    assert excerpt[carets.index("^") : len(carets)] == "(lef"


def test_wrong_arguments():
    with pytest.raises(td.TreeDSLError, match="use td.load"):
        td.loads(b"(tree (leaf 1))")
    with pytest.raises(td.TreeDSLError, match="only a model, a learner or a run"):
        td.dumps(td.gini())
