import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grownets as gn
from grownets.experiments import success


def test_the_command_gives_the_success_rate_and_the_evaluations_of_single_runs(command):
    options = "xor --methods neat,cascade --set neat.population=20 --set neat.generations=12"
    options += " --forms network --yardsticks linear --repeats 8 --jobs 1 --out out"
    shown = command("compare", *options.split()).out
    neat, cascade, linear = json.loads(command("compare", *options.split(), "--json").out)
    seeds = [run.seed for run in gn.load_comparison("out").plan if run.method.name == "cascade"]
    problem = gn.load_problem("xor")
    trainers = gn.Neat(population=20, generations=12), gn.Cascade()
    for row, trainer in zip((neat, cascade), trainers, strict=True):
        results = [gn.train(problem, trainer, seed=seed) for seed in seeds]
        solved = sum(result.solved for result in results)
        cost = sum(result.evaluations for result in results) / solved if solved else None
        assert (row["solved"], row["evaluations"]) == (solved / 8, pytest.approx(cost))
        assert row["solved_low"] <= row["solved"] <= row["solved_high"]
    assert cascade["evaluations_low"] < cascade["evaluations"] < cascade["evaluations_high"]
    assert (linear["solved"], linear["evaluations"]) == (0, None)
    assert pd.read_csv("out/results.csv").evaluations[1] == cascade["evaluations"]
    page = Path("out/report.html").read_text("utf-8")
    assert "Runs solved against evaluations" in page and "McNemar" in page
    assert all(f"{cascade['evaluations']:,.0f}" in text for text in (shown, page))


def test_the_intervals_cover_the_true_values(monkeypatch):
    monkeypatch.setattr(success, "_RESAMPLES", 200)
    rng = np.random.default_rng(0)
    rates, costs = [], []
    for _ in range(100):
        solved = (rng.random(40) < 0.7).astype(float)
        evaluations = np.where(solved, rng.uniform(0, 200, 40), 200)
        low, high = success.rate_interval(solved)
        rates.append(low <= 0.7 <= high)
        low, high = success.evaluations_interval(solved, evaluations)
        costs.append(low <= 100 + 200 * 0.3 / 0.7 <= high)
    assert 0.88 <= np.mean(rates) < 1 and 0.88 <= np.mean(costs) < 1


def test_the_paired_tests_match_a_count_of_all_cases():
    first = np.array([[1, 1, 1, 1, 1, 1, 0], [10, 30, 20, 90, 15, 40, 100.0]])
    second = np.array([[0, 1, 0, 0, 1, 0, 0], [100, 20, 100, 100, 60, 100, 100.0]])
    assert success.rate_p_value(first[0], second[0]) == pytest.approx(2 / 2**4)
    assert success.rate_p_value(first[0], first[0]) == 1
    gaps = []
    for swap in itertools.product([False, True], repeat=7):
        ours, theirs = np.where(swap, second, first).sum(1), np.where(swap, first, second).sum(1)
        gaps.append(abs(ours[0] / ours[1] - theirs[0] / theirs[1]))
    exact = np.mean(np.array(gaps) >= gaps[0] - 1e-12)
    assert success.evaluations_p_value(first, second) == pytest.approx(exact, abs=0.01)
