"""An outcome as weighted least squares sees it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit, ndtri

from slicpy.arrays import Array, special
from slicpy.arrays import arithmetic as ops
from slicpy.arrays.array import is_literal
from slicpy.distributions.law import Law
from slicpy.distributions.links import argument_of
from slicpy.distributions.plain import Plain
from slicpy.inference.preliminary.spreads import Spread, Unsuitable, of_scale
from slicpy.passes.sites import Site

HEAVY_TAILED = ("student_t", "cauchy", "double_exponential")
WIDEST_PRIOR = 1e6  # in units of the outcome: what stands in for a flat prior
TAIL_DEGREES = 4.0  # of freedom, by which outliers of all those are weighed down
LEAST_SCALE = 0.01  # of the residuals, in standard deviations of the outcome
PROBIT_SLOPE = 1.7  # A probit is nearly a logit that is this much steeper.


def plain(law: Law) -> Plain | None:
    """The law inside any truncation, censoring or ordering."""
    while hasattr(law, "inner") and not hasattr(law, "weights"):
        law = law.inner
    return law if isinstance(law, Plain) else None


def pooled(squares: np.ndarray, weights: np.ndarray, pools: np.ndarray, count: int) -> np.ndarray:
    """The root of the mean in each pool, given weighted squares. Small pools borrow a little."""
    overall = squares.sum() / weights.sum()
    if count == 1:
        return np.sqrt([overall])
    sums, sizes = (np.bincount(pools, part, count) for part in (squares, weights))
    return np.sqrt((sums + 0.1 * overall) / (sizes + 0.1))


class Outcome:
    """Flat values and weights, with the current estimate of their own spread.

    Attributes:
        unit: A large change of the predictor.
        widest_prior: In those units. On a link's scale it keeps a perfect predictor finite.
        longest_step: Of Newton's method, in those units.
        needs_uncertainty: Whether `update` reads the predictor's variance.
        scales: The estimate for `spread`, which is None in a family that has no such parameter.
    """

    predictor: Array
    spread: Spread | None = None
    scales = np.ones(1)
    unit, widest_prior, longest_step = 1.0, 3.0, 1.5
    needs_uncertainty = False

    def __init__(self, site: Site) -> None:
        assert site.given is not None
        self.shape = site.shape
        self.y, self.weights = self.flat(site.given), np.ones(site.value.size)
        if site.weights is not None:
            self.weights *= self.flat(site.weights)
        if site.missing is not None:
            self.weights *= ~site.missing.ravel()
        if not self.weights.any():
            raise Unsuitable("it has no observations")

    def flat(self, values: Array | np.ndarray) -> np.ndarray:
        if isinstance(values, Array) and not values.known:
            raise Unsuitable("its weights or trials depend on parameters")
        numbers = values.value.astype(float) if isinstance(values, Array) else values
        return np.broadcast_to(numbers, self.shape).ravel()

    def rough_predictor(self) -> np.ndarray:
        """Each value on the scale of the link."""
        raise NotImplementedError

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope of each row's log likelihood, and its expected curvature."""
        raise NotImplementedError

    def update(self, predictor: np.ndarray, uncertainty: np.ndarray | float) -> None:
        """Estimate `scales`, given the predictor and its variance."""


class Continuous(Outcome):
    widest_prior, longest_step, needs_uncertainty = WIDEST_PRIOR, np.inf, True

    def __init__(self, site: Site, law: Plain, sites: Mapping[Array, Site]) -> None:
        super().__init__(site)
        is_logged = law.name == "lognormal"
        self.predictor, scale = law.location_scale() or law.arguments
        self.y = np.log(self.y) if is_logged else self.y
        self.is_heavy_tailed = law.name in HEAVY_TAILED
        self.spread = spread = of_scale(scale, sites)
        self.base, self.pools = self.flat(spread.base), self.flat(spread.pools)
        seen = self.y[self.weights > 0]
        self.unit = float(seen.std()) if np.ptp(seen) else max(abs(seen[0]), 1.0)
        self.scales = np.full(
            spread.count, self.unit / self.base.mean() if spread.is_learned else 1
        )
        self.floor = LEAST_SCALE * self.scales[0]

    def rough_predictor(self) -> np.ndarray:
        return self.y

    def _variances(self) -> np.ndarray:
        return (self.base * self.scales[self.pools if len(self.scales) > 1 else 0]) ** 2

    def _trust(self, residuals: np.ndarray) -> np.ndarray:
        if not self.is_heavy_tailed:
            return self.weights
        return self.weights * (TAIL_DEGREES + 1) / (TAIL_DEGREES + residuals**2 / self._variances())

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = self.y - predictor
        curvature = self._trust(residuals) / self._variances()
        return curvature * residuals, curvature

    def update(self, predictor: np.ndarray, uncertainty: np.ndarray | float) -> None:
        assert self.spread is not None
        if self.spread.is_learned:
            residuals = self.y - predictor
            trust = self._trust(residuals)
            squares = trust * (residuals**2 + uncertainty) / self.base**2
            scales = pooled(squares, trust, self.pools, self.spread.count)
            self.scales = np.maximum(scales, self.floor)


class Binary(Outcome):
    """Under the logit link, or a multiple of it."""

    def __init__(self, site: Site, law: Plain, predictor: Array, slope: float = 1.0) -> None:
        super().__init__(site)
        self.trials = self.flat(law.arguments[0]) if len(law.arguments) > 1 else 1.0
        self.predictor, self.slope, self.unit = predictor, slope, 2 / slope

    def _shares(self) -> np.ndarray:
        return (self.y + 0.5) / (self.trials + 1)

    def rough_predictor(self) -> np.ndarray:
        return (logit if self.slope == 1 else ndtri)(self._shares())

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance, weights = expit(self.slope * predictor), self.slope * self.weights
        expected = self.trials * chance
        return weights * (self.y - expected), self.slope * weights * expected * (1 - chance)


class Hazard(Binary):
    """Under the complementary log-log link."""

    def rough_predictor(self) -> np.ndarray:
        return np.log(-np.log1p(-self._shares()))

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazard = np.exp(np.clip(predictor, -100, 5))
        chance = -np.expm1(-hazard)
        weights = self.weights * hazard / chance
        curvature = weights * self.trials * hazard * np.exp(-hazard)
        return weights * (self.y - self.trials * chance), curvature


def _binary(site: Site, law: Plain) -> Binary:
    chance = law.arguments[-1]
    if law.name.endswith("logit"):
        return Binary(site, law, chance)
    if (predictor := argument_of(special.ndtr, chance)) is not None:
        return Binary(site, law, predictor, PROBIT_SLOPE)
    steps = [ops.negative, ops.expm1, ops.negative, ops.exp]
    if chance.op is ops.subtract and is_literal(chance.inputs[0], 1):
        chance, steps = chance.inputs[1], [ops.exp, ops.negative, ops.exp]
    for step in steps:
        if chance.op is not step:
            raise Unsuitable("its link is not the logit, the probit or the cloglog")
        [chance] = chance.inputs
    return Hazard(site, law, chance)


class Gamma(Outcome):
    """With the rate `shape / exp(predictor)`. The `scales` hold the shape."""

    def __init__(self, site: Site, law: Plain, sites: Mapping[Array, Site]) -> None:
        super().__init__(site)
        shape, rate = law.arguments
        rest = [argument_of(ops.exp, part) for part in rate.inputs if part is not shape]
        is_quotient = rate.op is ops.divide and rate.inputs[0] is shape
        if len(rest) != 1 or rest[0] is None or not (is_quotient or rate.op is ops.multiply):
            raise Unsuitable("its rate is not its shape over the exponential of a predictor")
        self.predictor, self.shape_parameter = rest[0] if is_quotient else -rest[0], 1.0
        self.spread = None if shape.ndim else of_scale(shape, sites)

    def rough_predictor(self) -> np.ndarray:
        return np.log(self.y)

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = self.shape_parameter * self.weights
        return weights * (self.y * np.exp(-predictor) - 1), weights

    def update(self, predictor: np.ndarray, uncertainty: np.ndarray | float) -> None:
        if self.spread is not None:
            variance = np.average((self.y * np.exp(-predictor) - 1) ** 2, weights=self.weights)
            self.shape_parameter = 1 / np.clip(variance, LEAST_SCALE**2, 20)
            self.scales = np.full(self.spread.count, self.shape_parameter / self.spread.base)


class Counts(Outcome):
    """The `scales` of a negative binomial hold its shape."""

    def __init__(self, site: Site, law: Plain, sites: Mapping[Array, Site]) -> None:
        super().__init__(site)
        self.predictor, *shape = law.arguments
        if shape and not shape[0].ndim:
            self.spread = of_scale(shape[0], sites)
        self.shape_parameter = 1.0 if shape else np.inf

    def rough_predictor(self) -> np.ndarray:
        return np.log(self.y + 0.5)

    def linearised(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(predictor)
        weights = self.weights / (1 + mean / self.shape_parameter)
        return weights * (self.y - mean), weights * mean

    def update(self, predictor: np.ndarray, uncertainty: np.ndarray | float) -> None:
        if self.spread is not None:
            mean = np.exp(predictor)
            weights = self.weights / (1 + mean) ** 2
            excess = weights @ ((self.y - mean) ** 2 - mean) / (weights @ mean**2)
            self.shape_parameter = 1 / np.clip(excess, 0.02, 20)
            self.scales = np.full(self.spread.count, self.shape_parameter / self.spread.base)


def outcome_of(site: Site, sites: Mapping[Array, Site]) -> Outcome:
    law = plain(site.law)
    if law is not None and not law.event_shape:
        if law.family.location_scale or law.name == "lognormal":
            return Continuous(site, law, sites)
        if law.name.removesuffix("_logit") in ("bernoulli", "binomial"):
            return _binary(site, law)
        if law.name == "gamma":
            return Gamma(site, law, sites)
        if law.name in ("poisson_log", "neg_binomial_2_log"):
            return Counts(site, law, sites)
    raise Unsuitable(f"its {site.law.name} distribution is not that of a familiar regression")
