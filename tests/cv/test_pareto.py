import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from slicpy.inference.pareto import smoothed


@pytest.mark.parametrize("count", [100, 1000, 4000])
def test_smoothing_agrees_with_arviz(count):
    rng = np.random.default_rng(0)
    log_ratios = rng.standard_t(5, (5, count)) * np.array([0.01, 0.3, 1, 3, 10])[:, None] - 500
    for found, expected in zip(smoothed(log_ratios), array_stats.psislw(-log_ratios)):
        assert_allclose(found, expected, atol=1e-7)


def test_a_tail_of_ties_is_not_trusted():
    weights, k = smoothed(np.repeat([[0.0, 1.0]], 100, axis=1))
    assert k == [np.inf] and np.exp(weights).sum() == pytest.approx(1)
