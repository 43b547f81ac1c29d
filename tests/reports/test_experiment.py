import csv
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from browser import chromium
from unruly import Unruly

import grownets as gn
from grownets.experiments.methods import Method
from grownets.experiments.summary import summarize_method
from grownets.models.terms import Factor, Term
from grownets.reports.experiment.formula import typeset
from grownets.reports.experiment.styles import Palette

SCRIPT = "<script>alert(1)</script>"


def test_the_report_in_a_browser(tmp_path, short_search):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["$x$", "<b>強度"])
    amounts = gn.Problem(x, (x["$x$"] ** 2 + x["<b>強度"]).rename("$\\y$"), name="=1+1")
    labels = gn.Problem(x, np.where(x["$x$"] > 0, SCRIPT, "_$a$"), name='"><img src=x>')
    methods = [gn.Backprop(hidden=(2,)), Unruly(always="raise")]
    comparison = gn.compare(
        [amounts, labels],
        methods,
        forms=["network", "formula"],
        yardsticks="linear",
        folds=2,
        jobs=1,
        out=tmp_path,
    )
    with chromium() as page:
        page.open(tmp_path / "report.html")
        assert (page.errors, page.requests, page.overflows) == ([], [], False)
        descriptions, decoded = zip(*page.images, strict=True)
        assert all(decoded)
        for figure in (
            *("Score against parameters", "each form", "Learning curves", "hidden units"),
            *("Predicted against actual", "Confusion matrix", "Paired differences", "Ranks"),
        ):
            assert any(figure in each for each in descriptions), figure
        scores = page.texts("section tbody td:nth-of-type(4), td.failed")
        assert scores == [
            "2 of 2 failed" if row.failed else f"{row.score:.3f}".replace("-", "−")
            for row in comparison.table.itertuples()
        ]
        assert len(page.texts("tr.recommended")) == 2 and "no luck" in page.texts("#failures")[0]
        assert {"$x$", "<b>強度"} <= set(page.texts(".formula var"))
        assert page.texts("script") == [] and page.texts("section h2") == ["=1+1", labels.name]
        for text in (">_$a$<", "actual $\\y$", "<b>強度"):
            assert text in unescape(page.figure_text)
        assert f"numpy\xa0{np.__version__}" in page.texts("#settings")[0]
        assert not page.open(tmp_path / "report.html", width=360).overflows
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["problem"] == "'=1+1"


def test_a_report_when_every_run_failed(tmp_path):
    problem = gn.load_problem("xor")
    gn.compare(problem, Unruly(always="raise"), yardsticks=(), jobs=1, out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "No model can be recommended" in page and page.count("1 of 1 failed") == 5


def test_the_typeset_formula_computes_what_the_model_does_though_terms_cancel():
    x = np.random.default_rng(0).uniform(0, 1, (40, 2)) + 12345.678
    problem = gn.Problem(x, np.pi * x[:, 0] - np.e * x[:, 1])
    model = gn.compare(problem, [], yardsticks="linear", folds=2, jobs=1).best
    [(_, terms)] = typeset(model).equations
    source = re.sub(r"×10<sup>(.*?)</sup>", r"e\1", " ".join(terms))
    source = re.sub("</?var>|&nbsp;", "", source).replace("−", "-").replace("·", "*")
    assert np.abs(eval(source, {"x1": x[:, 0], "x2": x[:, 1]}) - model(x)[:, 0]).max() < 0.01


def test_a_typeset_formula_keeps_its_ratios_and_functions():
    line = gn.Network.from_layers([[[1.0], [1.0]]], None, ["linear"])
    inner = (Term(1.0, (Factor(1, exponent=2),)), Term(3.0, ()))
    body = [[Term(-2.5e-9, (Factor(0, exponent=1.5), Factor(inner, exponent=-1))), Term(7.0, ())]]
    model = gn.Formula(encoding=line.encoding, target=line.target, link=line.link, body=body)
    [(_, terms)] = typeset(model).equations
    source = re.sub(r"×10<sup>(.*?)</sup>", r"e\1", " ".join(terms))
    source = re.sub(r"<sup>(.*?)</sup>", r"**\1", source)
    source = re.sub("</?var>|&nbsp;", "", source).replace("−", "-").replace("·", "*")
    assert eval(source, {"x1": 1e6, "x2": 2.0}) == pytest.approx(7 - 2.5 / 7)


def test_the_points_of_a_grid_have_distinct_short_names():
    trainers = [gn.Cascade(pool=pool, max_units=5) for pool in (2, 3)]
    trainers += [Unruly(always=f"{'a' * 30}{middle}{'a' * 30}") for middle in "xy"]
    methods = [summarize_method(Method.of(each)) for each in [*trainers, gn.Neat(population=20)]]
    titles = list(map(Palette(methods).title, methods))
    assert titles == ["cascade pool=2", "cascade pool=3", "unruly 1", "unruly 2", "neat"]
