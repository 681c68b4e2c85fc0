"""`sl.sample`: from a bound model to a fit."""

from __future__ import annotations

import functools
import warnings
from concurrent.futures import Executor
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from slicpy import nuts
from slicpy.arrays import evaluate
from slicpy.errors import ModelError, nearest
from slicpy.inference.convergence import warn_if_unreliable
from slicpy.inference.fit import Fit
from slicpy.inference.memory import check_fits
from slicpy.inference.runs import Chain, run_here, run_on
from slicpy.inference.seeds import seed_sequence
from slicpy.inference.starts import Init
from slicpy.inference.strays import with_strays_restarted
from slicpy.language.model import Model, program_of
from slicpy.model.program import Program
from slicpy.native.blas import one_thread
from slicpy.passes.activity import HELD_OUT, PREDICTION, classify, outcomes
from slicpy.passes.density import as_written, free_size
from slicpy.passes.resolve import Resolved, resolve, unused_columns

DEFAULT_METHOD = nuts.NUTS()
STATS_A_DRAW = 16  # numbers, counting their copies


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
        executor: Where the chains of NUTS run: any `concurrent.futures` executor, or a Dask
            `Client`. By default they run on this machine's cores. The draws are the same.
    """
    program = program_of(model)
    shape = positive_count(chains, "chains"), positive_count(draws, "draws")
    if not (isinstance(method, nuts.NUTS) or hasattr(method, "fit")) or isinstance(method, type):
        raise ModelError(f"method is {method!r}. Give sl.NUTS() or sl.SVI(); draws= is a keyword.")
    resolved = resolve(program)
    check_outcomes(program)
    check_drawable(resolved)
    if not isinstance(method, nuts.NUTS):
        if init is not None or executor is not None:
            raise ModelError(
                f"{'executor' if init is None else 'init'}= is for NUTS. sl.SVI() finds its own "
                "start, and runs on this machine's cores. Leave it out."
            )
        fit = method.fit(resolved, shape, seed_sequence(seed), progress)
    elif not any(map(free_size, resolved.parameters)):
        fit = drawn_directly(resolved, shape, seed_sequence(seed))
    else:
        fit = _by_nuts(resolved, method, shape, seed_sequence(seed), init, progress, executor)
    fit.settings = method
    return fit


def positive_count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ModelError(f"{name} is {value!r}. Give a whole number from 1 up.")
    return int(value)


def check_outcomes(program: Program) -> None:
    """After a table was bound, an outcome without a value is probably a misspelt column."""
    if program.columns is None:
        return
    classes, unused = classify(program), unused_columns(program)
    for name in outcomes(program):
        if name in classes.conditioned or name in program.values or name in program.columns:
            continue
        if name.removesuffix(PREDICTION).endswith(HELD_OUT):  # sl.cv added it, to be drawn.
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
    space = as_written(resolved)  # A parameter may have one possible value, as a simplex of one.
    values = evaluate(list(space.values.values()), {space.position: np.empty(0)})
    fixed = {
        site.name: np.repeat(value[None], shape[0] * shape[1], 0)
        for site, value in zip(space.sites, values)
    }
    fit = Fit(resolved, fixed, shape, seed)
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
    executor: Executor | None,
) -> Fit:
    chains, draws = shape
    _check_memory(resolved, shape)
    generated_seed, *chain_seeds = seed.spawn(chains + 1)
    seeds = [chain_seed.spawn(2) for chain_seed in chain_seeds]
    place = run_here if executor is None else functools.partial(run_on, executor)
    run = functools.partial(place, resolved, settings, draws, progress=progress)
    results, interrupted = run(seeds, init)
    if init is None and settings.warmup is None and not interrupted:
        results, interrupted = with_strays_restarted(results, chain_seeds, run)

    kept, length = _largest_block([result.length if result else 0 for result in results])
    if not length:
        raise KeyboardInterrupt
    found = [result for chain, result in enumerate(results) if result and chain in kept]
    stats = {name: np.stack([one.stats[name][:length] for one in found]) for name in found[0].stats}
    info = {name: [one.info[name] for one in found] for name in found[0].info}
    stored, shape = _joined(found, length), (len(kept), length)
    fit = Fit(resolved, stored, shape, generated_seed, "NUTS", stats, info, None, not interrupted)
    if interrupted:
        message = f"Interrupted: this fit is incomplete, with {length} draws of {len(kept)} chains."
        warnings.warn(message, stacklevel=4)
    else:
        warn_if_unreliable(fit, settings.max_depth)
    return fit


def _check_memory(resolved: Resolved, shape: tuple[int, int]) -> None:
    """Besides the fit itself, one chain's draws are held twice more while they are mapped."""
    largest = max(resolved.parameters, key=lambda site: site.value.size)
    numbers = sum(site.value.size for site in resolved.parameters)
    check_fits(
        8 * shape[1] * ((shape[0] + 2) * numbers + shape[0] * STATS_A_DRAW),
        f"Keeping {shape[0]:,} chains of {shape[1]:,} draws of {numbers:,} parameters "
        f"({largest.value.size:,} in '{largest.name}')",
        "Take fewer draws or chains. For a mixed model, sl.SVI() stores no cluster effects.",
    )


def _joined(chains: list[Chain], length: int) -> dict[str, np.ndarray]:
    """The parameters, one chain after another. Each chain's own copy is let go as it is read."""
    stored: dict[str, np.ndarray] = {}
    for number, chain in enumerate(chains):
        for name, values in chain.parameters.items():
            if name not in stored:
                stored[name] = np.empty((len(chains) * length, *values.shape[1:]))
            stored[name][number * length : (number + 1) * length] = values[:length]
        chain.parameters.clear()
    return stored


def _largest_block(lengths: list[int]) -> tuple[list[int], int]:
    """The chains and the common length that keep the most draws of an interrupted run."""
    length = max(lengths, key=lambda cut: cut * sum(other >= cut for other in lengths))
    return [chain for chain, own in enumerate(lengths) if own >= length], length
