"""Depth-first branch and bound below one cell, in one kernel.

An objective is the difference of two outputs. For a regret it counts only where the second model
prefers one action, and Lagrange multipliers bring those constraints into the bound.
"""

from typing import NamedTuple

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import borrowing_kernel, kernel
from grownets.models.activations.ranges import TINY
from grownets.verification.polynomials import Terms, linear_parts
from grownets.verification.relu.duality import (
    add_row,
    clear,
    dot,
    evaluate,
    gradient,
    move_alphas,
    radius_of,
    substitute_back,
)
from grownets.verification.relu.lanes import LANES, absolute, load, multiply_add, repeated, store
from grownets.verification.relu.narrowing import Substitution, narrow, padded
from grownets.verification.relu.system import POLYNOMIAL, Units
from grownets.verification.taylor_models import EPSILON

# The columns of `Question.objectives`. PLUS and MINUS count among the output units. SLOT is the
# figure that the objective bounds. CHOICE is the second model's output that must be its largest,
# or -1.
PLUS, MINUS, SLOT, CHOICE = range(4)

# A deeper cell goes back to the queue, and starts again from the whole system.
_MAX_DEPTH = 32
# The constants below affect speed alone. They were compared by the cells and the time of proofs
# of seven controllers, and a factor of two in any changes either by a tenth or less.
# Four gradient steps leave less than half of the cells that none does, and more gain little.
_TRIES = 5
# A step goes this far past the point where a linear bound would reach the goal.
_OVERSHOOT = 1.3
# Good alphas can gain twice the reach of the units that they apply to, but rarely more than this.
_MAX_GAIN = 1.3
# A longer step would take the alphas far beyond [0, 1]: the goal is out of reach.
_MAX_STEP = 4.0
# Multipliers start at 0 and have no upper limit, so they move faster than the alphas.
_MULTIPLIER_GAIN = 30.0
# Halving along a slope does not lower the bound, but may close the lower half.
_WEIGHT_OF_SLOPE = 0.1


class Question(NamedTuple):
    units: Units
    rows: Floats
    outputs: int
    """Of each model. The last units are the first model's outputs, and then the second's."""
    objectives: Ints
    margin: float
    """How far behind its best the second model's choice may be."""
    free: Ints
    min_widths: Floats
    """For each free feature, the width below which it is not halved."""
    terms: Terms


@kernel
def descend(
    question: Question, low: Floats, high: Floats, known: Floats, target: Floats, budget: int
) -> tuple[Floats, Floats, Floats, Floats, Floats, int, int]:
    """Halve the cell until every part is within `target`, or the work reaches `budget`.

    Gives cells that cover it, as their low corners, high corners and bounds; for each figure, the
    largest value met and where; the number of cells bounded; and the work. Parts that are all
    within the target are given as one cell.
    """
    whole, whole_rows, outputs, objectives, margin, free, min_widths, terms = question
    features, slots, offset = len(low), len(known), 1 + len(free)
    width = padded(offset + len(whole))
    rounding = 2 * (width + 16) * EPSILON
    forms = Substitution(
        np.empty(width * width),
        np.zeros(width, np.int64),
        np.zeros(width),
        np.zeros(width + 1, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width),
        np.zeros(width),
        np.zeros(width, np.int64),
    )
    # The systems along the path from the cell to its present part lie one after another.
    rows = np.empty(2 * width * width + 100_000)
    units = np.empty((_MAX_DEPTH + 1) * len(whole), whole.dtype)
    row_ends, unit_ends = np.zeros(_MAX_DEPTH + 2, np.int64), np.zeros(_MAX_DEPTH + 2, np.int64)
    lows, highs = np.empty((_MAX_DEPTH + 1, features)), np.empty((_MAX_DEPTH + 1, features))
    centres, radii = np.zeros((_MAX_DEPTH + 1, features)), np.zeros((_MAX_DEPTH + 1, features))
    bounds = np.empty((_MAX_DEPTH + 1, len(objectives)))
    cuts = np.zeros(_MAX_DEPTH + 1, np.int64)
    # For each cell on the path, how many cells were finished before its halves.
    marks = np.zeros(_MAX_DEPTH + 1, np.int64)
    is_second = np.zeros(_MAX_DEPTH + 1, np.bool_)
    out_low, out_high = np.empty((_MAX_DEPTH + 2, features)), np.empty((_MAX_DEPTH + 2, features))
    out_bounds = np.empty((_MAX_DEPTH + 2, slots))
    peaks, points = np.full(slots, -np.inf), np.empty((slots, features))

    reach, form, values, moves = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    effects, scores = np.zeros(width), np.zeros(2 * outputs)
    alphas = np.full((len(objectives), len(whole)), 0.5)
    multipliers = np.zeros((len(objectives), outputs))
    mapping = np.zeros((2, len(free)))
    lines = np.zeros((features + outputs, offset + 1))
    blame = np.zeros((outputs, offset))
    for feature in range(features):
        lows[0, feature], highs[0, feature] = low[feature], high[feature]
        for slot in range(slots):
            points[slot, feature] = low[feature]
    for objective in range(len(objectives)):
        bounds[0, objective] = known[objectives[objective, SLOT]]

    depth = finished = cells = work = 0
    while True:
        cut = -1
        if work < budget:
            cells += 1
            for feature in range(features):
                first, last = lows[depth, feature], highs[depth, feature]
                centre = first / 2 + last / 2
                centres[depth, feature] = lines[feature, 0] = centre
                radii[depth, feature] = max(last - centre, centre - first) * (1 + 4 * EPSILON)
            for variable, feature in enumerate(free):
                lines[feature, 1 + variable] = radii[depth, feature]
                if depth and radii[depth - 1, feature]:
                    moved = centres[depth, feature] - centres[depth - 1, feature]
                    mapping[0, variable] = moved / radii[depth - 1, feature]
                    mapping[1, variable] = radii[depth, feature] / radii[depth - 1, feature]
            if len(terms.coefficients):
                work += linear_parts(
                    terms,
                    lows[depth],
                    highs[depth],
                    centres[depth],
                    radii[depth],
                    lines[features:],
                    blame,
                )
            own, own_rows = units[unit_ends[depth] :], rows[row_ends[depth] :]
            old = units[unit_ends[depth - 1] : unit_ends[depth]] if depth else whole
            old_rows = rows[row_ends[depth - 1] :] if depth else whole_rows
            count, size, spent = narrow(
                old, old_rows, own, own_rows, reach, mapping, lines, features, rounding, forms
            )
            work += spent + 300
            unit_ends[depth + 1] = unit_ends[depth] + count
            row_ends[depth + 1] = row_ends[depth] + size
            hidden = count - 2 * outputs

            worst = 1.0
            for objective in range(len(objectives)):
                goal = target[objectives[objective, SLOT]]
                if bounds[depth, objective] <= goal:
                    continue
                bound, spent = _bound(
                    own,
                    hidden,
                    own_rows,
                    reach,
                    offset,
                    objectives[objective],
                    alphas[objective],
                    multipliers[objective],
                    margin,
                    goal,
                    rounding,
                    form,
                    forms.lowered,
                    values,
                    moves,
                )
                work += spent
                if bound < bounds[depth, objective]:
                    bounds[depth, objective] = bound
                if bounds[depth, objective] > goal and bounds[depth, objective] / goal >= worst:
                    worst = bounds[depth, objective] / goal
                    cut = 0
                    clear(effects, 0, offset + hidden)
                    add_row(effects, 0, 1.0, form, 0, offset + hidden)

            if cut == 0:
                for column in range(1, offset):
                    # Just inside the cell, since its face may belong to another piece.
                    values[column] = (1 - 1e-9) * (1.0 if effects[column] > 0 else -1.0)
                values[0] = 1.0
                evaluate(own, hidden, own_rows, offset, values)
                for output in range(2 * outputs):
                    unit = own[hidden + output]
                    scores[output] = dot(own_rows, unit.start, unit.length, values)
                enough = scores[outputs:].max() - margin
                for objective in range(len(objectives)):
                    value = (
                        scores[objectives[objective, PLUS]] - scores[objectives[objective, MINUS]]
                    )
                    slot, needed = objectives[objective, SLOT], objectives[objective, CHOICE]
                    if value > peaks[slot] and (needed < 0 or scores[outputs + needed] >= enough):
                        peaks[slot] = value
                        for feature in range(features):
                            points[slot, feature] = centres[depth, feature]
                        for variable, feature in enumerate(free):
                            points[slot, feature] += values[1 + variable] * radii[depth, feature]

                _blame(own, hidden, own_rows, reach, offset, effects, blame, form)
                work += hidden * (20 + hidden // 8)
                cut, best = -1, -1.0
                for variable, feature in enumerate(free):
                    relative = (highs[depth, feature] - lows[depth, feature]) / min_widths[variable]
                    # Width breaks ties, as where nothing is known.
                    score = form[1 + variable] if form[1 + variable] > 0 else TINY * relative
                    if relative > 1 and score > best:
                        cut, best = feature, score
                has_room = row_ends[depth + 1] + (offset + count) * padded(offset + count) <= len(
                    rows
                )
                if cut < 0 or depth + 1 == _MAX_DEPTH or not has_room:
                    budget = 0

        if cut >= 0:
            cuts[depth], marks[depth], is_second[depth] = cut, finished, False
        else:
            for feature in range(features):
                out_low[finished, feature] = lows[depth, feature]
                out_high[finished, feature] = highs[depth, feature]
            for slot in range(slots):
                out_bounds[finished, slot] = 0.0
            for objective in range(len(objectives)):
                slot = objectives[objective, SLOT]
                out_bounds[finished, slot] = max(
                    out_bounds[finished, slot], bounds[depth, objective]
                )
            finished += 1
            depth -= 1
            while depth >= 0 and is_second[depth]:
                is_within = finished == marks[depth] + 2
                for slot in range(slots):
                    bound = max(out_bounds[finished - 1, slot], out_bounds[finished - 2, slot])
                    is_within &= bound <= target[slot]
                if is_within:
                    finished -= 1
                    out_high[finished - 1, cuts[depth]] = highs[depth, cuts[depth]]
                    for slot in range(slots):
                        bound = max(out_bounds[finished - 1, slot], out_bounds[finished, slot])
                        out_bounds[finished - 1, slot] = bound
                depth -= 1
            if depth < 0:
                break
            is_second[depth] = True

        for feature in range(features):
            lows[depth + 1, feature], highs[depth + 1, feature] = (
                lows[depth, feature],
                highs[depth, feature],
            )
        for objective in range(len(objectives)):
            bounds[depth + 1, objective] = bounds[depth, objective]
        middle = lows[depth, cuts[depth]] / 2 + highs[depth, cuts[depth]] / 2
        if is_second[depth]:
            lows[depth + 1, cuts[depth]] = middle
        else:
            highs[depth + 1, cuts[depth]] = middle
        depth += 1
    return (
        out_low[:finished],
        out_high[:finished],
        out_bounds[:finished],
        peaks,
        points,
        cells,
        work,
    )


@borrowing_kernel
def _bound(
    units: Units,
    hidden: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    objective: Ints,
    alphas: Floats,
    multipliers: Floats,
    margin: float,
    goal: float,
    rounding: float,
    form: Floats,
    lowered: Ints,
    values: Floats,
    moves: Floats,
) -> tuple[float, int]:
    """A bound on one objective, and the work. `form` is left as the last try's effects."""
    outputs, choice = len(multipliers), objective[CHOICE]
    plus, minus = units[hidden + objective[PLUS]], units[hidden + objective[MINUS]]
    chosen = units[hidden + outputs + max(choice, 0)]
    rivals = outputs if choice >= 0 else 0
    length = offset + hidden
    best = np.inf
    work = 0
    for attempt in range(_TRIES):
        clear(form, 0, length)
        add_row(form, 0, 1.0, rows, plus.start, plus.length)
        add_row(form, 0, -1.0, rows, minus.start, minus.length)
        error = plus.error + minus.error
        for output in range(rivals):
            rival, multiplier = units[hidden + outputs + output], multipliers[output]
            if multiplier > 0:
                add_row(form, 0, multiplier, rows, chosen.start, chosen.length)
                add_row(form, 0, -multiplier, rows, rival.start, rival.length)
                error += multiplier * (chosen.error + rival.error + margin)
        if attempt == 0:
            # With the chords' own slopes as alphas there is nothing to substitute.
            best = form[0] + (radius_of(form, 0, length, reach) + error) * (1 + rounding)
            work += 20 + hidden
            gain = 0.0
            for column in range(offset, length):
                gain -= min(form[np.uint64(column)], 0.0) * reach[np.uint64(column)]
            if best <= goal or (not rivals and best - _MAX_GAIN * gain > goal):
                break
        excess, lines = substitute_back(units, hidden, rows, reach, offset, alphas, form, lowered)
        bound = form[0] + (excess + error) * (1 + rounding)
        work += 20 + hidden * (12 + hidden // 16)
        if bound < best:
            best = bound
        if not bound > goal or attempt + 1 == _TRIES:
            break

        rate = gradient(
            units, hidden, rows, reach, offset, alphas, form, lowered[:lines], values, moves
        )
        for output in range(rivals):
            rival = units[hidden + outputs + output]
            lead = margin + dot(rows, chosen.start, chosen.length, values)
            lead -= dot(rows, rival.start, rival.length, values)
            move = 0.0
            if output != choice and (lead < 0 or multipliers[output] > 0):
                spread = chosen.high - chosen.low + rival.high - rival.low
                move = -_MULTIPLIER_GAIN * lead * (excess + bound - goal) / (spread * spread)
                rate -= lead * move
            moves[hidden + output] = move
        # Polyak's step, which would reach the goal if the bound were linear, and a little more.
        step = _OVERSHOOT * (bound - goal) / rate
        if not step < (np.inf if rivals else _MAX_STEP):
            break
        move_alphas(units, lowered[:lines], alphas, moves, step)
        for output in range(rivals):
            multiplier = multipliers[output] + step * moves[hidden + output]
            multipliers[output] = multiplier if multiplier > 0 else 0.0
    return best, work


@borrowing_kernel
def _blame(
    units: Units,
    hidden: int,
    rows: Floats,
    reach: Floats,
    offset: int,
    effects: Floats,
    blame: Floats,
    out: Floats,
) -> None:
    """Each variable's part in a bound's slack: a unit's slack goes to what widens its input."""
    clear(out, 0, offset + hidden)
    for at in range(hidden - 1, -1, -1):
        unit, column = units[at], offset + at
        cost = (abs(effects[column]) + out[column]) * reach[column]
        if unit.kind == POLYNOMIAL:
            for variable in range(1, offset):
                out[variable] += cost * blame[unit.source, variable]
        else:
            factor = repeated(cost / (radius_of(rows, unit.start, unit.length, reach) + TINY))
            for k in range(0, unit.length, LANES):
                block = absolute(load(rows, unit.start + k))
                store(out, k, multiply_add(factor, block, load(out, k)))
    for variable in range(1, offset):
        out[variable] += _WEIGHT_OF_SLOPE * abs(effects[variable])
