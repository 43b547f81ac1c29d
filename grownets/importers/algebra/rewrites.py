"""Products, maxima and the like, rewritten exactly as sums of units."""

import math
from collections.abc import Sequence
from functools import reduce

from grownets.importers.algebra.circuit import HUGE, Circuit, Gate, Signal, is_bounded
from grownets.models.activations.catalogue import (
    GELU_CUBIC,
    GELU_GAIN,
    LINEAR,
    LOGISTIC,
    Activation,
)

_LOWEST_SCORE = -1e38
"""Far below any real score, and still a float32 for the exports."""

ERF = "Erf is supported only as part of GELU"
STEP = "a comparison, such as Greater, is supported only where it forms a ReLU or an ELU"

RELU, TANH, EXP, INV = map(Activation, ("relu", "tanh", "exp", "inv"))
SQUARE, CUBE, SOFTPLUS = map(Activation, ("square", "cube", "softplus"))
ABS = Activation("abs")
LOG = Activation("log", low=1e-30)
_SILU, _GELU, _GELU_TANH = map(Activation, ("silu", "gelu", "gelu_tanh"))


def difference(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    return circuit.sum(0.0, [(1.0, a), (-1.0, b)])


def add(circuit: Circuit, a: Signal, b: Signal, sign: float = 1.0) -> Signal:
    """a + sign * b, where a mask such as 1e9 * (allowed - 1) cancels before it meets a score."""
    return circuit.sum(0.0, [(1.0, _apart(circuit, a, b)), (sign, _apart(circuit, b, a))])


def _apart(circuit: Circuit, signal: Signal, other: Signal) -> Signal:
    """The signal as a unit of its own, if it has huge terms that would round `other` away."""
    size = signal.size
    if not HUGE <= size < math.inf or not other.size:
        return signal
    terms = [signal.constant, *signal.links.values()]
    if sum(abs(term) >= HUGE * other.size for term in terms) < 2:
        return signal
    # A power of two scales exactly, and keeps the size in sight of `Circuit.is_huge`.
    scale = 2.0 ** math.floor(math.log2(size))
    return circuit.scaled(circuit.gate(LINEAR, circuit.scaled(signal, 1 / scale)), scale)


def maximum(circuit: Circuit, a: Signal, b: Signal, sign: float = 1.0) -> Signal:
    """max(a, b) = a + relu(b - a), or the minimum for a sign of -1."""
    if a.links and not b.links:
        a, b = b, a
    if not a.links:
        if a.constant == -sign * math.inf:
            return b
        low, high = (a.constant, None) if sign > 0 else (None, a.constant)
        return circuit.unit(RELU if low == 0 else Activation("identity", low=low, high=high), b)
    # a + (b - a) loses the digits of b if `a` is huge, so the other operand goes first.
    if circuit.is_huge(a):
        if circuit.is_huge(b):
            both = (circuit.scaled(each, sign) for each in (a, b))
            return circuit.scaled(_maximum_of_huge(circuit, *both), sign)
        a, b = b, a
    return _rise(circuit, a, b, sign)


def _rise(circuit: Circuit, a: Signal, b: Signal, sign: float) -> Signal:
    excess = circuit.unit(RELU, circuit.sum(0.0, [(sign, b), (-sign, a)]))
    return circuit.sum(0.0, [(1.0, a), (sign, excess)])


def _maximum_of_huge(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    """The larger positive part less the smaller negative part, which is found among logs."""
    positive = _rise(circuit, circuit.unit(RELU, a), circuit.unit(RELU, b), 1.0)
    first, second = (circuit.unit(LOG, circuit.scaled(each, -1.0)) for each in (a, b))
    return difference(circuit, positive, circuit.unit(EXP, _rise(circuit, first, second, -1.0)))


def minimum(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    return maximum(circuit, a, b, -1.0)


def reciprocal(circuit: Circuit, signal: Signal) -> Signal:
    if not signal.links:
        return Signal(1 / signal.constant if signal.constant else math.inf)
    match circuit.lone_gate(signal):
        case weight, Gate(activation, net) if activation == EXP and weight == signal.constant:
            return circuit.scaled(circuit.unit(LOGISTIC, circuit.scaled(net, -1.0)), 1 / weight)
    return circuit.unit(INV, signal)


def log_sum_exp(circuit: Circuit, signals: Sequence[Signal]) -> Signal:
    """By log(exp(a) + exp(b)) = a + softplus(b - a), which cannot overflow."""

    def join(a: Signal, b: Signal) -> Signal:
        if circuit.is_huge(a) and circuit.is_huge(b):
            distance = circuit.unit(ABS, difference(circuit, a, b))
            excess = circuit.unit(SOFTPLUS, circuit.scaled(distance, -1.0))
            return circuit.sum(0.0, [(1.0, maximum(circuit, a, b)), (1.0, excess)])
        if circuit.is_huge(a):
            a, b = b, a
        excess = circuit.unit(SOFTPLUS, difference(circuit, b, a))
        return circuit.sum(0.0, [(1.0, a), (1.0, excess)])

    circuit.spend(0, len(signals) ** 2)
    return reduce(join, map(finite_score, signals))


def finite_score(score: Signal) -> Signal:
    """A score that is masked with minus infinity, as a constant whose exp is 0 all the same."""
    return Signal(_LOWEST_SCORE) if score.constant == -math.inf else score


def log_softmax(circuit: Circuit, scores: Sequence[Signal]) -> list[Signal]:
    total = log_sum_exp(circuit, scores)
    return [difference(circuit, score, total) for score in scores]


def product(circuit: Circuit, a: Signal, b: Signal) -> Signal:
    """One unit where the product is a known activation, else ab = ((a + b)² - (a - b)²) / 4."""
    for left, right in ((a, b), (b, a)):
        if not left.links:
            return circuit.scaled(right, left.constant)
    factor = ratio(a, b)
    if factor is not None:
        return circuit.scaled(circuit.unit(SQUARE, b), factor)
    gated = _gated(circuit, a, b) or _gated(circuit, b, a)
    if gated:
        return gated
    stepped = _stepped(circuit, a, b) or _stepped(circuit, b, a)
    if stepped:
        return stepped
    name = _steep_source(circuit, a) or _steep_source(circuit, b)
    if name:
        return circuit.unit(f"a product of {name} units cannot be represented accurately", a)
    if any(each.size >= HUGE * max(min(map(abs, each.links.values())), 1.0) for each in (a, b)):
        return circuit.unit("a product of masked scores cannot be represented accurately", a)
    # The squares cancel least when the factors are alike in size. The result's weights give its
    # size in turn, which keeps a chain of products accurate.
    p, q = a.size, b.size
    plus = circuit.unit(SQUARE, circuit.sum(0.0, [(0.5 / p, a), (0.5 / q, b)]))
    minus = circuit.unit(SQUARE, circuit.sum(0.0, [(0.5 / p, a), (-0.5 / q, b)]))
    return circuit.sum(0.0, [(p * q, plus), (-p * q, minus)])


def ratio(a: Signal, b: Signal) -> float | None:
    """k, if a = k * b but for rounding."""
    if not b.links or a.links.keys() != b.links.keys():
        return None
    first = next(iter(b.links))
    factor = a.links[first] / b.links[first]
    pairs = [(a.constant, b.constant), *((a.links[node], b.links[node]) for node in b.links)]
    return factor if all(math.isclose(p, factor * q, rel_tol=1e-13) for p, q in pairs) else None


def _steep_source(circuit: Circuit, signal: Signal) -> str | None:
    """The name of a steep unit whose size reaches the signal."""
    waiting = list(signal.links)
    seen = set(signal.links)
    while waiting:
        gate = circuit.gates.get(waiting.pop())
        if gate is None or isinstance(gate.activation, str):
            continue
        kind = gate.activation
        if kind.name in ("exp", "inv"):
            return kind.name
        if not is_bounded(kind):
            circuit.spend(1, len(gate.net.links))
            waiting += gate.net.links.keys() - seen
            seen.update(gate.net.links)
    return None


def _gated(circuit: Circuit, a: Signal, b: Signal) -> Signal | None:
    """a * b, where b is a constant plus one gate that reads a multiple of a."""
    lone = circuit.lone_gate(b)
    if lone is None:
        return None
    weight, (kind, net) = lone
    # Each case is a * kind(net) = size * whole(gain * a) - rest * a.
    gain = ratio(net, a)
    if gain and gain < 0 and kind in (TANH, ERF):
        weight = -weight
        gain = -gain
    gelu_gain = _gelu_tanh_gain(circuit, a, net) if gain is None and kind == TANH else None
    if gelu_gain:
        gain = gelu_gain
        whole, size, rest = _GELU_TANH, 2 / gain, 1.0
    elif not gain:
        return None
    elif kind == SQUARE:
        whole, size, rest = CUBE, 1 / gain, 0.0
    elif kind == LOGISTIC:
        whole, size, rest = _SILU, 1 / gain, 0.0
    elif kind == TANH:
        whole, size, rest = _SILU, 1 / gain, 1.0
        gain *= 2
    elif kind == ERF:
        whole, size, rest = _GELU, math.sqrt(2) / gain, 1.0
        gain *= math.sqrt(2)
    else:
        return None
    unit = circuit.unit(whole, circuit.scaled(a, gain))
    return circuit.sum(0.0, [(weight * size, unit), (b.constant - weight * rest, a)])


def _stepped(circuit: Circuit, a: Signal, b: Signal) -> Signal | None:
    """a * b, where b is a step at the zero of a, which is linear on one side of it."""
    step = circuit.lone_gate(b)
    if step is None or step[1].activation != STEP:
        return None
    height, (_, excess) = step
    factor = ratio(a, excess)
    if factor:
        kept = circuit.scaled(circuit.unit(RELU, excess), factor)
    else:
        match circuit.lone_gate(a):
            case weight, Gate(Activation("relu" | "elu", _, None, None, scale, 0), net):
                side = ratio(excess, net)
                if a.constant or not side:
                    return None
                kept = circuit.scaled(circuit.unit(RELU, net), weight * scale)
                kept = kept if side > 0 else difference(circuit, a, kept)
            case _:
                return None
    return circuit.sum(0.0, [(height, kept), (b.constant, a)])


def _gelu_tanh_gain(circuit: Circuit, a: Signal, net: Signal) -> float | None:
    """k, if `net` is GELU's inner cubic of k * a, to the precision of the source's constants."""
    extra = net.links.keys() - a.links.keys()
    if len(extra) != 1 or not extra <= circuit.gates.keys():
        return None
    (node,) = extra
    cube = circuit.gates[node]
    linear = ratio(circuit.sum(0.0, [(1.0, net), (-net.links[node], Signal(0.0, {node: 1.0}))]), a)
    inner = ratio(cube.net, a)
    if cube.activation != CUBE or not linear or not inner:
        return None
    gain = linear / GELU_GAIN
    cubic = net.links[node] * math.prod([inner / gain] * 3) / GELU_GAIN
    return gain if math.isclose(cubic, GELU_CUBIC, rel_tol=circuit.precision) else None


def logits(circuit: Circuit, row: Sequence[Signal]) -> list[Signal] | None:
    """The scores behind a row that is a softmax, or [1 - p, p] for a sigmoid p."""
    if len(row) != 2 or circuit.softmax_scores(row):
        return circuit.softmax_scores(row)
    left, right = map(circuit.lone_gate, row)
    if not left or not right:
        return None
    sign, first = left
    weight, second = right
    if not first.activation == second.activation == LOGISTIC or (weight, row[1].constant) != (1, 0):
        return None
    form = sign, row[0].constant, ratio(first.net, second.net)
    return [Signal(0.0), second.net] if form in ((-1, 1, 1), (1, 0, -1)) else None
