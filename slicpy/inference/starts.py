"""Where each chain starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import Array, data, evaluate, substitute, topological
from slicpy.arrays.array import DATA
from slicpy.errors import ModelError, blame, first_fault, listing
from slicpy.inference.posterior import ChainTarget, Posterior
from slicpy.inference.preliminary.guess import guess
from slicpy.passes.density import terms
from slicpy.passes.lowering import enforce
from slicpy.passes.resolve import Resolved

Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Callable[[int], Mapping[str, Any]] | None
RADII: tuple[float, ...] = (2.0,) * 20 + (0.5,) * 20 + (0.05,) * 10 + (5.0,) * 30 + (20.0,) * 20
RADII += tuple(10.0**-power for power in range(2, 20))  # for predictors in large units
WIDE_JITTER = 0.5  # wider than most posteriors, so that R-hat can tell whether chains have met
LARGEST_SHARE = 0.05  # of a fit's time
STEEP_WALL = 10.0  # Halving the distance to a normal's mean gains only a factor of 4.
FAR_FROM_DATA = 100.0  # log density a row; from there, group effects take long to arrive, or stick


def given_for(init: Init, chain: int, chains: int) -> Mapping[str, Any]:
    if isinstance(init, Sequence) and not isinstance(init, str):
        if len(init) != chains:
            raise ModelError(f"init has {len(init)} entries for {chains} chains. Give one each.")
        init = init[chain]
    values = init(chain) if callable(init) else {} if init is None else init
    if not isinstance(values, Mapping):
        raise ModelError(
            "init must give each chain a dict from parameter names to values. With init={}, "
            "every parameter starts at random."
        )
    return values


def starting_points(
    resolved: Resolved,
    posterior: Posterior,
    targets: Sequence[ChainTarget],
    init: Init,
    rngs: Sequence[np.random.Generator],
) -> list[np.ndarray]:
    """Each chain's start: as given, or else from the data where that pays, or else at random."""
    rows = sum(site.value.size for site in resolved.observed)
    is_worthwhile = init is None and _is_cheap(posterior, rows)
    points = []
    for chain, (target, rng) in enumerate(zip(targets, rngs)):
        if is_worthwhile:
            break
        given = given_for(init, chain, len(targets))
        points.append(starting_point(resolved, posterior, target, given, rng))
        is_far = target.value[0] < -FAR_FROM_DATA * (rows + posterior.written.dim)
        is_worthwhile = init is None and is_far and posterior.coordinates is not None
    if not is_worthwhile:
        return points
    found = guess(resolved.program).starts(rngs, WIDE_JITTER, bounded=True)
    return [
        _from_data(resolved, posterior, target, {n: s.free[chain] for n, s in found.items()}, rng)
        for chain, (target, rng) in enumerate(zip(targets, rngs))
    ]


def _is_cheap(posterior: Posterior, rows: int) -> bool:
    """By rough counts of nanoseconds, never by the clock, so that a seed fixes the draws."""
    gradients = 15_000 if posterior.coordinates is None else 35_000
    fit = gradients * (posterior.kernel.cost + 10 * posterior.written.dim + 100)
    return bool(2_000_000 + 2000 * rows < LARGEST_SHARE * fit)


def _from_data(
    resolved: Resolved,
    posterior: Posterior,
    target: ChainTarget,
    free: Mapping[str, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """A preliminary fit that the model rejects is passed over."""
    space = posterior.written
    written = rng.uniform(-RADII[0], RADII[0], space.dim)
    for name, values in free.items():
        written[space.places[name]] = values
    start = posterior.start(target, written)
    if target.is_finite_at(start):
        return _drawn_in(resolved, posterior, target, {}, written, start)
    return starting_point(resolved, posterior, target, {}, rng)


def starting_point(
    resolved: Resolved,
    posterior: Posterior,
    target: ChainTarget,
    given: Mapping[str, Any],
    rng: np.random.Generator,
) -> np.ndarray:
    """A point with a finite density and gradient. Parameters that are not given are random."""
    space = posterior.written
    for radius in RADII if given.keys() < space.places.keys() else RADII[:1]:
        written = space.unconstrain(given, rng.uniform(-radius, radius, space.dim))
        start = posterior.start(target, written)
        if target.is_finite_at(start):
            return _drawn_in(resolved, posterior, target, given, written, start)
    _explain_failure(resolved, posterior, space.unconstrain(given, rng.uniform(-2, 2, space.dim)))
    raise ModelError(
        "The gradient is not finite at any starting point that was tried. Look for a square root, "
        "power or logarithm at 0, or give starting values with init=."
    )


def _drawn_in(
    resolved: Resolved,
    posterior: Posterior,
    target: ChainTarget,
    given: Mapping[str, Any],
    written: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """Move a start towards 0 while it lies on an exponential wall, as under a log link.

    From there a chain's first steps throw it so far that it never returns.
    """
    space = posterior.written
    far = -FAR_FROM_DATA * (sum(site.value.size for site in resolved.observed) + space.dim)
    while (level := float(target.value[0])) < far:
        nearer = space.unconstrain(given, written / 2)
        moved = posterior.start(target, nearer)
        if not target.is_finite_at(moved) or target.value[0] < level / STEEP_WALL:
            start = posterior.start(target, written)  # This restores the target's tuning.
            target.is_finite_at(start)
            break
        written, start = nearer, moved
    return start


def _check_data(term: Array, faulty: np.ndarray) -> None:
    """Raise if a term is not finite in just the rows where some of its data are not."""
    for part in topological([term], lambda node: node.known) if faulty.any() else ():
        if part.known and part.shape[:1] == faulty.shape[:1]:
            is_bad = ~np.isfinite(part.value)
            own, rows = (x.any(tuple(range(1, x.ndim))) for x in (is_bad, faulty))
            names = {n.attrs[0]: None for n in topological([part]) if n.op is DATA and n.attrs[0]}
            if names and np.array_equal(own, rows):
                subject = "" if part.op is DATA else "a value computed from "
                raise ModelError(
                    f"{subject}{listing(names)} {first_fault(is_bad, part.value)}. Look for an "
                    "infinity, a division by 0 or a logarithm of 0 or less, or drop those rows."
                )


def _explain_failure(resolved: Resolved, posterior: Posterior, position: np.ndarray) -> None:
    """Raise for the first statement that is not valid at this position."""
    space = posterior.written

    def at(array: Any) -> np.ndarray:
        return evaluate(substitute([array], space.values), {space.position: position})[0]

    repair = "Constrain the parameters so that it is, or give starting values with init=."
    for name, term in terms(resolved).items():
        site = resolved.sites.get(name)
        with blame(name, resolved.program[name].position):
            _check_data(term, ~np.isfinite(at(term)))
            conditions = site.law.requirements() + site.value_requirements() if site else []
            try:
                enforce(
                    [
                        c._replace(holds=data(at(c.holds)), shown=data(at(c.shown)))
                        for c in conditions
                    ]
                )
            except ModelError as error:
                raise ModelError(f"no valid start was found: {error.message} {repair}") from None
            if (faulty := ~np.isfinite(values := at(term))).any():
                raise ModelError(
                    f"no valid start was found: its log density {first_fault(faulty, values)}, "
                    f"but it must be finite. {repair}"
                )
