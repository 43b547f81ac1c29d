"""The output that a figure follows, and scores in words."""

from grownets._util.errors import InputError
from grownets.analysis.context import Receiver
from grownets.analysis.results import Analysis
from grownets.reports.page import number


def score_name(analysis: Analysis) -> str:
    if analysis.context.classifies:
        return "agreement" if analysis.problem is None else "accuracy"
    return "R²"


def score_text(analysis: Analysis, score: float) -> str:
    spec = "z.1%" if analysis.context.classifies else "z.3f" if abs(score) < 100 else ".3g"
    return number(score, spec) or "undefined"


def scored(analysis: Analysis, score: float) -> str:
    return f"{score_name(analysis)} {score_text(analysis, score)}"


def output_index(analysis: Analysis, output: Receiver) -> int:
    name = analysis.context.names[analysis.context.receiver(output)]
    if name not in analysis.outputs:
        raise InputError(f"this figure shows an output, and {name} is a hidden unit")
    return analysis.outputs.index(name)
