"""How figures and the page spell scores."""

from grownets.analysis.analyzing import Analysis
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
