"""The rows on which a float32 export is compared with its model."""

import math
from collections.abc import Iterator

import numpy as np

from grownets._util.arrays import Floats
from grownets.models.box import Box
from grownets.models.encoding import Encoding
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.pieces import Piece, Split
from grownets.models.polynomial import Polynomial
from grownets.models.sampling import with_random_levels

# A guessed box stops here, because no caller can pass a float32 much larger.
_FARTHEST = 1e30
# In a guess, directions that the first layer feels this weakly are left at the origin.
_WEAKEST_DIRECTION = 1e-3
# Networks made for inputs near the origin have biases well below this, which costs two digits.
_MAX_CENTRED_BIAS = 100.0
# Enough to reach each fill value a few times in the smallest sample.
_MISSING_FRACTION = 0.02
# The fewest rows in which `_rows` still gives each piece two of its corners.
_MIN_ROWS_PER_PIECE = 32


def checked_box(model: Model) -> Box:
    """The domain's box or, without one, a guess at the inputs that the model was made for."""
    if model.domain is not None:
        return model.domain.box
    centre = model.encoding.shift
    radius = model.encoding.scale
    if isinstance(model, Network):
        centre, radius = _active_range(model)
    elif isinstance(model, Polynomial):
        centre, radius = _bending_range(model)
    low, high = np.zeros(model.inputs), np.zeros(model.inputs)
    for feature, (index, level) in enumerate(model.encoding.features):
        edges = centre[feature] + radius[feature] * np.array([-1.0, 1.0])
        if level is not None:
            edges = np.array([0, max(high[index], level)])
        elif model.encoding.columns[index].logged:
            edges = np.exp(edges)
        low[index], high[index] = edges.clip(-_FARTHEST, _FARTHEST)
    return Box(low, high)


def _active_range(network: Network) -> tuple[Floats, Floats]:
    """The features' centre and radius at which the first nonlinear units have net inputs near 0."""
    shift = network.encoding.shift
    scale = network.encoding.scale
    # Each row is a node as a linear function of the features, with its constant last.
    linear = np.zeros((len(network.bias), network.features + 1))
    is_linear = np.zeros(len(network.bias), dtype=bool)
    first_layer = []
    for unit, activation in enumerate(network.activations):
        links = slice(network.start[unit], network.start[unit + 1])
        source = network.source[links]
        weight = network.weight[links]
        is_hidden = source >= network.features
        senders = source[is_hidden] - network.features
        if not is_linear[senders].all():
            continue
        net = weight[is_hidden] @ linear[senders]
        net[source[~is_hidden]] += weight[~is_hidden]
        net[-1] += network.bias[unit]
        if activation.name != "identity" or activation.clips:
            first_layer.append(net)
            continue
        is_linear[unit] = True
        linear[unit] = activation.scale * net
        linear[unit, -1] += activation.offset
    if not first_layer or not np.isfinite(first_layer).all():
        return shift, scale
    nets = np.array(first_layer)
    steepest = np.abs(nets[:, :-1]).max(axis=0)
    radius = 1 / np.where(steepest > 1 / _FARTHEST, steepest, 1.0)
    if np.abs(nets[:, -1]).max() <= _MAX_CENTRED_BIAS:
        return shift, scale * radius
    centre = np.linalg.lstsq(nets[:, :-1] * radius, -nets[:, -1], rcond=_WEAKEST_DIRECTION)[0]
    return shift + scale * radius * centre, scale * radius


def _bending_range(polynomial: Polynomial) -> tuple[Floats, Floats]:
    """Around each variable's shift or, if that is multiplied out, the mean of its roots."""
    piece = next(polynomial.body.leaves())
    centre = piece.shifts.copy()
    radius = np.ones(len(piece.shifts))
    for variable in piece.used[piece.shifts[piece.used] == 0]:
        powers = piece.powers[:, variable]
        top = int(np.argmax(powers * piece.coefficients.any(axis=1)))
        alike = np.delete(piece.powers == piece.powers[top], variable, axis=1).all(axis=1)
        series = np.bincount(
            powers[alike], piece.coefficients[alike, np.abs(piece.coefficients[top]).argmax()]
        )
        monic = np.trim_zeros(series[::-1], "f") / series[powers[top]]
        if len(monic) > 2 and np.isfinite(monic).all():
            roots = np.roots(monic)
            centre[variable] = roots.real.mean()
            radius[variable] = max(np.abs(roots - centre[variable]).max(), 1.0)
    return centre, radius


def column_threshold(encoding: Encoding, split: Split) -> tuple[int, float] | None:
    """The number column that a split tests, and its threshold in that column's units."""
    index, level = encoding.features[split.feature]
    if level is not None:
        return None
    if encoding.columns[index].logged:
        return index, math.exp(min(split.threshold, math.log(np.finfo(np.float64).max) - 1))
    return index, split.threshold


def split_box(encoding: Encoding, split: Split, box: Box) -> tuple[Box, Box]:
    """The parts of the box below and above the split."""
    test = column_threshold(encoding, split)
    if test is None:
        return box, box
    index, threshold = test
    top, bottom = box.high.copy(), box.low.copy()
    top[index] = bottom[index] = min(max(threshold, box.low[index]), box.high[index])
    return Box(box.low, top), Box(bottom, box.high)


def sample(model: Model, box: Box, count: int) -> Floats:
    """Rows all over the box, and in the part of every piece. They are the same on each call."""
    rng = np.random.default_rng(0)
    parts = [_rows(model.encoding, box, count, rng)]
    if isinstance(model, Polynomial) and model.pieces > 1:
        each = max(count // model.pieces, _MIN_ROWS_PER_PIECE)
        cells = _piece_boxes(model.encoding, model.body, box)
        parts += [_rows(model.encoding, cell, each, rng) for cell in cells]
    return np.concatenate(parts)


def _piece_boxes(encoding: Encoding, body: Piece | Split, box: Box) -> Iterator[Box]:
    if isinstance(body, Piece):
        yield box
        return
    below, above = split_box(encoding, body, box)
    yield from _piece_boxes(encoding, body.below, below)
    yield from _piece_boxes(encoding, body.above, above)


def _rows(encoding: Encoding, box: Box, count: int, rng: np.random.Generator) -> Floats:
    fractions = rng.random((count, len(box)))
    # Cancellation is worst at the edges, and a skewed column has its detail close to one.
    near_edges = fractions[::4]
    distances = 10 ** rng.uniform(-6, 0, near_edges.shape)
    fractions[::4] = np.where(near_edges < 0.5, distances, 1 - distances)
    fractions[1::16] = fractions[1::16].round()
    x: Floats = (box.low * (1 - fractions) + box.high * fractions).clip(box.low, box.high)
    for index, column in enumerate(encoding.columns):
        low, high = box.low[index], box.high[index]
        if column.logged and low > 0:
            logs = math.log(low) + fractions[:, index] * (math.log(high) - math.log(low))
            x[:, index] = np.exp(logs).clip(low, high)
        if column.fill is not None and low <= column.fill <= high:
            x[rng.random(count) < _MISSING_FRACTION, index] = math.nan
    return with_random_levels(encoding, box, x, rng)
