"""What happens to a cascade once it has stopped growing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from grownets.models.network import Network
from grownets.models.wiring import last_values
from grownets.optim.optimizers import choose_optimizer
from grownets.trainers.cascade.outputs import fit_classes, fit_values
from grownets.trainers.choice import Patience
from grownets.trainers.contract import Step
from grownets.trainers.effort import Effort
from grownets.trainers.objectives import training_objective
from grownets.trainers.picking import all_rows, generalises, refitted_whole
from grownets.trainers.table_job import TableJob

_TUNING_EPOCHS = 100
_TUNING_PATIENCE = 15


def refitted(job: TableJob, network: Network, decay: float) -> Network:
    """The same hidden units, with output weights fitted to the validation rows too."""
    (x, y), units = all_rows(job), network.hidden_units
    values, first = (
        last_values(network.wiring, x.T, job.inputs + len(network.bias)),
        network.start[units],
    )
    senders = np.vstack([np.ones(len(x)), values[network.source[first : network.start[units + 1]]]])
    if job.classifies:
        slopes = network.weight[first:].reshape(job.outputs, -1)
        start = np.column_stack([network.bias[units:], slopes])
        weights = fit_classes(senders, y.T, job.link, start, decay, False).weights
    else:
        weights = fit_values(senders, y.T, decay).weights
    return replace(
        network,
        weight=np.append(network.weight[:first], weights[:, 1:]),
        bias=np.append(network.bias[:units], weights[:, 0]),
    )


def tuned(job: TableJob, grown: Network, decay: float | None, effort: Effort) -> Iterator[Step]:
    """Train all weights together, until the validation loss stops falling."""
    objective = training_objective(job, grown, decay)
    optimizer = choose_optimizer("auto", objective)
    patience, evaluations = Patience(_TUNING_PATIENCE * optimizer.pace), effort.evaluations
    pick, lowest, decay = grown, job.assess(grown).deciding_loss, objective.decay
    for vector in islice(optimizer.epochs(objective), _TUNING_EPOCHS * optimizer.pace):
        effort.epochs, effort.evaluations = effort.epochs + 1, evaluations + objective.evaluations
        network = objective.network(vector)
        yield effort.step(network)
        loss = job.assess(network).deciding_loss
        if loss < lowest:
            pick, lowest, decay = network, loss, objective.decay
        if patience.runs_out(loss):
            break
    if generalises(job):
        final = pick if pick is grown else refitted_whole(job, pick, decay)
        yield effort.step(pick, final=final)
