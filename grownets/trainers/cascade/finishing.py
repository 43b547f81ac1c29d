"""What happens to a cascade once it has stopped growing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from grownets.models.network import Network
from grownets.models.wiring import last_values
from grownets.optim.model_selection import EarlyStopping
from grownets.optim.network_objective import NetworkObjective
from grownets.optim.optimizers import choose_optimizer
from grownets.trainers import selection
from grownets.trainers.cascade.outputs import fit_classes, fit_values, row_space
from grownets.trainers.contract import Step
from grownets.trainers.fitting import Effort, default_decay
from grownets.trainers.table_job import TableJob

# The same as Backprop's defaults.
_TUNING_EPOCHS = 100
_TUNING_PATIENCE = 15


def refitted(job: TableJob, network: Network, decay: float) -> Network:
    """The same hidden units, with output weights fitted to the validation rows too."""
    rows = job.training.joined(job.validation)
    units = network.hidden_units
    first = network.start[units]
    values = last_values(network.wiring, rows.x.T, job.inputs + len(network.bias))
    values = values[network.source[first : network.start[units + 1]]]
    axes = row_space(values)
    senders = np.vstack([np.ones(len(rows)), values if axes is None else axes @ values])
    if job.classifies:
        slopes = network.weight[first:].reshape(job.outputs, -1)
        start = np.column_stack([network.bias[units:], slopes if axes is None else slopes @ axes.T])
        weights = fit_classes(senders, rows, job.link, start, decay, False).weights
    else:
        weights = fit_values(senders, rows, decay).weights
    slopes = weights[:, 1:] if axes is None else weights[:, 1:] @ axes
    return replace(
        network,
        weight=np.append(network.weight[:first], slopes),
        bias=np.append(network.bias[:units], weights[:, 0]),
    )


def tuned(job: TableJob, grown: Network, decay: float | None, effort: Effort) -> Iterator[Step]:
    """Train all weights together, until the validation loss stops falling."""
    objective = NetworkObjective(grown, job.training, job.link, default_decay(job, decay))
    optimizer = choose_optimizer("auto", objective)
    stopping = EarlyStopping(_TUNING_PATIENCE * optimizer.pace)
    best = selection.candidate(job, grown)
    best_decay = objective.decay
    earlier = effort.evaluations
    for vector in islice(optimizer.epochs(objective), _TUNING_EPOCHS * optimizer.pace):
        effort.epochs += 1
        effort.evaluations = earlier + objective.evaluations
        latest = selection.candidate(job, objective.network(vector))
        yield effort.step(latest.network)
        if latest.loss < best.loss:
            best, best_decay = latest, objective.decay
        if stopping.should_stop(latest.loss):
            break
    if selection.generalises(job):
        final = grown if best.network is grown else selection.refit(job, best.network, best_decay)
        yield effort.step(best.network, final=final)
