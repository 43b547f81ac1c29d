"""What a formula saves, and how far it is from its network, for the terminal."""

from decimal import ROUND_CEILING, Context

from grownets.models import text
from grownets.models.error import Error
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial


def describe_cost(network: Network, formula: Model) -> str:
    sizes = {
        "parameters": (network.parameters, formula.parameters),
        "operations": (network.operations, formula.operations),
    }
    noun = "result" if isinstance(formula, Network) else "formula"
    lines = [f"{'':<8}{'parameters':>12}{'operations':>12}"]
    for side, label in enumerate(("network", noun)):
        lines.append(f"{label:<8}" + "".join(f"{pair[side]:>12,}" for pair in sizes.values()))
    if isinstance(formula, Polynomial) and formula.pieces > 1:
        lines[-1] += f"   in {formula.pieces} pieces"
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


def describe_error(formula: Model, error: Error, goal: str = "tolerance") -> str:
    """The figures, for each output if there are several, and then whether they suffice."""
    if formula.outputs == 1 or not error.by_output:
        lines = [_figures(error, goal)]
    else:
        pairs = zip(formula.target.output_names, error.by_output, strict=True)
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
        # Rounded up, so that the printed bound is one too; and not past a tolerance that it meets.
        most = error.tolerance if error.met and error.tolerance else float("inf")
        roundings = (
            Context(digits, ROUND_CEILING).create_decimal_from_float(error.proven)
            for digits in range(4, 18)
        )
        proven = (
            f"proven at most {next((each for each in roundings if each <= most), error.proven):g}"
        )
    asked = "" if error.tolerance is None else f", {goal} {error.tolerance:.6g}"
    return f"worst {'regret' if error.decision else 'error'} seen {error.seen:.4g}, {proven}{asked}"


def figures(network: Network, formula: Model) -> dict[str, object]:
    """The same for `--json`."""

    def of(error: Error | None) -> dict[str, object]:
        return {key: getattr(error, key, None) for key in ("seen", "proven", "tolerance", "met")}

    return {
        "parameters": formula.parameters,
        "network_parameters": network.parameters,
        "form": formula.kind,
        "fidelity": formula.fidelity,
        "operations": formula.operations,
        "network_operations": network.operations,
        "pieces": formula.pieces if isinstance(formula, Polynomial) else 1,
        "symbols": formula.symbols if isinstance(formula, Formula) else None,
        **of(formula.error),
        "by_output": list(map(of, formula.error.by_output if formula.error else ())),
    }
