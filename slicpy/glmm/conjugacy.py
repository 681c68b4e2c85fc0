"""Reads the conjugate prior that the uncorrected algorithm needs off a model's statements."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slicpy.arrays import evaluate
from slicpy.distributions.plain import Plain
from slicpy.errors import ModelError
from slicpy.glmm.conjugate import Conjugate
from slicpy.glmm.recognition import Glmm
from slicpy.model.program import Statement
from slicpy.passes.density import terms
from slicpy.passes.sites import Site

_OF_COVARIANCE, _OF_PRECISION = ("inv_gamma", "inv_wishart"), ("gamma", "wishart")


class _Block(NamedTuple):
    """A diagonal block of D, which is one element or matrix of a parameter, or its inverse."""

    site: Site
    places: list[int]
    degrees: float
    scale: np.ndarray


def _refusal(statement: Statement) -> ModelError:
    return ModelError(
        "this prior is not conjugate. sl.SVI(correct=False) needs normal fixed effects, and "
        "effects whose covariance is inv_wishart or whose variances are inv_gamma, all with "
        "known arguments. The default, sl.SVI(), takes any prior.",
        statement.name,
        statement.position,
    )


class ConjugatePrior:
    """Raises a `ModelError` that names the statement, if the priors are of any other kind."""

    def __init__(self, glmm: Glmm) -> None:
        self._glmm, space = glmm, glmm.space
        for name, term in terms(glmm.rest).items():
            site = glmm.rest.sites.get(name)
            if not term.known and not (site and _is_plain_prior(site)):
                raise _refusal(glmm.rest.program[name])
        self._fixed = [site for leaf in glmm.fixed for site in space.sites if site.value is leaf]
        mean, precision = _stacked([_normal(site) for site in self._fixed])

        # Which block of D a parameter is shows in their values at any one point.
        anywhere = {space.position: np.random.default_rng(0).uniform(0.2, 0.8, space.dim)}
        values = dict(zip(space.values, evaluate(list(space.values.values()), anywhere)))
        factor = glmm.design.split(evaluate([glmm.coefficients], values)[0])[1]
        covariance = factor @ factor.T
        self._blocks = [
            block
            for site in space.sites
            if site not in self._fixed
            for block in _blocks(site, values[site.value], covariance)
        ]
        degrees, scale = np.zeros(len(covariance)), np.zeros_like(covariance)
        for block in self._blocks:
            degrees[block.places] = block.degrees
            scale[np.ix_(block.places, block.places)] = block.scale
        self.prior = Conjugate(mean, precision, degrees, scale, [b.places for b in self._blocks])
        if glmm.outcome.auxiliary is not None:
            raise _refusal(glmm.outcome.site.statement)
        if not degrees.all() or covariance[~self.prior.in_blocks].any():
            raise _refusal(glmm.standardised.effects[0].site.statement)

    def parameters(self, betas: np.ndarray, covariances: np.ndarray) -> dict[str, np.ndarray]:
        """Draws of beta and of D, under the user's names."""
        ends = np.cumsum([site.value.size for site in self._fixed], dtype=int)
        parts = {site: [part] for site, part in zip(self._fixed, np.split(betas, ends, axis=1))}
        for site, places, _, _ in self._blocks:
            block = covariances[:, places][:, :, places]
            block = np.linalg.inv(block) if site.law.name in _OF_PRECISION else block
            parts.setdefault(site, []).append(block)
        return {
            site.name: np.stack(own, axis=1).reshape(len(betas), *site.shape)
            for site, own in parts.items()
        }


def _is_plain_prior(site: Site) -> bool:
    is_plain = isinstance(site.law, Plain) and site.given is None and site.weights is None
    return is_plain and all(operand.array.known for operand in site.law.operands())


def _arguments(site: Site) -> list[np.ndarray]:
    return [operand.array.value for operand in site.law.operands()]


def _normal(site: Site) -> tuple[np.ndarray, np.ndarray]:
    """The mean and precision of a fixed effect's elements."""
    name, arguments = site.law.name, _arguments(site)
    if name in ("normal", "std_normal"):
        mean, sd = (np.broadcast_to(one, site.shape).ravel() for one in arguments or (0, 1))
        return mean, np.diag(sd**-2.0)
    if not name.startswith("multi_normal") or site.batch_shape:
        raise _refusal(site.statement)
    mean, spread = arguments
    if name == "multi_normal_prec":
        return mean, spread
    return mean, np.linalg.inv(spread if name == "multi_normal" else spread @ spread.T)


def _stacked(normals: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """A model without fixed effects has one column of zeros."""
    from scipy.linalg import block_diag

    means, precisions = zip(*normals or [(np.zeros(1), np.eye(1))])
    return np.concatenate(means).astype(float), block_diag(*precisions)


def _blocks(site: Site, value: np.ndarray, covariance: np.ndarray) -> list[_Block]:
    name = site.law.name
    if name not in (*_OF_COVARIANCE, *_OF_PRECISION):
        raise _refusal(site.statement)
    size = site.shape[-1] if site.law.event_shape else 1
    first, second = _arguments(site)
    degrees = np.broadcast_to(first, site.batch_shape).ravel()
    scales, matrices = (
        np.broadcast_to(m, site.shape).reshape(-1, size, size) for m in (second, value)
    )
    if name in ("gamma", "inv_gamma"):
        degrees, scales = 2 * degrees, 2 * scales
    scales = np.linalg.inv(scales) if name == "wishart" else scales
    matrices = np.linalg.inv(matrices) if name in _OF_PRECISION else matrices
    blocks = []
    for matrix, own_degrees, scale in zip(matrices, degrees, scales):
        places = np.abs(np.diag(matrix)[:, None] - np.diag(covariance)).argmin(axis=1).tolist()
        if not np.allclose(covariance[np.ix_(places, places)], matrix, rtol=1e-9, atol=0):
            raise _refusal(site.statement)
        blocks.append(_Block(site, places, float(own_degrees), scale))
    return blocks
