"""Each cluster's log joint density, compiled as a function of that cluster's own coordinates.

Coordinates have shape (dimension, clusters). Clusters do not meet, so one derivative along the
same direction in all of them gives a column of every cluster's Hessian.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from slicpy.arrays import Array, data, gradient, substitute, topological, variable, variables_in
from slicpy.arrays.arithmetic import where
from slicpy.arrays.callback import CALLBACK
from slicpy.arrays.movement import broadcast, full, reshape, scatter_add, take, window
from slicpy.cv.held_out import HeldOut, Owned, guarded
from slicpy.cv.ownership import SHARED
from slicpy.errors import ModelError, blame
from slicpy.kernels import Kernel
from slicpy.passes.sites import Site

MOST_CURVATURES = 100_000_000  # elements of all the clusters' Hessians
DIFFERENCE = 1e-4
LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


class Integrand:
    """The log joint density of each cluster, given the shared variables.

    Attributes:
        shared: The variables that keep their draws.
        is_normal: Set once it is known to be a normal density, whose mode is one Newton step away.
        slots: For each local site, the place of each of its free elements in the flat coordinates,
            or -1 if the element is no cluster's own.
    """

    def __init__(self, held_out: HeldOut) -> None:
        self.count, self.sites = len(held_out.clusters), [site for site, _ in held_out.local]
        sizes = np.zeros(self.count, int)
        self.slots = [_slots(site, owner, sizes) for site, owner in held_out.local]
        self.dimension, self.is_normal = int(sizes.max()), False
        if self.dimension**2 * self.count > MOST_CURVATURES:
            raise ModelError(
                f"A cluster has {self.dimension:,} parameters of its own, too many to integrate "
                f"out for {self.count:,} clusters. Choose smaller clusters with by=."
            )
        self.coordinates = variable("coordinates", (self.dimension, self.count))
        values, terms = held_out.unread(), list(held_out.terms)
        for (site, owner), slots in zip(held_out.local, self.slots):
            with blame(site.name, site.statement.position):
                terms.append(self._prior(site, owner, slots, values))
        sums = substitute([_by_cluster(owned, self.count) for owned in terms], values)
        self.log_density = broadcast(sum(sums, full((), 0.0)), (self.count,))
        is_spare = np.arange(self.dimension)[:, None] >= sizes
        if is_spare.any():  # A standard normal integrates to one.
            spare = where(data(is_spare), -0.5 * self.coordinates**2 - LOG_ROOT_TAU, 0.0)
            self.log_density = self.log_density + spare.sum(0)
        self.shared = [v for v in variables_in([self.log_density]) if v is not self.coordinates]

    def _prior(
        self, site: Site, owner: np.ndarray, slots: np.ndarray, values: dict[Array, Array]
    ) -> Owned:
        """The prior of a site's coordinates. Its value in them is added to `values`."""
        free = _picked(reshape(self.coordinates, (self.coordinates.size,)), slots)
        value, log_jacobian = site.law.support.constrain(free, tuple(map(int, site.shape)))
        if log_jacobian.ndim > owner.ndim:
            log_jacobian = log_jacobian.sum(tuple(range(owner.ndim, log_jacobian.ndim)))
        [value] = substitute([broadcast(value, site.shape)], values)
        if (owner == SHARED).any():  # These keep their draws from the prior.
            is_own = (owner >= 0).reshape(owner.shape + (1,) * len(site.law.event_shape))
            value = where(data(is_own), value, site.value)
        values[site.value] = value
        return Owned(guarded(site, site.log_density()) + log_jacobian, owner)

    @cached_property
    def _derivatives(self) -> tuple[Array, list[Array]]:
        direction = variable("direction", (self.dimension,))
        [slopes] = gradient(self.log_density, [self.coordinates])
        [curvatures] = gradient(slopes * direction[:, None], [self.coordinates])
        return direction, [self.log_density, slopes, curvatures]

    @cached_property
    def _calls_python(self) -> bool:
        nodes = topological([self.log_density], lambda node: node.known)
        calls = [node for node in nodes if node.op is CALLBACK and not node.known]
        return self.coordinates in set(variables_in(calls))

    @property
    def has_fixed_curvature(self) -> bool:
        return not self._calls_python and self.coordinates not in set(
            variables_in(self._derivatives[1][2:])
        )

    @cached_property
    def _value_kernel(self) -> Kernel:
        return Kernel([self.coordinates, *self.shared], [self.log_density])

    @cached_property
    def _derivative_kernel(self) -> Kernel:
        direction, outputs = self._derivatives
        return Kernel([self.coordinates, direction, *self.shared], outputs)

    def values(self, shared: Sequence[np.ndarray], points: np.ndarray) -> np.ndarray:
        """From points of shape (draws, nodes, dimension, clusters), to (draws, nodes, clusters)."""
        instance = self._value_kernel.instance()
        (position, *inputs), [output], run = instance.inputs, instance.outputs, instance.run
        results = np.empty((*points.shape[:2], self.count))
        for draw, (nodes, found) in enumerate(zip(points, results)):
            for buffer, value in zip(inputs, shared):
                buffer[...] = value[draw]
            for node, result in zip(nodes, found):
                position[...] = node
                run()
                result[...] = output
        return np.fmax(results, -np.inf, out=results)  # NaN is outside the support.

    def expansions(
        self, shared: Sequence[np.ndarray], points: np.ndarray, columns: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At one point a draw: the values, the gradients, and the Hessians' first columns."""
        if self._calls_python:
            return self._by_differences(shared, points, columns)
        instance = self._derivative_kernel.instance()
        (position, direction, *inputs), (value, slope, curvature) = (
            instance.inputs,
            instance.outputs,
        )
        values, slopes = np.empty((len(points), self.count)), np.empty_like(points)
        hessians, units = (
            np.empty((len(points), columns, *points.shape[1:])),
            np.eye(self.dimension),
        )
        for draw, point in enumerate(points):
            for buffer, given in zip(inputs, shared):
                buffer[...] = given[draw]
            position[...] = point
            for column in range(columns):
                direction[...] = units[column]
                instance.run()
                hessians[draw, column] = curvature
            values[draw], slopes[draw] = value, slope
        return np.fmax(values, -np.inf, out=values), slopes, hessians

    def _by_differences(
        self, shared: Sequence[np.ndarray], points: np.ndarray, columns: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An opaque function's own differences go row by row; these move all clusters at once."""
        steps = DIFFERENCE * np.eye(self.dimension)

        def sides(offsets: np.ndarray) -> list[np.ndarray]:
            moves = offsets[None, :, :, None]
            return [self.values(shared, points[:, None] + sign * moves) for sign in (1, -1)]

        centre, (above, below) = self.values(shared, points[:, None]), sides(steps)
        bends = above + below - 2 * centre
        hessians = np.empty((len(points), columns, *points.shape[1:]))
        for k in range(columns):
            joint = sum(sides(steps[k] + steps[k + 1 :])) - 2 * centre
            hessians[:, k, k + 1 :] = (joint - bends[:, k, None] - bends[:, k + 1 :]) / 2
            hessians[:, k, :k], hessians[:, k, k] = hessians[:, :k, k], bends[:, k]
        return centre[:, 0], (above - below) / (2 * DIFFERENCE), hessians / DIFFERENCE**2


def _slots(site: Site, owner: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Give each cluster's elements its next coordinates, and add them to `sizes`."""
    shape = tuple(map(int, site.law.support.free_shape(site.shape)))
    flat = np.broadcast_to(
        owner.reshape(owner.shape + (1,) * (len(shape) - owner.ndim)), shape
    ).ravel()
    order = np.flatnonzero(flat >= 0)
    order = order[np.argsort(flat[order], kind="stable")]
    clusters, counts = flat[order], np.bincount(flat[order], minlength=len(sizes))
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[clusters]
    slots = np.full(len(flat), -1)
    slots[order] = (sizes[clusters] + ranks) * len(sizes) + clusters
    sizes += counts
    return slots.reshape(shape)


def _picked(flat: Array, slots: np.ndarray) -> Array:
    if (slots < 0).any():
        return where(data(slots >= 0), take(flat, data(np.maximum(slots, 0)), 0), 0.0)
    if slots.ndim == 1 and (np.diff(slots) == 1).all():
        return window(flat, 0, range(slots[0], slots[-1] + 1))
    return take(flat, data(slots), 0)


def _by_cluster(owned: Owned, count: int) -> Array:
    terms, owner = owned
    terms = broadcast(terms, tuple(map(int, owner.shape)))
    if np.array_equal(owner, np.arange(count)):
        return terms
    if (owner < 0).any():
        terms = where(data(owner >= 0), terms, 0.0)
    return scatter_add(terms, data(np.maximum(owner, 0)), 0, count)
