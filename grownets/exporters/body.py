"""The inside of an exported function: plain statements, or arrays and loops for a big network."""

from typing import NamedTuple

from grownets.exporters import layout
from grownets.exporters.dialect import Dialect
from grownets.exporters.precision import with_exact_branches
from grownets.exporters.sampling import column_threshold
from grownets.exporters.statements import Speller
from grownets.models.encoding import MISSING
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial


class Body(NamedTuple):
    tables: list[str]
    statements: list[str]


def body(model: Model, dialect: Dialect) -> Body:
    """Code that fills y from x."""
    outputs = [f"y[{index}]" for index in range(model.outputs)]
    network = layout.layered(model, layout.MAX_SPELT_LINKS)
    if network is not None:
        return _looped(network, dialect, outputs)
    program = with_exact_branches(model.program, dialect.precision)
    return Body([], Speller(dialect).statements(program, outputs))


def outside_tests(model: Model, dialect: Dialect) -> list[str]:
    """Conditions, any of which puts x outside the domain."""
    tests = []
    for index, column in enumerate(model.encoding.columns):
        cell, low, high = f"x[{index}]", -float("inf"), float("inf")
        if model.domain is not None:
            low, high = model.domain.box.low[index], model.domain.box.high[index]
        if column.levels is not None:
            known = column.levels_within(low, high)
            matches = [dialect.call("is_level", cell, dialect.number(at)) for at in known]
            matches += [dialect.call("is_missing", cell) for at in column.seen if at == MISSING]
            tests.append(f"({' + '.join(matches or [dialect.number(0)])} < {dialect.number(1)})")
        elif model.domain is not None:
            splits = _thresholds(model, index)
            edges = (dialect.number(dialect.precision.beside(at, splits)) for at in (low, high))
            kind = "not_within" if column.fill is None else "beyond"
            tests.append(dialect.call(kind, cell, *edges))
    return tests


def _thresholds(model: Model, column: int) -> list[float]:
    """The splits that an input could cross on leaving the box, and so reach an unproven piece."""
    if not isinstance(model, Polynomial) or model.input_clamp is not None:
        return []
    tests = (column_threshold(model.encoding, split) for split in model.body.splits())
    return [test[1] for test in tests if test is not None and test[0] == column]


def _looped(network: Network, dialect: Dialect, outputs: list[str]) -> Body:
    speller, features = Speller(dialect), network.features
    nodes = features + len(network.bias)
    lines = dialect.array("v", nodes)
    if layout.reads_plainly(network):
        lines += dialect.loop("i", 0, features, dialect.assign("v[i]", "x[i]"))
    else:
        lines += speller.statements(
            layout.features_program(network), [f"v[{node}]" for node in range(features)]
        )
    runs = layout.loops(network)
    for run in runs:
        lines += _loop(network, run, dialect, speller)
    first_score = nodes - network.outputs
    scores = {layout.NET - at: f"v[{first_score + at}]" for at in range(network.outputs)}
    lines += speller.statements(layout.link_program(network), outputs, scores)
    tables = dialect.table("bias", list(map(dialect.number, network.bias.tolist())))
    tables += dialect.table("weight", list(map(dialect.number, network.weight.tolist())))
    if any(run.senders is None for run in runs):
        tables += dialect.table("start", list(map(str, network.start)), is_index=True)
        tables += dialect.table("source", list(map(str, network.source)), is_index=True)
    return Body(tables, lines)


def _loop(network: Network, run: layout.Run, dialect: Dialect, speller: Speller) -> list[str]:
    def at(array: str, offset: int, index: str) -> str:
        return f"{array}[{offset} + {index}]" if offset else f"{array}[{index}]"

    first = run.units.start
    if run.senders is None:
        add = dialect.assign("net", "weight[k] * v[source[k]]", "+=")
        links = dialect.loop("k", at("start", first, "i"), at("start", first + 1, "i"), add)
    else:
        weight = at("weight", int(network.start[first]), f"{len(run.senders)} * i + k")
        add = dialect.assign("net", f"{weight} * {at('v', run.senders.start, 'k')}", "+=")
        links = dialect.loop("k", 0, len(run.senders), add)
    program = layout.activation_program(run.activation)
    end = speller.statements(program, [at("v", network.features + first, "i")], {layout.NET: "net"})
    begin = dialect.declare("net", at("bias", first, "i"))
    return dialect.loop("i", 0, len(run.units), begin + links + end)
