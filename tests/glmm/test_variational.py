"""The uncorrected algorithm, against its formulas written out for Poisson counts."""

import copy
import itertools

import numpy as np
import pytest
from glmm.examples import assert_agree, conjugate, nuts, simulate, svi
from scipy import stats

import slicpy as sl
from slicpy.glmm.conjugate import Conjugate
from slicpy.glmm.design import Membership
from slicpy.glmm.expectations import Batch, Expectations
from slicpy.glmm.recognition import recognise
from slicpy.glmm.variational import Approximation, LocalFactors
from slicpy.language.model import program_of

G = np.array([0, 0, 1, 1, 1, 2, 3, 3])
X = np.column_stack([np.ones(8), [-1.0, 0.5, 0.2, 1.0, -0.4, 0.7, -0.8, 0.3]])
Y = np.array([1, 2, 0, 3, 1, 2, 0, 1])
PRIOR = Conjugate(np.zeros(2), np.eye(2) / 100, np.array([2.0]), np.eye(1), [[0]])
OLD = Conjugate(
    np.array([0.1, 0.3]), np.array([[9.0, 1], [1, 6]]), np.array([6.0]), np.array([[3.0]]), [[0]]
)


def tiny_state():
    design = recognise(program_of(conjugate("poisson_log")(g=G, x=X[:, 1], y=Y))).design
    factors = LocalFactors.at_zero(4, 1, 2)
    factors.means[:, 0], factors.covariances[:] = [0.2, -0.1, 0.3, -0.4], 0.2
    return Approximation(design, Expectations(design.likelihood), PRIOR, 4, OLD, factors)


def batch_of(state, clusters):
    membership, clusters = Membership(G, 4), np.array(clusters)
    return Batch(state.design, clusters, membership.sizes[clusters], membership.rows_of(clusters))


def test_one_stochastic_step_equals_a_hand_calculation():
    m, q, a, rho = OLD.mean, np.linalg.inv(OLD.precision), 6 / 3, 0.4
    p_hat, g_hat, s_hat = np.eye(2) / 100, -m / 100, 1.0
    for i, effect in [(1, -0.1), (3, -0.4)]:
        x, y = X[i == G], Y[i == G]
        f = np.exp(x @ m + effect + (np.diag(x @ q @ x.T) + 0.2) / 2)
        q_i = 1 / (a + f.sum())
        b_i = q_i * f @ x
        m_i = effect + b_i @ m + q_i * (-a * effect + (y - f).sum())
        v = x - b_i
        f = np.exp(v @ m + m_i + (np.diag(v @ q @ v.T) + q_i) / 2)
        p_hat += 4 / 2 * (a * np.outer(b_i, b_i) + v.T @ np.diag(f) @ v)
        g_hat += 4 / 2 * (b_i * a * (m_i - b_i @ m) + v.T @ (y - f))
        s_hat += 4 / 2 * ((m_i - b_i @ m) ** 2 + q_i + b_i @ q @ b_i)
    p_new = (1 - rho) * OLD.precision + rho * p_hat
    h_new = (1 - rho) * OLD.precision @ m + rho * (p_hat @ m + g_hat)

    state = tiny_state()
    state.most_local_steps = 1
    batch = batch_of(state, [1, 3])
    state.step(state.target(state.visit(batch)), rho, batch.x)
    np.testing.assert_allclose(state.globals.precision, p_new, rtol=1e-10)
    np.testing.assert_allclose(state.globals.mean, np.linalg.solve(p_new, h_new), rtol=1e-10)
    np.testing.assert_allclose(state.globals.scale, (1 - rho) * 3 + rho * s_hat, rtol=1e-10)
    assert state.globals.degrees == 6


@pytest.mark.parametrize("size", [1, 2, 3])
def test_minibatch_targets_average_to_the_full_batch_target(size):
    start = tiny_state()
    start.local_tolerance, start.most_local_steps = 0, 5

    def target(clusters):
        state = copy.copy(start)
        state.locals = copy.deepcopy(start.locals)
        return state.target(state.visit(batch_of(state, clusters)))

    targets = [target(subset) for subset in itertools.combinations(range(4), size)]
    for parts, whole in zip(zip(*targets), target(range(4))):
        np.testing.assert_allclose(np.mean(parts, axis=0), whole, rtol=1e-10)


def test_the_elbo_is_the_expected_log_joint_plus_the_entropy():
    state, rng, count = tiny_state(), np.random.default_rng(0), 400_000
    elbo = state.elbo(state.visit(batch_of(state, range(4))))
    q_beta = stats.multivariate_normal(OLD.mean, OLD.covariance)
    q_d = stats.invgamma(3, scale=1.5)
    q_a = stats.norm(state.locals.means[:, 0], np.sqrt(state.locals.covariances[:, 0, 0]))
    beta, d, a = q_beta.rvs(count, rng), q_d.rvs(count, rng), q_a.rvs((count, 4), rng)
    u = a - beta @ state.locals.maps[:, 0].T
    joint = stats.poisson.logpmf(Y, np.exp(beta @ X.T + u[:, G])).sum(1)
    joint += stats.norm.logpdf(u, 0, np.sqrt(d)[:, None]).sum(1)
    joint += stats.norm.logpdf(beta, 0, 10).sum(1) + stats.invgamma.logpdf(d, 1, scale=0.5)
    ratios = joint - q_beta.logpdf(beta) - q_d.logpdf(d) - q_a.logpdf(a).sum(1)
    assert elbo == pytest.approx(ratios.mean(), abs=4 * ratios.std() / np.sqrt(count))


def test_minibatches_then_full_sweeps_reach_one_optimum():
    model = conjugate("poisson_log")(simulate("poisson_log", 120, 8, intercept=2))
    small, whole = (svi(model, correct=False, batch_size=size) for size in (10, 500))
    assert (small.info["minibatches"], whole.info["minibatches"]) == (12, 1)
    assert (np.diff(small.info["elbo"][12:]) > -1e-6).all()
    assert small.info["elbo"][-1] == pytest.approx(whole.info["elbo"][-1], abs=1e-3)
    assert_agree(small, nuts(model), ["b", "D", "u"], shift=0.2, ratio=0.2)


def test_other_conjugate_spellings_have_the_same_optimum():
    table = simulate("poisson_log", 60, 8, slope_sd=0.5)
    scale = np.array([[1.0, 0.2], [0.2, 0.5]])
    with sl.Model() as covariance:
        covariance.b = ~sl.normal([0, 1], 3)
        covariance.D = ~sl.inv_wishart(4, scale)
        covariance.u = ~sl.multi_normal(np.zeros(2), covariance.D, n=sl.levels(covariance.g))
        b, u = covariance.b, covariance.u[covariance.g]
        covariance.y = ~sl.poisson_log(b[0] + u[:, 0] + (b[1] + u[:, 1]) * covariance.x)
    with sl.Model() as m:
        m.b = ~sl.multi_normal([0, 1], 9 * np.eye(2))
        m.precision = ~sl.wishart(4, np.linalg.inv(scale))
        m.D = np.linalg.inv(m.precision)
        m.u = ~sl.multi_normal_prec(m.b, m.precision, n=sl.levels(m.g))
        m.y = ~sl.poisson(np.exp(m.u[m.g, 1] * m.x + m.u[m.g, 0]))
    first, second = (svi(model(table), correct=False) for model in (covariance, m))
    assert first.info["elbo"][-1] == pytest.approx(second.info["elbo"][-1], abs=1e-3)
    assert_agree(first, second, ["b", "D"], shift=0.05, ratio=0.05)


@pytest.mark.parametrize(
    ("name", "swap"),
    [
        ("D", lambda: sl.exponential(1)),
        ("D", lambda: sl.gamma(2, 1)),
        ("b", lambda: sl.student_t(3, 0, 1, n=2)),
        ("b", lambda: sl.normal(0, 1, n=2, lower=0)),
    ],
)
def test_priors_that_are_not_conjugate_are_refused(name, swap):
    model = conjugate("poisson_log")(simulate("poisson_log", 30, 4))(**{name: ~swap()})
    with pytest.raises(sl.ModelError, match="not conjugate") as caught:
        svi(model, correct=False)
    assert caught.value.name == name
