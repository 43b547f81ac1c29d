"""The genomes and operators of the four older encodings, and the evolution that they share."""

import json
import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import grownets as gn
from grownets.models.activations.catalogue import as_activation
from grownets.trainers.evolution.cellular import Symbol, subtree_end
from grownets.trainers.evolution.pdgp import GridNode
from grownets.trainers.evolution.phenotype import Frame
from grownets.trainers.evolution.structured import BITS, WEIGHTS, Chromosome, crossed
from grownets.trainers.evolution.truncation import survivors
from grownets.trainers.game_job import GameJob

each_encoding = pytest.mark.parametrize("kind", [gn.StructuredGa, gn.Pdgp, gn.Gnarl, gn.Cellular])


def frame(inputs=2, outputs=1, budget=None):
    return Frame(inputs, outputs, as_activation("tanh"), 1.0, budget)


def game(fitness):
    return gn.Problem.from_fitness(fitness, inputs=2, outputs=1)


def closeness(network):
    return -abs(network([[1.0, 2.0]])[0, 0] - 0.7)


@each_encoding
def test_it_solves_xor_on_18_seeds_of_20(kind):
    xor = gn.load_problem("xor")
    networks = [gn.train(xor, kind(), seed=seed).network for seed in range(20)]
    assert sum(np.abs(network(xor.x) - xor.targets).max() < 0.4 for network in networks) >= 18


@each_encoding
def test_it_finds_the_column_that_matters_in_a_wide_table_within_a_budget(kind):
    x = np.random.default_rng(0).normal(size=(100, 60))
    network = gn.train(gn.Problem(x, x[:, 41]), kind(generations=100), parameters=5).network
    assert 41 in network.used_features and network.parameters <= 5
    assert np.mean((network.predict(x) - x[:, 41]) ** 2) < 0.1


@each_encoding
@given(seed=st.integers(0, 999), inputs=st.integers(1, 4), outputs=st.integers(1, 3))
def test_a_descendant_computes_what_its_neurons_describe(kind, seed, inputs, outputs):
    trainer, rng, whole = kind(), Random(seed), frame(inputs, outputs)
    genomes = [trainer.spawn(whole, rng) for _ in range(3)]
    for _ in range(8):
        before = repr(genomes)
        children = [trainer.breed(genomes, turn, whole, rng) for turn in range(3)]
        assert repr(genomes) == before
        genomes = children
    neurons, x = trainer.develop(genomes[0], whole), [rng.gauss(0, 1) for _ in range(inputs)]

    values, nets = dict(enumerate(x)), []
    for node, (bias, links) in neurons.items():
        heard = [weight * values[n] for n, weight in links.items() if weight and n in values]
        nets.append(bias + sum(heard))
        if heard:
            values[node] = math.tanh(nets[-1])
    network = whole.network(neurons)
    assert network([x])[0] == pytest.approx(nets[-outputs:], abs=1e-9)
    for budget in (outputs, outputs + 1, outputs + 5):
        small = frame(inputs, outputs, budget).network(neurons)
        assert len(small.weight) + len(small.bias) <= budget
        assert set(small.weight) <= set(network.weight)


def test_a_budget_keeps_the_strongest_links_that_it_pays_for():
    neurons = {2: (0.1, {0: 0.2, 1: -3.0}), 3: (0.5, {0: 1.0, 1: 0.3, 2: -2.0})}
    kept = {size: frame(budget=size).network(neurons).weight.tolist() for size in (2, 4, 5, 6)}
    assert kept == {2: [1], 4: [-3, -2], 5: [-3, 1, -2], 6: [-3, 1, 0.3, -2]}


@each_encoding
def test_only_the_order_of_the_rewards_matters(kind):
    def run(fitness):
        steps = kind(population=10, generations=8).steps(
            GameJob(game(fitness)), np.random.default_rng(0)
        )
        return [step.network.to_json() for step in steps]

    assert run(closeness) == run(lambda network: 1e9 * math.exp(closeness(network)))


@each_encoding
def test_a_stalled_population_is_replaced_and_every_state_resumes(kind):
    trainer = kind(population=10, generations=7, stagnation=2)
    job = GameJob(game(lambda network: 1.0))
    steps = list(trainer.steps(job, np.random.default_rng(0)))
    assert np.diff([0, *(step.evaluations for step in steps)]).tolist() == [10] * 7
    for done, step in enumerate(steps, 1):
        rest = trainer.steps(job, np.random.default_rng(1), json.loads(json.dumps(step.state())))
        assert [each.state() for each in rest] == [each.state() for each in steps[done:]]


def test_the_state_of_another_encoding_is_refused():
    job, rng = GameJob(game(closeness)), np.random.default_rng(0)
    state = next(gn.Pdgp().steps(job, rng)).state()
    with pytest.raises(gn.InputError, match="not the state of a Gnarl run"):
        next(gn.Gnarl().steps(job, rng, state))


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (gn.StructuredGa, "population", 3),
        (gn.StructuredGa, "units", 2.5),
        (gn.Pdgp, "rows", 0),
        (gn.Pdgp, "activation", "tahn"),
        (gn.Gnarl, "power", math.nan),
        (gn.Cellular, "structure", 0.9),
    ],
)
def test_a_bad_setting_is_named(kind, setting, value):
    with pytest.raises(gn.InputError, match=setting):
        kind(**{setting: value})


def test_neighbouring_weights_differ_by_one_bit():
    codes = [int(code, 2) for code in sorted(WEIGHTS, key=WEIGHTS.get)]
    assert len(codes) == 2**BITS
    assert all((codes[at] ^ codes[at - 1]).bit_count() == 1 for at in range(1, len(codes)))


def test_switches_decide_which_weights_are_expressed():
    codes = list(WEIGHTS)[10:80:10]
    w = [WEIGHTS[code] for code in codes]
    neurons = gn.StructuredGa(units=1).develop(Chromosome("1010101", "".join(codes)), frame())
    assert neurons == {2: (w[0], {1: w[2]}), 3: (0.0, {0: w[4], 2: w[6]})}


def test_crossover_hands_on_silent_weights():
    mother, father = (Chromosome("0" * 20, bit * 20 * BITS) for bit in "01")
    child = crossed(mother, father, Random(0))
    assert child.switches == mother.switches and len(child.weights) == 20 * BITS
    assert set(child.weights.strip("0")) == {"1"}


def test_a_subgraph_is_shifted_on_the_grid_and_wraps_round():
    # Two inputs, so places 0 to 2 (the first row) are the senders 2 to 4.
    blank = GridNode(0.0, ((0, 9.0),))
    low, top = GridNode(0.1, ((1, 2.0),)), GridNode(0.2, ((0, 3.0), (4, 4.0)))
    mother, father = (blank,) * 7, (blank, blank, low, blank, top, blank, blank)
    beside = gn.Pdgp().grafted(mother, 5, father, 4, frame())
    assert beside == (low, *mother[:4], GridNode(0.2, ((0, 3.0), (2, 4.0))), blank)
    lower = gn.Pdgp().grafted(mother, 1, father, 4, frame())
    assert lower == (blank, GridNode(0.2, ((0, 3.0),)), *mother[:5])


def test_a_worse_parent_is_mutated_more_strongly():
    trainer, rng = gn.Gnarl(), Random(0)
    parents = [{14: (0.0, {0: 1.0})}] * 10
    best, worst = (
        np.std([trainer.breed(parents, rank, frame(), rng)[14][0] for _ in range(500)])
        for rank in (0, 9)
    )
    assert worst / best == pytest.approx(10, rel=0.25)


def test_structural_mutation_keeps_the_parents_behaviour_where_it_only_adds():
    trainer, rng = gn.Gnarl(structure=1), Random(0)
    parent = {14: (0.5, {})}
    children = [trainer.mutated(parent, 0.0, frame(), rng) for _ in range(20)]
    assert all(len(child) == 2 for child in children)
    assert all(frame().network(trainer.develop(c, frame()))([[1, 2]]) == 0.5 for c in children)


def test_a_program_divides_a_cell_in_parallel_and_in_series():
    tree = (
        *(Symbol("in", 0, 2.0), Symbol("in", 3, -1.0), Symbol("par")),
        *(Symbol("cut", 1), Symbol("out", 0, 3.0), Symbol("bias", 0, 0.5), Symbol("wire")),
        *(Symbol("seq"), Symbol("end"), Symbol("in", 0, 4.0), Symbol("end")),
    )
    network = frame().network(gn.Cellular().develop(tree, frame()))
    a, b = 0.3, 0.8
    assert network([[a, b]])[0, 0] == pytest.approx(
        3 * (2 * a + 0.5) + math.tanh(4 * math.tanh(2 * a - b))
    )
    assert (network.hidden_units, network.depth) == (2, 2)


def test_trees_stay_whole_and_within_their_limit():
    trainer, rng = gn.Cellular(max_symbols=30, crossover=0.5, structure=0.5), Random(0)
    trees = [trainer.spawn(frame(), rng) for _ in range(10)]
    for _ in range(50):
        trees = [trainer.breed(sorted(trees, key=len)[::-1], 0, frame(), rng) for _ in trees]
        assert all(subtree_end(tree, 0) == len(tree) <= 30 for tree in trees)


def test_copies_of_the_best_do_not_crowd_out_other_survivors():
    scored = [(1.0, "best"), (1.0, "copy"), (3.0, "third"), (1.0, "another copy"), (2.0, "second")]
    assert [name for _, name in survivors(scored, 4)] == ["best", "second", "third", "copy"]
