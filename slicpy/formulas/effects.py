"""The statements of fixed and of group effects, with priors that scale with the data."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from slicpy.errors import ModelError
from slicpy.formulas.design import INTERCEPT, Design, designs, reaches
from slicpy.formulas.draft import Draft
from slicpy.formulas.families import BINARY_LINKS, Outcome
from slicpy.formulas.terms import Grouped, Terms, label
from slicpy.formulas.variables import Variables
from slicpy.language import vocabulary as sl

MOST_CORRELATED = 100
FAR_FROM_ZERO = 5  # a varying slope's variable, in its standard deviations
LAWS = sl.CONSTRUCTORS


class Widths(NamedTuple):
    """Of priors: in the outcome's standard deviations, or on a link's scale.

    Attributes:
        slope: For one standard deviation of a predictor.
        level: For an intercept, or a difference between levels.
        group: For the standard deviation of a group effect.
    """

    slope: float
    level: float
    group: float


# Under a log link, wider priors would make the counts of `sl.simulate` overflow.
WIDTHS = {"identity": Widths(2.5, 5.0, 1.0), "log": Widths(1.0, 2.5, 2.0)}
WIDTHS |= dict.fromkeys(BINARY_LINKS, Widths(2.5, 5.0, 2.5))


def added(parts: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, parts)


def _scaled(usual: float, reach: float, outcome_scale: Any, predictor_scale: Any) -> Any:
    """A prior's scale. Where collinearity calls for more than usual, it is a round number."""
    width = float(f"{reach:.1g}") if reach > 2 * usual else usual
    if outcome_scale is None:
        scale = width
    else:
        scale = outcome_scale if width == 1 else width * outcome_scale
    return scale if predictor_scale is None else scale / predictor_scale


def _size(term: Design) -> dict[str, Any]:
    sizes = term.sizes + ([] if term.width is None else [term.width])
    return {"n": sizes[0] if len(sizes) == 1 else tuple(sizes)} if sizes else {}


def _contribution(term: Design, coefficients: Any) -> Any:
    if term.factors:
        keys = tuple(factor.value for factor in term.factors)
        coefficients = coefficients[keys[0] if len(keys) == 1 else keys]
    if term.numeric is None:
        return coefficients
    if term.width is None:
        return coefficients * term.numeric
    if term.factors:
        return (coefficients * term.numeric).sum(axis=1)
    return term.numeric @ coefficients


def fixed_effects(variables: Variables, terms: Terms, outcome: Outcome) -> list[Any]:
    """Each term's part of the linear predictor."""
    draft, fixed = variables.draft, designs(variables, terms.intercept, terms.terms)
    constant = next((term for term in fixed if term.spans_constant), None)
    scale = outcome.scale(centred=constant is not None)
    reach = dict(zip(map(id, fixed), reaches(draft, fixed, centred=constant is not None)))
    widths = WIDTHS[outcome.link]

    def coefficients(term: Design, location: Any, suffix: str = "") -> Any:
        usual = widths.level if term.numeric is None else widths.slope
        width = _scaled(usual, widths.slope * reach[id(term)] / 2, scale, term.scale)
        prior = LAWS["normal"](location, width, **_size(term))
        return draft.define(_name(term) + suffix, ~prior)

    found = {id(term): coefficients(term, 0) for term in fixed if term is not constant}
    slopes = [term for term in fixed if term.is_slope]
    if constant is not None:
        # At the predictors' means the prior is easy to state, and the posterior to sample.
        value = coefficients(constant, outcome.centre(), "_at_means" if slopes else "")
        for term in slopes:
            b, x = found[id(term)], term.numeric
            value = value - (b * x.mean() if term.width is None else x.mean(axis=0) @ b)
        found[id(constant)] = draft.named(_name(constant), value)
    return [_contribution(term, found[id(term)]) for term in fixed]


def _name(term: Design) -> str:
    return term.name if term is INTERCEPT else f"b_{term.name}"


def group_effects(variables: Variables, grouped: Grouped, outcome: Outcome) -> Any:
    """One bar's part of the linear predictor."""
    draft, parts = variables.draft, [variables[tree] for tree in grouped.group]
    name, group = "_".join(part.name for part in parts), parts[0].value
    if any(part.width is not None for part in parts):
        raise ModelError(f"{label(grouped.group)} has several columns, so it cannot be a group.")
    if len(parts) > 1:
        values = [part.value for part in parts]
        group = draft.once(
            ("group", *grouped.group), lambda: draft.define(name, sl.interaction(*values))
        )
    terms = designs(variables, grouped.intercept, grouped.terms)
    if not grouped.intercept:
        name = "_".join([name, *(term.name for term in terms)])
    count = sum(term.count(draft) for term in terms)
    if count > MOST_CORRELATED:
        raise ModelError(
            f"'{name}' has {count:,} correlated effects a group, and may have {MOST_CORRELATED}. "
            "For independent effects of a factor f within g, write (1 | g:f)."
        )
    at_means = grouped.intercept and any(_is_far_from_zero(draft, term) for term in terms)
    scales = [
        _scaled(WIDTHS[outcome.link].group, reach, outcome.scale(), term.scale)
        for reach, term in zip(reaches(draft, terms, centred=at_means), terms)
    ]
    first = terms[0]
    if count == 1 and not first.factors and first.width is None:
        sd = draft.define(f"sd_{name}", ~_sd_prior(outcome, scales[0]))
        effects = draft.define(f"r_{name}", ~LAWS["normal"](0, sd, n=sl.levels(group)))
        return _contribution(first, effects[group])
    if len(terms) == 1 and len(first.factors) == 1 and first.width is None:
        effects, _ = _correlated(outcome, name, group, first.sizes[0], scales[0])
        chosen = effects[group, first.factors[0].value]
        return chosen if first.numeric is None else chosen * first.numeric
    columns = [column for term, s in zip(terms, scales) for column in _columns(draft, term, s)]
    size = draft.define(f"{name}_terms", sl.labels([column.label for column in columns]))
    widths = sl.array([column.scale for column in columns]).reshape(size)
    effects, root = _correlated(outcome, name + "_at_means" * at_means, group, size, widths)
    if at_means:
        means = [column.values.mean() if column.is_slope else 0.0 for column in columns]
        _report_at_zero(draft, name, effects, root, means, size)
        columns = [
            column._replace(values=column.values - mean) if column.is_slope else column
            for column, mean in zip(columns, means)
        ]
    return added(
        effects[group, key] if values is None else effects[group, key] * values
        for key, values, *_ in columns
    )


def _is_far_from_zero(draft: Draft, term: Design) -> bool:
    """If so, intercepts at zero and slopes correlate at almost -1, which no sampler can follow."""
    if not term.is_slope:
        return False
    means = draft.value(term.numeric).mean(axis=0)
    return bool((abs(means) > FAR_FROM_ZERO * draft.value(term.scale)).any())


def _report_at_zero(
    draft: Draft, name: str, effects: Any, root: Any, means: list[Any], size: Any
) -> None:
    """lme4's effects, standard deviations and correlations, from those at the means."""
    shift: Any = sl.array(means).reshape(size)
    is_intercept: Any = sl.array([1.0] + [0.0] * (len(means) - 1)).reshape(size)
    root = root - is_intercept[:, None] * (shift @ root)
    sd: Any = draft.define(f"sd_{name}", np.sqrt((root**2).sum(axis=1)))
    factor = root / sd[:, None]
    draft.define(f"cor_{name}", factor @ factor.T)
    draft.define(f"r_{name}", effects - (effects @ shift)[:, None] * is_intercept)


def _sd_prior(outcome: Outcome, scale: Any, **size: Any) -> Any:
    if outcome.link == "log":
        return LAWS["normal"](0, scale, lower=0, **size)
    return LAWS["student_t"](3, 0, scale, lower=0, **size)


def _correlated(outcome: Outcome, name: str, group: Any, size: Any, scale: Any) -> tuple[Any, Any]:
    """The effects, and the Cholesky factor of their covariance."""
    draft = outcome.draft
    sd: Any = draft.define(f"sd_{name}", ~_sd_prior(outcome, scale, n=size))
    factor: Any = draft.define(f"L_{name}", ~LAWS["lkj_corr_cholesky"](size, 1))
    draft.define(f"cor_{name}", factor @ factor.T)
    root = sd[:, None] * factor
    law = LAWS["multi_normal_cholesky"](0, root, n=sl.levels(group))
    return draft.define(f"r_{name}", ~law), root


class _Column(NamedTuple):
    """Of a bar's design. `values` is None for ones, and `scale` is that of its sd's prior."""

    label: str
    values: Any
    scale: Any
    is_slope: bool


def _columns(draft: Draft, term: Design, scale: Any) -> list[_Column]:
    found = []
    places: Iterable[Any] = [None] if term.width is None else range(term.width)
    for *levels, place in itertools.product(*map(draft.labels, term.sizes), places):
        if not all(isinstance(level, str | int | float) for level in levels):
            raise ModelError(f"'{term.name}' varies by group, so make its labels text or numbers.")
        parts = [np.equal(factor.value, level) for factor, level in zip(term.factors, levels)]
        if term.numeric is not None:
            parts.append(term.numeric if place is None else term.numeric[:, place])
        keys = [str(key) for key in (*levels, place) if key is not None]
        text = f"{term.name}[{', '.join(keys)}]" if keys else term.name
        value = functools.reduce(operator.mul, parts) if parts else None
        found.append(_Column(text, value, scale if place is None else scale[place], term.is_slope))
    return found
