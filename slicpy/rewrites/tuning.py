"""Measures what the data say of each group's effects, for `centring` to use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slicpy.rewrites.centring import Block, RidgeBlock, TiedBlock
from slicpy.rewrites.coordinates import Coordinates

STEPS = (1e-5, 1e-7, 1e-9, 1e-12, 1e-15)
LONGEST_STEP = 3e-3  # in conditional standard deviations
Probe = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
"""`Coordinates.probe`, compiled: from a point and nudges to values and slopes."""


@dataclass(frozen=True)
class Measurement:
    """Averages over a few points, in the standard layout.

    `own[block]` has shape (groups, components, components), or is a tied block's whole matrix.
    `by_fixed` has a column of the negative Hessian for each element of the fixed effects.
    """

    values: np.ndarray
    slopes: np.ndarray
    own: dict[Block, np.ndarray]
    by_fixed: np.ndarray


def _fixed_places(space: Coordinates) -> np.ndarray:
    return np.array([place for site in space.fixed for place in space.places[site]], int)


def measure(space: Coordinates, probe: Probe, points: np.ndarray) -> Measurement | None:
    """Curvatures are differences of slopes. None if any is not finite."""
    rng, dim = np.random.default_rng(0), points.shape[1]
    values: list[np.ndarray] = []
    slopes: list[np.ndarray] = []
    by_fixed = []
    own: dict[Block, list[np.ndarray]] = {block: [] for block in space.blocks}

    def bend(point: np.ndarray, places: np.ndarray, signs: np.ndarray | float) -> np.ndarray:
        """The coefficient of a predictor in large units needs a short step."""
        nudges, shortest = np.zeros(dim), 1e-11 * np.abs(values[-1][places]).max()
        for step in STEPS:
            nudges[places] = signs * (size := step + shortest)
            change = slopes[-1] - probe(point, nudges)[1]
            if size * np.abs(change[places]).max() < LONGEST_STEP**2 or step < shortest:
                break
        return change / size

    for point in points:
        value, slope = probe(point, np.zeros(dim))
        values.append(value)
        slopes.append(slope)
        for block in [block for block in space.blocks if not isinstance(block, TiedBlock)]:
            # No row reads two groups, as a rule, so all can be nudged at once. The signs make
            # rows that do read several add noise, rather than bias.
            places = np.array(space.places[block]).reshape(block.size, block.groups)
            signs = rng.choice([-1.0, 1.0], block.groups)
            own[block].append(
                np.array([bend(point, row, signs)[places] * signs for row in places]).T
            )
        by_fixed.append([bend(point, place[None], 1.0) for place in _fixed_places(space)])
    curvatures = {block: _typical(np.array(found)) for block, found in own.items() if found}
    for block in own.keys() - curvatures.keys():
        places = np.array(space.places[block])
        whole = np.array([bend(points[-1], place[None], 1.0)[places] for place in places])
        curvatures[block] = (whole + whole.T) / 2
    means = [np.mean(part, axis=0) for part in (values, slopes, by_fixed)]
    if not all(np.isfinite(part).all() for part in [*means, *curvatures.values()]):
        return None
    return Measurement(means[0], means[1], curvatures, means[2].reshape(-1, dim).T)


def _typical(samples: np.ndarray) -> np.ndarray:
    mean = samples.mean(axis=0)
    diagonal = np.einsum("gkk->gk", mean)
    diagonal[:] = np.abs(np.einsum("sgkk->sgk", samples)).mean(axis=0)
    return (mean + mean.transpose(0, 2, 1)) / 2


def tuning_from(space: Coordinates, found: Measurement) -> list[np.ndarray]:
    """A value for each of `space.tuning`."""
    fixed = _fixed_places(space)
    tuning = [found.values[fixed]]
    for block in space.blocks:
        places = np.array(space.places[block]).reshape(block.size, block.groups)
        if isinstance(block, TiedBlock):
            sizes, axes = np.linalg.eigh(found.own[block])
            kept = sizes > 1e-9 * abs(sizes[-1])
            tuning += [found.values[places[0]], found.slopes[places[0]] @ axes * kept, sizes * kept]
            tuning += [(axes * kept).T @ found.by_fixed[places[0]]] if block.coupling else []
            tuning.append(axes)
            continue
        curvature, informed = _semidefinite(found.own[block])
        # Without curvature, a slope would push the effects on without end as their scale grows.
        slopes = np.einsum("gij,jg->ig", informed, found.slopes[places])
        coupling = np.einsum("gij,jgp->igp", informed, found.by_fixed[places])
        tuning += [*found.values[places], *slopes]
        tuning += [curvature[:, i, j] for i in range(block.size) for j in range(i + 1)]
        if isinstance(block, RidgeBlock):
            regression = coupling[0] @ _inverse(found.by_fixed[fixed])
            explained = regression.sum(axis=0) @ coupling[0].sum(axis=0)
            tuning += [regression, np.clip(explained / (curvature.sum() + 1e-300), 0, 1)]
        elif block.coupling:
            tuning += list(coupling)
    return tuning


def _semidefinite(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices without their negative or negligible part, and projections onto the rest."""
    if matrices.shape[-1] == 1:
        return matrices, (matrices > 0).astype(float)
    scales = np.sqrt(np.einsum("gkk->gk", matrices))[:, :, None] + 1e-150
    sizes, axes = np.linalg.eigh(matrices / scales / scales.mT)
    kept = (sizes > 1e-5)[:, None, :]
    outward = axes * scales * kept
    return (outward * sizes[:, None, :]) @ outward.mT, outward @ (axes / scales).mT


def _inverse(hessian: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.abs(np.diag(hessian))) + 1e-150
    sizes, axes = np.linalg.eigh((hessian + hessian.T) / 2 / scales / scales[:, None])
    outward = axes / scales[:, None]
    return (outward * (sizes > 1e-7) / np.maximum(sizes, 1e-7)) @ outward.T
