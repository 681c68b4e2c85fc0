"""Finds the correlations of a hierarchical posterior from fewer draws than it has parameters.

A few hubs, such as a mean and a spread, each correlate weakly with many effects. Draws show such a
direction only faintly, but a hub's column of the mean Hessian gives it for a gradient a draw.
"""

from collections.abc import Callable

import numpy as np

MOST_HUBS = 6
PROBES = 30  # draws over which the Hessian is averaged
NUDGE = 1e-3  # of a scale
# sd(position) * sd(gradient) is 1 for a normal coordinate that is independent of the rest.
LEAST_COUPLING = 1.5


def hub_basis(
    positions: np.ndarray,
    gradients: np.ndarray,
    scales: np.ndarray,
    gradients_at: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Orthonormal rows, in scaled coordinates, that span the hubs and their Hessian columns."""
    count, dim = positions.shape
    couplings = positions.std(axis=0) * gradients.std(axis=0)
    probes = np.linspace(0, count - 1, min(count, PROBES)).astype(int)
    rows = []
    for hub in np.argsort(-couplings)[:MOST_HUBS]:
        if not couplings[hub] > LEAST_COUPLING:
            break
        axis = np.eye(1, dim, hub)[0]
        change = gradients_at(positions[probes] + NUDGE * scales * axis) - gradients[probes]
        column = change.mean(axis=0) * scales / NUDGE
        if np.isfinite(column).all():
            rows += [axis, column]
    return np.linalg.qr(np.reshape(rows, (-1, dim)).T)[0].T
