"""A polynomial of the user's columns, with limits and a link."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_count
from grownets.models.activations.catalogue import activation_table
from grownets.models.box import Box
from grownets.models.error import Error
from grownets.models.expression import Cases, Equations
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.pieces import Piece, Split
from grownets.models.printer import Printer
from grownets.models.program import Builder


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Polynomial(Model):
    """A polynomial of the user's columns, in one piece or several.

    Inputs are clamped if `holds_inputs` is set; then come the body, the link and the limits.
    A polynomial usually comes from `deconstruct`, `taylor` or `load`.

    Parameters
    ----------
    encoding : Encoding
        The input columns, and how they become features.
    target : Target
        The outputs' names, and a classifier's classes.
    domain : Domain, optional
        The inputs that the model was made for.
    noise : tuple of float, optional
        Each output's mean squared error on validation rows.
    fidelity : float, optional
        Agreement with its network: R², or the fraction of equal labels.
    body : Piece or Split
        The terms, or a tree of thresholds with terms in each leaf.
    link : Link
        An activation for each output, and whether a softmax follows.
    holds_inputs : bool, default False
        Whether inputs are clamped to the domain's box.
    limits : Box, optional
        The range that each output is clamped to.
    error : Error, optional
        Its distance from its network.

    Examples
    --------
    >>> network = gn.Network.from_layers([[[2.0]], [[1.0]]], None, ["square", "linear"])
    >>> print(gn.taylor(network, degree=2, center=[0]))
    y = 4*x1^2
    """

    kind: ClassVar[str] = "polynomial"

    body: Piece | Split
    link: Link
    holds_inputs: bool = False
    limits: Box | None = None
    error: Error | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        features = len(self.encoding.features)
        shapes = {(len(leaf.shifts), leaf.coefficients.shape[1]) for leaf in self.body.leaves()}
        sound = (
            shapes == {(features, self.outputs)}
            and all(0 <= split.feature < features for split in self.body.splits())
            and len(self.link.activations) == self.outputs
            and (self.limits is None or len(self.limits) == self.outputs)
            and (self.domain is not None or not self.holds_inputs)
        )
        if not sound:
            raise InputError("the polynomial does not fit its inputs, outputs and domain")
        self._drop_foreign_error()

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the outputs."""
        parts: list[Any] = [activation_table(self.link.activations), [self.link.softmax]]
        for column in self.encoding.columns:
            parts += [column.seen, [column.logged], [] if column.fill is None else [column.fill]]
        for box in (self.input_clamp, self.limits):
            parts.append([] if box is None else [box.low, box.high])
        for split in self.body.splits():
            parts.append([split.feature, split.threshold, sum(1 for _ in split.below.leaves())])
        for leaf in self.body.leaves():
            parts += [leaf.shifts, leaf.powers, leaf.coefficients]
        numbers = b"|".join((np.asarray(part, dtype="<f8") + 0.0).tobytes() for part in parts)
        return hashlib.sha256(numbers).hexdigest()[:16]

    @property
    def parameters(self) -> int:
        """The coefficients, the non-zero shifts of the variables in use, and the thresholds."""
        return self.body.parameters

    @property
    def terms(self) -> int:
        """The non-zero coefficients over all outputs and pieces."""
        return sum(leaf.terms for leaf in self.body.leaves())

    @property
    def pieces(self) -> int:
        """The number of leaves in the body."""
        return sum(1 for _ in self.body.leaves())

    @property
    def degree(self) -> int:
        """The highest total degree of a term."""
        return max(int(leaf.powers.sum(axis=1).max()) for leaf in self.body.leaves())

    @property
    def variables(self) -> tuple[str, ...]:
        """What each power in `coefficients` is a power of, such as "x1 - 0.5"."""
        return tuple(map(Printer(self.encoding), self._only_piece().variables))

    def coefficients(self, output: int = 0) -> dict[tuple[int, ...], float]:
        """List the terms of a polynomial in one piece.

        Parameters
        ----------
        output : int, default 0
            The output's index.

        Returns
        -------
        dict
            The non-zero coefficients, keyed by the power of each of `variables`.

        Examples
        --------
        >>> network = gn.Network.from_layers([[[2.0]], [[1.0]]], None, ["square", "linear"])
        >>> gn.taylor(network, degree=2, center=[0]).coefficients()
        {(2,): 4.0}
        """
        check_count("output", output, 0, self.outputs - 1)
        piece = self._only_piece()
        pairs = zip(piece.powers.tolist(), piece.coefficients[:, output].tolist(), strict=True)
        return {tuple(powers): value for powers, value in pairs if value}

    @property
    def input_clamp(self) -> Box | None:
        """The box that inputs are clamped to."""
        return self.domain.box if self.holds_inputs and self.domain is not None else None

    @property
    def output_clamp(self) -> Box | None:
        """The box that outputs are clamped to."""
        return self.limits

    def _only_piece(self) -> Piece:
        if isinstance(self.body, Split):
            raise InputError(f"this polynomial has {self.pieces} pieces: read body.leaves()")
        return self.body

    def _evaluate(self, x: Floats) -> Floats:
        values = self.link(self.body(self.encoding.unscaled(x, self.input_clamp)))
        return values if self.limits is None else values.clip(self.limits.low, self.limits.high)

    @cached_property
    def used_features(self) -> list[int]:
        """The features that a term or a split reads."""
        used = {index for leaf in self.body.leaves() for index in leaf.used.tolist()}
        return sorted(used | {split.feature for split in self.body.splits()})

    def _lower(self, builder: Builder, features: Mapping[int, int]) -> tuple[int, ...]:
        return self.body.lower(builder, features)

    @property
    def equations(self) -> Equations | Cases:
        """The body as expressions, in the user's units."""
        return self.body.equations
