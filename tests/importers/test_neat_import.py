import copy
import json
import math
from types import SimpleNamespace

import neat
import numpy as np
import pytest
from neat.activations import ActivationFunctionSet
from neat.aggregations import AggregationFunctionSet
from neat.export import export_network_json
from neat.genes import DefaultConnectionGene, DefaultNodeGene

import grownets as gn

ACTIVATIONS = list(ActivationFunctionSet().functions)
AGGREGATIONS = ["sum", "mean", "product", "max", "min"]
X = np.random.default_rng(0).uniform(-1, 1, (10, 3))


@pytest.fixture
def config():
    settings = SimpleNamespace(
        input_keys=[-1, -2, -3],
        output_keys=[0, 1],
        feed_forward=True,
        activation_defs=ActivationFunctionSet(),
        aggregation_function_defs=AggregationFunctionSet(),
    )
    return SimpleNamespace(genome_config=settings)


def genome_of(nodes, links):
    """From {key: (activation, aggregation, bias, response)} and {(from, to): (weight, enabled)}."""
    genome = neat.DefaultGenome(0)
    for key, fields in (
        {0: ("tanh", "sum", 0.0, 1.0), 1: ("tanh", "sum", 0.0, 1.0)} | nodes
    ).items():
        gene = genome.nodes[key] = DefaultNodeGene(key)
        gene.activation, gene.aggregation, gene.bias, gene.response = fields
    for innovation, (key, fields) in enumerate(links.items()):
        gene = genome.connections[key] = DefaultConnectionGene(key, innovation=innovation)
        gene.weight, gene.enabled = fields
    return genome


def random_genome(rng):
    order = [-1, -2, -3, *range(10, 10 + rng.integers(6)), 0, 1]
    nodes = {
        key: (
            str(rng.choice(ACTIVATIONS)),
            str(rng.choice(AGGREGATIONS)),
            *rng.normal(size=2).tolist(),
        )
        for key in order[3:]
    }
    links = {
        (sender, key): (rng.normal(), rng.random() < 0.8)
        for at, key in enumerate(order)
        for sender in order[:at]
        if key >= 0 and rng.random() < 0.5
    }
    return genome_of(nodes, links)


def expected_outputs(genome, config, x=X):
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    return np.array([network.activate(row) for row in x.tolist()])


def document_of(genome, config):
    return json.loads(export_network_json(neat.nn.FeedForwardNetwork.create(genome, config)))


@pytest.fixture
def load(tmp_path):
    def load_document(document):
        (tmp_path / "network.json").write_text(json.dumps(document))
        return gn.load(tmp_path / "network.json")

    return load_document


def test_random_genomes_match_neat_python(config, load):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        genome = random_genome(rng)
        try:
            networks = gn.from_neat(genome, config), load(document_of(genome, config))
        except gn.InputError as error:
            assert "a product of exp" in str(error) or "a product of inv" in str(error)
            refused += 1
            continue
        for network in networks:
            np.testing.assert_allclose(network(X), expected_outputs(genome, config), 1e-9, 1e-9)
    assert 0 < refused < 30


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_match_far_into_their_clipped_ranges(config, activation):
    genome = genome_of({0: (activation, "sum", 0.0, 1.0)}, {(-1, 0): (1.0, True)})
    x = np.outer([-100, -13, -3.5, -1e-8, 0, 1e-8, 0.7, 3.5, 13, 100], np.ones(3))
    expected = expected_outputs(genome, config, x)
    np.testing.assert_allclose(gn.from_neat(genome, config)(x), expected, 1e-12, 1e-12)


@pytest.mark.parametrize("aggregation", ["max", "min"])
@pytest.mark.parametrize("second", ["exp", "tanh"])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_huge_loser_does_not_swamp_an_extreme(config, aggregation, second, sign):
    nodes = {5: ("exp", "sum", 0.0, 50.0), 6: (second, "sum", 0.0, 50.0)}
    links = {(-1, 5): 1.0, (-2, 6): 1.0, (5, 0): sign, (6, 0): sign}
    genome = genome_of(
        nodes | {0: ("identity", aggregation, 0.3, 1.0)},
        {key: (weight, True) for key, weight in links.items()},
    )
    expected = expected_outputs(genome, config)
    np.testing.assert_allclose(gn.from_neat(genome, config)(X), expected, 1e-12, 1e-12)


@pytest.mark.parametrize("name", ["xor_sigmoid", "half_adder_two_outputs", "mixed"])
def test_real_files_match_their_expected_outputs(shared, name):
    network = gn.load(shared / f"networks/neat/{name}.json")
    table = np.loadtxt(shared / f"networks/neat/{name}.expected.csv", delimiter=",", skiprows=1)
    x, y = np.hsplit(table, [network.inputs])
    np.testing.assert_allclose(network(x), y, rtol=0, atol=1e-9)


def test_a_real_recurrent_file_loads(shared):
    assert gn.load(shared / "networks/neat/recurrent.json").states > 0


def test_recurrent_genomes_match_step_by_step(config, load):
    config.genome_config.feed_forward = False
    rng = np.random.default_rng(0)
    for _ in range(60):
        keys = [*range(10, 10 + rng.integers(5)), 0, 1]
        kinds = ["tanh", "sigmoid", "relu", "sin", "clamped", "identity"]
        nodes = {
            key: (str(rng.choice(kinds)), str(rng.choice(AGGREGATIONS)), *rng.uniform(-1, 1, 2))
            for key in keys
        }
        links = {
            (sender, key): (rng.uniform(-1, 1), rng.random() < 0.8)
            for key in keys
            for sender in [-1, -2, -3, *keys]
            if rng.random() < 0.3
        }
        genome = genome_of(nodes, links)
        theirs = neat.nn.RecurrentNetwork.create(genome, config)
        document = json.loads(export_network_json(theirs))
        expected = [theirs.activate(row) for row in X.tolist()]
        for model in (gn.from_neat(genome, config), load(document)):
            np.testing.assert_allclose(model(X), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (("tanh", "median", 0.0, 1.0), "median"),
        (("tanh", "maxabs", 0.0, 1.0), "maxabs"),
        (("tanh", "product", 0.0, 1.0), "product of inv"),
        (("relu", "sum", 0.0, 1.0), "custom activation"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(config, load, node, message):
    config.genome_config.activation_defs.add("relu", lambda z: z + 1)
    links = dict.fromkeys([(-1, 5), (5, 0), (-2, 0)], (1.0, True))
    genome = genome_of({0: node, 5: ("inv", "sum", 0.0, 1.0)}, links)
    with pytest.raises(gn.InputError, match=message):
        gn.from_neat(genome, config)
    with pytest.raises(gn.InputError, match=message):
        load(document_of(genome, config))


def test_a_cycle_in_a_feedforward_genome_is_refused(config, load):
    looped = genome_of({}, dict.fromkeys([(-1, 0), (0, 1), (1, 0)], (1.0, True)))
    with pytest.raises(gn.InputError, match="cycle"):
        gn.from_neat(looped, config)
    with pytest.raises(gn.InputError, match="cycle"):
        load(document_of(looped, config))


def test_a_file_past_the_limit_is_refused(config, load):
    document = document_of(genome_of({}, {}), config)
    with pytest.raises(gn.InputError, match="limit"):
        load(document | {"connections": [0] * 500_001})


def test_a_mutated_file_loads_or_is_refused(config, load):
    rng, loaded = np.random.default_rng(0), 0
    documents = [document_of(random_genome(rng), config) for _ in range(10)]
    strays = [None, True, 0, 1, -1, 10, 11, 10**400, 1e308, 5e-324, math.nan, "product", [], {}]
    for _ in range(600):
        place = document = copy.deepcopy(documents[rng.integers(10)])
        while True:
            keys = list(place) if isinstance(place, dict) else range(len(place))
            key = keys[rng.integers(len(keys))]
            if not (place[key] and isinstance(place[key], dict | list) and rng.random() < 0.9):
                break
            place = place[key]
        place[key] = strays[rng.integers(len(strays))]
        if rng.random() < 0.1:
            del place[key]
        try:
            network = load(document)
        except gn.InputError:
            continue
        loaded += 1
        assert np.isfinite([*network.weight, *network.bias]).all()
    assert 50 < loaded < 550


def test_a_product_that_would_lose_its_digits_is_refused(config):
    nodes = dict.fromkeys((5, 6, 7), ("cube", "sum", 0.0, 1.0))
    links = {(-1, 5): 4.0, (5, 6): 1.0, (6, 7): 1.0, (7, 0): 1.0, (-2, 0): 1.0}
    genome = genome_of(
        nodes | {0: ("identity", "product", 0.0, 1.0)},
        {key: (weight, True) for key, weight in links.items()},
    )
    with pytest.raises(gn.InputError, match="orders of magnitude"):
        gn.from_neat(genome, config)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_far_tails_match_behind_a_reciprocal(config, activation):
    kinds = {10: activation, 11: "identity", 0: "inv"}
    nodes = {key: (kind, "sum", 0.0, 1.0) for key, kind in kinds.items()}
    genome = genome_of(nodes, dict.fromkeys([(-1, 10), (10, 11), (11, 0)], (1.0, True)))
    x = np.outer([-100, -13, -8, -7, -5, -3.5, 3.5, 13, 100], [1, 0, 0])
    np.testing.assert_allclose(
        gn.from_neat(genome, config)(x), expected_outputs(genome, config, x), 1e-9
    )
