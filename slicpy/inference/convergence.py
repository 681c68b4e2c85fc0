"""Warns, by name, of draws that should not be trusted."""

from __future__ import annotations

import math
import warnings

import numpy as np

from slicpy import nuts
from slicpy.errors import ConvergenceWarning
from slicpy.inference.fit import Fit

WORST_RHAT = 1.01
LEAST_ESS_A_CHAIN = 100
FEW_COLUMNS = 16


def warn_if_unreliable(fit: Fit, max_depth: int) -> None:
    problems = []
    high, low = [], []
    least_wanted = LEAST_ESS_A_CHAIN * fit.chains
    screened = _screened(fit)
    # R-hat is noisy, so the largest of many may pass the usual limit by chance alone.
    chance = (2 + math.log(sum(len(rhat) for rhat, _ in screened.values()))) * fit.chains
    for name, (rhat, ess) in screened.items():
        if (rhat > np.fmax(WORST_RHAT, 1 + chance / np.fmax(ess, least_wanted))).any():
            high.append(f"{name} ({np.nanmax(rhat):.3f})")
        if (ess < least_wanted).any():
            low.append(f"{name} ({np.nanmin(ess):.0f})")
    if high:
        problems.append(f"R-hat is high for {_some(high)}: the chains disagree.")
    if low:
        problems.append(f"The effective sample size is low for {_some(low)}: take more draws.")
    if fit.divergences:
        problems.append(
            f"{fit.divergences} of {fit.chains * fit.draws} draws diverged, most tellingly in "
            f"{_where_divergent(fit)}. Raise sl.NUTS(target_accept=0.95), or use firmer priors."
        )
    if problems and (deep := np.mean(fit.stats["tree_depth"] >= max_depth)) > 0.1:
        problems.append(f"{deep:.0%} of draws hit max_depth; some parameters may be unidentified.")
    if problems:
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=5)


def _screened(fit: Fit) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each parameter's R-hat and ESS. Small ones are screened side by side, to fill the vectors."""
    columns = {
        n: v.reshape(fit.chains, fit.draws, -1) for n, v in fit.quantities.stored.items() if v.size
    }
    small = [name for name, values in columns.items() if values.shape[2] <= FEW_COLUMNS]
    found = {name: nuts.screen(values) for name, values in columns.items() if name not in small}
    if small:
        rhat, ess = nuts.screen(np.concatenate([columns[name] for name in small], axis=2))
        for name in small:
            count = columns[name].shape[2]
            found[name], rhat, ess = (rhat[:count], ess[:count]), rhat[count:], ess[count:]
    return {name: found[name] for name in columns}


def _some(entries: list[str], most: int = 8) -> str:
    return ", ".join(entries[:most]) + (
        f" and {len(entries) - most} more" if entries[most:] else ""
    )


def _where_divergent(fit: Fit) -> str:
    """The parameter whose divergent draws lie farthest to one side of its other draws."""
    diverged = fit.stats["diverging"].ravel().astype(bool)

    def lopsided(name: str) -> float:
        values = fit.quantities.stored[name].reshape(len(diverged), -1)[:, :20]
        centre = np.median(values[diverged], axis=0)
        return float(np.abs((values < centre).mean(axis=0) - 0.5).mean()) if values.size else 0.0

    return max(fit.quantities.stored, key=lopsided)
