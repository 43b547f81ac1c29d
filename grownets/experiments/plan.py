"""The runs that an experiment needs. They are listed on demand, and hold no rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

import numpy as np

from grownets._util.errors import InputError
from grownets.experiments.design import MAX_RUNS, Design
from grownets.experiments.keys import digest
from grownets.experiments.methods import Method
from grownets.experiments.subjects import ProblemInfo

_GAME_FORMS = ("network", "polynomial")
# Among so many runs, one nearly always has about the median size of all.
_SPARE_MODELS = 9


@dataclass(frozen=True, eq=False)
class Run:
    """One method trained once, and turned into each form."""

    code: str
    design: Design
    subject: ProblemInfo
    method: Method
    repeat: int
    fold: int | None
    """The fold to hold out. With None, a problem that has folds is refitted on all rows."""

    @property
    def scored(self) -> bool:
        return self.fold is not None or self.subject.scoring != "folds"

    @property
    def index(self) -> int:
        """Its place among the method's scored runs."""
        return self.repeat if self.fold is None else self.repeat * self.design.folds + self.fold

    @property
    def keeps_models(self) -> bool:
        return self.repeat == 0 and self.fold is None

    def keeps_model(self, form: str) -> bool:
        """Whether it stores this form's model: to be saved, or to stand in for that one."""
        is_spare = self.index < _SPARE_MODELS and form in self.design.candidate_forms
        return self.keeps_models or (is_spare and form != "formula")

    @property
    def detailed(self) -> bool:
        """Whether it keeps what the figures need."""
        return self.repeat == 0 and self.scored

    @cached_property
    def seed(self) -> int:
        """The same for every method. Kept models have the experiment's seed, as with `train`."""
        if self.keeps_models:
            return self.design.seed
        entropy = [self.design.seed, self.repeat, (self.fold or 0) + 1]
        return int(np.random.default_rng(entropy).integers(2**31))

    @property
    def forms(self) -> tuple[str, ...]:
        if self.method.is_yardstick:
            return ("yardstick",)
        if self.subject.task == "game":
            return tuple(form for form in self.design.forms if form in _GAME_FORMS) or ("network",)
        return self.design.forms

    @property
    def _split(self) -> tuple[object, ...]:
        fold = None if self.fold is None else (self.fold, self.design.folds)
        return self.subject.scoring, self.design.seed, self.repeat, fold

    @property
    def split_key(self) -> str:
        """The same for all methods that get the same rows, seed and budget."""
        return digest(self.subject.key, self._split, self.design.parameters)

    @cached_property
    def key(self) -> str:
        """Its name in the store. The count of repeats is no part of it, so they can be added."""
        method: tuple[object, ...] = (self.method.key, self.forms, self.design.parameters)
        if self.design.average and "taylor" in self.forms:
            method += ("averaged",)
        return digest(self.code, self.subject.key, method, self._split)


@dataclass(frozen=True, kw_only=True)
class Plan:
    source: str
    """The digest of grownets' own code."""
    versions: dict[str, str]
    design: Design
    subjects: tuple[ProblemInfo, ...]
    methods: tuple[Method, ...]

    def __post_init__(self) -> None:
        for subject in self.subjects:
            if not self._methods_for(subject):
                raise InputError(f"{subject.name} is a game, and none of the methods can play")
        if len(self) > MAX_RUNS:
            raise InputError(f"that makes {len(self):,} runs, and the limit is {MAX_RUNS:,}")

    def __len__(self) -> int:
        return sum(
            len(self._methods_for(each)) * (self.scored_runs(each) + (each.scoring == "folds"))
            for each in self.subjects
        )

    def __iter__(self) -> Iterator[Run]:
        """By problem and then by split, so a worker keeps one table and one search at a time."""
        code, design = digest(self.source, self.versions), self.design
        for subject in self.subjects:
            has_folds = subject.scoring == "folds"
            splits = product(range(design.repeats), range(design.folds) if has_folds else [None])
            for repeat, fold in chain([(0, None)] if has_folds else [], splits):
                for method in self._methods_for(subject):
                    yield Run(code, design, subject, method, repeat, fold)

    def scored_runs(self, subject: ProblemInfo) -> int:
        """For each method."""
        return self.design.repeats * (self.design.folds if subject.scoring == "folds" else 1)

    def _methods_for(self, subject: ProblemInfo) -> list[Method]:
        return [method for method in self.methods if method.plays or subject.task != "game"]
