"""Running a chain: the schedule, seeds, stopping, hooks and bad input."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nuts.targets import PythonTarget, chain, eight_schools, independent, normal

from slicpy.nuts import NUTS, Adaptation, run_chain
from slicpy.nuts.metric import Metric
from slicpy.nuts.warmup import FIRST_WINDOW, LEAST_WINDOW, final_window, is_climbing, next_window


def windows(warmup):
    lengths, wanted, left = [], FIRST_WINDOW, warmup - final_window(warmup)
    while left:
        lengths.append(next_window(wanted, left))
        wanted, left = 2 * wanted, left - lengths[-1]
    return [*lengths, final_window(warmup)]


def test_schedule():
    assert windows(1000) == [30, 60, 120, 240, 300, 250]
    assert windows(100) == [30, 45, 25]
    assert windows(15) == [15]


@given(st.integers(LEAST_WINDOW, 100_000))
def test_windows_fill_the_warm_up_and_none_is_too_short(warmup):
    assert sum(windows(warmup)) == warmup
    assert min(windows(warmup)) >= LEAST_WINDOW


def test_climbing_is_told_from_wandering():
    wandering = -0.5 * np.random.default_rng(0).chisquare(10, 60)
    assert not is_climbing(wandering, 10)
    assert is_climbing(wandering + np.linspace(0, 100, 60), 10)


@given(st.integers(0, 1500), st.sampled_from(["auto", "dense", "low_rank"]), st.booleans())
def test_a_fixed_warm_up_runs_exactly_that_long(warmup, metric, refit):
    progress, target = np.zeros(2, np.int64), eight_schools()
    warm = Adaptation(Metric(np.ones(10)), 0.3) if refit else None
    settings, seed = NUTS(warmup=warmup, metric=metric), np.random.SeedSequence(warmup)
    stop = np.zeros(1, np.int64)
    result = run_chain(target, np.ones(10), settings, 7, seed, progress, stop, warm=warm)
    assert list(progress) == [warmup, 7]
    assert result.warmup_iterations == warmup
    assert result.positions.shape == (7, 10)
    assert len(set(result.stats["step_size"])) == 1


def test_an_easy_posterior_warms_up_quickly():
    assert chain(independent(normal, np.logspace(-3, 3, 10))).warmup_iterations <= 250


@pytest.mark.parametrize("target_accept", [0.65, 0.8, 0.95])
def test_acceptance_reaches_its_target(target_accept):
    target = independent(normal, np.ones(20))
    results = [chain(target, 300, seed, target_accept=target_accept) for seed in range(10)]
    acceptance = np.mean([result.stats["acceptance_rate"] for result in results])
    assert acceptance == pytest.approx(target_accept, abs=0.05)


def test_a_seed_fixes_the_draws_on_any_number_of_threads():
    def draw(seed):
        return chain(eight_schools(), seed=seed, start=np.zeros(10)).positions

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(draw, range(4)))
    np.testing.assert_array_equal(together, [draw(seed) for seed in range(4)])
    assert not np.array_equal(together[0], together[1])


@pytest.mark.parametrize(("warmup", "calls"), [(None, 100), (10, 2000)])
def test_the_stop_flag_is_obeyed_before_the_next_gradient(warmup, calls):
    stop, seen = np.zeros(1, np.int64), []

    def density(x):
        seen.append(x)
        stop[0] = len(seen) >= calls
        return -0.5 * x @ x, -x

    stopped = chain(PythonTarget(density, 3), 10_000, stop=stop, warmup=warmup)
    assert len(seen) <= calls + 2
    count = len(stopped.positions)
    assert (count > 0) == (warmup is not None)
    assert all(len(values) == count for values in stopped.stats.values())
    whole = chain(PythonTarget(lambda x: (-0.5 * x @ x, -x), 3), count, warmup=warmup)
    np.testing.assert_array_equal(stopped.positions, whole.positions)


def test_another_thread_can_stop_an_endless_trajectory():
    stop, warm = np.zeros(1, np.int64), Adaptation(Metric(np.ones(50)), 1e-12)
    threading.Timer(0.05, stop.fill, [1]).start()
    target = independent(normal, np.ones(50))
    assert len(chain(target, stop=stop, warm=warm, warmup=0, max_depth=30).positions) == 0


def test_a_similar_posterior_reuses_an_adaptation_and_a_different_one_does_not():
    scales = np.logspace(-2, 2, 6)
    first = chain(independent(normal, scales))
    options = {"start": first.positions[-1], "warm": first.adaptation}
    assert chain(independent(normal, 1.05 * scales), **options).warmup_iterations < 30
    other = chain(independent(normal, scales[::-1]), **options)
    np.testing.assert_allclose(other.positions.std(axis=0), scales[::-1], rtol=0.15)


def test_retuning_changes_coordinates_during_warm_up():
    target, calls = independent(normal, np.ones(3)), []

    def shrink_once(positions, gradients):
        calls.append(len(positions))
        np.testing.assert_allclose(gradients, -positions * target.data[1::2] ** 2)
        if len(calls) > 1:
            return None
        target.data[1::2] = 1000
        return positions / 1000, gradients * 1000

    result = chain(target, retune=shrink_once)
    assert calls
    np.testing.assert_allclose(result.positions.std(axis=0), 1e-3, rtol=0.15)


def test_an_improper_posterior_ends_with_finite_draws():
    target = independent(lambda z: (0.0 * z, 0.0 * z), np.ones(2))
    assert np.isfinite(chain(target, 20, max_depth=6).positions).all()


@pytest.mark.parametrize(
    "setting",
    [
        {"warmup": -1},
        {"warmup": 1.5},
        {"target_accept": 1},
        {"target_accept": float("nan")},
        {"max_depth": 0},
        {"max_depth": True},
        {"metric": "full"},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} is .*; give"):
        NUTS(**setting)


@pytest.mark.parametrize(
    ("dim", "options", "message"),
    [
        (2, {"start": np.zeros(3)}, "start has shape"),
        (2, {"start": np.array([0, np.nan])}, "not finite where the chain starts"),
        (2, {"warm": Adaptation(Metric(np.ones(3)), 1.0)}, "warm is for 3 parameters"),
        (2, {"stop": np.zeros(1, np.int32)}, "stop is int32"),
        (2, {"retune": lambda x, g: (x[1:], g)}, "retune returned shapes"),
        (5001, {"metric": "dense"}, "at most 5,000 parameters"),
    ],
)
def test_bad_arguments_are_refused(dim, options, message):
    with pytest.raises(ValueError, match=message):
        chain(independent(normal, np.ones(dim)), **options)
