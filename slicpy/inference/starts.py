"""Where each chain starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slicpy.arrays import evaluate, substitute
from slicpy.errors import ModelError, blame, first_fault
from slicpy.inference.posterior import ChainTarget, Posterior
from slicpy.passes.density import terms
from slicpy.passes.lowering import enforce
from slicpy.passes.resolve import Resolved

Init = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Callable[[int], Mapping[str, Any]] | None
RADII = (2.0,) * 20 + (0.5,) * 20 + (0.05,) * 10 + (5.0,) * 30 + (20.0,) * 20


def given_for(init: Init, chain: int, chains: int) -> Mapping[str, Any]:
    if isinstance(init, Sequence):
        if len(init) != chains:
            raise ModelError(f"init has {len(init)} entries for {chains} chains. Give one each.")
        init = init[chain]
    values = init(chain) if callable(init) else {} if init is None else init
    if not isinstance(values, Mapping):
        raise ModelError("init must give each chain a dict from parameter names to values.")
    return values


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
            return start
    _explain_failure(resolved, posterior, space.unconstrain(given, rng.uniform(-2, 2, space.dim)))
    raise ModelError(
        "The gradient is not finite at any starting point that was tried. Look for a square root, "
        "power or logarithm at 0, or give starting values with init=."
    )


def _explain_failure(resolved: Resolved, posterior: Posterior, position: np.ndarray) -> None:
    """Raise for the first statement that is not valid at this position."""
    from slicpy.arrays import data

    space = posterior.written

    def at(array: Any) -> np.ndarray:
        return evaluate(substitute([array], space.values), {space.position: position})[0]

    repair = "Constrain the parameters so that it is, or give starting values with init=."
    for name, term in terms(resolved).items():
        site = resolved.sites.get(name)
        with blame(name, resolved.program[name].position):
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
