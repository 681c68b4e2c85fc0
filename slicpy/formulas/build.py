"""`sl.formula`: from text and a table to a bound model."""

from __future__ import annotations

from typing import Any

from slicpy.errors import ModelError
from slicpy.formulas.draft import Draft
from slicpy.formulas.effects import added, fixed_effects, group_effects
from slicpy.formulas.families import Outcome
from slicpy.formulas.syntax import sides
from slicpy.formulas.terms import expand
from slicpy.formulas.variables import Variables
from slicpy.language.model import Model, model_of
from slicpy.model.columns import table_columns
from slicpy.model.distribution import open_block


def formula(text: str, table: Any, family: str = "gaussian", *, link: str | None = None) -> Model:
    """A regression or mixed model from a formula with lme4's meaning, bound to a table.

    The priors are weakly informative and scale with the data. Print the model to see them, and
    swap any of them by name.

    Args:
        text: Such as "y ~ x + (1 + x | g)". It is parsed, never run.
        family: "gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"
            or "gamma".
        link: "probit" or "cloglog", in place of the logit.
    """
    left, right = sides(text)
    draft = Draft(table_columns(table))
    token = open_block.set(draft.block)
    try:
        variables = Variables(draft)
        outcome = Outcome(variables, left, family, link)
        terms = expand(right, [name for name in draft.table if name not in left.names()])
        if any(left.bare() in term for term in terms.terms):
            raise ModelError(f"{left} is the outcome, so it cannot also be a predictor.")
        for tree in terms.offsets:
            variables.checked(1.0 * variables.expression(tree), tree)
        offsets = [variables.expression(tree) for tree in terms.offsets]
        outcome.offset = draft.named("offset", added(offsets)) if offsets else None
        parts = fixed_effects(variables, terms, outcome)
        parts += [group_effects(variables, grouped, outcome) for grouped in terms.groups]
        if not parts and not offsets:
            raise ModelError("The formula has no terms. For an intercept alone, write y ~ 1.")
        parts += [outcome.offset] if offsets else []
        outcome.observe(draft.define("linear_predictor", added(parts)))
    finally:
        open_block.reset(token)
    model: Model = model_of(draft.block.finish())(draft.table)
    return model
