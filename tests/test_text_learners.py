import attrs
import pytest

import treedsl as td


@td.impurity
def tsallis(class_weights, q=2.0, costs=(1, 2)):
    return (1 - ((class_weights / class_weights.sum()) ** q).sum()) / (q - 1)


@td.impurity
def gini(class_weights):
    return 1 - class_weights.max() / class_weights.sum()


@attrs.frozen
class WithSettings(td.max_depth):
    note: str = "x"
    some_values: tuple = ()
    measure: object = None


def shallow(depth=2):
    return td.cart() >> td.stop(td.max_depth(depth))


def test_how_a_learner_prints():
    learner = td.cart() >> td.stop(td.max_depth(4) | td.fewer_rows_than(20))
    assert td.dumps(learner).splitlines() == [
        "(learner",
        "  (split (or thresholds subsets) :by gini)",
        "  (stop (or (max-depth 4) (fewer-rows-than 20))))",
    ]


@pytest.mark.parametrize(
    ("text", "learner"),
    [
        ("(learner)", td.Learner()),
        ("(learner cart (stop (max-depth 3)))", shallow(3)),
        ("(learner (format 1) (cart) (stop (max-depth :depth 3)))", shallow(3)),
        ("(learner (id3 :numbers true :by gini))", td.id3(numbers=True, by=td.gini())),
        ("(learner id3 (split :by gini))", td.id3(by=td.gini())),
        ("(learner shallow)", shallow()),
        ("(learner (shallow 5))", shallow(5)),
    ],
)
def test_recipes_and_stages_compose(text, learner):
    assert td.loads(text, using=[shallow]) == learner


def test_every_public_strategy_is_a_word():
    public = {name: getattr(td, name) for name in td.__all__}
    strategies = tuple(c for name, c in public.items() if name.islower() and attrs.has(c))
    assert td.gini in strategies
    for name in (name for name in public if public[name] in strategies):
        word = name.replace("_", "-")
        with pytest.raises(td.ParseError, match=r"; got :no-such-setting"):
            td.loads(f"(learner ({word} :no-such-setting 1))")


def test_your_own_criterion_prints_by_name_and_must_be_supplied():
    learner = td.cart(by=tsallis(q=1.5, costs=(0.5, 3)))
    text = td.dumps(learner)
    assert ":by (tsallis :q 1.5 :costs (list 0.5 3.0))" in text
    assert td.loads(text, using=[tsallis]) == learner
    with pytest.raises(td.ParseError, match="using="):
        td.loads(text)


def test_a_name_that_is_taken_is_set_apart():
    text = td.dumps(td.cart(by=gini()))
    assert ":by user/gini" in text
    assert td.loads(text, using=[gini]) == td.cart(by=gini())
    assert td.loads("(learner (cart :by gini))", using=[gini]) == td.cart()


def test_a_new_strategy_needs_only_its_fields():
    learner = td.stop(WithSettings(1, 'a"b', (None, True, (), td.gini()), shallow))
    assert td.loads(td.dumps(learner), using=[WithSettings, shallow]) == learner


@pytest.mark.parametrize(("value", "message"), [({}, "no text form"), (lambda: 0, "no name")])
def test_a_setting_that_cannot_be_read_back_is_not_printed(value, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.dumps(td.stop(WithSettings(1, measure=value)))
