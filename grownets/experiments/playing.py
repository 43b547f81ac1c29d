"""Carrying out one run on a game."""

import time
from typing import Any

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.digits import round_to_digits
from grownets._util.errors import InputError
from grownets.deconstruction.policies.dagger import distil_policy
from grownets.environments.game import SCORING_EPISODES, Game, Purpose
from grownets.experiments.baselines import as_formula
from grownets.experiments.measures import standard_error
from grownets.experiments.outcomes import Outcome, curve_of
from grownets.experiments.plan import Run
from grownets.models.model import Model
from grownets.models.recurrent import Recurrent
from grownets.trainers.neat.trainer import Neat
from grownets.trainers.training import train

LINEAR_POLICY = Neat(population=100, generations=100, patience=25, add_unit=0.0, compatibility=4.0)
"""The yardstick: evolution that may not add a hidden unit."""

# The mean reward then has a seventh of one episode's spread.
_VALIDATION_EPISODES = 50
# What one figure can show legibly.
_STEPS_SHOWN, _INPUTS_SHOWN, _ACTIONS_SHOWN = 500, 6, 2


def play(game: Game, run: Run) -> list[Outcome]:
    """An outcome for each of the run's forms. All methods of a repeat meet the same episodes."""
    trainer = LINEAR_POLICY if run.method.is_yardstick else run.method.trainer
    budget, began = run.design.parameters, time.perf_counter()
    result = train(game, trainer, seed=run.seed, parameters=budget, keep_on_interrupt=False)
    training_seconds = time.perf_counter() - began
    outcomes: list[Outcome] = []
    for form in run.forms:
        if form == "polynomial" and isinstance(result.network, Recurrent):
            outcomes.append(Outcome(form=form, applies=False))
            continue
        found: dict[str, Any] = {"evaluations": result.evaluations}
        if run.detailed and not outcomes and form != "yardstick":
            found |= curve_of(result, with_evaluations=True)
        try:
            model: Model = result.network
            seconds, began = training_seconds, time.perf_counter()
            if form == "polynomial":
                model = distil_policy(result.network, game, parameters=budget, seed=run.seed)
                seconds = time.perf_counter() - began
            elif form == "yardstick":
                model = as_formula(result.network)
            outcomes.append(_outcome(game, run, form, model, seconds=seconds, **found))
        except Exception as error:
            outcomes.append(Outcome.of_error(form, error))
    return outcomes


def _outcome(game: Game, run: Run, form: str, model: Model, **found: Any) -> Outcome:
    seeds = game.seeds(Purpose.SCORING, run.seed, SCORING_EPISODES)
    rewards = _rewards(game, model, seeds)
    extra: dict[str, Any] = {"score_sd": float(rewards.std())} if game.varies else {}
    # A recurrent network has no formula, so it is a candidate itself.
    if form in run.design.candidate_forms or isinstance(model, Recurrent):
        validation = game.seeds(Purpose.VALIDATION, run.seed, _VALIDATION_EPISODES)
        earned = _rewards(game, model, validation)
        found.update(validation_score=earned.mean(), validation_noise=standard_error(earned))
    if run.detailed and form != "yardstick":
        extra["episode"] = _trace(game, model, seeds[0])
    return Outcome(
        form=form,
        score=float(rewards.mean()),
        parameters=model.parameters,
        operations=model.operations,
        solved=None if game.goal is None else bool(rewards.mean() >= game.goal),
        fidelity=model.fidelity,
        model=model.to_json() if run.keeps_model(form) else None,
        extra=extra,
        **found,
    )


def _rewards(game: Game, model: Model, seeds: list[int]) -> Floats:
    rewards = game.play(model, seeds)
    if not np.isfinite(rewards).all():
        raise InputError(f"the reward in {game.name} was not a finite number")
    return rewards


def _trace(game: Game, model: Model, seed: int) -> dict[str, Any]:
    """One episode as the report draws it."""
    reward, states = game.episode(model, seed)
    states = states[np.isfinite(states).all(axis=1)][:_STEPS_SHOWN]
    actions = model.target.decode(model(states)).reshape(len(states), len(game.target.names))

    def series(names: tuple[str, ...], values: Floats, limit: int) -> dict[str, list[float]]:
        pairs = zip(names[:limit], np.nan_to_num(values).T.tolist(), strict=False)
        return {name: [round_to_digits(value, 4) for value in column] for name, column in pairs}

    return {
        "reward": float(np.nan_to_num(reward)),
        "inputs": series(model.columns, states, _INPUTS_SHOWN),
        "actions": series(game.target.names, actions, _ACTIONS_SHOWN),
        "discrete": game.target.classes is not None,
    }
