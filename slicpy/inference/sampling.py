"""`sl.sample`: from a bound model to a fit."""

from __future__ import annotations

import functools
import warnings
from concurrent.futures import Executor
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from slicpy import nuts
from slicpy.errors import ModelError, nearest
from slicpy.inference.chains import prepare_sampler, run_all
from slicpy.inference.convergence import warn_if_unreliable
from slicpy.inference.fit import Fit
from slicpy.inference.posterior import posterior_of
from slicpy.inference.starts import Init, starting_points
from slicpy.language.model import Model, program_of
from slicpy.model.program import Program
from slicpy.native.blas import one_thread
from slicpy.passes.activity import classify, outcomes
from slicpy.passes.resolve import Resolved, resolve, unused_columns

DEFAULT_METHOD = nuts.NUTS()


class Method(Protocol):
    """A back end other than NUTS."""

    def fit(
        self,
        resolved: Resolved,
        shape: tuple[int, int],
        seed: np.random.SeedSequence,
        progress: bool,
    ) -> Fit: ...


def sample(
    model: Model,
    method: nuts.NUTS | Method = DEFAULT_METHOD,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    init: Init = None,
    progress: bool = True,
    executor: Executor | None = None,
) -> Fit:
    """Draw from a model's posterior.

    Args:
        method: `sl.NUTS(...)`, or `sl.SVI(...)` for a generalised linear mixed model.
        draws: Draws kept from each chain.
        seed: The same seed gives the same draws, on any number of cores.
        init: Starting values by name, whole or in part: a dict, a list with a dict a chain, or
            a function from chain number to dict.
        executor: Where chains run; by default on this machine's cores.
    """
    program = program_of(model)
    shape = positive_count(chains, "chains"), positive_count(draws, "draws")
    if not (isinstance(method, nuts.NUTS) or hasattr(method, "fit")) or isinstance(method, type):
        raise ModelError(f"method is {method!r}. Give sl.NUTS() or sl.SVI(); draws= is a keyword.")
    resolved = resolve(program)
    check_outcomes(program)
    check_drawable(resolved)
    if not isinstance(method, nuts.NUTS):
        return method.fit(resolved, shape, seed_sequence(seed), progress)
    if not any(site.value.size for site in resolved.parameters):
        return drawn_directly(resolved, shape, seed_sequence(seed))
    return _by_nuts(resolved, method, shape, seed_sequence(seed), init, progress)


def positive_count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ModelError(f"{name} is {value!r}. Give a whole number from 1 up.")
    return int(value)


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(seed.entropy, spawn_key=seed.spawn_key)
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**63))
    if seed is not None and (not isinstance(seed, Integral) or int(seed) < 0):
        raise ModelError(f"seed is {seed!r}. Give a whole number from 0 up, or None.")
    return np.random.SeedSequence(None if seed is None else int(seed))


def check_outcomes(program: Program) -> None:
    """After a table was bound, an outcome without a value is probably a misspelt column."""
    if program.columns is None:
        return
    classes, unused = classify(program), unused_columns(program)
    for name in outcomes(program):
        if name in classes.conditioned or name in program.values or name in program.columns:
            continue
        near = nearest(name, unused)
        message = "this outcome has no value: the table has no such column."
        if near or not classes.observed:
            hint = (
                f"Is it '{near}'?"
                if near
                else f"Its unused columns: {', '.join(unused[:12]) or 'none'}."
            )
            repair = "Rename the column; or, for draws from the prior, use sl.simulate."
            raise ModelError(f"{message} {hint} {repair}", name, program[name].position)
        warnings.warn(f"In '{name}': {message} It is drawn, not observed.", stacklevel=3)


def drawn_directly(resolved: Resolved, shape: tuple[int, int], seed: np.random.SeedSequence) -> Fit:
    """A fit of a model that has nothing to sample. Its first draws show any fault at once."""
    empty = {
        site.name: np.empty((shape[0] * shape[1], *site.shape)) for site in resolved.parameters
    }
    fit = Fit(resolved, empty, shape, seed)
    next(fit.quantities.chunks([site.value for site in resolved.sites.values() if site.is_drawn]))
    return fit


def check_drawable(resolved: Resolved) -> None:
    for site in resolved.sites.values():
        if site.is_drawn and not site.law.drawable:
            raise ModelError(
                f"no observed data depend on it, so it is drawn directly, but this {site.law.name} "
                "is improper, or its total mass varies. Give it a proper prior, or fixed bounds.",
                site.name,
                site.statement.position,
            )


@one_thread()
def _by_nuts(
    resolved: Resolved,
    settings: nuts.NUTS,
    shape: tuple[int, int],
    seed: np.random.SeedSequence,
    init: Init,
    progress: bool,
) -> Fit:
    chains, draws = shape
    posterior = posterior_of(resolved.program, settings.chosen_rewrites)
    generated_seed, *chain_seeds = seed.spawn(chains + 1)
    stop, counts = np.zeros(1, np.int64), np.zeros((chains, 2), np.int64)
    targets, jobs = [posterior.target(stop) for _ in range(chains)], []
    start_seeds, run_seeds = zip(*(chain_seed.spawn(2) for chain_seed in chain_seeds))
    rngs = list(map(np.random.default_rng, start_seeds))
    starts = starting_points(resolved, posterior, targets, init, rngs)
    for chain, (target, start, run_seed) in enumerate(zip(targets, starts, run_seeds)):
        arguments = target, start, settings, draws, run_seed, counts[chain], stop, target.retune
        jobs.append(functools.partial(nuts.run_chain, *arguments))
    prepare_sampler(progress)
    try:
        results, interrupted = run_all(jobs, counts, draws, stop, progress)
    except Exception:  # A chain may fail on the NaN that stands in for a user's exception.
        if all(target.instance.error is None for target in targets):
            raise
    for target in targets:
        if target.instance.error is not None:
            raise target.instance.error

    kept, length = _largest_block([len(result.positions) for result in results])
    if not length:
        raise KeyboardInterrupt
    parts = [posterior.parameters(targets[c], results[c].positions[:length]) for c in kept]
    stored = {
        name: np.concatenate(
            [np.broadcast_to(p[name], (length, *p[name].shape[1:])) for p in parts]
        )
        for name in parts[0]
    }
    stats = {k: np.stack([results[c].stats[k][:length] for c in kept]) for k in results[0].stats}
    info = {
        "warmup": [results[c].warmup_iterations for c in kept],
        "warmup_gradients": [results[c].warmup_gradients for c in kept],
        "metric": [results[c].metric for c in kept],
    }
    shape = len(kept), length
    fit = Fit(resolved, stored, shape, generated_seed, "NUTS", stats, info, None, not interrupted)
    if interrupted:
        message = f"Interrupted: this fit is incomplete, with {length} draws of {len(kept)} chains."
        warnings.warn(message, stacklevel=4)
    else:
        warn_if_unreliable(fit, settings.max_depth)
    return fit


def _largest_block(lengths: list[int]) -> tuple[list[int], int]:
    """The chains and the common length that keep the most draws of an interrupted run."""
    length = max(lengths, key=lambda cut: cut * sum(other >= cut for other in lengths))
    return [chain for chain, own in enumerate(lengths) if own >= length], length
