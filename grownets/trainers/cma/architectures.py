"""The policies that CMA-ES searches: each is a network that a vector of numbers fills in."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.models.network import Network, Unit
from grownets.models.recurrent import AnyNetwork, Recurrent

POLICIES = ("auto", "linear", "quadratic", "network")

# A controller's time step is short, so an input changes by far less than its size. On the double
# pole, gains from 3 to 30 did equally well.
_CHANGE_GAIN = 10.0
# With more products than this, a few hidden units are the smaller model.
_MAX_PRODUCTS = 60
# Building a quadratic policy takes time and memory that are cubic in its inputs.
_MAX_QUADRATIC_WIDTH = 100
_HIDDEN_UNITS = (4, 16)


@dataclass(frozen=True)
class Architecture:
    """Linear scores, to which biases, products of two inputs and tanh units may be added.

    The vector holds their weights in that order, so a richer architecture only appends to it.
    """

    inputs: int
    outputs: int
    biases: bool = True
    products: bool = False
    units: int = 0
    changes: bool = False
    """Whether each input's change since the last step is an input too."""
    memory: int = 0
    """How many of the units are inputs on the next step."""
    budget: int | None = None
    """If there are more weights than this, the smallest are left out."""

    @property
    def width(self) -> int:
        """The inputs and the state."""
        return self.inputs * (1 + self.changes) + self.memory

    @property
    def dimensions(self) -> int:
        return sum(rows * columns for rows, columns in self._shapes)

    @property
    def parameters(self) -> int:
        """The most that a network can have. The links into its squares count too."""
        if not self.products:
            return self.dimensions
        return self.dimensions + self.width**2 * (1 + self.changes)

    @property
    def _shapes(self) -> list[tuple[int, int]]:
        products = self.products * math.comb(self.width + 1, 2)
        return [
            (self.width, self.outputs),
            (self.biases, self.outputs),
            (products, self.outputs),
            (self.units, self.width + 1 + self.outputs),
        ]

    def first_vector(self, rng: np.random.Generator) -> Floats:
        """Scores of 0. The units get random links, since at 0 no one weight has any effect."""
        vector = np.zeros(self.dimensions)
        units = self._parts(vector)[-1]
        units[:, : self.width] = rng.normal(size=(self.units, self.width)) / math.sqrt(self.width)
        return vector

    def model(self, vector: Floats) -> AnyNetwork:
        if self.budget is not None and self.budget < len(vector):
            kept = np.argsort(-np.abs(vector), kind="stable")[: self.budget]
            vector = np.where(np.isin(np.arange(len(vector)), kept), vector, 0.0)
        linear, biases, products, hidden = self._parts(vector)
        width = self.width
        sums, from_squares = _as_squares(products, width)
        units = [_unit("square", 0.0, row) for row in self._on_cell_inputs(sums)]
        first_tanh = width + len(units)
        nets = zip(hidden[:, width], self._on_cell_inputs(hidden[:, :width]), strict=True)
        units += [_unit("tanh", bias, row) for bias, row in nets]
        scores = np.hstack([self._on_cell_inputs(linear.T), from_squares, hidden[:, width + 1 :].T])
        nets = zip(biases.sum(axis=0), scores, strict=True)
        units += [_unit("linear", bias, row) for bias, row in nets]
        state = range(self.inputs) if self.changes else range(first_tanh, first_tanh + self.memory)
        units += [Unit("linear", 0.0, {node: 1.0}) for node in state]
        network = Network.from_units(width, units, self.outputs + len(state))
        return Recurrent.of(network, len(state)) if state else network

    def _parts(self, vector: Floats) -> list[Floats]:
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        parts = zip(np.split(vector, ends[:-1]), self._shapes, strict=True)
        return [part.reshape(int(rows), columns) for part, (rows, columns) in parts]

    def _on_cell_inputs(self, weights: Floats) -> Floats:
        """From weights on the inputs and their changes to weights on the inputs and the last."""
        if not self.changes:
            return weights
        of_changes = _CHANGE_GAIN * weights[:, self.inputs :]
        return np.hstack([weights[:, : self.inputs] + of_changes, -of_changes])


def ladder(simplest: Architecture, policy: str, budget: int | None) -> list[Architecture]:
    """The architectures to search in turn. Each holds the one before it."""
    richer = replace(simplest, biases=True)
    if simplest.memory:
        return [replace(richer, units=simplest.memory)]
    quadratic = replace(richer, products=True)
    if policy == "linear":
        steps = [simplest, richer]
    elif policy == "quadratic":
        if quadratic.width > _MAX_QUADRATIC_WIDTH:
            raise InputError(
                f"a quadratic policy takes at most {_MAX_QUADRATIC_WIDTH} inputs, counting their "
                f"changes, and this one has {quadratic.width:,}"
            )
        steps = [quadratic]
    elif policy == "network":
        steps = [replace(richer, units=units) for units in _HIDDEN_UNITS]
    else:
        if quadratic.dimensions - richer.dimensions <= _MAX_PRODUCTS:
            richer = quadratic
        steps = [simplest, richer, *(replace(richer, units=units) for units in _HIDDEN_UNITS)]
    steps = list(dict.fromkeys(steps))
    fitting = [each for each in steps if each.parameters <= (budget or math.inf)]
    if fitting:
        return fitting
    return [replace(simplest, budget=budget) if steps[0] == simplest else steps[0]]


def _as_squares(products: Floats, width: int) -> tuple[Floats, Floats]:
    """Sums of inputs, and each output's weights on their squares: 2ab = (a + b)² - a² - b²."""
    if not len(products):
        return np.empty((0, width)), products.T
    single = np.eye(width)
    pairs = np.reshape([a + b for a, b in combinations(single, 2)], (-1, width))
    halves = products[width:] / 2
    return np.vstack([single, pairs]), np.vstack([products[:width] - pairs.T @ halves, halves]).T


def _unit(activation: str, bias: float, weights: Floats) -> Unit:
    links = {node: weight for node, weight in enumerate(weights.tolist()) if weight}
    return Unit(activation, bias, links)
