"""A model that answers one observation at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Floats, Ints, as_floats
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.policy import Policy, respond


class Actor:
    """What `Model.actor` returns.

    `batch` is the model itself. It answers, or refuses, the observations that the policy cannot:
    those with a missing value, and all of them if there is no policy.
    """

    __slots__ = ("_answer", "_arrays", "_batch", "_inputs", "_outputs", "_seen", "_size", "_state")

    def __init__(
        self,
        batch: Callable[[Floats], Floats],
        policy: Policy | None,
        shape: tuple[int, int],
        softmax: bool,
        seen: list[Floats] | None,
    ) -> None:
        self._batch = batch
        self._seen = seen
        self._size, outputs = shape
        self._answer: Callable[..., bool] = _declined
        self._arrays: tuple[Any, ...] = ()
        nodes = np.zeros(self._size)
        memory = 0
        if policy is not None:
            memory = policy.memory
            self._arrays = packed(policy, outputs if softmax else 0)
            nodes = self._arrays[1][: len(policy.nodes())]
            self._answer = _entry_point()
        self._inputs = nodes[: self._size]
        self._state = nodes[self._size : self._size + memory]
        self._outputs = nodes[len(nodes) - memory - outputs : len(nodes) - memory]

    def __call__(self, observation: ArrayLike) -> Floats:
        try:
            # NumPy would repeat a single value for every input.
            fits = len(observation) == self._size  # type: ignore[arg-type]
            self._inputs[:] = observation
        except (TypeError, ValueError):
            fits = False
        if not fits:
            self._inputs[:] = self._checked(observation)
        seen = None if self._seen is None else self._inputs[None].copy()
        if not self._answer(*self._arrays):
            row: Floats = self._batch(self._inputs[None])[0]
            return row
        if seen is not None and self._seen is not None:
            self._seen.append(seen)
        return self._outputs.copy()

    def reset(self) -> None:
        """Forget the past, as at the start of an episode."""
        self._state[:] = 0.0

    def __reduce__(self) -> Any:
        raise TypeError("an actor cannot be copied or pickled: call the model's actor() again")

    def _checked(self, observation: ArrayLike) -> Floats:
        values = np.atleast_1d(as_floats(observation, "an observation"))
        if values.shape != (self._size,):
            raise InputError(
                f"expected one observation of shape ({self._size},), not {np.shape(observation)}"
            )
        return values


def _declined() -> bool:
    return False


def packed(policy: Policy, softmax_outputs: int) -> tuple[Ints, Floats]:
    """The policy and its nodes in two arrays, since each array adds to the time of a call.

    The first begins with the numbers of inputs, of states and of units. The second begins with
    the nodes.
    """
    shift, scale, start, source, weight, bias, table, memory = policy
    sizes = [len(scale), memory, len(bias), table.shape[1], softmax_outputs]
    numbers = (policy.nodes(), shift, scale, bias, table.ravel(), weight)
    return np.concatenate((sizes, start, source)), np.concatenate(numbers)


@kernel
def answer(indices: Ints, numbers: Floats) -> bool:
    """Fill the nodes of a packed policy, or give False if the observation is not finite."""
    inputs, memory, units, width = indices[0], indices[1], indices[2], indices[3]
    for node in range(inputs):
        if not np.isfinite(numbers[node]):
            return False
    shift = inputs + memory + units
    scale = shift + inputs
    bias = scale + inputs
    table = bias + units
    weight = table + units * width
    respond(
        numbers[shift:scale],
        numbers[scale:bias],
        indices[5 : 6 + units],
        indices[6 + units :],
        numbers[weight:],
        numbers[bias:table],
        numbers[table:weight].reshape((units, width)),
        memory,
        numbers[:shift],
    )
    scores = numbers[shift - memory - indices[4] : shift - memory]
    largest = -np.inf
    for score in scores:
        largest = max(largest, score)
    total = 0.0
    for at in range(len(scores)):
        scores[at] = np.exp(scores[at] - largest)
        total += scores[at]
    for at in range(len(scores)):
        scores[at] /= total
    return True


@cache
def _entry_point() -> Callable[..., bool]:
    """The compiled `answer`, without numba's look-up of the arguments' types at each call."""
    from numba import float64, int64

    entry: Callable[..., bool] = answer.dispatcher.compile((int64[::1], float64[::1]))  # type: ignore[attr-defined]
    return entry
