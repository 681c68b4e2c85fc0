"""A fit as plain data, in the user's terms: names, labels and parameters as written."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Set
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from slicpy.arrays import Array
from slicpy.arrays.axes import levels_of
from slicpy.errors import ModelError, listing
from slicpy.glmm import SVI, effect_samplers
from slicpy.inference.fit import Fit
from slicpy.language.model import Model, program_of
from slicpy.model.columns import Column
from slicpy.model.program import Program
from slicpy.nuts import NUTS
from slicpy.passes.labels import locate
from slicpy.passes.resolve import resolve
from slicpy.prediction.request import Request
from slicpy.prediction.result import Prediction
from slicpy.prediction.statements import Carried
from slicpy.prediction.survey import survey_of
from slicpy.text.printing import program_text
from slicpy.text.spelling import user_functions

Record = dict[str, Any]
METHODS = {"NUTS": NUTS, "SVI": SVI}
COLUMN_PARTS = ("values", "categories", "has_own_order", "missing", "index")


def model_record(program: Program) -> Record:
    return {
        "text": program_text(program),
        "functions": list(user_functions(program)),
        "values": {
            name: {part: getattr(column, part) for part in COLUMN_PARTS}
            for name, column in program.values.items()
        },
        "intervened": sorted(program.intervened),
        "from_table": sorted(program.from_table),
        "columns": program.columns,
    }


def program_from(record: Record, functions: Mapping[str, Any], file: str) -> Program:
    from slicpy.language.parsing import parse_program  # Importing slicpy does not load Lark.

    if lacking := [name for name in record["functions"] if name not in functions]:
        entries = ", ".join(f"{name!r}: ..." for name in lacking)
        raise ModelError(
            f"The model in {file} uses your own {listing(lacking)}, and a file holds no code. "
            f"Pass the same again: sl.load(path, functions={{{entries}}})."
        )
    for parts in record["values"].values():
        parts["values"].setflags(write=False)
    return replace(
        parse_program(record["text"], functions, f"the model in {file}"),
        values={name: Column(**parts) for name, parts in record["values"].items()},
        intervened=frozenset(record["intervened"]),
        from_table=frozenset(record["from_table"]),
        columns=record["columns"],
    )


def fit_record(fit: Fit, computed: Mapping[str, np.ndarray]) -> Record:
    """All of a fit but its model. `computed` has draws that need not be made again."""
    quantities = fit.quantities
    entropy = np.atleast_1d(np.array(quantities.seed.entropy, object))
    return {
        "chains": fit.chains,
        "draws": fit.draws,
        "method": fit.method,
        "settings": _settings_record(fit.settings),
        "complete": fit.complete,
        "stats": dict(fit.stats),
        "info": fit.info,
        "seed": [str(part) for part in entropy],  # as text, since JSON readers round at 53 bits
        "stream": list(quantities.seed.spawn_key),
        "chunk_length": quantities.chunk_length,
        "parameters": dict(quantities.stored),
        "computed": dict(computed),
        "labels": {
            name: _labels(quantities.arrays[name]) for name in [*quantities.stored, *computed]
        },
        "effects": list(quantities.samplers) if fit.method == "SVI" else [],
        "prediction": _prediction_record(fit) if isinstance(fit, Prediction) else None,
    }


def _settings_record(settings: Any) -> Record | None:
    """Refits, as in cross-validation, do as the fit did."""
    if type(settings) not in METHODS.values():
        return None
    options = {k: sorted(v) if isinstance(v, Set) else v for k, v in asdict(settings).items()}
    return {"method": type(settings).__name__, "options": options}


def _settings_from(record: Record) -> Any:
    method = METHODS[record["method"]]
    known = {option.name for option in fields(method)}
    return method(**{name: value for name, value in record["options"].items() if name in known})


def _labels(array: Array) -> list[np.ndarray | None]:
    return [None if levels is None else levels.labels for levels in map(levels_of, array.shape)]


def _prediction_record(prediction: Prediction) -> Record:
    request, source = prediction.carried.request, prediction.source
    has_own_model = source and source.resolved.program is not prediction.resolved.program
    return {
        "columns": request.columns,
        "settings": request.settings,
        "kept": None if request.kept is None else list(request.kept),
        "source": source and fit_record(source, source.computed),
        "source_model": model_record(source.resolved.program) if source and has_own_model else None,
    }


def fit_from(record: Record, program: Program, functions: Mapping[str, Any], file: str) -> Fit:
    shape = record["chains"], record["draws"]
    seed = np.random.SeedSequence(list(map(int, record["seed"])), spawn_key=record["stream"])
    if (prediction := record["prediction"]) is None:
        resolved = resolve(program)
        stored = {
            name: _aligned(record, "parameters", name, resolved.sites[name].value)
            for name in record["parameters"]
        }
        parts = record["method"], record["stats"], record["info"], None, record["complete"]
        fit = Fit(resolved, stored, shape, seed, *parts)
    else:
        request = Request(prediction["columns"], prediction["settings"], prediction["kept"])
        own, source = prediction["source_model"], prediction["source"]
        fitted = program if own is None else program_from(own, functions, file)
        source = source and fit_from(source, fitted, functions, file)
        fit = Prediction(Carried(survey_of(program), request), source, shape, seed)
    fit.settings = record["settings"] and _settings_from(record["settings"])
    quantities = fit.quantities
    quantities.chunk_length = record["chunk_length"]
    for name in record["computed"]:
        fit.remember(name, _aligned(record, "computed", name, quantities.arrays[name]))
    if record["effects"]:
        quantities.samplers = _effect_samplers(fit, record["effects"])
    return fit


def _effect_samplers(fit: Fit, names: list[str]) -> dict[str, Any]:
    """Where the file has the effects' draws, nothing of the GLMM back end is needed."""
    if not all(name in fit.computed for name in names):
        return effect_samplers(fit.resolved.program, fit.info)
    return {name: functools.partial(_replayed, fit.computed[name]) for name in names}


def _replayed(values: np.ndarray, _: object, rows: slice) -> np.ndarray:
    return values[rows]


def _aligned(record: Record, part: str, name: str, array: Array) -> np.ndarray:
    """Saved draws, matched to the model's axes by label and not by position."""
    values = record[part][name]
    if values.shape != (record["chains"] * record["draws"], *array.shape):
        message = (
            f"its saved draws have shape {values.shape[1:]}, but the model gives {array.shape}."
        )
        raise ModelError(f"{message} Pass the very functions that it was fitted with.", name)
    for axis, (saved, labels) in enumerate(zip(record["labels"][name], _labels(array)), 1):
        if saved is None or labels is None:
            continue
        order = locate(labels, saved)
        if (order < 0).any():
            raise ModelError(f"it has no saved draws for {listing(labels[order < 0])}.", name)
        if (order != np.arange(len(order))).any():
            values = values.take(order, axis)
    return values


def reduced(fit: Fit) -> tuple[Any, ...]:
    """How a fit is pickled: as its record, with a model that pickles itself."""
    functions = user_functions(fit.resolved.program)
    return _unpickled, (fit_record(fit, fit.computed), fit.model, functions)


def _unpickled(record: Record, model: Model, functions: Mapping[str, Any]) -> Fit:
    return fit_from(record, program_of(model), functions, "a pickle")
