import numpy as np
import pytest
from scipy.special import softmax

import grownets as gn
from grownets._util.interrupts import time_limit
from grownets.data.metrics import score
from grownets.optim.dataset import Dataset
from grownets.optim.losses import NO_LINK, SOFTMAX_LINK
from grownets.trainers.teacher.screening import nonlinear_inputs
from grownets.trainers.teacher.teaching import train_teacher
from grownets.trainers.teacher.trees import boost

X = np.random.default_rng(0).uniform(-1, 1, (900, 3))
NOISE = np.random.default_rng(1).normal(size=900)


def test_trees_give_what_their_questions_and_leaves_say():
    y = np.eye(3)[np.digitize(X[:, 0] * X[:, 1], [-0.1, 0.1])]
    trees = boost(Dataset(X[:600], y[:600]), SOFTMAX_LINK, 100, np.random.default_rng(0))
    answers = X[600:, trees.features] > trees.thresholds
    places = answers @ 2 ** np.arange(answers.shape[2])[::-1]
    scores = trees.base + trees.leaves[np.arange(len(trees)), :, places].sum(axis=1)
    np.testing.assert_allclose(trees(X[600:]), softmax(scores, axis=1), atol=1e-9)
    assert score(y[600:], trees(X[600:]), classes=True) > 0.9


def test_trees_follow_the_heavy_rows_and_stop_early_on_noise():
    rng = np.random.default_rng(0)
    heavy = np.arange(900) % 2 == 0
    y = np.where(heavy, 1.0, -1.0)[:, None]
    trees = boost(Dataset(0 * X, y, np.where(heavy, 1.5, 0.5)), NO_LINK, 50, rng)
    np.testing.assert_allclose(trees(0 * X), 0.5)
    rows = Dataset(X, NOISE[:, None])
    assert len(boost(rows.subset(heavy), NO_LINK, 1000, rng, rows.subset(~heavy))) <= 50


def test_trees_join_the_teacher_for_steps_and_not_for_a_plane():
    steps = np.sign(np.sin(9 * X)).sum(axis=1)
    weights = []
    for truth in (steps, X @ [3.0, 2.0, 1.0]):
        y = 100 + truth + 0.1 * NOISE
        teacher = train_teacher(gn.Problem(X[:600], y[:600]))
        missed = np.mean((teacher(X[600:])[:, 0] - y[600:]) ** 2)
        assert missed < 0.15 * y.var()
        assert 0.5 < teacher.noise[0] / missed < 2
        weights.append(teacher.ensemble.tree_weight)
    assert weights[0] > 0.5
    assert weights[1] < 0.2


@pytest.mark.parametrize("rows", [8, 300])
@pytest.mark.parametrize("seconds", [0, None])
def test_a_teacher_gives_probabilities_for_any_table_and_time(rows, seconds):
    problem = gn.load_problem("penguins").subset(np.linspace(0, 343, rows).astype(int))
    with time_limit(seconds):
        teacher = train_teacher(problem, effort=0.2)
    np.testing.assert_allclose(teacher(problem.x).sum(axis=1), 1)
    assert teacher.held_out.shape == (teacher.validation.sum(), 3)


def test_screening_finds_a_product_among_many_inputs():
    x = np.random.default_rng(0).normal(size=(600, 1200))
    found = nonlinear_inputs(x, x[:, [7]] * x[:, [1100]])
    assert found[[7, 1100]].all()
    assert found.sum() < 10
