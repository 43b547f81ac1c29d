"""Ask and tell, and fitness that is noisy or moves."""

import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest

import grownets as gn
from benchmarks.memory import recall
from grownets._util.interrupts import current_deadline
from grownets.trainers.evolution.evolution import EVOLUTION_FILE
from grownets.trainers.neat.genome import delayed
from grownets.trainers.registry import as_trainer
from grownets.trainers.run_file import write_run

METHODS = ["neat", "sga", "pdgp", "gnarl", "cellular"]
each_method = pytest.mark.parametrize("method", METHODS)
EDITS = 100
ROW = np.array([[1.0, -0.5, 0.25]])


def small(method, **settings):
    return replace(as_trainer(method), **{"population": 12} | settings)


def miss(model, aim=1.0):
    return float(np.abs(model(ROW) - aim).sum())


def evolved(method, generations=5, **settings):
    search = gn.Evolution(small(method, **settings), inputs=["a", "b", "c"], outputs=2, seed=1)
    return advanced(search, generations)


def advanced(search, generations):
    for _ in range(generations):
        search.tell([-miss(member) for member in search.ask()])
    return search


@each_method
def test_each_member_acts_on_its_own_row(method):
    population = evolved(method).ask()
    rows = np.random.default_rng(0).normal(size=(12, 3))
    expected = [member([row])[0] for member, row in zip(population, rows, strict=True)]
    np.testing.assert_allclose(population.act(rows), expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(population.act(np.asfortranarray(rows)), population.act(rows))
    assert population.sizes.tolist() == [member.parameters for member in population]
    assert population[-1] is population[11] and population[0].columns == ("a", "b", "c")


@each_method
def test_train_is_the_same_loop(method):
    game = gn.Problem.from_fitness(lambda model: -miss(model), inputs=3, outputs=2)
    result = gn.train(game, small(method, generations=5), seed=1)
    assert evolved(method).history.best_fitness.tolist() == (-result.history.loss).tolist()


@each_method
def test_the_champion_never_gets_worse_under_a_fixed_fitness(method):
    search = evolved(method, 25, stagnation=2)
    assert search.history.best_fitness.is_monotonic_increasing
    assert -miss(search.champion) == search.history.best_fitness.iloc[-1]
    assert search.history.evaluations.tolist() == list(range(12, 301, 12))


@each_method
@pytest.mark.parametrize("generations", [0, 6])
def test_a_saved_run_goes_on_as_an_unbroken_one(method, generations, tmp_path):
    search = evolved(method, generations, stagnation=2)
    search.ask()
    search.save(tmp_path / "run.json")
    loaded = gn.Evolution.load(tmp_path / "run.json")
    assert loaded.trainer == search.trainer
    assert not generations or loaded.champion.to_json() == search.champion.to_json()
    assert advanced(loaded, 4).history.equals(advanced(search, 4).history)
    assert loaded.champion.to_json() == search.champion.to_json()


@each_method
def test_it_follows_a_fitness_that_moves(method):
    search = evolved(method, 10, population=40)
    for _ in range(25):
        search.tell([-10 - miss(member, -1.0) for member in search.ask()])
    assert search.history.best_fitness.iloc[-1] == -10 - miss(search.champion, -1.0) > -11


@each_method
@pytest.mark.parametrize("seeded", [False, True])
def test_train_reports_no_stale_score(method, seeded):
    """Scores were higher before the aim moved, so the best ever is the wrong network."""
    rules = {"aim": 1.0, "bonus": 10.0}

    def fitness(model, seed=0):
        return rules["bonus"] - miss(model, rules["aim"])

    def move(record):
        if record.epochs == 3:
            rules.update(aim=-1.0, bonus=0.0)

    game = gn.Problem.from_fitness(fitness, inputs=3, outputs=1, seeded=seeded)
    result = gn.train(game, small(method, generations=15, patience=5), progress=move)
    assert result.reward == pytest.approx(fitness(result.network)) and result.reward > -1
    assert result.history.loss[3:].min() >= 0 and result.epochs == 15


def test_a_move_after_the_last_generation_is_noticed():
    bonus = [10.0]
    game = gn.Problem.from_fitness(lambda model: bonus[0] - miss(model), inputs=3, outputs=1)
    result = gn.train(game, small("neat", generations=1), progress=lambda _: bonus.insert(0, 0.0))
    assert result.reward == -miss(result.network)


def test_a_lucky_score_is_neither_reported_nor_taken_for_a_solution():
    rng = np.random.default_rng(0)
    game = gn.Problem.from_fitness(lambda _: rng.normal(), inputs=3, outputs=1, goal=2.5)
    result = gn.train(game, gn.Neat(generations=12))
    assert not result.solved and abs(result.history.loss[1:].mean()) < 1


def test_a_checkpoint_resumes_a_fitness_that_moves(tmp_path):
    records = []
    game = gn.Problem.from_fitness(lambda model: -miss(model, len(records)), inputs=3, outputs=1)
    call = {"trainer": small("neat", generations=5), "checkpoint": tmp_path / "run.json"}

    def stop_at_three(record):
        records.append(record)
        if record.epochs == 3:
            current_deadline().interrupt()

    with pytest.warns(UserWarning, match="interrupted"):
        gn.train(game, **call, progress=stop_at_three)
    gn.train(game, **call, progress=records.append)
    assert [record.epochs for record in records] == [1, 2, 3, 4, 5]


def test_a_loaded_run_has_its_front(tmp_path):
    search = evolved("gnarl")
    search.save(tmp_path / "run.json")
    front = gn.Evolution.load(tmp_path / "run.json").front
    assert [each.fingerprint for each in front] == [each.fingerprint for each in search.front]
    assert front[-1].fingerprint == search.champion.fingerprint


def test_names_may_be_an_array():
    assert gn.Evolution("cma", np.array(["a", "b"]), 1).ask()[0].columns == ("a", "b")


def test_a_saved_run_that_is_opened_as_a_model_is_named(tmp_path):
    evolved("gnarl").save(tmp_path / "run.json")
    with pytest.raises(gn.InputError, match="its format is 'grownets-evolution'"):
        gn.load(tmp_path / "run.json")


def test_failed_members_rank_last_and_stay_out_of_the_mean():
    search = evolved("neat", 0)
    population = search.ask()
    search.tell([math.inf, math.nan, 2.0] + [1.0] * 9)
    assert search.champion is population[2]
    assert search.history.mean_fitness[0] == pytest.approx(1.1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda search: search.tell([0] * 12), "call ask before"),
        (lambda search: search.champion, "no champion yet"),
        (lambda search: search.tell([0] * len(search.ask()[1:])), "each of the 12 members"),
        (lambda search: search.ask().act(ROW), r"the shape \(12, 3\)"),
        (lambda search: gn.Evolution("cascade", 2, 1), "Use one of: .*neat"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(gn.InputError, match=message):
        misuse(evolved("neat", 0))


RECURRENT = [gn.Neat(recurrent=True, add_unit=0.7, delete_unit=0.2), gn.Gnarl(recurrent=True)]
each_recurrent = pytest.mark.parametrize("trainer", RECURRENT, ids=["neat", "gnarl"])


def drifted(trainer, **options):
    search = gn.Evolution(replace(trainer, population=20), inputs=3, outputs=2, **options)
    rng = np.random.default_rng(0)
    for _ in range(12):
        search.tell(rng.random(len(search.ask())))
    return search


@each_recurrent
def test_each_member_keeps_its_own_state_until_it_is_reset(trainer, tmp_path):
    drifted(trainer).save(tmp_path / "run.json")
    population = gn.Evolution.load(tmp_path / "run.json").ask()
    x = np.random.default_rng(0).normal(size=(8, 20, 3))
    done = np.arange(20) % 2 == 0
    before = [population.act(rows) for rows in x[:4]]
    population.reset(done)
    actions = np.array(before + [population.act(rows) for rows in x[4:]])
    for at, member in enumerate(population):
        episodes = np.split(x[:, at], 2 if done[at] else 1)
        expected = np.concatenate([member(episode) for episode in episodes])
        np.testing.assert_allclose(actions[:, at], expected, rtol=1e-9, atol=1e-12)
    population.reset()
    np.testing.assert_array_equal(population.act(x[0]), actions[0])
    assert population.sizes.tolist() == [member.parameters for member in population]
    assert min(member.states for member in population) > 0


def test_a_delayed_link_carries_the_value_of_the_step_before():
    """The reference steps through the genes themselves."""
    search = drifted(RECURRENT[0])
    x = np.random.default_rng(1).normal(size=(5, 3))
    for member, genome in zip(search.ask(), search._asked[0].pool.genomes, strict=True):

        def value(key, step, genome=genome):
            if key < -3:
                return value(delayed(key, 3), step - 1) if step else 0.0
            if key < 0:
                return x[step, -1 - key]
            links = [each for each in genome.connections.values() if each.enabled]
            net = sum(
                each.weight * value(each.key[0], step) for each in links if each.key[1] == key
            )
            net += genome.nodes[key].bias
            return net if key < 2 else math.tanh(2.5 * net)

        expected = [[value(key, step) for key in range(2)] for step in range(4)]
        np.testing.assert_allclose(member(x[:4]), expected, rtol=1e-9, atol=1e-12)


@each_recurrent
def test_recurrent_members_keep_to_a_budget(trainer):
    assert max(member.parameters for member in drifted(trainer, parameters=7).ask()) <= 7


@each_recurrent
def test_it_recalls_three_bits(trainer):
    assert recall(trainer, seed=0)[1] is not None


def test_a_recurrent_run_resumes_from_a_checkpoint(tmp_path):
    game = gn.load_problem("double-pole-no-velocities")
    trainer = gn.Neat(recurrent=True, population=20, generations=4)
    gn.train(game, trainer, evaluations=40, checkpoint=tmp_path / "run.json")
    resumed = gn.train(game, trainer, checkpoint=tmp_path / "run.json").network
    assert isinstance(resumed, gn.Recurrent)
    assert resumed.to_json() == gn.train(game, trainer).network.to_json()


def places(data):
    """Each container in the data, with each of its keys."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


@pytest.mark.parametrize("trainer", [*METHODS, "neat-2002", *RECURRENT, "cma", gn.Cma(memory=2)])
def test_an_edited_file_is_refused_or_goes_on(trainer, tmp_path):
    """The digest is made anew, so that the checks behind it are reached."""
    path = tmp_path / "run.json"
    evolved(trainer, 3, population=4).save(path)
    text = path.read_text()
    rng = random.Random(0)
    values = [None, -1, -9, 0, 3, 10**6, 10**30, 1e308, "x", "1", [], {}, [[]], True]
    refused = 0
    for _ in range(EDITS):
        run = json.loads(text)["run"]
        container, key = rng.choice(list(places(run)))
        if rng.random() < 0.2:
            del container[key]
        else:
            container[key] = rng.choice(values)
        write_run(path, EVOLUTION_FILE, run)
        try:
            search = gn.Evolution.load(path)
            for _ in range(3):
                population = search.ask()
                search.tell(population.act(np.ones((len(population), population[0].inputs)))[:, 0])
        except gn.InputError:
            refused += 1
    assert 0 < refused < EDITS


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"population": 12', '"population": 13'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 9', 1), "upgrade grownets"),
        (lambda text: "\x80\x04K\x01.", "not a grownets saved evolution"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(edit, message, tmp_path):
    path = tmp_path / "run.json"
    evolved("neat", 1).save(path)
    path.write_text(edit(path.read_text()), "latin-1")
    with pytest.raises(gn.InputError, match=message):
        gn.Evolution.load(path)
