"""Compares an exported program, as stanli runs it, with slicpy's own density."""

import numpy as np
import pytest

import slicpy as sl
from slicpy.arrays import evaluate, variables_in
from slicpy.inference.quantities import Quantities
from slicpy.language.model import program_of
from slicpy.passes.density import as_written, barriers, terms
from slicpy.passes.resolve import resolve

stanli = pytest.importorskip("stanli", reason="stanli has no wheel for this platform")


def loaded(program, data=None):
    try:
        return stanli.Model(stan_code=program.code, data=program.data if data is None else data)
    except RuntimeError as error:
        raise AssertionError(f"{program.code}\n{error}") from None


def density_of(model):
    """What `sl.log_density` compiles, computed by NumPy, which is quicker for a few points."""
    resolved = resolve(program_of(model))
    space = as_written(resolved)
    value = space.pulled_back([*terms(resolved).values(), *barriers(resolved)])

    def at(theta):
        logp, *values = evaluate([value, *space.values.values()], {space.position: theta})
        return float(logp), {site.name: x for site, x in zip(space.sites, values)}

    return space.dim, at


def assert_same_density(model, program=None, data=None, points=3, spread=1.0, tolerance=1e-8):
    """The two differ by one constant. Gives the program, and Stan's model of it."""
    own = sl.to_stan(model)
    program = program or own
    stan, (dim, density) = loaded(program, data), density_of(model)
    assert stan.n_unconstrained == dim, program.code
    ours, theirs, rng = [], [], np.random.default_rng(1)
    for _ in range(points):
        logp, values = density(rng.uniform(-spread, spread, dim))
        ours.append(logp)
        value, slopes = stan.log_prob_grad(stan.unconstrain(own.inits(values)))
        assert np.isfinite(slopes).all(), program.code
        theirs.append(value)
    assert np.isfinite(ours).all() and np.ptp(ours) > 0, ours
    gaps = np.subtract(ours, theirs)
    assert np.ptp(gaps) <= tolerance * max(1, np.abs(ours).max()), f"{program.code}\n{gaps}"
    return program, stan


def quantities(stan, draws=1, theta=None):
    """Stan's outputs at one point, which a step of no length never leaves."""
    theta = np.full(stan.n_unconstrained, 0.3) if theta is None else theta
    options = {"adapt_engaged": False, "step_size": 1e-300, "max_depth": 1, "refresh": 0}
    return stan.sample(chains=1, warmup=0, samples=draws, inits=theta, **options)


def assert_same_quantities(model, program, stan):
    """Stan's named values and pointwise likelihoods are ours, and its predictions exist."""
    resolved = resolve(program_of(model))
    space = as_written(resolved)
    theta = np.random.default_rng(2).uniform(-1, 1, space.dim)
    values = dict(zip(space.values, evaluate(list(space.values.values()), {space.position: theta})))
    point = {site.name: values[site.value] for site in space.sites}
    outputs = quantities(stan, theta=stan.unconstrain(program.inits(point)))
    stored = {name: value[None] for name, value in point.items()}
    ours = Quantities(resolved, stored, 1, np.random.SeedSequence(1))
    for name, array in ours.arrays.items():
        is_drawn = any(leaf not in values for leaf in variables_in([array]))
        if array.known or not array.size or name in resolved.factors or "[" in name:
            continue
        assert program.names.get(name) in outputs, f"{program.code}\n{name} is missing"
        found = outputs[program.names[name]][0]
        assert found.shape == array.shape and not np.isnan(found).any(), (program.code, name)
        if not is_drawn:
            expected = ours.compute([array])[0][0]
            np.testing.assert_allclose(found, expected, 1e-7, 1e-9, err_msg=program.code + name)


def check(model, **options):
    program, stan = assert_same_density(model, **options)
    assert_same_quantities(model, program, stan)
    return program
