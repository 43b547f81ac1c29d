"""Choosing the model to recommend. No held-out score is read here."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from grownets.experiments.design import Design
from grownets.experiments.subjects import ProblemInfo
from grownets.experiments.table import Row, size_of
from grownets.optim.model_selection import smallest_within

# A search can miss at one size what the other runs found, and their scores would flatter its
# formula. Fewer rows raise the training score too, but by less than this on a few hundred.
_MAX_TRAINING_SHORTFALL = 0.01
# Efron's weight. In 16 comparisons on ten tables that no benchmark uses, it halved the distance
# from the best held-out score of any model as small.
_VALIDATION_WEIGHT = 0.632
# About a 95% interval.
_STANDARD_ERRORS = 2
# A weak signal lies wholly within that interval. So beyond one standard error, a smaller model may
# give up only this fraction of the highest score.
_MAX_SCORE_GIVEN_UP = 0.1
# Near a score of 1, a fixed price would give away several times the error for a smaller model. This
# fraction of the error equals the default price at a score of 0.88.
_MAX_ERROR_PER_HALVING = 0.25
# Scores this close differ only by rounding.
_TIE = 1e-9


def recommend(rows: Sequence[Row], subject: ProblemInfo, design: Design) -> None:
    """Among the contenders that are not clearly behind the best, mark the best for its size."""
    fronts = {row: row.other_sizes for row in rows}
    for row in rows:
        row.other_sizes = list(filter(_fits_as_in_other_runs, row.other_sizes))
    entered = contenders(rows, design)
    if not entered:
        return
    best = max(entered, key=estimated_score)
    highest = estimated_score(best)
    noise = _standard_error(best)
    # A reward has no scale on which a size could be priced.
    if subject.task == "game" or design.max_loss_per_halving is None:
        chosen = smallest_within(
            entered, size_of, lambda row: -estimated_score(row), noise - highest + _TIE
        )
    else:
        margin = _STANDARD_ERRORS * noise
        if subject.scoring == "folds":
            # Nadeau and Bengio's correction, as the folds share their training rows.
            margin *= math.sqrt(1 + _splits(best) / (design.folds - 1))
        bar = highest - max(noise, min(margin, _MAX_SCORE_GIVEN_UP * highest)) - _TIE
        close = [row for row in entered if estimated_score(row) >= bar]
        price = min(design.max_loss_per_halving, _MAX_ERROR_PER_HALVING * (1 - highest))

        def cost(row: Row) -> float:
            return price * math.log2(max(size_of(row), 1)) - estimated_score(row)

        chosen = smallest_within(close, size_of, cost, min(map(cost, close)) + _TIE)
    if chosen.form == "formula":
        chosen = _show_at_its_size(chosen, fronts)
    chosen.recommended = True
    chosen.keep_typical_model(design.parameters)


def _show_at_its_size(chosen: Row, fronts: Mapping[Row, Sequence[Row]]) -> Row:
    """Give each method's formula row the size nearest the chosen one. Returns the chosen row.

    The methods share one front, so a row of another size would suggest a difference between them.
    """
    symbols = chosen.median("symbols")
    shown = chosen
    for row, others in fronts.items():
        if chosen in others:
            row.resize(chosen)
            shown = row
        elif others:
            nearest = min(row, *others, key=lambda each: abs(each.median("symbols") - symbols))
            row.resize(nearest)
    return shown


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
    if any(row.shows_signal for row in entered):
        return [row for row in entered if not _is_constant(row)] or entered
    return entered


def _fits_as_in_other_runs(row: Row) -> bool:
    if row.saved is None or row.saved.training_score is None:
        return False
    return row.saved.training_score >= row.mean("training_score") - _MAX_TRAINING_SHORTFALL


def _is_constant(row: Row) -> bool:
    model = row.model()
    return model is not None and not model.used_features


def estimated_score(row: Row) -> float:
    """The score to expect on new rows, by the .632+ rule of Efron and Tibshirani (1997).

    Validation rows are few, so their score is noisy. The training score is steady but too high.
    It gets less weight the further it exceeds the other, and none if that is no better than 0.
    """
    validation = row.mean("validation_score")
    training = row.mean("training_score")
    if not training > 0:  # Games and older folders have none.
        return validation
    overfitting = float(np.clip(1 - validation / training, 0, 1))
    weight = _VALIDATION_WEIGHT / (1 - (1 - _VALIDATION_WEIGHT) * overfitting)
    return weight * validation + (1 - weight) * training


def _standard_error(row: Row) -> float:
    """Of its validation score."""
    # One run has no spread, and nor have repeats of a method that draws no random numbers.
    spread = np.nan_to_num([row.spread("validation_score"), row.mean("validation_noise")]).max()
    return float(spread / math.sqrt(_splits(row)))


def _splits(row: Row) -> float:
    return len(row.measured) / row.repeats_of_blocks


def fits(row: Row, budget: int | None) -> bool:
    if budget is None:
        return True
    model = row.model()
    return model is not None and model.parameters <= budget
