"""Traces, effects by group, and the course of a variational fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError
from slicpy.inference.display import element_name
from slicpy.inference.fit import Fit
from slicpy.inference.sampling import positive_count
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

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 6
RANKING_NUMBERS = 20_000_000  # Groups are ranked on as many draws as this many numbers allow.


def plot_trace(fit: Fit, names: str | Sequence[str] | None = None, *, most: int = 10) -> Figure:
    """Each chain's draws in order, with a tick under each divergence.

    Args:
        names: By default the parameters, the smallest first.
        most: How many elements to show, shared among the names.
    """
    check_fit(fit)
    if names is None:
        names = sorted(fit.quantities.stored or fit.names, key=lambda name: fit.array(name).size)
    sizes = {name: fit.array(name).size for name in ([names] if isinstance(names, str) else names)}
    counts, traces = _shared(positive_count(most, "most"), sizes), {}
    for name, count in counts.items():
        elements = _varying(fit, name)[:count]
        values = some_draws(fit, name, np.arange(fit.quantities.count), elements).astype(float)
        for element, column in zip(elements, values.T):
            if np.isfinite(column).all() and np.ptp(column) > 0:
                traces[element_name(fit, name, element)] = column.reshape(fit.chains, fit.draws)
    if not traces:
        raise ModelError("Nothing here varies from draw to draw, so there is no trace to plot.")

    with drawing() as arviz:
        from arviz_base import from_dict

        groups = {"posterior": {f"v{place}": trace for place, trace in enumerate(traces.values())}}
        if "diverging" in fit.stats:
            groups["sample_stats"] = {"diverging": fit.stats["diverging"].astype(bool)}
        figure = figure_of(
            arviz.plot_trace(
                from_dict(groups),
                col_wrap=2,
                visuals={"trace": {"width": 0.5, "alpha": 0.7}, "title": False},
                **sized(0.9 + 1.6 * math.ceil(len(traces) / 2)),
            )
        )
        for label, plot in zip(traces, figure.axes):
            plot.set(xlabel="draw", ylabel="value")
            plot.tick_params(labelbottom=True)
            plot.set_title(shortened(label), fontsize="medium")
        for unused in figure.axes[len(traces) :]:
            unused.remove()
        if sum(counts.values()) < (total := sum(sizes.values())):
            figure.suptitle(f"{len(traces)} of {total:,} elements", fontsize="medium")
    return figure


def _shared(most: int, sizes: dict[str, int]) -> dict[str, int]:
    """Hands out places one at a time, to each name in turn that has elements left."""
    turns = sorted(
        (turn, place)
        for place, size in enumerate(sizes.values())
        for turn in range(min(size, most))
    )
    counts = np.bincount([place for _, place in turns[:most]], minlength=len(sizes))
    return {name: int(count) for name, count in zip(sizes, counts) if count}


def _varying(fit: Fit, name: str) -> np.ndarray:
    """Its flat elements. Those that are fixed, as a correlation matrix's diagonal, come last."""
    elements = np.arange(fit.array(name).size)
    few = some_draws(fit, name, spaced(fit.quantities.count, 8), elements).astype(float)
    return np.argsort(np.isclose(few, few[0], rtol=1e-12, atol=0).all(axis=0), kind="stable")


def plot_effects(fit: Fit, name: str, *, sort: bool = True, most: int = 40) -> Figure:
    """Each group's median, with its central 50% and 90% intervals.

    Args:
        name: Its first axis holds the groups. Each element of its other axes gets a panel.
        sort: Whether to rank the groups by their mean in the first panel.
        most: How many groups to show. Of more, they are evenly spaced, with both extremes.
    """
    check_fit(fit)
    array, count = fit.array(name), fit.quantities.count
    panels = int(np.prod(array.shape[1:]))
    if not array.shape or not array.size or panels > MOST_PANELS:
        raise ModelError(
            f"it has shape {array.shape}, but effects need an axis of groups, and at most "
            f"{MOST_PANELS} values a group. Name a part of it in the model, or use sl.plot_trace.",
            name,
        )
    groups = np.arange(array.shape[0])
    if sort:
        draws = spaced(count, max(RANKING_NUMBERS // array.size, 20))
        groups = np.argsort(-some_draws(fit, name, draws, groups * panels).mean(axis=0))
    groups = groups[spaced(len(groups), positive_count(most, "most"))]
    elements = (groups[:, None] * panels + np.arange(panels)).ravel()
    values = some_draws(fit, name, np.arange(count), elements).reshape(count, -1, panels)
    quantiles = np.quantile(values.astype(float), [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    labels, levels = fit.labels(name)[0] or range(array.shape[0]), levels_of(array.shape[0])

    with drawing():
        figure, axes = blank(1.0 + 0.2 * max(len(groups), 6), columns=panels)
        places = np.arange(len(groups))
        for panel, plot in enumerate(axes):
            least, low, median, high, greatest = quantiles[..., panel]
            plot.hlines(places, least, greatest, linewidth=1)
            plot.hlines(places, low, high, linewidth=3)
            plot.plot(median, places, "o", color="black", markersize=3.5)
            if least.min() < 0 < greatest.max():
                plot.axvline(0, color="grey", linestyle=":", linewidth=1)
            plot.set_xlabel(shortened(element_name(fit, name, panel, whole_axes=1)))
        axes[0].set_yticks(places, [shortened(labels[group]) for group in groups])
        axes[0].set_ylim(len(groups) - 0.4, -0.6)
        axes[0].set_ylabel(levels.name if levels and levels.name else "element")
        title = "Medians, with 50% and 90% intervals"
        if len(groups) < array.shape[0]:
            title += f": {len(groups)} of {array.shape[0]:,} groups, evenly spaced"
        figure.suptitle(title, fontsize="medium")
    return figure


def plot_elbo(fit: Fit) -> Figure:
    """The course of `sl.SVI`: its ELBO by minibatch, and then what it climbed on all the data."""
    check_fit(fit)
    if "elbo" not in fit.info:
        raise ModelError("This fit has no ELBO, since it is not by sl.SVI(). Use sl.plot_trace.")
    minibatches, sweeps = np.split(np.asarray(fit.info["elbo"]), [int(fit.info["minibatches"])])
    stages = [("minibatch", "ELBO, estimated", minibatches), ("full sweep", "ELBO", sweeps)]
    if "log_posterior" in fit.info:
        stages[1] = ("Newton step", "log marginal posterior", fit.info["log_posterior"])
    with drawing():
        figure, axes = blank(3.5, columns=2, shared=False)
        for plot, (stage, measure, heights) in zip(axes, stages):
            plot.plot(np.arange(len(heights)) + 1, heights, marker=".")
            plot.set(xlabel=stage, ylabel=measure)
            plot.locator_params(axis="x", integer=True, min_n_ticks=1)
            plot.ticklabel_format(axis="y", useOffset=False)
    return figure
