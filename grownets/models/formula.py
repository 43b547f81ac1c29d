"""A formula of the user's raw columns."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_number, keyword
from grownets.models import terms as t
from grownets.models.error import Error
from grownets.models.expression import Equations
from grownets.models.intervals import feature_ranges, guarded, is_regular
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.model_text import model_text, score_names
from grownets.models.printer import Printer
from grownets.models.uncertainty import Uncertainty

# Far past what anyone reads, and short of what would exhaust Python's stack or SymPy's patience.
MAX_DEPTH = 16
MAX_PARTS = 20_000
# A longer formula is printed with one term to a line.
_LINE = 100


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
    error : Error, optional
        Its distance from its network.
    uncertainty : Uncertainty, optional
        The standard errors and residuals of its fit to a table.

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
    error: Error | None = None
    uncertainty: Uncertainty | None = None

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
        if self.uncertainty is not None and (
            len(self.uncertainty.standard_errors) != self.parameters
            or len(self.uncertainty.residuals) not in (0, self.outputs)
        ):
            raise InputError("the uncertainty does not fit the formula's parameters and outputs")
        self._drop_foreign_error()

    @cached_property
    def _parts(self) -> list[t.Term | t.Factor]:
        return [part for terms in self.body for part in t.walk(terms)]

    @cached_property
    def symbols(self) -> int:
        """The numbers other than ±1, column mentions, function calls and powers.

        A power and its exponent are one symbol, so x^2 has two.
        """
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

    @property
    def constants(self) -> Any:
        """A DataFrame of the parameters: output, part, value and standard_error.

        The errors take the form of the formula as given. They are NaN if it was fitted to a
        network and not to a table, and for a constant that the rows do not determine.
        """
        import pandas as pd

        frame = pd.DataFrame(described_constants(self), columns=["output", "part", "value"])
        errors = np.nan if self.uncertainty is None else self.uncertainty.standard_errors
        return frame.assign(standard_error=np.array(errors, dtype=float))

    def predict_interval(self, table: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Give limits that hold the target of a new row with the probability `coverage`.

        That probability is an average over rows like those that the formula was found on.

        Parameters
        ----------
        table : data frame or array_like
            The rows, as `predict` takes them.
        coverage : float, default 0.9
            Between 0 and 1.

        Returns
        -------
        low, high : ndarray
            Each has the shape of `predict(table)`.

        References
        ----------
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), Distribution-free predictive
        inference for regression.

        Examples
        --------
        >>> x = np.linspace(1, 5, 100)[:, None]
        >>> y = 2 * x[:, 0] + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> low, high = gn.find_formula(gn.Problem(x, y)).formula.predict_interval([[3]])
        >>> bool(5.7 < low[0] < 6 < high[0] < 6.3)
        True
        """
        x = self._rows_to_predict(table)
        self.warn_outside(x)
        low, high = map(self.target.decode, self.interval_around(self(x), coverage))
        return low, high

    def interval_around(self, outputs: Floats, coverage: float) -> tuple[Floats, Floats]:
        """The limits of `predict_interval`, from the (rows, outputs) that the formula gave."""
        if self.classes is not None:
            raise InputError("a classifier gives probabilities, and has no prediction intervals")
        if self.uncertainty is None or not self.uncertainty.residuals:
            raise InputError("only a formula that was found from a table has prediction intervals")
        check_number("coverage", coverage)
        if not 0 < coverage < 1:
            raise InputError(f"{keyword('coverage')} must lie between 0 and 1, not {coverage!r}")
        pairs = zip(self.uncertainty.residuals, outputs.T, strict=True)
        widths = np.array([each.half_widths(values, coverage) for each, values in pairs]).T
        return outputs - widths, outputs + widths

    def with_body(self, body: Iterable[t.Terms]) -> "Formula":
        """A copy with these sums, guarded beyond the box. One with a pole in the box is refused."""
        if self.domain is None:
            raise InputError("a formula needs a domain to be guarded")
        ranges = feature_ranges(self.encoding, self.domain.box)
        sums = tuple(body)
        if not all(is_regular(terms, *ranges) for terms in sums):
            raise InputError("the formula may have a pole or an overflow in its box")
        return replace(
            self,
            body=tuple(guarded(terms, *ranges) for terms in sums),
            noise=None,
            fidelity=None,
            error=None,
            uncertainty=None,
        )

    def __str__(self) -> str:
        short = model_text(self)
        fits = all(len(line) <= _LINE for line in short.split("\n")[: self.outputs])
        return short if fits else super().__str__()

    def _evaluate(self, x: Floats) -> Floats:
        features = self.encoding.unscaled(x)
        with np.errstate(all="ignore"):
            return self.link(np.array([t.evaluate(terms, features) for terms in self.body]).T)


def described_constants(formula: Formula) -> list[tuple[str, str, float]]:
    """For each parameter: its output, the part of the formula that holds it, and its value."""
    printer = Printer(formula.encoding)
    rows = []
    for output, terms in zip(score_names(formula), formula.body, strict=True):
        bases = [part.base for part in t.walk(terms) if isinstance(part, t.Factor)]
        # A constant in brackets is shown with its sum, since alone it says nothing.
        sums = {
            id(term): base
            for base in bases
            if not isinstance(base, int)
            for term in base
            if not term.factors
        }
        for part in t.constants(terms):
            if isinstance(part, t.Term):
                shown = t.as_expression(sums.get(id(part), (part,)))
                rows.append((output, printer(shown), part.coefficient))
            else:
                power = printer(t.as_expression((t.Term(1, (part,)),)))
                rows.append((output, f"the exponent in {power}", part.exponent))
    return rows
