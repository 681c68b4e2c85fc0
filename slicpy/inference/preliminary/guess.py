"""The preliminary fits of a model, as jittered values of its parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slicpy.arrays import Array, evaluate_draws, variables_in
from slicpy.inference.preliminary.fitting import fit
from slicpy.inference.preliminary.spreads import Unsuitable
from slicpy.inference.preliminary.structure import Regression, regression_of
from slicpy.model.program import Program, remembered
from slicpy.native.blas import one_thread
from slicpy.passes.resolve import resolve
from slicpy.passes.sites import Site

FEW_COLUMNS = 4
LEAST_SHARE = 1e-4  # of a standardised coefficient's square, so that no scale is zero
MARGIN = 0.05  # A value outside its bounds moves this share of the way across, or of its size.


class Start(NamedTuple):
    """A parameter's block, and a row for each chain of its values and of their free form."""

    block: str
    values: np.ndarray
    free: np.ndarray


class Estimates:
    """One regression's fit."""

    def __init__(self, regression: Regression) -> None:
        self.fixed, self.tables = fit(regression)
        self.written = regression.written
        self.noise, self.noise_scales = regression.outcome.spread, regression.outcome.scales
        del self.fixed.basis  # A model keeps its estimates, and should keep no copy of its data.

    def jittered(
        self, rng: np.random.Generator, jitter: float, bounded: bool
    ) -> dict[Site, tuple[str, np.ndarray]]:
        """Each parameter's block and value. An effect's value is still less its prior mean."""
        found, fixed, start = {}, self.fixed, 0
        noise = jitter * rng.standard_normal(len(fixed.weights))
        if bounded and len(noise) > FEW_COLUMNS:
            noise *= np.sqrt(FEW_COLUMNS / len(noise))
        coefficients = fixed.root @ (fixed.weights + noise)
        for effect in fixed.effects:
            site, spread = effect.site, effect.spread
            place = slice(start, start := start + site.value.size)
            found[site] = effect.block, coefficients[place].reshape(site.shape)
            if spread.is_learned:  # Coefficients under a shrinkage prior show its scale.
                squares = coefficients[place] ** 2 + LEAST_SHARE * (fixed.root[place] ** 2).sum(1)
                scale = np.sqrt(np.mean(squares.reshape(site.shape) / spread.base**2))
                values = spread.values(np.full(spread.count, scale), np.eye(spread.count))
                found |= {other: (effect.block, value) for other, value in values.items()}
        for table in self.tables:
            values = table.jittered(rng, jitter)
            found |= {site: (table.effect.block, value) for site, value in values.items()}
        if self.noise is not None:
            scales = self.noise_scales * np.exp(jitter * rng.standard_normal(self.noise.count))
            values = self.noise.values(scales, np.eye(1))
            found |= {site: ("aux", value) for site, value in values.items()}
        return found


class Guess:
    """The fits of a model's outcomes, the largest first. `obstacles` says why others have none."""

    def __init__(self, program: Program) -> None:
        resolved = resolve(program)
        sites = {site.value: site for site in resolved.parameters if site.missing is None}
        self.order = list(sites.values())
        self.fits: list[Estimates] = []
        self.obstacles: dict[str, str] = {}
        for site in sorted(resolved.observed, key=lambda site: -site.value.size):
            try:
                with np.errstate(all="ignore"):
                    regression = regression_of(site, sites)
                    if any(regression.written.keys() & other.written for other in self.fits):
                        raise Unsuitable("it shares effects with a larger outcome")
                    with one_thread():
                        self.fits.append(Estimates(regression))
            except Unsuitable as obstacle:
                self.obstacles[site.name] = str(obstacle)
            except (ValueError, ArithmeticError) as error:  # such as a singular matrix
                self.obstacles[site.name] = f"its preliminary fit failed ({error})"
        self._free_forms: dict[Site, Array] = {}

    def starts(
        self, rngs: Sequence[np.random.Generator], jitter: float, bounded: bool = False
    ) -> dict[str, Start]:
        """Valid values for as many parameters as have them, in the order of their statements.

        If `bounded`, many fixed effects together move the predictor no further than a few would.
        """
        blocks: dict[Site, str] = {}
        values: dict[Site, np.ndarray] = {}
        with np.errstate(all="ignore"):
            for estimates in reversed(self.fits):
                chains = [estimates.jittered(rng, jitter, bounded) for rng in rngs]
                found = {site: np.stack([c[site][1] for c in chains]) for site in chains[0]}
                blocks |= {site: block for site, (block, _) in chains[0].items()}
                leaves = {site.value: value for site, value in found.items()}
                written = evaluate_draws(list(estimates.written.values()), leaves)
                values |= found | dict(zip(estimates.written, written))
            sites = [site for site in self.order if site in values and self._has_own_bounds(site)]
            leaves = {site.value: _inside(site, values[site]) for site in sites}
            results = evaluate_draws([self._free_forms[site] for site in sites], leaves)
        return {
            site.name: Start(blocks[site], leaves[site.value], free.reshape(len(rngs), -1))
            for site, free in zip(sites, results)
            if np.isfinite(free).all()
        }

    def _has_own_bounds(self, site: Site) -> bool:
        """Whether its value can be checked without those of other parameters."""
        if site not in self._free_forms:
            self._free_forms[site] = site.law.support.unconstrain(site.value)
        return len(variables_in([self._free_forms[site]])) == 1


def _inside(site: Site, values: np.ndarray) -> np.ndarray:
    support = site.law.support
    if support.rank or (support.lower is None and support.upper is None):
        return values
    low = -np.inf if support.lower is None else support.lower.value
    high = np.inf if support.upper is None else support.upper.value
    step = MARGIN * np.minimum(high - low, np.maximum(low - values, values - high))
    return np.where(values < low, low + step, np.where(values > high, high - step, values))


guess = remembered(Guess)
