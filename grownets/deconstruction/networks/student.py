"""A network in the making, as one matrix in which links are easy to add and to remove."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grownets._util.arrays import Bools, Floats, Ints
from grownets.models.activations.catalogue import LINEAR, Activation, activation_table
from grownets.models.encoding import Encoding
from grownets.models.network import Network
from grownets.models.target import Target
from grownets.models.wiring import Wiring, last_values, propagate

RELU = Activation("relu")


@dataclass(frozen=True, eq=False)
class Student:
    """Row u of `matrix` holds unit u's weights from the inputs and hidden units, then its bias.

    A zero stands for no link. The last units give the scores, and are linear.
    """

    matrix: Floats
    hidden: tuple[Activation, ...]

    @property
    def inputs(self) -> int:
        return int(self.matrix.shape[1]) - len(self.hidden) - 1

    @property
    def outputs(self) -> int:
        return len(self.matrix) - len(self.hidden)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.matrix))

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The unit and the sender of each link, and then of each bias, whose sender is -1."""
        units, senders = np.nonzero(self.matrix[:, :-1])
        biased = np.flatnonzero(self.matrix[:, -1])
        return np.append(units, biased), np.append(senders, np.full(len(biased), -1))

    @property
    def possible(self) -> Bools:
        """The entries of the matrix that could be links or biases."""
        possible: Bools = np.tri(
            len(self.matrix), self.matrix.shape[1], self.inputs - 1, dtype=bool
        )
        possible[:, -1] = True
        return possible

    @cached_property
    def wiring(self) -> Wiring:
        units, senders = (each[self.entries[1] >= 0] for each in self.entries)
        return Wiring(
            np.searchsorted(units, np.arange(len(self.matrix) + 1)),
            senders,
            self.matrix[units, senders],
            self.matrix[:, -1].copy(),
            activation_table(self.hidden + (LINEAR,) * self.outputs),
        )

    def scores(self, x: Floats) -> Floats:
        """(outputs, points) for x (inputs, points)."""
        return last_values(self.wiring, x, self.outputs)

    def senders(self, x: Floats) -> Floats:
        """The value at each point of what each column of the matrix weighs."""
        values = np.empty((self.inputs + len(self.matrix), x.shape[1]))
        propagate(self.wiring, x, 0, values, np.empty((len(self.matrix), x.shape[1])))
        values = values[: self.matrix.shape[1]]
        values[-1] = 1.0
        return values

    def with_entries(self, vector: Floats) -> "Student":
        matrix = np.zeros_like(self.matrix)
        matrix[self.entries] = vector
        return replace(self, matrix=matrix)

    def with_unit(self, place: int, activation: Activation, weights: Floats) -> "Student":
        """With a hidden unit that feeds nothing yet. `weights` is a row of the present matrix."""
        matrix = np.insert(self.matrix, place, weights, axis=0)
        hidden = (*self.hidden[:place], activation, *self.hidden[place:])
        return Student(np.insert(matrix, self.inputs + place, 0.0, axis=1), hidden)

    def keeping(self, kept: Bools) -> "Student":
        """With only these hidden units."""
        rows = np.append(kept, np.ones(self.outputs, dtype=bool))
        columns = np.concatenate([np.ones(self.inputs, dtype=bool), kept, [True]])
        hidden = tuple(self.hidden[unit] for unit in np.flatnonzero(kept))
        return Student(self.matrix[np.ix_(rows, columns)], hidden)

    def tidied(self, x: Floats) -> "Student":
        """The same function at x, without the hidden units that are constant or feed nothing."""
        values = self.senders(x)[self.inputs : -1]
        matrix = self.matrix.copy()
        outgoing = matrix[:, self.inputs : -1]
        is_constant = np.ptp(values, axis=1) == 0
        matrix[:, -1] += outgoing[:, is_constant] @ values[is_constant, 0]
        outgoing[:, is_constant] = 0.0
        for unit in reversed(range(len(self.hidden))):
            if not outgoing[:, unit].any():
                matrix[unit] = 0.0
        return replace(self, matrix=matrix).keeping(np.asarray(outgoing.any(axis=0)))

    def merged(self, x: Floats) -> "Student":
        """The same function at x. A ReLU that always fires becomes skip links, if that pays."""
        matrix = self.matrix.copy()
        least = (matrix[: len(self.hidden)] @ self.senders(x)).min(axis=1)
        for unit in np.flatnonzero(least >= 0):
            trial = matrix + np.outer(matrix[:, self.inputs + unit], matrix[unit])
            trial[unit] = 0.0
            trial[:, self.inputs + unit] = 0.0
            if self.hidden[unit] == RELU and np.count_nonzero(trial) < np.count_nonzero(matrix):
                matrix = trial
        return replace(self, matrix=matrix).tidied(x)

    def balanced(self) -> "Student":
        """The same function, with the weights into each ReLU about as large as those out of it.

        One damping then suits all weights.
        """
        matrix = self.matrix.copy()
        is_free = np.array([each == RELU for each in self.hidden], dtype=bool)
        incoming = matrix[: len(self.hidden)]
        outgoing = matrix[:, self.inputs : -1]
        for _ in range(3):
            into = np.linalg.norm(incoming, axis=1)
            out_of = np.linalg.norm(outgoing, axis=0)
            moves = is_free & (into > 0) & (out_of > 0)
            # All units move at once, so each goes only a part of the way.
            factors = np.divide(out_of, into, out=np.ones(len(into)), where=moves) ** 0.35
            incoming *= factors[:, None]
            outgoing /= factors
        return replace(self, matrix=matrix)

    def network(self) -> Network:
        """On plain inputs."""
        start, source, weight, bias, _ = self.wiring
        return Network(
            encoding=Encoding.plain(self.inputs),
            target=Target.plain(self.outputs),
            start=start,
            source=source,
            weight=weight,
            bias=bias,
            activations=self.hidden + (LINEAR,) * self.outputs,
        )
