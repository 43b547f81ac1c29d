"""The inside of an exported function: plain statements, or arrays and loops for a big network."""

import math
from typing import NamedTuple

from grownets.exporters import layout
from grownets.exporters.language import Language, plus
from grownets.exporters.precision import with_exact_branches
from grownets.exporters.sampling import column_threshold
from grownets.exporters.statements import StatementWriter
from grownets.models.encoding import MISSING
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial


class FunctionBody(NamedTuple):
    tables: list[str]
    statements: list[str]


def body(model: Model, language: Language) -> FunctionBody:
    """Code that fills y from x."""
    outputs = [f"y[{index}]" for index in range(model.outputs)]
    network = layout.layered(model, layout.MAX_UNROLLED_LINKS)
    if network is not None:
        weight_bytes = 4 if language.precision.is_single else 8
        return _looped(layout.padded(network, weight_bytes), language, outputs)
    program = with_exact_branches(model.program, language.precision)
    return FunctionBody([], StatementWriter(language).statements(program, outputs))


def outside_tests(model: Model, language: Language) -> list[str]:
    """Conditions, any of which puts x outside the domain."""
    tests = []
    for index, column in enumerate(model.encoding.columns):
        cell = f"x[{index}]"
        low, high = -math.inf, math.inf
        if model.domain is not None:
            low, high = model.domain.box.low[index], model.domain.box.high[index]
        if column.levels is not None:
            known = column.levels_within(low, high)
            matches = [language.call("is_level", cell, language.number(at)) for at in known]
            matches += [language.call("is_missing", cell) for at in column.seen if at == MISSING]
            tests.append(f"({' + '.join(matches or [language.number(0)])} < {language.number(1)})")
        elif model.domain is not None:
            splits = _thresholds(model, index)
            edges = (language.number(language.precision.beside(at, splits)) for at in (low, high))
            kind = "not_within" if column.fill is None else "beyond"
            tests.append(language.call(kind, cell, *edges))
    return tests


def _thresholds(model: Model, column: int) -> list[float]:
    """The splits that an input could cross on leaving the box, and so reach an unproven piece."""
    if not isinstance(model, Polynomial) or model.input_clamp is not None:
        return []
    tests = (column_threshold(model.encoding, split) for split in model.body.splits())
    return [test[1] for test in tests if test is not None and test[0] == column]


def _looped(network: Network, language: Language, outputs: list[str]) -> FunctionBody:
    writer = StatementWriter(language)
    features = network.features
    nodes = features + len(network.bias)
    lines = language.array("v", nodes)
    if layout.reads_plainly(network):
        lines += language.loop("i", 0, features, language.assign("v[i]", "x[i]"))
    else:
        lines += writer.statements(
            layout.features_program(network), [f"v[{node}]" for node in range(features)]
        )
    # Only the runs that are not matrices list their links.
    start = [0]
    source = []
    for run in layout.loops(network):
        lines += _loop(network, run, language, writer, len(start) - 1, start[-1])
        if run.senders is None:
            ends = network.start[run.units.start : run.units.stop + 1]
            start += (ends[1:] - ends[0] + start[-1]).tolist()
            source += network.source[ends[0] : ends[-1]].tolist()
    first_score = nodes - network.outputs
    scores = {layout.NET - at: f"v[{first_score + at}]" for at in range(network.outputs)}
    lines += writer.statements(layout.link_program(network), outputs, scores)
    tables = language.table("bias", list(map(language.number, network.bias.tolist())))
    tables += language.table("weight", list(map(language.number, network.weight.tolist())))
    if len(start) > 1:
        tables += language.table("start", list(map(str, start)), is_index=True)
        tables += language.table("source", list(map(str, source or [0])), is_index=True)
    return FunctionBody(tables, lines)


def _loop(
    network: Network,
    run: layout.UnitRun,
    language: Language,
    writer: StatementWriter,
    listed_units: int,
    listed_links: int,
) -> list[str]:
    """The last two arguments count what earlier runs have put in `start` and `source`."""

    def at(array: str, offset: int, index: str) -> str:
        return f"{array}[{plus(offset, index)}]"

    first = run.units.start
    if run.senders is None:
        weight = at("weight", int(network.start[first]) - listed_links, "k")
        add = language.assign("net", f"{weight} * v[source[k]]", "+=")
        ends = at("start", listed_units, "i"), at("start", listed_units + 1, "i")
        links = language.loop("k", *ends, add)
    else:
        weight = at("weight", int(network.start[first]), f"{len(run.senders)} * i + k")
        add = language.assign("net", f"{weight} * {at('v', run.senders.start, 'k')}", "+=")
        links = language.loop("k", 0, len(run.senders), add)
    program = layout.activation_program(run.activation)
    end = writer.statements(program, [at("v", network.features + first, "i")], {layout.NET: "net"})
    begin = language.declare("net", at("bias", first, "i"))
    return language.loop("i", 0, len(run.units), begin + links + end)
