"""A formula of the user's raw columns."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError
from grownets.models import terms as t
from grownets.models.expression import Equations
from grownets.models.link import Link
from grownets.models.model import Model

# Far past what anyone reads, and short of what would exhaust Python's stack or SymPy's patience.
MAX_DEPTH = 16
MAX_PARTS = 20_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Formula(Model):
    """A sum of products of the user's columns, and of powers and functions of such sums.

    A formula usually comes from `find_formula`, `deconstruct` or `load`.

    Parameters
    ----------
    encoding : Encoding
        The input columns. None is logged, and their scaling is not used.
    target : Target
        The outputs' names, and a classifier's classes.
    domain : Domain, optional
        The inputs that the model was made for.
    noise : tuple of float, optional
        Each output's mean squared error on validation rows.
    fidelity : float, optional
        Agreement with its network: R², or the fraction of equal labels.
    body : tuple of tuple of Term
        The terms of each output, before the link.
    link : Link
        An activation for each output, and whether a softmax follows.

    Examples
    --------
    >>> from grownets.models.terms import Factor, Term
    >>> line = gn.Network.from_layers([[[1.0]]], None, ["linear"])
    >>> body = [[Term(2.0, (Factor(0, exponent=1.5),))]]
    >>> print(gn.Formula(encoding=line.encoding, target=line.target, link=line.link, body=body))
    y = 2*x1^1.5
    """

    kind: ClassVar[str] = "formula"

    body: tuple[tuple[t.Term, ...], ...]
    link: Link

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "body", tuple(map(tuple, self.body)))
        if max(map(t.depth, self.body), default=0) > MAX_DEPTH or len(self._parts) > MAX_PARTS:
            raise InputError(
                f"a formula can have {MAX_DEPTH} levels of brackets "
                f"and {MAX_PARTS:,} terms and factors at most"
            )
        sound = (
            len(self.body) == len(self.link.activations) == self.outputs
            and all(0 <= feature < len(self.encoding.features) for feature in self.used_features)
            and not any(column.logged for column in self.encoding.columns)
        )
        if not sound:
            raise InputError("the formula does not fit its inputs and outputs")

    @cached_property
    def _parts(self) -> list[t.Term | t.Factor]:
        return [part for terms in self.body for part in t.walk(terms)]

    @cached_property
    def symbols(self) -> int:
        """The numbers other than ±1, column mentions, function calls and powers."""
        return sum(map(t.count_symbols, self.body))

    @cached_property
    def parameters(self) -> int:
        """The coefficients other than ±1, and the exponents that are no multiple of a half."""
        return sum(map(t.count_parameters, self.body))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the outputs."""
        columns = [(column.seen, column.fill) for column in self.encoding.columns]
        return hashlib.sha256(repr((columns, self.body, self.link)).encode()).hexdigest()[:16]

    @cached_property
    def used_features(self) -> list[int]:
        """The features that a factor reads."""
        bases = [part.base for part in self._parts if isinstance(part, t.Factor)]
        return sorted({base for base in bases if isinstance(base, int)})

    @cached_property
    def equations(self) -> Equations:
        """The body as expressions."""
        return Equations(tuple(map(t.as_expression, self.body)))

    def _evaluate(self, x: Floats) -> Floats:
        features = self.encoding.unscaled(x, self.input_clamp)
        with np.errstate(all="ignore"):
            return self.link(np.array([t.evaluate(terms, features) for terms in self.body]).T)
