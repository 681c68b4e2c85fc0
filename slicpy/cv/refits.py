"""Scores clusters by fitting the model again without them."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from slicpy import nuts
from slicpy.arrays.axes import levels_of
from slicpy.cv.clusters import Nesting
from slicpy.cv.folds import on_rows, row_columns, rows_of
from slicpy.cv.held_out import HeldOut
from slicpy.cv.integration import Integral
from slicpy.errors import ConvergenceWarning, ModelError, listing
from slicpy.inference.chains import prepare_sampler, run_all
from slicpy.inference.fit import Fit
from slicpy.inference.runs import run_in_turn
from slicpy.inference.sampling import drawn_directly
from slicpy.inference.seeds import stream
from slicpy.language.model import Model, model_of, program_of
from slicpy.native.blas import one_thread
from slicpy.passes.density import free_size
from slicpy.passes.labels import locate
from slicpy.passes.resolve import Resolved, resolve
from slicpy.prediction.survey import survey_of

WORST_RHAT = 1.05


class Outcome(NamedTuple):
    """The scores of a fold's clusters, in the order of their labels."""

    scores: np.ndarray
    has_converged: bool


@dataclass(frozen=True, eq=False)
class Refit:
    """All that a fold needs, wherever it runs.

    Attributes:
        starts: For each chain, one posterior draw of the parameters.
    """

    model: Model
    by: str | None
    method: Any
    shape: tuple[int, int]
    starts: list[dict[str, np.ndarray]]

    def __call__(
        self,
        numbers: np.ndarray,
        seed: np.random.SeedSequence,
        counts: np.ndarray,
        stop: np.ndarray,
    ) -> Outcome | None:
        """Score the clusters that have these numbers. None if it was stopped."""
        whole = nesting_of(self.model, self.by)
        columns, is_held_out = (
            row_columns(whole.survey, self.by),
            np.isin(whole.clusters.codes, numbers),
        )
        program = on_rows(whole.survey, rows_of(columns, ~is_held_out), int((~is_held_out).sum()))
        fit_seed, score_seed = seed.spawn(2)
        try:
            nesting = Nesting(survey_of(program), self.by)
            held_out = HeldOut(nesting, rows_of(columns, is_held_out), is_fold=True)
            starts = [
                _carried(start, whole.survey.resolved, resolve(program), ~is_held_out)
                for start in self.starts
            ]
            fit = self._fit(resolve(program), starts, fit_seed, counts, stop)
        except ModelError as error:
            labels = listing(whole.clusters.labels[numbers], 3)
            error.message = f"with the clusters {labels} held out, {error.message}"
            raise
        if fit is None:
            return None
        log_likelihoods = Integral(held_out, fit, score_seed, was_fitted=False).log_likelihoods(
            stop
        )
        counts[1] = self.shape[0] * self.shape[1]
        return None if stop[0] else Outcome(log_mean(log_likelihoods), _has_converged(fit))

    def _fit(
        self,
        resolved: Resolved,
        starts: list[dict[str, np.ndarray]],
        seed: np.random.SeedSequence,
        counts: np.ndarray,
        stop: np.ndarray,
    ) -> Fit | None:
        if not isinstance(self.method, nuts.NUTS):
            return self.method.fit(resolved, self.shape, seed, False)
        if not any(map(free_size, resolved.parameters)):
            return drawn_directly(resolved, self.shape, seed)
        generated_seed, *chain_seeds = seed.spawn(self.shape[0] + 1)
        seeds = [chain_seed.spawn(2) for chain_seed in chain_seeds]
        run = functools.partial(run_in_turn, resolved, self.method, self.shape[1], seeds)
        try:
            chains = run(starts or None, counts, stop)
        except ModelError:  # Bounds that come from the data may have moved past the old draws.
            chains = run(None, counts, stop)
        if stop[0]:
            return None
        stored = {
            n: np.concatenate([c.parameters[n] for c in chains]) for n in chains[0].parameters
        }
        stats = {"diverging": np.stack([chain.stats["diverging"] for chain in chains])}
        return Fit(resolved, stored, self.shape, generated_seed, "NUTS", stats)


def nesting_of(model: Model, by: str | None) -> Nesting:
    program = program_of(model)
    if (Nesting, by) not in program.memo:
        program.memo[Nesting, by] = Nesting(survey_of(program), by)
    return program.memo[Nesting, by]


def log_mean(log_values: np.ndarray) -> np.ndarray:
    return logsumexp(log_values, axis=0) - np.log(len(log_values))


def _carried(
    start: Mapping[str, np.ndarray], whole: Resolved, part: Resolved, kept_rows: np.ndarray
) -> dict[str, np.ndarray]:
    """A draw of the whole model's parameters, cut down to the groups and rows of a part."""
    found = {}
    for site in part.parameters:
        if site.name not in start:
            continue
        value = start[site.name]
        for axis, (old, new) in enumerate(zip(whole.sites[site.name].shape, site.shape)):
            before, now = levels_of(old), levels_of(new)
            if before and now:
                value = value.take(locate(now.labels, before.labels), axis)
            elif old != new and old == len(kept_rows):
                value = value.compress(kept_rows, axis)
        if value.shape == site.shape:
            found[site.name] = value
    return found


def _has_converged(fit: Fit) -> bool:
    if fit.method != "NUTS" or fit.draws < 4:
        return True
    few = [v.reshape(fit.chains, fit.draws, -1)[..., :16] for v in fit.quantities.stored.values()]
    rhat, _ = nuts.screen(np.concatenate(few, axis=2))
    return not (rhat > WORST_RHAT).any() and fit.divergences <= 0.01 * fit.chains * fit.draws


def refit_scores(
    fit: Fit,
    nesting: Nesting,
    folds: Sequence[np.ndarray],
    seed: np.random.SeedSequence,
    progress: bool,
    executor: Any,
) -> np.ndarray:
    """By cluster. One that is in no fold, or whose fold Ctrl-C cut short, has NaN."""
    method, stored = _method_of(fit), fit.quantities.stored
    lasts = range(fit.draws - 1, fit.chains * fit.draws, fit.draws) if fit.method == "NUTS" else ()
    starts = [{name: values[last].copy() for name, values in stored.items()} for last in lasts]
    model = model_of(nesting.survey.program)
    refit = Refit(model, nesting.by, method, (fit.chains, fit.draws), starts)
    if isinstance(method, nuts.NUTS) and executor is None and fit.resolved.parameters:
        prepare_sampler(progress)
    jobs = [functools.partial(refit, fold, stream(seed, int(fold[0]))) for fold in folds]
    with one_thread():
        outcomes, interrupted = run_all(jobs, fit.chains * fit.draws, progress, executor, "fold")
    scores = np.full(len(nesting.clusters), np.nan)
    doubtful: list[Any] = []
    for fold, outcome in zip(folds, outcomes):
        if outcome is not None:
            scores[fold] = outcome.scores
            doubtful += [] if outcome.has_converged else nesting.clusters.labels[fold].tolist()
    if interrupted:
        done = sum(outcome is not None for outcome in outcomes)
        message = f"Interrupted: this score is incomplete, with {done} of {len(folds)} refits."
        warnings.warn(message, stacklevel=4)
    if doubtful:
        warnings.warn(
            f"The refits without {listing(doubtful, 6)} have a high R-hat or many divergences. "
            "Fit with more draws, or with sl.NUTS(target_accept=0.95): refits do as the fit did.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return scores


def _method_of(fit: Fit) -> Any:
    from slicpy.glmm import SVI

    return fit.settings or (SVI() if fit.method == "SVI" else nuts.NUTS())
