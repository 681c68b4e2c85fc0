"""The compiled samplers that serve large arrays."""

import numpy as np
import pytest
from distributions.cases import assert_follows, draw, law
from scipy import special, stats

from slicpy.arrays import data
from slicpy.distributions import sampling
from slicpy.errors import ModelError

SIZE = 400_003


@pytest.mark.parametrize(
    ("name", "args", "exact"),
    [
        ("uniform", (), stats.uniform()),
        ("normal", (), stats.norm()),
        ("logistic", (), stats.logistic()),
        *[("standard_gamma", (a,), stats.gamma(a)) for a in (0.05, 0.9, 1, 2.5, 1e9)],
        *[("beta", shapes, stats.beta(*shapes)) for shapes in [(0.05, 2), (0.3, 4)]],
        ("bernoulli_logit", (-1.0,), stats.bernoulli(special.expit(-1))),
        *[("poisson", (rate,), stats.poisson(rate)) for rate in (0, 1e-3, 3, 100, 101)],
        ("poisson_log", (2.0,), stats.poisson(np.exp(2))),
        *[
            ("binomial", args, stats.binom(*args))
            for args in [(0, 0.3), (1, 0.3), (7, 1), (7, 0), (200, 0.5), (900, 0.8), (10**9, 1e-8)]
        ],
        ("binomial_logit", (20, 1.0), stats.binom(20, special.expit(1))),
    ],
)
def test_draws_follow_their_distribution(name, args, exact):
    arrays = [np.array(arg, float) for arg in args]
    values = getattr(sampling, name)(np.random.default_rng(1), (SIZE,), *arrays)
    assert_follows(values, exact.cdf)
    for count, chance in [
        ((values > exact.isf(2e-4)).sum(), exact.sf(exact.isf(2e-4))),
        ((values <= exact.ppf(2e-4)).sum(), exact.cdf(exact.ppf(2e-4))),
    ]:
        assert stats.binomtest(count, SIZE, chance).pvalue > 1e-4


def test_elements_calls_and_seeds_are_independent():
    rng = np.random.default_rng(1)
    first, second = (sampling.standard_gamma(rng, (SIZE,), 1.5) for _ in range(2))
    others = [second, *(np.roll(first, lag) for lag in (1, 2, 8))]
    assert np.abs(np.corrcoef([first, *others])[0, 1:]).max() < 4 / SIZE**0.5
    assert (sampling.standard_gamma(np.random.default_rng(1), (SIZE,), 1.5) == first).all()


def test_rows_keep_their_own_arguments():
    rates = np.array([0.5, 5e9, 40])
    for values, rate in zip(draw(law("poisson", data(rates)), 30_001).T, rates):
        assert_follows(values, stats.poisson(rate).cdf)
    with pytest.raises(ModelError, match="overflows: it is inf in row 1"):
        draw(law("poisson_log", data([1, 50])), 30_001)
