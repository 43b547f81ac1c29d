"""The parts of a printed model. Numbers print in full, so the text is the model."""

from collections.abc import Iterable, Sequence

from grownets._util.phrases import listing
from grownets.models.activations.catalogue import LINEAR, Activation, exported_function
from grownets.models.box import Box
from grownets.models.encoding import MISSING, Column, Encoding
from grownets.models.link import Link
from grownets.models.target import Target


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")


def printable(text: object) -> str:
    """A user's text on one line, with control characters spelt out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def name(text: str) -> str:
    """A column's name, in backticks if it could be misread as arithmetic."""
    return text if text.isidentifier() else f"`{printable(text)}`"


def feature_names(encoding: Encoding) -> list[str]:
    names = []
    for index, level in encoding.features:
        column = encoding.columns[index]
        shown = name(column.name)
        if level is None or column.levels is None:
            names.append(f"log({shown})" if column.logged else shown)
        elif level == MISSING:
            names.append(f"[{shown} is missing]")
        else:
            names.append(f"[{shown} = {printable(column.levels[level])}]")
    return names


def feature_labels(encoding: Encoding) -> list[str]:
    """For tables and figures: without the quotes and brackets that a formula needs."""
    labels = []
    for index, level in encoding.features:
        column = encoding.columns[index]
        if level is None or column.levels is None:
            labels.append(f"log({column.name})" if column.logged else column.name)
        elif level == MISSING:
            labels.append(f"{column.name} is missing")
        else:
            labels.append(f"{column.name} = {column.levels[level]}")
    return labels


def fresh_names(stem: str, count: int, taken: Sequence[str]) -> list[str]:
    names = [f"{stem}{index + 1}" for index in range(count)]
    return names if set(names).isdisjoint(taken) else fresh_names(stem + "_", count, taken)


def shifted(variable: str, shift: float) -> str:
    return f"({variable} {'-' if shift > 0 else '+'} {number(abs(shift))})" if shift else variable


def signed_terms(terms: Iterable[tuple[float, str]]) -> list[str]:
    """["2", "- 3*x"] for [(2, ""), (-3, "x")]."""
    parts: list[str] = []
    for weight, factor in terms:
        if weight == 0:
            continue
        size = number(abs(weight))
        body = size if not factor else factor if size == "1" else f"{size}*{factor}"
        signs = ("+ ", "- ") if parts else ("", "-")
        parts.append(signs[bool(weight < 0)] + body)
    return parts or ["0"]


def applied(activation: Activation, argument: str) -> str:
    if activation == LINEAR:
        return argument
    if activation.low is not None:
        argument = f"max({argument}, {number(activation.low)})"
    if activation.high is not None:
        argument = f"min({argument}, {number(activation.high)})"
    if activation.slope and exported_function(activation.name, activation.slope).has_slope:
        argument += f", slope={number(activation.slope)}"
    call = f"{activation.name}({argument})".removeprefix("identity")
    if activation.name == "identity" and activation.clips:
        call = argument
    return " ".join(signed_terms([(activation.scale, call), (activation.offset, "")]))


def score_names(target: Target, link: Link) -> list[str]:
    """What to call each output before the link."""
    if target.classes is not None:
        return [f"score{printable(output[1:])}" for output in target.output_names]
    plain = link == Link.plain(len(target.names))
    return [name(output) if plain else f"score({name(output)})" for output in target.names]


def link_lines(target: Target, link: Link) -> list[str]:
    scores = score_names(target, link)
    values = list(map(applied, link.activations, scores))
    outputs = list(map(printable if target.classes else name, target.output_names))
    if link.softmax:
        return [f"{', '.join(outputs)} = softmax({', '.join(values)})"]
    pairs = zip(outputs, values, strict=True)
    return [f"{output} = {value}" for output, value in pairs if output != value]


def span(box: Box, index: int) -> str:
    return f"{number(box.low[index])} to {number(box.high[index])}"


def extent(column: Column, index: int, box: Box | None) -> str:
    """The levels or the numbers that a column may take in the box."""
    if column.levels is None:
        return "any number" if box is None else span(box, index)
    edges = (0, len(column.levels)) if box is None else (box.low[index], box.high[index])
    return listing(column.levels[at] for at in column.levels_within(*edges))


def input_lines(encoding: Encoding, features: Iterable[int], clamp: Box | None) -> list[str]:
    """What happens to each used number column before the formula sees it."""
    lines = []
    for index, level in (encoding.features[feature] for feature in features):
        if level is not None:
            continue
        column, rules = encoding.columns[index], []
        if clamp is not None:
            rules.append(f"clamped to {span(clamp, index)}")
        if column.log_floor is not None and (clamp is None or clamp.low[index] <= 0):
            rules.append(f"zero or less is {number(column.log_floor)}")
        if column.fill is not None:
            rules.append(f"a missing value is {number(column.fill)}")
        if rules:
            lines.append(f"  {name(column.name)}: {'; '.join(rules)}")
    return ["where", *lines] if lines else []
