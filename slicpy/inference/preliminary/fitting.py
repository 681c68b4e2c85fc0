"""Least squares for the fixed effects, then a few rounds of summaries of the residuals by group.

The rounds are steps of EM: each effect is shrunk by the current covariance, and its uncertainty
counts towards the next. So no variance reaches zero, even with one row a group.
"""

from __future__ import annotations

import itertools

import numpy as np

from slicpy.arrays.affine import Affine
from slicpy.inference.preliminary.outcomes import Continuous, Outcome, pooled
from slicpy.inference.preliminary.spreads import Unsuitable, column_axis
from slicpy.inference.preliminary.structure import Effect, Regression

ROUNDS = 4  # and twice as many where several effects must share the variance
MOST_NEWTON_STEPS = 12
WIDEST_PRIOR = 1e6  # in units that move the predictor by the outcome's `unit`
SEPARATION_RIDGE = 0.1  # The same units. It keeps a perfect predictor's coefficient finite.
LONGEST_STEP = 1.5  # on the scale of a link
CHUNK_ELEMENTS = 1 << 18
MOST_BLOCK_ELEMENTS = 50_000_000


class FixedPart:
    """The fixed effects are `root @ weights`, and their part of the predictor `basis @ weights`.

    The columns of `basis` are uncorrelated and of the outcome's size, whatever the predictors are.
    """

    def __init__(self, effects: list[Effect], linear: Affine, outcome: Outcome) -> None:
        self.effects, self.is_linear = effects, isinstance(outcome, Continuous)
        rows, unit = len(outcome.y), outcome.unit
        parts = [linear.columns(effect.site.value) for effect in effects]
        self.basis = basis = np.concatenate([np.empty((rows, 0)), *parts], axis=1)
        count = basis.shape[1]
        sizes = np.sqrt(np.einsum("ij,ij->j", basis, basis) / rows) / unit
        precisions = [np.broadcast_to(1 / e.spread.base, e.site.shape).ravel() for e in effects]
        is_learned = np.repeat([e.spread.is_learned for e in effects], list(map(len, precisions)))
        prior = np.where(is_learned, sizes, np.concatenate([[], *precisions]))
        prior = np.maximum(prior, np.where(sizes > 0, sizes, 1 / unit) / WIDEST_PRIOR)

        step = max(CHUNK_ELEMENTS // max(count, 1), 4 * count)
        chunks = [basis[start : start + step] for start in range(0, rows, step)]
        triangle = np.diag(prior)
        for chunk in chunks if count else ():
            triangle = np.linalg.qr(np.concatenate([chunk / (unit * rows**0.5), triangle]), "r")
        self.root = np.linalg.inv(triangle)
        for chunk in chunks:
            chunk[:] = chunk @ self.root
        self.penalty = (self.root.T * prior**2) @ self.root
        self.penalty += np.eye(count) * (0 if self.is_linear else SEPARATION_RIDGE)
        self.weights, self.unit = np.zeros(count), unit

    def step(self, slope: np.ndarray, curvature: np.ndarray, limited: bool = True) -> np.ndarray:
        """Take a Newton step, and give the change of the predictor."""
        hessian = (self.basis.T * curvature) @ self.basis + self.penalty
        move = np.linalg.solve(hessian, slope @ self.basis - self.penalty @ self.weights)
        change = self.basis @ move
        if limited and not self.is_linear:
            share = 1 / max(1, np.abs(change).max() / (2 * LONGEST_STEP))
            move, change = share * move, share * change
        self.weights += move
        return change


class GroupPart:
    """One effect as a table with a row a level, and the spread of those rows.

    Attributes:
        scales, factor: The scales of its spread, and the Cholesky factor of its correlations.
        unit: For each level, the factor of a covariance in which one is a large change.
    """

    def __init__(self, effect: Effect, linear: Affine, outcome: Outcome) -> None:
        self.effect, self.is_linear = effect, isinstance(outcome, Continuous)
        spread, leaf = effect.spread, effect.site.value
        terms = linear.terms[leaf]
        width, self.is_transposed = 1, False
        if spread.matrix is not None or (len(terms) > 1 and leaf.ndim == 2):
            width = spread.count if spread.matrix else min(leaf.shape)
            self.is_transposed = column_axis(leaf.shape, width) < leaf.ndim - 1
        self.levels, self.width = leaf.size // width, width
        if self.levels * width**2 > MOST_BLOCK_ELEMENTS:
            raise Unsuitable(f"'{effect.site.name}' is too large")
        places = self.as_written(np.arange(leaf.size).reshape(-1, width)).ravel()
        self.places = [places[linear.flat(term.index)] for term in terms]
        self.coefficients = [linear.flat(term.coefficient) for term in terms]
        if any((other // width != self.places[0] // width).any() for other in self.places[1:]):
            raise Unsuitable(f"a row reads several levels of '{effect.site.name}'")
        self.pairs = [
            (a * width + b % width, x * y)
            for (a, x), (b, y) in itertools.product(zip(self.places, self.coefficients), repeat=2)
        ]
        self.base, self.pools = self.as_table(spread.base), self.as_table(spread.pools)
        self.table = np.zeros((self.levels, width))

        rows = self._gram(np.ones(len(outcome.y))).sum(axis=0)
        is_read = np.diag(rows) > 0
        rows = rows + np.diag(1e-12 * np.diag(rows) + ~is_read)
        self.wide = outcome.unit**2 * len(outcome.y) / len(terms) * np.linalg.inv(rows)
        self.scales, self.factor = np.ones(spread.count), np.eye(width)
        if spread.is_learned:
            self._learn(np.broadcast_to(self.wide, (self.levels, width, width)))

    def as_table(self, values: np.ndarray) -> np.ndarray:
        whole = np.broadcast_to(values, self.effect.site.shape)
        return (whole.T if self.is_transposed else whole).reshape(self.levels, self.width)

    def as_written(self, table: np.ndarray) -> np.ndarray:
        return (table.T if self.is_transposed else table).reshape(self.effect.site.shape)

    def deviations(self) -> np.ndarray:
        """The prior's standard deviation of each element, or a wide one for a flat prior."""
        widest = WIDEST_PRIOR if self.is_linear else SEPARATION_RIDGE**-0.5
        limit = np.inf if self.effect.spread.is_learned else widest * np.sqrt(np.diag(self.wide))
        return np.minimum(self.base * self.scales[self.pools], limit)

    def _gram(self, curvature: np.ndarray) -> np.ndarray:
        size = self.levels * self.width**2
        sums = sum(np.bincount(cell, curvature * product, size) for cell, product in self.pairs)
        return np.reshape(sums, (self.levels, self.width, self.width))

    def _by_row(self, table: np.ndarray) -> np.ndarray:
        flat = table.ravel()
        return sum(flat[place] * x for place, x in zip(self.places, self.coefficients))  # type: ignore[return-value]

    def step(self, slope: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Refit each level, and the spread. Gives the predictor's change and its variance."""
        deviations, whitener = self.deviations(), np.linalg.inv(self.factor)
        prior = (whitener.T @ whitener) / (deviations[:, :, None] * deviations[:, None, :])
        precision = self._gram(curvature) + prior
        covariance = 1 / precision if self.width == 1 else np.linalg.inv(precision)
        parts = zip(self.places, self.coefficients)
        score = sum(np.bincount(place, slope * x, self.table.size) for place, x in parts)
        score = np.reshape(score, self.table.shape) - np.einsum("jab,jb->ja", prior, self.table)
        move = np.einsum("jab,jb->ja", covariance, score)
        if not self.is_linear:
            lengths = np.sqrt(((move @ np.linalg.inv(self.wide)) * move).sum(axis=1, keepdims=True))
            move /= np.maximum(lengths / LONGEST_STEP, 1)
        self.table += move
        if self.effect.spread.is_learned:
            self._learn(covariance + self.table[:, :, None] * self.table[:, None, :])
        flat = covariance.ravel()
        return self._by_row(move), sum(flat[cell] * product for cell, product in self.pairs)  # type: ignore[return-value]

    def _learn(self, moments: np.ndarray) -> None:
        spread = self.effect.spread
        squares = (np.diagonal(moments, axis1=1, axis2=2) / self.base**2).ravel()
        self.scales = pooled(squares, np.ones(squares.size), self.pools.ravel(), spread.count)
        if spread.matrix is not None:
            mean = moments.mean(axis=0)
            mean = mean + np.diag(1e-10 * np.diag(mean))
            self.factor = np.linalg.cholesky(mean) / np.sqrt(np.diag(mean))[:, None]


def fit(regression: Regression) -> tuple[FixedPart, list[GroupPart]]:
    """The fitted parts. The outcome keeps the estimate of its own spread."""
    outcome, linear = regression.outcome, regression.linear
    fixed = FixedPart(regression.fixed, linear, outcome)
    groups = [GroupPart(effect, linear, outcome) for effect in regression.grouped]
    groups.sort(key=lambda group: group.levels)  # Coarse factors take their share first.

    predictor, rough = linear.flat(linear.offset), outcome.rough_predictor()
    curvature, has_residuals = outcome.linearised(rough)[1], regression.columns < len(rough)
    predictor = predictor + fixed.step(curvature * (rough - predictor), curvature, limited=False)
    for _ in range(MOST_NEWTON_STEPS):
        if has_residuals:
            outcome.update(predictor, 0.0)
        change = fixed.step(*outcome.linearised(predictor))
        predictor += change
        if not change.std() + abs(change.mean()) > 0.01 * outcome.unit:
            break
    for _ in range(ROUNDS * min(len(groups), 2)):
        uncertainty: np.ndarray | float = 0.0
        for group in groups:
            change, variance = group.step(*outcome.linearised(predictor))
            predictor += change
            uncertainty = uncertainty + variance
        predictor += fixed.step(*outcome.linearised(predictor))
        if has_residuals:
            outcome.update(predictor, uncertainty)
    return fixed, groups
