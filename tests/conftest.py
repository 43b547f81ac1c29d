import gc
import signal
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import gymnasium
import pytest
from hypothesis import settings

import grownets as gn
from grownets.cli import main
from grownets.deconstruction.formulas import search
from grownets.experiments.executors import local

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Spare the garbage collector its scans of all the libraries that the tests have imported."""
    gc.freeze()
    gc.set_threshold(20_000)


class OutsideFiles:
    def __truediv__(self, name):
        path = Path(__file__).parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"../shared/{name} is absent: see python -m benchmarks.fetch")
        return path


@pytest.fixture(scope="session")
def shared():
    """`shared / name` is an outside file, which is not part of the project, or skips the test."""
    return OutsideFiles()


@pytest.fixture(scope="session")
def concrete():
    return gn.load_problem("concrete")


@pytest.fixture(scope="session")
def penguins():
    return gn.load_problem("penguins")


@pytest.fixture(scope="session")
def concrete_network(concrete):
    return gn.train(concrete, gn.Backprop(hidden=(8,))).network


@pytest.fixture(scope="session")
def penguin_network(penguins):
    return gn.train(penguins, gn.Backprop(hidden=(3,))).network


@pytest.fixture
def short_search(monkeypatch):
    """A tenth of the formula search's work, for tests that need some formula and not the best."""
    monkeypatch.setattr(search, "_WORK", search._WORK / 10)


@pytest.fixture
def no_workers(monkeypatch):
    """Comparisons run in this process, because a worker takes seconds to start."""
    monkeypatch.setattr(local, "LocalExecutor", lambda jobs, policy: local.SerialExecutor(policy))


@pytest.fixture
def short_cart_pole(monkeypatch):
    """CartPole-v1 ends after 100 steps, and is solved at 95."""
    spec = replace(gymnasium.spec("CartPole-v1"), max_episode_steps=100, reward_threshold=95)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch, no_workers):
    """Runs `grownets` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Finished(ending.value.code or 0, *capsys.readouterr())

    return run
