"""The fresh episodes by which a command reports how well its result plays."""

from collections.abc import Sequence

import numpy as np

from grownets._util.arrays import Floats
from grownets._util.interrupts import interruptible
from grownets.environments.game import SCORING_EPISODES, Game, Purpose
from grownets.models.model import Model

# They come after the search, so they may take only a part of the overrun that a limit allows.
_FRACTION_OF_THE_LIMIT, _MIN_SECONDS = 0.1, 0.3


def fresh_rewards(game: Game, models: Sequence[Model], seed: int, seconds: float | None) -> Floats:
    """(models, episodes). There are fewer episodes if they are slow for a limit of `seconds`."""
    allowed = np.inf if seconds is None else max(_FRACTION_OF_THE_LIMIT * seconds, _MIN_SECONDS)
    rewards = []
    with interruptible() as unlimited:
        deadline = unlimited.within(allowed)
        for episode in game.seeds(Purpose.SCORING, seed, SCORING_EPISODES):
            rewards.append([game.play(model, [episode])[0] for model in models])
            if deadline.passed:
                break
    return np.transpose(rewards)
