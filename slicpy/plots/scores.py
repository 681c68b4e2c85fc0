"""Cross-validation scores: by cluster, and model against model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from slicpy.cv.scores import WORST_K, Score, compare
from slicpy.plots.canvas import blank, drawing, figure_of, shortened, sized, spaced

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_LABELS = 40
MOST_VECTOR_POINTS = 2000  # More are stored as pixels, which keeps a PDF or an SVG small.


def plot_scores(score: Score, baseline: Score | None = None) -> Figure:
    """Each cluster's log predictive density, the worst first, above its Pareto k.

    Args:
        baseline: Another model's score. It is subtracted, cluster by cluster.
    """
    if not isinstance(score, Score):
        raise TypeError(f"This plot takes a score, not a {type(score).__name__}. Use sl.cv(fit).")
    values = score.pointwise
    if baseline is not None:
        compare({"score": score, "baseline": baseline})  # It refuses unlike scores.
        values = values - baseline.pointwise
    values = values.sort_values()
    pareto_k = score.pareto_k.reindex(values.index).to_numpy(float)
    is_refitted, places = values.index.isin(score.refitted), np.arange(len(values))
    has_k = bool(np.isfinite(pareto_k).any())

    with drawing():
        figure, axes = blank(5.5 if has_k else 4, rows=1 + has_k)
        style = {"markersize": 4, "rasterized": len(values) > MOST_VECTOR_POINTS}
        for plot, heights in zip(axes, (values.to_numpy(), pareto_k)):
            plot.plot(places[~is_refitted], heights[~is_refitted], "o", **style)
            plot.plot(places[is_refitted], heights[is_refitted], "D", label="refitted", **style)
        if is_refitted.any():
            axes[0].legend(loc="lower right")
        if baseline is not None:
            axes[0].axhline(0, color="grey", linestyle=":")
        axes[0].set_ylabel("elpd" if baseline is None else "elpd, less the baseline's")
        if has_k:
            axes[1].axhline(WORST_K, color="grey", linestyle=":")
            axes[1].set_ylabel("Pareto k")
        ticks = spaced(len(values), MOST_LABELS)
        axes[-1].set_xticks(ticks, list(map(shortened, values.index[ticks])), rotation=90)
        axes[-1].set_xlabel(f"{values.index.name or 'row'}, the worst first")
    return figure


def plot_compare(scores: Mapping[str, Score] | pd.DataFrame) -> Figure:
    """Each model's elpd less the best one's, with one standard error of that difference.

    Args:
        scores: What `sl.compare` takes, or what it returns.
    """
    import pandas as pd

    table = scores if isinstance(scores, pd.DataFrame) else compare(scores)
    if not {"elpd_diff", "se_diff"} <= set(table.columns):
        raise TypeError("This plot takes scores by name, or the table that sl.compare returns.")
    differences = pd.DataFrame({"elpd": table["elpd_diff"], "se": table["se_diff"]})
    differences = differences.sort_values("elpd", ascending=False).rename(index=shortened)
    with drawing() as arviz:
        size = sized(1.4 + 0.4 * len(table))
        options = {"relative_scale": False, "visuals": {"title": False}}  # Its default has changed.
        figure = figure_of(arviz.plot_compare(differences, **options, **size))
        figure.set_size_inches(size["figure_kwargs"]["figsize"])
        figure.axes[0].set(
            xlabel="elpd less the best model's, with one standard error (higher is better)",
            ylabel="model",
            ylim=(0.5, len(table) + 0.5),
        )
    return figure
