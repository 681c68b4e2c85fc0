"""A fit as an ArviZ DataTree."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from slicpy.arrays.axes import levels_of
from slicpy.inference.memory import check_fits
from slicpy.passes.activity import LIKELIHOOD, PREDICTION
from slicpy.passes.sites import Site

if TYPE_CHECKING:
    from slicpy.inference.fit import Fit

SAMPLE_DIMS = ["chain", "draw"]
GROUPS = {LIKELIHOOD: "log_likelihood", PREDICTION: "posterior_predictive"}


def exported_names(fit: Fit, names: list[str]) -> dict[str, tuple[str, str]]:
    """The group and the variable that hold each name: "y_likelihood" is y in log_likelihood."""
    statements, found = fit.resolved.program.statements, {}
    for name in names:
        suffix = "" if name in statements else next((s for s in GROUPS if name.endswith(s)), "")
        found[name] = (
            GROUPS.get(suffix, "posterior"),
            _variable(name.removesuffix(suffix), statements),
        )
    return found


def _variable(name: str, others: Collection[str]) -> str:
    """A name such as "draw", which ArviZ or netCDF cannot take, gains an underscore."""
    own = _plain(name)
    while own in SAMPLE_DIMS or (own != name and own in others):
        own += "_"
    return own


def _plain(name: str) -> str:
    return re.sub(r"[/\x00-\x1f\ud800-\udfff]|^\.", "_", name)


def _coordinate(labels: np.ndarray) -> np.ndarray:
    """Labels of a type that netCDF lacks, such as intervals, become text."""
    if labels.dtype.kind in "biufMm":
        return labels
    text = (re.sub(r"[\x00\ud800-\udfff]", "\ufffd", str(label)) for label in labels.tolist())
    return np.array(list(text), str)


class _Axes:
    """Names the dimensions. Those that have the same labels share a name, across groups."""

    def __init__(self, fit: Fit, taken: set[str]) -> None:
        self.fit, self.taken = fit, taken
        self.coordinates = {"chain": np.arange(fit.chains), "draw": np.arange(fit.draws)}

    def dims(self, name: str, variable: str) -> list[str]:
        found: list[str] = []
        for axis, length in enumerate(self.fit.array(name).shape):
            levels = levels_of(length)
            labels = _coordinate(levels.labels) if levels else np.arange(length)
            dim = _plain(levels.name) if levels and levels.name else f"{variable}_dim_{axis}"
            while (
                dim in self.taken
                or dim in found
                or not np.array_equal(self.coordinates.setdefault(dim, labels), labels)
            ):
                dim += "_"
            found.append(dim)
        return found

    def group(self, variables: dict[str, Any]) -> xr.Dataset:
        used = dict.fromkeys(dim for dims, _ in variables.values() for dim in dims)
        attrs = {"inference_library": "slicpy", "method": self.fit.method}
        return xr.Dataset(variables, {dim: self.coordinates[dim] for dim in used}, attrs)


def data_tree(fit: Fit, names: list[str]) -> xr.DataTree:
    size = 8 * fit.quantities.count * sum(fit.array(name).size for name in names)
    check_fits(size, "This export", "Ask for fewer names, or read them with fit.chunks(name).")
    exported, statements = exported_names(fit, names), fit.resolved.program.statements
    observed = {name: (_variable(name, statements), v) for name, v in _observed(fit).items()}
    variables = [*(own for _, own in exported.values()), *(own for own, _ in observed.values())]
    axes = _Axes(fit, {*SAMPLE_DIMS, *variables})
    groups: dict[str, dict[str, Any]] = {"posterior": {}}
    for name, (group, own) in exported.items():
        groups.setdefault(group, {})[own] = SAMPLE_DIMS + axes.dims(name, own), fit[name]
    if fit.stats:
        groups["sample_stats"] = {name: (SAMPLE_DIMS, v) for name, v in fit.stats.items()}
    for name, (own, values) in observed.items():
        groups.setdefault("observed_data", {})[own] = axes.dims(name + PREDICTION, own), values
    return xr.DataTree.from_dict({name: axes.group(group) for name, group in groups.items()})


def _observed(fit: Fit) -> dict[str, np.ndarray]:
    def values(site: Site) -> np.ndarray:
        assert site.given is not None
        value = site.given.value
        return value if site.gaps is None else np.where(site.gaps, np.nan, value)

    return {
        name: fit.resolved.joined(sites, list(map(values, sites)))
        for name, sites in fit.resolved.observed_by_variable.items()
    }
