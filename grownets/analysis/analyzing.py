"""`analyze`: checking and matching a network, its stages and its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grownets._util.errors import InputError, check_count
from grownets._util.interrupts import interruptible
from grownets.analysis import matching
from grownets.analysis.context import AnalysisContext
from grownets.analysis.development import check_stages
from grownets.analysis.results import Analysis, sampled
from grownets.data.problem import Problem
from grownets.models.network import Network
from grownets.models.recurrent import refuse_recurrent
from grownets.trainers.training import Result


@interruptible()
def analyze(
    model: Result | Network,
    problem: Any,
    *,
    stages: Sequence[Network] | None = None,
    stage: int | None = None,
    rows: int | None = None,
    seed: int = 0,
) -> Analysis:
    """Look inside a training result, or a bare network, as it works on some rows.

    Parameters
    ----------
    model : Result or Network
        What to analyse.
    problem : Problem, data frame, array_like or Box
        The rows. Only a Problem has targets. For the others, scores measure agreement with the
        intact network.
    stages : sequence of Network, optional
        The network at earlier points of training. By default, those of the Result.
    stage : int, optional
        A stage to analyse in place of the network that training kept.
    rows : int, optional
        Analyse a random sample of at most this many rows.
    seed : int, default 0
        Fixes every sample.

    Returns
    -------
    Analysis

    References
    ----------
    Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by Feed-Forward Neural
    Networks".

    Examples
    --------
    >>> task = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
    >>> analysis.inputs
    ('x1', 'x2')
    """
    check_count("seed", seed, 0)
    network = model.network if isinstance(model, Result) else model
    refuse_recurrent("analyze", network)
    if not isinstance(network, Network):
        raise InputError(f"expected a training result or a network, not a {type(model).__name__}")
    if stages is None:
        stages = model.stages if isinstance(model, Result) else ()
    check_stages(stages, network)
    x = matching.rows_for(network, problem, seed)
    if isinstance(problem, Problem):
        network, *stages = (matching.with_names_of(problem, each) for each in (network, *stages))
    kept = network
    if stage is not None:
        if not stages:
            raise InputError("this network comes with no stages to choose from")
        check_count("stage", stage, 0, len(stages) - 1)
        network = stages[stage]
    if isinstance(problem, Problem):
        targets = matching.targets_for(network, problem)
        classifies = problem.labels is not None
    else:
        problem = None
        classifies = network.gives_probabilities
        targets = network(x)
    context = AnalysisContext(network, x, targets, classifies, seed)
    if rows is not None:
        context, problem = sampled(context, problem, rows)
    if not np.isfinite(context.activity.values).all():
        network(x)  # Names a missing value that the network cannot fill.
        raise InputError("the network's units are not finite on all of these rows")
    return Analysis(context, problem, stages, kept, stage)
