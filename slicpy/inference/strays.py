"""Runs again the chains that a random start led into a mode of negligible probability."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from slicpy.errors import ModelError
from slicpy.inference.runs import Chain

NEGLIGIBLE_LOG_MASS = 25.0
ERROR_A_PARAMETER = 0.1  # of a chain's estimate of its log mass

Results = tuple[list[Chain | None], bool]


def with_strays_restarted(
    results: list[Chain | None],
    seeds: Sequence[np.random.SeedSequence],
    run: Callable[..., Results],
) -> Results:
    """The chains, and whether Ctrl-C came. `run(seeds, starts)` runs more of them."""
    chains = [chain for chain in results if chain is not None]
    best = max(chains, key=lambda chain: chain.log_mass)
    count = sum(values[0].size for values in best.parameters.values())
    least = best.log_mass - NEGLIGIBLE_LOG_MASS - ERROR_A_PARAMETER * count
    strays = [number for number, chain in enumerate(chains) if chain.log_mass < least]
    if not strays:
        return results, False
    rows = np.linspace(best.length - 1, 0, len(strays), endpoint=False).astype(int)
    starts = [{name: values[row] for name, values in best.parameters.items()} for row in rows]
    try:
        again, interrupted = run([seeds[number].spawn(2) for number in strays], starts)
    except ModelError:  # The best draws round to the edge of their support. R-hat will tell.
        return results, False
    for number, chain in zip(strays, again):
        if chain is not None and not interrupted:
            results[number] = chain._replace(info=chain.info | {"restarted": True})
    return results, interrupted
