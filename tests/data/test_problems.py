import numpy as np
import pytest

import grownets as gn
from grownets.data import metrics as scores
from grownets.data.splits import assign_folds, validation_rows


def test_built_in_tables(concrete, penguins):
    assert (concrete.x.shape, concrete.task, concrete.y[0]) == ((1030, 8), "regression", 79.99)
    assert penguins.target.classes == ("Adelie", "Chinstrap", "Gentoo")
    assert penguins.x[0].tolist() == [2, 39.1, 18.7, 181, 3750, 1, 2007]
    assert np.isnan(penguins.x).sum() == 19


@pytest.mark.parametrize(
    ("name", "rows"), [("xor", 4), ("parity-5", 32), ("two-spirals", 194), ("continuous-xor", 100)]
)
def test_tasks_are_balanced(name, rows):
    problem = gn.load_problem(name)
    assert (len(problem), problem.y.sum(), problem.exhaustive) == (rows, rows / 2, True)


def test_the_target_decides_the_task():
    x = np.arange(30.0)[:, None]
    assert gn.Problem(x, ["a", "b", "c"] * 10).task == "classification"
    assert gn.Problem(x, [1.5, 7] * 15).target.classes == (1.5, 7)
    assert gn.Problem(x, np.arange(30)).task == "regression"
    with pytest.raises(gn.InputError, match="task="):
        gn.Problem(x, [1, 2, 3] * 10)


def test_folds_are_stratified_shuffled_and_keep_groups_whole(penguins):
    folds = assign_folds(penguins, 5, np.random.default_rng(0))
    assert all(np.ptp(np.bincount(folds[penguins.labels == k])) <= 1 for k in range(3))
    assert (folds != assign_folds(penguins, 5, np.random.default_rng(1))).any()
    groups = np.arange(344) // 8
    for y in (penguins.y, np.linspace(0, 1, 344)):
        grouped = gn.Problem(penguins.x, y, groups=groups)
        for part in (
            assign_folds(grouped, 5, np.random.default_rng(0)),
            validation_rows(grouped, 0),
        ):
            assert len(set(part)) > 1
            assert all(len(set(part[groups == group])) == 1 for group in set(groups))


def test_scores_match_scikit_learn():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    y, guess = rng.normal(size=(2, 50, 3))
    assert scores.score(y, guess, False) == pytest.approx(metrics.r2_score(y, guess))
    labels = y.argmax(1), guess.argmax(1)
    assert scores.score(y, guess, True) == metrics.accuracy_score(*labels)
    assert 1 - scores.error(y, guess, True) == pytest.approx(
        metrics.balanced_accuracy_score(*labels)
    )


def test_proben1_keeps_its_split(shared):
    problem = gn.read_proben1(shared / "data/proben1/cancer1.dt")
    assert (np.bincount(problem.parts).tolist(), problem.x.shape[1]) == ([350, 175, 174], 9)
