"""Warns, by name, of draws that should not be trusted."""

from __future__ import annotations

import warnings

import numpy as np

from slicpy import nuts
from slicpy.errors import ConvergenceWarning
from slicpy.inference.fit import Fit

WORST_RHAT = 1.01
LEAST_ESS_A_CHAIN = 100


def warn_if_unreliable(fit: Fit, max_depth: int) -> None:
    problems = []
    high, low = [], []
    for name, values in fit.quantities.stored.items():
        if not values.size:
            continue
        rhat, ess = nuts.screen(values.reshape(fit.chains, fit.draws, -1))
        worst, least = np.fmax.reduce(rhat), np.fmin.reduce(ess)
        # R-hat is noisy, so the largest of many may pass the usual limit by chance alone.
        chance = (
            (1 + np.log(len(rhat)) / 2)
            * 2
            * fit.chains
            / np.fmax(ess, LEAST_ESS_A_CHAIN * fit.chains)
        )
        if (rhat > np.maximum(WORST_RHAT, 1 + chance)).any():
            high.append(f"{name} ({worst:.3f})")
        if least < LEAST_ESS_A_CHAIN * fit.chains:
            low.append(f"{name} ({least:.0f})")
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
        warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)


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
