"""R's polynomial and spline bases. Their knots and coefficients are summaries of the column."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from slicpy.errors import ModelError
from slicpy.formulas.draft import Draft
from slicpy.language import vocabulary as sl

MOST_DEGREE = 20
MOST_COLUMNS = 200


def _count(value: Any, what: str, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise ModelError(f"{what} must be a whole number from {least} to {most}.")
    return value


def poly(draft: Draft, name: str, x: Any, degree: Any = 1, raw: bool = False) -> Any:
    """Orthonormal polynomials, by their three-term recurrence."""
    _count(degree, "the degree", 1, MOST_DEGREE)
    if raw:
        return np.column_stack([x ** float(power) for power in range(1, degree + 1)])
    if len(np.unique(draft.value(x))) <= degree:
        raise ModelError("the degree must be less than the number of distinct values.")
    centred = draft.define(f"{name}_centred", x - x.mean())
    columns: list[Any] = []
    following = centred
    for power in range(1, degree + 1):
        if columns:
            product = centred * columns[-1]
            following = product - product.mean()
            for column in columns[-2:]:
                following = following - (product * column).sum() * column
        columns.append(
            draft.define(f"{name}_degree_{power}", following / np.sqrt((following**2).sum()))
        )
    return np.column_stack(columns)


def bs(
    draft: Draft,
    name: str,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Any:
    """B-splines. Beyond the boundary, the outer polynomials continue."""
    _count(degree, "the degree", 1, MOST_DEGREE)
    sequence = _knots(draft, name, x, df, knots, degree, degree + bool(intercept), Boundary_knots)
    basis = _b_splines(draft, name, x, sequence, degree)
    return basis if intercept else basis[:, 1:]


def ns(
    draft: Draft,
    name: str,
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Any:
    """Cubic splines that have no curvature at the boundary, and are straight beyond it."""
    t = _knots(draft, name, x, df, knots, 3, 1 + bool(intercept), Boundary_knots)
    basis = _b_splines(draft, name, np.clip(x, t[0], t[-1]), t, 3)
    width = len(draft.value(t)) - 4
    unit = np.eye(width)
    curvatures = []
    ends = [(np.minimum, t[0], t[4], t[5], unit), (np.maximum, t[-1], t[-5], t[-6], unit[::-1])]
    for beyond, end, near, far, (first, second, third, *_) in ends:
        slope = 3 / (near - end) * (second - first)
        basis = basis + beyond(x - end, 0)[:, None] * slope
        curvatures.append((first - second) / (near - end) + (third - second) / (far - end))
    start = 0 if intercept else 1
    rotation = np.linalg.qr(np.column_stack(curvatures)[start:], mode="complete")[0]
    return basis[:, start:] @ draft.define(f"{name}_rotation", rotation[:, 2:])


def _knots(
    draft: Draft, name: str, x: Any, df: Any, knots: Any, degree: int, least: int, boundary: Any
) -> Any:
    """The whole sequence. Without inner knots, the basis has `least` columns."""
    if boundary is not None and not (isinstance(boundary, list) and len(boundary) == 2):
        raise ModelError("Boundary.knots must be two numbers, as in c(0, 10).")
    low, high = boundary or (x.min(), x.max())
    inner = []
    if knots is not None:
        inner = [np.sort(np.atleast_1d(sl.array(knots)))]
    elif df is not None and (count := _count(df, "df", least, MOST_COLUMNS) - least):
        shares = [place / (count + 1) for place in range(1, count + 1)]
        inside = x if boundary is None else x[(x >= low) & (x <= high)]
        inner = [np.quantile(inside, shares)]
    ends = [sl.array([end] * (degree + 1)) for end in (low, high)]
    sequence = draft.define(f"{name}_knots", np.concatenate([ends[0], *inner, ends[1]]))
    gaps = np.diff(draft.value(sequence))
    if not (gaps[degree] > 0 and gaps[-degree - 1] > 0):
        raise ModelError("the knots must lie inside the boundary. Lower df, or give knots=c(...).")
    return sequence


def _b_splines(draft: Draft, name: str, x: Any, t: Any, degree: int) -> Any:
    """De Boor's recurrence, which starts from the interval that each row lies in."""
    column, count = x[:, None], len(draft.value(t))
    interval = degree + (column >= t[degree + 1 : count - degree - 1]).sum(axis=1)
    basis = interval[:, None] == sl.arange(count - 1)
    for order in range(1, degree + 1):
        span = t[order:] - t[:-order]
        shares = draft.define(f"{name}_step_{order}", basis / np.where(span > 0, span, 1.0))
        basis = (column - t[: -order - 1]) * shares[:, :-1] + (t[order + 1 :] - column) * shares[
            :, 1:
        ]
    return basis


BASES: dict[str, Callable[..., Any]] = {"poly": poly, "bs": bs, "ns": ns}
