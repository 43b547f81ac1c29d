"""The kernel cache: renewed when it must be, kept otherwise, and never a cause of failure."""

import gc
import importlib
import sys

import numba
import pytest
from filelock import FileLock, Timeout

from grownets._util.interrupts import InterruptedWarning, time_limit
from grownets._util.jit import kernel

KERNELS = """
import jit_constants
from grownets._util.jit import kernel
from jit_constants import TABLE, inner

@kernel
def outer(x):
    return inner(x) + TABLE[1] + jit_constants.OFFSET + LATER

LATER = jit_constants.LATER
"""
CONSTANTS = """
import numpy as np
from grownets._util.jit import kernel

FACTOR, OFFSET, LATER, UNUSED = {factor}, {offset}, {later}, {unused}
TABLE = np.array([0.0, {entry}])

@kernel
def inner(x):
    return FACTOR {operator} x
"""
FIRST = {"factor": 2, "offset": 10, "later": 100, "entry": 1000, "unused": 0, "operator": "*"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the two modules afresh. Gives outer(3), and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "jit_kernels.py").write_text(KERNELS)

    def run(**changes):
        (tmp_path / "jit_constants.py").write_text(CONSTANTS.format(**FIRST | changes))
        importlib.invalidate_caches()
        outer = importlib.import_module("jit_kernels").outer
        value = outer(3.0)
        del sys.modules["jit_kernels"], sys.modules["jit_constants"]
        return value, bool(outer.dispatcher.stats.cache_hits)

    return run


def test_the_cache_is_renewed_by_what_a_kernel_uses_and_by_nothing_else(run):
    assert run() == (1116, False)
    assert run(unused=1) == (1116, True)
    assert run(factor=3) == (1119, False)
    assert run(offset=20) == (1126, False)
    assert run(later=200) == (1216, False)
    assert run(entry=2000) == (2116, False)
    assert run(operator="+") == (1115, False)


def test_a_damaged_cache_mends_itself(run, tmp_path):
    run()
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(b"")
    assert run() == (1116, False)
    run()
    assert run() == (1116, True)


def test_a_full_cache_only_costs_a_compilation(run):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        results = [run(), run()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results == [(1116, False)] * 2


def test_a_process_waits_for_the_one_that_is_compiling_and_loads_its_work(
    run, tmp_path, monkeypatch
):
    run()
    cache = tmp_path / "cache"
    compiled = {file: file.read_bytes() for file in cache.rglob("*.nb?")}
    for file in compiled:
        file.unlink()
    acquire = FileLock.acquire

    def once_the_other_has_finished(lock, *arguments, **keywords):
        for file, content in compiled.items():
            file.write_bytes(content)
        return acquire(lock, *arguments, **keywords)

    monkeypatch.setattr(FileLock, "acquire", once_the_other_has_finished)
    assert run() == (1116, True)


def test_ctrl_c_ends_the_wait_for_a_suspended_process(run, monkeypatch):
    waits = []

    def never_released(lock, *arguments, **keywords):
        waits.append(lock.timeout)
        deadline.interrupt()
        raise Timeout(lock.lock_file)

    monkeypatch.setattr(FileLock, "acquire", never_released)
    with pytest.warns(InterruptedWarning), time_limit() as deadline:
        assert run() == (1116, False)
    assert 0 < sum(waits) < 1


@kernel
def double(x):
    return 2 * x


@kernel
def total():
    return double(1) + double(2)


def test_constants_that_a_kernel_passes_share_one_version(run):
    assert total() == 6 and len(double.dispatcher.signatures) == 1 and gc.isenabled()
