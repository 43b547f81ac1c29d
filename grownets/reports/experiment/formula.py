"""A formula set as mathematics in plain HTML, which needs no font or script and can wrap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape

from grownets._util.digits import round_to_digits
from grownets.models.formula import Formula
from grownets.models.model_text import link_lines, score_names
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial
from grownets.models.printer import Printer
from grownets.models.sampling import uniform_rows
from grownets.models.text import printable

# A longer formula would fill more than a screen.
MAX_TERMS = 200

# Four digits are easy to read, and 17 give back any double.
_MIN_DIGITS = 4
_MAX_DIGITS = 17
# Rounding may move an output by this fraction of its range, which does not show on a plot.
_ROUNDING_FRACTION = 1e-3
_PROBES = 500
_LONGEST_UNBROKEN = 28


class Typeset(NamedTuple):
    equations: list[tuple[str, list[Markup]]]
    """Each output's name and its signed terms."""
    link: list[str]
    digits: int | None
    """None if every digit is shown."""


def typeset(formula: Polynomial | Formula) -> Typeset | None:
    """None for a formula in pieces, or one too long to read."""
    if isinstance(formula, Formula):
        if max(map(len, formula.body)) > MAX_TERMS:
            return None
        scores = formula.equations.scores
        digits = None  # The search has rounded its constants already.
    elif isinstance(formula.body, Piece) and formula.terms <= MAX_TERMS:
        short, digits = shortened(formula)
        assert isinstance(short.body, Piece)
        scores = short.body.equations.scores
    else:
        return None
    printer = _HtmlPrinter(formula.encoding)
    terms = [list(map(Markup, printer.terms(score))) for score in scores]
    return Typeset(list(zip(score_names(formula), terms, strict=True)), link_lines(formula), digits)


def shortened(formula: Polynomial) -> tuple[Polynomial, int | None]:
    """The polynomial rounded for reading, and to how many digits. None if it is left as it is.

    Terms can nearly cancel, and then a few digits would describe another function.
    """
    piece = formula.body
    if formula.domain is None or not isinstance(piece, Piece):
        return formula, None
    x = uniform_rows(formula.encoding, formula.domain.box, _PROBES, np.random.default_rng(0))
    exact = formula(x)
    spread = np.ptp(exact, axis=0)
    allowed = _ROUNDING_FRACTION * np.where(spread > 0, spread, abs(exact[0]))
    cut = np.vectorize(round_to_digits, [float])
    for digits in range(_MIN_DIGITS, _MAX_DIGITS):
        rounded = Piece(cut(piece.shifts, digits), piece.powers, cut(piece.coefficients, digits))
        short = replace(formula, body=rounded)
        if (np.abs(short(x) - exact) <= allowed).all():
            return short, digits
    return formula, None


class _HtmlPrinter(Printer):
    minus = "−"
    times = " · "

    def number(self, value: float) -> str:
        mantissa, _, exponent = super().number(value).partition("e")
        if exponent:
            mantissa += f"×10<sup>{int(exponent)}</sup>"
        return mantissa.replace("-", self.minus)

    def column(self, index: int) -> str:
        return f"<var>{escape(printable(self.encoding.columns[index].name))}</var>"

    def level(self, index: int, level: int) -> str:
        return str(escape(super().level(index, level)))

    def bracket(self, text: str) -> str:
        # A line may break only inside a bracket that could be too wide for a phone.
        is_short = len(Markup(text).striptags()) <= _LONGEST_UNBROKEN
        return f"({text.replace(' ', '&nbsp;') if is_short else text})"

    def power(self, base: str, exponent: float) -> str:
        return f"{base}<sup>{self.number(exponent)}</sup>"
