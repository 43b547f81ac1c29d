"""The digest by which checkpoints and stored runs recognise a problem."""

import numpy as np

from grownets._util.digests import digest
from grownets.data.problem import Problem
from grownets.environments.game import Game


def problem_digest(problem: Problem | Game) -> str:
    """A digest of the content, which does not depend on a table's name or file format."""
    if isinstance(problem, Game):
        episodes = (problem.training_episodes, problem.validation_episodes, problem.varies)
        goal = None if problem.goal is None else float(problem.goal)
        return digest(
            problem.identity, goal, episodes, problem.encoding.names, problem.target.names
        )
    columns = [(column.name, column.levels) for column in problem.columns]
    target = (problem.target.names, problem.target.classes)
    parts = None if problem.parts is None else problem.parts.astype(np.int8)
    split = (problem.exhaustive, problem.groups, parts, problem.time, problem.copies)
    weights = () if problem.weights is None else (problem.weights,)
    return digest(columns, target, problem.x, problem.targets, *split, *weights)
