"""A user's policy as a trainer sees it, so that a run on a game can begin from it."""

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.environments.game import Game
from grownets.models.activations.catalogue import LINEAR, LOGISTIC
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network, Unit
from grownets.models.recurrent import AnyNetwork, Recurrent


def start_in_game(game: Game, start: Model) -> Model:
    """A network from the game's encoded inputs to scores, which plays as `start` does.

    A formula stays in the user's units.
    """
    if not isinstance(start, AnyNetwork):
        game.check(start)
        return game.adapted(start)
    return as_scores(game.adapted(start), game.encoding, game.link, game.target.classes is not None)


def as_scores(start: AnyNetwork, encoding: Encoding, link: Link, chooses: bool) -> AnyNetwork:
    """The network that, between this encoding and this link, acts as `start` does."""
    if not isinstance(start, Network | Recurrent):
        raise InputError(f"start must be a network, not a {type(start).__name__}")
    inputs = len(encoding.names)
    outputs = len(link.activations)
    # Other tools give each of two actions an output of its own.
    is_pair = chooses and (start.outputs, outputs) == (2, 1)
    if start.inputs != inputs or not (start.outputs == outputs or is_pair):
        raise InputError(
            f"start needs {inputs} inputs and {outputs} outputs, "
            f"not {start.inputs} and {start.outputs}"
        )
    if not start.encoding.is_numeric:
        raise InputError("start has categories or logged inputs, so it cannot play a game")
    if start.softmax and not chooses:
        raise InputError("start ends in a softmax, but the outputs here are not choices")
    cell = (start.named_cell if isinstance(start, Recurrent) else start).folded
    units = [_on_encoded(unit, encoding) for unit in cell.units]
    first = cell.hidden_units
    hidden = units[:first]
    ends = units[first : first + start.outputs]
    state = units[first + start.outputs :]
    # A sigmoid on every output changes no choice, and its input is the better score.
    is_logistic = set(start.link.activations) == {LOGISTIC}
    if start.link.activations == link.activations or (chooses and is_logistic):
        ends = [unit._replace(activation=LINEAR) for unit in ends]
        mixing = np.eye(start.outputs)
        shift = np.zeros(outputs)
    elif chooses:
        mixing = np.eye(start.outputs)
        shift = np.full(outputs, -0.5 if start.outputs == 1 else 0.0)
    else:  # The link clamps a score and then scales it.
        mixing = np.diag([1 / each.scale for each in link.activations])
        shift = np.array([-each.offset / each.scale for each in link.activations])
    if is_pair:
        mixing = np.array([[-1.0, 1.0]])
    sums = []
    for unit in ends:
        if unit.activation == LINEAR:
            sums.append(unit)
        else:
            sums.append(Unit(LINEAR, 0.0, {cell.inputs + len(hidden): 1.0}))
            hidden.append(unit)
    scores = [_combined(sums, row, bias) for row, bias in zip(mixing, shift, strict=True)]
    network = Network.from_units(cell.inputs, hidden + scores + state, outputs + len(state))
    return Recurrent.of(network, len(state)) if isinstance(start, Recurrent) else network


def _on_encoded(unit: Unit, encoding: Encoding) -> Unit:
    bias = unit.bias
    links = dict(unit.links)
    for node in links:
        if node < len(encoding.names):
            bias += links[node] * encoding.shift[node]
            links[node] *= encoding.scale[node]
    return Unit(unit.activation, bias, links)


def _combined(sums: list[Unit], factors: Floats, bias: float) -> Unit:
    links: dict[int, float] = {}
    for unit, factor in zip(sums, factors, strict=True):
        if factor:
            bias += factor * unit.bias
            for node, weight in unit.links.items():
                links[node] = links.get(node, 0.0) + factor * weight
    return Unit(LINEAR, bias, links)
