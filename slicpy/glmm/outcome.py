"""Finds the outcome of a GLMM, its linear predictor, and its likelihood as a function of that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slicpy.arrays import Array, arithmetic, cast, special, topological, variables_in
from slicpy.arrays.movement import BROADCAST, broadcast
from slicpy.distributions.plain import Plain
from slicpy.errors import ModelError, listing
from slicpy.glmm.graphs import RowLikelihood
from slicpy.passes.resolve import Resolved
from slicpy.passes.sites import Site

# Each family's argument that is the predictor, and its auxiliary one. All are log-concave in it.
ARGUMENTS = {
    "bernoulli_logit": ("alpha", None),
    "binomial_logit": ("alpha", None),
    "poisson_log": ("alpha", None),
    "neg_binomial_2_log": ("eta", "phi"),
    "normal": ("mu", "sigma"),
    "lognormal": ("mu", "sigma"),
}
_PROBIT = ("bernoulli", "binomial")
_ON_THE_MEAN = (*_PROBIT, "poisson", "neg_binomial_2")
# What may lie between an auxiliary parameter and a row's own, as in sigma / sqrt(weight).
_SCALINGS = (BROADCAST, arithmetic.multiply, arithmetic.divide, arithmetic.add, arithmetic.sqrt)


class NotAGlmm(ModelError):
    """The statement `name` keeps the model from being a GLMM."""


def refusal(site: Site, reason: str) -> NotAGlmm:
    return NotAGlmm(reason, site.name, site.statement.position)


@dataclass(frozen=True)
class Outcome:
    """`predictor` has the outcome's shape.

    `auxiliary` is the one scalar that the noise or dispersion depends on besides data, if any.
    """

    site: Site
    law: Plain
    argument: str
    predictor: Array
    auxiliary: Array | None

    def flat(self, values: np.ndarray) -> np.ndarray:
        """One element a row; a view where possible."""
        return np.broadcast_to(values, self.site.shape).reshape(-1)

    def counted_rows(self, offset: np.ndarray) -> np.ndarray | slice:
        """All but the rows that are masked, have no weight, or count nothing at no exposure."""
        site, ignored = self.site, np.zeros((), bool)
        assert site.given is not None
        if site.missing is not None:
            ignored = ignored | site.missing
        if site.weights is not None:
            ignored = ignored | (site.weights.value == 0)
        if np.isneginf(offset).any() and self.law.dtype is int:
            ignored = ignored | (np.isneginf(offset) & (site.given.value == 0))
        if ignored.all():
            raise refusal(site, "none of its rows counts.")
        return np.flatnonzero(~self.flat(ignored)) if ignored.any() else slice(None)

    def likelihood(self, rows: np.ndarray | slice, offset: np.ndarray) -> RowLikelihood:
        """From the family's own record, with one column for each argument that is data."""
        law, site = self.law, self.site
        assert site.given is not None
        others = {name: one for name, one in law.named.items() if name != self.argument}
        steps = topological(others.values(), _is_data_or_scalar)
        known = [step for step in steps if step.known]
        arrays = [site.given, *known, *([] if site.weights is None else [site.weights])]
        columns = [self.flat(array.value)[rows] for array in arrays]

        def log_density(eta: Array, row: Sequence[Array], auxiliary: Array) -> Array:
            in_row = dict(zip(known, row[1:]))
            for step in [step for step in steps if not step.known]:
                if step.size == 1:
                    in_row[step] = auxiliary
                elif step.op is BROADCAST:
                    in_row[step] = in_row[step.inputs[0]]
                else:
                    in_row[step] = step.with_inputs([in_row[child] for child in step.inputs])
            given = {name: in_row[one] for name, one in others.items()}
            given[self.argument] = special.ndtr(eta) if law.name in _PROBIT else eta
            density = law.family.logpdf(row[0], *(given[name] for name in law.named))
            return density if site.weights is None else density * row[-1]

        unit, is_gaussian = 1.0, law.dtype is float
        if is_gaussian:
            located = np.log(columns[0]) if law.name == "lognormal" else columns[0]
            unit = float(np.std(located - offset)) or 1.0
        guess = None if self.auxiliary is None else unit
        return RowLikelihood(log_density, columns, unit, guess, is_gaussian)


def find_outcome(resolved: Resolved) -> Outcome:
    modelled = [
        site
        for site in resolved.sites.values()
        if site.given is not None and variables_in([one.array for one in site.law.operands()])
    ]
    if not modelled:
        raise _no_outcome(resolved)
    site = max(modelled, key=lambda site: (site.name in resolved.classes.observed, site.value.size))
    law = site.law
    if site.is_parameter:
        raise refusal(site, "other observed data depend on its masked elements.")
    if site.weights is not None and not site.weights.known:
        raise refusal(site, "its weights depend on a parameter.")
    if not isinstance(law, Plain):
        raise refusal(site, "it is truncated, censored, ordered or a mixture.")
    if law.name in _PROBIT and law.named["theta"].op is special.ndtr:
        argument, auxiliary_name, predictor = "theta", None, law.named["theta"].inputs[0]
    elif law.name in ARGUMENTS and law.family.stan:
        argument, auxiliary_name = ARGUMENTS[law.name]
        predictor = law.named[argument]
    elif law.name in _ON_THE_MEAN:
        link = "expit(predictor) or ndtr(predictor)" if law.name in _PROBIT else "exp(predictor)"
        raise refusal(site, f"the mean of this {law.name} is not {link}.")
    else:
        raise refusal(site, f"its family is {law.name}, and not one of {listing(ARGUMENTS)}.")
    auxiliary = _auxiliary(site, law, auxiliary_name)
    return Outcome(site, law, argument, broadcast(cast(predictor, float), site.shape), auxiliary)


def _auxiliary(site: Site, law: Plain, name: str | None) -> Array | None:
    if name is None or law.named[name].known:
        return None
    value = law.named[name]
    steps = [step for step in topological([value], _is_data_or_scalar) if not step.known]
    scalars = [step for step in steps if step.size == 1]
    if len(scalars) != 1 or any(step.size > 1 and step.op not in _SCALINGS for step in steps):
        sources = listing(leaf.attrs[0] for leaf in variables_in([value]))
        raise refusal(site, f"its {name} varies by row, and depends on {sources}.")
    return scalars[0].reshape(())


def _is_data_or_scalar(node: Array) -> bool:
    return node.known or node.size == 1


def _no_outcome(resolved: Resolved) -> NotAGlmm:
    if resolved.factors:
        name = next(iter(resolved.factors))
        reason = "the likelihood is a factor. Write it as an observed ~."
        return NotAGlmm(reason, name, resolved.program[name].position)
    reason = "no observed outcome depends on a parameter."
    return refusal([*resolved.sites.values()][-1], reason) if resolved.sites else NotAGlmm(reason)
