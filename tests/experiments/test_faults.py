import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
import unruly
from unruly import Unruly, alive, wait_until

import grownets as gn


def test_a_run_that_raises_is_retried_a_bounded_number_of_times(quick, line, script, timeless):
    calm = quick(line, script.trainer)
    script.restart({2: "raise", 3: "raise"})
    assert timeless(quick(line, script.trainer)) == timeless(calm) and len(script.runs) == 6

    script.restart({2: "raise", 3: "raise", 4: "raise"})
    comparison = quick(line, script.trainer, yardsticks="linear")
    failed, other = comparison.records
    assert sorted(Counter(script.runs).values()) == [1, 1, 1, 3]
    assert (failed["runs"], failed["failed"], failed["recommended"]) == (3, 1, False)
    assert {failed[name] for name in ("score", "score_sd", "error", "parameters")} == {None}
    assert other["score"] > 0.5 and "RuntimeError: no luck" in comparison.failures[0]


def test_a_refusal_is_not_retried(quick, line, script):
    script.restart({1: "refuse"})
    comparison = quick(line, script.trainer)
    assert len(script.runs) == 4 and comparison.notes[-1] == "No model can be recommended."
    with pytest.raises(gn.InputError, match="not for me"):
        comparison.model("unruly")


def test_a_run_that_is_cut_short_is_not_stored(quick, line, script, tmp_path):
    script.restart({3: "interrupt"})
    with pytest.raises(KeyboardInterrupt):
        quick(line, script.trainer, out=tmp_path)
    assert quick(line, script.trainer, out=tmp_path).reused == 2


def test_workers_that_die_or_hang(quick, line, script, tmp_path, timeless):
    methods, options = [script.trainer, gn.Backprop(hidden=(2,))], {"forms": ["network", "taylor"]}
    calm = quick(line, methods, **options)
    script.restart({1: "die", 4: "freeze"})
    hurt = quick(line, methods, jobs=2, retries=0, time_limit=5, out=tmp_path, **options)
    reasons = " ".join(hurt.failures)
    assert "killed by SIGKILL" in reasons and "time limit of 5 s" in reasons
    assert timeless(hurt)[2]["content"] == timeless(calm)[2]["content"]
    assert list(hurt.table.score.isna()) == [True, True, False, False]
    starts = script.starts
    assert {start[3:] for start in starts} == {(1, 1)} and not alive(each[1] for each in starts)

    script.restart()
    assert timeless(quick(line, methods, out=tmp_path, **options)) == timeless(calm)
    assert set(script.runs) == {starts[0][0], starts[3][0]}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_command_that_is_stopped_midway(ending, quick, script, tmp_path, timeless):
    plugin = tmp_path / "unruly-1.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Name: unruly\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[grownets.trainers]\nunruly = unruly:Unruly\n")
    folders = (tmp_path, Path(unruly.__file__).parent, Path(gn.__file__).parents[1])
    options = "--methods unruly --forms network --yardsticks= --repeats 4 --jobs 1 --out out"
    call = ["compare", "xor", *options.split(), "--set", f"unruly.folder={script.trainer.folder}"]
    problem = gn.load_problem("xor")
    calm, runs = quick(problem, script.trainer, repeats=4), script.runs
    script.restart({3: "sleep"})
    with subprocess.Popen(
        [sys.executable, "-m", "grownets", *call],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            wait_until(lambda: len(script.runs) == 3 or process.poll() is not None)
            family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert script.starts[0][1] in family and out == ""
    wait_until(lambda: not alive(family), 30)
    if ending != signal.SIGKILL:
        assert process.returncode == 128 + ending
        assert "Finished runs are in out" in err and "Traceback" not in err and "Warn" not in err

    script.restart()
    resumed = quick(problem, script.trainer, repeats=4, out=tmp_path / "out")
    assert timeless(resumed) == timeless(calm) and script.runs == runs[2:]


def test_the_status_is_1_if_a_run_failed(command):
    options = "--methods backprop --set backprop.hidden=[4] --parameters 1 --yardsticks constant"
    finished = command("compare", "xor", *options.split(), "--jobs", 1)
    assert finished.status == 1 and "failed on xor" in finished.err
    assert "1 failed" in finished.out and "Recommended: constant" in finished.out


def test_a_trainer_that_cannot_be_sent_is_refused_before_any_run(quick, line):
    with pytest.raises(gn.InputError, match="cannot be sent to a worker"):
        quick(line, Unruly(always=(each for each in ())), jobs=2)
