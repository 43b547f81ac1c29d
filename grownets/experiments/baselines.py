"""Models made without a network, to measure the networks against."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from grownets._util.arrays import Floats
from grownets.data.logarithms import learn_encoding
from grownets.data.problem import Problem
from grownets.data.weights import drawn_by_weight, mean, with_mean_one
from grownets.deconstruction.polynomials.balancing import WeightedSample
from grownets.deconstruction.polynomials.fitting import TERM_PRICE, Budget, fit_terms
from grownets.experiments.linear_models import class_probabilities, fit_linear
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial

# Selection holds every candidate term's values, so its memory grows with these rows.
_MAX_ROWS_FOR_SELECTION = 20_000
# With so many, a row of a quarter of the mean weight is still sure to be drawn.
_DRAWS_PER_ROW = 4
_ABSENT_CLASS_SCORE = -30.0
# In standard deviations. Multiplying out a shift this large, as a timestamp's, would cancel digits.
_FAR_SHIFT = 1000


def constant(problem: Problem, seed: int, budget: int | None) -> Polynomial:
    encoding = Encoding.learn(problem.columns, problem.x)
    slopes = np.zeros((len(encoding.features), problem.targets.shape[1]))
    means = mean(problem.targets, problem.weights)
    if problem.task == "classification":
        priors = means.clip(1e-12, 1 - 1e-12)
        means = np.log(priors / (1 - priors) if len(priors) == 1 else priors / priors.max())
    return _linear_model(problem, encoding, slopes, means)


def linear(problem: Problem, seed: int, budget: int | None) -> Polynomial:
    """Linear or logistic regression, with a penalty or logs where cross-validation favours them."""
    if len(np.unique(problem.targets, axis=0)) < 2:
        return constant(problem, seed, budget)
    encoding, model = fit_linear(problem, seed)
    outputs = problem.targets.shape[1]
    if problem.labels is None:
        slopes = model.coef_.reshape(outputs, -1).T
        return _linear_model(problem, encoding, slopes, np.reshape(model.intercept_, outputs))
    rows = np.column_stack([model.coef_, model.intercept_])
    if outputs > 1:
        full = np.zeros((outputs, rows.shape[1]))
        full[:, -1] = _ABSENT_CLASS_SCORE
        # A softmax ignores what all scores share, so one class needs no coefficients.
        full[model.classes_] = np.vstack([0 * rows, rows]) if len(rows) == 1 else rows - rows[0]
        rows = full
    return _linear_model(problem, encoding, rows[:, :-1].T, rows[:, -1])


def direct_polynomial(problem: Problem, seed: int, budget: int | None) -> Polynomial:
    """The term selection of `deconstruct`, run straight on the rows."""
    encoding = learn_encoding(problem)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(problem))[:_MAX_ROWS_FOR_SELECTION]
    classifies = problem.task == "classification"
    features = len(encoding.features)
    # An information criterion: the best of many candidates gains about this much by chance alone.
    penalty = (math.log(len(rows)) + 2 * math.log(features + 1)) / len(rows)
    if classifies:
        floor = 1e-3 if problem.exhaustive else penalty / (4 * TERM_PRICE)
        price = TERM_PRICE
    else:
        floor = 1e-6
        price = max(TERM_PRICE, penalty)
    if not problem.exhaustive:
        budget = min(budget or len(rows), max(len(rows) // 2, 4))
    weights = with_mean_one(problem.weights)
    roots = None
    if weights is not None and classifies:
        # The selector's cross-entropy takes no weights, so rows are repeated in their place.
        count = min(_DRAWS_PER_ROW * len(rows), _MAX_ROWS_FOR_SELECTION)
        rows = drawn_by_weight(weights, count, rng)
    elif weights is not None:
        roots = np.sqrt(weights[rows])
    sample = WeightedSample(problem.x[rows], problem.targets[rows], weights=roots)
    size = Budget(floor, price, parameters=budget)
    body = fit_terms(encoding, range(features), sample, classifies, size)
    return _formula(
        problem, encoding, body, clamped=bool(body.powers.sum(axis=1).max(initial=0) > 1)
    )


def as_formula(network: Network) -> Polynomial:
    """A network that has no hidden unit."""
    slopes = np.zeros((network.features, network.outputs))
    np.add.at(slopes, (network.source, network.receiver), network.weight)
    return Polynomial(
        encoding=network.encoding.unscaled,
        target=network.target,
        domain=network.domain,
        body=_unscaled(network.encoding, slopes, network.bias),
        link=network.link,
    )


def _linear_model(
    problem: Problem, encoding: Encoding, slopes: Floats, constants: Floats
) -> Polynomial:
    return _formula(problem, encoding, _unscaled(encoding, slopes, constants), clamped=False)


def _unscaled(encoding: Encoding, slopes: Floats, constants: Floats) -> Piece:
    slopes = slopes / encoding.scale[:, None]
    kept = np.where(np.abs(encoding.shift) > _FAR_SHIFT * encoding.scale, encoding.shift, 0.0)
    coefficients = np.vstack([constants - (encoding.shift - kept) @ slopes, slopes])
    powers = map(tuple, np.eye(len(slopes) + 1, dtype=int)[:, 1:].tolist())
    terms = dict(zip(powers, coefficients, strict=True))
    return Piece.from_terms(kept, terms, len(constants))


def _formula(problem: Problem, encoding: Encoding, body: Piece, clamped: bool) -> Polynomial:
    classifies = problem.task == "classification"
    domain = Domain.of_rows(encoding, problem.x, None if classifies else problem.targets)
    return Polynomial(
        encoding=encoding.unscaled,
        target=problem.target,
        domain=domain,
        body=body,
        link=(Link.for_classes if classifies else Link.plain)(problem.targets.shape[1]),
        holds_inputs=clamped,
    )


@dataclass(frozen=True)
class Boosting:
    """Gradient-boosted trees: the accuracy to expect when size is no object."""

    encoding: Encoding
    fitted: list[Any]
    outputs: int
    classifies: bool
    training_features: Floats

    def __call__(self, x: Floats) -> Floats:
        features = self.encoding(x)
        if not self.classifies:
            return np.column_stack([model.predict(features) for model in self.fitted])
        return class_probabilities(self.fitted[0], features, self.outputs)

    @property
    def parameters(self) -> int:
        """The thresholds and leaf values. A tree has one threshold fewer than it has leaves."""
        leaves = sum(_count_leaves(model, self.training_features) for model in self.fitted)
        return 2 * leaves - self.operations

    @property
    def operations(self) -> int:
        """One addition for each tree: comparisons are free, as in every model."""
        return sum(model.n_iter_ * model.n_trees_per_iteration_ for model in self.fitted)


def _count_leaves(model: Any, training_features: Floats) -> int:
    """The distinct values that each tree adds to a score, summed over the trees.

    scikit-learn does not expose these trees, but every leaf holds a training row. Leaves of one
    tree with equal values count once, so the count never overstates the size.
    """
    staged = model.staged_decision_function if is_classifier(model) else model.staged_predict
    leaves = 0
    previous = 0.0
    for scores in staged(training_features):
        added = np.sort(scores - previous, axis=0)
        # Two rows of one leaf can differ by the rounding of one addition and one subtraction each.
        rounding = 4 * np.spacing(np.abs(scores).max() + np.abs(added).max())
        leaves += model.n_trees_per_iteration_ + int((np.diff(added, axis=0) > rounding).sum())
        previous = scores
    return leaves


def boosting(problem: Problem, seed: int, budget: int | None) -> Boosting:
    encoding = Encoding.learn(problem.columns, problem.x)
    labels = problem.labels
    features = encoding(problem.x)
    weights = with_mean_one(problem.weights)
    settings = {
        "random_state": seed % 2**32,
        "early_stopping": False,
        "min_samples_leaf": int(np.clip(len(problem) // 20, 1, 20)),
    }
    if labels is None:
        fitted = [
            HistGradientBoostingRegressor(**settings).fit(features, y, weights)
            for y in problem.targets.T
        ]
    else:
        fitted = [HistGradientBoostingClassifier(**settings).fit(features, labels, weights)]
    return Boosting(encoding, fitted, problem.targets.shape[1], labels is not None, features)


FITS: dict[str, Callable[[Problem, int, int | None], Polynomial | Boosting]] = {
    "constant": constant,
    "linear": linear,
    "boosting": boosting,
    "direct-polynomial": direct_polynomial,
}
