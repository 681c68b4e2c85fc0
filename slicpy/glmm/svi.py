"""`sl.SVI`: from a model to a fit, by way of the GLMM back end."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from slicpy.arrays import evaluate_draws
from slicpy.errors import ConvergenceWarning, ModelError
from slicpy.glmm.clusters import Clusters
from slicpy.glmm.conjugacy import ConjugatePrior
from slicpy.glmm.correction import correct, with_signs_drawn
from slicpy.glmm.design import Membership
from slicpy.glmm.marginal import Marginal, NotApproximated
from slicpy.glmm.outcome import NotAGlmm
from slicpy.glmm.recognition import Glmm, recognise
from slicpy.glmm.samplers import effect_samplers
from slicpy.glmm.schedule import Report, Schedule
from slicpy.inference.chains import QUIET_SECONDS
from slicpy.inference.fit import Fit
from slicpy.inference.memory import check_fits
from slicpy.inference.sampling import positive_count
from slicpy.passes.resolve import Resolved

_BATCH_SIZE = 100
Result = tuple[dict[str, np.ndarray], dict[str, Any]]
"""Draws of the global parameters by name, and the fit's `info`."""


@dataclass(frozen=True)
class SVI:
    """Fits a generalised linear mixed model by stochastic variational inference, then corrects it.

    Args:
        batch_size: Clusters in a minibatch; 100 by default.
        correct: Whether to go on to the posterior under the model's own priors. Without that the
            priors must be conjugate, and the effects' covariance is biased and far too certain.
        max_sweeps: The most full sweeps that an uncorrected fit takes.
    """

    batch_size: int | None = None
    correct: bool = True
    max_sweeps: int = 1000

    def __post_init__(self) -> None:
        positive_count(self.max_sweeps, "max_sweeps")
        if self.batch_size is not None:
            positive_count(self.batch_size, "batch_size")
        if not isinstance(self.correct, bool | np.bool_):
            raise ModelError(f"correct is {self.correct!r}. Give True or False.")

    def fit(
        self,
        resolved: Resolved,
        shape: tuple[int, int],
        seed: np.random.SeedSequence,
        progress: bool,
    ) -> Fit:
        try:
            glmm = recognise(resolved.program)
        except NotAGlmm as obstacle:
            message = f"sl.SVI() fits only GLMMs, but {obstacle.message} Use sl.NUTS()."
            raise NotAGlmm(message, obstacle.name, obstacle.position) from None
        count = shape[0] * shape[1]
        check_fits(24 * count * glmm.space.dim, f"Keeping {count:,} draws", "Take fewer draws.")
        generated_seed, own_seed = seed.spawn(2)
        rng = np.random.default_rng(own_seed)
        run = self._corrected if self.correct else self._uncorrected
        try:
            with _status(progress) as report, np.errstate(all="ignore"):
                stored, info = run(glmm, count, rng, report)
        except (NotApproximated, np.linalg.LinAlgError) as failure:
            is_worded = isinstance(failure, NotApproximated)
            reason = failure if is_worded else "a covariance matrix became singular"
            element, places = getattr(failure, "element", None), glmm.space.places
            blamed = (site for site in glmm.space.sites if element in places[site.name])
            site = next(blamed, glmm.outcome.site)
            message = f"sl.SVI() failed: {reason}. Use sl.NUTS(), or firmer priors."
            raise ModelError(message, site.name, site.statement.position) from None
        if not info.get("converged", True):
            message = (
                f"The variational fit of '{glmm.outcome.site.name}' was still moving after "
                f"{self.max_sweeps:,} sweeps. Use the corrected default, sl.SVI()."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        info["effects_seed"] = int(rng.integers(2**63))
        samplers = effect_samplers(resolved.program, info)
        return Fit(resolved, stored, shape, generated_seed, "SVI", info=info, samplers=samplers)

    def _corrected(
        self, glmm: Glmm, count: int, rng: np.random.Generator, report: Report
    ) -> Result:
        design, space = glmm.design, glmm.space
        membership = Membership(design.group, design.clusters)
        start = Schedule(design, membership, self.batch_size or _BATCH_SIZE, rng).start()
        report("laying out the rows")
        marginal = Marginal(Clusters(design, membership), glmm.prior)
        theta = marginal.theta_near(start.approximation.globals, start.approximation.auxiliary)
        result = correct(marginal, theta, count, rng, report)
        thetas = with_signs_drawn(marginal, result, rng)
        values = evaluate_draws(list(space.values.values()), {space.position: thetas})
        stored = {site.name: value for site, value in zip(space.sites, values)}
        return stored, {
            "last_step": result.last_step,
            "nodes": result.mode.order,
            "passes": marginal.passes,
            "pareto_k": result.pareto_k,
            "elbo": start.elbo,
            "minibatches": start.minibatches,
            "log_posterior": np.array(marginal.path),
        }

    def _uncorrected(
        self, glmm: Glmm, count: int, rng: np.random.Generator, report: Report
    ) -> Result:
        conjugate, design = ConjugatePrior(glmm), glmm.design
        membership = Membership(design.group, design.clusters)
        schedule = Schedule(design, membership, self.batch_size or _BATCH_SIZE, rng)
        optimum = schedule.optimise(conjugate.prior, self.max_sweeps, report)
        if not np.isfinite(optimum.elbo[-1]):
            raise NotApproximated("the variational updates diverged")
        factors = optimum.approximation.locals
        return conjugate.parameters(*optimum.approximation.globals.draw(count, rng)), {
            "last_step": "variational",
            "elbo": optimum.elbo,
            "minibatches": optimum.minibatches,
            "converged": optimum.converged,
            "local_means": factors.means,
            "local_covariances": factors.covariances,
            "local_maps": factors.maps,
        }


@contextmanager
def _status(show: bool) -> Iterator[Report]:
    """A line that says what the fit is doing, once it has run for a while."""
    began = time.monotonic()
    lines: list[Any] = []

    def report(stage: str) -> None:
        elapsed = time.monotonic() - began
        if not show or elapsed < QUIET_SECONDS:
            return
        if not lines:
            from rich.console import Console

            lines.append(stack.enter_context(Console(stderr=True).status("")))
        lines[0].update(f"SVI, {elapsed:.0f} s: {stage}")

    with ExitStack() as stack:
        yield report
