import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grownets as gn
from grownets.cli.outputs import check_output
from grownets.reports.drawing import FIGURE_ENDINGS
from grownets.reports.formulas import plot_formulas

LAW = ("law.csv", "--target=energy")


@pytest.fixture
def law(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 5, (120, 2)), columns=["mass", "speed"])
    table["energy"] = 0.5 * table.mass * table.speed**2 + rng.normal(0, 0.1, 120)
    table.to_csv("law.csv", index=False)
    return table


def test_a_formula_is_printed_saved_shown_and_predicts_with_intervals(command, law):
    finished = command("formula", *LAW, "--out", "law.json")
    formula = gn.load("law.json")
    assert finished.status == 0 and str(formula) in finished.out
    assert "20 held-out rows" in finished.out
    assert "standard error" in command("show", "law.json").out
    output = command("predict", "law.json", "law.csv", "--coverage", 0.9).out
    predictions = pd.read_csv(io.StringIO(output))
    assert list(predictions.columns) == ["prediction", "low", "high"]
    assert predictions.high.to_numpy() == pytest.approx(formula.predict_interval(law)[1])


def test_json_has_the_front_and_the_constants(command, law):
    finished = command("formula", *LAW, "--json", "--symbols=4", "--functions=none")
    result = json.loads(finished.out)
    assert result["front"][result["chosen"]]["formula"] == result["formula"]
    assert result["symbols"] <= 4 and result["score"] > 0.999
    assert result["constants"][0]["value"] == pytest.approx(0.5, abs=0.002)


def test_a_plot_replaces_its_own_file_and_no_other(command, law):
    found = gn.find_formula(gn.read_table("law.csv", "energy"), symbols=4)
    for ending in FIGURE_ENDINGS:
        plot_formulas(found, f"front{ending}")
        check_output(Path(f"front{ending}"), [], force=False)
    Path("photo.png").write_bytes(b"\x89PNG")
    assert "--force" in command("formula", *LAW, "--plot=photo.png").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*LAW, "--plot=front.gif"], ".png"),
        ([*LAW, "--functions=logg"], "Did you mean 'log'"),
        ([*LAW, "--out=law.csv"], "is an input"),
        (["penguins", "--relative"], "--relative"),
        (["double-pole"], "no rows"),
    ],
)
def test_bad_arguments_are_refused(command, law, arguments, message):
    finished = command("formula", *arguments)
    assert finished.status == 2 and message in finished.err
