"""scikit-learn's multi-layer perceptrons, with the linear steps around them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.importers.algebra.circuit import Circuit, Signal
from grownets.models.activations.catalogue import Activation, as_activation
from grownets.models.network import Network
from grownets.models.target import Target

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_TRANSFORMERS = (*_SCALERS, PCA, SimpleImputer, ColumnTransformer, OneHotEncoder, OrdinalEncoder)
_SUPPORTED = (
    "from_sklearn takes an MLPRegressor or MLPClassifier, alone or in a Pipeline after "
    "StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA, SimpleImputer, OneHotEncoder, "
    "OrdinalEncoder or a ColumnTransformer of those"
)


def from_sklearn(fitted: Any) -> Network:
    """Import a fitted scikit-learn network.

    Parameters
    ----------
    fitted : estimator
        An MLPRegressor or MLPClassifier, alone or in a Pipeline after scalers, PCA, a
        SimpleImputer, encoders of categories or a ColumnTransformer of those.

    Returns
    -------
    Network
        It takes the raw columns and computes the same function.

    Examples
    --------
    >>> from sklearn.neural_network import MLPRegressor
    >>> x = np.linspace(0, 1, 20).reshape(-1, 1)
    >>> mlp = MLPRegressor(hidden_layer_sizes=[3], solver="lbfgs", random_state=0).fit(x, x[:, 0])
    >>> np.allclose(gn.from_sklearn(mlp).predict(x), mlp.predict(x))
    True
    """
    steps = list(_steps(fitted))
    if not steps:
        raise InputError(f"the Pipeline is empty: {_SUPPORTED}")
    circuit = Circuit(steps[0].n_features_in_)
    if hasattr(steps[0], "feature_names_in_"):
        circuit.columns.names = list(map(str, steps[0].feature_names_in_))
    network = circuit.network(_predict(circuit, steps, circuit.inputs))
    last = steps[-1]
    if isinstance(last, MLPClassifier) and (network.softmax or network.outputs == 1):
        network = replace(network, target=Target(("y",), tuple(last.classes_.tolist())))
    return network


def _steps(estimator: Any) -> Iterator[Any]:
    if hasattr(estimator, "best_estimator_"):
        yield from _steps(estimator.best_estimator_)
    elif isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step not in (None, "passthrough"):
                yield from _steps(step)
    elif type(estimator) is FunctionTransformer and estimator.func is None:
        return  # This is how a fitted ColumnTransformer holds "passthrough".
    # A subclass of a transformer may compute anything.
    elif type(estimator) in (*_TRANSFORMERS, TransformedTargetRegressor) or isinstance(
        estimator, MLPRegressor | MLPClassifier
    ):
        try:
            check_is_fitted(estimator)
        except NotFittedError as error:
            raise InputError(f"the {type(estimator).__name__} is not fitted") from error
        yield estimator
    else:
        raise _refusal(estimator)


def _refusal(step: Any) -> InputError:
    return InputError(f"{type(step).__name__} is not supported here: {_SUPPORTED}")


def _predict(circuit: Circuit, steps: Sequence[Any], signals: list[Signal]) -> list[Signal]:
    *transformers, last = steps
    for step in transformers:
        signals = _transform(circuit, step, signals)
    if isinstance(last, TransformedTargetRegressor):
        signals = _predict(circuit, list(_steps(last.regressor_)), signals)
        for step in reversed(list(_steps(last.transformer_))):
            scale, offset = _scaling(step)
            signals = list(map(circuit.scaled, signals, 1 / scale, -offset / scale))
        return signals
    if not isinstance(last, MLPRegressor | MLPClassifier):
        raise _refusal(last)
    kinds = [*[last.activation] * (len(last.coefs_) - 1), last.out_activation_]
    for weights, biases, kind in zip(last.coefs_, last.intercepts_, kinds, strict=True):
        signals = _layer(circuit, signals, weights, biases)
        if kind == "softmax":
            return circuit.softmax(signals)
        signals = [circuit.unit(as_activation(kind), net) for net in signals]
    return signals


def _layer(circuit: Circuit, signals: list[Signal], weights: ArrayLike, bias: Any) -> list[Signal]:
    nets = circuit.dense(signals, np.asarray(weights, dtype=np.float64))
    return [circuit.scaled(net, 1.0, float(each)) for net, each in zip(nets, bias, strict=True)]


def _transform(circuit: Circuit, step: Any, signals: list[Signal]) -> list[Signal]:
    if isinstance(step, ColumnTransformer):
        return _by_columns(circuit, step, signals)
    if isinstance(step, SimpleImputer):
        return _imputed(circuit, step, signals)
    if isinstance(step, OneHotEncoder):
        return [each for at, z in enumerate(signals) for each in _one_hot(circuit, step, at, z)]
    if isinstance(step, OrdinalEncoder):
        return [_ordinal(circuit, step, at, signal) for at, signal in enumerate(signals)]
    if isinstance(step, PCA):
        weights = step.components_.T.astype(np.float64)
        if step.whiten:
            spread = np.sqrt(step.explained_variance_)
            weights = weights / np.maximum(spread, np.finfo(spread.dtype).eps)
        return _layer(circuit, signals, weights, -step.mean_ @ weights)
    signals = list(map(circuit.scaled, signals, *_scaling(step)))
    if not getattr(step, "clip", False):
        return signals
    low, high = map(float, getattr(step, "feature_range", (-1, 1)))
    return [circuit.unit(Activation("identity", low=low, high=high), each) for each in signals]


def _by_columns(circuit: Circuit, step: Any, signals: list[Signal]) -> list[Signal]:
    names = getattr(step, "feature_names_in_", None)
    positions = pd.DataFrame([range(len(signals))], columns=names)
    results = []
    unused = set(range(len(signals)))
    for name, transformer, columns in step.transformers_:
        if transformer == "drop":
            continue
        selector = ColumnTransformer([("chosen", "passthrough", columns)])
        chosen = np.ravel(selector.fit_transform(positions)).tolist()
        if not chosen:
            continue
        unused.difference_update(chosen)
        part = [signals[at] for at in chosen]
        for inner in () if transformer == "passthrough" else _steps(transformer):
            part = _transform(circuit, inner, part)
        weight = (step.transformer_weights or {}).get(name, 1.0)
        results += [circuit.scaled(signal, weight) for signal in part]
    if names is not None and signals is circuit.inputs:
        # Named columns are found without the dropped ones, which may hold text or dates.
        circuit.columns.omitted = unused
    else:
        for at in unused:
            _ignore(circuit, signals[at])
    return results


def _ignore(circuit: Circuit, signal: Signal) -> None:
    """Let an input that a step drops have missing values."""
    index = circuit.column_of(signal)
    if index is not None:
        circuit.columns.ignored.add(index)


def _imputed(circuit: Circuit, step: Any, signals: list[Signal]) -> list[Signal]:
    marker = step.missing_values if isinstance(step.missing_values, str) else None
    if step.add_indicator or (marker is None and not pd.isna(step.missing_values)):
        raise InputError("a SimpleImputer is supported only for NaN or text, without add_indicator")
    kept = []
    for signal, fill in zip(signals, step.statistics_, strict=True):
        if pd.isna(fill):  # It drops a column that had no values at all.
            _ignore(circuit, signal)
        else:
            kept.append(circuit.filled(signal, fill, marker))
    return kept


def _grouped(
    circuit: Circuit, step: Any, column: int, signal: Signal
) -> tuple[dict[int, Signal], Signal | None]:
    """The indicator of each frequent category by its index, and one of all the others."""
    categories = step.categories_[column]
    indicators = circuit.one_hot(signal, categories)
    rare = getattr(step, "infrequent_categories_", [None] * (column + 1))[column]
    if rare is None:
        return dict(enumerate(indicators)), None
    is_rare = pd.Index(categories).isin(rare)
    frequent = {at: each for at, each in enumerate(indicators) if not is_rare[at]}
    if step.handle_unknown in ("infrequent_if_exist", "warn"):
        return frequent, circuit.sum(1.0, [(-1.0, each) for each in frequent.values()])
    return frequent, circuit.sum(0.0, [(1.0, indicators[at]) for at in np.flatnonzero(is_rare)])


def _one_hot(circuit: Circuit, step: Any, column: int, signal: Signal) -> list[Signal]:
    frequent, rest = _grouped(circuit, step, column, signal)
    dropped = None if step.drop_idx_ is None else step.drop_idx_[column]
    kept = [each for at, each in frequent.items() if at != dropped]
    if rest is not None and (dropped is None or dropped in frequent):
        kept.append(rest)
    return kept


def _ordinal(circuit: Circuit, step: Any, column: int, signal: Signal) -> Signal:
    frequent, rest = _grouped(circuit, step, column, signal)
    is_missing = pd.isna(step.categories_[column])
    if rest is not None or is_missing.any():
        raise InputError("an OrdinalEncoder is not supported with infrequent or missing categories")
    # A network cannot end in NaN, so an unknown category then counts as the first.
    unknown = 0.0 if pd.isna(step.unknown_value) else step.unknown_value
    return circuit.sum(unknown, [(code - unknown, each) for code, each in frequent.items()])


def _scaling(step: Any) -> tuple[Floats, Floats]:
    """(scale, offset), where the step gives `scale * x + offset`."""
    if not isinstance(step, _SCALERS):
        raise _refusal(step)
    if isinstance(step, MinMaxScaler):
        return step.scale_.astype(np.float64), step.min_.astype(np.float64)
    scale = np.ones(step.n_features_in_) / (1.0 if step.scale_ is None else step.scale_)
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return scale, -scale * (0.0 if centre is None else centre)
