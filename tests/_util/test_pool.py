import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from unruly import alive, wait_until

from grownets._util.errors import InputError, keyword, naming_flags
from grownets._util.pool import PoolClosedError, ProcessPool, WorkerDiedError, pickled


@pytest.fixture
def pool():
    with naming_flags():
        pool = ProcessPool()
    yield pool
    pool.close()


def call(pool, function, key="a", value=None):
    with ThreadPoolExecutor(1) as threads:
        return threads.submit(pool.call, function, key, pickled(value)).result()


def test_the_shared_value_is_sent_only_when_its_key_changes(pool):
    seen = [call(pool, str, key, value) for key, value in [("a", 1), ("a", 2), ("b", 3)]]
    assert seen == ["1", "1", "3"]


def test_errors_come_back_and_spare_the_worker(pool):
    class AwkwardError(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def fail(_):
        raise AwkwardError("no luck", 2)

    def refuse(_):
        raise InputError(keyword("skip_rows", 2))

    first = call(pool, lambda _: os.getpid())
    with pytest.raises(RuntimeError, match="AwkwardError: no luck"):
        call(pool, fail)
    with pytest.raises(InputError, match=r"^--skip-rows 2$"):
        call(pool, refuse)
    assert call(pool, lambda _: os.getpid()) == first


def test_a_death_gives_its_status_and_the_next_call_a_new_worker(pool):
    with pytest.raises(WorkerDiedError, match="died with status 7"):
        call(pool, os._exit, value=7)
    assert call(pool, str, value=8) == "8"


def test_a_worker_that_retired_is_replaced(pool):
    def retire_soon(_):
        sys.modules["grownets._util.pool"]._IDLE_SECONDS = 0
        return os.getpid()

    first = psutil.Process(call(pool, retire_soon))
    wait_until(lambda: first.status() == psutil.STATUS_ZOMBIE)
    assert call(pool, str, value=8) == "8"


def test_closing_ends_what_the_workers_started(pool):
    def start(_):
        sys.child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        return os.getpid(), sys.child.pid

    family = call(pool, start)
    pool.close()
    wait_until(lambda: not alive(family), 30)
    with pytest.raises(PoolClosedError):
        call(pool, str)
