"""From the user's columns to the features that a model computes with."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from grownets._util.arrays import STORED, Bools, Floats
from grownets._util.digits import round_to_digits
from grownets._util.errors import InputError
from grownets._util.jit import kernel
from grownets.models.box import Box

MISSING = -1
"""The level of a missing value in a category."""

# A skewness above 1 is conventionally called high. The margin keeps mild cases unlogged.
_STRONG_SKEW = 1.5
# Marks a number column in the kernel's plan. It is neither a level's index nor MISSING.
_NUMBER = -2


@dataclass(frozen=True)
class Column:
    """One input. A category has `levels`; the other fields are learnt from training rows."""

    __pydantic_config__ = STORED

    name: str
    levels: tuple[str, ...] | None = None
    seen: tuple[int, ...] = ()
    """The levels that training met, each a 0/1 feature. It may hold `MISSING`."""
    fill: float | None = None
    """What stands in for a missing value in a number column."""
    log_floor: float | None = None
    """Set for a logged column: what stands in for zero or less."""
    two_valued: bool = False
    shift: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        levels = self.levels or ()
        sound = (
            self.scale > 0
            and (self.log_floor is None or self.log_floor > 0)
            and len(set(levels)) == len(levels)
            and len(set(self.seen)) == len(self.seen)
            and all(MISSING <= level < len(levels) for level in self.seen)
            and (self.levels is None or (self.shift, self.scale, self.logged) == (0, 1, False))
        )
        if not sound:
            raise InputError(f"column {self.name!r} has an impossible encoding")

    @property
    def logged(self) -> bool:
        return self.log_floor is not None

    def levels_within(self, low: float, high: float) -> list[int]:
        """The indices, from `low` to `high`, of the levels that training met."""
        return [at for at in self.seen if at != MISSING and low <= at <= high]


class Feature(NamedTuple):
    """A number column, or one level of a category."""

    column: int
    level: int | None


@dataclass(frozen=True)
class Encoding:
    """Fills in missing values, takes logs, one-hot encodes categories and scales numbers."""

    __pydantic_config__ = STORED

    columns: tuple[Column, ...]

    def __post_init__(self) -> None:
        if len(set(self.names)) != len(self.columns):
            raise InputError("the input columns need distinct names")

    @staticmethod
    @cache
    def plain(inputs: int) -> "Encoding":
        """Columns x1, x2, ... taken as they are."""
        return Encoding(tuple(Column(f"x{index + 1}") for index in range(inputs)))

    @classmethod
    def learn(
        cls, columns: Sequence[Column], x: Floats, logged: Collection[int] = ()
    ) -> "Encoding":
        """From training rows. `logged` holds the indices of positive columns to take the log of."""
        return cls(
            tuple(_learn_column(each, x[:, at], at in logged) for at, each in enumerate(columns))
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def level_name(self, column: int, level: int) -> str:
        return (self.columns[column].levels or ())[level]

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(index, level)
            for index, column in enumerate(self.columns)
            for level in ((None,) if column.levels is None else column.seen)
        )

    @cached_property
    def shift(self) -> Floats:
        return np.array([self.columns[feature.column].shift for feature in self.features])

    @cached_property
    def scale(self) -> Floats:
        return np.array([self.columns[feature.column].scale for feature in self.features])

    @cached_property
    def is_category(self) -> Bools:
        """For each column."""
        return np.array([column.levels is not None for column in self.columns], dtype=bool)

    @cached_property
    def is_level(self) -> Bools:
        """For each feature."""
        return np.array([feature.level is not None for feature in self.features], dtype=bool)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether no column is a category or is logged."""
        return not any(each.logged or each.levels is not None for each in self.columns)

    @cached_property
    def unscaled(self) -> "Encoding":
        """The same features in the user's units."""
        return Encoding(tuple(replace(column, shift=0.0, scale=1.0) for column in self.columns))

    @cached_property
    def raw(self) -> "Encoding":
        """The same features in the user's units, with none logged."""
        return Encoding(tuple(replace(each, log_floor=None) for each in self.unscaled.columns))

    def __call__(self, x: Floats, clamp: Box | None = None) -> Floats:
        """(rows, features), laid out feature by feature. Numbers stay inside `clamp`, if given."""
        edge = np.full(len(self.columns), np.inf)
        low, high = (-edge, edge) if clamp is None else (clamp.low.copy(), clamp.high.copy())
        out = np.empty((len(self.features), len(x)))
        _encode(np.require(x, np.float64, ["C", "W"]), self._plan, low, high, out)
        return out.T

    def by_rows(self, x: Floats) -> Floats:
        """The same features, without the cost of laying them out where the columns are numbers."""
        if not self.is_numeric or (self._fills and np.isnan(x).any()):
            return self(x)
        if not self.shift.any() and (self.scale == 1).all():
            return x
        features = x - self.shift
        features /= self.scale
        return features

    @cached_property
    def _fills(self) -> bool:
        return any(column.fill is not None for column in self.columns)

    @cached_property
    def _plan(self) -> Floats:
        plan = np.empty((len(self.features), 6))
        for row, (index, level) in zip(plan, self.features, strict=True):
            column = self.columns[index]
            fill = math.nan if column.fill is None else column.fill
            kind = _NUMBER if level is None else level
            row[:] = index, kind, fill, column.log_floor or 0.0, column.shift, column.scale
        return plan


@kernel
def _encode(x: Floats, plan: Floats, low: Floats, high: Floats, out: Floats) -> None:
    for feature in range(len(plan)):
        column, level, fill = int(plan[feature, 0]), plan[feature, 1], plan[feature, 2]
        floor, shift, scale = plan[feature, 3], plan[feature, 4], plan[feature, 5]
        for row in range(len(x)):
            value = x[row, column]
            if level != _NUMBER:
                out[feature, row] = math.isnan(value) if level == MISSING else value == level
                continue
            if math.isnan(value):
                value = fill
            value = min(max(value, low[column]), high[column])
            if floor > 0.0:
                value = math.log(floor if value <= 0.0 else value)
            out[feature, row] = (value - shift) / scale


def _learn_column(column: Column, values: Floats, logged: bool) -> Column:
    known = values[~np.isnan(values)]
    if column.levels is not None:
        seen = [int(level) for level in np.unique(known) if level >= 0]
        if len(known) < len(values):
            seen.append(MISSING)
        return Column(column.name, column.levels, tuple(seen))
    if len(known) == 0:
        return Column(column.name, fill=0.0)
    low, high = float(known.min()), float(known.max())
    middle = len(known) // 2
    is_low = known == low
    if (is_low | (known == high)).all():
        # The median by counting, because partitioning so many ties is slow.
        fill = low if np.count_nonzero(is_low) > middle else high
        return Column(column.name, fill=fill, two_valued=True, shift=low, scale=high - low or 1.0)
    median = float(np.partition(known, middle)[middle])
    # The stand-in is printed with the model, so it drops digits that are far below the range.
    short = round_to_digits(median, 6)
    is_near = low <= short <= high and abs(short - median) <= 1e-4 * (high - low)
    plain = Column(column.name, fill=short if is_near else median)
    if logged:
        known = np.log(known)
        plain = replace(plain, log_floor=low)
    return replace(plain, shift=float(known.mean()), scale=float(known.std()) or 1.0)


def is_skewed(values: Floats) -> bool:
    """Whether the values are positive, span a factor of 10 and have a tail that a log tames."""
    known = values[~np.isnan(values)]
    if len(known) == 0 or not 0 < 10 * known.min() <= known.max():
        return False
    return _skew(known) > max(_STRONG_SKEW, 2 * abs(_skew(np.log(known))))


def _skew(values: Floats) -> float:
    standard = (values - values.mean()) / values.std()
    return float(np.mean(standard * standard * standard))
