"""A formula set as mathematics in plain HTML, which needs no font or script and can wrap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from grownets.models import text
from grownets.models.encoding import MISSING
from grownets.models.pieces import Piece
from grownets.models.polynomial import Polynomial

MAX_TERMS = 200

_MIN_DIGITS, _MAX_DIGITS = 4, 17
_ROUNDING_SHARE = 1e-3
_PROBES = 500
_SHIFTED = Markup("({}&nbsp;{}&nbsp;{})")


class Typeset(NamedTuple):
    equations: list[tuple[str, list[Markup]]]
    """Each output's name and its signed terms."""
    link: list[str]
    digits: int


def typeset(formula: Polynomial) -> Typeset | None:
    """None for a formula in pieces, or one too long to read."""
    piece = formula.body
    if not isinstance(piece, Piece) or formula.terms > MAX_TERMS:
        return None
    digits = _digits_needed(formula, piece)
    variables = [
        _SHIFTED.format(name, "−" if shift > 0 else "+", _number(abs(shift), digits))
        if shift
        else name
        for name, shift in zip(_feature_names(formula), piece.shifts, strict=True)
    ]
    factors = [
        [_power(variables[at], int(powers[at])) for at in np.flatnonzero(powers)]
        for powers in piece.powers
    ]
    equations = []
    names = text.score_names(formula.target, formula.link)
    for name, column in zip(names, piece.coefficients.T, strict=True):
        terms: list[Markup] = []
        for at in np.flatnonzero(column):
            sign = ("− " if column[at] < 0 else "+ ") if terms else "−" * bool(column[at] < 0)
            terms.append(
                sign + Markup(" · ").join([_number(abs(column[at]), digits), *factors[at]])
            )
        equations.append((name, terms or [Markup("0")]))
    return Typeset(equations, text.link_lines(formula.target, formula.link), digits)


def _digits_needed(formula: Polynomial, piece: Piece) -> int:
    """Terms can nearly cancel, and then a few digits would describe another function."""
    if formula.domain is None:
        return _MAX_DIGITS
    box = formula.domain.box
    x = np.random.default_rng(0).uniform(box.low, box.high, (_PROBES, len(box)))
    for index, column in enumerate(formula.encoding.columns):
        x[:, index] = x[:, index] if column.levels is None else x[:, index].round()
    exact = formula(x)
    allowed = _ROUNDING_SHARE * np.where(
        np.ptp(exact, axis=0) > 0, np.ptp(exact, axis=0), abs(exact[0])
    )
    for digits in range(_MIN_DIGITS, _MAX_DIGITS):
        cut = np.vectorize(lambda value, digits=digits: float(f"{value:.{digits}g}"), [float])
        rounded = Piece(cut(piece.shifts), piece.powers, cut(piece.coefficients))
        if (np.abs(replace(formula, body=rounded)(x) - exact) <= allowed).all():
            return digits
    return _MAX_DIGITS


def _feature_names(formula: Polynomial) -> list[Markup]:
    names = []
    for index, level in formula.encoding.features:
        column = formula.encoding.columns[index]
        name = Markup("<var>{}</var>").format(text.printable(column.name))
        if level is None or column.levels is None:
            names.append(Markup("log({})").format(name) if column.logged else name)
        else:
            test = "is missing" if level == MISSING else f"= {text.printable(column.levels[level])}"
            names.append(Markup("[{} {}]").format(name, test))
    return names


def _power(variable: Markup, power: int) -> Markup:
    return variable if power == 1 else Markup("{}<sup>{}</sup>").format(variable, power)


def _number(value: float, digits: int) -> Markup:
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    if not exponent:
        return Markup.escape(mantissa)
    return Markup("{}×10<sup>{}</sup>").format(mantissa, str(int(exponent)).replace("-", "−"))
