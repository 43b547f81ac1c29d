import json
import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import grownets as gn
from grownets.models.encoding import Encoding
from grownets.trainers import table_job
from grownets.trainers.registry import as_trainer
from grownets.trainers.training import playing_methods

SMALL = gn.Neat(population=10, generations=6)
# Users hold files like these, so they are never saved anew: the code must go on reading them.
VERSION_1 = Path(__file__).parent / "checkpoints-v1"


def game_of(function, **options):
    return gn.Problem.from_fitness(function, inputs=2, outputs=1, **options)


def closeness(network, seed=0):
    return -abs(network([[seed % 5, 1.0]])[0, 0] - math.pi)


def outcome(result):
    networks = [each.to_json() for each in (result.network, *result.stages)]
    return networks, result.records, result.stop, result.solved


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.mark.parametrize(
    ("problem", "method"),
    [
        *((game_of(closeness), method) for method in playing_methods()),
        (game_of(closeness, seeded=True), "neat"),
        (gn.load_problem("parity-3"), "neat"),
    ],
)
def test_a_run_in_many_sittings_gives_the_same_result(path, problem, method):
    trainer = replace(as_trainer(method), population=10, generations=5)
    sittings = [gn.train(problem, trainer, seed=3, seconds=0, checkpoint=path) for _ in range(7)]
    assert [each.epochs for each in sittings] == [1, 2, 3, 4, 5, 5, 5]
    assert outcome(sittings[-1]) == outcome(gn.train(problem, trainer, seed=3))
    assert path.read_text().startswith('{"format": "grownets-checkpoint"')
    assert [each.name for each in path.parent.iterdir()] == ["run.json"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_run_resumes_after_ctrl_c_or_a_crash(path, error):
    calls = iter(range(35))

    def failing(network):
        if next(calls, None) is None:
            raise error
        return closeness(network)

    with pytest.raises(error):
        gn.train(game_of(failing), SMALL, checkpoint=path, keep_on_interrupt=False)
    seen = []
    resumed = gn.train(game_of(closeness), SMALL, checkpoint=path, progress=seen.append)
    assert seen[0].epochs > 1 and outcome(resumed) == outcome(gn.train(game_of(closeness), SMALL))


@dataclass(frozen=True, kw_only=True)
class Guesses:
    """It leaves its random generator to `train`, and its first guess earns no reward."""

    def steps(self, job, rng, state=None):
        for count in range(state["done"] if state else 0, 4):
            network = gn.Network.from_layers([rng.normal(size=(2, 1)) * count], None, ["identity"])
            yield gn.Step(network, count, state=lambda: {"done": count + 1, "Infinity": math.inf})  # noqa: B023


def test_the_generator_and_infinities_survive_in_strict_json(path):
    game = game_of(lambda network: closeness(network) if network.weight.any() else math.nan)
    gn.train(game, Guesses(), seconds=0, checkpoint=path)
    saved = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert saved["run"]["state"] == {"done": 2, "Infinity": math.inf}
    assert outcome(gn.train(game, Guesses(), checkpoint=path)) == outcome(gn.train(game, Guesses()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "its seed is 0"),
        ({"parameters": 9}, "its parameter budget"),
        ({"trainer": replace(SMALL, population=11)}, "its setting population is 10"),
        ({"trainer": gn.Neat(generations=6)}, "its setting population is 10"),
        ({"trainer": replace(SMALL, survival=0.9)}, "its setting survival"),
        ({"trainer": "gnarl"}, "its method is neat"),
        ({"problem": gn.load_problem("xor")}, "its problem is fitness"),
        ({"problem": game_of(lambda network: closeness(network, 1))}, "another fitness function"),
    ],
)
def test_another_run_is_refused_and_the_file_is_kept(path, change, message):
    call = {"problem": game_of(closeness), "trainer": SMALL, "checkpoint": path}
    gn.train(**call, seconds=0)
    before = path.read_bytes()
    with pytest.raises(gn.InputError, match=message):
        gn.train(**call | change)
    assert path.read_bytes() == before


def test_other_rows_are_refused(path):
    x = np.arange(8.0)[:, None]
    gn.train(gn.Problem(x, x[:, 0] / 3), SMALL, seconds=0, checkpoint=path)
    with pytest.raises(gn.InputError, match="its problem"):
        gn.train(gn.Problem(x, x[:, 0] / 7), SMALL, checkpoint=path)


def test_a_noisy_function_resumes(path):
    rng = np.random.default_rng(0)
    game = game_of(lambda network: closeness(network) + rng.normal())
    gn.train(game, SMALL, seconds=0, checkpoint=path)
    assert gn.train(game, SMALL, checkpoint=path).epochs == 6


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 3', 1), "upgrade grownets"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"records": [[1', '"records": [[2'), "damaged"),
        (lambda text: "my notes", "not a grownets checkpoint"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_kept(path, edit, message):
    path.write_text(text := edit((VERSION_1 / "neat.json").read_text()))
    with pytest.raises(gn.InputError, match=message):
        gn.train(gn.load_problem("double-pole"), SMALL, checkpoint=path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("kind", "defaults"),
    [(gn.Neat, {"survival": 0.9, "generations": 2}), (gn.StructuredGa, {"units": 9})],
)
def test_a_run_keeps_its_defaults_when_a_release_changes_them(path, monkeypatch, kind, defaults):
    game, present = game_of(closeness), kind.__init__.__kwdefaults__
    monkeypatch.setitem(present, "generations", 5)
    unbroken = gn.train(game, kind(population=10))
    gn.train(game, kind(population=10), seconds=0, checkpoint=path)
    for name, value in defaults.items():
        monkeypatch.setitem(present, name, value)
    assert outcome(gn.train(game, kind(population=10))) != outcome(unbroken)
    gn.train(game, kind(population=10), seconds=0, checkpoint=path)
    assert outcome(gn.train(game, kind(population=10), checkpoint=path)) == outcome(unbroken)


@pytest.mark.parametrize("method", ["neat", "sga", "pdgp", "gnarl", "cellular"])
def test_a_file_of_version_1_resumes(path, method):
    shutil.copy(VERSION_1 / f"{method}.json", path)
    saved, seen = json.loads(path.read_text())["run"]["records"], []
    game, trainer = gn.load_problem("double-pole"), as_trainer(method)
    trainer = replace(trainer, population=4, generations=6)
    result = gn.train(game, trainer, checkpoint=path, progress=seen.append)
    assert [list(record) for record in result.records[:2]] == saved
    assert seen[0].epochs == 3 and result.reward >= -saved[-1][3]


def test_a_table_must_be_split_as_before(path):
    x = np.random.default_rng(0).normal(size=(30, 2))
    gn.train(gn.Problem(x, x[:, 0]), SMALL, seconds=0, checkpoint=path)
    for options in ({"split": "ordered"}, {"exhaustive": True}):
        with pytest.raises(gn.InputError, match="its problem is"):
            gn.train(gn.Problem(x, x[:, 0], **options), SMALL, checkpoint=path)


def test_a_run_of_version_1_keeps_its_validation_rows_and_logs(path, monkeypatch):
    shutil.copy(VERSION_1 / "neat-on-a-series.json", path)
    x = np.random.default_rng(0).normal(size=(90, 3)).cumsum(axis=0).round(3)
    skewed = (2 ** x[:, 0]).round(4)
    problem = gn.Problem(np.column_stack([skewed, x[:, 1]]), skewed + x[:, 2])
    assert problem.split == "ordered"
    saved = json.loads(path.read_text())["run"]
    trainer = gn.Neat(population=4, generations=6)
    monkeypatch.setattr(
        table_job, "learn_encoding", lambda rows, _: Encoding.learn(rows.columns, rows.x, ())
    )
    held = problem.subset(np.array([2, 10, 13, 14, 15, 26, 31, 34, 35, 38, 51, 55, 59, 71, 84]))
    for _ in range(2):
        result = gn.train(problem, trainer, checkpoint=path)
        assert list(result.records[0]) == saved["records"][0] and result.epochs == 6
        network = result.validated
        assert network.encoding.columns[0].logged
        assert network.noise[0] == pytest.approx(np.mean((network(held.x) - held.targets) ** 2))


def test_a_trainer_without_a_state_is_refused(path, concrete):
    with pytest.raises(gn.InputError, match="backprop cannot be saved"):
        gn.train(concrete, "backprop", checkpoint=path)
    assert not path.exists()
