"""Common kinds of model on simulated data, for `gradients.py`.

Each takes a multiple of its usual size. It gives the slicpy model, and the same log density of the
unconstrained vector, but for a constant, written by hand for `jax.numpy`.
"""

import numpy as np

import slicpy as sl

MODELS = {}


def listed(function):
    MODELS[function.__name__] = function
    return function


def prior(x):
    return -0.5 * (x**2).sum()


def normal(jnp, residuals, log_scale):
    return -0.5 * (residuals * jnp.exp(-log_scale)) ** 2 - log_scale


def logistic(jnp, y, eta):
    return -jnp.logaddexp(0.0, (1.0 - 2 * y) * eta).sum()


@listed
def schools(rng, size):
    y, error = rng.normal(size=8 * size), rng.uniform(1, 2, 8 * size)
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.tau = ~sl.std_lognormal()
        m.z = ~sl.std_normal(n=len(y))
        m.y = ~sl.normal(m.mu + m.tau * m.z, m.error)

    def log_density(jnp, p):
        return prior(p) + prior((y - p[0] - jnp.exp(p[1]) * p[2:]) / error)

    return m(y=y, error=error), log_density


@listed
def linear_regression(rng, size):
    x, y = rng.normal(size=(5000 * size, 25)), rng.normal(size=5000 * size)
    with sl.Model() as m:
        m.sigma = ~sl.std_lognormal()
        m.beta = ~sl.std_normal(n=25)
        m.y = ~sl.normal(m.x @ m.beta, m.sigma)
    return m(x=x, y=y), lambda jnp, p: prior(p) + normal(jnp, y - x @ p[1:], p[0]).sum()


@listed
def logistic_regression(rng, size):
    x, y = rng.normal(size=(3020 * size, 3)), rng.integers(2, size=3020 * size)
    with sl.Model() as m:
        m.alpha = ~sl.std_normal()
        m.beta = ~sl.std_normal(n=3)
        m.y = ~sl.bernoulli_logit(m.alpha + m.x @ m.beta)
    return m(x=x, y=y), lambda jnp, p: prior(p) + logistic(jnp, y, p[0] + x @ p[1:])


@listed
def varying_slopes(rng, size):
    rows, groups = 12_573 * size, 386
    x, y, g = rng.normal(size=rows), rng.normal(size=rows), np.sort(rng.integers(groups, size=rows))
    with sl.Model() as m:
        m.mu = ~sl.std_normal(n=2)
        m.scale = ~sl.std_lognormal(n=3)
        m.u = ~sl.std_normal(n=groups)
        m.v = ~sl.std_normal(n=groups)
        a, b = m.mu[0] + m.scale[0] * m.u, m.mu[1] + m.scale[1] * m.v
        m.y = ~sl.normal(a[m.g] + b[m.g] * m.x, m.scale[2])

    def log_density(jnp, p):
        a, b = p[:2, None] + jnp.exp(p[2:4, None]) * p[5:].reshape(2, groups)
        return prior(p) + normal(jnp, y - a[g] - b[g] * x, p[4]).sum()

    return m(x=x, y=y, g=g), log_density


@listed
def item_response(rng, size):
    items, people = 20, 100 * size
    y = rng.integers(2, size=(items, people))
    with sl.Model() as m:
        m.a = ~sl.std_lognormal(n=items)
        m.b = ~sl.std_normal(n=items)
        m.ability = ~sl.std_normal(n=people)
        m.y = ~sl.bernoulli_logit(m.a[:, None] * (m.ability - m.b[:, None]))

    def log_density(jnp, p):
        a, b, ability = jnp.split(p, [items, 2 * items])
        return prior(p) + logistic(jnp, y, jnp.exp(a)[:, None] * (ability - b[:, None]))

    return m(y=y), log_density


@listed
def crossed_effects(rng, size):
    rows = 11_566 * size
    x, y = rng.normal(size=(rows, 5)), rng.integers(2, size=rows)
    cell, state = rng.integers(16, size=rows), rng.integers(50, size=rows)
    with sl.Model() as m:
        m.beta = ~sl.std_normal(n=5)
        m.a = ~sl.std_normal(n=16)
        m.b = ~sl.std_normal(n=50)
        m.y = ~sl.bernoulli_logit(m.x @ m.beta + m.a[m.cell] + m.b[m.state])

    def log_density(jnp, p):
        beta, a, b = jnp.split(p, [5, 21])
        return prior(p) + logistic(jnp, y, x @ beta + a[cell] + b[state])

    return m(x=x, y=y, cell=cell, state=state), log_density


@listed
def garch(rng, size):
    y = rng.normal(size=200 * size)
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.w = ~sl.std_lognormal(n=3)
        w = 0.3 * m.w
        _, v = sl.scan(lambda v, y: (w[0] + w[1] * (y - m.mu) ** 2 + w[2] * v, v), 1.0, m.y)
        m.y = ~sl.normal(m.mu, np.sqrt(v))

    def log_density(jnp, p):
        from jax.lax import scan

        w = 0.3 * jnp.exp(p[1:])
        _, v = scan(lambda v, y: (w[0] + w[1] * (y - p[0]) ** 2 + w[2] * v, v), 1.0, y)
        return prior(p) - 0.5 * ((y - p[0]) ** 2 / v + jnp.log(v)).sum()

    return m(y=y), log_density


@listed
def gaussian_process(rng, size):
    n = 11 * size
    x, y = np.arange(n, dtype=float), rng.poisson(3, n)
    with sl.Model() as m:
        m.rho = ~sl.std_lognormal()
        m.z = ~sl.std_normal(n=n)
        covariance = np.exp(-(((m.x[:, None] - m.x) / m.rho) ** 2)) + 1e-6 * sl.eye(n)
        m.y = ~sl.poisson_log(np.linalg.cholesky(covariance) @ m.z)

    def log_density(jnp, p):
        covariance = jnp.exp(-(((x[:, None] - x) / jnp.exp(p[0])) ** 2)) + 1e-6 * np.eye(n)
        eta = jnp.linalg.cholesky(covariance) @ p[1:]
        return prior(p) + (y * eta - jnp.exp(eta)).sum()

    return m(x=x, y=y), log_density


@listed
def mixture(rng, size):
    y = rng.normal(size=1000 * size)
    with sl.Model() as m:
        m.mu = ~sl.std_normal(n=2)
        m.sigma = ~sl.std_lognormal(n=2)
        m.y = ~sl.mixture([0.5, 0.5], [sl.normal(m.mu[k], m.sigma[k]) for k in range(2)])

    def log_density(jnp, p):
        return prior(p) + jnp.logaddexp(*(normal(jnp, y - p[k], p[2 + k]) for k in range(2))).sum()

    return m(y=y), log_density


@listed
def hidden_markov(rng, size):
    y = rng.normal(size=100 * size)
    with sl.Model() as m:
        m.mu = ~sl.std_normal(n=2)
        m.moves = ~sl.std_normal(n=(2, 2))
        moves = m.moves - sl.logsumexp(m.moves, axis=1)[:, None]
        last, _ = sl.scan(
            lambda state, emitted: (sl.logsumexp(state[:, None] + moves, axis=0) + emitted, None),
            np.zeros(2),
            sl.normal(m.mu, 1).logpdf(m.y[:, None]),
        )
        m.evidence = ~sl.factor(sl.logsumexp(last))

    def log_density(jnp, p):
        from jax.lax import scan
        from jax.nn import log_softmax, logsumexp

        moves = log_softmax(p[2:].reshape(2, 2))
        last, _ = scan(
            lambda state, emitted: (logsumexp(state[:, None] + moves, axis=0) + emitted, None),
            np.zeros(2),
            -0.5 * (y[:, None] - p[:2]) ** 2,
        )
        return prior(p) + logsumexp(last)

    return m(y=y), log_density
