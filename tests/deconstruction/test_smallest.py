"""`deconstruct(tolerance=)` over all forms: smaller networks, exact points and choosers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from references import random_layers

import grownets as gn
from grownets._util.threads import single_threaded
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.networks.choosing import ChoiceTask
from grownets.deconstruction.networks.fitter import Fitter
from grownets.deconstruction.networks.task import DistillationTask
from grownets.deconstruction.networks.trimming import trimmed

SQUARE = gn.Box([-1, -1], [1, 1])
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2), axis=-1).reshape(-1, 2)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr("grownets.deconstruction.networks.search._PATIENCE", 3)
    monkeypatch.setattr("grownets.deconstruction.networks.fitter._POOL_POINTS", 5000)
    monkeypatch.setattr("grownets.deconstruction.formulas.search._WORK", 1e8)


def padded_ridges(outputs=1):
    """Two oblique ridges, each spread over twenty units."""
    rng = np.random.default_rng(0)
    directions = np.repeat([[1.0, 0.7], [-0.6, 1.0]], 20, axis=0) + rng.normal(0, 1e-3, (40, 2))
    heights = np.repeat(rng.normal(0, 1, (2, outputs)) + np.array([[2], [-2]]), 20, axis=0) / 20
    biases = [np.repeat([0.2, -0.1], 20), np.full(outputs, 0.3)]
    return gn.Network.from_layers([directions.T, heights], biases, ["relu", "linear"])


def checked(network, tolerance, box=SQUARE, x=GRID, **options):
    model = gn.deconstruct(network, domain=box, tolerance=tolerance, **options)
    assert model.error.met and model.error.source == network.fingerprint
    worst = np.abs(network(x) - model(x)).max(axis=0)
    for seen, error in zip(worst, model.error.by_output, strict=True):
        assert seen <= error.proven <= error.tolerance
    return model


def test_oblique_kinks_become_a_small_network(tmp_path):
    network = padded_ridges()
    small = checked(network, "0.5%")
    assert isinstance(small, gn.Network) and small.parameters <= 9
    assert small.to_json() == checked(network, "0.5%").to_json()
    small.save(tmp_path / "small.json")
    assert gn.load(tmp_path / "small.json").error == small.error


def test_a_smooth_network_becomes_a_polynomial_unless_another_form_is_forced():
    network = gn.Network.from_layers(
        [[[1.0, 1.0], [1.0, -1.0]], [[0.3], [-0.3]]], None, ["square", "linear"]
    )
    assert checked(network, "5%").parameters == 1
    for form in ("polynomial", "formula", "network"):
        assert checked(network, "5%", form=form).kind == form


def test_a_network_has_few_digits_and_a_bound_near_its_error():
    small = checked(padded_ridges(), "5%", form="network")
    assert all(float(f"{weight:.6g}") == weight for weight in small.weight)
    assert small.error.proven <= 1.25 * small.error.seen < small.error.tolerance


def test_the_result_does_not_depend_on_the_threads():
    network = random_layers(np.random.default_rng(3), [2, 8, 8, 1], ["relu", "relu", "identity"])
    with single_threaded():
        alone = checked(network, "3%", form="network")
    assert checked(network, "3%", form="network").to_json() == alone.to_json()


def test_a_proven_network_outlasts_later_misses(monkeypatch):
    network = random_layers(np.random.default_rng(3), [2, 30, 1], ["relu", "identity"])
    sizes = []

    def spoilt_after_the_first(task, student):
        sizes.append(student.size)
        found = finished(task, student)
        return found if len(sizes) == 1 else replace(found, bias=found.bias + 100)

    finished = DistillationTask.finished
    monkeypatch.setattr(DistillationTask, "finished", spoilt_after_the_first)
    monkeypatch.setattr("grownets.deconstruction.networks.search._MAX_MISSES", 2)
    monkeypatch.setattr("grownets.deconstruction.networks.search._DRAFT_PATIENCE", 0)
    small = checked(network, "5%", form="network")
    assert small.parameters == sizes[0] > min(sizes)


def test_where_no_fit_succeeds_the_source_still_loses_units(monkeypatch):
    monkeypatch.setattr("grownets.deconstruction.networks.descent.Descent._record", lambda _: None)
    monkeypatch.setattr("grownets.deconstruction.networks.search._MAX_FITTED", 10)
    network = padded_ridges()
    assert checked(network, "1%", form="network").parameters < network.parameters / 5


@pytest.mark.parametrize("decision", [None, "max"])
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_with_no_time_the_source_is_still_proven(activation, decision):
    kinds = [activation, activation, "identity"]
    network = random_layers(np.random.default_rng(0), [6, 24, 24, 3], kinds)
    box = gn.Box([-1] * 6, [1] * 6)
    result = gn.deconstruct(network, domain=box, tolerance="5%", decision=decision, seconds=0)
    assert result.error.met
    assert result.parameters <= network.parameters


def test_no_other_form_is_tried_after_an_affine_one(monkeypatch):
    monkeypatch.delattr("grownets.deconstruction.smallest.NetworkSearch")
    monkeypatch.delattr("grownets.deconstruction.smallest.fit_certified_formula")
    network = gn.Network.from_layers([[[0.1], [0.2]], [[5.0]]], [[0], [1]], ["tanh", "linear"])
    assert checked(network, "5%").parameters == 2


def test_a_formula_wins_where_it_is_shortest():
    network = gn.Network.from_layers(
        [np.full((1, 9), 6.0), np.full((9, 1), 0.2)], None, ["sin", "linear"]
    )
    found = checked(network, "1%", gn.Box([-2], [2]), np.linspace(-2, 2, 2001)[:, None])
    assert found.parameters <= 2


@pytest.mark.parametrize("tolerance", [1e-7, 1e-300])
def test_the_result_is_never_larger_than_the_source(tolerance):
    network = random_layers(np.random.default_rng(3), [2, 6, 6, 1], ["relu", "relu", "identity"])
    model = gn.deconstruct(network, domain=SQUARE, tolerance=tolerance, seconds=1)
    assert model.parameters <= network.parameters
    assert np.abs(model(GRID) - network(GRID)).max() <= min(model.error.proven, 1e-7)


def test_trimming_drops_dead_units_and_merges_those_that_always_fire():
    first = [[1.0, 1.0, 0.5, 0.2], [1.0, -1.0, 0.5, 0.1]]
    network = gn.Network.from_layers(
        [first, np.ones((4, 1))], [[-3, 0.1, 2, 1], [0.5]], ["relu", "linear"]
    )
    short = trimmed(network, GRID)
    assert (short.hidden_units, short.parameters) == (1, 7)
    assert short(GRID) == pytest.approx(network(GRID))


@pytest.mark.parametrize("last", ["identity", "tanh", "softmax"])
def test_a_student_is_the_network_in_other_units(last):
    network = random_layers(np.random.default_rng(1), [3, 5, 4, 3], ["relu", "tanh", last])
    box = gn.Box([100, -1, 2], [101, 3, 2])
    task = DistillationTask(Goal.of(network, box, "5%"))
    x = np.random.default_rng(0).uniform(box.low, box.high, (100, 3))
    same = task.finished(task.source())
    assert same(x) == pytest.approx(network(x))
    assert task.size(task.source()) == same.parameters


@pytest.mark.parametrize(("kind", "decision"), [(DistillationTask, None), (ChoiceTask, "min")])
def test_gradients_match_finite_differences(kind, decision):
    rng = np.random.default_rng(2)
    network = random_layers(rng, [2, 4, 3], ["tanh", "identity"])
    task = kind(Goal.of(network, SQUARE, "5%", decision=decision))
    objective = Fitter(task).objective(task.source(), 2)
    vector = objective.initial * rng.normal(1, 0.2, len(objective.initial))
    steps = 1e-6 * np.eye(len(vector))
    slopes = [(objective.value(vector + h) - objective.value(vector - h)) / 2e-6 for h in steps]
    assert objective(vector)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("form", ["polynomial", "formula", "network"])
@pytest.mark.parametrize("last", ["identity", "softmax"])
def test_every_form_is_exact_at_the_given_points(form, last):
    network = random_layers(np.random.default_rng(4), [2, 4, 2], ["tanh", last])
    points = [[0, 0], [0.5, -1]]
    model = checked(network, "15%", exact_at=points, form=form)
    assert np.abs(model(points) - network(points)).max() <= 1e-12


@pytest.mark.parametrize(
    ("decision", "form"), [("max", None), ("min", None), ("min", "polynomial")]
)
def test_a_chooser_has_a_bounded_regret(decision, form, tmp_path):
    rng = np.random.default_rng(5)
    weights = [rng.normal(size=(2, 12)), rng.normal(size=(12, 3))]
    network = gn.Network.from_layers(weights, [rng.normal(0, 0.2, 12), None], ["relu", "linear"])
    chooser = gn.deconstruct(
        network, domain=SQUARE, tolerance="5%", decision=decision, form=form, exact_at=[[0.1, 0.2]]
    )
    chooser.save(tmp_path / "chooser.json")
    chooser = gn.load(tmp_path / "chooser.json")
    merits = network(GRID) * (1 if decision == "max" else -1)
    actions = chooser.predict(GRID)
    regrets = merits.max(axis=1) - merits[np.arange(len(GRID)), actions]
    assert len(set(actions)) > 1
    assert regrets.max() <= chooser.error.proven <= chooser.error.tolerance
    assert regrets.max() <= chooser.error.seen
    assert chooser.error.tolerance == pytest.approx(np.ptp(merits, axis=1).max() / 20, rel=1e-3)
    assert chooser.fidelity == pytest.approx((regrets == 0).mean(), abs=0.01)
    assert f"action = arg{decision}(y1, y2, y3)" in str(chooser)
    if form is None:
        assert chooser.fidelity > 0.98 and chooser.parameters < network.parameters


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exact_at": [[0, 2]], "tolerance": 1}, "outside the box"),
        ({"exact_at": [0, 0, 0], "tolerance": 1}, "each with 2 values"),
        ({"exact_at": np.zeros((101, 2)), "tolerance": 1}, "at most 100"),
        ({"exact_at": [[0, 0]]}, "needs tolerance"),
        ({"decision": "max"}, "needs tolerance"),
        ({"form": "network"}, "needs tolerance"),
        ({"decision": "best", "tolerance": 1}, "max.*min"),
        ({"decision": "max", "tolerance": 1}, "output"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(gn.InputError, match=message):
        gn.deconstruct(padded_ridges(), domain=SQUARE, **options)


def test_the_command_makes_a_chooser(command):
    padded_ridges(outputs=2).save("n.json")
    start = ("deconstruct", "n.json", "--box=-1:1,-1:1", "--tolerance=5%", "--decision=max")
    figures = json.loads(command(*start, "--exact-at=-0.5,0", "--out=c.json", "--json").out)
    assert figures["met"] and figures["form"] == "network" and figures["fidelity"] > 0.98
    shown = command("show", "c.json").out
    assert "action = argmax(y1, y2)" in shown and "fraction of equal decisions" in shown
    assert "--exact-at has a point outside" in command(*start, "--exact-at=0,2").err
    assert "--exact-at takes a number" in command(*start, "--exact-at=0;0").err
