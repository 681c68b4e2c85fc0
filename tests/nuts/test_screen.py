"""The convergence screen against ArviZ's rank-normalised diagnostics."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from slicpy.nuts import screen

AXES = {"chain_axis": 0, "draw_axis": 1}


def autoregression(correlation, shape=(4, 1001, 11)):
    noise = np.random.default_rng(0).normal(size=shape) * np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=1)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
@pytest.mark.parametrize(
    "warp", [np.positive, lambda x: np.exp(2 * x), lambda x: x**3 + x, lambda x: 1e8 + x]
)
def test_agrees_with_arviz(correlation, warp):
    draws = warp(autoregression(correlation))
    rhat, ess = screen(draws)
    # The sigmoid only approximates ranks, so the error grows with the excess over 1.
    excess = array_stats.rhat(draws, **AXES) - 1
    np.testing.assert_allclose(rhat - 1, excess, rtol=0.25, atol=0.005)
    ratios = ess / array_stats.ess(draws, method="bulk", **AXES)
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
    assert ratios.max() < 1.5
    # Where chains disagree, both estimates hang on where a noisy sum is cut off.
    assert ratios[excess < 0.02].min() > 0.65


def test_flags_chains_that_differ_in_location_scale_or_trend():
    draws = autoregression(0, (4, 500, 4))
    draws[0, :, 0] += 1
    draws[0, :, 1] *= 3
    draws[:, :, 2] += np.linspace(0, 2, 500)
    rhat, _ = screen(draws)
    assert list(rhat > 1.05) == [True, True, True, False]


def test_a_slow_chain_has_few_effective_draws():
    assert screen(autoregression(0.995))[1].max() < 60


def test_columns_without_an_answer_are_nan_and_spare_their_neighbours():
    draws = autoregression(0, (2, 100, 4))
    clean = np.array(screen(draws))
    draws[:, :, 0], draws[0, 3, 1], draws[1, 5, 2] = 7, np.nan, np.inf
    results = np.array(screen(draws))
    assert np.isnan(results[:, :3]).all()
    np.testing.assert_array_equal(results[:, 3], clean[:, 3])
    assert np.isnan(screen(draws[:, :3])).all()


@pytest.mark.parametrize("chance", [0.02, 0.5])
def test_independent_coin_flips_pass(chance):
    rhat, ess = screen(np.random.default_rng(0).random((4, 1000, 20)) < chance)
    assert rhat.max() < 1.01
    assert ess.min() > 3000
