import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from unruly import Unruly

import grownets as gn
from grownets.experiments.baselines import boosting


def test_penguins(penguins, tmp_path, pages):
    forms = ["network", "flat", "taylor", "polynomial"]
    comparison = gn.compare(penguins, ["backprop"], forms=forms, folds=3, jobs=1)
    table = comparison.table.set_index(["method", "form"])
    assert (
        table.score["backprop", "network"] >= 0.97 and table.score["backprop", "polynomial"] >= 0.97
    )
    assert len(table) == 8 and table.recommended.sum() == 1 and set(table.runs) == {3}
    comparison.save(tmp_path)
    saved = pd.read_csv(tmp_path / "results.csv")
    assert (
        gn.load(tmp_path / saved.model[saved.recommended].item()).to_json()
        == comparison.best.to_json()
    )
    assert comparison.model("backprop", "network").domain.rows == 344
    assert table[["symbols", "solved", "evaluations"]].isna().all(axis=None)


def test_a_shuffled_target_gives_chance(penguins, short_search):
    labels = np.random.default_rng(0).permutation(penguins.y == penguins.y[0])
    shuffled = gn.Problem(penguins.frame(), labels)
    comparison = gn.compare(shuffled, ["cascade"], folds=2, jobs=1)
    assert comparison.table.score.max() < 192 / 344 + 0.06
    assert "never predicts" in comparison.notes[-1]


def test_concrete_meets_its_targets(concrete):
    forms = ["network", "polynomial"]
    comparison = gn.compare(concrete, "backprop", forms=forms, yardsticks=(), jobs=1)
    table = comparison.table.set_index("form")
    assert table.score["network"] >= 0.88
    assert table.score["polynomial"] >= 0.84 and table.parameters["polynomial"] <= 40


def test_held_out_rows_change_no_model_and_no_recommendation(concrete, short_search):
    parts = np.where(np.arange(120) % 4, 0, 2)
    x, y = concrete.x[:120, [0, 3, 7]], concrete.y[:120].copy()
    first = gn.compare(gn.Problem(x, y, parts=parts), ["backprop"], jobs=1)
    x[parts == 2], y[parts == 2] = x[parts == 2] * 3, -y[parts == 2]
    second = gn.compare(gn.Problem(x, y, parts=parts), ["backprop"], jobs=1)
    assert [(row.model_json, row.recommended) for row in first.rows] == [
        (row.model_json, row.recommended) for row in second.rows
    ]
    assert (first.table.score > second.table.score).all()


@pytest.mark.parametrize(("slope", "wanted"), [(0.15, "constant"), (1.0, "linear")])
def test_on_a_fixed_split_a_lead_within_the_noise_of_the_validation_rows_buys_no_size(
    quick, slope, wanted
):
    x, noise = np.tile(np.random.default_rng(0).normal(size=(2, 100)), 3)
    noise -= np.polyval(np.polyfit(x, noise, 1), x)
    y = slope * x + noise
    problem = gn.Problem(x[:, None], y, parts=np.repeat([0, 1, 2], 100))
    constant, linear = rows = quick(problem, [], yardsticks=["constant", "linear"]).rows
    assert linear.mean("validation_score") > constant.mean("validation_score") + 0.01
    standard_error = np.std(noise[:100] ** 2 / y.var(), ddof=1) / 10
    assert linear.mean("validation_noise") == pytest.approx(standard_error, rel=0.3)
    assert [row.method.name for row in rows if row.recommended] == [wanted]


def test_workers_do_not_change_the_table(line):
    methods = [gn.Cascade(pool=4), "backprop"]
    options = {"forms": ["network", "formula"], "yardsticks": (), "folds": 2}
    one, two = (gn.compare(line, methods, jobs=n, **options).table for n in (1, 2))
    pd.testing.assert_frame_equal(one.drop(columns="seconds"), two.drop(columns="seconds"))
    assert one.settings[0] == "pool=4"


def test_the_test_file_scores_the_very_model_that_is_saved(command, pages):
    x = np.random.default_rng(0).normal(size=(90, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] ** 2 + x[:, 1]})
    frame[:60].to_csv("train.csv", index=False)
    frame[60:][["y", "b", "a"]].to_csv("test.csv", index=False)
    options = "--target y --test test.csv --methods linear --yardsticks linear --out out --json"
    finished = command("compare", "train.csv", *options.split())
    [row] = json.loads(finished.out)
    model = gn.load(Path("out", row["model"]))
    assert (finished.status, row["runs"], model.domain.rows) == (0, 1, 60)
    assert row["score"] == pytest.approx(r2_score(frame.y[60:], model(x[60:])))
    assert "the 30 test rows" in finished.err
    assert gn.load_comparison("out").manifest.command.endswith("--test test.csv --target y")
    assert "--folds" in command("compare", "train.csv", *options.split(), "--folds", 3).err


def test_a_refit_on_the_validation_rows_does_not_flatter_a_method(quick, line):
    def validation_scores(refit):
        comparison = quick(line, gn.Smallest(refit=refit), folds=2)
        return comparison.rows[0].values("validation_score").tolist()

    assert validation_scores(True) == pytest.approx(validation_scores(False))


def test_each_row_is_held_out_once_and_every_method_meets_the_same_folds(quick, line):
    rows = quick(line, Unruly(), yardsticks="linear").rows
    held = [[sorted(y for y, _ in each.sample) for each in row.details] for row in rows]
    assert held[0] == held[1] and sorted(np.concatenate(held[0])) == sorted(line.y)


def test_several_problems_and_a_game(quick, line):
    game = gn.load_problem("double-pole")
    methods = [Unruly(), gn.Backprop(hidden=(2,))]
    comparison = quick([line, line, game], methods, yardsticks="constant")
    table = comparison.table
    assert table.groupby("problem").recommended.sum().to_dict() == dict.fromkeys(
        ["line", "line-2", "double-pole"], 1
    )
    assert list(table.method[table.problem == "double-pole"]) == ["unruly"]
    assert comparison.model("backprop", problem="line-2").hidden_units <= 2
    with pytest.raises(gn.InputError, match="name one of the problems"):
        comparison.model("backprop")
    with pytest.raises(gn.InputError, match="backprop needs targets"):
        quick(game, methods)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 10**9}, "repeats must be between"),
        ({"repeats": 10**6}, "the limit is 1,000,000"),
        ({"folds": 31}, "60 rows, too few for 31 folds"),
        ({"forms": ["polynomal"]}, "Did you mean 'polynomial'"),
        ({"yardsticks": "liner"}, "Did you mean 'linear'"),
        ({"jobs": 0}, "jobs must be"),
        ({"time_limit": 0}, "time_limit must be"),
    ],
)
def test_bad_options_are_refused(quick, line, options, message):
    with pytest.raises(gn.InputError, match=message):
        quick(line, Unruly(), **options)


def test_the_size_of_boosting_is_counted_without_a_look_at_its_trees():
    x = np.repeat(np.arange(4.0), 20)[:, None]
    model = boosting(gn.Problem(x, x[:, 0] ** 2, "regression"), seed=0, budget=None)
    # Each of the 100 trees separates the four values: four leaves and three thresholds.
    assert (model.parameters, model.operations) == (700, 100)
