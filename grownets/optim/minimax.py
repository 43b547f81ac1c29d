"""Minimax fits of a linear model, by Newton's method on ever higher norms (Pólya's algorithm).

A residual is normalised: it is the distance to a band of allowed scores, times the band's slope.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import kernel, summing_kernel

# A norm is named by how often the residual is squared: 3 is the 8-norm, and 9 the 512-norm.
LOOSE, FIRM, SHARP = 3, 5, 9

# Newton's method needs few steps, and each norm starts from the solution of the one before.
_STEPS = 25
_MIN_GAIN = 2e-3
# A point with less than this fraction of the worst one's weight hardly moves the step.
_MIN_WEIGHT = 1e-7
# A few hundred roundings of a double: it only keeps a singular Gram matrix solvable.
_RIDGE = 1e-13


class Solution(NamedTuple):
    coefficients: Floats
    worst: float
    norm: float
    least: float
    """About the lowest worst residual that these terms can reach."""
    active: Ints
    """The points whose residual counts."""
    roots: Floats
    """The square roots of their weights in the Hessian."""
    pull: Floats
    """Their signed residual, weighted so that `(values * roots) @ pull` is the gradient."""


def solve(values: Floats, band: Floats, start: Floats, squarings: int) -> Solution:
    """The coefficients of `values` (terms, points) that minimise one norm of the residual."""
    coefficients, scores = start, start @ values
    for _ in range(_STEPS):
        active, roots, pull, worst, norm, least = _weigh(scores, band, squarings)
        if not (len(values) and 0 < worst < np.inf):
            break
        weighted = values.take(active, axis=1)
        weighted *= roots
        step = -solved(weighted @ weighted.T, weighted @ pull)
        change = step @ values
        length, reached = _search_line(scores, change, band, squarings, norm)
        if reached > norm * (1 - _MIN_GAIN / 2**squarings):
            break
        coefficients, scores = coefficients + length * step, scores + length * change
    else:
        active, roots, pull, worst, norm, least = _weigh(scores, band, squarings)
    return Solution(coefficients, worst, norm, least, active, roots, pull)


def sharpened(values: Floats, band: Floats, found: Solution, aim: float | None = None) -> Solution:
    """Lower the worst residual; with an `aim`, until that is met or out of reach."""
    for squarings in range(FIRM, SHARP + 1, 2):
        if aim is not None and (found.worst <= aim or found.least > 1.01 * aim):
            break
        sharper = solve(values, band, found.coefficients, squarings)
        found = sharper if sharper.worst < found.worst else found._replace(least=sharper.least)
    return found


def solved(gram: Floats, right: Floats) -> Floats:
    """Solve with a Gram matrix, damping the directions that it hardly sees."""
    diagonal = gram.diagonal()
    damping = _RIDGE * (diagonal + 1e-6 * diagonal.max()) + 1e-300
    for _ in range(4):
        _, answer, failed = dposv(gram + np.diag(damping), right)
        if not failed:
            return np.asarray(answer)
        damping = damping * 1e3
    return np.zeros_like(right)


@kernel
def _weigh(
    scores: Floats, band: Floats, squarings: int
) -> tuple[Ints, Floats, Floats, float, float, float]:
    count = len(scores)
    residuals = np.empty(count)
    norm, worst = _norm(scores, scores, 0.0, band, squarings, residuals)
    active, roots, pull = np.empty(count, np.int64), np.empty(count), np.empty(count)
    kept, upper, lower = 0, 0.0, 1e-300
    for point in range(count):
        # After the loop, the residual over the worst, to half of the norm's power.
        ratio = half = residuals[point] / worst
        for _ in range(squarings - 1):
            half *= half
        if half > _MIN_WEIGHT**0.5 * ratio:
            is_above = scores[point] > band[0, point]
            active[kept] = point
            roots[kept] = half / ratio * (band[1, point] if is_above else band[3, point])
            pull[kept] = half * (worst if is_above else -worst)
            upper, lower, kept = upper + half * half, lower + half * half / ratio, kept + 1
    return active[:kept], roots[:kept], pull[:kept], worst, norm, worst * upper / lower


@kernel
def _search_line(
    scores: Floats, change: Floats, band: Floats, squarings: int, start: float
) -> tuple[float, float]:
    """Newton's step, doubled or halved while that helps. Gives its length and the norm there."""
    spare, length = np.empty(len(scores)), 1.0 / ((1 << squarings) - 1)
    reached = _norm(scores, change, length, band, squarings, spare)[0]
    factor = 2.0 if reached < start else 0.25
    for _ in range(20):
        further = _norm(scores, change, factor * length, band, squarings, spare)[0]
        if reached < start and not further < reached:
            break
        length, reached = factor * length, further
    return length, reached if reached < start else start


@summing_kernel
def _norm(
    scores: Floats, change: Floats, length: float, band: Floats, squarings: int, residuals: Floats
) -> tuple[float, float]:
    """The norm and the worst of the residuals at `scores + length * change`. It fills them in."""
    top, rise, bottom, fall = band[0], band[1], band[2], band[3]
    for point in range(len(scores)):
        score = scores[point] + length * change[point]
        above, below = (score - top[point]) * rise[point], (bottom[point] - score) * fall[point]
        larger = below if below > above else above
        residuals[point] = 0.0 if larger < 0.0 else larger
    # Floats that are not negative have the order of their bits, and that loop vectorises.
    bits, highest = residuals.view(np.int64), 0
    for point in range(len(scores)):
        highest = max(highest, bits[point] & 0x7FFFFFFFFFFFFFFF)
    worst = np.int64(highest).view(np.float64)
    total, inverse = 0.0, 1.0 / (worst + 1e-300)
    for point in range(len(scores)):
        ratio = residuals[point] * inverse
        for turn in range(SHARP):
            ratio = ratio * ratio if turn < squarings else ratio
        total += ratio
    return worst * total ** (0.5**squarings), worst
