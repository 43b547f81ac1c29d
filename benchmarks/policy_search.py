"""`gn.train(game, seed=seed)` at its defaults, beside pycma on the same compiled policies and
episodes. On the double pole, a figure is the mean number of evaluations until a policy balances
for 100,000 steps, over 20 seeds, and a run may take 10,000. In Gymnasium it is the mean reward on
100 fresh episodes after a budget of steps, over 5 seeds, with the worst seed in brackets. grownets
pays for its validation episodes out of that budget, and stops early once it reaches the goal.

pycma has its default population and a step size of 1, and is given a policy that suits each game.
On the double pole that is linear without biases; without velocities, it also gets each position's
last change. It is 8 tanh units on Pendulum, and linear on LunarLander. In Gymnasium each of its
generations plays 3 fresh episodes, and its result is the mean of its distribution. grownets'
defaults were chosen on other seeds of the double pole and on imitations of these two environments.
"""

import sys
from itertools import pairwise

import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table
from grownets.environments.game import Purpose
from grownets.trainers.cma.architectures import Architecture

TITLE = "Policy search"

MAX_EVALUATIONS = 10_000
BUDGETS = {"Pendulum-v1": 1_000_000, "LunarLander-v3": 2_000_000}
PEER_EPISODES = 3


def run(options: Options) -> str:
    try:
        import Box2D  # noqa: F401
        import cma  # noqa: F401
    except ImportError as error:
        raise Missing("this needs pycma and Box2D: pip install 'grownets[bench]'") from error
    rows = [_pole_row(name, options) for name in ("double-pole", "double-pole-no-velocities")]
    rows += [_gym_row(name, options) for name in BUDGETS]
    return markdown_table(["Game", "Figure", "grownets", "Parameters", "pycma"], rows)


def _pole_row(name: str, options: Options) -> list[object]:
    game = gn.load_problem(name)
    seeds = options.seeds(20)
    results = [gn.train(game, seed=seed, evaluations=MAX_EVALUATIONS) for seed in seeds]
    ours = [(result.evaluations, result.solved) for result in results]
    theirs = [_peer_on_pole(game, seed) for seed in seeds]
    cells = []
    for runs in (ours, theirs):
        evaluations, solved = np.transpose(runs)
        cells.append(f"{evaluations.mean():,.0f} ({solved.sum()} of {len(seeds)} solved)")
    return _shown([name, "evaluations", cells[0], _parameters(results), cells[1]])


def _gym_row(name: str, options: Options) -> list[object]:
    game = gn.load_problem(f"gym:{name}")
    budget = BUDGETS[name] // (20 if options.quick else 1)
    seeds = options.seeds(5)
    results = [gn.train(game, seed=seed, steps=budget) for seed in seeds]
    used = np.mean([result.steps for result in results]) / 1e6
    ours = f"{_rewards(game, [result.network for result in results])} after {used:.2g} million"
    row = _shown([name, f"reward within {budget:,} steps", ours, _parameters(results)])
    return _shown([*row, _rewards(game, [_peer_in_gym(game, seed, budget) for seed in seeds])])


def _rewards(game, policies) -> str:
    means = [game.play(policy, 100, seed=seed).mean() for seed, policy in enumerate(policies)]
    return f"{np.mean(means):.0f} ({min(means):.0f})".replace("-", "\N{MINUS SIGN}")


def _parameters(results) -> str:
    return f"{np.median([result.network.parameters for result in results]):.0f}"


def _shown(row: list[object]) -> list[object]:
    """A row takes minutes, so it is shown as it comes."""
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row


def _strategy(mean, seed: int):
    import cma

    return cma.CMAEvolutionStrategy(mean, 1.0, {"seed": seed + 1, "verbose": -9})


def _peer_on_pole(game, seed: int) -> tuple[int, bool]:
    shape = Architecture(game.inputs, 1, biases=False, changes=game.inputs == 3)
    strategy = _strategy(np.zeros(shape.dimensions), seed)
    evaluations = 0
    while evaluations < MAX_EVALUATIONS:
        if strategy.stop():
            strategy = _strategy(np.zeros(shape.dimensions), seed + evaluations)
        vectors = strategy.ask()
        rewards = [game.trial(shape.model(vector), [0])[0] for vector in vectors]
        evaluations += len(vectors)
        if max(rewards) >= game.goal:
            return evaluations, True
        strategy.tell(vectors, [-reward for reward in rewards])
    return evaluations, False


def _peer_in_gym(game, seed: int, budget: int):
    sizes = [game.inputs, 8, 1] if game.outputs == 1 else [game.inputs, game.outputs]
    shapes = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(sizes)]
    ends = np.cumsum(np.prod(shapes, axis=1))

    def network(vector):
        layers = list(map(np.reshape, np.split(vector, ends[:-1]), shapes))
        kinds = ["tanh"] * (len(layers) - 1) + ["linear"]
        return gn.Network.from_layers([w[1:] for w in layers], [w[0] for w in layers], kinds)

    strategy = _strategy(np.zeros(ends[-1]), seed)
    last = game.steps + budget
    while game.steps < last:
        episodes = game.seeds(Purpose.TRAINING, 10_000 * seed + strategy.countiter, PEER_EPISODES)
        vectors = strategy.ask()
        strategy.tell(vectors, [-np.mean(game.trial(network(each), episodes)) for each in vectors])
    return game.policy(network(strategy.result.xfavorite))
