"""Metrics that minimise the Fisher divergence from the whitened posterior to a standard normal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .layout import padded

DENSE_LIMIT = 5000  # parameters
BASIS_DRAWS = 96  # at most this many draws span the directions, when they cannot span them all
FULL_BASIS_LIMIT = 400  # parameters up to which enough draws give a complete basis
RIDGE = 1e-5
DRAWS_PER_EFFECTIVE = 3
LOW_RANK_CUTOFF = np.log(2.0)
REQUIRED_GAIN = 1.1


@dataclass(frozen=True, eq=False)
class Metric:
    """Scales, then `variances` along orthonormal `directions` (rows) of the scaled posterior."""

    scales: np.ndarray
    kind: str = "diagonal"
    directions: np.ndarray | None = None
    variances: np.ndarray | None = None

    @property
    def rank(self) -> int:
        return 0 if self.directions is None else len(self.directions)

    def power(self, exponent: float) -> np.ndarray:
        """A power of the scaled posterior's covariance, as a dense matrix."""
        identity = np.eye(len(self.scales))
        if self.directions is None or self.variances is None:
            return identity
        return identity + (self.directions.T * (self.variances**exponent - 1)) @ self.directions

    @cached_property
    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances of position and of gradient that this metric expects."""
        squares = self.scales * self.scales
        if self.directions is None or self.variances is None:
            return squares, 1 / squares
        shares = self.directions * self.directions
        rest = np.maximum(1 - shares.sum(axis=0), 0)
        widths, curvatures = self.variances @ shares + rest, (1 / self.variances) @ shares + rest
        return widths * squares, curvatures / squares


def slowdown(old: Metric, new: Metric) -> float:
    """About how many times more steps `old` takes than `new`, if `new` is right.

    The widest direction sets a trajectory's length, and the stiff ones set its step size.
    """
    widths, curvatures = new.marginals[0] / old.marginals[0], new.marginals[1] / old.marginals[1]
    return float(widths.max() ** 0.5 * (curvatures @ curvatures / len(widths)) ** 0.25)


@dataclass(frozen=True)
class Costs:
    """Rough nanoseconds, from a fixed model and never a clock, so that a seed fixes the draws."""

    dim: int
    gradient: float

    @property
    def diagonal_step(self) -> float:
        return self.gradient + 30 + 0.6 * self.dim

    @property
    def dense_step(self) -> float:
        per_entry = 0.12 if self.dim < 300 else 0.3  # in and out of the cache
        return self.diagonal_step + 25 + per_entry * self.dim * padded(self.dim)

    def low_rank_step(self, rank: np.ndarray) -> np.ndarray:
        return self.diagonal_step + 25 + (rank + rank % 2) * (8 + 0.2 * self.dim)

    def estimate(self, draws: int) -> float:
        size = self.dim if _spans_all(draws, self.dim) else 2 * min(draws, BASIS_DRAWS)
        return 100_000 + 130 * size**2 + 0.3 * size**3 + 0.1 * self.dim * size * (size + draws)


def correlated_metric(
    positions: np.ndarray,
    gradients: np.ndarray,
    scales: np.ndarray,
    kind: str,
    costs: Costs,
    known: np.ndarray | None = None,
) -> Metric:
    """A metric of the given kind; for "auto", the one with the least predicted cost a draw.

    Unless draws are plentiful, directions come from two thirds of them and the variances along
    those from the rest, so a direction that is only noise gets a variance near 1. The orthonormal
    rows of `known` span a space that was not chosen by the draws' noise, and it gets all of them.
    """
    count, dim = positions.shape
    both = np.stack([(positions - positions[-1]) / scales, (gradients - gradients[-1]) * scales])
    if count >= 5 * dim:
        fitted = held_out = _centred(both)
    else:
        split = 2 * count // 3
        fitted, held_out = _centred(both[:, :split]), _centred(both[:, split:])
    try:
        if known is None or not len(known):
            directions = _directions(fitted, complete=kind == "dense")
            logs = _log_variances(held_out, directions)
        else:
            both = _centred(both)
            inside = _directions(both @ known.T, complete=True) @ known
            outside = _directions(fitted - fitted @ known.T @ known, complete=False)
            directions = np.concatenate([inside, outside])
            logs = np.append(_log_variances(both, inside), _log_variances(held_out, outside))
    except np.linalg.LinAlgError:  # overflow, or a chain that has not moved
        return Metric(scales)
    order = np.argsort(-np.abs(logs))
    logs = logs[order]
    variances = np.exp(logs)
    if kind == "auto":
        kind, rank = _cheapest(variances, costs)
    else:
        rank = len(logs) if kind == "dense" else int(np.sum(np.abs(logs) > LOW_RANK_CUTOFF))
    if rank == 0:
        return Metric(scales)
    return Metric(scales, kind, directions[order[:rank]], variances[:rank])


def _log_variances(both: np.ndarray, directions: np.ndarray) -> np.ndarray:
    along = both @ directions.T
    widths, curvatures = np.einsum("sij,sij->sj", along, along)
    logs = 0.5 * np.log(widths / curvatures)
    # Shrink by a standard error, which vanishes along an axis of a normal posterior.
    correlations = np.einsum("ij,ij->j", *along) / np.sqrt(widths * curvatures)
    errors = np.sqrt(np.abs(1 - correlations**2) * (DRAWS_PER_EFFECTIVE / along.shape[1]))
    logs -= np.minimum(np.maximum(logs, -errors), errors)
    logs[~np.isfinite(logs)] = 0
    return logs


def _centred(both: np.ndarray) -> np.ndarray:
    return both - both.sum(axis=1, keepdims=True) / both.shape[1]


def _spans_all(draws: int, dim: int) -> bool:
    """Whether the directions that so many draws give form a complete basis."""
    return dim <= 2 * min(draws, BASIS_DRAWS) or dim <= min(draws, FULL_BASIS_LIMIT)


def is_short_of_draws(draws: int, dim: int) -> bool:
    """Whether there are so many parameters that directions from the draws are mostly noise."""
    return dim > 2 * BASIS_DRAWS and not _spans_all(draws, dim)


def _directions(both: np.ndarray, complete: bool) -> np.ndarray:
    """Eigenvectors of the solution `C` of `C cov(gradient) C = cov(position)`, as rows."""
    _, count, dim = both.shape
    basis = None
    if not (_spans_all(count, dim) or (complete and count >= dim)):
        both = both[:, np.linspace(0, count - 1, min(count, BASIS_DRAWS)).astype(int)]
        rows = both.reshape(-1, dim)
        sizes, mixtures = np.linalg.eigh(rows @ rows.T)
        keep = sizes > 1e-9 * sizes[-1]
        basis = (mixtures[:, keep] / np.sqrt(sizes[keep])).T @ rows
        both = both @ basis.T
    size = both.shape[2]
    moments = both.transpose(0, 2, 1) @ both
    typical = moments.trace(axis1=1, axis2=2).mean() / max(size, 1)
    if not 0 < typical < np.inf:
        raise np.linalg.LinAlgError
    moments += np.eye(size) * (typical * (1e-13 if count > size + 1 else RIDGE))
    # With cov(position) = P P' and P' cov(gradient) P = V D V', C is (P V) D**-1/2 (P V)'.
    factor = np.linalg.cholesky(moments[0])
    values, vectors = np.linalg.eigh(factor.T @ moments[1] @ factor)
    half = factor @ vectors * np.maximum(values, 1e-16 * values[-1]) ** -0.25
    directions = np.linalg.eigh(half @ half.T)[1].T
    return directions if basis is None else directions @ basis


def _cheapest(variances: np.ndarray, costs: Costs) -> tuple[str, int]:
    """The kind and rank to use, given the variances with the furthest from 1 first."""
    size = len(variances)
    ranks = np.arange(size + 1)
    left = np.append(variances, 1.0)[::-1]
    widest = np.maximum.accumulate(left)[::-1]
    stiffness = np.cumsum(left**-2)[::-1] + (ranks + (costs.dim - size - 1))
    # Among many narrow directions a wide one does not lengthen trajectories, so it only diffuses.
    steps = widest ** (0.5 if costs.dim < 20 else 0.7) * stiffness**0.25
    # A draw takes a few steps however good the metric is.
    steps += 0.3 * steps[-1]
    low_rank = steps * costs.low_rank_step(ranks)
    rank = int(low_rank[1:].argmin()) + 1
    options = [
        (steps[0] * costs.diagonal_step / REQUIRED_GAIN, "diagonal", 0),
        (low_rank[rank], "low_rank", rank),
    ]
    if costs.dim <= FULL_BASIS_LIMIT:
        options.append((steps[-1] * costs.dense_step, "dense", size))
    return min(options)[1:]
