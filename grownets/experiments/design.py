"""The choices that hold for a whole experiment, and that its results depend on."""

from dataclasses import dataclass

from grownets._util.errors import InputError, check_choice, check_count

FORMS = ("network", "flat", "taylor", "polynomial", "formula")
FORMULA_FORMS = ("polynomial", "formula")
YARDSTICKS = ("constant", "linear", "boosting", "direct-polynomial")
MAX_RUNS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Design:
    folds: int = 5
    repeats: int = 1
    seed: int = 0
    parameters: int | None = None
    forms: tuple[str, ...] = FORMS
    average: bool = True
    """Whether the Taylor series has averaged derivatives."""
    max_loss_per_halving: float | None = 0.03
    """The most score that the recommendation gives up for a model of half the size.

    On concrete, the front of formulas gains about that much as its size doubles.
    """

    def __post_init__(self) -> None:
        check_count("folds", self.folds, 2, MAX_RUNS)
        check_count("repeats", self.repeats, 1, MAX_RUNS)
        check_count("seed", self.seed, 0)
        if self.parameters is not None:
            check_count("parameters", self.parameters)
        if not self.forms:
            raise InputError("forms needs at least one form")
        for form in self.forms:
            check_choice("form", form, FORMS)
        object.__setattr__(self, "forms", tuple(form for form in FORMS if form in self.forms))
        object.__setattr__(self, "average", bool(self.average))
        for name in ("folds", "repeats", "seed", "parameters"):
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, int(value))  # NumPy's integers are not JSON.

    @property
    def candidate_forms(self) -> tuple[str, ...]:
        """The forms that can be recommended: the formulas, unless they are left out."""
        formulas = [form for form in self.forms if form in FORMULA_FORMS]
        return (*(formulas or self.forms), "yardstick")
