import ctypes
import shutil
import subprocess

import gymnasium
import numpy as np
import pytest

import grownets as gn
from grownets.deconstruction.policies.imitation import CensoredSquaredError, SquaredHinge, imitate
from grownets.models.encoding import Column, Encoding

STATES = np.random.default_rng(0).normal(size=(800, 3))
ENCODING = Encoding(tuple(map(Column, "abc")))


def test_a_saturated_action_is_fitted_by_the_score_behind_it():
    a, b, c = STATES.T
    actions = np.column_stack([5 * a * b - 3 * c, 2 + a]).clip(-1, [1, np.inf])
    loss = CensoredSquaredError(actions, [-1, -1], [1, np.inf])
    piece = imitate(ENCODING, STATES, loss, 8, np.inf)
    found = dict(zip(map(tuple, piece.powers.tolist()), piece.coefficients.tolist(), strict=True))
    assert found == {(0, 0, 0): [0, 2], (1, 0, 0): [0, 1], (0, 0, 1): [-3, 0], (1, 1, 0): [5, 0]}


def test_discrete_actions_are_fitted_by_their_order():
    a, b, c = STATES.T
    chosen = np.column_stack([0 * a, a * a - 1, b + c]).argmax(axis=1)
    piece = imitate(ENCODING, STATES, SquaredHinge(chosen, 3), 5, np.inf)
    assert piece.terms <= 5 and np.mean(piece(STATES).argmax(axis=1) == chosen) > 0.98


def test_the_states_that_only_a_formula_reaches_are_fitted_too():
    """The network never leaves the first state. A formula that errs there meets two more."""
    network = gn.Network.from_layers([[[1.0]]], None, ["square"])

    def fitness(model):
        if model([[0.1]])[0, 0] == network([[0.1]])[0, 0]:
            return 0.0
        x = np.array([[2.0], [-3.0]])
        return -np.abs(model(x) - x**2).sum()

    game = gn.Problem.from_fitness(fitness, inputs=1, outputs=1)
    lines = []
    formula = gn.deconstruct(network, domain=game, progress=lines.append)
    assert lines[0].startswith("playing: 1 term, mean reward")
    assert network.domain is None and formula.domain.box == gn.Box(-3, 2)
    assert formula.coefficients() == {(2,): 1.0}


@pytest.fixture(scope="module")
def cart_pole():
    return gn.load_problem("gym:CartPole-v1")


def test_a_budget_holds_and_a_network_with_two_action_outputs_plays(cart_pole):
    network = gn.Network.from_layers([[[0, 1], [0, 2], [0, 30], [0, 5]]], None, ["identity"])
    assert cart_pole.play(network, 2).tolist() == [500, 500]
    formula = gn.deconstruct(network, domain=cart_pole, parameters=1)
    assert (formula.parameters, formula.classes) == (1, (0, 1))


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_the_exported_formula_plays_cart_pole(cart_pole, tmp_path):
    formula = gn.deconstruct(gn.train(cart_pole).network, domain=cart_pole)
    assert formula.parameters <= 10
    gn.export(formula, tmp_path / "player.c")
    build = ["cc", "-std=c99", "-O2", "-shared", "-fPIC", "player.c", "-o", "player.so", "-lm"]
    subprocess.run(build, cwd=tmp_path, check=True)
    player = ctypes.CDLL(str(tmp_path / "player.so")).player
    environment, push_right, total = gymnasium.make("CartPole-v1"), (ctypes.c_double * 1)(), 0
    for seed in range(100):
        (seen, _), over = environment.reset(seed=seed), False
        while not over:
            player((ctypes.c_double * 4)(*seen), push_right)
            seen, reward, terminated, truncated, _ = environment.step(int(push_right[0] > 0.5))
            total, over = total + reward, terminated or truncated
    assert total / 100 >= 475
