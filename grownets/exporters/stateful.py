"""The inside of a recurrent network's exported function, which takes its state as an argument."""

from dataclasses import replace

import numpy as np

from grownets._util.phrases import counted
from grownets.exporters.body import FunctionBody
from grownets.exporters.float32 import checked
from grownets.exporters.language import Language
from grownets.exporters.statements import StatementWriter
from grownets.models.box import Box
from grownets.models.domain import Domain
from grownets.models.network import Network
from grownets.models.program import Program, Read
from grownets.models.recurrent import Recurrent

# Random steps through the domain show how large each value of the state gets.
_PROBING_STEPS = 256


def step_body(model: Recurrent, language: Language) -> FunctionBody:
    """Code that fills y from x and the state, and then moves the state on."""
    program = model.program
    if language.precision.is_single:
        cell = checked(_with_state_ranges(model), ".c").model
        assert isinstance(cell, Network)
        program = model.step_program(cell)
    reads = [s for s in program.steps if isinstance(s, Read) and s.column >= model.inputs]
    given = {step.out: f"state[{step.column - model.inputs}]" for step in reads}
    program = Program(tuple(step for step in program.steps if step not in reads), program.results)
    targets = [f"y[{index}]" for index in range(model.outputs)]
    targets += [f"after[{index}]" for index in range(model.states)]
    lines = StatementWriter(language).statements(program, targets, given)
    if not model.states:
        return FunctionBody([], lines)
    keep = language.loop("i", 0, model.states, language.assign("state[i]", "after[i]"))
    return FunctionBody([], language.array("after", model.states) + lines + keep)


def state_usage(model: Recurrent) -> str:
    values = counted(model.states, "value")
    return f"state holds {values}, which each call updates. Set all to 0 to start an episode."


def _with_state_ranges(model: Recurrent) -> Network:
    """The cell, with a domain that takes in its state."""
    cell = model.named_cell
    if model.domain is None:
        return cell
    box = model.domain.box
    rng = np.random.default_rng(0)
    act = cell.actor()
    states = [np.zeros(model.states)]
    for x in rng.uniform(box.low, box.high, (_PROBING_STEPS, model.inputs)):
        state = act(np.append(x, states[-1]))[model.outputs :]
        if not np.isfinite(state).all():
            return cell
        states.append(state)
    low = np.append(box.low, np.min(states, axis=0))
    high = np.append(box.high, np.max(states, axis=0))
    return replace(cell, domain=Domain(Box(low, high)))
