"""What a run leaves behind. Its size does not depend on the number of rows."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel

from grownets._util.errors import InputError
from grownets.trainers.training import Result

# These two keep a run's file small.
_CURVE_POINTS = 50
_LONGEST_REASON = 500

Curve = tuple[tuple[int, float, float | None], ...]
"""Points of (epochs, training loss, validation loss)."""


class Outcome(BaseModel, frozen=True):
    """What one run measured of one form."""

    form: str
    failure: str | None = None
    final: bool = False
    """The failure is a refusal, which another attempt would meet again."""
    applies: bool = True
    """False if the network has no such form, as a recurrent one has no polynomial."""
    score: float | None = None
    error: float | None = None
    balanced_accuracy: float | None = None
    auc: float | None = None
    """Both are measured only where classes are uneven."""
    training_score: float | None = None
    """For a model that may be recommended: the same measure as `validation_score`, on its rows."""
    validation_score: float | None = None
    """The score on validation rows inside the training rows, which the recommendation rests on.

    It is the Brier skill score wherever there is `evidence`, and else the same measure as `score`.
    """
    evidence: float | None = None
    """How far a classifier beats the constant on its training rows, in nats, net of its size."""
    validation_noise: float | None = None
    """Its standard error over those rows or episodes, where there are no folds to show it."""
    parameters: float | None = None
    operations: float | None = None
    symbols: float | None = None
    solved: bool | None = None
    """Whether the model meets a task's criterion or a game's goal."""
    evaluations: int | None = None
    """The networks that training scored, on a task or a game."""
    front: tuple["Outcome", ...] = ()
    """For the form `formula`, the run's formulas, smallest first."""
    fidelity: float | None = None
    seconds: float | None = None
    model: str | None = None
    """The content of a model file."""
    blocks: tuple[float, ...] = ()
    """The score on each part of a fixed test set, which shows how much it owes to those rows."""
    curve: Curve = ()
    curve_evaluations: tuple[int, ...] = ()
    """On a task or a game, the evaluations at each point of the curve."""
    sample: tuple[tuple[float, float], ...] = ()
    """Some (actual, predicted) values of the first output."""
    confusion: tuple[tuple[int, int, int], ...] = ()
    """(actual class, predicted class, count)."""
    extra: dict[str, Any] = {}

    @classmethod
    def of_error(cls, form: str, error: BaseException) -> "Outcome":
        final = isinstance(error, InputError)
        reason = str(error) if final else f"{type(error).__name__}: {error}".removesuffix(": ")
        text = reason[:_LONGEST_REASON].encode(errors="replace").decode()
        return cls(form=form, failure=text or "refused", final=final)


class RunRecord(BaseModel, frozen=True):
    """The content of one file in the store."""

    key: str
    problem: str
    method: str
    seed: int
    outcomes: tuple[Outcome, ...]

    @property
    def finished(self) -> bool:
        return all(outcome.failure is None for outcome in self.outcomes)


def worth_retrying(outcomes: Iterable[Outcome]) -> bool:
    return any(outcome.failure is not None and not outcome.final for outcome in outcomes)


def curve_of(result: Result, with_evaluations: bool) -> dict[str, Any]:
    """The run's history, thinned to the first step and the best of each stretch after it."""
    records = [
        each for each in result.records if math.isfinite(each.loss + (each.validation_loss or 0))
    ]
    if not records:
        return {}
    ends = np.unique(np.linspace(1, len(records), _CURVE_POINTS).astype(int))
    stretches = (records[first:end] for first, end in itertools.pairwise([0, *ends]))
    points = [min(stretch, key=lambda each: each.loss) for stretch in stretches]
    found: dict[str, Any] = {
        "curve": [(each.epochs, each.loss, each.validation_loss) for each in points]
    }
    if with_evaluations:
        found["curve_evaluations"] = [each.evaluations for each in points]
    return found
