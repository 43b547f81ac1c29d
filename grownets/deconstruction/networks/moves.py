"""The changes of structure: removing links, and adding links and units."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from grownets._util.arrays import Bools, Floats, Ints
from grownets.deconstruction.networks.objective import Linearised, StudentObjective
from grownets.deconstruction.networks.student import Student
from grownets.deconstruction.networks.task import DistillationTask
from grownets.models.activations.values import activate
from grownets.optim.evidence import cholesky
from grownets.optim.surgeon import Surgeon

# A usual damping of the fit. Moves are judged as if they too were held back by it.
_DAMPING = 0.3

# A link starts this weak, which changes nothing and still marks it as present.
_SEED_WEIGHT = 1e-9
# They bound the work of a move.
_LINKS_TRIED = 300
_UNITS_TRIED = 120


def pruned(objective: StudentObjective, task: DistillationTask, count: int) -> Student:
    """Without the `count` entries that Optimal Brain Surgeon misses least."""
    vector = objective.initial
    units, senders = objective.student.entries
    removable = (senders >= 0) | ~task.needs_bias(objective.student)[units]
    hessian = objective.hessian(vector) + _DAMPING * np.eye(len(vector))
    surgeon = Surgeon(objective, [(np.arange(len(vector)), hessian)], 1e-5)
    surgeon.remove_least_salient(removable, count, trials=min(2 * count + 4, 30))
    return objective.student.with_entries(surgeon.result())


def with_links(objective: StudentObjective, task: DistillationTask, count: int) -> Student:
    """With the links and biases that would lower the loss most, skip links among them."""
    student = objective.student
    terms = objective.linearised(objective.initial)
    absent = student.possible & (student.matrix == 0)
    absent[len(student.hidden) :] &= task.scored[:, None]
    units, senders = _most_promising(terms, terms.senders, absent)
    chosen = _best_columns(objective, terms, terms.deltas[units] * terms.senders[senders], count)
    matrix = student.matrix.copy()
    matrix[units[chosen], senders[chosen]] = _SEED_WEIGHT
    return replace(student, matrix=matrix)


def with_units(objective: StudentObjective, task: DistillationTask, count: int) -> Student:
    """With the most useful of many random units, which bend where the error is worst."""
    student = objective.student
    terms = objective.linearised(objective.initial)
    if not 0 < terms.residuals @ terms.residuals < np.inf:
        return student
    places, rows = _random_units(student, terms, task.goal.rng)
    nets = rows @ terms.senders
    values = np.empty_like(nets)
    activate(np.array(task.activation.row), nets.ravel(), values.ravel())
    possible = np.arange(len(student.matrix))[:, None] >= places
    possible[len(student.hidden) :] &= task.scored[:, None]
    units, new = _most_promising(terms, values, possible)
    chosen = _best_columns(objective, terms, terms.deltas[units] * values[new], count)
    old_units = np.arange(len(student.matrix))
    for candidate in np.unique(new[chosen]):
        place = old_units[places[candidate]]
        student = student.with_unit(place, task.activation, rows[candidate])
        rows = np.insert(rows, student.inputs + place, 0.0, axis=1)
        old_units[old_units >= place] += 1
        receivers = old_units[units[chosen][new[chosen] == candidate]]
        student.matrix[receivers, student.inputs + place] = _SEED_WEIGHT
    return student


def _random_units(
    student: Student, terms: Linearised, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Places and weights. Half read only inputs, and half are changed copies of present units."""
    rows = np.zeros((_UNITS_TRIED, student.matrix.shape[1]))
    rows[:, : student.inputs] = rng.standard_normal((_UNITS_TRIED, student.inputs))
    places = np.zeros(_UNITS_TRIED, dtype=np.int64)
    originals = rng.integers(len(student.matrix), size=_UNITS_TRIED // 2)
    copies = student.matrix[originals] * rng.choice([-1.0, 1.0], (len(originals), 1))
    rows[: len(copies)] = copies * rng.normal(1.0, rng.random((len(copies), 1)), copies.shape)
    places[: len(copies)] = np.minimum(originals, len(student.hidden))
    nets = rows @ terms.senders
    pull = terms.residuals**2
    through = rng.choice(len(pull), _UNITS_TRIED, p=pull / pull.sum())
    spreads = nets.std(axis=1) + 1e-12
    rows[:, -1] -= nets[np.arange(_UNITS_TRIED), through] - 0.3 * spreads * rng.random(_UNITS_TRIED)
    return places, rows / (2 * spreads[:, None])


def _most_promising(terms: Linearised, values: Floats, possible: Bools) -> tuple[Ints, Ints]:
    """The units and the rows of `values` whose links would gain most if nothing else moved."""
    slopes = (terms.deltas * terms.residuals) @ values.T
    gains = slopes**2 / (terms.deltas**2 @ (values**2).T + _DAMPING)
    units, senders = np.nonzero(possible)
    best = np.argsort(-gains[units, senders])[:_LINKS_TRIED]
    return units[best], senders[best]


def _best_columns(
    objective: StudentObjective, terms: Linearised, columns: Floats, count: int
) -> list[int]:
    """The additions to the Jacobian that gain most once all weights move, each given the others."""
    own = objective.jacobian_of(terms)
    columns = columns.astype(np.float32)
    residuals = terms.residuals.astype(np.float32)
    hessian = (own @ own.T).astype(np.float64)
    factor = cholesky(hessian, _DAMPING + 1e-5 * hessian.diagonal())
    if factor is None or not len(columns):
        return []
    known = np.column_stack([own @ columns.T, own @ residuals])
    known = solve_triangular(factor, known, lower=True, check_finite=False)
    gram = columns @ columns.T + _DAMPING * np.eye(len(columns)) - known[:, :-1].T @ known[:, :-1]
    slopes = columns @ residuals - known[:, -1] @ known[:, :-1]
    chosen: list[int] = []
    for _ in range(min(count, len(columns))):
        left = np.maximum(gram.diagonal(), _DAMPING)
        gains = slopes**2 / left
        gains[chosen] = -1.0
        best = int(gains.argmax())
        chosen.append(best)
        if gram[best, best] < _DAMPING / 2:
            # Rounding has swamped what is left of it.
            continue
        along = gram[best] / left[best]
        slopes = slopes - along * slopes[best]
        gram -= np.outer(along, gram[best])
    return chosen
