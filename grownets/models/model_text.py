"""What `print(model)` shows: the equations, the link, and the rules for inputs and outputs."""

from collections import defaultdict

from grownets.models.activations.catalogue import LINEAR
from grownets.models.description import ModelDescription
from grownets.models.expression import Cases, Equations, Verbatim, activated
from grownets.models.printer import Printer
from grownets.models.text import fresh_names, name, number, printable, span


def model_text(model: ModelDescription, between_terms: str = " ") -> str:
    """The whole model, with `between_terms` between the terms of each output."""
    printer = Printer(model.encoding)
    features = printer.names
    scores = score_names(model)

    def lines(body: Equations | Cases) -> list[str]:
        if isinstance(body, Cases):
            return [
                f"if {printer.names[body.feature]} <= {number(body.threshold)}:",
                *("  " + line for line in lines(body.below)),
                "else:",
                *("  " + line for line in lines(body.above)),
            ]
        hidden = fresh_names("h", len(body.hidden), features)
        printer.names = features + hidden
        found = [
            f"{unit} = {printer(activated(activation, net))}"
            for unit, (activation, net) in zip(hidden, body.hidden, strict=True)
        ]
        for score, value in zip(scores, body.scores, strict=True):
            found += f"{score} = {between_terms.join(printer.terms(value))}".split("\n")
        return found

    return "\n".join([*lines(model.equations), *link_lines(model), *_rule_lines(model, printer)])


def one_line(model: ModelDescription) -> str:
    """A formula's equations without its link and rules, for a table or a title."""
    return "; ".join(model_text(model).split("\n")[: len(model.target.output_names)])


def fidelity_measure(model: ModelDescription) -> str:
    """What the model's `fidelity` is."""
    if model.target.decision is not None:
        return "fraction of equal decisions"
    return "fraction of equal labels" if model.gives_probabilities else "R²"


def score_names(model: ModelDescription) -> list[str]:
    """What to call each output before the link."""
    if model.target.classes is not None:
        return [f"score{printable(output[1:])}" for output in model.target.output_names]
    names = list(map(name, model.target.names))
    link = model.link
    return [
        output if activation == LINEAR and not link.softmax else f"score({output})"
        for output, activation in zip(names, link.activations, strict=True)
    ]


def link_lines(model: ModelDescription) -> list[str]:
    printer = Printer(model.encoding)
    scores = map(Verbatim, score_names(model))
    values = list(map(printer, map(activated, model.link.activations, scores)))
    outputs = list(map(printable if model.target.classes else name, model.target.output_names))
    pairs = zip(outputs, values, strict=True)
    lines = [f"{output} = {value}" for output, value in pairs if output != value]
    if model.link.softmax:
        lines = [f"{', '.join(outputs)} = softmax({', '.join(values)})"]
    if model.target.decision is not None:
        lines.append(f"action = arg{model.target.decision}({', '.join(outputs)}), counted from 0")
    return lines


def _rule_lines(model: ModelDescription, printer: Printer) -> list[str]:
    """What happens to number columns before the equations, at their guards, and to the outputs."""
    rules: defaultdict[str, list[str]] = defaultdict(list)
    clamp = model.input_clamp
    for feature in model.used_features:
        index, level = model.encoding.features[feature]
        if level is not None:
            continue
        column = model.encoding.columns[index]
        own = rules[name(column.name)]
        if clamp is not None:
            own.append(f"clamped to the range {span(clamp, index)}")
        if column.log_floor is not None and (clamp is None or clamp.low[index] <= 0):
            own.append(f"zero or less is {number(column.log_floor)}")
        if column.fill is not None:
            own.append(f"a missing value is {number(column.fill)}")
    for subject, guards in printer.guards.items():
        rules[subject] += [f"clamped to {printer.guard_rule(guard)}" for guard in guards]
    lines = [f"  {subject}: {'; '.join(own)}" for subject, own in rules.items() if own]
    if model.output_clamp is not None:
        for index, output in enumerate(model.target.output_names):
            lines.append(
                f"  {name(output)}: clamped to the range {span(model.output_clamp, index)}"
            )
    return ["where", *lines] if lines else []
