import dataclasses
import json
from types import SimpleNamespace

import neat
import numpy as np
import pytest

import grownets as gn
from grownets.data.splits import validation_rows
from grownets.importers.neat_activations import NEAT_ACTIVATIONS
from grownets.trainers.contract import Assessment, Job
from grownets.trainers.evolution.search import SearchSpace
from grownets.trainers.neat.breeding import Breeder, _Reproduction
from grownets.trainers.neat.genome import GenomeConfig
from grownets.trainers.neat.phenotype import GenomeDecoder
from grownets.trainers.neat.speciation import assign_species
from grownets.trainers.table_job import table_job


class Scored(Job):
    """A job with nothing but a loss."""

    inputs, outputs, classifies = 3, 2, False
    has_targets, finish = False, None

    def __init__(self, loss):
        self.of_one = loss

    def assess(self, network):
        return Assessment(self.of_one(network), None, False, network.parameters)

    def loss(self, networks):
        return np.array([self.of_one(network) for network in networks])


def distance_from_ones(network):
    return float(np.sum((network(np.eye(3)) - 1) ** 2))


def job_for(problem):
    return table_job(problem, validation_rows(problem, 0))


def run(trainer, job, state=None, seed=0):
    return list(trainer.steps(job, np.random.default_rng(seed), state))


def drifted(activation, compatibility=4.0, size=30):
    """The settings, breeder and population after some generations of random selection."""
    variation = gn.Neat(activation=activation, add_unit=0.5, compatibility=compatibility).variation(
        SearchSpace(3, 2)
    )
    genes, rng = GenomeConfig(range(3), 3, 2, variation), np.random.default_rng(0)
    breeder = Breeder(genes, size, 20, 0.2, 2)
    population = breeder.first(0)
    for generation in range(1, 11):
        population = breeder.next(population, rng.random(size).tolist(), 0, generation)
    return genes, breeder, population


@pytest.mark.parametrize("seed", range(10))
def test_it_solves_xor(seed):
    problem = gn.load_problem("xor")
    result = gn.train(problem, gn.Neat(), seed=seed)
    assert result.solved and result.network.predict(problem.x).tolist() == [0, 1, 1, 0]
    assert result.evaluations == 150 * result.epochs


def test_every_activation_of_neat_python_is_offered():
    assert set(NEAT_ACTIVATIONS) == set(neat.activations.ActivationFunctionSet().functions)


@pytest.mark.parametrize("activation", [*NEAT_ACTIVATIONS, ("sin", "relu", "gauss")])
def test_our_networks_agree_with_neat_pythons(activation):
    genes, _, population = drifted(activation)
    genes.activation_defs = neat.activations.ActivationFunctionSet()
    genes.aggregation_function_defs = neat.aggregations.AggregationFunctionSet()
    x, used = np.random.default_rng(0).normal(size=(5, 3)), set()
    for genome in population.genomes:
        theirs = neat.nn.FeedForwardNetwork.create(genome, SimpleNamespace(genome_config=genes))
        expected = [theirs.activate(row) for row in x.tolist()]
        ours = GenomeDecoder(3, 2).network(genome)
        np.testing.assert_allclose(ours(x), expected, rtol=1e-7, atol=1e-9)
        used |= set(ours.activations[:-2])
    assert len(used) == (1 if isinstance(activation, str) else 3)


def test_our_distance_is_neat_pythons():
    genes, _, population = drifted(("sin", "relu"))
    genes.compatibility_disjoint_coefficient, genes.compatibility_weight_coefficient = 1.0, 0.5
    for one, other in zip(population.genomes, population.genomes[1:], strict=False):
        expected = neat.DefaultGenome.distance(one, other, genes)
        assert assign_species([one], [other], expected + 1e-9, 2, False) == [0]
        assert assign_species([one], [other], expected - 1e-9, 2, False) == [1]


def test_weights_go_back_into_a_genome_as_they_came():
    decoder, genome = GenomeDecoder(3, 2), drifted("sigmoid")[2].genomes[-1]
    before = decoder.network(genome)
    changed = dataclasses.replace(before, weight=before.weight + 1, bias=before.bias - 2)
    after = decoder.network(decoder.with_weights(genome, changed))
    np.testing.assert_allclose(after.weight, changed.weight)
    np.testing.assert_allclose(after.bias, changed.bias)
    assert decoder.network(genome).to_json() == before.to_json()


@pytest.mark.parametrize("kind", ["fitness", "table"])
def test_a_state_resumes_to_the_same_networks(kind, penguins):
    job = Scored(distance_from_ones) if kind == "fitness" else job_for(penguins)
    trainer = gn.Neat(population=30, generations=14, patience=6, compatibility=0.4, stagnation=3)
    whole = run(trainer, job)
    # The states are asked for only now, when the run has moved on.
    for index in (0, 4, len(whole) - 2):
        state = json.loads(json.dumps(whole[index].state(), allow_nan=False))
        rest = run(trainer, job, state, seed=99)
        assert [step.state() for step in rest] == [step.state() for step in whole[index + 1 :]]
        for ours, theirs in zip(rest, whole[index + 1 :], strict=True):
            assert ours.network.to_json() == theirs.network.to_json()
            assert (ours.epochs, ours.stage) == (theirs.epochs, theirs.stage)


@pytest.mark.parametrize(
    "damage", [{"genomes": []}, {"fitness": [1.0]}, {"next_node": 0}, {"decay": "x"}, {"more": 1}]
)
def test_a_damaged_state_is_refused(damage):
    trainer, job = gn.Neat(population=10, generations=3), Scored(distance_from_ones)
    state = run(trainer, job)[0].state()
    state["search"] |= damage
    with pytest.raises(gn.InputError, match="state"):
        run(trainer, job, state)


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, -np.inf, 1e308])
def test_it_outlives_a_fitness_that_never_changes(value):
    trainer = gn.Neat(population=20, generations=12, stagnation=1, compatibility=0.3)
    steps = run(trainer, Scored(lambda _: value))
    assert steps[-1].evaluations == 20 * 12


def test_a_failed_network_never_wins():
    job = Scored(lambda network: np.nan if network.weight[0] > 0 else distance_from_ones(network))
    steps = run(gn.Neat(population=30, generations=10), job)
    assert np.isfinite(job.loss([step.network for step in steps])).all()


@pytest.mark.parametrize("size", [4, 9, 40])
def test_too_many_species_still_leave_room_for_children(size):
    _, _, population = drifted("tanh", compatibility=0.0, size=size)
    assert len(population.genomes) == size and len(population.lineages) <= size // 4
    assert max(genome.key for genome in population.genomes) >= size + 10 * size // 2


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_the_fitness_changes_nothing(scale):
    trainer = gn.Neat(population=30, generations=8, compatibility=0.6)
    plain = run(trainer, Scored(lambda network: distance_from_ones(network) - 3))
    scaled = run(trainer, Scored(lambda network: scale * (distance_from_ones(network) - 3)))
    assert scaled[-1].network.to_json() == plain[-1].network.to_json()


def test_tuning_finds_a_wide_linear_model_that_mutation_misses():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 60))
    problem = gn.Problem(x, x @ rng.normal(size=60) + 0.1 * rng.normal(size=400))
    tuned, plain = (
        gn.train(problem, gn.Neat(population=20, generations=3, tune=tune)).history.loss.min()
        for tune in (None, False)
    )
    assert tuned < 0.001 and plain > 0.1


@pytest.mark.parametrize("activation", ["exp", "inv", "log", "cube"])
def test_tuning_survives_activations_that_overflow(activation, concrete):
    trainer = gn.Neat(population=20, generations=12, activation=activation)
    assert gn.train(concrete, trainer).history.validation_loss.min() < 0.3


def test_a_budget_below_a_full_linear_model_is_met(concrete):
    result = gn.train(concrete, gn.Neat(population=30, generations=20), parameters=5)
    assert result.history.parameters.max() <= 5 and result.history.loss.min() < 0.5


def test_tuning_needs_targets():
    with pytest.raises(gn.InputError, match="tune needs"):
        run(gn.Neat(tune=True), Scored(distance_from_ones))


@pytest.mark.parametrize(
    "setting", [{"activation": ()}, {"activation": ["tanh", "x"]}, {"tune": 1}, {"add_unit": 2}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(gn.InputError, match=next(iter(setting))):
        gn.Neat(**setting)


@pytest.mark.parametrize("outputs", ["values", "classes"])
def test_measuring_genomes_gives_the_jobs_loss(outputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000 if outputs == "values" else 100, 3))
    variation = gn.Neat(add_unit=0.5, activation=("tanh", "relu")).variation(SearchSpace(3, 2))
    job = job_for(
        gn.Problem(x, x[:, :2] if outputs == "values" else np.array(list("abc"))[x.argmax(axis=1)])
    )
    breeder = Breeder(GenomeConfig(range(3), 3, job.outputs, variation), 40, 20, 0.2, 2)
    population, decoder = breeder.first(0), GenomeDecoder(3, job.outputs)
    for generation in range(1, 9):
        population = breeder.next(population, rng.random(40).tolist(), 0, generation)
    networks = list(map(decoder.network, population.genomes))
    expected = [
        job.loss(networks),
        [len(n.bias) for n in networks],
        [len(n.weight) for n in networks],
    ]
    np.testing.assert_allclose(decoder.measure(population.genomes, job), expected)


@pytest.mark.parametrize("ends", [[(-4, 0)], [(0, 1)], [(-1, 9)], [(2, 3), (3, 2)]])
def test_a_state_with_an_impossible_link_is_refused(ends):
    trainer, job = gn.Neat(population=10, generations=3), Scored(distance_from_ones)
    state = run(trainer, job)[0].state()
    state["search"]["next_node"] = 4
    state["search"]["genomes"][0][1] += [[2, 0.0, "tanh"], [3, 0.0, "tanh"]]
    assert run(trainer, job, state)
    state["search"]["genomes"][0][2] += [[pair, 1.0, True] for pair in ends]
    with pytest.raises(gn.InputError, match="state"):
        run(trainer, job, state)


def test_the_published_rules_form_species_and_solve_xor():
    result = gn.train(gn.load_problem("xor"), "neat-2002", seed=0)
    assert result.solved and result.evaluations == 150 * result.epochs
    assert result.history.species.max() > 3
    assert {each.name for each in result.network.activations} == {"sigmoid"}


def test_many_small_species_beside_a_large_one_keep_the_population_at_its_size():
    shares = [1.0] + [0.0] * 11
    arguments = shares, [139] + [1] * 11, 150, 2
    assert sum(_Reproduction.compute_spawn(*arguments)) == 150
    arguments = shares, [60] + [1] * 11, 24, 2
    assert sum(neat.DefaultReproduction.compute_spawn(*arguments)) > 24 + 1
    assert _Reproduction.compute_spawn(*arguments) == [2] * 12
