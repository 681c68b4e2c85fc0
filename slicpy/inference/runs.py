"""A model's chains, run in this process or sent to an executor, with the same draws either way."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from slicpy import nuts
from slicpy.inference.chains import prepare_sampler, run_all
from slicpy.inference.posterior import posterior_of
from slicpy.inference.starts import Init, given_for, starting_points
from slicpy.language.model import Model, model_of, program_of
from slicpy.native.blas import one_thread
from slicpy.passes.resolve import Resolved, resolve

Seeds = Sequence[Sequence[np.random.SeedSequence]]
"""For each chain, a seed for its start and one for its run."""


class Chain(NamedTuple):
    """One chain's draws of the parameters as written."""

    length: int
    parameters: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    info: dict[str, Any]
    log_mass: float


class _Started:
    """The compiled posterior and every chain's start, since these are chosen together."""

    def __init__(
        self,
        resolved: Resolved,
        settings: nuts.NUTS,
        draws: int,
        seeds: Seeds,
        init: Init,
        stop: np.ndarray,
    ) -> None:
        self.settings, self.draws, self.seeds = settings, draws, seeds
        self.posterior = posterior_of(resolved.program, settings.chosen_rewrites)
        self.targets = [self.posterior.target(stop) for _ in seeds]
        rngs = [np.random.default_rng(start_seed) for start_seed, _ in seeds]
        self.starts = starting_points(resolved, self.posterior, self.targets, init, rngs)

    def run(self, chain: int, counts: np.ndarray, stop: np.ndarray) -> nuts.ChainResult:
        target, seed = self.targets[chain], self.seeds[chain][1]
        arguments = self.starts[chain], self.settings, self.draws, seed, counts, stop
        try:
            return nuts.run_chain(target, *arguments, target.retune)
        finally:  # A user's exception also explains any failure on the NaN that stood in for it.
            if target.instance.error is not None:
                raise target.instance.error

    def as_written(self, chain: int, result: nuts.ChainResult) -> Chain:
        parameters = self.posterior.parameters(self.targets[chain], result.positions)
        info = {
            "warmup": result.warmup_iterations,
            "warmup_gradients": result.warmup_gradients,
            "metric": result.metric,
            "restarted": False,
        }
        return Chain(len(result.positions), parameters, result.stats, info, result.log_mass)


def run_here(
    resolved: Resolved, settings: nuts.NUTS, draws: int, seeds: Seeds, init: Init, progress: bool
) -> tuple[list[Chain | None], bool]:
    """The chains, and whether Ctrl-C cut them short."""
    stop = np.zeros(1, np.int64)
    started = _Started(resolved, settings, draws, seeds, init, stop)
    prepare_sampler(progress)
    jobs = [functools.partial(started.run, chain) for chain in range(len(seeds))]
    results, interrupted = run_all(jobs, draws, progress, stop=stop)
    chains: list[Chain | None] = []
    for chain in range(len(seeds)):
        result = results.pop(0)  # so that its positions are freed before the next are mapped
        chains.append(None if result is None else started.as_written(chain, result))
    return chains, interrupted


def run_on(
    executor: Any,
    resolved: Resolved,
    settings: nuts.NUTS,
    draws: int,
    seeds: Seeds,
    init: Init,
    progress: bool,
) -> tuple[list[Chain | None], bool]:
    """A worker gets the model's text and bound values, and compiles it for its own processor."""
    chains = range(len(seeds))
    model = model_of(replace(resolved.program, columns=None))
    given = None if init is None else [dict(given_for(init, c, len(seeds))) for c in chains]
    job = functools.partial(_run_elsewhere, model, settings, draws, seeds, given)
    return run_all([functools.partial(job, chain) for chain in chains], draws, progress, executor)


@one_thread()
def _run_elsewhere(
    model: Model,
    settings: nuts.NUTS,
    draws: int,
    seeds: Seeds,
    init: Init,
    chain: int,
    counts: np.ndarray,
    stop: np.ndarray,
) -> Chain:
    started = _Started(resolve(program_of(model)), settings, draws, seeds, init, stop)
    return started.as_written(chain, started.run(chain, counts, stop))


def run_in_turn(
    resolved: Resolved,
    settings: nuts.NUTS,
    draws: int,
    seeds: Seeds,
    init: Init,
    counts: np.ndarray,
    stop: np.ndarray,
) -> list[Chain]:
    """The chains one after another, for a job that is itself one of many."""
    started = _Started(resolved, settings, draws, seeds, init, stop)
    return [started.as_written(c, started.run(c, counts, stop)) for c in range(len(seeds))]
