"""What all plots share: the optional libraries, the look, and a few draws of a large quantity."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.inference.fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 8.0  # inches
LONGEST_LABEL = 40
_STYLE = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A label such as "$5 to $10" is text.
    "text.usetex": False,
}


@contextmanager
def drawing() -> Iterator[Any]:
    """Gives `arviz_plots`, with Matplotlib set up for one figure."""
    try:
        import arviz_plots
        import matplotlib
    except (ImportError, AttributeError) as error:  # the second from versions that do not match
        raise ImportError(
            f"Plots need arviz-plots and matplotlib, which did not load ({error}). Install them: "
            'pip install arviz-plots "matplotlib<3.11"'
        ) from error
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="arviz")  # Its advice is on options of its own.
        yield arviz_plots


def sized(height: float) -> dict[str, Any]:
    """The options that make ArviZ draw a Matplotlib figure this many inches high."""
    return {"backend": "matplotlib", "figure_kwargs": {"figsize": (WIDTH, height)}}


def blank(
    height: float, rows: int = 1, columns: int = 1, shared: bool = True
) -> tuple[Figure, list[Any]]:
    """A figure and a row or a column of axes, which may share the axis that they lie along."""
    from arviz_plots.backend.matplotlib import create_plotting_grid

    sharing = {"sharex": shared and rows > 1, "sharey": shared and columns > 1}
    figure, axes = create_plotting_grid(
        rows * columns, rows, columns, figsize=(WIDTH, height), **sharing
    )
    return figure, list(np.ravel(axes))


def figure_of(collection: Any) -> Figure:
    return collection.viz["figure"].item()


def shortened(label: Any) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def check_fit(fit: Any) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(f"This plot takes a fit, not a {type(fit).__name__}. Use sl.sample(model).")


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` positions below `count`, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def some_draws(fit: Fit, name: str, draws: np.ndarray, elements: np.ndarray) -> np.ndarray:
    """These flat elements of these draws of `fit[name]`, without computing all of it."""
    array, quantities = fit.array(name), fit.quantities
    if name in quantities.stored or name in fit.computed:
        return fit.draws_of(name).reshape(quantities.count, -1)[np.ix_(draws, elements)]
    length, parts = quantities.chunk_length, []
    for chunk in np.unique(draws // length):
        rows, [values] = quantities.chunk([array], int(chunk) * length)
        values = np.broadcast_to(values, (rows.stop - rows.start, *array.shape))
        wanted = draws[draws // length == chunk] - rows.start
        parts.append(values[wanted].reshape(len(wanted), -1)[:, elements])
    return np.concatenate(parts)
