"""Fitting a network and its rows together: their names, their order and their targets."""

from dataclasses import replace
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.data.problem import Problem, matches_by_position, with_rows
from grownets.environments.game import Game
from grownets.models.box import Box, check_covers
from grownets.models.encoding import Column, Encoding
from grownets.models.network import Network
from grownets.models.sampling import uniform_rows
from grownets.models.spelling import find_names
from grownets.models.target import Target

# As dense as a grid of 64 by 64 over two inputs.
_POINTS_IN_A_BOX = 4096


def rows_for(network: Network, data: Any, seed: int) -> Floats:
    """The rows of a Problem, a DataFrame or an array, or uniform points in a Box."""
    if isinstance(data, Box):
        check_covers(data, network.inputs)
        rng = np.random.default_rng(seed)
        return uniform_rows(network.encoding, data, _POINTS_IN_A_BOX, rng)
    is_problem = isinstance(data, Problem | Game)
    x = with_rows(data).x_for(network) if is_problem else network.matrix(data)
    if not len(x):
        raise InputError("there are no rows to analyse")
    return x


def with_names_of(problem: Problem, network: Network) -> Network:
    """A network on x1, x2, ... or with outputs y1, y2, ... takes the problem's names."""
    if matches_by_position(problem, network):
        columns = tuple(Column(column.name) for column in problem.columns)
        network = replace(network, encoding=Encoding(columns))
    if network.target != Target.plain(network.outputs):
        return network
    if network.outputs == problem.targets.shape[1]:
        return replace(network, target=problem.target)
    classes = problem.target.classes or ()
    if network.outputs == len(classes):
        return replace(network, target=Target(tuple(f"P({label})" for label in classes)))
    return network


def targets_for(network: Network, problem: Problem) -> Floats:
    """The problem's targets, in the order of the network's outputs."""
    wanted = network.target.output_names
    classes = problem.target.classes
    columns = dict(zip(problem.target.output_names, problem.targets.T, strict=True))
    if classes is not None:
        columns = {f"P({label})": problem.labels == index for index, label in enumerate(classes)}
        # A table may lack some of the classes that the network knows.
        if set(classes) <= set(network.classes or ()):
            columns = {name: columns.get(name, np.zeros(len(problem))) for name in wanted}
    known = classes is None or network.classes is None or set(classes) <= set(network.classes)
    names = [name for name in find_names(wanted, columns) if name is not None]
    if not (known and len(names) == len(wanted)):
        raise InputError(
            f"the network's outputs are {listing(wanted)}, but {problem.name} is a "
            f"{problem.task} with {listing(problem.target.output_names)}"
        )
    return np.column_stack([columns[name] for name in names]).astype(np.float64)
