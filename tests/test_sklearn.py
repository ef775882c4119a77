"""The estimators, as scikit-learn's users meet them."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr, get_tags

import treedsl as td
from treedsl.sklearn import TreeClassifier, TreeExplainer, TreeRegressor

IRIS = load_iris(return_X_y=True)
REGRESSION = td.cart(by=td.variance())


def depth(n):
    return td.stop(td.max_depth(n))


STUMP = td.cart() >> depth(1)


@pytest.mark.parametrize("learner", [td.cart(), td.random_forest(5), td.gradient_boosting(3)])
@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas])
def test_a_frame_with_text_and_gaps_gives_the_cores_model(penguins, learner, hold):
    X, y = hold(penguins[0]), penguins[1]
    weights = np.arange(len(y)) % 3
    fitted = TreeClassifier(learner, random_state=7).fit(X, y, sample_weight=weights)
    model = td.fit(learner, X, y, weights=weights, seed=7)
    assert fitted.model_ == model
    for estimator in (fitted, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(estimator.predict(X), td.predict(model, X))
        np.testing.assert_array_equal(estimator.predict_proba(X), td.predict_proba(model, X))
    assert fitted.score(X, y) == td.score(model, X, y)
    by_name = dict(zip(fitted.feature_names_in_, fitted.feature_importances_, strict=True))
    assert by_name == td.importances(model)
    assert list(by_name) == list(X.columns)


def test_a_regressor_gives_the_cores_model(penguins):
    X = penguins[0].dropna(subset="body_mass_g")
    X, y = X.drop(columns="body_mass_g"), X["body_mass_g"]
    assert TreeRegressor().fit(X, y).model_ == td.fit(REGRESSION, X, y)


def test_a_list_of_rows_keeps_its_types():
    rows = [["a", 1.0], ["a", 10.0], ["b", None], ["b", 2.0]]
    assert TreeClassifier().fit(rows, [0, 1, 0, 0]).model_ == td.fit(td.cart(), rows, [0, 1, 0, 0])


def test_importances_of_an_array_are_by_position():
    X = np.zeros((4, 12))
    X[2:, 10] = 1
    assert TreeClassifier().fit(X, X[:, 10]).feature_importances_.argmax() == 10
    with pytest.raises(NotFittedError):
        _ = TreeClassifier().feature_importances_


def test_names_on_one_side_only_warn_and_go_by_position(penguins):
    frame, y = penguins
    for fit_on, asked in ((frame, frame.to_numpy()), (frame.to_numpy(), frame)):
        fitted = TreeClassifier().fit(fit_on, y)
        with pytest.warns(UserWarning, match="feature names"):
            np.testing.assert_array_equal(fitted.predict(asked), fitted.predict(fit_on))


def test_numbered_columns_match_by_name_or_an_array_by_position():
    X, y = IRIS
    frame = pd.DataFrame(X, columns=[10, 2, 1, 0])
    fitted = TreeClassifier().fit(frame, y)
    assert fitted.score(X, y) == fitted.score(frame.iloc[:, ::-1], y) == 1


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize(
    "learner", [td.cart(), td.extra_trees(2), td.adaboost(td.cart()), td.tune([STUMP, td.cart()])]
)
def test_any_whole_numbers_are_labels(learner, dtype):
    y = (np.arange(600) // 5 * 7 - 50).astype(dtype)
    predicted = TreeClassifier(learner).fit(y[:, None], y).predict(y[:, None])
    np.testing.assert_array_equal(predicted, y, strict=True)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0.5, 1], "continuous"), (["a", None], "missing"), ([1, "1"], "mixed"), ([1], "2 rows")],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        TreeClassifier().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (TreeClassifier(REGRESSION), "regresses.*Use TreeRegressor"),
        (TreeRegressor(td.gradient_boosting()), "classifies.*Use TreeClassifier"),
        (TreeClassifier(td.cart), r"Call it: cart\(\.\.\.\)"),
    ],
)
def test_the_wrong_learner_is_refused(estimator, message):
    with pytest.raises(td.TreeDSLError, match=message):
        clone(estimator).fit(*IRIS)


def test_the_tags_say_which_learners_take_vectors():
    X, y = IRIS[0][:, :2], IRIS[0][:, 2:]
    boosted = td.boost(REGRESSION, td.squared_error(), rounds=2)
    for learner in (None, td.m5(), td.bag(REGRESSION, 2), boosted, td.tune([REGRESSION])):
        assert get_tags(TreeRegressor(learner)).target_tags.multi_output
        assert TreeRegressor(learner).fit(X, y).predict(X).shape == y.shape
    for learner in (td.cart(by=td.poisson()), td.bag(td.ctree(by=td.variance()), 2)):
        assert not get_tags(TreeRegressor(learner)).target_tags.multi_output
        with pytest.raises(td.TreeDSLError, match="vector"):
            TreeRegressor(learner).fit(X, y)


def test_a_random_state_is_drawn_from():
    rng = np.random.RandomState(0)
    first, second, again = (
        TreeClassifier(td.random_forest(2), random_state=state).fit(*IRIS).model_
        for state in (rng, rng, np.random.RandomState(0))
    )
    assert first == again != second


@pytest.mark.parametrize(
    ("learner", "changes", "expected"),
    [
        (None, {"max_depth": 1}, STUMP),
        (STUMP, {"max_depth": np.int64(4)}, td.cart() >> depth(4)),
        (STUMP, {"max_depth__depth": 4}, td.cart() >> depth(4)),
        (STUMP, {"max_depth": None}, td.cart()),
        (STUMP >> td.stop(td.max_leaves(3)), {"max_leaves": None}, STUMP),
        (td.cart(), {"by": td.entropy()}, td.cart(by=td.entropy())),
        (td.cart(), {"class_weights": {1: 2}}, td.cart() >> td.class_weights({1: 2})),
        (td.id3(), {"numbers": True}, td.id3(numbers=True)),
        (td.c45(), {"confidence": 0.1, "two_branches_of": 5}, td.c45(confidence=0.1, min_weight=5)),
        (td.rpart(), {"cost_complexity": 0.1}, td.rpart(cp=0.1)),
        (td.random_forest(), {"n_trees": 7, "max_depth": 2}, td.random_forest(7) >> depth(2)),
        (
            td.gradient_boosting(),
            {"rate": 0.5, "max_leaves": 4, "rounds": 3},
            td.gradient_boosting(3, max_leaves=4, rate=0.5),
        ),
        (
            td.boost(STUMP, td.log_loss()),
            {"holdout": 0.3, "patience": 2},
            td.boost(STUMP, td.log_loss(), patience=2, holdout=0.3),
        ),
        (
            td.cart(),
            {"ridge": 3, "leaves": td.logistic()},
            td.cart() >> td.leaves(td.logistic(ridge=3)),
        ),
        (
            td.cart(by=td.newton()) >> td.leaves(td.linear()),
            {"newton__ridge": 1, "linear__ridge": 2},
            td.cart(by=td.newton(ridge=1)) >> td.leaves(td.linear(ridge=2)),
        ),
        (STUMP >> depth(9), {"max_depth_1": None, "max_depth_2": 3}, td.cart() >> depth(3)),
    ],
)
def test_a_setting_by_name_gives_the_learner_one_would_write(learner, changes, expected):
    params = {f"learner__{name}": value for name, value in changes.items()}
    assert TreeClassifier(learner).set_params(**params).learner == expected


@pytest.mark.parametrize(
    "learner",
    [
        td.c45() >> td.class_weights({0: 2}),
        td.rpart() >> depth(3),
        td.m5(),
        td.trepan(max_leaves=5),
        td.distill(max_leaves=5),
        td.extra_trees(),
        td.gradient_boosting(),
        td.tune([td.ctree(), td.bag(STUMP)]),
    ],
)
def test_each_listed_setting_can_be_set_back(learner):
    estimator = TreeClassifier(learner)
    params = estimator.get_params()
    assert TreeClassifier().set_params(**params).learner == learner
    for name, value in params.items():
        assert clone(estimator).set_params(**{name: value}).learner == learner
    assert "TreeClassifier" in estimator_html_repr(estimator)


@td.stop_rule
def lighter_than(node, weight=3):
    return node.weights.sum() < weight


def test_a_users_strategy_has_settings_too():
    estimator = TreeClassifier(td.cart() >> td.stop(lighter_than()))
    assert estimator.get_params()["learner__weight"] == 3
    assert estimator.set_params(learner__weight=9).learner.stop == lighter_than(9)


@pytest.mark.parametrize(
    ("learner", "name", "value", "message"),
    [
        (STUMP, "max_dept", 2, "Did you mean 'max_depth'.* are: .*bins, .*by, "),
        (STUMP >> depth(2), "max_depth", 2, "learner__max_depth_1, learner__max_depth_2"),
        (STUMP, "max_depth", -1, "0 or more"),
        (STUMP, "by", "entropy", r"split\(by=...\) takes"),
    ],
)
def test_a_bad_setting_is_refused(learner, name, value, message):
    with pytest.raises(td.TreeDSLError, match=message):
        TreeClassifier(learner).set_params(**{f"learner__{name}": value})


def test_a_search_in_two_processes_matches_one_by_hand():
    pipeline = make_pipeline(StandardScaler(), TreeClassifier())
    grid = [
        {"treeclassifier__learner": [td.id3(numbers=True), td.adaboost(STUMP, 3)]},
        {"treeclassifier__learner__max_depth": [1, None]},
    ]
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(*IRIS)
    by_hand = [
        cross_val_score(make_pipeline(StandardScaler(), TreeClassifier(each)), *IRIS, cv=3).mean()
        for each in (td.id3(numbers=True), td.adaboost(STUMP, 3), STUMP, td.cart())
    ]
    assert search.cv_results_["mean_test_score"].tolist() == by_hand


def test_scoring_and_calibration_in_two_processes(penguins):
    estimator = TreeClassifier(td.cart() >> depth(3))
    assert cross_val_score(estimator, *penguins, n_jobs=2).min() > 0.85
    calibrated = CalibratedClassifierCV(estimator, cv=3, n_jobs=2).fit(*penguins)
    assert calibrated.score(*penguins) > 0.9


def test_an_explainer_and_its_clones_use_a_fitted_predictor_as_it_is():
    X, y = IRIS
    predictor = LogisticRegression(max_iter=500).fit(X, y)
    learner = td.cart() >> depth(2) >> td.sample(td.smearing(), rows=300)
    explainer = clone(TreeExplainer(predictor, learner, random_state=3)).fit(X, y[::-1])
    assert explainer.predictor_ is predictor
    assert explainer.model_ == td.explain(learner, predictor, X, seed=3)
    assert explainer.score(X) == np.mean(explainer.predict(X) == predictor.predict(X))
    search = GridSearchCV(explainer, {"learner__max_depth": [0, 3]}, cv=3, n_jobs=2).fit(X)
    assert search.best_params_ == {"learner__max_depth": 3}
    with pytest.raises(td.TreeDSLError, match="predictor__C would have no effect"):
        explainer.set_params(predictor__C=2)


def test_an_explainer_fits_a_clone_of_an_unfitted_predictor(penguins):
    given = TreeClassifier()
    explainer = TreeExplainer(given, td.cart()).set_params(predictor__learner__max_depth=1)
    assert explainer.fit(*penguins).predictor_.model_ == td.fit(STUMP, *penguins)
    assert not hasattr(given, "model_")
    with pytest.raises(ValueError, match="requires y"):
        explainer.fit(penguins[0])


def test_an_explainers_default_learner_follows_the_predictor():
    X, y = IRIS
    for predictor in (LinearRegression().fit(X, y), td.fit(REGRESSION, X, y)):
        explainer = TreeExplainer(predictor, None).set_params(learner__rows=500).fit(X)
        assert is_regressor(explainer) and not hasattr(explainer, "predict_proba")
        assert explainer.score(X) > 0.8
    explainer = TreeExplainer(lambda X: X[:, 0] > 6).set_params(learner__rows=500).fit(X)
    assert is_classifier(explainer) and explainer.classes_.tolist() == [False, True]


def test_the_core_runs_without_scikit_learn_and_the_adapter_names_its_extra():
    code = "import sys; sys.modules['sklearn'] = None; import treedsl; print('core'); "
    run = subprocess.run(
        [sys.executable, "-c", code + "import treedsl.sklearn"], capture_output=True, text=True
    )
    assert run.stdout == "core\n"
    assert "pip install 'treedsl[sklearn]'" in run.stderr
