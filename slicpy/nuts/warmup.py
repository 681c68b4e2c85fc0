"""Warm-up: windows of iterations, each followed by a new metric, until they change little."""

import math
from dataclasses import dataclass

import numpy as np

from .layout import AVOID_DIVERGENCE, FIND_STEP, TUNE_SCALE, TUNE_STEP
from .metric import Costs, Metric, correlated_metric, slowdown
from .settings import NUTS
from .target import Retune
from .walker import Walker, Window

FIRST_WINDOW = 30
LEAST_WINDOW = 10
FINAL_WINDOW = 80  # tunes the step size alone
REFIT_WINDOW = 24
FIRST_DEPTH = 5  # Long trajectories are wasted on a metric that is about to be replaced.
LEAST_SETTLED = 90  # iterations in the posterior's bulk before warm-up may end
MOST_SETTLED = 900
MOST_ITERATIONS = 3000
SETTLED_SLOWDOWN = 1.5
LEAST_EFFECTIVE_DRAWS = 8
RETUNES = 4
NOMINAL_DRAWS = 1000  # what a better metric is assumed to pay off over


@dataclass(frozen=True)
class Adaptation:
    """What warm-up learned. Pass it as `warm=` to refit a similar posterior."""

    metric: Metric
    step_size: float


def final_window(warmup: int) -> int:
    """How many of a fixed number of iterations tune the step size alone."""
    return warmup if warmup < 2 * LEAST_WINDOW else max(LEAST_WINDOW, warmup // 4)


def next_window(wanted: int, left: int) -> int:
    """A window takes all the iterations left rather than leave too few for another."""
    return left if left < 2 * wanted else wanted


def is_climbing(lp: np.ndarray, dim: int) -> bool:
    """Whether the log density rose by more than it wanders within a posterior."""
    third = len(lp) // 3
    return bool(lp[-third:].sum() / third - lp[:2].min() > 4 * math.sqrt(dim / 2) + 4)


def effective_draws(series: np.ndarray) -> float:
    """As if the series were autoregressive of order one."""
    centred, jumps = series - series.sum() / len(series), series[1:] - series[:-1]
    moved, spread = float(jumps @ jumps), float(centred @ centred)
    return len(series) * moved / (4 * spread - moved) if 4 * spread > moved else len(series)


class Warmup:
    def __init__(self, walker: Walker, settings: NUTS, costs: Costs, retune: Retune | None) -> None:
        self.walker, self.settings, self.costs, self.retune = walker, settings, costs, retune
        self.retunes_left = RETUNES if retune else 0

    def run(self, warm: Adaptation | None) -> None:
        walker, fixed = self.walker, self.settings.warmup
        if warm is None:
            walker.use(Metric(np.maximum(np.abs(walker.point[1]), 1) ** -0.5))
        elif self._resume(warm):
            return
        left = MOST_ITERATIONS if fixed is None else fixed - walker.warmup_done
        final = FINAL_WINDOW if fixed is None else final_window(left)
        settled = self._learn_metric(left - final)
        walker.state["crossings"] = 4 if settled else 0
        adapt = TUNE_STEP | AVOID_DIVERGENCE | (0 if settled else FIND_STEP)
        walker.warm(final, adapt, self.settings.max_depth)

    def _resume(self, warm: Adaptation) -> bool:
        """Tries an earlier adaptation, and says whether warm-up is over."""
        walker, fixed, depth = self.walker, self.settings.warmup, self.settings.max_depth
        walker.use(warm.metric)
        walker.state["step_size"], walker.state["crossings"] = warm.step_size, 20
        if fixed is not None and fixed < 2 * REFIT_WINDOW:
            walker.warm(fixed, TUNE_STEP | AVOID_DIVERGENCE, depth)
            return True
        window = walker.warm(REFIT_WINDOW, TUNE_STEP | AVOID_DIVERGENCE, depth)
        late = slice(len(window.positions) // 3, None)
        expected = Metric(np.sqrt(np.sqrt(np.divide(*warm.metric.marginals))))
        found = Metric(self._scales(window.positions[late], window.gradients[late], expected))
        stats = window.stats[REFIT_WINDOW // 3 :]
        fits = (
            not is_climbing(stats["lp"], walker.dim)
            and stats["acceptance_rate"].mean() > self.settings.target_accept - 0.2
            and np.abs(np.log(found.scales / expected.scales)).mean() < 0.4
            and slowdown(expected, found) < 2 * SETTLED_SLOWDOWN
        )
        if fits and fixed is not None:
            walker.warm(fixed - REFIT_WINDOW, TUNE_STEP | AVOID_DIVERGENCE, depth)
        return bool(fits)

    def _learn_metric(self, left: int) -> bool:
        """Runs windows for at most `left` iterations, and says whether the metric settled."""
        walker, max_depth = self.walker, self.settings.max_depth
        length, depth = FIRST_WINDOW, min(FIRST_DEPTH, max_depth)
        in_bulk, settled, earlier = 0, False, None
        while left:
            count = next_window(length, left)
            left -= count
            following = in_bulk == 0 and walker.metric.kind == "diagonal"
            walker.state["crossings"] = 2 if settled else 0
            adapt = TUNE_STEP | (TUNE_SCALE if following else 0) | (0 if settled else FIND_STEP)
            window = walker.warm(count, adapt, depth)
            positions, gradients, stats = window
            lp = stats["lp"]
            # The start of a window in which the chain arrived says little about the posterior.
            arriving = in_bulk == 0 or is_climbing(lp, walker.dim)
            if arriving:
                skip = len(positions) // 3
                positions, gradients = positions[skip:], gradients[skip:]
                in_bulk = 0 if is_climbing(lp[count // 3 :], walker.dim) else count - count // 3
            else:
                in_bulk += count
                if earlier is not None:
                    positions = np.concatenate([earlier[0], positions])
                    gradients = np.concatenate([earlier[1], gradients])
            retuned = None if arriving else self._retuned(positions, gradients)
            if retuned is not None:
                positions, gradients = retuned
            rows = len(window.positions)
            earlier = None if arriving else (positions[-rows:], gradients[-rows:])

            old = walker.metric
            walker.use(self._estimate(Window(positions, gradients, stats), in_bulk > 0))
            cut_short = depth < max_depth and 4 * (stats["tree_depth"] == depth).sum() > count
            change = math.inf if arriving else slowdown(old, walker.metric)
            settled = change < SETTLED_SLOWDOWN + in_bulk / 500
            if cut_short:
                depth += 1
            if in_bulk and not arriving:
                length *= 2
            if self.settings.warmup is None and (
                in_bulk >= MOST_SETTLED
                or (
                    settled
                    and in_bulk >= LEAST_SETTLED
                    and effective_draws(lp) >= LEAST_EFFECTIVE_DRAWS
                )
            ):
                break
        return settled

    def _retuned(
        self, positions: np.ndarray, gradients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if self.retune is None or not self.retunes_left:
            return None
        self.retunes_left -= 1
        result = self.retune(positions, gradients)
        if result is None:
            return None
        moved, pulled = (np.array(part, dtype=np.float64, order="C") for part in result)
        if not moved.shape == pulled.shape == positions.shape:
            raise ValueError(
                f"retune returned shapes {moved.shape} and {pulled.shape}; "
                f"both must be {positions.shape}."
            )
        self.walker.move_to(moved[-1])
        return moved, pulled

    def _scales(self, positions: np.ndarray, gradients: np.ndarray, fallback: Metric) -> np.ndarray:
        scales = fallback.scales.copy()
        self.walker.kernels.estimate_scales(positions, gradients, scales)
        return scales

    def _estimate(self, window: Window, in_bulk: bool) -> Metric:
        positions, gradients, stats = window
        kind, costs, current = self.settings.metric, self.costs, self.walker.metric
        scales = self._scales(positions, gradients, current)
        if kind == "diagonal" or costs.dim == 1 or len(positions) < LEAST_WINDOW:
            return Metric(scales)
        if kind == "auto" and current.kind == "diagonal":
            # No metric does much better than the steps that a standard normal takes.
            spare_steps = stats["n_steps"].sum() / len(stats) - 2 * costs.dim**0.25
            most_saved = spare_steps * costs.diagonal_step * NOMINAL_DRAWS
            if most_saved < 5 * costs.estimate(len(positions)):
                return Metric(scales)
        return correlated_metric(positions, gradients, scales, kind, costs)
