"""The classic tasks and the cognitive ones. None of them keeps rows back for validation."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grownets._util.arrays import Floats
from grownets._util.errors import check_count
from grownets.data.problem import TEST, TRAINING, Problem
from grownets.models.sampling import probe_rows
from grownets.models.target import class_targets

# Each bit doubles the rows, of which this gives 65,536.
MAX_PARITY_BITS = 16

# The people of the pronoun task.
_CHILD = 0
_PEOPLE = range(-2, 3)

Rule = Callable[[Floats], NDArray[Any]]


class Task(Problem):
    """A classification whose `rule` gives the true label of any point, not only of its rows.

    `between` and `beyond` are points that it does not train on, inside and outside its rows' box.
    """

    def __init__(
        self,
        name: str,
        x: Floats,
        rule: Rule,
        *,
        columns: Sequence[str] = ("x1", "x2"),
        target: str = "y",
        unseen: tuple[Floats, Floats] | None = None,
    ) -> None:
        inputs = pd.DataFrame(x, columns=columns)
        labels = pd.Series(rule(x), name=target)
        super().__init__(inputs, labels, "classification", name=name, exhaustive=True)
        self.rule = rule
        self.between, self.beyond = unseen or probe_rows(x, np.ones(len(columns), dtype=bool))

    def at(self, x: Floats) -> "Task":
        """The same task on other rows."""
        moved = copy.copy(self)
        moved.x = x
        moved.targets = class_targets(self.rule(x), self.target.classes or ())
        return moved


def parity(bits: int, name: str | None = None) -> Problem:
    check_count("the bits of parity-N", bits, 2, MAX_PARITY_BITS)
    x = _grid(*[(0, 1)] * bits)
    odd = x.sum(axis=1).astype(int) % 2
    return Problem(x, odd, "classification", name=name or f"parity-{bits}", exhaustive=True)


def xor() -> Problem:
    return parity(2, "xor")


def two_spirals() -> Task:
    step = np.arange(97)
    angle = step * np.pi / 16
    radius = 6.5 * (104 - step) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return Task("two-spirals", np.vstack([arm, -arm]), _nearer_arm)


def _nearer_arm(x: Floats) -> NDArray[Any]:
    angle = (104 - np.hypot(*x.T) * 104 / 6.5) * np.pi / 16
    return np.where(np.cos(np.arctan2(x[:, 0], x[:, 1]) - angle) > 0, 1, 0)


def continuous_xor() -> Task:
    return Task("continuous-xor", _grid(range(1, 11), range(1, 11)) / 10, _one_is_high)


def _one_is_high(x: Floats) -> NDArray[Any]:
    return np.where((x[:, 0] > 0.55) != (x[:, 1] > 0.55), 1, 0)


def addition_multiplication() -> Task:
    """Is x1 + x2 (x4 = 0) or x1 × x2 (x4 = 1) below, equal to or above x3?"""
    digits = range(1, 10)
    halves = np.arange(1.5, 9)
    totals = range(1, 83)
    wider = _grid(range(12), range(12), totals, (0, 1))
    beyond = wider[~np.isin(wider[:, :2], digits).all(axis=1)]
    return Task(
        "addition-multiplication",
        _grid(digits, digits, totals, (0, 1)),
        _compare_result,
        columns=("x1", "x2", "x3", "x4"),
        target="result",
        unseen=(_grid(halves, halves, totals, (0, 1)), beyond),
    )


def _compare_result(x: Floats) -> NDArray[Any]:
    result = np.where(x[:, 3] > 0.5, x[:, 0] * x[:, 1], x[:, 0] + x[:, 1])
    return np.select([result < x[:, 2], result > x[:, 2]], ["below", "above"], "equal")


def odd_even() -> Task:
    """The numbers 0 to 99 as two decimal digits. In binary, the last input would be the answer."""
    return Task(
        "odd-even",
        _grid(range(10), range(10)),
        _oddness,
        columns=("tens", "ones"),
        target="number",
        unseen=(np.empty((0, 2)), _grid(range(10, 13), range(10))),
    )


def _oddness(x: Floats) -> NDArray[Any]:
    return np.where(np.rint(x[:, 1]) % 2 == 1, "odd", "even")


def pronouns(overheard: bool = True) -> Problem:
    """Is the referent "me" or "you"? The child is person 0, and four adults are ±1 and ±2.

    Training rows are what the adults say to the child and, if `overheard`, to each other. The test
    rows are what the child should say.
    """
    rows = [
        (speaker, listener, referent, word)
        for speaker, listener in itertools.permutations(_PEOPLE, 2)
        for referent, word in ((speaker, "me"), (listener, "you"))
        if overheard or _CHILD in (speaker, listener)
    ]
    table = pd.DataFrame(rows, columns=["speaker", "listener", "referent", "pronoun"])
    return Problem(
        table.drop(columns="pronoun"),
        table["pronoun"],
        name="pronouns" if overheard else "pronouns-addressed",
        parts=np.where(table["speaker"] == _CHILD, TEST, TRAINING),
        exhaustive=True,
    )


def _grid(*values: Iterable[float]) -> Floats:
    return np.array(list(itertools.product(*values)), dtype=np.float64)


TASKS: dict[str, Callable[[], Problem]] = {
    "xor": xor,
    "two-spirals": two_spirals,
    "continuous-xor": continuous_xor,
    "addition-multiplication": addition_multiplication,
    "odd-even": odd_even,
    "pronouns": pronouns,
    "pronouns-addressed": partial(pronouns, overheard=False),
}
