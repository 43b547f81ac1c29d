"""Standard errors of a formula's constants, and the sizes of its errors on new rows."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_digits
from grownets._util.interrupts import current_deadline
from grownets.deconstruction.formulas.classes import class_offsets, reweighted
from grownets.models.formula import Formula
from grownets.models.terms import count_symbols, gradients
from grownets.models.uncertainty import Residuals, Uncertainty
from grownets.optim.dataset import Dataset

# More rows would move a standard error by under 1%, so a larger table is sampled.
_MAX_ROWS = 20_000
# The measured time of a classifier's errors, for each row, class and pair of constants.
_SECONDS_A_PRODUCT = 3e-10
_MAX_QUANTILES = 201
# Of the largest eigenvalue of a normalised Gram matrix. Below it there is only rounding.
_SINGULAR = 1e-13
# A row that alone decides a constant has a leverage of 1, and no error that could be scaled up.
_MAX_LEVERAGE = 0.95


def with_uncertainty(
    formula: Formula, rows: Dataset, relative: Sequence[bool], held_out: Floats | None = None
) -> Formula:
    """The formula, with what its fit to the rows says of its errors.

    Leaving out one row says little of a new group or a later time. For those, `held_out` has the
    targets and the outputs, stacked, of rows that an earlier fit of this formula did not see.
    """
    total = len(rows.x)
    max_rows = _max_rows(formula, total)
    if total > max_rows:
        rows = rows.subset(np.random.default_rng(0).choice(total, max_rows, replace=False))
    fraction = len(rows.x) / total
    x = rows.x
    features = formula.encoding.unscaled(x)
    weights = np.ones(len(x)) if rows.weights is None else rows.weights / rows.weights.max()
    outputs = formula(x)
    with np.errstate(all="ignore"):
        jacobians = [
            np.array(list(gradients(terms, features))).reshape(-1, len(x)).T
            for terms in formula.body
        ]
    if formula.classes is not None:
        errors = _class_errors(jacobians, outputs, weights, class_offsets(outputs, weights))
        return replace(formula, uncertainty=Uncertainty(_stored(errors * fraction**0.5)))
    all_errors = []
    residuals = []
    for at, jacobian in enumerate(jacobians):
        scale = _scale(outputs[:, at], relative[at])
        roots = np.sqrt(weights) / scale
        design = jacobian * roots[:, None]
        solver, is_determined = _solver(design)
        leverage = np.minimum(fraction * np.einsum("pr,rp->r", solver, design), _MAX_LEVERAGE)
        left_out = (rows.y[:, at] - outputs[:, at]) / (1 - leverage)
        # The HC3 estimator (MacKinnon and White 1985), which allows noise of unequal size.
        errors = np.linalg.norm(solver * (roots * left_out), axis=1)
        all_errors.append(np.where(is_determined, errors, np.nan) * fraction**0.5)
        if held_out is None:
            # Choosing the columns and functions fitted noise too, and leverage does not show it.
            choices = count_symbols(formula.body[at]) - jacobian.shape[1]
            sizes = left_out / scale / max(1 - choices / total, 0.5)
        else:
            targets, earlier = held_out[:, :, at]
            sizes = (targets - earlier) / _scale(earlier, relative[at])
        residuals.append(_summary(np.abs(sizes), relative[at]))
    uncertainty = Uncertainty(_stored(np.concatenate(all_errors)), tuple(residuals))
    return replace(formula, uncertainty=uncertainty)


def _max_rows(formula: Formula, rows: int) -> int:
    """Fewer if time is short and there are many classes, since each row counts once for each."""
    if formula.classes is None:
        return _MAX_ROWS
    products = min(rows, _MAX_ROWS) * formula.outputs * formula.parameters**2
    is_short = current_deadline().seconds_left < _SECONDS_A_PRODUCT * products
    return _MAX_ROWS // formula.outputs if is_short else _MAX_ROWS


def _scale(outputs: Floats, relative: bool) -> Floats:
    """What the noise of each row is proportional to."""
    if not relative or not outputs.any():
        return np.ones(len(outputs))
    return np.asarray(np.maximum(np.abs(outputs), 1e-12 * np.abs(outputs).max()))


def _solver(design: Floats) -> tuple[Floats, Floats]:
    """The pseudo-inverse, and for each column whether the rows determine its coefficient."""
    norms = np.linalg.norm(design, axis=0)
    is_usable = np.isfinite(norms) & (norms > 0)
    norms = np.where(is_usable, norms, 1.0)
    scaled = np.where(is_usable, design / norms, 0.0)
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    is_kept = values > _SINGULAR * values.max(initial=0)
    kept = vectors[:, is_kept]
    solver = (kept / values[is_kept]) @ (kept.T @ scaled.T) / norms[:, None]
    return solver, np.linalg.norm(vectors[:, ~is_kept], axis=1) < 1e-4


def _class_errors(
    jacobians: list[Floats], probabilities: Floats, weights: Floats, offsets: Floats
) -> Floats:
    """The sandwich estimate for the class-weighted loss, over every label that a row may have."""
    if len(jacobians) == 1:
        # A sigmoid is a softmax whose first class has no constants.
        jacobians = [jacobians[0][:, :0], jacobians[0]]
        probabilities = np.hstack([1 - probabilities, probabilities])
        offsets = np.append(0.0, offsets)
    fitted = reweighted(probabilities, offsets)[0]
    whole = np.hstack(jacobians)
    owners = np.repeat(np.arange(len(jacobians)), [each.shape[1] for each in jacobians])
    design = np.vstack(
        [
            np.sqrt(probabilities[:, [label]]) * whole * ((owners == label) - fitted[:, owners])
            for label in range(len(jacobians))
        ]
    )
    roots = np.sqrt(np.outer(np.exp(offsets), weights).ravel())
    solver, is_determined = _solver(design * roots[:, None])
    return np.where(is_determined, np.linalg.norm(solver * roots, axis=1), np.nan)


def _stored(errors: Floats) -> tuple[float | None, ...]:
    return tuple(round_to_digits(error, 3) if np.isfinite(error) else None for error in errors)


def _summary(sizes: Floats, relative: bool) -> Residuals:
    quantiles = np.quantile(sizes, np.linspace(0, 1, min(len(sizes), _MAX_QUANTILES)))
    # Rounding down would put all the rows that tie at a limit outside it.
    rounded = map(Context(4, ROUND_CEILING).create_decimal_from_float, quantiles)
    return Residuals(tuple(map(float, rounded)), len(sizes), bool(relative))
