"""Playing a game's episodes, in this process or in several."""

import math
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import threadpool_limits

from grownets._util.errors import InputError
from grownets._util.interrupts import check_time, in_time
from grownets._util.lifeline import Lifeline, end_with_parent
from grownets.environments.game import Game
from grownets.models.network import Network

Trials = list[tuple[Network, list[int]]]
"""Networks, each with the seeds of the episodes that it is to play."""
Play = Callable[[Trials], Iterator[float]]

_BATCHES_PER_WORKER, _QUEUED_PER_WORKER = 8, 2
_SECONDS_BETWEEN_CHECKS = 0.05

_game: Game
"""In a worker, the game that it was started for."""


def play_here(game: Game, trials: Trials) -> Iterator[float]:
    for network, seeds in trials:
        for seed in in_time(seeds):
            yield from game.trial(network, [seed])


@contextmanager
def playing(game: Game, jobs: int) -> Iterator[Play]:
    """A function from trials to their rewards, in order. Its workers end with the block."""
    if jobs == 1:
        yield partial(play_here, game)
        return
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.externals.loky.backend.reduction import dumps

    try:
        packed = bytes(dumps(game))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"{game.name} cannot be sent to workers, so use 1 job: {error}") from error
    lifeline = Lifeline()
    pool = ProcessPoolExecutor(jobs, initializer=_begin, initargs=(packed, lifeline.end))

    def play(trials: Trials) -> Iterator[float]:
        single = [(network, [seed]) for network, seeds in trials for seed in seeds]
        size = max(math.ceil(len(single) / (jobs * _BATCHES_PER_WORKER)), 1)
        unsent = deque(single[at : at + size] for at in range(0, len(single), size))
        sent: deque[Any] = deque()
        while unsent or sent:
            busy = [batch for batch in sent if not batch.done()]
            # loky fails as it shuts down if it holds more batches than its queue has room for.
            while unsent and len(busy) < _QUEUED_PER_WORKER * jobs:
                busy.append(pool.submit(_work, unsent.popleft()))
                sent.append(busy[-1])
            wait(busy, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED)
            while sent and sent[0].done():
                yield from sent.popleft().result()
            check_time()

    try:
        yield play
    finally:
        pool.shutdown(kill_workers=True)
        lifeline.close()


def _begin(packed: bytes, lifeline: Connection) -> None:
    global _game
    # Ctrl-C and a batch system's SIGTERM reach every process, and are the parent's to handle.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    end_with_parent(lifeline)
    _game = pickle.loads(packed)
    threadpool_limits(1)


def _work(trials: Trials) -> list[float]:
    return list(play_here(_game, trials))
