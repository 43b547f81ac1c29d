import re
import signal

import pytest

import grownets as gn
from grownets.cli import terminal

SMALL = ("double-pole", "--set=neat.population=10", "--set=neat.generations=4")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_saves_the_best_network_and_resumes(ending, command, monkeypatch, tmp_path):
    def stop(line):
        if re.fullmatch(r"generation \d, \d0 evaluations: best reward \d+", line):
            signal.raise_signal(ending)

    with monkeypatch.context() as patch:
        patch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)
        patch.setattr(terminal, "note", stop)
        stopped = command("train", *SMALL, "--checkpoint=run.json", "--out=a.json")
    assert stopped.status == 128 + ending and "interrupted" in stopped.out
    assert gn.load("a.json").inputs == 6
    resumed = command("train", *SMALL, "--checkpoint=run.json", "--out=a.json")
    unbroken = command("train", *SMALL, "--out=b.json")
    assert "Resuming" in resumed.err and resumed[:2] == unbroken[:2]
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()


def test_no_file_of_the_users_is_lost_to_a_checkpoint(command, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for checkpoint in ("notes.txt", "a.json"):
        assert command("train", *SMALL, "--checkpoint", checkpoint, "--out=a.json").status == 2
    assert (tmp_path / "notes.txt").read_text() == "mine" and not (tmp_path / "a.json").exists()


def test_a_method_that_needs_targets_is_refused_with_one_message(command):
    done = command("train", "double-pole", "--method=cascade", "--out=a.json")
    assert done.status == 2 and done.err.startswith("error: cascade needs targets")
