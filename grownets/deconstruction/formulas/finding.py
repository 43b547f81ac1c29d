"""`find_formula`: from a table to the formulas that trade size against error."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats
from grownets._util.errors import InputError, check_count, check_number, keyword
from grownets._util.interrupts import Deadline, out_of_time, time_limit
from grownets._util.threads import serial_blas
from grownets.data.metrics import auc, has_rare_class, score
from grownets.data.problem import Problem, with_rows
from grownets.data.splits import validation_rows
from grownets.data.weights import mean
from grownets.deconstruction.formulas.grammar import Grammar
from grownets.deconstruction.formulas.search import search_formulas
from grownets.deconstruction.formulas.uncertainty import with_uncertainty
from grownets.environments.game import Game
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.formula import Formula
from grownets.models.link import Link
from grownets.models.model_text import one_line
from grownets.optim.dataset import Dataset
from grownets.trainers.teacher.teaching import train_teacher

# Here the formula is the whole job, so it gets more work than where it is one step of several.
_EFFORT = 1.55
# Past the time limit, this is enough to score a whole front, unless the table is very wide.
_SCORING_SECONDS = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class FoundFormulas:
    """What `find_formula` returns.

    Attributes
    ----------
    formula : Formula
        The chosen formula.
    front : tuple of Formula
        The formulas that no smaller one fits as well, smallest first.
    table : DataFrame
        A row for each formula of the front: symbols, parameters, score and formula. The score is
        R² or accuracy on the held-out rows, and NaN if the table was too small to spare any.
        Several targets also have a column each, such as "score y1". A rare class, which
        accuracy hardly shows, adds the column "AUC".
    relative : tuple of bool
        For each target, whether errors were measured as fractions of it.
    held_out : Problem
        The rows that were scored. The search saw only how far their columns range. The constants
        were then fitted again with them.
    held_out_outputs : ndarray
        The chosen formula's outputs on those rows, before that last fit.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(1, 5, (100, 2))
    >>> found = gn.find_formula(gn.Problem(x, 4 * x[:, 0] * x[:, 1]))
    >>> list(found.table.columns)
    ['symbols', 'parameters', 'score', 'formula']
    """

    formula: Formula
    front: tuple[Formula, ...]
    table: Any
    relative: tuple[bool, ...]
    held_out: Problem
    held_out_outputs: Floats

    @property
    def chosen(self) -> int:
        """The position of `formula` in `front`, and its row in `table`."""
        return self.front.index(self.formula)

    def __str__(self) -> str:
        scores = self.table.columns.drop(["symbols", "parameters", "formula"])
        lines = [
            "  ".join(["  symbols", "parameters", *(f"{name:>7}" for name in scores), "formula"])
        ]
        for at, row in self.table.iterrows():
            cells = [f"{'*' if at == self.chosen else ' '}{row.symbols:8}", f"{row.parameters:10}"]
            cells += [f"{row[name]:{max(len(name), 7)}.4f}" for name in scores]
            lines.append("  ".join([*cells, row.formula]))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<FoundFormulas: {len(self.front)} on the front, {one_line(self.formula)}>"

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def find_formula(
    problem: Problem | Game,
    symbols: int | None = None,
    seed: int = 0,
    *,
    parameters: int | None = None,
    functions: Collection[str] | None = None,
    relative: bool | None = None,
    teacher: bool = True,
    seconds: float = 300.0,
    progress: Callable[[float], None] | None = None,
) -> FoundFormulas:
    """Find the formulas that fit a table best for their size, and choose one.

    Each formula is grown as cascade correlation grows a network, and pruned by Optimal Brain
    Surgeon.

    Parameters
    ----------
    problem : Problem
        The rows, with any weights. Test rows are not used.
    symbols : int, optional
        The most numbers, column mentions, function calls and powers that a formula may have. By
        default the size is chosen from the data.
    seed : int, default 0
        It fixes the result, unless time runs out.
    parameters : int, optional
        The most fitted constants.
    functions : collection of str, optional
        Those to allow, of "power" (with a real exponent), "exp", "log", "hinge", "tanh", "gauss",
        "sin" and "cos". By default all are. Sums, products, ratios and whole powers always are.
    relative : bool, optional
        Whether to measure errors as fractions of a positive target. By default the likelier of
        the two kinds of noise is taken.
    teacher : bool, default True
        Whether an ensemble may be trained on the rows, to label further points near them.
    seconds : float, default 300
        The time limit. At the limit, or at Ctrl-C, the formulas so far are returned.
    progress : callable, optional
        It is given the fraction of the work that is done.

    Returns
    -------
    FoundFormulas
        `formula` is the chosen one, `front` has one for each size, and `table` has their scores.

    References
    ----------
    Fahlman and Lebiere (1990), The cascade-correlation learning architecture.

    Hassibi and Stork (1993), Second order derivatives for network pruning: Optimal Brain Surgeon.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(1, 5, (100, 2))
    >>> found = gn.find_formula(gn.Problem(x, 4 * x[:, 0] * x[:, 1]))
    >>> found.formula.to_sympy(limits=False)
    4*x1*x2
    """
    if not isinstance(problem, Problem | Game):
        raise InputError(f"find_formula takes a Problem, not a {type(problem).__name__}")
    rows = with_rows(problem).without_test_rows()
    check_search(symbols, parameters, functions)
    check_count("seed", seed, 0)
    check_number("seconds", seconds)
    _check_relative(rows, relative)
    classifies = rows.target.classes is not None
    is_held = validation_rows(rows, seed)
    training = rows.subset(~is_held)
    held_out = rows.subset(is_held)
    encoding = _encoding(rows, training)
    with time_limit(seconds), serial_blas():
        domain = Domain.of_rows(encoding, rows.x, None if classifies else rows.targets)
        blank = Formula(
            encoding=encoding,
            target=rows.target,
            domain=domain,
            link=(Link.for_classes if classifies else Link.plain)(rows.targets.shape[1]),
            body=((),) * rows.targets.shape[1],
        )
        front = search_formulas(
            training.x,
            training.targets,
            encoding,
            domain.box,
            weights=training.weights,
            classify=classifies,
            exact=rows.exhaustive,
            noise=[0.0] * rows.targets.shape[1],
            symbols=symbols,
            parameters=parameters,
            functions=functions,
            relative=relative,
            teacher=_lazy_teacher(training, seed) if teacher else None,
            effort=_EFFORT,
            seed=seed,
            progress=progress,
        )
        searched = front.candidates
        if len(held_out):
            front = front.refit(rows.x, rows.targets, rows.weights)
            searched = [searched[each.origin] for each in front.candidates]
        formulas = {}
        outputs = {}
        scoring = Deadline(math.inf).within(_SCORING_SECONDS)
        # The chosen one comes first, in case time runs out.
        for at in sorted(range(len(searched)), key=lambda at: at != front.chosen):
            outputs[at] = replace(blank, body=searched[at].expressions)(held_out.x)
            formula = blank.with_body(front.candidates[at].expressions)
            formulas[at] = _finished(formula, rows, front.relative, held_out, outputs[at])
            if out_of_time() and scoring.passed:
                break
    places = sorted(formulas)
    finished = tuple(formulas[at] for at in places)
    return FoundFormulas(
        formula=formulas[front.chosen],
        front=finished,
        table=_table(finished, held_out, [outputs[at] for at in places]),
        relative=tuple(map(bool, front.relative)),
        held_out=held_out,
        held_out_outputs=outputs[front.chosen],
    )


def _encoding(rows: Problem, training: Problem) -> Encoding:
    """It knows every level, but what it fills in owes nothing to the held-out rows."""
    columns = list(Encoding.learn(rows.columns, rows.x).columns)
    # A column with no value in the training rows enters no formula.
    is_filled = np.isnan(rows.x).any(axis=0) & ~np.isnan(training.x).all(axis=0)
    for at in np.flatnonzero(is_filled).tolist():
        (learnt,) = Encoding.learn([rows.columns[at]], training.x[:, [at]]).columns
        columns[at] = replace(columns[at], fill=learnt.fill)
    return Encoding(tuple(columns)).raw


def _lazy_teacher(problem: Problem, seed: int) -> Callable[[Floats], Floats]:
    """It is trained at its first call, so a search that needs none does not pay for one."""
    trained = cache(lambda: train_teacher(problem, seed))
    return lambda x: trained()(x)


def _finished(
    formula: Formula, rows: Problem, relative: Sequence[bool], held_out: Problem, outputs: Floats
) -> Formula:
    """With its noise and its uncertainty. `outputs` are for the held-out rows, before the refit."""
    data = Dataset(rows.x, rows.targets, rows.weights)
    if not len(held_out):
        return with_uncertainty(formula, data, relative)
    noise = mean((held_out.targets - outputs) ** 2, held_out.weights)
    is_dependent = rows.groups is not None or rows.time is not None
    pairs = np.array([held_out.targets, outputs]) if is_dependent else None
    return with_uncertainty(replace(formula, noise=tuple(noise.tolist())), data, relative, pairs)


def _table(formulas: Sequence[Formula], held_out: Problem, outputs: Sequence[Floats]) -> Any:
    def scores(columns: slice) -> list[float]:
        if not len(held_out):
            return [math.nan] * len(formulas)
        targets = held_out.targets[:, columns]
        classifies = held_out.target.classes is not None
        return [score(targets, each[:, columns], classifies, held_out.weights) for each in outputs]

    table = {
        "symbols": [formula.symbols for formula in formulas],
        "parameters": [formula.parameters for formula in formulas],
        "score": scores(slice(None)),
        "formula": list(map(one_line, formulas)),
    }
    names = held_out.target.names
    if len(names) > 1:
        table |= {f"score {name}": scores(slice(at, at + 1)) for at, name in enumerate(names)}
    if held_out.target.classes is not None and len(held_out) and has_rare_class(held_out.targets):
        table["AUC"] = [auc(held_out.targets, each, held_out.weights) for each in outputs]
    return pd.DataFrame(table)


def check_search(
    symbols: int | None, parameters: int | None, functions: Collection[str] | None
) -> None:
    for name, value in (("symbols", symbols), ("parameters", parameters)):
        if value is not None:
            check_count(name, value)
    if isinstance(functions, str):
        raise InputError(f"functions must be a list of names, such as [{functions!r}]")
    Grammar.of(functions)


def _check_relative(problem: Problem, relative: bool | None) -> None:
    if relative not in (None, True, False):
        raise InputError(f"relative must be True, False or None, not {relative!r}")
    if relative and (problem.target.classes is not None or problem.targets.min() <= 0):
        raise InputError(f"{keyword('relative', True)} needs a target whose values are all above 0")
