"""Kernels that evaluate, differentiate, bound and fit a formula.

They read a tape: one row `(operation, a, b, k)` for each node, after the nodes `a` and `b` that it
uses. `k` is the position of its constant. Each node is used once, but for 0 and 1, which hold
those numbers. The operations below `COLUMN` are the functions of `models.terms`.
"""

import math

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.jit import brief_kernel, kernel, summing_kernel
from grownets.models.activations.elementary import decay, tanh
from grownets.models.intervals import function_range, power_range, product_range
from grownets.models.terms import COS, EXP, FACTOR_FUNCTIONS, GAUSS, HINGE, LOG, TANH

COLUMN, TERM, TIMES, OVER, POWER = range(len(FACTOR_FUNCTIONS), len(FACTOR_FUNCTIONS) + 5)
"""Column `a`; `constant * a + b`; `a * b`; `a / b`; `a ** constant`.

A power's `b` is twice its exponent if that is a whole number, and otherwise 0.
"""

LOG_OF_ZERO = -1e4
"""Finite, so that a power of 0 and its derivative both come out as 0."""
MAX_POWER = 12.0
"""As in the Lennard-Jones potential. A larger one fits a few extreme rows, and explodes beyond."""
GRAM_PADDING = 4
"""A Gram matrix has so many more rows than constants: for the residual, and to fill a block."""
# The least power of something that reaches 0. Below it the power is a step at 0.
_MIN_ROOT = 0.08
# Between two levels of a column, a fit would steepen a tanh for ever. This range of its argument
# still allows a rise within about a hundredth of the range.
_MAX_TANH_RANGE = 300.0


@kernel
def _exp(z: float) -> float:
    """0 for a tiny result, whose products would be subnormal and so a hundred times slower."""
    return 0.0 if z < -150.0 else decay(-min(z, 700.0))


@kernel
def _log(z: float) -> float:
    """A logarithm without calls, so that loops over it vectorise."""
    bits = np.float64(z).view(np.int64)
    twos = (bits - 0x3FE6A09E667F3BCD) >> 52  # The bits of the root of a half.
    rest = np.int64(bits - (twos << 52)).view(np.float64)
    s = (rest - 1.0) / (rest + 1.0)
    q = s * s
    high = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19))))
    series = 1.0 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * high))))
    value: float = np.int32(twos) * math.log(2.0) + 2.0 * s * series
    return value if z > 0.0 else LOG_OF_ZERO


@kernel
def _sin(z: float) -> float:
    """A sine without calls."""
    turns = np.floor(z * (1 / math.pi) + 0.5)
    r = z - turns * math.pi
    q = r * r
    series = 1.0 - q * (1 / 272) * (1.0 - q * (1 / 342))
    series = 1.0 - q * (1 / 110) * (1.0 - q * (1 / 156) * (1.0 - q * (1 / 210) * series))
    series = 1.0 - q * (1 / 20) * (1.0 - q * (1 / 42) * (1.0 - q * (1 / 72) * series))
    value: float = r * (1.0 - q * (1 / 6) * series)
    return value if turns == 2.0 * np.floor(0.5 * turns) else -value


@kernel
def sweep(
    tape: Ints, constants: Floats, x: Floats, values: Floats, slopes: Floats, jacobian: Floats
) -> None:
    """Fill in each node's value, and the output's derivative in each node and each constant.

    `x` is (2, columns, rows): the columns, and their logarithms.
    """
    rows = x.shape[2]
    for row in range(rows):
        values[0, row] = 0.0
        values[1, row] = 1.0
    # On the way up, a function leaves its own derivative in the slope of its argument.
    for node in range(2, len(tape)):
        operation, a, b, k = tape[node, 0], tape[node, 1], tape[node, 2], tape[node, 3]
        if operation == COLUMN:
            for row in range(rows):
                values[node, row] = x[0, a, row]
        elif operation == TERM:
            factor = constants[k]
            for row in range(rows):
                values[node, row] = factor * values[a, row] + values[b, row]
        elif operation == TIMES:
            for row in range(rows):
                values[node, row] = values[a, row] * values[b, row]
        elif operation == OVER:
            for row in range(rows):
                values[node, row] = values[a, row] / values[b, row]
        elif operation == POWER and b != 0 and b % 2 == 0:
            power = constants[k]
            for row in range(rows):
                slopes[a, row] = 1.0
                jacobian[k, row] = 0.0
            for _ in range(abs(b // 2 - 1)):
                for row in range(rows):
                    slopes[a, row] *= values[a, row]
            for row in range(rows):
                lower = slopes[a, row] if b > 0 else 1.0 / slopes[a, row]
                values[node, row] = lower * values[a, row]
                slopes[a, row] = power * lower
        elif operation == POWER:
            power = constants[k]
            if tape[a, 0] == COLUMN:
                index = tape[a, 1]
                for row in range(rows):
                    jacobian[k, row] = x[1, index, row]
            else:
                for row in range(rows):
                    jacobian[k, row] = _log(values[a, row])
            for row in range(rows):
                values[node, row] = _exp(power * jacobian[k, row])
            for row in range(rows):
                jacobian[k, row] *= values[node, row]
                slopes[a, row] = power * values[node, row] / max(values[a, row], 1e-300)
        elif operation == EXP:
            for row in range(rows):
                value = _exp(values[a, row])
                values[node, row] = value
                slopes[a, row] = value
        elif operation == LOG:
            for row in range(rows):
                z = values[a, row]
                values[node, row] = _log(z)
                slopes[a, row] = 1.0 / z
        elif operation == HINGE:
            for row in range(rows):
                z = values[a, row]
                values[node, row] = z if z > 0.0 else 0.0
                slopes[a, row] = 1.0 if z > 0.0 else 0.0
        elif operation == TANH:
            for row in range(rows):
                value = tanh(values[a, row])
                values[node, row] = value
                slopes[a, row] = 1.0 - value * value
        elif operation == GAUSS:
            for row in range(rows):
                z = values[a, row]
                value = _exp(-z * z)
                values[node, row] = value
                slopes[a, row] = -2.0 * z * value
        else:
            phase = math.pi / 2 if operation == COS else 0.0
            for row in range(rows):
                z = values[a, row] + phase
                values[node, row] = _sin(z)
                slopes[a, row] = _sin(z + math.pi / 2)
    last = len(tape) - 1
    for row in range(rows):
        slopes[last, row] = 1.0
    for node in range(last, 1, -1):
        operation, a, b, k = tape[node, 0], tape[node, 1], tape[node, 2], tape[node, 3]
        if operation == TERM:
            factor = constants[k]
            for row in range(rows):
                slope = slopes[node, row]
                jacobian[k, row] = slope * values[a, row]
                slopes[a, row] = slope * factor
                slopes[b, row] = slope
        elif operation == TIMES:
            for row in range(rows):
                slope = slopes[node, row]
                slopes[a, row] = slope * values[b, row]
                slopes[b, row] = slope * values[a, row]
        elif operation == OVER:
            for row in range(rows):
                slope = slopes[node, row] / values[b, row]
                slopes[a, row] = slope
                slopes[b, row] = -slope * values[node, row]
        elif operation != COLUMN:
            for row in range(rows):
                slopes[a, row] *= slopes[node, row]
            if operation == POWER:
                for row in range(rows):
                    jacobian[k, row] *= slopes[node, row]


@brief_kernel
def is_regular(tape: Ints, constants: Floats, limits: Floats) -> bool:
    """Whether intervals show no pole, step or overflow. `limits` is (columns, 2): low, high."""
    low = np.zeros(len(tape))
    high = np.zeros(len(tape))
    low[1] = 1.0
    high[1] = 1.0
    for node in range(2, len(tape)):
        operation, a, b, k = tape[node, 0], tape[node, 1], tape[node, 2], tape[node, 3]
        if operation == COLUMN:
            least, most = limits[a, 0], limits[a, 1]
        elif operation == TERM:
            least, most = product_range(constants[k], constants[k], low[a], high[a])
            least += low[b]
            most += high[b]
        elif operation == TIMES:
            least, most = product_range(low[a], high[a], low[b], high[b])
        elif operation == OVER:
            least, most = power_range(-1.0, low[b], high[b])
            least, most = product_range(low[a], high[a], least, most)
        elif operation == POWER:
            power = constants[k]
            if abs(power) > MAX_POWER or (low[a] <= 0.0 and power < _MIN_ROOT and b == 0):
                return False
            least, most = power_range(power, low[a], high[a])
        elif operation == TANH and high[a] - low[a] > _MAX_TANH_RANGE:
            return False
        else:
            least, most = function_range(operation, low[a], high[a])
        if not least <= most:
            return False
        low[node] = least
        high[node] = most
    return True


@kernel
def residuals(scores: Floats, targets: Floats, logistic: bool, out: Floats) -> None:
    """Fill `out` with each row's weighted residual, its weight's root, and its loss.

    `targets` is (3, rows): the target, the root of the weight, and an offset to the score. Under
    the logistic loss, the first two are those of iteratively reweighted least squares.
    """
    if logistic:
        for row in range(len(scores)):
            y, root = targets[0, row], targets[1, row]
            z = scores[row] + targets[2, row]
            small = decay(abs(z))
            probability = (1.0 if z > 0.0 else small) / (1.0 + small)
            spread = math.sqrt(small + 1e-4) / (1.0 + small)
            out[0, row] = root * (y - probability) / spread
            out[1, row] = root * spread
            out[2, row] = 2.0 * root * root * (max(z, 0.0) - z * y + _log(1.0 + small))
    else:
        for row in range(len(scores)):
            error = targets[1, row] * (targets[0, row] - targets[2, row] - scores[row])
            out[0, row] = error
            out[1, row] = targets[1, row]
            out[2, row] = error * error


@summing_kernel
def _accumulate(jacobian: Floats, free: Ints, errors: Floats, work: Floats, gram: Floats) -> float:
    """Add a block's inner products to the lower triangle of `gram`, and return its loss.

    The residual comes after the free constants. The products are taken two by four, since
    loading the numbers takes longer than multiplying them.
    """
    count = len(free)
    rows = work.shape[1]
    for i in range(count):
        k = free[i]
        for row in range(rows):
            work[i, row] = jacobian[k, row] * errors[1, row]
    loss = 0.0
    for row in range(rows):
        work[count, row] = errors[0, row]
        loss += errors[2, row]
    for i in range(0, count + 1, 2):
        for j in range(0, i + 2, 4):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for row in range(rows):
                a, b = work[i, row], work[i + 1, row]
                a0 += a * work[j, row]
                a1 += a * work[j + 1, row]
                a2 += a * work[j + 2, row]
                a3 += a * work[j + 3, row]
                b0 += b * work[j, row]
                b1 += b * work[j + 1, row]
                b2 += b * work[j + 2, row]
                b3 += b * work[j + 3, row]
            for offset, total in enumerate((a0, a1, a2, a3)):
                gram[i, j + offset] += total
            for offset, total in enumerate((b0, b1, b2, b3)):
                gram[i + 1, j + offset] += total
    return loss


@kernel
def _solve(
    gram: Floats, size: int, linear: int, damping: float, floors: Floats, step: Floats
) -> float:
    """Fill in the Gauss-Newton step of the first `size` constants, and return its expected gain.

    Damping starts once the `linear` constants are eliminated, so that it acts on what they cannot
    make up for. The gradient is the row of `gram` after the last constant.
    """
    last = len(step)
    a = gram.copy()
    for j in range(size):
        if j == linear:
            for i in range(j, size):
                a[i, i] += damping * (abs(a[i, i]) + floors[i])
        a[j, j] = max(a[j, j], 0.0) + 1e-12 * gram[j, j] + 1e-300
        for i in range(j + 1, size):
            a[j, i] = a[i, j]
        for i in range(j + 1, size):
            ratio = a[i, j] / a[j, j]
            for m in range(j + 1, i + 1):
                a[i, m] -= ratio * a[j, m]
            a[last, i] -= ratio * a[last, j]
    for j in range(size - 1, -1, -1):
        total = a[last, j]
        for i in range(j + 1, size):
            total -= a[j, i] * step[i]
        step[j] = total / a[j, j]
    gain = 0.0
    for j in range(size):
        total = 2.0 * gram[last, j] - gram[j, j] * step[j]
        for i in range(j):
            total -= 2.0 * gram[j, i] * step[i]
        gain += step[j] * total
    return gain


@kernel
def invert_root(gram: Floats, out: Floats) -> None:
    """Fill zeros with W, the inverse of the Cholesky factor of the first rows and columns.

    W.T @ W is then the inverse of that Gram matrix, which may be nearly singular.
    """
    for i in range(len(out)):
        out[i, i] = 1.0
        pivot = gram[i, i]
        for j in range(i):
            along = 0.0
            for m in range(j + 1):
                along += out[j, m] * gram[i, m]
            pivot -= along * along
            for m in range(j + 1):
                out[i, m] -= along * out[j, m]
        scale = 1.0 / math.sqrt(max(pivot, 0.0) + 1e-11 * gram[i, i] + 1e-300)
        for m in range(i + 1):
            out[i, m] *= scale


@kernel
def _take_linear_step(
    gram: Floats, linear: int, step: Floats, free: Ints, tape: Ints, constants: Floats
) -> None:
    """Move the linear constants, and make `gram` what a new pass over the rows would give.

    A term's coefficient scales the derivative of every constant inside that term.
    """
    count = len(free)
    ratios = np.ones(len(constants))
    for j in range(linear):
        ratios[free[j]] = 1.0 + step[j] / constants[free[j]]
        constants[free[j]] += step[j]
        for i in range(count):
            gram[count, i] -= step[j] * gram[max(i, j), min(i, j)]
    for i in range(linear, count):
        # A term's coefficient comes before its other constants, and each term adds to the next.
        node = len(tape) - 1
        while tape[node, 2] and tape[tape[node, 2], 3] < free[i]:
            node = tape[node, 2]
        ratio = ratios[tape[node, 3]]
        for j in range(i + 1):
            gram[i, j] *= ratio
        for j in range(i, count + 1):
            gram[j, i] *= ratio


@kernel
def levenberg_marquardt(
    tape: Ints,
    constants: Floats,
    free: Ints,
    linear: int,
    x: Floats,
    targets: Floats,
    limits: Floats,
    logistic: bool,
    max_passes: int,
    tolerance: float,
    bar: float,
    unit: float,
    gram: Floats,
) -> tuple[float, int]:
    """Fit the `free` constants in place. Return the loss, and the passes made over the rows.

    The first `linear` of them are solved for exactly after each step, which is variable projection
    (Golub and Pereyra 1973). No step makes the formula irregular, and the loss is infinite if it
    starts so. A fit that will not get below `bar` is dropped. A constant's likely size is its own
    plus `unit`. `x` and `targets` are cut into blocks that fit the cache, along their first axis.
    """
    count = len(free)
    block = x.shape[3]
    values = np.empty((len(tape), block))
    slopes = np.empty((len(tape), block))
    jacobian = np.empty((len(constants), block))
    errors = np.empty((3, block))
    work = np.zeros((len(gram), block))
    step = np.zeros(count)
    floors = np.zeros(count)
    trial = constants.copy()
    best = math.inf
    damping = 0.01
    passes = 0
    for _ in range(3 * max_passes):
        loss = math.inf
        new = np.zeros((len(gram), len(gram)))
        if is_regular(tape, trial, limits):
            passes += 1
            loss = 0.0
            for at in range(len(x)):
                sweep(tape, trial, x[at], values, slopes, jacobian)
                residuals(values[len(tape) - 1], targets[at], logistic, errors)
                loss += _accumulate(jacobian, free, errors, work, new)
            if linear:
                # The difference has rounding errors of about this size.
                loss = max(loss - _solve(new, linear, linear, 0.0, floors, step), 1e-10 * loss)
                _take_linear_step(new, linear, step, free, tape, trial)
        progress = 0.0
        if loss < best:
            progress = best - loss if passes > 1 else 0.0
            best = loss
            damping /= 5.0
            for k in range(len(trial)):
                constants[k] = trial[k]
            for i in range(len(gram)):
                for j in range(len(gram)):
                    gram[i, j] = new[max(i, j), min(i, j)]
        else:
            damping = max(10.0 * damping, 0.01)
        if best == math.inf or passes >= max_passes:
            break
        for i in range(count):
            floors[i] = best / (constants[free[i]] ** 2 + unit)
        gain = _solve(gram, count, linear, damping, floors, step)
        hope = max(gain, progress)
        if not hope > tolerance * best or not gain > 0.1 * tolerance * best:
            break
        if passes > 1 and best - 4.0 * hope > bar:
            break
        for i in range(count):
            trial[free[i]] = constants[free[i]] + step[i]
    return best, passes
