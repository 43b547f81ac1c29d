"""LaTeX: the model as equations for a paper, with a legend of its symbols."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from grownets.exporters.header import header
from grownets.exporters.latex_text import typed
from grownets.models import text
from grownets.models.activations.catalogue import FUNCTIONS, LINEAR, Activation, ActivationFunction
from grownets.models.encoding import MISSING
from grownets.models.link import Link
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.pieces import Piece, Split
from grownets.models.polynomial import Polynomial

_LINE = 52
_MAX_LINES = 200


def latex_source(model: Model) -> str:
    """A fragment to `\\input` in a document that loads amsmath."""
    assert isinstance(model, Network | Polynomial)
    usage = [r"Use it with \input, in a document that loads amsmath."]
    comment = "\n".join(f"% {line}".rstrip() for line in header(model, usage))
    is_limited = isinstance(model, Polynomial) and model.limits is not None
    stem = "y" if model.link == Link.plain(model.outputs) and not is_limited else "s"
    scores = [f"{stem}_{{{at + 1}}}" for at in range(model.outputs)]
    if isinstance(model, Network):
        lines, used = _display(_units(model, scores)), model.activations
    else:
        lines, used = list(_pieces(model, model.body, scores, [])), model.link.activations
    lines += _display(_ending(model, scores)) if stem == "s" else []
    meanings = [
        f"${_notation(function, 'z', 'a')} = {function.latex_definition}$"
        for function in FUNCTIONS.values()
        if function.latex_definition and any(each.name == function.name for each in used)
    ]
    legend = [rf"\item {item}" for item in (*_legend(model), *meanings)]
    lines = [r"\begingroup\allowdisplaybreaks", *lines, r"\endgroup"]
    content = [comment, *lines, "where", r"\begin{itemize}", *legend, r"\end{itemize}", ""]
    return "\n".join(content).encode("ascii", "backslashreplace").decode()


def _number(value: float) -> str:
    digits, _, power = text.number(value).partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


def _features(model: Model) -> list[str]:
    names = []
    for index, level in model.encoding.features:
        x = f"x_{{{index + 1}}}"
        if level is None:
            names.append(rf"\log({x})" if model.encoding.columns[index].logged else x)
        else:
            names.append(rf"[{x} \text{{ is missing}}]" if level == MISSING else f"[{x} = {level}]")
    return names


def _terms(terms: Iterable[tuple[float, str]]) -> list[str]:
    parts = []
    for weight, factor in terms:
        if weight:
            size = "" if abs(weight) == 1 and factor else _number(abs(weight))
            parts.append(("- " if weight < 0 else "+ ") + r"\,".join(filter(None, (size, factor))))
    return [parts[0].removeprefix("+ "), *parts[1:]] if parts else ["0"]


def _shifted(features: Sequence[str], shifts: Iterable[float]) -> list[str]:
    return [
        f"({' '.join(_terms([(1, name), (-shift, '')]))})" if shift else name
        for name, shift in zip(features, shifts, strict=True)
    ]


def _equation(left: str, terms: Sequence[str]) -> list[str]:
    """Rows of an align environment, each short enough for a page."""
    rows = [f"{left} &="]
    for term in terms:
        first, *factors = term.split(r"\,") if _width(term) > _LINE else [term]
        if _width(rows[-1] + first) > _LINE and not rows[-1].endswith("&="):
            rows.append(r"&\quad {}")
        rows[-1] += f" {first}"
        for factor in factors:
            if _width(rows[-1] + factor) > _LINE:
                rows.append(r"&\qquad {} \times")
            rows[-1] += rf"\,{factor}"
    return rows


def _width(source: str) -> int:
    return sum(char not in "_{}^\\, " for char in source)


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


def _clamped(value: str, low: float | None, high: float | None) -> str:
    value = value if low is None else rf"\max({value}, {_number(low)})"
    return value if high is None else rf"\min({value}, {_number(high)})"


def _notation(function: ActivationFunction, z: str, slope: str) -> str:
    notation = function.latex or rf"\operatorname{{{function.name.replace('_', '')}}}(@)"
    return notation.replace("@", f"{z}; {slope}" if (function.leaky or function).has_slope else z)


def _applied(activation: Activation, z: str) -> str:
    z = _clamped(z, activation.low, activation.high)
    z = _notation(activation.function, z, _number(activation.slope))
    return " ".join(_terms([(activation.scale, z), (activation.offset, "")]))


def _units(network: Network, scores: Sequence[str]) -> list[str]:
    network = network.conditioned
    names = _shifted(_features(network), network.encoding.shift)
    names += [f"h_{{{at + 1}}}" for at in range(network.hidden_units)]
    rows = []
    for at, unit in enumerate(network.units):
        net = _terms([(unit.bias, ""), *((weight, names[n]) for n, weight in unit.links.items())])
        if at >= network.hidden_units:
            rows += _equation(scores[at - network.hidden_units], net)
        elif network.activations[at] == LINEAR:
            rows += _equation(f"h_{{{at + 1}}}", net)
        else:
            rows += _equation(f"z_{{{at + 1}}}", net)
            rows.append(f"h_{{{at + 1}}} &= {_applied(network.activations[at], f'z_{{{at + 1}}}')}")
    return rows


def _pieces(
    model: Polynomial, body: Piece | Split, scores: Sequence[str], tests: list[str]
) -> Iterator[str]:
    features = _features(model)
    if isinstance(body, Split):
        for side, sign in (body.below, r"\le"), (body.above, ">"):
            test = f"${features[body.feature]} {sign} {_number(body.threshold)}$"
            yield from _pieces(model, side, scores, [*tests, test])
        return
    if tests:
        yield f"If {' and '.join(tests)}:"
    variables = _shifted(features, body.shifts)
    monomials = [
        r"\,".join(
            variables[at] + f"^{{{row[at]}}}" * int(row[at] > 1) for at in np.flatnonzero(row)
        )
        for row in body.powers
    ]
    rows = []
    for score, column in zip(scores, body.coefficients.T, strict=True):
        rows += _equation(score, _terms(zip(column, monomials, strict=True)))
    yield from _display(rows)


def _ending(model: Network | Polynomial, scores: Sequence[str]) -> list[str]:
    values = list(map(_applied, model.link.activations, scores))
    rows = []
    if model.link.softmax:
        rows = _equation("Z", _terms((1, rf"\exp({value})") for value in values))
        values = [rf"\exp({value}) / Z" for value in values]
    if isinstance(model, Polynomial) and model.limits is not None:
        values = list(map(_clamped, values, model.limits.low, model.limits.high))
    return rows + [f"y_{{{at + 1}}} &= {value}" for at, value in enumerate(values)]


def _legend(model: Network | Polynomial) -> Iterator[str]:
    for index, column in enumerate(model.encoding.columns):
        facts = [typed(column.name)]
        if column.levels is not None:
            levels = (
                f"${at}$ for {typed(column.levels[at])}" for at in column.seen if at != MISSING
            )
            facts.append(", ".join(levels))
        elif model.domain is not None:
            low, high = model.domain.box.low[index], model.domain.box.high[index]
            verb = (
                "clamped"
                if isinstance(model, Polynomial) and model.input_clamp is not None
                else "valid"
            )
            facts.append(f"{verb} within ${_number(low)}$ to ${_number(high)}$")
        if column.log_floor is not None:
            facts.append(f"zero or less counts as ${_number(column.log_floor)}$")
        if column.fill is not None:
            facts.append(f"a missing value counts as ${_number(column.fill)}$")
        yield f"$x_{{{index + 1}}}$ is {'; '.join(facts)}"
    for at, name in enumerate(model.target.output_names):
        yield f"$y_{{{at + 1}}}$ is {typed(name)}"
    if model.encoding.is_category.any():
        yield r"$[\ldots]$ is 1 if what it holds is true, and 0 if not"
