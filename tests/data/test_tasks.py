from collections import Counter

import numpy as np
import pytest

import grownets as gn


def test_addition_multiplication():
    task = gn.load_problem("addition-multiplication")
    answers = dict(zip(map(tuple, task.x.tolist()), task.y, strict=True))
    assert len(answers) == 9 * 9 * 82 * 2 and Counter(task.y)["equal"] == 2 * 81
    assert [answers[3, 4, total, 0] for total in (6, 7, 8)] == ["above", "equal", "below"]
    assert [answers[9, 9, total, 1] for total in (80, 81, 82)] == ["above", "equal", "below"]


def test_odd_even():
    task = gn.load_problem("odd-even")
    for x, numbers in ((task.x, range(100)), (task.beyond, range(100, 130))):
        assert (x @ [10, 1]).tolist() == list(numbers)
        assert task.at(x).y.tolist() == [("even", "odd")[number % 2] for number in numbers]


@pytest.mark.parametrize(("name", "heard"), [("pronouns", 32), ("pronouns-addressed", 8)])
def test_the_child_speaks_only_in_the_test_rows(name, heard):
    task = gn.load_problem(name)
    speaker, listener, referent = task.x.T
    assert (referent == np.where(task.y == "me", speaker, listener)).all()
    assert (speaker != listener).all() and ((speaker == 0) == (task.parts == 2)).all()
    training = task.without_test_rows()
    assert (len(training), len(task)) == (heard, heard + 8)
    assert training.x[:, 1].any() == (name == "pronouns")


def test_the_spirals_rule_gives_each_arm_its_class():
    task = gn.load_problem("two-spirals")
    assert task.y.tolist() == [1] * 97 + [0] * 97
    assert (task.rule((task.x[:96] + task.x[1:97]) / 2) == 1).all()


@pytest.mark.parametrize("name", ["continuous-xor", "two-spirals", "addition-multiplication"])
def test_unseen_points_lie_between_and_beyond_the_rows(name):
    task = gn.load_problem(name)
    low, high = task.x.min(axis=0), task.x.max(axis=0)
    assert len(task.between) > 1000 and ((low <= task.between) & (task.between <= high)).all()
    assert len(task.beyond) > 1000 and ((task.beyond < low) | (task.beyond > high)).any(1).all()
    assert set(map(tuple, task.between)).isdisjoint(map(tuple, task.x))
