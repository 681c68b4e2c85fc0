"""What each term consists of. Its columns are built only to choose the width of its prior."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.errors import ModelError
from slicpy.formulas.draft import Draft
from slicpy.formulas.terms import Term, contrasted
from slicpy.formulas.variables import Variable, Variables
from slicpy.language import vocabulary as sl
from slicpy.native.blas import one_thread

MOST_COEFFICIENTS = 1_000_000
MOST_COMPARED = 500  # columns of a design whose collinearity is measured
SAMPLE_SIZE = 2_000_000  # elements of it


@dataclass(frozen=True)
class Design:
    """A term: one coefficient for each combination of its factors' labels and numeric columns.

    Attributes:
        sizes: The labelled size of each factor's axis.
        numeric: The product of its numeric variables, or None.
        scale: The standard deviation of that, or 1 if it is constant.
        width: The number of its columns, if it is a matrix.
        spans_constant: Whether its columns add up to 1 in every row.
    """

    name: str
    factors: list[Variable]
    sizes: list[Any]
    numeric: Any = None
    scale: Any = None
    width: int | None = None
    spans_constant: bool = False

    @property
    def is_slope(self) -> bool:
        return self.numeric is not None and not self.factors

    def count(self, draft: Draft) -> int:
        return math.prod(len(draft.labels(size)) for size in self.sizes) * (self.width or 1)


INTERCEPT = Design("Intercept", [], [], spans_constant=True)


def spread(x: Any, **axis: Any) -> Any:
    return np.where(np.ptp(x, **axis) > 0, x.std(**axis), 1.0)


def designs(variables: Variables, intercept: bool, terms: list[Term]) -> list[Design]:
    codings = contrasted(intercept, terms, variables.is_factor)
    found = [_design(variables, term, coding) for term, coding in zip(terms, codings)]
    return [INTERCEPT] * intercept + found


def _design(variables: Variables, term: Term, contrasts: set[Any]) -> Design:
    draft = variables.draft
    factors = [variables[tree] for tree in term if variables[tree].is_factor]
    numbers = [variables[tree] for tree in term if not variables[tree].is_factor]
    sizes = [
        sl.contrasts(factor.value, factor.baseline)
        if tree in contrasts
        else sl.levels(factor.value)
        for tree, factor in zip([tree for tree in term if variables[tree].is_factor], factors)
    ]
    for factor, size in zip(factors, sizes):
        if not draft.labels(size):
            raise ModelError(f"'{factor.name}' has only one level. Take it out of the formula.")
    name = "_".join(variables[tree].name for tree in term)
    widths = [number.width for number in numbers if number.width is not None]
    count = math.prod([*widths, *(len(draft.labels(size)) for size in sizes)])
    if count > MOST_COEFFICIENTS or math.prod(widths) > MOST_COMPARED:
        raise ModelError(f"The term '{name}' has {count:,} coefficients. Make it a group term.")
    if not numbers:
        return Design(name, factors, sizes, spans_constant=not contrasts)
    key = tuple(number.name for number in numbers)
    numeric = draft.once(key, lambda: draft.named("_".join(key), _product(numbers)))
    axis = {"axis": 0} if widths else {}
    scale = draft.once(
        ("scale", key), lambda: draft.define(f"{'_'.join(key)}_scale", spread(numeric, **axis))
    )
    return Design(name, factors, sizes, numeric, scale, math.prod(widths) if widths else None)


def _product(numbers: list[Variable]) -> Any:
    if len(numbers) == 1:
        return numbers[0].value
    choices = itertools.product(*(number.columns() for number in numbers))
    columns = [functools.reduce(operator.mul, parts[1:], 1.0 * parts[0]) for parts in choices]
    return columns[0] if all(n.width is None for n in numbers) else np.column_stack(columns)


def reaches(draft: Draft, terms: list[Design], centred: bool) -> list[float]:
    """For each term, the factor by which collinearity may enlarge its coefficients.

    In `year * x`, the effect of x is that in the year 0: far larger than the spread of x suggests.
    """
    total = sum(term.count(draft) for term in terms)
    if not 1 < total <= MOST_COMPARED:
        return [1.0] * len(terms)
    rows = slice(None, None, math.ceil(draft.rows * total / SAMPLE_SIZE))
    blocks = [_standardised(draft, term, rows, centred) for term in terms]
    matrix = np.concatenate(blocks, axis=1) / math.sqrt(len(blocks[0]))
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    with one_thread():
        triangle = np.linalg.qr(matrix / lengths, mode="r")
        _, singular, directions = np.linalg.svd(triangle, full_matrices=False)
    kept = singular > 1e-9  # Exactly collinear columns are told apart by their priors alone.
    needed = np.linalg.norm(directions[kept] / singular[kept, None], axis=0) / lengths
    parts = np.split(needed, np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int))
    return [float(part.max()) for part in parts]


def _standardised(draft: Draft, term: Design, rows: slice, centred: bool) -> np.ndarray:
    """The term's columns, in units for which an ordinary coefficient is about 1."""
    columns = np.ones((len(range(draft.rows)[rows]), 1))
    for factor, size in zip(term.factors, term.sizes):
        count = len(draft.labels(size))
        numbers = draft.value(sl.ones(size).cumsum()[factor.value])[rows]
        columns = _crossed(columns, numbers[:, None] == np.arange(1, count + 1))
    columns /= np.sqrt(np.maximum(columns.mean(axis=0), 1 / len(columns)))
    if term.numeric is None:
        return columns
    values = draft.value(term.numeric)[rows].reshape(len(columns), -1)
    if centred and term.is_slope:
        values = values - values.mean(axis=0)
    return _crossed(columns, values / draft.value(term.scale))


def _crossed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
