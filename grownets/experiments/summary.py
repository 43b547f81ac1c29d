"""From an experiment's results to the plain records that are shown to the user."""

import math
from collections.abc import Iterator, Mapping

from grownets.experiments import statistics, success
from grownets.experiments.methods import Method
from grownets.experiments.recommending import contenders, estimated_score
from grownets.experiments.results import Results
from grownets.experiments.store import Manifest
from grownets.experiments.subjects import ProblemInfo
from grownets.experiments.table import Row, frontier
from grownets.optim.model_selection import pareto_front
from grownets.reports.experiment import records


def summarize(results: Results, manifest: Manifest) -> records.ExperimentSummary:
    plan = results.plan
    # Few methods play games, and a ranking can hold only those that every problem has.
    tables = [subject for subject in plan.subjects if subject.task != "game"]
    ranked = tables if len(tables) > 1 else plan.subjects
    return records.ExperimentSummary(
        problems=[summarize_problem(results, subject) for subject in plan.subjects],
        methods=list(map(summarize_method, plan.methods)),
        forms=plan.design.forms,
        rankings=list(_rankings([results.rows_of(subject.name) for subject in ranked])),
        ranked_problems=len(ranked),
        failures=results.failures,
        runs=len(plan),
        folds=plan.design.folds,
        repeats=plan.design.repeats,
        seed=plan.design.seed,
        budget=plan.design.parameters,
        averages_series=plan.design.average,
        prices_size=plan.design.max_loss_per_halving is not None,
        versions=plan.versions,
        source_digest=plan.source,
        command=manifest.command,
        config=manifest.config,
    )


def summarize_problem(results: Results, subject: ProblemInfo) -> records.ProblemSummary:
    rows = results.rows_of(subject.name)
    summaries = {row: _summarize_row(row) for row in rows}
    return records.ProblemSummary(
        name=subject.name,
        key=subject.key,
        task=subject.task,
        scoring=subject.scoring,
        inputs=subject.inputs,
        targets=subject.targets,
        classes=subject.classes,
        table_rows=subject.rows,
        test_rows=subject.test_rows,
        measure=subject.measure,
        merit_name="AUC" if rows[0].ranked_by == "auc" else subject.measure,
        origin=subject.origin,
        scoring_note=subject.scoring_note(results.plan.design),
        notes=subject.notes,
        cautions=results.cautions(subject),
        rows=list(summaries.values()),
        front=[summaries[row] for row in frontier(rows)],
        formula_front=_formula_front(rows),
        success_tests=_success_tests(summaries),
        recommendation=_recommendation(results, subject, summaries),
        differences=_differences(results, subject, summaries),
    )


def summarize_method(method: Method) -> records.MethodSummary:
    return records.MethodSummary(
        method.name, method.settings, method.label, method.key, method.is_yardstick
    )


def _summarize_row(row: Row) -> records.RowSummary:
    return records.RowSummary(
        method=summarize_method(row.method),
        form=row.form,
        label=row.label,
        recommended=row.recommended,
        **row.numbers(),
        merit=row.merit,
        merit_spread=row.merit_spread,
        estimated_score=estimated_score(row),
        path=row.path,
        model_json=row.model_json,
        attempts=row.attempts,
        curves=[outcome.curve for outcome in row.details],
        curve_evaluations=[outcome.curve_evaluations for outcome in row.details],
        sample=[point for outcome in row.details for point in outcome.sample],
        confusion=[cell for outcome in row.details for cell in outcome.confusion],
        extra=row.details[0].extra if row.details else {},
    )


def _formula_front(rows: list[Row]) -> list[tuple[float, float]]:
    """The Pareto front of all methods' formulas of every size, as (parameters, merit)."""
    sound = [row for row in rows if row.form == "formula" and not row.failures]
    points = [point for row in sound for point in row.formula_front()]
    points += [(row.median("parameters"), row.merit) for row in sound]
    return pareto_front(points, lambda point: point[0], lambda point: -point[1])


def _success_tests(
    summaries: Mapping[Row, records.RowSummary],
) -> dict[records.RowSummary, records.SuccessTest]:
    """Each method against the one that needs the fewest evaluations, seed by seed."""
    rows = records.solvers(list(summaries.values()))
    attempts = {row: row.attempts for row in rows if row.attempts is not None and row.runs > 1}
    if len(attempts) < 2:
        return {}
    best = attempts.pop(rows[0])
    # The leader was picked from the results, so every pair counts as a comparison.
    pairs = math.comb(len(rows), 2)
    return {
        row: records.SuccessTest(
            min(pairs * success.rate_p_value(own[0], best[0]), 1.0),
            min(pairs * success.evaluations_p_value(own, best), 1.0),
        )
        for row, own in attempts.items()
    }


def _recommendation(
    results: Results, subject: ProblemInfo, summaries: Mapping[Row, records.RowSummary]
) -> records.Recommendation | None:
    chosen = next((each for each in summaries.values() if each.recommended), None)
    if chosen is None:
        return None
    entered = contenders(list(summaries), results.plan.design)
    best = max(entered, key=estimated_score)
    if subject.scoring in ("task", "all rows"):
        measure = "score"
    else:
        kind = "estimated" if math.isfinite(best.mean("training_score")) else "validation"
        is_brier = any(math.isfinite(row.mean("evidence")) for row in entered)
        measure = f"{kind} Brier skill score" if is_brier else f"{kind} score"
    beats_constant = any(row.shows_signal for row in entered)
    origin = subject.origin
    if any(row.uses_spare for row in entered):
        origin = f"from the {'fold' if subject.scoring == 'folds' else 'run'} of median size"
    return records.Recommendation(
        chosen, len(entered), _summarize_row(best), measure, beats_constant, origin
    )


def _differences(
    results: Results, subject: ProblemInfo, summaries: Mapping[Row, records.RowSummary]
) -> dict[records.RowSummary, records.Contrast]:
    """From the recommended model, for its rivals, where their noise can be judged."""
    chosen = next((row for row in summaries if row.recommended), None)
    if chosen is None:
        return {}
    design = results.plan.design
    rows = {summary: row for row, summary in summaries.items()}
    shown = [each for forms in records.leading_methods(list(rows)) for each in forms]
    shown += [each for each in rows if each.method.is_yardstick and not each.failed]
    forms = (*records.MAIN_FORMS, *design.candidate_forms)
    rivals = [each for each in shown if each.form in forms and each.method.name != "constant"]
    # The methods share their formulas, so one row stands for all, and counts as one comparison.
    formulas = [each for each in rivals if each.form == "formula"]
    rivals = [each for each in rivals if each.form != "formula"]
    if formulas and chosen.form != "formula":
        rivals.append(max(formulas, key=lambda each: each.merit))
    rivals.append(records.top_row([summaries[row] for row in frontier(list(summaries))]))
    found = {
        rival: statistics.difference(rows[rival], chosen, subject, design)
        for rival in rivals
        if not rival.recommended
    }
    known = {rival: each for rival, each in found.items() if math.isfinite(each.standard_error)}
    return {
        rival: records.Contrast(
            each.mean, each.margin(), each.is_clear(), each.is_clear(len(known))
        )
        for rival, each in known.items()
    }


def _rankings(problems: list[list[Row]]) -> Iterator[records.Ranking]:
    """For the network and the polynomial, or else for the forms that were asked for."""
    if len(problems) < 2:
        return
    present = dict.fromkeys(row.form for rows in problems for row in rows)
    forms = [form for form in present if form != "yardstick"]
    # The methods share their formulas, so that form cannot tell them apart.
    main = [form for form in forms if form in records.MAIN_FORMS and form != "formula"]
    for form in main or forms:
        ranks = statistics.ranks(
            [[row for row in rows if row.form in (form, "yardstick")] for rows in problems]
        )
        if len(ranks) > 1:
            named = {summarize_method(method): places for method, places in ranks.items()}
            critical = statistics.critical_difference(len(ranks), len(problems))
            yield records.Ranking(form, named, critical)
