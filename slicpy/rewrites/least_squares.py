"""Replaces a sum of squared linear residuals by a shorter one, through a QR factor of the design.

With a grouping factor, each group's rows become as many as it has effects.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slicpy.arrays import Array, data, literal
from slicpy.arrays.affine import NotAffine, affine
from slicpy.arrays.movement import take, window
from slicpy.model.columns import factorise
from slicpy.native.blas import one_thread

MOST_COLUMNS = 600
MOST_GROUP_COLUMNS = 8
MOST_ELEMENTS = 1 << 26  # of a design with groups, which is held whole
BLOCK_ELEMENTS = 1 << 18
SMALLEST_RESIDUAL = 1e-6


class _Term(NamedTuple):
    leaf: Array
    places: np.ndarray
    coefficient: np.ndarray


@dataclass(frozen=True)
class Design:
    """A residual as `offset`, plus terms that read `common` elements, plus terms `by_group`."""

    offset: np.ndarray
    common: list[_Term]
    by_group: list[_Term]
    groups: np.ndarray
    count: int

    @property
    def starts(self) -> dict[Array, int]:
        """Where each common leaf's columns begin."""
        leaves = list(dict.fromkeys(term.leaf for term in self.common))
        return dict(zip(leaves, np.cumsum([0] + [leaf.size for leaf in leaves]).tolist()))

    @property
    def width(self) -> int:
        return sum(leaf.size for leaf in self.starts) + 1

    @property
    def cost(self) -> float:
        """Of the shortened sum, in the units of `Cone.cost`."""
        effects = len(self.by_group)
        return self.width**2 + self.count * effects * (self.width + effects + 3)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """The common columns and the offset, a column a row."""
        matrix, starts = np.zeros((self.width, len(rows))), self.starts
        for leaf, index, coefficient in self.common:
            matrix[starts[leaf] + index[rows], np.arange(len(rows))] += coefficient[rows]
        matrix[-1] = self.offset[rows]
        return matrix


def design_of(residual: Array, leaves: list[Array], counted: np.ndarray) -> Design | None:
    """The cheaper of the designs with and without groups, if the residual is linear and finite.

    Rows that are not `counted` become zeros: `where` may be hiding an infinity in them.
    """
    try:
        form = affine(residual, leaves)
    except NotAffine:
        return None
    found = [(leaf, term) for leaf, own in form.terms.items() for term in own]
    columns = [form.offset, *(term.coefficient for _, term in found)]
    offset, *coefficients = (np.where(counted, form.flat(one), 0.0) for one in columns)
    if not all(np.isfinite(one).all() for one in [offset, *coefficients]):
        return None
    terms = [_Term(leaf, form.flat(t.index), c) for (leaf, t), c in zip(found, coefficients)]
    rows = residual.size
    options = [Design(offset, terms, [], np.zeros(0, int), 0)]
    if gathered := [term for term, (_, t) in zip(terms, found) if not t.is_dense]:
        distinct, groups = max((factorise(t.places) for t in gathered), key=lambda f: len(f[0]))
        member = np.empty(len(distinct), int)
        member[groups] = np.arange(rows)
        nested = {id(t) for t in gathered if np.array_equal(t.places[member][groups], t.places)}
        by_group = [t._replace(places=t.places[member]) for t in terms if id(t) in nested]
        grouped = Design(
            offset, [t for t in terms if id(t) not in nested], by_group, groups, len(member)
        )
        if len(by_group) <= MOST_GROUP_COLUMNS and rows * grouped.width <= MOST_ELEMENTS:
            options.append(grouped)
    options = [design for design in options if design.width <= MOST_COLUMNS]
    return min(options, key=lambda design: design.cost, default=None)


@one_thread()
def shortened(design: Design, weights: np.ndarray) -> list[Array] | None:
    """Residuals whose squares add up to the design's, under weights that are not negative.

    None if they are so small beside the data that the factor's rounding would show in them.
    """
    roots, everything = np.sqrt(weights), np.arange(len(weights))
    flat = [leaf.ravel() for leaf in design.starts]
    common = np.concatenate(flat) if flat else None

    def linear(matrix: np.ndarray) -> Array:
        offset = data(np.ascontiguousarray(matrix[:, -1]))
        return offset if common is None else data(matrix[:, :-1].copy()) @ common + offset

    residuals, whole = [], None
    if design.by_group:
        whole = design.matrix(everything) * roots
        for own, rest in _project_out_groups(design, roots, whole):
            effects = (data(r) * _elements(term) for r, term in own)
            residuals.append(sum(effects, start=literal(0.0)) + linear(rest.T))
    factor, step = np.zeros((design.width,) * 2), max(BLOCK_ELEMENTS // design.width, 4096)
    for start in range(0, len(weights), step):
        rows = everything[start : start + step]
        block = design.matrix(rows) * roots[rows] if whole is None else whole[:, rows]
        factor = np.asarray(np.linalg.qr(np.concatenate([factor, block.T]), mode="r"))
    if abs(factor[-1, -1]) < SMALLEST_RESIDUAL * np.linalg.norm(design.offset * roots):
        return None
    return [*residuals, linear(factor)]


def _project_out_groups(
    design: Design, roots: np.ndarray, rest: np.ndarray
) -> list[tuple[list[tuple[np.ndarray, _Term]], np.ndarray]]:
    """Modified Gram-Schmidt within all groups at once. It leaves in `rest` what they cannot fit."""

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(design.groups, values, design.count)

    own = [term.coefficient * roots for term in design.by_group]
    sizes = [np.sqrt(sums(values**2)) for values in own]
    factor_rows = []
    for j, values in enumerate(own):
        norms = np.sqrt(sums(values**2))
        if (norms <= 1e-14 * sizes[j]).all():  # as for a factor that the groups are nested in
            continue
        unit = values / np.where(norms > 0, norms, 1)[design.groups]
        along = [norms]
        for later in [*own[j + 1 :], *rest]:
            along.append(sums(unit * later))
            later -= unit * along[-1][design.groups]
        split = len(own) - j
        factor_rows.append((list(zip(along[:split], design.by_group[j:])), np.array(along[split:])))
    return factor_rows


def _elements(term: _Term) -> Array:
    """Each group's element of a leaf; a slice if they are evenly spaced."""
    index, flat = term.places, term.leaf.ravel()
    step = int(index[1] - index[0]) if len(index) > 1 else 1
    if step > 0 and (np.diff(index) == step).all():
        return window(flat, 0, range(int(index[0]), int(index[-1]) + 1, step))
    return take(flat, data(index), 0)
