"""A fit as a pandas summary and as an ArviZ DataTree."""

from __future__ import annotations

import itertools
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slicpy.arrays.axes import levels_of
from slicpy.passes.activity import LIKELIHOOD, PREDICTION

if TYPE_CHECKING:
    import xarray as xr

    from slicpy.inference.fit import Fit

COLUMNS = ["mean", "sd", "q5", "q50", "q95", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]


def element_names(fit: Fit, name: str) -> list[str]:
    shape = fit.quantities.arrays[name].shape
    axes = [labels or range(n) for labels, n in zip(fit.labels(name), shape)]
    if not axes:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in itertools.product(*axes)]


def summary(fit: Fit, names: list[str]) -> pd.DataFrame:
    rows = [_statistics(fit[name]) for name in names] or [np.empty((0, len(COLUMNS)))]
    index = [element for name in names for element in element_names(fit, name)]
    return pd.DataFrame(np.concatenate(rows), index=index, columns=COLUMNS)


def _statistics(draws: np.ndarray) -> np.ndarray:
    from arviz_stats.base import array_stats

    chains, count = draws.shape[:2]
    draws = draws.reshape(chains, count, -1).astype(float, copy=False)
    table = np.full((draws.shape[2], len(COLUMNS)), np.nan)
    axes = {"chain_axis": 0, "draw_axis": 1}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        table[:, 0], table[:, 1] = draws.mean((0, 1)), draws.std((0, 1), ddof=1)
        table[:, 2:5] = np.quantile(draws, [0.05, 0.5, 0.95], axis=(0, 1)).T
        varies = table[:, 1] > 0
        if count >= 4 and varies.any():
            kept = draws[..., varies]
            table[varies, 5] = array_stats.mcse(kept, **axes)
            table[varies, 6] = array_stats.ess(kept, **axes)
            table[varies, 7] = array_stats.ess(kept, method="tail", prob=(0.05, 0.95), **axes)
            table[varies, 8] = array_stats.rhat(kept, **axes) if chains > 1 else np.nan
    return table


def data_tree(fit: Fit, names: list[str], log_likelihood: bool, prediction: bool) -> xr.DataTree:
    import xarray as xr

    coordinates: dict[str, Any] = {}
    taken = {*names, "chain", "draw"}

    def dims(name: str, source: str) -> list[str]:
        found: list[str] = []
        for axis, length in enumerate(fit.quantities.arrays[source].shape):
            levels = levels_of(length)
            labels = levels.labels.tolist() if levels else list(range(length))
            dim = levels.name if levels and levels.name else f"{name}_dim_{axis}"
            while dim in taken or dim in found or coordinates.get(dim, labels) != labels:
                dim += "_"
            coordinates[dim] = labels
            found.append(dim)
        return found

    def group(variables: dict[str, Any]) -> xr.Dataset:
        used = dict.fromkeys(dim for axes, _ in variables.values() for dim in axes)
        known = {"chain": range(fit.chains), "draw": range(fit.draws)} | coordinates
        attrs = {"inference_library": "slicpy", "method": fit.method}
        return xr.Dataset(variables, {dim: np.array(known[dim]) for dim in used}, attrs)

    def drawn(chosen: list[str], suffix: str = "") -> xr.Dataset:
        return group(
            {n: (["chain", "draw", *dims(n, n + suffix)], fit[n + suffix]) for n in chosen}
        )

    observed: dict[str, list[np.ndarray]] = {}
    for site in fit.resolved.observed:
        assert site.given is not None
        value = site.given.value
        value = value if site.missing is None else np.where(site.missing, np.nan, value)
        observed.setdefault(site.statement.variable, []).append(value)
    taken |= set(observed)

    groups = {"posterior": drawn(names)}
    if fit.stats:
        groups["sample_stats"] = group({k: (["chain", "draw"], v) for k, v in fit.stats.items()})
    if observed:
        values = {n: p[0] if len(p) == 1 else np.concatenate(p, None) for n, p in observed.items()}
        groups["observed_data"] = group({n: (dims(n, n + PREDICTION), values[n]) for n in values})
    if log_likelihood:
        groups["log_likelihood"] = drawn(list(observed), LIKELIHOOD)
    if prediction:
        groups["posterior_predictive"] = drawn(list(observed), PREDICTION)
    return xr.DataTree.from_dict(groups)
