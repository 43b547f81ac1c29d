"""Draws the main figure of a result folder: python docs/draw_frontier.py FOLDER IMAGE"""

import sys

import grownets as gn
from grownets.experiments.summary import summarize
from grownets.reports.drawing import canvas
from grownets.reports.experiment.frontier import SIZE, plot_frontier
from grownets.reports.experiment.styles import Palette

folder, image = sys.argv[1:]
comparison = gn.load_comparison(folder)
summary = summarize(comparison, comparison.manifest)
with canvas(*SIZE) as figure:
    plot_frontier(figure, summary.problems[0], Palette(summary.methods))
    figure.savefig(image)
