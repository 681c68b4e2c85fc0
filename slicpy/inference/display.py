"""A fit as text and as HTML. Both take a moment at any size, and load no other library."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from slicpy.arrays import topological
from slicpy.arrays.axes import levels_of
from slicpy.arrays.callback import CALLBACK
from slicpy.errors import ModelError, printable

if TYPE_CHECKING:
    from slicpy.inference.fit import Fit

COLUMNS = ["", "mean", "sd", "q5", "q50", "q95"]
MOST_NAMES = 20
MOST_ELEMENTS, FEW_ELEMENTS = 8, 3  # A name with more than the most shows only a few.
MOST_CHUNKS = 8  # What is not stored is shown only if it takes no more work than this.
LONGEST_NAME = 40


def as_text(fit: Fit) -> str:
    rows, note = _table(fit)
    rows = [COLUMNS, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
    return "\n".join([_heading(fit), *lines, note])


def as_html(fit: Fit) -> str:
    def line(cells: list[str], tag: str) -> str:
        first = f'<th style="text-align:left">{escape(cells[0])}</th>'
        return f"<tr>{first}{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells[1:])}</tr>"

    rows, note = _table(fit)
    body = "".join(line(row, "td") for row in rows)
    table = f"<table><thead>{line(COLUMNS, 'th')}</thead><tbody>{body}</tbody></table>"
    return (  # The classes keep notebooks from typesetting a label with dollar signs.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(_heading(fit))}</b></p>'
        f"{table if rows else ''}<p>{escape(note)}</p></div>"
    )


def element_name(fit: Fit, name: str, element: int, whole_axes: int = 0) -> str:
    """Such as "a[north, 1]", for a flat position. The first `whole_axes` axes show as colons."""
    shape = fit.array(name).shape[whole_axes:]
    if not shape:
        return name
    index = [":"] * whole_axes
    for length, position in zip(shape, np.unravel_index(element, shape)):
        levels = levels_of(length)
        index.append(str(levels.labels[position] if levels else position))
    return f"{name}[{', '.join(index)}]"


def _heading(fit: Fit) -> str:
    chains = f"{fit.chains} chain{'s' * (fit.chains != 1)} of {fit.draws:,} draws"
    method = "made directly" if fit.method == "direct" else f"by {fit.method}"
    parts = [f"slicpy.Fit: {chains} {method}"]
    if "diverging" in fit.stats:
        parts.append(f"{fit.divergences or 'none'} divergent")
    return ", ".join(parts if fit.complete else [*parts, "incomplete"])


def _table(fit: Fit) -> tuple[list[list[str]], str]:
    """The rows of cells, and a line on what they leave out."""
    rows: list[list[str]] = []
    names = fit.names
    left_out = names[MOST_NAMES:]
    for name in names[:MOST_NAMES]:
        draws = _cheap_draws(fit, name)
        if draws is None:
            left_out.append(name)
            continue
        size = fit.array(name).size
        shown = size if size <= MOST_ELEMENTS else FEW_ELEMENTS
        for element, column in enumerate(draws.reshape(len(draws), size)[:, :shown].T):
            # Fixed elements of a matrix, such as a correlation's diagonal, say nothing.
            if draws.ndim < 3 or len(draws) < 2 or not np.allclose(column, column[0], 1e-14, 0):
                rows.append([_shortened(element_name(fit, name, element)), *_statistics(column)])
        if size > shown:
            rows.append([f"... {size - shown:,} more", *[""] * (len(COLUMNS) - 1)])
    note = "fit.summary() has every element, with R-hat and effective sample sizes."
    if left_out:
        more = f" and {len(left_out) - MOST_NAMES:,} more" if left_out[MOST_NAMES:] else ""
        note = f"Not shown: {', '.join(left_out[:MOST_NAMES])}{more}. {note}"
    return rows, note


def _cheap_draws(fit: Fit, name: str) -> np.ndarray | None:
    quantities = fit.quantities
    if name not in quantities.stored:
        is_large = quantities.count > MOST_CHUNKS * quantities.chunk_length
        if is_large or _calls_python(fit, name):
            return None
    try:
        return fit.draws_of(name)
    except ModelError:  # A draw may overflow. Reading the name says so.
        return None


def _calls_python(fit: Fit, name: str) -> bool:
    """Whether it, or anything that is drawn on the way to it, may run a user's function."""
    drawn = [site for site in fit.resolved.sites.values() if site.is_drawn]
    roots = [fit.array(name), *(one.array for site in drawn for one in site.law.operands())]
    return any(node.op is CALLBACK and not node.known for node in topological(roots))


def _shortened(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 3] + "..."


def _statistics(draws: np.ndarray) -> list[str]:
    """To the second significant digit of the standard deviation."""
    draws = draws.astype(float)
    with np.errstate(all="ignore"):
        spread = draws.std(ddof=1) if len(draws) > 1 else np.nan
        values = [draws.mean(), spread, *np.quantile(draws, [0.05, 0.5, 0.95])]
    if not (1e-6 < spread < 1e7 and abs(values[0]) < 1e9):
        return [f"{value:.3g}" for value in values]
    decimals = max(1 - int(np.floor(np.log10(spread))), 0)
    return [f"{value:.{decimals}f}" for value in values]
