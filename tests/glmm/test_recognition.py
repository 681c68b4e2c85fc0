"""Spellings of one GLMM, and models that are nearly one."""

import functools

import numpy as np
import pytest
from glmm.examples import assert_agree, simulate, svi
from scipy.special import expit

import slicpy as sl
from slicpy.glmm import describe
from slicpy.language.model import program_of

TABLE = simulate("poisson_log", 120, 6, intercept=1, slope_sd=0.5)
TABLE["exposure"] = np.random.default_rng(2).uniform(0.5, 2, 720)
TABLE["h"] = np.arange(720) % 7
TABLE["label"] = np.array([f"site {i:03}" for i in TABLE["g"]])
TABLE["arm"] = (TABLE["x"] > 0).astype(int)
TABLE["w"] = np.sin(TABLE["g"])

with sl.Model() as varying:
    varying.z = ~sl.std_normal(n=varying.n)
    varying.value = varying.scale * varying.z


def centred(m, sd=None):
    m.u = ~sl.normal(0, m.sd if sd is None else sd, n=sl.levels(m.g))
    return m.u[m.g]


def standard(m, name="z", n=()):
    setattr(m, name, ~sl.std_normal(n=(sl.levels(m.g), *n)))
    return getattr(m, name)


def fixed(m):
    return m.b[0] + m.b[1] * m.x + np.log(m.exposure)


def rest(m):
    return m.b[1] * m.x + np.log(m.exposure)


def mean_in_the_effects(m):
    m.u = ~sl.normal(m.b[0], m.sd, n=sl.levels(m.g))
    return m.u[m.g] + rest(m)


def by_position(m):
    m.u = ~sl.normal(0, m.sd, n=120)
    return fixed(m) + m.u[m.g]


def by_text(m):
    m.u = ~sl.normal(0, m.sd, n=sl.levels(m.label))
    return fixed(m) + m.u[m.label]


def by_submodel(m):
    m.u = ~varying(n=sl.levels(m.g), scale=m.sd)
    return fixed(m) + m.u[m.g]


def named_steps(m):
    m.u = m.sd * standard(m)
    m.level = m.b[0] + m.u
    m.eta = m.level[m.g] + rest(m)
    return m.eta


def vector_of_one(m):
    m.u = ~sl.multi_normal(np.zeros(1), m.sd**2 * np.eye(1), n=sl.levels(m.g))
    return fixed(m) + m.u[m.g].sum(axis=1)


def indicator_matrix(m):
    m.u = ~sl.normal(0, m.sd, n=120)
    return fixed(m) + np.eye(120)[TABLE["g"]] @ m.u


def rescaled(m):
    m.u = ~sl.normal(3, 10 * m.sd, n=sl.levels(m.g))
    return fixed(m) - (m.u[m.g] - 3) / 10


def pinned(m):
    m.extra = ~sl.normal(0, 1)
    return fixed(m) + m.extra * m.x**2 + centred(m)


def on_log_scale(predictor):
    return lambda m: sl.poisson_log(predictor(m))


PREDICTORS = {
    "centred": lambda m: fixed(m) + centred(m),
    "non-centred": lambda m: fixed(m) + (m.sd * standard(m))[m.g],
    "scaled by row": lambda m: fixed(m) + standard(m)[m.g] * m.sd,
    "precision": lambda m: fixed(m) + standard(m)[m.g] / np.sqrt(m.sd**-2),
    "variance": lambda m: fixed(m) + centred(m, np.sqrt(m.sd**2)),
    "matrix": lambda m: np.stack([1.0, m.x], axis=1) @ m.b + np.log(m.exposure) + centred(m),
    "row sums": lambda m: (
        (np.stack([1.0, m.x], axis=1) * m.b).sum(axis=1) + centred(m) + np.log(m.exposure)
    ),
    "split": lambda m: np.where(m.x > 0, fixed(m), 2 * fixed(m) / 2) + centred(m),
    **{
        function.__name__: function
        for function in (
            mean_in_the_effects,
            by_position,
            by_text,
            by_submodel,
            named_steps,
            vector_of_one,
            indicator_matrix,
            rescaled,
            pinned,
        )
    },
}
SPELLINGS = {name: on_log_scale(predictor) for name, predictor in PREDICTORS.items()} | {
    "inverse link": lambda m: sl.poisson(np.exp(fixed(m) + centred(m))),
    "exposure": lambda m: sl.poisson(m.exposure * np.exp(m.b[0] + m.b[1] * m.x + centred(m))),
    "two factors": lambda m: sl.poisson(np.exp(fixed(m)) * np.exp(centred(m))),
}


def written(likelihood, effects=()):
    with sl.Model() as m:
        m.b = ~sl.normal(0, 5, n=2)
        m.sd = ~sl.exponential(1, n=effects)
        m.y = ~likelihood(m)
    model = m(TABLE)
    return model(extra=0.0) if "extra" in sl.activity(model) else model


@functools.cache
def first_spelling():
    return svi(written(SPELLINGS["centred"]))


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_posterior(name):
    assert_agree(svi(written(SPELLINGS[name])), first_spelling(), ["b", "sd"], 0.05, 0.04)


def correlated_centred(m, rho):
    covariance = np.outer(m.sd, m.sd) * sl.array([[1, rho], [rho, 1]])
    m.u = ~sl.multi_normal(np.zeros(2), covariance, n=sl.levels(m.g))
    return (m.u[m.g] * np.stack([1.0, m.x], axis=1)).sum(axis=1)


def factor_of(m, rho):
    return m.sd[:, None] * sl.array([[1, 0], [rho, np.sqrt(1 - rho**2)]])


def correlated_by_rows(m, rho):
    m.u = standard(m, n=(2,)) @ factor_of(m, rho).T
    return m.u[m.g, 0] + m.u[m.g, 1] * m.x


def correlated_by_columns(m, rho):
    m.z = ~sl.std_normal(n=(2, sl.levels(m.g)))
    m.u = factor_of(m, rho) @ m.z
    return m.u[0][m.g] + m.u[1][m.g] * m.x


def correlated_by_conditioning(m, rho):
    m.u = ~sl.normal(0, m.sd[0], n=sl.levels(m.g))
    m.v = ~sl.normal(rho * m.sd[1] / m.sd[0] * m.u, m.sd[1] * np.sqrt(1 - rho**2))
    return m.u[m.g] + m.v[m.g] * m.x


def independent_columns(m, rho):
    m.u = ~sl.normal(0, m.sd, n=(sl.levels(m.g), 2))
    return m.u[m.g, 0] + m.u[m.g, 1] * m.x


@functools.cache
def with_slopes(effects, rho):
    def likelihood(m):
        m.rho = ~sl.uniform(-1, 1)
        return sl.poisson_log(fixed(m) + effects(m, m.rho))

    model = written(likelihood, effects=2)
    return svi(model if rho is None else model(rho=rho))


@pytest.mark.parametrize("rho", [None, 0.4])
@pytest.mark.parametrize(
    "effects", [correlated_by_rows, correlated_by_columns, correlated_by_conditioning]
)
def test_spellings_of_correlated_slopes_agree(effects, rho):
    reference = with_slopes(correlated_centred, rho)
    assert_agree(
        with_slopes(effects, rho), reference, ["b", "sd"] + ["rho"] * (not rho), 0.05, 0.04
    )


def test_independent_slopes_are_those_with_no_correlation():
    reference = with_slopes(correlated_centred, 0.0)
    assert_agree(with_slopes(independent_columns, 0.0), reference, ["b", "sd"], 0.05, 0.04)


def defined(m, name, value):
    setattr(m, name, value)
    return getattr(m, name)


def heavy_tailed(m):
    return fixed(m) + defined(m, "u", ~sl.student_t(4, 0, m.sd, n=sl.levels(m.g)))[m.g]


def crossed(m):
    return fixed(m) + centred(m) + defined(m, "v", ~sl.normal(0, m.sd, n=sl.levels(m.h)))[m.h]


def nested(m):
    m.region = ~sl.normal(0, m.sd, n=12)
    m.u = ~sl.normal(m.region[np.arange(120) // 10], m.sd)
    return fixed(m) + m.u[m.g]


def smooth(m):
    kernel = 0.5 ** np.abs(np.subtract.outer(np.arange(120), np.arange(120)))
    return fixed(m) + defined(m, "u", ~sl.multi_normal(np.zeros(120), m.sd * kernel))[m.g]


def penalised(m):
    eta = fixed(m) + centred(m)
    m.penalty = ~sl.factor(-(m.u.sum() ** 2))
    return eta


def two_memberships(m):
    m.u = ~sl.normal(0, m.sd, n=120)
    return fixed(m) + m.u[m.g] + m.u[m.h]


def bounded(m):
    return fixed(m) + defined(m, "u", ~sl.normal(0, m.sd, n=sl.levels(m.g), lower=0))[m.g]


def spread_by_cluster(m):
    return fixed(m) + centred(m, m.sd * np.exp(m.b[1] * sl.per_level(m.w, m.g)))


NEAR_MISSES = {
    "nonlinear": (lambda m: defined(m, "bent", np.tanh(m.b[1] * m.x)) + centred(m), "bent", "tanh"),
    "nonlinear in u": (lambda m: fixed(m) + np.sin(centred(m)), "y", "applies sin to 'u'"),
    "product": (lambda m: defined(m, "p", m.b[0] * m.b[1] * m.x) + centred(m), "p", "product"),
    "Student-t": (heavy_tailed, "u", "student_t"),
    "bounded": (bounded, "u", "not Gaussian"),
    "crossed": (crossed, "v", "second grouping factor"),
    "nested": (nested, "region", "second grouping factor"),
    "smooth": (smooth, "u", "correlated with each other"),
    "penalised": (penalised, "penalty", "depends on the effects 'u'"),
    "two memberships": (two_memberships, "u", "more than one cluster"),
    "spread by cluster": (spread_by_cluster, "u", "varies by row or by cluster"),
    "spread by row": (lambda m: (m.sd + m.b[1] * m.x) * standard(m)[m.g], "z", "varies by row"),
    "no effects": (lambda m: fixed(m) + m.sd, "y", "no Gaussian effects"),
}
MISSES = {name: (on_log_scale(eta), *why) for name, (eta, *why) in NEAR_MISSES.items()} | {
    "noise by row": (lambda m: sl.normal(centred(m), np.exp(m.b[1] * m.x)), "y", "varies by row"),
    "family": (lambda m: sl.student_t(4, centred(m), m.b[0]), "y", "its family is student_t"),
    "link": (lambda m: sl.poisson(expit(m.b[0] + centred(m))), "y", "is not exp"),
    "truncated": (lambda m: sl.normal(centred(m), m.b[0], lower=-1), "y", "truncated"),
}


@pytest.mark.parametrize("case", MISSES)
def test_a_near_miss_is_refused_by_name(case):
    likelihood, name, reason = MISSES[case]
    model = written(likelihood)
    with pytest.raises(sl.ModelError, match=rf"{reason}.*sl\.NUTS") as caught:
        svi(model)
    assert caught.value.name == name
    assert caught.value.position.file == __file__
    assert f"'{name}' is in the way" in describe(program_of(model))


def test_a_glmm_is_described():
    assert describe(program_of(written(SPELLINGS["by_text"]))) == (
        "A GLMM, which sl.SVI() can fit: 'y' is poisson_log, with 2 fixed effects, "
        "and 1 effect ('u') for each of 120 clusters of 'label'."
    )
