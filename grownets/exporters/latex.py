"""LaTeX: the model as equations for a paper, with a legend of its symbols."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from grownets.exporters.header import header
from grownets.models import text
from grownets.models.activations.catalogue import FUNCTIONS, LINEAR, ActivationFunction
from grownets.models.encoding import MISSING, Encoding
from grownets.models.expression import (
    Apply,
    Cases,
    Clamp,
    Divide,
    Equations,
    Expression,
    Verbatim,
    activated,
    add,
)
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.printer import Printer
from grownets.models.spelling import without_unit

# In visible characters: what fits across a one-column page.
_LINE = 52
# TeX keeps a whole align environment in memory, so a long one is split.
_MAX_LINES = 200
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi "
    "omega Gamma Delta Theta Lambda Sigma Phi Psi Omega"
)
_GREEK = dict(zip("αβγδεζηθκλμνξρστφχψωΓΔΘΛΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_SYMBOL = re.compile(rf"({'|'.join(_GREEK.values())}|[A-Za-z])(?:_?([0-9]+)|_([A-Za-z]))?")

_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)
_LETTERS = {
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "œ": r"\oe{}",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "µ": r"$\mu$",
    "·": r"$\cdot$",
    "×": r"$\times$",
    "±": r"$\pm$",
    **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
}


def latex_source(model: Model) -> str:
    """A fragment to `\\input` in a document that loads amsmath."""
    usage = [r"Use it with \input, in a document that loads amsmath."]
    comment = "\n".join(f"% {line}".rstrip() for line in header(model, usage))
    printer = LatexPrinter(model.encoding, uses_names=isinstance(model, Formula))
    has_ending = model.link != Link.plain(model.outputs) or model.output_clamp is not None
    scores = [_subscripted("s" if has_ending else "y", at) for at in range(model.outputs)]
    lines = list(_cases(printer, model.equations, scores, []))
    if has_ending:
        lines += _display(_ending(printer, model, scores))
    meanings = [
        f"${_notation(function, 'z', 'a')} = {function.latex_definition}$"
        for function in FUNCTIONS.values()
        if function.latex_definition and function.name in printer.functions
    ]
    guards = [
        f"${subject}$ is clamped to {printer.guard_rule(guard, '${}$')}"
        for subject, own in printer.guards.items()
        for guard in own
    ]
    legend = [rf"\item {item}" for item in (*_legend(model, printer), *guards, *meanings)]
    lines = [r"\begingroup\allowdisplaybreaks", *lines, r"\endgroup"]
    content = [comment, *lines, "where", r"\begin{itemize}", *legend, r"\end{itemize}", ""]
    return "\n".join(content).encode("ascii", "backslashreplace").decode()


def _number(value: float) -> str:
    digits, _, power = text.coefficient(value).partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


class LatexPrinter(Printer):
    """Columns are x_1, x_2, ... and levels their indices, which a legend explains.

    With `uses_names`, columns keep their names if all are symbols already, such as m1 or theta.
    A unit in brackets is left to the legend.
    """

    times = r"\,"
    is_missing = r"\text{ is missing}"

    def __init__(self, encoding: Encoding, uses_names: bool = False) -> None:
        symbols = [_as_symbol(name) for name in encoding.names] if uses_names else []
        self._symbols = symbols if all(symbols) and len(set(symbols)) == len(symbols) else []
        self.functions: set[str] = set()
        """The functions that have been written."""
        super().__init__(encoding)

    def number(self, value: float) -> str:
        return _number(value)

    def column(self, index: int) -> str:
        return self._symbols[index] if self._symbols else _subscripted("x", index)

    def bracket(self, text: str) -> str:
        return rf"{{\left({text}\right)}}" if r"\frac" in text else f"({text})"

    def level(self, index: int, level: int) -> str:
        return str(level)

    def ratio(self, numerator: Expression, denominator: Expression) -> str:
        return rf"\frac{{{self(numerator)}}}{{{self(denominator)}}}"

    def power(self, base: str, exponent: float) -> str:
        if base.endswith(("^2", "^3", "^{-1}")):
            base = self.bracket(base)  # TeX refuses a second superscript.
        return f"{base}^{{{self.number(exponent)}}}"

    def function(self, function: str, argument: str, slope: float = 0.0) -> str:
        self.functions.add(function)
        if function == "sqrt":
            return rf"\sqrt{{{argument}}}"
        if function in ("min", "max", "exp", "log", "tanh", "sin", "cos"):
            return f"\\{function}{self.bracket(argument)}"
        return _notation(FUNCTIONS[function], argument, self.number(slope))


def _as_symbol(name: str) -> str:
    """A column's name as mathematics. It is empty for a word, or for a letter that outputs use."""
    parts = _SYMBOL.fullmatch(without_unit(name).translate(str.maketrans(_GREEK)))
    if parts is None or parts[1] in "sZ" or (parts[1] == "y" and (parts[2] or "").isdigit()):
        return ""
    letter = parts[1] if len(parts[1]) == 1 else f"{{\\{parts[1]}}}"
    index = parts[2] or parts[3]
    return letter if index is None else f"{letter}_{{{index}}}"


def _factors(term: str) -> list[str]:
    """Where a line may break: between factors, but not at a fraction or inside a root."""
    factors: list[str] = []
    for part in term.split(r"\,"):
        is_inside = bool(factors) and factors[-1].count("{") > factors[-1].count("}")
        if is_inside or (factors and part.startswith(r"\frac")):
            factors[-1] += rf"\,{part}"
        else:
            factors.append(part)
    return factors


def _notation(function: ActivationFunction, z: str, slope: str) -> str:
    notation = function.latex or rf"\operatorname{{{function.name.replace('_', '')}}}(@)"
    return notation.replace("@", f"{z}; {slope}" if (function.leaky or function).has_slope else z)


def _subscripted(letter: str, index: int) -> str:
    return f"{letter}_{{{index + 1}}}"


def _equation(left: str, terms: Sequence[str]) -> list[str]:
    """Rows of an align environment, each short enough for a page."""
    rows = [f"{left} &="]
    for term in terms:
        first, *factors = _factors(term) if _width(term) > _LINE else [term]
        if _width(rows[-1] + first) > _LINE and not rows[-1].endswith("&="):
            rows.append(r"&\quad {}")
        rows[-1] += f" {first}"
        for factor in factors:
            if _width(rows[-1] + factor) > _LINE:
                rows.append(r"&\qquad {} \times")
            rows[-1] += rf"\,{factor}"
    return rows


def _width(source: str) -> int:
    visible = re.sub(r"\\(left|right|frac)", "", source)
    return sum(char not in "_{}^\\, " for char in visible)


def _display(rows: Sequence[str]) -> list[str]:
    """Short environments, because TeX holds each one in memory."""
    lines = []
    for first in range(0, len(rows), _MAX_LINES):
        lines += [
            r"\begin{align*}",
            " \\\\\n".join(rows[first : first + _MAX_LINES]),
            r"\end{align*}",
        ]
    return lines


def _cases(
    printer: Printer, body: Equations | Cases, scores: Sequence[str], tests: list[str]
) -> Iterator[str]:
    if isinstance(body, Cases):
        for side, sign in (body.below, r"\le"), (body.above, ">"):
            test = f"${printer.names[body.feature]} {sign} {_number(body.threshold)}$"
            yield from _cases(printer, side, scores, [*tests, test])
        return
    if tests:
        yield f"If {' and '.join(tests)}:"
    rows = []
    # Each case numbers its own hidden units from 1.
    del printer.names[len(printer.encoding.features) :]
    for at, (activation, net) in enumerate(body.hidden):
        unit = _subscripted("h", at)
        z = _subscripted("z", at)
        printer.names.append(unit)
        rows += _equation(unit if activation == LINEAR else z, printer.terms(net))
        if activation != LINEAR:
            rows.append(f"{unit} &= {printer(activated(activation, Verbatim(z)))}")
    for score, value in zip(scores, body.scores, strict=True):
        rows += _equation(score, printer.terms(value))
    yield from _display(rows)


def _ending(printer: Printer, model: Model, scores: Sequence[str]) -> list[str]:
    """The link, and the clamp that follows it."""
    values: list[Expression] = list(map(activated, model.link.activations, map(Verbatim, scores)))
    rows = []
    if model.link.softmax:
        weights = [Apply("exp", value) for value in values]
        rows = _equation("Z", printer.terms(add((1, weight) for weight in weights)))
        values = [Divide(weight, Verbatim("Z")) for weight in weights]
    if model.output_clamp is not None:
        values = list(map(Clamp, values, model.output_clamp.low, model.output_clamp.high))
    return rows + [f"y_{{{at + 1}}} &= {printer(value)}" for at, value in enumerate(values)]


def _legend(model: Model, printer: Printer) -> Iterator[str]:
    used = {model.encoding.features[feature].column for feature in model.used_features}
    for index, column in enumerate(model.encoding.columns):
        if isinstance(model, Formula) and index not in used:
            continue
        facts = [_escaped(column.name)]
        if column.levels is not None:
            levels = (
                f"${at}$ for {_escaped(column.levels[at])}" for at in column.seen if at != MISSING
            )
            facts.append(", ".join(levels))
        elif model.domain is not None:
            low, high = model.domain.box.low[index], model.domain.box.high[index]
            verb = "valid from" if model.input_clamp is None else "clamped to the range"
            facts.append(f"{verb} ${_number(low)}$ to ${_number(high)}$")
        if column.log_floor is not None:
            facts.append(f"zero or less counts as ${_number(column.log_floor)}$")
        if column.fill is not None:
            facts.append(f"a missing value counts as ${_number(column.fill)}$")
        yield f"${printer.column(index)}$ is {'; '.join(facts)}"
    for at, name in enumerate(model.target.output_names):
        yield f"$y_{{{at + 1}}}$ is {_escaped(name)}"
    if model.encoding.is_category.any():
        yield r"$[\ldots]$ is 1 if the statement in it is true, and 0 if not"


def _escaped(words: object) -> str:
    """A user's text, in ASCII that TeX takes for nothing but text."""
    parts: list[str] = []
    for char in unicodedata.normalize("NFD", text.printable(words)):
        if char in _ACCENTS and parts:
            parts.append(f"\\{_ACCENTS[char]}{{{parts.pop()}}}")
        elif char in _LETTERS:
            parts.append(_LETTERS[char])
        elif not char.isascii():
            parts.append(f"<U+{ord(char):04X}>")
        else:
            parts.append(rf"\symbol{{{ord(char)}}}" if char in "\\{}$&#^_%~`" else char)
    return rf"\texttt{{{''.join(parts)}}}"
