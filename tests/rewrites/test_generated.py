"""The rewrites on hierarchical models of random form."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rewrites.agreement import ALL, gaps

import slicpy as sl


def add_effect(m, name, rng, earlier):
    """Adds a random kind of effect, and gives its part in the predictor."""

    def define(suffix, right):
        setattr(m, name + suffix, right)
        return getattr(m, name + suffix)

    column = getattr(m, rng.choice(["fine", "coarse", "crossed", "single"]))
    size = sl.levels(column) if rng.random() < 0.6 else column.max() + 1
    width = int(rng.choice([1, 2, 3]))
    design = m.X[:, :width]
    sd = define("_sd", ~sl.exponential(1)) if rng.random() < 0.8 else np.exp(0.1 * earlier)
    kind = rng.integers(10)
    if kind == 0:
        return define("", ~sl.normal(rng.choice([0, 1]) * earlier, sd, n=size))[column]
    if kind == 1:
        return define("", ~sl.student_t(4, define("_mu", ~sl.std_normal()), sd, n=size))[column]
    if kind == 2:
        return (sd * define("", ~sl.std_normal(n=size)))[column] * m.X[:, 1]
    if kind == 3:
        return sd * define("", ~sl.normal(0, 1, n=size))[column]
    if kind == 4:
        return define("", ~sl.lognormal(0, sd / 4, n=size))[column]
    if kind == 5:
        return design @ define("", ~sl.double_exponential(0, sd, n=width))
    if kind == 6:
        return define("", ~sl.normal(0, sd, n=(width, size)))[width - 1, column]
    if kind == 7:
        return define("", ~sl.normal(0, sd))
    factor = sd * define("_L", ~sl.lkj_corr_cholesky(width, 2))
    if kind == 8:
        effects = define("", ~sl.multi_normal_cholesky(np.zeros(width), factor, n=size))
    else:
        effects = (factor @ define("", ~sl.std_normal(n=(size, width))).T).T
    return (effects[column] * design).sum(axis=1)


def generated(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([20, 200]))
    fine = rng.permutation(np.arange(rows) % 18)
    table = {
        "fine": fine,
        "coarse": fine // 2,
        "crossed": rng.permutation(np.arange(rows) % 2),
        "single": np.zeros(rows, int),
        "X": rng.integers(0, 2, (rows, 3)) if rng.random() < 0.6 else rng.normal(size=(rows, 3)),
        "w": rng.integers(0, 3, rows),
        "y": rng.integers(0, 2, rows),
    }
    with sl.Model() as m:
        m.b = ~sl.std_normal()
        eta = m.b * m.X[:, 0] + m.b
        for name in "pqr"[: rng.integers(4)]:
            eta = eta + add_effect(m, name, rng, m.b)
        m.s = ~sl.lognormal(0, 1)
        options = {"weights": m.w} if rng.random() < 0.3 else {}
        laws = [
            lambda: sl.normal(eta, m.s, **options),
            lambda: sl.normal(eta, m.s * (1 + m.crossed), **options),
            lambda: sl.normal(eta, np.exp(m.s * m.crossed), lower=-1, **options),
            lambda: sl.bernoulli_logit(eta * m.s, **options),
            lambda: sl.neg_binomial_2_log(eta / 4, m.s, **options),
            lambda: sl.censored(sl.normal(eta, m.s), upper=1, **options),
            lambda: sl.mixture([0.3, 0.7], [0, sl.poisson_log(eta * m.s / 8)], **options),
        ]
        m.y = ~laws[rng.integers(len(laws))]()
    return m(table)


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_the_density_is_the_same(seed):
    found, _ = gaps(generated(seed), ALL, spread=0.3)
    np.testing.assert_allclose(found, 0, atol=1e-4)
