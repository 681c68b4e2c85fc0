"""`sl.simulate` and `sl.predict`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from slicpy.errors import ModelError, suggestion
from slicpy.inference.fit import Fit
from slicpy.inference.sampling import positive_count, sample
from slicpy.inference.seeds import PREDICTION_STREAM, SIMULATION_STREAM, stream
from slicpy.language.binding import named_columns
from slicpy.language.model import Model, model_of, program_of
from slicpy.model.expr import REFERENCE
from slicpy.model.program import in_order
from slicpy.passes.labels import Contrasts
from slicpy.passes.resolve import resolve
from slicpy.prediction.expressions import needed
from slicpy.prediction.request import Request
from slicpy.prediction.result import Prediction
from slicpy.prediction.statements import Carried
from slicpy.prediction.steps import axes_of
from slicpy.prediction.survey import Survey, survey_of


def fitted(fit: Any, verb: str) -> Fit:
    """The fit itself, or for a prediction the fit that made it."""
    if not isinstance(fit, Fit):
        hint = " Fit it first: sl.sample(model)." if isinstance(fit, Model) else ""
        raise TypeError(f"sl.{verb} needs a fit, not a {type(fit).__name__}.{hint}")
    if isinstance(fit, Prediction) and fit.carried.request.kept is None and fit.source is not None:
        return fit.source
    return fit


def predict(fit: Fit, table: Any = None, seed: int | None = None, **values: Any) -> Fit:
    """Draw the outcomes of new rows, once for each draw of a fit.

    Known labels use their fitted effects, and each unseen label gets its own draw from the
    population. Summaries of the fitted rows stay as they were, so no row depends on the others.

    Args:
        table: The new rows; by default the fitted ones. A mediator that it lacks is drawn.
        values: Set any input or variable, for the prediction alone: `dose=0`.
    """
    return predict_with(fit, table, seed, values)


def predict_with(fit: Fit, table: Any, seed: int | None, values: Mapping[str, Any]) -> Fit:
    """As `predict`, for values of any name, even "seed"."""
    fit = fitted(fit, "predict")
    columns = None if table is None else named_columns(fit.resolved.program, table)
    carried = Carried(survey_of(fit.resolved.program), Request(columns, values))
    _warn_of_new_contrasts(carried)
    return _checked(
        Prediction(carried, fit, (fit.chains, fit.draws), stream(seed, PREDICTION_STREAM))
    )


def _warn_of_new_contrasts(carried: Carried) -> None:
    """A fixed factor's levels have no population, so a new one is probably misspelt."""
    for run, groups in carried.groups.items():
        if isinstance(run.levels, Contrasts) and len(groups.added):
            known = list(map(str, run.levels.whole.tag.labels))
            warnings.warn(
                f"The fit has no contrast for {groups.describe_added()}, so it is drawn from its "
                f"prior. {suggestion(str(groups.added[0]), known)}",
                stacklevel=4,
            )


def simulate(model: Model, draws: int = 1000, seed: int | None = None) -> Fit:
    """Draw from the prior, and then data sets from the model: `result[name][0]` has one a draw.

    Observed outcomes are drawn afresh. Pins stay, and what they or a factor inform is sampled.
    """
    survey, shape = survey_of(program_of(model)), (1, positive_count(draws, "draws"))
    prior_seed, own_seed = stream(seed, SIMULATION_STREAM).spawn(2)
    prior = _without_observations(survey)
    sampled = [site.name for site in resolve(program_of(prior)).parameters]
    carried = Carried(survey, Request(kept=sampled))
    _check_pins(carried)
    source = None
    if sampled:
        source = sample(prior, draws=draws, chains=1, seed=prior_seed, progress=False)  # type: ignore[arg-type]
    return _checked(Prediction(carried, source, shape, own_seed))


def _without_observations(survey: Survey) -> Model:
    """The prior: its observations are mere inputs, and only pins and factors inform anything."""
    program, statements = survey.program, {}
    for name, statement in program.statements.items():
        if statement.is_factor and not survey.resolved.factors[name].known:
            _check_prior_term(survey, name)
        if name in survey.resolved.classes.observed:
            statement = replace(statement, distribution=None, needs_data=False)
        statements[name] = statement
    values = {
        name: replace(column, missing=None) if statements[name].is_input else column
        for name, column in program.values.items()
    }
    return model_of(replace(program, statements=in_order(statements), values=values, columns=None))


def _check_prior_term(survey: Survey, name: str) -> None:
    statement = survey.program[name]
    for expr in survey.ancestors([statement.distribution]):
        if expr.op is REFERENCE and expr.attrs[0] in survey.program.values:
            form = survey.forms[expr.attrs[0]]
            if survey.has_rows(form) or (axes_of(form) and not survey.outcomes):
                raise ModelError(
                    f"this factor scores the data '{expr.attrs[0]}', but a factor cannot be drawn "
                    f"from. Write it as a distribution; or, to simulate without it, swap it out: "
                    f"model({name}=~sl.factor(0)).",
                    name,
                    statement.position,
                )


def _check_pins(carried: Carried) -> None:
    survey, classes = carried.survey, carried.survey.resolved.classes
    for name in classes.conditioned - classes.observed:
        statement = survey.program[name]
        for source in sorted(survey.steps[statement.distribution].echoes):  # type: ignore[index]
            raise ModelError(
                f"it is pinned, and so informs '{source}', which is to be drawn. To set it "
                f"without that, use sl.do(model, {name}=...).",
                name,
                statement.position,
            )


def _checked(prediction: Prediction) -> Prediction:
    """Raise now for whatever is in the way of an outcome."""
    carried = prediction.carried
    for name in [
        *carried.request.settings,
        *(carried.survey.outcomes or carried.survey.resolved.sites),
    ]:
        needed(carried.named[name])
    if not carried.survey.outcomes and carried.request.columns is not None:
        _check_something_is_predicted(prediction)
    carried.check_factors()
    prediction.quantities.chunk([site.value for site in carried.drawn], 0)
    return prediction


def _check_something_is_predicted(prediction: Prediction) -> None:
    quantities, factors = prediction.quantities, prediction.resolved.factors
    varying = [n for n, array in quantities.arrays.items() if not array.known and n not in factors]
    if not any(map(quantities.is_row_sized, varying)):
        raise ModelError(
            "The model has no outcome, nor any named value a row, to predict. A factor cannot be "
            "drawn from: write the likelihood as a distribution."
        )
