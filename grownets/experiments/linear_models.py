"""The fit behind the `linear` yardstick: ordinary regression, unless a variant does better."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from grownets._util.arrays import Floats, Ints
from grownets.data.logarithms import learn_encoding
from grownets.data.problem import Problem
from grownets.data.splits import assign_folds, separable_units
from grownets.data.weights import with_mean_one
from grownets.models.encoding import Encoding

# The default of scikit-learn's cross-validation.
_FOLDS = 5
# On standardised columns, a penalty of n shrinks the slopes of n rows by about half.
_RIDGE_PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)
# Folds are scored until they have held out this many rows, which is enough to rank the variants.
_ENOUGH_ROWS = 2000
# In standard errors. A variant that leads by chance would be worse than ordinary regression.
_CLEAR_LEAD = 2.0


class _LinearCandidate(NamedTuple):
    encoding: Encoding
    model: Any
    losses: Floats
    """The squared error of each row, from a fit without it."""


def fit_linear(problem: Problem, seed: int) -> tuple[Encoding, Any]:
    """An encoding, and a scikit-learn linear model that is fitted to its features."""
    plain, logged = Encoding.learn(problem.columns, problem.x), learn_encoding(problem)
    count = min(_FOLDS, separable_units(problem))
    folds = None
    if count > 1 and not problem.exhaustive:
        folds = assign_folds(problem, count, np.random.default_rng(seed))
    best = _best_penalty(problem, plain, folds)
    if logged != plain:
        rival = _best_penalty(problem, logged, folds)
        best = rival if _leads(rival, best, _CLEAR_LEAD) else best
    return best.encoding, _fitted(best.model, best.encoding(problem.x), problem)


def class_probabilities(model: Any, features: Floats, outputs: int) -> Floats:
    """A scikit-learn classifier's probabilities as (rows, outputs), with 0 for an unseen class."""
    probabilities = np.zeros((len(features), max(outputs, 2)))
    probabilities[:, model.classes_] = model.predict_proba(features)[:, : len(model.classes_)]
    return probabilities[:, -outputs:]


def _best_penalty(problem: Problem, encoding: Encoding, folds: Ints | None) -> _LinearCandidate:
    if problem.labels is None:
        # The first penalty only settles collinear columns, such as the levels of a category.
        models = [Ridge(1e-10, solver="svd"), *map(Ridge, _RIDGE_PENALTIES)]
    else:
        # Separable classes have no unpenalised fit, so neither of these is the ordinary one.
        models = [LogisticRegression(C=each, max_iter=2000) for each in (1.0, 1e4)]
    features = encoding(problem.x)
    first, *others = (
        _LinearCandidate(encoding, model, _losses(model, features, problem, folds))
        for model in models
    )
    second = min(others, key=lambda variant: variant.losses.sum())
    return second if _leads(second, first, _CLEAR_LEAD if problem.labels is None else 0) else first


def _leads(variant: _LinearCandidate, rival: _LinearCandidate, standard_errors: float) -> bool:
    leads = rival.losses - variant.losses
    if len(leads) < 2:
        return False
    # By rank, so that a few wild extrapolations cannot pass for noise and hide a steady lead.
    steady = np.sign(leads) * (np.abs(leads).argsort().argsort() + 1)
    return bool(leads.mean() > 0) and any(
        each.mean() * math.sqrt(len(each)) > standard_errors * each.std()
        for each in (leads, steady)
    )


def _losses(model: Any, features: Floats, problem: Problem, folds: Ints | None) -> Floats:
    losses: list[float] = []
    weights = with_mean_one(problem.weights)
    for fold in () if folds is None else np.unique(folds):
        held_out = folds == fold
        training, targets = problem.subset(~held_out), problem.targets[held_out]
        if not np.ptp(training.targets, axis=0).any():
            continue
        fitted = _fitted(model, features[~held_out], training)
        if problem.labels is None:
            missed = fitted.predict(features[held_out]).reshape(targets.shape) - targets
            missed /= np.where(np.ptp(problem.targets, axis=0) > 0, problem.targets.std(axis=0), 1)
        else:
            missed = class_probabilities(fitted, features[held_out], targets.shape[1]) - targets
        squares = np.mean(missed**2, axis=1)
        losses += (squares if weights is None else squares * weights[held_out]).tolist()
        if len(losses) >= _ENOUGH_ROWS:
            break
    return np.array(losses)


def _fitted(model: Any, features: Floats, problem: Problem) -> Any:
    # A fit that stops short of its optimum is judged like any other.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        targets = problem.targets if problem.labels is None else problem.labels
        return clone(model).fit(features, targets, sample_weight=with_mean_one(problem.weights))
