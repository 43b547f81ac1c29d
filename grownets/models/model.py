"""The interface of every kind of model."""

import copy
import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from grownets._util.arrays import STORED, Bools, Floats
from grownets._util.envelope import FileFormat
from grownets._util.errors import InputError
from grownets._util.files import PathLike, write_atomically
from grownets._util.phrases import counted, size
from grownets._util.threads import map_threads
from grownets.models import notebook
from grownets.models.actor import Actor
from grownets.models.box import Box, check_covers
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.error import Error, is_intact
from grownets.models.expression import Cases, Equations
from grownets.models.link import Link
from grownets.models.lowering import lower
from grownets.models.model_text import model_text
from grownets.models.policy import Policy
from grownets.models.program import Builder, Program, elementary
from grownets.models.rows import (
    OutsideDomainWarning,
    as_matrix,
    check_usable,
    outside_cells,
    outside_message,
    with_named_levels,
)
from grownets.models.target import Label, Target

# Version 2 only adds fields, so a document of version 1 is read as it is.
MODEL_FILE = FileFormat("grownets-model", "model file", migrations=(dict,))

# Enough rows to repay a thread, and few enough that their intermediate values stay small.
_ROWS_AT_ONCE = 16384
# Filled by `recording`. It is not kept on the models, which are immutable and may be pickled.
_RECORDINGS: dict["Model", list[Floats]] = {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC):
    """An immutable function of the user's columns, in the user's units."""

    __pydantic_config__ = STORED
    kind: ClassVar[str]

    encoding: Encoding
    target: Target
    domain: Domain | None = None
    noise: tuple[float, ...] | None = None
    """Each output's mean squared error on validation rows. A copy need be no more accurate."""
    fidelity: float | None = None
    """Agreement with the network that it came from: R², or the fraction of equal labels."""

    def __post_init__(self) -> None:
        if self.noise is not None and (len(self.noise) != self.outputs or min(self.noise) < 0):
            raise InputError("noise needs one value of at least 0 for each output")
        if self.domain is None:
            return
        box = self.domain.box
        mixture = self.domain.mixture
        outputs = self.domain.outputs
        check_covers(box, self.inputs)
        if (mixture is not None and mixture.means.shape[1] != len(self.encoding.features)) or (
            outputs is not None and len(outputs) != self.outputs
        ):
            raise InputError("the domain does not fit the model's inputs and outputs")

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The numbers that the exported model needs."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of all that decides the outputs."""

    @property
    @abstractmethod
    def equations(self) -> Equations | Cases:
        """The outputs before the link as expressions."""

    @property
    @abstractmethod
    def used_features(self) -> list[int]:
        """The indices of the encoding's features that the model reads."""

    @abstractmethod
    def _evaluate(self, x: Floats) -> Floats: ...

    # A subclass may store its link as a field, which a real property here would block.
    if TYPE_CHECKING:

        @property
        def link(self) -> Link: ...

    @property
    def input_clamp(self) -> Box | None:
        """The box that inputs are clamped to."""
        return None

    @property
    def output_clamp(self) -> Box | None:
        """The box that outputs are clamped to, after the link."""
        return None

    @property
    def error(self) -> Error | None:
        """Its distance from the network that it came from, if that was measured."""
        return None

    def _drop_foreign_error(self) -> None:
        """For a kind that stores `error`: a changed copy must not keep the original's proof."""
        if self.error is not None:
            object.__setattr__(self, "error", self._own(self.error))

    def _own(self, error: Error) -> Error | None:
        if len(error.by_output) not in (0, self.outputs) or (
            error.box is not None and len(error.box) != self.inputs
        ):
            return None
        if not is_intact(error):
            return None
        # A regret is of one rule of choice, and the fingerprint covers only the scores.
        if error.decision is not None and self.target.decision not in (None, error.decision):
            return None
        if error.subject is None:
            return error if error.proven is None else replace(error, subject=self.fingerprint)
        return error if error.subject == self.fingerprint else None

    @cached_property
    def program(self) -> Program:
        """The ordered operations of one evaluation."""
        builder = Builder()
        features = {
            at: builder.feature(self.encoding, at, self.input_clamp) for at in self.used_features
        }
        values = builder.link(self.link, self._lower(builder, features))
        clamp = self.output_clamp
        if clamp is not None:
            values = tuple(map(builder.limit, values, clamp.low, clamp.high))
        return builder.program(values)

    def _lower(self, builder: Builder, features: Mapping[int, int]) -> Sequence[int]:
        """Add the steps from the features to the scores. A kind may know a cheaper way."""
        return lower(builder, self.equations, features, len(self.encoding.features))

    @property
    def gives_probabilities(self) -> bool:
        """Whether it has classes, or ends in a softmax."""
        return self.classes is not None or self.link.softmax

    @cached_property
    def operations(self) -> int:
        """The multiplications, additions and function calls of one evaluation."""
        return self.program.operations

    @property
    def inputs(self) -> int:
        """The number of input columns."""
        return len(self.encoding.columns)

    @property
    def outputs(self) -> int:
        """The number of outputs. Two classes have one."""
        return len(self.target.output_names)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the input columns."""
        return self.encoding.names

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """A classifier's sorted labels, or None."""
        return self.target.classes

    def __call__(self, x: ArrayLike) -> Floats:
        """Compute the outputs.

        Parameters
        ----------
        x : array_like
            (rows, inputs), with a category as its level's index and a missing value as NaN.

        Returns
        -------
        ndarray
            (rows, outputs). A classifier gives probabilities.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model([[3]])
        array([[7.]])
        """
        rows = self.matrix(x)
        check_usable(self.encoding, rows)
        if self in _RECORDINGS:
            _RECORDINGS[self].append(rows.copy())
        return self._evaluate_all(rows)

    def _evaluate_all(self, x: Floats) -> Floats:
        chunks = [x[at : at + _ROWS_AT_ONCE] for at in range(0, len(x) or 1, _ROWS_AT_ONCE)]
        return np.ascontiguousarray(np.concatenate(map_threads(self._evaluate, chunks)))

    def actor(self) -> Actor:
        """Make a fast function of one observation, for a game loop.

        Returns
        -------
        callable
            It takes a sequence with a value for each input, and gives that row of `model(x)`.
            It keeps the state of a `Recurrent`, which its method `reset` sets back to zero.
            Each thread needs an actor of its own.

        Examples
        --------
        >>> act = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"]).actor()
        >>> act([3])
        array([7.])
        """
        softmax = self.link.softmax
        # A policy leaves out the softmax, so it cannot clamp after one.
        is_compiled = self.encoding.is_numeric and not (softmax and self.output_clamp is not None)
        policy = self._as_policy() if is_compiled else None
        return Actor(self, policy, (self.inputs, self.outputs), softmax, _RECORDINGS.get(self))

    def _as_policy(self) -> Policy:
        return Policy.of_program(elementary(self.program), self.inputs)

    def predict(self, table: Any) -> NDArray[Any]:
        """Predict values or class labels, and warn of rows outside the domain.

        Parameters
        ----------
        table : data frame or array_like
            A data frame is read by column name, and an array in order. A category is given by
            its value or, in an array and if its levels are all words, by its level's index.

        Returns
        -------
        ndarray
            One value or label for each row, or (rows, outputs) for several targets.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.predict([[0], [3]])
        array([1., 7.])
        """
        x = self._rows_to_predict(table)
        self.warn_outside(x)
        return self.target.decode(self(x))

    def _rows_to_predict(self, table: Any) -> Floats:
        return self.matrix(with_named_levels(self.encoding, table))

    def warn_outside(self, x: Floats) -> None:
        """Give the caller's caller an `OutsideDomainWarning` if a row lies outside the domain.

        Parameters
        ----------
        x : ndarray
            (rows, inputs) floats, as `matrix` gives them.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.warn_outside(np.zeros((1, 1)))
        """
        message = outside_message(self, x)
        if message:
            warnings.warn(message, OutsideDomainWarning, stacklevel=3)

    def matrix(self, table: Any) -> Floats:
        """Turn a table into the numbers that the model takes.

        Parameters
        ----------
        table : data frame or array_like
            A data frame is read by column name, and an array in order.

        Returns
        -------
        ndarray
            (rows, inputs) floats.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.matrix([[3]])
        array([[3.]])
        """
        return as_matrix(self, table)

    def outside(self, x: Any) -> Bools:
        """Mark the rows that lie beyond the box, or have a level that training did not see.

        Parameters
        ----------
        x : data frame or array_like
            A data frame is read by column name, and an array in order.

        Returns
        -------
        ndarray
            One bool for each row.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.outside([[3]])
        array([False])
        """
        return np.asarray(outside_cells(self, self.matrix(x)).any(axis=1))

    def to_json(self) -> str:
        """Give the content of the model's file.

        Returns
        -------
        str

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> "grownets-model" in model.to_json()
        True
        """
        fields = adapter(type(self)).dump_python(self, mode="json", exclude_defaults=True)
        document = MODEL_FILE.wrap({"kind": self.kind, "model": fields})
        return json.dumps(document, allow_nan=False) + "\n"

    def save(self, path: PathLike) -> None:
        """Write a JSON file that `load` turns into a model with identical outputs.

        Parameters
        ----------
        path : str or Path
            The file, which is replaced atomically.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.save("model.json")
        """
        write_atomically(path, self.to_json())

    def to_sympy(self, limits: bool = True) -> Any:
        """Give the model as SymPy expressions, in symbols named as the columns.

        Parameters
        ----------
        limits : bool, default True
            With False, inputs and outputs are not clamped, and missing values are not filled in.

        Returns
        -------
        sympy.Expr or list of sympy.Expr
            A list if there are several outputs.

        Examples
        --------
        >>> model = gn.Network.from_layers([[[2.0]]], [[1.0]], ["linear"])
        >>> model.to_sympy()
        2*x1 + 1
        """
        from grownets.models.symbolic import expressions

        outputs = expressions(self, limits)
        return outputs[0] if len(outputs) == 1 else outputs

    def _repr_html_(self) -> str:
        title = f"{type(self).__name__}: {size(self.parameters, self.operations)}"
        return notebook.card(title, str(self), self.encoding, self.domain)

    def __str__(self) -> str:
        return model_text(self, between_terms="\n    ")

    def __repr__(self) -> str:
        shape = f"{counted(self.inputs, 'input')}, {counted(self.outputs, 'output')}"
        return f"<{type(self).__name__}: {shape}, {counted(self.parameters, 'parameter')}>"


@contextmanager
def recording(model: Model, inputs: list[Floats]) -> Iterator[Model]:
    """A copy of the model. Within the block, the rows of each call to it are added to `inputs`."""
    recorded = copy.copy(model)
    _RECORDINGS[recorded] = inputs
    try:
        yield recorded
    finally:
        del _RECORDINGS[recorded]


@cache
def adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
