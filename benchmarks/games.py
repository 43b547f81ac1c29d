"""`gn.compare(game, ["neat"], seed=0, jobs=1)` on four Gymnasium environments, at the defaults but
for Pendulum, where NEAT is cut to 100 generations. A reward is the mean over 100 episodes that
the benchmark plays itself with `model(x)`, on the seeds 0 to 99, which no training or choice uses.
The time is that of the whole comparison, yardstick and scoring included, in one process. On
Pendulum, a policy that never swings up earns about −1,200. NEAT's defaults for games were chosen
with Pendulum in view, on other seeds.
"""

import time

import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table

TITLE = "Policies as formulas"

PENDULUM = "Pendulum-v1"
ENVIRONMENTS = ("CartPole-v1", "Acrobot-v1", "MountainCarContinuous-v0", PENDULUM)
_FORMS = (("neat", "network"), ("neat", "polynomial"), ("linear", "yardstick"))


def run(options: Options) -> str:
    try:
        import gymnasium
    except ImportError as error:
        raise Missing("this needs Gymnasium: pip install 'grownets[games]'") from error
    rows = []
    for name in ENVIRONMENTS[:1] if options.quick else ENVIRONMENTS:
        game, began = gn.load_problem(f"gym:{name}"), time.perf_counter()
        trainer = gn.Neat(generations=100) if name == PENDULUM else gn.Neat()
        comparison = gn.compare(game, [trainer], seed=0, jobs=1)
        seconds = time.perf_counter() - began
        models = [comparison.model(*form) for form in _FORMS]
        environment = gymnasium.make(name)
        rewards = [_mean_reward(environment, model, options.seeds(100)) for model in models]
        cells = [f"{r:.1f} ({model.parameters})" for r, model in zip(rewards, models, strict=True)]
        rows.append([name, *cells, f"{seconds:.0f}"])
    players = [f"{player}: reward (parameters)" for player in ("Network", "Formula", "Linear")]
    return markdown_table(["Environment", *players, "Seconds"], rows)


def _mean_reward(environment, model, seeds: range) -> float:
    total, shape = 0.0, environment.action_space.shape
    for seed in seeds:
        (seen, _), over = environment.reset(seed=seed), False
        while not over:
            action = model.target.decode(model(seen[None]))[0]
            seen, reward, terminated, truncated, _ = environment.step(np.reshape(action, shape)[()])
            total, over = total + reward, terminated or truncated
    return total / len(seeds)
