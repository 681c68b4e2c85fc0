"""For each draw of a fit, each cluster's likelihood with its own parameters integrated out."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from slicpy.arrays import Array, data, substitute
from slicpy.arrays.movement import take
from slicpy.cv.held_out import HeldOut
from slicpy.cv.integrand import LOG_ROOT_TAU, Integrand
from slicpy.cv.modes import (
    SMALL_DIMENSION,
    Normal,
    approximate,
    log_height,
    times,
    with_other_modes,
)
from slicpy.glmm.rule import gauss_hermite, orders
from slicpy.inference.fit import Fit
from slicpy.inference.memory import check_fits
from slicpy.passes.labels import locate
from slicpy.prediction.result import Prediction

PILOT_DRAWS = 16
MOST_NODES = 1000
MOST_HERMITE_ORDER = 23  # in one dimension, where the wide rule takes over
WIDE_ORDERS, WIDE_REACH = (41, 81, 161, 321, 641), 8.0
WORST_ERROR, MEAN_ERROR = 0.01, 0.001  # of a cluster's log likelihood, by quadrature
SAMPLE_SIZES, NOISE = (16, 32, 64, 128, 256, 512), 0.25  # its standard deviation, by sampling
BATCH_ELEMENTS = 1 << 17
MOST_VALUES, LEAST_DRAWS = 10_000_000, 500


class Integral:
    """Adaptive Gauss-Hermite quadrature, or where that fails to settle, importance sampling.

    Where there are several modes, each integrates its share of the integrand.

    Args:
        was_fitted: Whether the fit itself saw these clusters, and so drew their parameters.
    """

    def __init__(
        self, held_out: HeldOut, fit: Fit, seed: np.random.SeedSequence, was_fitted: bool
    ) -> None:
        draw_seed, own_seed = seed.spawn(2)
        self.held_out, self.integrand = held_out, Integrand(held_out)
        self.rng, self.was_fitted = np.random.default_rng(own_seed), was_fitted
        shape = fit.chains, fit.draws
        self.quantities = Prediction(held_out.carried, fit, shape, draw_seed).quantities
        self.order: int | None = None
        self.samples = 0
        self._fixed_root: np.ndarray | None = None
        self._starts = [np.zeros((1, 0, self.integrand.count))]
        with np.errstate(all="ignore"):
            if self.integrand.dimension:
                self._choose_rule()

    @property
    def description(self) -> str:
        modes = f" around {len(self._starts)} modes" if len(self._starts) > 1 else ""
        if self.samples:
            return f"importance sampling with {self.samples} points{modes}"
        if self.order is None:
            return "none needed"
        return "exact" if self.order == 1 else f"quadrature of order {self.order}{modes}"

    def log_likelihoods(self, stop: np.ndarray | None = None) -> np.ndarray:
        """Of shape (draws, clusters). Once `stop[0]` is set, the rest is left at 0."""
        integrand = self.integrand
        count, step = self.quantities.count, self._thinning()
        check_fits(
            8 * count // step * integrand.count,
            f"Scoring {integrand.count:,} clusters",
            "Score them in parts, with sl.cv(fit, held_out).",
        )
        results, done = np.zeros((len(range(0, count, step)), integrand.count)), 0
        uses_own = self.samples and self.was_fitted and len(self._starts) == 1
        own = self._free_values(as_fitted=True) if uses_own else []
        nodes = self.samples or (self.order or 1) ** integrand.dimension
        width = max(nodes, min(integrand.dimension, SMALL_DIMENSION)) * max(self._starts[0].size, 1)
        batch = max(BATCH_ELEMENTS // width, 1)
        for rows, values in self.quantities.chunks([*integrand.shared, *own]):
            chosen = range(rows.stop - rows.start)[-rows.start % step :: step]
            values = [v[chosen.start :: step] for v in _filled(values, rows.stop - rows.start)]
            for start in range(0, len(chosen), batch):
                if stop is not None and stop[0]:
                    return results
                part = [value[start : start + batch] for value in values]
                draws = len(chosen[start : start + batch])
                with np.errstate(all="ignore"):
                    results[done : done + draws] = self._integrate(part, draws)
                done += draws
        results += self.held_out.constant
        return results

    def _thinning(self) -> int:
        """One cluster in thousands hardly moves the posterior, so fewer draws tell as much."""
        count = self.quantities.count
        return max(
            min(math.ceil(count * self.integrand.count / MOST_VALUES), count // LEAST_DRAWS), 1
        )

    def _integrate(self, values: list[np.ndarray], draws: int) -> np.ndarray:
        integrand = self.integrand
        shared, own = values[: len(integrand.shared)], values[len(integrand.shared) :]
        if not integrand.dimension:
            return integrand.values(shared, np.zeros((draws, 1, 0, integrand.count)))[:, 0]
        normals = self._normals(shared, draws)
        if self.order is not None:
            return self._by_quadrature(shared, normals, self.order)
        return self._by_sampling(shared, normals, self.samples, self._placed(own) if own else None)

    def _normals(self, shared: list[np.ndarray], draws: int) -> list[Normal]:
        starts = [np.broadcast_to(start, (draws, *start.shape[1:])) for start in self._starts]
        return [approximate(self.integrand, shared, start, self._fixed_root) for start in starts]

    def _free_values(self, as_fitted: bool) -> list[Array]:
        """Each local site, unconstrained: as the fit drew it, or else from its prior."""
        carried, found = self.held_out.carried, []
        values = {site.value: site.value for site in self.integrand.sites}
        for site in self.integrand.sites if as_fitted else ():
            value = carried.survey.resolved.sites[site.name].value
            for axis, (run, start) in enumerate(carried.places[site.value]):
                if run in carried.expressions.grown:
                    groups = carried.groups[run]
                    places = np.append(np.arange(run.length), locate(groups.added, groups.fitted))
                    value = take(value, data(places[start : start + site.shape[axis]]), axis)
            values[site.value] = value
        for site in self.integrand.sites:
            found.append(site.law.support.unconstrain(site.value))
        return substitute(found, values)

    def _placed(self, free: Sequence[np.ndarray]) -> np.ndarray:
        """Coordinates from the sites' unconstrained values. Spare ones are drawn."""
        integrand = self.integrand
        points = self.rng.standard_normal((len(free[0]), integrand.coordinates.size))
        for values, slots in zip(free, integrand.slots):
            points[:, slots[slots >= 0]] = values[:, slots >= 0]
        return np.clip(np.nan_to_num(points), -1e100, 1e100).reshape(
            -1, *integrand.coordinates.shape
        )

    def _pilot(self) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """A few draws from all over the fit: shared variables, clusters' own, and their prior's."""
        quantities, arrays = self.quantities, list(self.integrand.shared)
        arrays += self._free_values(self.was_fitted) + self._free_values(as_fitted=False)
        chosen = np.unique(np.linspace(0, quantities.count - 1, PILOT_DRAWS).astype(int))
        starts, parts = chosen - chosen % quantities.chunk_length, []
        for start in np.unique(starts).tolist():
            rows, values = quantities.chunk(arrays, start)
            places = chosen[starts == start] - start
            parts.append([value[places] for value in _filled(values, rows.stop - start)])
        joined = [np.concatenate(values) for values in zip(*parts)]
        split, own = len(self.integrand.shared), len(self.integrand.sites)
        return joined[:split], self._placed(joined[split:-own]), self._placed(joined[-own:])

    def _choose_rule(self) -> None:
        integrand = self.integrand
        shared, own, prior = self._pilot()
        # The best start for each cluster: of those draws, and their median.
        points = np.concatenate([np.median(own, axis=0)[None], own])
        first = [value[:1] for value in shared]
        best = integrand.values(first, points[None])[0].argmax(axis=0)
        start = np.take_along_axis(points, best[None, None], axis=0)
        reference = approximate(integrand, first, start)
        if integrand.dimension > SMALL_DIMENSION and not integrand.has_fixed_curvature:
            self._fixed_root = reference.root
        starts = np.repeat(reference.mode, len(own), axis=0)
        normal = approximate(integrand, shared, starts, self._fixed_root)
        self._starts = [np.median(normal.mode, axis=0)[None]]
        if integrand.has_fixed_curvature and self._is_normal(shared, normal):
            self.order, integrand.is_normal = 1, True
            return
        if integrand.dimension <= SMALL_DIMENSION:
            # Each draw starts from its prior, from three times as far out, and nearer to its data.
            probes = [prior, 3 * prior - 2 * np.median(prior, axis=0), own, 2 * own - prior]
            tiled = [np.concatenate([value] * len(probes)) for value in shared]
            [main] = self._starts
            self._starts = with_other_modes(integrand, tiled, main, np.concatenate(probes))
        # From here on, every draw starts where the others will.
        normals = self._normals(shared, len(own))
        self.order = self._settled_order(shared, normals)
        if self.order is None:
            self.samples = self._enough_samples(shared, normals)

    def _is_normal(self, shared: list[np.ndarray], normal: Normal) -> bool:
        """Whether the density falls as its quadratic says; with a kink, it does not."""
        nodes = 3 * self.rng.standard_normal((1, 4, *normal.mode.shape[1:]))
        found = self.integrand.values(shared, normal.mode[:, None] + times(normal.root, nodes))
        return np.allclose(found, normal.peak[:, None] - (nodes**2).sum(axis=2) / 2, 1e-9, 1e-5)

    def _settled_order(self, shared: list[np.ndarray], normals: list[Normal]) -> int | None:
        """The first that agrees with the next, and in one dimension with a rule that looks far."""
        dimension = self.integrand.dimension
        tried = [n for n in sorted({3, *orders(dimension)}) if n**dimension <= MOST_NODES]
        if dimension == 1:
            tried = [*(n for n in tried if n <= MOST_HERMITE_ORDER), *WIDE_ORDERS]

        @functools.cache
        def result(order: int) -> np.ndarray:
            return self._by_quadrature(shared, normals, order)

        def errors(one: int, other: int) -> np.ndarray:
            first, second = result(one), result(other)
            return np.abs(np.where(first == second, 0, first - second)).mean(axis=0)

        for order, higher in itertools.pairwise(tried):
            found = errors(order, higher)
            if found.max() < WORST_ERROR and found.mean() < MEAN_ERROR * _leeway(found):
                is_near_sighted = dimension == 1 and order <= MOST_HERMITE_ORDER
                if not is_near_sighted or errors(order, WIDE_ORDERS[0]).max() < 2 * WORST_ERROR:
                    return order
        return tried[-1] if dimension <= 2 else None

    def _enough_samples(self, shared: list[np.ndarray], normals: list[Normal]) -> int:
        for size in SAMPLE_SIZES:
            one, other = (self._by_sampling(shared, normals, size, None) for _ in range(2))
            if np.nan_to_num((one - other) ** 2 / 2).mean(axis=0).max() < NOISE**2:
                break
        return size

    def _summed(
        self,
        shared: list[np.ndarray],
        normals: list[Normal],
        nodes: np.ndarray,
        log_weights: np.ndarray,
    ) -> np.ndarray:
        """The log of the weighted sum of the integrand at nodes, in units of each normal."""
        step, parts = max(8 * BATCH_ELEMENTS // normals[0].mode.size, 1), []
        for normal, start in itertools.product(normals, range(0, nodes.shape[1], step)):
            some = slice(start, start + step)
            points = times(normal.root, nodes[:, some]) + normal.mode[:, None]
            values = self.integrand.values(shared, points)
            values += log_weights[:, some]
            if len(normals) > 1:
                values += np.nan_to_num(log_height([normal], points) - log_height(normals, points))
            parts.append(_log_sum(values) + normal.log_volume)
        return _log_sum(np.stack(parts, axis=1))

    def _by_quadrature(
        self, shared: list[np.ndarray], normals: list[Normal], order: int
    ) -> np.ndarray:
        dimension = self.integrand.dimension
        if self.integrand.is_normal:
            return normals[0].peak + normals[0].log_volume + dimension * LOG_ROOT_TAU
        nodes, log_weights = _rule(order, dimension)
        return self._summed(shared, normals, nodes[None, :, :, None], log_weights[None, :, None])

    def _by_sampling(
        self, shared: list[np.ndarray], normals: list[Normal], size: int, own: np.ndarray | None
    ) -> np.ndarray:
        """From mirrored pairs of Student-t points.

        With the fit's `own` point in the first pair, it is the reciprocal of the estimate that is
        unbiased, and that is what leaving a cluster out needs.
        """
        draws, dimension, _ = normals[0].mode.shape
        degrees, shape = 4 + 2 * dimension, (draws, size // 2, dimension, 1)
        spreads = np.sqrt(degrees / self.rng.chisquare(degrees, (*shape[:2], 1, 1)))
        halves = [self.rng.standard_normal(shape) * spreads]
        if own is not None:
            halves = [halves[0][:, 1:], normals[0].whitened(own[:, None])]
        log_peak = gammaln((degrees + dimension) / 2) - gammaln(degrees / 2)
        log_peak -= dimension / 2 * math.log(degrees * math.pi)
        parts = []
        for half in halves:
            nodes = np.concatenate([half, -half], axis=1)
            falls = (degrees + dimension) / 2 * np.log1p((nodes**2).sum(axis=2) / degrees)
            parts.append(self._summed(shared, normals, nodes, falls - log_peak - math.log(size)))
        return _log_sum(np.stack(parts, axis=1))


def _rule(order: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite, or the wide rule: even steps in arcsinh, for kinks, walls and heavy tails."""
    if dimension > 1 or order <= MOST_HERMITE_ORDER:
        return gauss_hermite(order, dimension)
    steps, width = np.linspace(-WIDE_REACH, WIDE_REACH, order, retstep=True)
    return np.sinh(steps)[:, None], np.log(width * np.cosh(steps))


def _leeway(errors: np.ndarray) -> float:
    """Errors add up over the clusters, so a few clusters may each have more."""
    return max(1.0, 30 / len(errors))


def _log_sum(values: np.ndarray) -> np.ndarray:
    """Along axis 1, which is overwritten."""
    if values.shape[1] == 1:
        return values[:, 0]
    largest = np.clip(values.max(axis=1, keepdims=True), -1e300, 1e300)
    values -= largest
    return np.log(np.exp(values, out=values).sum(axis=1)) + largest[:, 0]


def _filled(values: list[np.ndarray], draws: int) -> list[np.ndarray]:
    return [np.broadcast_to(value, (draws, *value.shape[1:])) for value in values]
