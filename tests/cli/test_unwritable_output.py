import os
import subprocess
import sys
from pathlib import Path

import pytest

import grownets as gn

FULL = Path("/dev/full")
pytestmark = pytest.mark.skipif(not FULL.exists(), reason="there is no /dev/full")


@pytest.fixture
def run(tmp_path):
    gn.Network.from_layers([[[1.0]]], None, ["identity"]).save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text("x1\n" + "1.5\n" * 5000)
    environment = os.environ | {"PYTHONPATH": str(Path(gn.__file__).parents[1])}
    environment.pop("PYTHONUNBUFFERED", None)

    def run(command, **streams):
        words = [sys.executable, "-m", "grownets", *command.split()]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.run(words, cwd=tmp_path, env=environment, text=True, **streams)

    return run


@pytest.mark.parametrize("command", ["predict model.json rows.csv", "show model.json", "--help"])
def test_a_full_disk_gives_one_message(run, command):
    with FULL.open("w") as full:
        done = run(command, stdout=full)
    assert (done.returncode, done.stderr) == (2, "error: No space left on device\n")


def test_a_closed_pipe_gives_none(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = run("show model.json", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_log_that_cannot_be_written_loses_no_work(run, tmp_path):
    with FULL.open("w") as full:
        done = run("train xor --method cascade --out xor.json", stderr=full)
    assert done.returncode == 0 and gn.load(tmp_path / "xor.json").inputs == 2
