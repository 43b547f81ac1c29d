"""scikit-learn estimators that train a small network and can predict with its formula."""

import dataclasses
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_count
from grownets._util.interrupts import interruptible
from grownets.data.frames import as_frame
from grownets.data.metrics import class_columns
from grownets.data.problem import Problem
from grownets.data.weights import ClassWeight, checked_weights, class_weights
from grownets.deconstruction.dispatch import deconstruct
from grownets.models.cells import as_pandas
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.target import Label, Target
from grownets.trainers.contract import Trainer
from grownets.trainers.registry import DEFAULT_METHOD, as_trainer, with_settings
from grownets.trainers.training import train

_PREFIX = "trainer__"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    network_: Network
    _formula: Model | None

    def __init__(
        self,
        trainer: Trainer | str | None = None,
        terms: int | None = None,
        random_state: Any = None,
        symbols: int | None = None,
    ) -> None:
        self.trainer = trainer
        self.terms = terms
        self.random_state = random_state
        self.symbols = symbols

    @property
    @interruptible()
    def formula_(self) -> Model:
        """The network's formula. Without a size, it is made when first asked for."""
        check_is_fitted(self)
        if self._formula is None:
            self._formula = deconstruct(self.network_, seed=self._seed)
        return self._formula

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings = dict(_settings(self.trainer, _PREFIX)) if deep else {}
        return dict(super().get_params(deep), **settings)

    def set_params(self, **params: Any) -> Self:
        """Trainers are frozen, so `trainer__pool=4` puts a changed copy in the trainer's place."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith(_PREFIX)}
        super().set_params(**params)
        if nested:
            changes = {key.removeprefix(_PREFIX): value for key, value in nested.items()}
            self.trainer = _changed(self.trainer, changes)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _rows(self, x: Any, reset: bool) -> Any:
        """A DataFrame as it is, and anything else as floats unless there are text columns."""
        x = as_pandas(x)
        if isinstance(x, pd.DataFrame):
            validate_data(self, x, reset=reset, skip_check_array=True)
            return x.set_axis(x.columns.to_flat_index(), axis=1)
        x = x.toarray() if issparse(x) else x
        if _holds_text(x) if reset else self._has_text:
            return validate_data(self, x, reset=reset, dtype=object, ensure_all_finite=False)
        return validate_data(self, x, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def _training_rows(self, x: Any, y: Any) -> Any:
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None")
        return self._rows(x, reset=True)

    @interruptible()
    def _fit(
        self, rows: Any, y: Any, task: str, weights: Floats | None, target: Target | None = None
    ) -> Self:
        problem = Problem(rows, y, task, weights=weights)
        for name, size in (("terms", self.terms), ("symbols", self.symbols)):
            if size is not None:
                check_count(name, size)
        if self.terms is not None and self.symbols is not None:
            raise InputError("give symbols for a formula or terms for a polynomial, not both")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self._seed = int(seed)
        network = train(problem, self.trainer, seed=self._seed, keep_on_interrupt=False).network
        target = target or network.target
        formula = None
        if self.terms is not None:
            formula = deconstruct(network, terms=self.terms, seed=self._seed)
        elif self.symbols is not None:
            formula = deconstruct(network, symbols=self.symbols, domain=problem, seed=self._seed)
        self._formula = formula and dataclasses.replace(formula, target=target)
        self.network_ = dataclasses.replace(network, target=target)
        # These include a date column, which is no input of the network.
        self._columns = list(as_frame(rows[:1], "x").columns)
        dtypes = rows.dtypes if isinstance(rows, pd.DataFrame) else [rows.dtype]
        self._has_text = any(dtype.kind not in "biuf" for dtype in dtypes)
        self._predictor = self._formula or self.network_
        return self

    def _matrix(self, x: Any) -> Floats:
        check_is_fitted(self)
        rows = self._rows(x, reset=False)
        if isinstance(rows, pd.DataFrame) or rows.dtype == object:
            rows = pd.DataFrame(rows).set_axis(self._columns, axis=1)
        return self._predictor.matrix(rows)


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn regressor that trains a small network, and can predict with its formula.

    Parameters
    ----------
    trainer : Trainer or str, optional
        The trainer or its name. The default is `Smallest()`. `set_params` reaches its settings,
        as in `trainer__pool=4`.
    terms : int, optional
        If given, the estimator predicts with a polynomial of at most this many terms.
    random_state : int or numpy.random.RandomState, optional
        Fixes the result.
    symbols : int, optional
        If given, the estimator predicts with a formula of at most this many symbols.

    Attributes
    ----------
    network_ : Network
        The trained network.
    formula_ : Formula or Polynomial
        The network's formula.

    Examples
    --------
    >>> import grownets as gn
    >>> x = [[value] for value in range(40)]
    >>> y = [2 * value + 1 for value in range(40)]
    >>> regressor = gn.Regressor(gn.Backprop(hidden=(2,)), random_state=0).fit(x, y)
    >>> regressor.score(x, y) > 0.99
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of `sample_weight` 2 counts as two rows. Only the ratios matter."""
        rows = self._training_rows(X, y)
        y = as_pandas(y)
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_consistent_length(rows, values)
        targets = y if isinstance(y, pd.DataFrame | pd.Series) else values
        self._is_flat = values.ndim == 1
        return self._fit(rows, targets, "regression", _sample_weights(sample_weight, values))

    def predict(self, X: Any) -> Floats:
        x = self._matrix(X)
        self._predictor.warn_outside(x)
        outputs = self._predictor(x)
        return outputs[:, 0] if self._is_flat else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn classifier that trains a small network, and can predict with its formula.

    Parameters
    ----------
    trainer : Trainer or str, optional
        The trainer or its name. The default is `Smallest()`. `set_params` reaches its settings,
        as in `trainer__pool=4`.
    terms : int, optional
        If given, the estimator predicts with a polynomial of at most this many terms.
    random_state : int or numpy.random.RandomState, optional
        Fixes the result.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows. "balanced" makes all classes count alike.
    symbols : int, optional
        If given, the estimator predicts with a formula of at most this many symbols.

    Attributes
    ----------
    network_ : Network
        The trained network.
    formula_ : Formula or Polynomial
        The network's formula.
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> import grownets as gn
    >>> x = [[value] for value in range(40)]
    >>> y = ["low"] * 20 + ["high"] * 20
    >>> classifier = gn.Classifier(gn.Backprop(hidden=(2,)), random_state=0).fit(x, y)
    >>> classifier.predict([[3], [35]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        trainer: Trainer | str | None = None,
        terms: int | None = None,
        random_state: Any = None,
        class_weight: ClassWeight | None = None,
        symbols: int | None = None,
    ) -> None:
        super().__init__(trainer, terms, random_state, symbols)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of `sample_weight` 2 counts as two rows. Only the ratios matter."""
        rows = self._training_rows(X, y)
        y = as_pandas(y)
        labels = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_consistent_length(rows, labels)
        check_classification_targets(labels)
        # Training sees only numbers, so that no tidying of text can merge two of the user's labels.
        weights = _sample_weights(sample_weight, labels)
        classes = np.unique(labels if weights is None else labels[weights > 0])
        codes = np.searchsorted(classes[:-1], labels)
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}")
        if self.class_weight is not None:
            factors = class_weights(self.class_weight, classes.tolist(), codes, weights)[codes]
            weights = factors if weights is None else factors * weights
        name = y.name if isinstance(y, pd.Series) and y.name is not None else "y"
        shown = (each if isinstance(each, Label) else str(each) for each in classes.tolist())
        self._fit(rows, codes, "classification", weights, Target((str(name),), tuple(shown)))
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        x = self._matrix(X)
        self._predictor.warn_outside(x)
        return class_columns(self._predictor(x))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def _sample_weights(sample_weight: Any, y: NDArray[Any]) -> Floats | None:
    if sample_weight is None:
        return None
    weights = checked_weights(sample_weight, "sample_weight")
    check_consistent_length(weights, y)
    return weights


def _holds_text(x: Any) -> bool:
    """Whether text stands among numbers, as after a ColumnTransformer that passes it on."""
    is_mixed = isinstance(x, list) or getattr(x, "dtype", None) == np.dtype(object)
    return is_mixed and any(isinstance(cell, str) for cell in np.asarray(x, dtype=object).flat)


def _settings(trainer: object, prefix: str) -> Iterator[tuple[str, Any]]:
    if dataclasses.is_dataclass(trainer) and not isinstance(trainer, type):
        for field in dataclasses.fields(trainer):
            value = getattr(trainer, field.name)
            yield prefix + field.name, value
            yield from _settings(value, f"{prefix}{field.name}__")


def _changed(method: Trainer | str | None, changes: Mapping[str, Any]) -> Trainer:
    """A copy with other settings, where `base__pool` is a setting of the trainer `base`."""
    plain = {key: value for key, value in changes.items() if "__" not in key}
    trainer = with_settings(as_trainer(DEFAULT_METHOD if method is None else method), plain)
    inner: dict[str, dict[str, Any]] = {}
    for key in changes.keys() - plain.keys():
        name, _, rest = key.partition("__")
        inner.setdefault(name, {})[rest] = changes[key]
    nested = {name: _changed(getattr(trainer, name, None), each) for name, each in inner.items()}
    return with_settings(trainer, nested)
