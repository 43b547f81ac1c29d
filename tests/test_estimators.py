import re

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import grownets as gn

QUICK = gn.Backprop(hidden=(3,))
X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
Y = X[:, 0] * X[:, 1] + X[:, 0]

pytestmark = pytest.mark.usefixtures("short_search")


@pytest.mark.filterwarnings("ignore:.*outside the model")
@pytest.mark.parametrize("estimator", [gn.Regressor(QUICK), gn.Classifier(QUICK)])
def test_scikit_learn_accepts_them(estimator):
    reason = "repeated rows change the validation rows; test_weights.py compares the losses"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected = dict.fromkeys(names, reason)
    results = check_estimator(
        estimator, expected_failed_checks=expected, on_skip=None, on_fail=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("estimator", [gn.Regressor(), gn.Classifier()])
def test_the_default_trainer_passes_the_checks_that_depend_on_the_trainer(estimator):
    """Degenerate tables and repeatable fits. All checks together would take it half a minute."""
    wanted = re.compile("fit2d|one_label|idempotent|invariance|regressors_train|regressors_int")
    pairs = estimator_checks_generator(estimator)
    checks = {check.func.__name__: (each, check) for each, check in pairs}
    names = list(filter(wanted.search, checks))
    assert len(names) >= 6
    for each, check in map(checks.get, names):
        check(each)


def test_terms_make_it_predict_with_the_formula():
    regressor = gn.Regressor(gn.Backprop(hidden=(8,)), terms=4, random_state=0).fit(X, Y)
    assert regressor.formula_.terms <= 4
    assert (regressor.predict(X) == regressor.formula_(X)[:, 0]).all()
    assert regressor.score(X, Y) > 0.98


def test_symbols_make_it_predict_with_a_formula():
    classifier = gn.Classifier(QUICK, symbols=4, random_state=0)
    labels = np.where(X[:, 0] > X[:, 1], "above", "below")
    formula = classifier.fit(X, labels).formula_
    assert isinstance(formula, gn.Formula) and formula.symbols <= 4
    assert formula.predict(X).tolist() == classifier.predict(X).tolist()
    assert classifier.score(X, labels) > 0.95
    with pytest.raises(gn.InputError, match="not both"):
        classifier.set_params(terms=3).fit(X, labels)


def test_without_terms_it_predicts_with_the_network_and_still_has_a_formula():
    regressor = gn.Regressor(random_state=0)
    with pytest.raises(NotFittedError):
        print(regressor.formula_)
    first = regressor.fit(X, Y).formula_
    assert (regressor.predict(X) == regressor.network_(X)[:, 0]).all()
    np.testing.assert_allclose(regressor.fit(X, -Y).formula_(X), -first(X), atol=0.2)


def test_a_search_reaches_the_trainers_settings():
    trainer = gn.Cascade(max_units=2)
    pipeline = make_pipeline(StandardScaler(), gn.Regressor(trainer, random_state=0))
    search = GridSearchCV(pipeline, {"regressor__trainer__pool": np.array([2, 3])}, cv=2).fit(X, Y)
    best = search.best_params_["regressor__trainer__pool"]
    assert search.best_estimator_[-1].trainer == gn.Cascade(max_units=2, pool=best)
    assert search.best_estimator_.get_params()["regressor__trainer__pool"] == best
    assert pipeline[-1].trainer == gn.Cascade(max_units=2)


def test_settings_reach_named_and_inner_trainers():
    assert gn.Regressor("cascade").set_params(trainer__pool=3).trainer == gn.Cascade(pool=3)
    pruner = gn.Classifier().set_params(trainer=gn.Prune(base=QUICK), trainer__base__hidden=[2])
    assert clone(pruner).get_params()["trainer__base__hidden"] == (2,)
    with pytest.raises(ValueError, match="Did you mean 'pool'"):
        gn.Regressor("cascade").set_params(trainer__pol=3)


def test_a_table_with_text_and_gaps_survives_joblib(penguins, tmp_path):
    frame, species = penguins.frame(), pd.Series(penguins.y, name="species")
    classifier = gn.Classifier(QUICK, terms=10, random_state=0).fit(frame, species)
    joblib.dump(classifier, tmp_path / "classifier.joblib")
    shares = joblib.load(tmp_path / "classifier.joblib").predict_proba(frame)
    assert (shares == classifier.predict_proba(frame)).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert classifier.score(frame, species) > 0.95
    assert classifier.formula_.predict(frame).tolist() == classifier.predict(frame).tolist()
    with pytest.warns(UserWarning, match="feature names"):
        assert (classifier.predict_proba(frame.to_numpy()) == shares).all()


@pytest.mark.parametrize("step", ["passthrough", OneHotEncoder()])
def test_text_and_sparse_columns_from_a_column_transformer(step):
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "high", "low")})
    y = X[:, 0] + (X[:, 1] > 0)
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (step, ["kind"]), sparse_threshold=1
    )
    pipeline = make_pipeline(columns, gn.Regressor(QUICK, random_state=0))
    assert pipeline.fit(frame[:60], y[:60]).score(frame[60:], y[60:]) > 0.99


def test_columns_with_two_rows_of_names():
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("a", "min"), ("a", "max")]))
    regressor = gn.Regressor(QUICK, random_state=0)
    assert (regressor.fit(frame, Y).predict(frame) == regressor.fit(X, Y).predict(X)).all()


def test_labels_come_back_exactly_as_given():
    labels = np.array(["male", "Male", " male"])[np.digitize(X[:, 0], [-0.3, 0.3])]
    classifier = gn.Classifier(QUICK, random_state=0).fit(X, labels)
    assert classifier.network_.classes == (" male", "Male", "male")
    assert classifier.score(X, labels) > 0.9


def test_they_warn_outside_the_domain():
    for estimator, y in (gn.Regressor(QUICK), Y), (gn.Classifier(QUICK), Y > 0):
        estimator.fit(X, y)
        with pytest.warns(gn.OutsideDomainWarning, match="1 of 2 rows"):
            estimator.predict([[0, 0], [9, 0]])


def test_a_polars_frame_with_text_and_dates():
    kind = np.where(X[:, 1] > 0, "high", "low")
    days = np.arange(80).astype("datetime64[D]")
    frame, y = pl.DataFrame({"day": days, "kind": kind, "size": X[:, 0]}), X[:, 0] + (X[:, 1] > 0)
    regressor = gn.Regressor(QUICK, random_state=0).fit(frame, pl.Series("y", y))
    assert regressor.network_.columns == ("kind", "size")
    assert regressor.score(frame, y) > 0.99
    assert (regressor.network_.predict(frame.lazy()) == regressor.predict(frame)).all()
