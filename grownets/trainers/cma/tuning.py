"""A given network or formula, whose constants a vector moves. At 0 it is as it was given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.models.recurrent import Recurrent
from grownets.models.terms import Terms, walk

# A unit step moves a constant by this fraction of its size, so that members still play well.
_RELATIVE_STEP = 0.2


class Tuning:
    """Only constants that are not 0 move, so the model keeps its form and its size."""

    def __init__(self, start: Model) -> None:
        # What was measured of the start does not hold for a tuned model.
        self._start = replace(start, fidelity=None, noise=None)
        self._values, sizes = _constants(start)
        self._free = np.flatnonzero(self._values * sizes)
        self._steps = _RELATIVE_STEP * sizes[self._free]
        self.dimensions = len(self._free)
        if not self.dimensions:
            raise InputError("start has no constant to tune")

    def first_vector(self, rng: np.random.Generator) -> Floats:
        return np.zeros(self.dimensions)

    def model(self, vector: Floats) -> Model:
        values = self._values.copy()
        values[self._free] += self._steps * vector
        return _with_constants(self._start, values)


def _constants(model: Model) -> tuple[Floats, Floats]:
    """Each constant, and the size that its steps go by. A size of 0 fixes it."""
    if isinstance(model, Network | Recurrent):
        network = model.cell if isinstance(model, Recurrent) else model
        # A unit's constants act together, so a small one may move as far as the others.
        squares = np.bincount(network.receiver, network.weight**2, len(network.bias))
        sizes = np.sqrt((squares + network.bias**2) / (np.diff(network.start) + 1))
        if isinstance(model, Recurrent):
            sizes[model.copying_units] = 0.0
        return np.append(network.weight, network.bias), np.append(sizes[network.receiver], sizes)
    if isinstance(model, Formula):
        parts = [part for terms in model.body for part in walk(terms)]
        values = np.array([part.coefficient for part in parts if hasattr(part, "coefficient")])
        return values, np.where(np.abs(values) == 1, 0.0, np.abs(values))
    if isinstance(model, Polynomial) and model.pieces == 1:
        values = next(model.body.leaves()).coefficients.ravel()
        return values, np.abs(values)
    raise InputError("a polynomial in several pieces cannot be tuned")


def _with_constants(model: Model, values: Floats) -> Model:
    if isinstance(model, Recurrent):
        cell = _with_constants(model.cell, values)
        assert isinstance(cell, Network)
        return replace(model, cell=cell)
    if isinstance(model, Network):
        links = len(model.weight)
        return replace(model, weight=values[:links], bias=values[links:])
    if isinstance(model, Formula):
        supply = iter(values.tolist())
        return replace(model, body=tuple(_refilled(terms, supply) for terms in model.body))
    assert isinstance(model, Polynomial)
    piece = next(model.body.leaves())
    coefficients = values.reshape(piece.coefficients.shape)
    return replace(model, body=replace(piece, coefficients=coefficients))


def _refilled(terms: Terms, supply: Iterator[float]) -> Terms:
    """The terms with new coefficients, taken in the order of `walk`."""
    refilled = []
    for term in terms:
        coefficient = next(supply)
        factors = tuple(
            each if isinstance(each.base, int) else replace(each, base=_refilled(each.base, supply))
            for each in term.factors
        )
        refilled.append(replace(term, coefficient=coefficient, factors=factors))
    return tuple(refilled)
