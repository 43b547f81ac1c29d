"""A problem as an experiment records it: what it is and how it is scored, without its rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from grownets._util.errors import InputError
from grownets.data.metrics import has_rare_class
from grownets.data.problem import TEST, Problem
from grownets.data.splits import check_folds, describe_split
from grownets.environments.game import Game
from grownets.experiments.design import Design
from grownets.experiments.keys import problem_key

Scoring = Literal["folds", "test rows", "task", "all rows", "episodes"]

# The default five folds then hold two rows each, the least on which R² is defined.
_MIN_ROWS_FOR_FOLDS = 10
_MEASURES = {"regression": "R²", "classification": "accuracy", "game": "mean reward"}


@dataclass(frozen=True, kw_only=True)
class ProblemInfo:
    name: str
    key: str
    task: str
    scoring: Scoring
    inputs: int
    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()
    has_rare_class: bool = False
    """Whether the held-out rows have one. Models are then ranked by AUC."""
    rows: int = 0
    test_rows: int = 0
    grouped: bool = False
    ordered: bool = False
    """Whether the folds are blocks in time, and so the same in every repeat."""
    split: str = ""
    """How rows are held out, in words."""
    notes: tuple[str, ...] = ()
    game_note: str = ""
    """What a game's score means."""

    @property
    def measure(self) -> str:
        return _MEASURES[self.task]

    def scoring_note(self, design: Design) -> str:
        over = f", {design.repeats} times over" if design.repeats > 1 else ""
        whole = " that keep each group whole" if self.grouped else ""
        repeats = f" There were {design.repeats} repeats." if design.repeats > 1 else ""
        trained_on = f"on all rows, which were also trained on{over}."
        note = {
            "folds": f"The score is {self.measure} on held-out rows, over {design.folds} folds"
            f"{whole}{over}.",
            "test rows": f"The score is {self.measure} on the {self.test_rows:,} test rows{over}.",
            "task": f"This is a task, so the score is {self.measure} {trained_on}",
            "all rows": f"The table is too small for folds, so the score is {self.measure} "
            + trained_on,
            "episodes": self.game_note + repeats,
        }[self.scoring]
        if self.split and self.scoring == "folds":
            return f"{note} The split is {self.split}."
        if self.split and self.scoring == "test rows":
            return f"{note} The validation split is {self.split}."
        return note

    @property
    def origin(self) -> str:
        """Where the saved models come from."""
        return {
            "folds": "refitted on all rows",
            "test rows": "fitted on all but the test rows",
        }.get(self.scoring, "from the first run")


def describe(problems: Iterable[Problem | Game], design: Design) -> list[ProblemInfo]:
    """A subject for each problem. A name that is taken gets a number."""
    subjects: dict[str, ProblemInfo] = {}
    for problem in problems:
        if not isinstance(problem, Problem | Game):
            raise InputError(f"expected a Problem or a Game, not a {type(problem).__name__}")
        name = str(problem.name)
        number = 1
        while name in subjects:
            number += 1
            name = f"{problem.name}-{number}"
        subjects[name] = _subject(problem, name, design)
    if not subjects:
        raise InputError("there is no problem to compare on")
    return list(subjects.values())


def _subject(problem: Problem | Game, name: str, design: Design) -> ProblemInfo:
    subject = partial(
        ProblemInfo,
        name=name,
        key=problem_key(problem),
        task=problem.task,
        inputs=len(problem.columns),
        targets=problem.target.names,
        classes=tuple(map(str, problem.target.classes or ())),
    )
    if isinstance(problem, Game):
        return subject(scoring="episodes", game_note=problem.scoring_note)
    test_rows = 0 if problem.parts is None else int((problem.parts == TEST).sum())
    scoring: Scoring = "test rows" if test_rows else _scoring(problem, design.folds)
    scored = problem.targets[problem.parts == TEST] if test_rows else problem.targets
    holds_out_classes = problem.task == "classification" and scoring in ("folds", "test rows")
    return subject(
        scoring=scoring,
        has_rare_class=holds_out_classes and has_rare_class(scored),
        rows=len(problem),
        test_rows=test_rows,
        grouped=problem.groups is not None,
        ordered=problem.time is not None,
        split=describe_split(problem),
        notes=problem.notes,
    )


def _scoring(problem: Problem, folds: int) -> Scoring:
    if problem.exhaustive:
        return "task"
    if len(problem) < min(2 * folds, _MIN_ROWS_FOR_FOLDS):
        return "all rows"
    check_folds(problem, folds)
    # One row has no R².
    if problem.task == "regression" and len(problem) < 2 * folds:
        raise InputError(f"{problem.name} has {len(problem)} rows, too few for {folds} folds")
    return "folds"
