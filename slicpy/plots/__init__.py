"""Plots of fits and scores, drawn by ArviZ. Each function returns a Matplotlib figure."""

from slicpy.plots.posterior import plot_effects, plot_elbo, plot_trace
from slicpy.plots.predictive import plot_predictive
from slicpy.plots.scores import plot_compare, plot_scores

__all__ = [
    "plot_compare",
    "plot_effects",
    "plot_elbo",
    "plot_predictive",
    "plot_scores",
    "plot_trace",
]
