"""Simulated clustered data, models of it, and a comparison of fits."""

import warnings

import numpy as np
from scipy.special import expit

import slicpy as sl

OUTCOMES = {
    "bernoulli_logit": lambda rng, eta: (rng.random(len(eta)) < expit(eta)).astype(int),
    "poisson_log": lambda rng, eta: rng.poisson(np.exp(eta)),
    "neg_binomial_2_log": lambda rng, eta: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
    "normal": lambda rng, eta: rng.normal(eta, 0.7),
}


def simulate(family, clusters, rows, sd=1.0, intercept=0.0, slope_sd=0.0, seed=1):
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.repeat(np.arange(clusters), rows))
    x = rng.normal(size=len(g))
    u, w = rng.normal(size=(2, clusters))
    eta = intercept + sd * u[g] + (0.5 + slope_sd * w[g]) * x
    return {"g": g, "x": x, "y": OUTCOMES[family](rng, eta)}


def _observe(m, family, eta):
    if family in ("normal", "neg_binomial_2_log"):
        m.noise = ~sl.exponential(0.5)
        m.y = ~getattr(sl, family)(eta, m.noise)
    else:
        m.y = ~getattr(sl, family)(eta)


def intercepts(family, prior_sd=10.0):
    with sl.Model() as m:
        m.b = ~sl.normal(0, prior_sd, n=2)
        m.sd = ~sl.normal(0, 5, lower=0)
        m.u = ~sl.normal(0, m.sd, n=sl.levels(m.g))
        _observe(m, family, m.b[0] + m.b[1] * m.x + m.u[m.g])
    return m


def slopes(family, units=(1.0, 1.0)):
    with sl.Model() as m:
        m.b = ~sl.normal(0, 10 * np.array(units))
        m.sd = ~sl.normal(0, 2 * np.array(units), lower=0)
        m.L = ~sl.lkj_corr_cholesky(2, 2)
        m.u = ~sl.multi_normal_cholesky(m.b, m.sd[:, None] * m.L, n=sl.levels(m.g))
        _observe(m, family, m.u[m.g, 0] + m.u[m.g, 1] * m.x)
    return m


def conjugate(family):
    with sl.Model() as m:
        m.b = ~sl.normal(0, 10, n=2)
        m.D = ~sl.inv_gamma(1, 0.5)
        m.u = ~sl.normal(0, np.sqrt(m.D), n=sl.levels(m.g))
        _observe(m, family, m.b[0] + m.b[1] * m.x + m.u[m.g])
    return m


def svi(model, draws=2500, **settings):
    return sl.sample(model, sl.SVI(**settings), draws=draws, seed=1, progress=False)


def nuts(model):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sl.ConvergenceWarning)
        return sl.sample(model, draws=2500, seed=1, progress=False)


def assert_agree(fit, reference, names, shift=0.12, ratio=0.12):
    """Means to `shift` of the reference's SD, and SDs to a fraction of it."""
    for name in names:
        ours, theirs = (one[name].reshape(one.chains * one.draws, -1) for one in (fit, reference))
        varies = theirs.std(axis=0) > 1e-12
        ours, theirs = ours[:, varies], theirs[:, varies]
        sd = theirs.std(axis=0)
        assert np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / sd).max() < shift, name
        assert np.abs(ours.std(axis=0) / sd - 1).max() < ratio, name
