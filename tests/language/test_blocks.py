"""Tracing a block: what statements mean, and the errors that come at once."""

import math
import threading

import numpy as np
import pytest
from scipy import stats

import slicpy as sl


def test_a_block_runs_under_exec_and_leaves_the_callers_names_alone():
    scope = {"sl": sl, "mu": "mine"}
    exec("with sl.Model() as m:\n    m.mu = ~sl.normal(1, 2)\n    local = m.mu + 1", scope)
    assert scope["mu"] == "mine"
    assert list(sl.activity(scope["m"])) == ["mu"]


def test_any_name_is_the_users():
    with sl.Model() as m:
        for name in ("sample", "shape", "values", "program", "β"):
            setattr(m, name, ~sl.std_normal())
    assert list(sl.activity(m)) == ["sample", "shape", "values", "program", "β"]


def test_a_computed_value_is_observed_by_a_tilde():
    with sl.Model() as m:
        m.mu = ~sl.flat()
        m.log_y = np.log(m.y)
        m.log_y = ~sl.normal(m.mu, 2)
    expected = stats.norm.logpdf(np.log([2, 4]), 1, 2).sum()
    assert sl.logp(m(y=[2, 4]), mu=1) == pytest.approx(expected)


def test_slices_are_observed_and_their_likelihoods_joined():
    with sl.Model() as m:
        m.rho = ~sl.uniform(-1, 1)
        m.y[0] = ~sl.normal(0, 3)
        m.y[1:] = ~sl.normal(m.rho * m.y[:-1], 1)
    y = np.array([1.0, 0.5, -1.0])
    fit = sl.sample(m(y=y), seed=1, progress=False)
    expected = stats.norm.logpdf(y, [0, *(fit["rho"][1, 7] * y[:-1])], [3, 1, 1])
    np.testing.assert_allclose(fit["y_likelihood"][1, 7], expected)


def test_a_factor_adds_its_sum_and_keeps_what_it_touches_a_parameter():
    with sl.Model() as m:
        m.x = ~sl.std_normal(n=2)
        m.tilt = ~sl.factor(3 * m.x)
    assert sl.activity(m)["x"] == "parameter"
    assert sl.logp(m, x=[1, 2]) == pytest.approx(stats.norm.logpdf([1, 2]).sum() + 9)


def test_weights_repeat_rows():
    with sl.Model() as m:
        m.mu = ~sl.flat()
        m.y = ~sl.normal(m.mu, 1, weights=m.w)
    expected = stats.norm.logpdf([1, 1, 1, 5], 2).sum()
    assert sl.logp(m(y=[1, 5, 9], w=[3, 1, 0]), mu=2) == pytest.approx(expected)


def twice(m):
    m.a = ~sl.std_normal()
    m.a = ~sl.std_normal()


def no_tilde(m):
    m.a = sl.std_normal()


def distribution_as_value(m):
    m.a = 1 + sl.std_normal()


def tilde_in_a_local(m):
    _ = ~sl.std_normal()


def tilde_in_arithmetic(m):
    m.a = 2 * ~sl.std_normal()


def read_too_early(m):
    m.b = m.a + 1
    m.a = 2.0


def name_in_a_step(m):
    def step(carry, x):
        m.inner = carry + x
        return carry, None

    sl.scan(step, 0.0, m.x)


def name_of_another_model(m):
    with sl.Model() as other:
        other.z = ~sl.std_normal()
    m.a = other.z + 1


def change_in_place(m):
    m.x[0] = 1.0


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (twice, "defined twice"),
        (no_tilde, "needs its ~"),
        (distribution_as_value, "not a value"),
        (tilde_in_a_local, "not assigned"),
        (tilde_in_arithmetic, "not assigned"),
        (read_too_early, "before this definition"),
        (name_in_a_step, "cannot define names"),
        (name_of_another_model, "another model"),
        (change_in_place, "np.where"),
        (lambda m: 1 if m.x > 0 else 2, "np.where"),
        (lambda m: len(m.x), r"\.shape\[0\]"),
        (lambda m: math.exp(m.x), "sl.opaque"),
        (lambda m: list(m.x), "iterated"),
        (lambda m: np.array([m.x, m.y]), "sl.array"),
        (lambda m: np.arange(3.0)[m.x], "sl.array"),
        (lambda m: np.fft.fft(m.x), "'fft'.*sl.opaque"),
        (lambda m: sl.normal(0), "sigma"),
        (lambda m: sl.normal(0, 1, lowr=0), "Did you mean 'lower'"),
    ],
)
def test_mistakes_are_errors_with_the_users_line(write, message):
    with pytest.raises(sl.ModelError, match=message) as caught, sl.Model() as m:
        write(m)
    assert "test_blocks.py, line" in str(caught.value)


def test_a_finished_model_is_immutable():
    with sl.Model() as m:
        m.alpha = ~sl.std_normal()
    with pytest.raises(sl.ModelError, match="sl.revise"):
        m.b = 1
    with pytest.raises(AttributeError, match="Did you mean 'alpha'"):
        _ = m.alpa


def test_a_long_chain_of_statements_needs_no_recursion():
    with sl.Model() as m:
        m.x = ~sl.std_normal()
        value = m.x
        for _ in range(5000):
            value = value + 0.001
        m.y = ~sl.normal(value, 1)
    assert sl.logp(m(y=5.0), x=0) == pytest.approx(2 * stats.norm.logpdf(0))


def test_two_threads_trace_and_sample_at_once():
    meeting, means = threading.Barrier(2), {}

    def work(centre):
        with sl.Model() as m:
            prior = ~sl.normal(centre, 1)
            meeting.wait()
            m.mu = prior
            m.y = ~sl.normal(m.mu, 1)
        means[centre] = sl.sample(m(y=0.0), seed=1, progress=False)["mu"].mean()

    threads = [threading.Thread(target=work, args=[centre]) for centre in (-10, 10)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert means == pytest.approx({-10: -5, 10: 5}, abs=0.1)
