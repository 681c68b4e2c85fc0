"""Compares the density that the sampler runs with the density as written."""

import numpy as np

import slicpy as sl
from slicpy.arrays import evaluate_draws
from slicpy.inference.log_density import LogDensity
from slicpy.inference.posterior import posterior_of
from slicpy.language.model import program_of

ALL = sl.NUTS().chosen_rewrites


def gaps(model, rewrites, spread=0.7):
    """At some points, the sampler's density less the written one, after the change of variables."""
    posterior, written = (
        posterior_of(program_of(model), rewrites),
        LogDensity(program_of(model), frozenset()),
    )
    target, rng = posterior.target(np.zeros(1, np.int64)), np.random.default_rng(0)
    start = rng.normal(0, spread, written.dim)
    position = posterior.start(target, start)

    def as_written(positions):
        values = posterior.parameters(target, np.array(positions))
        sites = written.space.sites
        free = [site.law.support.unconstrain(site.value) for site in sites]
        parts = evaluate_draws(free, {site.value: values[site.name] for site in sites})
        sampled = [slice(None) if s.missing is None else s.missing.ravel() for s in sites]
        flat = [part.reshape(len(positions), -1)[:, at] for part, at in zip(parts, sampled)]
        return np.concatenate(flat, axis=1)

    np.testing.assert_allclose(as_written([position])[0], start, atol=1e-7)
    found = []
    for _ in range(3):
        point, steps = position + rng.normal(0, 0.3, written.dim), 1e-5 * np.eye(written.dim)
        log_volume = 0.0
        if posterior.coordinates:
            jacobian = (as_written(point + steps) - as_written(point - steps)) / 2e-5
            log_volume = np.linalg.slogdet(jacobian)[1]
        assert target.is_finite_at(point)
        found.append(target.value[0] - written(as_written([point])[0])[0] - log_volume)
    return np.array(found), {one.rewrite for one in posterior.plan.applied}
