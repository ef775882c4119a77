"""An ensemble's text is the model, and survives a round trip or is refused with a place."""

import random
import re
from pathlib import Path

import generators
import numpy as np
import pytest
from hypothesis import given
from interpreter import Interpreter

import treedsl as td


@given(generators.builders)
def test_a_round_trip(builder):
    model = builder.ensemble()
    text = td.dumps(model)
    assert td.loads(text) == model
    assert td.dumps(td.loads(text)) == text


@given(generators.builders)
def test_following_the_text_by_hand_gives_what_predict_does(builder):
    model, X = builder.ensemble(), builder.rows(30)
    reader = Interpreter(td.dumps(model))
    rows = [dict(zip(X, values, strict=True)) for values in zip(*X.values(), strict=True)]
    assert td.predict(model, X).tolist() == list(map(reader.predict, rows))
    if model.classes:
        assert np.allclose(td.predict_proba(model, X), list(map(reader.probabilities, rows)))


def test_lists_follow_the_order_in_which_the_classes_are_written():
    model = td.loads("""
        (ensemble (features) (target "y" (classes "c" "a" "b"))
          (combine sum :start (3 1 2)) (member :to "c" (leaf 1)))""")
    assert (model.start, model.parts, model.votes) == ((1, 2, 3), (2,), (1,))


def test_the_trees_of_a_wide_table_share_one_header():
    X = np.random.default_rng(0).normal(size=(20, 300))
    model = td.fit(td.random_forest(5), X, X[:, 0] > 0)
    loaded = td.loads(td.dumps(model))
    assert loaded == model
    assert all(tree.schema is loaded.schema for tree in loaded.trees)


def test_nesting_is_limited():
    def nested(depth):
        body = "(combine mean) (member (ensemble " * (depth - 1) + "(combine mean) (member (leaf 1"
        return f'(ensemble (features) (target "y" number) {body}' + ")" * (2 * depth + 1)

    assert td.predict(td.loads(nested(20)), {"x": 0}) == 1
    with pytest.raises(td.ParseError, match="at most 20 deep"):
        td.loads(nested(5000))


def test_damaged_text_is_read_or_refused_with_a_place():
    texts = [p.read_text("utf-8") for p in sorted(Path(__file__).parent.glob("format1/ensemble-*"))]
    texts = [re.findall(r"[()]|[^\s()]+", text.partition("\n")[2]) for text in texts]
    words = sorted({word for text in texts for word in text} - {"(", ")"})
    words += ["()", "(())", "inf", "-1", "9" * 400, "(ensemble)", "(member)", "(combine)", ""]
    rng, read = random.Random(0), 0
    for _ in range(3000):
        tokens = list(rng.choice(texts))
        place = rng.randrange(len(tokens))
        tokens[place] = rng.choice(words) + rng.choice(["", f" {tokens[place]}"])
        try:
            model = td.loads("\n".join(tokens))
        except td.ParseError as error:
            assert 1 <= error.line <= len(tokens)
        else:
            assert td.loads(td.dumps(model)) == model
            read += 1
    assert 50 < read < 1000
