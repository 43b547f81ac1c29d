"""A network with a state, which it carries from one step to the next."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NoReturn

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.digests import digest
from grownets._util.errors import InputError, check_count
from grownets._util.phrases import counted
from grownets.models.activations.catalogue import LINEAR
from grownets.models.encoding import Column, Encoding
from grownets.models.link import Link, softmax
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.policy import Policy, respond_in_turn
from grownets.models.program import Builder, Program
from grownets.models.target import Target
from grownets.models.text import fresh_names
from grownets.models.wiring import Wiring


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recurrent(Model):
    """A network whose cell maps the inputs and a state to the outputs and the next state.

    The state begins as zeros. `model(x)` takes the rows of x as one sequence from that start, and
    `model.actor()` takes one step at a time. It usually comes from `train`, `load` or `of`.

    Parameters
    ----------
    encoding : Encoding
        The input columns and their scaling. All are plain numbers.
    target : Target
        The outputs' names, and a classifier's classes.
    domain : Domain, optional
        The inputs that the model was made for.
    noise, fidelity : optional
        As in a `Network`.
    cell : Network
        It takes the scaled inputs and then the state. It gives the outputs and then the next state.
    softmax : bool, default False
        Whether the outputs pass through a softmax.

    Examples
    --------
    >>> cell = gn.Network.from_layers([[[0.0, 1.0], [1.0, 0.0]]], None, ["linear"])
    >>> delay = gn.Recurrent.of(cell, states=1)
    >>> delay.predict([[3], [5], [7]])
    array([0., 3., 5.])
    """

    kind: ClassVar[str] = "recurrent"

    cell: Network
    softmax: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        cell = self.cell
        sound = (
            isinstance(cell, Network)
            and cell.outputs - self.outputs == cell.inputs - self.inputs >= 0
            and cell.encoding == Encoding.plain(cell.inputs)
            and not cell.gives_probabilities
        )
        if not sound:
            raise InputError(
                "a recurrent network's cell must be a plain network with one more input and one "
                "more output for each value of the state"
            )
        _check_plain(self.encoding)

    @classmethod
    def of(cls, cell: Network, states: int) -> "Recurrent":
        """Feed a network's last outputs back to its last inputs.

        Parameters
        ----------
        cell : Network
            It takes the inputs and then the state. It gives the outputs and then the next state.
        states : int
            The number of values in the state.

        Returns
        -------
        Recurrent

        Examples
        --------
        >>> cell = gn.Network.from_layers([np.ones((2, 2))], None, ["linear"])
        >>> gn.Recurrent.of(cell, states=1).predict([[1], [2], [3]])
        array([1., 3., 6.])
        """
        if not isinstance(cell, Network):
            raise InputError(f"cell must be a network, not a {type(cell).__name__}")
        check_count("states", states, 0, min(cell.inputs, cell.outputs) - 1)
        inputs = cell.inputs - states
        outputs = cell.outputs - states
        encoding = Encoding.plain(inputs)
        target = Target.plain(outputs)
        if cell.target != Target.plain(cell.outputs):
            target = Target(cell.target.names[:outputs])
        if cell.encoding != Encoding.plain(cell.inputs):
            _check_plain(cell.encoding)
            encoding = Encoding(tuple(map(Column, cell.columns[:inputs])))
            cell = replace(cell.folded, encoding=Encoding.plain(cell.inputs), domain=None)
        return cls(encoding=encoding, target=target, cell=cell)

    @property
    def states(self) -> int:
        """The number of values in the state."""
        return self.cell.outputs - self.outputs

    @property
    def features(self) -> int:
        """The number of input nodes, without the state."""
        return self.inputs

    @property
    def hidden_units(self) -> int:
        """The cell's units, without the outputs and those that only copy a value to the state."""
        return self.cell.hidden_units + self.states - len(self.copying_units)

    @property
    def wiring(self) -> Wiring:
        """The cell's arrays, which kernels take."""
        return self.cell.wiring

    @property
    def link(self) -> Link:
        """The outputs' activations, and any softmax."""
        return Link(self.cell.link.activations[: self.outputs], self.softmax)

    @cached_property
    def named_cell(self) -> Network:
        """The cell in the user's units and names, without the softmax."""
        names = fresh_names("s", self.states, [*self.columns, *self.target.output_names])
        # A copy of an input is kept in that input's units, so that it takes no multiplication.
        cell = self.cell
        weight = cell.weight.copy()
        state = list(map(Column, names))
        for unit in self.copying_units:
            link = cell.start[unit]
            source = cell.source[link]
            if source < self.inputs and not self.encoding.shift[source]:
                scale = float(self.encoding.scale[source])
                at = unit - cell.hidden_units - self.outputs
                state[at] = Column(names[at], scale=scale / float(weight[link]))
                weight[link] = scale
        encoding = Encoding((*self.encoding.columns, *state))
        outputs = self.target.output_names
        if self.softmax:
            outputs = tuple(f"score{label}" for label in range(1, self.outputs + 1))
        target = Target((*outputs, *(f"next_{name}" for name in names)))
        return replace(cell, encoding=encoding, target=target, weight=weight)

    @cached_property
    def copying_units(self) -> list[int]:
        """The cell's units that only copy an input or another unit to the next state."""
        start, source, weight, bias, table = self.wiring
        factors = copy_factors(np.diff(start), weight, bias, table)
        # `named_cell` keeps a multiple of an input in other units, which makes it a plain copy.
        return [
            unit
            for unit in range(len(bias) - self.states, len(bias))
            if factors[unit] == 1 or (factors[unit] > 0 and source[start[unit]] < self.inputs)
        ]

    @property
    def parameters(self) -> int:
        """The non-zero weights and biases. A link that only copies a value to the state is none."""
        return self.named_cell.parameters - len(self.copying_units)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the outputs."""
        return digest(self.encoding, self.cell.fingerprint, self.states, self.softmax)

    @property
    def used_features(self) -> list[int]:
        """The inputs that feed a unit."""
        return [node for node in self.cell.used_features if node < self.inputs]

    @property
    def equations(self) -> NoReturn:
        """It has none, since its outputs depend on earlier inputs. Its `cell` has."""
        raise refusal("an equation of the inputs")

    @cached_property
    def program(self) -> Program:
        """One step. The state follows the inputs, and the next state follows the outputs."""
        return self.step_program(self.named_cell)

    def step_program(self, cell: Network) -> Program:
        """Lower a cell that equals `named_cell`, and add any softmax.

        Parameters
        ----------
        cell : Network
            `named_cell`, or another way to write it.

        Returns
        -------
        Program

        Examples
        --------
        >>> model = gn.Recurrent.of(gn.Network.from_layers([np.ones((2, 2))], None, ["tanh"]), 1)
        >>> model.step_program(model.named_cell).operations
        4
        """
        builder = Builder()
        features = {at: builder.feature(cell.encoding, at) for at in cell.used_features}
        scores = cell._lower(builder, features)
        kinds = cell.link.activations
        count = self.outputs
        outputs = builder.link(Link(kinds[:count], self.softmax), scores[:count])
        state = builder.link(Link(kinds[count:]), scores[count:])
        return builder.program(outputs + state)

    def _as_policy(self) -> Policy:
        return Policy(self.encoding.shift, self.encoding.scale, *self.wiring, self.states)

    def _evaluate_all(self, x: Floats) -> Floats:
        return self._evaluate(x)

    def _evaluate(self, x: Floats) -> Floats:
        policy = self._as_policy()
        values = np.empty((len(x), self.outputs))
        respond_in_turn(policy, policy.nodes(), np.require(x, np.float64, ["C", "W"]), values)
        return softmax(values) if self.softmax else values

    def __str__(self) -> str:
        units = counted(self.hidden_units, "hidden unit")
        head = f"Recurrent network with {units} and a state of {counted(self.states, 'value')}"
        _, *lines = str(self.named_cell).split("\n")
        if self.softmax and lines:
            scores = ", ".join(self.named_cell.target.names[: self.outputs])
            lines.append(f"{', '.join(self.target.output_names)} = softmax({scores})")
        return "\n".join([f"{head}, which starts at 0", *lines])


AnyNetwork = Network | Recurrent


def copy_factors(fan_in: Ints, weight: Floats, bias: Floats, table: Floats) -> Floats:
    """For each unit, k if its value is just k times that of its one sender, and else 0."""
    is_multiple = (fan_in == 1) & (bias == 0) & (table == LINEAR.row).all(axis=1)
    factors = np.zeros(len(bias))
    factors[is_multiple] = weight[fan_in.cumsum()[is_multiple] - 1]
    return factors


def as_delayed_links(network: AnyNetwork) -> tuple[Network, dict[int, int]]:
    """The cell, and for each of its state inputs the node whose last value that input holds.

    That is the node which the state's unit copies, or else the unit itself. A genome has a delayed
    link from this node in place of a link from the state.
    """
    if isinstance(network, Network):
        return network, {}
    cell = network.cell
    start, source, weight, bias, table = cell.wiring
    factors = copy_factors(np.diff(start), weight, bias, table)
    states = range(network.inputs, cell.inputs)
    remembered = {}
    for unit, state in enumerate(states, len(bias) - len(states)):
        is_copy = factors[unit] == 1 and int(source[start[unit]]) not in states
        remembered[state] = int(source[start[unit]]) if is_copy else cell.inputs + unit
    return cell, remembered


def refusal(work: str) -> InputError:
    return InputError(
        f"{work} needs a feed-forward model, and this is a recurrent network, whose outputs "
        "depend on earlier inputs too"
    )


def refuse_recurrent(work: str, *models: object) -> None:
    """Stop `work`, such as "flatten", if one of the models has a state."""
    if any(isinstance(model, Recurrent) for model in models):
        raise refusal(work)


def _check_plain(encoding: Encoding) -> None:
    if not encoding.is_numeric or any(column.fill is not None for column in encoding.columns):
        raise InputError("a recurrent network takes no categories, logged inputs or missing values")
