"""The one table from which every family is tested. References are SciPy's, or built from it."""

from dataclasses import dataclass
from itertools import product
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from slicpy.arrays import as_array, data, evaluate, gradient, variable
from slicpy.distributions import FAMILIES, Draws


@dataclass
class Case:
    """`far` holds values deep in the tails; typical ones come from the reference."""

    name: str
    args: tuple
    reference: object
    far: tuple = ()

    @property
    def family(self):
        return FAMILIES[self.name]

    def law(self, **keywords):
        return self.family.law(*self.args, **keywords)

    def logpdf(self, x):
        reference = self.reference
        formula = reference.logpmf if hasattr(reference, "logpmf") else reference.logpdf
        return np.array([formula(one) for one in x]) if np.ndim(x) > 1 else formula(x)

    @property
    def typical(self):
        if hasattr(self.reference, "ppf"):
            return self.reference.ppf([0.02, 0.27, 0.55, 0.8, 0.99])
        return np.asarray(self.reference.rvs(size=4, random_state=1))

    @property
    def points(self):
        return np.concatenate([self.typical, self.far]) if self.far else self.typical


def law(name, *args, **keywords):
    return FAMILIES[name].law(*args, **keywords)


def value(array):
    return as_array(array).value


def logpdf(law, x):
    return law.logpdf(data(x)).value


def draw(law, count=20_000, shape=None, values=None):
    shape = law.batch_shape + law.event_shape if shape is None else shape
    return law.draw(Draws(count, np.random.default_rng(1), values or {}), shape)


def table(shares):
    return stats.rv_discrete(values=(np.arange(len(shares)), shares))


def ordinal(cdf, eta, cutpoints):
    return table(np.diff(cdf(np.array([-np.inf, *cutpoints, np.inf]) - eta)))


class _Frechet(stats.rv_continuous):
    """The reciprocal of a Weibull. SciPy's own takes the log of a density that underflows."""

    def _logpdf(self, x, c):
        return stats.weibull_min.logpdf(1 / x, c) - 2 * np.log(x)

    def _cdf(self, x, c):
        return stats.invweibull.cdf(x, c)

    def _ppf(self, q, c):
        return stats.invweibull.ppf(q, c)


class _VonMises(stats.rv_continuous):
    """On the fixed window from -pi to pi."""

    def _logpdf(self, x, mu, kappa):
        return stats.vonmises.logpdf(x, kappa, mu)

    def _cdf(self, x, mu, kappa):
        return stats.vonmises.cdf(x, kappa, mu) - stats.vonmises.cdf(-np.pi, kappa, mu)


def reference(logpdf, rvs):
    return SimpleNamespace(
        logpdf=logpdf, rvs=lambda size, random_state: rvs(size, np.random.default_rng(random_state))
    )


def of_factor(matrices, unit_diagonal=False):
    """The distribution of the Cholesky factor, with a Jacobian by complex steps."""

    def logpdf(factor):
        free = np.tril_indices(len(factor), -unit_diagonal)

        def slope(row, column):
            moved = factor.astype(complex)
            moved[row, column] += 1e-30j
            if unit_diagonal:
                moved[row, row] = np.sqrt(1 - (moved[row, :row] ** 2).sum())
            return (moved @ moved.T)[free].imag * 1e30

        jacobian = [slope(*place) for place in zip(*free)]
        return matrices.logpdf(factor @ factor.T) + np.linalg.slogdet(jacobian)[1]

    return reference(logpdf, lambda n, rng: np.linalg.cholesky(matrices.rvs(n, random_state=rng)))


def lkj(length, eta):
    """A Wishart's correlations are LKJ, and independent of its chi-square variances."""
    wishart = stats.wishart(2 * eta + length - 1, np.eye(length))

    def rvs(n, rng):
        matrices = wishart.rvs(n, random_state=rng)
        scales = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        return matrices / scales[:, :, None] / scales[:, None, :]

    return reference(lambda x: wishart.logpdf(x) - length * stats.chi2.logpdf(1, wishart.df), rvs)


def dirichlet_multinomial(alpha, total):
    exact = stats.dirichlet_multinomial(alpha, total)
    return reference(exact.logpmf, lambda n, rng: rng.multinomial(total, rng.dirichlet(alpha, n)))


def sum_to_zero(length, sigma):
    return stats.multivariate_normal(cov=sigma**2 * (np.eye(length) - 1 / length), allow_singular=1)


MEAN, SHARES, CUTS = np.array([0.5, -1.0, 2.0]), np.array([0.2, 0.5, 0.3]), np.array([-1, 0.2, 1.5])
COV = np.array([[2.0, 0.6, -0.4], [0.6, 1.0, 0.3], [-0.4, 0.3, 1.5]])
FACTOR, ALPHA = np.linalg.cholesky(COV), np.array([0.7, 2.0, 3.5])
SKEW = np.sqrt(0.3 / 0.7)

NUMBERS = [
    Case("normal", (0.5, 2.0), stats.norm(0.5, 2), (-90, 90)),
    Case("std_normal", (), stats.norm(), (-45, 45)),
    Case("student_t", (3.5, 0.5, 2.0), stats.t(3.5, 0.5, 2), (-1e6, 0.5, 1e6)),
    Case("cauchy", (0.5, 2.0), stats.cauchy(0.5, 2), (-1e9, 0.5, 1e9)),
    Case("double_exponential", (0.5, 2.0), stats.laplace(0.5, 2), (-900, 900)),
    Case("logistic", (0.5, 2.0), stats.logistic(0.5, 2), (-2000, 2000)),
    Case("gumbel", (0.5, 2.0), stats.gumbel_r(0.5, 2), (-14, 2000)),
    Case("skew_normal", (0.5, 2.0, 3.0), stats.skewnorm(3, 0.5, 2), (-30, 90)),
    Case(
        "skew_double_exponential",
        (0.5, 2.0, 0.3),
        stats.laplace_asymmetric(SKEW, 0.5, SKEW / 0.3),
        (-2000, 4000),
    ),
    Case("exp_mod_normal", (0.5, 2.0, 0.8), stats.exponnorm(1 / 1.6, 0.5, 2), (-60, 2000)),
    Case("von_mises", (2.0, 1.5), _VonMises(a=-np.pi, b=np.pi)(2.0, 1.5), (-3.1, 3.1)),
    Case("lognormal", (0.5, 0.7), stats.lognorm(0.7, scale=np.exp(0.5)), (1e-13, 1e13)),
    Case("std_lognormal", (), stats.lognorm(1), (1e-18, 1e18)),
    Case("exponential", (1.5,), stats.expon(scale=1 / 1.5), (1e-20, 900)),
    Case("gamma", (2.5, 1.5), stats.gamma(2.5, scale=1 / 1.5), (1e-20, 900)),
    Case("chi_square", (3.5,), stats.chi2(3.5), (1e-20, 2000)),
    Case("inv_gamma", (2.5, 1.5), stats.invgamma(2.5, scale=1.5), (1e-3, 1e12)),
    Case("inv_chi_square", (3.5,), stats.invgamma(1.75, scale=0.5), (5e-4, 1e12)),
    Case("scaled_inv_chi_square", (3.5, 2.0), stats.invgamma(1.75, scale=7), (5e-3, 1e12)),
    Case("weibull", (1.7, 2.0), stats.weibull_min(1.7, scale=2), (1e-20, 150)),
    Case("rayleigh", (2.0,), stats.rayleigh(scale=2), (1e-20, 90)),
    Case("frechet", (1.7, 2.0), _Frechet(a=0)(1.7, scale=2), (0.03, 1e12)),
    Case("loglogistic", (2.0, 1.7), stats.fisk(1.7, scale=2), (1e-20, 1e12)),
    Case("pareto", (1.5, 2.5), stats.pareto(2.5, scale=1.5), (1.52, 1e12)),
    Case("pareto_type_2", (-0.5, 2.0, 2.5), stats.lomax(2.5, -0.5, 2), (-0.48, 1e12)),
    Case("beta", (2.5, 4.0), stats.beta(2.5, 4), (1e-30, 0.9999)),
    Case("beta_proportion", (0.3, 7.0), stats.beta(2.1, 4.9), (1e-30, 0.9999)),
    Case("uniform", (-0.5, 2.0), stats.uniform(-0.5, 2.5)),
    Case("bernoulli", (0.4,), stats.bernoulli(0.4)),
    Case("bernoulli_logit", (-0.4,), stats.bernoulli(special.expit(-0.4))),
    Case("binomial", (900, 0.4), stats.binom(900, 0.4), (0, 3, 898, 900)),
    Case("binomial_logit", (900, 0.4), stats.binom(900, special.expit(0.4)), (0, 3, 898, 900)),
    Case("beta_binomial", (60, 9.5, 14.0), stats.betabinom(60, 9.5, 14), (0, 59, 60)),
    Case("poisson", (6.5,), stats.poisson(6.5), (0, 400)),
    Case("poisson_log", (6.8,), stats.poisson(np.exp(6.8)), (0, 4, 2500)),
    Case("neg_binomial", (2.5, 0.5), stats.nbinom(2.5, 1 / 3), (0, 2500)),
    Case("neg_binomial_2", (5.0, 2.5), stats.nbinom(2.5, 1 / 3), (0, 2500)),
    Case("neg_binomial_2_log", (np.log(5), 2.5), stats.nbinom(2.5, 1 / 3), (0, 2500)),
    Case("discrete_range", (-2, 6), stats.randint(-2, 7)),
    Case("categorical", (SHARES,), table(SHARES)),
    Case("categorical_logit", (MEAN,), table(special.softmax(MEAN)), (1,)),
    Case("ordered_logistic", (0.3, CUTS), ordinal(special.expit, 0.3, CUTS)),
    Case("ordered_probit", (0.3, CUTS), ordinal(special.ndtr, 0.3, CUTS)),
]
ARRAYS = [
    Case("multinomial", (SHARES, 9), stats.multinomial(9, SHARES), ([9, 0, 0],)),
    Case("multinomial_logit", (MEAN, 9), stats.multinomial(9, special.softmax(MEAN))),
    Case("dirichlet_multinomial", (ALPHA, 9), dirichlet_multinomial(ALPHA, 9), ([9, 0, 0],)),
    Case("dirichlet", (ALPHA,), stats.dirichlet(ALPHA)),
    Case("sum_to_zero_normal", (4, 1.5), sum_to_zero(4, 1.5)),
    Case("multi_normal", (MEAN, COV), stats.multivariate_normal(MEAN, COV), ([90, -90, 0],)),
    Case("multi_normal_cholesky", (MEAN, FACTOR), stats.multivariate_normal(MEAN, COV)),
    Case("multi_normal_prec", (MEAN, np.linalg.inv(COV)), stats.multivariate_normal(MEAN, COV)),
    Case("multi_student_t", (4.5, MEAN, COV), stats.multivariate_t(MEAN, COV, 4.5)),
    Case("multi_student_t_cholesky", (4.5, MEAN, FACTOR), stats.multivariate_t(MEAN, COV, 4.5)),
    Case("lkj_corr", (4, 1.7), lkj(4, 1.7)),
    Case("lkj_corr_cholesky", (4, 1.7), of_factor(lkj(4, 1.7), unit_diagonal=True)),
    Case("wishart", (4.5, COV), stats.wishart(4.5, COV)),
    Case("wishart_cholesky", (4.5, FACTOR), of_factor(stats.wishart(4.5, COV))),
    Case("inv_wishart", (4.5, COV), stats.invwishart(4.5, COV)),
    Case("inv_wishart_cholesky", (4.5, FACTOR), of_factor(stats.invwishart(4.5, COV))),
]
CASES = NUMBERS + ARRAYS


def names(case):
    return case.name


def differences(function, at, step=1e-4):
    """The Jacobian by central differences of fourth order, with the argument's axes last."""
    at, slopes = np.asarray(at, float), []
    for place in product(*map(range, at.shape)):
        move = np.zeros(at.shape)
        move[place] = step
        near, wide = (function(at + k * move) - function(at - k * move) for k in (1, 2))
        slopes.append((8 * near - wide) / (12 * step))
    return np.stack(slopes, -1).reshape(np.shape(slopes[0]) + at.shape)


def assert_follows(values, cdf):
    """Dvoretzky, Kiefer and Wolfowitz's bound at level 1e-5, which holds for counts too."""
    values = np.sort(values)
    points = np.unique(values[:: len(values) // 200])
    observed = np.searchsorted(values, points, "right") / len(values)
    assert np.abs(observed - cdf(points)).max() < np.sqrt(np.log(2e5) / (2 * len(values)))


def assert_gradients(outputs, values):
    """Each finite output by each component of each variable."""
    seed = variable("seed", outputs.shape)
    (found,) = evaluate([outputs], values)
    slopes = gradient(np.where(seed != 0, outputs, 0.0), list(values))
    rows = np.flatnonzero(np.isfinite(found))
    exact = [evaluate(slopes, {**values, seed: np.arange(found.size) == row}) for row in rows]
    for number, (leaf, at) in enumerate(values.items()):
        expected = differences(
            lambda moved, leaf=leaf: evaluate([outputs], {**values, leaf: moved})[0][rows], at
        )
        for row, slope, wanted in zip(rows, exact, expected):
            noise = 1e-9 * (1 + abs(found[row]))
            assert_allclose(slope[number], wanted, rtol=1e-5, atol=noise, err_msg=f"{leaf.attrs}")
