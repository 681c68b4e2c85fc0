"""Each constraint's map, its inverse and its Jacobian."""

import numpy as np
import pytest
from distributions.cases import differences
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

from slicpy.arrays import data, evaluate, gradient, topological, variable
from slicpy.arrays.axes import Axis, tag_of
from slicpy.distributions import DOMAINS, FAMILIES
from slicpy.distributions.supports import Interval
from slicpy.distributions.vector_supports import Increasing
from slicpy.errors import ModelError

LOWS, HIGHS = np.array([-np.inf, 1, -np.inf, -2]), np.array([np.inf, np.inf, 3, 0.5])


def triangle(offset):
    return lambda x: x[:, *np.tril_indices(x.shape[-1], offset)]


def in_plane(x):
    return x @ linalg.null_space(np.ones((1, x.shape[-1])))


# The support, and the coordinates that its densities are taken in.
SUPPORTS = {
    "real": (Interval(), np.ravel),
    "lower": (Interval(1), np.ravel),
    "upper": (Interval(None, 1), np.ravel),
    "both": (Interval(-1, 3), np.ravel),
    "by element": (Interval(LOWS, HIGHS), np.ravel),
    "ordered": (Increasing(Interval()), np.ravel),
    "ordered above": (Increasing(Interval(1)), np.ravel),
    "ordered below": (Increasing(Interval(None, 1)), np.ravel),
    "ordered between": (Increasing(Interval(-1, 3)), np.ravel),
    "ordered by row": (Increasing(Interval(LOWS[:, None], HIGHS[:, None])), np.ravel),
    "simplex": (DOMAINS["simplex"], lambda x: x[:, :-1]),
    "sum to zero": (DOMAINS["sum to zero"], in_plane),
    "covariance": (DOMAINS["covariance"], triangle(0)),
    "covariance factor": (DOMAINS["covariance factor"], triangle(0)),
    "correlation": (DOMAINS["correlation"], triangle(-1)),
    "correlation factor": (DOMAINS["correlation factor"], triangle(-1)),
}


def mapped(support, length):
    shape = (4, *[length] * support.rank)
    free = variable("free", support.free_shape(shape))
    return free, *support.constrain(free, shape)


@pytest.mark.parametrize("length", [1, 2, 4])
@pytest.mark.parametrize("name", SUPPORTS)
def test_jacobian_and_inverse(name, length):
    support, coordinates = SUPPORTS[name]
    free, x, log_jacobian = mapped(support, length)
    at = np.random.default_rng(length).normal(size=free.shape)
    found, volume = evaluate([x, log_jacobian.sum()], {free: at})
    assert support.contains(data(found)).value.all()
    assert_allclose(support.unconstrain(data(found)).value, at, atol=1e-9)
    if not at.size:
        assert volume == 0
        return
    jacobian = differences(lambda moved: coordinates(evaluate([x], {free: moved})[0]), at)
    assert_allclose(volume, np.linalg.slogdet(jacobian.reshape(at.size, -1))[1], atol=1e-7)
    scalar = (x**2).sum() + log_jacobian.sum()
    expected = differences(lambda moved: evaluate([scalar], {free: moved})[0], at)
    assert_allclose(evaluate(gradient(scalar, [free]), {free: at})[0], expected, 1e-6, 1e-6)


@pytest.mark.parametrize("name", [name for name in SUPPORTS if SUPPORTS[name][0].rank])
def test_graphs_keep_tags_and_do_not_grow(name):
    support, tag = SUPPORTS[name][0], object()
    small, large = (mapped(support, Axis(length, tag))[1:] for length in (5, 50))
    assert len(topological(small)) == len(topological(large))
    assert tag_of(large[0].shape[-1]) is tag


@settings(max_examples=40)
@given(st.sampled_from(sorted(SUPPORTS)), st.integers(2, 5), st.integers(0, 99))
def test_any_free_values_come_back(name, length, seed):
    support = SUPPORTS[name][0]
    free, x, _ = mapped(support, length)
    at = np.random.default_rng(seed).uniform(-2, 2, free.shape)
    assert_allclose(evaluate([support.unconstrain(x)], {free: at})[0], at, atol=1e-5)


@pytest.mark.parametrize(
    ("domain", "bad", "words"),
    [
        ("real", [1, np.inf], "finite"),
        ("positive", [1.0, 0.0], "positive"),
        ("probability", 1.1, "at most 1"),
        ("count", [2.6], "a whole number"),
        ("count", [-3], "at least 0"),
        ("ordered", [1.0, 1.0], "increasing"),
        ("simplex", [0.5, 0.6], "1"),
        ("simplex", [-0.5, 1.5], "at least 0"),
        ("sum to zero", [1.0, 1.0], "0"),
        ("covariance", [[1, 0.5], [0.4, 1]], "symmetric"),
        ("covariance", [[1, 2], [2, 1]], "positive definite"),
        ("correlation", [[2, 0], [0, 1]], "1"),
        ("covariance factor", [[1, 0.5], [0.5, 1]], "lower triangular"),
        ("correlation factor", [[1, 0], [0.5, 1]], "1"),
    ],
)
def test_values_outside_fail_one_requirement(domain, bad, words):
    (failed,) = [r for r in DOMAINS[domain].requirements(data(bad)) if not r.holds.value.all()]
    assert words in failed.wanted


def test_ordered_bounds_cannot_vary_by_element():
    law = FAMILIES["normal"].law(0, 1, lower=np.array([0.0, 1.0]), ordered=True)
    with pytest.raises(ModelError, match="same for all its elements"):
        law.support.constrain(variable("free", (2,)), (2,))
