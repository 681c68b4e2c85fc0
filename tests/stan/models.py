"""Models that use every part of the language. Each takes a number of rows, and makes its data."""

import numpy as np
import pandas as pd
import scipy.special

import slicpy as sl

MODELS = {}


def example(build):
    MODELS[build.__name__] = build
    return build


def table(rows):
    rng = np.random.default_rng(rows)
    return pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "dose": rng.integers(0, 4, rows),
            "site": [f"s{k % (rows // 3)}" for k in range(rows)],
            "arm": [("new", "old", "none")[k % 3] for k in range(rows)],
            "y": rng.normal(size=rows),
            "count": rng.poisson(2, rows),
            "cured": rng.random(rows) < 0.5,
        }
    )


with sl.Model() as effects:
    effects.scale = ~sl.std_normal(lower=0)
    effects.z = ~sl.std_normal(n=effects.n)
    effects.value = effects.scale * effects.z


@example
def multilevel(rows):
    with sl.Model() as m:
        m.intercept = ~sl.normal(0, 5)
        m.slope = ~sl.normal(0, 1)
        m.effect = ~effects(n=sl.levels(m.site))
        m.noise = ~sl.exponential(1)
        m.y = ~sl.normal(m.intercept + m.effect[m.site] + m.slope * m.x, m.noise)
    return m(table(rows))


@example
def regression(rows):
    with sl.Model() as m:
        m.X = np.column_stack([(m.x - m.x.mean()) / m.x.std(), np.log1p(m.dose)])
        m.alpha = ~sl.student_t(3, 0, 2.5)
        m.beta = ~sl.normal(0, 1, n=m.X.shape[1])
        m.cured = ~sl.bernoulli(scipy.special.expit(m.alpha + m.X @ m.beta))
        m.odds_ratio = np.exp(m.beta)
    return m(table(rows))


@example
def edited(rows):
    pinned = multilevel(rows)(effect_scale=0.5, slope=~sl.student_t(3, 0, 1))
    return sl.do(pinned, noise=2)


@example
def glms(rows):
    with sl.Model() as m:
        X = np.stack([m.x, m.dose], axis=1)
        m.b = ~sl.std_normal(n=2)
        m.a = ~sl.std_normal(n=sl.levels(m.site))
        m.phi = ~sl.std_lognormal()
        m.y = ~sl.normal(X @ m.b + m.a[m.site] + 1, m.phi * np.exp(m.x))
        m.count = ~sl.neg_binomial_2(np.exp(X @ m.b), m.phi)
        m.again = ~sl.poisson_log(np.log1p(m.dose) + X @ m.b)
        m.cured = ~sl.binomial_logit(m.dose + 1, X @ m.b)
    return m(table(rows), again=table(rows)["count"])


@example
def labels(rows):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=(sl.levels(m.site), sl.levels(m.arm)))
        m.by_dose = ~sl.std_normal(n=sl.levels(m.dose))
        m.shift = ~sl.std_normal(n=sl.contrasts(m.arm, "none"))
        m.r = ~sl.std_normal(n=(sl.levels(m.site), sl.labels(["level", "x"])))
        m.new = m.a[:, "new"] - m.a[:, "old"]
        m.totals = sl.segment_sum(m.x * m.by_dose[m.dose], m.site)
        m.first = m.r.at("s0")
        mean = m.a[m.site, m.arm] + m.shift[m.arm] + m.r[m.site, "x"] * m.dose
        m.y = ~sl.normal(mean + m.totals[m.site] * (m.arm == "new"), 1)
    data = table(rows)
    return m(data.assign(dose=np.arange(rows) % 4 * 10))


@example
def nested_groups(rows):
    with sl.Model() as m:
        m.of_arm = ~sl.std_normal(n=sl.levels(m.arm))
        m.slope = ~sl.std_normal()
        size = sl.per_level(m.dose, m.site)
        m.of_site = ~sl.normal(m.of_arm[sl.per_level(m.arm, m.site)] + m.slope * size, 1)
        m.y = ~sl.normal(m.of_site[m.site], 1)
    codes = np.arange(rows) % (rows // 3)
    return m(table(rows).assign(arm=codes % 2, dose=codes / 2))


@example
def positions(rows):
    with sl.Model() as m:
        m.a = ~sl.std_normal(n=m.dose.max() + 1)
        m.b = ~sl.std_normal(n=m.J)
        m.y = ~sl.normal(m.a[m.dose] * m.dose + m.b[m.id - 1] + m.b[-1] + m.b[::-1][m.id - 1], 1)
        m.pairs = m.b[::2].sum() + m.b[1 : m.J - 1].sum() + m.a[[0, 1]]
        m.treated = (m.y * m.a[0])[m.dose > 0].mean()
    return m(table(rows), id=np.arange(rows) % 4 + 1, J=rows // 2)


@example
def categories(rows):
    with sl.Model() as m:
        m.cuts = ~sl.normal(0, 2, n=2, ordered=True)
        m.b = ~sl.std_normal(n=sl.levels(m.arm))
        m.grade = ~sl.ordered_logistic(m.b.at("new") * m.x, m.cuts)
        m.arm = ~sl.categorical_logit(m.b)
        m.answer = ~sl.bernoulli_logit(m.b[m.arm])
        m.pick = ~sl.categorical([0.2, 0.8])
        m.picked = m.cuts[m.pick] + m.pick
    grade = pd.Categorical([("low", "high")[k % 2] for k in range(rows)], ["low", "mid", "high"])
    answer = [("no", "yes")[k % 2] for k in range(rows)]
    return m(table(rows).assign(grade=grade, answer=answer))


def with_gaps(values, step=4):
    return np.ma.masked_array(
        values, np.arange(np.size(values)).reshape(np.shape(values)) % step == 1
    )


@example
def masked(rows):
    with sl.Model() as m:
        m.mu = ~sl.std_normal()
        m.x = ~sl.lognormal(m.mu, 1)
        m.floor = ~sl.normal(0, 1, lower=m.mu - 9)
        m.y = ~sl.normal(m.mu * m.x + m.floor, 1)
        m.count = ~sl.poisson(m.x)
        m.pairs = ~sl.multi_normal(m.mu * np.ones(2), np.eye(2) + 0.5)
        m.total = m.count.sum()
    data = table(rows)
    return m(
        x=with_gaps(np.exp(data.x.to_numpy())),
        floor=with_gaps(data.x.to_numpy(), 5),
        y=with_gaps(data.y.to_numpy(), 3),
        count=with_gaps(data["count"].to_numpy()),
        pairs=with_gaps(data[["x", "y"]].to_numpy()),
    )


@example
def masked_series(rows):
    with sl.Model() as m:
        m.rho = ~sl.uniform(-1, 1)
        m.y = ~sl.normal(m.rho * np.concatenate([[0], m.y[:-1]]), 1)
    return m(y=with_gaps(table(rows).y.to_numpy()))


@example
def masked_slices(rows):
    with sl.Model() as m:
        m.rho = ~sl.uniform(-1, 1)
        m.y[1:] = ~sl.normal(m.rho * m.y[:-1], 1)
    return m(y=with_gaps(table(rows).y.to_numpy()))


@example
def slices(rows):
    with sl.Model() as m:
        m.rho = ~sl.uniform(-1, 1)
        m.y[0] = ~sl.normal(0, 1 / np.sqrt(1 - m.rho**2))
        m.y[1:] = ~sl.normal(m.rho * m.y[:-1], 1)
        m.size = np.log(m.count + 1)
        m.size = ~sl.normal(m.rho, 1)
    return m(table(rows))


@example
def scans(rows):
    with sl.Model() as m:
        m.decay = ~sl.beta(2, 2)
        m.a = ~sl.std_normal(n=sl.levels(m.arm))
        m.v = ~sl.std_normal(n=2)

        def step(carry, row):
            (level, trend), (x, arm) = carry, row
            inner, _ = sl.scan(lambda total, v: (total * m.decay + v * x, None), 0, m.v)
            boost = np.where(arm == "new", inner, 0)
            return (trend.sum() + m.a[arm] + boost, np.exp(-m.decay) * m.v + level / 3), level

        _, m.levels = sl.scan(step, (0, 0.0), (m.x, m.arm))
        _, m.smooth = sl.scan(lambda s, x: (0.5 * s + x, s), 0.0, m.x)
        m.y = ~sl.normal(m.levels + m.smooth, 1)
    return m(table(rows))


@example
def survival(rows):
    with sl.Model() as m:
        m.shape = ~sl.gamma(2, 1)
        m.b = ~sl.normal(0, 1, n=2)
        scale = np.exp(m.b[0] + m.b[1] * m.x)
        m.time = ~sl.censored(sl.weibull(m.shape, scale), upper=m.end)
        m.y = ~sl.normal(m.b[0], m.shape, lower=-5, upper=5)
    data = table(rows)
    end = np.where(data.cured, np.inf, 1.0)
    return m(data.assign(end=end, time=np.minimum(np.exp(data.y), end)))


@example
def zero_inflated(rows):
    with sl.Model() as m:
        m.zeros = ~sl.beta(2, 2)
        m.b = ~sl.normal(0, 1, n=2)
        counts = sl.poisson_log(m.b[0] + m.b[1] * m.x)
        m.count = ~sl.mixture([m.zeros, 1 - m.zeros], [0, counts])
    return m(table(rows))


@example
def computed_in_python(rows):
    with sl.Model() as m:
        basis = sl.opaque(lambda x: np.vander(x, 3))(m.x - np.median(m.x))
        m.b = ~sl.std_normal(n=basis.shape[1])
        m.y = ~sl.normal(basis @ m.b, np.quantile(abs(m.y), 0.9))
    return m(table(rows))


@example
def correlated(rows):
    with sl.Model() as m:
        m.L = ~sl.lkj_corr_cholesky(2, 2)
        m.tau = ~sl.exponential(1, n=2)
        m.z = ~sl.std_normal(n=(sl.levels(m.site), 2))
        m.r = m.z @ (m.tau[:, None] * m.L).T
        m.is_wide = m.tau > 1
        m.steps = np.floor(m.tau).astype(int) + m.is_wide
        m.y = ~sl.normal(m.r[m.site, 0] + m.r[m.site, 1] * m.x + m.steps.sum(), 1)
        m.correlation = m.L @ m.L.T
        m.determinant = np.linalg.slogdet(m.correlation)
        m.volume = m.determinant[1]
        m.is_positive = m.correlation[0, 1] > 0
        m.unseen = ~sl.multi_normal_cholesky(0, m.tau[:, None] * m.L)
    return m(table(rows))


@example
def formula(rows):
    return sl.formula("y ~ x * arm + (1 + x | site)", table(rows))


@example
def cross_validated(rows):
    held_out = table(rows - 3)
    return sl.cv(multilevel(rows), held_out)
