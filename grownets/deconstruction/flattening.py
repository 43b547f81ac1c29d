"""`flatten`: a network with one hidden layer that matches a deeper one."""

from dataclasses import replace
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import check_count, check_number
from grownets._util.interrupts import out_of_time, time_limit
from grownets._util.threads import serial_blas
from grownets.data.region import (
    Region,
    check_network,
    fidelity,
    finite_outputs,
)
from grownets.models.activations.catalogue import LINEAR
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network, Unit
from grownets.models.surgery import with_scaled_outputs, without_dead_units
from grownets.models.wiring import last_values
from grownets.optim.dataset import Dataset
from grownets.optim.decay import Decay
from grownets.optim.losses import NO_LINK, errors, link_code
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.optimizers import minimise

MAX_UNITS = 40
"""Without `units`, growth ends here even if the fidelity is short."""

# About seven points to a weight, for 40 units on eight inputs.
_SAMPLES = 3000
# They bound the work: random units tried for each step, and epochs after it or after a removal.
_CANDIDATES = 48
_GROWING_EPOCHS = 12
_SETTLING_EPOCHS = 40


def flatten(
    network: Network,
    *,
    units: int | None = None,
    domain: Any = None,
    fidelity: float | None = None,
    seed: int = 0,
    seconds: float | None = None,
) -> Network:
    """Distil a network into one with a single hidden layer of tanh units, and direct links.

    Parameters
    ----------
    network : Network
        The network to match. One that is already flat and small enough is returned as it is.
    units : int, optional
        The number of hidden units. By default it is the fewest, up to 40, that reach `fidelity`.
    domain : Box, rows or Problem, optional
        Where the two must match; by default the network's own domain.
    fidelity : float, optional
        The R² against the network, or the fraction of equal labels, to reach. The default is
        0.99, and up to 0.999 for a regression with little noise.
    seed : int
        It fixes the result, unless time runs out.
    seconds : float, optional
        The time limit. At the limit, or at Ctrl-C, the network grown so far is returned.

    Returns
    -------
    Network
        Its depth is at most 1, and its `fidelity` is measured on fresh points.

    References
    ----------
    Ba and Caruana (2014), Do deep nets really need to be deep?

    Examples
    --------
    >>> import grownets as gn
    >>> deep = gn.Network.from_layers([[[1.0]]] * 3, None, ["tanh", "tanh", "identity"])
    >>> flat = gn.flatten(deep, domain=gn.Box([-1], [1]))
    >>> flat.depth, flat.fidelity > 0.99
    (1, True)
    """
    check_network(network)
    if units is not None:
        check_count("units", units, 0, 1000)
    if fidelity is not None:
        check_number("fidelity", fidelity, 0, 1)
    check_count("seed", seed, 0)
    if seconds is not None:
        check_number("seconds", seconds)
    if network.depth <= 1 and (units is None or units >= network.hidden_units):
        kept = network.domain if domain is None else Region.of(network, domain).domain
        return replace(network, fidelity=1.0, domain=kept)
    with time_limit(seconds):
        return distilled(network, units=units, domain=domain, fidelity=fidelity, seed=seed)


def distilled(
    network: Network,
    *,
    units: int | None = None,
    domain: Any = None,
    fidelity: float | None = None,
    seed: int = 0,
) -> Network:
    """As `flatten`, but even a network that is already flat gets tanh units."""
    with serial_blas():
        student = _ShallowStudent(network, Region.of(network, domain), np.random.default_rng(seed))
        if units is not None:
            return student.with_units(units)
        return student.with_fewest_units(student.default_fidelity if fidelity is None else fidelity)


class _ShallowStudent:
    """Fits one hidden layer, with direct links, to samples of the teacher's outputs."""

    def __init__(self, teacher: Network, region: Region, rng: np.random.Generator) -> None:
        self._teacher = teacher
        self._region = region
        self._rng = rng
        rows = region.sample(_SAMPLES, rng)
        self._fresh = region.sample(_SAMPLES, rng)
        self._encoding = _standardised(teacher.encoding, rows)
        self._x = self._encoding(rows)
        self._used = [index for index in teacher.used_features if np.ptp(self._x[:, index]) > 0]
        self._y = finite_outputs(teacher, rows)
        self._link = NO_LINK
        self.default_fidelity = 0.99
        if teacher.gives_probabilities:
            self._link = link_code(teacher.outputs)
            return
        # Copying finer detail than a tenth of the teacher's own error gains nothing.
        noise = np.mean(np.array(teacher.noise or 0.0) / self._y.var(axis=0).clip(1e-300))
        self.default_fidelity = 1 - float(np.clip(noise / 10, 1e-3, 1e-2))
        scores = teacher.with_link(Link.plain(teacher.outputs))(rows)
        self._mean = scores.mean(axis=0)
        self._spread = scores.std(axis=0).clip(1e-300)
        self._y = (scores - self._mean) / self._spread

    def with_units(self, units: int) -> Network:
        flat = self._linear()
        while flat.hidden_units < units and not out_of_time():
            flat = self._grown(flat, units)
        return self._finish(self._tuned(flat, 3 * _SETTLING_EPOCHS))

    def with_fewest_units(self, goal: float) -> Network:
        flat = self._linear()
        while self._fidelity(flat) < goal and flat.hidden_units < MAX_UNITS and not out_of_time():
            flat = self._grown(flat, MAX_UNITS)
        if self._fidelity(flat) < goal or not flat.hidden_units:
            flat = max(flat, self._tuned(flat, _SETTLING_EPOCHS), key=self._fidelity)
        while flat.hidden_units and self._fidelity(flat) >= goal and not out_of_time():
            smaller = self._tuned(self._without_weakest(flat), _SETTLING_EPOCHS, goal)
            if self._fidelity(smaller) < goal:
                break
            flat = smaller
        return self._finish(flat)

    def _linear(self) -> Network:
        outputs = [Unit(LINEAR, 0.0, dict.fromkeys(self._used, 0.0))] * self._teacher.outputs
        linear = Network.from_units(self._teacher.features, outputs, len(outputs))
        return self._tuned(linear, _GROWING_EPOCHS)

    def _grown(self, flat: Network, max_units: int) -> Network:
        """Add the random units that best track what is still missed."""
        count = min(1 + flat.hidden_units // 4, max_units - flat.hidden_units)
        x, tried = self._x[:, self._used], _CANDIDATES + count
        weights = self._rng.normal(0, 1.2 / np.sqrt(x.shape[1] or 1), (tried, x.shape[1]))
        biases = -np.sum(weights * x[self._rng.integers(len(x), size=tried)], axis=1)
        values = np.tanh(x @ weights.T + biases)
        missed = errors(flat.wiring, self._link, self._x.T, np.ascontiguousarray(self._y.T))
        order = np.argsort(-np.abs(missed @ values).sum(axis=0) / (values.std(axis=0) + 0.1))
        hidden, outputs = flat.units[: flat.hidden_units], flat.units[flat.hidden_units :]
        for pick in order[:count]:
            node = flat.features + len(hidden)
            hidden.append(
                Unit("tanh", biases[pick], dict(zip(self._used, weights[pick], strict=True)))
            )
            outputs = [unit._replace(links={**unit.links, node: 1e-3}) for unit in outputs]
        grown = Network.from_units(flat.features, hidden + outputs, len(outputs))
        return self._tuned(grown, _GROWING_EPOCHS)

    def _without_weakest(self, flat: Network) -> Network:
        values = last_values(flat.wiring, self._x.T, len(flat.bias))[: flat.hidden_units]
        outgoing = np.bincount(flat.source, flat.weight**2)[flat.features :]
        node = flat.features + np.argmin(values.var(axis=1) * outgoing)
        return without_dead_units(replace(flat, weight=flat.weight * (flat.source != node)))

    def _tuned(self, flat: Network, epochs: int, goal: float | None = None) -> Network:
        """With a `goal`, it stops as soon as the fidelity reaches that."""
        objective = NetworkObjective(flat, Dataset(self._x, self._y), self._link, Decay(1e-3))

        def is_enough(vector: Floats) -> bool:
            return goal is not None and self._fidelity(objective.network(vector)) >= goal

        return objective.network(minimise(objective, epochs, is_enough=is_enough)[0])

    def _fidelity(self, flat: Network) -> float:
        return fidelity(self._teacher, self._in_user_units(flat), self._fresh)

    def _in_user_units(self, flat: Network) -> Network:
        teacher = self._teacher
        if self._link == NO_LINK:
            flat = with_scaled_outputs(flat, self._spread, self._mean).with_link(teacher.link)
        else:
            flat = flat.with_link(Link.for_classes(teacher.outputs))
        return replace(flat, encoding=self._encoding, target=teacher.target, noise=teacher.noise)

    def _finish(self, flat: Network) -> Network:
        flat = replace(self._in_user_units(flat), domain=self._region.domain)
        # The points that chose the size would flatter it.
        unseen = self._region.sample(_SAMPLES, self._rng)
        return replace(flat, fidelity=fidelity(self._teacher, flat, unseen))


def _standardised(encoding: Encoding, rows: Floats) -> Encoding:
    """The same features, scaled to suit these rows."""
    columns = list(encoding.columns)
    for (index, level), values in zip(encoding.features, encoding.unscaled(rows).T, strict=True):
        if level is None and not columns[index].two_valued and np.ptp(values) > 0:
            columns[index] = replace(
                columns[index], shift=float(values.mean()), scale=float(values.std())
            )
    return Encoding(tuple(columns))
