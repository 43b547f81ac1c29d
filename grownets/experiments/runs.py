"""Carrying out one run."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from grownets._util.arrays import Floats
from grownets.data import metrics as scores
from grownets.data.problem import TEST, Problem
from grownets.data.splits import assign_folds, validation_rows
from grownets.deconstruction.dispatch import deconstruct
from grownets.deconstruction.flattening import flatten
from grownets.deconstruction.taylor.choosing import best_series
from grownets.environments.game import Game
from grownets.experiments import measures
from grownets.experiments.baselines import FITS, Boosting, boosting
from grownets.experiments.formulas import formula_front, shared_search
from grownets.experiments.outcomes import Outcome, curve_of
from grownets.experiments.plan import Run
from grownets.experiments.playing import play
from grownets.models.formula import Formula
from grownets.models.model import Model
from grownets.models.network import Network
from grownets.models.polynomial import Polynomial
from grownets.trainers.training import Result, train

T = TypeVar("T")

# A front has dozens of formulas, so each stores fewer of its predictions for the plot.
_POINTS_FOR_A_FORMULA = 250


def carry_out(problem: Problem | Game, run: Run) -> list[Outcome]:
    """An outcome for each of the run's forms. What goes wrong is recorded there."""
    try:
        if isinstance(problem, Game):
            return play(problem, run)
        return _Execution(problem, run).outcomes()
    except (Exception, SystemExit) as error:
        return [Outcome.of_error(form, error) for form in run.forms]


def _split(problem: Problem, run: Run) -> tuple[Problem, Problem]:
    """The rows to train on, and the rows to score on."""
    if run.fold is not None:
        rng = np.random.default_rng([run.design.seed, run.repeat])
        held_out = assign_folds(problem, run.design.folds, rng) == run.fold
    elif run.subject.scoring == "test rows":
        held_out = np.asarray(problem.parts == TEST)
    else:
        return problem, problem
    return problem.subset(~held_out), problem.subset(held_out)


def _timed(make: Callable[[], T]) -> tuple[T, float]:
    began = time.perf_counter()
    return make(), time.perf_counter() - began


class _Execution:
    def __init__(self, problem: Problem, run: Run) -> None:
        self._run = run
        self._budget = run.design.parameters
        self._training, self._held_out = _split(problem, run)
        # The same rows that `train` keeps back with this seed.
        self._validates = validation_rows(self._training, run.seed)
        self._flat: dict[tuple[Network, bool], Network] = {}
        # Where the rows are memorised, getting each one right is the whole aim.
        generalises = run.subject.scoring in ("folds", "test rows")
        self._judges_probabilities = problem.task == "classification" and generalises
        self._is_task = run.subject.scoring == "task"
        self._uneven = problem.task == "classification" and scores.is_uneven(problem.targets)

    @cached_property
    def _validation(self) -> Problem:
        return self._training.subset(self._validates) if self._validates.any() else self._training

    @cached_property
    def _learnt(self) -> Problem:
        return self._training.subset(~self._validates)

    def outcomes(self) -> list[Outcome]:
        return [self._yardstick()] if self._run.method.is_yardstick else self._forms()

    def _yardstick(self) -> Outcome:
        fit, seed, rows = FITS[self._run.method.name], self._run.seed, self._training
        if fit is boosting and not self._run.scored:
            return Outcome(form="yardstick")  # Trees cannot be saved, so a refit would be wasted.
        model, seconds = _timed(lambda: fit(rows, seed, self._budget))

        def twin() -> Model | Boosting:
            return fit(self._learnt, seed, self._budget) if self._validates.any() else model

        return self._outcome("yardstick", model, twin, None, seconds=seconds)

    def _forms(self) -> list[Outcome]:
        run = self._run
        if "formula" in run.forms and run.fold is not None:
            # The refit trains first, so on a first run two workers compile different kernels.
            with suppress(Exception):  # The form meets it again, and fails alone.
                shared_search(run, self._training, self._validates)
        result, seconds = _timed(
            lambda: train(
                self._training,
                run.method.trainer,
                seed=run.seed,
                parameters=self._budget,
                keep_on_interrupt=False,
            )
        )
        outcomes: list[Outcome] = []
        for form in run.forms:
            found: dict[str, Any] = {"evaluations": result.evaluations} if self._is_task else {}
            if run.detailed and not outcomes:
                found |= curve_of(result, with_evaluations=self._is_task)
            try:
                if form == "formula":
                    outcome = self._formulas(result, **found)
                else:
                    outcome = self._converted(result, form, seconds, **found)
            except Exception as error:
                outcome = Outcome.of_error(form, error)
            outcomes.append(outcome)
        return outcomes

    def _converted(self, result: Result, form: str, training: float, **found: Any) -> Outcome:
        """`training` is the seconds that the network took."""
        network, validated = result.network, result.validated
        model, seconds = _timed(partial(self._convert, network, form, self._training))
        # A copy is closest to its network near the rows that it is fitted on, and is clamped to
        # their targets. So the validation rows are kept from the twin's conversion too.
        twin = None
        if self._validates.any():
            twin = partial(self._convert, validated, form, self._learnt)
        if form == "network":
            return self._outcome(form, model, twin, None, seconds=training + seconds, **found)
        return self._outcome(form, model, twin, network, seconds=seconds, **found)

    def _formulas(self, result: Result, **found: Any) -> Outcome:
        """The chosen formula, with the whole front, since any size may be recommended."""
        run = self._run
        validates = self._validates & run.scored
        front = formula_front(run, self._training, validates, result.network, result.validated)
        source = result.network(self._held_out.x)
        members = []
        for formula, validated in zip(front.formulas, front.validated, strict=True):
            with suppress(OverflowError):
                members.append(self._member(formula, validated, source))
        chosen = front.formulas[front.chosen]
        found |= {"seconds": front.seconds, "symbols": chosen.symbols, "front": members}
        found["training_score"] = self._choosing_score(chosen, self._training)
        return self._outcome(
            "formula", chosen, lambda: front.validated[front.chosen], result.network, **found
        )

    def _member(self, formula: Formula, validated: Formula, source: Floats) -> Outcome:
        run = self._run
        found: dict[str, Any] = {"symbols": formula.symbols, "parameters": formula.parameters}
        if run.keeps_models:
            found |= {"model": formula.to_json(), "operations": formula.operations}
            found["training_score"] = self._choosing_score(formula, self._training)
        if run.scored:
            outputs = formula(self._held_out.x)
            found |= self._scored(outputs, source) | self._validated(formula, validated)
            if run.detailed:
                found |= measures.predictions(self._held_out, outputs, run, _POINTS_FOR_A_FORMULA)
        return Outcome(form="formula", **found)

    def _convert(self, network: Network, form: str, rows: Problem) -> Model:
        seed = self._run.seed
        if form == "network":
            return network
        if form == "polynomial":
            return deconstruct(
                network, form="polynomial", domain=rows, parameters=self._budget, seed=seed
            )
        key = network, rows is self._training
        if key not in self._flat:
            self._flat[key] = flatten(network, domain=rows, seed=seed)
        flat = self._flat[key]
        if form == "flat":
            return flat
        return best_series(flat, rows.x, self._validation_score, self._run.design.average)

    def _outcome(
        self,
        form: str,
        model: Model | Boosting,
        twin: Callable[[], Model | Boosting] | None,
        source: Network | None,
        **found: Any,
    ) -> Outcome:
        """If the model has learnt from the validation rows, `twin` makes one that has not."""
        run = self._run
        held_out = self._held_out
        if run.keeps_model(form) and isinstance(model, Model):
            found["model"] = model.to_json()
        if not run.scored and form in run.design.candidate_forms:
            found |= self._evidence(model)
        if run.scored:
            outputs = model(held_out.x)
            found |= self._scored(outputs, None if source is None else source(held_out.x))
            if form in run.design.candidate_forms and isinstance(model, Model):
                found |= self._validated(model, twin() if twin else model)
                found |= measures.predictions(held_out, outputs, run) if run.detailed else {}
        return Outcome(form=form, parameters=model.parameters, operations=model.operations, **found)

    def _scored(self, outputs: Floats, source: Floats | None) -> dict[str, Any]:
        """The measures of a model's outputs on the held-out rows."""
        subject = self._run.subject
        held_out = self._held_out
        found: dict[str, Any] = measures.measure(held_out, outputs, source)
        if self._uneven or subject.has_rare_class:
            found |= measures.uneven_class_measures(held_out, outputs)
        if subject.scoring == "test rows":
            blocks = measures.block_aucs if subject.has_rare_class else measures.block_scores
            found["blocks"] = blocks(held_out, outputs)
        if self._is_task and subject.classes:
            found["solved"] = bool(np.abs(outputs - held_out.targets).max() < scores.SOLVED_WITHIN)
        return found

    def _validated(self, model: Model, twin: Model | Boosting) -> dict[str, Any]:
        """What the recommendation rests on. `twin` has not learnt from the validation rows."""
        found = self._validation_measures(twin)
        found["training_score"] = self._choosing_score(model, self._training)
        return found | self._evidence(model)

    def _evidence(self, model: Model | Boosting) -> dict[str, float]:
        if self._judges_probabilities and isinstance(model, Network | Polynomial | Formula):
            return {"evidence": measures.evidence(self._training, model)}
        return {}

    def _validation_measures(self, model: Model | Boosting) -> dict[str, float | None]:
        rows, noise = self._validation, None
        if self._run.subject.scoring == "test rows" and self._validates.any():
            if self._judges_probabilities:
                blocks = measures.block_means(rows, self._skills(model, rows))
            else:
                blocks = measures.block_scores(rows, model(rows.x))
            noise = measures.standard_error(blocks)
        return {"validation_score": self._validation_score(model), "validation_noise": noise}

    def _validation_score(self, model: Model | Boosting) -> float:
        return self._choosing_score(model, self._validation)

    def _choosing_score(self, model: Model | Boosting, rows: Problem) -> float:
        """The measure by which models are chosen."""
        if self._judges_probabilities:
            return float(self._skills(model, rows).mean())
        return scores.score(
            rows.targets, model(rows.x), rows.task == "classification", rows.weights
        )

    def _skills(self, model: Model | Boosting, rows: Problem) -> Floats:
        learnt = self._learnt
        return scores.brier_skills(
            rows.targets, model(rows.x), learnt.targets, rows.weights, learnt.weights
        )
