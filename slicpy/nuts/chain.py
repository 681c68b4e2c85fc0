"""One chain, from its starting point to its draws."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .metric import DENSE_LIMIT, Costs
from .settings import NUTS
from .target import Retune, Target
from .walker import Stopped, Walker
from .warmup import Adaptation, Warmup

REPORTED = ("lp", "diverging", "energy", "tree_depth", "n_steps", "step_size", "acceptance_rate")


@dataclass(frozen=True, eq=False)
class ChainResult:
    """The draws of one chain: `positions` has a row, and each of `stats` an entry, a draw."""

    positions: np.ndarray
    stats: dict[str, np.ndarray]
    warmup_iterations: int
    warmup_gradients: int
    adaptation: Adaptation

    @property
    def log_mass(self) -> float:
        """Roughly the log of the probability where this chain ran, up to a constant."""
        metric = self.adaptation.metric
        stretches = np.ones(1) if metric.variances is None else np.sqrt(metric.variances)
        height = self.stats["lp"].mean() if len(self.positions) else -np.inf
        return float(height + np.log(metric.scales).sum() + np.log(stretches).sum())

    @property
    def metric(self) -> str:
        """The kind of metric used: "diagonal", "dense" or "low_rank"."""
        return self.adaptation.metric.kind


def run_chain(
    target: Target,
    start: np.ndarray,
    settings: NUTS,
    draws: int,
    seed: np.random.SeedSequence,
    progress: np.ndarray,
    stop: np.ndarray,
    retune: Retune | None = None,
    warm: Adaptation | None = None,
) -> ChainResult:
    """Warms up and draws, mostly without the GIL. The same seed gives the same draws.

    Args:
        start: A point where the density and its gradient are finite.
        progress: int64[2], to which warm-up iterations and draws are added as they finish.
        stop: int64[1]. Once it is not 0, the draws finished so far are returned.
        retune: Called at the end of each warm-up window, to change coordinates.
        warm: The adaptation of a similar posterior. If it fits, warm-up is very short.
    """
    dim = len(target.position)
    _check(dim, start, settings, warm)
    walker = Walker(target, settings, seed, progress, stop)
    walker.move_to(start)
    costs = Costs(dim, getattr(target, "gradient_cost", None) or 100 + 10 * dim)
    # Estimates from a chain far from the posterior may overflow; they are checked before use.
    with suppress(Stopped), np.errstate(all="ignore"):
        Warmup(walker, settings, costs, retune).run(warm)
    warmup_gradients = int(walker.state["gradients_used"])
    positions, stats = walker.sample(draws, settings.max_depth)
    return ChainResult(
        positions,
        {name: stats[name] for name in REPORTED},
        walker.warmup_done,
        warmup_gradients,
        Adaptation(walker.metric, float(walker.state["step_size"])),
    )


def _check(dim: int, start: np.ndarray, settings: NUTS, warm: Adaptation | None) -> None:
    if dim == 0:
        raise ValueError("The target has no parameters, so there is nothing to sample.")
    if np.shape(start) != (dim,):
        raise ValueError(f"start has shape {np.shape(start)}, but the target needs ({dim},).")
    if warm is not None and len(warm.metric.scales) != dim:
        raise ValueError(
            f"warm is for {len(warm.metric.scales)} parameters, but the target has {dim}; "
            "leave it out to warm up afresh."
        )
    if settings.metric == "dense" and dim > DENSE_LIMIT:
        raise ValueError(
            f'metric="dense" takes at most {DENSE_LIMIT:,} parameters, and this model has '
            f'{dim:,}; use "auto" or "low_rank".'
        )
