"""Integrates each cluster's effects out at given coefficients, or draws them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slicpy.glmm.blocks import Blocks, aligned
from slicpy.glmm.cluster_kernels import ClusterKernel, DerivativeKernel, DrawKernel, IntegralKernel
from slicpy.glmm.design import Design, Membership
from slicpy.glmm.rule import gauss_hermite
from slicpy.glmm.threads import spread
from slicpy.inference.chains import usable_cores
from slicpy.native.builder import LANES

_BLOCKS_A_THREAD = 200
_PROPOSAL_DEGREES = 5
_PROPOSAL_RECORDS = 1 << 14


@dataclass(frozen=True)
class Expansion:
    """The log marginal likelihood with its derivatives in the coefficients."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray
    modes: np.ndarray
    """The conditional modes, as a `start` for coefficients nearby."""


class Clusters:
    def __init__(self, design: Design, membership: Membership) -> None:
        self.design = design
        self.blocks = Blocks(design, membership)
        self.origin = np.zeros((self.blocks.count, len(design.varying), LANES))

    @functools.cached_property
    def _derivative_kernel(self) -> DerivativeKernel:
        return DerivativeKernel(self.design)

    @functools.cached_property
    def _integral_kernel(self) -> IntegralKernel:
        return IntegralKernel(self.design)

    @functools.cached_property
    def _draw_kernel(self) -> DrawKernel:
        return DrawKernel(self.design)

    def _bind(
        self,
        kernel: ClusterKernel,
        chunk: np.ndarray,
        coefficients: np.ndarray,
        **arguments: np.ndarray | int,
    ) -> Callable[[], None]:
        longest = self.blocks.longest(chunk)
        return kernel.bind(
            coefficients=coefficients,
            fixed=len(self.design.fixed),
            unit=np.array([self.design.likelihood.unit]),
            planes=self.blocks.planes,
            bounds=self.blocks.bounds,
            block_numbers=chunk,
            blocks=len(chunk),
            longest=longest,
            scratch=aligned(kernel.scratch_planes, longest),
            **arguments,
        )

    def _quadrature(self, order: int, start: np.ndarray) -> dict:
        nodes, log_weights = gauss_hermite(order, len(self.design.varying))
        return {
            "nodes": np.ascontiguousarray(nodes),
            "log_weights": log_weights,
            "node_count": len(nodes),
            "start": start,
            "modes": np.empty_like(start),
            "log_marginals": np.empty((self.blocks.count, 1, LANES)),
        }

    def log_marginals(self, coefficients: np.ndarray, order: int, start: np.ndarray) -> np.ndarray:
        """The log marginal likelihoods, of the shape (rows of `coefficients`, clusters)."""
        kernel = self._integral_kernel

        def integrate(rows: np.ndarray) -> np.ndarray:
            quadrature, current = self._quadrature(order, start), _padded(rows[0])
            calls = [
                self._bind(kernel, chunk, current, **quadrature) for chunk in self.blocks.chunks
            ]
            lanes = np.empty((self.blocks.count, len(rows), LANES))
            for number, row in enumerate(rows):
                current[:-1] = row
                for call in calls:
                    call()
                lanes[:, number] = quadrature["log_marginals"][:, 0]
            return self.blocks.by_cluster(lanes).T

        tasks = min(len(coefficients), usable_cores())
        return np.ascontiguousarray(
            np.vstack(spread(integrate, np.array_split(coefficients, tasks)))
        )

    def expand(self, coefficients: np.ndarray, order: int, start: np.ndarray) -> Expansion:
        """One pass over the data."""
        kernel = self._derivative_kernel
        quadrature = self._quadrature(order, start)
        count, nodes = len(coefficients), quadrature["node_count"]
        few = 1 + len(self.design.varying)
        width = few + len(self.design.fixed)
        shapes = {
            "gradient": (count,),
            "covariance": (count, count),
            "moments": (width + (len(kernel.moment_keys) - 1) * few, width),
        }

        def sum_over(chunk: np.ndarray) -> list[np.ndarray]:
            sums = {name: np.zeros((*shape, LANES)) for name, shape in shapes.items()}
            work = {
                "scores": aligned(count, nodes, LANES),
                "weights": aligned(nodes, LANES),
                "means": aligned(count, LANES),
            }
            self._bind(kernel, chunk, _padded(coefficients), **quadrature, **sums, **work)()
            with np.errstate(all="ignore"):
                return [lanes.sum(axis=-1) for lanes in sums.values()]

        parts = spread(sum_over, self.blocks.chunks)
        gradient, covariance, moments = (np.sum(part, axis=0) for part in zip(*parts))
        hessian = covariance + np.triu(covariance, 1).T + moments[self._moment_places]
        value = float(quadrature["log_marginals"].sum())
        return Expansion(value, gradient, hessian, quadrature["modes"])

    @functools.cached_property
    def _moment_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each entry of the expected Hessian lies among the kernel's moments."""
        design, keys = self.design, self._derivative_kernel.moment_keys
        few = 1 + len(design.varying)
        width = few + len(design.fixed)
        # A coefficient multiplies one of w = (1, z, x) and one of u = (1, v).
        factors = [(w, 0, 0) for w in range(few, width)]
        factors += [(1 + a, 1 + b, 0) for a, b in design.loadings]
        factors += [(0, 0, 1)] * (design.likelihood.auxiliary is not None)
        w, u, is_auxiliary = np.transpose(factors)
        first_rows = np.zeros((3, few, few), int)
        for number, (term, a, b) in enumerate(keys[1:]):
            first_rows[term.count("a"), [a, b], [b, a]] = width + number * few
        rows = first_rows[np.add.outer(is_auxiliary, is_auxiliary), u[:, None], u]
        return rows + np.minimum.outer(w, w), np.maximum.outer(w, w)

    def draw(
        self, coefficients: np.ndarray, rng: np.random.Generator, blocks: np.ndarray | None = None
    ) -> np.ndarray:
        """One draw of v for each row of `coefficients`, of the shape (rows, clusters, effects).

        With `blocks`, their clusters get the draws that they would have had, and the others zeros.
        """
        kernel, size = self._draw_kernel, len(self.design.varying)
        is_normal = self.design.likelihood.is_quadratic
        noise, steps = _proposals(size, is_normal), 1 if is_normal else 8 + 4 * size
        offsets = rng.integers(len(noise) - steps, size=(len(coefficients), self.blocks.count))
        chunks = self.blocks.chunks if blocks is None else [blocks] * bool(len(blocks))
        draws = np.empty((len(coefficients), self.design.clusters, size))

        def draw_rows(rows: np.ndarray) -> None:
            lanes = np.empty_like(self.origin)
            for row in rows:
                for chunk in chunks:
                    self._bind(
                        kernel, chunk, _padded(coefficients[row]), start=self.origin,
                        modes=lanes, noise=noise, offsets=offsets[row], steps=steps,
                    )()  # fmt: skip
                draws[row] = self.blocks.by_cluster(lanes, blocks)

        is_worth_threads = len(coefficients) * sum(map(len, chunks)) > _BLOCKS_A_THREAD
        tasks = min(len(coefficients), usable_cores()) if is_worth_threads else 1
        spread(draw_rows, np.array_split(np.arange(len(coefficients)), tasks))
        return draws


def _padded(coefficients: np.ndarray) -> np.ndarray:
    """A kernel always reads an auxiliary parameter."""
    return np.append(coefficients, 0.0)


@functools.cache
def _proposals(size: int, is_normal: bool) -> np.ndarray:
    """A pool of standard proposals. A t's tails cover those of any log-concave conditional."""
    rng = np.random.default_rng(size)
    shape = (_PROPOSAL_RECORDS // 2, 1, LANES)
    points = rng.standard_normal((shape[0], size, LANES))
    log_densities = np.zeros(shape)  # A normal proposal is exact, and so is always taken.
    if not is_normal:
        points *= np.sqrt(_PROPOSAL_DEGREES / rng.chisquare(_PROPOSAL_DEGREES, shape))
        distances = (points**2).sum(axis=1, keepdims=True)
        log_densities = -(_PROPOSAL_DEGREES + size) / 2 * np.log1p(distances / _PROPOSAL_DEGREES)
    log_uniforms = -rng.standard_exponential(shape)
    # Mirror images keep the pool's own error out of the means.
    halves = [np.hstack([sign * points, log_densities, log_uniforms]) for sign in (1, -1)]
    return np.vstack(halves)
