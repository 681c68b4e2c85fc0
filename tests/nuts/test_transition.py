"""The compiled transition against a plain restatement of the algorithm."""

import numpy as np
import pytest
from nuts.targets import PythonTarget, chain, independent, normal, rotated, student_4
from scipy import stats

from slicpy.nuts import Adaptation
from slicpy.nuts.metric import Metric


def metric_of(kind, dim):
    scales = np.linspace(0.7, 1.3, dim)
    if kind == "diagonal":
        return Metric(scales)
    rank = dim if kind == "dense" else min(3, dim)
    directions = np.linalg.eigh(rotated(np.arange(1.0, dim + 1)))[1].T[:rank]
    return Metric(scales, kind, directions, np.linspace(0.5, 2, rank))


def turns(momenta):
    """Stan's criterion for a balanced tree: any U-turn in it, its halves, or across their seam."""
    if len(momenta) == 1:
        return False
    half = len(momenta) // 2
    spans = momenta, momenta[: half + 1], momenta[half - 1 :]
    return (
        turns(momenta[:half])
        or turns(momenta[half:])
        or any(min(span.sum(0) @ span[0], span.sum(0) @ span[-1]) <= 0 for span in spans)
    )


def one_draw(density, start, metric, step, seed):
    """One transition, and the points at which it asked for a gradient."""
    visited = []

    def record(position):
        if not np.array_equal(position, start):
            visited.append(position)
        return density(position)

    warm = Adaptation(metric, step)
    result = chain(PythonTarget(record, len(start)), 1, seed, start, warm=warm, warmup=0)
    return result, visited


@pytest.mark.parametrize("kind", ["diagonal", "low_rank", "dense"])
@pytest.mark.parametrize("dim", [1, 3, 8, 13])
def test_trajectories_follow_leapfrog_and_end_at_the_first_u_turn(kind, dim):
    density, metric = independent(student_4, np.linspace(0.5, 2, dim)), metric_of(kind, dim)
    root = metric.scales[:, None] * metric.power(0.5)

    def leapfrog(state, step):
        position, momentum = state
        momentum = momentum + step / 2 * root.T @ density(position)[1]
        position = position + step * root @ momentum
        return position, momentum + step / 2 * root.T @ density(position)[1]

    for seed in range(25):
        start, step = np.random.default_rng(seed).normal(size=dim), 0.1 + seed / 50
        result, visited = one_draw(density, start, metric, step, seed)
        # The first step gives away the momentum, up to a sign that only mirrors the trajectory.
        first = np.linalg.solve(root, visited[0] - start) / step
        states = [(start, first - step / 2 * root.T @ density(start)[1])]
        while visited:
            assert not turns(np.array([momentum for _, momentum in states]))
            kept, doubling, visited = states, visited[: len(states)], visited[len(states) :]
            forward = np.allclose(leapfrog(states[-1], step)[0], doubling[0], atol=1e-9)
            new = [states[-1 if forward else 0]]
            for position in doubling:
                new.append(leapfrog(new[-1], step if forward else -step))
                np.testing.assert_allclose(position, new[-1][0], atol=1e-7)
            states = states + new[1:] if forward else new[:0:-1] + states
        added = np.array([momentum for _, momentum in new[1:]])
        last_subtree = added[-(len(added) & -len(added)) :]
        if not turns(last_subtree):
            assert len(added) == len(kept)
            assert turns(np.array([momentum for _, momentum in states]))
            kept = states
        assert result.stats["n_steps"][0] == len(states) - 1
        assert 2 ** result.stats["tree_depth"][0] == len(kept)
        position, momentum = min(kept, key=lambda s: np.abs(s[0] - result.positions[0]).sum())
        np.testing.assert_allclose(result.positions[0], position, atol=1e-7)
        lp = density(position)[0]
        assert result.stats["lp"][0] == pytest.approx(lp)
        assert result.stats["energy"][0] == pytest.approx(momentum @ momentum / 2 - lp)


@pytest.mark.parametrize("kind", ["diagonal", "low_rank", "dense"])
@pytest.mark.parametrize("step", [0.3, 1.1, 2.2])  # Leapfrog is unstable at the last.
def test_a_wrong_metric_and_a_coarse_step_leave_the_target_invariant(kind, step):
    warm = Adaptation(metric_of(kind, 4), step)
    result = chain(independent(normal, np.ones(4)), 200_000, warm=warm, warmup=0)
    squares = (result.positions[::20] ** 2).sum(axis=1)
    assert stats.kstest(squares, stats.chi2(4).cdf).pvalue > 1e-3
    batches = (result.positions**2).reshape(100, -1, 4).mean(axis=1)
    assert np.abs(stats.ttest_1samp(batches, 1).statistic).max() < 4


def test_an_unstable_step_is_split_and_does_not_diverge():
    warm = Adaptation(Metric(np.ones(2)), 1.0)
    result = chain(independent(normal, [1, 0.05]), 50_000, start=np.zeros(2), warm=warm, warmup=0)
    assert not result.stats["diverging"].any()
    assert stats.kstest(result.positions[::25, 1], stats.norm(0, 0.05).cdf).pvalue > 1e-3


def test_a_jump_in_the_density_can_be_crossed():
    target = independent(lambda z: (-0.5 * z * z - (z > 0).select(4.0, 0.0), -z), [1.0])
    above = (chain(target, 100_000).positions > 0).reshape(100, -1).mean(axis=1)
    assert abs(stats.ttest_1samp(above, 1 / (1 + np.exp(4))).statistic) < 4


def test_momenta_are_independent_standard_normals():
    dim = 1_000_000
    flat, metric = (lambda x: (0.0, np.zeros(dim))), Metric(np.ones(dim))
    warm = Adaptation(metric, 1.0)
    result = chain(PythonTarget(flat, dim), 1, 0, np.zeros(dim), warm=warm, warmup=0, max_depth=1)
    momenta = result.positions[0]
    assert stats.kstest(momenta, "norm").pvalue > 1e-3
    assert abs(momenta[1:] @ momenta[:-1]) < 4 * dim**0.5
    tail = np.abs(momenta[np.abs(momenta) > 3.4])
    assert stats.binomtest(len(tail), dim, 2 * stats.norm.sf(3.4)).pvalue > 1e-3
    assert stats.kstest(tail, stats.truncnorm(3.4, np.inf).cdf).pvalue > 1e-3


def test_depth_limit_bounds_the_steps():
    warm = Adaptation(Metric(np.ones(20)), 1e-4)
    result = chain(independent(normal, np.ones(20)), 20, warm=warm, warmup=0, max_depth=4)
    assert set(result.stats["n_steps"]) == {15}
    assert set(result.stats["tree_depth"]) == {4}
