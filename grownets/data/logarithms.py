"""Choosing the columns to log: skewed ones whose log predicts the target better than they do.

Each such column is tried both ways in a small polynomial model that also holds the other columns,
and the two are compared by the Bayesian information criterion (BIC).
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from grownets._util.arrays import Bools, Floats, Ints
from grownets._util.interrupts import out_of_time
from grownets._util.threads import serial_blas
from grownets.data.problem import Problem
from grownets.data.weights import mean, variance, with_mean_one
from grownets.models.encoding import Encoding, is_skewed

# A smaller difference in BIC is customarily read as no evidence either way.
_CLEAR_LEAD = 2.0
# Fewer rows for each term would let the model fit noise under either form of the column.
_ROWS_PER_TERM = 4
# These keep the choice far cheaper than training. Work is rows times terms squared, over all fits.
_MAX_ROWS = 2000
_MAX_TERMS = 100
_MAX_PARTNERS = 8
_MAX_OUTPUTS = 5
_MAX_WORK = 2e8
# Rounding in the normal equations hides errors below this fraction of the target's variance.
_EXACT = 1e-9


class _Response(NamedTuple):
    """One output as a weighted least-squares problem. `values` are already multiplied."""

    values: Floats
    multipliers: Floats


def learn_encoding(problem: Problem, validation: Bools | None = None) -> Encoding:
    """The encoding of a problem's rows, with a log wherever that fits better.

    `problem` must hold no test rows. The targets of its `validation` rows are not read.
    """
    plain = Encoding.learn(problem.columns, problem.x)
    skewed = skewed_columns(problem)
    if not skewed:
        return plain
    training = problem if validation is None else problem.subset(~validation)
    sample = training.subset(_sample(training))
    logs = Encoding.learn(problem.columns, problem.x, skewed)
    owners = [feature.column for feature in plain.features]
    places = [at for at, owner in enumerate(owners) if logs.columns[owner].logged]
    with serial_blas():
        better = _better_logged(sample, plain(sample.x), logs(sample.x), places)
    return Encoding.learn(problem.columns, problem.x, {owners[at] for at in better})


def skewed_columns(problem: Problem) -> list[int]:
    """The indices of the number columns for which a log is tried."""
    return [
        index
        for index, column in enumerate(problem.columns)
        if column.levels is None and is_skewed(problem.x[:, index])
    ]


def _sample(problem: Problem) -> Ints:
    """The commonest classes take turns, so that a rare one among them keeps its rows."""
    order = np.random.default_rng(0).permutation(len(problem))
    labels = problem.labels
    if labels is not None:
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_MAX_OUTPUTS]
        order = order[np.isin(labels[order], commonest)]
        order = order[np.argsort(labels[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        order = order[np.argsort(turns, kind="stable")]
    return np.sort(order[:_MAX_ROWS])


def _better_logged(problem: Problem, raw: Floats, logs: Floats, places: Sequence[int]) -> set[int]:
    """Those of the features at `places` that fit better as they are in `logs`."""
    varying = problem.targets[:, np.ptp(problem.targets, axis=0) > 0]
    if not (varying.size and places):
        return set()
    raw = _standardised(raw)
    logs = _standardised(logs)
    targets = _standardised(varying)
    relevance = np.maximum(np.abs(raw.T @ targets), np.abs(logs.T @ targets)).max(axis=1)
    ranking = np.argsort(-relevance, kind="stable")
    weights = with_mean_one(problem.weights)
    roots = np.ones(len(raw)) if weights is None else np.sqrt(weights)
    if problem.labels is None:
        targets = (targets - mean(targets, weights)) / np.sqrt(variance(targets, weights))
        responses = [_Response(roots * y, roots) for y in targets.T[:_MAX_OUTPUTS]]
    else:
        forms = [
            form[:, at]
            for at in ranking[:_MAX_TERMS]
            for form in ((raw, logs) if at in places else (raw,))
        ]
        both = np.column_stack(forms)
        room = max(min(_MAX_TERMS // targets.shape[1], len(raw) // _ROWS_PER_TERM), _MAX_PARTNERS)
        terms = _shared_terms(both, both[:, :_MAX_PARTNERS], room)
        responses = _working_responses(_standardised(terms), problem.labels, roots)
    affordable = math.sqrt(_MAX_WORK / (len(raw) * len(places) * len(responses)))
    room = int(min(_MAX_TERMS, len(raw) / _ROWS_PER_TERM, affordable))
    features = raw.copy()
    chosen: set[int] = set()
    # The second round judges each column beside the others in their better forms.
    for _ in range(min(len(places), 2)):
        for place in ranking[np.isin(ranking, places)].tolist():
            # The most relevant columns come first, and the rest keep the form that they have.
            if out_of_time():
                return chosen
            others = features[:, ranking[ranking != place][:room]]
            partners = others[:, : min(_MAX_PARTNERS, room // 2)]
            shared = _shared_terms(others, partners, room)
            criteria = [
                _criteria(shared, _own_terms(form[:, place], partners), responses, problem.task)
                for form in (raw, logs)
            ]
            chosen.discard(place)
            if _second_is_better(*criteria):
                chosen.add(place)
            features[:, place] = (logs if place in chosen else raw)[:, place]
        if not chosen:
            break
    return chosen


def _standardised(values: Floats) -> Floats:
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    return np.asfortranarray((values - values.mean(axis=0)) / spread)


def _working_responses(features: Floats, labels: Ints, roots: Floats) -> list[_Response]:
    """The least-squares problems of a Newton step from a logistic fit.

    Their squared error approximates the deviance. A fit to the 0/1 targets themselves would favour
    the log merely because probabilities level off. `roots` are those of the rows' weights.
    """
    from sklearn.linear_model import LogisticRegression

    # A light penalty: a heavy one would shrink the large slope that a long-tailed column needs.
    model = LogisticRegression(C=100, solver="newton-cholesky", max_iter=30)
    # The scores need only be near their optimum, because the Newton step goes on from them.
    with warnings.catch_warnings(action="ignore"):
        model.fit(features, labels, sample_weight=roots**2)
    scores = model.decision_function(features).reshape(len(labels), -1)
    probabilities = model.predict_proba(features)[:, -scores.shape[1] :]
    targets = labels[:, None] == model.classes_[-scores.shape[1] :]
    multipliers = np.sqrt(probabilities * (1 - probabilities)).clip(1e-6)
    values = multipliers * scores + (targets - probabilities) / multipliers
    return list(map(_Response, values.T * roots, multipliers.T * roots))


def _shared_terms(others: Floats, partners: Floats, room: int) -> Floats:
    """A constant and at most `room` terms for what the other columns explain."""
    first, second = np.tril_indices(partners.shape[1], -1)
    terms = [others, partners**2, partners[:, first] * partners[:, second], partners**2 * partners]
    return np.column_stack([np.ones(len(others)), np.hstack(terms)[:, :room]])


def _own_terms(values: Floats, partners: Floats) -> Floats:
    return np.column_stack([values, values**2, values**2 * values, values[:, None] * partners])


def _criteria(shared: Floats, own: Floats, responses: Sequence[_Response], task: str) -> Floats:
    """The BIC, up to a constant, with the first one, two, ... of the column's own terms."""
    terms = np.hstack([shared, own])
    rows = len(own)
    sizes = np.arange(1, own.shape[1] + 1)
    criteria = sizes * math.log(rows) * len(responses)
    for values, multipliers in responses:
        design = terms * multipliers[:, None]
        gram = design.T @ design
        gram += np.diag(0.1 * _EXACT * gram.diagonal() + 1e-30)
        parts = solve_triangular(np.linalg.cholesky(gram), design.T @ values, lower=True)
        explained = np.cumsum(parts**2)[shared.shape[1] :]
        if task == "classification":
            criteria -= explained
        else:
            left = np.maximum(1 - explained / rows, 0.0)
            criteria += max(rows - terms.shape[1], 1) * np.log(left + _EXACT)
    return criteria


def _second_is_better(first: Floats, second: Floats) -> bool:
    """Compares the best fit of each. If those tie, the best with fewer terms decide."""
    leads = np.minimum.accumulate(first) - np.minimum.accumulate(second)
    clear = leads[np.abs(leads) > _CLEAR_LEAD]
    return bool(len(clear) and clear[-1] > 0)
