"""Gradient boosting, against a naive booster and scikit-learn's."""

import naive
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import ensemble
from sklearn.metrics import log_loss, mean_pinball_loss

import treedsl as td

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)).astype(np.float32).astype(float)
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RNG.normal(scale=0.5, size=200)
WEIGHTS = RNG.uniform(0.5, 2, 200)
SHALLOW = td.cart() >> td.stop(td.max_depth(2))


def newton_steps(gradient, hessian, ridge, rows, depth):
    """The value of each row's leaf, and zero outside `rows`."""

    def worth(side):
        return gradient[side].sum() ** 2 / (hessian[side].sum() + ridge)

    lows = [rows & (x <= cut) for x in X.T for cut in np.unique(x[rows])[:-1]] if depth else []
    if not lows:
        return rows * -gradient[rows].sum() / (hessian[rows].sum() + ridge)
    low = max(lows, key=lambda low: worth(low) + worth(rows & ~low))
    return sum(newton_steps(gradient, hessian, ridge, s, depth - 1) for s in (low, rows & ~low))


def naive_boost(slopes, start, ridge):
    scores, every = np.tile(start, (len(X), 1)), np.ones(len(X), bool)
    for _ in range(3):
        gradients, hessians = (WEIGHTS * each.T for each in slopes(scores))
        steps = [
            newton_steps(*own, ridge, every, 2) for own in zip(gradients, hessians, strict=True)
        ]
        scores += 0.3 * np.transpose(steps)
    return scores


@pytest.mark.parametrize("ridge", [0, 2])
@pytest.mark.parametrize("task", ["vector", "two classes", "three classes"])
def test_a_naive_newton_booster(task, ridge):
    def fitted(loss, y):
        learner = td.boost(SHALLOW >> td.split(by=td.newton(ridge=ridge)), loss, rounds=3, rate=0.3)
        return naive.fit(learner, X, y, weights=WEIGHTS)

    if task == "vector":
        y = np.column_stack([Y, X[:, 2] * Y])
        expected = naive_boost(lambda s: (s - y, s * 0 + 1), np.average(y, 0, WEIGHTS), ridge)
        assert np.allclose(td.predict(fitted(td.squared_error(), y), X), expected)
        return
    count = 2 if task == "two classes" else 3
    y = naive.classes_of(Y, count)
    truth, found = np.eye(count)[y], td.predict_proba(fitted(td.log_loss(), y), X)
    logs = np.log(np.average(truth, 0, WEIGHTS))
    if count == 2:
        scores = naive_boost(
            lambda s: (expit(s) - truth[:, 1:], expit(s) * expit(-s)), np.diff(logs), ridge
        )
        assert np.allclose(found[:, 1:], expit(scores))
    else:
        scores = naive_boost(
            lambda s: ((p := softmax(s, 1)) - truth, 1.5 * p * (1 - p)), logs, ridge
        )
        assert np.allclose(found, softmax(scores, 1))


@pytest.mark.parametrize("by", [td.gini(), td.variance()])
def test_scikit_learns_gradient_boosting(by):
    learner = td.boost(SHALLOW >> td.split(by=by), td.squared_error(), rounds=15)
    model = td.fit(learner, X, Y, weights=WEIGHTS)
    peer = ensemble.GradientBoostingRegressor(n_estimators=15, max_depth=2).fit(X, Y, WEIGHTS)
    assert np.allclose(list(td.staged_predict(model, X)), list(peer.staged_predict(X)))


@pytest.mark.parametrize("classifies", [False, True])
def test_scikit_learns_histogram_boosting(classifies):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 100, (2500, 5)) * 1.0  # So few values that both keep them all.
    y = np.sin(X[:, 0] / 15) + X[:, 1] * X[:, 2] / 4000 + rng.normal(size=2500)
    X[rng.random(2500) < 0.1, 1] = np.nan
    if classifies:
        model = td.fit(td.gradient_boosting(8, max_leaves=6), X, y > 1)
        peer = ensemble.HistGradientBoostingClassifier(max_iter=8, max_leaf_nodes=6).fit(X, y > 1)
        assert np.allclose(td.predict_proba(model, X), peer.predict_proba(X), atol=1e-6)
    else:
        model = td.fit(td.gradient_boosting(8, max_leaves=6, loss=td.squared_error()), X, y)
        peer = ensemble.HistGradientBoostingRegressor(max_iter=8, max_leaf_nodes=6).fit(X, y)
        assert np.allclose(td.predict(model, X), peer.predict(X), atol=1e-6)


@td.loss
def squared(y, scores):
    y -= scores  # Its arguments are its own.
    return -y, 1


@td.loss(classes=True)
def logistic(y, scores):
    p = expit(scores) if y.ndim == 1 else softmax(scores, 1)
    return p - y, p * (1 - p) * (1 if y.ndim == 1 else 1.5)


@td.loss
def pinball(y, scores, quantile=0.5):
    return (scores > y) - quantile, 1.0


@pytest.mark.parametrize(
    ("own", "built_in", "y"),
    [
        (squared(), td.squared_error(), Y + 100),
        (squared(), td.squared_error(), np.column_stack([Y, -3 * Y])),
        (logistic(), td.log_loss(), naive.classes_of(Y, 2)),
        (logistic(), td.log_loss(), naive.classes_of(Y, 3)),
    ],
)
def test_a_users_loss_matches_the_built_in_one(own, built_in, y):
    predict = td.predict_proba if own.classifies else td.predict
    ours, theirs = (td.fit(td.boost(SHALLOW, loss, rounds=4), X, y) for loss in (own, built_in))
    assert np.allclose(predict(ours, X), predict(theirs, X))


def test_a_users_loss_has_settings_and_starts_at_its_own_best():
    learner = td.boost(SHALLOW, pinball(quantile=0.9), rounds=20)
    assert td.loads(td.dumps(learner), using=[pinball]) == learner
    model = td.fit(learner, X, Y)
    assert np.mean(Y <= model.start[0]) == pytest.approx(0.9, abs=0.01)
    losses = [mean_pinball_loss(Y, said, alpha=0.9) for said in td.staged_predict(model, X)]
    assert (np.diff(losses) < 0).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, s: s - y, "must return a gradient and a hessian"),
        (lambda y, s: ((s - y)[:, None], 1), r"of shape \(200,\)"),
        (lambda y, s: (s - y, 0), "must be positive"),
        (lambda y, s: (s * np.nan, 1), "NaN or infinity"),
    ],
)
def test_a_faulty_loss(function, message):
    with pytest.raises(td.TreeDSLError, match=message):
        td.fit(td.boost(SHALLOW, td.loss(function)()), X, Y)


@pytest.mark.parametrize("count", [2, 3])
def test_stopping_early_keeps_the_round_with_the_least_held_out_loss(count):
    y, seen = naive.classes_of(Y, count), []

    @td.stop_rule
    def spy(node):
        seen.append(node.X["x0"])
        return False

    def boost(**options):
        return td.boost(SHALLOW >> td.stop(spy()), td.log_loss(), rate=0.4, **options)

    model = td.fit(boost(patience=4, holdout=0.25), X, y)
    held = ~np.isin(X[:, 0], seen[0])
    assert held.sum() == 50
    assert sum(len(rows) == 150 for rows in seen) == len(model.trees) + 4 * (3 if count > 2 else 1)
    longer = td.fit(boost(rounds=model.n_rounds + 4), X, y, weights=~held)
    losses = [log_loss(y[held], p) for p in td.staged_predict(longer, X[held], proba=True)]
    assert model.n_rounds > 1
    assert model == td.first(longer, np.argmin(losses) + 1)


@pytest.mark.parametrize("weak", [SHALLOW, td.bag(SHALLOW >> td.split(by=td.newton()), 2)])
def test_class_weights_are_row_weights(weak):
    learner, y = td.boost(weak, td.log_loss(), rounds=3), Y > 1
    assert td.fit(learner >> td.class_weights({True: 3}), X, y) == td.fit(
        learner, X, y, weights=1 + 2 * y
    )


@pytest.mark.parametrize(("loss", "y"), [(td.squared_error(), Y), (td.log_loss(), Y > 0)])
def test_monotone(loss, y):
    line = np.zeros((100, 3))
    line[:, 0] = np.linspace(-3, 3, 100)

    def falls(learner):
        model = td.fit(learner, X, y)
        said = td.predict_proba(model, line)[:, 1] if model.classes else td.predict(model, line)
        assert np.ptp(said) > 0
        return (np.diff(said) < 0).any()

    learner = td.gradient_boosting(15, loss=loss)
    assert falls(learner)
    assert not falls(learner >> td.require(td.monotone(increasing=["x0"])))


@pytest.mark.parametrize(("loss", "y"), [(td.squared_error(), Y), (td.log_loss(), Y > 0)])
def test_a_boosted_bag_fits_each_rounds_own_steps(loss, y):
    weak = SHALLOW >> td.split(by=td.newton())
    predict = td.predict_proba if loss.classifies else td.predict
    plain, bagged = (
        td.fit(td.boost(each, loss, rounds=3), X, y)
        for each in (weak, td.bag(weak, 2, replace=False))
    )
    assert np.allclose(predict(plain, X), predict(bagged, X))


def test_a_large_offset_in_the_target_is_fitted_exactly():
    x, y = {"x": [1, 2, 3, 4]}, 1e12 + np.array([0, 0, 1, 1])
    model = td.fit(td.boost(td.cart(), td.squared_error(), rounds=1, rate=1), x, y)
    assert np.array_equal(td.predict(model, x), y)


def test_separable_classes_do_not_run_away():
    model = naive.fit(td.boost(td.cart(), td.log_loss(), rounds=60, rate=5), X, X[:, 0] > 0)
    assert np.allclose(td.predict_proba(model, X)[:, 1], X[:, 0] > 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: td.boost(td.id3(), td.log_loss()), r"by=td\.newton"),
        (lambda: td.boost(SHALLOW, td.log_loss), "Call it"),
        (lambda: td.boost(SHALLOW, td.log_loss(), holdout=0.2), "needs patience"),
        (lambda: td.gradient_boosting(rate=0), "rate must be"),
        (lambda: td.fit(td.gradient_boosting(), X, Y), r"loss=td\.squared_error"),
        (lambda: td.fit(td.gradient_boosting(patience=2), X[:4], [0, 1, 0, 1]), "too few rows"),
        (
            lambda: td.fit(td.boost(SHALLOW, squared()) >> td.class_weights("balanced"), X, Y),
            "needs classes",
        ),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(td.TreeDSLError, match=message):
        mistake()


def test_monotone_is_refused_for_three_classes():
    learner = td.gradient_boosting() >> td.require(td.monotone(increasing=["x0"]))
    with pytest.raises(td.TreeDSLError, match="two classes"):
        td.fit(learner, X, naive.classes_of(Y, 3))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_stopping_early_ignores_the_targets_scale(scale):
    learner = td.boost(SHALLOW, td.squared_error(), rate=0.3, patience=3)
    assert td.fit(learner, X, Y * scale).n_rounds == td.fit(learner, X, Y).n_rounds > 1


def test_errors_speak_of_boosting():
    with pytest.raises(td.TreeDSLError, match=r"loss=td\.log_loss"):
        td.fit(td.boost(SHALLOW, td.squared_error()), X, ["a", "b"] * 100)
    with pytest.raises(td.TreeDSLError, match="run away"):
        td.fit(td.boost(SHALLOW, td.squared_error(), rate=1e100), X, Y)


@pytest.mark.parametrize("n_rows", [150, 3_000])
@pytest.mark.parametrize("n_classes", [3, 27])
def test_a_rounds_trees_are_the_same_grown_together_or_alone(n_rows, n_classes):
    rng = np.random.default_rng(1)
    table, weights = rng.normal(size=(n_rows, 4)), rng.uniform(0.5, 2, n_rows)
    labels = naive.classes_of(table[:, 0] + rng.normal(size=n_rows), n_classes).astype(str)
    together = td.gradient_boosting(2, max_leaves=6)
    alone = together >> td.require(td.min_branch_share(0))  # It refuses nothing, but is not local.
    for deleted in (0, 10):
        weights[:deleted] = 0
        a, b = (td.fit(each, table, labels, weights=weights) for each in (together, alone))
        assert list(map(naive.splits, a.trees)) == list(map(naive.splits, b.trees))
        assert td.predict_proba(a, table) == pytest.approx(td.predict_proba(b, table))


def test_a_small_part_of_a_vector_is_not_rounded_away():
    learner = td.gradient_boosting(5, loss=td.squared_error())
    both = td.predict(td.fit(learner, X, np.column_stack([Y * 1e20, Y])), X)
    assert both[:, 1] == pytest.approx(td.predict(td.fit(learner, X, Y), X))


def test_a_class_without_weight_does_not_upset_pruning():
    labels = np.digitize(Y, [-1, 1])
    learner = td.boost(SHALLOW >> td.prune(td.best_subtree(3)), td.log_loss(), rounds=10)
    model = td.fit(learner, X, labels, weights=labels < 2)
    assert set(td.predict(model, X)) == {0, 1}
