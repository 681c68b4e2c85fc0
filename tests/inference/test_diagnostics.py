"""A summary's diagnostics are ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from slicpy.inference import summaries


@pytest.mark.parametrize("shape", [(4, 1000), (2, 51), (3, 4), (2, 7), (2, 12), (1, 200)])
def test_against_arviz(shape):
    noise = np.random.default_rng(0).normal(size=shape)
    series = [lfilter([1], [1, -correlation], noise) for correlation in (0, 0.5, 0.99, -0.8)]
    apart = noise + np.arange(shape[0])[:, None]
    draws = np.stack([*series, apart, np.exp(3 * noise), noise.round(), noise > 0.2], axis=2)
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        found = summaries._diagnostics(draws, summaries._estimates(draws), True)
        expected = [
            array_stats.mcse(draws, **axes),
            array_stats.ess(draws, **axes),
            array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
            array_stats.rhat(draws, **axes) if shape[0] > 1 else np.full(8, np.nan),
        ]
    assert_allclose(found.T, expected, rtol=1e-9)
