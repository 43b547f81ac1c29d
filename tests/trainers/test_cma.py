import json

import cmaes
import numpy as np
import pytest

import grownets as gn
from grownets.models.terms import Factor, Term
from grownets.trainers.cma.architectures import Architecture
from grownets.trainers.cma.distribution import Distribution

CORNERS = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])


def fitting(targets, x=CORNERS, **options):
    def fitness(model):
        return -float(np.mean((model(x)[:, 0] - targets) ** 2))

    return gn.Problem.from_fitness(fitness, inputs=x.shape[1], outputs=1, **options)


@pytest.mark.parametrize(("size", "kind"), [(5, cmaes.CMA), (201, cmaes.SepCMA)])
def test_the_stored_state_is_all_that_the_library_needs(size, kind):
    theirs = kind(np.ones(size), 0.5, population_size=8)
    ours = Distribution.around(np.ones(size), 0.5)
    for seed in range(6):
        theirs.reseed_rng(seed)
        samples = np.array([theirs.ask() for _ in range(8)])
        np.testing.assert_allclose(ours.sample(8, seed), samples, atol=1e-9)
        losses = (samples**2).sum(axis=1)
        theirs.tell(list(zip(samples, losses, strict=True)))
        ours = ours.updated(samples, losses)


def test_an_architecture_is_the_function_that_its_vector_describes():
    rng = np.random.default_rng(0)
    shape = Architecture(1, 1, products=True, units=1, changes=True)
    vector = rng.normal(size=shape.dimensions)
    x = rng.normal(size=6)
    d = 10 * np.diff(x, prepend=0)
    unit = np.tanh(vector[6] * x + vector[7] * d + vector[8])
    expected = vector[:6] @ [x, d, x**0, x * x, d * d, x * d] + vector[9] * unit
    model = shape.model(vector)
    np.testing.assert_allclose(model(x[:, None])[:, 0], expected, atol=1e-9)
    assert model.parameters <= shape.parameters


@pytest.mark.parametrize(
    ("name", "kind"), [("double-pole", gn.Network), ("double-pole-no-velocities", gn.Recurrent)]
)
def test_the_default_balances_the_poles_with_memory_only_where_needed(name, kind):
    game = gn.load_problem(name)
    result = gn.train(game, evaluations=1000)
    assert result.solved and type(result.network) is kind and result.network.parameters == 6
    assert game.play(result.network, [0]) == [100_000]


def test_it_goes_on_to_a_richer_policy_if_it_must():
    game = fitting(CORNERS.prod(axis=1), goal=-0.01)
    assert gn.train(game, gn.Cma(generations=200)).solved
    assert not gn.train(game, gn.Cma(policy="linear", generations=60)).solved


def test_recurrent_units_learn_a_delay():
    x = np.random.default_rng(0).choice([-1.0, 1.0], (20, 1))
    result = gn.train(fitting(np.append(0, x[:-1]), x, goal=-0.02), gn.Cma(memory=2))
    assert result.solved and result.network.states == 2


def test_a_budget_below_the_linear_policy_is_kept():
    network = gn.train(fitting(CORNERS[:, 1], goal=-0.01), parameters=1).network
    assert network.parameters == 1 and network.used_features == [1]


def starts():
    line = gn.Network.from_layers([[[1.5], [0.0]]], None, ["linear"])
    body = [[Term(1.5, (Factor(0),))]]
    formula = gn.Formula(encoding=line.encoding, target=line.target, link=line.link, body=body)
    return [line, formula, gn.taylor(line, 1)]


@pytest.mark.parametrize("start", starts(), ids=lambda model: model.kind)
def test_tuning_keeps_the_form(start):
    tuned = gn.train(fitting(2 * CORNERS[:, 0], goal=-1e-4), gn.Cma(), start=start).network
    assert type(tuned) is type(start) and tuned.parameters == 1
    assert tuned([[1, 5]]) == pytest.approx(2, abs=0.01)


def test_ask_and_tell_tunes_a_formula(tmp_path):
    search = gn.Evolution(gn.Cma(), inputs=2, outputs=1, start=starts()[1])
    for _ in range(15):
        members = search.ask()
        search.tell(-abs(members.act(np.ones((len(members), 2)))[:, 0] - 2))
    search.save(tmp_path / "run.json")
    champion = gn.Evolution.load(tmp_path / "run.json").champion
    assert isinstance(champion, gn.Formula) and set(search.history.parameters) == {1}
    assert champion([[1, 5]]) == pytest.approx(2, abs=0.02)


def test_a_perfect_start_is_not_lost():
    start = starts()[1]
    result = gn.train(fitting(1.5 * CORNERS[:, 0]), gn.Cma(generations=1), start=start)
    assert result.reward == 0


def test_ask_and_tell_resumes_and_survives_a_fitness_that_only_seems_to_stall(tmp_path):
    """As in self-play, each generation's fitness is relative to its best."""

    def advance(search):
        members = search.ask()
        misses = abs(members.act(np.ones((len(members), 1)))[:, 0] - 30)
        search.tell(misses.min() - misses)
        return misses.min()

    search = gn.Evolution(gn.Cma(), inputs=1, outputs=1)
    misses = [advance(search) for _ in range(60)]
    assert max(misses[20:]) < 5
    search.save(tmp_path / "run.json")
    assert advance(gn.Evolution.load(tmp_path / "run.json")) == advance(search)


def test_a_run_with_noise_resumes_as_if_unbroken(tmp_path):
    def noisy(model, seed):
        x = np.random.default_rng(seed).normal(size=(1, 2))
        return -abs(model(x)[0, 0] - x[0, 0])

    game = gn.Problem.from_fitness(noisy, inputs=2, outputs=1, seeded=True)
    trainer = gn.Cma(generations=20)
    path = tmp_path / "run.json"
    gn.train(game, trainer, checkpoint=path, evaluations=120)
    resumed = gn.train(game, trainer, checkpoint=path)
    assert resumed.network.fingerprint == gn.train(game, trainer).network.fingerprint


def test_a_checkpoint_keeps_its_method_when_none_is_named(tmp_path):
    game = gn.load_problem("double-pole")
    path = tmp_path / "run.json"
    gn.train(game, "neat", checkpoint=path, evaluations=150)
    assert gn.train(game, checkpoint=path, evaluations=300).epochs == 2
    assert json.loads(path.read_text())["run"]["identity"]["method"] == "neat"


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": "cubic"},
        {"memory": -1},
        {"memory": "yes"},
        {"memory": 2, "policy": "linear"},
        {"population": 1},
        {"step_size": 0},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(gn.InputError):
        gn.Cma(**settings)
