"""Ctrl-C at the worst moment: while numba hands back a kernel's result."""

import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from numba.core import serialize

import grownets as gn
from grownets._util import interrupts
from grownets._util.interrupts import InterruptedWarning
from grownets.trainers.registry import method_names

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
PROBLEM = gn.Problem(X, np.sin(3 * X[:, 0]) * X[:, 1])
BOX = gn.Box([-1, -1], [1, 1])
DEEP = gn.Network.from_layers(
    [RNG.normal(size=shape) for shape in [(2, 6), (6, 6), (6, 1)]],
    None,
    ["tanh", "tanh", "identity"],
)


@contextmanager
def ctrl_c_inside_numba(skipped=0, presses=1, armed=(True,)):
    """Gives a list that has an entry for each time that numba ran Python code for a result."""
    calls = []

    def profile(frame, event, _):
        if event == "call" and frame.f_code is serialize._numba_unpickle.__code__ and armed:
            calls.append(None)
            for _ in range(presses if len(calls) == skipped + 1 else 0):
                signal.raise_signal(signal.SIGINT)

    sys.setprofile(profile)
    try:
        yield calls
    finally:
        sys.setprofile(None)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.fixture(scope="module")
def formula():
    return gn.deconstruct(DEEP, domain=BOX, terms=10)


@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize("method", method_names())
def test_training_keeps_its_best_network(method, presses):
    steps = []
    with pytest.warns(InterruptedWarning), ctrl_c_inside_numba(0, presses, armed=steps):
        result = gn.train(PROBLEM, method, progress=steps.append)
    assert result.interrupted and len(steps) <= 2
    assert np.isfinite(result.network(X)).all()


def test_training_raises_if_asked_to_or_with_nothing_to_keep():
    with pytest.raises(KeyboardInterrupt), ctrl_c_inside_numba(20):
        gn.train(PROBLEM, "backprop", keep_on_interrupt=False)
    with pytest.raises(KeyboardInterrupt), ctrl_c_inside_numba():
        gn.train(PROBLEM, "backprop")


def test_pruning_keeps_the_network_that_it_had_yet_to_prune():
    def press(record):
        if record.validation_loss < 0.1:
            signal.raise_signal(signal.SIGINT)

    with pytest.warns(InterruptedWarning):
        network = gn.train(PROBLEM, "obd", progress=press).network
    assert np.mean((network(X) - PROBLEM.targets) ** 2) < 0.15 * PROBLEM.targets.var()


def test_flatten_keeps_what_it_has_grown():
    with pytest.warns(InterruptedWarning), ctrl_c_inside_numba(300):
        flat = gn.flatten(DEEP, domain=BOX, units=30)
    assert 0 < flat.hidden_units < 30 and flat.fidelity > 0.5


@pytest.mark.parametrize("skipped", [0, 300])
def test_a_search_for_a_tolerance_keeps_a_true_bound(skipped):
    with pytest.warns(InterruptedWarning), ctrl_c_inside_numba(skipped):
        found = gn.deconstruct(DEEP, domain=BOX, tolerance=1e-6)
    assert np.abs(found(X) - DEEP(X)).max() <= found.error.proven


def test_a_policy_gets_the_best_formula_so_far():
    episodes = []

    def fitness(model, seed):
        episodes.append(seed)
        if len(episodes) == 300:
            signal.raise_signal(signal.SIGINT)
        return -np.abs(model(X) - DEEP(X)).mean()

    with pytest.warns(InterruptedWarning):
        found = gn.deconstruct(DEEP, domain=gn.Problem.from_fitness(fitness, 2, 1, seeded=True))
    assert len(episodes) == 300
    assert np.abs(found(X) - DEEP(X)).mean() < 0.5 * np.abs(DEEP(X) - DEEP(X).mean()).mean()


def test_a_proof_keeps_a_true_bound(formula):
    with pytest.warns(InterruptedWarning), ctrl_c_inside_numba():
        error = gn.prove(DEEP, formula)
    assert np.abs(formula(X) - DEEP(X)).max() <= error.proven


@pytest.mark.parametrize(
    "call",
    [
        lambda: gn.taylor(DEEP, 3),
        lambda: gn.compare(PROBLEM, ["cascade"], forms=["network"], yardsticks=[], jobs=1),
        lambda: gn.Regressor("cascade").fit(X, X[:, 0]),
    ],
)
def test_work_without_a_partial_result_raises(call):
    with pytest.raises(KeyboardInterrupt), ctrl_c_inside_numba():
        call()


def test_using_a_model_gives_ctrl_c_no_chance_to_crash(formula, tmp_path):
    def use():
        for model in (DEEP, formula):
            model.predict(X)
            str(model)
            for name in ("model.c", "model.py", "model.onnx"):
                gn.export(model, tmp_path / name)
        analysis = gn.analyze(DEEP, PROBLEM)
        analysis.links()
        analysis.effects()
        analysis.name("h1")
        gn.export(formula, tmp_path / "single.c", dtype="float32")

    use()  # Loads the kernels.
    unguarded = []

    def profile(frame, event, _):
        in_numba = event == "call" and frame.f_code is serialize._numba_unpickle.__code__
        if in_numba and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            unguarded.append(frame.f_back.f_code.co_qualname)

    sys.setprofile(profile)
    try:
        use()
    finally:
        sys.setprofile(None)
    assert not set(unguarded)


def test_a_repeated_sigterm_still_keeps_the_result():
    with (
        pytest.warns(InterruptedWarning),
        interrupts.sigterm_as_interrupt(),
        interrupts.time_limit() as deadline,
    ):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert deadline.passed and interrupts.exit_status() == 143
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
