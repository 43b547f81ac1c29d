"""Playing a game's episodes, in this process or in several."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

from grownets._util.errors import InputError, keyword
from grownets._util.interrupts import check_time, in_time
from grownets.environments.game import Game
from grownets.models.recurrent import AnyNetwork

Trials = list[tuple[AnyNetwork, list[int]]]
"""Networks, each with the seeds of the episodes that it is to play."""
Play = Callable[[Trials, float], Iterator[float]]
"""It also takes the steps that are left, since a vector environment gives no reward on the way."""

# Episodes differ in length, so one batch for each worker would leave most of them idle at the end.
_BATCHES_PER_WORKER = 8
_SECONDS_BETWEEN_CHECKS = 0.05


def play_here(game: Game, trials: Trials, steps: float = math.inf) -> Iterator[float]:
    if game.width > 1:
        models = [m for network, seeds in trials for m in [game.policy(network)] * len(seeds)]
        yield from game.play_together(models, [s for _, seeds in trials for s in seeds], steps)
        return
    for network, seeds in trials:
        for seed in in_time(seeds):
            yield from game.trial(network, [seed])


@contextmanager
def playing(game: Game, jobs: int) -> Iterator[Play]:
    """A function from trials to their rewards, in order. Its workers end with the block."""
    if jobs == 1 or game.width > 1:
        yield partial(play_here, game)
        return
    from grownets._util.pool import ProcessPool, WorkerDiedError, pickled

    try:
        packed = pickled(game)
    except InputError as error:
        advice = f"so use {keyword('jobs', 1)}: {error.__cause__}"
        raise InputError(f"{game.name} cannot be sent to workers, {advice}") from error
    pool = ProcessPool()
    threads = ThreadPoolExecutor(jobs)

    def play(trials: Trials, steps: float) -> Iterator[float]:
        single = [(network, [seed]) for network, seeds in trials for seed in seeds]
        size = max(math.ceil(len(single) / (jobs * _BATCHES_PER_WORKER)), 1)
        batches = [single[at : at + size] for at in range(0, len(single), size)]
        futures = [
            threads.submit(pool.call, partial(_play_batch, batch), game.name, packed)
            for batch in batches
        ]
        try:
            for future in futures:
                while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
                    check_time()
                rewards, taken = future.result()
                game.steps += taken
                yield from rewards
                check_time()
        except WorkerDiedError as death:
            raise RuntimeError(f"an episode of {game.name} failed: {death}") from None
        finally:
            for future in futures:
                future.cancel()

    try:
        yield play
    finally:
        pool.close()
        threads.shutdown(cancel_futures=True)


def _play_batch(trials: Trials, game: Game) -> tuple[list[float], int]:
    """The rewards, and the steps that they took."""
    before = game.steps
    rewards = list(play_here(game, trials))
    return rewards, game.steps - before
