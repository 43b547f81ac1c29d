from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import grownets as gn

RNG = np.random.default_rng(0)
VALUES, Y = RNG.normal(size=(2, 40)).round(3)
QUICK = gn.Backprop(hidden=(3,))
COLUMNS = {
    "Decimal": [Decimal(str(each)) for each in VALUES],
    "pd.NA": pd.Series([*VALUES[1:], pd.NA]),
    "nullable": pd.array([*range(39), None], dtype="Int64"),
    "text": VALUES.astype(str),
    "a question mark": [*VALUES[1:], "?"],
    "decimal commas": [str(each).replace(".", ",") for each in VALUES],
    "currency": [f"${1000 * abs(each):,.2f}" for each in VALUES],
    "labels": ["male", "Male", "female", None, "NA"] * 8,
    "identifiers": [f"K{n}x" for n in range(40)],
    "dates": pd.date_range("2020", periods=40).date,
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_frame_gives_what_its_file_gives(tmp_path, name):
    frame = pd.DataFrame({"a": COLUMNS[name], "b": VALUES[::-1]})
    frame.assign(y=Y).to_csv(tmp_path / "t.csv", index=False)
    expected, problem = gn.read_table(tmp_path / "t.csv", "y"), gn.Problem(frame, Y.astype(str))
    assert (problem.columns, problem.notes) == (expected.columns, expected.notes)
    np.testing.assert_array_equal(problem.x, expected.x)
    np.testing.assert_array_equal(problem.y, Y)
    np.testing.assert_array_equal(gn.train(problem, QUICK).network.matrix(frame), expected.x)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*VALUES[1:], "oops"], "row 39, column 'a': 'oops' is not a number"),
        ([f"{n} kg" for n in range(40)], "number with a unit"),
        (pd.to_timedelta(VALUES, "h"), "is a duration"),
    ],
)
def test_a_frame_is_refused_as_its_file_is(cells, message):
    with pytest.raises(gn.InputError, match=message):
        gn.Problem(pd.DataFrame({"a": cells}), Y)


def test_polars_gives_what_pandas_gives():
    data = {"site": ["N", None] * 20, "a": [None, *VALUES[1:]], "d": COLUMNS["Decimal"]}
    expected = gn.Problem(pd.DataFrame(data), Y)
    problem = gn.Problem(pl.DataFrame(data).cast({"site": pl.Categorical}), pl.Series("loss", Y))
    assert problem.columns == expected.columns and problem.target.names == ("loss",)
    np.testing.assert_array_equal(problem.x, expected.x)


@pytest.mark.parametrize("grades", [np.array([1, 2, 3]), np.float32([0.1, 0.2, 0.3])])
@pytest.mark.parametrize("as_category", [False, True])
def test_a_numeric_category_is_given_by_its_value(grades, as_category):
    grade, y = np.tile(grades, 20), np.tile([0.0, 10.0, 5.0], 20)
    frame = pd.DataFrame({"grade": pd.Categorical(grade) if as_category else grade})
    frame["w"] = RNG.normal(size=60)
    problem = gn.Problem(frame, y, "regression", categorical="grade")
    assert problem.columns[0].levels == tuple(map(str, grades))
    network = gn.train(problem, QUICK).network
    for table in (frame, frame.to_numpy(), frame.to_numpy(float), frame.to_numpy().tolist()):
        np.testing.assert_allclose(network.predict(table), y, atol=0.1)


def test_an_array_gives_a_word_by_itself_or_by_its_index(penguins, penguin_network):
    frame = penguins.frame()[:20]
    expected = penguin_network.predict(frame).tolist()
    assert penguin_network.predict(frame.to_numpy()).tolist() == expected
    assert penguin_network.predict(penguins.x[:20]).tolist() == expected


def test_a_numbered_identifier_is_no_input():
    problem = gn.Problem(pd.DataFrame({"patient_id": range(500, 580, 2), "a": VALUES}), Y)
    assert [each.name for each in problem.columns] == ["a"]
    assert problem.notes == ("not used: patient_id (an identifier)",)


def test_a_few_digits_as_text_are_classes():
    assert gn.Problem(VALUES[:, None], list("0123") * 10).target.classes == tuple("0123")


@pytest.mark.parametrize("rows", [1, 5])
def test_a_few_rows_give_what_many_give(penguins, penguin_network, rows):
    frame = penguins.frame()
    expected = penguin_network.matrix(frame)[:rows]
    np.testing.assert_array_equal(penguin_network.matrix(frame[:rows]), expected)
