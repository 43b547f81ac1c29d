import codecs
from dataclasses import replace

import numpy as np
import pytest

import grownets as gn
from benchmarks import neat_peer

CONFIG = """#--- Réglages ---#
[NEAT]
fitness_criterion = max
pop_size          = 30

[DefaultGenome]
activation_default     = sigmoid
activation_mutate_rate = 0.0
activation_options     = sigmoid relu
conn_delete_prob       = 0.4
feed_forward           = False
num_hidden             = 2

[DefaultReproduction]
elitism = 1
"""
EXPECTED = gn.Neat(
    population=30,
    activation="sigmoid",
    output_activation="sigmoid",
    delete_link=0.4,
    recurrent=True,
    hidden=2,
    elitism=1,
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "config").write_bytes(content.encode() if isinstance(content, str) else content)
        return gn.Neat.from_config(tmp_path / "config")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CONFIG,
        CONFIG.replace("\n", "\r\n").encode("cp1252"),
        codecs.BOM_UTF8 + CONFIG.encode(),
        CONFIG.encode("utf-16"),
        CONFIG.replace("= 30", "= 30  # was 150%").replace("num_hidden", "   num_hidden"),
        CONFIG.replace("DefaultGenome", "BirdGenome").replace("False", "no").replace(" =", ":"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_settings(read, content):
    assert read(content) == EXPECTED


def test_the_values_are_those_that_neat_python_reads():
    with neat_peer.config_file(2, add_link=0.7, add_unit=0.1, bias_power=0.25) as path:
        ours = gn.Neat.from_config(path, population=9)
        theirs = neat_peer.read_config(path)
    genes = theirs.genome_config
    assert (ours.add_link, ours.add_unit) == (genes.conn_add_prob, genes.node_add_prob)
    assert ours.bias_power == genes.bias_mutate_power and ours.population == 9
    assert ours.stagnation == theirs.stagnation_config.max_stagnation


def test_outputs_pass_through_the_activation_only_where_the_user_reads_them(read):
    trainer = replace(read(CONFIG), recurrent=False, generations=2)
    population = gn.Evolution(trainer, inputs=2, outputs=1).ask()
    actions = population.act(np.full((30, 2), 5.0))
    assert 0 <= actions.min() < actions.max() <= 1 and population[0].hidden_units == 2
    policy = gn.train(gn.load_problem("double-pole"), trainer).network
    assert policy(np.random.default_rng(0).normal(size=(200, 6)) * 100).min() < 0


def test_activations_that_mutate_are_all_used(read):
    assert read(CONFIG.replace("rate = 0.0", "rate = 0.1")).activation == ("sigmoid", "relu")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("aggregation_default = product", "aggregations"),
        ("a_init_mean = 0.02", "spiking"),
        ("time_constant_mutate_rate = 0.1", "continuous-time"),
    ],
)
def test_another_kind_of_unit_gives_a_warning(read, line, message):
    with pytest.warns(UserWarning, match=message):
        read(CONFIG + line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFIG.replace("0.4", "0,4"), "conn_delete_prob must be a number, not '0,4'"),
        (CONFIG.replace("= 30", "= 2"), "config: population must be"),
        (CONFIG.replace("= sigmoid\n", "= my_own\n"), "unknown .*activation 'my_own'"),
        (CONFIG + "elitism = 2", "'elitism' .* already exists"),
        ("pop_size = 5", "no section headers"),
        (b"\x80\x04\x00\x81\x8d", "not a neat-python config"),
        pytest.param("#" * 2**21, "larger than the limit", id="large"),
    ],
)
def test_a_bad_file_is_explained(read, content, message):
    with pytest.raises(gn.InputError, match=message):
        read(content)


def test_the_command_takes_a_config_a_budget_and_a_plot(command, tmp_path):
    (tmp_path / "config").write_text(CONFIG, "utf-8")
    options = ["--neat-config", tmp_path / "config", "--evaluations=70", "--plot=history.png"]
    for start in ([], ["--start=first.json"]):
        out = "second.json" if start else "first.json"
        finished = command("train", "double-pole", *map(str, options), *start, "--out", out)
        assert "(60 evaluations): evaluation limit" in finished.out, finished.err
        assert "Saved history.png" in finished.err and isinstance(gn.load(out), gn.Recurrent)
