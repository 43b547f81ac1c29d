"""What a smaller model saves, and how far it is from its network, for the terminal."""

import math
import sys
from decimal import ROUND_CEILING, Context, Decimal

from grownets.models import text
from grownets.models.error import Error
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial


def result_noun(model: Model) -> str:
    """What to call a model beside the network that it came from."""
    return "result" if isinstance(model, Network) else model.kind


def describe_cost(network: Network, model: Model) -> str:
    sizes = {
        "parameters": (network.parameters, model.parameters),
        "operations": (network.operations, model.operations),
    }
    noun = result_noun(model)
    lines = [f"{'':<10}{'parameters':>12}{'operations':>12}"]
    for side, label in enumerate(("network", noun)):
        lines.append(f"{label:<10}" + "".join(f"{pair[side]:>12,}" for pair in sizes.values()))
    if isinstance(model, Polynomial) and model.pieces > 1:
        lines[-1] += f"   in {model.pieces} pieces"
    dearer = [name for name, (theirs, ours) in sizes.items() if ours >= theirs]
    if dearer:
        lines.append(f"The {noun} is not cheaper than the network in {' or '.join(dearer)}.")
    else:
        fewer = [
            f"{theirs / max(ours, 1):,.1f} times fewer {name}"
            for name, (theirs, ours) in sizes.items()
        ]
        lines.append(f"The {noun} is cheaper: {' and '.join(fewer)}.")
    return "\n".join(lines)


def describe_error(model: Model, error: Error, goal: str = "tolerance") -> str:
    """The figures, for each output if there are several, and then whether they suffice."""
    if model.outputs == 1 or not error.by_output:
        lines = [_figures(error, goal)]
    else:
        pairs = zip(model.target.output_names, error.by_output, strict=True)
        lines = [f"{text.printable(name)}: {_figures(each, goal)}" for name, each in pairs]
    parts = error.by_output or (error,)
    if error.met:
        lines.append(f"The {goal} is proven everywhere in the box.")
    elif any(each.tolerance is not None and each.seen > each.tolerance for each in parts):
        lines.append(f"The {goal} is not met: a larger error was seen.")
    elif error.met is not None:
        lines.append(f"The {goal} is not proven, though no larger error was seen.")
    return "\n".join(lines)


def _figures(error: Error, goal: str) -> str:
    proven = "no bound proven"
    if error.proven is not None:
        limit = error.tolerance if error.met and error.tolerance else math.inf
        proven = f"proven at most {_rounded_up(error.proven, limit):g}"
    asked = ""
    if error.tolerance is not None:
        # A stored bound of 0 is checked with the smallest positive tolerance.
        tolerance = error.tolerance if error.tolerance > sys.float_info.min else 0.0
        asked = f", {goal} {tolerance:.6g}"
    return f"worst {'regret' if error.decision else 'error'} seen {error.seen:.4g}, {proven}{asked}"


def _rounded_up(bound: float, limit: float) -> Decimal | float:
    """The bound in four digits, or in as many more as keep it within `limit`."""
    for digits in range(4, 18):
        rounded = Context(digits, ROUND_CEILING).create_decimal_from_float(bound)
        if rounded <= limit:
            return rounded
    return bound


def figures(network: Network, model: Model) -> dict[str, object]:
    """The same for `--json`."""

    return {
        "parameters": model.parameters,
        "network_parameters": network.parameters,
        "form": model.kind,
        "fidelity": model.fidelity,
        "operations": model.operations,
        "network_operations": network.operations,
        "pieces": model.pieces if isinstance(model, Polynomial) else 1,
        "symbols": model.symbols if isinstance(model, Formula) else None,
        **error_figures(model.error),
        "by_output": list(map(error_figures, model.error.by_output if model.error else ())),
    }


def error_figures(error: Error | None) -> dict[str, object]:
    return {key: getattr(error, key, None) for key in ("seen", "proven", "tolerance", "met")}
