"""Warm-up: windows of iterations, each followed by a new metric, until they change little."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .hubs import hub_basis
from .layout import CLIMB, FIND_STEP, TUNE_SCALE, TUNE_STEP
from .metric import FULL_BASIS_LIMIT, Costs, Metric, correlated_metric, is_short_of_draws, slowdown
from .settings import NUTS
from .target import Retune
from .walker import Walker, Window

# Lengths, in iterations.
FIRST_WINDOW = 30
LEAST_WINDOW = 10
FINAL_WINDOW = 80  # tunes the step size alone
REFIT_WINDOW = 24
LEAST_IN_BULK = 90
MOST_IN_BULK = 900
MOST_ITERATIONS = 4000

FIRST_DEPTH = 5  # Long trajectories are wasted on a metric that is about to be replaced.
SETTLED_SLOWDOWN = 1.5
# Effective draws of the slowest coordinate in a window. A random walk has about 1.5.
DRIFTING, MIXING = 0.8, 5.0
NOMINAL_DRAWS = 1000  # what a better metric is assumed to pay off over
LONG_TRAJECTORY = 250  # the steps assumed of a chain that is held at its depth limit


@dataclass(frozen=True)
class Adaptation:
    """What warm-up learned. Pass it as `warm=` to refit a similar posterior."""

    metric: Metric
    step_size: float


class Evidence(NamedTuple):
    """Draws, and what `fisher_scales` makes of them."""

    positions: np.ndarray
    gradients: np.ndarray
    scales: np.ndarray
    least_correlation: float
    least_effective: float


def final_window(warmup: int) -> int:
    """How many of a fixed number of iterations tune the step size alone."""
    return warmup if warmup < 2 * LEAST_WINDOW else max(LEAST_WINDOW, warmup // 4)


def next_window(wanted: int, left: int) -> int:
    """A window takes all the iterations left rather than leave too few for another."""
    return left if left < 2 * wanted else wanted


def is_climbing(lp: np.ndarray, dim: int) -> bool:
    """Whether the log density moved by more than it wanders within a posterior."""
    late = lp[2 * len(lp) // 3 :]
    level = late.sum() / len(late)
    late = late - level
    wander = math.sqrt(max(dim / 2, late @ late / len(late)))
    return bool(abs(level - lp[0]) > 4 * wander + 4)


class Warmup:
    """Takes a walker from its start to a tuned metric and step size."""

    def __init__(self, walker: Walker, settings: NUTS, costs: Costs, retune: Retune | None) -> None:
        self.walker, self.settings, self.costs, self.retune = walker, settings, costs, retune
        self.length = FIRST_WINDOW
        self.depth = min(FIRST_DEPTH, settings.max_depth)
        self.in_bulk = 0  # iterations since the chain arrived in the posterior's bulk
        self.settled = False  # whether the last window left the metric much as it was
        self.earlier: tuple[np.ndarray, np.ndarray] | None = None  # the last window's draws

    def run(self, warm: Adaptation | None) -> None:
        walker, fixed = self.walker, self.settings.warmup
        if warm is None:
            walker.use(Metric(np.maximum(np.abs(walker.point[1]), 1) ** -0.5))
        elif self._resume(warm):
            return
        if fixed is None:
            self._run_until_settled()
            return
        final = final_window(fixed - walker.warmup_done)
        while left := fixed - final - walker.warmup_done:
            self._learn_metric(next_window(self.length, left))
        self._tune_step(final)

    def _run_until_settled(self) -> None:
        walker = self.walker
        while True:
            while walker.warmup_done < MOST_ITERATIONS and not self._learn_metric(self.length):
                pass
            window = self._tune_step(FINAL_WINDOW)
            drifting = self._weigh(window.positions, window.gradients).least_effective < DRIFTING
            if not drifting or walker.warmup_done >= MOST_ITERATIONS:
                break
            self.in_bulk, self.settled, self.earlier = 0, False, None

    def _resume(self, warm: Adaptation) -> bool:
        """Tries an earlier adaptation, and says whether warm-up is over."""
        walker, fixed = self.walker, self.settings.warmup
        walker.use(warm.metric)
        walker.state["step_size"] = warm.step_size
        if fixed is not None and fixed < 2 * REFIT_WINDOW:
            self._hold_step(fixed)
            return True
        window = self._hold_step(REFIT_WINDOW)
        positions, gradients, stats = (part[REFIT_WINDOW // 3 :] for part in window)
        expected = Metric(np.divide(*warm.metric.marginals) ** 0.25)
        found = Metric(self._weigh(positions, gradients).scales)
        fits = (
            not is_climbing(stats["lp"], walker.dim)
            and stats["acceptance_rate"].mean() > self.settings.target_accept - 0.2
            and not stats["diverging"].any()
            and np.abs(np.log(found.scales / expected.scales)).mean() < 0.3
            and slowdown(expected, found) < 2 * SETTLED_SLOWDOWN
        )
        if fits and fixed is not None:
            self._hold_step(fixed - REFIT_WINDOW)
        return bool(fits)

    def _learn_metric(self, count: int) -> bool:
        """Runs a window and replaces the metric. Says whether the metric is good enough to keep."""
        walker = self.walker
        adapt = TUNE_STEP | (0 if self.settled else FIND_STEP)
        if not self.in_bulk:
            adapt |= CLIMB | (TUNE_SCALE if walker.metric.kind == "diagonal" else 0)
        walker.state["crossings"] = 2 if self.settled else 0
        positions, gradients, stats = walker.warm(count, adapt, self.depth)
        rows, lp = len(positions), stats["lp"]

        arriving = not self.in_bulk or is_climbing(lp, walker.dim)
        climbing = arriving and is_climbing(lp[count // 3 :], walker.dim)
        if arriving:  # The start of such a window says little about the posterior.
            positions, gradients = positions[rows // 3 :], gradients[rows // 3 :]
        elif self.earlier is not None:
            positions = np.concatenate([self.earlier[0], positions])
            gradients = np.concatenate([self.earlier[1], gradients])
        evidence = self._weigh(positions, gradients)
        # A chain can also slide along a ridge, with no trend in its log density.
        drifting = evidence.least_effective < DRIFTING
        evidence = self._retune(evidence)
        if climbing or (drifting and not arriving):
            self.in_bulk = 0
        else:
            self.in_bulk = count - count // 3 if arriving else self.in_bulk + count
        steady = not (arriving or drifting)
        self.earlier = (evidence.positions[-rows:], evidence.gradients[-rows:]) if steady else None

        at_limit = np.count_nonzero(stats["tree_depth"] == self.depth) / count
        stuck = at_limit > 0.8 or ((climbing or drifting) and walker.warmup_done > count)
        old = walker.metric
        walker.use(
            self._estimate(evidence, LONG_TRAJECTORY if stuck else stats["n_steps"].sum() / count)
        )
        allowed = SETTLED_SLOWDOWN + self.in_bulk / 500
        self.settled = steady and slowdown(old, walker.metric) < allowed
        needs_draws = self._plan_next(at_limit, steady, drifting)
        return self.in_bulk >= MOST_IN_BULK or (
            self.settled
            and self.in_bulk >= LEAST_IN_BULK
            and evidence.least_effective >= MIXING
            and not needs_draws
        )

    def _plan_next(self, at_limit: float, steady: bool, drifting: bool) -> bool:
        """Sets the next window's length and depth. Says whether the metric needs more draws."""
        dim = self.walker.dim
        # Correlations are learned from many short trajectories sooner than from a few long ones.
        needs_draws = (
            self.settings.metric != "diagonal"
            and at_limit > 0.8
            and self.depth > FIRST_DEPTH
            and dim <= FULL_BASIS_LIMIT
            and self.length < 2.3 * dim
        )
        if at_limit > 0.25 and not needs_draws:
            self.depth = min(self.depth + 1, self.settings.max_depth)
        if needs_draws or (steady and not (self.settled and self.length > 2 * FINAL_WINDOW)):
            self.length *= 2
        elif drifting and at_limit <= 0.8:
            self.length = max(FIRST_WINDOW, self.length // 2)
        return needs_draws

    def _weigh(self, positions: np.ndarray, gradients: np.ndarray) -> Evidence:
        scales, summary = self.walker.metric.scales.copy(), np.empty(2)
        draws = positions.ctypes.data, gradients.ctypes.data, *positions.shape
        self.walker.kernels.fisher_scales(*draws, scales.ctypes.data, summary.ctypes.data)
        return Evidence(positions, gradients, scales, *summary.tolist())

    def _retune(self, evidence: Evidence) -> Evidence:
        if self.retune is None:
            return evidence
        result = self.retune(evidence.positions, evidence.gradients)
        if result is None:
            return evidence
        positions, gradients = (np.array(part, dtype=np.float64, order="C") for part in result)
        if not positions.shape == gradients.shape == evidence.positions.shape:
            raise ValueError(
                f"retune returned shapes {positions.shape} and {gradients.shape}; "
                f"both must be {evidence.positions.shape}."
            )
        self.walker.move_to(positions[-1])
        self.walker.step_is_stale = True
        return self._weigh(positions, gradients)

    def _estimate(self, evidence: Evidence, steps: float) -> Metric:
        positions, gradients, scales, correlation, _ = evidence
        kind, costs = self.settings.metric, self.costs
        if kind == "diagonal" or len(positions) < LEAST_WINDOW:
            return Metric(scales)
        if kind == "auto" and self.walker.metric.kind == "diagonal":
            most_saved = (1 - abs(correlation)) * steps * costs.diagonal_step * NOMINAL_DRAWS
            if costs.dim == 1 or most_saved < 4 * costs.estimate(2 * len(positions) // 3):
                return Metric(scales)
        known = None
        if kind != "dense" and is_short_of_draws(len(positions), costs.dim):
            known = hub_basis(positions, gradients, scales, self.walker.gradients_at)
        return correlated_metric(positions, gradients, scales, kind, costs, known)

    def _tune_step(self, count: int) -> Window:
        self.walker.state["crossings"] = 4 if self.settled else 0
        adapt = TUNE_STEP | (0 if self.settled else FIND_STEP)
        return self.walker.warm(count, adapt, self.settings.max_depth)

    def _hold_step(self, count: int) -> Window:
        return self.walker.warm(count, 0, self.settings.max_depth)
