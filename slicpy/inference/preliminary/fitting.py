"""Least squares for the fixed effects, and then a few rounds with the group effects."""

from __future__ import annotations

import numpy as np

from slicpy.arrays.affine import Affine
from slicpy.inference.preliminary.groups import Table, groupings
from slicpy.inference.preliminary.outcomes import WIDEST_PRIOR, Outcome
from slicpy.inference.preliminary.structure import Effect, Regression

ROUNDS = 4  # and twice as many where several factors must share the variance
MOST_NEWTON_STEPS = 12
CHUNK_ELEMENTS = 1 << 18


class FixedPart:
    """The fixed effects are `root @ weights`, and their part of the predictor `basis @ weights`.

    The columns of `basis` are uncorrelated and of the outcome's size, whatever the predictors are.
    """

    def __init__(self, effects: list[Effect], linear: Affine, outcome: Outcome) -> None:
        self.effects, self.longest_change = effects, 2 * outcome.longest_step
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
            stacked = np.concatenate([chunk / (unit * rows**0.5), triangle])
            triangle = np.asarray(np.linalg.qr(stacked, "r"))
        self.root = np.linalg.inv(triangle)
        for chunk in chunks:
            chunk[:] = chunk @ self.root
        self.penalty = (self.root.T * prior**2) @ self.root
        self.penalty += np.eye(count) / outcome.widest_prior**2
        self.weights = np.zeros(count)

    def step(self, slope: np.ndarray, curvature: np.ndarray, limited: bool = True) -> np.ndarray:
        """Take a Newton step, and give the change of the predictor."""
        hessian = (self.basis.T * curvature) @ self.basis + self.penalty
        move = np.linalg.solve(hessian, slope @ self.basis - self.penalty @ self.weights)
        change = self.basis @ move
        if limited:
            share = 1 / max(1, np.abs(change).max() / self.longest_change)
            move, change = share * move, share * change
        self.weights += move
        return change


def fit(regression: Regression) -> tuple[FixedPart, list[Table]]:
    """The fitted parts. The outcome keeps the estimate of its own spread."""
    outcome, linear = regression.outcome, regression.linear
    fixed = FixedPart(regression.fixed, linear, outcome)
    groups = groupings(regression.grouped, linear, outcome)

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
            change, variance = group.step(predictor)
            predictor += change
            uncertainty = uncertainty + variance
        predictor += fixed.step(*outcome.linearised(predictor))
        if has_residuals:
            outcome.update(predictor, uncertainty)
    return fixed, [table for group in groups for table in group.parts]
