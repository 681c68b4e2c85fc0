"""The result of cross-validation, and the comparison of several."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from slicpy.errors import ModelError, listing

if TYPE_CHECKING:
    import pandas as pd

WORST_K = 0.7  # Above this Pareto k, importance sampling is unreliable.


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """How well a model predicts clusters that it has not seen. Higher is better.

    Attributes:
        pointwise: By cluster label, the joint log predictive density of the cluster's rows.
        pareto_k: By cluster label, the diagnostic of importance sampling; NaN if none was tried.
        refitted: The labels of the clusters that were scored by a refit without them.
        redrawn: The parameters that belong to a cluster, and are integrated out.
        reused: The parameters that keep their posterior.
        complete: False if refits were interrupted. The clusters that they did not reach are NaN.
        info: How the score was computed, and a digest of the data that it scores.
    """

    pointwise: pd.Series
    pareto_k: pd.Series
    refitted: list[Any]
    redrawn: list[str]
    reused: list[str]
    complete: bool
    info: dict[str, Any]

    @property
    def elpd(self) -> float:
        """The sum of `pointwise`."""
        return float(self.pointwise.to_numpy().sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`, from the spread of the clusters."""
        return _standard_error(self.pointwise.to_numpy())

    def __repr__(self) -> str:
        unit = f"clusters of '{self.pointwise.index.name}'" if self.pointwise.index.name else "rows"
        state = "" if self.complete else ", incomplete"
        return (
            f"<slicpy.Score, elpd {self.elpd:.1f} (se {self.se:.1f}) over {len(self.pointwise):,} "
            f"{unit}, {len(self.refitted):,} refitted{state}>"
        )


def _standard_error(values: np.ndarray) -> float:
    if len(values) < 2 or not np.isfinite(values).all():
        return np.nan
    return float(np.sqrt(len(values) * values.var(ddof=1)))


def compare(scores: Mapping[str, Score]) -> pd.DataFrame:
    """Rank scores of the same clusters and data, the best first.

    `elpd_diff` is each score less the best, and `se_diff` its standard error, paired by cluster.
    """
    import pandas as pd

    if not isinstance(scores, Mapping) or not scores:
        raise TypeError('sl.compare takes scores by name: {"pooled": sl.cv(fit), ...}.')
    for name, score in scores.items():
        if not isinstance(score, Score):
            raise TypeError(f"'{name}' is a {type(score).__name__}. Score it first: sl.cv(fit).")
        if not score.complete:
            raise ModelError(f"The score '{name}' was interrupted. Compute it again.")
        _check_alike(next(iter(scores)), name, scores)
    ranked = sorted(scores, key=lambda name: -scores[name].elpd)
    best, rows = scores[ranked[0]].pointwise, []
    for rank, name in enumerate(ranked):
        score = scores[name]
        differences = (score.pointwise - best).to_numpy()
        paired = (differences.sum(), _standard_error(differences)) if rank else (0.0, 0.0)
        rows.append((rank, score.elpd, score.se, *paired, len(score.refitted)))
    columns = ["rank", "elpd", "se", "elpd_diff", "se_diff", "refitted"]
    return pd.DataFrame(rows, index=ranked, columns=columns)


def _check_alike(first: str, name: str, scores: Mapping[str, Score]) -> None:
    one, other = scores[first], scores[name]
    if unshared := set(one.pointwise.index) ^ set(other.pointwise.index):
        raise ModelError(
            f"'{first}' and '{name}' score different clusters: only one has "
            f"{listing(sorted(unshared, key=str), 3)}. Give both the same rows and the same by=."
        )
    units, data = (
        [sorted(d.split()[part] for d in s.info["data"]) for s in (one, other)] for part in (0, 1)
    )
    if "factor" in units[0] + units[1]:  # What a factor scores is not known, beyond its rows.
        units, data = [[], []], [s.info["rows"] for s in (one, other)]
    if data[0] != data[1]:
        raise ModelError(
            f"'{first}' and '{name}' score different data. Observe the same columns in the same "
            "clusters; transform an outcome inside the model, where its Jacobian is counted."
        )
    if units[0] != units[1]:
        raise ModelError(
            f"Of '{first}' and '{name}', one scores probabilities and the other densities, which "
            "have different units. Give both a discrete distribution, or both a continuous one."
        )
