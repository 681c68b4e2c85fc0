"""What each common likelihood costs: a row of its gradient, and a predicted value.

python benchmarks/distributions.py [rows]
"""

import sys
import time
import timeit

import numpy as np
from scipy.special import expit, ndtr

import slicpy as sl

LIKELIHOODS = {
    "normal": lambda eta, s: sl.normal(eta, s),
    "student_t": lambda eta, s: sl.student_t(4 * s, eta, s),
    "truncated normal": lambda eta, s: sl.normal(eta, s, lower=0),
    "censored normal": lambda eta, s: sl.censored(sl.normal(eta, s), lower=0),
    "lognormal": lambda eta, s: sl.lognormal(eta, s),
    "gamma": lambda eta, s: sl.gamma(2 * s, 2 * s / np.exp(eta)),
    "censored weibull": lambda eta, s: sl.censored(sl.weibull(s, np.exp(eta)), upper=3),
    "censored gamma": lambda eta, s: sl.censored(sl.gamma(2 * s, np.exp(-eta)), upper=6),
    "beta": lambda eta, s: sl.beta_proportion(expit(eta), 10 * s),
    "bernoulli": lambda eta, s: sl.bernoulli(expit(eta)),
    "probit": lambda eta, s: sl.bernoulli(ndtr(eta)),
    "binomial": lambda eta, s: sl.binomial(20, expit(eta)),
    "beta-binomial": lambda eta, s: sl.beta_binomial(20, s * np.exp(eta), s),
    "poisson": lambda eta, s: sl.poisson(3 * np.exp(eta)),
    "negative binomial": lambda eta, s: sl.neg_binomial_2(3 * np.exp(eta), 2 * s),
    "zero-inflated poisson": lambda eta, s: sl.mixture(
        [s / 4, 1 - s / 4], [0, sl.poisson(np.exp(eta))]
    ),
    "hurdle poisson": lambda eta, s: sl.mixture(
        [s / 4, 1 - s / 4], [0, sl.poisson(np.exp(eta), lower=1)]
    ),
    "mixture of 2": lambda eta, s: sl.mixture([0.3, 0.7], [sl.normal(eta, s), sl.normal(3, s)]),
    "mixture of 8": lambda eta, s: sl.mixture(
        np.full(8, 1 / 8), sl.normal(eta[:, None] + np.arange(8), s)
    ),
    "ordered logistic": lambda eta, s: sl.ordered_logistic(eta, s * np.arange(-1, 3)),
    "ordered probit": lambda eta, s: sl.ordered_probit(eta, s * np.arange(-1, 3)),
    "categorical of 4": lambda eta, s: sl.categorical(sl.softmax(eta[:, None] * np.arange(4))),
    "multi_normal of 3": lambda eta, s: sl.multi_normal(
        eta[:, None] * np.ones(3), s * (np.eye(3) + 0.5)
    ),
}
DRAWS = 200


def best(function, number):
    return min(timeit.repeat(function, number=number, repeat=5, timer=time.process_time)) / number


def nanoseconds(likelihood, rows):
    with sl.Model() as m:
        m.b = ~sl.std_normal(n=2)
        m.s = ~sl.std_lognormal()
        m.y = ~likelihood(m.b[0] + m.b[1] * m.x, m.s)
    model, truth = m(x=np.random.default_rng(0).normal(size=rows)), {"b": [0.3, 0.5], "s": 1.0}

    def predict():
        return sl.sample(model(**truth), draws=DRAWS, chains=1, seed=1)["y"]

    density = sl.log_density(model(y=predict()[0, 0]))
    at = np.array([0.3, 0.5, 0.0])[: density.dim]
    return 1e9 * best(lambda: density(at), 20) / rows, 1e9 * best(predict, 1) / (rows * DRAWS)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    print(f"{'ns, CPU time':24}{'gradient':>10}{'draw':>8}")
    for name, likelihood in LIKELIHOODS.items():
        print("{:24}{:10.1f}{:8.1f}".format(name, *nanoseconds(likelihood, rows)), flush=True)
