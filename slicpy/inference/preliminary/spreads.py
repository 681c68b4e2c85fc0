"""How parameters set a standard deviation or a covariance, so that an estimate can set them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from slicpy.arrays import Array, evaluate_draws, topological, variables_in
from slicpy.arrays.axes import Shape
from slicpy.arrays.callback import CALLBACK
from slicpy.distributions.matrix_supports import Correlation, CorrelationFactor, Covariance
from slicpy.passes.sites import Site


class Unsuitable(Exception):
    """There is no preliminary fit. The message ends a sentence that starts with "because"."""


@dataclass(frozen=True)
class Spread:
    """Elements whose standard deviations are `base * scales[pools]`, for some `scales`.

    Attributes:
        is_learned: Whether `scales` is unknown. If not, it is 1.
        scale: The parameter that `scales` is a power of, if it is known which.
        matrix: The parameter that holds the correlations of the pools, or their covariance.
    """

    base: np.ndarray
    pools: np.ndarray = field(default_factory=lambda: np.zeros((), int))
    count: int = 1
    is_learned: bool = False
    scale: Site | None = None
    power: float = 1.0
    matrix: Site | None = None

    def values(self, scales: np.ndarray, factor: np.ndarray) -> dict[Site, np.ndarray]:
        """The parameters that give these scales and this Cholesky factor of the correlations."""
        found = {}
        if self.scale is not None:
            value = np.log(scales) / self.power
            value = np.exp(value) if _is_positive(self.scale) else value
            found[self.scale] = value.reshape(self.scale.shape)
        if self.matrix is not None:
            support = self.matrix.law.support
            root = factor if _is_correlation(self.matrix) else scales[:, None] * factor
            found[self.matrix] = root @ root.T if isinstance(support, Covariance) else root
        return found


def _is_positive(site: Site) -> bool:
    lower = site.law.support.lower
    return lower is not None and lower.known and bool((lower.value >= 0).all())


def _is_correlation(site: Site) -> bool:
    return isinstance(site.law.support, Correlation | CorrelationFactor)


def neutral(site: Site) -> np.ndarray:
    """The value at which a parameter leaves a spread as it is."""
    if site.law.support.rank == 2:
        return np.broadcast_to(np.eye(site.shape[-1]), site.shape)
    return np.full(site.shape, float(_is_positive(site)))


def of_scale(scale: Array, sites: Mapping[Array, Site]) -> Spread:
    """Recognises known multiples of a power of one parameter, such as `1 / sqrt(tau[g])`."""
    if scale.known:
        return Spread(np.asarray(scale.value, float))
    unknown = Spread(np.ones(()), is_learned=True)
    leaf, *others = variables_in([scale])
    site = sites.get(leaf)
    if others or site is None or site.law.support.rank or not scale.size:
        return unknown
    if leaf is scale:
        pools = np.arange(leaf.size).reshape(leaf.shape)
        return Spread(np.ones(()), pools, leaf.size, True, site) if _is_positive(site) else unknown
    if any(node.op is CALLBACK for node in topological([scale], lambda node: node.known)):
        return unknown  # A user's function may not expect to be tried at arbitrary values.
    # On the log scale such a power is linear, so a few points show its slope and its index.
    ramp = np.arange(leaf.size).reshape(leaf.shape) / leaf.size
    logs = np.stack([0 * ramp, 0 * ramp + 1, 0 * ramp - 1, ramp])
    (values,) = evaluate_draws([scale], {leaf: np.exp(logs) if _is_positive(site) else logs})
    up, down, ramped = np.log(values[1:] / values[0])
    power = float(up.flat[0])
    pools = ramped / power * leaf.size
    misfit = np.abs(up - power) + np.abs(down + power) + np.abs(pools - np.rint(pools))
    if not misfit.max() < 1e-6:
        return unknown
    return Spread(np.abs(values[0]), np.rint(pools).astype(int), leaf.size, True, site, power)


def column_axis(shape: Shape, width: int) -> int:
    return 0 if len(shape) == 2 and shape[0] == width != shape[1] else len(shape) - 1


def of_covariance(roots: Sequence[Array], shape: Shape, sites: Mapping[Array, Site]) -> Spread:
    """Takes a vector and a matrix under `roots` for standard deviations and correlations."""
    under = [sites[leaf] for leaf in variables_in(roots) if leaf in sites]
    matrices = [site for site in under if site.law.support.rank == 2 and len(site.shape) == 2]
    vectors = [site for site in under if _is_positive(site) and len(site.shape) == 1]
    matrix, vector = (found[0] if len(found) == 1 else None for found in (matrices, vectors))
    width = (matrix or vector).shape[-1] if matrix or vector else shape[-1]  # type: ignore[union-attr]
    axis = column_axis(shape, width)
    if shape[axis] != width or (vector is not None and vector.shape != (width,)):
        raise Unsuitable("the covariance of its group effects has an unfamiliar form")
    pools = np.arange(width).reshape(-1, *[1] * (len(shape) - 1 - axis))
    return Spread(np.ones(()), pools, width, True, vector, 1.0, matrix)
