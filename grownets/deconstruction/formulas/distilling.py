"""A network's formula, as `deconstruct` makes it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from grownets.data.metrics import score
from grownets.data.problem import Problem
from grownets.data.region import Region, finite_outputs
from grownets.deconstruction.formulas.classes import reweighted
from grownets.deconstruction.formulas.search import search_formulas
from grownets.deconstruction.formulas.uncertainty import with_uncertainty
from grownets.deconstruction.polynomials.balancing import balanced_sample
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.models.network import Network
from grownets.optim.dataset import Dataset
from grownets.verification.proving import Progress

# A network's outputs have no noise, so a few dozen constants need no more points than this.
_POINTS = 2000
# A category with many levels needs a few points in each.
_POINTS_A_FEATURE = 10


def fit_formula(
    network: Network,
    region: Region,
    problem: Problem | None,
    *,
    symbols: int | None,
    parameters: int | None,
    functions: Collection[str] | None,
    seed: int,
    progress: Progress | None,
) -> Formula:
    """Fitted to the problem's targets with the network as teacher, or else to the network alone."""
    rng = np.random.default_rng(seed)
    scored = Link.for_classes(network.outputs)
    classifies = network.gives_probabilities or network.link == scored
    blank = Formula(
        encoding=network.encoding.raw,
        target=network.target,
        domain=region.domain,
        link=scored if classifies else Link.plain(network.outputs),
        body=((),) * network.outputs,
    )
    rows = _learnt_rows(network, problem)
    options: dict[str, Any]
    if rows is None:
        count = max(_POINTS, _POINTS_A_FEATURE * network.features)
        options = {"exact": True, "noise": network.noise}
        if network.gives_probabilities:
            x, y, offsets, _ = balanced_sample(network, region, count, rng)
            assert offsets is not None
            # The points were drawn by their class weights, which must not count twice.
            options |= {"offsets": offsets, "weights": 1 / reweighted(y, offsets)[1]}
        else:
            x = region.sample(count, rng)
            y = finite_outputs(network, x)
    else:
        x, y = rows.x_for(network), rows.targets
        options = {"weights": rows.weights, "teacher": network}
    if progress is not None:
        options["progress"] = lambda fraction: progress(f"searching: {fraction:.0%}")
    front = search_formulas(
        x,
        y,
        blank.encoding,
        region.domain.box,
        classify=classifies,
        symbols=symbols,
        parameters=parameters,
        functions=functions,
        seed=seed,
        **options,
    )
    formula = blank.with_body(front.candidates[front.chosen].expressions)
    if rows is not None:
        formula = with_uncertainty(formula, Dataset(x, y, rows.weights), front.relative)
    return region.measured(formula, network, rng)


def _learnt_rows(network: Network, problem: Problem | None) -> Problem | None:
    """The problem's rows, if the network predicts their targets, and better than a constant."""
    if problem is None or problem.target != network.target:
        return None
    rows = problem.without_test_rows()
    # On probabilities this is Brier's skill, which a rare class does not blind as it does accuracy.
    skill = score(rows.targets, network(rows.x_for(network)), False, rows.weights)
    return rows if skill > 0 else None
