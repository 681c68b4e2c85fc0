"""The Python handle on one chain's compiled state."""

from functools import partial
from typing import NamedTuple

import numpy as np

from . import layout
from .compilation import compile_sampler
from .metric import Metric
from .settings import NUTS
from .target import Target

WINDOW_NUMBERS = 2**23  # A warm-up window is thinned to about this many, or to `LEAST_ROWS` draws.
LEAST_ROWS = 30


class Window(NamedTuple):
    positions: np.ndarray
    gradients: np.ndarray
    stats: np.ndarray


class Stopped(Exception):
    """The caller set the stop flag during warm-up."""


class Walker:
    """Owns the memory that the compiled code works in, and runs it."""

    def __init__(
        self,
        target: Target,
        settings: NUTS,
        seed: np.random.SeedSequence,
        progress: np.ndarray,
        stop: np.ndarray,
    ) -> None:
        self.dim = dim = len(target.position)
        self.kernels = compile_sampler()
        self.warmup_done = 0
        self.step_is_stale = False
        self._borrowed, self._stop = (target, progress), stop
        self._counters = _address("progress", progress, np.int64, 2)
        width = layout.padded(dim)
        rows = layout.FIRST_MOMENTUM + layout.ROWS_PER_LEVEL * settings.max_depth
        self._workspace = layout.aligned_zeros(rows, width)
        self._states = np.zeros(1, layout.CHAIN)
        self.state = state = self._states[0]
        self._iterate = partial(self.kernels.iterate, self._states.ctypes.data)
        self._evaluate = partial(self._iterate, 0, 0, 0, 0, 1, 0)  # no iterations
        state["kernel"] = target.address
        state["table"] = _address("table", target.table, np.int64, len(target.table))
        state["position"] = _address("position", target.position, np.float64, dim)
        state["value"] = _address("value", target.value, np.float64, 1)
        state["gradient"] = _address("gradient", target.gradient, np.float64, dim)
        state["stop"] = _address("stop", stop, np.int64, 1)
        state["dim"], state["width"] = dim, width
        state["workspace"] = self._workspace.ctypes.data
        state["random_a"], state["random_b"], state["random_c"] = seed.generate_state(3, np.uint64)
        state["random_count"] = state["tolerance"] = 1
        state["step_size"] = dim**-0.25
        state["max_depth"], state["target_accept"] = settings.max_depth, settings.target_accept
        self.scales = self._workspace[layout.SCALE, :dim]
        self.use(Metric(np.ones(dim)))

    @property
    def point(self) -> np.ndarray:
        """A view of the current position and gradient, as two rows."""
        first = layout.POSITION + layout.ROWS_PER_SLOT * self.state["point"]
        return self._workspace[first : first + 2, : self.dim]

    def move_to(self, position: np.ndarray) -> None:
        self.point[0] = position
        self._evaluate()
        lp = self._workspace[layout.LP, self.state["point"]]
        if not (np.isfinite(lp) and np.isfinite(self.point).all()):
            raise ValueError(
                "The log density or its gradient is not finite where the chain starts; "
                "start from another point."
            )

    def gradients_at(self, positions: np.ndarray) -> np.ndarray:
        """The gradient at each row. The chain stays where it is."""
        here, gradients = self.point.copy(), np.empty_like(positions)
        point = self.point
        for position, gradient in zip(positions, gradients):
            if self._stop[0]:
                raise Stopped
            point[0] = position
            self._evaluate()
            gradient[:] = point[1]
        point[:] = here
        return gradients

    def use(self, metric: Metric) -> None:
        self.metric, state = metric, self.state
        self.scales[:] = metric.scales
        state["kind"] = layout.KINDS.index(metric.kind)
        if metric.directions is None or metric.variances is None:
            return
        dim, width = self.dim, layout.padded(self.dim)
        if metric.kind == "dense":
            square = np.zeros((width, width))
            square[:dim, :dim] = metric.power(0.5)
            self._matrix = layout.aligned_zeros(width, width)
            strips = square.reshape(width, -1, layout.LANES).transpose(1, 0, 2)
            self._matrix.reshape(strips.shape)[:] = strips
        else:
            state["rank"] = rank = metric.rank + metric.rank % 2
            self._matrix, self._stretch = layout.aligned_zeros(rank, width), np.zeros(rank)
            self._matrix[: metric.rank, :dim] = metric.directions
            self._stretch[: metric.rank] = np.sqrt(metric.variances) - 1
            state["stretch"] = self._stretch.ctypes.data
        state["matrix"] = self._matrix.ctypes.data

    def warm(self, count: int, adapt: int, max_depth: int) -> Window:
        """Runs `count` warm-up iterations."""
        if self.step_is_stale:
            adapt, self.step_is_stale = adapt | layout.FIND_STEP, False
        thin = max(1, -(-count // max(LEAST_ROWS, WINDOW_NUMBERS // self.dim)))
        both, stats = np.empty((2, -(-count // thin), self.dim)), np.empty(count, layout.STATS)
        self.state["counter"], self.state["max_depth"] = self._counters, max_depth
        positions = both.ctypes.data
        gradients = positions + both.nbytes // 2
        done = self._iterate(stats.ctypes.data, count, positions, gradients, thin, adapt)
        self.warmup_done += done
        if adapt & layout.TUNE_SCALE:
            self.metric = Metric(self.scales.copy())
        if done < count:
            raise Stopped
        return Window(both[0], both[1], stats)

    def sample(self, count: int, max_depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Positions and statistics of `count` draws, or of those finished before a stop."""
        positions, stats = np.empty((count, self.dim)), np.empty(count, layout.STATS)
        self.state["counter"], self.state["max_depth"] = self._counters + layout.ITEM, max_depth
        done = self._iterate(stats.ctypes.data, count, positions.ctypes.data, 0, 1, 0)
        return positions[:done], stats[:done]


def _address(name: str, array: np.ndarray, dtype: type, size: int) -> int:
    if array.dtype != dtype or array.shape != (size,) or not array.flags.c_contiguous:
        raise ValueError(
            f"{name} is {array.dtype} of shape {array.shape}; "
            f"give a contiguous {np.dtype(dtype)} array of shape ({size},)."
        )
    return array.ctypes.data
