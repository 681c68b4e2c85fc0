"""Shortens a term of the log density: rows that are alike count once, and squares are factored."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from slicpy.arrays import Array, data
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.rewrites.least_squares import design_of, shortened
from slicpy.rewrites.pieces import Piece, column, pieces_of
from slicpy.rewrites.rows import Cells, Cone, cells_of, cone_of

FEWEST_ROWS = 48
LOOP_COST = 150  # of starting one more loop, in the units of `Cone.cost`
REQUIRED_SHARE = 0.75  # of the cost as written


@dataclass
class Shorter:
    """Terms with the same sum as the original, their cost, and words for what was done."""

    terms: list[Array] = field(default_factory=list)
    cost: float = 0.0
    notes: dict[str, str] = field(default_factory=dict)


def shorter(term: Array, collapse: bool, factorise: bool) -> Shorter | None:
    if term.known or term.ndim != 1 or term.size < FEWEST_ROWS:
        return None
    whole, pieces = cone_of([term]), pieces_of(term)
    if whole is None or pieces is None:
        return None
    shortener = _Shortener(term.size, collapse)
    for piece in pieces:
        if not (factorise and shortener.factorise(piece)):
            shortener.add(piece)
    result = shortener.finish()
    return result if result.cost < REQUIRED_SHARE * whole.cost * term.size else None


class _Shortener:
    def __init__(self, length: int, collapse: bool) -> None:
        self.length, self.collapse, self.result = length, collapse, Shorter()
        self._cells: dict[tuple[int, ...], Cells] = {}
        self._loops: dict[tuple[int, ...], list[Piece]] = {}
        self._kept: list[Array] = []  # so that the ids in those keys stay theirs

    def _key(self, piece: Piece, columns: list[Array]) -> tuple[int, ...]:
        """The name of the cells that these columns make among the piece's rows."""
        key = (id(piece.mask), *sorted(map(id, columns)))
        if key not in self._cells:
            rows = np.flatnonzero(column(piece.mask, self.length))
            alone = Cells(rows, np.arange(len(rows)), rows)
            self._cells[key] = cells_of(columns, rows) if self.collapse else alone
            self._kept += [piece.mask, *columns]
        return key

    def _weights(self, piece: Piece) -> np.ndarray:
        mask, values = (column(known, self.length) for known in (piece.mask, piece.coefficient))
        return np.where(mask, values, 0.0)

    def _cone(self, piece: Piece) -> Cone:
        cone = cone_of([x for x in (piece.body, piece.residual) if x is not None and x.shape])
        assert cone is not None
        return cone

    def factorise(self, piece: Piece) -> bool:
        """Try a QR factor, for a linear residual whose weights are all of one sign."""
        if piece.residual is None or piece.body.shape:
            return False
        weights, cone = self._weights(piece), self._cone(piece)
        sign = -1.0 if (weights < 0).any() else 1.0
        design = design_of(piece.residual, cone.shared, weights != 0)
        if design is None or not ((sign * weights >= 0) & np.isfinite(weights)).all():
            return False
        outcome = _outcome(piece, cone)
        cells = self._cells[self._key(piece, [c for c in cone.columns if c is not outcome])]
        if design.cost > len(cells.first) * cone.cost:
            return False
        residuals = shortened(design, sign * weights)
        if residuals is None:
            return False
        self.result.terms += [sign * piece.weight * residual**2 for residual in residuals]
        self.result.cost += design.cost + LOOP_COST * len(residuals)
        count = sum(residual.size for residual in residuals)
        self.result.notes["qr"] = f"{self.length:,} residuals are reduced to {count:,}"
        return True

    def add(self, piece: Piece) -> None:
        if not piece.body.shape and piece.residual is None:
            if column(piece.mask, self.length).any():
                self.result.terms.append(piece.weight * data(self._weights(piece).sum()))
            return
        cone = self._cone(piece)
        outcome = _outcome(piece, cone) if (self._weights(piece) >= 0).all() else None
        key = self._key(piece, [c for c in cone.columns if c is not outcome])
        if outcome is not None:
            piece = self._around_means(piece, outcome, self._cells[key])
        self._loops.setdefault(key, []).append(piece)

    def _around_means(self, piece: Piece, outcome: Array, cells: Cells) -> Piece:
        """Squares about a mean are squares about each cell's average, plus the spread within."""
        if len(cells.first) == len(cells.rows):
            return piece
        weights, values = self._weights(piece), outcome.value
        values = np.where(np.isfinite(values) | (weights != 0), values, 0.0)
        reference = values[cells.first]
        means = np.array(values, float)
        means[cells.rows] = reference[cells.of]
        totals = cells.sums(weights)
        shift = cells.sums(weights * (values - means)) / np.where(totals > 0, totals, 1)
        means[cells.rows] += shift[cells.of]
        self.add(replace(piece, coefficient=data(weights * (values - means) ** 2), residual=None))
        assert piece.residual is not None
        inputs = [data(means) if x is outcome else x for x in piece.residual.inputs]
        return replace(piece, residual=piece.residual.with_inputs(inputs))

    def finish(self) -> Shorter:
        by_size = sorted(self._loops, key=lambda key: -len(self._cells[key].first))
        for place, key in reversed(list(enumerate(by_size))):
            size = len(self._cells[key].first)
            for finer in by_size[:place]:  # One loop for both saves computing a predictor twice.
                is_finer = key[0] == finer[0] and set(key) <= set(finer)
                if is_finer and 2 * size > len(self._cells[finer].first):
                    self._loops[finer] += self._loops.pop(key)
                    break
        for key, pieces in self._loops.items():
            self._emit(self._cells[key], pieces)
        if self._loops:
            most = max(len(self._cells[key].first) for key in self._loops)
            if most < self.length and self.collapse:
                self.result.notes["collapse"] = f"{self.length:,} rows are reduced to {most:,}"
        return self.result

    def _emit(self, cells: Cells, pieces: list[Piece]) -> None:
        if not len(cells.first):
            return
        bodies = [p.body if p.residual is None else p.body * p.residual**2 for p in pieces]
        cone = cone_of(bodies)
        assert cone is not None
        parts = []
        for piece, body in zip(pieces, cone.on_rows(bodies, cells.first)):
            counts = cells.sums(self._weights(piece))
            is_count = is_literal(piece.coefficient) and len(cells.first) == len(cells.rows)
            scaled = (ops.multiply if counts.all() else ops.masked_multiply)(data(counts), body)
            parts.append(piece.weight * (piece.coefficient * body if is_count else scaled))
        self.result.terms.append(functools.reduce(ops.add, parts))
        self.result.cost += LOOP_COST + len(cells.first) * (cone.cost + 2 * len(pieces))


def _outcome(piece: Piece, cone: Cone) -> Array | None:
    """The column `y` of a residual `y - mean`, if nothing else in the piece reads it."""
    residual = piece.residual
    if residual is None or residual.op not in (ops.subtract, ops.add):
        return None
    readers = [child for node in cone.by_row for child in node.inputs]
    for x in residual.inputs:
        if x.known and x.shape == residual.shape and sum(child is x for child in readers) == 1:
            return x
    return None
