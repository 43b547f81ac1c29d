"""`gn.compare(game, ["neat"], seed=0, jobs=1)` on four Gymnasium environments, at the defaults but
for Pendulum, where NEAT is cut to 100 generations. A reward is the mean over 100 episodes that
the benchmark plays itself with `model(x)`, on the seeds 0 to 99, which no training or choice uses.
The time is that of the whole comparison, yardstick and scoring included, in one process. On
Pendulum, "as well as its network" means no more than 5% behind it; a player that never swings up
earns about −1,200. NEAT's defaults for games were chosen with Pendulum in view, on other seeds.
"""

import time

import numpy as np

import grownets as gn
from benchmarks.harness import Missing, Options, markdown_table

TITLE = "Players as formulas"

PENDULUM = "Pendulum-v1"
ENVIRONMENTS = ("CartPole-v1", "Acrobot-v1", "MountainCarContinuous-v0", PENDULUM)
MAX_PARAMETERS = {"CartPole-v1": 10, PENDULUM: 30}
MAX_SECONDS = 120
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
        targets = _targets(name, game.goal, *rewards, models[1].parameters, seconds)
        verdicts = [f"{text}: {'met' if met else 'missed'}" for text, met in targets.items()]
        rows.append([name, *cells, f"{seconds:.0f}", "; ".join(verdicts)])
    players = [f"{player}: reward (parameters)" for player in ("Network", "Formula", "Linear")]
    return markdown_table(["Environment", *players, "Seconds", "Targets for the formula"], rows)


def _mean_reward(environment, model, seeds: range) -> float:
    total, shape = 0.0, environment.action_space.shape
    for seed in seeds:
        (seen, _), over = environment.reset(seed=seed), False
        while not over:
            action = model.target.decode(model(seen[None]))[0]
            seen, reward, terminated, truncated, _ = environment.step(np.reshape(action, shape)[()])
            total, over = total + reward, terminated or truncated
    return total / len(seeds)


def _targets(
    name: str,
    goal: float | None,
    network: float,
    formula: float,
    linear: float,
    parameters: int,
    seconds: float,
) -> dict[str, bool]:
    if goal is None:
        targets = {
            "as well as its network": formula >= network - 0.05 * abs(network),
            "better than linear": formula > linear,
        }
    else:
        targets = {
            f"a reward of {goal:g}": formula >= goal,
            f"within {MAX_SECONDS} s": seconds <= MAX_SECONDS,
        }
    if name in MAX_PARAMETERS:
        targets[f"at most {MAX_PARAMETERS[name]} parameters"] = parameters <= MAX_PARAMETERS[name]
    return targets
