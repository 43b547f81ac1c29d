"""Trading a pruned network's least useful weights for better ones.

Pruning alone keeps a part of the wiring that it began with. Here links and units are added where a
Gauss-Newton step promises most, and the network is pruned back to its size.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets.models.network import Network, Unit
from grownets.models.surgery import without_dead_units
from grownets.optim.network_objective import NetworkObjective
from grownets.trainers.pruner import Pruner
from grownets.trainers.saliency import brain_surgeon

# A round adds this fraction of the weights, out of so many links and units drawn at random.
_GROWTH = 0.12
_LINKS_TO_TRY = 250
_UNITS_TO_TRY = 16
# A new unit bends over one or two inputs, within a half to a sixth of a standard deviation.
_SLOPES = 2.0, 6.0
# A new unit takes three or four parameters, but training then moves it to a better place.
_UNIT_COST = 2.0
_ROWS_FOR_CURVATURE = 1000
# Without it, a link that nearly repeats others promises a gain that only a huge step brings.
_DAMPING = 1e-3
_EPOCHS = 5
# Going from 8 rounds to 24 lowered the held-out loss by only 1%.
_MAX_ROUNDS = 10
# A round's work grows with the square of the size.
_MAX_SIZE = 500


def regrow(
    pruner: Pruner,
    network: Network,
    size: int,
    activations: Sequence[str],
    rng: np.random.Generator,
    work: float,
) -> Iterator[Network]:
    """Networks of at most `size` parameters, each with less loss than the last."""
    job, effort = pruner.job, pruner.effort
    if not network.hidden_units or size > _MAX_SIZE:
        return
    end = effort.work + work
    least = _loss(pruner, network)
    for _ in range(_MAX_ROUNDS):
        trial = pruner.retrain(_grown(pruner, network, activations, rng), _EPOCHS)
        while (excess := job.size(trial) - size) > 0:
            # Two cuts, of which the second ends at the size.
            count = min(excess, math.ceil(_GROWTH * size / 2))
            cut = pruner.cut(trial, brain_surgeon, (count + 0.5) / (size + excess))
            trial = pruner.retrain(cut, _EPOCHS)
        loss = _loss(pruner, trial)
        if loss < least:
            network, least = trial, loss
            yield network
        if effort.work > end or not network.used_features:
            return


def _loss(pruner: Pruner, network: Network) -> float:
    objective = pruner.objective(network)
    loss = objective.value(objective.initial)
    pruner.effort.count(objective)
    return loss


def _grown(
    pruner: Pruner, network: Network, activations: Sequence[str], rng: np.random.Generator
) -> Network:
    """The network with the most promising new links, whose weights are still nearly zero."""
    inputs = np.unique(network.source[network.source < network.features])
    units = [
        _random_unit(pruner.data.x, inputs, str(rng.choice(activations)), rng)
        for _ in range(_UNITS_TO_TRY)
    ]
    wide = _with_empty_links(network, units, inputs, rng)
    objective = pruner.objective(wide)
    senders = objective.senders
    empty = (objective.initial == 0) & (senders >= 0)
    from_new = (senders >= wide.features) & (senders < wide.features + len(units))
    vector = objective.initial.copy()
    costs = np.where(from_new, _UNIT_COST, 1.0)
    budget = _GROWTH * pruner.job.size(network)
    vector[_most_promising(objective, np.flatnonzero(empty), costs, budget)] = 1e-6
    pruner.effort.count(objective)
    return without_dead_units(objective.network(vector))


def _random_unit(x: Floats, inputs: Ints, activation: str, rng: np.random.Generator) -> Unit:
    """A unit on one or two of the inputs that bends at a random row."""
    senders = np.unique(rng.choice(inputs, rng.integers(1, 3)))
    weights = rng.normal(size=len(senders))
    weights *= rng.uniform(*_SLOPES) / np.linalg.norm(weights)
    bias = rng.normal(0, 0.5) - x[rng.integers(len(x)), senders] @ weights
    return Unit(activation, bias, dict(zip(senders.tolist(), weights, strict=True)))


def _with_empty_links(
    network: Network, new: list[Unit], inputs: Ints, rng: np.random.Generator
) -> Network:
    """The same function, with the `new` units first and random further links of weight zero."""
    first = network.features
    units = []
    missing = []
    for place, unit in enumerate(network.units):
        links = {node + len(new) * (node >= first): w for node, w in unit.links.items()}
        units.append(unit._replace(links=links))
        earlier = range(first, first + len(new) + min(place, network.hidden_units))
        missing += [(links, node) for node in (*inputs.tolist(), *earlier) if node not in links]
    for drawn in rng.permutation(len(missing))[:_LINKS_TO_TRY]:
        links, node = missing[drawn]
        links[node] = 0.0
    return Network.from_units(first, new + units, network.outputs)


def _most_promising(
    objective: NetworkObjective, empty: Ints, costs: Floats, budget: float
) -> list[int]:
    """Forward selection among the `empty` entries, with all other weights free to adjust."""
    vector = objective.initial
    gradient = objective(vector)[1]
    hessian = objective.hessian(vector, _ROWS_FOR_CURVATURE, single_precision=True)
    hessian += np.diag(_DAMPING * hessian.diagonal() + objective.penalties + 1e-9)
    used = np.setdiff1d(np.arange(len(vector)), empty)
    across = hessian[np.ix_(used, empty)]
    adjustments = np.linalg.solve(hessian[np.ix_(used, used)], across)
    slopes = gradient[empty] - gradient[used] @ adjustments
    curvatures = hessian[np.ix_(empty, empty)] - across.T @ adjustments
    chosen: list[int] = []
    left = np.ones(len(empty), dtype=bool)
    while left.any() and costs[empty[chosen]].sum() < budget:
        gains = slopes**2 / curvatures.diagonal().clip(1e-12) / costs[empty]
        best = int(np.argmax(np.where(left, gains, -1.0)))
        shares = curvatures[best] / curvatures[best, best]
        slopes = slopes - shares * slopes[best]
        curvatures = curvatures - np.outer(shares, curvatures[best])
        left[best] = False
        chosen.append(best)
    return list(empty[chosen])
