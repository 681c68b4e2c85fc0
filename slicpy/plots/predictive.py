"""Predictive checks, from a few draws of at most some thousands of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError, suggestion
from slicpy.inference.fit import Fit
from slicpy.inference.sampling import positive_count
from slicpy.passes.activity import PREDICTION
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site
from slicpy.plots.canvas import (
    blank,
    check_fit,
    drawing,
    figure_of,
    shortened,
    sized,
    some_draws,
    spaced,
)
from slicpy.prediction.result import Prediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 20_000
MOST_COUNTS = 60  # A rootogram has a mark for each value.
MOST_STRETCH = 30  # Draws that span this many times the data's range would squeeze it to a line.
TIED_SHARE = 0.05  # With this share at one value, as under censoring, a smooth density misleads.


def plot_predictive(fit: Fit, name: str | None = None, *, draws: int = 50) -> Figure:
    """The distribution of an observed outcome, beside those of data sets drawn from the fit.

    Args:
        fit: A posterior, or from `sl.simulate` a prior.
        name: The outcome. It may be left out where there is only one.
        draws: How many data sets to draw.
    """
    check_fit(fit)
    is_simulated = isinstance(fit, Prediction)
    if isinstance(fit, Prediction) and fit.carried.request.kept is None:
        raise ModelError("A check needs the observed rows. Pass the fit, not its prediction.")
    fitted = fit.carried.survey.resolved if isinstance(fit, Prediction) else fit.resolved
    name, sites = _outcome(fitted, name)
    rows = np.flatnonzero(fitted.joined(sites, list(map(_is_counted, sites))))
    if not len(rows):
        raise ModelError("none of it is observed, so there is nothing to check.", name)
    title = f"{'Prior' if is_simulated else 'Posterior'} predictive check"
    if len(rows) > MOST_ROWS:
        title += f", on {MOST_ROWS:,} random values of {len(rows):,}"
        rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
    observed = fitted.joined(sites, [s.given.value for s in sites if s.given is not None]).ravel()
    chosen = spaced(fit.quantities.count, positive_count(draws, "draws"))
    drawn = some_draws(fit, name if is_simulated else name + PREDICTION, chosen, rows)

    with drawing() as arviz:
        figure = _compared(arviz, observed[rows], drawn, sites[0])
        figure.axes[0].set(xlabel=name, title=title)
    return figure


def _outcome(resolved: Resolved, name: str | None) -> tuple[str, list[Site]]:
    found = resolved.observed_by_variable
    if not found:
        raise ModelError("The model observes no outcome, so there is nothing to check. Bind one.")
    if name is None and len(found) > 1:
        raise ModelError(f"The model has several outcomes. Name one: {', '.join(found)}.")
    name = next(iter(found)) if name is None else name
    if name not in found:
        raise ModelError(f"{name!r} is not an observed outcome. {suggestion(str(name), found)}")
    return name, found[name]


def _is_counted(site: Site) -> np.ndarray:
    counted = np.ones(site.shape, bool) if site.gaps is None else ~site.gaps
    if site.weights is not None and site.weights.known:
        events = (..., *[None] * len(site.law.event_shape))
        counted = counted & np.broadcast_to(site.weights.value > 0, site.batch_shape)[events]
    return counted


def _compared(arviz: Any, observed: np.ndarray, drawn: np.ndarray, site: Site) -> Figure:
    from arviz_base import from_dict
    from matplotlib.lines import Line2D

    is_discrete = site.law.dtype is int
    observed = observed.astype(drawn.dtype)
    tree = from_dict({"posterior_predictive": {"y": drawn[None]}, "observed_data": {"y": observed}})
    both = np.append(drawn, observed)
    if is_discrete and (site.law.categories is not None or np.ptp(both) < MOST_COUNTS):
        figure = figure_of(arviz.plot_ppc_rootogram(tree, ci_prob=0.9, **sized(4)))
        height, model = "frequency, on a square-root scale", "predicted, with 90% interval"
        keys = [Line2D([], [], color="black", marker=".", ls=""), Line2D([], [], marker="d")]
        figure.axes[0].locator_params(axis="x", integer=True)
        if (categories := _categories(site)) is not None:
            figure.axes[0].set_xticks(range(len(categories)), list(map(shortened, categories)))
    elif np.ptp(np.quantile(both, [0.005, 0.995])) > MOST_STRETCH * np.ptp(observed) > 0:
        figure = _on_a_log_scale(observed, drawn)
        height, model = "share at or below", f"{len(drawn)} predicted data sets"
        keys = [Line2D([], [], color="black"), Line2D([], [], color="C0")]
    else:
        most_tied = np.unique(observed, return_counts=True)[1].max()
        low, high = np.quantile(both, [0.005, 0.995])
        is_long_tailed = np.ptp(both) > 3 * (high - low)
        is_smooth = not (is_discrete or is_long_tailed) and most_tied <= TIED_SHARE * len(observed)
        options = {"kind": "kde" if is_smooth else "ecdf", "num_samples": len(drawn)}
        visuals = {"remove_axis": False, "predictive_dist": {"color": "C0", "width": 0.7}}
        figure = figure_of(arviz.plot_ppc_dist(tree, visuals=visuals, **options, **sized(4)))
        height = "density" if is_smooth else "share at or below"
        model = f"{len(drawn)} predicted data sets"
        keys = [Line2D([], [], color="black"), Line2D([], [], color="C0")]
        if is_long_tailed and low < high:
            figure.axes[0].set_xlim(low - 0.02 * (high - low), high)
    figure.axes[0].set_ylabel(height)
    figure.legend(keys, ["observed", model], loc="outside lower center", ncols=2, frameon=False)
    return figure


def _on_a_log_scale(observed: np.ndarray, drawn: np.ndarray) -> Figure:
    """Distribution functions, on an axis that is linear near zero and logarithmic beyond."""
    figure, [axes] = blank(4)
    for values in drawn:
        axes.ecdf(values, color="C0", linewidth=0.7, alpha=0.3)
    axes.ecdf(observed, color="black")
    axes.set_xscale("symlog", linthresh=np.quantile(np.abs(observed[observed != 0]), 0.05))
    axes.set_xlim(*np.quantile(np.append(drawn, observed), [0.005, 0.995]))
    axes.xaxis.get_major_locator().set_params(numticks=9)
    axes.xaxis.set_major_formatter("{x:g}")  # The default is mathematical text, which is off.
    return figure


def _categories(site: Site) -> np.ndarray | None:
    levels = None if site.law.categories is None else levels_of(site.law.categories)
    return levels.labels if levels else site.categories
