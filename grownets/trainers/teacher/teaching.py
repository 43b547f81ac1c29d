"""A quick teacher for a table, in the user's units."""

from dataclasses import dataclass

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets._util.threads import serial_blas
from grownets.data.problem import Problem
from grownets.data.splits import validation_rows
from grownets.data.weights import mean
from grownets.trainers.fitting import Effort
from grownets.trainers.table_job import TableJob, table_job
from grownets.trainers.teacher.ensemble import MAX_ROWS, Ensemble, rows_to_learn, train_ensemble

# The most multiplications for the networks (under half a second), and those for each target.
_WORK = 1e9
_WORK_PER_TARGET = 2e6
_REFIT_WORK = 0.25
_ACTIVATIONS = ("tanh", "gauss")


@dataclass(frozen=True, eq=False)
class Teacher:
    """Gives values or probabilities, as (rows, outputs), for rows in the form of `Problem.x`."""

    job: TableJob
    ensemble: Ensemble
    validation: Bools
    """The rows that chose the members' weights. A very small table has none."""
    held_out: Floats
    """The predictions for those rows, from before the members were refitted on them."""
    noise: Floats | None
    """Each output's mean squared error in `held_out`."""

    def __call__(self, x: Floats) -> Floats:
        return self.job.in_user_units(self.ensemble(self.job.encoded(x)))


def train_teacher(problem: Problem, seed: int = 0, effort: float = 1.0) -> Teacher:
    """An ensemble of networks and boosted trees. `problem` must hold no test rows."""
    rng = np.random.default_rng(seed)
    validation = validation_rows(problem, seed)
    spent = Effort()
    with serial_blas():
        job = table_job(problem, validation)
        work = effort * min(_WORK, _WORK_PER_TARGET * job.y.size * max(job.inputs / 8, 1))
        steps = train_ensemble(job, rows_to_learn(job, rng), rng, spent, work, _ACTIVATIONS)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            ensemble: Ensemble = end.value
        if not job.validates:
            return Teacher(job, ensemble, validation, problem.targets[:0], None)
        held_out = job.in_user_units(ensemble(job.validation.x))
        noise = mean((held_out - problem.targets[validation]) ** 2, job.validation.weights)
        if len(problem) <= MAX_ROWS:
            ensemble = ensemble.refitted(rng, spent, _REFIT_WORK * work)
    return Teacher(job, ensemble, validation, held_out, noise)
