"""`sl.cv`."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from slicpy.cv.clusters import Clusters
from slicpy.cv.folds import row_columns, with_row_inputs
from slicpy.cv.held_out import HeldOut
from slicpy.cv.integration import Integral
from slicpy.cv.refits import log_mean, nesting_of, refit_scores
from slicpy.cv.rewriting import Rewriting
from slicpy.cv.scores import WORST_K, Score
from slicpy.errors import ModelError
from slicpy.inference.fit import Fit
from slicpy.inference.pareto import smoothed
from slicpy.inference.seeds import CROSS_VALIDATION_STREAM, stream
from slicpy.language.binding import checked, named_columns
from slicpy.language.model import Model, model_of, program_of
from slicpy.prediction.result import Prediction

LEAST_DRAWS = 100  # for the tail of the importance ratios to be judged
CLUSTERS_AT_ONCE = 16
EVEN_RATIOS = 1e-6  # Log ratios that vary less than this are equal.


def cv(
    source: Model | Fit,
    held_out: Any = None,
    by: str | None = None,
    *,
    exact: bool = False,
    folds: int | None = None,
    seed: int | None = None,
    progress: bool = True,
    executor: Any = None,
) -> Any:
    """Cross-validate by cluster: a held-out cluster's own parameters are drawn again.

    `sl.cv(fit)` leaves out each cluster in turn, `sl.cv(fit, held_out)` scores another table's
    clusters, and `sl.cv(model, held_out)` is the model with those clusters added to it.

    Args:
        by: The column whose labels are the clusters. It may be left out if there is only one.
        exact: Refit without each cluster, not only where importance sampling is unreliable.
        folds: Refit this many times, each without a share of the clusters.
        seed: By default it follows from the fit's own.
        executor: Where refits run; by default on this machine's cores.
    """
    if isinstance(held_out, str):
        raise ModelError(f"The second argument is a held-out table. Write by={held_out!r}.")
    if held_out is not None and (exact or folds is not None):
        raise ModelError("exact= and folds= split the fitted rows, so they take no held-out table.")
    if not isinstance(source, Fit):
        return _rewritten(source, held_out, by)
    if isinstance(source, Prediction):
        raise ModelError("Cross-validation needs a fit from sl.sample, not predictions.")
    root = stream(source.quantities.seed if seed is None else seed, CROSS_VALIDATION_STREAM)
    if held_out is None:
        return _left_out(source, by, exact, folds, root, progress, executor)
    nesting = nesting_of(source.model, by)
    new = HeldOut(nesting, named_columns(source.resolved.program, held_out))
    integral = Integral(new, source, root, was_fitted=False)
    return _score(new, log_mean(integral.log_likelihoods()), integration=integral.description)


def _rewritten(model: Model, held_out: Any, by: str | None) -> Model:
    program = program_of(model)
    if held_out is None:
        raise ModelError(
            "sl.cv(model, held_out) needs a held-out table. To leave out each cluster in turn, "
            "give a fit: sl.cv(sl.sample(model))."
        )
    new = HeldOut(nesting_of(model, by), named_columns(program, held_out))
    return model_of(checked(Rewriting(new).result()))


def _left_out(
    fit: Fit,
    by: str | None,
    exact: bool,
    folds: int | None,
    seed: np.random.SeedSequence,
    progress: bool,
    executor: Any,
) -> Score:
    program = with_row_inputs(fit.resolved.program)
    nesting = nesting_of(model_of(program), by)
    count = len(nesting.clusters)
    if count < 2:
        raise ModelError(f"'{nesting.by}' has one cluster, and leaving it out would leave no data.")
    whole = HeldOut(nesting, row_columns(nesting.survey, nesting.by))
    integral_seed, refit_seed = seed.spawn(2)
    scores, pareto_k, info = np.full(count, np.nan), np.full(count, np.nan), {}
    if folds is not None:
        parts = dealt(nesting.clusters, folds)
    elif exact or fit.chains * fit.draws < LEAST_DRAWS:
        parts = list(np.arange(count)[:, None])
    else:
        integral = Integral(whole, fit, integral_seed, was_fitted=True)
        log_likelihoods = integral.log_likelihoods()
        scores, pareto_k = _by_importance_sampling(log_likelihoods)
        limit = min(1 - 1 / np.log10(len(log_likelihoods)), WORST_K)
        parts = list(np.union1d(np.flatnonzero(~(pareto_k <= limit)), nesting.baselines())[:, None])
        info["integration"] = integral.description
    refitted = np.sort(np.concatenate([np.zeros(0, int), *parts]))
    if parts:
        scores[refitted] = refit_scores(fit, nesting, parts, refit_seed, progress, executor)[
            refitted
        ]
    return _score(whole, scores, pareto_k, refitted[~np.isnan(scores[refitted])], **info)


def dealt(clusters: Clusters, folds: Any) -> list[np.ndarray]:
    """The same clusters give the same folds, so that the scores of two models are paired."""
    count = len(clusters)
    if not isinstance(folds, numbers.Integral) or not 2 <= int(folds) <= count:
        raise ModelError(
            f"folds is {folds!r}. Give a whole number from 2 to the {count:,} clusters."
        )
    order = clusters.ranks.argsort()[np.random.default_rng(0).permutation(count)]
    return [np.sort(order[start :: int(folds)]) for start in range(int(folds))]


def _by_importance_sampling(log_likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's score without it, and the Pareto k of its ratios."""
    scores, pareto_k = np.empty((2, log_likelihoods.shape[1]))
    for start in range(0, len(scores), CLUSTERS_AT_ONCE):
        some = slice(start, start + CLUSTERS_AT_ONCE)
        values = log_likelihoods[:, some].T.copy()
        with np.errstate(all="ignore"):
            log_weights, k = smoothed(-values)
            terms = log_weights + values
            largest = terms.max(axis=1)
            scores[some] = largest + np.log(np.exp(terms - largest[:, None]).sum(axis=1))
            pareto_k[some] = np.where(np.ptp(values, axis=1) < EVEN_RATIOS, 0.0, k)
    return scores, pareto_k


def _score(
    held_out: HeldOut,
    scores: np.ndarray,
    pareto_k: Any = np.nan,
    refitted: Any = (),
    **info: Any,
) -> Score:
    import pandas as pd

    clusters = held_out.clusters
    index = pd.Index(clusters.labels, name=clusters.name)
    rows = np.bincount(clusters.ranks[clusters.codes]).tolist()
    return Score(
        pd.Series(scores, index, name="elpd"),
        pd.Series(pareto_k, index, name="pareto_k"),
        index[np.asarray(refitted, int)].tolist(),
        *held_out.roles(),
        complete=not np.isnan(scores).any(),
        info={"data": held_out.digests, "rows": rows, **info},
    )
