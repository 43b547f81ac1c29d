"""Against real `dask scheduler` and `dask worker` processes, started here on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import unruly
from unruly import Unruly, wait_until

import grownets as gn
from grownets.experiments.executors import cluster
from grownets.experiments.executors.contract import ExecutorError

_PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def dask(tmp_path):
    """Starts a Dask program in an empty folder of its own."""
    pytest.importorskip("distributed")
    started, folders = [], (Path(unruly.__file__).parent, Path(gn.__file__).parents[1])

    def start(*arguments):
        (home := tmp_path / f"dask-{len(started)}").mkdir()
        paths = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TMPDIR": str(home)}
        call = [sys.executable, "-m", "dask", *arguments, *_PRIVATE]
        started.append(
            subprocess.Popen(call, cwd=home, env=os.environ | paths, start_new_session=True)
        )
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def stored_methods(folder):
    runs = [json.loads(path.read_text()) for path in folder.glob("runs/*.json")]
    return Counter(run["method"].split()[0] for run in runs)


def test_a_cluster_gives_the_same_table_whatever_it_loses(
    dask, quick, line, script, tmp_path, timeless, monkeypatch
):
    file = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", "0", "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    methods = [script.trainer, gn.Backprop(hidden=(2,))]
    options = {"forms": ["network", "taylor"], "yardsticks": "linear", "repeats": 2}
    calm = quick(line, methods, **options)

    with monkeypatch.context() as patch, pytest.raises(ExecutorError, match="no worker"):
        patch.setattr(cluster, "SECONDS_WITHOUT_WORKERS", 0.1)
        quick(line, methods, scheduler=address)

    # The first worker holds the only copy of the table when it is lost. The second has a nanny.
    first = dask("worker", address, "--nthreads", "1", "--no-nanny")
    sent, pickled = [], cluster.pickled
    monkeypatch.setattr(cluster, "pickled", lambda table: sent.append(table) or pickled(table))
    script.restart({3: "sleep", 5: "die"})
    with ThreadPoolExecutor(1) as thread:
        try:
            running = thread.submit(
                quick, line, methods, scheduler=address, out=tmp_path / "out", **options
            )
            wait_until(lambda: len(script.runs) == 3 or running.done())
            wait_until(lambda: stored_methods(tmp_path / "out")["unruly"] == 2 or running.done())
            first.kill()
            dask("worker", address, "--nthreads", "1")
            assert timeless(running.result(300)) == timeless(calm)
        except BaseException:
            scheduler.kill()
            raise
    runs = script.runs
    assert Counter(runs) - Counter(set(runs)) == Counter([runs[2], runs[4]])
    assert sent == [line] and {start[3:] for start in script.starts} == {(1, 1)}
    assert not psutil.pid_exists(script.starts[-1][1])
    assert quick(line, methods, out=tmp_path / "out", **options).reused == len(calm.plan)

    with monkeypatch.context() as patch, pytest.raises(ExecutorError, match="another version"):
        patch.setattr(cluster, "source_key", lambda: "edited")
        quick(line, methods, scheduler=address)

    with pytest.raises(ExecutorError):
        monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 3)
        quick(line, Unruly(), scheduler=address, progress=lambda *_: scheduler.kill())


def test_a_scheduler_that_is_not_there(quick, line, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as closed, pytest.raises(gn.InputError, match="cannot reach"):
        closed.bind(("127.0.0.1", 0))
        quick(line, Unruly(), scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(gn.InputError, match="tcp://HOST:PORT"):
        quick(line, Unruly(), scheduler="")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(gn.InputError, match=r"grownets\[cluster\]"):
        quick(line, Unruly(), scheduler="")
