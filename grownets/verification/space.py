"""A box as ranges of a model's unscaled features, and the search for counterexamples in it."""

import math
from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError
from grownets._util.interrupts import current_deadline
from grownets.models.box import Box
from grownets.models.encoding import MISSING, Encoding
from grownets.models.model import Model
from grownets.models.sampling import boundary_fractions

Corners = tuple[Floats, Floats]
"""The low and the high corner of a box of features."""

MAX_CASES = 50_000
SEARCH_POINTS = 4096
"""The sample that a search starts from: 32 points for each of up to 128 climbers."""

# Counterexample search is random hill climbing. It only guides a proof, so these trade time
# against tightness and never affect soundness. Of a climber's tries in a round, some are jumps.
_TRIES = 6
_JUMPS = 2
_ROUNDS = 16
# Of the box's width. It halves after each round without a gain.
_FIRST_STEP = 0.08
# A race starts so many climbers for each point of its sample, and tries about as many points again.
_RACERS = 1 / 32
# Of the box's width. Each round shortens the step, and drops the lowest climbers, by `_RACE_DECAY`.
_FIRST_RACE_STEP = 0.12
_RACE_DECAY = 0.85
# What drawing and evaluating one point takes on one core, roughly.
_SECONDS_PER_PARAMETER = 2.5e-10
_SECONDS_PER_FEATURE = 8e-8
# A search draws a few dozen samples, so each may take this fraction of the time that is left.
_FRACTION_FOR_A_SAMPLE = 0.03
_MIN_SECONDS_FOR_A_SAMPLE = 0.04
_MAX_SECONDS_FOR_A_SAMPLE = 2.0
_MIN_POINTS = 128


def affordable(model: Model, points: int = 10**9) -> int:
    """So many points, or fewer if the model is too large for the time that is left."""
    seconds = _FRACTION_FOR_A_SAMPLE * current_deadline().seconds_left
    seconds = min(max(seconds, _MIN_SECONDS_FOR_A_SAMPLE), _MAX_SECONDS_FOR_A_SAMPLE)
    return min(points, max(int(seconds / seconds_per_point(model)), _MIN_POINTS))


def seconds_per_point(model: Model) -> float:
    features = len(model.encoding.features)
    return _SECONDS_PER_PARAMETER * model.parameters + _SECONDS_PER_FEATURE * features


class Space:
    """Points are rows of unscaled features: logs for a logged column, and 0 or 1 for a level."""

    def __init__(self, encoding: Encoding, box: Box, used: Iterable[int]) -> None:
        self.encoding = encoding.unscaled
        self.box = box
        owners = np.array([feature.column for feature in encoding.features], dtype=np.int64)
        self._owned = [np.flatnonzero(owners == index) for index in range(len(box))]
        self.is_level = encoding.is_level
        self.is_logged = np.array([encoding.columns[index].logged for index in owners], dtype=bool)
        self.low, self.high = self.encoding(np.array([box.low, box.high])).copy()
        is_used = np.isin(np.arange(len(owners)), list(used))
        self.is_used = is_used
        self._levels: list[tuple[Ints, Floats]] = []
        for column, own, low, high in zip(
            encoding.columns, self._owned, box.low, box.high, strict=True
        ):
            if column.logged and low <= 0:
                raise InputError(f"{column.name!r} is logged, so its range must lie above 0")
            if column.levels is not None:
                allowed = [level == MISSING or low <= level <= high for level in column.seen]
                options = np.eye(len(own))[allowed] if any(allowed) else np.zeros((1, len(own)))
                options = options if is_used[own].any() else options[:1]
                self._levels.append((own, options))
                self.low[own], self.high[own] = options.min(axis=0), options.max(axis=0)
        self.varying = np.flatnonzero(is_used & (self.low < self.high))
        self.free = self.varying[~self.is_level[self.varying]]
        """The features that range over an interval, and that matter."""
        check_cases(math.prod(len(options) for _, options in self._levels))

    def cases(self) -> Corners:
        """The low and the high corner for each combination of levels."""
        combinations = list(product(*(options for _, options in self._levels)))
        low, high = (np.tile(end, (len(combinations), 1)) for end in (self.low, self.high))
        for index, (own, _) in enumerate(self._levels):
            low[:, own] = [each[index] for each in combinations]
            high[:, own] = low[:, own]
        return low, high

    def rows(self, points: Floats) -> Floats:
        """Points as the rows that a model takes."""
        x = np.tile(self.box.low, (len(points), 1))
        for index, (column, own) in enumerate(zip(self.encoding.columns, self._owned, strict=True)):
            if column.levels is None:
                x[:, index] = np.exp(points[:, own[0]]) if column.logged else points[:, own[0]]
            elif self.high[own].any():
                levels = np.array(column.seen)[points[:, own].argmax(axis=1)]
                x[:, index] = np.where(levels == MISSING, np.nan, levels)
        return np.asarray(x.clip(self.box.low, self.box.high))

    def sample(self, low: Floats, high: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Points between two corners. Polynomials err most at faces and corners: many lie there."""
        fractions = boundary_fractions(count, len(low), len(self.free), rng)
        points: Floats = (low + fractions * (high - low)).clip(low, high)
        for own, options in self._levels:
            points[:, own] = options[rng.integers(len(options), size=count)]
        return points

    def peaks(
        self,
        height: Callable[[Floats], Floats],
        points: Floats,
        heights: Floats,
        corners: Corners,
        rng: np.random.Generator,
        most: int,
    ) -> tuple[Floats, Floats]:
        """Climb each column of `height` from high `points`. Gives the ends and their heights.

        It tries at `most` about so many points.
        """
        # A close fit has more peaks in more inputs, and is improved only at those that are found.
        count = 32 << min(max(len(self.free) - 5, 0), 2)
        count = max(min(count, len(points), most // (_ROUNDS * _TRIES * heights.shape[1])), 1)
        # The best of each group, since the best of all would crowd on one peak.
        groups = heights[: len(heights) // count * count].reshape(-1, count, heights.shape[1])
        starts = (groups.argmax(axis=0) * count + np.arange(count)[:, None]).ravel()
        climber = np.arange(len(starts))
        column = climber % heights.shape[1]
        points, heights = points[starts], heights[starts]
        widths = np.zeros(len(self.low))
        widths[self.free] = (corners[1] - corners[0])[self.free]
        steps = np.full((len(points), 1), _FIRST_STEP)
        for _ in range(min(_ROUNDS, most // (_TRIES * len(points)))):
            moves = rng.standard_normal((_TRIES, *points.shape))
            # Leaving some inputs alone keeps a climber on the face that it has reached.
            moves *= rng.random(moves.shape) < max(0.5, 1 / max(len(self.free), 1))
            moves *= steps
            if len(self.free):
                # A jump along one input reaches the peak at another corner.
                leaps = self.free[rng.integers(len(self.free), size=(_JUMPS, len(points)))]
                moves[:_JUMPS] = np.eye(len(widths))[leaps] * rng.uniform(-2, 2, (*leaps.shape, 1))
            tried = (points + moves * widths).clip(*corners)
            found = height(tried.reshape(-1, len(widths))).reshape(_TRIES, *heights.shape)
            best = found[:, climber, column].argmax(axis=0)
            gains = found[best, climber, column] > heights[climber, column]
            points[gains], heights[gains] = tried[best, climber][gains], found[best, climber][gains]
            steps[~gains] /= 2
        return points, heights

    def highest_peaks(
        self,
        height: Callable[[Floats], Floats],
        points: Floats,
        rng: np.random.Generator,
        project: Callable[[Floats], Floats] = np.asarray,
    ) -> tuple[Floats, Floats]:
        """Climb from the highest `points`, by successive halving. Gives the ends and their heights.

        A minimax fit with kinks has hundreds of narrow peaks of about one height. For the same
        work, this ends 3 to 5% higher on them than `peaks` does. `project` moves each point
        before it is tried.
        """
        points = project(points)
        heights = height(points)
        starts = np.argsort(-heights)[: math.ceil(_RACERS * len(points))]
        points, heights = points[starts], heights[starts]
        widths = np.zeros(len(self.low))
        widths[self.free] = (self.high - self.low)[self.free]
        for decay in _RACE_DECAY ** np.arange(_ROUNDS):
            leaders = np.argsort(-heights)[: math.ceil(decay * len(points))]
            moves = rng.standard_normal((round(2 / decay), len(leaders), len(widths)))
            moves *= rng.random(moves.shape) < max(0.5, 1 / max(len(self.free), 1))
            tried = points[leaders] + decay * _FIRST_RACE_STEP * widths * moves
            tried = project(tried.clip(self.low, self.high).reshape(-1, len(widths)))
            found = height(tried).reshape(len(moves), -1)
            gains = np.flatnonzero(found.max(axis=0) > heights[leaders])
            best = found.argmax(axis=0)[gains]
            points[leaders[gains]] = tried.reshape(moves.shape)[best, gains]
            heights[leaders[gains]] = found[best, gains]
        return points, heights


def check_cases(count: int) -> None:
    if count > MAX_CASES:
        raise InputError(
            f"levels, pieces and clamps divide this box into {count:,} cases or more, and a "
            f"proof takes at most {MAX_CASES:,}: narrow the box"
        )
