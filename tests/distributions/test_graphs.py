"""What densities cost, and that they stay exact on the scale of a link."""

import numpy as np
import pytest
from distributions.cases import CUTS, draw, law, logpdf
from numpy.testing import assert_allclose
from scipy import special, stats

from slicpy.arrays import data, evaluate, gradient, substitute, topological, total, variable
from slicpy.arrays.composites import softmax
from slicpy.distributions import DOMAINS
from slicpy.errors import ModelError

ROWS = 7
COUNTS = data(np.arange(ROWS) % 2)


def work_by_row(density):
    """The functions, beyond arithmetic, that a kernel computes for every row."""
    nodes = topological([total([density])], lambda node: node.known)
    names = [node.op.name for node in nodes if not node.known and node.size >= ROWS]
    cheap = {"variable", "add", "subtract", "multiply", "masked_multiply", "negative", "square"}
    return sorted(name for name in names if name not in cheap)


def test_rows_cost_only_what_they_must():
    eta, scale = variable("eta", (ROWS,)), variable("scale")
    expected = {
        law("normal", eta, scale): [],
        law("lognormal", eta, scale): [],
        law("bernoulli", special.expit(eta)): ["softplus"],
        law("bernoulli", special.ndtr(eta)): ["log_ndtr"],
        law("gamma", scale, scale / np.exp(eta)): ["exp"],
        law("binomial", data(np.full(ROWS, 3)), special.expit(eta)): ["softplus"],
        law("poisson", data(np.ones(ROWS)) * np.exp(eta)): ["exp"],
        law("weibull", scale, np.exp(eta)): ["exp"],
        law("neg_binomial_2", np.exp(eta), scale): ["log_rising", "softplus"],
    }
    for one, names in expected.items():
        assert work_by_row(one.logpdf(COUNTS)) == names, one.name


def test_half_distributions_need_no_tail():
    scale = variable("scale")
    for half in (law("normal", 0, scale, lower=0), law("student_t", scale, 0, scale, lower=0)):
        assert half.log_normaliser().value == np.log(0.5)


def test_links_are_found_through_indexing():
    eta, rows = variable("eta", (4, 3)), data([3, 0, 0])
    assert law("bernoulli", special.expit(eta)[rows, 1:].ravel()).name == "bernoulli_logit"
    assert law("poisson", 2 * np.exp(eta)[rows] / data(3.0)).name == "poisson_log"
    assert law("categorical", softmax(eta)[rows]).name == "categorical_logit"
    assert law("multinomial", softmax(eta)[0]).name == "multinomial_logit"
    for other in (softmax(eta, 0), softmax(eta)[:, :2], softmax(eta).T, np.exp(eta)):
        assert law("categorical", other).name == "categorical"


@pytest.mark.parametrize(
    ("build", "x", "eta", "expected", "slope"),
    [
        (lambda eta: law("bernoulli", special.expit(eta)), 0, 800, -800, -1),
        (lambda eta: law("bernoulli", 1 / (1 + np.exp(-eta))), 1, 40, -np.exp(-40), np.exp(-40)),
        (lambda eta: law("bernoulli", special.ndtr(eta)), 0, 40, -804.6084420137539, -40.02496885),
        (lambda eta: law("bernoulli", 1 - np.exp(-np.exp(eta))), 0, 7, -np.exp(7), -np.exp(7)),
        (lambda eta: law("binomial", 2, special.expit(eta)), 1, 0, np.log(0.5), 0),
        (lambda eta: law("poisson", np.exp(eta)), 1, -800, -800, 1),
        (lambda eta: law("poisson", data(0.0) * np.exp(eta)), 0, 1, 0, 0),
        (lambda eta: law("neg_binomial_2", data(0.0) * np.exp(eta), 2), 0, 1, 0, 0),
        (lambda eta: law("neg_binomial_2", np.exp(eta), 1e15), 1, 0, -1, 0),
        (lambda eta: law("ordered_logistic", eta, CUTS), 0, 799, -800, -1),
        (lambda eta: law("ordered_probit", eta, CUTS), 3, -38.5, -804.6084420137539, 40.02496885),
        (lambda eta: law("ordered_probit", eta, [0, 9]), 1, -40, -804.6084420137539, 40.02496885),
        (lambda eta: law("categorical", [eta, 1 - eta, 0 * eta]), 0, 0.5, np.log(0.5), 2),
    ],
)
def test_extreme_predictors(build, x, eta, expected, slope):
    leaf = variable("eta")
    density = build(leaf).logpdf(data(x))
    found = evaluate([density, *gradient(density, [leaf])], {leaf: eta})
    assert_allclose(found, [expected, slope], rtol=1e-9, atol=0 if slope else 1e-13)


def test_a_negative_exposure_fails_a_requirement():
    (failed,) = law("poisson", data([1, -1]) * np.exp(variable("eta"))).requirements()
    assert failed.holds.value.tolist() == [True, False]


def test_conditions_that_hold_by_construction_leave_the_graph():
    free, scale = variable("free", (3,)), variable("scale", (3,))
    assert not law("normal", free, np.sqrt(1 + free**2)).requirements()
    assert not law("beta", special.expit(free) * np.exp(free), np.exp(free)).requirements()
    (condition,) = law("normal", 0, scale[data([0, 0, 2])]).requirements()
    positive, _ = DOMAINS["positive"].constrain(free, (3,))
    assert substitute([condition.holds], {scale: positive})[0].known
    assert not substitute([condition.holds], {scale: positive - 1})[0].known


def test_an_empty_ordinal_category_keeps_its_place():
    found = logpdf(law("ordered_logistic", 0, [-1, 0, 1]), [0, 1, 3]).sum()
    assert found == pytest.approx(-4.0916, abs=5e-5)


def test_a_bound_may_be_a_summary_of_the_value():
    x = data([1.0, 3.0])
    assert_allclose(law("uniform", 0, x.sum()).logpdf(x).value, np.log([0.25, 0.25]))


def test_probabilities_of_zero_and_one():
    assert_allclose(logpdf(law("binomial", 3, data([0.0, 1.0])), [0, 3]), 0, atol=1e-15)
    assert logpdf(law("multinomial", [0.0, 1.0]), [0, 2]) == 0
    assert logpdf(law("poisson", 0), [0, 1]).tolist() == [0, -np.inf]
    assert (draw(law("categorical", [0.0, 1.0, 0.0])) == 1).all()


def test_draws_that_overflow_name_the_row():
    assert draw(law("poisson_log", 22)).mean() == pytest.approx(3.585e9, rel=1e-3)
    for name, rest in [("poisson_log", ()), ("neg_binomial_2_log", (50,))]:
        with pytest.raises(ModelError, match="overflows: it is inf in row 1"):
            draw(law(name, data([22, 50]), *rest), 5)
    with pytest.raises(ModelError, match="overflows"):
        draw(law("lognormal", 800, 1))


def test_invalid_arguments_of_a_draw_name_the_row():
    leaf = variable("leaf", (2,))
    with pytest.raises(ModelError, match="sigma must be positive, but it is -1.0 in row 1"):
        draw(law("normal", 0, leaf), 2, values={leaf: np.array([[1.0, 1], [1, -1]])})
    with pytest.raises(ModelError, match="is nan in row 0"):
        draw(law("bernoulli_logit", leaf), 1, values={leaf: np.array([[np.nan, 1]])})


def test_tiny_shapes_draw_values_inside_the_support():
    for tiny in (law("gamma", 1e-3, 1e-3), law("beta", 1e-3, 1e-3), law("dirichlet", [1e-3] * 3)):
        assert tiny.support.contains(data(draw(tiny))).value.all()
    assert_allclose(draw(law("dirichlet", [1e-4, 3e-4])).mean(axis=0), [0.25, 0.75], atol=0.015)


def test_a_multinomial_takes_its_total_from_an_outcome():
    counts, free = np.array([[1, 2], [5, 5]]), law("multinomial", [0.3, 0.7])
    assert_allclose(logpdf(free, counts), stats.multinomial.logpmf(counts, [3, 10], [0.3, 0.7]))
    assert (draw(free.for_outcome(data(counts))).sum(axis=-1) == [3, 10]).all()
    with pytest.raises(ModelError, match="without its total"):
        draw(free)
