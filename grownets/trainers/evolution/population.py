"""The members of one generation, and all of them acting in one compiled call."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from grownets._util.arrays import Floats, Ints, as_floats
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.policy import Policy, respond
from grownets.models.recurrent import AnyNetwork, copy_factors


class Stack(NamedTuple):
    """The members' `Policy` arrays end to end. Each numbers its nodes as it does alone."""

    shift: Floats
    scale: Floats
    fan_in: Ints
    """The number of links into each unit."""
    source: Ints
    weight: Floats
    bias: Floats
    table: Floats
    counts: Ints
    """A row for each member: the values in its state, its units and its links."""

    @classmethod
    def of(cls, policies: Sequence[Policy]) -> "Stack":
        parts = [
            (p.shift, p.scale, np.diff(p.start), p.source, p.weight, p.bias, p.table)
            for p in policies
        ]
        counts = np.array([(p.memory, len(p.bias), len(p.weight)) for p in policies])
        return cls._make([*map(np.concatenate, zip(*parts, strict=True)), counts])


class Population(Sequence[AnyNetwork]):
    """The models of one generation, as `Evolution.ask` gives them.

    Parameters
    ----------
    count : int
        The number of members.
    build : callable
        Makes the member with a given index. It is called when that member is first used.
    stack : callable, optional
        Gives every member's arrays, where that is quicker than building the members.

    Examples
    --------
    >>> population = gn.Evolution(gn.Neat(), inputs=4, outputs=1).ask()
    >>> population.act(np.zeros((150, 4))).shape
    (150, 1)
    """

    def __init__(
        self,
        count: int,
        build: Callable[[int], AnyNetwork],
        stack: Callable[[], Stack] | None = None,
    ) -> None:
        self._count = count
        self._build = cache(build)
        self._stack = cache(stack or (lambda: Stack.of([Policy.of(member) for member in self])))

    @classmethod
    def of(cls, models: Sequence[AnyNetwork]) -> "Population":
        """A population of models that have the same numbers of inputs and of outputs."""
        return cls(len(models), models.__getitem__)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> AnyNetwork: ...

    @overload
    def __getitem__(self, index: slice) -> list[AnyNetwork]: ...

    def __getitem__(self, index: int | slice) -> AnyNetwork | list[AnyNetwork]:
        if isinstance(index, slice):
            return [self._build(each) for each in range(self._count)[index]]
        return self._build(range(self._count)[index])

    def __repr__(self) -> str:
        return f"<Population of {len(self)}>"

    def labelled(self, label: Callable[[AnyNetwork], AnyNetwork]) -> "Population":
        """The same members after `label`, which may name their columns but not change values."""
        return Population(len(self), lambda index: label(self[index]), self._stack)

    @cached_property
    def sizes(self) -> Ints:
        """Each member's number of parameters."""
        if not isinstance(self[0], AnyNetwork):  # A formula's policy has a unit for every step.
            return np.array([member.parameters for member in self])
        return _sizes(self._stack())

    def act(self, observations: ArrayLike) -> Floats:
        """Give each member its own observation.

        Parameters
        ----------
        observations : array_like
            (members, inputs): row i goes to member i.

        Returns
        -------
        ndarray
            (members, outputs). Each recurrent member's state moves on by one step.
        """
        joined = self._joined
        # A copy is of the one kind of array that the kernel is compiled for.
        rows = as_floats(observations, "observations").copy()
        if rows.shape != joined.reads.shape:
            raise InputError(
                f"act needs a row of inputs for each member, so the shape {joined.reads.shape}, "
                f"not {rows.shape}"
            )
        actions = np.empty(joined.writes.shape)
        _act(*joined.policy, *joined[1:], rows, actions)
        return actions

    def reset(self, members: ArrayLike | None = None) -> None:
        """Put the states that `act` keeps back to zero, as at the start of an episode.

        Parameters
        ----------
        members : array_like, optional
            Indices, or a truth value for each member. By default, all are reset.
        """
        chosen = np.full(len(self), members is None)
        if members is not None and np.size(members):
            try:
                chosen[np.asarray(members)] = True
            except IndexError as error:
                raise InputError(
                    f"members must be indices below {len(self)}, or a truth value for each member"
                ) from error
        state, _, owner = self._joined.carries.T
        self._joined.nodes[state[chosen[owner]]] = 0.0

    @cached_property
    def _joined(self) -> "_Joined":
        return _join(self._stack(), self[0].inputs, self[0].outputs)


class _Joined(NamedTuple):
    """All members side by side, as one network. Its nodes: inputs and states, then units."""

    policy: Policy
    nodes: Floats
    reads: Ints
    """(members, inputs): the nodes that take the observations."""
    writes: Ints
    """(members, outputs): the nodes that give the actions."""
    carries: Ints
    """A row for each value of a state: its input node, the node of its next value, its member."""


def _sizes(stack: Stack) -> Ints:
    """Non-zero weights and biases, without the links that only copy a value to the state."""
    memory, units, _ = stack.counts.T
    member = np.repeat(np.arange(len(units)), units)
    is_state = np.arange(len(member)) >= (units.cumsum() - memory)[member]
    is_copy = is_state & (copy_factors(stack.fan_in, stack.weight, stack.bias, stack.table) == 1)
    is_counted = (stack.weight != 0) & ~np.repeat(is_copy, stack.fan_in)
    owners = np.append(np.repeat(member, stack.fan_in)[is_counted], member[stack.bias != 0])
    return np.bincount(owners, minlength=len(units))


def _join(stack: Stack, inputs: int, outputs: int) -> _Joined:
    shifts, scales, fan_in, source, weight, bias, table, _ = stack
    memory = stack.counts[:, 0]
    counts = stack.counts + np.array([inputs, 0, 0])
    own_inputs, own_units, own_links = counts.T
    first_input, first_unit, _ = (counts.cumsum(axis=0) - counts).T
    first_unit = first_unit + own_inputs.sum()
    member = np.repeat(np.arange(len(counts)), own_links)
    is_input = source < own_inputs[member]
    source = source + np.where(is_input, first_input[member], (first_unit - own_inputs)[member])
    reads = np.add.outer(first_input, np.arange(inputs))
    shift = np.zeros(own_inputs.sum())
    scale = np.ones(own_inputs.sum())
    shift[reads.ravel()] = shifts
    scale[reads.ravel()] = scales
    policy = Policy(shift, scale, np.append(0, fan_in.cumsum()), source, weight, bias, table)
    first_next = first_unit + own_units - memory
    writes = np.add.outer(first_next - outputs, np.arange(outputs))
    owner = np.repeat(np.arange(len(counts)), memory)
    place = np.arange(len(owner)) - (memory.cumsum() - memory)[owner]
    carries = np.column_stack(
        [first_input[owner] + inputs + place, first_next[owner] + place, owner]
    )
    return _Joined(policy, policy.nodes(), reads, writes, carries)


@kernel
def _act(
    shift: Floats,
    scale: Floats,
    start: Ints,
    source: Ints,
    weight: Floats,
    bias: Floats,
    table: Floats,
    memory: int,
    nodes: Floats,
    reads: Ints,
    writes: Ints,
    carries: Ints,
    observations: Floats,
    actions: Floats,
) -> None:
    for member in range(len(reads)):
        for column in range(reads.shape[1]):
            nodes[reads[member, column]] = observations[member, column]
    respond(shift, scale, start, source, weight, bias, table, memory, nodes)
    for value in range(len(carries)):
        nodes[carries[value, 0]] = nodes[carries[value, 1]]
    for member in range(len(writes)):
        for column in range(writes.shape[1]):
            actions[member, column] = nodes[writes[member, column]]
