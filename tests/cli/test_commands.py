import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import grownets as gn

DATA = Path(gn.__file__).parent / "data/bundled"

pytestmark = pytest.mark.usefixtures("short_search")


def test_from_a_table_to_predictions(command):
    table = shutil.copy(DATA / "penguins.csv", "birds.csv")
    trained = command(
        "train", table, "--target", "species", "--method", "cascade", "--out", "n.json"
    )
    assert trained.status == 0 and re.search("58 validation rows.*: accuracy 0.9", trained.out)
    assert command("flatten", "n.json", "--data", table, "--out", "flat.json").status == 0
    figures = json.loads(
        command("deconstruct", "n.json", "--terms", 9, "--out", "f.json", "--json").out
    )
    assert figures["parameters"] == gn.load("f.json").parameters and figures["proven"] is None
    assert "score(Gentoo) =" in command("deconstruct", "flat.json", "--taylor", 1).out
    assert "island: Biscoe, Dream, Torgersen" in command("show", "f.json").out
    predicted = command("predict", "f.json", table, "--probabilities")
    rows = pd.read_csv(io.StringIO(predicted.out))
    accuracy = (rows.prediction == pd.read_csv(table).species).mean()
    assert accuracy > 0.97 and f"accuracy {accuracy:.4f}" in predicted.err
    assert rows.filter(like="P(").sum(axis=1).round(9).eq(1).all()


def test_compare_prints_and_saves(command):
    arguments = ("compare", "xor", "--methods", "cascade", "--set", "cascade.pool=3", "--jobs", 1)
    shown = command(*arguments, "--out", "results")
    assert shown.status == 0 and "Recommended" in shown.out and "\x1b" not in shown.out + shown.err
    rows = json.loads(command(*arguments, "--out", "results", "--json").out)
    assert list(rows[0]) == list(pd.read_csv("results/results.csv").columns)
    assert (rows[0]["settings"], rows[0]["score"]) == ("pool=3", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare missing.csv --target y", "cannot read missing.csv"),
        ("compare concret", "Did you mean 'concrete'"),
        ("compare concrete --target cemnt", "Did you mean 'cement'"),
        ("compare xor --methods cascde", "Did you mean 'cascade'"),
        ("compare xor --set cascade.pol=3", "Did you mean 'pool'"),
        ("compare typo.toml", "Did you mean 'folds'"),
        ("show typo.toml", "damaged"),
        ("train xor --out typo.toml", "grownets did not write it"),
        ("train xor --out new/../typo.toml", "grownets did not write it"),
        ("train xor --out typo.toml/n.json", "is a file"),
        ("train xor --out . --force", "is a folder"),
        (f"train xor --out {'n' * 300}", "cannot write"),
        ("analyze concrete --inputs AGE,cemnt --out p.html", "Did you mean 'cement'"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, arguments, message):
    Path("typo.toml").write_text("fold = 3")
    finished = command(*arguments.split())
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err and finished.err.count("\n") == 1
    assert Path("typo.toml").read_text() == "fold = 3"


def test_an_input_is_overwritten_only_by_force(command):
    for _ in range(2):
        assert command("train", "xor", "--out", "n.json").status == 0
    assert "is an input" in command("deconstruct", "n.json", "--out", "./n.json").err
    assert command("deconstruct", "n.json", "--out", "n.json", "--force").status == 0
    assert isinstance(gn.load("n.json"), gn.Formula)


def test_saving_keeps_a_private_file_private_and_replaces_no_pipe(command):
    Path("n.json").touch(0o600)
    os.mkfifo("pipe")
    assert command("train", "xor", "--method", "cascade", "--out", "n.json", "--force").status == 0
    assert Path("n.json").stat().st_mode & 0o777 == 0o600
    assert command("train", "xor", "--out", "pipe", "--force").status == 2
    with pytest.raises(gn.InputError, match="pipe"):
        gn.load("n.json").save("pipe")
    assert Path("pipe").is_fifo()


def test_help_loads_no_heavy_library():
    call = [sys.executable, "-X", "importtime", "-m", "grownets", "--help"]
    finished = subprocess.run(call, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
    assert "typer" in loaded and loaded.isdisjoint({"numba", "pandas", "sklearn", "numpy"})


def test_output_is_utf_8_whatever_the_locale():
    call = [sys.executable, "-m", "grownets", "show", "größe.json"]
    finished = subprocess.run(
        call, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert finished.returncode == 2 and "größe.json" in finished.stderr.decode()
