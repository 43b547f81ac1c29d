"""The figures of an analysis, and the page that holds them all."""

from grownets.reports.analysis.charts import plot_effects, plot_loadings, plot_scores
from grownets.reports.analysis.page import write_page
from grownets.reports.analysis.plots import (
    plot_components,
    plot_contributions,
    plot_environments,
    plot_function,
    plot_generalization,
    plot_parafac,
)
from grownets.reports.analysis.stages import plot_role, plot_stages
from grownets.reports.analysis.variants import plot_lesion, plot_ranks, plot_rebuilding

__all__ = [
    "plot_components",
    "plot_contributions",
    "plot_effects",
    "plot_environments",
    "plot_function",
    "plot_generalization",
    "plot_lesion",
    "plot_loadings",
    "plot_parafac",
    "plot_ranks",
    "plot_rebuilding",
    "plot_role",
    "plot_scores",
    "plot_stages",
    "write_page",
]
