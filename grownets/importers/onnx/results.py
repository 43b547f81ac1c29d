"""From the values that a graph returns to a network's outputs, or to a classifier's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from grownets._util.errors import InputError
from grownets.importers.algebra import rewrites
from grownets.importers.algebra.circuit import Circuit, Signal
from grownets.importers.onnx.tensors import (
    OTHER_ROW,
    BestLabel,
    Inequality,
    MixesRows,
    OnLabel,
    Tensor,
    is_symbolic,
)
from grownets.models.activations.catalogue import LOGISTIC
from grownets.models.network import Network
from grownets.models.target import Target

_TIE_BREAK = 1e-10
"""Far below float32's resolution, yet not rounded away beside a score of up to 1e5."""


class Batch(NamedTuple):
    """The first axis of the inputs, as it is in one run of a graph."""

    rows: int
    row: int = 0
    """The one that is traced."""
    is_fixed: bool = True
    is_measured: bool = False
    """Whether the graph asks for shapes, and so can make a constant for each row."""


def finish(circuit: Circuit, names: Sequence[str], results: list[Any], batch: Batch) -> Network:
    """The network whose outputs are the named results."""
    labelled = _several_labels(circuit, results, batch)
    if labelled:
        return circuit.network(labelled)
    for name, result in zip(names, results, strict=True):
        if isinstance(result, BestLabel):
            return _classifier(circuit, name, results, batch)
    parts = [_traced_row(circuit, result, batch) for result in results]
    if len(parts) > 1:
        parts = [_softmax_as_units(circuit, part) for part in parts]
    network = circuit.network([signal for part in parts for signal in part])
    return replace(network, target=Target(_column_names(names, parts)))


def check_none_left_out(names: Sequence[str], results: list[Any]) -> None:
    """Refuse results that a classifier would leave out: all but its label and its scores."""
    choices = [result for result in results if isinstance(result, BestLabel)]
    for name, result in zip(names, results, strict=True):
        if choices and not isinstance(result, BestLabel):
            is_varying = isinstance(result, np.ndarray) and is_symbolic(result)
            if not is_varying or result.size != choices[0].scores.size:
                raise InputError(f"a classifier cannot give {name!r} beside its label")


def _column_names(names: Sequence[str], parts: Sequence[list[Signal]]) -> tuple[str, ...]:
    """An output keeps its name, with a number after it for each of several values."""
    columns: dict[str, None] = {}
    for name, part in zip(names, parts, strict=True):
        stem = f"{name}_" if name[-1:].isdigit() else name
        for index in range(len(part)):
            column = name if len(part) == 1 else f"{stem}{index + 1}"
            while column in columns:
                column += f"_{len(columns) + 1}"
            columns[column] = None
    return tuple(columns)


def _traced_row(circuit: Circuit, tensor: Tensor | OnLabel, batch: Batch) -> list[Signal]:
    if isinstance(tensor, OnLabel):
        raise tensor
    if not isinstance(tensor, np.ndarray):
        raise InputError("an output that is a sequence or a comparison is not supported")
    circuit.spend(tensor.size // batch.rows, 0)
    if not is_symbolic(tensor):
        return [Signal(value) for value in _constant_row(tensor, batch).flat]
    if batch.rows == 1:
        return list(tensor.flat)
    # A batch of any size is known for one, so the graph may move it to another axis.
    for axis in range(min(tensor.ndim, 1) if batch.is_fixed else tensor.ndim):
        if tensor.shape[axis] % batch.rows == 0:
            rows = np.moveaxis(tensor, axis, 0).reshape(batch.rows, -1)
            others = np.delete(rows, batch.row, axis=0)
            # Constants that were joined to every row are known in the other rows too.
            known = zip(*np.nonzero(others != OTHER_ROW), strict=True)
            row: list[Signal] = rows[batch.row].tolist()
            if OTHER_ROW not in row and all(_same_constant(others[at], row[at[1]]) for at in known):
                return row
    raise MixesRows


def _same_constant(a: Signal, b: Signal) -> bool:
    return not a.links and not b.links and a.constant == b.constant


def _constant_row(tensor: Tensor, batch: Batch) -> Tensor:
    has_rows = tensor.shape[:1] == (batch.rows,) and (tensor == tensor[0]).all()
    if has_rows and (batch.is_fixed or batch.is_measured):
        return tensor[:1]
    if batch.is_fixed and batch.rows > 1:
        raise MixesRows
    return tensor


def _several_labels(circuit: Circuit, results: list[Any], batch: Batch) -> list[Signal] | None:
    """The probabilities, if the results are those and whether each of them is above a half."""
    match results:
        case [Inequality(excess), BestLabel(scores) | (np.ndarray() as scores)]:
            tests = _traced_row(circuit, excess, batch)
            # skl2onnx puts the probabilities of the labels' absence first.
            present = _traced_row(circuit, scores, batch)[-len(tests) :]
            halves = [
                rewrites.difference(circuit, p, t) for p, t in zip(present, tests, strict=False)
            ]
            if len(halves) == len(tests) and all(_same_constant(h, Signal(0.5)) for h in halves):
                return present
    return None


def _softmax_as_units(circuit: Circuit, row: list[Signal]) -> list[Signal]:
    """A softmax as units, because the link can be one only over all outputs."""
    scores = circuit.softmax_scores(row)
    if scores is None:
        return row
    return [circuit.unit(rewrites.EXP, each) for each in rewrites.log_softmax(circuit, scores)]


def _classifier(circuit: Circuit, name: str, results: list[Any], batch: Batch) -> Network:
    """The probabilities, in the order of the sorted labels. Raw scores get a softmax."""
    choices = [result for result in results if isinstance(result, BestLabel)]
    labels = list(choices[0].labels)
    rows = batch.rows
    views = [_traced_row(circuit, choice.scores, batch) for choice in choices]
    if len(set(labels)) < len(labels):
        raise InputError("several of its scores share a label: name the scores in outputs")
    if len(labels) != len(views[0]):
        raise InputError(
            f"it has {len(labels)} labels for {len(views[0])} scores: name the scores in outputs"
        )
    numbers = [each for each in results if isinstance(each, np.ndarray) and is_symbolic(each)]
    views += [_traced_row(circuit, v, batch) for v in numbers if v.size == rows * len(labels)]
    columns = [_traced_row(circuit, v, batch)[0] for v in numbers if v.size == rows]
    if len(columns) == len(labels):  # An output for each class.
        views.append(columns)
    if not all(_rank_alike(circuit, view, views[0]) for view in views[1:]):
        raise InputError(
            "a label beside other labels, or beside scores that are not the label's own or their "
            "Softmax, is not supported: name one of them in outputs"
        )
    known = (rewrites.logits(circuit, view) for view in views)
    scores = next(filter(None, known), None) or _scores(circuit, views[0])
    scores = _in_order_of_labels(circuit, _without_common_part(scores), choices[0])
    if len(scores) == 2:
        outputs = [circuit.unit(LOGISTIC, rewrites.difference(circuit, scores[1], scores[0]))]
    else:
        outputs = circuit.softmax(scores)
    return replace(circuit.network(outputs), target=Target((name,), tuple(sorted(labels))))


def _without_common_part(scores: list[Signal]) -> list[Signal]:
    """The scores, less what is added to all of them, such as the normaliser of a LogSoftmax."""
    common = set(scores[0].links.items()).intersection(*(each.links.items() for each in scores))
    return [
        Signal(each.constant, dict(link for link in each.links.items() if link not in common))
        for each in map(rewrites.finite_score, scores)
    ]


def _in_order_of_labels(circuit: Circuit, scores: list[Signal], choice: BestLabel) -> list[Signal]:
    """A model gives a tie to its first class, so scores are nudged where the file does not."""
    order = sorted(range(len(scores)), key=choice.labels.__getitem__)
    ranks = [len(order) - 1 - at for at in order] if choice.last_wins else order
    nudge = 0.0 if ranks == sorted(ranks) else -_TIE_BREAK
    return [
        circuit.scaled(scores[at], 1.0, nudge * rank) for at, rank in zip(order, ranks, strict=True)
    ]


def _scores(circuit: Circuit, row: list[Signal]) -> list[Signal]:
    """The logs of a row that averages probabilities, and any other row as it is."""
    total = circuit.sum(0.0, [(1.0, signal) for signal in row])
    if not total.links and math.isclose(total.constant, 1, rel_tol=circuit.precision):
        gates = [circuit.gates.get(node) for signal in row for node in signal.links]
        if all(gate and gate.activation == LOGISTIC for gate in gates):
            return [circuit.unit(rewrites.LOG, signal) for signal in row]
    return row


def _rank_alike(circuit: Circuit, first: list[Signal], second: list[Signal]) -> bool:
    """Whether the differences between one row's scores are a positive multiple of the other's."""
    a, b = (rewrites.logits(circuit, row) or row for row in (first, second))
    if first == second or a == b or len(a) != len(b):
        return len(a) == len(b)
    factors = [
        rewrites.ratio(rewrites.difference(circuit, p, a[0]), rewrites.difference(circuit, q, b[0]))
        or 0.0
        for p, q in zip(a[1:], b[1:], strict=True)
    ]
    return all(factor > 0 and math.isclose(factor, factors[0]) for factor in factors)
