"""The heuristics of polynomial fits, certified fits and policy distillation."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import grownets as gn
from benchmarks.ablation.deconstruction_cases import (
    Controller,
    Policy,
    Teacher,
    classifiers,
    controllers,
    policies,
    regressors,
)
from benchmarks.ablation.study import Ablation, Measurement, Study, edited, replaced
from grownets.deconstruction.certified.sparse import MinimaxSelector
from grownets.deconstruction.polynomials.selector import Selector

_FIT = "grownets.deconstruction.polynomials."
_CERTIFIED = "grownets.deconstruction.certified."
_POLICY = "grownets.deconstruction.policies."
_TEST_EPISODES = list(range(900, 920))


def _counted(owner: type, method: str, run: Callable[[], Any]) -> tuple[Any, int]:
    """The result, and how often the method was called for it."""
    original = getattr(owner, method)
    calls = 0

    def counting(*arguments: Any) -> Any:
        nonlocal calls
        calls += 1
        return original(*arguments)

    with mock.patch.object(owner, method, counting):
        return run(), calls


def fitted(case: Teacher, seed: int) -> Measurement:
    """On the network's stored domain. Work is the number of refits."""
    formula, work = _counted(
        Selector, "_refit", lambda: gn.deconstruct(case.network, form="polynomial", seed=seed)
    )
    return Measurement(case.table.loss(formula), max(formula.parameters, 1), work)


def certified(case: Controller, seed: int) -> Measurement:
    """The loss is 1 if the tolerance is proven, and else 2. Work is the number of refits."""
    formula, work = _counted(
        MinimaxSelector,
        "fitted",
        lambda: gn.deconstruct(
            case.network, domain=case.box, tolerance="4%", form="polynomial", seed=seed
        ),
    )
    return Measurement(1 if formula.error.met else 2, formula.parameters, work)


def distilled(case: Policy, seed: int) -> Measurement:
    """The loss is the cost of fresh episodes. Work is the number of refits."""
    formula, work = _counted(
        Selector, "_refit", lambda: gn.deconstruct(case.network, domain=case.game, seed=seed)
    )
    return Measurement(-case.game.play(formula, _TEST_EPISODES).mean(), formula.parameters, work)


STUDIES = [
    Study(
        "polynomial",
        fitted,
        [
            Ablation(
                "dropping terms",
                edited(_FIT + "stepwise.Stepwise.step", "not out_of_time()", "False"),
            ),
            Ablation(
                "neighbours", replaced(_FIT + "basis.MonomialBasis.add_neighbours", lambda *_: None)
            ),
            Ablation(
                "neighbours by a square",
                edited(_FIT + "basis.MonomialBasis.add_neighbours", "set(term)", "()"),
            ),
            Ablation("Akaike's price", edited(_FIT + "fitting._floor_and_price", "2 / rows", "0")),
        ],
        seeds=2,
        cases=regressors,
    ),
    Study(
        "classifier",
        fitted,
        [
            Ablation("class weights", replaced(_FIT + "balancing._MIN_FREQUENCY", 1.0)),
            Ablation("leverage", replaced(_FIT + "balancing._leverage", lambda _: 0.0)),
            Ablation("stray points", replaced(_FIT + "balancing._STRAY_FRACTION", 0.0)),
        ],
        seeds=1,
        cases=classifiers,
    ),
    Study(
        "certified",
        certified,
        [
            Ablation(
                "swaps", replaced(_CERTIFIED + "sparse.MinimaxSelector._swapped", lambda *_: None)
            ),
            Ablation("the unshifted fit", replaced(_CERTIFIED + "leaf._MAX_TERMS_UNSHIFTED", 0)),
            Ablation(
                "splitting to shrink", replaced(_CERTIFIED + "tree._MIN_WORTH_SPLITTING", 10**9)
            ),
        ],
        seeds=2,
        cases=controllers,
    ),
    Study(
        "policy",
        distilled,
        [
            Ablation("DAgger's rounds", replaced(_POLICY + "dagger._ROUNDS", 1)),
            Ablation("the degree penalty", replaced(_POLICY + "imitation._DEGREE_PENALTY", 1.0)),
        ],
        seeds=2,
        cases=policies,
    ),
]
