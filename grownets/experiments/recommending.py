"""Choosing the model to recommend. No held-out score is read here."""

import math
from collections.abc import Sequence

import numpy as np

from grownets.experiments.design import Design
from grownets.experiments.subjects import ProblemInfo
from grownets.experiments.table import Row, size_of

# A search can miss at one size what the other runs found, and their scores would flatter its
# formula. Fewer rows raise the training score too, but by less than this on a few hundred.
_MAX_TRAINING_SHORTFALL = 0.01


def recommend(rows: Sequence[Row], subject: ProblemInfo, design: Design) -> None:
    """Mark the smallest contender that is close enough to the best."""
    for row in rows:
        row.other_sizes = list(filter(_fits_as_in_other_runs, row.other_sizes))
    entered = contenders(rows, design)
    if not entered:
        return
    best, bar = validation_bar(entered)
    # A reward has no scale on which a size could be priced.
    price = None if subject.task == "game" else design.max_loss_per_halving

    def is_close(row: Row) -> bool:
        score = row.mean("validation_score") + 1e-9
        if price is None:
            return score >= bar
        # On few rows a standard error is wide, and would give away much score for little size.
        halvings = math.log2(max(size_of(best), 1) / max(size_of(row), 1))
        return score >= max(bar, best.mean("validation_score") - price * halvings)

    close = filter(is_close, entered)
    chosen = min(close, key=lambda row: (size_of(row), -row.mean("validation_score")))
    for row in rows:
        if chosen in row.other_sizes:
            row.resize(chosen)
            chosen = row
    chosen.recommended = True
    chosen.keep_typical_model(design.parameters)


def contenders(rows: Sequence[Row], design: Design) -> list[Row]:
    """The rows of one problem that may be recommended, with the formulas of every size."""
    others = [each for row in rows for each in row.other_sizes]
    sound = [
        row
        for row in (*rows, *others)
        if row.model_json is not None and math.isfinite(row.mean("validation_score"))
    ]
    entered = [row for row in sound if fits(row, design.parameters)] or sound
    # Validation rows may hold too few of a rare class to tell any model from the constant.
    if any(row.mean("evidence") > 0 for row in entered):
        return [row for row in entered if not _is_constant(row)] or entered
    return entered


def _fits_as_in_other_runs(row: Row) -> bool:
    if row.saved is None or row.saved.training_score is None:
        return False
    return row.saved.training_score >= row.mean("training_score") - _MAX_TRAINING_SHORTFALL


def _is_constant(row: Row) -> bool:
    model = row.model()
    return model is not None and not model.used_features


def validation_bar(rows: Sequence[Row]) -> tuple[Row, float]:
    """The contender with the best validation score, and that score less a standard error."""
    best = max(rows, key=lambda row: row.mean("validation_score"))
    # One run has no spread, and nor have repeats of a method that draws no random numbers.
    spread = np.nan_to_num([best.spread("validation_score"), best.mean("validation_noise")]).max()
    splits = len(best.measured) / best.repeats_of_blocks
    return best, float(best.mean("validation_score") - spread / math.sqrt(splits))


def fits(row: Row, budget: int | None) -> bool:
    if budget is None:
        return True
    model = row.model()
    return model is not None and model.parameters <= budget
