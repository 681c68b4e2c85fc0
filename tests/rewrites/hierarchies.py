"""Models that the rewrites apply to, each a function from a seed to a bound model."""

import numpy as np
from scipy.special import expit

import slicpy as sl

CASES = {}


def case(*rewrites):
    def register(write):
        def build(seed=0, rows=240):
            with sl.Model() as m:
                write(m)
            return m(table(seed, rows))

        CASES[write.__name__] = build, set(rewrites)

    return register


def table(seed, rows):
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(0, 34, rows), rng.integers(0, 3, rows), rng.normal(size=rows)
    mean = rng.normal(size=34)[g] + 0.3 * h
    return {
        "g": g,
        "h": h,
        "top": g // 4,
        "x": x,
        "flag": rng.random(rows) < 0.5,
        "y": mean + 0.5 * x + rng.normal(size=rows),
        "size": rng.lognormal(mean / 3),
        "count": rng.poisson(np.exp(mean / 3)),
        "success": rng.random(rows) < expit(mean),
        "hits": rng.binomial(5, expit(mean)),
        "w": rng.integers(0, 3, rows),
        "limit": np.full(rows, 1.0),
        "capped": np.minimum(mean + rng.normal(size=rows), 1.0),
    }


def effect(m, name, column):
    setattr(m, f"{name}_sd", ~sl.exponential(1))
    setattr(m, name, ~sl.normal(0, getattr(m, f"{name}_sd"), n=sl.levels(column)))
    return getattr(m, name)[column]


def basics(m):
    m.b = ~sl.normal(0, 3, n=2)
    m.sigma = ~sl.exponential(1)


@case("qr")
def regression(m):
    basics(m)
    m.y = ~sl.normal(m.b[0] + m.b[1] * m.x, m.sigma * np.exp(m.x / 4), weights=m.w)


@case("qr", "centre")
def intercepts(m):
    basics(m)
    m.y = ~sl.normal(m.b[0] + m.b[1] * m.x + effect(m, "a", m.g), m.sigma)


@case("qr", "centre")
def correlated_slopes(m):
    basics(m)
    m.sd = ~sl.exponential(1, n=2)
    m.L = ~sl.lkj_corr_cholesky(2, 2)
    m.u = ~sl.multi_normal_cholesky(m.b, m.sd[:, None] * m.L, n=sl.levels(m.g))
    m.y = ~sl.normal(m.u[m.g, 0] + m.u[m.g, 1] * m.x, m.sigma)


@case("centre")
def non_centred_slopes(m):
    m.b = ~sl.normal(0, 3, n=2)
    m.sd = ~sl.exponential(1, n=2)
    m.L = ~sl.lkj_corr_cholesky(2, 2)
    m.z = ~sl.std_normal(n=(sl.levels(m.g), 2))
    u = (m.z @ (m.sd[:, None] * m.L).T)[m.g]
    m.count = ~sl.poisson_log(m.b[0] + u[:, 0] + (m.b[1] + u[:, 1]) * m.x)


@case("collapse", "centre")
def scaled_after_indexing(m):
    basics(m)
    m.z = ~sl.std_normal(n=sl.levels(m.g))
    m.success = ~sl.bernoulli_logit(m.b[0] + m.b[1] * m.flag + m.sigma * m.z[m.g])


@case("collapse", "centre")
def crossed(m):
    m.b = ~sl.normal(0, 3)
    m.hits = ~sl.binomial_logit(5, m.b + effect(m, "a", m.top) + effect(m, "c", m.h))


@case("collapse", "centre")
def nested(m):
    basics(m)
    m.top_sd = ~sl.exponential(1)
    m.upper = ~sl.student_t(5, m.b[0], m.top_sd, n=sl.levels(m.top))
    m.lower = ~sl.normal(m.upper[sl.per_level(m.top, m.g)], m.sigma)
    m.phi = ~sl.gamma(4, 1)
    m.count = ~sl.neg_binomial_2_log(m.lower[m.g], m.phi)


@case("collapse", "centre")
def nonlinear_with_unequal_scales(m):
    m.mu = ~sl.std_normal()
    m.sd = ~sl.exponential(1)
    m.scale = ~sl.lognormal(m.mu, m.sd, n=sl.levels(m.h))
    m.level = ~sl.normal(0, 2, n=sl.levels(m.h))
    m.size = ~sl.lognormal(np.tanh(m.level[m.h]) + m.flag, m.scale[m.h])


@case("centre")
def three_levels(m):
    m.b = ~sl.normal(0, 3, n=2)
    m.row_sd = ~sl.exponential(1)
    m.row = ~sl.normal(0, m.row_sd, n=m.x.shape[0])
    groups = effect(m, "a", m.top) + effect(m, "c", m.g)
    m.count = ~sl.poisson_log(m.b[0] + m.b[1] * m.x + groups + m.row)


@case("centre", "qr")
def random_walk(m):
    basics(m)
    m.sd = ~sl.exponential(1)
    m.steps = ~sl.normal(m.b[1], m.sd, n=34)
    m.y = ~sl.normal(m.b[0] + np.cumsum(m.steps)[m.g], m.sigma)


@case("collapse")
def censored(m):
    basics(m)
    m.capped = ~sl.censored(sl.normal(m.b[0] + m.b[1] * m.h, m.sigma), upper=m.limit)


@case("centre", "collapse")
def field(m):
    basics(m)
    place = sl.per_level(m.g, m.g) / 10
    kernel = np.exp(-abs(place[:, None] - place) / m.sigma)
    m.z = ~sl.std_normal(n=sl.levels(m.g))
    m.count = ~sl.poisson_log(m.b[0] + (np.linalg.cholesky(kernel) @ m.z)[m.g])


@case("qr")
def hidden_infinities(m):
    m.b = ~sl.normal(0, 3, n=2)
    m.sigma = ~sl.exponential(1)
    errors = (np.log(m.w) - m.b[0] - m.b[1] * m.x) / m.sigma
    m.positive = ~sl.factor(np.where(m.w > 0, -(errors**2), 0))


@case("collapse")
def certain_rows(m):
    m.b = ~sl.normal(0, 3, n=3)
    m.success = ~sl.bernoulli_logit(m.b[m.h] + np.where(m.flag & (m.success > 0), np.inf, 0))
