"""One observation through `model.actor()` and through neat-python's `activate`, on the same tanh
network, with the observation as a list, which suits neat-python best. Then the steps a second of
`gn.train` on CartPole-v1 over 5 seeds, with all of its other work, beside a bare loop that only
steps one environment. All times are CPU times of one process.
"""

import time
from functools import partial
from itertools import pairwise

import neat
import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table

TITLE = "Speed in a game loop"


def run(options: Options) -> str:
    try:
        import gymnasium
    except ImportError as error:
        raise Missing("this needs Gymnasium: pip install 'grownets[games]'") from error
    rows = [_actor_row([5, 1]), _actor_row([4, 10, 1])]
    environment = gymnasium.make("CartPole-v1")
    environment.reset(seed=0)
    theirs = 1e6 / _microseconds(lambda: any(environment.step(0)[2:4]) and environment.reset())
    game = gn.load_problem("gym:CartPole-v1")
    for method in ("cma", "neat"):
        gn.train(game, method, seed=100)  # It compiles.
        began = time.process_time()
        steps = sum(gn.train(game, method, seed=seed).steps for seed in options.seeds(5))
        ours = steps / (time.process_time() - began)
        work = f"CartPole-v1 with `{method}`, steps a second"
        rows.append([work, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"])
    return markdown_table(["Work", "grownets", "Peer", "Times as fast"], rows)


def _actor_row(sizes: list[int]) -> list[str]:
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in pairwise(sizes)]
    biases = [rng.normal(size=size) for size in sizes[1:]]
    model = gn.Network.from_layers(weights, biases, ["tanh"] * len(weights))
    # neat-python's tanh has a gain of 2.5, which this response undoes.
    functions = neat.activations.tanh_activation, neat.aggregations.sum_aggregation
    nodes = [
        (node, *functions, 0.4 * unit.bias, 0.4, list(unit.links.items()))
        for node, unit in enumerate(model.units, model.inputs)
    ]
    peer = neat.nn.FeedForwardNetwork(list(range(model.inputs)), [nodes[-1][0]], nodes)
    act = model.actor()
    observation = rng.normal(size=model.inputs).tolist()
    np.testing.assert_allclose(act(observation), peer.activate(observation))
    ours = _microseconds(partial(act, observation))
    theirs = _microseconds(partial(peer.activate, observation))
    work = f"one observation, {model.parameters} parameters, µs"
    return [work, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def _microseconds(call, calls: int = 10_000) -> float:
    times = []
    for _ in range(5):
        began = time.process_time()
        for _ in range(calls):
            call()
        times.append(time.process_time() - began)
    return 1e6 * min(times) / calls
