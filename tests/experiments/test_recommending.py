from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import grownets as gn
from grownets.cli.results_table import _equation_lines, print_results
from grownets.experiments import formulas, measures, runs
from grownets.experiments.outcomes import Outcome, RunRecord
from grownets.experiments.results import Results
from grownets.experiments.running import _Backlog
from grownets.experiments.store import Memory
from grownets.experiments.summary import summarize_problem


def test_methods_share_a_search_and_the_formula_is_what_the_table_says(quick, monkeypatch, capsys):
    def draw(seed, rows):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 4, (rows, 2))
        return x, 3 * x[:, 0] / x[:, 1] + rng.normal(0, 0.3, rows)

    searches = []
    search = formulas.search_formulas
    monkeypatch.setattr(
        formulas, "search_formulas", lambda *a, **k: searches.append(a) or search(*a, **k)
    )
    comparison = quick(
        gn.Problem(*draw(0, 150)), ["cascade", "backprop"], forms="formula", yardsticks="linear"
    )
    [row] = [each for each in comparison.records if each["recommended"]]
    best = comparison.best
    assert len(searches) == 4 and isinstance(best, gn.Formula) and best.domain.rows == 150
    assert (row["symbols"], row["parameters"]) == (best.symbols, best.parameters) == (3, 1)
    x, y = draw(1, 5000)
    assert row["score"] == pytest.approx(r2_score(y, best(x)), abs=0.015)
    low, high = best.predict_interval(x.clip(1.2, 3.8))
    assert (low < high).all()
    front = summarize_problem(comparison, comparison.plan.subjects[0]).formula_front
    assert (1, pytest.approx(row["score"], abs=0.005)) in front
    print_results(comparison)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert sum(line.startswith(("cascade", "backprop")) for line in lines) == 2


def test_a_network_that_is_wrong_between_the_rows_does_not_spoil_the_formulas():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.uniform(1, 4, (120, 1)), 2, axis=1) + [0, 1] * rng.normal(0, 0.01, (120, 1))
    y = 3 * x[:, 0] + rng.normal(0, 0.3, 120)
    search = formulas._SharedSearch(gn.Problem(x, y), np.zeros(120, dtype=bool), 0, None)

    def teacher(error):
        def predict(rows):
            same = (rows[:, None] == x).all(axis=2)
            return np.where(same.any(axis=1), y[same.argmax(axis=1)], 3 * rows[:, 0] + error)[
                :, None
            ]

        return predict

    assert search.taught(teacher(0.0)) is not search.front
    assert search.taught(teacher(3.0)) is search.front


def test_a_polynomial_is_validated_on_rows_that_it_was_not_distilled_on(quick, line, monkeypatch):
    domains = []
    convert = runs.deconstruct
    monkeypatch.setattr(
        runs, "deconstruct", lambda *a, **k: domains.append(k["domain"]) or convert(*a, **k)
    )
    *_, run = quick(line, "cascade", forms="polynomial").plan
    rows, for_validation = domains[-2:]
    validation = rows.x[runs.validation_rows(rows, run.seed)]
    assert len(validation) == len(rows) - len(for_validation) > 0
    assert not np.isin(validation, for_validation.x).any()


def test_a_formulas_sample_of_predictions_stores_no_further_targets(quick, line):
    *_, run = quick(line, [], yardsticks="linear").plan
    x = np.random.default_rng(0).normal(size=(3000, 1))
    rows = gn.Problem(x, x[:, 0])
    full = measures.predictions(rows, x, run)["sample"]
    assert measures.predictions(rows, x, run, 250)["sample"] == full[:83]


def test_a_long_polynomial_does_not_push_the_table_off_the_screen(quick, capsys):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 9))
    y = (x @ np.linspace(1, 2, 9)) ** 2
    table = pd.DataFrame(x).add_prefix("measurement_")
    comparison = quick(gn.Problem(table, y), [], yardsticks="direct-polynomial", folds=2)
    print_results(comparison)
    text = capsys.readouterr().out
    assert comparison.best.terms >= 45 and len(text.splitlines()) <= 24
    assert "The polynomial is too large" in text and "--out" in text


def test_a_long_product_is_printed_whole_within_the_screen():
    term = "*".join(f"(measurement_{at} - {at + 1}.5*temperature)" for at in range(6))
    lines = _equation_lines(f"y = {term}")
    assert max(map(len, lines)) <= 80 and "".join(map(str.strip, lines)) == f"y = {term}"
    assert all(line.endswith(")") for line in lines)


def linear_model(parameters):
    return gn.Network.from_layers([np.ones((parameters, 1))], None, ["identity"]).to_json()


def results(plan, sizes, validation, training=None):
    """`sizes` and `validation` have a value for each of a method's runs, the refit first."""
    store = Memory()
    for run in plan:
        name, at = run.method.name, 0 if run.fold is None else run.fold + 1
        size = sizes[name][at]
        outcome = Outcome(
            form="yardstick",
            parameters=size,
            score=0.5,
            validation_score=validation[name][at],
            training_score=training and training[name],
            model=linear_model(size),
        )
        store.put(RunRecord(key=run.key, problem="", method="", seed=0, outcomes=(outcome,)))
    return Results(plan, store)


@pytest.mark.parametrize(
    ("size", "score", "wanted"), [(13, 0.44, 15), (13, 0.558, 13), (3, 0.5, 3)]
)
def test_a_wide_standard_error_gives_away_score_only_for_size(quick, line, size, score, wanted):
    plan = quick(line, [], yardsticks=["constant", "linear"]).plan
    sizes = {"constant": [size] * 4, "linear": [15] * 4}
    validation = {"constant": [score] * 4, "linear": [None, 0.26, 0.56, 0.86]}
    assert results(plan, sizes, validation).best.parameters == wanted


@pytest.mark.parametrize(
    ("small", "large", "wanted"),
    [
        # (size, training score, validation score)
        ((13, 0.887, 0.853), (28, 0.89, 0.875), 13),  # Twice the size for a lead within the noise.
        ((13, 0.84, 0.80), (28, 0.89, 0.875), 28),
        ((14, 0.85, 0.87), (15, 0.90, 0.865), 15),  # The training rows show which was lucky.
        ((13, 0.978, 0.978), (28, 0.99, 0.99), 28),  # Half the error is worth twice the size.
        ((1, 0.0, 0.0), (5, 0.02, 0.015), 5),  # A weak signal is not given away.
        ((1, 0.0, -0.01), (2, 0.9, -0.01), 1),  # Memorised noise earns nothing.
    ],
)
def test_the_recommendation_is_the_best_for_its_size(quick, line, small, large, wanted):
    plan = quick(line, [], yardsticks=["constant", "linear"]).plan
    models = {"constant": small, "linear": large}
    sizes = {name: [size] * 4 for name, (size, _, _) in models.items()}
    training = {name: score for name, (_, score, _) in models.items()}
    noise = np.array([0, -0.01, 0, 0.01])
    validation = {name: score + noise for name, (_, _, score) in models.items()}
    assert results(plan, sizes, validation, training).best.parameters == wanted


@pytest.mark.parametrize(("refit", "wanted"), [(18, 13), (14, 14), (8, 13)])
def test_the_recommended_model_has_the_size_in_the_table(quick, line, refit, wanted):
    plan = quick(line, [], yardsticks="linear").plan
    found = results(plan, {"linear": [refit, 20, 13, 11]}, {"linear": [0.5] * 4})
    assert (found.records[0]["parameters"], found.best.parameters) == (13, wanted)
    assert ("another run" in found.notes[-1]) == (wanted != refit)


def test_a_median_size_that_no_run_has_gives_way_to_the_delivered_one(quick, line):
    plan = quick(line, [], yardsticks="linear", folds=2).plan
    found = results(plan, {"linear": [40, 10, 20]}, {"linear": [0.5] * 3})
    assert found.records[0]["parameters"] == found.best.parameters == 10


@pytest.mark.parametrize(("saved_fit", "wanted"), [(0.9, 20), (0.8, 40)])
def test_any_size_on_the_front_competes_if_it_fits_as_the_scored_ones_did(
    quick, line, saved_fit, wanted
):
    plan = quick(line, ["backprop", "cascade"], yardsticks=()).plan
    plan = replace(plan, design=replace(plan.design, forms=("polynomial", "formula")))

    def outcome(form, size, score, **more):
        sizes = {"parameters": size, "symbols": size, "model": linear_model(size)}
        scores = {"score": score - 0.1, "validation_score": score, "training_score": score}
        return Outcome(form=form, **sizes | scores | more)

    store = Memory()
    for run in plan:
        larger = outcome("formula", 20, 0.9, training_score=0.9 if run.scored else saved_fit)
        front = (outcome("formula", 10, 0.7), larger)
        outcomes = (outcome("polynomial", 40, 0.89), outcome("formula", 10, 0.7, front=front))
        store.put(RunRecord(key=run.key, problem="", method="", seed=0, outcomes=outcomes))
    found = Results(plan, store)
    [row] = [each for each in found.records if each["recommended"]]
    assert row["parameters"] == found.best.parameters == wanted
    assert row["score"] == pytest.approx(0.8 if wanted == 20 else 0.79)
    sizes = {each["parameters"] for each in found.records if each["form"] == "formula"}
    assert sizes == {20 if wanted == 20 else 10}
    assert "has the best" in summarize_problem(found, plan.subjects[0]).reason()


def test_each_worker_stays_with_a_split_and_then_helps_another(quick, line):
    planned = list(quick(line, [], yardsticks=["constant", "linear", "boosting"], folds=2).plan)
    backlog = _Backlog(planned)
    taken = [planned.index(backlog.take(worker)) for worker in (0, 1, 0, 0, 1, 0, 1, 1, 0)]
    assert taken == [0, 5, 1, 2, 4, 6, 3, 8, 7] and not backlog.has_runs()
