import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

import grownets as gn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal([5, -3, 0], [1, 10, 0.1], (30, 3))
BEYOND = 1.5 * X


def random_steps(rng):
    def either():
        return bool(rng.integers(2))

    steps = [
        StandardScaler(with_mean=either(), with_std=either()),
        MinMaxScaler((-2, 3), clip=either()),
        MaxAbsScaler(),
        RobustScaler(with_centering=either(), with_scaling=either()),
        PCA(2, whiten=either()),
        "passthrough",
    ]
    return [steps[at] for at in rng.permutation(len(steps))[: rng.integers(4)]]


def random_settings(rng):
    return {
        "hidden_layer_sizes": tuple(rng.integers(1, 6, rng.integers(1, 4))),
        "activation": str(rng.choice(["identity", "logistic", "tanh", "relu"])),
        "max_iter": 3,
        "random_state": 0,
    }


def test_random_regressors_match():
    rng = np.random.default_rng(0)
    for _ in range(30):
        last = MLPRegressor(**random_settings(rng))
        if rng.random() < 0.3:
            last = TransformedTargetRegressor(last, transformer=StandardScaler())
        y = rng.normal(7, 3, (len(X), rng.integers(1, 3))).squeeze()
        pipeline = make_pipeline(*random_steps(rng), last).fit(X, y)
        predicted = gn.from_sklearn(pipeline).predict(BEYOND)
        np.testing.assert_allclose(predicted, pipeline.predict(BEYOND), 1e-9, 1e-9)


def test_random_classifiers_match():
    rng = np.random.default_rng(0)
    for labels in [["no", "yes"], [9, 2, 5], [True, False], ["b", "B", "a", "c"]] * 7:
        pipeline = make_pipeline(*random_steps(rng), MLPClassifier(**random_settings(rng)))
        network = gn.from_sklearn(pipeline.fit(X, np.resize(labels, len(X))))
        expected = pipeline.predict_proba(BEYOND)[:, 1 if len(labels) == 2 else 0 :]
        np.testing.assert_allclose(network(BEYOND), expected, 1e-9, 1e-9)
        assert network.predict(BEYOND).tolist() == pipeline.predict(BEYOND).tolist()


def test_several_labels_give_a_probability_each():
    classifier = MLPClassifier((3,), max_iter=3).fit(X, X[:, :2] > [5, 0])
    np.testing.assert_allclose(gn.from_sklearn(classifier)(X), classifier.predict_proba(X))


def test_a_search_gives_its_best_network_with_the_column_names():
    frame = pd.DataFrame(X, columns=["sand", "age", "water"])
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(max_iter=3))
    search = GridSearchCV(pipeline, {"mlpregressor__alpha": [0.1, 1]}, cv=2).fit(frame, X[:, 0])
    predicted = gn.from_sklearn(search).predict(frame[["water", "sand", "age"]])
    np.testing.assert_allclose(predicted, search.predict(frame))


def test_other_estimators_are_refused_by_name():
    nonlinear = make_pipeline(Normalizer(), MLPRegressor(max_iter=1)).fit(X, X[:, 0])
    for estimator, message in [
        (nonlinear, "Normalizer"),
        (Ridge().fit(X, X[:, 0]), "Ridge"),
        (StandardScaler().fit(X), "StandardScaler is not supported here"),
        (MLPRegressor(), "not fitted"),
        ("model.pkl", "str"),
    ]:
        with pytest.raises(gn.InputError, match=message):
            gn.from_sklearn(estimator)


TABLE = pd.DataFrame(
    {
        "sand": X[:, 0].astype(np.float32),
        "age": np.arange(30),
        "grade": np.resize([30, 10, 20, 10], 30),
        "mix": np.resize(["wet", "dry", "wet", "dry", "wet", "damp", "icy"], 30),
        "site": np.resize(["north", "", "south", "north", "north"], 30),
        "note": [f"batch {row}" for row in range(30)],
    }
)
SCALED = (StandardScaler(), ["sand", "age"])


def mixed_pipeline(table, *branches, **options):
    columns = make_column_transformer(*branches, **options)
    return make_pipeline(columns, MLPRegressor(hidden_layer_sizes=4, max_iter=2)).fit(
        table, X[:, 1]
    )


def through_onnx(pipeline, table, folder, **options):
    (folder / "m.onnx").write_bytes(to_onnx(pipeline, table[:1], **options).SerializeToString())
    return gn.load(folder / "m.onnx")


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(),
        OneHotEncoder(drop="first", sparse_output=False),
        OneHotEncoder(handle_unknown="ignore"),
        OrdinalEncoder(),
    ],
)
def test_categories_of_text_and_numbers(encoder, tmp_path):
    pipeline = mixed_pipeline(TABLE, SCALED, (encoder, ["mix", "grade"]))
    for network in gn.from_sklearn(pipeline), through_onnx(pipeline, TABLE, tmp_path):
        assert network.columns == ("sand", "age", "grade", "mix")
        network.save(tmp_path / "network.json")
        predicted = gn.load(tmp_path / "network.json").predict(TABLE)
        np.testing.assert_allclose(predicted, pipeline.predict(TABLE), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "steps",
    [
        [OneHotEncoder(handle_unknown="ignore")],
        [OneHotEncoder(handle_unknown="ignore", min_frequency=5)],
        [OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=5)],
        [OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, drop="first")],
        [SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")],
        [SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore")],
        [
            SimpleImputer(strategy="most_frequent"),
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        ],
    ],
)
def test_missing_rare_and_unknown_categories(steps):
    table = TABLE.assign(mix=TABLE["mix"].mask(TABLE.index % 9 == 0))
    pipeline = mixed_pipeline(table, ("passthrough", ["sand"]), (make_pipeline(*steps), ["mix"]))
    table.loc[1, "mix"] = "molten"
    with pytest.warns(UserWarning, match="1 of 30 rows"):
        predicted = gn.from_sklearn(pipeline).predict(table)
    np.testing.assert_allclose(predicted, pipeline.predict(table))


def test_an_imputer_of_blank_text(tmp_path):
    imputer = SimpleImputer(strategy="most_frequent", missing_values="")
    pipeline = mixed_pipeline(TABLE, SCALED, (make_pipeline(imputer, OneHotEncoder()), ["site"]))
    for network in gn.from_sklearn(pipeline), through_onnx(pipeline, TABLE, tmp_path):
        for table in TABLE, TABLE.replace("", np.nan):
            np.testing.assert_allclose(network.predict(table), pipeline.predict(TABLE), atol=1e-5)


def test_the_categories_of_an_array_are_its_values(tmp_path):
    x = TABLE[["sand", "grade", "age"]].to_numpy(np.float32)
    pipeline = mixed_pipeline(x, (OneHotEncoder(), [1]), remainder="passthrough")
    for network in gn.from_sklearn(pipeline), through_onnx(pipeline, x, tmp_path):
        np.testing.assert_allclose(network.predict(x), pipeline.predict(x), atol=1e-5)


def test_a_column_that_is_both_number_and_category_is_refused():
    pipeline = mixed_pipeline(TABLE, SCALED, (OneHotEncoder(), ["age"]))
    with pytest.raises(gn.InputError, match="'age' is used both"):
        gn.from_sklearn(pipeline)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_column_without_values_is_ignored():
    x = np.where([False, True, False], np.nan, X)
    pipeline = make_pipeline(SimpleImputer(), MLPRegressor(max_iter=2)).fit(x, X[:, 0])
    np.testing.assert_allclose(gn.from_sklearn(pipeline).predict(x), pipeline.predict(x))


def test_skl2onnx_with_an_integer_column(tmp_path):
    table = TABLE[["sand", "age"]]
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(max_iter=2)).fit(table, X[:, 1])
    predicted = through_onnx(pipeline, table, tmp_path).predict(table)
    np.testing.assert_allclose(predicted, pipeline.predict(table), atol=1e-5)


@pytest.mark.parametrize("zipmap", [True, False])
def test_skl2onnx_with_several_labels_a_row(tmp_path, zipmap):
    x = X.astype(np.float32)
    classifier = MLPClassifier((3,), max_iter=3).fit(x, x > [5, 0, 0])
    network = through_onnx(classifier, x, tmp_path, options={"zipmap": zipmap})
    np.testing.assert_allclose(network(x), classifier.predict_proba(x), atol=1e-5)


def test_a_missing_category_keeps_its_weights_through_onnx(tmp_path):
    table = TABLE.assign(mix=TABLE["mix"].where(np.arange(len(TABLE)) % 4 != 1))
    pipeline = mixed_pipeline(table, SCALED, (OneHotEncoder(), ["mix"]))
    network = through_onnx(pipeline, table, tmp_path)
    np.testing.assert_allclose(network.predict(table), pipeline.predict(table), atol=1e-5)


def test_a_dropped_column_may_have_missing_values_through_onnx(tmp_path):
    table = TABLE.assign(unused=np.nan)
    pipeline = mixed_pipeline(table, SCALED, (OneHotEncoder(), ["mix"]))
    network = through_onnx(pipeline, table, tmp_path)
    np.testing.assert_allclose(network.predict(table), pipeline.predict(table), atol=1e-5)
