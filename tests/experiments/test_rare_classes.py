import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score

import grownets as gn
from grownets.data import metrics as scores
from grownets.experiments.statistics import difference
from grownets.experiments.table import frontier


def frauds(seed, slope=1.1, rows=1500):
    """About 2% of the rows are frauds, and more of those with a high first input."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.where(rng.logistic(size=rows) > 4 + slope**2 / 2 - slope * x[:, 0], "yes", "no")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("slope", "wanted"), [(1.1, "linear"), (0.0, "constant")])
def test_the_constant_is_recommended_only_without_a_signal(quick, seed, slope, wanted):
    problem = gn.Problem(*frauds(seed, slope))
    table = quick(problem, [], yardsticks=["constant", "linear"]).table
    assert table.method[table.recommended].item() == wanted


@pytest.mark.parametrize("method", ["smallest", "backprop", "obd", gn.Gnarl(generations=30)])
def test_a_trainer_keeps_the_signal_of_a_rare_class(method):
    network = gn.train(gn.Problem(*frauds(5)), method).network
    x, y = frauds(1, rows=20_000)
    assert roc_auc_score(y, network(x)[:, 0]) > roc_auc_score(y, x[:, 0]) - 0.05


def test_a_rare_class_beside_two_common_ones_keeps_its_signal():
    def draw(seed, rows):
        x, y = frauds(seed, rows=rows)
        noise = np.random.default_rng(seed + 100).logistic(size=rows)
        return x, np.where(y == "yes", "c", np.where(3 * x[:, 1] > noise, "a", "b"))

    network = gn.train(gn.Problem(*draw(0, 1500))).network
    x, y = draw(1, 20_000)
    assert roc_auc_score(y == "c", network(x)[:, 2]) > 0.72


@pytest.mark.parametrize("classes", [2, 4])
def test_the_measures_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.arange(1, classes + 1) ** 2, 2000).round(3)
    probabilities[:, 0] = 1 - probabilities[:, 1:].sum(axis=1)
    labels = (rng.random((2000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    first = int(classes == 2)
    targets, outputs = np.eye(classes)[labels, first:], probabilities[:, first:]
    auc = roc_auc_score(labels, outputs.squeeze(), multi_class="ovr")
    assert scores.auc(targets, outputs) == pytest.approx(auc)
    balanced = balanced_accuracy_score(labels, probabilities.argmax(axis=1))
    assert scores.balanced_accuracy(targets, outputs) == pytest.approx(balanced)
    pairs = zip(targets.T, outputs.T.clip(0), strict=True)
    skill = np.mean([1 - brier_score_loss(y, p) / y.var() for y, p in pairs])
    assert scores.brier_skills(targets, outputs, targets).mean() == pytest.approx(skill)


def test_the_auc_counts_ties_and_weights():
    rng = np.random.default_rng(0)
    labels, outputs, weights = rng.integers([2, 5, 4], size=(200, 3)).T.astype(float)
    expected = roc_auc_score(labels, outputs, sample_weight=weights)
    assert scores.auc(labels[:, None], outputs[:, None], weights) == pytest.approx(expected)


def test_uneven_classes_show_balanced_accuracy_and_auc_everywhere(command):
    x, y = frauds(0, slope=2.5, rows=1200)
    frame = pd.DataFrame(x, columns=list("abc")).assign(fraud=y)
    frame[:800].to_csv("train.csv", index=False)
    frame[800:].to_csv("test.csv", index=False)
    options = "train.csv --target fraud --test test.csv --methods backprop --forms network"
    options += " --yardsticks constant,boosting --jobs 1 --out out"
    network, constant, boosting = json.loads(command("compare", *options.split(), "--json").out)
    model = gn.load(Path("out", network["model"]))
    auc = roc_auc_score(y[800:], model(x[800:]))
    balanced = balanced_accuracy_score(y[800:], model.target.decode(model(x[800:])))
    assert (network["auc"], network["balanced_accuracy"]) == pytest.approx((auc, balanced))
    assert (constant["auc"], constant["balanced_accuracy"]) == (0.5, 0.5)
    assert boosting["auc"] > boosting["balanced_accuracy"] + 0.1
    assert pd.read_csv("out/results.csv").auc[0] == pytest.approx(auc)
    for shown in (command("compare", *options.split()).out, Path("out/report.html").read_text()):
        assert "AUC" in shown and f"{auc:.3f}" in shown and f"{balanced:.3f}" in shown
    summary = command("train", "train.csv", "--target", "fraud", "--out", "model.json").out
    assert summary.count("balanced accuracy") == summary.count("AUC") == 2


def test_a_fold_without_the_rare_class_is_left_out_of_the_auc(quick):
    x = np.random.default_rng(0).normal(size=(90, 1))
    y = np.where(x[:, 0] >= np.sort(x[:, 0])[-2], "rare", "common")
    [row] = quick(gn.Problem(x, y), [], yardsticks="linear").rows
    assert np.isnan(row.values("auc")).sum() == 1 and row.record()["auc"] == 1.0


@pytest.mark.parametrize("parts", [None, np.arange(3000) % 2 * 2])
def test_models_are_ranked_by_auc(quick, parts):
    problem = gn.Problem(*frauds(0, rows=3000), parts=parts)
    comparison = quick(problem, [], yardsticks=["constant", "linear"], folds=5)
    constant, linear = comparison.rows
    assert linear.mean("score") <= constant.mean("score")
    assert frontier(comparison.rows) == [constant, linear]
    gap = difference(linear, constant, comparison.plan.subjects[0], comparison.plan.design)
    assert gap.mean == pytest.approx(linear.record()["auc"] - 0.5)
    assert gap.is_clear() and gap.standard_error > 0.01


def test_the_shares_of_the_auc_give_the_spread_of_a_bootstrap():
    x, y = frauds(0, rows=3000)
    targets, outputs = (y == "yes")[:, None].astype(float), x[:, :1].round(1)
    shares = scores.auc_parts(targets, outputs)
    draws = np.random.default_rng(0).integers(len(y), size=(300, len(y)))
    spread = np.std([roc_auc_score(targets[rows], outputs[rows]) for rows in draws])
    assert shares.mean() == pytest.approx(roc_auc_score(targets, outputs))
    assert shares.std() / np.sqrt(len(y)) == pytest.approx(spread, rel=0.15)


def test_a_signal_that_only_all_the_rows_prove_rules_out_the_constant():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    y = rng.random(1500) < 1 / (1 + np.exp(4.6 - 1.1 * x[:, 0]))
    options = {"forms": "polynomial", "yardsticks": "constant", "folds": 3, "jobs": 1}
    assert 0 in gn.compare(gn.Problem(x, y), "backprop", **options).best.used_features
